package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/store"
)

const (
	// A batch serves this many endpoints from the wait list, and has this many in
	// all with those that only save.
	maxServed  = 32
	maxMembers = 128
	// maxCallBytes is the budget for large payloads at which a call is full.
	maxCallBytes = 8 << 20

	// callGap is the least time between shared calls that overlap. It lets work
	// gather, as a large call costs little more than a small one.
	callGap = 50 * time.Millisecond
	// saveWithin is how long results wait for their endpoint's turn, which would
	// save them and claim in one visit.
	saveWithin = 250 * time.Millisecond
	// skipsBeforeWaiting is how often an endpoint with results is left out of a
	// call before one waits for its lock.
	skipsBeforeWaiting = 4
)

// batch is the calls that start together.
type batch struct {
	calls   []*call
	room    [lanes]int
	members int
	// retrying reports a member that keeps failing.
	retrying bool
}

// dispatch starts calls for the endpoints whose turn it is, and for those that have
// results to save, for as long as the lanes have room.
func (s *scheduler) dispatch() {
	for s.endpoints.waiting.Len()+len(s.endpoints.unsaved) > 0 {
		b := batch{room: s.calls.room(s.now)}
		if !s.mayStartBatch(&b) {
			return
		}
		allServed := !s.mayClaim() || s.endpoints.waiting.Serve(s.now, s.pool, func(t *tracked) queue.Verdict { return s.serve(&b, t) })
		s.addUnsaved(&b, allServed)
		for _, c := range b.calls {
			s.calls.open, s.calls.partitions[c.partition] = append(s.calls.open, c), true
			go func() {
				c.run(s.saving, s.cfg)
				s.called <- c
			}()
		}
		if allServed && b.members < maxMembers {
			return
		}
	}
}

func (s *scheduler) mayStartBatch(b *batch) bool {
	may := b.room[sharedLane] > 0
	for _, c := range s.calls.open {
		if at := c.began.Add(callGap); c.lane == sharedLane && at.After(s.now) {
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
	if b.members >= maxServed {
		return queue.Stop
	}
	if t.inCall {
		return queue.Skipped
	}
	speed := t.waiter.Speed()
	offer := s.offer(t, speed)
	switch {
	case offer.Workers == 0 && t.running == 0 && t.want.Bytes == 0:
		return queue.SkippedTenant // none of its endpoints has a better right
	case offer.Workers == 0 || !s.join(b, t, speed, offer):
		return queue.Skipped
	}
	t.waiter, t.due = nil, false
	return queue.Served
}

// offer asks for as many workers as the endpoint's cap seems to allow, and always
// for one, since the cap may have changed.
func (s *scheduler) offer(t *tracked, speed queue.Speed) queue.Budget {
	workers := max(1, cmp.Or(t.want.MaxInFlight, s.cfg.MaxInFlight)-t.running)
	return s.pool.Offer(queue.Demand{
		Tenant: t.key.Tenant, Speed: speed, Running: t.running,
		Want: queue.Budget{Workers: workers, Bytes: min(t.want.Bytes, maxCallBytes)}, MinBytes: t.want.MinBytes,
	})
}

// addUnsaved adds the endpoints that have results. If nobody who could be served is
// waiting, they may claim too, which finds new events without a poll.
func (s *scheduler) addUnsaved(b *batch, allServed bool) {
	s.endpoints.unsaved = slices.DeleteFunc(s.endpoints.unsaved, func(t *tracked) bool {
		turnIsNear := t.waiter != nil && !allServed && s.now.Sub(t.resultsSince) < saveWithin
		if len(t.results) > 0 && !t.inCall && !t.resting && !turnIsNear && b.members < maxMembers {
			var offer queue.Budget
			speed := t.history.Speed(s.now)
			if allServed && s.mayClaim() && t.waiter == nil && !t.throttled && t.want.Bytes == 0 {
				offer = s.offer(t, speed)
			}
			s.join(b, t, speed, offer)
		}
		t.unsaved = len(t.results) > 0
		return !t.unsaved
	})
}

// join adds an endpoint to a call of the batch and reserves its budget, unless its
// lane has no room.
func (s *scheduler) join(b *batch, t *tracked, speed queue.Speed, budget queue.Budget) bool {
	retrying := t.alone && t.setbacks > 1 && !s.calls.failingSince.IsZero()
	if retrying && (b.retrying || s.calls.retryAt.After(s.now)) {
		s.setAlarm(queue.Later(s.calls.retryAt, s.now.Add(callGap)))
		return false
	}
	c := s.callFor(b, t, budget)
	if c == nil {
		return false
	}
	target := store.Target{Key: t.key, IfFree: c.lane != lockLane}
	if budget.Workers > 0 {
		// One more than can be claimed tells whether there is a backlog.
		target.Due, target.Newest, target.Successors = max(budget.Workers+1, t.want.Due), t.want.Newest, t.ordered
	}
	s.pool.Take(t.key.Tenant, speed, budget)
	c.members = append(c.members, member{tracked: t, target: target, budget: budget, speed: speed, results: t.results, rules: t.rules})
	c.bytes += budget.Bytes
	b.members++
	if retrying {
		b.retrying, s.calls.retryAt = true, s.now.Add(stuckAfter)
	}
	t.inCall, t.results, t.held, t.ordered = true, nil, false, false
	return true
}

// callFor returns the call of the batch that suits an endpoint, or nil.
func (s *scheduler) callFor(b *batch, t *tracked, budget queue.Budget) *call {
	l := sharedLane
	switch {
	case t.locked && t.setbacks >= skipsBeforeWaiting && len(t.results) > 0 && b.room[lockLane] > 0:
		l = lockLane
	case t.alone:
		l = aloneLane
	case budget.Bytes > 0:
		l = largeLane
	}
	var partition string
	if p, ok := s.cfg.Store.(store.Partitioner); ok {
		partition = p.Partition(t.key.Tenant)
	}
	for _, c := range b.calls {
		if c.lane == l && c.partition == partition && (l == sharedLane || (l == largeLane && c.bytes < maxCallBytes)) {
			return c
		}
	}
	if b.room[l] <= 0 {
		return nil
	}
	b.room[l]--
	c := &call{lane: l, partition: partition, began: s.now, lostKeys: s.keys.lost}
	b.calls = append(b.calls, c)
	return c
}
