package mysql_test

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/mysqltest"
	"github.com/outhook/outhook/store/mysql"
)

// onTwoShards returns a store on Vitess, and a tenant of each shard.
// With flags, the test has a Vitess of its own.
func onTwoShards(t *testing.T, flags ...string) (url string, s *mysql.Store, tenants []string) {
	if !mysqltest.OnVitess() {
		t.Skip("this needs Vitess: run .ci/vitess")
	}
	t.Parallel()
	if len(flags) > 0 {
		url = mysqltest.StartVitess(t, flags...)
	} else {
		url = mysqltest.URL(t)
	}
	s = open(t, url)
	byShard := map[string]string{}
	for i := range 20 {
		byShard[s.Partition(fmt.Sprint("tenant-", i))] = fmt.Sprint("tenant-", i)
	}
	require.Len(t, byShard, 2)
	return url, s, slices.Sorted(maps.Values(byShard))
}

// metered runs one call at a time, and counts the gateway's calls to each shard
// for Append and for Update.
type metered struct {
	*mysql.Store
	read func() map[string]int

	mu    sync.Mutex
	calls map[string]map[string]int
}

func measure[T any](m *metered, method string, call func() (T, error)) (T, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.read()
	result, err := call()
	for shard, n := range m.read() {
		if counts := m.calls[method]; counts != nil && n > before[shard] {
			counts[shard] += n - before[shard]
		}
	}
	return result, err
}

func (m *metered) Append(ctx context.Context, req store.AppendRequest) (store.AppendResult, error) {
	return measure(m, "Append", func() (store.AppendResult, error) { return m.Store.Append(ctx, req) })
}

func (m *metered) Update(ctx context.Context, req store.UpdateRequest) (store.UpdateResult, error) {
	return measure(m, "Update", func() (store.UpdateResult, error) { return m.Store.Update(ctx, req) })
}

func (m *metered) Ready(ctx context.Context, q store.ReadyQuery) (store.ReadyResult, error) {
	return measure(m, "Ready", func() (store.ReadyResult, error) { return m.Store.Ready(ctx, q) })
}

func (m *metered) Prune(ctx context.Context, req store.PruneRequest) (store.PruneResult, error) {
	return measure(m, "Prune", func() (store.PruneResult, error) { return m.Store.Prune(ctx, req) })
}

func (m *metered) Record(ctx context.Context, req store.RecordRequest) (store.Record, error) {
	return measure(m, "Record", func() (store.Record, error) { return m.Store.Record(ctx, req) })
}

func (m *metered) Records(ctx context.Context, q store.RecordQuery) ([]store.Record, error) {
	return measure(m, "Records", func() ([]store.Record, error) { return m.Store.Records(ctx, q) })
}

func TestOnVitessEnqueueingClaimingAndSavingForATenantTouchOnlyItsShard(t *testing.T) {
	url, s, tenants := onTwoShards(t)
	m := &metered{Store: s, read: func() map[string]int { return mysqltest.ShardCalls(t, url) }}
	n := newNode(t, m, tenants...)
	for _, tenant := range tenants {
		first, second := event(tenant, "first"), event(tenant, "second")
		first.OrderingKey, second.OrderingKey = "order", "order"
		for _, batch := range [][]delivery.Event{{event(tenant, "plain")}, {first, second}} {
			m.calls = map[string]map[string]int{"Append": {}, "Update": {}, "Ready": {}}
			must(n.EnqueueBatch(t.Context(), batch))
			require.Len(t, n.deliver(), len(batch))
			t.Logf("calls to each shard for %d events of %s: %v", len(batch), tenant, m.calls)
			for _, method := range []string{"Append", "Update"} {
				assert.Equal(t, []string{s.Partition(tenant)}, slices.Collect(maps.Keys(m.calls[method])), method)
			}
			assert.Len(t, m.calls["Ready"], 2, "the search for work asks every shard")
		}
	}
}

func TestOnVitessAnUpdateMayReadMoreRowsThanOneAnswerHolds(t *testing.T) {
	_, s, _ := onTwoShards(t)
	assert.Equal(t, slices.Repeat([]int{1}, 10), dueOfEach(t, s, 10, 1100, 1))
}

func TestOnVitessAPoolAtAnotherIsolationLevelIsRefusedWithTheCure(t *testing.T) {
	url, _, _ := onTwoShards(t)
	assert.ErrorContains(t, errorOf(mysql.New(t.Context(), mysqltest.Pool(t, url), quiet)), "transaction_isolation='READ-COMMITTED'")
}

func TestOnVitessATransactionAcrossShardsIsAtomicOrRefused(t *testing.T) {
	url, s, tenants := onTwoShards(t)
	n := newNode(t, s, tenants...)
	enqueueIn := func(mode string) error {
		tx := begin(t, mysqltest.Pool(t, url, "transaction_mode='"+mode+"'"), sql.LevelDefault)
		if _, err := n.EnqueueBatchTx(t.Context(), s.Tx(tx), []delivery.Event{event(tenants[0], mode), event(tenants[1], mode)}); err != nil {
			_ = tx.Commit() // as a careless application would; Vitess may have ended it
			return err
		}
		return tx.Commit()
	}
	assert.ErrorContains(t, enqueueIn("multi"), "transaction_mode=twopc")
	assert.ErrorContains(t, enqueueIn("single"), "multi-db transaction")
	assert.NoError(t, enqueueIn("twopc"))
	assert.Equal(t, []string{"twopc", "twopc"}, n.deliver())
}

func TestOnVitessWithoutTwoPhaseCommitACallAcrossShardsIsRefusedWholeAndDeliveryWorks(t *testing.T) {
	_, s, tenants := onTwoShards(t, "--twopc-abandon-age=0")
	n := newNode(t, s, tenants...)
	require.ErrorContains(t, errorOf(n.EnqueueBatch(bounded(t), []delivery.Event{event(tenants[0], "both"), event(tenants[1], "both")})), "2pc is not enabled")

	var callers sync.WaitGroup
	for _, tenant := range tenants {
		callers.Go(func() { assert.NoError(t, errorOf(n.Enqueue(bounded(t), event(tenant, "alone")))) })
	}
	callers.Wait()
	assert.Equal(t, []string{"alone", "alone"}, n.deliver())
	for _, tenant := range tenants {
		assert.Equal(t, []string{"alone"}, n.feed(tenant))
	}
	assert.Equal(t, 2, pruneAll(t, s))
}
