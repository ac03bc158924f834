package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/store"
)

// batch is the calls that start together.
type batch struct {
	// usual is the kind of call for an endpoint that needs no special one.
	usual   callKind
	calls   []*call
	room    [callKinds]int
	members int
	// burst counts, by tenant, the workers offered to endpoints that have a backlog.
	burst map[string]int
	// crowded reports an endpoint that is holding out for a larger offer.
	crowded bool
	// retrying reports a member that keeps failing.
	retrying bool
}

func (s *scheduler) newBatch(usual callKind) batch {
	return batch{usual: usual, room: s.calls.room(s.now), burst: map[string]int{}}
}

// dispatch starts calls for the endpoints whose turn it is, and for those that have
// results to save, for as long as there is room for calls.
func (s *scheduler) dispatch() {
	s.dispatchQuiet()
	for s.endpoints.waiting.Len()+len(s.endpoints.unsaved) > 0 {
		b := s.newBatch(sharedCall)
		if !s.mayStartShared(&b) {
			return
		}
		allServed := !s.mayClaim() || s.endpoints.waiting.Serve(s.now, s.pool, func(t *tracked) queue.Verdict { return s.serve(&b, t) })
		s.addUnsaved(&b, allServed && !b.crowded)
		s.start(&b)
		if allServed && b.members < maxMembers {
			return
		}
	}
}

// dispatchQuiet gives the new work of quiet tenants, and then its results, a small call of
// their own, so that on a busy node they wait neither for a shared call nor in one.
func (s *scheduler) dispatchQuiet() {
	ts := &s.endpoints
	ts.quiet = slices.DeleteFunc(ts.quiet, func(t *tracked) bool { return t.waiter == nil && len(t.unsaved.results) == 0 })
	busy := len(s.calls.open) > 0 || ts.waiting.Len() > len(ts.quiet)
	if len(ts.quiet) == 0 || !busy || !s.mayClaim() {
		return
	}
	if at := s.calls.quietAt.Add(quietGap); at.After(s.now) {
		s.setAlarm(at)
		return
	}
	b := s.newBatch(quietCall)
	if b.room[quietCall] <= 0 {
		return
	}
	for _, t := range ts.quiet {
		switch place := t.waiter; {
		case t.phase != idle || s.pool.Holds(t.key.Tenant) || b.members >= maxServed:
		case place == nil:
			s.join(&b, t, t.history.Speed(s.now), queue.Budget{})
		case s.serve(&b, t) == queue.Served:
			ts.waiting.Remove(place)
		}
	}
	ts.quiet, s.calls.quietAt = ts.quiet[:0], s.now
	s.start(&b)
}

func (s *scheduler) start(b *batch) {
	for _, c := range b.calls {
		s.calls.open = append(s.calls.open, c)
		s.calls.partitions[c.partition] = true
		go func() {
			c.run(s.saving, s.cfg)
			s.called <- c
		}()
	}
}

func (s *scheduler) mayStartShared(b *batch) bool {
	may := b.room[sharedCall] > 0
	for _, c := range s.calls.open {
		if at := c.began.Add(callGap); c.kind == sharedCall && at.After(s.now) {
			may = false
			s.setAlarm(at)
		}
		if at := c.began.Add(stuckAfter); at.After(s.now) {
			s.setAlarm(at)
		}
	}
	return may
}

// serve adds an endpoint whose turn it is to the batch, if the pool has an offer.
func (s *scheduler) serve(b *batch, t *tracked) queue.Verdict {
	if b.members >= maxServed || b.burst[t.key.Tenant] >= maxBurst {
		return queue.Stop
	}
	if t.phase == inCall {
		return queue.Skipped
	}
	speed := t.waiter.Speed()
	patientUntil := t.waiter.Since().Add(holdOutFor)
	patient := t.want.Backlog && speed == queue.Quick && patientUntil.After(s.now)
	if patient && b.crowded {
		return queue.Skipped
	}
	offer := s.offer(t, speed)
	switch {
	case patient && offer.Workers < min(fullClaim, s.wanted(t)):
		b.crowded = true
		s.setAlarm(patientUntil)
		return queue.Skipped
	case offer.Workers == 0 && t.running == 0 && t.want.Bytes == 0:
		return queue.SkippedTenant // none of its endpoints has a better right
	case offer.Workers == 0 || !s.join(b, t, speed, offer):
		return queue.Skipped
	}
	if t.want.Backlog {
		b.burst[t.key.Tenant] += offer.Workers
	}
	t.waiter, t.work = nil, none
	return queue.Served
}

