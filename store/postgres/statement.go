package postgres

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
)

// statement is SQL, in which {schema} stands before each of our names, and what
// to do with its rows.
type statement struct {
	sql  string
	args []any
	row  func(scanner) error
	// tagged marks a statement whose only argument is the tag of its call, and
	// whose first column of two says whether the connection is read-only.
	tagged bool
}

type scanner interface{ Scan(dest ...any) error }

func stmt(sql string, args ...any) statement { return statement{sql: sql, args: args} }

// each calls row for each row.
func (s statement) each(row func(scanner) error) statement {
	s.row = row
	return s
}

// into scans the only row, if there is one.
func (s statement) into(dest ...any) statement {
	return s.each(func(row scanner) error { return row.Scan(dest...) })
}

// collect appends each row to out.
func collect[T any](s statement, out *[]T, fields func(*T) []any) statement {
	return s.each(func(row scanner) error {
		*out = append(*out, *new(T))
		return row.Scan(fields(&(*out)[len(*out)-1])...)
	})
}

// sender runs statements in order, in one round trip if it can. Each still has
// its own snapshot.
type sender func(ctx context.Context, statements ...statement) error

type batchSender interface {
	SendBatch(ctx context.Context, b *pgx.Batch) pgx.BatchResults
}

func (s *Store) sender(to batchSender) sender {
	return func(ctx context.Context, statements ...statement) error {
		var b pgx.Batch
		for _, st := range statements {
			queued := b.Queue(s.schema.qualify(st.sql), st.args...)
			if st.row != nil {
				queued.Query(func(rows pgx.Rows) error {
					for rows.Next() {
						if err := st.row(rows); err != nil {
							return err
						}
					}
					return rows.Err()
				})
			}
		}
		return to.SendBatch(ctx, &b).Close()
	}
}

var (
	begin  = stmt("BEGIN ISOLATION LEVEL READ COMMITTED")
	commit = stmt("COMMIT")

	// fixedPlans is for statements that have one good plan, whatever their values.
	fixedPlans = transactionSettings("force_generic_plan", "on")
	freshPlans = transactionSettings("force_custom_plan", "on")
	// indexOrder is for statements that must read an index in order and stop
	// early, however few rows the planner expects.
	indexOrder = transactionSettings("force_custom_plan", "off")
)

// transactionSettings is the first statement of each of the store's own
// transactions.
//
// A queue's statistics are always stale: it is empty at one vacuum and huge a
// second later. So it rules out the plans that would only suit a small table. It
// also makes the commit durable, bounds how long a frozen node can hold its
// locks, and tags the transaction with an advisory lock, by which any node can
// recognise it in pg_locks.
func transactionSettings(planCacheMode, sorting string) statement {
	return statement{tagged: true, sql: `SELECT current_setting('transaction_read_only') = 'on', concat(
		pg_advisory_xact_lock_shared(` + callLocks + `, $1::int),
		set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
		set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true), set_config('jit', 'off', true),
		set_config('plan_cache_mode', '` + planCacheMode + `', true), set_config('enable_sort', '` + sorting + `', true),
		set_config('enable_incremental_sort', 'off', true),
		set_config('idle_in_transaction_session_timeout', '5s', true),
		CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END)`}
}

// The first halves of advisory lock keys: "ohkm", "ohkt" and "ohkc".
const (
	migrationLocks int32 = 0x6f686b6d
	tenantLocks    int32 = 0x6f686b74
	callLocks            = "1869114211"
)

// lockTenants orders what changes a tenant as a whole: its settings, its number
// of endpoints and its feed positions. It is taken before any row's lock.
func (s *Store) lockTenants(tenants ...string) statement {
	hashes := make([]int32, len(tenants))
	for i, tenant := range tenants {
		hashes[i] = s.schema.hash(tenant)
	}
	slices.Sort(hashes)
	return stmt(`SELECT pg_advisory_xact_lock($1::int, h) FROM unnest($2::int[]) h`, tenantLocks, slices.Compact(hashes))
}

// lockMigrations orders the changes that a node makes as it starts.
func (s *Store) lockMigrations() statement {
	return stmt(`SELECT pg_advisory_xact_lock($1::int, $2::int)`, migrationLocks, s.schema.hash(""))
}

func readClock(now *time.Time) statement { return stmt(`SELECT clock_timestamp()`).into(now) }
