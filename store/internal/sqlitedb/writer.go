package sqlitedb

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/outhook/outhook/store/internal/batch"
)

// job is one caller's part of a transaction. It may run more than once.
type job func(*session) error

type call = batch.Call[job]

// A transaction gathers no more callers once it has this many, or has run for
// this long. Together they bound the wait of its first caller.
const (
	maxGroup     = 512
	maxGroupTime = 20 * time.Millisecond
)

// write runs a job in the next transaction, and returns once that has committed.
func (db *Database) write(ctx context.Context, run job) error {
	return db.writes.Do(ctx, func(w *session) error { return w.finish(ctx, run(w)) })
}

// commit runs calls, and those that arrive meanwhile, in one transaction.
//
// A job that fails before it has changed anything just gets its error. After one
// that fails later, the transaction is rolled back and run again without it:
// that is rare, and cheaper than a savepoint for everyone.
func (db *Database) commit(queue *batch.Queue[job], calls []*call) {
	for len(calls) > 0 {
		var errs []error
		failed := -1
		err := db.transact(calls, func(w *session) error {
			began := time.Now()
			for i := 0; i < len(calls); i++ {
				w.dirty = false
				errs = append(errs, calls[i].Use(func() error { return calls[i].Value(w) }))
				if errs[i] != nil && w.dirty {
					failed = i
					return errs[i]
				}
				if i == len(calls)-1 && len(calls) < maxGroup && time.Since(began) < maxGroupTime {
					calls = append(calls, queue.Take()...)
				}
			}
			return nil
		})
		if failed >= 0 {
			calls[failed].Finish(errs[failed])
			calls = slices.Delete(calls, failed, failed+1)
			continue
		}
		for i, c := range calls {
			if err != nil {
				c.Finish(withCure(err))
			} else {
				c.Finish(errs[i])
			}
		}
		return
	}
}

// transact runs f holding the write lock. It waits for the lock while any of
// calls is waiting too.
func (db *Database) transact(calls []*call, f func(*session) error) error {
	db.sharing.await()
	var w *session
	err := db.patiently(calls, func() (err error) {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		w, err = db.writer.borrow(ctx)
		return err
	})
	if err != nil {
		return err
	}
	defer func() { _ = db.writer.giveBack(w) }() // the commit stands whatever this says

	// IMMEDIATE, because a read that turns into a write cannot wait its turn.
	if err := db.patiently(calls, func() error { return w.try("BEGIN IMMEDIATE") }); err != nil {
		return err
	}
	defer db.sharing.released(time.Now())
	w.counter = nil
	if err = db.noticeOtherWriters(w); err == nil {
		err = f(w)
	}
	if err == nil {
		w.saveCounter()
		err = w.try("COMMIT")
	}
	if err != nil {
		w.rollBack()
	}
	return err
}

// noticeOtherWriters finds out whether another connection has committed since the last
// transaction. A borrowed connection cannot tell, and assumes so.
func (db *Database) noticeOtherWriters(w *session) error {
	if db.borrowed {
		db.sharing.notice(time.Now())
		return nil
	}
	if version := w.number("PRAGMA data_version"); version != w.dataVersion {
		if w.dataVersion != 0 {
			db.sharing.notice(time.Now())
		}
		w.dataVersion = version
		db.sharing.foreignTables = w.number(foreignTablesSQL) != 0
	}
	return w.Flush()
}

// patiently repeats f while it is kept waiting, for a lock or a connection, and
// any of calls still wants an answer.
func (db *Database) patiently(calls []*call, f func() error) error {
	for {
		if err := f(); !busy(err) && !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		if db.closing.Err() != nil {
			return batch.ErrClosed
		}
		if !slices.ContainsFunc(calls, (*call).Waiting) {
			return context.Canceled
		}
		busyPause()
	}
}
