package queue

import (
	"container/list"
	"time"
)

// WaitList holds the endpoints that have work and are waiting for a worker. Tenants
// take turns, first come first served, and so do the endpoints of each tenant.
//
// There is a line for each [Speed], so that thousands who wait for a full share
// cost nothing to pass over. The zero value is an empty list.
type WaitList[T any] struct {
	lines   [speeds]line[T]
	tickets uint64
	passes  uint64
	length  int
}

type line[T any] struct {
	turns    list.List // of *turn[T], by ticket
	byTenant map[string]*turn[T]
}

// turn is one tenant's place in a line.
type turn[T any] struct {
	tenant string
	speed  Speed
	ticket uint64
	since  time.Time
	place  *list.Element
	// waiters holds *Waiter[T]. During the pass with this number, those before
	// next have been tried.
	waiters list.List
	pass    uint64
	next    *list.Element
}

// Waiter is one endpoint's place in the list.
type Waiter[T any] struct {
	value T
	since time.Time
	turn  *turn[T]
	place *list.Element
}

// Speed is the line that the waiter is in.
func (w *Waiter[T]) Speed() Speed { return w.turn.speed }

// Since is when the waiter was added.
func (w *Waiter[T]) Since() time.Time { return w.since }

// Len is how many are waiting.
func (l *WaitList[T]) Len() int { return l.length }

// Add puts an endpoint behind its tenant's others.
func (l *WaitList[T]) Add(now time.Time, tenant string, speed Speed, value T) *Waiter[T] {
	ln := &l.lines[speed]
	t := ln.byTenant[tenant]
	if t == nil {
		if ln.byTenant == nil {
			ln.byTenant = map[string]*turn[T]{}
		}
		l.tickets++
		t = &turn[T]{tenant: tenant, speed: speed, ticket: l.tickets, since: now}
		t.place, ln.byTenant[tenant] = ln.turns.PushBack(t), t
	}
	w := &Waiter[T]{value: value, since: now, turn: t}
	w.place = t.waiters.PushBack(w)
	l.length++
	return w
}

// Remove takes an endpoint off the list.
func (l *WaitList[T]) Remove(w *Waiter[T]) {
	t := w.turn
	l.length--
	if t.waiters.Remove(w.place); t.waiters.Len() == 0 {
		ln := &l.lines[t.speed]
		ln.turns.Remove(t.place)
		delete(ln.byTenant, t.tenant)
	}
}

// Verdict is what became of an endpoint whose turn it was.
type Verdict int

// The verdicts.
const (
	// Served takes it off the list, and sends its tenant to the back.
	Served Verdict = iota
	// Skipped keeps its place, and SkippedTenant that of its tenant's others too.
	Skipped
	SkippedTenant
	// Stop keeps its place and ends the pass.
	Stop
)

// Serve passes endpoints to try, in turn, leaving out each speed for which the pool
// is not open. It reports whether it got to the end. Try does not change the list.
func (l *WaitList[T]) Serve(now time.Time, pool *Pool, try func(T) Verdict) (finished bool) {
	l.passes++
	var fronts [speeds]*list.Element
	for speed := range fronts {
		fronts[speed] = l.lines[speed].turns.Front()
	}
	for {
		var first *turn[T]
		for speed, front := range fronts {
			if front == nil || !pool.Open(Speed(speed)) {
				continue
			}
			if t := front.Value.(*turn[T]); first == nil || t.ticket < first.ticket {
				first = t
			}
		}
		if first == nil {
			return true
		}
		fronts[first.speed] = first.place.Next()
		switch verdict := l.serveOne(first, try); {
		case verdict == Stop:
			return false
		case verdict == Served && first.waiters.Len() > 0:
			l.tickets++
			first.ticket, first.since = l.tickets, now
			if l.lines[first.speed].turns.MoveToBack(first.place); fronts[first.speed] == nil {
				fronts[first.speed] = first.place
			}
		}
	}
}

// serveOne tries a tenant's endpoints until one is served.
func (l *WaitList[T]) serveOne(t *turn[T], try func(T) Verdict) Verdict {
	if t.pass != l.passes {
		t.pass, t.next = l.passes, t.waiters.Front()
	}
	for t.next != nil {
		w := t.next.Value.(*Waiter[T])
		t.next = t.next.Next()
		verdict := try(w.value)
		if verdict == Served {
			l.Remove(w)
		}
		if verdict != Skipped {
			return verdict
		}
	}
	return SkippedTenant
}

// LongestWait is how long the first tenant has waited that is not Slow and holds
// no worker. Nothing that this tenant or any one other does can account for it.
func (l *WaitList[T]) LongestWait(now time.Time, pool *Pool) (longest time.Duration) {
	for _, speed := range []Speed{Quick, Unproven} {
		for place := l.lines[speed].turns.Front(); place != nil; place = place.Next() {
			if t := place.Value.(*turn[T]); !pool.Holds(t.tenant) {
				longest = max(longest, now.Sub(t.since))
				break
			}
		}
	}
	return longest
}
