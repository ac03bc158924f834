//go:build !linux

package testserver

import "syscall"

// Here a server outlives a test process that is killed.
func signalWhenOrphaned(*syscall.SysProcAttr, syscall.Signal) {}
