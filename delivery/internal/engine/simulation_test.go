package engine_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
)

var seeds = flag.Int("seeds", 4, "how many mixes of tenants the simulation draws")

const (
	// learning is how long the nodes get to find out who is slow.
	learning = 2 * time.Minute
	// promisedWait is the longest that a healthy tenant's event then waits, beside
	// the poll by which another node finds it.
	promisedWait = time.Second
)

// simulation is one random mix of tenants.
type simulation struct {
	*world
	rand    *rand.Rand
	workers int
	nodes   []*delivery.Dispatcher
	caps    map[*receiver]int
	rates   map[*receiver]float64
}

// kinds each add one tenant that makes trouble.
var kinds = map[string]func(s *simulation, tenant string){
	"fast": func(s *simulation, tenant string) {
		s.enqueueFor(s.add(tenant, takes(s.upTo(300*time.Millisecond), 200)), 1+s.rand.IntN(100))
	},
	"slow": func(s *simulation, tenant string) {
		s.enqueueFor(s.add(tenant, takes(time.Second+s.upTo(8*time.Second), 200+300*s.rand.IntN(2))), 20)
	},
	"hanging": func(s *simulation, tenant string) { s.enqueueFor(s.add(tenant, takes(forEver, 200)), 20) },
	"flapping": func(s *simulation, tenant string) {
		period := time.Second + s.upTo(30*time.Second)
		s.enqueueFor(s.add(tenant, func(*delivery.Request) (time.Duration, int) {
			if time.Now().UnixNano()/int64(period)%2 == 0 {
				return forEver, 200
			}
			return 400 * time.Millisecond, 200
		}), 60)
	},
	"wide": func(s *simulation, tenant string) {
		answer := takes(s.upTo(4*time.Second), 200)
		for range 5 + s.rand.IntN(10) {
			s.add(tenant, answer)
		}
		s.enqueue(3, delivery.Event{Tenant: tenant})
	},
	"ordered": func(s *simulation, tenant string) {
		took, failures := s.upTo(2*time.Second), rand.New(rand.NewPCG(s.rand.Uint64(), 0))
		last, busyUntil := map[string]int64{}, map[string]time.Time{}
		s.add(tenant, func(req *delivery.Request) (time.Duration, int) {
			assert.False(s.t, time.Now().Before(busyUntil[req.OrderingKey]), "two requests at once for one key")
			assert.GreaterOrEqual(s.t, req.Sequence, last[req.OrderingKey], "out of order")
			last[req.OrderingKey], busyUntil[req.OrderingKey] = req.Sequence, time.Now().Add(took)
			if failures.IntN(8) == 0 {
				return took, 500
			}
			return took, 200
		})
		for _, key := range []string{"a", "b", "c"} {
			s.enqueue(8, delivery.Event{Tenant: tenant, OrderingKey: key})
		}
	},
	"large": func(s *simulation, tenant string) {
		s.enqueue(2, sized(s.add(tenant, takes(s.upTo(5*time.Second), 200)), 40<<10+s.rand.IntN(1<<20)))
	},
	// The hooks are slow for these.
	"hooked": func(s *simulation, tenant string) { s.enqueueFor(s.add(tenant, takes(0, 200)), 20) },
}

func (s *simulation) upTo(d time.Duration) time.Duration {
	return time.Duration(s.rand.Int64N(int64(d)))
}

// add makes an endpoint, which may have a cap or a rate of its own.
func (s *simulation) add(tenant string, answer func(*delivery.Request) (time.Duration, int)) *receiver {
	spec := delivery.EndpointSpec{MaxInFlight: 1 + s.rand.IntN(24), RateLimit: []float64{0, 0, 0, 0.5, 20}[s.rand.IntN(5)]}
	r := s.endpoint(tenant, spec, answer)
	s.caps[r], s.rates[r] = spec.MaxInFlight, spec.RateLimit
	return r
}

// populate draws a few kinds, and then up to three tenants for each worker.
func (s *simulation) populate() (mix []string) {
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		if s.rand.IntN(2) == 0 {
			mix = append(mix, kind)
		}
	}
	mix = append(mix, "hanging")
	for i := range s.workers/2 + s.rand.IntN(5*s.workers/2) {
		kind := mix[s.rand.IntN(len(mix))]
		kinds[kind](s, fmt.Sprint(kind, "-", i))
	}
	return mix
}

