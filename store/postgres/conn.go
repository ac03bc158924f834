package postgres

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/outhook/outhook/store/internal/batch"
	"github.com/outhook/outhook/store/internal/migrate"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// PostgreSQL's codes for the errors that the store acts on.
const (
	uniqueViolation       = "23505"
	readOnlyTransaction   = "25006"
	serializationFailure  = "40001"
	deadlockDetected      = "40P01"
	insufficientPrivilege = "42501"
	undefinedTable        = "42P01"
	diskFull              = "53100"
	lockNotAvailable      = "55P03"
	queryCanceled         = "57014"
)

// codedError is an error of the server, from pgx or from lib/pq.
type codedError interface {
	error
	SQLState() string
}

func hasCode(err error, codes ...string) bool {
	coded, ok := errors.AsType[codedError](err)
	return ok && slices.Contains(codes, coded.SQLState())
}

var (
	begin  = stmt("BEGIN ISOLATION LEVEL READ COMMITTED")
	commit = stmt("COMMIT")
)

// transactionSettings follows each BEGIN of the store's own.
//
// A queue is empty at one vacuum and huge a second later, so it rules out the plans
// that would only suit a small table. It also makes the commit durable, bounds how
// long a frozen node can hold its locks, and tags the transaction with an advisory
// lock, by which any node can recognise it in pg_locks.
const transactionSettings = `SELECT current_setting('transaction_read_only'), concat(
	pg_advisory_xact_lock_shared(` + callLocks + `, ?::int),
	set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
	set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true),
	set_config('enable_sort', 'off', true), set_config('enable_incremental_sort', 'off', true),
	set_config('jit', 'off', true), set_config('plan_cache_mode', 'force_generic_plan', true),
	set_config('idle_in_transaction_session_timeout', '5s', true),
	CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END)`

// call is one use of a connection of a pool.
type call struct {
	db   *database
	conn *pgxpool.Conn
	// tag tells this call's transactions from all others in pg_locks.
	tag      int32
	readOnly bool
	// rows counts the rows received, as a sign of life.
	rows atomic.Int64
}

// Read implements [sqlstore.Driver].
func (db *database) Read(ctx context.Context, f func(sqlstore.Session) error) error {
	return db.withCall(ctx, db.pool, func(c *call) error {
		s := c.reader(ctx)
		if err := f(s); err != nil {
			return err
		}
		return s.Flush()
	})
}

// Write implements [sqlstore.Driver].
func (db *database) Write(ctx context.Context, f func(sqlstore.Tx) error) error {
	return db.withCall(ctx, db.pool, func(c *call) error {
		tx := c.begin(ctx)
		if err := f(writeTx{tx}); err != nil {
			return err
		}
		if len(tx.afterCommit) == 0 {
			return tx.exec(commit)
		}
		tx.Run(commit)
		return tx.exec(c.transaction(tx.afterCommit)...)
	})
}

// reader returns a session each of whose round trips is a transaction.
func (c *call) reader(ctx context.Context) *session {
	return &session{ctx: ctx, schema: c.db.schema, send: func(ctx context.Context, statements []sqlstore.Statement) error {
		return c.send(ctx, c.transaction(statements))
	}}
}

// begin returns a session that has the start of a transaction queued.
func (c *call) begin(ctx context.Context) *session {
	return &session{ctx: ctx, schema: c.db.schema, send: c.send, queued: c.opening()}
}

func (c *call) opening() []sqlstore.Statement {
	return []sqlstore.Statement{begin, stmt(transactionSettings, int64(c.tag)).Each(func(r sqlstore.Row) {
		c.readOnly = r.Text() == "on"
		c.db.health.readOnly.Store(c.readOnly)
		if !c.readOnly {
			c.db.health.sawPrimary.Store(true)
		}
	})}
}

func (c *call) transaction(statements []sqlstore.Statement) []sqlstore.Statement {
	return slices.Concat(c.opening(), statements, []sqlstore.Statement{commit})
}

// withCall runs f on a connection, and rolls back a transaction that f leaves open.
func (db *database) withCall(ctx context.Context, pool *pgxpool.Pool, f func(*call) error) error {
	err := db.call(ctx, pool, f)
	switch {
	case err == nil:
	case hasCode(err, undefinedTable):
		return migrate.Explain(ctx, db.aside(), err)
	case hasCode(err, diskFull):
		db.health.full.Store(true)
	case ctx.Err() != nil && !errors.Is(err, ctx.Err()):
		return errors.Join(ctx.Err(), err)
	}
	return err
}

func (db *database) call(ctx context.Context, pool *pgxpool.Pool, f func(*call) error) error {
	if db.life.Err() != nil {
		return batch.ErrClosed
	}
	conn, err := db.acquire(ctx, pool)
	if err != nil {
		return err
	}
	defer conn.Release()
	c := &call{db: db, conn: conn, tag: rand.Int32()}
	err = f(c)
	if pg := conn.Conn().PgConn(); !pg.IsClosed() && pg.TxStatus() != 'I' {
		cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_, _ = conn.Exec(cleanup, "ROLLBACK") // if it fails, Release closes the connection
	}
	// A store that has only ever seen a standby may be there on purpose, to read.
	if hasCode(err, readOnlyTransaction) || (c.readOnly && db.health.sawPrimary.Load()) {
		db.reconnect()
	}
	return err
}

// send is the call's [sender].
func (c *call) send(ctx context.Context, statements []sqlstore.Statement) error {
	for i, statement := range statements {
		if statement.Row != nil {
			statements[i].Row = func(r sqlstore.Row) {
				c.rows.Add(1)
				statement.Row(r)
			}
		}
	}
	return c.unlessSilent(func() error { return c.db.schema.pgxSender(c.conn)(ctx, statements) })
}
