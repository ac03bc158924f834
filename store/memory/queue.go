package memory

import (
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

// queue files one endpoint's deliveries by what may happen to them next. A
// delivery is removed before it changes, and added again afterwards.
type queue struct {
	counts   map[store.Status]int
	inFlight index[*delivery, byDue]
	pending  index[*delivery, byDue]
	// The eligible deliveries, in the two orders that a view can ask for.
	eligible      index[*delivery, byDue]
	eligibleBySeq index[*delivery, bySeq[*delivery]]
	lanes         map[string]*lane
}

// lane is the unfinished deliveries that share an ordering key. Here the order
// of Seq is also that of EventSeq.
type lane struct {
	pending  index[*delivery, bySeq[*delivery]]
	inFlight int
}

func newQueue() queue {
	return queue{counts: map[store.Status]int{}, lanes: map[string]*lane{}}
}

// head returns the lane's eligible delivery, or nil. This is rule 10.
func (l *lane) head() *delivery {
	if l.inFlight > 0 || len(l.pending) == 0 {
		return nil
	}
	return l.pending[0]
}

func (q *queue) add(d *delivery) {
	q.counts[d.Status]++
	switch d.Status {
	case store.StatusInFlight:
		q.inFlight.add(d)
		q.changeLane(d.OrderingKey, func(l *lane) { l.inFlight++ })
	case store.StatusPending:
		q.pending.add(d)
		q.changeLane(d.OrderingKey, func(l *lane) { l.pending.add(d) })
		if d.OrderingKey == "" {
			q.admit(d)
		}
	}
}

func (q *queue) remove(d *delivery) {
	q.counts[d.Status]--
	switch d.Status {
	case store.StatusInFlight:
		q.inFlight.remove(d)
		q.changeLane(d.OrderingKey, func(l *lane) { l.inFlight-- })
	case store.StatusPending:
		q.pending.remove(d)
		q.changeLane(d.OrderingKey, func(l *lane) { l.pending.remove(d) })
		if d.OrderingKey == "" {
			q.withdraw(d)
		}
	}
}

// changeLane changes a key's lane and makes its new head eligible in place of
// the old. The empty key has no lane.
func (q *queue) changeLane(key string, change func(*lane)) {
	if key == "" {
		return
	}
	l := q.lanes[key]
	if l == nil {
		l = &lane{}
		q.lanes[key] = l
	}
	if head := l.head(); head != nil {
		q.withdraw(head)
	}
	change(l)
	if head := l.head(); head != nil {
		q.admit(head)
	} else if l.inFlight == 0 {
		delete(q.lanes, key)
	}
}

func (q *queue) admit(d *delivery) {
	q.eligible.add(d)
	q.eligibleBySeq.add(d)
}

func (q *queue) withdraw(d *delivery) {
	q.eligible.remove(d)
	q.eligibleBySeq.remove(d)
}

// longestDue returns up to n eligible deliveries that are due, by DueAt.
func (q *queue) longestDue(now time.Time, n int) []*delivery {
	var due []*delivery
	for _, d := range q.eligible {
		if len(due) >= n || d.DueAt.After(now) {
			break
		}
		due = append(due, d)
	}
	return due
}

// newestDue returns up to n eligible deliveries that are due, by falling Seq.
func (q *queue) newestDue(now time.Time, n int) []*delivery {
	var due []*delivery
	for _, d := range slices.Backward(q.eligibleBySeq) {
		if len(due) >= n {
			break
		}
		if !d.DueAt.After(now) {
			due = append(due, d)
		}
	}
	return due
}

// successors returns the first pending delivery of each key that is in flight.
func (q *queue) successors() (next []*delivery) {
	for _, d := range q.inFlight {
		if l := q.lanes[d.OrderingKey]; l != nil && len(l.pending) > 0 && !slices.Contains(next, l.pending[0]) {
			next = append(next, l.pending[0])
		}
	}
	return next
}

// earliest returns the first DueAt of the eligible and in-flight deliveries.
func (q *queue) earliest() (at time.Time, ok bool) {
	for _, x := range []index[*delivery, byDue]{q.eligible, q.inFlight} {
		if len(x) > 0 && (!ok || x[0].DueAt.Before(at)) {
			at, ok = x[0].DueAt, true
		}
	}
	return at, ok
}
