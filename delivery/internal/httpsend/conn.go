package httpsend

import (
	"container/list"
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/outhook/outhook/delivery/internal/guard"
)

const (
	maxResponseHeaderBytes = 64 << 10

	// streamBufferBytes bounds how much of a response an HTTP/2 receiver can
	// make us hold before it is read.
	streamBufferBytes = 64 << 10

	// stalledWriteTimeout ends an HTTP/2 connection whose peer has stopped
	// reading. A blocked write there ignores the request's deadline.
	stalledWriteTimeout = 10 * time.Second
)

// A route is all that two requests must have in common to share a connection.
type route struct {
	origin guard.Origin
	tls    EndpointTLS
}

// A conn is one connection to a receiver.
type conn struct {
	*http.ClientConn
	socket      *socket
	multiplexed bool // it speaks HTTP/2
	opened      time.Time

	// The pool's mutex guards the rest.
	group     *group
	requests  int
	lastAlive time.Time // when it last proved to work
	onTrial   bool      // it has gone silent, and has a moment to answer a ping
	retired   bool      // it takes no more requests, and closes after its last
	idleSince time.Time
	idleEntry *list.Element
}

// A socket counts a connection's traffic, beneath TLS.
type socket struct {
	net.Conn
	read, written atomic.Int64
	// heard gets a value, if it has room, whenever something is read.
	heard chan struct{}
}

func (s *socket) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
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

type openedKey struct{}

// newProtocols returns a Transport that only starts HTTP on the connections
// that [Client.open] hands it. It neither dials nor pools.
func newProtocols() *http.Transport {
	handOver := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return ctx.Value(openedKey{}).(net.Conn), nil
	}
	return &http.Transport{
		DialContext:            handOver,
		DialTLSContext:         handOver,
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{WriteByteTimeout: stalledWriteTimeout, MaxReceiveBufferPerStream: streamBufferBytes},
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxResponseHeaderBytes,
	}
}

// open makes a new connection.
func (c *Client) open(ctx context.Context, to route, http1Only bool) (*conn, error) {
	raw, err := c.dialer.dial(ctx, to.origin.Host, to.origin.Port)
	if err != nil {
		return nil, err
	}
	opened := &conn{socket: &socket{Conn: raw, heard: make(chan struct{}, 1)}, opened: time.Now()}
	if err := c.start(ctx, opened, to, http1Only); err != nil {
		_ = raw.Close()
		return nil, err
	}
	return opened, nil
}

// start runs TLS, if the route has it, and then HTTP on a new connection.
func (c *Client) start(ctx context.Context, opened *conn, to route, http1Only bool) (err error) {
	var stream net.Conn = opened.socket
	if to.origin.Scheme == "https" {
		cfg, err := c.tlsFor(to, http1Only)
		if err != nil {
			return err
		}
		secured, err := handshake(ctx, stream, cfg)
		if err != nil {
			return err
		}
		stream, opened.multiplexed = secured, secured.ConnectionState().NegotiatedProtocol == "h2"
	}
	address := net.JoinHostPort(to.origin.Host, strconv.Itoa(int(to.origin.Port)))
	opened.ClientConn, err = c.protocols.NewClientConn(context.WithValue(ctx, openedKey{}, stream), to.origin.Scheme, address)
	return err
}

// A lease is one request's use of a connection.
type lease struct {
	conn     *conn
	endpoint Endpoint
	reused   bool
	// read and written are the socket's counts when the lease began.
	read, written int64
}

// trace tells a wrapping Transport's [httptrace.ClientTrace] of the connection,
// as the pool of net/http would.
func (l lease) trace(ctx context.Context) {
	trace := httptrace.ContextClientTrace(ctx)
	if trace == nil {
		return
	}
	if origin := l.conn.group.route.origin; trace.GetConn != nil {
		trace.GetConn(net.JoinHostPort(origin.Host, strconv.Itoa(int(origin.Port))))
	}
	if trace.GotConn != nil {
		trace.GotConn(httptrace.GotConnInfo{Conn: l.conn.socket.Conn, Reused: l.reused})
	}
}

// An outcome is what became of a request on one connection.
type outcome int

const (
	answered   outcome = iota
	cancelled          // the caller gave up
	unanswered         // the receiver may have acted on it
	turnedAway         // the receiver cannot have acted on it
	needsHTTP1         // the receiver turned it away, and asked for HTTP/1.1
)

// refusals are the texts of net/http's errors for a request that the receiver
// did not take. It exports none of them.
var refusals = []string{
	"http: server closed idle connection",
	"http2: client conn not usable",
	"http2: Transport received Server's graceful shutdown GOAWAY",
	"REFUSED_STREAM",
}

func (l lease) outcomeOf(ctx context.Context, err error) outcome {
	if errors.Is(ctx.Err(), context.Canceled) {
		return cancelled
	}
	if ctx.Err() != nil {
		return unanswered
	}
	text := withoutQuotes(err).Error() // what is quoted is the receiver's own text
	if l.conn.multiplexed && strings.Contains(text, "HTTP_1_1_REQUIRED") {
		return needsHTTP1
	}
	if !l.reused && !l.conn.multiplexed {
		return unanswered // another new connection would fare no better
	}
	for _, refusal := range refusals {
		if strings.Contains(text, refusal) {
			return turnedAway
		}
	}
	if l.reused && l.conn.socket.written.Load() == l.written {
		return turnedAway
	}
	return unanswered
}
