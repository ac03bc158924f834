package kv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/outhook/outhook/store"
)

// Batch is some records of another store, with the Seqs, times and feed positions that
// they had there. An endpoint and an event come no later than their deliveries, and a
// delivery no later than its attempts. One that is in flight keeps its lease.
type Batch struct {
	// Records that have no Value are left out.
	Records    []store.Record
	Tenants    []store.Tenant
	Endpoints  []store.Endpoint
	Events     []store.FeedEvent
	Deliveries []store.Delivery
	Attempts   []store.Attempt
	// Removed is by tenant.
	Removed map[string]store.Removed
	// LastSeq is the highest Seq or position that the other store gave out, in case its
	// record is gone. New ones are above it, and above all that were imported.
	LastSeq int64
	// Next says where the next batch begins. It is empty in the last.
	Next string
}

// importState is stored in the header.
type importState int

const (
	neverImported importState = iota
	importing
	imported
)

func (s importState) usable() error {
	if s == importing {
		return errors.New("kv: an import has not finished; call Import again")
	}
	return nil
}

// Import fills an empty store from another. It calls source with the Next of the last
// batch that it stored, which is empty at first, and stores each batch in one transaction.
// Source runs outside of any transaction, so it may read the same database.
//
// After an error or a crash, call Import again: it goes on where it stopped, and until it
// has finished, every other method fails. From then on it returns nil at once.
func (s *Store) Import(ctx context.Context, source func(from string) (Batch, error)) error {
	for {
		var at header
		err := s.commit(ctx, func(t *txn) error {
			err := t.beginImport()
			at = t.header
			return err
		})
		if err != nil || at.imported == imported {
			return err
		}
		batch, err := source(at.bookmark)
		if err != nil {
			return err
		}
		if batch.Next != "" && batch.Next == at.bookmark {
			return errors.New("kv: import: a batch's Next is where the batch began")
		}
		err = s.commit(ctx, func(t *txn) error {
			if t.header.imported != importing || t.header.bookmark != at.bookmark {
				return nil // Another Import has stored this batch.
			}
			return t.importBatch(&batch)
		})
		if err != nil {
			return err
		}
	}
}

func (t *txn) beginImport() error {
	if t.header.imported != neverImported {
		return nil
	}
	if !t.isEmpty(span{from: headers.key().past(), to: key{0xff}}) {
		return errors.New("kv: import: the store is not empty")
	}
	t.header.imported = importing
	t.saveHeader()
	return nil
}

func (t *txn) importBatch(b *Batch) error {
	for _, r := range b.Records {
		t.setRecord(r)
	}
	for _, tenant := range b.Tenants {
		t.setSettings(tenant.ID, tenant.Settings)
	}
	for tenant, removed := range b.Removed {
		save(t, removals.byTenant(tenant), &removed, removedForm)
		t.reserve(removed.Position)
	}
	for _, e := range b.Endpoints {
		t.queue(e.Key()).setEndpoint(e)
	}
	err := cmp.Or(importEach(b.Events, t.importEvent), importEach(b.Deliveries, t.importDelivery), importEach(b.Attempts, t.importAttempt))
	if err != nil {
		return fmt.Errorf("kv: import: %w", err)
	}
	t.reserve(b.LastSeq)
	t.header.bookmark = b.Next
	if b.Next == "" {
		t.header.imported = imported
	}
	return nil
}

func importEach[T any](records []T, add func(*T) error) error {
	for i := range records {
		if err := add(&records[i]); err != nil {
			return err
		}
	}
	return nil
}

// reserve keeps the numbers up to seq from being given out.
func (t *txn) reserve(seq int64) { t.header.seq = max(t.header.seq, seq) }

func (t *txn) has(k key) bool { return t.get(k) != nil }

func (t *txn) importEvent(e *store.FeedEvent) error {
	switch {
	case e.Seq <= 0 || e.Position <= 0:
		return fmt.Errorf("event %q lacks its Seq or its Position", e.ID)
	case t.has(events.bySeq(e.Seq)) || slices.ContainsFunc(eventIndexes(e), t.has):
		return fmt.Errorf("event %q has the Seq, position, id or idempotency key of another", e.ID)
	}
	t.addEvent(e)
	t.reserve(max(e.Seq, e.Position))
	t.header.importedUntil = later(t.header.importedUntil, e.CreatedAt)
	return nil
}

func (t *txn) importDelivery(d *store.Delivery) error {
	q := t.queue(endpointOf(d))
	event, found := load(t, events.bySeq(d.EventSeq), eventForm)
	switch {
	case d.Seq <= 0 || t.has(deliveries.bySeq(d.Seq)):
		return fmt.Errorf("delivery %q lacks a Seq of its own", d.ID)
	case placeOf(d.Status) < 0:
		return fmt.Errorf("delivery %q has the unknown status %q", d.ID, d.Status)
	case !q.exists:
		return fmt.Errorf("delivery %q comes before its endpoint %q", d.ID, d.EndpointID)
	case !found || event.Tenant != d.Tenant:
		return fmt.Errorf("delivery %q comes before its event %q", d.ID, d.EventID)
	}
	q.add(d)
	t.reserve(d.Seq)
	t.header.importedUntil = later(t.header.importedUntil, d.CreatedAt)
	return nil
}

func (t *txn) importAttempt(a *store.Attempt) error {
	q := t.queue(store.Key{Tenant: a.Tenant, ID: a.EndpointID})
	if _, found := q.delivery(a.DeliverySeq); !found {
		return fmt.Errorf("an attempt comes before its delivery %q", a.DeliveryID)
	}
	if a.Seq <= 0 || t.has(attempts.ofEndpoint(q.key).num(a.Seq)) {
		return fmt.Errorf("an attempt of delivery %q lacks a Seq of its own", a.DeliveryID)
	}
	q.log(a)
	t.reserve(a.Seq)
	return nil
}
