package delivery_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/contracts"
	"github.com/outhook/outhook/delivery/internal/tests/testcert"
)

// startProxy starts a proxy that tunnels only to target, and counts its tunnels.
func startProxy(t *testing.T, target string) (url string, tunnels *atomic.Int64) {
	tunnels = new(atomic.Int64)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if !assert.Equal(t, "CONNECT "+target, req.Method+" "+req.RequestURI) {
			return
		}
		tunnels.Add(1)
		server := must(net.Dial("tcp", target))
		client, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			_, _ = io.Copy(server, client)
			_ = server.Close()
		}()
		_, _ = io.Copy(client, server)
		_ = client.Close()
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL, tunnels
}

// copyingTransport wraps an HTTPTransport, and gives it a copy of the request and a context of its own.
func copyingTransport(t *testing.T, cfg delivery.HTTPConfig) delivery.Transport {
	cfg.AllowHTTP, cfg.AllowNetworks = true, loopback
	inner := must(delivery.NewHTTPTransport(cfg))
	t.Cleanup(inner.CloseIdleConnections)
	return delivery.TransportFunc(func(_ context.Context, req *delivery.Request) (*delivery.Response, error) {
		next := *req
		next.Header = req.Header.Clone()
		resp, err := inner.Send(t.Context(), &next)
		if err != nil {
			return nil, fmt.Errorf("wrapped: %w", err)
		}
		return resp, nil
	})
}

func TestEndpointsOnOneHTTP2OriginEachUseTheirOwnCertificateAndToken(t *testing.T) {
	ca, padding := testcert.New(t, "server"), strings.Repeat("x", 10_000)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		name := req.TLS.PeerCertificates[0].Subject.CommonName
		if req.URL.Path == "/token" {
			_, _ = fmt.Fprintf(w, `{"access_token":%q}`, name+padding)
			return
		}
		assert.Equal(t, "HTTP/2.0 /"+name, req.Proto+" "+req.URL.Path)
		assert.True(t, req.Header.Get("Authorization") == "Bearer "+name+padding)
	}))
	server.EnableHTTP2 = true
	server.TLS = &tls.Config{Certificates: []tls.Certificate{ca.TLS}, ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	proxy, tunnels := startProxy(t, server.Listener.Addr().String())

	for name, transport := range map[string]delivery.Transport{
		"the default": nil, "a wrapper": copyingTransport(t, delivery.HTTPConfig{}), "a proxy": copyingTransport(t, delivery.HTTPConfig{Proxy: proxy}),
	} {
		r := newRig(t, delivery.Config{})
		r.Dispatcher = must(delivery.New(r.store, delivery.Config{Transport: transport, AllowNetworks: loopback}))
		for _, id := range []string{"a", "b"} {
			settings := tlsOf(testcert.New(t, id))
			settings.RootCAs = ca.Certificate
			must(r.Tenant("acme").CreateEndpoint(r.ctx, delivery.EndpointSpec{
				URL: server.URL + "/" + id, TLS: settings, OAuth2: delivery.OAuth2{TokenURL: server.URL + "/token", ClientID: "id", ClientSecret: "secret"},
			}))
		}
		r.flood(20, delivery.Event{})
		must(r.RunOnce(r.ctx))
		assert.Equal(t, delivery.Stats{Succeeded: 40}, r.stats(), name)
	}
	assert.GreaterOrEqual(t, tunnels.Load(), int64(4), "each endpoint has its own for tokens and for requests")
}

func TestAnEndpointsCAIsNotTrustedWhereAWrapperRedirectsItsRequest(t *testing.T) {
	ca := testcert.New(t, "server")
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.TLS, server.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{ca.TLS}}, log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	inner := copyingTransport(t, delivery.HTTPConfig{})
	r := newRig(t, delivery.Config{Transport: delivery.TransportFunc(func(ctx context.Context, req *delivery.Request) (*delivery.Response, error) {
		relayed := *req
		relayed.URL = server.URL
		return inner.Send(ctx, &relayed)
	})})
	settings := delivery.EndpointTLS{RootCAs: ca.Certificate}
	r.create(delivery.EndpointSpec{TLS: settings})
	assert.Contains(t, must(r.acme.SendTest(r.ctx, delivery.TestRequest{EndpointID: "main"})).Error, "unknown authority")
	assert.Equal(t, http.StatusNotFound, must(inner.Send(r.ctx, &delivery.Request{URL: server.URL, TLS: &settings})).Status)
}

