package mysql

import (
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/outhook/outhook/store/internal/batch"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// pool is the connections to a database. It is the store's [sqlstore.Driver].
type pool struct {
	db *sql.DB
	// lent reports that db is the application's.
	lent bool
	server
	cluster
	// lastFull is the last call that found the disk full.
	lastFull atomic.Pointer[failure]

	// life ends with stop, and background then ends too.
	life       context.Context
	stop       context.CancelFunc
	background sync.WaitGroup
}

func newPool(db *sql.DB, lent bool) *pool {
	life, stop := context.WithCancel(context.Background())
	return &pool{db: db, lent: lent, life: life, stop: stop}
}

func (p *pool) close() error {
	p.stop()
	p.background.Wait()
	if p.lent {
		return nil
	}
	return p.db.Close()
}

// Read implements [sqlstore.Driver].
func (p *pool) Read(ctx context.Context, f func(sqlstore.Session) error) error {
	return p.call(ctx, func(c *session) error { return f(c) })
}

// Write implements [sqlstore.Driver].
func (p *pool) Write(ctx context.Context, f func(sqlstore.Tx) error) error {
	return p.call(ctx, func(c *session) error {
		c.begin()
		if err := f(c); err != nil {
			return err
		}
		c.commit()
		return nil
	})
}

// call runs f on a connection, and again for as long as it is contended. It holds
// no connection between tries.
func (p *pool) call(ctx context.Context, f func(*session) error) error {
	return sqlstore.Retry(ctx, contended, func() error { return p.callPrimary(ctx, p.db.Conn, f) })
}

// connect takes a connection from the pool.
type connect func(context.Context) (*sql.Conn, error)

// callPrimary works through the connections that a failover has left on a
// read-only server, until it has tried a new one.
func (p *pool) callPrimary(ctx context.Context, connect connect, f func(*session) error) error {
	err := p.callOnce(ctx, connect, f)
	if readOnly(err) {
		for left := p.db.Stats().Idle; left >= 0 && readOnly(err); left-- {
			err = p.callOnce(ctx, connect, f)
		}
	}
	if errors.Is(err, errSilent) {
		p.dropSilentConns()
	}
	p.noteIfFull(err)
	return err
}

// callOnce sends what f leaves queued, and rolls back a transaction that is left open.
func (p *pool) callOnce(ctx context.Context, connect connect, f func(*session) error) error {
	if p.life.Err() != nil {
		return batch.ErrClosed
	}
	conn, err := connect(ctx)
	if err != nil {
		return err
	}
	clean := false // and it stays so if f panics
	defer func() { release(conn, clean) }()

	c := &session{pool: p, ctx: ctx, to: conn, pipelined: p.multiStatements}
	if err = f(c); err == nil {
		err = c.Flush()
	}
	err = c.explainMissing(withCause(conn, err))
	clean = !readOnly(err) && c.rollBack() == nil
	if err != nil && ctx.Err() != nil && !errors.Is(err, ctx.Err()) {
		err = errors.Join(ctx.Err(), err)
	}
	return err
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
func (p *pool) dropSilentConns() {
	ctx, cancel := context.WithTimeout(p.life, 2*time.Second)
	defer cancel()
	var conns []*sql.Conn
	for range p.db.Stats().Idle {
		if conn, err := p.db.Conn(ctx); err == nil {
			conns = append(conns, conn)
		}
	}
	var pings sync.WaitGroup
	for _, conn := range conns {
		pings.Go(func() { release(conn, conn.PingContext(ctx) == nil) })
	}
	pings.Wait()
}
