// Package testcert makes certificates for tests.
package testcert

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A Pair is a self-signed certificate and its key, in PEM. It can serve as a
// client's certificate, as a server's for example.com and 127.0.0.1, and as
// the authority that vouches for either.
type Pair struct {
	Certificate, Key string
	TLS              tls.Certificate
}

// New returns a pair with the given common name that is valid for a day.
func New(t testing.TB, name string) Pair {
	return ValidBetween(t, name, time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour))
}

// ValidBetween returns a pair with the given common name and period of validity.
func ValidBetween(t testing.TB, name string, from, until time.Time) Pair {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: from, NotAfter: until,
		DNSNames: []string{"example.com"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	return Pair{
		Certificate: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
		Key:         string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})),
		TLS:         tls.Certificate{Certificate: [][]byte{certificate}, PrivateKey: key},
	}
}
