// Package postgres is a [store.Store] on PostgreSQL 13 or later, through pgx.
//
// Any number of nodes share it, with no leader, on the database's clock. It
// keeps no session state, so it works behind PgBouncer in transaction mode. The
// tables are named outhook_*, so the database can be the application's own.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/outhook/outhook/store"
)

// Config adjusts a [Store]. The zero value is fit for production.
type Config struct {
	// Schema holds the tables, and is created if need be. The default is the
	// first schema on the search path that has them, or else the connection's
	// current schema, usually public.
	Schema string
	// SkipMigrations is for an application that runs [Migrations] and [Indexes]
	// itself. Opening then checks the schema's version, and changes no table.
	SkipMigrations bool
}

// Store is a [store.Store] on PostgreSQL.
type Store struct {
	pool   *pgxpool.Pool
	schema schema
	// proxied reports a pooler in between, which cannot carry LISTEN.
	proxied bool
	// indexed reports that the indexes which migrations leave out are there.
	indexed atomic.Bool
	appends *appendQueues
	extras  extraCache
	sweep   markerSweep
	health  connHealth
	notify  chan struct{}

	// life ends with Close, and background then ends too.
	life       context.Context
	background sync.WaitGroup
	closeAll   func()
}

var (
	_ store.Store   = (*Store)(nil)
	_ store.Watcher = (*Store)(nil)
	_ store.Pinger  = (*Store)(nil)
	_ store.Finder  = (*Store)(nil)
	_ store.Remover = (*Store)(nil)
)

// Open connects to the database at url, in any form that pgx accepts, and
// migrates it. The pool has up to 10 connections unless url sets
// pool_max_conns, and a running dispatcher listens on one more.
func Open(ctx context.Context, url string, cfg Config) (*Store, error) {
	poolConfig, err := parseURL(url)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	if err := suitPooler(ctx, poolConfig.ConnConfig); err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), poolConfig)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	s, err := start(ctx, pool, cfg, pool.Close)
	if err != nil {
		pool.Close()
	}
	return s, err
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
	s := &Store{pool: pool, notify: make(chan struct{}, 1)}
	s.health.patience, s.health.blocked = defaultPatience, make(chan struct{}, 1)
	err := pool.AcquireFunc(ctx, func(c *pgxpool.Conn) (err error) {
		if s.proxied, err = proxied(ctx, c.Conn()); err != nil {
			return err
		}
		s.schema, err = resolveSchema(ctx, c.Conn(), cfg.Schema)
		return err
	})
	if err == nil {
		err = s.migrate(ctx, cfg.SkipMigrations)
	}
	var stop context.CancelFunc
	s.life, stop = context.WithCancel(context.Background())
	if err == nil {
		err = s.mendCounters(ctx)
	}
	var indexed bool
	if err == nil {
		indexed, err = s.hasIndexes(ctx)
	}
	if err != nil {
		stop()
		return nil, fmt.Errorf("postgres: %w", err)
	}

	if !indexed && !cfg.SkipMigrations {
		s.background.Go(s.keepBuildingIndexes)
	}
	s.appends = startAppendQueues(s.appendShared, int(pool.Config().MaxConns))
	s.background.Go(func() { s.onSignal(s.notify, notifyEvery, s.announce) })
	s.background.Go(func() { s.onSignal(s.health.blocked, evictEvery, s.evictStalled) })
	s.closeAll = sync.OnceFunc(func() {
		stop()
		s.appends.close()
		s.background.Wait()
		closePool()
	})
	return s, nil
}

// Close ends the calls that are waiting and releases the connections.
func (s *Store) Close() error {
	s.closeAll()
	return nil
}

// signal asks for a run of the task that [Store.onSignal] has on c.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// onSignal runs task after each signal, with a pause between runs, until Close.
func (s *Store) onSignal(c <-chan struct{}, pause time.Duration, task func(context.Context)) {
	for {
		select {
		case <-s.life.Done():
			return
		case <-c:
		}
		task(s.life)
		select {
		case <-s.life.Done():
		case <-time.After(pause):
		}
	}
}
