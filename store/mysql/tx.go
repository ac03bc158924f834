package mysql

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/outhook/outhook/store"
)

// Tx returns an appender that writes in tx, which may be any transaction on the
// store's server. It takes no lock that delivery needs, so tx may stay open.
//
// That holds up to REPEATABLE READ, the servers' default. At SERIALIZABLE every
// read takes locks, and the tenant's deliveries wait until tx ends.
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
	c := &session{server: a.store.server, to: a.tx, patient: true}
	c.pipelined = false // the transaction may come from any pool
	if c.vitess {
		c.queue(requireAtomicCommit())
	}
	in, err := prepare(ctx, c, itemsOf(req))
	if err != nil {
		return store.AppendResult{}, err
	}
	for stored := false; !stored; {
		in.decide(c.now)
		if err := firstError(in.items); err != nil {
			return store.AppendResult{}, err
		}
		if stored, err = in.insertAtSavepoint(ctx, c); err != nil {
			return store.AppendResult{}, err
		}
	}
	return resultOf(in.items), nil
}

// insertAtSavepoint leaves nothing behind unless it stores all the fresh events.
func (in *insertion) insertAtSavepoint(ctx context.Context, c *session) (stored bool, err error) {
	if len(in.fresh) == 0 {
		return true, nil
	}
	if err := c.send(ctx, stmt("SAVEPOINT outhook_append")); err != nil {
		return false, err
	}
	if stored, err = in.insertUnlessTaken(ctx, c); err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
		defer cancel()
		// This fails only if the whole transaction is gone, as after a deadlock.
		_ = c.send(ctx, stmt("ROLLBACK TO outhook_append"))
	}
	return stored, err
}

// insertUnlessTaken reports false if a name was taken after the transaction's
// snapshot. It has then learnt by whom, and deleted what it had written: above
// READ COMMITTED, rolling an insert back would lock the gap that it leaves.
func (in *insertion) insertUnlessTaken(ctx context.Context, c *session) (bool, error) {
	if err := in.insertEvents(ctx, c); err != nil {
		return false, err
	}
	var won int64
	writes := in.claimed.write("INSERT IGNORE")
	for i := range writes {
		writes[i].result = func(result sql.Result) error {
			n, err := result.RowsAffected()
			won += n
			return err
		}
	}
	if err := c.send(ctx, writes...); err != nil {
		return false, err
	}
	if won == int64(len(in.claimed)) {
		return true, c.send(ctx, in.dependents()...)
	}

	// Only a locking read sees past the snapshot. Each of these rows exists and is
	// locked by the insert already, so this locks nothing more.
	holders := firsts{}
	if err := c.send(ctx, holders.read(in.claimed.names(), "LOCK IN SHARE MODE")...); err != nil {
		return false, err
	}
	var own []store.Key
	for name, holder := range holders {
		if holder.Seq == in.claimed[name].Seq {
			own = append(own, name)
		} else {
			in.taken[name] = holder
		}
	}
	if len(own) == len(holders) {
		return false, errors.New("mysql: an event's id or idempotency key was neither stored nor found")
	}
	c.queue(c.deleteNames(own)...)
	events := column(in.fresh, func(item *appendItem) ref { return ref{item.event.Tenant, item.event.Seq} })
	return false, c.send(ctx, c.deleteRefs("outhook_events", "PRIMARY", "seq", events)...)
}
