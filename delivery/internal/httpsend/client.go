// Package httpsend posts requests to URLs that customers chose.
//
// A [Client] judges each address as it dials it (dial.go), tunnels through the
// application's proxy (proxy.go), secures the connection (tls.go), keeps it for
// later requests (pool.go) and makes the exchange (http1.go, http2.go). It says
// whose fault a failure is, where that can be told (fault.go). The package knows
// nothing of signatures or retry schedules.
package httpsend

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery/internal/guard"
)

const (
	// fallbackTimeout bounds a Send whose context has no deadline.
	fallbackTimeout = 10 * time.Second

	// maxOffers bounds how often one request is offered to connections that turn it away.
	maxOffers = 20

	// maxShare is the size of a [Share] where open files are no limit.
	maxShare = 4096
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
	http2     *http.Transport
	pool      *pool
}

// Share is the default number of requests in flight, and of idle connections.
// Each takes at most a quarter of the files that the process may have open,
// which leaves half for the application.
func Share() int { return min(max(openFileLimit()/4, 1), maxShare) }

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
	c := &Client{dialer: d, tlsConfig: tlsConfig, http2: newHTTP2Transport()}
	c.pool = newPool(c.open, Share()) // so that every worker keeps its connection
	return c, nil
}

// Send posts req. The receiver acts on it at most once: it is sent again only if
// a connection turned it away.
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
	to := route{origin: guard.OriginOf(u)}
	if req.TLS != (EndpointTLS{}) {
		to.tls, to.owner = req.TLS, req.Endpoint
	}
	want := excerpt{bytes: cmp.Or(req.BodyBytes, excerptBytes), await: req.AwaitBody}

	for offers, start := 1, time.Now(); ; offers++ {
		l, err := c.pool.acquire(ctx, to, req.Endpoint)
		if err != nil {
			return nil, explain(ctx, err, start)
		}
		l.trace(ctx)
		resp, err := l.conn.exchange(newPost(ctx, u, req, l.conn.multiplexed), want)
		if err == nil {
			c.pool.release(l, answered)
			return resp, nil
		}
		result := l.outcomeOf(ctx, err)
		c.pool.release(l, result)
		if again := result == turnedAway || result == needsHTTP1; !again || offers == maxOffers {
			return nil, explain(ctx, withoutQuotes(err), start)
		}
	}
}

// CloseIdleConnections closes the connections that no request is using.
func (c *Client) CloseIdleConnections() { c.pool.closeIdle() }
