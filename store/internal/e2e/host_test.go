package e2e

import (
	"context"
	"database/sql"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/pgtest"
	"github.com/outhook/outhook/store/postgres"
	"github.com/outhook/outhook/store/sqlite"
)

// host is an application with a table of orders in the store's database, and a
// tenant "acme" with one endpoint.
type host struct {
	t  *testing.T
	d  *delivery.Dispatcher
	rc *receiver
	// start begins a transaction.
	start func(context.Context) (*hostTx, error)
	// db reads the orders.
	db *sql.DB
	// blocked is a query for whether a caller is waiting for another transaction.
	blocked string
	// oneWriter reports that an open transaction holds up every other write.
	oneWriter bool
}

type hostTx struct {
	store.Appender
	exec             func(query string) error
	commit, rollback func() error
}

type hostKind struct {
	name string
	// open sets host.start and host.db.
	open func(*testing.T, *host) store.Store
}

var sqliteHosts = []hostKind{
	{"sqlite from another pool", func(t *testing.T, h *host) store.Store {
		path := newSQLite(t)
		s := path.open(t).(*sqlite.Store)
		h.oneWriter = true
		h.useSQL(sqlPool(t, "sqlite", path.source(t)), s.Tx)
		return s
	}},
	{"sqlite on the host's one connection", func(t *testing.T, h *host) store.Store {
		db := sqlPool(t, "sqlite", string(newSQLite(t)))
		db.SetMaxOpenConns(1)
		s, err := sqlite.New(t.Context(), db, sqlite.Config{})
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, s.Close()) })
		h.oneWriter = true
		h.useSQL(db, s.Tx)
		return s
	}},
}

var postgresHosts = []hostKind{
	{"pgx", func(t *testing.T, h *host) store.Store {
		return h.usePgx(pgtest.URL(t), pgx.QueryExecModeCacheStatement)
	}},
	{"pgx behind PgBouncer", func(t *testing.T, h *host) store.Store {
		return h.usePgx(pgtest.Bouncer(t, pgtest.URL(t)), pgx.QueryExecModeSimpleProtocol)
	}},
	{"database/sql on PostgreSQL", func(t *testing.T, h *host) store.Store {
		url := pgtest.URL(t)
		s := h.inOwnSchema(url)
		config, err := pgx.ParseConfig(url)
		require.NoError(t, err)
		// West of Greenwich, the zero time falls before the year 1.
		config.RuntimeParams["timezone"] = "America/St_Johns"
		h.useSQL(sqlPool(t, "pgx", stdlib.RegisterConnConfig(config)), s.SQLTx)
		return s
	}},
}

func sqlPool(t *testing.T, driver, source string) *sql.DB {
	t.Helper()
	db, err := sql.Open(driver, source)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	return db
}

// inOwnSchema opens a store whose tables are not on the host's search path.
func (h *host) inOwnSchema(url string) *postgres.Store {
	s, err := postgres.Open(h.t.Context(), url, postgres.Config{Schema: "Web hooks"})
	require.NoError(h.t, err)
	h.t.Cleanup(func() { assert.NoError(h.t, s.Close()) })
	return s
}

func (h *host) useSQL(db *sql.DB, appender func(*sql.Tx) store.Appender) {
	h.db = db
	h.start = func(ctx context.Context) (*hostTx, error) {
		tx, err := db.BeginTx(ctx, nil)
		if err != nil {
			return nil, err
		}
		return &hostTx{appender(tx), func(query string) error {
			_, err := tx.ExecContext(ctx, query)
			return err
		}, tx.Commit, tx.Rollback}, nil
	}
}

func (h *host) usePgx(url string, mode pgx.QueryExecMode) store.Store {
	h.blocked = "SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
	s := h.inOwnSchema(url)
	config, err := pgxpool.ParseConfig(url)
	require.NoError(h.t, err)
	config.MaxConns, config.ConnConfig.DefaultQueryExecMode = 10, mode
	pool, err := pgxpool.NewWithConfig(h.t.Context(), config)
	require.NoError(h.t, err)
	h.t.Cleanup(pool.Close)
	h.db = stdlib.OpenDBFromPool(pool)
	h.t.Cleanup(func() { assert.NoError(h.t, h.db.Close()) })
	h.start = func(ctx context.Context) (*hostTx, error) {
		tx, err := pool.Begin(ctx)
		if err != nil {
			return nil, err
		}
		return &hostTx{s.Tx(tx), func(query string) error {
			_, err := tx.Exec(ctx, query)
			return err
		}, func() error { return tx.Commit(ctx) }, func() error { return tx.Rollback(ctx) }}, nil
	}
	return s
}

func onHosts(t *testing.T, kinds []hostKind, test func(*testing.T, *host)) {
	t.Parallel()
	for _, kind := range kinds {
		t.Run(kind.name, func(t *testing.T) {
			t.Parallel()
			h := &host{t: t, rc: newReceiver(t, nil)}
			s := kind.open(t, h)
			_, err := h.db.ExecContext(t.Context(), "CREATE TABLE orders (id text)")
			require.NoError(t, err)
			h.d = running(t, s, delivery.Config{})
			h.rc.subscribe(h.d.Tenant("acme"), "shop")
			test(t, h)
		})
	}
}

func (h *host) begin() *hostTx {
	h.t.Helper()
	tx, err := h.start(h.t.Context())
	require.NoError(h.t, err)
	h.t.Cleanup(func() { _ = tx.rollback() }) // it has usually ended
	return tx
}

// place writes an order and its event in tx.
func (h *host) place(tx *hostTx, e delivery.Event) delivery.Receipt {
	h.t.Helper()
	receipt, err := h.d.EnqueueTx(h.t.Context(), tx, e)
	require.NoError(h.t, err)
	require.NoError(h.t, tx.exec("INSERT INTO orders VALUES ('"+e.ID+"')"))
	return receipt
}

// assertOnly waits for the queue to empty, and checks that exactly these
// events were stored and sent.
func (h *host) assertOnly(ids ...string) {
	h.t.Helper()
	awaitIdle(h.t, h.d)
	assert.ElementsMatch(h.t, ids, h.rc.got(), "sent")
	stored, _ := readFeed(h.t, h.d.Tenant("acme"), "")
	assert.ElementsMatch(h.t, ids, stored, "stored")
}

func (h *host) orders() (n int) {
	h.t.Helper()
	require.NoError(h.t, h.db.QueryRowContext(h.t.Context(), "SELECT count(*) FROM orders").Scan(&n))
	return n
}
