package storetest

import (
	"cmp"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

// model is the rules written out word for word, with no derived state. The times
// that decide anything in it are from past or future, so it needs no clock.
type model struct {
	endpoints map[store.Key]store.Endpoint
	settings  map[string]store.Settings
	// events and deliveries are by Seq.
	events     []store.Event
	deliveries []store.Delivery
	// orphans were erased in flight, and have leases that have not run out.
	orphans  []store.Delivery
	attempts []store.Attempt
	trail    []store.TrailEntry
	// usage is by day and then tenant.
	usage []store.Usage
	// exact marks the endpoints that Ready may no longer list early.
	exact map[store.Key]bool
	// lapsed marks those that lost a lease, erased and run out, since their last Update.
	lapsed map[store.Key]bool
}

func hasCome(t time.Time) bool    { return t.Before(future(0)) }
func isDue(d store.Delivery) bool { return hasCome(d.DueAt) }

func byDue(a, b store.Delivery) int {
	return cmp.Or(a.DueAt.Compare(b.DueAt), cmp.Compare(a.Seq, b.Seq))
}

func (m *model) of(key store.Key) []store.Delivery {
	return filter(m.deliveries, func(d store.Delivery) bool { return keyOf(d) == key })
}

// leased returns the deliveries that an endpoint's leases are for, by Seq.
func (m *model) leased(key store.Key) []store.Delivery {
	own := func(d store.Delivery) bool { return inFlight(d) && keyOf(d) == key }
	return bySeq(append(filter(m.deliveries, own), filter(m.orphans, own)...))
}

// orderingKeys returns those that some deliveries have.
func orderingKeys(deliveries []store.Delivery) map[string]bool {
	keys := map[string]bool{}
	for _, d := range deliveries {
		keys[d.OrderingKey] = d.OrderingKey != ""
	}
	return keys
}

// heads returns the pending deliveries that no pending one is ahead of.
func (m *model) heads(key store.Key) []store.Delivery {
	var heads []store.Delivery
	taken := map[string]bool{}
	for _, d := range m.deliveries {
		if isPending(d) && keyOf(d) == key && !taken[d.OrderingKey] {
			heads = append(heads, d)
			taken[d.OrderingKey] = d.OrderingKey != ""
		}
	}
	return heads
}

// eligible is rule 10.
func (m *model) eligible(key store.Key) []store.Delivery {
	held := orderingKeys(m.leased(key))
	return filter(m.heads(key), func(d store.Delivery) bool { return !held[d.OrderingKey] })
}

// turn is rule 11.
func (m *model) turn(key store.Key) (time.Time, bool) {
	active := slices.Concat(m.eligible(key), m.leased(key))
	if len(active) == 0 {
		return time.Time{}, false
	}
	return slices.MaxFunc([]time.Time{m.endpoints[key].NotBefore, slices.MinFunc(active, byDue).DueAt}, time.Time.Compare), true
}

// view is rule 14, with no Followers, and by Seq where any order will do.
func (m *model) view(t store.Target) store.View {
	own, leased, due := m.of(t.Key), m.leased(t.Key), filter(m.eligible(t.Key), isDue)
	if t.Newest {
		slices.Reverse(due)
	} else {
		slices.SortFunc(due, byDue)
	}
	held := orderingKeys(leased)
	return store.View{
		Endpoint:   m.endpoints[t.Key],
		Settings:   m.settings[t.Tenant],
		Leases:     pluck(leased, leaseOf),
		Expired:    filter(leased, isDue),
		Due:        due[:min(len(due), t.Due)],
		Named:      filter(own, func(d store.Delivery) bool { return slices.Contains(t.Named, d.Seq) }),
		Successors: filter(m.heads(t.Key), func(d store.Delivery) bool { return held[d.OrderingKey] }),
	}
}

// followers returns all that wait behind some of an endpoint's due deliveries.
func (m *model) followers(key store.Key, due []store.Delivery) []store.Delivery {
	keys, heads := orderingKeys(due), seqsOf(due)
	return filter(m.of(key), func(d store.Delivery) bool {
		return isPending(d) && keys[d.OrderingKey] && !slices.Contains(heads, d.Seq)
	})
}

func (m *model) write(now time.Time, c store.Change) {
	key := c.Endpoint.Key()
	m.endpoints[key] = c.Endpoint
	for _, d := range c.Deliveries {
		matches := func(o store.Delivery) bool { return o.Seq == d.Seq }
		m.orphans = slices.DeleteFunc(m.orphans, matches)
		if i := slices.IndexFunc(m.deliveries, matches); i >= 0 {
			m.deliveries[i] = d
		}
	}
	m.attempts = append(m.attempts, attemptsOf(m.deliveries, c.Attempts)...)
	for _, e := range c.Trail {
		m.trail = append(m.trail, noted(e, key.Tenant, now))
	}
	m.use(key.Tenant, now, store.Usage{Attempts: len(c.Attempts)}, c.Deliveries)
}

// use is rule 20, for a write of some deliveries and of what u counts.
func (m *model) use(tenant string, now time.Time, u store.Usage, written []store.Delivery) {
	c := tally(written)
	u.Succeeded, u.Dead = c.Succeeded, c.Dead
	if u == (store.Usage{}) {
		return
	}
	row := store.Usage{Tenant: tenant, Day: now.Truncate(24 * time.Hour)}
	i, found := slices.BinarySearchFunc(m.usage, row, compareUsage)
	if !found {
		m.usage = slices.Insert(m.usage, i, row)
	}
	m.usage[i] = added(m.usage[i], u)
}

func compareUsage(a, b store.Usage) int {
	return cmp.Or(a.Day.Compare(b.Day), cmp.Compare(a.Tenant, b.Tenant))
}

func added(sum, u store.Usage) store.Usage {
	sum.Events += u.Events
	sum.Succeeded += u.Succeeded
	sum.Dead += u.Dead
	sum.Attempts += u.Attempts
	return sum
}

// candidate is what Prune must report of an event, but for its Place.
func (m *model) candidate(e store.Event) store.Candidate {
	c := store.Candidate{Tenant: e.Tenant, CreatedAt: e.CreatedAt, FinishedAt: e.CreatedAt}
	for _, d := range m.deliveries {
		if d.EventSeq != e.Seq {
			continue
		}
		c.Unfinished = c.Unfinished || !d.Status.Finished()
		if d.UpdatedAt.After(c.FinishedAt) {
			c.FinishedAt = d.UpdatedAt
		}
	}
	c.Removed = !c.Unfinished && hasCome(c.FinishedAt)
	return c
}

// remove drops an event and what belongs to it, and returns its deliveries.
func (m *model) remove(e store.Event) []store.Delivery {
	belongs := func(d store.Delivery) bool { return d.EventSeq == e.Seq }
	gone := filter(m.deliveries, belongs)
	m.events = filter(m.events, func(o store.Event) bool { return o.Seq != e.Seq })
	m.deliveries = slices.DeleteFunc(m.deliveries, belongs)
	m.attempts = attemptsOf(m.deliveries, m.attempts)
	m.orphans = append(m.orphans, filter(gone, func(d store.Delivery) bool { return inFlight(d) && !isDue(d) })...)
	return gone
}

// attemptsOf returns the attempts that belong to one of some deliveries.
func attemptsOf(deliveries []store.Delivery, attempts []store.Attempt) []store.Attempt {
	seqs := seqsOf(deliveries)
	return filter(attempts, func(a store.Attempt) bool { return slices.Contains(seqs, a.DeliverySeq) })
}

// tally is rule 18.
func tally(deliveries []store.Delivery) store.Counts {
	with := map[store.Status]int{}
	for _, d := range deliveries {
		with[d.Status]++
	}
	c := store.Counts{
		Pending: with[store.StatusPending], InFlight: with[store.StatusInFlight], Succeeded: with[store.StatusSucceeded],
		Dead: with[store.StatusDead], Cancelled: with[store.StatusCancelled],
	}
	if c.Pending > 0 {
		c.OldestDue = slices.MinFunc(filter(deliveries, isPending), byDue).DueAt
	}
	return c
}
