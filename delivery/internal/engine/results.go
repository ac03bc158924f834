package engine

import (
	"errors"
	"slices"
	"time"

	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/store"
)

// judge decides whose fault the failures without an answer are.
type judge struct {
	reach *queue.Reach
	// pending are such jobs, oldest first, that wait for other requests to show it. That
	// is of use only on a node that has sent to more than its firstHost.
	pending      []*Job
	firstHost    string
	severalHosts bool
}

func (jd *judge) sendingTo(host string) {
	if jd.firstHost == "" {
		jd.firstHost = host
	}
	jd.severalHosts = jd.severalHosts || host != jd.firstHost
}

// collectResults frees the workers of the jobs that have ended, and keeps their
// results for the next call.
func (s *scheduler) collectResults() {
	for _, j := range s.workers.collect() {
		s.freeWorker(j)
		r, host := &j.result, j.Endpoint.Host
		if r.Status != 0 {
			s.judge.reach.Answered(s.now, host, r.Duration)
		}
		if !r.Silent {
			s.keep(j)
			continue
		}
		s.judge.reach.Silent(s.now, host, r.Started, j.failingSince, r.Cause == store.CauseLookup)
		s.judge.pending = append(s.judge.pending, j)
	}
	s.judgeSilences()
}

func (s *scheduler) freeWorker(j *Job) {
	h, cost := j.hold, j.cost()
	s.pool.Release(h.tracked.key.Tenant, h.speed, cost)
	h.taken.Workers--
	h.taken.Bytes -= cost.Bytes
	j.Event.Payload = nil
	if j.result.Outcome != queue.Unsent {
		h.tracked.history.Record(s.now, j.result.Duration)
	}
}

// judgeSilences judges each failure without an answer once another host has answered,
// no other request can show anything, or it has waited long enough.
func (s *scheduler) judgeSilences() {
	jd := &s.judge
	mayLearn := jd.severalHosts && s.workers.running+len(s.calls.open) > 0
	jd.pending = slices.DeleteFunc(jd.pending, func(j *Job) bool {
		r, host := &j.result, j.Endpoint.Host
		by := queue.Earlier(r.Started.Add(r.Duration+judgeWithin), j.expires.Add(-judgeWithin))
		if mayLearn && jd.reach.Unproven(host) && by.After(s.now) {
			s.setAlarm(by)
			return false
		}
		switch {
		case jd.reach.Excuses(r.Started):
			r.Outcome, r.Cause = queue.Deferred, store.CauseSender
			r.Error = "the sender can reach none of several hosts, and takes this for its own fault: " + r.Error
		case jd.reach.DeservesAnotherTry(s.now, host) && !r.Decide(j.Rules.Retry, j.ClaimedAt.Add(r.Duration)).Retry:
			r.Outcome = queue.Undecided
		}
		s.keep(j)
		return true
	})
}

// keep holds a job's result for its endpoint's next call.
func (s *scheduler) keep(j *Job) {
	t := j.hold.tracked
	t.running--
	t.opensAt = time.Time{} // the result makes room under its cap, or behind its key
	s.addResult(t, j.result, j.Rules)
	// An event that is missing was most likely erased just after its claim. If not, its
	// delivery comes again.
	seemsErased := j.Event.Seq == 0 && j.LastCause != store.CauseSender
	switch {
	case j.result.Outcome == queue.Unsent || seemsErased:
	case j.result.Outcome == queue.Deferred:
		s.noteFault(t, &j.result)
	default:
		s.noteNoFault(t)
	}
	if j.hold.quiet && t.running == 0 {
		s.endpoints.quiet = append(s.endpoints.quiet, t)
	}
	if t.want.Backlog {
		s.markDue(t)
	}
	s.place(t)
}

// noteFault leaves an endpoint to other nodes for a while, once a second of its deliveries
// has shown that this node cannot send to it. One alone may be at fault itself.
func (s *scheduler) noteFault(t *tracked, r *queue.Result) {
	s.endpoints.problems[t] = problem{err: errors.New(r.Error), until: s.now.Add(faultMemory)}
	another := t.faultedSeq != 0 && t.faultedSeq != r.Claim.Seq
	t.faultedSeq = r.Claim.Seq
	if another && (t.faults == 0 || !t.claimAt.After(s.now)) {
		s.leaveAlone(t, afterOwnFault.after(t.faults))
		t.faults++
	}
}

func (s *scheduler) noteNoFault(t *tracked) {
	if t.faultedSeq != 0 {
		t.faults, t.faultedSeq, t.claimAt = 0, 0, time.Time{}
		delete(s.endpoints.problems, t)
	}
}

func (s *scheduler) addResult(t *tracked, r queue.Result, rules *queue.Rules) {
	t.unsaved.results, t.unsaved.rules = append(t.unsaved.results, r), rules
	s.endpoints.results++
}
