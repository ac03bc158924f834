package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store/internal/testserver"
)

const superuser = "outhook"

// localeChoices are tried in turn. The first two sort "a" before "B", which
// exposes a query that assumes byte order.
var localeChoices = [][]string{
	{"--locale=C", "--locale-provider=icu", "--icu-locale=en-US"},
	{"--locale=en_US.UTF-8"},
	{"--locale=C"},
}

// A Cluster is a private PostgreSQL server on 127.0.0.1. Restart and Crash must
// not be called concurrently.
type Cluster struct {
	bin      string
	settings []string
	password string
	home     *testserver.Dir
	port     int
	server   *testserver.Process
}

// StartCluster starts a cluster for this test alone, with fsync on, and removes
// it when the test ends. It never uses OUTHOOK_TEST_POSTGRES.
// Each setting is given as name=value.
func StartCluster(t testing.TB, settings ...string) *Cluster {
	t.Helper()
	c, err := newCluster(serverBinDir(t), settings...)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, c.remove()) })
	return c
}

// URL returns the URL of the cluster's database, which starts empty. It stays
// the same across restarts.
func (c *Cluster) URL() string { return localURL(superuser, c.password, c.port, "postgres") }

// Restart shuts the server down cleanly, ending every session, and returns
// once it accepts connections again.
func (c *Cluster) Restart(t testing.TB) {
	t.Helper()
	require.NoError(t, c.stop("fast"))
	require.NoError(t, c.start(c.port))
}

// Crash stops the server without a checkpoint, and returns once it has
// recovered from its log and accepts connections again.
func (c *Cluster) Crash(t testing.TB) {
	t.Helper()
	require.NoError(t, c.stop("immediate"))
	require.NoError(t, c.start(c.port))
}

// Standby starts a server that follows c by streaming replication, with the same
// user and password, and removes it when the test ends.
func (c *Cluster) Standby(t testing.TB) *Cluster {
	t.Helper()
	home, err := testserver.NewDir()
	require.NoError(t, err)
	standby := &Cluster{bin: c.bin, settings: c.settings, password: c.password, home: home}
	t.Cleanup(func() { require.NoError(t, standby.remove()) })
	require.NoError(t, home.Run(filepath.Join(c.bin, "pg_basebackup"),
		"--dbname="+c.URL(), "--pgdata=data", "--write-recovery-conf", "--checkpoint=fast", "--no-sync"))
	standby.port, err = testserver.OnFreePort(standby.start)
	require.NoError(t, err)
	return standby
}

// Promote makes a standby a primary, and returns once it takes writes.
func (c *Cluster) Promote(t testing.TB) {
	t.Helper()
	require.NoError(t, c.home.Run(filepath.Join(c.bin, "pg_ctl"), "promote", "--pgdata=data", "--timeout=120"))
}

// TurnReadOnly makes the server refuse writes, and leaves its sessions open.
func (c *Cluster) TurnReadOnly(t testing.TB) {
	t.Helper()
	require.NoError(t, execute(c.URL(), "ALTER SYSTEM SET default_transaction_read_only = on"))
	require.NoError(t, execute(c.URL(), "SELECT pg_reload_conf()"))
}

// HandOver makes a standby the primary and loses no commit. The old primary stays
// up, read-only, with the sessions that were in no transaction.
func (c *Cluster) HandOver(t testing.TB, standby *Cluster) {
	t.Helper()
	c.TurnReadOnly(t)
	var since time.Time
	var flushed string
	c.await(t, `SELECT current_setting('transaction_read_only')::bool, now()`, nil, &since)
	c.await(t, `SELECT count(pg_terminate_backend(pid)) = 0 FROM pg_stat_activity WHERE backend_type = 'client backend' AND xact_start <= $1`, []any{since})
	c.await(t, `SELECT true, pg_current_wal_flush_lsn()::text`, nil, &flushed)
	standby.await(t, `SELECT pg_last_wal_receive_lsn() >= $1::text::pg_lsn OR pg_last_wal_replay_lsn() >= $1::text::pg_lsn`, []any{flushed})
	standby.Promote(t)
}

// await runs a query on new connections until its first column is true.
func (c *Cluster) await(t testing.TB, query string, args []any, rest ...any) {
	t.Helper()
	for giveUp := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		var done pgtype.Bool
		require.NoError(t, withConn(c.URL(), func(ctx context.Context, conn *pgx.Conn) error {
			return conn.QueryRow(ctx, query, args...).Scan(append([]any{&done}, rest...)...)
		}))
		if done.Bool {
			return
		}
		require.True(t, time.Now().Before(giveUp), "gave up waiting for %s", query)
	}
}

// Remove ends the server and deletes its files before the test ends.
func (c *Cluster) Remove(t testing.TB) {
	t.Helper()
	require.NoError(t, c.remove())
}

func newCluster(bin string, settings ...string) (*Cluster, error) {
	home, err := testserver.NewDir()
	if err != nil {
		return nil, err
	}
	c := &Cluster{bin: bin, settings: settings, password: rand.Text(), home: home}
	if err = c.initialise(); err == nil {
		c.port, err = testserver.OnFreePort(c.start)
	}
	if err != nil {
		return nil, errors.Join(err, c.remove())
	}
	return c, nil
}

func (c *Cluster) initialise() error {
	// A password keeps the machine's other users out of a superuser's session.
	if err := c.home.WriteFile("password", c.password); err != nil {
		return err
	}
	common := []string{
		"--pgdata=data", "--username=" + superuser, "--pwfile=password", "--auth=scram-sha-256",
		"--encoding=UTF8", "--no-sync",
	}
	var err error
	for _, locale := range localeChoices {
		if err = c.home.Run(filepath.Join(c.bin, "initdb"), slices.Concat(common, locale)...); err == nil {
			break
		}
	}
	return err
}

func (c *Cluster) start(port int) error {
	args := []string{"-D", "data", "-p", strconv.Itoa(port)}
	for _, setting := range slices.Concat([]string{
		"listen_addresses=127.0.0.1", "unix_socket_directories=", "max_connections=400",
		"lc_messages=C", "logging_collector=off",
	}, c.settings) {
		args = append(args, "-c", setting)
	}
	// SIGQUIT is PostgreSQL's immediate shutdown, which also frees its shared memory.
	server, err := c.home.Serve("is ready to accept", syscall.SIGQUIT, filepath.Join(c.bin, "postgres"), args...)
	c.server = server
	return err
}

func (c *Cluster) stop(mode string) error {
	if c.server == nil {
		return nil
	}
	server := c.server
	c.server = nil
	if err := c.home.Run(filepath.Join(c.bin, "pg_ctl"), "stop", "--pgdata=data", "--no-wait", "--mode="+mode); err != nil {
		server.Kill()
		return err
	}
	return server.Wait()
}

func (c *Cluster) remove() error {
	return errors.Join(c.stop("immediate"), os.RemoveAll(c.home.Path))
}
