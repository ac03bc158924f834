//go:build !unix

package httpsend

import (
	"math"
	"net"
	"syscall"
)

// These are errors of Windows Sockets, which package syscall does not name.
var (
	// WSAEMFILE and WSAENOBUFS
	exhaustionErrors = []error{syscall.Errno(10024), syscall.Errno(10055)}
	// WSAENETUNREACH, WSAENETDOWN, WSAEHOSTUNREACH, WSAEADDRNOTAVAIL and WSAEAFNOSUPPORT
	unreachableErrors = []error{syscall.Errno(10051), syscall.Errno(10050), syscall.Errno(10065), syscall.Errno(10049), syscall.Errno(10047)}

	errNoPort  error = syscall.Errno(10048) // WSAEADDRINUSE
	errRefused error = syscall.Errno(10061) // WSAECONNREFUSED
)

func openFileLimit() int { return math.MaxInt32 }

func poll(conn net.Conn, p []byte) (int, error) { return readBriefly(conn, p) }
