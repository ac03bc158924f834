package e2e

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/mysqltest"
	"github.com/outhook/outhook/store/internal/pgtest"
	"github.com/outhook/outhook/store/mysql"
	"github.com/outhook/outhook/store/postgres"
	"github.com/outhook/outhook/store/sqlite"
)

const (
	// patience bounds each wait. Only a fault uses it up.
	patience = 90 * time.Second
	// never is a timeout or an interval that no test outlasts.
	never = time.Hour
)

// farOff is a time that never comes.
var farOff = time.Date(2999, time.January, 1, 0, 0, 0, 0, time.UTC)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler)) // each store would warn that its server does not sync
	if spec := os.Getenv(nodeVariable); spec != "" {
		if err := runNode(spec); err != nil {
			fmt.Fprintln(os.Stderr, "node:", err)
			os.Exit(1)
		}
		return
	}
	os.Exit(mysqltest.Main(func() int { return pgtest.Main(m) }))
}

// database is the path of a SQLite file or the URL of a PostgreSQL or MySQL database.
type database string

type sqlStore interface {
	store.Store
	Close() error
}

func (db database) isPostgres() bool { return strings.HasPrefix(string(db), "postgres") }
func (db database) isMySQL() bool    { return strings.HasPrefix(string(db), "mysql://") }

func (db database) connect(ctx context.Context) (sqlStore, error) {
	if db.isPostgres() {
		return postgres.Open(ctx, string(db), postgres.Config{})
	}
	if db.isMySQL() {
		return mysql.Open(ctx, string(db), mysql.Config{})
	}
	return sqlite.Open(ctx, string(db), sqlite.Config{})
}

// driver and source are what an application gives to [sql.Open].
func (db database) driver() string {
	switch {
	case db.isPostgres():
		return "pgx"
	case db.isMySQL():
		return "mysql"
	}
	return "sqlite"
}

func (db database) source(t *testing.T) string {
	switch {
	case db.isPostgres():
		return string(db)
	case db.isMySQL() && mysqltest.OnVitess():
		return mysqltest.DSN(t, string(db), "transaction_mode='twopc'")
	case db.isMySQL():
		return mysqltest.DSN(t, string(db))
	}
	return string(db) + "?_txlock=immediate&_pragma=busy_timeout(90000)"
}

// execute runs statements behind the store's back.
func (db database) execute(t *testing.T, statements ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	pool := sqlPool(t, db.driver(), db.source(t))
	for _, statement := range statements {
		require.NoError(t, errorOf(pool.ExecContext(ctx, statement)), statement)
	}
	require.NoError(t, pool.Close())
}

func appenderOf(s store.Store, tx *sql.Tx) store.Appender {
	if s, ok := s.(*postgres.Store); ok {
		return s.SQLTx(tx)
	}
	return s.(interface{ Tx(*sql.Tx) store.Appender }).Tx(tx)
}

// open returns a store with connections of its own, as another node would have.
func (db database) open(t *testing.T) sqlStore {
	t.Helper()
	s, err := db.connect(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

func newSQLite(t *testing.T) database   { return database(filepath.Join(t.TempDir(), "webhooks.db")) }
func newPostgres(t *testing.T) database { return database(pgtest.URL(t)) }

// onBoth runs test on an empty database of each kind.
func onBoth(t *testing.T, test func(t *testing.T, db database)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		test(t, newSQLite(t))
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		test(t, newPostgres(t))
	})
	t.Run("mysql", func(t *testing.T) {
		t.Parallel()
		test(t, newMySQL(t))
	})
}

// onServers runs test on the databases that have a clock and locks of their own.
func onServers(t *testing.T, test func(t *testing.T, db database)) {
	t.Parallel()
	for name, newDatabase := range map[string]func(*testing.T) database{"postgres": newPostgres, "mysql": newMySQL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newDatabase(t))
		})
	}
}

// quickRetries is the default policy with every wait cut to milliseconds.
func quickRetries(attempts int) retrypolicy.Policy {
	p := retrypolicy.Default()
	p.MaxAttempts, p.BaseWait, p.MaxWait = attempts, 2*time.Millisecond, 50*time.Millisecond
	p.RetryAfter.Min, p.RetryAfter.Max = time.Millisecond, 20*time.Millisecond
	return p
}

// onLoopback lets cfg reach the tests' receivers. Unless cfg says otherwise it
// logs nothing, and no request times out however slow the machine is.
func onLoopback(cfg delivery.Config) delivery.Config {
	cfg.AllowHTTP, cfg.AllowNetworks = true, []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
	if cfg.Logger == nil {
		cfg.Logger = slog.New(slog.DiscardHandler)
	}
	if cfg.Contract.Timeout == 0 {
		cfg.Contract.Timeout = never
	}
	return cfg
}

