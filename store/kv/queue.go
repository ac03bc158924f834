package kv

import (
	"slices"

	"github.com/outhook/outhook/store"
)

// queue is an endpoint that a transaction is changing, and the indexes of its
// deliveries. Its record is saved when the transaction ends.
type queue struct {
	t   *txn
	key store.Key
	endpointRecord
	exists bool
	// filed is where the stored record is in the indexes of endpoints.
	filed []filing
}

// queue opens an endpoint, which need not exist.
func (t *txn) queue(k store.Key) *queue {
	if q := t.queues[k]; q != nil {
		return q
	}
	q := &queue{t: t, key: k}
	q.endpointRecord, q.exists = load(t, endpoints.byKey(k), endpointForm)
	if q.exists {
		q.filed = q.filings()
	}
	if t.queues == nil {
		t.queues = map[store.Key]*queue{}
	}
	t.queues[k] = q
	t.opened = append(t.opened, q)
	return q
}

// save writes the record, and moves it in the indexes of endpoints.
func (q *queue) save() {
	t := q.t
	var filings []filing
	var record []byte
	if q.exists {
		lease := first(t, q.all(leases), leaseForm)
		q.firstLease = queueEntry{seq: lease.Seq, at: lease.Until}
		q.firstDue = first(t, q.all(eligible), queueEntryForm)
		filings = q.filings()
		record = encode(t, &q.endpointRecord, endpointForm)
	}
	if !t.set(endpoints.byKey(q.key), record) {
		return
	}
	for _, f := range q.filed {
		if !slices.ContainsFunc(filings, f.equal) {
			t.delete(f.key(q.key))
		}
	}
	for _, f := range filings {
		if !slices.ContainsFunc(q.filed, f.equal) {
			save(t, f.key(q.key), &endpointEntry{Key: q.key, at: f.at}, endpointEntryForm)
		}
	}
}

// all returns the endpoint's part of a table.
func (q *queue) all(in table) span { return under(in.ofEndpoint(q.key)) }

func (q *queue) place(in table, e queueEntry) key { return in.ofEndpoint(q.key).time(e.at).num(e.seq) }

// add stores a new delivery.
func (q *queue) add(d *store.Delivery) {
	q.t.index(d.Seq, fixedIndexes(d)...)
	q.enter(d)
}

// replace stores a delivery in the place of what it was.
func (q *queue) replace(old, d *store.Delivery) {
	q.leave(old)
	if old.Status == store.StatusInFlight {
		q.release(leaseOf(old))
	}
	q.enter(d)
}

// remove deletes a delivery and its attempts. Its lease stays.
func (q *queue) remove(d *store.Delivery) {
	t := q.t
	for _, seq := range t.seqs(under(attemptsByDelivery.bySeq(d.Seq)), all) {
		t.delete(attempts.ofEndpoint(q.key).num(seq), attemptsByDelivery.bySeq(d.Seq).num(seq))
	}
	q.leave(d)
	t.delete(fixedIndexes(d)...)
	t.delete(deliveries.bySeq(d.Seq))
}

func (q *queue) log(a *store.Attempt) {
	save(q.t, attempts.ofEndpoint(q.key).num(a.Seq), a, attemptForm)
	q.t.index(a.Seq, attemptsByDelivery.bySeq(a.DeliverySeq).num(a.Seq))
}

// enter writes a delivery, and files it under its status.
func (q *queue) enter(d *store.Delivery) {
	t := q.t
	save(t, deliveries.bySeq(d.Seq), d, deliveryForm)
	t.index(d.Seq, statusIndexes(d)...)
	q.counts[placeOf(d.Status)]++

	entry := queueEntry{seq: d.Seq, at: d.DueAt}
	switch {
	case d.Status == store.StatusInFlight:
		q.hold(leaseOf(d))
	case d.Status.Finished():
	case d.OrderingKey == "":
		save(t, q.place(eligible, entry), &entry, queueEntryForm)
	default:
		save(t, q.place(ordered, entry), &entry, queueEntryForm)
		q.setInLine(d.OrderingKey, d.EventSeq, &entry)
	}
}

// leave takes a delivery from under its status.
func (q *queue) leave(d *store.Delivery) {
	t := q.t
	t.delete(statusIndexes(d)...)
	q.counts[placeOf(d.Status)]--

	entry := queueEntry{seq: d.Seq, at: d.DueAt}
	switch {
	case d.Status != store.StatusPending:
	case d.OrderingKey == "":
		t.delete(q.place(eligible, entry))
	default:
		t.delete(q.place(ordered, entry))
		q.setInLine(d.OrderingKey, d.EventSeq, nil)
	}
}

func leaseOf(d *store.Delivery) store.Lease {
	return store.Lease{Seq: d.Seq, OrderingKey: d.OrderingKey, Token: d.Lease, Until: d.DueAt}
}

func (q *queue) hold(l store.Lease) {
	save(q.t, q.place(leases, queueEntry{seq: l.Seq, at: l.Until}), &l, leaseForm)
	if l.OrderingKey != "" {
		q.setInLine(l.OrderingKey, -l.Seq, &queueEntry{})
	}
}

func (q *queue) release(l store.Lease) {
	q.t.delete(q.place(leases, queueEntry{seq: l.Seq, at: l.Until}))
	if l.OrderingKey != "" {
		q.setInLine(l.OrderingKey, -l.Seq, nil)
	}
}

// line is what shares an ordering key: first an empty entry for each lease, and then
// the pending deliveries by EventSeq. So its first entry is the eligible one, if any is.
func (q *queue) line(orderingKey string) span {
	return under(lines.ofEndpoint(q.key).name(orderingKey))
}

// setInLine fills a place in a line, or empties it for nil, and makes the line's new head
// eligible instead of the old. This is rule 10.
func (q *queue) setInLine(orderingKey string, place int64, entry *queueEntry) {
	t, line := q.t, q.line(orderingKey)
	before := first(t, line, queueEntryForm)
	if entry == nil {
		t.delete(line.at(place))
	} else {
		save(t, line.at(place), entry, queueEntryForm)
	}
	after := first(t, line, queueEntryForm)
	if before.seq == after.seq {
		return
	}
	if before.exists() {
		t.delete(q.place(eligible, before))
	}
	if after.exists() {
		save(t, q.place(eligible, after), &after, queueEntryForm)
	}
}
