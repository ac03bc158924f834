package e2e

import (
	"flag"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store/internal/mysqltest"
)

var (
	soakEvents = flag.Int("soak.events", 3000, "how many events the soak test enqueues")
	soakKills  = flag.Int("soak.kills", 6, "how many processes the soak test kills; its other faults grow with this")
	soakSeed   = flag.Uint64("soak.seed", 1, "the seed of the soak test's events, faults and answers")
)

func TestSoakKeepsEveryPromiseUnderMixedFaults(t *testing.T) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) { runSoak(t, newSQLite(t), nil) })
	t.Run("postgres", func(t *testing.T) {
		c := newPostgresCluster(t)
		runSoak(t, c.own, c)
	})
	t.Run("mysql", func(t *testing.T) {
		if mysqltest.OnVitess() {
			runSoak(t, newMySQL(t), nil)
			return
		}
		c := newMySQLCluster(t)
		runSoak(t, c.own, c)
	})
}

// fault is something that the soak does once for so many kills, and at least once.
type fault struct {
	name     string
	kills    int
	possible bool
	inflict  func()
}

type soak struct {
	*fleet
	cluster   *cluster // nil for SQLite and Vitess
	customers *customers
	random    *rand.Rand
	// frozen waits until each node runs again.
	frozen  []sync.WaitGroup
	outage  atomic.Pointer[outage]
	deploys int
}

func runSoak(t *testing.T, db database, c *cluster) {
	began, notices := time.Now(), newInbox(t)
	w := shortLeases(*soakEvents)
	w.Seed, w.Lanes, w.Tenants, w.Attempts, w.StoreErrors, w.Inbox = *soakSeed, 96, 48, 6, 0.02, notices.url
	w.PullEvery, w.Edits = 16, true
	s := &soak{cluster: c, random: w.random(0, 2), frozen: make([]sync.WaitGroup, len(zones))}
	s.fleet = startFleet(t, db, w, s.behave, c.nodeRoutes()...)
	defer s.awaitThaw()
	s.customers = newCustomers(s.fleet, notices)

	var faults []fault
	counts := map[string]int{}
	for _, f := range []fault{
		{"kills", 1, true, s.killOne},
		{"freezes", 25, canFreeze, s.freezeOne},
		{"nodes lost in mid-write", 25, true, s.loseOneInMidWrite},
		{"full disks", 25, c != nil || canFillDisk && !db.isMySQL(), s.fillDisk},
		{"mass outages", 50, true, s.massOutage},
		{"outages of the proxy", 50, true, func() { s.cutOff(proxyDown) }},
		{"outages of the resolver", 50, true, func() { s.cutOff(resolverDown) }},
		{"deploys", 50, true, s.deploy},
		{"restores", 200, c != nil || !db.isMySQL(), s.restore},
		{"restarts", 50, c != nil, func() { c.primary.Restart(t) }},
		{"crashes", 50, c != nil, func() { c.primary.Crash(t) }},
		{"failovers", 50, c != nil, func() { c.failOver(t) }},
		{"disablings and recoveries", 3, true, s.customers.breakOrMend},
		{"erasures", 10, true, s.customers.erase},
	} {
		if f.possible {
			counts[f.name] = max(1, *soakKills/f.kills)
			faults = append(faults, slices.Repeat([]fault{f}, counts[f.name])...)
		}
	}
	require.GreaterOrEqual(t, w.Events, 100*(len(faults)+1), "-soak.events must give each fault at least 100")

	s.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	for step, f := range faults {
		// The last part of the workload has no fault, and follows the last one.
		s.advance(step, len(faults)+1)
		f.inflict()
		if (step+1)%100 == 0 {
			t.Logf("%d of %d faults after %v", step+1, len(faults), time.Since(began).Round(time.Second))
		}
	}
	s.awaitThaw()
	noticed := s.customers.checkNotices()
	o := s.finish()
	erased := s.customers.checkErasure()

	assert.Greater(t, o.succeeded, o.dead, "a sender that only gives up keeps no promise")
	assert.Positive(t, o.notes[noteFailedBefore])
	assert.Positive(t, o.notes[noteFailedAfter])
	if t.Failed() {
		return
	}
	t.Logf(`every promise was kept, with seed %d, in %v
events:       %d acknowledged, %d succeeded, %d dead with a reason, none lost or stuck
faults:       %v
store errors: %d planted before the commit, %d after it, %d real
requests:     %d, of which %d repeated an accepted one and %d filled a cap
late:         %d were handled after their timeout, %d of them after their lease, and %d of those began after it
pulls:        %d messages, and %d again
attempts:     %d got no answer or lost their lease
customers:    %d notices in order, %d events erased`,
		w.Seed, time.Since(began).Round(time.Second), o.acknowledged, o.succeeded, o.dead, counts,
		o.notes[noteFailedBefore], o.notes[noteFailedAfter], o.notes[noteRealError],
		o.requests, o.repeats, o.atCap, o.late, o.afterLease, o.begunAfterLease, o.pulled, o.pulledAgain,
		o.lost, noticed, erased)
}

// outage has the receivers of three tenants in four hang. It counts requests.
type outage struct{ hung, others atomic.Int64 }

func (s *soak) behave(w *workload, v *visit) (time.Duration, answer) {
	if o := s.outage.Load(); o != nil {
		if w.tenant(v.n)%4 != 3 {
			o.hung.Add(1)
			return w.Timeout, http.StatusGatewayTimeout
		}
		o.others.Add(1)
	}
	return misbehaving(w, v)
}

// misbehaving refuses a few events for good, and mishandles one request in twenty.
func misbehaving(w *workload, v *visit) (time.Duration, answer) {
	switch w.random(v.n, 3).IntN(500) {
	case 0:
		return 0, http.StatusInternalServerError
	case 1:
		return 0, http.StatusBadRequest
	}
	random := w.random(v.n, 3+v.attempt)
	work := time.Duration(random.IntN(20)) * time.Millisecond
	pick := func(answers ...answer) answer { return answers[random.IntN(len(answers))] }
	switch draw := random.IntN(2000); {
	case draw == 0:
		return w.Timeout + work, http.StatusNoContent
	case draw < 8:
		return work, pick(hangUp, garbage, truncated)
	case draw < 100:
		return work, pick(http.StatusInternalServerError, http.StatusBadGateway, http.StatusTooManyRequests, http.StatusNotFound, http.StatusFound)
	}
	return work, http.StatusNoContent
}
