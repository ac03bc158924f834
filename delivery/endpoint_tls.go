package delivery

import (
	"cmp"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery/internal/inputcode"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/signing"
)

const (
	maxPEMBytes = 64 << 10

	// Go signs with no smaller RSA key. A larger one would let a customer make
	// each handshake cost a core for a second.
	minRSABits, maxRSABits = 1024, 8192
)

// EndpointTLS is an endpoint's own client certificate and private certificate
// authority, in PEM. Either may be left out. No other endpoint's request uses a
// connection that was made with them.
type EndpointTLS struct {
	// Certificate is the client's certificate, followed by any intermediates.
	// RootCAs replaces the usual authorities for the endpoint's receiver.
	Certificate, RootCAs string
	// Key is the certificate's private key, not encrypted. It may be empty in an
	// [EndpointUpdate]. The stored key then stays, if it matches.
	Key signing.Secret
}

func endpointTLSOf(stored record.TLS) EndpointTLS {
	return EndpointTLS{Certificate: stored.Certificate, RootCAs: stored.RootCAs, Key: signing.Secret(stored.Key)}
}

// cleanTLS checks t, and returns what to store in place of old. It keeps only
// the certificates of the two public fields, so that a key which was pasted with
// them is never shown.
func cleanTLS(t EndpointTLS, old record.TLS) (clean record.TLS, err error) {
	chain, err := readCertificates("TLS.Certificate", t.Certificate)
	if err != nil {
		return clean, err
	}
	roots, err := readCertificates("TLS.RootCAs", t.RootCAs)
	if err != nil {
		return clean, err
	}
	if clean.Key, err = readKey(t.Key.Reveal()); err != nil {
		return clean, err
	}
	clean.Certificate, clean.RootCAs = encodeCertificates(chain), encodeCertificates(roots)

	// What is already stored may have expired, and must not block other changes.
	live := func(c *x509.Certificate) bool { return c.NotAfter.After(time.Now()) }
	switch {
	case roots != nil && clean.RootCAs != old.RootCAs && !slices.ContainsFunc(roots, live):
		return clean, expired("TLS.RootCAs", roots[0])
	case chain == nil && clean.Key != "":
		return clean, refuse("TLS.Certificate", inputcode.Empty, "is empty, and the key needs one")
	case chain == nil:
		return clean, nil
	case clean.Certificate != old.Certificate && !live(chain[0]):
		return clean, expired("TLS.Certificate", chain[0])
	}
	clean.Key, clean.ExpiresAt = cmp.Or(clean.Key, old.Key), chain[0].NotAfter.UTC()
	return clean, checkPair(chain[0], clean)
}

func expired(field string, c *x509.Certificate) error {
	date := c.NotAfter.UTC().Format(time.DateOnly)
	return refuseValue(field, inputcode.CertificateExpired, date, "expired on "+date)
}

func checkPair(leaf *x509.Certificate, t record.TLS) error {
	if public, ok := leaf.PublicKey.(*rsa.PublicKey); ok && (public.N.BitLen() < minRSABits || public.N.BitLen() > maxRSABits) {
		return refuse("TLS.Certificate", inputcode.KeySize, fmt.Sprintf("has an RSA key of %d bits; it must have from %d to %d", public.N.BitLen(), minRSABits, maxRSABits))
	}
	if t.Key == "" {
		return refuse("TLS.Key", inputcode.Empty, "is empty, and the certificate needs one")
	}
	if _, err := tls.X509KeyPair([]byte(t.Certificate), []byte(t.Key)); err != nil {
		return refuse("TLS.Key", inputcode.KeyMismatch, "does not match the first certificate, or is damaged")
	}
	return nil
}

// readPEM returns the blocks of text, which may be indented, or have its line
// breaks written as \n, as in a JSON file or an environment variable. It refuses
// damage with the code unreadable.
func readPEM(field, unreadable, text string) ([]*pem.Block, error) {
	if len(text) > maxPEMBytes {
		return nil, overLimit(field, inputcode.TooLong, maxPEMBytes, "is larger than the limit of 64 KiB")
	}
	var rest []byte
	for line := range strings.Lines(strings.NewReplacer(`\n`, "\n", `\r`, "", "\ufeff", "", "-----BEGIN", "\n-----BEGIN").Replace(text)) {
		rest = append(append(rest, strings.TrimSpace(line)...), '\n')
	}
	var blocks []*pem.Block
	for block, rest := pem.Decode(rest); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	if len(blocks) != strings.Count(text, "-----BEGIN") {
		return nil, refuse(field, unreadable, "has a PEM block that is damaged or cut short")
	}
	return blocks, nil
}

// readCertificates returns nil for blank text, and otherwise at least one certificate.
func readCertificates(field, text string) ([]*x509.Certificate, error) {
	blocks, err := readPEM(field, inputcode.CertificateUnreadable, text)
	if err != nil || strings.TrimSpace(text) == "" {
		return nil, err
	}
	var certificates []*x509.Certificate
	for _, block := range blocks {
		if block.Type != "CERTIFICATE" {
			continue
		}
		c, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, refuse(field, inputcode.CertificateUnreadable, fmt.Sprintf("its certificate number %d cannot be read: %.200v", len(certificates)+1, err))
		}
		certificates = append(certificates, c)
	}
	if certificates == nil {
		return nil, refuse(field, inputcode.CertificateUnreadable, "has no certificate in PEM form, which starts with -----BEGIN CERTIFICATE-----")
	}
	return certificates, nil
}

func encodeCertificates(certificates []*x509.Certificate) string {
	var text []byte
	for _, c := range certificates {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw})...)
	}
	return string(text)
}

// readKey returns the first private key in text, or "" if text is blank.
func readKey(text string) (string, error) {
	blocks, err := readPEM("TLS.Key", inputcode.KeyUnreadable, text)
	if err != nil || strings.TrimSpace(text) == "" {
		return "", err
	}
	i := slices.IndexFunc(blocks, func(b *pem.Block) bool { return strings.HasSuffix(b.Type, "PRIVATE KEY") })
	switch {
	case i < 0:
		return "", refuse("TLS.Key", inputcode.KeyUnreadable, "has no private key in PEM form")
	case strings.HasPrefix(blocks[i].Type, "ENCRYPTED") || blocks[i].Headers["DEK-Info"] != "":
		return "", refuse("TLS.Key", inputcode.KeyEncrypted, "is encrypted; remove its passphrase, as with openssl pkey")
	}
	return string(pem.EncodeToMemory(blocks[i])), nil
}
