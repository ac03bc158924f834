package kv_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/kv"
)

func errorOf[T any](_ T, err error) error { return err }

// costs counts the work of some calls, in a store that has n each of idle tenants, dead
// deliveries, and deliveries that wait behind an ordering key.
func costs(t *testing.T, n int) map[string]int {
	db, ctx := &strictDB{}, t.Context()
	s := kv.New(db)
	common := store.Label{Name: "a", Value: "common"}
	require.NoError(t, putEndpoint(t, s, orders, unchanged))
	require.NoError(t, enqueue(t, s, store.Event{Tenant: orders.Tenant, ID: "rare", Labels: []store.Label{common, label}}))
	require.NoError(t, advance(t, s, orders, 1, store.StatusSucceeded))
	for i := range n {
		require.NoError(t, putEndpoint(t, s, store.Key{Tenant: fmt.Sprint("idle", i), ID: "ep"}, unchanged))
		require.NoError(t, enqueue(t, s, store.Event{Tenant: orders.Tenant, ID: fmt.Sprint("dead", i), Labels: []store.Label{common}}))
	}
	require.NoError(t, advance(t, s, orders, n, store.StatusDead))
	for i := range n {
		require.NoError(t, enqueue(t, s, store.Event{Tenant: orders.Tenant, ID: fmt.Sprint("waiting", i), OrderingKey: "k"}))
	}
	time.Sleep(time.Minute)
	now := time.Now()

	counted := map[string]int{}
	count := func(name string, err error) {
		require.NoError(t, err, name)
		counted[name] = db.calls
		db.calls = 0
	}
	db.calls = 0
	count("append", enqueue(t, s, store.Event{Tenant: orders.Tenant, ID: "new", OrderingKey: "k"}))
	count("ready", errorOf(s.Ready(ctx, store.ReadyQuery{Limit: 10})))
	count("backlogs", errorOf(s.Backlogs(ctx, store.BacklogQuery{Limit: 10})))
	count("claim", advance(t, s, orders, 10, store.StatusInFlight))
	count("unfinished", errorOf(s.Count(ctx, store.CountQuery{AllTenants: true, Unfinished: true})))
	count("count", errorOf(s.Count(ctx, store.CountQuery{Tenant: orders.Tenant})))
	count("by status", errorOf(s.Deliveries(ctx, store.DeliveryQuery{AllTenants: true, Status: store.StatusSucceeded, Descending: true, Limit: 10})))
	count("deliveries since", errorOf(s.Deliveries(ctx, store.DeliveryQuery{Tenant: orders.Tenant, Since: now, Limit: 10})))
	count("feed since", errorOf(s.Events(ctx, store.EventQuery{Tenant: orders.Tenant, Since: now, Limit: 10})))
	count("by labels", errorOf(s.FindEvents(ctx, store.FindQuery{AllTenants: true, Labels: []store.Label{common, label}, Limit: 10})))
	count("by id", errorOf(s.FindEvents(ctx, store.FindQuery{AllTenants: true, IDs: []string{"rare"}, Limit: 10})))
	count("attempts", errorOf(s.Attempts(ctx, store.AttemptQuery{Tenant: orders.Tenant, DeliveryID: "rare", Limit: 10})))
	count("failing", errorOf(s.Endpoints(ctx, store.EndpointQuery{AllTenants: true, Failing: true, Limit: 10})))
	count("troubled", errorOf(s.Endpoints(ctx, store.EndpointQuery{AllTenants: true, Troubled: true, Limit: 10})))
	count("notices", errorOf(s.Endpoints(ctx, store.EndpointQuery{AllTenants: true, NoticeDue: true, Limit: 10})))
	count("suspended", errorOf(s.Tenants(ctx, store.TenantQuery{Suspended: true, Limit: 10})))
	count("trail", errorOf(s.Trail(ctx, store.TrailQuery{Tenant: orders.Tenant, Limit: 10})))
	count("sweep", errorOf(s.Sweep(ctx, store.SweepRequest{EndpointAge: time.Hour, TrailAge: time.Hour, UsageAge: time.Hour, Limit: 10})))
	count("prune", prune(t, s, 10))
	return counted
}

func TestTheCostOfACallDoesNotGrowWithTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		assert.Equal(t, costs(t, 30), costs(t, 300))
	})
}