// wanted is as many workers as the endpoint's cap seems to allow, and always one, since
// the cap may have changed. One is enough to see if a fault is over.
func (s *scheduler) wanted(t *tracked) int {
	if t.faults > 0 {
		return 1
	}
	return max(1, cmp.Or(t.want.MaxInFlight, s.cfg.MaxInFlight)-t.running)
}

func (s *scheduler) offer(t *tracked, speed queue.Speed) queue.Budget {
	return s.pool.Offer(queue.Demand{
		Tenant: t.key.Tenant, Speed: speed, Running: t.running, Known: len(s.endpoints.byKey),
		Want: queue.Budget{Workers: s.wanted(t), Bytes: min(t.want.Bytes, maxCallBytes)}, MinBytes: t.want.MinBytes,
	})
}

// addUnsaved adds the endpoints that have results. If nobody who could be served is
// waiting, they may claim too, which finds new events without a poll.
func (s *scheduler) addUnsaved(b *batch, allServed bool) {
	s.endpoints.unsaved = slices.DeleteFunc(s.endpoints.unsaved, func(t *tracked) bool {
		turnIsNear := t.waiter != nil && !allServed && s.now.Sub(t.unsaved.since) < saveWithin
		if len(t.unsaved.results) > 0 && t.phase == idle && !turnIsNear && b.members < maxMembers {
			var offer queue.Budget
			speed := t.history.Speed(s.now)
			if allServed && s.mayClaimOutOfTurn(t) {
				offer = s.offer(t, speed)
			}
			s.join(b, t, speed, offer)
		}
		if len(t.unsaved.results) > 0 {
			return false
		}
		t.unsaved.since = time.Time{}
		return true
	})
}

func (s *scheduler) mayClaimOutOfTurn(t *tracked) bool {
	return s.mayClaim() && t.waiter == nil && t.want.Bytes == 0 && !t.claimAt.After(s.now) && !s.endpoints.throttled[t]
}

// join adds an endpoint to a call of the batch and reserves its budget, unless there
// is no room for the kind of call that it needs.
func (s *scheduler) join(b *batch, t *tracked, speed queue.Speed, budget queue.Budget) bool {
	retrying := t.standing == isolated && t.setbacks > 1 && !s.calls.failingSince.IsZero()
	if retrying && (b.retrying || s.calls.retryAt.After(s.now)) {
		s.setAlarm(queue.Later(s.calls.retryAt, s.now.Add(afterFailedCall.first)))
		return false
	}
	c := s.callFor(b, t, budget)
	if c == nil {
		return false
	}
	m := member{tracked: t, budget: budget, speed: speed, rules: t.unsaved.rules, results: t.enterCall()}
	m.target = store.Target{Key: t.key, IfFree: c.kind != lockCall, Brief: !s.cfg.Hooks.seeDeliveries()}
	if budget.Workers > 0 {
		// One more than can be claimed tells whether there is a backlog.
		m.target.Due, m.target.Newest = max(budget.Workers+1, t.want.Due), t.want.Newest
		m.target.Successors = anyOrdered(m.results)
	}
	s.pool.Take(t.key.Tenant, speed, budget)
	c.members = append(c.members, m)
	c.bytes += budget.Bytes
	b.members++
	if retrying {
		b.retrying, s.calls.retryAt = true, s.now.Add(stuckAfter)
	}
	return true
}

func anyOrdered(results []queue.Result) bool {
	for i := range results {
		if results[i].Claim.OrderingKey != "" {
			return true
		}
	}
	return false
}

// callFor returns the call of the batch that suits an endpoint, or nil.
func (s *scheduler) callFor(b *batch, t *tracked, budget queue.Budget) *call {
	kind := b.usual
	switch {
	case t.standing == lockedOut && t.setbacks >= skipsBeforeWaiting && len(t.unsaved.results) > 0 && b.room[lockCall] > 0:
		kind = lockCall
	case t.standing == isolated:
		kind = loneCall
	case budget.Bytes > 0:
		kind = largeCall
	}
	var partition string
	if p, ok := s.cfg.Store.(store.Partitioner); ok {
		partition = p.Partition(t.key.Tenant)
	}
	for _, c := range b.calls {
		if c.kind == kind && c.partition == partition && (kind == b.usual || kind == largeCall && c.bytes < maxCallBytes) {
			return c
		}
	}
	if b.room[kind] <= 0 {
		return nil
	}
	b.room[kind]--
	c := &call{kind: kind, partition: partition, began: s.now, policy: s.shared.policy, lostKeys: s.shared.lostKeys}
	b.calls = append(b.calls, c)
	return c
}
