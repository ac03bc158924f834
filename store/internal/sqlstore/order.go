package sqlstore

import (
	"cmp"
	"slices"

	"github.com/outhook/outhook/store"
)

// Contender is an unfinished delivery that may be the head of its ordering key.
type Contender struct {
	Seq, EventSeq int64
	Lane          Lane
}

// Elect chooses the head of one ordering key: the delivery in flight, or else
// the earliest event. It is given the key's first two rows by lane and then
// EventSeq, which are the present head, if there is one, and its only rival.
// It returns those that must change lanes, each with its new lane.
func Elect(firstTwo []Contender) (moved []Contender) {
	if len(firstTwo) == 2 && firstTwo[0].Lane != InFlight && firstTwo[1].EventSeq < firstTwo[0].EventSeq {
		firstTwo = []Contender{firstTwo[1], firstTwo[0]}
	}
	lane := Eligible
	for _, c := range firstTwo {
		if c.Lane != lane && c.Lane != InFlight {
			c.Lane = lane
			moved = append(moved, c)
		}
		lane = Behind
	}
	return moved
}

// OrderingKeys returns the distinct ordering keys of some deliveries, sorted and
// without the empty one.
func OrderingKeys(deliveries []store.Delivery) (keys []string) {
	for i := range deliveries {
		if key := deliveries[i].OrderingKey; key != "" {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Claimed returns the distinct Seq of the events whose deliveries the changes
// put in flight, in order.
func Claimed(changes []store.Change) (eventSeqs []int64) {
	for i := range changes {
		for j := range changes[i].Deliveries {
			if d := &changes[i].Deliveries[j]; d.Status == store.StatusInFlight {
				eventSeqs = append(eventSeqs, d.EventSeq)
			}
		}
	}
	slices.Sort(eventSeqs)
	return slices.Compact(eventSeqs)
}

// CompareKeys is the order in which endpoints are listed and locked.
func CompareKeys(a, b store.Key) int {
	return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.ID, b.ID))
}
