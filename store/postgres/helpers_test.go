package postgres_test

import (
	"context"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
	"github.com/outhook/outhook/store/postgres"
)

// await polls done. Only a fault uses up its time.
func await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for giveUp := time.Now().Add(90 * time.Second); !done(); time.Sleep(10 * time.Millisecond) {
		require.True(t, time.Now().Before(giveUp), "gave up waiting until %s", what)
	}
}

func putEndpoint(t testing.TB, s store.Store, tenant, id string, extra []byte) store.Key {
	t.Helper()
	key := store.Key{Tenant: tenant, ID: id}
	require.NoError(t, s.PutEndpoint(t.Context(), store.PutEndpointRequest{Key: key, Build: func(slot store.Slot) (store.Endpoint, []store.TrailEntry, error) {
		return store.Endpoint{Tenant: tenant, ID: id, CreatedAt: slot.Now, Extra: extra}, nil, nil
	}}))
	return key
}

// addEndpoints gives each of some tenants many endpoints at once.
func addEndpoints(t testing.TB, s *postgres.Store, each int, tenants ...string) (keys []store.Key) {
	t.Helper()
	var endpoints []store.Endpoint
	for _, tenant := range tenants {
		for n := range each {
			key := store.Key{Tenant: tenant, ID: fmt.Sprint("ep", n+1)}
			keys = append(keys, key)
			endpoints = append(endpoints, store.Endpoint{Tenant: key.Tenant, ID: key.ID})
		}
	}
	require.NoError(t, s.Driver().Write(t.Context(), func(tx sqlstore.Tx) error {
		sqlstore.ImportEndpoints(tx, endpoints)
		return nil
	}))
	return keys
}

// generatedID has the form of the dispatcher's.
func generatedID(prefix string) string {
	return fmt.Sprintf("%s%016x%x", prefix, time.Now().UnixNano(), rand.Text()[:8])
}

// toEveryEndpoint is a request that gives each event a delivery, with the status, to each endpoint.
func toEveryEndpoint(status store.Status, events ...store.Event) store.AppendRequest {
	for i := range events {
		if events[i].ID == "" {
			events[i].ID = generatedID("evt_")
		}
	}
	return store.AppendRequest{Events: events, Route: func(i int, r store.Routing) (ds []store.Delivery, _ error) {
		for _, e := range r.Endpoints {
			ds = append(ds, store.Delivery{
				ID: generatedID("whd_"), EndpointID: e.ID, OrderingKey: events[i].OrderingKey, Status: status, DueAt: r.Now, UpdatedAt: r.Now,
			})
		}
		return ds, nil
	}}
}

func enqueue(t testing.TB, s store.Appender, events ...store.Event) store.AppendResult {
	t.Helper()
	result, err := s.Append(t.Context(), toEveryEndpoint(store.StatusPending, events...))
	require.NoError(t, err)
	return result
}

// worker claims deliveries, and reports each as a success at a later step.
type worker struct {
	store store.Store
	// each is how many deliveries of an endpoint one step claims, and how many it finishes.
	each int
	// cap is how many an endpoint has in flight before a step finishes any, while more are due.
	cap      int
	inFlight map[store.Key][]store.Delivery
	finished int
}

func newWorker(s store.Store) *worker {
	return &worker{store: s, each: 100, inFlight: map[store.Key][]store.Delivery{}}
}

func (w *worker) advance(now time.Time, views []store.View) ([]store.Change, error) {
	changes := make([]store.Change, len(views))
	for i, v := range views {
		c, held := &changes[i], w.inFlight[v.Endpoint.Key()]
		c.Endpoint = v.Endpoint
		done := min(w.each, len(held))
		if len(v.Due) > 0 && len(held)+len(v.Due) <= w.cap {
			done = 0
		}
		for _, d := range held[:done] {
			d.Status, d.Lease, d.UpdatedAt, d.LastStatus, d.BodySum = store.StatusSucceeded, 0, now, 204, 0xfedcba98
			c.Deliveries = append(c.Deliveries, d)
			c.Attempts = append(c.Attempts, store.Attempt{
				DeliverySeq: d.Seq, DeliveryID: d.ID, Tenant: d.Tenant, EndpointID: d.EndpointID,
				Number: 1, StartedAt: now, Duration: 123 * time.Millisecond, Status: 204,
			})
		}
		held = held[done:]
		token := mathrand.Int64()
		for _, d := range append(v.Due, v.Successors...) {
			d.Status, d.Lease, d.DueAt, d.UpdatedAt, d.Attempts = store.StatusInFlight, token, now.Add(time.Hour), now, 1
			c.Deliveries = append(c.Deliveries, d)
			held = append(held, d)
		}
		w.inFlight[v.Endpoint.Key()] = held
		w.finished += done
	}
	return changes, nil
}

