package delivery

import (
	"context"
	"errors"
	"fmt"

	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/store"
)

// Enqueue stores an event, with one delivery for each matching endpoint, and
// returns once that is durable. An event that matches none is still stored.
//
// After an error from the store or from ctx, the event is either stored whole
// or absent. Give it an IdempotencyKey to repeat the call safely.
func (d *Dispatcher) Enqueue(ctx context.Context, e Event) (Receipt, error) {
	return onlyReceipt(d.EnqueueBatch(ctx, []Event{e}))
}

// EnqueueTx is Enqueue inside the application's transaction: the event commits or
// rolls back with the application's own rows. The SQL stores' Tx methods provide tx.
// A refused or repeated event leaves the transaction usable.
func (d *Dispatcher) EnqueueTx(ctx context.Context, tx store.Appender, e Event) (Receipt, error) {
	return onlyReceipt(d.EnqueueBatchTx(ctx, tx, []Event{e}))
}

func onlyReceipt(receipts []Receipt, err error) (Receipt, error) {
	if batchErr, ok := errors.AsType[*BatchError](err); ok {
		err = batchErr.Err
	}
	if err != nil {
		return Receipt{}, err
	}
	return receipts[0], nil
}

// EnqueueBatch stores up to 10,000 events, all or none, in order. A bad event
// gives a [*BatchError]; [ErrConflict] names the first event's id instead.
func (d *Dispatcher) EnqueueBatch(ctx context.Context, events []Event) ([]Receipt, error) {
	defer d.engine.Wake()
	return d.enqueueBatch(ctx, ownCommit{d}, events)
}

// EnqueueBatchTx is EnqueueBatch inside the application's transaction.
func (d *Dispatcher) EnqueueBatchTx(ctx context.Context, tx store.Appender, events []Event) ([]Receipt, error) {
	if tx == nil {
		return nil, invalid("tx", "is nil; pass what the store's Tx method returns")
	}
	defer d.engine.WakeSoon()
	return d.enqueueBatch(ctx, tx, events)
}

// ownCommit appends outside any transaction of the application's, where waiting for a
// turn holds no lock.
type ownCommit struct{ d *Dispatcher }

func (c ownCommit) Append(ctx context.Context, req store.AppendRequest) (store.AppendResult, error) {
	leave, err := c.d.turnstile.Enter(ctx, req.Events[0].Tenant)
	if err != nil {
		return store.AppendResult{}, err
	}
	defer leave()
	return c.d.store.Append(ctx, req)
}

func (d *Dispatcher) enqueueBatch(ctx context.Context, tx store.Appender, events []Event) ([]Receipt, error) {
	switch {
	case len(events) > maxBatch:
		return nil, invalid("events", fmt.Sprintf("the batch has %d; the limit is %d", len(events), maxBatch))
	case len(events) == 0:
		return nil, nil
	}
	trace, end := d.startEnqueue(ctx, events)
	receipts, err := d.enqueue(ctx, tx, events, trace)
	end(receipts, err)
	return receipts, err
}

func (d *Dispatcher) enqueue(ctx context.Context, tx store.Appender, events []Event, trace map[string]string) ([]Receipt, error) {
	var carried []byte
	if len(trace) > 0 {
		carried = extra.Encode(nil, extra.Event{Trace: trace})
	}
	records, to := make([]store.Event, len(events)), make([]addressing, len(events))
	var labels [][]store.Label
	for i := range events {
		var err error
		if records[i], to[i], err = d.prepare(&events[i]); err != nil {
			return nil, &BatchError{Index: i, Err: err}
		}
		if records[i].Extra = carried; to[i].labels != nil || to[i].endpointID != "" {
			records[i].Extra = extra.Encode(nil, extra.Event{Trace: trace, Labels: to[i].labels, EndpointID: to[i].endpointID})
		}
		if to[i].labels != nil {
			if labels == nil {
				labels = make([][]store.Label, len(events))
			}
			labels[i] = storeLabels(to[i].labels)
		}
	}

	receipts := make([]Receipt, len(events))
	result, err := tx.Append(ctx, store.AppendRequest{
		Events: records, Labels: labels,
		Route: func(i int, r store.Routing) ([]store.Delivery, error) {
			d.turnstile.Observe(records[i].Tenant, r.Endpoints)
			deliveries, err := d.route(&records[i], &to[i], &r)
			if err != nil {
				return nil, &BatchError{Index: i, Err: err}
			}
			receipts[i] = receiptFor(deliveries)
			return deliveries, nil
		},
	})
	if err != nil {
		return nil, err
	}
	for i, stored := range result.Events {
		if stored.Duplicate {
			receipts[i] = Receipt{Duplicate: true}
		}
		receipts[i].EventID = stored.ID
	}
	return receipts, nil
}

func receiptFor(deliveries []store.Delivery) (r Receipt) {
	for i := range deliveries {
		if deliveries[i].Status == StatusPending {
			r.Queued++
		}
	}
	r.Dead = len(deliveries) - r.Queued
	return r
}
