package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

// Above READ COMMITTED, an application's transaction reads from a snapshot, which may be
// older than the call. A row's xmax still shows whether it has been replaced or deleted
// since. Where that may be so, the store reads on a side connection instead.

const (
	sideConns = 2
	// sideWait bounds a read on the side. Behind a pooler, the transactions that are waiting
	// for such reads may hold all of its connections to the server.
	sideWait = 15 * time.Second
)

// current is true of a row t that is still the latest version. An upsert leaves its own
// lock in the xmax of the row that it writes.
const current = `(t.xmax = '0' OR t.xmax = t.xmin)`

var (
	errStale    = errors.New("postgres: the transaction's snapshot is out of date")
	errSideWait = errors.New("postgres: a transaction above READ COMMITTED needed a second connection, and none was free; does a pooler allow too few?")
)

// newSidePool returns a pool that connects as another does, once it is needed.
func newSidePool(ctx context.Context, like *pgxpool.Pool) (*pgxpool.Pool, error) {
	config := like.Config()
	config.MaxConns, config.MinConns, config.MinIdleConns = sideConns, 0, 0
	config.MaxConnIdleTime = time.Minute
	return pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
}

// side reads through a database's side pool.
type side struct{ db *database }

func (db *database) aside() side { return side{db} }

// send is a [sender] that holds a connection only for its round trip.
func (s side) send(ctx context.Context, statements []sqlstore.Statement) error {
	wait, cancel := context.WithTimeout(ctx, sideWait)
	defer cancel()
	err := s.db.call(wait, s.db.sidePool, func(c *call) error { return c.send(wait, c.transaction(statements)) })
	if err != nil && wait.Err() != nil && ctx.Err() == nil {
		return fmt.Errorf("%w: %w", errSideWait, err)
	}
	return err
}

func (s side) session(ctx context.Context) *session {
	return &session{ctx: ctx, schema: s.db.schema, send: s.send}
}

// Read implements [migrate.Reader].
func (s side) Read(ctx context.Context, f func(sqlstore.Session) error) error {
	return f(s.session(ctx))
}

// route routes in the transaction, unless one of the tenants may have changed since its snapshot.
func (t *txAppend) route(ctx context.Context) error {
	items := t.batch.Items()
	if len(items) == 1 {
		t.numbers.reserve(t.tx, likelyNumbers(t.batch))
	}
	tenants := make([]string, len(items))
	for i, item := range items {
		tenants[i] = item.Event.Tenant
	}
	t.tx.Run(stmt(`SELECT (SELECT count(*) FROM unnest(?) name WHERE (SELECT `+current+` FROM {db}outhook_routing t WHERE tenant = name) IS NOT TRUE)
		WHERE current_setting('transaction_isolation') IN ('repeatable read', 'serializable')`, tenants).Each(func(r sqlstore.Row) {
		t.snapshot = true
		if r.Int() > 0 {
			r.Fail(errStale)
		}
	}))
	err := t.batch.Route(t.tx)
	if errors.Is(err, errStale) {
		return t.batch.Route(t.db.aside().session(ctx))
	}
	return err
}

// latestEvents returns a session that sees the committed events, and the transaction's own.
func (t *txAppend) latestEvents(ctx context.Context) sqlstore.Session {
	if !t.snapshot {
		return t.tx
	}
	return merged{session: t.db.aside().session(ctx), tx: t.tx}
}

// merged is a side session whose queries for events are answered by a transaction as well.
// An event that both see comes twice.
type merged struct {
	*session
	tx *session
}

func (m merged) Select(q sqlstore.Query) {
	m.session.Select(q)
	if q.Index.Table == sqlstore.Events.Table {
		q.Where = sqlstore.And(q.Where, stmt(current))
		m.tx.Select(q)
	}
}

func (m merged) Flush() error { return errors.Join(m.tx.Flush(), m.session.Flush()) }
