package queue

import (
	"cmp"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

// pulledAtStep is how often a pull that finds nothing is recorded.
const pulledAtStep = time.Minute

// A Receipt finishes a delivery of a pull endpoint: as succeeded if its Ending is zero.
type Receipt struct {
	store.Delivery
	Ending
	Cancelled bool
}

// Acknowledge writes the receipts of some of the view's pending deliveries. It is a
// whole visit, and needs only Now, View and Record.
func (v *Visit) Acknowledge(receipts []Receipt) store.Change {
	v.begin()
	if v.Now.Sub(v.pace.PulledAt).Abs() >= pulledAtStep {
		v.pace.PulledAt = v.Now.UTC()
	}
	for _, r := range receipts {
		switch d := &r.Delivery; {
		case r.Cancelled:
			v.end(d, store.StatusCancelled, r.Ending)
		case r.Reason != "":
			v.end(d, store.StatusDead, r.Ending)
		default:
			d.Attempts++
			v.end(d, store.StatusSucceeded, Ending{})
			v.change.Attempts = append(v.change.Attempts, store.Attempt{
				DeliverySeq: d.Seq, DeliveryID: d.ID, Tenant: d.Tenant, EndpointID: d.EndpointID, Number: d.Attempts, StartedAt: v.Now,
			})
		}
	}
	return v.changeWithoutTurn()
}

// Pullable returns the view's deliveries that a consumer may have now, in the order of
// their events. Each key's are a run from its first, so any start of the list keeps order.
func Pullable(now time.Time, view *store.View) []store.Delivery {
	list, waiting := slices.Clone(view.Due), map[string]bool{}
	for _, d := range view.Followers {
		waiting[d.OrderingKey] = waiting[d.OrderingKey] || d.DueAt.After(now)
		if !waiting[d.OrderingKey] {
			list = append(list, d)
		}
	}
	slices.SortFunc(list, func(a, b store.Delivery) int { return cmp.Compare(a.EventSeq, b.EventSeq) })
	return list
}
