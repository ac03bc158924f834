package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

const (
	// defaultPatience is how long either end of a connection may be silent, in
	// the middle of a round trip, before the other end is asked about it.
	defaultPatience = 10 * time.Second
	// reconnectEvery spaces out the renewals of the pool while a fault lasts.
	reconnectEvery = time.Second
	// evictEvery spaces out the searches for stalled transactions.
	evictEvery = 2 * time.Second
	// fullDiskProbe is the size of the event with which Ping tries a disk that was full.
	fullDiskProbe = 256 << 10
)

var (
	errReadOnly = errors.New("postgres: the database is read-only: it is a standby, or default_transaction_read_only is on")
	errSilent   = errors.New("postgres: the connection to the database went silent, and was closed")
)

// connHealth is what the store knows about its connections.
type connHealth struct {
	patience time.Duration
	// sawPrimary reports that some connection could write, and readOnly that the last could not.
	sawPrimary, readOnly atomic.Bool
	// full reports that a write has found the disk full, and no Ping has found room since.
	full atomic.Bool
	// blocked is signalled by a call that finds a lock taken.
	blocked chan struct{}

	mu          sync.Mutex
	reconnected time.Time
}

// Ping implements [store.Pinger]. It stores an event and rolls that back, so it fails on
// a standby, for a role that lacks a grant, and when the table has no room.
func (s *Store) Ping(ctx context.Context) error {
	probe := store.Event{ID: "ping-" + rand.Text()}
	wasFull := s.db.health.full.Load()
	if wasFull { // A small row might still fit in a page that the table has.
		probe.Payload = make([]byte, fullDiskProbe)
		_, _ = rand.Read(probe.Payload) // never fails
	}
	b := s.shared.NewBatch(store.AppendRequest{
		Events: []store.Event{probe},
		Route:  func(int, store.Routing) ([]store.Delivery, error) { return nil, nil },
	})
	err := s.db.withCall(ctx, s.db.pool, func(c *call) error {
		tx, err := c.append(ctx, b)
		if err != nil {
			return err
		}
		for _, index := range []*sqlstore.Index{sqlstore.Labels, sqlstore.Deliveries, sqlstore.Queue, sqlstore.Marks, sqlstore.Outcomes, sqlstore.Unsent} {
			tx.Run(stmt("INSERT INTO {db}" + index.Table + " (tenant) SELECT '' WHERE false"))
		}
		return tx.exec(stmt("ROLLBACK"))
	})
	switch {
	case hasCode(err, readOnlyTransaction):
		return errReadOnly
	case hasCode(err, insufficientPrivilege):
		return fmt.Errorf("postgres: the role may not store events; give it the grants in the store's README: %w", err)
	case err == nil && wasFull:
		s.db.health.full.Store(false)
	}
	return err
}

// Ready implements [store.Store]. Its answer would mislead if it came from a server that
// is no longer the primary, so the store then looks for the primary again.
func (s *Store) Ready(ctx context.Context, q store.ReadyQuery) (store.ReadyResult, error) {
	result, err := s.shared.Ready(ctx, q)
	if s.db.health.readOnly.Load() {
		s.db.reconnect()
	}
	return result, err
}

// Update implements [store.Store].
func (s *Store) Update(ctx context.Context, req store.UpdateRequest) (store.UpdateResult, error) {
	apply := req.Apply
	req.Apply = func(now time.Time, views []store.View) ([]store.Change, error) {
		if len(views) < len(req.Targets) { // Whoever has the other endpoints may be frozen.
			signal(s.db.health.blocked)
		}
		return apply(now, views)
	}
	signal(s.db.visited)
	return s.shared.Update(ctx, req)
}

// reconnect replaces the pool's connections: the idle ones now, and the others
// when they are released. What befell one has usually befallen them all, and the
// address may lead to another server by now.
func (db *database) reconnect() {
	db.health.mu.Lock()
	defer db.health.mu.Unlock()
	if time.Since(db.health.reconnected) >= reconnectEvery {
		db.health.reconnected = time.Now()
		db.pool.Reset()
		db.sidePool.Reset()
	}
}

