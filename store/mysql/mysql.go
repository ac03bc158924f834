// Package mysql is a [store.Store] on MySQL 8.4, MariaDB 10.11 or Vitess, through
// go-sql-driver/mysql.
//
// Any number of nodes share it, with no leader, on the database's clock. The
// tables are named outhook_*, so the database can be the application's own.
package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/migrate"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// costlyAppends is how many of the pool's connections costly tenants may append on.
const costlyAppends = 4

// Config adjusts a [Store]. The zero value is fit for production.
type Config struct {
	// Database holds the tables, and must exist. On Vitess it is a keyspace. The
	// default is the connection's database.
	Database string
	// SkipMigrations is for an application that runs [Migrations] itself. Opening
	// then only checks the schema's version.
	SkipMigrations bool
	// Logger is told of an upgrade's progress, and of a server that does not sync its
	// commits. The default is [slog.Default].
	Logger *slog.Logger
}

// shared is what the SQL stores have in common.
type shared = sqlstore.Store

// Store is a [store.Store] on MySQL, MariaDB or Vitess.
type Store struct {
	*shared
	pool     *pool
	closeAll func() error
}

var (
	_ store.Store       = (*Store)(nil)
	_ store.Pinger      = (*Store)(nil)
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
	return start(ctx, newPool(openDB(config), false), cfg)
}

// New puts a store on the application's own pool, and migrates the database.
// Close leaves the pool open. The store needs fewer round trips if the pool's
// DSN sets both interpolateParams and multiStatements. On Vitess it must set
// transaction_isolation='READ-COMMITTED'.
func New(ctx context.Context, db *sql.DB, cfg Config) (*Store, error) {
	if db == nil {
		return nil, errors.New("mysql: the pool is nil")
	}
	return start(ctx, newPool(db, true), cfg)
}

func start(ctx context.Context, p *pool, cfg Config) (*Store, error) {
	if err := p.prepare(ctx, cfg); err != nil {
		return nil, errors.Join(fmt.Errorf("mysql: %w", err), p.close())
	}
	options := sqlstore.Options{CostlyAppends: costlyAppends}
	if p.vitess {
		options.Partition = p.partition
		p.background.Go(p.followShards)
	}
	s := &Store{shared: sqlstore.New(p, options), pool: p}
	s.closeAll = sync.OnceValue(func() error {
		p.stop()
		s.shared.Close()
		return p.close()
	})
	return s, nil
}

// prepare makes a database ready for use.
func (p *pool) prepare(ctx context.Context, cfg Config) error {
	log := cmp.Or(cfg.Logger, slog.Default())
	if err := p.inspect(ctx, cfg.Database); err != nil {
		return err
	}
	if len(p.unsynced) > 0 {
		log.WarnContext(ctx, "the MySQL server does not sync each commit, so its crash can lose events that were accepted; set these to 1",
			"settings", p.unsynced)
	}
	if err := migrate.Run(ctx, p.tables(), migrate.Config{Skip: cfg.SkipMigrations, Logger: log}); err != nil {
		return err
	}
	return p.mendCounter(ctx)
}

// Partition implements [store.Partitioner]. On Vitess it names the tenant's
// shard, and elsewhere it is empty.
func (s *Store) Partition(tenant string) string { return s.pool.partition(tenant) }

// Close ends the calls that are waiting and releases the connections.
func (s *Store) Close() error { return s.closeAll() }
