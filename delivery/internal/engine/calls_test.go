package engine_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store"
)

func sized(r *receiver, size int) delivery.Event {
	return delivery.Event{Tenant: r.key.Tenant, EndpointID: r.key.ID, Body: bytes.Repeat([]byte("x"), size), ContentType: "text/plain"}
}

func TestASlowHookSlowsOnlyTheEndpointThatCausesItsCalls(t *testing.T) {
	for _, slowness := range []time.Duration{10 * time.Millisecond, 200 * time.Millisecond} {
		var attempts, deaths, running atomic.Int64
		hooks := delivery.Hooks{
			OnAttempt: func(context.Context, delivery.Attempt, delivery.Delivery) {
				assert.Zero(t, running.Load(), "hooks run one at a time")
				attempts.Add(1)
			},
			OnDead: func(context.Context, delivery.Delivery) {
				running.Add(1)
				defer running.Add(-1)
				time.Sleep(slowness)
				deaths.Add(1)
			},
		}
		inWorld(t, delivery.Config{Hooks: []delivery.Hooks{hooks}}, func(t *testing.T, w *world) {
			deleted := w.crowd(1, 1, 2000, takes(0, 200))[0]
			require.NoError(t, w.app.Tenant(deleted.key.Tenant).DeleteEndpoint(t.Context(), deleted.key.ID))
			healthy := w.endpoint("healthy", delivery.EndpointSpec{}, takes(100*time.Millisecond, 200))
			w.run(w.app)
			w.enqueueFor(healthy, 1000)
			pass(6500 * time.Millisecond)

			stats, err := w.app.Stats(t.Context())
			require.NoError(t, err)
			assert.Equal(t, 1000, stats.Succeeded, "sent and saved as fast as alone")
			assert.Less(t, stats.Dead-int(deaths.Load()), 1100, "the calls that wait are bounded")
			pass(2000 * slowness)
			assert.Equal(t, [2]int64{1000, 2000}, [2]int64{attempts.Load(), deaths.Load()}, "no call is dropped")
		})
	}
}

func TestAnEndpointThatMakesCallsFailHurtsOnlyItselfAndIsNamed(t *testing.T) {
	errRow := errors.New("a row cannot be read")
	inWorld(t, delivery.Config{}, func(t *testing.T, w *world) {
		crowd := w.crowd(40, 1, 20, takes(100*time.Millisecond, 200))
		bad := crowd[7]
		w.store.intercept(func(_ context.Context, targets []store.Target) error {
			if names(targets, bad) {
				return errRow
			}
			return nil
		})
		w.run(w.app)
		pass(time.Second)
		for _, r := range slices.Delete(slices.Clone(crowd), 7, 8) {
			assert.Equal(t, 20, w.seen(r).done)
		}
		assert.Zero(t, w.trickle(crowd[0], time.Minute))
		assert.ErrorIs(t, w.app.Health(), errRow)
		assert.EqualError(t, w.app.Health(), `endpoint "`+bad.key.ID+`" of tenant "crowd-7" is held up: `+errRow.Error())

		w.store.intercept(nil)
		pass(3 * time.Second)
		assert.Equal(t, 20, w.seen(bad).done)
		assert.NoError(t, w.app.Health())
	})
}

