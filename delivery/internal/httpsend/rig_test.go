package httpsend

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A rig is a loopback receiver and a transport that may reach it and
// nothing else. The receiver's certificate is for example.com and 127.0.0.1.
type rig struct {
	*Client
	server   *httptest.Server
	accepted atomic.Int64
}

const (
	overPlainHTTP = "plain HTTP"
	overTLS       = "HTTP 1 with TLS"
	overHTTP2     = "HTTP 2"

	// rigTimeout ends the attempts that a test expects to time out.
	rigTimeout = 50 * time.Millisecond
)

func overEachProtocol(t *testing.T, test func(t *testing.T, protocol string)) {
	t.Helper()
	for _, protocol := range []string{overPlainHTTP, overTLS, overHTTP2} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			test(t, protocol)
		})
	}
}

func newRig(t *testing.T, protocol string, handler http.HandlerFunc, adjust ...func(*httptest.Server)) *rig {
	t.Helper()
	r := &rig{server: httptest.NewUnstartedServer(handler)}
	r.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	r.server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			r.accepted.Add(1)
		}
	}
	r.server.EnableHTTP2 = protocol == overHTTP2
	for _, f := range adjust {
		f(r.server)
	}
	if protocol == overPlainHTTP {
		r.server.Start()
	} else {
		r.server.StartTLS()
	}
	t.Cleanup(func() {
		r.server.CloseClientConnections()
		r.server.Close()
	})
	r.reconfigure(t, func(*Config) {})
	return r
}

// reconfigure replaces the rig's transport. Its dialer connects only to the
// receiver and to the other servers given.
func (r *rig) reconfigure(t *testing.T, change func(*Config), others ...net.Listener) {
	t.Helper()
	cfg := Config{
		AllowHTTP:     true,
		AllowNetworks: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")},
		TLS:           &tls.Config{RootCAs: x509.NewCertPool()},
		Resolver:      resolveTo("127.0.0.1"),
	}
	if cert := r.server.Certificate(); cert != nil {
		cfg.TLS.RootCAs.AddCert(cert)
	}
	change(&cfg)
	var err error
	r.Client, err = New(cfg)
	require.NoError(t, err)
	t.Cleanup(r.CloseIdleConnections)

	own := append([]net.Listener{r.server.Listener}, others...)
	r.dialer.connect = func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
		if !slices.ContainsFunc(own, func(l net.Listener) bool { return l.Addr().String() == to.String() }) {
			return nil, errors.New("not one of this test's servers")
		}
		return connectTCP(ctx, to)
	}
}

// urlAt returns the receiver's URL with another authority before the port.
func (r *rig) urlAt(host string) string {
	_, port, _ := net.SplitHostPort(r.server.Listener.Addr().String())
	if r.server.TLS == nil {
		return "http://" + host + ":" + port
	}
	return "https://" + host + ":" + port
}

func (r *rig) post(ctx context.Context, url string) (*Response, error) {
	return r.Send(ctx, &Request{URL: url, Body: []byte("{}")})
}

// mustPost has a deadline so distant that a Send which waited for it would hang the test.
func (r *rig) mustPost(t *testing.T, url string) *Response {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	resp, err := r.post(ctx, url)
	require.NoError(t, err)
	return resp
}

func (r *rig) mustTimeOut(t *testing.T, url string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), rigTimeout)
	defer cancel()
	_, err := r.post(ctx, url)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	requireTransientSend(t, err, "timeout")
}

func answerNoContent(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }

// answerRawly writes reply in place of an HTTP/1 response, and hangs up.
func answerRawly(reply func(*http.Request) string) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		_, _ = io.Copy(io.Discard, req.Body)
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, reply(req))
			_ = conn.Close()
		}
	}
}

type stubResolver func(host string) ([]netip.Addr, error)

func (f stubResolver) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	return f(host)
}

func resolveTo(addrs ...string) stubResolver {
	return func(string) (parsed []netip.Addr, _ error) {
		for _, a := range addrs {
			parsed = append(parsed, netip.MustParseAddr(a))
		}
		return parsed, nil
	}
}

// A dialLog records what a transport asks to dial.
type dialLog struct {
	mu    sync.Mutex
	addrs []string
}

func (l *dialLog) recording(next connectFunc) connectFunc {
	return func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
		l.mu.Lock()
		l.addrs = append(l.addrs, to.Addr().String())
		l.mu.Unlock()
		return next(ctx, to)
	}
}

func (l *dialLog) all() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.addrs)
}

func requireTransientSend(t *testing.T, err error, text string) {
	t.Helper()
	require.ErrorContains(t, err, text)
	require.False(t, IsForbidden(err), "%v", err)
}

func requireFatalSend(t *testing.T, err error, text string) {
	t.Helper()
	require.ErrorContains(t, err, text)
	require.True(t, IsForbidden(err), "%v", err)
}
