package postgres_test

import (
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/pgtest"
	"github.com/outhook/outhook/store/postgres"
)

// newDatabase returns the URL of an empty database, and a host's pool on it.
func newDatabase(t testing.TB) (string, *pgxpool.Pool) {
	t.Helper()
	address := pgtest.URL(t)
	pool, err := pgxpool.New(t.Context(), address)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	return address, pool
}

func execute(t testing.TB, pool *pgxpool.Pool, statements string) {
	t.Helper()
	_, err := pool.Exec(t.Context(), statements)
	require.NoError(t, err)
}

func value(t testing.TB, pool *pgxpool.Pool, query string) (v string) {
	t.Helper()
	require.NoError(t, pool.QueryRow(t.Context(), "SELECT coalesce(("+query+")::text, '')").Scan(&v))
	return v
}

// appendOne stores an event for the tenant.
func appendOne(t *testing.T, s store.Appender, tenant string) error {
	_, err := s.Append(t.Context(), store.AppendRequest{
		Events: []store.Event{{Tenant: tenant, ID: "e", Type: "order.placed"}},
		Route:  func(int, store.Routing) ([]store.Delivery, error) { return nil, nil },
	})
	return err
}

func feedOf(t *testing.T, s store.Store, tenant string) []store.FeedEvent {
	t.Helper()
	feed, err := s.Events(t.Context(), store.EventQuery{Tenant: tenant, Limit: 10})
	require.NoError(t, err)
	return feed.Events
}

func TestReplicasThatStartTogetherAllSucceedAndMigrateOnce(t *testing.T) {
	address, pool := newDatabase(t)
	for _, c := range []struct{ address, schema string }{{address, "public"}, {address, "direct"}, {pgtest.Bouncer(t, address), "pooled"}} {
		var replicas sync.WaitGroup
		for i := range 10 {
			replicas.Go(func() {
				if s, err := postgres.Open(t.Context(), c.address, postgres.Config{Schema: c.schema}); assert.NoError(t, err) {
					assert.NoError(t, appendOne(t, s, fmt.Sprint(i)))
					assert.NoError(t, s.Close())
				}
			})
		}
		replicas.Wait()
		assert.Equal(t, "1", value(t, pool, "SELECT count(*) FROM "+c.schema+".outhook_store"))
		assert.Equal(t, "10", value(t, pool, "SELECT count(*) FROM "+c.schema+".outhook_event"))
	}
}

func TestASchemaThatHasMovedOnIsRefusedAndLeftAlone(t *testing.T) {
	address, pool := newDatabase(t)
	open(t, address, postgres.Config{})
	execute(t, pool, "UPDATE outhook_store SET version = 1000, oldest_version = 999")
	for _, skip := range []bool{false, true} {
		_, err := postgres.Open(t.Context(), address, postgres.Config{SkipMigrations: skip})
		assert.ErrorContains(t, err, "upgrade")
	}
	assert.Equal(t, "(1000,999)", value(t, pool, "SELECT (version, oldest_version) FROM outhook_store"))
}

func TestANewerSchemaThatStillSuitsThisReleaseIsUsedAsItIs(t *testing.T) {
	address, pool := newDatabase(t)
	old := open(t, address, postgres.Config{})
	require.NoError(t, appendOne(t, old, "before"))
	require.Len(t, feedOf(t, old, "before"), 1)
	execute(t, pool, `UPDATE outhook_store SET version = 1000; CREATE TABLE outhook_later (id text);
		ALTER TABLE outhook_endpoint ADD COLUMN colour text; ALTER TABLE outhook_event ADD COLUMN colour text`)

	// One node was running during the migration, and one is rolled back after it.
	for tenant, s := range map[string]store.Store{"running": old, "started": open(t, address, postgres.Config{})} {
		require.NoError(t, appendOne(t, s, tenant))
		assert.Len(t, feedOf(t, s, tenant), 1)
		assert.Len(t, feedOf(t, s, "before"), 1)
	}
	assert.Equal(t, "1000", value(t, pool, "SELECT version FROM outhook_store"))
}

func TestAHostCanRunTheMigrationsItself(t *testing.T) {
	address, pool := newDatabase(t)
	for _, schema := range []string{"", `Web "hooks"`} {
		cfg := postgres.Config{Schema: schema, SkipMigrations: true}
		const objects = "SELECT (SELECT count(*) FROM pg_class) + (SELECT count(*) FROM pg_namespace)"
		before := value(t, pool, objects)
		_, err := postgres.Open(t.Context(), address, cfg)
		require.ErrorContains(t, err, "unset SkipMigrations")
		require.Equal(t, before, value(t, pool, objects), "nothing was created")

		execute(t, pool, `CREATE SCHEMA IF NOT EXISTS "Web ""hooks"""`)
		steps, err := postgres.Migrations(schema)
		require.NoError(t, err)
		for i, step := range steps {
			assert.Equal(t, i+1, step.Version)
			execute(t, pool, step.SQL)
		}
		s := open(t, address, cfg)
		require.Empty(t, feedOf(t, s, "acme"), "each schema is a store of its own")
		require.NoError(t, appendOne(t, s, "acme"))
		migrating := open(t, address, postgres.Config{Schema: schema})
		assert.Len(t, feedOf(t, migrating, "acme"), 1)
	}
	_, err := postgres.Migrations(strings.Repeat("x", 64))
	assert.ErrorContains(t, err, "63 bytes")
}

