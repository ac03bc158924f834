package engine

import (
	"time"

	"github.com/outhook/outhook/delivery/internal/endpoint"
	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/store"
)

// Job is a claimed delivery, with all that is needed to send it.
type Job struct {
	queue.Claim
	Endpoint *endpoint.Record
	// Event is nil if the store did not return it.
	Event *store.Event
	// Rules are those that it was claimed under, at ClaimedAt on the store's clock.
	Rules     *queue.Rules
	ClaimedAt time.Time

	// expires is when the lease ends on this node's clock. The worker sets result.
	expires time.Time
	result  queue.Result
	// Only the scheduler uses hold.
	hold *hold
}

// hold is what the jobs that one visit started have taken from the pool. It is apart
// from them so that it keeps no payload in memory.
type hold struct {
	tracked *tracked
	since   time.Time
	speed   queue.Speed
	taken   queue.Budget
}

func (j *Job) cost() queue.Budget {
	cost := queue.Budget{Workers: 1}
	if j.Event != nil && len(j.Event.Payload) > queue.LargePayload {
		cost.Bytes = len(j.Event.Payload)
	}
	return cost
}

func unsent(c *queue.Claim) queue.Result {
	return queue.Result{Seq: c.Seq, Lease: c.Lease, Unsent: true, DueAt: c.WasDue}
}

// startJobs starts a member's claims, or gives them back if it has become wrong to.
func (s *scheduler) startJobs(m *member, events map[int64]store.Event) {
	t, v := m.tracked, m.visit
	if len(v.claims) == 0 {
		return
	}
	if s.claiming.Err() != nil || t.held {
		for i := range v.claims {
			s.addResult(t, unsent(&v.claims[i]), v.Rules)
		}
		return
	}
	h := &hold{tracked: t, since: s.now, speed: m.speed}
	for _, claim := range v.claims {
		j := &Job{Claim: claim, Endpoint: v.record, Rules: v.Rules, ClaimedAt: v.Now, expires: v.local.Add(v.Rules.Lease), hold: h}
		if event, ok := events[claim.EventSeq]; ok {
			j.Event = &event
		}
		h.taken.Workers++
		h.taken.Bytes += j.cost().Bytes
		s.workers.start(j)
	}
	t.running += len(v.claims)
	s.pool.Take(t.key.Tenant, h.speed, h.taken)
	s.holds = append(s.holds, h)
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

// collectResults frees the workers of the jobs that have ended, and keeps their
// results for the next call.
func (s *scheduler) collectResults() {
	for _, j := range s.workers.collect() {
		h, t, r, cost := j.hold, j.hold.tracked, &j.result, j.cost()
		s.pool.Release(t.key.Tenant, h.speed, cost)
		h.taken.Workers--
		h.taken.Bytes -= cost.Bytes
		t.running--
		if !r.Unsent {
			t.history.Record(s.now, r.Duration)
		}
		if r.Blame == queue.Receiver && !r.Unsent && r.Class != retrypolicy.Success {
			t.held = t.held || r.Decide(j.Rules.Retry, j.Attempts, j.State).Hold > 0
		}
		// The result makes room under the endpoint's cap, or behind its key.
		t.ordered = t.ordered || j.OrderingKey != ""
		t.due = t.due || t.want.Backlog
		s.addResult(t, *r, j.Rules)
		s.place(t)
	}
}

func (s *scheduler) addResult(t *tracked, r queue.Result, rules *queue.Rules) {
	if len(t.results) == 0 {
		t.resultsSince = s.now
	}
	t.results, t.rules = append(t.results, r), rules
	s.endpoints.results++
}
