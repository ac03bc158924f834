package memory_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/memory"
	"github.com/outhook/outhook/store/storetest"
)

var key = store.Key{Tenant: "acme", ID: "ep"}

// queued returns a store whose one endpoint has n deliveries, due after a wait.
func queued(t testing.TB, n int, wait time.Duration) *memory.Store {
	t.Helper()
	s := memory.New()
	require.NoError(t, s.PutEndpoint(t.Context(), store.PutEndpointRequest{Key: key, Build: func(store.Slot) (store.Endpoint, []store.TrailEntry, error) {
		return store.Endpoint{Tenant: key.Tenant, ID: key.ID}, nil, nil
	}}))
	events := make([]store.Event, n)
	for i := range events {
		events[i] = store.Event{Tenant: key.Tenant, ID: fmt.Sprint("evt", i)}
	}
	_, err := s.Append(t.Context(), store.AppendRequest{Events: events, Route: func(i int, r store.Routing) ([]store.Delivery, error) {
		return []store.Delivery{{ID: fmt.Sprint("whd", i), EndpointID: key.ID, Status: store.StatusPending, DueAt: r.Now.Add(wait)}}, nil
	}})
	require.NoError(t, err)
	return s
}

// changeDue runs an Update on the endpoint's longest due delivery.
func changeDue(t testing.TB, s *memory.Store, change func(now time.Time, c store.Change) []store.Change) error {
	_, err := s.Update(t.Context(), store.UpdateRequest{
		Targets: []store.Target{{Key: key, Due: 1}},
		Apply: func(now time.Time, views []store.View) ([]store.Change, error) {
			return change(now, store.Change{Endpoint: views[0].Endpoint, Deliveries: []store.Delivery{views[0].Due[0]}}), nil
		},
	})
	return err
}

func finish(now time.Time, c store.Change) []store.Change {
	c.Deliveries[0].Status, c.Deliveries[0].UpdatedAt = store.StatusSucceeded, now
	return []store.Change{c}
}

func deliveries(t *testing.T, s *memory.Store) []store.Delivery {
	t.Helper()
	all, err := s.Deliveries(t.Context(), store.DeliveryQuery{AllTenants: true, Limit: 100})
	require.NoError(t, err)
	return all
}

func TestTheStoreKeepsTheContract(t *testing.T) {
	storetest.Run(t, func(*testing.T) store.Store { return memory.New() })
}

func TestATurnComesExactlyOnTimeInABubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, turn := queued(t, 1, time.Hour), time.Now().Add(time.Hour)

		time.Sleep(time.Hour - time.Nanosecond)
		res, err := s.Ready(t.Context(), store.ReadyQuery{Limit: 10})
		require.NoError(t, err)
		assert.Equal(t, store.ReadyResult{Now: turn.Add(-time.Microsecond).Round(0), Next: turn.Round(0)}, res)

		time.Sleep(time.Nanosecond)
		res, err = s.Ready(t.Context(), store.ReadyQuery{Limit: 10})
		require.NoError(t, err)
		assert.Equal(t, []store.Key{key}, res.Endpoints)
	})
}

func TestRetentionCountsFromTheLastUpdate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const age = 30 * 24 * time.Hour
		s := queued(t, 1, 0)
		time.Sleep(time.Hour)
		require.NoError(t, changeDue(t, s, finish))

		expired := func(now time.Time, c store.Candidate) bool { return now.Sub(c.FinishedAt) >= age }
		for step, wait := range []time.Duration{age - time.Microsecond, time.Microsecond} {
			time.Sleep(wait)
			res, err := s.Prune(t.Context(), store.PruneRequest{AllTenants: true, Limit: 10, Expired: expired})
			require.NoError(t, err)
			require.Len(t, res.Examined, 1)
			assert.Equal(t, step == 1, res.Examined[0].Removed)
		}
	})
}

