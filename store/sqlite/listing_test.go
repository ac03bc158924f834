package sqlite_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

var shop = store.Key{Tenant: "acme", ID: "shop"}

// epoch is when the events of a made-up history begin.
var epoch = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// history makes a file with n events, each with one delivery, and one attempt if that is
// finished. The SQL expressions say, for the event i, its status, its seq and its second.
func history(t testing.TB, n int, status, seq, second string) string {
	t.Helper()
	path := tempFile(t)
	s := open(t, path)
	putEndpoint(t, s, store.Endpoint{Tenant: shop.Tenant, ID: shop.ID})
	require.NoError(t, s.Close())
	db := appPool(t, path+"?_pragma=synchronous(OFF)")
	execute(t, db, fmt.Sprintf(`BEGIN;
		CREATE TEMP TABLE made AS WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)
			SELECT CASE %s WHEN 'succeeded' THEN 1 WHEN 'dead' THEN 2 WHEN 'cancelled' THEN 3 ELSE 0 END AS status,
				%s AS seq, %d + (%s) * 1000000 AS at, i / 2048 AS span, %d AS endpoint, CAST(i AS BLOB) AS id FROM n;
		INSERT INTO outhook_span SELECT min(seq), span FROM made WHERE span > 0 GROUP BY span;
		INSERT INTO outhook_event SELECT seq, span, 'acme', 0, at, at, 0, id, 't', '', '', '', NULL, NULL, NULL FROM made;
		INSERT INTO outhook_delivery SELECT seq, span, 'acme', endpoint, seq, id, '' FROM made;
		INSERT INTO outhook_pending SELECT seq, 'acme', endpoint, seq, id, '', 1, at, at, 0, 0, 0, '', '', NULL FROM made WHERE status = 0;
		INSERT INTO outhook_mark SELECT endpoint, min(seq), 'acme', 'shop', '', min(at), 0, 0 FROM made GROUP BY endpoint;
		INSERT INTO outhook_outcome SELECT seq, span, 'acme', endpoint, status, at, at, 1, 200, 0, '', '', NULL, seq, zeroblob(9) FROM made WHERE status > 0;
		INSERT INTO outhook_unsent SELECT seq, 'acme', endpoint, status FROM made WHERE status > 1;
		UPDATE outhook_epoch SET unclocked_until = coalesce((SELECT max(at) FROM made WHERE seq < at), 0);
		COMMIT`, n, status, seq, epoch.UnixMicro(), second, sqlstore.EndpointRef(shop).N))
	require.NoError(t, db.Close())
	return path
}

// usually is a history in which at least 3 deliveries have each of the other statuses.
func usually(t testing.TB, status store.Status, n int) string {
	path := history(t, n, fmt.Sprintf(`CASE i %% %d WHEN 1 THEN 'succeeded' WHEN 2 THEN 'dead' WHEN 3 THEN 'cancelled' WHEN 4 THEN 'pending' WHEN 5 THEN 'pending' ELSE '%s' END`,
		n/3, status), fmt.Sprint(epoch.UnixMicro(), " + i * 1000000"), "i")
	s := open(t, path)
	require.NoError(t, errorOf(s.Update(t.Context(), claim(shop, 3))))
	require.NoError(t, s.Close())
	return path
}

// listings are the calls whose cost must follow their page, on a history of n.
func listings(t testing.TB, s store.Store, n int) map[string]func() {
	ctx, lately := t.Context(), epoch.Add(time.Duration(n-2)*time.Second)
	calls := map[string]func(){}
	found := func(items int, err error) {
		require.NoError(t, err)
		require.GreaterOrEqual(t, items, 3)
	}
	for _, descending := range []bool{false, true} {
		for name, q := range map[string]store.DeliveryQuery{
			"all": {}, "since": {Since: lately}, "of an endpoint since": {EndpointID: shop.ID, Since: lately},
			"succeeded": {Status: store.StatusSucceeded}, "dead": {Status: store.StatusDead},
			"pending": {Status: store.StatusPending}, "in flight": {Status: store.StatusInFlight},
		} {
			q.Tenant, q.Descending, q.Limit = shop.Tenant, descending, 20
			calls[fmt.Sprintf("deliveries, %s, descending %t", name, descending)] = func() {
				page, err := s.Deliveries(ctx, q)
				found(len(page), err)
			}
		}
		calls[fmt.Sprint("attempts, descending ", descending)] = func() {
			page, err := s.Attempts(ctx, store.AttemptQuery{Tenant: shop.Tenant, EndpointID: shop.ID, Descending: descending, Limit: 20})
			found(len(page), err)
		}
	}
	for name, q := range map[string]store.EventQuery{"": {}, " since": {Since: lately}, " until": {Until: epoch.Add(4 * time.Second)}} {
		q.Tenant, q.Limit = shop.Tenant, 20
		calls["feed"+name] = func() {
			page, err := s.Events(ctx, q)
			found(len(page.Events), err)
		}
	}
	return calls
}

