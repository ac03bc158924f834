package sqlstore

import (
	"fmt"
	"slices"

	"github.com/outhook/outhook/store"
)

// changeWriter gathers the rows that an Update's changes write.
type changeWriter struct {
	*round
	states newStates
	// dequeued leave the queue, and reopened lose their outcomes.
	dequeued, reopened []Ref
	// requeued stay in the queue, with the new states in requeuedAs.
	requeued, requeuedAs Rows
	// claimed has the events of the deliveries that were put in flight.
	claimed []Ref
}

var noRequeued, noRequeuedAs = NewRows("tenant, seq"), NewRows("lane, " + stateColumns)

func newChangeWriter(r *round) *changeWriter {
	return &changeWriter{round: r, states: noStates, requeued: noRequeued, requeuedAs: noRequeuedAs}
}

// queue queues the rows of all changes.
func (w *changeWriter) queue() {
	reopened := refKeys("seq", w.reopened...)
	w.tx.Delete(Outcomes, reopened)
	w.tx.Delete(Unsent, reopened)
	w.tx.Delete(Queue, refKeys("seq", w.dequeued...))
	w.tx.Update(Queue, w.requeued, w.requeuedAs)
	w.states.insert(w.tx)
}

// logged is an attempt, packed, with its Seq.
type logged struct {
	seq    int64
	packed []byte
}

// change applies one change to its visit.
func (w *changeWriter) change(v *view, c *store.Change) error {
	attempts := make(map[int64]logged, len(c.Attempts))
	for i := range c.Attempts {
		// Following the clock keeps a cursor good after a restore.
		v.attemptSeq = max(v.attemptSeq+1, w.now.UnixMicro())
		attempts[c.Attempts[i].DeliverySeq] = logged{v.attemptSeq, packAttempt(&c.Attempts[i])}
	}
	written := make(map[int64]bool, len(c.Deliveries))
	for i := range c.Deliveries {
		written[c.Deliveries[i].Seq] = true
	}
	v.advance(written)

	usage := counts{attempts: int64(len(c.Attempts))}
	var granted []lease
	var keys keyNews
	for _, d := range c.Deliveries {
		was, err := v.origin(&d)
		if err != nil {
			return err
		}
		usage.succeeded += flag(d.Status == store.StatusSucceeded)
		usage.dead += flag(d.Status == store.StatusDead)
		keys.note(v, &d, was)
		switch {
		case was.erased:
		case d.Status == store.StatusInFlight:
			granted = append(granted, leaseOf(&d, was.place, d.OrderingKey))
			w.claimed = append(w.claimed, Ref{d.Tenant, d.EventSeq})
		default:
			w.write(v, &d, was, attempts[d.Seq])
		}
	}
	v.dropLeases(func(l lease) bool { return written[l.seq] })
	v.leases = append(v.leases, granted...)
	keys.unsettle(v)

	w.count(v.visit, dayOf(w.now), usage)
	w.replace(v.visit, &c.Endpoint)
	insertTrail(w.tx, v.ref.Tenant, w.now, c.Trail)
	return nil
}

// advance moves the front past the deliveries that are written. It usually knows the new
// one, which spares a query.
func (v *view) advance(written map[int64]bool) {
	switch i := slices.IndexFunc(v.ahead, func(e *entry) bool { return !written[e.Seq] }); {
	case i >= 0:
		v.front = v.ahead[i].place()
		v.vague = false
	case v.atEnd:
		v.front = nowhere
		v.vague = false
	case v.asked > 0 || written[v.front.seq]:
		v.vague = true
	}
}

// origin is what a delivery was before a change.
type origin struct {
	place
	leased, erased bool
	// outcome is set if it was finished.
	outcome *entry
	lane    int64
}

// origin looks a delivery up, and restores the fields that a change cannot alter.
func (v *view) origin(d *store.Delivery) (was origin, err error) {
	d.Tenant = v.ref.Tenant
	e := v.loaded[d.Seq]
	if e != nil {
		d.ID = e.ID
		d.EventSeq = e.EventSeq
		d.OrderingKey = e.OrderingKey
	}
	switch at, leased := v.leaseAt[d.Seq]; {
	case leased:
		l := &v.leases[at]
		d.OrderingKey = l.key
		return origin{place: l.place, leased: true, erased: l.erased}, nil
	case e == nil:
		return was, fmt.Errorf("the change has delivery %d, which its view does not", d.Seq)
	case !e.Status.Finished():
		return origin{place: e.place(), lane: e.lane}, nil
	case d.Status == store.StatusInFlight:
		return was, fmt.Errorf("the change claims delivery %d, which is not pending", d.Seq)
	}
	return origin{outcome: e}, nil
}

// write gathers the rows of a delivery that is not claimed.
func (w *changeWriter) write(v *view, d *store.Delivery, was origin, attempt logged) {
	ref := Ref{d.Tenant, d.Seq}
	if old := was.outcome; old != nil {
		w.reopened = append(w.reopened, ref)
		if old.attemptSeq != 0 {
			w.states.log(v.ref, d.Seq, old.attemptSeq, old.attempt)
		}
	}
	if d.Status.Finished() {
		if was.outcome == nil {
			w.dequeued = append(w.dequeued, ref)
		}
		w.states.finish(d, v.ref.N, attempt.seq, attempt.packed)
		return
	}
	if attempt.seq != 0 {
		w.states.log(v.ref, d.Seq, attempt.seq, attempt.packed)
	}
	if d.OrderingKey == "" {
		v.arrive(place{d.DueAt.UnixMicro(), d.Seq})
	}
	if was.outcome != nil {
		w.states.enqueue(d, v.ref.N)
		return
	}
	w.requeued.Add(d.Tenant, d.Seq)
	w.requeuedAs.Add(laneOf(d.OrderingKey))
	addState(&w.requeuedAs, d)
}

// keyNews says what a change has done to each ordering key.
type keyNews map[string]keyChange

type keyChange struct {
	// headless reports that the key is left with no row in the eligible lane but leased ones.
	headless bool
	// requeued reports that a row was written as pending.
	requeued bool
}

func (n *keyNews) note(v *view, d *store.Delivery, was origin) {
	if d.OrderingKey == "" {
		return
	}
	if *n == nil {
		*n = keyNews{}
	}
	_, hadLease := v.successors[d.OrderingKey]
	c := (*n)[d.OrderingKey]
	c.headless = c.headless || hadLease || was.leased || was.lane == eligible
	c.requeued = c.requeued || d.Status == store.StatusPending
	(*n)[d.OrderingKey] = c
}

// unsettle asks for the elections that the change makes necessary. A key needs none while
// it has a lease and no head, or if it is known to have no pending delivery.
func (n *keyNews) unsettle(v *view) {
	if len(*n) == 0 {
		return
	}
	leased := v.leasedKeys()
	for key, c := range *n {
		successor, looked := v.successors[key]
		held := leased[key] > 0 && c.headless
		drained := looked && successor == nil && !c.requeued
		if !held && !drained {
			v.unsettle(key)
		}
	}
}
