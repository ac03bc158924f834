package delivery

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"time"

	"github.com/outhook/outhook/delivery/internal/guard"
	"github.com/outhook/outhook/delivery/internal/httpsend"
	"github.com/outhook/outhook/retrypolicy"
)

// Transport makes one attempt. A failure status is a Response, not an error.
//
// Send is called from many goroutines and must return when ctx ends. An error
// is transient unless [Permanent], [Fatal] or [SenderFault] marks it. One that dials
// for itself has no address guard; wrap an [HTTPTransport] to keep it, and pass
// on req or a whole copy of it.
//
// For an endpoint with [OAuth2], Send also gets the requests to the token server,
// whose Attempt is 0, and may get the same attempt twice.
type Transport interface {
	Send(ctx context.Context, req *Request) (*Response, error)
}

// TransportFunc makes a function a [Transport].
type TransportFunc func(ctx context.Context, req *Request) (*Response, error)

// Send calls f.
func (f TransportFunc) Send(ctx context.Context, req *Request) (*Response, error) { return f(ctx, req) }

// Request is one signed attempt, and who it is for. It prints without its
// headers, its body, its TLS settings or the secret parts of its URL.
type Request struct {
	URL    string
	Header http.Header
	// Body may be shared with other requests: do not write to it.
	Body []byte
	// TLS is the endpoint's client certificate and private CA, or nil. If you point a
	// dispatcher's request at another origin, an [HTTPTransport] does not use them there.
	TLS *EndpointTLS

	Message
	// Attempt counts from 1, and starts again on a replay.
	Attempt int
	// Time is when this attempt was signed.
	Time time.Time
	// DueAt is when this attempt fell due.
	DueAt time.Time
	// Trace is what [Hooks.StartEnqueue] attached to the event.
	Trace map[string]string

	wire wireOptions
}

// wireOptions are what a dispatcher asks of an [HTTPTransport] for one request.
type wireOptions struct {
	// tlsURL is the URL for whose origin the request's TLS is meant.
	tlsURL       string
	keepUsualCAs bool
	spellings    map[string]string
	bodyBytes    int64
	awaitBody    bool
}

// forWire returns the request as package httpsend takes it.
func (r *Request) forWire() *httpsend.Request {
	out := &httpsend.Request{
		URL: r.URL, Header: r.Header, Body: r.Body, Endpoint: httpsend.Endpoint{Tenant: r.Tenant, ID: r.EndpointID},
		Spellings: r.wire.spellings, BodyBytes: r.wire.bodyBytes, AwaitBody: r.wire.awaitBody,
	}
	// A customer's CA must not vouch for a service of the application's own.
	if t := r.TLS; t != nil && (r.wire.tlsURL == "" || guard.SameOrigin(r.wire.tlsURL, r.URL)) {
		out.TLS = httpsend.EndpointTLS{Certificate: t.Certificate, Key: t.Key.Reveal(), RootCAs: t.RootCAs, KeepUsualCAs: r.wire.keepUsualCAs}
	}
	return out
}

// Response is a receiver's answer. The first 4 KiB of Body are logged.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// Permanent marks a Transport's error as one that few retries are worth, like
// a 404. It returns nil for nil.
func Permanent(err error) error { return mark(err, retrypolicy.Permanent) }

// Fatal marks a Transport's error as one that ends the delivery at once. It
// returns nil for nil.
func Fatal(err error) error { return mark(err, retrypolicy.Fatal) }

type markedError struct {
	error
	class retrypolicy.Class
}

func (e *markedError) Unwrap() error { return e.error }

func mark(err error, class retrypolicy.Class) error {
	if err == nil {
		return nil
	}
	return &markedError{error: err, class: class}
}

func classOf(err error) retrypolicy.Class {
	if marked, ok := errors.AsType[*markedError](err); ok {
		return marked.class
	}
	return retrypolicy.Transient
}

// SenderFault marks a Transport's error as one that says nothing about the receiver, such
// as a broker or a proxy of your own that is down. It spends no attempt, and is reported by
// [Dispatcher.Health]. It returns nil for nil.
func SenderFault(err error) error {
	if err == nil {
		return nil
	}
	return httpsend.SenderFault(err)
}

// A Resolver finds the addresses of a host name. *net.Resolver is one. It is
// called concurrently, with the network "ip".
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// HTTPConfig configures an [HTTPTransport]. The zero value sends only HTTPS,
// only to public addresses, and trusts the system's certificate authorities.
type HTTPConfig struct {
	// AllowHTTP permits URLs without TLS.
	AllowHTTP bool

	// AllowNetworks lists the networks that may be dialled although they are not public.
	AllowNetworks []netip.Prefix

	// TLS supplies your own certificate authorities or client certificates.
	// It is copied, and HTTP/2 stays on.
	TLS *tls.Config

	// Resolver replaces the system's resolver. Its answers are judged like any others.
	Resolver Resolver

	// Proxy is the URL of an HTTP or HTTPS proxy for all requests, such as
	// "http://user:password@egress.internal:3128". The proxy may have a private
	// address. Each target is still resolved and judged here, and the proxy is
	// asked to CONNECT to that very address, for plain HTTP too.
	// Proxies named in the environment are never used.
	Proxy string
}

// HTTPTransport is the default [Transport]. It posts over HTTP/1.1 or HTTP/2,
// reuses connections, follows no redirects, and judges each address as it
// dials it. A Transport of your own keeps that guard by wrapping one.
//
// It is safe for concurrent use.
type HTTPTransport struct {
	client *httpsend.Client
}

// NewHTTPTransport validates cfg and returns a transport. It opens no connection.
func NewHTTPTransport(cfg HTTPConfig) (*HTTPTransport, error) {
	client, err := httpsend.New(httpsend.Config{
		AllowHTTP: cfg.AllowHTTP, AllowNetworks: cfg.AllowNetworks, TLS: cfg.TLS, Resolver: cfg.Resolver, Proxy: cfg.Proxy,
	})
	if err != nil {
		return nil, fmt.Errorf("delivery: %w", err)
	}
	return &HTTPTransport{client}, nil
}

// Send posts req once, within ctx's deadline, or within 10 s if it has none.
// The URL's userinfo is sent as Basic authentication, unless req has an
// Authorization header, and Accept is */* unless req sets it. Send does not
// change req, but may still be reading its header and body just after it
// returns, so do not recycle them.
//
// Once the status and headers have arrived, Send returns a Response whatever
// becomes of the body. It holds the body's first 4 KiB as they were sent, or as
// much as came within half a second. A dispatcher asks for more, to
// find secrets across that cut and to read a token server's reply.
//
// A malformed or forbidden destination gives a [Fatal] error. Other errors are
// transient. None holds the URL's userinfo, path or query, or a header's value.
func (t *HTTPTransport) Send(ctx context.Context, req *Request) (*Response, error) {
	resp, err := t.client.Send(ctx, req.forWire())
	if httpsend.IsForbidden(err) {
		return nil, Fatal(err)
	}
	if err != nil {
		return nil, err
	}
	return &Response{Status: resp.Status, Header: resp.Header, Body: resp.Body}, nil
}

// CloseIdleConnections closes the connections that no request is using. The
// transport stays usable.
func (t *HTTPTransport) CloseIdleConnections() {
	t.client.CloseIdleConnections()
}
