// Package sqlitedb is the SQLite store, on any database/sql driver. Packages
// sqlite and sqlitepool are its two public faces, and package sqlstore has its logic.
//
// Every write goes to one goroutine (writer.go), which runs all the calls that are
// waiting in one transaction. Reads use other connections and never wait for it.
package sqlitedb

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// Methods is what the public packages offer.
type Methods interface {
	store.Store
	store.Watcher
	store.Pinger
	Tx(tx *sql.Tx) store.Appender
	Close() error
}

// Config is what the public packages' configurations share.
type Config struct {
	SkipMigrations bool
	// Logger may be nil.
	Logger *slog.Logger
}

// Store implements [Methods].
type Store struct {
	*sqlstore.Store
	db  *Database
	log *slog.Logger
	// inTx tells Watch that an application's transaction is about to commit.
	inTx chan struct{}
	// erasedEvents makes Close scrub the file.
	erasedEvents atomic.Bool
	warnedOfSync atomic.Bool
	close        func() error
}

// Open migrates a database and starts a store on it. It closes the database if it fails.
func Open(ctx context.Context, db *Database, cfg Config) (*Store, error) {
	s := &Store{db: db, log: cmp.Or(cfg.Logger, slog.Default()), inTx: make(chan struct{}, 1)}
	err := db.prepare(ctx, cfg.SkipMigrations, s.log)
	if err == nil && db.borrowed {
		err = db.read(ctx, db.listings, s.warnUnlessSynced)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	s.Store = sqlstore.New(db, sqlstore.Options{Serial: true})
	s.close = sync.OnceValue(func() (err error) {
		if !db.borrowed && s.erasedEvents.Load() {
			err = db.scrub()
		}
		db.stopWaiting()
		s.Store.Close()
		return errors.Join(err, db.Close())
	})
	return s, nil
}

// OpenOnPool is [Open] on an application's pool.
func OpenOnPool(ctx context.Context, pool *sql.DB, cfg Config) (*Store, error) {
	if pool == nil {
		return nil, errors.New("the *sql.DB is nil")
	}
	return Open(ctx, onPool(pool), cfg)
}

// Close finishes the writes under way and releases the database.
func (s *Store) Close() error { return s.close() }

// Ready implements [store.Store], on a connection that slow listings cannot take.
func (s *Store) Ready(ctx context.Context, q store.ReadyQuery) (store.ReadyResult, error) {
	return s.Store.Ready(context.WithValue(ctx, delivering{}, true), q)
}

// EraseEvents implements [store.Store].
func (s *Store) EraseEvents(ctx context.Context, req store.EraseEventsRequest) (store.EraseEventsResult, error) {
	result, err := s.Store.EraseEvents(ctx, req)
	if result.Erased > 0 {
		s.erasedEvents.Store(true)
	}
	return result, err
}

// Sweep implements [store.Store].
func (s *Store) Sweep(ctx context.Context, req store.SweepRequest) (store.SweepResult, error) {
	result, err := s.Store.Sweep(ctx, req)
	if err != nil {
		return result, err
	}
	return result, s.db.dropEmptySpans(ctx)
}

// Ping implements [store.Pinger]. It commits a few pages, since only that shows a full disk.
func (s *Store) Ping(ctx context.Context) error {
	return s.db.write(ctx, func(w *session) error {
		w.exec(`INSERT INTO outhook_record (name, tenant, content) VALUES ('', '', zeroblob(32768))`)
		w.exec(`DELETE FROM outhook_record WHERE name = ''`)
		return nil
	})
}
