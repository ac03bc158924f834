package postgres_test

import (
	"context"
	"crypto/rand"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/pgtest"
	"github.com/outhook/outhook/store/postgres"
	"github.com/outhook/outhook/store/storetest"
)

// manual returns the first SQL under a heading of the README.
func manual(t *testing.T, heading string) string {
	return pgtest.Snippets(t, "README.md", heading, "sql")[0]
}

// newRole returns a role with no rights, and the URL with which it logs in.
func newRole(t *testing.T, address string, pool *pgxpool.Pool) (name, login string) {
	name, password := "outhook_test_"+strings.ToLower(rand.Text()), rand.Text()
	execute(t, pool, "CREATE ROLE "+name+" LOGIN PASSWORD '"+password+"'")
	t.Cleanup(func() {
		_, err := pool.Exec(context.WithoutCancel(t.Context()), "DROP OWNED BY "+name+"; DROP ROLE "+name)
		assert.NoError(t, err)
	})
	u, err := url.Parse(address)
	require.NoError(t, err)
	u.User = url.UserPassword(name, password)
	return name, u.String()
}

func TestARoleWithOnlyTheManualsGrantsKeepsTheContract(t *testing.T) {
	t.Parallel()
	address, pool := newDatabase(t)
	role, login := newRole(t, address, pool)
	storetest.Run(t, func(t *testing.T) store.Store {
		schema := "s" + strings.ToLower(rand.Text())
		steps, err := postgres.Migrations(schema)
		require.NoError(t, err)
		script := "CREATE SCHEMA " + schema + ";"
		for _, step := range steps {
			script += step.SQL
		}
		execute(t, pool, script+strings.NewReplacer("webhooks", schema, "my_app", role).Replace(manual(t, "Grants")))
		return open(t, login, postgres.Config{Schema: schema, SkipMigrations: true})
	})
}

func TestPingNamesAMissingGrant(t *testing.T) {
	t.Parallel()
	address, pool := newDatabase(t)
	open(t, address, postgres.Config{})
	role, login := newRole(t, address, pool)
	execute(t, pool, "GRANT ALL ON ALL TABLES IN SCHEMA public TO "+role)
	s := open(t, login, postgres.Config{})
	assert.ErrorContains(t, s.Ping(t.Context()), "outhook_counter")
	execute(t, pool, "GRANT ALL ON outhook_counter TO "+role)
	assert.NoError(t, s.Ping(t.Context()))
	execute(t, pool, "REVOKE INSERT ON outhook_pending FROM "+role)
	assert.ErrorContains(t, s.Ping(t.Context()), "outhook_pending")
}

func TestTablesFurtherAlongTheSearchPathAreFound(t *testing.T) {
	t.Parallel()
	address, pool := newDatabase(t)
	require.NoError(t, appendOne(t, open(t, address, postgres.Config{}), "acme"))
	role, login := newRole(t, address, pool)
	execute(t, pool, "CREATE SCHEMA app; CREATE SCHEMA AUTHORIZATION "+role+";"+strings.NewReplacer("webhooks", "public", "my_app", role).Replace(manual(t, "Grants")))

	assert.Len(t, feedOf(t, open(t, pgtest.With(t, address, "search_path=app,public"), postgres.Config{}), "acme"), 1)
	assert.Len(t, feedOf(t, open(t, login, postgres.Config{}), "acme"), 1)
	assert.Equal(t, "1", value(t, pool, "SELECT count(*) FROM pg_tables WHERE tablename = 'outhook_store'"))
}

// counted has one value of each counter.
type counted struct{ event, delivery, position, attempt int64 }

// useCounters sends an event, and returns the numbers that it got.
func useCounters(t *testing.T, s store.Store, tenant string) counted {
	t.Helper()
	key := putEndpoint(t, s, tenant, "main", nil)
	event := enqueue(t, s, store.Event{Tenant: tenant}).Events[0]
	w := newWorker(s)
	w.step(t, key)
	w.step(t, key)
	attempts, err := s.Attempts(t.Context(), store.AttemptQuery{Tenant: tenant, EndpointID: "main", Descending: true, Limit: 1})
	require.NoError(t, err)
	feed := feedOf(t, s, tenant)
	require.Equal(t, event.ID, feed[len(feed)-1].ID)
	return counted{event.Seq, attempts[0].DeliverySeq, feed[len(feed)-1].Position, attempts[0].Seq}
}

func assertBeyond(t *testing.T, earlier, later counted) {
	t.Helper()
	assert.True(t, later.event > earlier.event && later.delivery > earlier.delivery && later.position > earlier.position && later.attempt > earlier.attempt,
		"%+v does not lie beyond %+v", later, earlier)
}

func TestOpeningMendsACounterThatWasLeftBehindTheRows(t *testing.T) {
	t.Parallel()
	address, pool := newDatabase(t)
	s := open(t, address, postgres.Config{})
	role, login := newRole(t, address, pool)
	execute(t, pool, strings.NewReplacer("webhooks", "public", "my_app", role).Replace(manual(t, "Grants")))
	execute(t, pool, "SELECT setval('outhook_counter', 8e15::bigint)") // as a clock that was far ahead leaves it
	last := useCounters(t, s, "acme")
	execute(t, pool, "ALTER SEQUENCE outhook_counter RESTART") // as logical replication leaves it
	assertBeyond(t, last, useCounters(t, open(t, login, postgres.Config{}), "acme"))
}

func TestNoNumberFallsAfterAFailoverToAReplicaThatLags(t *testing.T) {
	t.Parallel()
	primary := pgtest.StartCluster(t, "fsync=off")
	relay := pgtest.Relay(t, primary.URL())
	s := open(t, relay.URL(), postgres.Config{})
	useCounters(t, s, "acme")
	replica := primary.Standby(t)
	reader := open(t, replica.URL(), postgres.Config{})
	require.ErrorContains(t, reader.Ping(t.Context()), "read-only")
	replica.Promote(t)
	enqueue(t, s, make([]store.Event, 100)...)
	lost := useCounters(t, s, "acme")

	relay.Redirect(t, replica.URL())
	primary.TurnReadOnly(t)
	await(t, "the store has found the replica", func() bool {
		feed, err := s.Events(t.Context(), store.EventQuery{Tenant: "acme", Limit: 10})
		return err == nil && len(feed.Events) == 1
	})
	assertBeyond(t, lost, useCounters(t, s, "acme"))
}

func TestNoNumberFallsAfterARestore(t *testing.T) {
	t.Parallel()
	address, restored := pgtest.URL(t), pgtest.URL(t)
	cfg := postgres.Config{Schema: "webhooks"}
	s := open(t, address, cfg)
	useCounters(t, s, "acme")
	backup, err := exec.CommandContext(t.Context(), pgtest.Bin(t, "pg_dump"), "--dbname="+address).Output()
	require.NoError(t, err)
	useCounters(t, s, "acme")
	lost := useCounters(t, s, "acme")

	psql := exec.CommandContext(t.Context(), pgtest.Bin(t, "psql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--dbname="+restored)
	psql.Stdin = strings.NewReader(string(backup))
	out, err := psql.CombinedOutput()
	require.NoError(t, err, "%s", out)
	assertBeyond(t, lost, useCounters(t, open(t, restored, cfg), "acme"))
}
