package delivery_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/tests/testcert"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store/memory"
)

// withChecksum makes a cursor that a listing takes for one of its own, which random text
// would never be.
func withChecksum(listing, body string) string {
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32([]byte(body), crc32.ChecksumIEEE([]byte(listing+body))))
}

func FuzzACursorsContentsAreRefusedOrStayInTheirTenant(f *testing.F) {
	for _, seed := range [][2]string{{"1", "0"}, {"1", "01"}, {"2", "z1ci99jj7474"}, {"1y2p0ij32e8e7", "1y2p0ij32e8e7"}, {"globex", "0"}, {"-1", "+1"}, {"", ""}, {"2", "-1.false.1.2"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		r := newRig(t, delivery.Config{})
		for _, tenant := range []string{"acme", "globex", "acme"} {
			r.send(delivery.Event{Tenant: tenant, Labels: labels{"a": "b"}})
		}
		find := func(d *delivery.Dispatcher) func(string) (delivery.Page[delivery.StoredEvent], error) {
			return func(after string) (delivery.Page[delivery.StoredEvent], error) {
				return d.Tenant("acme").FindEvents(r.ctx, delivery.EventQuery{Labels: labels{"a": "b"}, After: after})
			}
		}
		for name, list := range map[string]func(string) (delivery.Page[delivery.StoredEvent], error){
			"found": find(r.Dispatcher),
			"feed": func(after string) (delivery.Page[delivery.StoredEvent], error) {
				return r.acme.Feed(r.ctx, delivery.FeedQuery{After: after})
			},
		} {
			require.NoError(t, errorOf(list(withChecksum(name+"\x00acme", "0\x000"))), "the checksum is the listing's")
			page, err := list(withChecksum(name+"\x00acme", a+"\x00"+b))
			if errors.Is(err, delivery.ErrCursorExpired) {
				continue
			} else if err != nil {
				requireInvalid(t, err, "After", "not a cursor")
				continue
			}
			for _, e := range page.Items {
				require.Equal(t, "acme", e.Tenant)
			}
			if _, err = list(page.Next); !errors.Is(err, delivery.ErrCursorExpired) {
				require.NoError(t, err)
			}
		}
	})
}

func FuzzAnOriginToSearchForIsRefusedByNameOrUsed(f *testing.F) {
	for _, seed := range []string{"acme.example", " HTTPS://Acme.example:443/x?y ", "[::1]:80", "İzmir.test", "://", "a:b@"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, origin string) {
		r := newRig(t, delivery.Config{})
		r.create(delivery.EndpointSpec{})
		if _, err := r.FindEndpoints(r.ctx, delivery.EndpointQuery{Origin: origin}); err != nil {
			requireInvalid(t, err, "Origin", "")
		}
	})
}

func FuzzPEMIsRefusedByNameOrStoredUsable(f *testing.F) {
	pair := testcert.New(f, "client")
	both := pair.Key + pair.Certificate
	f.Add(pair.Certificate, pair.Key, "")
	f.Add(strings.ReplaceAll(both, "\n", "\r\n  "), strings.ReplaceAll(both, "\n", `\n`), both)
	f.Add("", "", "-----BEGIN CERTIFICATE-----\n-----END CERTIFICATE-----")
	f.Fuzz(func(t *testing.T, certificate, key, roots string) {
		acme := must(delivery.New(memory.New(), delivery.Config{})).Tenant("acme")
		spec := delivery.EndpointSpec{URL: "https://acme.example", TLS: delivery.EndpointTLS{Certificate: certificate, Key: signing.Secret(key), RootCAs: roots}}
		e, err := acme.CreateEndpoint(t.Context(), spec)
		if refusal, ok := errors.AsType[*delivery.InputError](err); ok {
			require.Regexp(t, `^TLS\.`, refusal.Field)
			require.NotContains(t, err.Error(), strings.Split(pair.Key, "\n")[2])
			return
		}
		require.NoError(t, err)
		require.NotContains(t, e.TLS.Certificate+e.TLS.RootCAs, "PRIVATE KEY")
		require.Equal(t, e.TLS.RootCAs != "", x509.NewCertPool().AppendCertsFromPEM([]byte(e.TLS.RootCAs)))
		_, err = tls.X509KeyPair([]byte(e.TLS.Certificate), []byte(e.TLS.Key.Reveal()))
		require.Equal(t, e.TLS.Certificate != "", err == nil)

		spec.TLS = e.TLS
		require.Equal(t, e.TLS, must(acme.CreateEndpoint(t.Context(), spec)).TLS, "what is stored is clean")
	})
}
