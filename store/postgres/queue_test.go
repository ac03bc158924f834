package postgres_test

import (
	"bytes"
	"errors"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/pgtest"
	"github.com/outhook/outhook/store/postgres"
)

func TestTheHotPathTakesFewRoundTrips(t *testing.T) {
	t.Parallel()
	s, r := openRecorded(t, pgtest.URL(t))
	key := putEndpoint(t, s, "acme", "main", nil)
	appended := enqueue(t, s, slices.Repeat([]store.Event{{Tenant: "acme", OrderingKey: "k"}}, 3)...)
	assert.Len(t, r.during(func() { assert.Equal(t, []store.Key{key}, ready(t, s, 1000).Endpoints) }), 1)
	w := newWorker(s)
	for i, e := range appended.Events {
		trips := r.during(func() {
			claimed := w.step(t, key)
			assert.Len(t, claimed, 1)
			assert.Contains(t, claimed, e.Seq)
		})
		if i > 0 { // The first elects the key's head.
			assert.Equal(t, 2, len(trips), "one update finishes an ordered delivery and claims the next")
		}
	}
	assert.Len(t, r.during(func() { enqueue(t, s, store.Event{Tenant: "acme", IdempotencyKey: "k"}) }), 2)
}

func ready(t *testing.T, s store.Store, limit int) store.ReadyResult {
	t.Helper()
	result, err := s.Ready(t.Context(), store.ReadyQuery{Limit: limit})
	require.NoError(t, err)
	return result
}

func TestAnUpdateLeavesAnEndpointThatItCouldNotLockUntouched(t *testing.T) {
	t.Parallel()
	address, pool := newDatabase(t)
	s := open(t, address, postgres.Config{})
	free, taken := putEndpoint(t, s, "acme", "free", nil), putEndpoint(t, s, "acme", "taken", nil)
	enqueue(t, s, store.Event{Tenant: "acme", OrderingKey: "k"})
	holder, err := pool.Begin(t.Context())
	require.NoError(t, err)
	_, err = holder.Exec(t.Context(), "UPDATE outhook_turn SET failures = 1 WHERE endpoint_id = 'taken'")
	require.NoError(t, err)

	assert.Len(t, newWorker(s).step(t, taken, free), 1)
	assert.Equal(t, "taken", value(t, pool, "SELECT endpoint_id FROM outhook_mark"))
	assert.Equal(t, "2", value(t, pool, "SELECT lane FROM outhook_pending JOIN outhook_turn USING (endpoint) WHERE endpoint_id = 'taken'"))
	require.NoError(t, holder.Rollback(t.Context()))
	assert.Len(t, newWorker(s).step(t, taken), 1)
}

func TestReadyGoesRoundAWideTenantsMarksWithoutReadingThemAll(t *testing.T) {
	t.Parallel()
	address, pool := newDatabase(t)
	s, r := openRecorded(t, address)
	addEndpoints(t, s, 250, "m-wide")
	small := []store.Key{putEndpoint(t, s, "a-small", "main", nil), putEndpoint(t, s, "z-small", "main", nil)}
	enqueue(t, s, store.Event{Tenant: "m-wide"})
	execute(t, pool, `INSERT INTO outhook_mark SELECT endpoint, seq + n, due_at, day, 0, tenant, endpoint_id, '' FROM outhook_mark, generate_series(1, 200) n`)
	enqueue(t, s, store.Event{Tenant: "a-small"}, store.Event{Tenant: "z-small"})

	var listed []store.Key
	for range 3 {
		pages := buffers(t, pool, r.during(func() { listed = append(listed, ready(t, s, 100).Endpoints...) }))
		assert.Less(t, pages, 1000)
	}
	assert.Subset(t, listed, small)
	assert.Len(t, ready(t, s, 10_000).Endpoints, 252)
}

