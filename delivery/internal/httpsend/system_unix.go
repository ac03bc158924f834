//go:build unix

package httpsend

import (
	"cmp"
	"errors"
	"io"
	"math"
	"net"
	"os"
	"syscall"
)

var (
	exhaustionErrors  = []error{syscall.EMFILE, syscall.ENFILE, syscall.ENOBUFS, syscall.ENOMEM}
	unreachableErrors = []error{syscall.ENETUNREACH, syscall.ENETDOWN, syscall.EHOSTUNREACH, syscall.EADDRNOTAVAIL, syscall.EAFNOSUPPORT}

	errNoPort  error = syscall.EADDRNOTAVAIL
	errRefused error = syscall.ECONNREFUSED
)

func openFileLimit() int {
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return math.MaxInt32
	}
	return int(min(files.Cur, math.MaxInt32))
}

// poll reads what has arrived on conn, and waits for nothing more.
func poll(conn net.Conn, p []byte) (int, error) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return readBriefly(conn, p)
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return 0, err
	}
	var n int
	var readErr error
	err = raw.Control(func(fd uintptr) { n, readErr = syscall.Read(int(fd), p) }) // Go's sockets never block
	switch err = cmp.Or(err, readErr); {
	case errors.Is(err, syscall.EAGAIN):
		return 0, os.ErrDeadlineExceeded
	case err != nil:
		return 0, err
	case n == 0:
		return 0, io.EOF
	}
	return n, nil
}
