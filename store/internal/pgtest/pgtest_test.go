package pgtest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

func connect(t *testing.T, url string) *pgx.Conn {
	t.Helper()
	cfg, err := pgx.ParseConfig(url)
	require.NoError(t, err)
	cfg.DefaultQueryExecMode = pgx.QueryExecModeSimpleProtocol
	conn, err := pgx.ConnectConfig(t.Context(), cfg)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func ask(t *testing.T, conn *pgx.Conn, expression string) string {
	t.Helper()
	var answer string
	require.NoError(t, conn.QueryRow(t.Context(), "SELECT ("+expression+")::text").Scan(&answer))
	return answer
}

func TestEachDatabaseIsEmptyAndIsDroppedEvenWhileInUse(t *testing.T) {
	other := connect(t, URL(t))
	var name string
	t.Run("user", func(inner *testing.T) {
		url := URL(inner)
		require.NoError(inner, execute(url, "CREATE TABLE mine (n int)"))
		name = ask(inner, connect(t, url), "current_database()")
		assert.Equal(inner, "false", ask(inner, other, "to_regclass('mine') IS NOT NULL"))
		assert.Equal(inner, "1", ask(inner, other, "SELECT count(*) FROM pg_database WHERE datname = '"+name+"'"))
	})
	assert.Equal(t, "0", ask(t, other, "SELECT count(*) FROM pg_database WHERE datname = '"+name+"'"))
}

func TestAPrivateCluster(t *testing.T) {
	var home string
	t.Run("while it runs", func(t *testing.T) {
		c := StartCluster(t)
		home = c.home.Path

		t.Run("is durable and listens on loopback alone", func(t *testing.T) {
			conn := connect(t, c.URL())
			assert.Equal(t, "on", ask(t, conn, "current_setting('fsync')"))
			assert.Equal(t, "127.0.0.1", ask(t, conn, "current_setting('listen_addresses')"))
			assert.Empty(t, ask(t, conn, "current_setting('unix_socket_directories')"))
		})

		t.Run("does not sort by bytes", func(t *testing.T) {
			conn := connect(t, c.URL())
			if ask(t, conn, `current_setting('server_version_num')::int >= 150000
				AND EXISTS (SELECT FROM pg_collation WHERE collname = 'en-US-x-icu')`) == "false" {
				t.Skip("this PostgreSQL cannot make ICU its default")
			}
			assert.Equal(t, "true", ask(t, conn, "'a' < 'B'"))
		})

		t.Run("serves as the given server", func(t *testing.T) {
			t.Setenv(serverVariable, " "+c.URL()+"&dbname=postgres&application_name=two%20words\n")
			url := URL(t)
			conn := connect(t, url)
			assert.Equal(t, fmt.Sprint(c.port), ask(t, conn, "inet_server_port()"))
			assert.Contains(t, ask(t, conn, "current_database()"), "outhook_test_")
			out, err := exec.Command(Bin(t, "psql"), "-XAtc", "SHOW application_name", url).CombinedOutput()
			require.NoError(t, err, "%s", out)
			assert.Contains(t, string(out), "two words")
		})

		t.Run("keeps commits through a restart and a crash", func(t *testing.T) {
			require.NoError(t, execute(c.URL(), `CREATE TABLE kept AS SELECT 1 AS n;
				CREATE UNLOGGED TABLE lost_in_a_crash AS SELECT 1 AS n`))
			before := connect(t, c.URL())

			c.Restart(t)
			require.Error(t, before.Ping(t.Context()))
			assert.Equal(t, "1", ask(t, connect(t, c.URL()), "SELECT count(*) FROM lost_in_a_crash"))

			c.Crash(t)
			after := connect(t, c.URL())
			assert.Equal(t, "1", ask(t, after, "SELECT count(*) FROM kept"))
			assert.Equal(t, "0", ask(t, after, "SELECT count(*) FROM lost_in_a_crash"))
		})
	})
	assert.NoDirExists(t, home)
}

func TestBouncerSharesOneSessionBetweenClients(t *testing.T) {
	url := URL(t)
	pooled := Bouncer(t, url)
	first, second := connect(t, pooled), connect(t, pooled)

	assert.Equal(t, ask(t, connect(t, url), "current_database()"), ask(t, first, "current_database()"))
	sessions := func(conn *pgx.Conn) (pids []string) {
		for range 5 {
			pids = append(pids, ask(t, conn, "pg_backend_pid()"))
		}
		return pids
	}
	assert.Contains(t, sessions(second), ask(t, first, "pg_backend_pid()"))
}

func TestACutRelayDropsAndRefusesConnectionsUntilRestored(t *testing.T) {
	relay := Relay(t, URL(t))
	conn := connect(t, relay.URL())
	require.NoError(t, conn.Ping(t.Context()))

	relay.Cut()
	require.Error(t, conn.Ping(t.Context()))
	require.Error(t, execute(relay.URL(), "SELECT 1"))

	relay.Restore()
	require.NoError(t, execute(relay.URL(), "SELECT 1"))
}

func TestBinFindsAProgramThatCanDumpTheDatabase(t *testing.T) {
	url := URL(t)
	require.NoError(t, execute(url, "CREATE TABLE dumped (n int)"))
	out, err := exec.Command(Bin(t, "pg_dump"), url).CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Contains(t, string(out), "CREATE TABLE public.dumped")
}

// verdict records how a helper ended a test.
type verdict struct {
	testing.TB
	text string
}

func (v *verdict) Skip(args ...any)  { v.text = "skip: " + fmt.Sprint(args...); runtime.Goexit() }
func (v *verdict) Fatal(args ...any) { v.text = "fail: " + fmt.Sprint(args...); runtime.Goexit() }

func TestWithoutPostgreSQLATestSkipsOrFailsUnderCI(t *testing.T) {
	patterns := installPatterns
	installPatterns = nil
	t.Cleanup(func() { installPatterns = patterns })
	t.Setenv("PATH", t.TempDir())
	t.Setenv(serverVariable, "")

	for ci, want := range map[string]string{"": "^skip: ", "true": "^fail: "} {
		t.Setenv("CI", ci)
		v, done := &verdict{TB: t}, make(chan struct{})
		go func() {
			defer close(done)
			URL(v)
		}()
		<-done
		assert.Regexp(t, want+".*apt-get install postgresql.*"+serverVariable, v.text)
	}
}