func TestARouteThatBreaksTheContractIsRefused(t *testing.T) {
	pending := store.Delivery{ID: "whd", EndpointID: key.ID, Status: store.StatusPending}
	for want, routed := range map[string][]store.Delivery{
		"which it was not given": {{ID: "whd", EndpointID: "unknown", Status: store.StatusPending}},
		"two deliveries":         {pending, pending},
		"in flight":              {{ID: "whd", EndpointID: key.ID, Status: store.StatusInFlight}},
	} {
		s := queued(t, 0, 0)
		_, err := s.Append(t.Context(), store.AppendRequest{
			Events: []store.Event{{Tenant: key.Tenant, ID: "good"}, {Tenant: key.Tenant, ID: "bad"}},
			Route: func(i int, _ store.Routing) ([]store.Delivery, error) {
				return [][]store.Delivery{{pending}, routed}[i], nil
			},
		})
		require.ErrorContains(t, err, want)
		assert.Empty(t, deliveries(t, s))
	}
}

func TestAChangeThatBreaksTheContractIsRefused(t *testing.T) {
	s := queued(t, 2, 0)
	before := deliveries(t, s)
	for want, spoil := range map[string]func(*store.Change){
		"changed the key":      func(c *store.Change) { c.Endpoint.ID = "other" },
		"not in its view":      func(c *store.Change) { c.Deliveries = append(c.Deliveries, before[1]) },
		"twice":                func(c *store.Change) { c.Deliveries = append(c.Deliveries, before[0]) },
		"without its delivery": func(c *store.Change) { c.Attempts = []store.Attempt{{DeliverySeq: before[1].Seq}} },
	} {
		require.ErrorContains(t, changeDue(t, s, func(now time.Time, c store.Change) []store.Change {
			spoil(&c)
			return finish(now, c)
		}), want)
	}
	require.ErrorContains(t, changeDue(t, s, func(time.Time, store.Change) []store.Change { return nil }), "0 changes for 1 views")
	assert.Equal(t, before, deliveries(t, s))

	_, err := s.Update(t.Context(), store.UpdateRequest{Targets: []store.Target{{Key: key}, {Key: key}}})
	require.ErrorContains(t, err, "twice")
	require.ErrorContains(t, s.PutEndpoint(t.Context(), store.PutEndpointRequest{
		Key: key, Build: func(store.Slot) (store.Endpoint, []store.TrailEntry, error) {
			return store.Endpoint{ID: "other"}, nil, nil
		},
	}), "changed the key")
}

func TestACallbackThatPanicsLeavesTheStoreUsable(t *testing.T) {
	s := queued(t, 1, 0)
	require.Panics(t, func() { _ = changeDue(t, s, func(time.Time, store.Change) []store.Change { panic("bug") }) })
	require.NoError(t, changeDue(t, s, finish))
	assert.Equal(t, store.StatusSucceeded, deliveries(t, s)[0].Status)
}

const backlog = 50_000

func BenchmarkReadyWithABacklog(b *testing.B) {
	s, ctx := queued(b, backlog, time.Hour), b.Context()
	for b.Loop() {
		if _, err := s.Ready(ctx, store.ReadyQuery{Limit: 100}); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkUpdateWithABacklog(b *testing.B) {
	s := queued(b, backlog, 0)
	for b.Loop() {
		if err := changeDue(b, s, func(now time.Time, c store.Change) []store.Change {
			c.Deliveries[0].DueAt = now
			return []store.Change{c}
		}); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkADelivery appends, claims and finishes one.
func BenchmarkADelivery(b *testing.B) {
	s, ctx := queued(b, 0, 0), b.Context()
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		id := fmt.Sprintf("%036d", i)
		_, err := s.Append(ctx, store.AppendRequest{
			Events: []store.Event{{Tenant: key.Tenant, ID: id, Payload: []byte("{}")}},
			Route: func(_ int, r store.Routing) ([]store.Delivery, error) {
				return []store.Delivery{{ID: id, EndpointID: key.ID, Status: store.StatusPending, DueAt: r.Now}}, nil
			},
		})
		require.NoError(b, err)
		var claimed store.Change
		require.NoError(b, changeDue(b, s, func(now time.Time, c store.Change) []store.Change {
			c.Deliveries[0].Status, c.Deliveries[0].Lease, c.Deliveries[0].DueAt = store.StatusInFlight, 1, now.Add(time.Minute)
			claimed = c
			return []store.Change{c}
		}))
		_, err = s.Update(ctx, store.UpdateRequest{Targets: []store.Target{{Key: key}}, Apply: func(now time.Time, _ []store.View) ([]store.Change, error) {
			claimed.Deliveries[0].Lease = 0
			return finish(now, claimed), nil
		}})
		require.NoError(b, err)
	}
}
