package mysqltest

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store/internal/testserver"
)

// A TCPRelay is a relay to a MySQL server.
type TCPRelay struct {
	*testserver.Relay
	url string
}

// Relay starts a relay on 127.0.0.1 to a server. It stops when the test ends.
func Relay(t testing.TB, server string) *TCPRelay {
	t.Helper()
	u, err := url.Parse(server)
	require.NoError(t, err)
	relay := testserver.StartRelay(t, "tcp", u.Host)
	u.Host = relay.Addr()
	return &TCPRelay{relay, u.String()}
}

// URL returns the URL that goes through the relay.
func (r *TCPRelay) URL() string { return r.url }

// Redirect leads new connections to another server, and leaves the open ones.
func (r *TCPRelay) Redirect(t testing.TB, server string) {
	t.Helper()
	u, err := url.Parse(server)
	require.NoError(t, err)
	r.LeadTo("tcp", u.Host)
}
