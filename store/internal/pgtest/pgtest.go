// Package pgtest gives tests a real PostgreSQL: the server whose URL is in
// OUTHOOK_TEST_POSTGRES, or private clusters run from the installed binaries.
//
// A test that needs a missing program is skipped, or fails if CI is set.
package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

const (
	serverVariable = "OUTHOOK_TEST_POSTGRES"

	// patience bounds each wait for a server. It is only ever used up by a fault.
	patience = 2 * time.Minute
)

var shared struct {
	inMain  bool
	once    sync.Once
	cluster *Cluster
	err     error
}

// Main runs the tests, stops the shared cluster if one was started, and returns
// the exit code. A package that calls [URL] must call it from TestMain.
func Main(m *testing.M) int {
	shared.inMain = true
	code := m.Run()
	if shared.cluster != nil {
		if err := shared.cluster.remove(); err != nil {
			fmt.Fprintln(os.Stderr, "pgtest:", err)
			return 1
		}
	}
	return code
}

// URL returns the URL of a new, empty database, which is dropped when the test
// ends. It is on the server in OUTHOOK_TEST_POSTGRES, or else on a private
// cluster that the tests of this process share, and that runs without fsync.
func URL(t testing.TB) string {
	t.Helper()
	server := serverURL(t)
	u := parseURL(t, server)
	name := "outhook_test_" + strings.ToLower(rand.Text())
	require.NoError(t, execute(server, "CREATE DATABASE "+name+" TEMPLATE template0"))
	t.Cleanup(func() {
		require.NoError(t, execute(server, "DROP DATABASE "+name+" WITH (FORCE)"))
	})
	u.Path, u.RawPath = "/"+name, ""
	dropParameters(u, "dbname", "database")
	return u.String()
}

// With returns a URL with more parameters, which are given as in a query string.
func With(t testing.TB, address, parameters string) string {
	t.Helper()
	u := parseURL(t, address)
	u.RawQuery = strings.TrimPrefix(u.RawQuery+"&"+parameters, "&")
	return u.String()
}

func serverURL(t testing.TB) string {
	t.Helper()
	if !shared.inMain {
		t.Fatal("pgtest: this package needs func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }")
	}
	if server := givenServer(); server != "" {
		return server
	}
	bin := serverBinDir(t)
	shared.once.Do(func() { shared.cluster, shared.err = newCluster(bin, "fsync=off", "full_page_writes=off") })
	require.NoError(t, shared.err)
	return shared.cluster.URL()
}

func givenServer() string { return strings.TrimSpace(os.Getenv(serverVariable)) }

// unavailable ends a test that cannot run on this machine.
func unavailable(t testing.TB, advice string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(advice)
	}
	t.Skip(advice)
}

func withConn(server string, use func(context.Context, *pgx.Conn) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, server)
	if err != nil {
		return err
	}
	return errors.Join(use(ctx, conn), conn.Close(ctx))
}

func execute(server, statement string) error {
	return withConn(server, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, statement)
		return err
	})
}

func parseURL(t testing.TB, raw string) *url.URL {
	t.Helper()
	u, err := url.Parse(raw)
	if err != nil || u.Scheme != "postgres" && u.Scheme != "postgresql" {
		t.Fatalf("pgtest: a server, as in %s, is given as postgres://user:password@host:port/database", serverVariable)
	}
	return u
}

// dropParameters removes query parameters that would override another part of u.
func dropParameters(u *url.URL, names ...string) {
	query := u.Query()
	for _, name := range names {
		query.Del(name)
	}
	u.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20") // libpq does not read + as a space
}

// localURL is the URL of a server that this package started.
func localURL(user, password string, port int, database string) string {
	return fmt.Sprintf("postgres://%s:%s@127.0.0.1:%d/%s?sslmode=disable", user, password, port, database)
}
