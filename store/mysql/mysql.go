// Package mysql is a [store.Store] on MySQL 8.4, MariaDB 10.11 or Vitess, through
// go-sql-driver/mysql.
//
// Any number of nodes share it, with no leader, on the database's clock. The
// tables are named outhook_*, so the database can be the application's own.
package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/batch"
)

// Config adjusts a [Store]. The zero value is fit for production.
type Config struct {
	// Database holds the tables, and must exist. On Vitess it is a keyspace. The
	// default is the connection's database.
	Database string
	// SkipMigrations is for an application that runs [Migrations] itself. Opening
	// then only checks the schema's version.
	SkipMigrations bool
}

// Store is a [store.Store] on MySQL, MariaDB or Vitess.
type Store struct {
	db *sql.DB
	server
	// shards is nil except on Vitess.
	shards  atomic.Pointer[[]shard]
	appends *batch.Queue[*appendItem]
	// costly holds the tenants whose endpoints are too many to read in a shared commit.
	costly sync.Map

	// life ends with Close, and background then ends too.
	life       context.Context
	background sync.WaitGroup
	closeAll   func() error
}

var (
	_ store.Store       = (*Store)(nil)
	_ store.Pinger      = (*Store)(nil)
	_ store.Finder      = (*Store)(nil)
	_ store.Remover     = (*Store)(nil)
	_ store.Partitioner = (*Store)(nil)
)

// Open connects to a database with a pool of up to 10 connections, and migrates
// it. The dsn is in go-sql-driver's form, user:password@tcp(host:3306)/database,
// or is a URL, mysql://user:password@host:3306/database. Both take the driver's
// parameters.
func Open(ctx context.Context, dsn string, cfg Config) (*Store, error) {
	config, err := parseDSN(dsn)
	if err != nil {
		return nil, fmt.Errorf("mysql: %w", err)
	}
	db, err := openPool(config)
	if err != nil {
		return nil, fmt.Errorf("mysql: %w", err)
	}
	return start(ctx, newStore(db, db.Close), cfg)
}

// New puts a store on the application's own pool, and migrates the database.
// Close leaves the pool open. The store needs fewer round trips if the pool's
// DSN sets both interpolateParams and multiStatements. On Vitess it must set
// transaction_isolation='READ-COMMITTED'.
func New(ctx context.Context, db *sql.DB, cfg Config) (*Store, error) {
	if db == nil {
		return nil, errors.New("mysql: the pool is nil")
	}
	return start(ctx, newStore(db, func() error { return nil }), cfg)
}

// newStore returns a store that has not reached its database yet.
func newStore(db *sql.DB, closePool func() error) *Store {
	life, stop := context.WithCancel(context.Background())
	s := &Store{db: db, life: life}
	s.appends = batch.Start(s.appendShared)
	s.closeAll = sync.OnceValue(func() error {
		stop()
		s.appends.Close()
		s.background.Wait()
		return closePool()
	})
	return s
}

func start(ctx context.Context, s *Store, cfg Config) (*Store, error) {
	err := s.inspect(ctx, cfg.Database)
	if err == nil {
		err = s.migrate(ctx, cfg.SkipMigrations)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("mysql: %w", err), s.Close())
	}
	if s.vitess {
		s.background.Go(s.followShards)
	}
	return s, nil
}

// Close ends the calls that are waiting and releases the connections.
func (s *Store) Close() error { return s.closeAll() }

// Ping implements [store.Pinger].
func (s *Store) Ping(ctx context.Context) error {
	return s.call(ctx, func(c *session) error { return c.send(ctx, c.readClock("")) })
}
