package sqlitedb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/outhook/outhook/store/internal/batch"
	"github.com/outhook/outhook/store/internal/migrate"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// Database is a file. It is a [sqlstore.Driver] and a [migrate.Server].
type Database struct {
	// deliveries serves the reads of delivering, so that slow listings cannot hold those up.
	listings, deliveries, writer source
	// borrowed reports that the connections are an application's.
	borrowed bool
	writes   *batch.Queue[job]
	sharing  sharing
	// removedEvents reports that some spans may have become empty.
	removedEvents atomic.Bool

	// closing ends when the store is being closed.
	closing     context.Context
	stopWaiting func()
}

const deliveryReaders = 4

// OwnConnections returns a database that connects when it is first used. Each commit empties
// the readers' caches, so those that deliver get small ones.
func OwnConnections(connector driver.Connector, readers int) *Database {
	return start(&Database{
		listings:   newOwnPool(connector, readers),
		deliveries: newOwnPool(connector, deliveryReaders, "cache_size = -256"),
		writer:     newOwnPool(connector, 1, "cache_size = -8192", "wal_autocheckpoint = 4096"),
	})
}

// onPool returns the database of an application's pool, which Close leaves open.
func onPool(pool *sql.DB) *Database {
	readers := applicationsPool{db: pool}
	writer := applicationsPool{pool, []pragma{synchronous, fullFsync, secureDelete}}
	return start(&Database{listings: readers, deliveries: readers, writer: writer, borrowed: true})
}

func start(db *Database) *Database {
	db.closing, db.stopWaiting = context.WithCancel(context.Background())
	db.writes = batch.Start(db.commit)
	return db
}

// Close finishes the writes under way. It closes the writer last, which folds the log into the file.
func (db *Database) Close() error {
	db.stopWaiting()
	db.writes.Close()
	return errors.Join(db.listings.close(), db.deliveries.close(), db.writer.close())
}

// delivering marks the context of a read that is on the path of every delivery.
type delivering struct{}

// Read implements [sqlstore.Driver].
func (db *Database) Read(ctx context.Context, f func(sqlstore.Session) error) error {
	from := db.listings
	if ctx.Value(delivering{}) != nil {
		from = db.deliveries
	}
	return db.read(ctx, from, func(s *session) error { return f(s) })
}

// read runs f in a transaction, which spares each statement the taking of a lock.
func (db *Database) read(ctx context.Context, from source, f func(*session) error) error {
	return whileBusy(ctx, func() (err error) {
		s, err := from.borrow(ctx)
		if err != nil {
			return err
		}
		defer func() {
			s.rollBack()
			err = errors.Join(err, from.giveBack(s))
		}()
		s.control("BEGIN")
		return s.finish(ctx, f(s))
	})
}

// finish returns the error of a function that has used the session, with its cause if that is known.
func (s *session) finish(ctx context.Context, err error) error {
	if pending := s.Flush(); err == nil {
		err = pending
	}
	if err != nil && strings.Contains(err.Error(), "no such table") {
		return migrate.Explain(ctx, s, err)
	}
	return withCure(err)
}

// Read makes a session a [migrate.Reader], since there may be no other connection to be had.
func (s *session) Read(_ context.Context, f func(sqlstore.Session) error) error { return f(s) }

// Write implements [sqlstore.Driver]. SQLite's one write lock covers every row. What is to
// be read after the commit is read on another connection, so that large payloads hold up no
// other write.
func (db *Database) Write(ctx context.Context, f func(sqlstore.Tx) error) error {
	var after []sqlstore.Query
	err := db.write(ctx, func(w *session) error {
		tx := &transaction{session: w, db: db}
		err := f(tx)
		after = tx.after
		return err
	})
	if err != nil || len(after) == 0 {
		return err
	}
	return db.read(ctx, db.deliveries, func(s *session) error {
		for _, q := range after {
			s.Select(q)
		}
		return nil
	})
}