func TestAStoreThatWaitsForLocksHoldsUpTheOtherEndpointsOnlyBriefly(t *testing.T) {
	inWorld(t, delivery.Config{}, func(t *testing.T, w *world) {
		crowd := w.crowd(40, 1, 1, takes(0, 200))
		locked, free := crowd[:3], crowd[3:]
		unlock := make(chan struct{})
		w.store.intercept(func(ctx context.Context, targets []store.Target) error {
			if !slices.ContainsFunc(locked, func(r *receiver) bool { return names(targets, r) }) {
				return nil
			}
			select {
			case <-unlock:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
		w.run(w.app)
		pass(2 * time.Second)
		for _, r := range free {
			assert.Equal(t, 1, w.seen(r).done)
		}
		assert.Less(t, w.trickle(free[0], 2*time.Minute), 10*time.Millisecond)
		close(unlock)
		pass(2 * time.Second)
		assert.Equal(t, 1, w.seen(locked[0]).done)
	})
}

func TestAStoreOutageIsNotMetWithACallForEachEndpoint(t *testing.T) {
	inWorld(t, delivery.Config{}, func(t *testing.T, w *world) {
		crowd := w.crowd(300, 1, 2, takes(time.Second/2, 200))
		w.run(w.app)
		pass(time.Millisecond)
		w.store.intercept(func(context.Context, []store.Target) error { return errors.New("read-only") })
		pass(5 * time.Second)
		w.store.takeCalls()
		pass(time.Minute)
		_, updates := w.store.takeCalls()
		assert.Less(t, updates, 100)
		assert.Greater(t, w.app.Lateness(), time.Minute)

		w.store.intercept(nil)
		pass(3 * time.Second)
		assert.NoError(t, w.app.Health())
		assert.Zero(t, w.app.Lateness())
		for _, r := range crowd {
			assert.Equal(t, 2, w.seen(r).done)
		}
	})
}

func TestSmallEventsPassLargeOnesOnASlowLinkToTheStore(t *testing.T) {
	inWorld(t, delivery.Config{}, func(t *testing.T, w *world) {
		// A tenth of the size and of the speed of 128 events of 5 MiB at 35 MB/s.
		const size, bytesPerSecond = 512 << 10, 3.5e6
		w.store.afterUpdate = func(result store.UpdateResult) {
			for _, e := range result.Events {
				time.Sleep(time.Duration(float64(len(e.Payload)) / bytesPerSecond * float64(time.Second)))
			}
		}
		bulky := w.crowd(8, 1, 0, takes(0, 200))
		for _, r := range bulky {
			w.enqueue(16, sized(r, size))
		}
		healthy := w.endpoint("healthy", delivery.EndpointSpec{}, takes(0, 200))
		w.run(w.app)
		assert.Less(t, w.trickle(healthy, 15*time.Second), 10*time.Millisecond)
		for _, r := range bulky {
			assert.Equal(t, 16, w.seen(r).done)
		}
	})
}

// scale is a Transport that weighs the payloads in flight.
type scale struct {
	delivery.Transport
	mu                     sync.Mutex
	requests, bytes        int
	mostRequests, heaviest int
}

func (s *scale) add(requests, bytes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests, s.bytes = s.requests+requests, s.bytes+bytes
	s.mostRequests, s.heaviest = max(s.mostRequests, s.requests), max(s.heaviest, s.bytes)
}

func (s *scale) Send(ctx context.Context, req *delivery.Request) (*delivery.Response, error) {
	s.add(1, len(req.Data))
	defer s.add(-1, -len(req.Data))
	return s.Transport.Send(ctx, req)
}

// mostBytes is the budget for large payloads, and the one that may go over it.
const mostBytes = (80 + 5) << 20

func TestLargePayloadsInFlightStayWithinTheBudgetAndLeaveSomeOfIt(t *testing.T) {
	t.Parallel()
	inWorld(t, delivery.Config{}, func(t *testing.T, w *world) {
		crowd := w.crowd(1, 192, 0, takes(3*time.Second, 200))
		e := sized(crowd[0], 5<<20)
		e.EndpointID = ""
		w.enqueue(1, e)
		healthy := w.endpoint("healthy", delivery.EndpointSpec{}, takes(0, 200))
		weighed := &scale{Transport: w}
		stop := w.run(w.node(delivery.Config{Transport: weighed}))
		for range 5 {
			pass(2 * time.Second)
			w.enqueue(1, sized(healthy, 1<<20))
		}
		pass(2 * time.Minute)
		stop()

		assert.LessOrEqual(t, weighed.heaviest, mostBytes)
		assert.Less(t, slices.Max(w.seen(healthy).waits), time.Second)
		for _, r := range crowd {
			assert.Equal(t, 1, w.seen(r).done)
		}
	})
}

func TestAnEventOnAnIdleStoreCostsAFewCalls(t *testing.T) {
	inWorld(t, delivery.Config{}, func(t *testing.T, w *world) {
		r := w.endpoint("acme", delivery.EndpointSpec{}, takes(10*time.Millisecond, 200))
		w.run(w.app)
		pass(time.Second)
		w.store.takeCalls()
		w.trickle(r, 100*time.Second)
		polls, updates := w.store.takeCalls()
		assert.LessOrEqual(t, polls, 600, "four a second are the poll interval's")
		assert.Equal(t, 200, updates, "a claim and a save")
	})
}

func TestABusyNodeSavesAndClaimsSeveralDeliveriesInOneVisit(t *testing.T) {
	inWorld(t, delivery.Config{}, func(t *testing.T, w *world) {
		const each = 100
		crowd := w.crowd(50, 1, 0, takes(time.Millisecond, 200))
		var visits atomic.Int64
		w.store.intercept(func(_ context.Context, targets []store.Target) error {
			visits.Add(int64(len(targets)))
			time.Sleep(5 * time.Millisecond)
			return nil
		})
		w.run(w.app)
		for range each {
			for _, r := range crowd {
				w.enqueueFor(r, 1)
			}
			pass(10 * time.Millisecond)
		}
		pass(time.Second)

		assert.Less(t, int(visits.Load()), each*len(crowd)/4)
		for _, r := range crowd {
			require.Equal(t, each, w.seen(r).done)
			assert.Less(t, slices.Max(w.seen(r).waits), 100*time.Millisecond)
		}
	})
}

// slowPolls is a store whose first poll takes one time, and its later ones another.
type slowPolls struct {
	store.Store
	next, later time.Duration
}

func (s *slowPolls) Ready(ctx context.Context, q store.ReadyQuery) (store.ReadyResult, error) {
	if q.Limit == 1 {
		return s.Store.Ready(ctx, q) // it only reads the clock
	}
	select {
	case <-time.After(s.next):
		s.next = s.later
	case <-ctx.Done():
	}
	return s.Store.Ready(ctx, q)
}

func TestABusyNodeSpacesOutPollsThatAreCostlyButNotThoseThatAreDistant(t *testing.T) {
	const took = 20 * time.Millisecond
	pollsInASecond := func(first time.Duration) (polls int) {
		inWorld(t, delivery.Config{}, func(t *testing.T, w *world) {
			r := w.endpoint("acme", delivery.EndpointSpec{}, takes(time.Millisecond, 200))
			w.store.intercept(func(context.Context, []store.Target) error {
				time.Sleep(5 * time.Millisecond)
				return nil
			})
			d, err := delivery.New(&slowPolls{w.store, first, took}, delivery.Config{Transport: w, PollInterval: 10 * time.Millisecond})
			require.NoError(t, err)
			w.enqueueFor(r, 5000)
			w.run(d)
			pass(time.Second)
			polls, _ = w.store.takeCalls()
		})
		return polls
	}
	assert.Less(t, pollsInASecond(0), 12)
	assert.Greater(t, pollsInASecond(took), 30)
}

func TestAnOrderedDeliveryCostsOneUpdateOnAStoreWithSuccessors(t *testing.T) {
	for successors, most := range map[bool]int{true: 105, false: 310} {
		inWorld(t, delivery.Config{}, func(t *testing.T, w *world) {
			w.store.keepsSuccessors = successors
			r := w.endpoint("acme", delivery.EndpointSpec{}, takes(time.Millisecond, 200))
			w.enqueue(100, delivery.Event{Tenant: "acme", OrderingKey: "k"})
			w.run(w.app)
			pass(100 * time.Millisecond)
			polls, updates := w.store.takeCalls()
			assert.Equal(t, 100, w.seen(r).done)
			assert.LessOrEqual(t, polls+updates, most)
		})
	}
}

// twoPartitions fails the test if an Update spans its partitions.
type twoPartitions struct {
	store.Store
	t *testing.T
}

func (twoPartitions) Partition(tenant string) string {
	return string('a' + rune(tenant[len(tenant)-1]%2))
}

func (s twoPartitions) Update(ctx context.Context, req store.UpdateRequest) (store.UpdateResult, error) {
	for _, target := range req.Targets {
		assert.Equal(s.t, s.Partition(req.Targets[0].Tenant), s.Partition(target.Tenant))
	}
	return s.Store.Update(ctx, req)
}

func TestAnUpdateStaysWithinOnePartition(t *testing.T) {
	inWorld(t, delivery.Config{}, func(t *testing.T, w *world) {
		crowd := w.crowd(100, 1, 20, takes(time.Millisecond, 200))
		d, err := delivery.New(twoPartitions{w.store, t}, delivery.Config{Transport: w})
		require.NoError(t, err)
		result, err := d.RunOnce(t.Context())
		require.NoError(t, err)
		assert.Equal(t, 20*len(crowd), result.Succeeded)
	})
}

func TestResultsForAnErasedTenantAreDropped(t *testing.T) {
	inWorld(t, delivery.Config{}, func(t *testing.T, w *world) {
		w.crowd(1, 3, 2, takes(time.Second, 200))
		stop := w.run(w.app)
		pass(time.Millisecond)
		require.NoError(t, w.app.Tenant("crowd-0").Erase(t.Context()))
		began := time.Now()
		stop()
		assert.Less(t, time.Since(began), 2*time.Second)
	})
}

func TestNodesShareTheEndpointsAndServeTheShareOfOneThatStalls(t *testing.T) {
	inWorld(t, delivery.Config{}, func(t *testing.T, w *world) {
		crowd := w.crowd(60, 1, 0, takes(time.Millisecond, 200))
		var stalled atomic.Bool
		var mu sync.Mutex
		visits := map[store.Key][3]int{}
		for i := range 3 {
			own := &basicStore{Store: w.store}
			own.intercept(func(_ context.Context, targets []store.Target) error {
				for i == 0 && stalled.Load() {
					time.Sleep(time.Second)
				}
				mu.Lock()
				defer mu.Unlock()
				for _, target := range targets {
					counts := visits[target.Key]
					counts[i] += min(target.Due, 1) // those that may claim
					visits[target.Key] = counts
				}
				return nil
			})
			node, err := delivery.New(own, delivery.Config{Transport: w, Logger: slog.New(slog.DiscardHandler)})
			require.NoError(t, err)
			w.run(node)
		}
		pass(5 * time.Second)
		load := func() (longestWait time.Duration) {
			for range 100 {
				for _, r := range crowd {
					w.enqueueFor(r, 1)
				}
				pass(50 * time.Millisecond)
			}
			pass(2 * time.Second)
			for _, r := range crowd {
				longestWait = max(longestWait, slices.Max(w.seen(r).waits))
			}
			return longestWait
		}
		assert.LessOrEqual(t, load(), 250*time.Millisecond)
		for _, counts := range visits {
			slices.Sort(counts[:])
			assert.LessOrEqual(t, counts[1], 7, "the other nodes claim once a second at most")
			assert.GreaterOrEqual(t, counts[2], 20, "its own node comes at each poll")
		}

		stalled.Store(true)
		assert.Less(t, load(), 1500*time.Millisecond)
		stalled.Store(false)
		for _, r := range crowd {
			assert.Equal(t, 200, w.seen(r).done)
		}
	})
}

func TestAQuietTenantsEventWaitsForNoPollAndNoSharedCall(t *testing.T) {
	inWorld(t, delivery.Config{}, func(t *testing.T, w *world) {
		w.crowd(1, 300, 30, takes(time.Millisecond, 200))
		quiet := w.endpoint("quiet", delivery.EndpointSpec{}, takes(time.Millisecond, 200))
		w.store.intercept(func(_ context.Context, targets []store.Target) error {
			time.Sleep(time.Duration(len(targets)) * 10 * time.Millisecond)
			return nil
		})
		w.run(w.app)
		pass(123 * time.Millisecond)
		assert.LessOrEqual(t, w.trickle(quiet, 3*time.Second), 10*time.Millisecond)
	})
}

func TestBacklogsInACrowdedPoolClaimSeveralDeliveriesInOneVisit(t *testing.T) {
	inWorld(t, delivery.Config{Workers: 256}, func(t *testing.T, w *world) {
		const each = 100
		crowd := w.crowd(50, 1, each, takes(200*time.Millisecond, 200))
		var claiming atomic.Int64
		w.store.intercept(func(_ context.Context, targets []store.Target) error {
			for _, target := range targets {
				claiming.Add(int64(min(target.Due, 1)))
			}
			return nil
		})
		w.run(w.app)
		pass(15 * time.Second)

		assert.Less(t, int(claiming.Load()), each*len(crowd)/6)
		for _, r := range crowd {
			seen := w.seen(r)
			require.Equal(t, each, seen.done)
			for i := 1; i < each; i++ {
				assert.Less(t, seen.starts[i].Sub(seen.starts[i-1]), time.Second)
			}
		}
	})
}
