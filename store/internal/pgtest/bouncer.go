package pgtest

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store/internal/testserver"
)

// Round robin hands a client another session as often as it can, which exposes
// any reliance on session state.
const bouncerConfig = `[databases]
pooled = %s

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = plain
auth_file = users
pool_mode = transaction
server_round_robin = 1
max_client_conn = 500
server_tls_sslmode = %s
`

// Bouncer starts a PgBouncer in transaction mode in front of the database at
// url, and returns the URL that goes through it. That URL has none of url's
// parameters. The PgBouncer stops when the test ends.
func Bouncer(t testing.TB, url string) string {
	t.Helper()
	path := bouncerPath(t)
	target, err := pgconn.ParseConfig(url)
	require.NoError(t, err)
	home, err := testserver.NewDir()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(home.Path)) })

	database := fmt.Sprintf("host=%s port=%d dbname=%s user=%s",
		quote(target.Host), target.Port, quote(cmp.Or(target.Database, target.User)), quote(target.User))
	if target.Password != "" {
		database += " password=" + quote(target.Password)
	}
	sslMode := "prefer"
	if target.TLSConfig == nil {
		sslMode = "disable"
	}
	password := rand.Text()
	require.NoError(t, home.WriteFile("users", fmt.Sprintf("%q %q\n", superuser, password)))

	var bouncer *testserver.Process
	port, err := testserver.OnFreePort(func(port int) (err error) {
		if err = home.WriteFile("pgbouncer.ini", fmt.Sprintf(bouncerConfig, database, port, sslMode)); err == nil {
			bouncer, err = home.Serve("process up", syscall.SIGKILL, path, "pgbouncer.ini")
		}
		return err
	})
	require.NoError(t, err)
	t.Cleanup(bouncer.Kill)
	return localURL(superuser, password, port, "pooled")
}

func bouncerPath(t testing.TB) string {
	t.Helper()
	// Debian installs it outside an ordinary user's PATH.
	for _, name := range []string{"pgbouncer", "/usr/sbin/pgbouncer"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	unavailable(t, "PgBouncer was not found: install it (apt-get install pgbouncer, or brew install pgbouncer)")
	return ""
}

func quote(value string) string { return "'" + strings.ReplaceAll(value, "'", "''") + "'" }
