package postgres_test

import (
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/pgtest"
	"github.com/outhook/outhook/store/postgres"
)

// migrateTo runs the first migrations, as an application that skips the store's would.
func migrateTo(t testing.TB, pool *pgxpool.Pool, version int) {
	t.Helper()
	steps, err := postgres.Migrations("")
	require.NoError(t, err)
	for _, step := range steps[:version] {
		execute(t, pool, step.SQL)
	}
}

// indexes describes the store's valid indexes.
func indexes(t *testing.T, pool *pgxpool.Pool) string {
	return value(t, pool, `SELECT string_agg(pg_get_indexdef(indexrelid), E'\n' ORDER BY indexrelid::regclass::text)
		FROM pg_index WHERE indisvalid AND indrelid::regclass::text LIKE 'outhook%'`)
}

func freshIndexes(t *testing.T) string {
	address, pool := newDatabase(t)
	open(t, address, postgres.Config{})
	return indexes(t, pool)
}

func TestNodesThatUpgradeTogetherWaitForAnOpenTransactionAndBlockNobodyMeanwhile(t *testing.T) {
	t.Parallel()
	address, pool := newDatabase(t)
	migrateTo(t, pool, 1)
	application, err := pool.Begin(t.Context())
	require.NoError(t, err)
	_, err = application.Exec(t.Context(), "SELECT FROM outhook_events")
	require.NoError(t, err)

	var nodes sync.WaitGroup
	for _, address := range []string{address, address, pgtest.Bouncer(t, address)} {
		nodes.Go(func() {
			if s, err := postgres.Open(t.Context(), address, postgres.Config{}); assert.NoError(t, err) {
				t.Cleanup(func() { assert.NoError(t, s.Close()) })
			}
		})
	}
	await(t, "a migration is waiting", func() bool {
		return value(t, pool, "SELECT count(*) > 0 FROM pg_locks WHERE relation = 'outhook_events'::regclass AND mode = 'ShareUpdateExclusiveLock'"+
			" AND database = (SELECT oid FROM pg_database WHERE datname = current_database())") == "true"
	})
	addEndpoints(t, pool, 1, "acme")
	execute(t, pool, "DELETE FROM outhook_events")
	require.NoError(t, application.Commit(t.Context()))
	nodes.Wait()
	assert.Equal(t, "(2,1)", value(t, pool, "SELECT (version, oldest_version) FROM outhook_store"))
	want := freshIndexes(t)
	await(t, "the indexes are built", func() bool { return indexes(t, pool) == want })
}

func TestAnApplicationThatSkipsMigrationsCanBuildAndMendTheIndexes(t *testing.T) {
	t.Parallel()
	address, pool := newDatabase(t)
	migrateTo(t, pool, 2)
	s, want := open(t, pgtest.Bouncer(t, address), postgres.Config{SkipMigrations: true}), freshIndexes(t)
	require.NotEqual(t, want, indexes(t, pool))

	// A concurrent build that fails leaves an invalid index behind.
	putEndpoint(t, s, "acme", "main", nil)
	enqueue(t, s, store.Event{Tenant: "acme"}, store.Event{Tenant: "acme"})
	_, err := pool.Exec(t.Context(), "CREATE UNIQUE INDEX CONCURRENTLY outhook_deliveries_time ON outhook_deliveries (tenant)")
	require.Error(t, err)
	require.NoError(t, s.BuildIndexes(t.Context()))
	assert.Equal(t, want, indexes(t, pool))

	_, pool = newDatabase(t)
	migrateTo(t, pool, 2)
	statements, err := postgres.Indexes("public")
	require.NoError(t, err)
	for _, statement := range append(statements, statements...) {
		execute(t, pool, statement)
	}
	assert.Equal(t, want, indexes(t, pool))
}

func TestTheDestinationOfAnUnfinishedMoveIsRefused(t *testing.T) {
	t.Parallel()
	address, pool := newDatabase(t)
	migrateTo(t, pool, 2)
	execute(t, pool, "UPDATE outhook_store SET oldest_version = 1000000000")
	_, err := postgres.Open(t.Context(), address, postgres.Config{})
	assert.ErrorContains(t, err, "a move that has not finished")
}