func dispatcher(t *testing.T, s store.Store, cfg delivery.Config) *delivery.Dispatcher {
	t.Helper()
	d, err := delivery.New(s, onLoopback(cfg))
	require.NoError(t, err)
	return d
}

// running returns a dispatcher that delivers until the test ends.
func running(t *testing.T, s store.Store, cfg delivery.Config) *delivery.Dispatcher {
	t.Helper()
	d := dispatcher(t, s, cfg)
	var run sync.WaitGroup
	run.Go(func() { assert.NoError(t, d.Run(t.Context())) })
	t.Cleanup(run.Wait)
	return d
}

// runOnce delivers what is due.
func runOnce(t *testing.T, d *delivery.Dispatcher) delivery.RunResult {
	t.Helper()
	result, err := d.RunOnce(t.Context())
	require.NoError(t, err)
	return result
}

// await polls done on the test's own goroutine, so done may use require.
func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	giveUp := time.Now().Add(patience)
	for wait := time.Millisecond; !done(); wait = min(2*wait, 20*time.Millisecond) {
		require.True(t, time.Now().Before(giveUp), "gave up waiting until %s", what)
		time.Sleep(wait)
	}
}

func stats(t *testing.T, d *delivery.Dispatcher) delivery.Stats {
	t.Helper()
	s, err := d.Stats(t.Context())
	require.NoError(t, err)
	return s
}

// awaitIdle waits until no delivery is unfinished.
func awaitIdle(t *testing.T, d *delivery.Dispatcher) {
	t.Helper()
	await(t, "the queue is empty", func() bool {
		b, err := d.Backlog(t.Context())
		return err == nil && b.Pending+b.InFlight == 0
	})
}

// event has the given id, which is also its payload.
func event(tenant, id string) delivery.Event {
	return delivery.Event{Tenant: tenant, ID: id, Type: "order.placed", Data: id}
}

func numbered(prefix string, n int) []string {
	ids := make([]string, n)
	for i := range ids {
		ids[i] = fmt.Sprintf("%s%04d", prefix, i)
	}
	return ids
}

// among returns the ids that are wanted, in their own order.
func among(ids, wanted []string) []string {
	return slices.DeleteFunc(ids, func(id string) bool { return !slices.Contains(wanted, id) })
}

func events(tenant string, ids ...string) []delivery.Event {
	out := make([]delivery.Event, len(ids))
	for i, id := range ids {
		out[i] = event(tenant, id)
	}
	return out
}

func enqueue(t *testing.T, d *delivery.Dispatcher, batch ...delivery.Event) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	_, err := d.EnqueueBatch(ctx, batch)
	require.NoError(t, err)
}

// eachItem follows a listing from a cursor to its end, and returns the cursor there.
func eachItem[T any](t *testing.T, after string, page func(after string) (delivery.Page[T], error), use func(*T)) string {
	t.Helper()
	for more := true; more; {
		p, err := page(after)
		require.NoError(t, err)
		for i := range p.Items {
			use(&p.Items[i])
		}
		after, more = p.Next, p.More
	}
	return after
}

// readFeed returns the ids of the events beyond a cursor, and the next cursor.
func readFeed(t *testing.T, tenant *delivery.Tenant, after string) (ids []string, next string) {
	t.Helper()
	next = eachItem(t, after, func(after string) (delivery.Page[delivery.StoredEvent], error) {
		return tenant.Feed(t.Context(), delivery.FeedQuery{After: after, Limit: 7})
	}, func(e *delivery.StoredEvent) { ids = append(ids, e.ID) })
	return ids, next
}

// deliveries returns up to 1,000, oldest first.
func deliveries(t *testing.T, tenant *delivery.Tenant) []delivery.Delivery {
	t.Helper()
	page, err := tenant.Deliveries(t.Context(), delivery.DeliveryQuery{OldestFirst: true, Limit: 1000})
	require.NoError(t, err)
	return page.Items
}

// logLines collects what a dispatcher logs.
type logLines struct {
	mu    sync.Mutex
	lines []string
}

func (l *logLines) logger() *slog.Logger { return slog.New(slog.NewTextHandler(l, nil)) }

func (l *logLines) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, string(line))
	return len(line), nil
}

func (l *logLines) all() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lines[:len(l.lines):len(l.lines)]
}