func TestTheHostsTablesAreLeftAlone(t *testing.T) {
	address, pool := newDatabase(t)
	execute(t, pool, "CREATE TABLE events (id serial PRIMARY KEY, name text); INSERT INTO events (name) VALUES ('launch')")
	const theRest = `SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relname NOT LIKE 'outhook\_%'`
	before := value(t, pool, theRest)

	s := open(t, address, postgres.Config{})
	require.NoError(t, appendOne(t, s, "acme"))
	_, err := s.Erase(t.Context(), store.EraseRequest{Tenant: "acme", Limit: 10})
	require.NoError(t, err)
	assert.Equal(t, before, value(t, pool, theRest))
	assert.Equal(t, "(1,launch)", value(t, pool, "SELECT events FROM events"))
}

func TestCommitsOnAHostsPoolAreDurableAndItKeepsItsOwnSettings(t *testing.T) {
	config, err := pgxpool.ParseConfig(pgtest.URL(t))
	require.NoError(t, err)
	config.MaxConns, config.ConnConfig.RuntimeParams["synchronous_commit"] = 1, "off"
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	require.NoError(t, err)
	defer pool.Close()
	const settings = "SELECT string_agg(name || '=' || setting, E'\\n' ORDER BY name) FROM pg_settings WHERE name NOT LIKE 'plpgsql.%'"
	before := value(t, pool, settings)

	s, err := postgres.New(t.Context(), pool, postgres.Config{})
	require.NoError(t, err)
	// A default sees the settings that are in force during the store's write.
	execute(t, pool, "ALTER TABLE outhook_event ADD COLUMN seen text DEFAULT current_setting('synchronous_commit')")
	require.NoError(t, appendOne(t, s, "own"))
	assert.Equal(t, "on", value(t, pool, "SELECT seen FROM outhook_event"))
	assert.Len(t, feedOf(t, s, "own"), 1)

	tx, err := pool.Begin(t.Context())
	require.NoError(t, err)
	var during string
	assert.NoError(t, appendOne(t, s.Tx(tx), "host"))
	assert.NoError(t, tx.QueryRow(t.Context(), settings).Scan(&during))
	require.NoError(t, tx.Commit(t.Context()))
	assert.Equal(t, before, during)

	require.NoError(t, s.Close())
	assert.Equal(t, before, value(t, pool, settings))
	assert.Equal(t, "0", value(t, pool, "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"))
}

func TestAnErrorFromOpenHoldsNoPassword(t *testing.T) {
	address := pgtest.URL(t)
	server, err := pgconn.ParseConfig(address)
	require.NoError(t, err)
	// What pgx does not take for a URL goes to the default server: make that ours.
	for name, value := range map[string]string{
		"PGHOST": server.Host, "PGPORT": fmt.Sprint(server.Port), "PGUSER": server.User, "PGPASSWORD": server.Password, "PGDATABASE": server.Database,
	} {
		t.Setenv(name, value)
	}
	relay := pgtest.Relay(t, address)
	relay.Cut()
	cut, err := url.Parse(relay.URL())
	require.NoError(t, err)

	const password = "hunter2"
	unreachable := "u:" + password + "@" + cut.Host + "/db"
	for _, address := range []string{
		"postgres://" + unreachable,
		"postgres://" + unreachable + "?sslmode=maybe",
		"postgres://" + unreachable + "?pool_max_conns=many",
		"postgres://u:" + password + "%zz@" + cut.Host + "/db",
		"postgres://u:x/" + password + "@" + cut.Host + "/db",
		"postgres://u:" + password + "@127.0.0.1:port/db",
		"postgres://" + cut.Host + "/db?password=" + password,
		"postgres:/" + unreachable,
		"postgresql+psycopg2://" + unreachable + "?sslmode=disable",
		`"postgres://` + unreachable + `?sslmode=disable"`,
		"DATABASE_URL=postgres://" + unreachable,
		"dbname=missing password=" + password,
		"password='" + password,
		"password=x " + password,
		"port=x Password=" + password,
	} {
		_, err := postgres.Open(t.Context(), address, postgres.Config{})
		if assert.Error(t, err, address) {
			assert.NotContains(t, fmt.Sprintf("%v %+v", err, err), password, address)
		}
	}
}
