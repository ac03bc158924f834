package engine

import (
	"errors"
	"slices"
	"time"

	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/store"
)

// slowestAwaitedRate is the lowest rate limit, in requests a second, that RunOnce
// keeps pace with instead of returning.
const slowestAwaitedRate = 0.1

// Work gathers for the least of these: a time, so many times the call's duration, and a
// time for each of the call's other endpoints.
const (
	gatherMost  = 100 * time.Millisecond
	gatherCalls = 10
	gatherEach  = 4 * time.Millisecond
)

// finishCall takes in a call that has ended. Only here does what its visits decided
// take effect on this node.
func (s *scheduler) finishCall(c *call) {
	s.calls.open = slices.DeleteFunc(s.calls.open, func(open *call) bool { return open == c })
	s.polls.visited, s.polls.foundNothing = true, false
	s.pollBy(s.now.Add(afterVisits))
	s.collectResults() // a Retry-After that has just come covers these claims too

	switch {
	case c.err == nil:
		s.calls.succeeded()
	case !errors.Is(c.err, errStuck):
		s.calls.failed(s.now)
		s.storeErr = c.err
	}
	for i := range c.members {
		m := &c.members[i]
		t := m.tracked
		s.pool.Release(t.key.Tenant, m.speed, m.budget)
		t.inCall, t.visitedDuring = false, s.polls.number
		switch {
		case c.err != nil:
			s.memberFailed(m, c.err)
		case m.visit == nil:
			s.memberLeftOut(m)
		default:
			s.memberVisited(m, c.events)
		}
		s.place(t)
	}
	if c.err == nil {
		s.letWorkGather(c)
	}
	if c.err != nil && !s.trouble.Ongoing() {
		s.publishHealth() // at once, as the next poll may come after a retry has worked
	}
}

// letWorkGather rests the endpoints that a call has brought up to date. A visit costs the
// store about as much as several deliveries do, so on a busy node it is better to save and
// claim several in one. The rest follows the call's size and duration, and so is next
// to nothing on a quiet node. A backlog or an ordering key is never kept waiting.
func (s *scheduler) letWorkGather(c *call) {
	var upToDate []*tracked
	for i := range c.members {
		m := &c.members[i]
		if t := m.tracked; m.visit != nil && !t.want.Backlog && !t.resting && !t.ordered &&
			!slices.ContainsFunc(m.visit.claims, func(c queue.Claim) bool { return c.OrderingKey != "" }) {
			upToDate = append(upToDate, t)
		}
	}
	wait := min(gatherMost, gatherCalls*s.now.Sub(c.began), time.Duration(len(upToDate)-1)*gatherEach)
	if wait > 0 {
		s.restFor(wait, upToDate...)
	}
}

// memberFailed has an endpoint try again in a call of its own, where it can only
// fail by itself.
func (s *scheduler) memberFailed(m *member, err error) {
	t := m.tracked
	s.keepResults(m)
	if m.visit != nil {
		// The commit may have happened all the same. Giving the claims back
		// undoes them if it did, and matches no lease if it did not.
		for i := range m.visit.claims {
			s.addResult(t, unsent(&m.visit.claims[i]), m.visit.Rules)
		}
	}
	t.due, t.alone, t.locked = t.due || m.target.Due > 0, true, false
	if !errors.Is(err, errStuck) {
		s.endpoints.setProblem(t, err)
		s.rest(t, 10*time.Millisecond, time.Second)
	}
}

// memberLeftOut deals with an endpoint that another call has locked, or that is gone.
func (s *scheduler) memberLeftOut(m *member) {
	t := m.tracked
	if t.locked = m.target.IfFree; t.locked {
		s.keepResults(m)
		s.rest(t, 2*time.Millisecond, time.Second)
	} else {
		s.endpoints.results -= len(m.results)
	}
	s.endpoints.setProblem(t, nil)
	s.pollSoon()
}

func (s *scheduler) keepResults(m *member) {
	m.tracked.results = append(m.results, m.tracked.results...)
}

func (s *scheduler) memberVisited(m *member, events map[int64]store.Event) {
	t, v := m.tracked, m.visit
	s.endpoints.results -= len(m.results)
	s.report(t, v)
	t.locked = false
	if claimed := m.target.Due > 0; claimed || v.want.Unsendable != nil {
		t.want, t.alone = v.want, false
	} else if !t.due {
		t.alone = false
	}
	s.startJobs(m, events)

	if s.endpoints.setProblem(t, t.want.Unsendable); t.want.Unsendable != nil && !t.want.Backlog {
		s.rest(t, time.Second, 30*time.Second)
	} else {
		t.setbacks = 0
	}
	if v.keyUnknown {
		s.keys.suspect(v.State.KeyID)
	}
	s.planNextVisit(m)
}

// planNextVisit puts an endpoint back in the wait list if it has more to claim now.
// Any other work is left for a poll to find.
func (s *scheduler) planNextVisit(m *member) {
	t, v := m.tracked, m.visit
	if t.want.Backlog && !t.resting {
		opens := v.Opens()
		t.due = t.due || !opens.After(v.Now)
		if opens.After(v.Now) && opens.Before(queue.Never) {
			s.pollBy(v.local.Add(opens.Sub(v.Now)))
		}
	}
	if !t.due && (t.listedInCall || len(v.claims) < max(1, len(m.results))) {
		s.pollSoon()
	}
	t.listedInCall = false
	if v.Rules != nil && v.RateLimit() >= slowestAwaitedRate {
		s.polls.lastToken = queue.Later(s.polls.lastToken, v.NextToken())
	}
}

// report counts what a visit saved, and passes it on to the log and the hooks.
func (s *scheduler) report(t *tracked, v *visit) {
	s.totals.Attempts += len(v.Logged)
	s.totals.Dead += len(v.Dead)
	for _, logged := range v.Logged {
		if logged.Delivery.Status == store.StatusSucceeded {
			s.totals.Succeeded++
		}
	}
	if v.Noticed {
		s.cfg.Noticed(t.key)
	}
	if s.hooks.add(t.key, &v.Visit) {
		s.throttle(t)
	}
}
