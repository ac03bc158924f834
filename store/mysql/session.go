package mysql

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"
)

const (
	// silence is how long the server may say nothing before its connection is
	// given up, on top of the time to send a statement at slowestLink bytes a second.
	silence     = 15 * time.Second
	slowestLink = 256 << 10
)

var errSilent = errors.New("mysql: the server has not answered for 15 seconds")

// executor is a connection, or the application's transaction.
type executor interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// session is one call's use of one connection.
type session struct {
	server
	to executor
	// patient lifts the limit on silence, for work that may rightly take long.
	patient bool
	// queued go out ahead of the next statement that is sent.
	queued []statement
	// begun reports that the session may be in a transaction.
	begun bool

	// now and step are set by readClock. Step separates AUTO_INCREMENT numbers.
	now  time.Time
	step int64
}

// queue holds statements back, to share a round trip with later ones.
func (c *session) queue(statements ...statement) { c.queued = append(c.queued, statements...) }

// begin starts a transaction, at READ COMMITTED.
func (c *session) begin() {
	c.begun = true
	c.queue(c.enter...)
	c.queue(stmt("START TRANSACTION"))
}

func (c *session) commit() { c.queue(stmt("COMMIT"), c.leave) }

// send runs the queued statements and then these, in order, until one fails.
func (c *session) send(ctx context.Context, statements ...statement) error {
	statements, c.queued = append(c.queued, statements...), nil
	for len(statements) > 0 {
		n := c.runLength(statements)
		if err := c.roundTrip(ctx, statements[:n]); err != nil {
			return err
		}
		statements = statements[n:]
	}
	return nil
}

// runLength says how many of the statements can share a round trip. The driver
// gives either the rows of them all or the result of the last.
func (c *session) runLength(statements []statement) int {
	if !c.pipelined {
		return 1
	}
	size, rows := 0, false
	for i, st := range statements {
		if size += st.size(); i > 0 && (size > maxPacket || rows && st.result != nil) {
			return i
		}
		if st.result != nil {
			return i + 1
		}
		rows = rows || st.row != nil
	}
	return len(statements)
}

func (c *session) roundTrip(ctx context.Context, run []statement) (err error) {
	all := join(run, "; ")
	heard := func() {}
	if !c.patient {
		watched, giveUp := context.WithCancelCause(ctx)
		limit := silence + time.Duration(all.size())*time.Second/slowestLink
		timer := time.AfterFunc(limit, func() { giveUp(errSilent) })
		defer func() {
			if timer.Stop(); err != nil && errors.Is(context.Cause(watched), errSilent) {
				err = errSilent
			}
			giveUp(nil)
		}()
		ctx, heard = watched, func() { timer.Reset(2 * silence) }
	}

	text := c.database.qualify(all.sql)
	if slices.ContainsFunc(run, func(st statement) bool { return st.row != nil }) {
		return c.query(ctx, text, all.args, run, heard)
	}
	result, err := c.to.ExecContext(ctx, text, all.args...)
	if use := run[len(run)-1].result; err == nil && use != nil {
		return use(result)
	}
	return err
}

// query hands each set of rows to its statement. Others give no set.
func (c *session) query(ctx context.Context, text string, args []any, run []statement, heard func()) (err error) {
	rows, err := c.to.QueryContext(ctx, text, args...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	for _, st := range run {
		if st.row == nil {
			continue
		}
		for rows.Next() {
			if err := st.row(rows); err != nil {
				return err
			}
			heard()
		}
		if !rows.NextResultSet() {
			break
		}
	}
	return rows.Err()
}
