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

func TestAnOrderedDeliveryCostsOneUpdateOfTwoRoundTripsAndReadyCostsOne(t *testing.T) {
	t.Parallel()
	s, r := openRecorded(t, pgtest.URL(t))
	key := putEndpoint(t, s, "acme", "main", nil)
	appended := enqueue(t, s, slices.Repeat([]store.Event{{Tenant: "acme", OrderingKey: "k"}}, 3)...)
	assert.Len(t, r.during(func() { assert.Equal(t, []store.Key{key}, ready(t, s, 1000).Endpoints) }), 1)
	for _, e := range appended.Events {
		assert.Len(t, r.during(func() {
			claimed := step(t, s, key)
			assert.Len(t, claimed, 1)
			assert.Contains(t, claimed, e.Seq)
		}), 2)
	}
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
	_, err = holder.Exec(t.Context(), "UPDATE outhook_endpoints SET failures = 1 WHERE id = 'taken'")
	require.NoError(t, err)

	assert.Len(t, step(t, s, taken, free), 1)
	assert.Equal(t, "taken", value(t, pool, "SELECT endpoint_id FROM outhook_markers"))
	assert.Equal(t, "2", value(t, pool, "SELECT lane FROM outhook_queue WHERE endpoint_id = 'taken'"))
	require.NoError(t, holder.Rollback(t.Context()))
	assert.Len(t, step(t, s, taken), 1)
}

func TestReadyFoldsABoundedPartOfAWideTenantsMarkersAndListsTheOthers(t *testing.T) {
	t.Parallel()
	address, pool := newDatabase(t)
	s, r := openRecorded(t, address)
	addEndpoints(t, pool, 2500, "m-wide")
	small := []store.Key{putEndpoint(t, s, "a-small", "main", nil), putEndpoint(t, s, "z-small", "main", nil)}
	enqueue(t, s, store.Event{Tenant: "m-wide"})
	execute(t, pool, "INSERT INTO outhook_markers SELECT m.* FROM outhook_markers m, generate_series(1, 20)")
	enqueue(t, s, store.Event{Tenant: "a-small"}, store.Event{Tenant: "z-small"})
	markers := func() int {
		n, err := strconv.Atoi(value(t, pool, "SELECT count(*) FROM outhook_markers"))
		require.NoError(t, err)
		return n
	}

	before := markers()
	var first store.ReadyResult
	assert.Len(t, r.during(func() { first = ready(t, s, 10_000) }), 4)
	assert.Subset(t, first.Endpoints, small)
	assert.LessOrEqual(t, before-markers(), 32_768)
	assert.Equal(t, time.Microsecond, first.Next.Sub(first.Now), "it asks to be called again")
	assert.Len(t, ready(t, s, 10_000).Endpoints, 2502, "the second call reaches the rest")
}

func TestAHeavyTenantThatIsBeingRoutedDelaysNoOtherAppend(t *testing.T) {
	t.Parallel()
	address, pool := newDatabase(t)
	s := open(t, address, postgres.Config{})
	addEndpoints(t, pool, 3000, "wide")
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
	assert.Equal(t, "3", value(t, pool, "SELECT count(*) FROM outhook_events"))
}

func TestALargeRecordIsReadAgainOnlyWhenAnyNodeHasChangedIt(t *testing.T) {
	t.Parallel()
	address, pool := newDatabase(t)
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
	step(t, s, key)
	extra, received := route()
	assert.Equal(t, large, extra)
	assert.Less(t, received, len(large)/10)

	// A node of the first release knows nothing of digests.
	for _, size := range []int{len(large), 10, len(large)} {
		execute(t, pool, "UPDATE outhook_endpoints SET extra = repeat('b', "+strconv.Itoa(size)+")::bytea")
		extra, _ = route()
		assert.Equal(t, bytes.Repeat([]byte("b"), size), extra)
	}
}

func TestALeaseThatANodeOfTheFirstReleaseWroteIsSeen(t *testing.T) {
	t.Parallel()
	address, pool := newDatabase(t)
	s := open(t, address, postgres.Config{})
	key := putEndpoint(t, s, "acme", "main", nil)
	enqueue(t, s, store.Event{Tenant: "acme"})
	execute(t, pool, `UPDATE outhook_queue SET lane = 0, status = 'in_flight'; UPDATE outhook_endpoints SET turn = now()`)
	step(t, s, key)
	assert.Equal(t, "succeeded", value(t, pool, "SELECT status FROM outhook_delivery_log"))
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
	cost := func(rounds int) int {
		for range rounds {
			enqueue(t, s, slices.Repeat([]store.Event{{Tenant: "acme"}}, 100)...)
			step(t, s, key)
		}
		step(t, s, key)
		return buffers(t, pool, r.during(func() { step(t, s, key) }))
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
			return s.PutEndpoint(ctx, store.PutEndpointRequest{Key: key, Build: func(store.Slot) (store.Endpoint, error) { panic(fault) }})
		},
		"settings": func() error {
			_, err := s.Settings(ctx, store.SettingsRequest{Tenant: "acme", Apply: func(store.Settings) (store.Settings, error) { panic(fault) }})
			return err
		},
	} {
		assert.Panics(t, func() { t.Error(name, "returned", call()) }, name)
		enqueue(t, s, store.Event{Tenant: "acme"})
		putEndpoint(t, s, "acme", "main", nil)
		assert.Len(t, step(t, s, key), 1, name)
	}
}

// It is not parallel, since it measures the process's heap.
func TestALargeBatchNeedsLittleHeapBesideItself(t *testing.T) {
	s := open(t, pgtest.URL(t), postgres.Config{})
	const each, count = 1 << 20, 96
	payload := make([]byte, each)
	events := slices.Repeat([]store.Event{{Tenant: "acme", Payload: payload}}, count)

	defer debug.SetGCPercent(debug.SetGCPercent(10))
	live := func() int64 {
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		return int64(sample[0].Value.Uint64())
	}
	runtime.GC()
	base, peak := live(), int64(0)
	done := make(chan error, 1)
	go func() {
		_, err := s.Append(t.Context(), toEveryEndpoint(store.StatusPending, events...))
		done <- err
	}()
	for len(done) == 0 {
		peak = max(peak, live()-base)
		time.Sleep(time.Millisecond)
	}
	require.NoError(t, <-done)
	t.Logf("%d MiB of live heap for a batch of %d MiB", peak>>20, count)
	assert.Less(t, peak, int64(each*count/2))
}
