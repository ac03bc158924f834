package postgres_test

import (
	"crypto/rand"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/pgtest"
	"github.com/outhook/outhook/store/postgres"
)

var historyRows = flag.Int("history.rows", 150_000, "the length of the history in BenchmarkListings")

var historyStart = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// addHistory stores n events, a second apart. All but
// a few are tenant busy's, and have succeeded at one endpoint or died at another.
func addHistory(t testing.TB, s *postgres.Store, pool *pgxpool.Pool, n int) {
	addEndpoints(t, s, 2, "busy", "quiet")
	execute(t, pool, fmt.Sprintf(`CREATE TEMPORARY TABLE h ON COMMIT DROP AS
		SELECT %d + i * 1000000::bigint AS seq, ('e' || i)::bytea AS id, tenant, endpoint,
			CASE WHEN i <= 6 THEN 0 WHEN i <= 9 THEN 3 WHEN i %% 2 = 0 OR i <= 15 THEN 1 ELSE 2 END AS status
		FROM generate_series(1, %d) i JOIN outhook_endpoint
			ON tenant = CASE WHEN i BETWEEN 21 AND 23 THEN 'quiet' ELSE 'busy' END AND endpoint_id = 'ep' || i %% 2 + 1 ORDER BY i;
		INSERT INTO outhook_event SELECT seq, seq, seq, seq, 2, tenant, id, 't', '', '', '', NULL, NULL, '{}' FROM h;
		INSERT INTO outhook_label SELECT seq, tenant, 'all', 'yes' FROM h UNION ALL SELECT seq, tenant, 'rare', 'yes' FROM h WHERE status = 3;
		INSERT INTO outhook_delivery SELECT seq, endpoint, seq, tenant, id, '' FROM h;
		INSERT INTO outhook_outcome SELECT seq, endpoint, 0, seq, seq, 1, 0, 0, status, tenant, '', '' FROM h WHERE status > 0;
		INSERT INTO outhook_unsent SELECT seq, endpoint, status, tenant FROM h WHERE status > 1;
		INSERT INTO outhook_pending SELECT seq, endpoint, seq, seq, seq, 0, 0, 0, 1, tenant, id, '', '', '' FROM h WHERE status = 0;
		INSERT INTO outhook_mark SELECT endpoint, seq, seq, 0, 0, tenant, '', '' FROM h WHERE status = 0`, historyStart.UnixMicro(), n))
	w, failing := newWorker(s), store.Key{Tenant: "busy", ID: "ep2"}
	w.each = 1
	w.step(t, failing)
	w.each = 2
	w.step(t, failing)
	execute(t, pool, "ANALYZE")
}

// listing is a call that returns how many rows it found.
type listing struct {
	want int
	run  func() (int, error)
}

