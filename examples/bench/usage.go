//go:build unix

package main

import (
	"runtime"
	"syscall"
	"time"
)

func usage() (u syscall.Rusage) {
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &u) // fails only for a bad argument
	return u
}

func cpuTime() time.Duration {
	u := usage()
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}

func peakMegabytes() float64 {
	if runtime.GOOS == "darwin" {
		return float64(usage().Maxrss) / 1e6
	}
	return float64(usage().Maxrss) * 1024 / 1e6
}