func TestAListingReadsNoMorePagesOfALongerHistory(t *testing.T) {
	// Both end at the same place in a span.
	const short, long = 3*2048 + 300, 12*2048 + 300
	for _, status := range []store.Status{store.StatusSucceeded, store.StatusPending} {
		costs := map[string][]int{}
		for _, n := range []int{short, long} {
			s, cost := metered(t, usually(t, status, n))
			for name, list := range listings(t, s, n) {
				costs[name] = append(costs[name], cost(list))
			}
		}
		for name, pages := range costs {
			if name == "feed until" {
				assert.Less(t, pages[1], 10_000, "a call passes over a bounded number of later events")
				continue
			}
			if strings.Contains(name, "succeeded") && status != store.StatusSucceeded {
				continue // Successes have no index, so this reads what lies between them.
			}
			// A pass over the added rows of even the smallest index reads 70 pages.
			assert.Less(t, pages[1]-pages[0], 60+pages[0]/2, "%s, mostly %s: %v", name, status, pages)
		}
	}
}

func TestListingsByTimeAreExactThoughTheClockSteppedAndTheSeqsJumped(t *testing.T) {
	const n = 9000
	second := func(i int) int { return i - i/2500%2*4000 }
	seq := func(i int) int64 { return int64(i) + int64(i)/5000*1e12 }
	s := open(t, history(t, n, "iif(i % 7 = 0, 'dead', 'pending')", "i + i / 5000 * 1000000000000", "i - i / 2500 % 2 * 4000"))
	random := rand.New(rand.NewPCG(1, 1))
	for range 40 {
		from, after, descending := random.IntN(n+2000)-2000, random.IntN(n), random.IntN(2) == 0
		until, status := from+random.IntN(3000), []store.Status{"", store.StatusDead, store.StatusPending}[random.IntN(3)]
		var deliveries, events []int64
		for i := 1; i <= n; i++ {
			if second(i) >= from && i != after && (after == 0 || i < after == descending) && (status == "" || i%7 == 0 == (status == store.StatusDead)) {
				deliveries = append(deliveries, seq(i))
			}
			if second(i) >= from && second(i) < until && i > after {
				events = append(events, seq(i))
			}
		}
		if descending {
			slices.Reverse(deliveries)
		}
		at := func(second int) time.Time { return epoch.Add(time.Duration(second) * time.Second) }

		q := store.DeliveryQuery{Tenant: "acme", Status: status, Since: at(from), After: seq(after), Descending: descending, Limit: 30}
		page, err := s.Deliveries(t.Context(), q)
		require.NoError(t, err)
		require.Len(t, page, min(len(deliveries), 30), "%+v", q)
		for i, d := range page {
			require.Equal(t, deliveries[i], d.Seq, "%+v", q)
		}
		var feed []store.FeedEvent
		for result := (store.EventsResult{Next: seq(after), More: true}); result.More && len(feed) < 30; feed = append(feed, result.Events...) {
			result, err = s.Events(t.Context(), store.EventQuery{Tenant: "acme", Since: at(from), Until: at(until), After: result.Next, Limit: 30 - len(feed)})
			require.NoError(t, err)
		}
		require.Len(t, feed, min(len(events), 30))
		for i, e := range feed {
			require.Equal(t, events[i], e.Position)
		}
	}
}

func BenchmarkListings(b *testing.B) {
	for _, n := range []int{150_000, 1_500_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for name, list := range listings(b, open(b, usually(b, store.StatusSucceeded, n)), n) {
				b.Run(name, func(b *testing.B) {
					for b.Loop() {
						list()
					}
				})
			}
		})
	}
}