func listings(t testing.TB, s *postgres.Store, n int) map[string]listing {
	const page = 10
	ctx, second := t.Context(), func(i int) time.Time { return historyStart.Add(time.Duration(i) * time.Second) }
	deliveries := func(want int, q store.DeliveryQuery) listing {
		return listing{want, func() (int, error) {
			q.Limit = page
			found, err := s.Deliveries(ctx, q)
			return len(found), err
		}}
	}
	feed := func(want int, q store.EventQuery) listing {
		return listing{want, func() (int, error) {
			q.Limit = page
			found, err := s.Events(ctx, q)
			return len(found.Events), err
		}}
	}
	find := func(want int, q store.FindQuery) listing {
		return listing{want, func() (int, error) {
			q.Limit = page
			found, err := s.FindEvents(ctx, q)
			return len(found), err
		}}
	}
	all, rare := store.Label{Name: "all", Value: "yes"}, store.Label{Name: "rare", Value: "yes"}
	return map[string]listing{
		"since a moment ago":               deliveries(3, store.DeliveryQuery{Tenant: "busy", Since: second(n - 2)}),
		"since a moment ago, newest first": deliveries(3, store.DeliveryQuery{AllTenants: true, Since: second(n - 2), Descending: true}),
		"since the middle":                 deliveries(page, store.DeliveryQuery{Tenant: "busy", EndpointID: "ep1", Since: second(n / 2)}),
		"dead since a moment ago":          deliveries(2, store.DeliveryQuery{Tenant: "busy", Status: store.StatusDead, Since: second(n - 3)}),
		"a quiet tenant":                   deliveries(3, store.DeliveryQuery{Tenant: "quiet", Descending: true}),
		"a quiet endpoint":                 deliveries(2, store.DeliveryQuery{Tenant: "quiet", EndpointID: "ep2", Descending: true}),
		"a quiet tenant's dead":            deliveries(2, store.DeliveryQuery{Tenant: "quiet", Status: store.StatusDead, Descending: true}),
		"pending":                          deliveries(3, store.DeliveryQuery{Tenant: "busy", Status: store.StatusPending, Descending: true}),
		"in flight":                        deliveries(2, store.DeliveryQuery{AllTenants: true, Status: store.StatusInFlight, Descending: true}),
		"cancelled":                        deliveries(3, store.DeliveryQuery{AllTenants: true, Status: store.StatusCancelled, Descending: true}),
		"a failing endpoint's successes":   deliveries(4, store.DeliveryQuery{Tenant: "busy", EndpointID: "ep2", Status: store.StatusSucceeded, Descending: true}),
		"a tenant's successes":             deliveries(page, store.DeliveryQuery{Tenant: "busy", Status: store.StatusSucceeded, Descending: true}),
		"an event's deliveries":            deliveries(1, store.DeliveryQuery{Tenant: "busy", EventID: "e1", Descending: true}),
		"a quiet feed":                     feed(3, store.EventQuery{Tenant: "quiet", Since: second(1)}),
		"the feed since a moment ago":      feed(3, store.EventQuery{Tenant: "busy", Since: second(n - 2)}),
		"the feed until long ago":          feed(3, store.EventQuery{Tenant: "busy", Until: second(4)}),
		"a common label":                   find(page, store.FindQuery{AllTenants: true, Labels: []store.Label{all}}),
		"a quiet tenant's label":           find(3, store.FindQuery{Tenant: "quiet", Labels: []store.Label{all}}),
		"a common and a rare label":        find(3, store.FindQuery{Tenant: "busy", Labels: []store.Label{all, rare}}),
		"an id":                            find(1, store.FindQuery{AllTenants: true, IDs: []string{"e1"}}),
		"a delivery's attempts": {1, func() (int, error) {
			found, err := s.Attempts(ctx, store.AttemptQuery{Tenant: "busy", EndpointID: "ep2", DeliveryID: "e1", Descending: true, Limit: page})
			return len(found), err
		}},
	}
}

func TestAListingTouchesFewPagesOfALongHistory(t *testing.T) {
	t.Parallel()
	address, pool := newDatabase(t)
	s, r := openRecorded(t, address)
	const n = 30_000
	addHistory(t, s, pool, n)
	for name, l := range listings(t, s, n) {
		pages := buffers(t, pool, r.during(func() {
			found, err := l.run()
			require.NoError(t, err, name)
			assert.Equal(t, l.want, found, name)
		}))
		t.Logf("%4d pages: %s", pages, name)
		most := 200
		if name == "a failing endpoint's successes" { // Successes have no index, so it passes over the dead.
			most = 4 * n / 2
		}
		assert.Less(t, pages, most, "%s; the deliveries alone fill about 350", name)
	}
}

func TestSinceFindsRowsWhoseTimesAreOutOfOrder(t *testing.T) {
	t.Parallel()
	address, pool := newDatabase(t)
	s := open(t, address, postgres.Config{})
	addHistory(t, s, pool, 1000)
	// In an earlier format, the clock was an hour ahead for one early event and an hour behind for a late one.
	execute(t, pool, `UPDATE outhook_event SET created_at = created_at + CASE id WHEN 'e100' THEN 36e8 ELSE -36e8 END WHERE id IN ('e100', 'e900');
		UPDATE outhook_epoch SET unclocked_until = (SELECT created_at FROM outhook_event WHERE id = 'e100')`)
	since := historyStart.Add(1000 * time.Second)
	deliveries, err := s.Deliveries(t.Context(), store.DeliveryQuery{Tenant: "busy", Since: since, Limit: 10})
	require.NoError(t, err)
	require.Len(t, deliveries, 2)
	assert.Equal(t, "e100", deliveries[0].ID)
	for id, q := range map[string]store.EventQuery{"e100": {Since: since.Add(time.Second)}, "e900": {Until: historyStart}} {
		q.Tenant, q.Limit = "busy", 10
		feed, err := s.Events(t.Context(), q)
		require.NoError(t, err)
		require.Len(t, feed.Events, 1)
		assert.Equal(t, id, feed.Events[0].ID)
	}
}

