// Package sqlitepool is the SQLite store on the application's own [sql.DB].
//
// It imports no driver, so it suits a program that already has one: mattn's,
// ncruces's, or GORM's pure-Go driver, which cannot be linked beside package
// sqlite. Both packages read and write the same tables.
package sqlitepool

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlitedb"
)

// Config adjusts a [Store]. The zero value is fit for production.
type Config struct {
	// SkipMigrations refuses a database that lacks the tables or has an older
	// schema, instead of upgrading it. Package migrations has the SQL.
	SkipMigrations bool
	// Logger is told how an upgrade is going, and of settings that risk losing events.
	// The default is [slog.Default].
	Logger *slog.Logger
}

// Store is a [store.Store] on SQLite. It is also a [store.Watcher] and a [store.Pinger].
type Store struct{ methods }

type methods interface{ sqlitedb.Methods }

// New puts a store on db, and migrates the database, which must be a file. It
// switches the file to WAL mode, and makes its own commits durable whatever
// the pool's settings.
func New(ctx context.Context, db *sql.DB, cfg Config) (*Store, error) {
	s, err := sqlitedb.OpenOnPool(ctx, db, sqlitedb.Config{SkipMigrations: cfg.SkipMigrations, Logger: cfg.Logger})
	if err != nil {
		return nil, fmt.Errorf("sqlitepool: %w", err)
	}
	return &Store{s}, nil
}

// Tx returns an appender that writes in tx. While tx is open it holds SQLite's
// one write lock, so use only the appender, not the store or a dispatcher's
// other methods. Open the pool with _txlock=immediate.
func (s *Store) Tx(tx *sql.Tx) store.Appender { return s.methods.Tx(tx) }

// Close finishes the writes under way. It leaves the pool open.
func (s *Store) Close() error { return s.methods.Close() }
