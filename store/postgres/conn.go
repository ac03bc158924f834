package postgres

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/outhook/outhook/store/internal/batch"
)

// PostgreSQL's codes for the errors that the store acts on.
const (
	readOnlyTransaction   = "25006"
	deadlockDetected      = "40P01"
	insufficientPrivilege = "42501"
	lockNotAvailable      = "55P03"
)

func hasCode(err error, codes ...string) bool {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains(codes, pgErr.Code)
}

// call is one use of a connection of the pool.
type call struct {
	store *Store
	conn  *pgxpool.Conn
	// tag tells this call's transactions from all others in pg_locks.
	tag      int32
	readOnly bool
	// rows counts the rows received, as a sign of life.
	rows atomic.Int64
}

// withConn runs f on a connection of the pool. F sends begin and commit itself,
// along with other statements; a transaction that it leaves open is rolled back.
func (s *Store) withConn(ctx context.Context, f func(sender) error) error {
	return s.withCall(ctx, func(c *call) error { return f(c.send) })
}

// withPrimary is withConn for a call that only reads, but whose answer would
// mislead if it came from a server that is no longer the primary.
func (s *Store) withPrimary(ctx context.Context, f func(sender) error) (readOnly bool, err error) {
	err = s.withCall(ctx, func(c *call) error {
		err := f(c.send)
		if readOnly = c.readOnly; readOnly {
			s.reconnect()
		}
		return err
	})
	return readOnly, err
}

func (s *Store) withCall(ctx context.Context, f func(*call) error) error {
	if s.life.Err() != nil {
		return batch.ErrClosed
	}
	conn, err := s.acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	c := &call{store: s, conn: conn, tag: rand.Int32()}
	err = f(c)
	if pg := conn.Conn().PgConn(); !pg.IsClosed() && pg.TxStatus() != 'I' {
		cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_, _ = conn.Exec(cleanup, "ROLLBACK") // if it fails, Release closes the connection
	}
	// A store that has only ever seen a standby may be there on purpose, to read.
	if hasCode(err, readOnlyTransaction) || (c.readOnly && s.health.sawPrimary.Load()) {
		s.reconnect()
	}
	if err != nil && ctx.Err() != nil && !errors.Is(err, ctx.Err()) {
		err = errors.Join(ctx.Err(), err)
	}
	return err
}

// send is the call's [sender].
func (c *call) send(ctx context.Context, statements ...statement) error {
	statements = slices.Clone(statements)
	for i, st := range statements {
		if st.tagged {
			st.args, st.row = []any{c.tag}, c.scanReadOnly
		}
		if row := st.row; row != nil {
			st.row = func(r scanner) error {
				c.rows.Add(1)
				return row(r)
			}
		}
		statements[i] = st
	}
	return c.unlessSilent(func() error { return c.store.sender(c.conn)(ctx, statements...) })
}

func (c *call) scanReadOnly(row scanner) error {
	err := row.Scan(&c.readOnly, nil)
	if err == nil && !c.readOnly {
		c.store.health.sawPrimary.Store(true)
	}
	return err
}

// transact runs statements as one transaction, in one round trip.
func (s *Store) transact(ctx context.Context, settings statement, statements ...statement) error {
	return s.withConn(ctx, func(send sender) error { return send(ctx, transaction(settings, statements...)...) })
}

func transaction(settings statement, statements ...statement) []statement {
	return slices.Concat([]statement{begin, settings}, statements, []statement{commit})
}
