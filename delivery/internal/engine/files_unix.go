//go:build unix

package engine

import (
	"math"
	"syscall"
)

func openFileLimit() uint64 {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxUint64
	}
	return widen(limit.Cur)
}

// widen exists because the limit is signed on some systems.
func widen[T int64 | uint64](n T) uint64 { return uint64(n) }