func BenchmarkListings(b *testing.B) {
	address, pool := newDatabase(b)
	s := open(b, address, postgres.Config{})
	addHistory(b, s, pool, *historyRows)
	all := listings(b, s, *historyRows)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				found, err := all[name].run()
				require.NoError(b, err)
				require.Equal(b, all[name].want, found)
			}
		})
	}
}

func TestEachCallThatRemovesIsBoundedByRowsAndBytes(t *testing.T) {
	t.Parallel()
	type remove func(s *postgres.Store, ids []string) (more bool, err error)
	prune := func(s *postgres.Store, req store.PruneRequest, ids []string) (bool, error) {
		req.Limit, req.Expired = 500, func(time.Time, store.Candidate) bool { return true }
		result, err := s.Prune(t.Context(), req)
		return len(result.Examined) == len(ids)-2, err
	}
	for name, remove := range map[string]remove{
		"Prune": func(s *postgres.Store, ids []string) (bool, error) {
			return prune(s, store.PruneRequest{AllTenants: true}, ids)
		},
		"Prune of a tenant": func(s *postgres.Store, ids []string) (bool, error) {
			return prune(s, store.PruneRequest{Tenant: "acme"}, ids)
		},
		"Erase": func(s *postgres.Store, _ []string) (bool, error) {
			result, err := s.Erase(t.Context(), store.EraseRequest{Tenant: "acme", Limit: 500})
			return result.More, err
		},
		"EraseEvents": func(s *postgres.Store, ids []string) (bool, error) {
			result, err := s.EraseEvents(t.Context(), store.EraseEventsRequest{Tenant: "acme", IDs: ids, Limit: 500})
			return result.More, err
		},
	} {
		t.Run(name, func(t *testing.T) {
			address, pool := newDatabase(t)
			s := open(t, address, postgres.Config{})
			for _, c := range []struct{ payload, endpoints, most int }{{1 << 20, 0, 4}, {0, 400, 4000 / 401}} {
				addEndpoints(t, s, c.endpoints, "acme")
				ids := numbered("e", c.most+2)
				var events []store.Event
				for _, id := range ids {
					events = append(events, store.Event{Tenant: "acme", ID: id, Payload: make([]byte, c.payload)})
				}
				_, err := s.Append(t.Context(), toEveryEndpoint(store.StatusDead, events...))
				require.NoError(t, err)
				for _, left := range []int{2, 0} {
					more, err := remove(s, ids)
					require.NoError(t, err)
					assert.Equal(t, left > 0, more)
					assert.Equal(t, strconv.Itoa(left), value(t, pool, "SELECT count(*) FROM outhook_event"))
				}
			}
		})
	}
}

// fillBacklog gives each of some tenants one endpoint, and events of 1 KiB for it.
func fillBacklog(t testing.TB, s *postgres.Store, tenants, each int) []store.Key {
	keys := addEndpoints(t, s, 1, numbered("tenant", tenants)...)
	payload := []byte(strings.Repeat("0123456789abcdef", 64))
	for range each {
		events := make([]store.Event, len(keys))
		for i, key := range keys {
			events[i] = store.Event{Tenant: key.Tenant, Type: "invoice.paid", IdempotencyKey: rand.Text(), Payload: payload}
		}
		enqueue(t, s, events...)
	}
	return keys
}

