package postgres

import (
	"context"
	"database/sql"
	"errors"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/migrate"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// Tx returns an appender that writes in tx, which may be any transaction on the
// store's database. It takes no lock that delivery needs, so tx may stay open.
//
// At every isolation level it sees the endpoints and events that were committed
// before the call, and a repeated key leaves tx usable.
func (s *Store) Tx(tx pgx.Tx) store.Appender {
	if tx == nil {
		return txAppender{}
	}
	return txAppender{s, s.db.schema.pgxSender(tx)}
}

// SQLTx is [Store.Tx] for a database/sql transaction.
func (s *Store) SQLTx(tx *sql.Tx) store.Appender {
	if tx == nil {
		return txAppender{}
	}
	return txAppender{s, s.db.schema.sqlSender(tx)}
}

type txAppender struct {
	store *Store
	send  sender
}

func (a txAppender) Append(ctx context.Context, req store.AppendRequest) (store.AppendResult, error) {
	if a.send == nil {
		return store.AppendResult{}, errors.New("postgres: the transaction is nil")
	}
	if err := ctx.Err(); err != nil || len(req.Events) == 0 {
		return store.AppendResult{}, err
	}
	db := a.store.db
	t := txAppend{db: db, batch: a.store.shared.NewBatch(req), tx: &session{ctx: ctx, schema: db.schema, send: a.send}}
	err := t.run(ctx)
	if hasCode(err, undefinedTable) {
		err = migrate.Explain(ctx, db.aside(), err)
	}
	if err != nil {
		return store.AppendResult{}, err
	}
	return t.batch.Result(), nil
}

// txAppend is one append in an application's transaction.
type txAppend struct {
	db      *database
	batch   *sqlstore.Batch
	tx      *session
	numbers numbers
	// snapshot reports a transaction that does not see what is committed after its start.
	snapshot bool
}

var errNameTaken = errors.New("postgres: an event's id or idempotency key is taken")

// maxClashes bounds the tries after errors, which may be about the transaction as a whole.
const maxClashes = 3

func (t *txAppend) run(ctx context.Context) error {
	if err := t.route(ctx); err != nil {
		return err
	}
	clashes := 0
	for look := false; ; look = true {
		if err := t.batch.Decide(t.latestEvents(ctx), look); err != nil {
			return err
		}
		err := t.insert()
		if hasCode(err, serializationFailure, deadlockDetected) && t.undoable() && clashes < maxClashes {
			clashes++
		} else if !errors.Is(err, errNameTaken) {
			return err
		}
		if err := t.undo(); err != nil {
			return err
		}
	}
}

var release = stmt("RELEASE outhook_append")

// undo takes two round trips, since nothing else can be prepared until the rollback has run.
func (t *txAppend) undo() error {
	if !t.undoable() {
		return nil
	}
	if err := t.tx.exec(stmt("ROLLBACK TO outhook_append")); err != nil {
		return err
	}
	return t.tx.exec(release)
}

// undoable reports that the inserts need a savepoint. A single event that finds its name
// taken inserts nothing, but that is an error if the snapshot cannot see the other event.
func (t *txAppend) undoable() bool { return t.snapshot || len(t.batch.Items()) > 1 }

// insert returns errNameTaken if an event turns out to be a repeat.
func (t *txAppend) insert() error {
	parts := t.batch.Parts()
	if len(parts) == 0 {
		return nil
	}
	if err := t.numbers.assign(t.tx, t.batch, parts); err != nil {
		return err
	}
	if t.undoable() {
		t.tx.Run(stmt("SAVEPOINT outhook_append"))
	}
	for _, part := range parts {
		var whole bool
		if err := t.tx.exec(insertUnlessTaken(t.batch, part).Each(func(r sqlstore.Row) { whole = r.Int() == 1 })); err != nil {
			return err
		}
		if !whole {
			return errNameTaken
		}
	}
	if t.undoable() {
		return t.tx.exec(release)
	}
	return nil
}

// insertUnlessTaken skips an event whose name is taken, since a unique violation would
// abort the transaction. It inserts the part's other rows, and selects 1, if it skips none.
func insertUnlessTaken(b *sqlstore.Batch, part []*sqlstore.Item) sqlstore.Statement {
	rest := &session{}
	rest.Insert(sqlstore.Deliveries, sqlstore.DeliveryRows(part))
	b.InsertRest(rest, part)
	steps := []sqlstore.Statement{
		stmt("events AS (? ON CONFLICT DO NOTHING RETURNING 1)", insertStatement(sqlstore.Events, sqlstore.EventRows(part))),
		stmt("inserted AS (SELECT count(*) = ? AS whole FROM events)", int64(len(part))),
	}
	for i, insert := range rest.queued {
		steps = append(steps, stmt("rest"+strconv.Itoa(i)+" AS (? WHERE (SELECT whole FROM inserted))", insert))
	}
	return stmt("WITH ? SELECT whole::int FROM inserted", sqlstore.Join(", ", steps...))
}
