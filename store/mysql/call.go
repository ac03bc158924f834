package mysql

import (
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"github.com/outhook/outhook/store/internal/batch"
)

// The servers' error numbers.
const (
	codeDuplicate    = 1062
	codeNoTable      = 1146
	codeLockTimeout  = 1205
	codeDeadlock     = 1213
	codeOptionForbid = 1290
	codeReadOnlyTx   = 1792
	codeReadOnlyMode = 1836
	codeLockRefused  = 3572
)

func hasCode(err error, codes ...uint16) bool {
	mysqlErr, ok := errors.AsType[*driver.MySQLError](err)
	return ok && slices.Contains(codes, mysqlErr.Number)
}

// errAgain has a call run again, because what it read has changed.
var errAgain = errors.New("mysql: the call must run again")

// contended reports a call that changed nothing, and that will work once another
// transaction has ended.
func contended(err error) bool {
	return errors.Is(err, errAgain) || hasCode(err, codeLockTimeout, codeDeadlock, codeLockRefused)
}

func readOnly(err error) bool {
	return errors.Is(err, errReadOnly) || hasCode(err, codeOptionForbid, codeReadOnlyTx, codeReadOnlyMode)
}

// call runs f on a connection of the pool, and again for as long as it is
// contended. It holds no connection between tries.
func (s *Store) call(ctx context.Context, f func(*session) error) error {
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := s.callPrimary(ctx, f)
		if !contended(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(rand.N(pause)):
		}
	}
}

// callPrimary works through the connections that a failover has left on a
// read-only server, until it has tried a new one.
func (s *Store) callPrimary(ctx context.Context, f func(*session) error) error {
	err := s.callOnce(ctx, f)
	if readOnly(err) {
		for left := s.db.Stats().Idle; left >= 0 && readOnly(err); left-- {
			err = s.callOnce(ctx, f)
		}
	}
	if errors.Is(err, errSilent) {
		s.dropSilentConns()
	}
	return err
}

// callOnce sends what f leaves queued. If f fails, its transaction is rolled back.
func (s *Store) callOnce(ctx context.Context, f func(*session) error) error {
	if s.life.Err() != nil {
		return batch.ErrClosed
	}
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	clean := false // and it stays so if f panics
	defer func() { release(conn, clean) }()

	c := &session{server: s.server, to: conn}
	if err = f(c); err == nil {
		err = c.send(ctx)
	}
	clean = err == nil || !readOnly(err) && c.rollBack(ctx) == nil
	if err != nil && ctx.Err() != nil && !errors.Is(err, ctx.Err()) {
		err = errors.Join(ctx.Err(), err)
	}
	return err
}

func (c *session) rollBack(ctx context.Context) error {
	if c.queued = nil; !c.begun {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	return c.send(ctx, stmt("ROLLBACK"), c.leave)
}

// release returns a connection to the pool, or closes it if it is not clean.
func release(conn *sql.Conn, clean bool) {
	if !clean {
		_ = conn.Raw(func(any) error { return sqldriver.ErrBadConn })
	}
	_ = conn.Close() // it fails only if the connection is closed already
}

// dropSilentConns pings all idle connections at once. When one has gone silent
// the others usually have too, and each would cost another call its wait.
func (s *Store) dropSilentConns() {
	ctx, cancel := context.WithTimeout(s.life, 2*time.Second)
	defer cancel()
	var conns []*sql.Conn
	for range s.db.Stats().Idle {
		if conn, err := s.db.Conn(ctx); err == nil {
			conns = append(conns, conn)
		}
	}
	var pings sync.WaitGroup
	for _, conn := range conns {
		pings.Go(func() { release(conn, conn.PingContext(ctx) == nil) })
	}
	pings.Wait()
}

// transact is call for work that is one transaction.
func (s *Store) transact(ctx context.Context, f func(*session) error) error {
	return s.call(ctx, func(c *session) error {
		c.begin()
		err := f(c)
		c.commit()
		return err
	})
}

// list runs one query.
func list[T any](ctx context.Context, s *Store, query statement, fields func(*T) []any) (rows []T, err error) {
	err = s.call(ctx, func(c *session) (err error) {
		rows, err = fetch(ctx, c, query, fields)
		return err
	})
	return rows, err
}

// fetch runs one query in a session.
func fetch[T any](ctx context.Context, c *session, query statement, fields func(*T) []any) (rows []T, err error) {
	err = c.send(ctx, collect(query, &rows, fields))
	return rows, err
}
