// Package sqlite is a [store.Store] in a SQLite file, in pure Go.
//
// Commits are durable (WAL, synchronous=FULL), and concurrent calls share them.
// Processes on one machine may share the file. The tables are named outhook_*,
// so the file can be the application's own database.
//
// Importing this package links modernc.org/sqlite, which registers the driver
// name "sqlite". Package sqlitepool is the same store without a driver.
package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	modernc "modernc.org/sqlite"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlitedb"
)

// Config adjusts a [Store]. The zero value is fit for production.
type Config struct {
	// Readers is how many connections [Open] keeps for listings and counts. The
	// default is 4. Writing and delivering have connections of their own.
	Readers int
	// SkipMigrations refuses a database that is missing or has an older schema,
	// instead of creating or upgrading it. Package migrations has the SQL.
	SkipMigrations bool
	// Logger is told how an upgrade is going, and of settings that risk losing events.
	// The default is [slog.Default].
	Logger *slog.Logger
}

// Store is a [store.Store] on SQLite. It is also a [store.Watcher] and a [store.Pinger].
type Store struct{ methods }

type methods interface{ sqlitedb.Methods }

var _ store.Store = (*Store)(nil)

// pragmas are in the connection string, so that every connection gets them.
// The busy timeout is short because the store does the waiting, which can then
// end with the caller's context.
var pragmas = []string{
	"busy_timeout(5)",
	"synchronous(FULL)",
	"fullfsync(ON)",
	"secure_delete(ON)",
	"temp_store(MEMORY)",
	"journal_size_limit(67108864)",
}

// Open opens or creates the database file at path, and migrates it. The path is
// a file's name, never a URI.
func Open(ctx context.Context, path string, cfg Config) (*Store, error) {
	if err := checkPath(path); err != nil {
		return nil, err
	}
	if cfg.Readers < 0 {
		return nil, errors.New("sqlite: Config.Readers is negative")
	}
	connector, err := connectorFor(path, !cfg.SkipMigrations)
	if err != nil {
		return nil, fmt.Errorf("sqlite: %w", err)
	}
	db := sqlitedb.OwnConnections(connector, cmp.Or(cfg.Readers, 4))
	s, err := sqlitedb.Open(ctx, db, sqlitedb.Config{SkipMigrations: cfg.SkipMigrations, Logger: cfg.Logger})
	if err != nil {
		return nil, fmt.Errorf("sqlite: opening %s: %w", path, err)
	}
	return &Store{s}, nil
}

func checkPath(path string) error {
	switch {
	case strings.TrimSpace(path) == "":
		return errors.New("sqlite: the path is empty")
	case path == ":memory:" || strings.HasPrefix(path, "file:"):
		return errors.New("sqlite: the path must name a file, not be :memory: or a file: URI; use package memory for a store in memory")
	}
	// SQLite's own error for a missing directory names no cause.
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return fmt.Errorf("sqlite: the directory of %s: %w", path, err)
	}
	return nil
}

func connectorFor(path string, create bool) (driver.Connector, error) {
	mode := "rw"
	if create {
		mode = "rwc"
	}
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	query := url.Values{"_pragma": pragmas, "mode": {mode}}
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(abs), "/"), RawQuery: query.Encode()}
	return modernc.NewConnector(uri.String())
}

// New puts a store on the application's own pool, and migrates the database. It
// switches the file to WAL mode, and makes its own commits durable whatever
// the pool's settings. Close leaves db open.
//
// Use it, rather than Open, if the application reaches the file through another
// copy of SQLite: two copies in one process can corrupt a file that both open.
func New(ctx context.Context, db *sql.DB, cfg Config) (*Store, error) {
	s, err := sqlitedb.OpenOnPool(ctx, db, sqlitedb.Config{SkipMigrations: cfg.SkipMigrations, Logger: cfg.Logger})
	if err != nil {
		return nil, fmt.Errorf("sqlite: %w", err)
	}
	return &Store{s}, nil
}

// Tx returns an appender that writes in tx, which may be any transaction on the
// store's file. While tx is open it holds SQLite's one write lock, so use only
// the appender, not the store or a dispatcher's other methods.
//
// Begin tx with _txlock=immediate: SQLite refuses a transaction that reads and
// then writes if another connection has committed in between.
func (s *Store) Tx(tx *sql.Tx) store.Appender { return s.methods.Tx(tx) }

// Close finishes the writes under way and releases the database. If a store from
// [Open] has erased events with EraseEvents, Close first reads through the
// history to overwrite any old copies of them, which takes a while in a large file.
func (s *Store) Close() error { return s.methods.Close() }
