package httpsend

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/outhook/outhook/delivery/internal/guard"
)

const (
	// streamBufferBytes bounds how much of a response an HTTP/2 receiver can
	// make us hold before it is read.
	streamBufferBytes = 64 << 10

	// stalledWriteTimeout ends an HTTP/2 connection whose peer has stopped
	// reading. A blocked write there ignores the request's deadline.
	stalledWriteTimeout = 10 * time.Second
)

// An http2Conn leaves the protocol to net/http.
type http2Conn struct{ *http.ClientConn }

type streamKey struct{}

// newHTTP2Transport returns a Transport that only starts HTTP/2 on the streams
// that [newHTTP2Conn] hands it. It neither dials nor pools.
func newHTTP2Transport() *http.Transport {
	return &http.Transport{
		DialTLSContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return ctx.Value(streamKey{}).(net.Conn), nil
		},
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{WriteByteTimeout: stalledWriteTimeout, MaxReceiveBufferPerStream: streamBufferBytes},
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxResponseHeaderBytes,
	}
}

func newHTTP2Conn(ctx context.Context, t *http.Transport, stream net.Conn, origin guard.Origin) (http2Conn, error) {
	c, err := t.NewClientConn(context.WithValue(ctx, streamKey{}, stream), origin.Scheme, addressOf(origin))
	return http2Conn{c}, err
}

// stale is never true, since net/http reads an idle connection and reports its end in Err.
func (http2Conn) stale() bool { return false }

func (c http2Conn) exchange(post *http.Request, want excerpt) (*Response, error) {
	resp, err := c.RoundTrip(post)
	if err != nil {
		return nil, err
	}
	body, _ := want.read(resp, func() { _ = resp.Body.Close() })
	_ = resp.Body.Close() // the answer is complete without it
	return &Response{Status: resp.StatusCode, Header: resp.Header, Body: body}, nil
}
