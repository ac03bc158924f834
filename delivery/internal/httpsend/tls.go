package httpsend

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
)

// EndpointTLS is an endpoint's own client certificate and private CA, in PEM.
// Requests share a connection only if their EndpointTLS values are equal.
type EndpointTLS struct {
	// Owner is unique to the endpoint, so that two endpoints never share a
	// connection even if they have the same certificate.
	Owner            string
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
