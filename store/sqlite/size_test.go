package sqlite_test

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
)

func TestABatchOf100000DeliveriesNeedsLittleMemory(t *testing.T) {
	const endpoints, events = 50, 2000
	path := tempFile(t)
	s := open(t, path)
	for _, id := range numbered("endpoint", endpoints) {
		putEndpoint(t, s, store.Endpoint{Tenant: shop.Tenant, ID: id})
	}
	// The heap's size from the system only grows, so it shows the peak.
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	runtime.GC()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	require.NoError(t, errorOf(s.Append(t.Context(), appendOf(numbered("e", events)...))))
	runtime.ReadMemStats(&after)

	t.Logf("the heap has grown to %d MiB", after.HeapSys>>20)
	assert.LessOrEqual(t, after.HeapSys, max(before.HeapSys, 200<<20))
	assert.Equal(t, fmt.Sprint(endpoints*events), value(t, appPool(t, path), "SELECT count(*) FROM outhook_pending"))
}

func TestAVisitCostsNoMoreWhenMoreOrderingKeysHaveNews(t *testing.T) {
	var pages []int
	for _, keys := range []int{1500, 6000} {
		s, cost := metered(t, tempFile(t))
		putEndpoint(t, s, store.Endpoint{Tenant: shop.Tenant, ID: shop.ID})
		req := appendOf(numbered("e", keys)...)
		route := req.Route
		req.Route = func(i int, r store.Routing) ([]store.Delivery, error) {
			deliveries, err := route(i, r)
			deliveries[0].OrderingKey = fmt.Sprint(i)
			return deliveries, err
		}
		require.NoError(t, errorOf(s.Append(t.Context(), req)))
		pages = append(pages, cost(func() {
			result, err := s.Update(t.Context(), claim(shop, 10))
			require.NoError(t, err)
			require.Len(t, result.Events, 10)
		}))
	}
	assert.Less(t, pages[1], pages[0]*3/2)
}

func TestAnIdleNodeReadsNextToNothingAndWritesNothing(t *testing.T) {
	ctx, path := t.Context(), tempFile(t)
	s, cost := metered(t, path)
	putEndpoint(t, s, store.Endpoint{Tenant: shop.Tenant, ID: shop.ID})
	req := appendOf(numbered("e", 5000)...)
	req.Route = func(_ int, r store.Routing) ([]store.Delivery, error) {
		return []store.Delivery{{EndpointID: shop.ID, Status: store.StatusPending, DueAt: r.Now.Add(time.Hour)}}, nil
	}
	require.NoError(t, errorOf(s.Append(ctx, req)))
	require.NoError(t, errorOf(s.Update(ctx, claim(shop, 1))))

	log, err := os.ReadFile(path + "-wal")
	require.NoError(t, err)
	const month = 30 * 24 * time.Hour
	assert.Less(t, cost(func() {
		ready, err := s.Ready(ctx, store.ReadyQuery{Limit: 1000})
		require.NoError(t, err)
		require.Empty(t, ready.Endpoints)
		require.NoError(t, errorOf(s.Sweep(ctx, store.SweepRequest{EndpointAge: month, TrailAge: month, UsageAge: month, Limit: 1000})))
	}), 30)
	after, err := os.ReadFile(path + "-wal")
	require.NoError(t, err)
	assert.Equal(t, len(log), len(after))
}
