package sqlitedb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// Append implements [sqlstore.Driver]. Routing takes none of the writer's time.
func (db *Database) Append(ctx context.Context, b *sqlstore.Batch) error {
	if err := db.read(ctx, db.deliveries, func(s *session) error { return b.Route(s) }); err != nil {
		return err
	}
	return db.write(ctx, func(w *session) error { return (&transaction{session: w, db: db}).store(b) })
}

// store writes a batch that has been routed. If it has one part, as most do, that is taken
// to repeat nothing until an insert shows otherwise.
func (tx *transaction) store(b *sqlstore.Batch) error {
	if err := b.Decide(tx, false); err != nil {
		return err
	}
	if parts := b.Parts(); len(parts) == 0 || len(parts) == 1 && tx.storePart(b, parts[0]) {
		return nil
	}
	if err := b.Decide(tx, true); err != nil {
		return err
	}
	for _, part := range b.Parts() {
		if !tx.storePart(b, part) {
			return errors.Join(tx.Flush(), errors.New("sqlite: an event was neither stored nor found"))
		}
	}
	return nil
}

// storePart reports false, and leaves nothing, if an event's id or key is taken.
func (tx *transaction) storePart(b *sqlstore.Batch, part []*sqlstore.Item) bool {
	first := tx.count().next(b.Now)
	n := first
	for _, item := range part {
		item.Event.Seq = n
		n++
	}
	if tx.insert("OR IGNORE", sqlstore.Events, sqlstore.EventRows(part)) < int64(len(part)) {
		tx.exec(`DELETE FROM outhook_event WHERE seq >= ?`, first)
		return false
	}
	for _, item := range part {
		for i := range item.Deliveries {
			item.Deliveries[i].Seq = n
			n++
		}
	}
	tx.Insert(sqlstore.Deliveries, sqlstore.DeliveryRows(part))
	b.InsertRest(tx, part)
	return true
}

// Tx returns an appender that writes in an application's transaction.
func (s *Store) Tx(tx *sql.Tx) store.Appender {
	s.db.sharing.notice(time.Now())
	return txAppender{s, tx}
}

type txAppender struct {
	store *Store
	tx    *sql.Tx
}

// txLockWait bounds the wait for the write lock in an application's transaction,
// in case what holds it is waiting for that transaction.
const txLockWait = 10 * time.Second

// takeLockSQL is a write that changes nothing.
const takeLockSQL = `UPDATE outhook_store SET version = version WHERE 0`

// Append takes the write lock before it reads. SQLite refuses that to a transaction whose
// snapshot is old, so routing sees all that has been committed.
func (a txAppender) Append(ctx context.Context, req store.AppendRequest) (_ store.AppendResult, err error) {
	if a.tx == nil {
		return store.AppendResult{}, errors.New("sqlite: the *sql.Tx is nil")
	}
	s := newSession(preparePooled(a.tx), func() error { return nil })
	defer func() { err = errors.Join(err, s.close()) }()

	waiting, cancel := context.WithTimeout(ctx, txLockWait)
	defer cancel()
	if err := whileBusy(waiting, func() error { return s.try(takeLockSQL) }); err != nil {
		return store.AppendResult{}, fmt.Errorf("sqlite: taking the write lock in the application's transaction (is it on the store's file, and begun with _txlock=immediate?): %w", err)
	}
	// An insert can move other rows, and must leave no copy of them behind.
	if err := errors.Join(s.require(secureDelete), a.store.warnUnlessSynced(s)); err != nil {
		return store.AppendResult{}, err
	}
	b := a.store.NewBatch(req)
	err = s.atomically(func() error {
		err := b.Route(s)
		if err == nil {
			err = (&transaction{session: s, db: a.store.db}).store(b)
			s.saveCounter()
		}
		return s.finish(ctx, err)
	})
	if err != nil {
		return store.AppendResult{}, err
	}
	select {
	case a.store.inTx <- struct{}{}:
	default:
	}
	return b.Result(), nil
}

// warnUnlessSynced says, once, that an application's connection does not sync its commits.
// SQLite lets nobody change that inside a transaction.
func (s *Store) warnUnlessSynced(c *session) error {
	if s.warnedOfSync.Load() {
		return nil
	}
	if level, synced := c.level(synchronous); !synced && c.err == nil && !s.warnedOfSync.Swap(true) {
		s.log.Warn("outhook: the application's SQLite connections do not sync their commits, so a power failure can lose "+
			"an event that was enqueued in one of its transactions; open them with synchronous=FULL", "synchronous", level)
	}
	return c.Flush()
}

// try runs a statement that is not about rows, and returns its error.
func (s *session) try(query string) error {
	s.control(query)
	return s.Flush()
}

// atomically undoes what f wrote if it fails or panics, and leaves the transaction usable.
func (s *session) atomically(f func() error) error {
	if err := s.try("SAVEPOINT outhook_append"); err != nil {
		return err
	}
	done := false
	defer func() {
		// These fail only if SQLite has ended the transaction, and f's error says why.
		if !done {
			_ = s.Flush()
			_ = s.try("ROLLBACK TO outhook_append")
			_ = s.try("RELEASE outhook_append")
		}
	}()
	if err := f(); err != nil {
		return err
	}
	done = true
	return s.try("RELEASE outhook_append")
}
