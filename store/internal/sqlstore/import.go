package sqlstore

import (
	"fmt"

	"github.com/outhook/outhook/store"
)

// The functions in this file fill a database that no dispatcher is using with records that
// have their numbers already. Endpoints come before their deliveries.

// ImportTenant stores a tenant's settings, and the record of what was pruned from its feed.
func ImportTenant(tx Tx, t store.Tenant, removed store.Removed) {
	saveRemoved(tx, map[string]store.Removed{t.ID: removed})
	saveSettings(tx, t.ID, t.Settings)
}

// ImportEndpoints stores endpoints, deleted or not.
func ImportEndpoints(tx Tx, endpoints []store.Endpoint) { insertEndpoints(tx, endpoints...) }

// ImportEvents stores events. A position is 0 if the event has none yet, or if it is the Seq
// and the driver is serial.
func ImportEvents(tx Tx, events []store.FeedEvent) {
	rows, labels := noEvents, noLabels
	var unclockedUntil int64
	for i := range events {
		e := &events[i]
		addEvent(&rows, &e.Event, e.Position)
		addLabels(&labels, &e.Event)
		if floor := store.SeqFloor(e.CreatedAt); e.Seq < floor || e.Position != 0 && e.Position < floor {
			unclockedUntil = max(unclockedUntil, e.CreatedAt.UnixMicro())
		}
	}
	tx.Insert(Events, rows)
	tx.Insert(Labels, labels)
	noteUnclocked(tx, unclockedUntil)
}

func noteUnclocked(tx Tx, until int64) {
	if until > 0 {
		tx.Run(SQL("UPDATE {db}outhook_epoch SET unclocked_until = ? WHERE tenant = '' AND unclocked_until < ?", until, until))
	}
}

// ImportDeliveries stores deliveries of any status. One in flight keeps its lease. The others
// that are unfinished get marks, so the first updates elect heads and work out turns.
func ImportDeliveries(tx Tx, deliveries []store.Delivery) error {
	rows, states, marks := NewRows(deliveryColumns), noStates, markSet{}
	leases := map[Ref][]lease{}
	var leasing []Ref
	var unclockedUntil int64
	for i := range deliveries {
		d := &deliveries[i]
		ref := EndpointRef(store.Key{Tenant: d.Tenant, ID: d.EndpointID})
		addFixed(&rows, d, ref.N)
		if d.Seq < store.SeqFloor(d.CreatedAt) {
			unclockedUntil = max(unclockedUntil, d.CreatedAt.UnixMicro())
		}
		switch {
		case d.Status.Finished():
			states.finish(d, ref.N, 0, nil)
		case d.Status == store.StatusInFlight:
			states.enqueue(d, ref.N)
			leases[ref] = append(leases[ref], leaseOf(d, place{d.DueAt.UnixMicro(), d.Seq}, d.OrderingKey))
			leasing = append(leasing, ref)
		default:
			states.enqueue(d, ref.N)
			marks.add(d, ref.N, 0)
		}
	}
	tx.Insert(Deliveries, rows)
	states.insert(tx)
	marks.insert(tx, 0)
	noteUnclocked(tx, unclockedUntil)
	if len(leasing) == 0 {
		return nil
	}

	r := newRound(tx)
	r.lock(Wait, leasing...)
	tx.ReadClock(leasing[0].Tenant, &r.now)
	if err := tx.Flush(); err != nil {
		return err
	}
	for ref, leases := range leases {
		v := r.held[ref]
		if v == nil {
			return fmt.Errorf("delivery %d is in flight to an endpoint that does not exist", leases[0].seq)
		}
		v.leases = append(v.leases, leases...)
	}
	return r.save()
}

// ImportAttempts stores attempts, whose Seq must be behind the clock's microseconds.
func ImportAttempts(tx Tx, attempts []store.Attempt) {
	states := noStates
	for i := range attempts {
		a := &attempts[i]
		states.log(EndpointRef(store.Key{Tenant: a.Tenant, ID: a.EndpointID}), a.DeliverySeq, a.Seq, packAttempt(a))
	}
	states.insert(tx)
}

// ImportRecords stores named records.
func ImportRecords(tx Tx, records []store.Record) {
	for _, r := range records {
		saveRecord(tx, r)
	}
}
