package postgres_test

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/pgtest"
	"github.com/outhook/outhook/store/postgres"
)

// A function on the search path answers version() as each of the real servers does.
func TestServersThatOnlyLookLikePostgreSQLAreRefusedByName(t *testing.T) {
	t.Parallel()
	address, pool := newDatabase(t)
	address = pgtest.With(t, address, "search_path=public,pg_catalog")
	for name, version := range map[string]string{
		"YugabyteDB":  "PostgreSQL 15.2-YB-2025.1.0.0-b0 on x86_64-pc-linux-gnu",
		"CockroachDB": "CockroachDB CCL v25.4.1 (x86_64-pc-linux-gnu)",
		"Greenplum":   "PostgreSQL 12.12 (Greenplum Database 7.1.0)",
	} {
		execute(t, pool, "CREATE OR REPLACE FUNCTION public.version() RETURNS text LANGUAGE sql AS $$ SELECT '"+version+"' $$")
		_, err := postgres.Open(t.Context(), address, postgres.Config{})
		require.ErrorContains(t, err, "the server is "+name)
	}
	assert.Empty(t, value(t, pool, "SELECT to_regclass('outhook_store')"))
}

func TestOpeningLogsTheCommitsThatItCannotMakeDurable(t *testing.T) {
	t.Parallel()
	logOf := func(address string) string {
		var log bytes.Buffer
		open(t, address, postgres.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))})
		return log.String()
	}
	assert.Contains(t, logOf(pgtest.StartCluster(t, "fsync=off").URL()), "fsync off")
	durable := pgtest.StartCluster(t).URL()
	assert.Empty(t, logOf(durable))
	assert.Contains(t, logOf(pgtest.With(t, durable, "synchronous_commit=off")), "synchronous_commit off")
}

// A trigger stands in for the disk, with the server's error for a file that cannot grow.
func TestPingFailsWhileTheDiskIsFull(t *testing.T) {
	t.Parallel()
	address, pool := newDatabase(t)
	s := open(t, address, postgres.Config{})
	execute(t, pool, `CREATE FUNCTION full_disk() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full USING MESSAGE = 'No space left on device'; END $$;
		CREATE TRIGGER no_new_page BEFORE INSERT ON outhook_event FOR EACH ROW WHEN (length(NEW.payload) > 500) EXECUTE FUNCTION full_disk()`)
	require.NoError(t, s.Ping(t.Context()))
	_, err := s.Append(t.Context(), toEveryEndpoint(store.StatusPending, store.Event{Payload: make([]byte, 1000)}))
	require.Error(t, err)
	for range 2 {
		assert.ErrorContains(t, s.Ping(t.Context()), "No space left")
	}
	execute(t, pool, "DROP TRIGGER no_new_page ON outhook_event")
	assert.NoError(t, s.Ping(t.Context()))
	assert.Equal(t, "0", value(t, pool, "SELECT (SELECT count(*) FROM outhook_event) + (SELECT count(*) FROM outhook_tally)"))
}

// A trigger gives the error of a lock timeout that falls between two waits, and of a statement timeout.
func TestAnAppendOutlastsAStrayCancellationButNotAStatementTimeout(t *testing.T) {
	t.Parallel()
	address, pool := newDatabase(t)
	s := open(t, address, postgres.Config{})
	execute(t, pool, `CREATE SEQUENCE tries;
		CREATE FUNCTION interrupt() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF nextval('tries') = 1 OR NEW.type = 'slow' THEN RAISE query_canceled; END IF;
			RETURN NEW;
		END $$;
		CREATE TRIGGER interrupt BEFORE INSERT ON outhook_event FOR EACH ROW EXECUTE FUNCTION interrupt()`)
	enqueue(t, s, store.Event{})
	_, err := s.Append(t.Context(), toEveryEndpoint(store.StatusPending, store.Event{Type: "slow"}))
	require.ErrorContains(t, err, "57014")
	assert.Equal(t, "1", value(t, pool, "SELECT count(*) FROM outhook_event"))
}

