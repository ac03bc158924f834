package sqlitedb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/outhook/outhook/store"
)

// Tx returns an appender that writes in an application's transaction.
func (s *Store) Tx(tx *sql.Tx) store.Appender {
	s.sharing.notice(time.Now())
	return txAppender{tx: tx, appended: s.inTx}
}

type txAppender struct {
	tx       *sql.Tx
	appended chan<- struct{}
}

// txLockWait bounds the wait for the write lock in an application's transaction,
// in case what holds it is waiting for that transaction.
const txLockWait = 10 * time.Second

func (a txAppender) Append(ctx context.Context, req store.AppendRequest) (result store.AppendResult, err error) {
	if a.tx == nil {
		return result, errors.New("sqlite: the *sql.Tx is nil")
	}
	s := newSession(preparePooled(a.tx), func() error { return nil })
	defer func() { err = errors.Join(withCure(err), s.close()) }()

	// Take the write lock before reading, while waiting for it still works.
	waiting, cancel := context.WithTimeout(ctx, txLockWait)
	defer cancel()
	if err := whileBusy(waiting, func() error { return s.run(takeLockSQL) }); err != nil {
		return result, fmt.Errorf("sqlite: taking the write lock in the application's transaction (is it on the store's file, and begun with _txlock=immediate?): %w", err)
	}
	// An insert can move other rows, and must leave no copy of them behind.
	if err := s.require(secureDelete); err != nil {
		return result, err
	}
	err = s.atomically(func() (err error) {
		result, err = s.append(req, clock())
		return err
	})
	select {
	case a.appended <- struct{}{}:
	default:
	}
	return result, err
}

// atomically undoes what f wrote if it fails or panics, and leaves the
// transaction usable.
func (s *session) atomically(f func() error) (err error) {
	if err := s.run("SAVEPOINT outhook_append"); err != nil {
		return err
	}
	done := false
	defer func() {
		// These fail only if SQLite has ended the transaction, and err says why.
		if !done {
			_ = s.run("ROLLBACK TO outhook_append")
			_ = s.run("RELEASE outhook_append")
		}
	}()
	if err := f(); err != nil {
		return err
	}
	done = true
	return s.run("RELEASE outhook_append")
}
