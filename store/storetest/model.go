package storetest

import (
	"cmp"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

// model is the queue rules written out word for word, with no derived state.
// Every time in it is from past or future, so it needs no clock.
type model struct {
	endpoints map[store.Key]store.Endpoint
	// deliveries are by Seq.
	deliveries []store.Delivery
	// exact marks the endpoints that Ready may no longer list early.
	exact map[store.Key]bool
}

func hasCome(t time.Time) bool { return t.Before(future(0)) }

func (m *model) of(key store.Key) []store.Delivery {
	return filter(m.deliveries, func(d store.Delivery) bool { return keyOf(d) == key })
}

// eligible is rule 10.
func (m *model) eligible(d store.Delivery) bool {
	if d.Status != store.StatusPending {
		return false
	}
	return d.OrderingKey == "" || !slices.ContainsFunc(m.deliveries, func(o store.Delivery) bool {
		return o.OrderingKey == d.OrderingKey && keyOf(o) == keyOf(d) &&
			(o.Status == store.StatusInFlight || o.Status == store.StatusPending && o.EventSeq < d.EventSeq)
	})
}

// turn is rule 11.
func (m *model) turn(key store.Key) (time.Time, bool) {
	active := filter(m.of(key), func(d store.Delivery) bool { return d.Status == store.StatusInFlight || m.eligible(d) })
	if len(active) == 0 {
		return time.Time{}, false
	}
	return slices.MaxFunc([]time.Time{m.endpoints[key].NotBefore, slices.MinFunc(active, byDue).DueAt}, time.Time.Compare), true
}

func byDue(a, b store.Delivery) int {
	return cmp.Or(a.DueAt.Compare(b.DueAt), cmp.Compare(a.Seq, b.Seq))
}

// view is rule 14, with InFlight and Named by Seq.
func (m *model) view(t store.Target) store.View {
	own := m.of(t.Key)
	due := filter(own, func(d store.Delivery) bool { return hasCome(d.DueAt) && m.eligible(d) })
	if t.Newest {
		slices.Reverse(due)
	} else {
		slices.SortFunc(due, byDue)
	}
	return store.View{
		Endpoint: m.endpoints[t.Key],
		InFlight: filter(own, func(d store.Delivery) bool { return d.Status == store.StatusInFlight }),
		Due:      due[:min(len(due), t.Due)],
		Named:    filter(own, func(d store.Delivery) bool { return slices.Contains(t.Named, d.Seq) }),
	}
}

// successors is View.Successors, by Seq.
func (m *model) successors(key store.Key) []store.Delivery {
	own := m.of(key)
	return filter(own, func(d store.Delivery) bool {
		lane := filter(own, func(o store.Delivery) bool { return o.OrderingKey == d.OrderingKey })
		pending := filter(lane, func(o store.Delivery) bool { return o.Status == store.StatusPending })
		return d.OrderingKey != "" && len(pending) > 0 && pending[0].Seq == d.Seq &&
			slices.ContainsFunc(lane, func(o store.Delivery) bool { return o.Status == store.StatusInFlight })
	})
}

func (m *model) write(c store.Change) {
	m.endpoints[c.Endpoint.Key()], m.exact[c.Endpoint.Key()] = c.Endpoint, true
	for _, d := range c.Deliveries {
		m.deliveries[slices.IndexFunc(m.deliveries, func(o store.Delivery) bool { return o.Seq == d.Seq })] = d
	}
}

// prune drops the events whose deliveries have all finished.
func (m *model) prune() {
	unfinished := map[int64]bool{}
	for _, d := range m.deliveries {
		unfinished[d.EventSeq] = unfinished[d.EventSeq] || !d.Status.Finished()
	}
	m.deliveries = filter(m.deliveries, func(d store.Delivery) bool { return unfinished[d.EventSeq] })
}

// tally is rule 18.
func tally(deliveries []store.Delivery) store.Counts {
	with := func(status store.Status) []store.Delivery {
		return filter(deliveries, func(d store.Delivery) bool { return d.Status == status })
	}
	pending := with(store.StatusPending)
	c := store.Counts{
		Pending: len(pending), InFlight: len(with(store.StatusInFlight)), Succeeded: len(with(store.StatusSucceeded)),
		Dead: len(with(store.StatusDead)), Cancelled: len(with(store.StatusCancelled)),
	}
	if len(pending) > 0 {
		c.OldestDue = slices.MinFunc(pending, byDue).DueAt
	}
	return c
}