func TestAVisitTakesABoundedPartOfManyOrderingKeys(t *testing.T) {
	t.Parallel()
	address, pool := newDatabase(t)
	s := open(t, address, postgres.Config{})
	keys := addEndpoints(t, s, 4, "acme")
	var events []store.Event
	for _, key := range numbered("key", 5000) {
		events = append(events, store.Event{Tenant: "acme", OrderingKey: key})
	}
	enqueue(t, s, events...)

	w := newWorker(s)
	w.each = 16
	for visits := 1; visits <= 3; visits++ {
		assert.NotEmpty(t, w.step(t, keys...))
		assert.Equal(t, strconv.Itoa(4*(5000-256*visits)), value(t, pool, "SELECT count(*) FROM outhook_mark"))
	}
	assert.Equal(t, 2*4*16, w.finished)
}

func TestAHeavyTenantThatIsBeingRoutedDelaysNoOtherAppend(t *testing.T) {
	t.Parallel()
	address, pool := newDatabase(t)
	s := open(t, address, postgres.Config{})
	addEndpoints(t, s, 3000, "wide")
	for _, id := range numbered("ep", 3) {
		putEndpoint(t, s, "huge", id, bytes.Repeat([]byte("type"), 64<<10))
	}
	var appends sync.WaitGroup
	release := make(chan struct{})
	for tenant, endpoints := range map[string]int{"wide": 3000, "huge": 3} {
		routing := make(chan struct{})
		appends.Go(func() {
			_, err := s.Append(t.Context(), store.AppendRequest{Events: []store.Event{{Tenant: tenant, ID: "e"}}, Route: func(_ int, r store.Routing) ([]store.Delivery, error) {
				assert.Len(t, r.Endpoints, endpoints)
				close(routing)
				<-release
				return nil, nil
			}})
			assert.NoError(t, err)
		})
		<-routing
	}
	enqueue(t, s, store.Event{Tenant: "small"})
	close(release)
	appends.Wait()
	assert.Equal(t, "3", value(t, pool, "SELECT count(*) FROM outhook_event"))
}

func TestALargeRecordIsReadAgainOnlyWhenAnyNodeHasChangedIt(t *testing.T) {
	t.Parallel()
	address := pgtest.URL(t)
	relay := pgtest.Relay(t, address)
	s := open(t, relay.URL(), postgres.Config{})
	large := bytes.Repeat([]byte("a"), 256<<10)
	key := putEndpoint(t, s, "acme", "main", large)
	route := func() (extra []byte, received int) {
		before := relay.Received()
		req := toEveryEndpoint(store.StatusPending, store.Event{Tenant: "acme"})
		_, err := s.Append(t.Context(), store.AppendRequest{Events: req.Events, Route: func(i int, r store.Routing) ([]store.Delivery, error) {
			extra = slices.Clone(r.Endpoints[0].Extra)
			return req.Route(i, r)
		}})
		require.NoError(t, err)
		return extra, relay.Received() - before
	}
	route()
	newWorker(s).step(t, key)
	extra, received := route()
	assert.Equal(t, large, extra)
	assert.Less(t, received, len(large)/10)

	other := open(t, address, postgres.Config{})
	for _, size := range []int{len(large), 10, len(large)} {
		putEndpoint(t, other, "acme", "main", bytes.Repeat([]byte("b"), size))
		extra, _ = route()
		assert.Equal(t, bytes.Repeat([]byte("b"), size), extra)
	}
}

func TestAnUpdateCostsNoMoreWhileAnOldSnapshotKeepsDeadRows(t *testing.T) {
	t.Parallel()
	address, pool := newDatabase(t)
	s, r := openRecorded(t, address)
	key := putEndpoint(t, s, "acme", "main", nil)
	old, err := pool.Begin(t.Context())
	require.NoError(t, err)
	defer func() { require.NoError(t, old.Rollback(t.Context())) }()
	_, err = old.Exec(t.Context(), "SELECT pg_current_xact_id()")
	require.NoError(t, err)
	w := newWorker(s)
	cost := func(rounds int) int {
		for range rounds {
			enqueue(t, s, slices.Repeat([]store.Event{{Tenant: "acme"}}, 100)...)
			w.step(t, key)
		}
		w.step(t, key)
		return buffers(t, pool, r.during(func() { w.step(t, key) }))
	}
	early := cost(1)
	assert.Less(t, cost(30), 2*early)
}

