package delivery_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/retrypolicy"
)

// dice is a seeded source that workers can share.
type dice struct {
	mu     sync.Mutex
	source *rand.Rand
}

func newDice(seed uint64) *dice { return &dice{source: rand.New(rand.NewPCG(seed, 1))} }

func (d *dice) roll(n int) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.source.IntN(n)
}

func (d *dice) upTo(limit time.Duration) time.Duration { return time.Duration(d.roll(int(limit))) }

// gauge measures the most requests that were ever in flight at once.
type gauge struct {
	mu        sync.Mutex
	now, peak int
}

func (g *gauge) add(n int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.now += n
	g.peak = max(g.peak, g.now)
}

func (g *gauge) around(then reply) reply {
	return func(ctx context.Context, req *delivery.Request) (*delivery.Response, error) {
		g.add(1)
		defer g.add(-1)
		return then(ctx, req)
	}
}

func startNodes(r *rig, n int, cfg delivery.Config) {
	for range n {
		r.node(cfg).start()
	}
}

// populate gives each of some tenants some endpoints, each with a backlog.
func populate(r *rig, tenants, endpoints, backlog int) {
	for i := range tenants {
		tenant := r.Tenant(fmt.Sprint("a", i))
		for range endpoints {
			must(tenant.CreateEndpoint(r.ctx, delivery.EndpointSpec{URL: "https://slow.example/"}))
		}
		r.flood(backlog, delivery.Event{Tenant: tenant.ID()})
	}
}

func TestHangingEndpointsDelayNoOtherTenant(t *testing.T) {
	for name, c := range map[string]struct{ tenants, endpoints, backlog int }{
		"fifty tenants with deep backlogs": {50, 1, 40},
		"one tenant with five hundred":     {1, 500, 3},
		"four tenants with three hundred":  {4, 300, 1},
	} {
		stopped(t, delivery.Config{Contract: delivery.Contract{Timeout: time.Hour}}, func(t *testing.T, r *rig) {
			r.answer(when(func(req *delivery.Request) bool { return req.Tenant != "acme" }, hang()))
			populate(r, c.tenants, c.endpoints, c.backlog)
			r.create(delivery.EndpointSpec{})
			r.start()
			for i := 1; i <= 5; i++ {
				r.flood(10, delivery.Event{})
				pass(0)
				assert.Equal(t, 10*i, r.stats().Succeeded, name)
				pass(time.Second)
			}
			assert.GreaterOrEqual(t, r.stats().InFlight, 128, name)
		})
	}
}

func TestHangingEndpointsDelayNoOtherEndpointOfTheirTenant(t *testing.T) {
	running(t, delivery.Config{Contract: delivery.Contract{Timeout: time.Hour}}, func(t *testing.T, r *rig) {
		r.answer(when(func(req *delivery.Request) bool { return req.EndpointID != "healthy" }, hang()))
		populate(r, 1, 50, 40)
		pass(time.Second)
		must(r.Tenant("a0").CreateEndpoint(r.ctx, delivery.EndpointSpec{ID: "healthy", URL: "https://acme.example/"}))
		r.flood(10, delivery.Event{Tenant: "a0"})
		pass(0)
		assert.Equal(t, 10, r.stats().Succeeded)
	})
}

func TestEndpointsTakeTurnsWhateverTheirBacklog(t *testing.T) {
	for _, workers := range []int{1, 4} {
		stopped(t, delivery.Config{Workers: workers}, func(t *testing.T, r *rig) {
			var load gauge
			r.answer(load.around(after(time.Second, status(200))))
			populate(r, 4, 3, 30)
			pass(time.Second)
			r.start()
			pass(time.Minute)
			require.NoError(t, r.stop())

			served := map[string]int{}
			for _, a := range r.got() {
				served[a.EndpointID]++
			}
			counts := slices.Sorted(maps.Values(served))
			require.Len(t, counts, 12)
			assert.LessOrEqual(t, counts[11]-counts[0], 2, "%d workers: %v", workers, counts)
			assert.Equal(t, workers, load.peak)
		})
	}
}

func TestTheCapHoldsAcrossNodesAndEachDeliveryArrivesOnce(t *testing.T) {
	for own, want := range map[int]int{0: 16, 1: 1, 3: 3, 100: 100} {
		stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
			var load gauge
			dice := newDice(1)
			r.answer(load.around(func(ctx context.Context, req *delivery.Request) (*delivery.Response, error) {
				return after(time.Millisecond+dice.upTo(time.Second), status(200))(ctx, req)
			}))
			r.create(delivery.EndpointSpec{MaxInFlight: own})
			r.flood(150, delivery.Event{})
			startNodes(r, 3, delivery.Config{})
			pass(3 * time.Minute)
			assert.Equal(t, want, load.peak)
			assert.Equal(t, 150, r.stats().Succeeded)
			assert.Len(t, r.got(), 150)
		})
	}
}

// assertWithinRate checks that no T seconds hold more than rate × T plus burst.
func assertWithinRate(t *testing.T, times []time.Duration, rate float64, burst int) {
	t.Helper()
	for i := range times {
		for j := i; j < len(times); j++ {
			// The store's clock ticks in microseconds.
			if window := times[j] - times[i] + time.Microsecond; float64(j-i+1) > rate*window.Seconds()+float64(burst) {
				t.Fatalf("%d in %v at %v a second with a burst of %d", j-i+1, window, rate, burst)
			}
		}
	}
}

