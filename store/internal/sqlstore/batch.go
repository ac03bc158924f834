package sqlstore

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

// ErrContended is for a driver to wrap when an append has stored nothing, and would have
// had to wait for another transaction. Each of its calls is then run again, alone.
var ErrContended = errors.New("the append has to wait for another transaction")

// errCostly sends a call from the queue that all tenants share to its tenant's own.
var errCostly = errors.New("the tenant is too costly to append for beside others")

// Batch is events that are stored in one transaction. A driver takes these steps:
//
//  1. [Batch.Route], on any session that sees all that has been committed.
//  2. [Batch.Decide].
//  3. For each of [Batch.Parts]: set the Seq of each event and delivery, no lower than
//     [store.SeqFloor] of Now; insert [EventRows] and [DeliveryRows]; call [Batch.InsertRest].
//
// If an event's id or key turns out to be taken, the driver undoes what it has written, and
// goes back to the second step.
type Batch struct {
	// Now is the time of the events' creation.
	Now time.Time

	store *Store
	items []*Item
	// shared reports that each item is a call of its own, and light that no costly tenant's
	// is to be stored.
	shared, light bool
}

// Item is one event on its way in.
type Item struct {
	Event      store.Event
	Deliveries []store.Delivery

	route  func(store.Routing) ([]store.Delivery, error)
	repeat func(first *store.Event, cancelled bool) error
	// endpoints has the number of each delivery's endpoint.
	endpoints []int64
	// refusal is routing's, which does not hold against a repeat.
	refusal error
	// repeats is the event that it repeats, and err why it is neither stored nor a repeat.
	repeats *original
	err     error
}

func itemOf(req store.AppendRequest, i int) *Item {
	item := &Item{Event: req.Events[i], route: func(r store.Routing) ([]store.Delivery, error) { return req.Route(i, r) }}
	if req.Repeat != nil {
		item.repeat = func(first *store.Event, cancelled bool) error { return req.Repeat(i, first, cancelled) }
	}
	return item
}

func (item *Item) fresh() bool { return item.err == nil && item.repeats == nil }

func (item *Item) result() store.Appended {
	if first := item.repeats; first != nil {
		return store.Appended{ID: first.ID, Seq: first.Seq, Duplicate: true}
	}
	return store.Appended{ID: item.Event.ID, Seq: item.Event.Seq}
}

// NewBatch returns the batch of a request, for a driver to store in an application's transaction.
func (s *Store) NewBatch(req store.AppendRequest) *Batch {
	b := &Batch{store: s, items: make([]*Item, len(req.Events))}
	for i := range b.items {
		b.items[i] = itemOf(req, i)
	}
	return b
}

// Shared reports that the batch holds the events of many callers. One that is refused is
// left out, so that the others can commit.
func (b *Batch) Shared() bool { return b.shared }

// Items returns all the events, whatever has been decided for them.
func (b *Batch) Items() []*Item { return b.items }

// Result returns the answer to the request of a batch that has been stored.
func (b *Batch) Result() store.AppendResult {
	return store.AppendResult{Events: each(b.items, (*Item).result)}
}

// Route runs what is queued, reads the clock and the tenants, and routes every event.
func (b *Batch) Route(c Session) error {
	if len(b.items) == 0 {
		return c.Flush()
	}
	c.ReadClock(b.items[0].Event.Tenant, &b.Now)
	routings, err := b.store.readRoutings(c, each(b.items, func(item *Item) string { return item.Event.Tenant }))
	if err != nil {
		return err
	}
	for _, item := range b.items {
		item.Event.Seq = 0
		item.Event.CreatedAt = b.Now
		if r := routings[item.Event.Tenant]; b.light && r.costly() {
			item.refusal = errCostly
		} else {
			item.refusal = item.routeBy(r, b.Now)
		}
	}
	return nil
}

func (item *Item) routeBy(r *routing, now time.Time) error {
	item.Deliveries = nil
	deliveries, err := item.route(store.Routing{Now: now, Settings: r.settings, Endpoints: r.endpoints, Version: r.version})
	if err != nil {
		return err
	}
	item.Deliveries = slices.Clone(deliveries)
	item.endpoints = make([]int64, len(deliveries))
	for i := range deliveries {
		ref, ok := r.refOf(deliveries[i].EndpointID)
		if !ok {
			return fmt.Errorf("a delivery is for endpoint %q, which its routing did not offer", deliveries[i].EndpointID)
		}
		item.endpoints[i] = ref
		item.Deliveries[i].Seq = 0
		item.Deliveries[i].Tenant = item.Event.Tenant
	}
	return nil
}

