package httpsend

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery/internal/tests/testcert"
)

func answerWithClientName(w http.ResponseWriter, req *http.Request) {
	for _, cert := range req.TLS.PeerCertificates {
		_, _ = io.WriteString(w, cert.Subject.CommonName)
	}
}

func askingForCertificates(s *httptest.Server) {
	// The server names an issuer that no client has.
	unrelated := x509.NewCertPool()
	unrelated.AddCert(&x509.Certificate{Raw: []byte("x"), RawSubject: []byte("unrelated")})
	s.TLS = &tls.Config{ClientAuth: tls.RequestClientCert, ClientCAs: unrelated}
}

func (r *rig) as(ctx context.Context, e EndpointTLS) context.Context {
	return WithOptions(ctx, Options{URL: r.server.URL, TLS: e})
}

func TestEndpointsOnOneOriginPresentOnlyTheirOwnCertificates(t *testing.T) {
	for _, protocol := range []string{overTLS, overHTTP2} {
		r := newRig(t, protocol, answerWithClientName, askingForCertificates)
		r.reconfigure(t, func(cfg *Config) { cfg.TLS.ClientSessionCache = tls.NewLRUClientSessionCache(8) })
		a, b := testcert.New(t, "a"), testcert.New(t, "b")
		var senders sync.WaitGroup
		for want, identity := range map[string]EndpointTLS{
			"a": {Certificate: a.Certificate, Key: a.Key}, "b": {Certificate: b.Certificate, Key: b.Key}, "": {},
		} {
			senders.Go(func() {
				for i := range 20 {
					if resp, err := r.post(r.as(t.Context(), identity), r.server.URL); assert.NoError(t, err) {
						assert.Equal(t, want, string(resp.Body))
					}
					if i%5 == 0 {
						r.CloseIdleConnections() // so that a session could be resumed
					}
				}
			})
		}
		senders.Wait()
	}
}

func TestAPrivateCAIsTrustedForItsEndpointAlone(t *testing.T) {
	private := testcert.New(t, "private")
	r := newRig(t, overHTTP2, answerNoContent, func(s *httptest.Server) {
		s.TLS = &tls.Config{Certificates: []tls.Certificate{private.TLS}}
	})
	stranger := testcert.New(t, "stranger").Certificate
	_, err := r.post(r.as(t.Context(), EndpointTLS{RootCAs: stranger, KeepUsualCAs: true}), r.server.URL)
	require.NoError(t, err)
	_, err = r.post(r.as(t.Context(), EndpointTLS{RootCAs: stranger}), r.server.URL)
	requireTransientSend(t, err, "unknown authority")

	r.reconfigure(t, func(cfg *Config) { cfg.TLS.RootCAs = x509.NewCertPool() })
	trusting := r.as(t.Context(), EndpointTLS{RootCAs: private.Certificate})
	_, err = r.post(trusting, r.server.URL)
	require.NoError(t, err)
	_, err = r.post(t.Context(), r.server.URL)
	requireTransientSend(t, err, "unknown authority")
	_, err = r.post(trusting, r.urlAt("example.com"))
	requireTransientSend(t, err, "unknown authority")
}

func TestAPrintedContextShowsNoKey(t *testing.T) {
	assert.NotContains(t, fmt.Sprintf("%v %#[1]v", WithOptions(t.Context(), Options{TLS: EndpointTLS{Key: "marker"}})), "marker")
}

func TestAServerWithOnlyAnOlderCipherIsReached(t *testing.T) {
	for _, suite := range []uint16{tls.TLS_RSA_WITH_AES_256_GCM_SHA384, tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256} {
		r := newRig(t, overTLS, answerNoContent, func(s *httptest.Server) {
			s.TLS = &tls.Config{MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{suite}}
		})
		assert.Equal(t, http.StatusNoContent, r.mustPost(t, r.server.URL).Status)
	}
}
