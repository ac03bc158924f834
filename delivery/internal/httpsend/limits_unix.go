//go:build unix

package httpsend

import (
	"math"
	"syscall"
)

var exhaustionErrors = []error{syscall.EMFILE, syscall.ENFILE, syscall.ENOBUFS, syscall.ENOMEM}

// MaxOpenFiles returns how many files and sockets the process may have open.
// A [Client] keeps at most a quarter of that number in idle connections.
func MaxOpenFiles() int {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}
