package httpsend

import (
	"container/list"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery/internal/guard"
)

// A route is all that two requests must have in common to share a connection.
type route struct {
	origin guard.Origin
	// The rest is zero unless an endpoint has TLS settings of its own.
	tls   EndpointTLS
	owner Endpoint
}

func addressOf(origin guard.Origin) string {
	return net.JoinHostPort(origin.Host, strconv.Itoa(int(origin.Port)))
}

// A protocol is HTTP/1.1 or HTTP/2 on one connection. Its exported methods are
// those of [http.ClientConn].
type protocol interface {
	Reserve() error
	Err() error
	Close() error
	// stale reports whether a reserved connection has died since its last use.
	stale() bool
	exchange(post *http.Request, want excerpt) (*Response, error)
}

// A conn is one connection to a receiver.
type conn struct {
	protocol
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

// open makes a new connection.
func (c *Client) open(ctx context.Context, to route, http1Only bool) (*conn, error) {
	if to.origin.Scheme == "http" {
		s, err := c.connect(ctx, to.origin)
		if err != nil {
			return nil, err
		}
		return &conn{protocol: newHTTP1Conn(s, s), socket: s, opened: time.Now()}, nil
	}
	stream, err := c.secure(ctx, to, http1Only)
	if err != nil {
		return nil, err
	}
	return c.start(ctx, stream, to.origin)
}

func (c *Client) connect(ctx context.Context, origin guard.Origin) (*socket, error) {
	raw, err := c.dialer.dial(ctx, origin.Host, origin.Port)
	if err != nil {
		return nil, err
	}
	return newSocket(raw), nil
}

// start runs the protocol that a handshake has agreed on.
func (c *Client) start(ctx context.Context, stream *tls.Conn, origin guard.Origin) (*conn, error) {
	s := stream.NetConn().(*socket)
	if stream.ConnectionState().NegotiatedProtocol != "h2" {
		return &conn{protocol: newHTTP1Conn(s, stream), socket: s, opened: time.Now()}, nil
	}
	h2, err := newHTTP2Conn(ctx, c.http2, stream, origin)
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	return &conn{protocol: h2, socket: s, multiplexed: true, opened: time.Now()}, nil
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
	if trace.GetConn != nil {
		trace.GetConn(addressOf(l.conn.group.route.origin))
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

// refusals are the texts of net/http's errors for an HTTP/2 request that the receiver
// did not take. It exports none of them.
var refusals = []string{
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