// Its server is its own, so that nothing else writes to the log.
func TestADeliveryCostsLittleLogAndStorage(t *testing.T) {
	t.Parallel()
	address := pgtest.StartCluster(t, "fsync=off", "autovacuum=off").URL()
	pool, err := pgxpool.New(t.Context(), address)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	measure := func(query string) int {
		n, err := strconv.Atoi(value(t, pool, query))
		require.NoError(t, err)
		return n
	}
	const tenants, each, logged = 50, 120, "pg_current_wal_insert_lsn() - '0/0'"
	for _, perVisit := range []int{3, 16} {
		schema := fmt.Sprint("by", perVisit)
		s := open(t, address, postgres.Config{Schema: schema})
		size := `SELECT sum(pg_total_relation_size(oid)) FROM pg_class WHERE relkind = 'r' AND relnamespace = '` + schema + `'::regnamespace`
		start, empty := measure(logged), measure(size)
		keys := fillBacklog(t, s, tenants, each)
		filled := measure(logged)
		w := newWorker(s)
		w.each, w.cap = perVisit, 16
		for w.finished < tenants*each {
			w.step(t, keys...)
		}
		drained := (measure(logged) - filled) / w.finished
		stored := (measure(size)-empty)/w.finished - 1024
		t.Logf("%2d in a visit: %d B of log to enqueue and %d B to drain; %d B stored besides the payload, before any vacuum",
			perVisit, (filled-start)/w.finished, drained, stored)
		assert.LessOrEqual(t, drained, 800)
		assert.LessOrEqual(t, stored, 1600)
		usage, err := s.Usage(t.Context(), store.UsageQuery{Tenant: keys[0].Tenant, Limit: 1})
		require.NoError(t, err)
		assert.Positive(t, usage[0].Succeeded, "usage was being counted")
	}
}

func BenchmarkDrain(b *testing.B) {
	s := open(b, pgtest.URL(b), postgres.Config{})
	const tenants = 128
	keys := fillBacklog(b, s, tenants, b.N/tenants+1)
	w := newWorker(s)
	w.each, w.cap = 3, 16
	b.ReportAllocs()
	b.ResetTimer()
	for w.finished < b.N {
		w.step(b, keys...)
	}
}

// A connection keeps its plans until the next ANALYZE, however fast the tables fill.
func TestPlansMadeForEmptyTablesSearchByAnIndexsFirstColumn(t *testing.T) {
	t.Parallel()
	address, pool := newDatabase(t)
	s, r := openRecorded(t, address)
	trips := r.during(func() {
		keys := []store.Key{putEndpoint(t, s, "acme", "main", nil), putEndpoint(t, s, "globex", "main", nil)}
		enqueue(t, s, store.Event{Tenant: "acme", OrderingKey: "k"}, store.Event{Tenant: "acme", OrderingKey: "k"}, store.Event{Tenant: "globex", IdempotencyKey: "k"})
		for w := newWorker(s); w.finished < 3; {
			ready(t, s, 10)
			w.step(t, keys...)
		}
		_, err := s.Deliveries(t.Context(), store.DeliveryQuery{Tenant: "acme", Limit: 10})
		require.NoError(t, err)
		_, err = s.Count(t.Context(), store.CountQuery{Tenant: "acme"})
		require.NoError(t, err)
		_, err = s.Prune(t.Context(), store.PruneRequest{AllTenants: true, Limit: 10, Expired: func(time.Time, store.Candidate) bool { return true }})
		require.NoError(t, err)
	})
	execute(t, pool, "TRUNCATE "+value(t, pool, `SELECT string_agg(tablename, ', ') FROM pg_tables WHERE schemaname = 'public'`))
	execute(t, pool, "ANALYZE")

	var check func(sql string, p plan)
	check = func(sql string, p plan) {
		assert.NotEqual(t, "Seq Scan", p.Type, sql)
		if p.Index != "" {
			first := value(t, pool, "SELECT pg_get_indexdef('"+p.Index+"'::regclass, 1, true)")
			assert.Regexp(t, `^$|\(`+first+` `, p.Condition, "%s in %s", p.Index, sql)
			assert.True(t, p.Condition != "" || strings.Contains(sql, "LIMIT"), "all of %s in %s", p.Index, sql)
		}
		for _, part := range p.Plans {
			check(sql, part)
		}
	}
	explain(t, pool, trips, check)
}
