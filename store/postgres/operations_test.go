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

// manual returns the first SQL under a heading of the page on operations.
func manual(t *testing.T, heading string) string {
	return pgtest.Snippets(t, "operations.md", heading, "sql")[0]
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

// The role owns nothing and the later indexes are absent, so this also shows
// that the store is correct without them.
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
	assert.ErrorContains(t, open(t, login, postgres.Config{}).Ping(t.Context()), "USAGE on the sequences")
}

func TestLabelsGoWithAnEventThatANodeOfTheFirstReleaseRemoves(t *testing.T) {
	t.Parallel()
	address, pool := newDatabase(t)
	s := open(t, address, postgres.Config{})
	req := toEveryEndpoint(store.StatusPending, store.Event{ID: "gone"}, store.Event{ID: "kept"}, store.Event{ID: "bare"})
	req.Labels = [][]store.Label{{{Name: "a", Value: "1"}, {Name: "b", Value: "2"}}, {{Name: "a", Value: "3"}}, nil}
	_, err := s.Append(t.Context(), req)
	require.NoError(t, err)
	role, _ := newRole(t, address, pool)
	execute(t, pool, "GRANT SELECT, DELETE ON outhook_events TO "+role+"; SET LOCAL ROLE "+role+"; DELETE FROM outhook_events WHERE id <> 'kept'")
	assert.Equal(t, "3", value(t, pool, "SELECT string_agg(value, '') FROM outhook_labels"))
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
	step(t, s, key)
	step(t, s, key)
	attempts, err := s.Attempts(t.Context(), store.AttemptQuery{Tenant: tenant, DeliveryID: event.ID + "main", Limit: 1})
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

var sequences = []string{"outhook_event_seq", "outhook_delivery_seq", "outhook_feed_position", "outhook_attempts_seq_seq"}

func TestOpeningMendsEachSequenceThatWasLeftBehindOrNamesTheCure(t *testing.T) {
	t.Parallel()
	address, pool := newDatabase(t)
	s := open(t, address, postgres.Config{})
	role, login := newRole(t, address, pool)
	execute(t, pool, strings.NewReplacer("webhooks", "public", "my_app", role).Replace(manual(t, "Grants")))
	for _, sequence := range sequences {
		useCounters(t, s, "a")
		useCounters(t, s, "z")
		last := useCounters(t, s, "m")
		enqueue(t, s, store.Event{Tenant: "unread"})
		execute(t, pool, "ALTER SEQUENCE "+sequence+" RESTART") // as logical replication leaves it

		_, err := postgres.Open(t.Context(), login, postgres.Config{})
		require.ErrorContains(t, err, sequence+" is behind")
		require.ErrorContains(t, err, "as the tables' owner")
		assertBeyond(t, last, useCounters(t, open(t, address, postgres.Config{}), "m"))
	}
}

func TestTheManualsStepAfterARestoreMovesEveryCounterPastWhatWasLost(t *testing.T) {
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
	psql.Stdin = strings.NewReader(string(backup) + manual(t, "Backups and restores"))
	out, err := psql.CombinedOutput()
	require.NoError(t, err, "%s", out)
	assertBeyond(t, lost, useCounters(t, open(t, restored, cfg), "acme"))
}
