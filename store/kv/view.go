package kv

import (
	"cmp"
	"slices"

	"github.com/outhook/outhook/store"
)

// newestAmong is how many due deliveries the newest are chosen from.
const newestAmong = 1000

// view loads what a target asks for. It first ends the leases that have run out and
// whose deliveries were erased, which may make others eligible.
func (q *queue) view(target store.Target) store.View {
	t := q.t
	v := store.View{Endpoint: t.whole(q.Endpoint), Settings: t.settings(q.Tenant)}
	for _, l := range collect(t, q.all(leases), all, leaseForm) {
		if !l.Until.After(t.now) {
			d, found := q.delivery(l.Seq)
			if !found {
				q.release(l)
				continue
			}
			v.Expired = append(v.Expired, d)
		}
		v.Leases = append(v.Leases, l)
	}
	v.Due = q.deliveries(q.due(target))
	for _, seq := range target.Named {
		if d, found := q.delivery(seq); found {
			v.Named = append(v.Named, d)
		}
	}
	if target.Successors {
		v.Successors = q.successors(v.Leases)
	}
	v.Followers = q.followers(v.Due, target.Followers)
	return v
}

// delivery returns a delivery, if it exists and belongs to this endpoint.
func (q *queue) delivery(seq int64) (store.Delivery, bool) {
	d, found := load(q.t, deliveries.bySeq(seq), deliveryForm)
	return d, found && endpointOf(&d) == q.key
}

func (q *queue) deliveries(entries []queueEntry) []store.Delivery {
	found := slices.Grow([]store.Delivery(nil), len(entries))
	for _, e := range entries {
		found = append(found, q.t.delivery(e.seq))
	}
	return found
}

func (q *queue) due(target store.Target) []queueEntry {
	if target.Due <= 0 {
		return nil
	}
	due := q.all(eligible).through(q.t.now)
	if !target.Newest {
		return collect(q.t, due, target.Due, queueEntryForm)
	}
	last := collect(q.t, due.backwards(), max(target.Due, newestAmong), queueEntryForm)
	slices.SortFunc(last, func(a, b queueEntry) int { return cmp.Compare(b.seq, a.seq) })
	return last[:min(len(last), target.Due)]
}

func (q *queue) successors(held []store.Lease) []store.Delivery {
	var next []queueEntry
	seen := map[string]bool{"": true}
	for _, l := range held {
		if !seen[l.OrderingKey] {
			seen[l.OrderingKey] = true
			next = append(next, collect(q.t, q.line(l.OrderingKey).above(0), 1, queueEntryForm)...)
		}
	}
	return q.deliveries(next)
}

// followers serves the keys in the order of due, each with all that is left of the limit.
func (q *queue) followers(due []store.Delivery, limit int) []store.Delivery {
	var behind []queueEntry
	for i := 0; i < len(due) && len(behind) < limit; i++ {
		if d := &due[i]; d.OrderingKey != "" {
			behind = append(behind, collect(q.t, q.line(d.OrderingKey).above(d.EventSeq), limit-len(behind), queueEntryForm)...)
		}
	}
	found := q.deliveries(behind)
	slices.SortFunc(found, func(a, b store.Delivery) int { return cmp.Compare(a.EventSeq, b.EventSeq) })
	return found
}
