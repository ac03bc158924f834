// Package httpsend posts requests to URLs that customers chose.
//
// A [Client] judges each address as it dials it (dial.go), tunnels through the
// application's proxy (proxy.go), secures the connection (tls.go), keeps it for
// later requests (pool.go) and writes the request (request.go). The package
// knows nothing of signatures or retry schedules.
package httpsend

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery/internal/guard"
	"github.com/outhook/outhook/delivery/internal/openfiles"
)

const (
	// excerptBytes is how much of a response's body Send returns by default.
	excerptBytes = 4 << 10

	// fallbackTimeout bounds a Send whose context has no deadline.
	fallbackTimeout = 10 * time.Second

	// An excerpt is read for at most bodyWait and maxDrainBytes. Beyond that a
	// new connection costs less than the wait.
	bodyWait      = 500 * time.Millisecond
	maxDrainBytes = 256 << 10

	// maxOffers bounds how often one request is offered to connections that turn it away.
	maxOffers = 20
)

// A Resolver finds the addresses of a host name.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// Config has the fields of delivery.HTTPConfig, which documents them.
type Config struct {
	AllowHTTP     bool
	AllowNetworks []netip.Prefix
	TLS           *tls.Config
	Resolver      Resolver
	Proxy         string
}

// A Client sends requests over connections that it keeps. It is safe for
// concurrent use.
type Client struct {
	dialer    *guardedDialer
	tlsConfig *tls.Config
	protocols *http.Transport
	pool      *pool
}

// A Response is a receiver's answer, with the start of its body.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// New validates cfg and returns a client. It opens no connection.
func New(cfg Config) (*Client, error) {
	d := &guardedDialer{
		guard:    guard.Guard{AllowHTTP: cfg.AllowHTTP, AllowNetworks: slices.Clone(cfg.AllowNetworks)},
		resolver: cfg.Resolver,
		connect:  connectTCP,
	}
	if err := d.guard.Validate(); err != nil {
		return nil, err
	}
	if d.resolver == nil {
		d.resolver = net.DefaultResolver
	}
	tlsConfig := baseTLS(cfg.TLS)
	if strings.TrimSpace(cfg.Proxy) != "" {
		var err error
		if d.proxy, err = newProxy(cfg.Proxy, tlsConfig); err != nil {
			return nil, fmt.Errorf("HTTPConfig.Proxy: %w", err)
		}
	}
	c := &Client{dialer: d, tlsConfig: tlsConfig, protocols: newProtocols()}
	c.pool = newPool(c.open, openfiles.Share()) // so that every worker keeps its connection
	return c, nil
}

// Send posts req, with the [Options] that ctx carries. The receiver acts on it
// at most once: it is sent again only if a connection turned it away.
//
// [IsForbidden] and [IsSenderFault] classify the error. It never holds the
// URL's userinfo, path or query, a header's value or a socket's address.
func (c *Client) Send(ctx context.Context, req *Request) (*Response, error) {
	u, err := c.dialer.guard.ParseURL(req.URL)
	if err != nil {
		return nil, &forbiddenError{err}
	}
	if err := checkHeader(req.Header); err != nil {
		return nil, err
	}
	if _, ok := ctx.Deadline(); !ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, fallbackTimeout)
		defer cancel()
	}
	options := optionsFrom(ctx)
	to := route{origin: guard.OriginOf(u)}
	if options.TLS != (EndpointTLS{}) && guard.SameOrigin(options.URL, req.URL) {
		to.tls = options.TLS
	}

	for offers := 1; ; offers++ {
		l, err := c.pool.acquire(ctx, to, req.Endpoint)
		if err != nil {
			return nil, explain(ctx, err)
		}
		l.trace(ctx)
		resp, err := l.conn.RoundTrip(newPost(ctx, u, req, options.Spellings, l.conn.multiplexed))
		if err == nil {
			body := readBody(resp, cmp.Or(options.BodyBytes, excerptBytes), options.AwaitBody)
			_ = resp.Body.Close() // the answer is complete without it
			c.pool.release(l, answered)
			return &Response{Status: resp.StatusCode, Header: resp.Header, Body: body}, nil
		}
		result := l.outcomeOf(ctx, err)
		c.pool.release(l, result)
		if again := result == turnedAway || result == needsHTTP1; !again || offers == maxOffers {
			return nil, explain(ctx, withoutQuotes(err))
		}
	}
}

// CloseIdleConnections closes the connections that no request is using.
func (c *Client) CloseIdleConnections() { c.pool.closeIdle() }

// readBody returns up to limit bytes of the body. A read error only
// shortens the result.
func readBody(resp *http.Response, limit int64, await bool) []byte {
	if resp.ContentLength == 0 {
		return nil
	}
	if !await {
		giveUp := time.AfterFunc(bodyWait, func() { _ = resp.Body.Close() })
		defer giveUp.Stop()
	}
	excerpt, _ := io.ReadAll(io.LimitReader(resp.Body, limit))
	// Reading an ordinary body to its end lets the connection be used again.
	if int64(len(excerpt)) == limit && resp.ContentLength <= maxDrainBytes {
		_, _ = io.CopyN(io.Discard, resp.Body, maxDrainBytes)
	}
	return excerpt
}
