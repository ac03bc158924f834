package sqlitedb

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/outhook/outhook/store/internal/batch"
)

// job is one caller's part of a transaction. It may run more than once.
type job func(s *session, now time.Time) error

type call = batch.Call[job]

// A transaction gathers no more callers once it has this many, or has run for
// this long. Together they bound the wait of its first caller.
const (
	maxGroup     = 512
	maxGroupTime = 20 * time.Millisecond
)

// write runs f in the next transaction, and returns its result once that has
// committed.
func write[T any](ctx context.Context, s *Store, f func(*session, time.Time) (T, error)) (T, error) {
	var out T
	err := s.writes.Do(ctx, func(s *session, now time.Time) (err error) {
		out, err = f(s, now)
		return err
	})
	if err != nil {
		return *new(T), withCure(err)
	}
	return out, nil
}

func clock() time.Time { return time.Now().Truncate(time.Microsecond).UTC() }

// commit runs calls, and those that arrive meanwhile, in one transaction.
//
// A job that fails before it has changed anything just gets its error. After one
// that fails later, the transaction is rolled back and run again without it:
// that is rare, and cheaper than a savepoint for everyone.
func (s *Store) commit(queue *batch.Queue[job], calls []*call) {
	defer queue.Regroup()
	for len(calls) > 0 {
		var errs []error
		failed := -1
		err := s.transact(calls, func(w *session) error {
			began := time.Now()
			for i := 0; i < len(calls); i++ {
				w.dirty = false
				errs = append(errs, calls[i].Use(func() error { return calls[i].Value(w, clock()) }))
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
				c.Finish(err)
			} else {
				c.Finish(errs[i])
			}
		}
		return
	}
}

// transact runs f holding the write lock. It waits for the lock while any of
// calls is waiting too.
func (s *Store) transact(calls []*call, f func(*session) error) (err error) {
	s.sharing.await()
	w := s.writer
	if w == nil {
		err = s.patiently(calls, func() (err error) {
			w, err = s.borrowWriter()
			return err
		})
		if err != nil {
			return err
		}
		defer func() { _ = w.close() }() // the commit stands whatever this says
	}
	w.trim()
	// IMMEDIATE, because a read that turns into a write cannot wait its turn.
	if err := s.patiently(calls, func() error { return w.run("BEGIN IMMEDIATE") }); err != nil {
		return err
	}
	defer s.sharing.released(time.Now())
	if err = s.noticeOtherWriters(w); err == nil {
		w.cache.begin()
		if err = f(w); err == nil {
			err = w.run("COMMIT")
		}
	}
	if err != nil {
		w.cache.rollBack()
		_ = w.run("ROLLBACK") // fails only if SQLite has rolled back already
	}
	return err
}

// noticeOtherWriters empties the cache if another connection has committed since
// the last transaction. A borrowed connection cannot tell, and assumes so.
func (s *Store) noticeOtherWriters(w *session) error {
	if w != s.writer {
		s.sharing.notice(time.Now())
		return nil
	}
	var version int64
	if err := w.one("PRAGMA data_version", nil, &version); err != nil || version == w.dataVersion {
		return err
	}
	if w.dataVersion != 0 {
		s.sharing.notice(time.Now())
	}
	w.dataVersion, w.cache = version, cache{}
	if s.sharing.foreignTables {
		return nil
	}
	return w.one(foreignTablesSQL, nil, &s.sharing.foreignTables)
}

// patiently repeats f while it is kept waiting, for a lock or a connection, and
// any of calls still wants an answer.
func (s *Store) patiently(calls []*call, f func() error) error {
	for {
		if err := f(); !busy(err) && !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		if s.closing.Err() != nil {
			return batch.ErrClosed
		}
		if !slices.ContainsFunc(calls, (*call).Waiting) {
			return context.Canceled
		}
		busyPause()
	}
}