func TestATokenRequestIsGuardedAndFollowsNoRedirect(t *testing.T) {
	private := resolverFunc(func() ([]netip.Addr, error) { return []netip.Addr{netip.MustParseAddr("127.0.0.2")}, nil })
	r, host := overHTTP(t, private, func(w http.ResponseWriter, req *http.Request) {
		assert.Equal(t, "/token", req.URL.Path)
		http.Redirect(w, req, "/elsewhere", http.StatusTemporaryRedirect)
	})
	for tokenURL, cause := range map[string]string{"http://" + host + "/token": "307", "http://id.example/token": "not public"} {
		e := must(r.acme.CreateEndpoint(r.ctx, delivery.EndpointSpec{
			URL: "http://" + host, OAuth2: delivery.OAuth2{TokenURL: tokenURL, ClientID: "id", ClientSecret: "secret"},
		}))
		assert.Contains(t, must(r.acme.SendTest(r.ctx, delivery.TestRequest{EndpointID: e.ID})).Error, cause)
	}
}

func TestOnlyAProxysVerdictOnATargetCountsAgainstItsEndpoint(t *testing.T) {
	contract := noJitter()
	contract.Retry.BaseWait, contract.Retry.Factor, contract.Disable.Failures = time.Nanosecond, 1, 3
	for answer, counts := range map[string]bool{
		"": false,
		"HTTP/1.1 407 No\r\nProxy-Authenticate: Basic\r\n\r\n":                                   false,
		"HTTP/1.1 502 No\r\n\r\n":                                                                true,
		"HTTP/1.1 407 No\r\nX-Smokescreen-Error: Egress proxying is denied to host 'a'.\r\n\r\n": true,
	} {
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = io.WriteString(conn, answer)
			_ = conn.Close()
		}))
		defer proxy.Close()
		for _, o := range []delivery.OAuth2{{}, {TokenURL: proxy.URL, ClientID: "id", ClientSecret: "secret"}} {
			r := newRig(t, delivery.Config{
				Contract: contract, Transport: copyingTransport(t, delivery.HTTPConfig{Proxy: proxy.URL}), AllowHTTP: true, AllowNetworks: loopback,
			})
			r.create(delivery.EndpointSpec{URL: proxy.URL, OAuth2: o})
			r.sendIDs("e")
			if counts {
				r.finish()
				require.Contains(t, r.attempts("e")[0].Error, "proxy")
			} else {
				must(r.RunOnce(r.ctx))
				r.expect("e", delivery.StatusPending, 0, "proxy")
			}
			assert.Equal(t, counts, !r.endpoint().Active, answer)
			assert.Equal(t, counts, r.endpoint().ConsecutiveFailures > 0, answer)
		}
	}
}

func TestHeadersKeepTheirSpellingOnTheWireAndThroughAnEdit(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer func() { _ = listener.Close() }()
	wire := make(chan string, 1)
	go func() {
		conn := must(listener.Accept())
		defer func() { _ = conn.Close() }()
		var head strings.Builder
		_, _ = io.Copy(io.Discard, must(http.ReadRequest(bufio.NewReader(io.TeeReader(conn, &head)))).Body)
		wire <- head.String()
		_, _ = io.WriteString(conn, "HTTP/1.1 204 No Content\r\n\r\n")
	}()
	r := newRig(t, delivery.Config{Contract: contracts.WAT(), Transport: copyingTransport(t, delivery.HTTPConfig{}), AllowHTTP: true, AllowNetworks: loopback})
	headers := r.create(delivery.EndpointSpec{URL: "http://" + listener.Addr().String(), Headers: map[string]string{"x-api-key\r\n": "1", "SOAPAction": "2"}}).Headers
	require.Equal(t, map[string]string{"X-Api-Key": "1", "Soapaction": "2"}, headers)
	headers["X-Api-Key"], headers["X-NEW"] = "3", "4"
	r.update(delivery.EndpointUpdate{Headers: &headers})

	require.Empty(t, must(r.acme.SendTest(r.ctx, delivery.TestRequest{EndpointID: "main"})).Error)
	head := <-wire
	for _, line := range []string{"x-api-key: 3", "SOAPAction: 2", "X-NEW: 4", "X-WAT-Event-Id: ", "webhook-id: ", "webhook-signature: ", "Accept: */*"} {
		assert.Contains(t, head, "\r\n"+line)
	}
}