func TestNoWindowSeesMoreThanTheRateAllowsPlusTheCap(t *testing.T) {
	const events = 120
	for seed, c := range []struct {
		rate    float64
		cap     int
		latency time.Duration
	}{
		{0.5, 1, time.Second}, {3, 2, 2 * time.Second}, {10, 16, 5 * time.Second},
		{100, 4, 50 * time.Millisecond}, {1000, 16, 20 * time.Millisecond},
	} {
		stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
			// Requests reach the receiver at any point of their flight, so they bunch up.
			dice, far := newDice(uint64(seed)), &receiver{began: r.began, reply: status(200)}
			r.answer(func(ctx context.Context, req *delivery.Request) (*delivery.Response, error) {
				return after(time.Duration(dice.roll(2))*dice.upTo(c.latency), far.Send)(ctx, req)
			})
			r.create(delivery.EndpointSpec{RateLimit: c.rate, MaxInFlight: c.cap})
			startNodes(r, 3, delivery.Config{})
			for range 3 {
				r.flood(events/3, delivery.Event{})
				pass(100 * time.Second)
			}

			require.Len(t, far.got(), events)
			assertWithinRate(t, r.gotTimes(), c.rate, c.cap)
			// One that is slow to arrive can be followed closely by one that is quick.
			assertWithinRate(t, far.gotTimes(), c.rate, c.cap+1)
			assert.False(t, slices.ContainsFunc(r.got(), func(a arrival) bool { return a.Attempt > 1 }))
		})
	}
}

func TestARateLimitIsAlsoReachedAndANewOneAppliesAtOnce(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.answer(after(30*time.Millisecond, status(200)))
		r.create(delivery.EndpointSpec{RateLimit: 0.001})
		r.flood(400, delivery.Event{})
		pass(time.Minute)
		assert.Len(t, r.got(), 1)
		r.update(delivery.EndpointUpdate{RateLimit: new(50.0)})
		pass(4 * time.Second)
		assert.InDelta(t, 200, len(r.got()), 17)
		r.update(delivery.EndpointUpdate{RateLimit: new(0.0)})
		pass(time.Second)
		assert.Len(t, r.got(), 400)
	})
}

func TestAHundredKeysEachSucceedInOrderThroughRandomFailuresOnThreeNodes(t *testing.T) {
	const keys, length = 100, 8
	cfg := delivery.Config{Contract: delivery.Contract{Retry: retrypolicy.Policy{MaxAttempts: 100, BaseWait: time.Second}}}
	stopped(t, cfg, func(t *testing.T, r *rig) {
		var mu sync.Mutex
		dice, accepted, busy := newDice(7), map[string]int{}, map[string]bool{}
		r.answer(func(ctx context.Context, req *delivery.Request) (*delivery.Response, error) {
			mu.Lock()
			assert.False(t, busy[req.OrderingKey], "two requests at once for one key")
			assert.Equal(t, strconv.Itoa(accepted[req.OrderingKey]), string(req.Data))
			busy[req.OrderingKey] = true
			mu.Unlock()
			time.Sleep(dice.upTo(100 * time.Millisecond))

			mu.Lock()
			defer mu.Unlock()
			busy[req.OrderingKey] = false
			if dice.roll(10) < 3 {
				return status(500)(ctx, req)
			}
			accepted[req.OrderingKey]++
			return status(200)(ctx, req)
		})
		r.create(delivery.EndpointSpec{})
		startNodes(r, 3, cfg)
		for n := range length {
			for key := range keys {
				r.send(delivery.Event{OrderingKey: strconv.Itoa(key), Data: n})
			}
			pass(200 * time.Millisecond)
		}
		pass(2 * time.Minute)
		assert.Equal(t, delivery.Stats{Succeeded: keys * length}, r.stats())
		assert.Greater(t, len(r.got()), keys*length)
	})
}

func TestAWaitingDeliveryHoldsBackItsOwnKeyOnItsOwnEndpointUntilItIsDead(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.answer(when(eventIs("stuck"), status(404)))
		r.create(delivery.EndpointSpec{})
		r.create(delivery.EndpointSpec{ID: "other"})
		r.send(delivery.Event{ID: "stuck", OrderingKey: "a", EndpointID: "main"})
		r.send(delivery.Event{ID: "behind", OrderingKey: "a", EndpointID: "main"})
		r.send(delivery.Event{ID: "other-key", OrderingKey: "A", EndpointID: "main"})
		r.send(delivery.Event{ID: "no-key", EndpointID: "main"})
		r.send(delivery.Event{ID: "other-endpoint", OrderingKey: "a", EndpointID: "other"})
		pass(0)
		assert.ElementsMatch(t, []string{"stuck", "other-key", "no-key", "other-endpoint"}, r.gotIDs())
		pass(2 * time.Minute)
		assert.Equal(t, []string{"stuck", "stuck", "behind"}, r.gotIDs()[4:])
	})
}

func TestADelayedOrReplayedDeliveryHoldsBackItsKeyUntilItIsCancelled(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		r.send(delivery.Event{ID: "1", OrderingKey: "k", SendAt: time.Now().Add(time.Minute)})
		r.send(delivery.Event{ID: "2", OrderingKey: "k"})
		pass(time.Minute)
		assert.Equal(t, []time.Duration{time.Minute, time.Minute}, r.gotTimes())

		r.answer(when(eventIs("1"), status(500)))
		require.NoError(t, r.acme.Replay(r.ctx, r.delivery("1").ID))
		r.send(delivery.Event{ID: "3", OrderingKey: "k"})
		pass(time.Second)
		assert.Equal(t, []string{"1", "2", "1"}, r.gotIDs())
		require.NoError(t, r.acme.Cancel(r.ctx, r.delivery("1").ID))
		pass(0)
		assert.Equal(t, []string{"1", "2", "1", "3"}, r.gotIDs())
	})
}
