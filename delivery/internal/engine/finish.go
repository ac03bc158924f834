package engine

import (
	"errors"
	"slices"
	"time"

	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/store"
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
		t.phase, t.visitedDuring = idle, s.polls.number
		switch {
		case c.err != nil:
			s.memberFailed(m, c.err)
		case m.visit == nil:
			s.memberLeftOut(m)
		default:
			s.memberVisited(c, m)
		}
		s.place(t)
	}
	switch {
	case c.err == nil:
		s.letWorkGather(c)
	case !s.trouble.Ongoing():
		s.publishHealth() // at once, as the next poll may come after a retry has worked
	}
}

// memberFailed has an endpoint try again, in a call of its own.
func (s *scheduler) memberFailed(m *member, err error) {
	t := m.tracked
	s.keepResults(m)
	if m.visit != nil {
		// The commit may have happened all the same. Giving the claims back
		// undoes them if it did, and matches no lease if it did not.
		s.giveBack(t, m.visit)
	}
	if m.target.Due > 0 {
		t.work = due
	}
	t.isolate()
	if !errors.Is(err, errStuck) {
		s.endpoints.setProblem(t, err)
		s.rest(t.setBack(afterFailedCall), t)
	}
}

// memberLeftOut deals with an endpoint that another call has locked, or that is gone.
func (s *scheduler) memberLeftOut(m *member) {
	t := m.tracked
	switch {
	case !m.target.IfFree:
		t.trust()
		s.endpoints.results -= len(m.results)
	case len(m.results) == 0 && s.isGuest(t):
		s.leaveAlone(t, s.untilBeat(guestGap))
	default:
		t.lockOut()
		s.keepResults(m)
		s.rest(t.setBack(afterLockedOut), t)
	}
	s.endpoints.setProblem(t, nil)
	s.pollSoon()
}

func (s *scheduler) keepResults(m *member) {
	u := &m.tracked.unsaved
	u.results = append(m.results, u.results...)
}

func (s *scheduler) memberVisited(c *call, m *member) {
	t, v := m.tracked, m.visit
	s.endpoints.results -= len(m.results)
	s.report(t, v)
	looked := m.target.Due > 0 || v.want.Unsendable != nil
	if looked {
		t.want = v.want
	}
	// A call that only saved does not show that one which claims would work.
	if looked || t.work != due || t.standing == lockedOut {
		t.trust()
	}
	if v.awaitsKey {
		s.shared.suspectKey(v.Record.Setup.KeyID)
	}
	s.startJobs(c, m)
	s.endpoints.setProblem(t, t.want.Unsendable)
	if t.want.Unsendable != nil && !t.want.Backlog {
		s.leaveAlone(t, t.setBack(afterUnsendable))
		return
	}
	t.setbacks = 0
	helped := len(v.Dead) > 0 || len(v.claims) > 0 && v.Now.Sub(v.claims[0].WasDue) >= overdue
	if looked && !helped && s.isGuest(t) {
		s.leaveAlone(t, s.untilBeat(guestGap))
		return
	}
	s.planNextVisit(m)
}

// isGuest reports whether an endpoint is in the share of another node that is running.
func (s *scheduler) isGuest(t *tracked) bool { return s.health != nil && !s.shared.owns(t.key) }

// planNextVisit puts an endpoint back in the wait list if it has more to claim now.
// Any other work is left for news or a poll to find.
func (s *scheduler) planNextVisit(m *member) {
	t, v := m.tracked, m.visit
	opens := v.Opens()
	t.opensAt = v.toLocal(opens)
	switch {
	case !t.want.Backlog:
	case !opens.After(v.Now):
		s.markDue(t)
	case opens.Before(record.Never):
		s.pollBy(t.opensAt)
	}
	if t.work == unsure || t.work == none && len(v.claims) < max(1, len(m.results)) {
		t.work = none
		s.pollSoon()
	}
	if v.RateLimit() >= slowestAwaitedRate {
		s.polls.lastToken = queue.Later(s.polls.lastToken, v.NextToken())
	}
}

// letWorkGather rests the endpoints that a call has brought up to date, so that on a busy
// node one visit saves and claims several deliveries. The rest follows how many rest and how
// long calls take, and so is next to nothing on a quiet node. A backlog or an ordering key is
// never kept waiting.
func (s *scheduler) letWorkGather(c *call) {
	var upToDate []*tracked
	for i := range c.members {
		m := &c.members[i]
		if t := m.tracked; m.visit != nil && !t.want.Backlog && t.phase == idle && !anyOrdered(t.unsaved.results) &&
			!slices.ContainsFunc(m.visit.claims, func(c queue.Claim) bool { return c.OrderingKey != "" }) {
			upToDate = append(upToDate, t)
		}
	}
	others := len(upToDate) + s.endpoints.resting - 1
	wait := min(gatherMost, gatherCalls*s.calls.noteTime(s.now, s.now.Sub(c.began)), time.Duration(others)*gatherEach)
	if wait == gatherMost {
		wait = s.untilBeat(gatherMost)
	}
	if wait > 0 && len(upToDate) > 0 {
		s.rest(wait, upToDate...)
	}
}

// untilBeat returns the wait until the next multiple of a period since the node's first
// beat. Endpoints whose waits end together share a call.
func (s *scheduler) untilBeat(period time.Duration) time.Duration {
	return period - s.now.Sub(s.firstBeat)%period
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
		s.cfg.Upkeep.Noticed(t.key)
	}
	if s.hooks.add(t.key, &v.Visit) && s.hooks.behind(t.key) {
		s.endpoints.throttled[t] = true
	}
}