func TestLargePayloadsUseLZ4WhereTheServerHasIt(t *testing.T) {
	t.Parallel()
	address, pool := newDatabase(t)
	if value(t, pool, "SELECT 'lz4' = ANY (enumvals) FROM pg_settings WHERE name = 'default_toast_compression'") != "true" {
		t.Skip("this server has no lz4")
	}
	enqueue(t, open(t, address, postgres.Config{}), store.Event{Payload: bytes.Repeat([]byte(rand.Text()), 400)})
	assert.Equal(t, "lz4", value(t, pool, "SELECT pg_column_compression(payload) FROM outhook_event"))
}

func TestHintsNameAQuietEndpointBesideAWideTenant(t *testing.T) {
	t.Parallel()
	address := pgtest.URL(t)
	writer, watcher := open(t, address, postgres.Config{}), open(t, address, postgres.Config{})
	quiet := putEndpoint(t, writer, `"quiet" \ é`, "main", nil)
	addEndpoints(t, writer, 1500, "wide")
	hints := make(chan []store.Key, 100)
	var watch sync.WaitGroup
	watch.Go(func() { watcher.Watch(t.Context(), func(keys []store.Key) { hints <- keys }) })
	t.Cleanup(watch.Wait)
	require.Empty(t, <-hints, "it has begun to listen")

	enqueue(t, writer, store.Event{Tenant: "wide"}, store.Event{Tenant: quiet.Tenant})
	assert.Contains(t, <-hints, quiet)
	assert.Empty(t, <-hints, "the wide tenant has more than can be named")

	var long []store.Event
	for _, key := range addEndpoints(t, writer, 1, numbered(strings.Repeat("t", 240), 40)...) {
		long = append(long, store.Event{Tenant: key.Tenant})
	}
	enqueue(t, writer, long...)
	assert.Empty(t, <-hints, "the names do not fit in a notification")
}

func TestTheViewShowsWhatTheStoreLists(t *testing.T) {
	t.Parallel()
	address, pool := newDatabase(t)
	s := open(t, address, postgres.Config{})
	key := putEndpoint(t, s, "acme", "main", nil)
	events := []store.Event{{Tenant: "acme", ID: "seventeen bytes!!", Type: "a"}}
	for _, key := range numbered("é", 7) {
		events = append(events, store.Event{Tenant: "acme", Type: "b", OrderingKey: key})
	}
	enqueue(t, s, events...)
	// apply writes the due deliveries as it is told to.
	apply := func(due int, write func(i int, d *store.Delivery)) {
		_, err := s.Update(t.Context(), store.UpdateRequest{Targets: []store.Target{{Key: key, Due: due}}, Apply: func(_ time.Time, views []store.View) ([]store.Change, error) {
			deliveries := slices.Clone(views[0].Due)
			for i := range deliveries {
				write(i, &deliveries[i])
			}
			return []store.Change{{Endpoint: views[0].Endpoint, Deliveries: deliveries}}, nil
		}})
		require.NoError(t, err)
	}
	apply(3, func(i int, d *store.Delivery) {
		d.Status = []store.Status{store.StatusSucceeded, store.StatusDead, store.StatusCancelled}[i]
		d.LastStatus, d.LastError, d.Extra = 500+i, fmt.Sprint("error ", i), json.RawMessage(`{}`)
	})
	apply(4, func(i int, d *store.Delivery) {
		d.Status, d.Attempts = store.StatusInFlight, 100*i
		d.Lease = []int64{math.MaxInt64, math.MinInt64, 7, -7}[i]
		d.DueAt, d.UpdatedAt = d.DueAt.Add(time.Duration(9-i)*time.Hour), d.DueAt.Add(time.Duration(i)*time.Microsecond)
	})

	listed, err := s.Deliveries(t.Context(), store.DeliveryQuery{Tenant: "acme", Limit: 10})
	require.NoError(t, err)
	require.Len(t, listed, 8)
	rows, err := pool.Query(t.Context(), "SELECT * FROM outhook_delivery_log ORDER BY seq")
	require.NoError(t, err)
	shown, err := pgx.CollectRows(rows, pgx.RowToStructByNameLax[store.Delivery])
	require.NoError(t, err)
	for i := range shown {
		d := &shown[i]
		d.CreatedAt, d.DueAt, d.UpdatedAt = d.CreatedAt.UTC(), d.DueAt.UTC(), d.UpdatedAt.UTC()
	}
	assert.Equal(t, listed, shown)
}
