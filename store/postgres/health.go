package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// defaultPatience is how long either end of a connection may be silent, in
	// the middle of a round trip, before the other end is asked about it.
	defaultPatience = 10 * time.Second
	// reconnectEvery spaces out the renewals of the pool while a fault lasts.
	reconnectEvery = time.Second
	// evictEvery spaces out the searches for stalled transactions.
	evictEvery = 2 * time.Second
)

var (
	errReadOnly   = errors.New("postgres: the database is read-only: it is a standby, or default_transaction_read_only is on")
	errNotGranted = errors.New("postgres: the role may not store events: it needs INSERT on the tables and USAGE on the sequences")
	errSilent     = errors.New("postgres: the connection to the database went silent, and was closed")
)

// connHealth is what the store knows about its connections.
type connHealth struct {
	patience time.Duration
	// sawPrimary reports that some connection could write.
	sawPrimary atomic.Bool
	// blocked is signalled by a call that finds a lock taken.
	blocked chan struct{}

	mu          sync.Mutex
	reconnected time.Time
}

// Ping implements [store.Pinger]. It fails on a standby, and for a role that
// may not store events.
func (s *Store) Ping(ctx context.Context) error {
	var granted bool
	readOnly, err := s.withPrimary(ctx, func(send sender) error {
		return send(ctx, fixedPlans, stmt(`SELECT has_table_privilege($1::text, 'INSERT') AND has_sequence_privilege($2::text, 'USAGE, UPDATE')
			FROM {schema}outhook_store`, s.schema.qualify("{schema}outhook_events"), s.schema.qualify("{schema}outhook_event_seq")).into(&granted))
	})
	switch {
	case err != nil:
		return err
	case readOnly:
		return errReadOnly
	case !granted:
		return errNotGranted
	}
	return nil
}

// reconnect replaces the pool's connections: the idle ones now, and the others
// when they are released. What befell one has usually befallen them all, and the
// address may lead to another server by now.
func (s *Store) reconnect() {
	s.health.mu.Lock()
	defer s.health.mu.Unlock()
	if time.Since(s.health.reconnected) >= reconnectEvery {
		s.health.reconnected = time.Now()
		s.pool.Reset()
	}
}

// acquire takes a connection from the pool. The pool pings one that was idle,
// and would wait for a silent one as long as ctx lasts. So acquire starts again
// now and then; a wait beside idle connections can only have been such a ping.
func (s *Store) acquire(ctx context.Context) (*pgxpool.Conn, error) {
	for ctx.Err() == nil {
		attempt, cancel := context.WithTimeout(ctx, s.health.patience/4)
		conn, err := s.pool.Acquire(attempt)
		late := attempt.Err() != nil
		cancel()
		if err == nil || !late {
			return conn, err
		}
		if ctx.Err() == nil && s.pool.Stat().IdleConns() > 0 {
			s.reconnect()
		}
	}
	return nil, ctx.Err()
}

// unlessSilent runs a round trip, and ends it if the connection goes silent. A
// deadline could not tell that from a long query or a wait for a lock, so when
// nothing has arrived for a while it asks the server, on a new connection.
func (c *call) unlessSilent(roundTrip func() error) error {
	s, pg := c.store, c.conn.Conn().PgConn()
	socket, pid := pg.Conn(), pg.PID()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	rows := c.rows.Load()
	silent := make(chan bool, 1)
	watchdog := time.AfterFunc(s.health.patience, func() {
		defer close(silent)
		for ; ctx.Err() == nil; sleep(ctx, s.health.patience) {
			if c.rows.Load() == rows && !s.serverIsWorking(ctx, pid, c.tag) {
				sleep(ctx, s.health.patience/10) // The answer may be on its way.
				if ctx.Err() == nil && c.rows.Load() == rows {
					silent <- true
					s.reconnect()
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
func (s *Store) serverIsWorking(ctx context.Context, pid uint32, tag int32) (working bool) {
	signal(s.health.blocked)
	ctx, cancel := context.WithTimeout(ctx, defaultPatience/2)
	defer cancel()
	err := s.withNewConn(ctx, func(conn *pgx.Conn) error {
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
func (s *Store) withNewConn(ctx context.Context, f func(*pgx.Conn) error) error {
	config := s.pool.Config()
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
func (s *Store) evictStalled(ctx context.Context) {
	const evict = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE datname = current_database() AND usename = session_user AND wait_event_type = 'Client'
		AND query_start < now() - $1::bigint * interval '1 millisecond'
		AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND classid = ` + callLocks + `)
		AND (backend_xid IS NOT NULL OR pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND mode = 'ExclusiveLock'))`
	ctx, cancel := context.WithTimeout(ctx, defaultPatience/2)
	defer cancel()
	// An error is left to the next call that is blocked, which asks again.
	patience := s.health.patience.Milliseconds()
	if s.pool.Stat().IdleConns() > 0 {
		_ = s.withConn(ctx, func(send sender) error { return send(ctx, stmt(evict, patience)) })
		return
	}
	_ = s.withNewConn(ctx, func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, evict, pgx.QueryExecModeExec, patience)
		return err
	})
}
