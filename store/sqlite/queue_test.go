package sqlite_test

import (
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
)

// These tests are of the logic that the SQL stores share, where the contract leaves it free.

// stalled returns a request whose routing, once begun, waits to be released.
func stalled(req store.AppendRequest) (_ store.AppendRequest, begun <-chan struct{}, release func()) {
	routing, released, route := make(chan struct{}), make(chan struct{}), req.Route
	begin := sync.OnceFunc(func() { close(routing) })
	req.Route = func(i int, r store.Routing) ([]store.Delivery, error) {
		begin()
		<-released
		return route(i, r)
	}
	return req, routing, sync.OnceFunc(func() { close(released) })
}

func TestACostlyTenantHoldsUpNoOthersAppend(t *testing.T) {
	s := open(t, tempFile(t))
	for _, id := range numbered("endpoint", 70) {
		putEndpoint(t, s, store.Endpoint{Tenant: "acme", ID: id})
	}
	// The first time, the store has yet to learn that the tenant is costly.
	for _, id := range []string{"first", "second"} {
		costly, begun, release := stalled(appendOf(id))
		defer release()
		var caller sync.WaitGroup
		caller.Go(func() { assert.NoError(t, errorOf(s.Append(t.Context(), costly))) })
		<-begun
		quiet := appendOf(id)
		quiet.Events[0].Tenant = "quiet"
		require.NoError(t, errorOf(s.Append(t.Context(), quiet)))
		release()
		caller.Wait()
	}
	counts, err := s.Count(t.Context(), store.CountQuery{Tenant: "acme"})
	require.NoError(t, err)
	assert.Equal(t, 140, counts.Pending)
}

func TestADeliveryWhoseEndpointWasErasedAsItWasAppendedGetsADeletedOne(t *testing.T) {
	ctx, s := t.Context(), open(t, tempFile(t))
	putEndpoint(t, s, store.Endpoint{Tenant: shop.Tenant, ID: shop.ID})
	late, begun, release := stalled(appendOf("late"))
	defer release()
	var caller sync.WaitGroup
	caller.Go(func() { assert.NoError(t, errorOf(s.Append(ctx, late))) })
	<-begun
	require.NoError(t, errorOf(s.Erase(ctx, store.EraseRequest{Tenant: shop.Tenant, Limit: 1})))
	release()
	caller.Wait()

	var views []store.View
	for range 2 {
		ready, err := s.Ready(ctx, store.ReadyQuery{Limit: 10})
		require.NoError(t, err)
		require.Equal(t, []store.Key{shop}, ready.Endpoints)
		require.NoError(t, errorOf(s.Update(ctx, store.UpdateRequest{
			Targets: []store.Target{{Key: shop, Due: 1}},
			Apply: func(_ time.Time, shown []store.View) (changes []store.Change, _ error) {
				views = shown
				for _, v := range shown {
					changes = append(changes, store.Change{Endpoint: v.Endpoint})
				}
				return changes, nil
			},
		})))
	}
	require.Len(t, views, 1)
	assert.NotZero(t, views[0].Endpoint.DeletedAt)
	assert.Len(t, views[0].Due, 1)
}

func TestReadyGoesRoundMoreEndpointsThanItMayList(t *testing.T) {
	const endpoints, limit = 12, 4
	ctx, s := t.Context(), open(t, tempFile(t))
	ids := numbered("endpoint", endpoints)
	for _, id := range ids {
		putEndpoint(t, s, store.Endpoint{Tenant: shop.Tenant, ID: id})
	}
	require.NoError(t, errorOf(s.Append(ctx, appendOf("e"))))
	// Half have turns, all at the same time, and half still have marks.
	for _, id := range ids[:endpoints/2] {
		require.NoError(t, errorOf(s.Update(ctx, claim(store.Key{Tenant: shop.Tenant, ID: id}, 0))))
	}
	listed := map[store.Key]bool{}
	for range endpoints / limit {
		ready, err := s.Ready(ctx, store.ReadyQuery{Limit: limit})
		require.NoError(t, err)
		require.Len(t, ready.Endpoints, limit)
		for _, key := range ready.Endpoints {
			listed[key] = true
		}
	}
	assert.Len(t, listed, endpoints)
}

func TestAVisitThatCannotTakeAllItsMarksStillFindsTheLongestDue(t *testing.T) {
	ctx, path := t.Context(), tempFile(t)
	s := open(t, path)
	putEndpoint(t, s, store.Endpoint{Tenant: shop.Tenant, ID: shop.ID})
	tx, err := appPool(t, path).BeginTx(ctx, nil)
	require.NoError(t, err)
	for i := range 1030 {
		req := appendOf(fmt.Sprint(i))
		req.Route = func(int, store.Routing) ([]store.Delivery, error) {
			return []store.Delivery{{EndpointID: shop.ID, Status: store.StatusPending, DueAt: epoch.Add(time.Duration(-i) * time.Second)}}, nil
		}
		require.NoError(t, errorOf(s.Tx(tx).Append(ctx, req)))
	}
	require.NoError(t, tx.Commit())

	for _, want := range []string{"1029", "1028"} {
		result, err := s.Update(ctx, claim(shop, 1))
		require.NoError(t, err)
		require.Len(t, result.Events, 1)
		for _, e := range result.Events {
			assert.Equal(t, want, e.ID)
		}
	}
	usage, err := s.Usage(ctx, store.UsageQuery{Tenant: shop.Tenant, Limit: 2})
	require.NoError(t, err)
	var events int
	for _, day := range usage {
		events += day.Events
	}
	assert.Equal(t, 1030, events)
}

func TestUsageStaysWithItsDayAsItsCountsMove(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const day = 24 * time.Hour
		ctx, s, first := t.Context(), open(t, tempFile(t)), time.Now().UTC()
		putEndpoint(t, s, store.Endpoint{Tenant: shop.Tenant, ID: shop.ID})
		require.NoError(t, errorOf(s.Append(ctx, appendOf("a", "b"))))
		require.NoError(t, finishDue(t, s, shop, noResponse))
		require.NoError(t, errorOf(s.Append(ctx, appendOf("overnight"))))
		time.Sleep(day)
		require.NoError(t, errorOf(s.Append(ctx, appendOf("c"))))
		require.NoError(t, finishDue(t, s, shop, noResponse))
		time.Sleep(day)
		require.NoError(t, errorOf(s.Append(ctx, appendOf("d"))))

		want := []store.Usage{
			{Tenant: "acme", Day: first, Events: 3, Succeeded: 2, Attempts: 2},
			{Tenant: "acme", Day: first.Add(day), Events: 1, Succeeded: 2, Attempts: 2},
			{Tenant: "acme", Day: first.Add(2 * day), Events: 1},
		}
		for kept := len(want) + 1; kept > 0; kept-- {
			for _, all := range []bool{false, true} {
				usage, err := s.Usage(ctx, store.UsageQuery{Tenant: "acme", AllTenants: all, Limit: 10})
				require.NoError(t, err)
				require.Equal(t, want[max(0, len(want)-kept):], usage)
			}
			require.NoError(t, errorOf(s.Sweep(ctx, store.SweepRequest{UsageAge: time.Duration(kept-1) * day, Limit: 10})))
		}
	})
}
