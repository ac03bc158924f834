package httpsend

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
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

func (r *rig) postAs(ctx context.Context, e EndpointTLS) (*Response, error) {
	return r.Send(ctx, &Request{URL: r.server.URL, TLS: e})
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
					if resp, err := r.postAs(t.Context(), identity); assert.NoError(t, err) {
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
	_, err := r.postAs(t.Context(), EndpointTLS{RootCAs: stranger, KeepUsualCAs: true})
	require.NoError(t, err)
	_, err = r.postAs(t.Context(), EndpointTLS{RootCAs: stranger})
	requireTransientSend(t, err, "unknown authority")

	r.reconfigure(t, func(cfg *Config) { cfg.TLS.RootCAs = x509.NewCertPool() })
	_, err = r.postAs(t.Context(), EndpointTLS{RootCAs: private.Certificate})
	require.NoError(t, err)
	_, err = r.post(t.Context(), r.server.URL)
	requireTransientSend(t, err, "unknown authority")
	assert.ErrorAs(t, err, new(*tls.CertificateVerificationError))
}

func TestTLS12IsUsedOnlyIfItIsTheOneWayLeftToBeAskedForTheCertificate(t *testing.T) {
	pair := testcert.New(t, "a")
	own := EndpointTLS{Certificate: pair.Certificate, Key: pair.Key}
	for name, c := range map[string]struct {
		server        *tls.Config
		endpoint      EndpointTLS
		oursMin, want uint16
	}{
		"not asked":                 {&tls.Config{}, own, 0, tls.VersionTLS12},
		"asked in the handshake":    {&tls.Config{ClientAuth: tls.RequestClientCert}, own, 0, tls.VersionTLS13},
		"no certificate":            {&tls.Config{}, EndpointTLS{}, 0, tls.VersionTLS13},
		"the server has no 1.2":     {&tls.Config{MinVersion: tls.VersionTLS13}, own, 0, tls.VersionTLS13},
		"the application wants 1.3": {&tls.Config{}, own, tls.VersionTLS13, tls.VersionTLS13},
	} {
		var requests atomic.Int64
		r := newRig(t, overTLS, func(w http.ResponseWriter, req *http.Request) {
			requests.Add(1)
			_, _ = io.WriteString(w, tls.VersionName(req.TLS.Version))
		}, func(s *httptest.Server) { s.TLS = c.server })
		r.reconfigure(t, func(cfg *Config) { cfg.TLS.MinVersion = c.oursMin })
		resp, err := r.postAs(t.Context(), c.endpoint)
		require.NoError(t, err, name)
		assert.Equal(t, tls.VersionName(c.want), string(resp.Body), name)
		assert.EqualValues(t, 1, requests.Load(), name)
	}
}

func TestAPanicInAHandshakeIsTheSendersFault(t *testing.T) {
	r := newRig(t, overTLS, answerNoContent)
	r.reconfigure(t, func(cfg *Config) { cfg.TLS.VerifyConnection = func(tls.ConnectionState) error { panic("oops") } })
	_, err := r.post(t.Context(), r.server.URL)
	require.ErrorContains(t, err, "oops")
	assert.True(t, IsSenderFault(err))
}

func TestAServerWithOnlyAnOlderCipherIsReached(t *testing.T) {
	for _, suite := range []uint16{tls.TLS_RSA_WITH_AES_256_GCM_SHA384, tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256} {
		r := newRig(t, overTLS, answerNoContent, func(s *httptest.Server) {
			s.TLS = &tls.Config{MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{suite}}
		})
		assert.Equal(t, http.StatusNoContent, r.mustPost(t, r.server.URL).Status)
	}
}
