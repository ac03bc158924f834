package postgres

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

// sender runs statements in order, in one round trip if it can. Each still has
// its own snapshot.
type sender func(ctx context.Context, statements []sqlstore.Statement) error

// session is a [sqlstore.Tx] that queues statements for a sender.
type session struct {
	ctx    context.Context
	schema schema
	send   sender

	queued, afterCommit []sqlstore.Statement
}

var _ sqlstore.Tx = (*session)(nil)

func (s *session) Flush() error {
	statements := s.queued
	s.queued = nil
	if len(statements) == 0 {
		return nil
	}
	return s.send(s.ctx, statements)
}

// exec runs what is queued, and then the statements.
func (s *session) exec(statements ...sqlstore.Statement) error {
	s.queued = append(s.queued, statements...)
	return s.Flush()
}

func (s *session) Run(statement sqlstore.Statement) { s.queued = append(s.queued, statement) }

func (s *session) Build(q sqlstore.Query) sqlstore.Statement { return selectStatement(q) }

func (s *session) Select(q sqlstore.Query) {
	if q.Runs() > 0 {
		s.Run(selectStatement(q))
	}
}

func (s *session) AfterCommit(q sqlstore.Query) {
	if q.Runs() > 0 {
		s.afterCommit = append(s.afterCommit, selectStatement(q))
	}
}

func (s *session) ReadClock(_ string, now *time.Time) {
	s.Run(stmt(`SELECT (date_part('epoch', clock_timestamp()) * 1e6)::bigint`).Each(func(r sqlstore.Row) {
		*now = time.UnixMicro(r.Int()).UTC()
	}))
}

// SelectMarked jumps from one endpoint to the next in the index, however many marks lie between.
func (s *session) SelectMarked(after sqlstore.Ref, limit int, row func(sqlstore.Row)) {
	const next = `SELECT tenant, endpoint_id, endpoint FROM {db}outhook_mark WHERE ` + aboveFloor + ` AND endpoint > `
	if after == (sqlstore.Ref{}) {
		after.N = math.MinInt64
	}
	s.Run(stmt(`WITH RECURSIVE marked AS (
			(`+next+`? ORDER BY endpoint LIMIT 1)
			UNION ALL
			SELECT next.* FROM marked m, LATERAL (`+next+`m.endpoint ORDER BY endpoint LIMIT 1) next
		) SELECT * FROM marked LIMIT ?`, after.N, int64(limit)).Each(row))
}

// The first halves of advisory lock keys: "ohkm", "ohkt" and "ohkc". The function
// outhook_reserve has "ohkn".
const (
	migrationLocks = "1869114221"
	keyLocks       = "1869114228"
	callLocks      = "1869114211"
)

// Lock takes advisory locks, which need no row and write nothing.
func (s *session) Lock(primary *sqlstore.Index, keys sqlstore.Rows) {
	hashes := make([]int64, keys.Len())
	for i, key := range values[string](keys, slices.Index(keys.Columns, primary.Columns)) {
		hashes[i] = s.schema.hash(primary.Table + "\x00" + key)
	}
	slices.Sort(hashes)
	s.Run(stmt(`SELECT pg_advisory_xact_lock(`+keyLocks+`, h::int) FROM unnest(?) h`, slices.Compact(hashes)))
}

func (s *session) Insert(primary *sqlstore.Index, rows sqlstore.Rows) {
	if rows.Len() > 0 {
		s.Run(insertStatement(primary, rows))
	}
}

func (s *session) Update(primary *sqlstore.Index, keys, values sqlstore.Rows) {
	if keys.Len() > 0 {
		s.Run(updateStatement(primary, keys, values))
	}
}

func (s *session) Upsert(primary *sqlstore.Index, keys, values sqlstore.Rows) {
	if keys.Len() > 0 {
		s.Run(upsertStatement(primary, keys, values))
	}
}

func (s *session) Delete(index *sqlstore.Index, keys sqlstore.Rows) {
	if keys.Len() > 0 {
		s.Run(deleteStatement(index, keys))
	}
}
