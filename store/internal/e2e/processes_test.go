package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/outhook/outhook/store/internal/mysqltest"
	"github.com/outhook/outhook/store/internal/pgtest"
)

// healthy works on each request for long enough that requests overlap.
func healthy(*workload, *visit) (time.Duration, answer) {
	return 10 * time.Millisecond, http.StatusNoContent
}

// shortLeases is a workload whose leases end soon after a crash, and whose
// budget no run of crashes uses up.
func shortLeases(events int) workload {
	w := workload{Seed: 1, Events: events, Lanes: 24, Tenants: 4, FanOut: 1, Attempts: 30, Timeout: time.Second, Lease: 1500 * time.Millisecond}
	if mysqltest.OnVitess() {
		w.Lease = 6 * time.Second // on a busy machine, one of its calls can take over a second
	}
	return w
}

func TestThreeProcessesDeliverExactlyOnceWithinEachCapRateAndOrder(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		w := workload{Seed: 1, Events: 600, Lanes: 24, Tenants: 4, FanOut: 2, RateLimit: 150, Attempts: 8, Timeout: never}
		o := startFleet(t, db, w, healthy).finish()
		assert.Equal(t, 1200, o.succeeded)
		assert.Equal(t, 1200, o.requests)
		assert.Zero(t, o.late, "so every request was checked against its cap and its key")
	})
}

func TestTheOtherProcessesFinishTheWorkOfOneThatIsKilled(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		// Node 0 starts alone, and nothing is answered until it has been killed.
		killed := make(chan struct{})
		w := shortLeases(300)
		f := startFleet(t, db, w, func(w *workload, v *visit) (time.Duration, answer) {
			select {
			case <-killed:
			case <-t.Context().Done():
			}
			return healthy(w, v)
		})
		f.kill(1)
		f.kill(2)
		f.allow(w.Events)
		f.await("node 0 holds leases", func(c tally) bool { return c.arrived > 0 })
		f.start(1)
		f.start(2)
		f.awaitAcknowledged(w.Events)
		f.kill(0)
		close(killed)

		o := f.finish()
		assert.Equal(t, w.Events, o.succeeded)
		assert.Positive(t, o.lost)
	})
}

func TestAProcessKilledAtRandomMomentsLosesNothingAndKeepsToTheBudget(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		const kills = 6
		w := shortLeases(360)
		w.FanOut, w.Attempts = 2, 15
		// One delivery in 40 is always refused, and so meets its budget.
		refused := func(n, endpoint int) bool { return endpoint == 1 && n%20 == 0 }
		f := startFleet(t, db, w, func(w *workload, v *visit) (time.Duration, answer) {
			if refused(v.n, v.endpoint) {
				return 0, http.StatusInternalServerError
			}
			return healthy(w, v)
		})
		for step := range kills {
			f.advance(step, kills)
			for i := range f.nodes {
				f.kill(i)
			}
			for i := range f.nodes {
				f.start(i)
			}
		}

		o := f.finish()
		assert.GreaterOrEqual(t, o.dead, w.Events/20)
		for n := range w.Events {
			for endpoint := range w.FanOut {
				assert.Equal(t, !refused(n, endpoint), f.slot(n, endpoint).accepted, "event %d at endpoint %d", n, endpoint)
			}
		}
	})
}

func TestPullConsumersKilledAtRandomBesideLateCommitsMissNothingAndKeepOrder(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		const kills = 6
		w := shortLeases(480)
		w.FanOut, w.PullEvery, w.Transactions = 0, 1, db.source(t)
		f := startFleet(t, db, w, healthy)
		for step := range kills {
			f.advance(step, kills)
			victim := w.random(step, 2).IntN(len(f.nodes))
			f.kill(victim)
			f.start(victim)
		}

		o := f.finish()
		assert.Equal(t, w.Events, o.pulled)
		t.Logf("%d messages were pulled again", o.pulledAgain)
	})
}

func TestRestartingPostgreSQLUnderLoadLosesNothingAndDeliveryResumes(t *testing.T) {
	t.Parallel()
	cluster := pgtest.StartCluster(t)
	w := shortLeases(1500)
	f := startFleet(t, database(cluster.URL()), w, healthy)
	f.advance(0, 3)
	cluster.Restart(t)
	f.advance(1, 3)
	cluster.Crash(t)

	o := f.finish()
	assert.Equal(t, w.Events, o.succeeded)
	assert.Equal(t, len(f.nodes), o.notes[noteStarted], "no node had to be started again")
}

func TestThreeProcessesDeliverExactlyOnceThroughPgBouncer(t *testing.T) {
	t.Parallel()
	w := workload{Seed: 1, Events: 600, Lanes: 24, Tenants: 4, FanOut: 1, Attempts: 8, Timeout: never}
	o := startFleet(t, database(pgtest.Bouncer(t, pgtest.URL(t))), w, healthy).finish()
	assert.Equal(t, w.Events, o.succeeded)
	assert.Equal(t, w.Events, o.requests)
	assert.Zero(t, o.notes[noteRealError])
}
