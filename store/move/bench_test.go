package move_test

import (
	"bytes"
	"flag"
	"fmt"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/mysqltest"
	"github.com/outhook/outhook/store/internal/pgtest"
	"github.com/outhook/outhook/store/move"
)

var benchEvents = flag.Int("move.events", 1_000_000, "how many events the benchmark moves")

// addHistory gives acme's main endpoint events of 256 bytes, each with an
// idempotency key, one delivery that has succeeded and one attempt.
func addHistory(t testing.TB, at move.Location, events int) {
	const batch = 2000
	key, payload := store.Key{Tenant: "acme", ID: "main"}, fmt.Appendf(nil, "%q", bytes.Repeat([]byte("x"), 254))
	with(t, at, func(s store.Store) {
		for first := 0; first < events; first += batch {
			req := store.AppendRequest{Route: func(i int, r store.Routing) ([]store.Delivery, error) {
				return []store.Delivery{{ID: fmt.Sprintf("whd_%032x", first+i), EndpointID: key.ID, Status: store.StatusPending, DueAt: r.Now, UpdatedAt: r.Now}}, nil
			}}
			for n := first; n < min(first+batch, events); n++ {
				req.Events = append(req.Events, store.Event{
					Tenant: key.Tenant, ID: fmt.Sprintf("evt_%032x", n), Type: "invoice.paid", IdempotencyKey: fmt.Sprint("invoice-", n), Payload: payload,
				})
			}
			must(s.Append(t.Context(), req))
			must(s.Update(t.Context(), store.UpdateRequest{Targets: []store.Target{{Key: key, Due: batch}}, Apply: succeedAll}))
		}
	})
}

func succeedAll(now time.Time, views []store.View) ([]store.Change, error) {
	change := store.Change{Endpoint: views[0].Endpoint}
	for _, d := range views[0].Due {
		d.Status, d.Attempts, d.LastStatus, d.UpdatedAt = store.StatusSucceeded, 1, 200, now
		change.Deliveries = append(change.Deliveries, d)
		change.Attempts = append(change.Attempts, store.Attempt{
			DeliverySeq: d.Seq, DeliveryID: d.ID, Tenant: d.Tenant, EndpointID: d.EndpointID,
			Number: 1, StartedAt: now, Duration: time.Millisecond, Status: 200, Response: []byte("ok"),
		})
	}
	return []store.Change{change}, nil
}

// BenchmarkMove takes one store round all three databases, whose servers have
// durable commits. Run it with -benchtime 1x.
func BenchmarkMove(b *testing.B) {
	stops := []move.Location{newSQLite(b), {URL: pgtest.StartCluster(b).URL()}, {URL: mysqltest.StartServer(b).URL()}, newSQLite(b)}
	with(b, stops[0], func(s store.Store) {
		require.NoError(b, s.PutEndpoint(b.Context(), store.PutEndpointRequest{
			Key: store.Key{Tenant: "acme", ID: "main"},
			Build: func(slot store.Slot) (store.Endpoint, []store.TrailEntry, error) {
				return store.Endpoint{Tenant: "acme", ID: "main", CreatedAt: slot.Now}, nil, nil
			},
		}))
	})
	addHistory(b, stops[0], *benchEvents)

	for i, name := range []string{"sqlite to postgres", "postgres to mysql", "mysql to sqlite"} {
		b.Run(name, func(b *testing.B) {
			require.Equal(b, 1, b.N, "a store is moved once: use -benchtime 1x")
			live, peak := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, uint64(0)
			result := must(move.Run(b.Context(), move.Request{From: stops[i], To: stops[i+1], Progress: func(move.Progress) {
				metrics.Read(live)
				peak = max(peak, live[0].Value.Uint64())
			}}))
			require.EqualValues(b, *benchEvents, result.Attempts)
			b.ReportMetric(float64(result.Events)/b.Elapsed().Seconds(), "events/s")
			b.ReportMetric(float64(peak)/(1<<20), "MiB-live-heap")
		})
	}
}