// step visits some endpoints, and returns the events that it claimed.
func (w *worker) step(t testing.TB, keys ...store.Key) map[int64]store.Event {
	t.Helper()
	req := store.UpdateRequest{Apply: w.advance}
	for _, key := range keys {
		req.Targets = append(req.Targets, store.Target{Key: key, Due: w.each, IfFree: true, Brief: true, Successors: true})
	}
	result, err := w.store.Update(t.Context(), req)
	require.NoError(t, err)
	return result.Events
}

// recorder is a tracer that keeps the statements of each round trip.
type recorder struct {
	mu    sync.Mutex
	trips [][]pgx.QueuedQuery
}

// inBackground reports the work of the store's own goroutines.
func inBackground(q pgx.QueuedQuery) bool {
	return strings.Contains(q.SQL, "pg_notify") || strings.Contains(q.SQL, "sample_xid")
}

func (r *recorder) TraceBatchStart(ctx context.Context, _ *pgx.Conn, data pgx.TraceBatchStartData) context.Context {
	var trip []pgx.QueuedQuery
	for _, q := range data.Batch.QueuedQueries {
		trip = append(trip, pgx.QueuedQuery{SQL: q.SQL, Arguments: q.Arguments})
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.ContainsFunc(trip, inBackground) {
		r.trips = append(r.trips, trip)
	}
	return ctx
}

func (*recorder) TraceBatchQuery(context.Context, *pgx.Conn, pgx.TraceBatchQueryData) {}
func (*recorder) TraceBatchEnd(context.Context, *pgx.Conn, pgx.TraceBatchEndData)     {}
func (*recorder) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData)     {}
func (*recorder) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	return ctx
}

// during returns the round trips that f makes.
func (r *recorder) during(f func()) [][]pgx.QueuedQuery {
	r.mu.Lock()
	r.trips = nil
	r.mu.Unlock()
	f()
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.trips
}

func openRecorded(t testing.TB, address string) (*postgres.Store, *recorder) {
	t.Helper()
	config, err := pgxpool.ParseConfig(address)
	require.NoError(t, err)
	r := &recorder{}
	config.ConnConfig.Tracer = r
	return onPool(t, config), r
}

// onPool opens a store on a pool of the application's.
func onPool(t testing.TB, config *pgxpool.Config) *postgres.Store {
	t.Helper()
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(t.Context()), config)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	s, err := postgres.New(t.Context(), pool, postgres.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// plan is a node of what EXPLAIN shows.
type plan struct {
	Type      string `json:"Node Type"`
	Index     string `json:"Index Name"`
	Condition string `json:"Index Cond"`
	Hit       int    `json:"Shared Hit Blocks"`
	Read      int    `json:"Shared Read Blocks"`
	Plans     []plan
}

// explain runs statements again, in a transaction that it rolls back, and shows each one's plan.
func explain(t testing.TB, pool *pgxpool.Pool, trips [][]pgx.QueuedQuery, show func(sql string, p plan)) {
	t.Helper()
	tx, err := pool.Begin(t.Context())
	require.NoError(t, err)
	defer func() { require.NoError(t, tx.Rollback(t.Context())) }()
	for _, q := range slices.Concat(trips...) {
		if strings.HasPrefix(q.SQL, "BEGIN") || q.SQL == "COMMIT" {
			continue
		}
		var plans []struct{ Plan plan }
		require.NoError(t, tx.QueryRow(t.Context(), "EXPLAIN (ANALYZE, BUFFERS, TIMING off, FORMAT JSON) "+q.SQL, q.Arguments...).Scan(&plans))
		show(q.SQL, plans[0].Plan)
	}
}

// buffers returns how many pages some statements touch.
func buffers(t testing.TB, pool *pgxpool.Pool, trips [][]pgx.QueuedQuery) (pages int) {
	t.Helper()
	explain(t, pool, trips, func(_ string, p plan) { pages += p.Hit + p.Read })
	return pages
}

func numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("%s%05d", prefix, i)
	}
	return names
}