// A large batch is written in parts, since a driver holds several copies of whatever it is
// sending. A part ends with the event that reaches either limit.
const (
	maxPartBytes = 2 << 20
	maxPartRows  = 5000
)

// Parts divides the events that are to be stored.
func (b *Batch) Parts() (parts [][]*Item) {
	var size, rows int
	for _, item := range b.items {
		if !item.fresh() {
			continue
		}
		if len(parts) == 0 || size >= maxPartBytes || rows >= maxPartRows {
			parts = append(parts, nil)
			size, rows = 0, 0
		}
		parts[len(parts)-1] = append(parts[len(parts)-1], item)
		size += len(item.Event.Payload) + len(item.Event.Extra)
		rows += 1 + len(item.Deliveries) + len(item.Event.Labels)
	}
	return parts
}

// EventRows returns a part's rows of [Events]. The first column is seq.
func EventRows(part []*Item) Rows {
	rows := noEvents
	rows.Values = make([]any, 0, len(part)*len(rows.Columns))
	for _, item := range part {
		addEvent(&rows, &item.Event, 0)
	}
	return rows
}

// DeliveryRows returns a part's rows of [Deliveries]. The first column is seq.
func DeliveryRows(part []*Item) Rows {
	rows := NewRows(deliveryColumns)
	rows.Values = make([]any, 0, deliveriesIn(part)*len(rows.Columns))
	for _, item := range part {
		for i := range item.Deliveries {
			item.Deliveries[i].EventSeq = item.Event.Seq
			addFixed(&rows, &item.Deliveries[i], item.endpoints[i])
		}
	}
	return rows
}

func deliveriesIn(items []*Item) (n int) {
	for _, item := range items {
		n += len(item.Deliveries)
	}
	return n
}

// InsertRest queues the other rows of a part whose events and deliveries have their Seq.
func (b *Batch) InsertRest(tx Tx, part []*Item) {
	labels, states, marks, usage := noLabels, noStates, markSet{}, tallies{}
	states.queue.Values = make([]any, 0, deliveriesIn(part)*len(states.queue.Columns))
	day := dayOf(b.Now)
	for _, item := range part {
		addLabels(&labels, &item.Event)
		uncounted := counts{events: 1}
		for i := range item.Deliveries {
			d := &item.Deliveries[i]
			d.EventSeq = item.Event.Seq
			if d.Status.Finished() {
				states.finish(d, item.endpoints[i], 0, nil)
				uncounted.dead += flag(d.Status == store.StatusDead)
				continue
			}
			states.enqueue(d, item.endpoints[i])
			marks.add(d, item.endpoints[i], uncounted.events)
			uncounted.events = 0
		}
		usage.add(tenantDay{day, item.Event.Tenant}, uncounted)
	}
	tx.Insert(Labels, labels)
	states.insert(tx)
	marks.insert(tx, day)
	usage.insert(tx)
}

// Endpoints returns those that a stored batch has given work.
func (b *Batch) Endpoints() (keys []store.Key) {
	seen := map[int64]bool{}
	for _, item := range b.items {
		if !item.fresh() {
			continue
		}
		for i := range item.Deliveries {
			if d := &item.Deliveries[i]; !d.Status.Finished() && !seen[item.endpoints[i]] {
				seen[item.endpoints[i]] = true
				keys = append(keys, store.Key{Tenant: d.Tenant, ID: d.EndpointID})
			}
		}
	}
	return keys
}

// markSet gathers new marks.
type markSet struct {
	at    map[orderingKey]int
	marks []newMark
}

type newMark struct {
	mark
	endpoint   Ref
	endpointID string
}

// add notes a pending delivery, and the events that are to be counted with it.
func (s *markSet) add(d *store.Delivery, endpoint, events int64) {
	of := orderingKey{Ref{d.Tenant, endpoint}, d.OrderingKey}
	i, ok := s.at[of]
	if !ok {
		if s.at == nil {
			s.at = map[orderingKey]int{}
		}
		i = len(s.marks)
		s.at[of] = i
		s.marks = append(s.marks, newMark{mark{place: place{Never, Never}, key: of.key}, of.endpoint, d.EndpointID})
	}
	m := &s.marks[i]
	m.due = min(m.due, d.DueAt.UnixMicro())
	m.seq = min(m.seq, d.Seq)
	m.events += events
}

func (s *markSet) insert(tx Tx, day int64) {
	rows := NewRows("tenant, endpoint, seq, endpoint_id, ordering_key, due_at, day, events")
	for _, m := range s.marks {
		rows.Add(m.endpoint.Tenant, m.endpoint.N, m.seq, m.endpointID, m.key, m.due, day, m.events)
	}
	tx.Insert(Marks, rows)
}
