package mysql

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

const (
	// silence is how long the server may say nothing before its connection is
	// given up, on top of the time to send a statement at slowestLink bytes a second.
	silence     = 15 * time.Second
	slowestLink = 256 << 10
	// rollBackTimeout is how long a call that has failed tries to save its connection.
	rollBackTimeout = time.Second
	// maxPacket is the size at which a statement, or a run of them, is cut. One
	// row may be larger: the servers take 16 MiB or more.
	maxPacket = 1 << 20
	// valueOverhead is about what a value adds to a statement, besides its text.
	valueOverhead = 10
)

var errSilent = errors.New("mysql: the server has not answered for 15 seconds")

type statement = sqlstore.Statement

// executor is a connection, or the application's transaction.
type executor interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// session is one call's use of one connection. It is a [sqlstore.Tx].
type session struct {
	*pool
	ctx context.Context
	to  executor
	// pipelined lets statements share a round trip.
	pipelined bool
	// patient lifts the limit on silence, for work that may rightly take long.
	patient bool
	// prefix goes before each statement.
	prefix string

	queued []statement
	// failed is an error in what was to be queued.
	failed error
	// writing reports that the call needs a server that takes writes.
	writing bool
	// begun reports that the session may be in a transaction of the store's own, and
	// committing that the end of that is queued.
	begun, committing bool
	afterCommit       []sqlstore.Query
}

// anew returns a session on the same connection, with nothing queued.
func (c *session) anew(ctx context.Context) *session {
	return &session{pool: c.pool, ctx: ctx, to: c.to, pipelined: c.pipelined}
}

// Run implements [sqlstore.Session].
func (c *session) Run(s statement) { c.queued = append(c.queued, s) }

// send runs what is queued, and then one more statement.
func (c *session) send(s statement) error {
	c.Run(s)
	return c.Flush()
}

// begin starts a transaction, at READ COMMITTED.
func (c *session) begin() {
	c.begun = true
	c.writing = true
	c.queued = append(c.queued, c.enter...)
}

// AfterCommit implements [sqlstore.Tx].
func (c *session) AfterCommit(q sqlstore.Query) { c.afterCommit = append(c.afterCommit, q) }

func (c *session) commit() {
	c.committing = true
	c.queued = append(c.queued, statement{Text: "COMMIT"}, c.leave)
	for _, q := range c.afterCommit {
		c.Select(q)
	}
}

// rollBack ends the session's transaction, if it is in one.
func (c *session) rollBack() error {
	if !c.begun {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), rollBackTimeout)
	defer cancel()
	last := c.anew(ctx)
	last.Run(statement{Text: "ROLLBACK"})
	return last.send(c.leave)
}

// discard forgets what is queued.
func (c *session) discard() {
	c.queued = nil
	c.failed = nil
}

// Flush implements [sqlstore.Session].
func (c *session) Flush() error {
	err := c.failed
	for len(c.queued) > 0 && err == nil { // a row's function may queue more
		run := c.queued[:c.runLength(c.queued)]
		c.queued = c.queued[len(run):]
		err = c.roundTrip(run)
	}
	c.discard()
	if err == nil && c.committing {
		c.begun = false
	}
	return err
}

// runLength says how many of the statements can share a round trip.
func (c *session) runLength(statements []statement) int {
	if !c.pipelined {
		return 1
	}
	size := 0
	for i, s := range statements {
		size += len(s.Text) + sizeOf(s.Args)
		if i > 0 && size > maxPacket {
			return i
		}
	}
	return len(statements)
}

// sizeOf estimates the bytes of some values before they are escaped, which at worst
// doubles them.
func sizeOf(values []any) (size int) {
	for _, value := range values {
		switch v := value.(type) {
		case string:
			size += len(v)
		case []byte:
			size += len(v)
		}
		size += valueOverhead
	}
	return size
}

func (c *session) roundTrip(run []statement) error {
	all := sqlstore.Join("; ", run...)
	if c.patient {
		return c.exchange(c.ctx, all, run, func() {})
	}
	ctx, giveUp := context.WithCancelCause(c.ctx)
	defer giveUp(nil)
	limit := silence + time.Duration(sizeOf(all.Args))*time.Second/slowestLink
	timer := time.AfterFunc(limit, func() { giveUp(errSilent) })
	defer timer.Stop()
	err := c.exchange(ctx, all, run, func() { timer.Reset(2 * silence) })
	if err != nil && errors.Is(context.Cause(ctx), errSilent) {
		return errSilent
	}
	return err
}

func (c *session) spell(s statement) string { return c.prefix + c.database.qualify(s.Text) }

// exchange sends a run as one text, and hands each set of rows to its statement.
// Statements without a function give no set.
func (c *session) exchange(ctx context.Context, all statement, run []statement, heard func()) (err error) {
	text := c.spell(all)
	if !slices.ContainsFunc(run, func(s statement) bool { return s.Row != nil }) {
		_, err := c.to.ExecContext(ctx, text, all.Args...)
		return err
	}
	rows, err := c.to.QueryContext(ctx, text, all.Args...)
	if err != nil {
		return err
	}
	defer func() {
		if closeErr := rows.Close(); err == nil { // it reads the answers of the last statements
			err = closeErr
		}
	}()
	for _, s := range run {
		if s.Row == nil {
			continue
		}
		err := sqlstore.EachRow(rows, func(row sqlstore.Row) {
			heard()
			s.Row(row)
		})
		if err != nil {
			return err
		}
		if !rows.NextResultSet() {
			break
		}
	}
	return rows.Err()
}
