package testserver

import "syscall"

func unprivileged() (*account, error) { return nil, nil }

func runAs(*account) *syscall.SysProcAttr { return nil }
