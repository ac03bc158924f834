package pgtest

import (
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store/internal/testserver"
)

// A TCPRelay is a relay to a PostgreSQL server.
type TCPRelay struct {
	*testserver.Relay
	url string
}

// Relay starts a relay on 127.0.0.1 to the server at url. It stops when the test ends.
func Relay(t testing.TB, url string) *TCPRelay {
	t.Helper()
	u := parseURL(t, url)
	network, address := addressOf(t, url)
	relay := testserver.StartRelay(t, network, address)
	u.Host = relay.Addr()
	dropParameters(u, "host", "hostaddr", "port")
	return &TCPRelay{relay, u.String()}
}

// URL returns the URL that goes through the relay.
func (r *TCPRelay) URL() string { return r.url }

// Redirect leads new connections to the server at url, and leaves the open ones.
func (r *TCPRelay) Redirect(t testing.TB, url string) {
	t.Helper()
	r.LeadTo(addressOf(t, url))
}

func addressOf(t testing.TB, url string) (network, address string) {
	t.Helper()
	target, err := pgconn.ParseConfig(url)
	require.NoError(t, err)
	return pgconn.NetworkAddress(target.Host, target.Port)
}
