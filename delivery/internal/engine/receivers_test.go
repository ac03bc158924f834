package engine_test

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
)

var outageWorkers = flag.Int("outage-workers", 64, "the pool's size in the test of four times as many slow tenants")

// timeToDrain is how long 1,000 events take to a 100 ms receiver, beside a crowd whose
// receivers take 9 s.
func timeToDrain(t *testing.T, cfg delivery.Config, tenant string, tenants, endpoints int) (took time.Duration) {
	inWorld(t, cfg, func(t *testing.T, w *world) {
		w.crowd(tenants, endpoints, 50, takes(9*time.Second, 200))
		healthy := w.endpoint(tenant, delivery.EndpointSpec{}, takes(100*time.Millisecond, 200))
		w.run(w.app)
		pass(0)
		began := time.Now()
		w.enqueueFor(healthy, 1000)
		pass(12 * time.Second)
		require.Equal(t, 1000, w.seen(healthy).done)
		took = w.seen(healthy).lastDone.Sub(began)
	})
	return took
}

func TestSlowReceiversLeaveAQuickOneItsRate(t *testing.T) {
	t.Parallel()
	for _, cfg := range []delivery.Config{{}, {Workers: 256}} {
		alone := timeToDrain(t, cfg, "healthy", 0, 0)
		for _, c := range []struct {
			tenant             string
			tenants, endpoints int
		}{{"healthy", 1, 8}, {"healthy", 1, 50}, {"healthy", 30, 1}, {"crowd-0", 1, 50}} {
			assert.LessOrEqual(t, timeToDrain(t, cfg, c.tenant, c.tenants, c.endpoints), alone*5/4, "%+v with %d workers", c, cfg.Workers)
		}
	}
}

func TestAHealthyTenantWaitsUnderASecondAsThousandsBeginToHang(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		tenants int
		// known says whether the node has just seen them all answer quickly.
		known bool
	}{{500, false}, {2000, false}, {2000, true}} {
		inWorld(t, delivery.Config{}, func(t *testing.T, w *world) {
			outage := time.Now().Add(3 * time.Second)
			crowd := w.crowd(c.tenants, 1, 0, func(*delivery.Request) (time.Duration, int) {
				if time.Now().Before(outage) {
					return time.Millisecond, 200
				}
				return forEver, 200
			})
			healthy := w.endpoint("healthy", delivery.EndpointSpec{}, takes(500*time.Millisecond, 200))
			w.run(w.app)
			for i := 0; c.known && i < len(crowd); i++ {
				w.enqueueFor(crowd[i], 1)
			}
			pass(time.Until(outage))
			for _, r := range crowd {
				w.enqueueFor(r, 17)
			}
			assert.Less(t, w.trickle(healthy, 3*time.Second), time.Second, "%+v", c)
			idle := w.endpoint("idle", delivery.EndpointSpec{}, takes(500*time.Millisecond, 200))
			assert.Less(t, w.trickle(idle, 2*time.Second), time.Second, "a tenant that was idle, %+v", c)
			assert.Less(t, w.trickle(healthy, 20*time.Second), time.Second, "%+v", c)
		})
	}
}

func TestFourTimesAsManySlowTenantsAsWorkersAllGetTurnsAndDelayNobodyElse(t *testing.T) {
	t.Parallel()
	workers := *outageWorkers
	for name, answer := range map[string]func(*delivery.Request) (time.Duration, int){
		"hanging": takes(forEver, 200), "slow": takes(9*time.Second, 200), "slow to fail": takes(3*time.Second, 500),
	} {
		inWorld(t, delivery.Config{Workers: workers}, func(t *testing.T, w *world) {
			crowd := w.crowd(4*workers, 1, 30, answer)
			w.run(w.app)
			pass(2 * time.Minute)
			newcomer := w.endpoint("healthy", delivery.EndpointSpec{}, takes(500*time.Millisecond, 200))
			since := time.Now()
			assert.Less(t, w.trickle(newcomer, 3*time.Minute), time.Second, name)
			for _, r := range crowd {
				starts := w.seen(r).starts
				require.True(t, len(starts) > 0 && starts[len(starts)-1].After(since), "%s: %s had no attempt for three minutes", name, r.key.Tenant)
			}
			assert.Less(t, w.app.Lateness(), time.Second, "%s: customers cannot raise it", name)
		})
	}
}

func TestAHealthyEndpointIsNotDelayedByItsOwnTenantsHangingOnes(t *testing.T) {
	t.Parallel()
	inWorld(t, delivery.Config{Workers: 256}, func(t *testing.T, w *world) {
		healthy := w.endpoint("crowd-0", delivery.EndpointSpec{EventTypes: []string{"none"}}, takes(100*time.Millisecond, 200))
		w.run(w.app)
		w.trickle(healthy, 2*time.Second)
		w.crowd(1, 1000, 5, takes(forEver, 200))
		assert.LessOrEqual(t, w.trickle(healthy, time.Minute), time.Second)
	})
}

func TestOneLateAnswerDoesNotPutAHealthyEndpointBehindAnOutage(t *testing.T) {
	t.Parallel()
	inWorld(t, delivery.Config{Workers: 64}, func(t *testing.T, w *world) {
		w.crowd(256, 1, 30, takes(forEver, 200))
		w.run(w.app)
		pass(2 * time.Minute)
		requests := 0
		healthy := w.endpoint("healthy", delivery.EndpointSpec{}, func(*delivery.Request) (time.Duration, int) {
			if requests++; requests%10 == 5 {
				return 1500 * time.Millisecond, 200
			}
			return 50 * time.Millisecond, 200
		})
		assert.Less(t, w.trickle(healthy, 30*time.Second), time.Second)
	})
}

func TestAWideTenantOfQuickEndpointsLeavesASmallOneItsRate(t *testing.T) {
	t.Parallel()
	inWorld(t, delivery.Config{Workers: 256}, func(t *testing.T, w *world) {
		w.crowd(1, 400, 12, takes(800*time.Millisecond, 200))
		healthy := w.endpoint("healthy", delivery.EndpointSpec{}, takes(100*time.Millisecond, 200))
		w.run(w.app)
		pass(3 * time.Second)
		w.enqueueFor(healthy, 1000)
		pass(8 * time.Second)
		assert.Equal(t, 1000, w.seen(healthy).done)
	})
}

func TestARateLimitIsReachedByAnEndpointThatIsMostlyAtItsCap(t *testing.T) {
	for _, limit := range []int{1, 2, 5} {
		inWorld(t, delivery.Config{}, func(t *testing.T, w *world) {
			r := w.endpoint("acme", delivery.EndpointSpec{MaxInFlight: limit, RateLimit: float64(limit)}, takes(900*time.Millisecond, 200))
			w.enqueueFor(r, 100*limit)
			w.run(w.app)
			pass(time.Minute - time.Millisecond)
			assert.Len(t, w.seen(r).starts, 60*limit, fmt.Sprint(limit, " a second"))
		})
	}
}
