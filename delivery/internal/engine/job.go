package engine

import (
	"time"

	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/store"
)

// Job is a claimed delivery, with all that is needed to send it.
type Job struct {
	*queue.Claim
	*Terms
	// Event has no Seq if the store did not return it.
	Event store.Event

	// The worker sets result. Only the scheduler uses hold.
	result queue.Result
	hold   *hold
}

// Terms are what the jobs of one visit were claimed under.
type Terms struct {
	Endpoint *record.Endpoint
	Rules    *queue.Rules
	// ClaimedAt is on the store's clock.
	ClaimedAt time.Time

	// On this node's clock, the leases last until expires at least, and the endpoint has not succeeded
	// since failingSince.
	expires, failingSince time.Time
}

// hold is what the jobs that one visit started have taken from the pool. It is apart
// from them so that it keeps no payload in memory.
type hold struct {
	tracked *tracked
	since   time.Time
	speed   queue.Speed
	taken   queue.Budget
	// quiet reports that they are all the work of a quiet tenant.
	quiet bool
}

func (j *Job) cost() queue.Budget {
	cost := queue.Budget{Workers: 1}
	if len(j.Event.Payload) > queue.LargePayload {
		cost.Bytes = len(j.Event.Payload)
	}
	return cost
}

// startJobs starts a member's claims, or gives them back if it has become wrong to.
func (s *scheduler) startJobs(c *call, m *member) {
	t, v := m.tracked, m.visit
	if len(v.claims) == 0 {
		return
	}
	if s.claiming.Err() != nil || t.unsaved.asksForHold(v.Now) {
		s.giveBack(t, v)
		return
	}
	terms := &Terms{Endpoint: v.Record, Rules: v.Rules, ClaimedAt: v.Now, expires: v.began.Add(v.Rules.Lease), failingSince: record.Never}
	if since := v.FailingSince(); !since.IsZero() {
		terms.failingSince = v.toLocal(since)
	}
	h := &hold{tracked: t, since: s.now, speed: m.speed, quiet: c.kind == quietCall && !t.want.Backlog}
	for i := range v.claims {
		j := &Job{Claim: &v.claims[i], Terms: terms, Event: c.events[v.claims[i].EventSeq], hold: h}
		if j.Event.Seq != 0 {
			j.EventID, j.EventType, j.CreatedAt = j.Event.ID, j.Event.Type, j.Event.CreatedAt
		}
		h.taken.Workers++
		h.taken.Bytes += j.cost().Bytes
		s.workers.start(j)
	}
	t.running += len(v.claims)
	s.pool.Take(t.key.Tenant, h.speed, h.taken)
	s.holds = append(s.holds, h)
	s.judge.sendingTo(v.Record.Host)
}

// asksForHold reports a result whose receiver wants its endpoint left alone.
func (u *unsaved) asksForHold(now time.Time) bool {
	for i := range u.results {
		r := &u.results[i]
		if r.Outcome == queue.Attempted && r.Class != retrypolicy.Success && r.Decide(u.rules.Retry, now).Hold > 0 {
			return true
		}
	}
	return false
}

func (s *scheduler) giveBack(t *tracked, v *visit) {
	for i := range v.claims {
		s.addResult(t, queue.Result{Claim: &v.claims[i], Outcome: queue.Unsent}, v.Rules)
	}
}

// markSlowJobs counts the jobs that have been running for long as slow, without
// waiting for them to end.
func (s *scheduler) markSlowJobs() {
	for ; len(s.holds) > 0; s.holds = s.holds[1:] {
		h := s.holds[0]
		if h.taken.Workers == 0 {
			continue
		}
		if at := h.since.Add(queue.SlowAfter); at.After(s.now) {
			s.setAlarm(at)
			return
		}
		t := h.tracked
		s.pool.Release(t.key.Tenant, h.speed, h.taken)
		h.speed = queue.Slow
		s.pool.Take(t.key.Tenant, h.speed, h.taken)
		t.history.Overdue(s.now)
		s.place(t)
	}
}
