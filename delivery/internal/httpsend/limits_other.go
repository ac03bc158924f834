//go:build !unix

package httpsend

import (
	"math"
	"syscall"
)

// These are WSAEMFILE and WSAENOBUFS of Windows, which package syscall does not name.
var exhaustionErrors = []error{syscall.Errno(10024), syscall.Errno(10055)}

// MaxOpenFiles returns how many files and sockets the process may have open.
// This system sets no such limit.
func MaxOpenFiles() int { return math.MaxInt32 }
