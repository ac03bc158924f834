package httpsend

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"sync/atomic"

	"github.com/outhook/outhook/delivery/internal/guard"
)

// EndpointTLS is an endpoint's own client certificate and private CA, in PEM.
// Requests share a connection only if they have the same endpoint and equal values.
type EndpointTLS struct {
	Certificate, Key string
	// RootCAs replace the usual authorities, or join them if KeepUsualCAs is set.
	RootCAs      string
	KeepUsualCAs bool
}

// olderCiphers are TLS 1.2 suites that curl offers and Go leaves out by default.
// Some appliances have no others. Go puts them last in its order of preference.
var olderCiphers = []uint16{
	tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256, tls.TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256,
	tls.TLS_RSA_WITH_AES_128_GCM_SHA256, tls.TLS_RSA_WITH_AES_256_GCM_SHA384,
	tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_RSA_WITH_AES_256_CBC_SHA, tls.TLS_RSA_WITH_AES_128_CBC_SHA256,
}

// baseTLS copies the application's settings, which may be nil, and fills in
// what it takes to reach the servers that curl reaches.
func baseTLS(given *tls.Config) *tls.Config {
	cfg := &tls.Config{}
	if given != nil {
		cfg = given.Clone()
	}
	if cfg.Renegotiation == tls.RenegotiateNever {
		// IIS and Apache ask for a client certificate in this way, once they have seen the path.
		cfg.Renegotiation = tls.RenegotiateFreelyAsClient
	}
	if cfg.CipherSuites == nil {
		for _, suite := range tls.CipherSuites() {
			cfg.CipherSuites = append(cfg.CipherSuites, suite.ID)
		}
		cfg.CipherSuites = append(cfg.CipherSuites, olderCiphers...)
	}
	return cfg
}

// secure returns a new connection on which the handshake is done.
//
// Some servers ask for a client certificate only once they have seen the path.
// Go can answer that in TLS 1.2 but not in 1.3. So if a server speaks 1.3 and has
// not asked for the endpoint's certificate, it gets 1.2 where it allows that. The
// choice is made before any request, so that none is refused or sent twice.
func (c *Client) secure(ctx context.Context, to route, http1Only bool) (*tls.Conn, error) {
	cfg, err := c.tlsFor(to, http1Only)
	if err != nil {
		return nil, err
	}
	if to.tls.Certificate == "" || cfg.MinVersion >= tls.VersionTLS13 {
		return c.dialTLS(ctx, to.origin, cfg)
	}

	var asked atomic.Bool
	present := cfg.GetClientCertificate
	cfg.GetClientCertificate = func(request *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		asked.Store(true)
		return present(request)
	}
	stream, err := c.dialTLS(ctx, to.origin, cfg)
	if err != nil || asked.Load() || stream.ConnectionState().Version < tls.VersionTLS13 {
		return stream, err
	}
	_ = stream.Close()

	older := cfg.Clone()
	older.MaxVersion = tls.VersionTLS12
	s, err := c.connect(ctx, to.origin)
	if err != nil {
		return nil, err
	}
	if stream, err := handshake(ctx, s, older); err == nil {
		return stream, nil
	}
	return c.dialTLS(ctx, to.origin, cfg)
}

func (c *Client) dialTLS(ctx context.Context, origin guard.Origin, cfg *tls.Config) (*tls.Conn, error) {
	s, err := c.connect(ctx, origin)
	if err != nil {
		return nil, err
	}
	return handshake(ctx, s, cfg)
}

// handshake starts TLS on conn, and closes conn if that fails. It runs on a
// goroutine of its own, so that the worker does not keep its deep stack.
func handshake(ctx context.Context, conn net.Conn, cfg *tls.Config) (*tls.Conn, error) {
	secured := tls.Client(conn, cfg)
	done := make(chan error)
	go func() {
		defer func() {
			if p := recover(); p != nil { // cfg may have the application's callbacks
				done <- SenderFault(fmt.Errorf("panic: %v", p))
			}
		}()
		done <- secured.HandshakeContext(ctx)
	}()
	if err := <-done; err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("TLS handshake failed: %w", err)
	}
	return secured, nil
}

// tlsFor returns the settings for one connection.
func (c *Client) tlsFor(to route, http1Only bool) (*tls.Config, error) {
	cfg := c.tlsConfig.Clone()
	if cfg.ServerName == "" {
		cfg.ServerName = to.origin.Host
	}
	cfg.NextProtos = []string{"h2", "http/1.1"}
	if http1Only {
		cfg.NextProtos = []string{"http/1.1"}
	}
	if to.tls == (EndpointTLS{}) {
		return cfg, nil
	}
	return cfg, to.tls.applyTo(cfg)
}

func (e EndpointTLS) applyTo(cfg *tls.Config) error {
	// A resumed session would carry one endpoint's identity, or its trust, to another.
	cfg.ClientSessionCache = nil
	if e.Certificate != "" {
		pair, err := tls.X509KeyPair([]byte(e.Certificate), []byte(e.Key))
		if err != nil {
			return fmt.Errorf("the endpoint's client certificate cannot be used: %w", err)
		}
		// Like curl, present it whichever issuers the server says that it accepts.
		cfg.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	if e.RootCAs == "" {
		return nil
	}
	roots := x509.NewCertPool()
	if e.KeepUsualCAs {
		roots = copyOfRoots(cfg.RootCAs)
	}
	if !roots.AppendCertsFromPEM([]byte(e.RootCAs)) {
		return errors.New("the endpoint's private CA cannot be read")
	}
	cfg.RootCAs, cfg.InsecureSkipVerify = roots, false
	return nil
}

// copyOfRoots copies the application's authorities, or else the system's.
func copyOfRoots(own *x509.CertPool) *x509.CertPool {
	if own != nil {
		return own.Clone()
	}
	if system, err := x509.SystemCertPool(); err == nil {
		return system
	}
	return x509.NewCertPool()
}