func TestRandomMixesOfTenantsKeepEveryPromise(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inWorld(t, delivery.Config{}, func(t *testing.T, w *world) {
				s := &simulation{world: w, rand: rand.New(rand.NewPCG(seed, 11)), caps: map[*receiver]int{}, rates: map[*receiver]float64{}}
				s.workers, w.store.keepsSuccessors = 32<<s.rand.IntN(3), s.rand.IntN(2) == 0
				t.Log(s.workers, "workers beside", s.populate())
				s.run()
			})
		})
	}
}

func (s *simulation) run() {
	slowHook := delivery.Hooks{OnAttempt: func(_ context.Context, _ delivery.Attempt, d delivery.Delivery) {
		if strings.HasPrefix(d.Tenant, "hooked") {
			time.Sleep(20 * time.Millisecond)
		}
	}}
	var scales []*scale
	var stops []func()
	for range 1 + s.rand.IntN(3) {
		weighed := &scale{Transport: s.world}
		node := s.node(delivery.Config{Workers: s.workers, Transport: weighed, Hooks: []delivery.Hooks{slowHook}})
		s.nodes = append(s.nodes, node)
		scales, stops = append(scales, weighed), append(stops, s.world.run(node))
	}
	pass(learning)
	for i := range 3 {
		healthy := s.endpoint(fmt.Sprint("healthy-", i), delivery.EndpointSpec{}, takes(s.upTo(700*time.Millisecond), 200))
		assert.LessOrEqual(s.t, s.trickle(healthy, 20*time.Second), promisedWait)
	}
	s.rideOutAnOutage()
	for _, stop := range stops {
		stop()
	}

	for _, weighed := range scales {
		assert.LessOrEqual(s.t, weighed.mostRequests, s.workers)
		assert.LessOrEqual(s.t, weighed.heaviest, mostBytes)
	}
	for r, limit := range s.caps {
		require.NotEmpty(s.t, r.starts, "%s has starved", r.key.Tenant)
		assert.LessOrEqual(s.t, r.peak, limit, r.key.Tenant)
		for i := 0; s.rates[r] > 0 && i < len(r.starts); i++ {
			for j := i; j < len(r.starts); j++ {
				window := r.starts[j].Sub(r.starts[i]) + time.Microsecond
				require.LessOrEqual(s.t, float64(j-i+1), s.rates[r]*window.Seconds()+float64(limit), r.key.Tenant)
			}
		}
	}
}

// outages are the ways in which the sender's own side fails.
var outages = []func(context.Context) error{
	func(context.Context) error { return &net.DNSError{Err: "server misbehaving", IsTemporary: true} },
	func(context.Context) error { return delivery.SenderFault(errors.New("the proxy is down")) },
	func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	},
}

// rideOutAnOutage cuts the sender off for long enough to disable any strict endpoint. None
// that is healthy may suffer by it, and one that is dead is disabled soon after.
func (s *simulation) rideOutAnOutage() {
	var healthy []*receiver
	for i := range 4 {
		healthy = append(healthy, s.endpoint(fmt.Sprint("strict-", i), delivery.EndpointSpec{Contract: "strict"}, takes(time.Millisecond, 200)))
	}
	dead := s.endpoint("dead", delivery.EndpointSpec{Contract: "strict"}, takes(forEver, 200))
	sent := 0
	keepSending := func(d time.Duration, to ...*receiver) {
		for end := time.Now().Add(d); time.Now().Before(end); sent++ {
			for _, r := range to {
				s.enqueueFor(r, 1)
			}
			pass(5 * time.Second)
		}
	}
	keepSending(10*time.Second, healthy...)
	s.setOutage(outages[s.rand.IntN(len(outages))])
	keepSending(learning, healthy...)
	assert.Error(s.t, s.nodes[0].Health())
	s.setOutage(nil)
	keepSending(3*time.Minute, append(healthy, dead)...)

	for _, r := range healthy {
		stats, err := s.app.Tenant(r.key.Tenant).Stats(s.t.Context())
		require.NoError(s.t, err)
		assert.Equal(s.t, delivery.Stats{Succeeded: sent}, stats, r.key.Tenant)
	}
	e, err := s.app.Tenant("dead").Endpoint(s.t.Context(), dead.key.ID)
	require.NoError(s.t, err)
	assert.False(s.t, e.Active, "the dead endpoint")
}
