package sqlstore

import (
	"slices"

	"github.com/outhook/outhook/store"
)

// The most that one call removes, unless a single event is larger. Removal holds locks and
// fills the database's log, so both are kept small.
const (
	maxRemovedRows  = 4000
	maxRemovedBytes = 4 << 20
)

// budget bounds one call that removes events. The zero value is unspent.
type budget struct{ rows, bytes int64 }

// take reports whether the call may remove one more event. The first always fits, so that
// every call makes progress. The caller stops at the first refusal.
func (b *budget) take(e *doomed) bool {
	rows, bytes := int64(1+len(e.Labels)), e.size
	for _, d := range e.deliveries {
		rows += 1 + d.outcome.attempts
		bytes += d.outcome.attempts * d.outcome.attemptBytes
	}
	if b.rows > 0 && (b.rows+rows > maxRemovedRows || b.bytes+bytes > maxRemovedBytes) {
		return false
	}
	b.rows += rows
	b.bytes += bytes
	return true
}

// doomed is an event that a call may remove, with what hangs on it.
type doomed struct {
	// Event has only its Seq, tenant, names, labels and time of creation.
	store.Event
	size, deliveryCount int64
	deliveries          []*dependent
}

func (e *doomed) ref() Ref       { return Ref{e.Tenant, e.Seq} }
func (e *doomed) tenant() string { return e.Tenant }

// dependent is a delivery of a doomed event.
type dependent struct {
	seq, endpoint int64
	// outcome is zero unless it is finished.
	outcome verdict
}

// verdict is enough of an outcome to weigh it, and to notice that it has changed.
type verdict struct{ status, updatedAt, attempts, attemptSeq, attemptBytes int64 }

// weighedAtOnce is how many events have their deliveries counted in one round trip.
const weighedAtOnce = 128

// weigh reads the first of some events: as many as have about the rows that one call may
// remove. It leaves out those that are gone.
func weigh(c Session, refs []Ref) ([]*doomed, error) {
	var events []*doomed
	var rows int64
	bySeq := map[int64]*doomed{}
	for chunk := range slices.Chunk(refs, weighedAtOnce) {
		c.Select(Query{Index: Events, Keys: refKeys("seq", chunk...), Columns: `seq, tenant, id, idempotency_key, labels, created_at, size,
			(SELECT COUNT(*) FROM {db}outhook_delivery o WHERE o.tenant = t.tenant AND o.event_seq = t.seq)`, Row: func(r Row) {
			e := store.Event{Seq: r.Int(), Tenant: r.Text(), ID: unpackID(r.Bytes()), IdempotencyKey: r.Text(), Labels: readLabels(r), CreatedAt: timeOf(r.Int())}
			bySeq[e.Seq] = &doomed{Event: e, size: r.Int(), deliveryCount: r.Int()}
		}})
		if err := c.Flush(); err != nil {
			return nil, err
		}
		for _, ref := range chunk {
			if e := bySeq[ref.N]; e != nil && rows < maxRemovedRows {
				events = append(events, e)
				rows += 1 + e.deliveryCount
			}
		}
		if rows >= maxRemovedRows {
			break
		}
	}

	c.Select(Query{Index: DeliveriesByEvent, Columns: "event_seq, seq, endpoint", Keys: refKeys("event_seq", each(events, (*doomed).ref)...), Row: func(r Row) {
		e := bySeq[r.Int()]
		e.deliveries = append(e.deliveries, &dependent{seq: r.Int(), endpoint: r.Int()})
	}})
	if err := c.Flush(); err != nil {
		return nil, err
	}
	verdicts := selectVerdicts(c, events, NoLock)
	if err := c.Flush(); err != nil {
		return nil, err
	}
	for _, e := range events {
		for _, d := range e.deliveries {
			d.outcome = verdicts[d.seq]
		}
	}
	return events, nil
}

func deliveryKeys(events []*doomed) Rows {
	var refs []Ref
	for _, e := range events {
		for _, d := range e.deliveries {
			refs = append(refs, Ref{e.Tenant, d.seq})
		}
	}
	return refKeys("seq", refs...)
}

// selectVerdicts queues a query for the outcomes of the events' deliveries, by Seq.
func selectVerdicts(c Session, events []*doomed, lock Lock) map[int64]verdict {
	verdicts := map[int64]verdict{}
	c.Select(Query{
		Index: Outcomes, Columns: "seq, status, updated_at, attempts, attempt_seq, LENGTH(attempt)", Keys: deliveryKeys(events), Lock: lock,
		Row: func(r Row) {
			seq := r.Int()
			verdicts[seq] = verdict{r.Int(), r.Int(), r.Int(), r.Int(), r.Int()}
		},
	})
	return verdicts
}

func namesOf(events []*doomed) []store.Event {
	return each(events, func(e *doomed) store.Event { return e.Event })
}

// lockNames returns the events whose names are locked, which is all unless the driver keeps
// names apart.
func lockNames(tx Tx, events []*doomed, all bool) ([]*doomed, error) {
	keeper, ok := tx.(NameKeeper)
	if !ok || len(events) == 0 {
		return events, nil
	}
	locked, err := keeper.LockNames(namesOf(events), all)
	return slices.DeleteFunc(slices.Clone(events), func(e *doomed) bool { return !all && !locked[e.Seq] }), err
}

// deleteEvents queues the removal of events and all that hangs on them but rows of the queue.
func deleteEvents(tx Tx, events []*doomed) {
	if keeper, ok := tx.(NameKeeper); ok && len(events) > 0 {
		keeper.DeleteNames(namesOf(events))
	}
	deliveries, labels := deliveryKeys(events), noLabels
	for _, e := range events {
		addLabels(&labels, &e.Event)
	}
	for _, table := range []*Index{Outcomes, Unsent, Attempts, Deliveries} {
		tx.Delete(table, deliveries)
	}
	tx.Delete(Labels, labels)
	tx.Delete(Events, refKeys("seq", each(events, (*doomed).ref)...))
}
