package mysql_test

import (
	"fmt"
	"runtime"
	"runtime/metrics"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/mysqltest"
)

func addEndpoints(n node, tenant string, count int) {
	for i := range count {
		must(n.Tenant(tenant).CreateEndpoint(n.t.Context(), delivery.EndpointSpec{ID: fmt.Sprint(i), URL: fmt.Sprintf("https://%d.example", i)}))
	}
}

func withDistinctKeys(tenant string, count int) []delivery.Event {
	batch := make([]delivery.Event, count)
	for i := range batch {
		batch[i] = delivery.Event{Tenant: tenant, Type: "order.placed", OrderingKey: fmt.Sprint(i)}
	}
	return batch
}

// dueOfEach enqueues events with distinct ordering keys for some endpoints, and counts the
// due deliveries that one update then sees for each, of the most that it asks for.
func dueOfEach(t *testing.T, s store.Store, endpoints, keys, most int) (counts []int) {
	n := newNode(t, s)
	addEndpoints(n, "acme", endpoints)
	must(n.EnqueueBatch(t.Context(), withDistinctKeys("acme", keys)))
	req := store.UpdateRequest{Apply: func(_ time.Time, views []store.View) (changes []store.Change, _ error) {
		counts = nil
		for _, v := range views {
			counts = append(counts, len(v.Due))
			changes = append(changes, store.Change{Endpoint: v.Endpoint})
		}
		return changes, nil
	}}
	for i := range endpoints {
		req.Targets = append(req.Targets, store.Target{Key: store.Key{Tenant: "acme", ID: fmt.Sprint(i)}, Due: most})
	}
	must(s.Update(t.Context(), req))
	return counts
}

func TestAnUpdateSeesAllTheNewsOfEndpointsThatHaveMoreThanOneStatementReads(t *testing.T) {
	t.Parallel()
	assert.Equal(t, slices.Repeat([]int{200}, 7), dueOfEach(t, open(t, mysqltest.URL(t)), 7, 200, 1000))
}

// peakHeap returns the most bytes that objects took while f ran, garbage included.
func peakHeap(f func()) (peak uint64) {
	runtime.GC()
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	for tick := time.Tick(2 * time.Millisecond); ; {
		select {
		case <-done:
			return peak
		case <-tick:
			metrics.Read(sample)
			peak = max(peak, sample[0].Value.Uint64())
		}
	}
}

// It is not parallel, since the heap is the whole process's.
func TestABatchOfAHundredThousandDeliveriesNeedsLittleMemory(t *testing.T) {
	mysqltest.Long(t)
	mysqltest.SkipOnVitess(t, "on a small machine it outlasts the limit on a transaction")
	n := newNode(t, open(t, mysqltest.URL(t)))
	addEndpoints(n, "acme", 10)
	batch := make([]delivery.Event, 10_000)
	for i := range batch {
		batch[i] = delivery.Event{Tenant: "acme", Type: "order.placed", Data: 1}
	}
	peak := peakHeap(func() { must(n.EnqueueBatch(t.Context(), batch)) })
	t.Logf("the heap reached %d MiB", peak>>20)
	assert.Less(t, peak, uint64(200<<20))
	assert.Equal(t, 100_000, must(n.Stats(t.Context())).Pending)
}

func TestAVisitToAnEndpointWithThousandsOfNewOrderingKeysReadsFewOfThem(t *testing.T) {
	mysqltest.Long(t)
	mysqltest.SkipOnVitess(t, "its sessions have no counters")
	t.Parallel()
	const keys, endpoints = 5000, 10
	pool := mysqltest.Pool(t, mysqltest.URL(t), "interpolateParams=true", "multiStatements=true")
	pool.SetMaxOpenConns(1)
	n := newNode(t, openOn(t, pool))
	addEndpoints(n, "acme", endpoints)
	must(n.EnqueueBatch(t.Context(), withDistinctKeys("acme", keys)))

	before := mysqltest.RowsRead(t, pool)
	require.Len(t, must(n.Store().Ready(t.Context(), store.ReadyQuery{Limit: 100})).Endpoints, endpoints)
	assert.Less(t, mysqltest.RowsRead(t, pool)-before, 20*endpoints, "the search for work")

	before = mysqltest.RowsRead(t, pool)
	must(n.Store().Update(t.Context(), store.UpdateRequest{
		Targets: []store.Target{{Key: store.Key{Tenant: "acme", ID: "0"}, Due: 16}},
		Apply: func(_ time.Time, views []store.View) ([]store.Change, error) {
			assert.Len(t, views[0].Due, 16)
			return []store.Change{{Endpoint: views[0].Endpoint}}, nil
		},
	}))
	assert.Less(t, mysqltest.RowsRead(t, pool)-before, keys)
}