// acquire takes a connection from the pool. The pool pings one that was idle,
// and would wait for a silent one as long as ctx lasts. So acquire starts again
// now and then; a wait beside idle connections can only have been such a ping.
func (db *database) acquire(ctx context.Context, pool *pgxpool.Pool) (*pgxpool.Conn, error) {
	for ctx.Err() == nil {
		attempt, cancel := context.WithTimeout(ctx, db.health.patience/4)
		conn, err := pool.Acquire(attempt)
		late := attempt.Err() != nil
		cancel()
		if err == nil || !late {
			return conn, err
		}
		if ctx.Err() == nil && pool.Stat().IdleConns() > 0 {
			db.reconnect()
		}
	}
	return nil, ctx.Err()
}

// unlessSilent runs a round trip, and ends it if the connection goes silent. A
// deadline could not tell that from a long query or a wait for a lock, so when
// nothing has arrived for a while it asks the server, on a new connection.
func (c *call) unlessSilent(roundTrip func() error) error {
	db, pg := c.db, c.conn.Conn().PgConn()
	socket, pid := pg.Conn(), pg.PID()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	rows := c.rows.Load()
	silent := make(chan bool, 1)
	watchdog := time.AfterFunc(db.health.patience, func() {
		defer close(silent)
		for ; ctx.Err() == nil; sleep(ctx, db.health.patience) {
			if c.rows.Load() == rows && !db.serverIsWorking(ctx, pid, c.tag) {
				sleep(ctx, db.health.patience/10) // The answer may be on its way.
				if ctx.Err() == nil && c.rows.Load() == rows {
					silent <- true
					db.reconnect()
					_ = socket.Close() // This ends the round trip.
					return
				}
			}
			rows = c.rows.Load()
		}
	})
	defer watchdog.Stop()
	err := roundTrip()
	if cancel(); !watchdog.Stop() && <-silent && err != nil {
		return fmt.Errorf("%w: %w", errSilent, err)
	}
	return err
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// serverIsWorking reports whether the server has a session for a call, and is
// not waiting for the client. Behind a pooler the process id is made up, and
// only the tag finds the session.
func (db *database) serverIsWorking(ctx context.Context, pid uint32, tag int32) (working bool) {
	signal(db.health.blocked)
	ctx, cancel := context.WithTimeout(ctx, defaultPatience/2)
	defer cancel()
	err := db.withNewConn(ctx, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_stat_activity
			WHERE datname = current_database() AND pid <> pg_backend_pid() AND wait_event_type IS DISTINCT FROM 'Client'
			AND (pid = $1::bigint OR pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND classid = `+callLocks+` AND objid = $2::bigint::oid)))`,
			pgx.QueryExecModeExec, int64(pid), int64(tag)).Scan(&working)
	})
	// A server that refuses, as for too many connections, is at least there.
	_, refused := errors.AsType[*pgconn.PgError](err)
	return working || refused
}

// withNewConn runs f on a connection that is made like the pool's, but takes no
// place in it.
func (db *database) withNewConn(ctx context.Context, f func(*pgx.Conn) error) error {
	config := db.pool.Config()
	if config.BeforeConnect != nil {
		if err := config.BeforeConnect(ctx, config.ConnConfig); err != nil {
			return err
		}
	}
	conn, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }() // closes the socket whatever it returns
	if config.AfterConnect != nil {
		if err := config.AfterConnect(ctx, conn); err != nil {
			return err
		}
	}
	return f(conn)
}

// evictStalled ends the sessions in which a store's own transaction holds locks
// and has long been waiting for its node. The server's idle timeout only runs
// between round trips, so it never ends one whose node went silent during one.
//
// The tag keeps this from ever ending a transaction of the application. If the
// pool has no idle connection, all may be waiting for those locks, so it makes one.
func (db *database) evictStalled(ctx context.Context) {
	const evict = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE datname = current_database() AND usename = session_user AND wait_event_type = 'Client'
		AND query_start < now() - $1::bigint * interval '1 millisecond'
		AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND classid = ` + callLocks + `)
		AND (backend_xid IS NOT NULL OR pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND mode = 'ExclusiveLock'))`
	ctx, cancel := context.WithTimeout(ctx, defaultPatience/2)
	defer cancel()
	run := func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, evict, pgx.QueryExecModeExec, db.health.patience.Milliseconds())
		return err
	}
	// An error is left to the next call that is blocked, which asks again.
	if db.pool.Stat().IdleConns() > 0 {
		_ = db.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error { return run(conn.Conn()) })
	} else {
		_ = db.withNewConn(ctx, run)
	}
}
