package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/jackc/pgx/v5"
)

// laterIndex is an index on a table of an earlier version. A migration cannot
// build it, since that would block writes for as long as it takes. The store is
// correct without it, and a query that leans on it first asks [Store.hasIndexes].
type laterIndex struct{ name, definition string }

// Rows are numbered in nearly, but not exactly, the order of their times. An
// index on a block of 2^14 numbers and the time gives the latest and the earliest
// time of each block, and so exact bounds on the numbers of a period.
const blockBits = "14"

var laterIndexes = []laterIndex{
	{"outhook_deliveries_time", `{schema}outhook_deliveries ((seq >> ` + blockBits + `), created_at DESC)`},
	{"outhook_events_time", `{schema}outhook_events (tenant, (position >> ` + blockBits + `), created_at DESC) WHERE position IS NOT NULL`},
	{"outhook_outcomes_succeeded", `{schema}outhook_outcomes (tenant, endpoint_id, seq) WHERE status = 'succeeded'`},
}

// Indexes returns the statements that build, without blocking writes, the
// indexes that [Migrations] leaves out. Each must run by itself, outside a
// transaction. The schema is as for Migrations. [Store.BuildIndexes] does the
// same, and also mends an index whose build was interrupted.
func Indexes(schema string) ([]string, error) {
	s, err := parseSchema(schema)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	return column(laterIndexes, func(index laterIndex) string { return index.create(s, "CONCURRENTLY IF NOT EXISTS ") }), nil
}

func (index laterIndex) create(s schema, how string) string {
	return s.qualify("CREATE INDEX " + how + index.name + " ON " + index.definition)
}

// validIndexes finds those of the later indexes that are ready for use.
func (s *Store) validIndexes(ctx context.Context) (valid map[string]bool, err error) {
	valid = map[string]bool{}
	err = s.transact(ctx, fixedPlans, stmt(`SELECT c.relname::text FROM pg_catalog.pg_class c JOIN pg_catalog.pg_index i ON i.indexrelid = c.oid
		WHERE c.relnamespace = (SELECT oid FROM pg_catalog.pg_namespace WHERE nspname = $1) AND c.relname = ANY ($2::name[]) AND i.indisvalid`,
		string(s.schema), column(laterIndexes, func(index laterIndex) string { return index.name }),
	).each(func(row scanner) error {
		var name string
		err := row.Scan(&name)
		valid[name] = true
		return err
	}))
	return valid, err
}

// hasIndexes asks the database until it has once said that all are there.
func (s *Store) hasIndexes(ctx context.Context) (bool, error) {
	if s.indexed.Load() {
		return true, nil
	}
	valid, err := s.validIndexes(ctx)
	if err == nil && len(valid) == len(laterIndexes) {
		s.indexed.Store(true)
	}
	return s.indexed.Load(), err
}

// BuildIndexes builds the indexes that make listings quick, where they are
// missing or invalid, and returns when they are ready. It blocks no query, and
// nodes that call it together take turns. The role must own the tables.
//
// Opening a store does this in the background, unless [Config.SkipMigrations] is set.
func (s *Store) BuildIndexes(ctx context.Context) error {
	for {
		done, err := s.hasIndexes(ctx)
		if err == nil && !done {
			err = s.withNewConn(ctx, func(conn *pgx.Conn) error { return s.buildUnlessBusy(ctx, conn, &done) })
		}
		if err != nil {
			return fmt.Errorf("postgres: building indexes: %w", err)
		}
		if done {
			return nil
		}
		sleep(ctx, time.Second)
	}
}

// buildUnlessBusy holds the builders' lock on guard, in a transaction, so that
// it works behind a pooler too. It never waits for the lock, and keeps no
// snapshot, since a concurrent build waits for every older snapshot to end.
func (s *Store) buildUnlessBusy(ctx context.Context, guard *pgx.Conn, done *bool) error {
	results, err := guard.PgConn().Exec(ctx, fmt.Sprintf(`BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = 0;
		SELECT WHERE pg_try_advisory_xact_lock(%d, %d)`, migrationLocks, s.schema.hash("indexes"))).ReadAll()
	if err != nil || results[2].CommandTag.RowsAffected() == 0 {
		return err
	}
	valid, err := s.validIndexes(ctx)
	if err != nil {
		return err
	}
	return s.withNewConn(ctx, func(conn *pgx.Conn) error {
		var steps []string
		if !s.proxied { // Behind a pooler, the settings would stay for another client.
			steps = []string{"SET statement_timeout = 0", "SET lock_timeout = 0"}
		}
		for _, index := range laterIndexes {
			if !valid[index.name] {
				steps = append(steps, s.schema.qualify("DROP INDEX CONCURRENTLY IF EXISTS {schema}"+index.name), index.create(s.schema, "CONCURRENTLY "))
			}
		}
		for _, step := range steps {
			if _, err := conn.Exec(ctx, step); err != nil {
				return err
			}
		}
		*done = true
		return nil
	})
}

// keepBuildingIndexes tries until the indexes are there, the store is closed or
// the role turns out not to own the tables.
func (s *Store) keepBuildingIndexes() {
	retry := backoff.NewExponentialBackOff(backoff.WithInitialInterval(5*time.Second), backoff.WithMaxInterval(time.Hour), backoff.WithMaxElapsedTime(0))
	_ = backoff.Retry(func() error { // The store is correct without them.
		err := s.BuildIndexes(s.life)
		if hasCode(err, insufficientPrivilege) {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(retry, s.life))
}
