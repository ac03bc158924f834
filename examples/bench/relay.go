//go:build unix

package main

import (
	"io"
	"net"
	"net/url"
	"slices"
	"sync/atomic"
	"time"
)

// relay stands between a trial and its database server, as a network would.
type relay struct {
	listener net.Listener
	server   string
	// distance is added to each round trip.
	distance time.Duration
	// roundTrips counts the times that a client spoke first, or after an answer.
	roundTrips atomic.Int64
}

// startRelay returns a relay to the server in a URL, and the URL that leads through it.
func startRelay(database string, distance time.Duration) (*relay, string, error) {
	u, err := url.Parse(database)
	if err != nil {
		return nil, "", err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, "", err
	}
	r := &relay{listener: listener, server: u.Host, distance: distance}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go r.serve(client)
		}
	}()
	u.Host = listener.Addr().String()
	return r, u.String(), nil
}

func (r *relay) serve(client net.Conn) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", r.server)
	if err != nil {
		return
	}
	var awaiting atomic.Bool
	go carry(server, client, 0, func() {
		if !awaiting.Swap(true) {
			r.roundTrips.Add(1)
		}
	})
	carry(client, server, r.distance, func() { awaiting.Store(false) })
}

// carry copies each piece a delay after it was read, without holding up the next. It
// calls passing before it writes one.
func carry(to io.WriteCloser, from io.Reader, delay time.Duration, passing func()) {
	type piece struct {
		data []byte
		due  time.Time
	}
	pieces := make(chan piece, 1024)
	go func() {
		defer close(pieces)
		buf := make([]byte, 64<<10)
		for n, err := from.Read(buf); err == nil; n, err = from.Read(buf) {
			pieces <- piece{slices.Clone(buf[:n]), time.Now().Add(delay)}
		}
	}()
	for p := range pieces {
		time.Sleep(time.Until(p.due))
		passing()
		_, _ = to.Write(p.data) // a closed side also ends the reading
	}
	_ = to.Close()
}
