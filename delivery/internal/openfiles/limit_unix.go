//go:build unix

package openfiles

import (
	"math"
	"syscall"
)

func limit() int {
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return math.MaxInt32
	}
	return int(min(files.Cur, math.MaxInt32))
}