func TestAPanicInACallbackReachesItsCallerAndLeavesTheStoreWorking(t *testing.T) {
	t.Parallel()
	s := open(t, pgtest.With(t, pgtest.URL(t), "pool_max_conns=1"), postgres.Config{})
	ctx, key, fault := t.Context(), putEndpoint(t, s, "acme", "main", nil), errors.New("fault")
	appending := func(ids ...string) func() error {
		return func() error {
			req := store.AppendRequest{Route: func(int, store.Routing) ([]store.Delivery, error) { panic(fault) }}
			for _, id := range ids {
				req.Events = append(req.Events, store.Event{Tenant: "acme", ID: id})
			}
			_, err := s.Append(ctx, req)
			return err
		}
	}
	for name, call := range map[string]func() error{
		"a shared append": appending("a"),
		"a batch":         appending("a", "b"),
		"an update": func() error {
			_, err := s.Update(ctx, store.UpdateRequest{Targets: []store.Target{{Key: key}}, Apply: func(time.Time, []store.View) ([]store.Change, error) { panic(fault) }})
			return err
		},
		"a put": func() error {
			return s.PutEndpoint(ctx, store.PutEndpointRequest{Key: key, Build: func(store.Slot) (store.Endpoint, []store.TrailEntry, error) { panic(fault) }})
		},
		"settings": func() error {
			_, err := s.Settings(ctx, store.SettingsRequest{Tenant: "acme", Apply: func(time.Time, store.Settings) (store.Settings, []store.TrailEntry, error) { panic(fault) }})
			return err
		},
	} {
		assert.Panics(t, func() { t.Error(name, "returned", call()) }, name)
		enqueue(t, s, store.Event{Tenant: "acme"})
		putEndpoint(t, s, "acme", "main", nil)
		assert.Len(t, newWorker(s).step(t, key), 1, name)
	}
}

// peakHeap returns the most live heap that f needs. A test that calls it is not parallel.
func peakHeap(f func()) int64 {
	defer debug.SetGCPercent(debug.SetGCPercent(10))
	live := func() int64 {
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		return int64(sample[0].Value.Uint64())
	}
	runtime.GC()
	base, peak := live(), int64(0)
	done := make(chan struct{}, 1)
	go func() {
		defer func() { done <- struct{}{} }()
		f()
	}()
	for len(done) == 0 {
		peak = max(peak, live()-base)
		time.Sleep(time.Millisecond)
	}
	return peak
}

func TestALargeBatchNeedsLittleHeapBesideItself(t *testing.T) {
	s := open(t, pgtest.URL(t), postgres.Config{})
	addEndpoints(t, s, 10, "wide")
	for _, c := range []struct {
		name   string
		events []store.Event
		most   int64
	}{
		{"96 MiB of payloads", slices.Repeat([]store.Event{{Tenant: "acme", Payload: make([]byte, 1<<20)}}, 96), 48 << 20},
		{"100,000 deliveries", slices.Repeat([]store.Event{{Tenant: "wide", Payload: []byte("1")}}, 10_000), 100 << 20},
	} {
		peak := peakHeap(func() {
			_, err := s.Append(t.Context(), toEveryEndpoint(store.StatusPending, c.events...))
			assert.NoError(t, err)
		})
		t.Logf("%d MiB of live heap for %s", peak>>20, c.name)
		assert.Less(t, peak, c.most, "%s; the heap grows to twice what is live", c.name)
	}
}
