// Package postgres is a [store.Store] on PostgreSQL 13 or later, through pgx.
//
// Any number of nodes share it, with no leader, on the database's clock. It
// keeps no session state, so it works behind PgBouncer in transaction mode. The
// tables are named outhook_*, so the database can be the application's own.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/migrate"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// Config adjusts a [Store]. The zero value is fit for production.
type Config struct {
	// Schema holds the tables, and is created if need be. The default is the
	// first schema on the search path that has them, or else the connection's
	// current schema, usually public.
	Schema string
	// SkipMigrations is for an application that runs [Migrations] itself. Opening
	// then checks the schema's version, and changes no table.
	SkipMigrations bool
	// Logger is told how an upgrade is going, and of a server that does not sync
	// its commits. The default is [slog.Default].
	Logger *slog.Logger
}

// Store is a [store.Store] on PostgreSQL.
type Store struct {
	contract
	shared   *sqlstore.Store
	db       *database
	closeAll func()
}

// contract gives a [Store] the methods of the shared one, and exports no field.
type contract = store.Store

var (
	_ store.Store   = (*Store)(nil)
	_ store.Watcher = (*Store)(nil)
	_ store.Pinger  = (*Store)(nil)
)

// database is a schema and the connections to it: a [sqlstore.Driver].
type database struct {
	server
	schema schema
	// sidePool is for reads that an application's transaction waits for. Such
	// transactions may hold every connection of pool.
	pool, sidePool *pgxpool.Pool
	health         connHealth
	hints          hints
	// visited is signalled by an update, which may have taken marks.
	visited chan struct{}

	// life ends with close, and background then ends too.
	life       context.Context
	stop       context.CancelFunc
	background sync.WaitGroup
}

// Open connects to the database at url, in any form that pgx accepts, and
// migrates it. The pool has up to 10 connections unless url sets
// pool_max_conns, and a running dispatcher listens on one more.
func Open(ctx context.Context, url string, cfg Config) (*Store, error) {
	pool, err := newPool(ctx, url)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	s, err := start(ctx, pool, cfg, pool.Close)
	if err != nil {
		pool.Close()
	}
	return s, err
}

func newPool(ctx context.Context, url string) (*pgxpool.Pool, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	if err := suitPooler(ctx, config.ConnConfig); err != nil {
		return nil, err
	}
	return pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
}

// New puts a store on the application's own pool, and migrates the database. Close
// leaves the pool open.
func New(ctx context.Context, pool *pgxpool.Pool, cfg Config) (*Store, error) {
	if pool == nil {
		return nil, errors.New("postgres: the pool is nil")
	}
	return start(ctx, pool, cfg, func() {})
}

func start(ctx context.Context, pool *pgxpool.Pool, cfg Config, closePool func()) (*Store, error) {
	db, err := connect(ctx, pool, cfg.Schema)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	log := cmp.Or(cfg.Logger, slog.Default())
	if err := db.migrate(ctx, migrate.Config{Skip: cfg.SkipMigrations, Logger: log}); err != nil {
		db.close()
		return nil, fmt.Errorf("postgres: %w", err)
	}
	db.warn(ctx, log)
	shared := sqlstore.New(db, sqlstore.Options{CostlyAppends: max(1, int(pool.Config().MaxConns)/3)})
	s := &Store{contract: shared, shared: shared, db: db}
	s.closeAll = sync.OnceFunc(func() {
		db.stop()
		s.shared.Close()
		db.close()
		closePool()
	})
	return s, nil
}

// connect finds the schema, and changes nothing.
func connect(ctx context.Context, pool *pgxpool.Pool, schemaName string) (*database, error) {
	db := &database{
		pool:    pool,
		health:  connHealth{patience: defaultPatience, blocked: make(chan struct{}, 1)},
		hints:   hints{waiting: make(chan struct{}, 1)},
		visited: make(chan struct{}, 1),
	}
	err := pool.AcquireFunc(ctx, func(c *pgxpool.Conn) (err error) {
		db.server, err = inspectServer(ctx, c.Conn())
		if err == nil {
			db.schema, err = resolveSchema(ctx, c.Conn(), schemaName)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	db.sidePool, err = newSidePool(ctx, pool)
	if err != nil {
		return nil, err
	}
	db.life, db.stop = context.WithCancel(context.Background())
	db.background.Go(func() { db.onSignal(db.hints.waiting, notifyEvery, db.announce) })
	db.background.Go(func() { db.onSignal(db.health.blocked, evictEvery, db.evictStalled) })
	db.background.Go(func() {
		db.onSignal(db.visited, raiseEvery, func(ctx context.Context) { _ = db.raiseFloor(ctx) }) // a low floor is only slower
	})
	return db, nil
}

// close leaves the main pool open.
func (db *database) close() {
	db.stop()
	db.background.Wait()
	db.sidePool.Close()
}

// Close ends the calls that are waiting and releases the connections.
func (s *Store) Close() error {
	s.closeAll()
	return nil
}

// signal asks for a run of the task that [database.onSignal] has on c.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// onSignal runs task after each signal, with a pause between runs, until Close.
func (db *database) onSignal(c <-chan struct{}, pause time.Duration, task func(context.Context)) {
	for {
		select {
		case <-db.life.Done():
			return
		case <-c:
		}
		task(db.life)
		select {
		case <-db.life.Done():
		case <-time.After(pause):
		}
	}
}
