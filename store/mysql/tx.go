package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// undoTimeout bounds the undoing of an append that has failed.
const undoTimeout = 30 * time.Second

// Tx returns an appender that writes in tx, which may be any transaction on the store's
// server, at any isolation level. It takes no lock that delivery needs, so tx may stay
// open. If the server ends tx, as it does in a deadlock, the appender rolls tx back too,
// so that its Commit fails.
//
// The appender reads on a second connection, from the store's pool. If the application's
// own pool has none to spare, it reads in tx under shared locks, and changes to the
// tenant's endpoints then wait until tx ends.
//
// On Vitess, the session's transaction_mode must be twopc or single.
func (s *Store) Tx(tx *sql.Tx) store.Appender { return txAppender{s, tx} }

type txAppender struct {
	store *Store
	tx    *sql.Tx
}

func (a txAppender) Append(ctx context.Context, req store.AppendRequest) (store.AppendResult, error) {
	if a.tx == nil {
		return store.AppendResult{}, errors.New("mysql: the transaction is nil")
	}
	if err := ctx.Err(); err != nil || len(req.Events) == 0 {
		return store.AppendResult{}, err
	}
	p := a.store.pool
	// The transaction may come from any pool, so its statements go one at a time.
	app := &session{pool: p, ctx: ctx, to: a.tx, patient: true, prefix: p.txPrefix}
	w := &txAppend{tx: a.tx, app: app, batch: a.store.NewBatch(req), names: namesOf(req.Events...), claimed: claimsOf(a.tx)}
	if err := w.run(ctx); err != nil {
		p.noteIfFull(err)
		return store.AppendResult{}, err
	}
	return w.batch.Result(), nil
}

// txAppend is one append in the application's transaction.
type txAppend struct {
	tx    *sql.Tx
	app   *session
	batch *sqlstore.Batch
	// names are those of all the events.
	names   holders
	claimed *claims
	// written reports rows that a failure must not leave, and ended that the transaction is gone.
	written, ended bool
}

// run waits for another transaction's names by trying again. If it waited in the server, a
// rollback would leave it a lock on the neighbouring names, and two waiters would deadlock.
func (w *txAppend) run(ctx context.Context) error {
	if w.app.vitess {
		if err := w.app.requireAtomicCommit(); err != nil {
			return err
		}
	}
	deadline := time.Now().Add(w.app.lockTimeout)
	passing := func(err error) bool { return contended(err) && !w.ended && time.Now().Before(deadline) }
	err := sqlstore.Retry(ctx, passing, func() error {
		if _, err := w.tx.ExecContext(ctx, "SAVEPOINT outhook_append"); err != nil {
			return err
		}
		if err := w.try(ctx); err != nil {
			return w.undo(ctx, w.app.explainMissing(err))
		}
		return nil
	})
	if contended(err) && !w.ended {
		return fmt.Errorf("mysql: another transaction has held an event's id or idempotency key for innodb_lock_wait_timeout: %w", err)
	}
	return err
}

func (w *txAppend) try(ctx context.Context) error {
	if err := w.claimNames(ctx); err != nil {
		return err
	}
	if err := w.app.insertParts(w.batch); err != nil {
		return err
	}
	return w.app.Flush()
}

// undo takes back a try that has failed. It rolls back only if it must, since above READ
// COMMITTED that locks the gaps which the rows leave.
//
// The savepoint is gone only if the server has rolled back the whole transaction, whose
// later statements would then commit one by one.
func (w *txAppend) undo(ctx context.Context, cause error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
	defer cancel()
	verb := "RELEASE"
	if w.written {
		verb = "ROLLBACK TO"
	}
	w.written = false
	w.app.discard()
	if _, err := w.tx.ExecContext(ctx, verb+" SAVEPOINT outhook_append"); err == nil {
		return cause
	}
	w.ended = true
	_ = w.tx.Rollback() // whatever it returns, Commit fails from now on
	return fmt.Errorf("mysql: the transaction has been rolled back: %w", cause)
}

// claimNames routes the events, finds the repeats, and takes the names of the others. It
// reads on a second connection, which sees past the snapshot and leaves the transaction no locks.
func (w *txAppend) claimNames(ctx context.Context) error {
	var outcome error // the transaction's errors say nothing of the second connection
	err := w.app.callPrimary(ctx, w.app.spare, func(side *session) error {
		if err := side.route(w.batch); err != nil {
			return err
		}
		others := w.claimed.without(w.names)
		taken, err := side.passGate(others)
		if err != nil {
			return err
		}
		if len(others) < len(w.names) { // only the transaction sees its own events
			outcome = w.decideAndClaim()
			return nil
		}
		if err := w.batch.Decide(side, len(taken) > 0); err != nil {
			return err
		}
		outcome = w.claimFresh()
		return nil
	})
	if !errors.Is(err, errNoSpare) {
		return cmp.Or(err, outcome)
	}
	w.app.writing = true
	if err := w.batch.Route(latest{w.app}); err != nil {
		return err
	}
	return w.decideAndClaim()
}

// decideAndClaim looks for repeats in the transaction itself. It first takes the names that
// are free and removes them again. They stay locked, so looking for them locks no gap.
func (w *txAppend) decideAndClaim() error {
	all := maps.Clone(w.names)
	for n := range all {
		all[n] = 0
	}
	won, err := w.claim(all)
	if err != nil {
		return err
	}
	if err := w.release(won); err != nil {
		return err
	}
	if err := w.batch.Decide(latest{w.app}, len(won) < len(all)); err != nil {
		return err
	}
	return w.claimFresh()
}

// claimFresh numbers the events that are no repeats, and takes their names.
func (w *txAppend) claimFresh() error {
	w.written = true
	if err := w.app.number(w.batch); err != nil {
		return err
	}
	wanted := freshNames(w.batch)
	won, err := w.claim(wanted)
	if err != nil || len(won) == len(wanted) {
		return err
	}
	// An append that passes no gate came between.
	return cmp.Or(w.release(won), sqlstore.ErrContended)
}

// claim inserts the names that are free, and returns them.
func (w *txAppend) claim(wanted holders) (holders, error) {
	w.written = true
	w.claimed.add(wanted)
	inserted, err := w.app.insertIgnoring(names, wanted.rows())
	if err != nil || inserted == len(wanted) {
		return wanted, err
	}
	// Each of these rows exists and is locked by the insert, so this locks nothing more.
	won := w.app.lockHolders(wanted, w.app.shareLock())
	err = w.app.Flush()
	maps.DeleteFunc(won, func(n name, seq int64) bool { return seq != wanted[n] })
	return won, err
}

func (w *txAppend) release(won holders) error {
	w.app.Delete(names, won.keys())
	err := w.app.Flush()
	w.written = err != nil
	return err
}

// latest is the application's transaction, reading past its snapshot as only a query that
// locks can. Deliveries are read as they were, since a lock on them would hold up others.
type latest struct{ *session }

func (l latest) Select(q sqlstore.Query) {
	switch q.Index.Table {
	case sqlstore.Routings.Table, sqlstore.Tenants.Table, sqlstore.Endpoints.Table, sqlstore.Events.Table:
		l.selectLocking(q, l.shareLock()+" NOWAIT")
	default:
		l.session.Select(q)
	}
}
