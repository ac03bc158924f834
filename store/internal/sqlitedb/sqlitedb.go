// Package sqlitedb is the SQLite store, on any database/sql driver. Packages
// sqlite and sqlitepool are its two public faces.
//
// Every write goes to one goroutine (writer.go), which runs all the calls that
// are waiting in one transaction, with the help of a cache (cache.go). Reads use
// other connections and never wait for it.
package sqlitedb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/batch"
)

// Methods is what the public packages offer.
type Methods interface {
	store.Store
	store.Watcher
	store.Pinger
	store.Finder
	store.Remover
	Tx(tx *sql.Tx) store.Appender
	Close() error
}

// Store implements [Methods].
type Store struct {
	// db serves listings and counts.
	db     *sql.DB
	writes *batch.Queue[job]
	// writer is the connection that writes. It is nil on an application's pool,
	// from which one is borrowed for each commit.
	writer  *session
	sharing sharing
	// These reads are on the path of every delivery, so they are prepared once.
	ready, claimedEvents, lastDelivery *sql.Stmt
	// inTx tells Watch that an application's transaction is about to commit.
	inTx chan struct{}

	// erasedEvents makes Close scrub the file.
	erasedEvents atomic.Bool

	// closing ends when Close is called.
	closing  context.Context
	releases []func() error
	closeAll func() error
}

// deliveryReaders is how many connections serve the reads of delivering, so that
// slow listings cannot hold those up.
const deliveryReaders = 4

// Open starts a store that makes its own connections.
func Open(ctx context.Context, connector driver.Connector, readers int, skipMigrations bool) (*Store, error) {
	s := &Store{}
	pool := func(size int) *sql.DB {
		db := sql.OpenDB(connector)
		db.SetMaxOpenConns(size)
		db.SetMaxIdleConns(size)
		s.releases = append(s.releases, db.Close)
		return db
	}
	s.db = pool(readers)
	err := s.prepare(ctx, pool(deliveryReaders), skipMigrations)
	if err == nil {
		s.writer, err = openWriter(ctx, connector)
	}
	if err != nil {
		return nil, errors.Join(err, s.release())
	}
	s.releases = append(s.releases, s.writer.close)
	s.start(ctx, skipMigrations)
	return s, nil
}

// OnPool starts a store on an application's pool, which Close leaves open.
func OnPool(ctx context.Context, db *sql.DB, skipMigrations bool) (*Store, error) {
	if db == nil {
		return nil, errors.New("the *sql.DB is nil")
	}
	s := &Store{db: db}
	if err := s.prepare(ctx, db, skipMigrations); err != nil {
		return nil, errors.Join(err, s.release())
	}
	s.start(ctx, skipMigrations)
	return s, nil
}

// prepare migrates the database and prepares the reads of delivering on a pool.
func (s *Store) prepare(ctx context.Context, pool *sql.DB, skipMigrations bool) error {
	if err := migrate(ctx, s.db, skipMigrations); err != nil {
		return err
	}
	for query, into := range map[string]**sql.Stmt{readySQL: &s.ready, claimedEventsSQL: &s.claimedEvents, lastDeliverySQL: &s.lastDelivery} {
		err := whileBusy(ctx, func() (err error) {
			*into, err = pool.PrepareContext(ctx, query)
			return err
		})
		if err != nil {
			return err
		}
		s.releases = append(s.releases, (*into).Close)
	}
	return nil
}

func (s *Store) start(ctx context.Context, skipMigrations bool) {
	var stop context.CancelFunc
	s.closing, stop = context.WithCancel(context.Background())
	s.inTx = make(chan struct{}, 1)
	s.writes = batch.Start(s.commit)
	var background sync.WaitGroup
	if !skipMigrations && s.spansAreBehind(ctx) {
		background.Go(s.catchUpSpans)
	}
	s.closeAll = sync.OnceValue(func() (err error) {
		if s.writer != nil && s.erasedEvents.Load() {
			err = s.scrub()
		}
		stop()
		background.Wait()
		s.writes.Close()
		return errors.Join(err, s.release())
	})
}

// release closes what the store has opened, the last first.
func (s *Store) release() (err error) {
	for _, release := range slices.Backward(s.releases) {
		err = errors.Join(err, release())
	}
	return err
}

// Close finishes the writes under way and releases the database.
func (s *Store) Close() error { return s.closeAll() }

// takeLockSQL is a write that changes nothing.
const takeLockSQL = `UPDATE outhook_store SET version = version WHERE 0`

// Ping implements [store.Pinger]. It takes the write lock, and so waits for it.
func (s *Store) Ping(ctx context.Context) error {
	return s.writes.Do(ctx, func(w *session, _ time.Time) error { return w.run(takeLockSQL) })
}
