//go:build !unix

package httpsend

import "syscall"

// These are WSAEMFILE and WSAENOBUFS of Windows, which package syscall does not name.
var exhaustionErrors = []error{syscall.Errno(10024), syscall.Errno(10055)}
