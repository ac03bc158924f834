package httpsend

import (
	"net"
	"sync/atomic"
	"time"
)

// A socket counts a connection's traffic, beneath TLS.
type socket struct {
	net.Conn
	read, written atomic.Int64
	// heard gets a value, if it has room, whenever something is read.
	heard chan struct{}
	// While polling is set, a read that finds nothing returns
	// [os.ErrDeadlineExceeded], which TLS survives.
	polling bool
}

func newSocket(conn net.Conn) *socket { return &socket{Conn: conn, heard: make(chan struct{}, 1)} }

func (s *socket) Read(p []byte) (n int, err error) {
	if s.polling {
		n, err = poll(s.Conn, p)
	} else {
		n, err = s.Conn.Read(p)
	}
	if n > 0 {
		s.read.Add(int64(n))
		select {
		case s.heard <- struct{}{}:
		default:
		}
	}
	return n, err
}

func (s *socket) Write(p []byte) (int, error) {
	// The count rises first, so that it never lags behind what the peer has.
	s.written.Add(int64(len(p)))
	n, err := s.Conn.Write(p)
	s.written.Add(int64(n - len(p)))
	return n, err
}

// awaitRead reports whether the count of bytes read passes mark within wait.
func (s *socket) awaitRead(mark int64, wait time.Duration) bool {
	for timeout := time.After(wait); s.read.Load() == mark; {
		select {
		case <-s.heard:
		case <-timeout:
			return false
		}
	}
	return true
}

// readBriefly polls a connection that cannot be read without waiting. A deadline
// that has passed would fail the read before it looked.
func readBriefly(conn net.Conn, p []byte) (int, error) {
	if err := conn.SetReadDeadline(time.Now().Add(time.Millisecond)); err != nil {
		return 0, err
	}
	defer func() { _ = conn.SetReadDeadline(time.Time{}) }() // only a closed connection refuses
	return conn.Read(p)
}
