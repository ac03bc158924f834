package postgres_test

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
	"github.com/outhook/outhook/store/postgres"
)

var historyRows = flag.Int("history.rows", 150_000, "the length of the history in BenchmarkListings")

var historyStart = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// addHistory stores n events, a second apart, whose numbers rise by stride. All but
// a few are tenant busy's, and have succeeded at one endpoint or died at another.
func addHistory(t testing.TB, pool *pgxpool.Pool, n, stride int) {
	addEndpoints(t, pool, 2, "busy", "quiet")
	execute(t, pool, fmt.Sprintf(`CREATE TEMPORARY TABLE h ON COMMIT DROP AS
		SELECT i * %[2]d::bigint AS seq, timestamptz '2020-01-01Z' + i * interval '1s' AS at, 'e' || i AS id,
			CASE WHEN i BETWEEN 21 AND 23 THEN 'quiet' ELSE 'busy' END AS tenant, 'ep' || i %% 2 + 1 AS endpoint,
			CASE WHEN i <= 3 THEN 'pending' WHEN i <= 6 THEN 'in_flight' WHEN i <= 9 THEN 'cancelled' WHEN i %% 2 = 0 OR i <= 15 THEN 'succeeded' ELSE 'dead' END AS status
		FROM generate_series(1, %[1]d) i;
		INSERT INTO outhook_events SELECT seq, seq, at, at, tenant, id, 't', '', '', '', NULL, '{}', true FROM h;
		INSERT INTO outhook_labels SELECT seq, tenant, 'all', 'yes' FROM h UNION ALL SELECT seq, tenant, 'rare', 'yes' FROM h WHERE status = 'cancelled';
		INSERT INTO outhook_deliveries SELECT seq, seq, at, id, tenant, endpoint, id, 't', '' FROM h;
		INSERT INTO outhook_outcomes SELECT seq, at, 0, 1, 0, at, tenant, endpoint, status, '' FROM h WHERE status NOT IN ('pending', 'in_flight');
		INSERT INTO outhook_queue SELECT seq, seq, at, id, tenant, endpoint, id, 't', '', (status = 'pending')::int, status, at, 0, 0, 0, at, ''
			FROM h WHERE status IN ('pending', 'in_flight');
		INSERT INTO outhook_attempts SELECT seq, seq, 1, at, 0, 0, tenant, endpoint, id, '' FROM h;
		UPDATE outhook_endpoints SET turn = now() WHERE tenant = 'busy';
		SELECT setval(s, %[1]d::bigint * %[2]d) FROM unnest('{outhook_event_seq,outhook_delivery_seq,outhook_feed_position}'::regclass[]) s`, n, stride))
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
		"in flight":                        deliveries(3, store.DeliveryQuery{AllTenants: true, Status: store.StatusInFlight, Descending: true}),
		"cancelled":                        deliveries(3, store.DeliveryQuery{AllTenants: true, Status: store.StatusCancelled, Descending: true}),
		"a failing endpoint's successes":   deliveries(3, store.DeliveryQuery{Tenant: "busy", EndpointID: "ep2", Status: store.StatusSucceeded, Descending: true}),
		"a tenant's successes":             deliveries(page, store.DeliveryQuery{Tenant: "busy", Status: store.StatusSucceeded, Descending: true}),
		"an event's deliveries":            deliveries(1, store.DeliveryQuery{Tenant: "busy", EventID: "e1", Descending: true}),
		"a quiet feed":                     feed(3, store.EventQuery{Tenant: "quiet", Since: second(1)}),
		"the feed since a moment ago":      feed(3, store.EventQuery{Tenant: "busy", Since: second(n - 2)}),
		"the feed until long ago":          feed(3, store.EventQuery{Tenant: "busy", Until: second(4)}),
		"a common label":                   find(page, store.FindQuery{AllTenants: true, Labels: []store.Label{all}}),
		"a quiet tenant's label":           find(3, store.FindQuery{Tenant: "quiet", Labels: []store.Label{all}}),
		"a common and a rare label":        find(3, store.FindQuery{Tenant: "busy", Labels: []store.Label{all, rare}}),
		"an id":                            find(1, store.FindQuery{AllTenants: true, ID: "e1"}),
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
	addHistory(t, pool, n, 4)
	for name, l := range listings(t, s, n) {
		pages := buffers(t, pool, r.during(func() {
			found, err := l.run()
			require.NoError(t, err, name)
			assert.Equal(t, l.want, found, name)
		}))
		t.Logf("%4d pages: %s", pages, name)
		assert.Less(t, pages, 200, "%s; the deliveries alone fill about 350", name)
	}
}

func TestSinceFindsRowsWhoseTimesAreOutOfOrder(t *testing.T) {
	t.Parallel()
	address, pool := newDatabase(t)
	s := open(t, address, postgres.Config{})
	addHistory(t, pool, 1000, 1000)
	// The clock was an hour ahead for one early event, and an hour behind for a late one.
	for _, table := range []string{"outhook_events", "outhook_deliveries"} {
		execute(t, pool, "UPDATE "+table+" SET created_at = created_at + interval '1h' * sign(500000 - seq) WHERE id IN ('e100', 'e900')")
	}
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
	addHistory(b, pool, *historyRows, 1)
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
	pruned := func(result store.PruneResult, err error) (bool, error) { return result.Next != 0, err }
	for name, remove := range map[string]remove{
		"Prune": func(s *postgres.Store, _ []string) (bool, error) {
			return pruned(s.Prune(t.Context(), store.PruneRequest{Limit: 500}))
		},
		"PruneTenant": func(s *postgres.Store, _ []string) (bool, error) {
			return pruned(s.PruneTenant(t.Context(), "acme", store.PruneRequest{Limit: 500}))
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
			for _, c := range []struct{ payload, endpoints, most int }{{1 << 20, 0, sqlstore.MaxRemovedBytes >> 20}, {0, 400, sqlstore.MaxRemovedRows / 401}} {
				addEndpoints(t, pool, c.endpoints, "acme")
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
					assert.Equal(t, strconv.Itoa(left), value(t, pool, "SELECT count(*) FROM outhook_events"))
				}
			}
		})
	}
}
