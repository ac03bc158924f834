package delivery

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/outhook/outhook/delivery/internal/guard"
	"github.com/outhook/outhook/delivery/internal/inputcode"
	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/store"
)

// The limits of one call.
const (
	maxBatch           = 10_000
	maxBatchDeliveries = 100_000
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

// EnqueueBatch stores up to 10,000 events, with up to 100,000 deliveries among them, all
// or none, in order. An event that is bad, or that conflicts, gives a [*BatchError].
func (d *Dispatcher) EnqueueBatch(ctx context.Context, events []Event) ([]Receipt, error) {
	b, err := d.enqueue(ctx, d.store, events)
	if err != nil {
		return nil, err
	}
	if ready := b.readyEndpoints(); len(ready) > 0 {
		d.engine.Wake(ready)
	}
	if b.needsPoll {
		d.wake()
	}
	return b.receipts, nil
}

// EnqueueBatchTx is EnqueueBatch inside the application's transaction.
func (d *Dispatcher) EnqueueBatchTx(ctx context.Context, tx store.Appender, events []Event) ([]Receipt, error) {
	if tx == nil {
		return nil, invalid("tx", "is nil; pass what the store's Tx method returns")
	}
	defer d.engine.WakeSoon()
	b, err := d.enqueue(ctx, tx, events)
	return b.receipts, err
}

// batch is the events of one call, on their way into the store.
type batch struct {
	d      *Dispatcher
	events []store.Event
	to     []addressing

	// routed holds what each event's latest routing gave, and deliveries their sum.
	routed     []routed
	deliveries int
	// needsPoll reports a delivery that is due later.
	needsPoll bool
	// receipts is nil until the batch is stored.
	receipts []Receipt
}

type routed struct {
	queued, dead int
	// ready names the endpoints that could be sent to at once.
	ready []string
}

func (d *Dispatcher) enqueue(ctx context.Context, tx store.Appender, events []Event) (b *batch, err error) {
	b = &batch{d: d}
	switch {
	case len(events) > maxBatch:
		return b, overLimit("events", inputcode.TooMany, maxBatch, fmt.Sprintf("the batch has %d; the limit is %d", len(events), maxBatch))
	case len(events) == 0:
		return b, nil
	}
	trace, end := d.hooks.startEnqueue(ctx, events)
	if err = b.prepare(events, trace); err == nil {
		err = b.store(ctx, tx)
	}
	end(b.receipts, err)
	return b, err
}

func (b *batch) prepare(events []Event, trace map[string]string) (err error) {
	b.events, b.to, b.routed = make([]store.Event, len(events)), make([]addressing, len(events)), make([]routed, len(events))
	usual := b.d.plainEvent
	if len(trace) > 0 {
		usual = record.Encode(b.d.eventState(&addressing{}, trace))
	}
	for i := range events {
		if b.events[i], b.to[i], err = b.d.prepare(&events[i]); err != nil {
			return &BatchError{Index: i, Err: err}
		}
		b.events[i].Extra = usual
		if to := &b.to[i]; to.endpointID != "" || !to.sendAt.IsZero() {
			b.events[i].Extra = record.Encode(b.d.eventState(to, trace))
		}
	}
	return nil
}

func (d *Dispatcher) eventState(to *addressing, trace map[string]string) record.Event {
	state := record.Event{EndpointID: to.endpointID, SendAt: to.sendAt, AllowHTTP: d.guard.AllowHTTP}
	if len(trace) > 0 {
		state.Trace = trace
	}
	if len(d.guard.AllowNetworks) > 0 {
		state.AllowNetworks = d.guard.AllowNetworks
	}
	if to.callbackURL != "" {
		state.Callback = record.Digest(to.callbackURL)
	}
	return state
}

func (b *batch) store(ctx context.Context, tx store.Appender) error {
	result, err := tx.Append(ctx, store.AppendRequest{Events: b.events, Route: b.route, Repeat: b.checkRepeat})
	if err != nil {
		return err
	}
	b.receipts = make([]Receipt, len(b.events))
	for i, stored := range result.Events {
		if stored.Duplicate {
			b.routed[i] = routed{}
		}
		b.receipts[i] = Receipt{EventID: stored.ID, Duplicate: stored.Duplicate, Queued: b.routed[i].queued, Dead: b.routed[i].dead}
	}
	return nil
}

// readyEndpoints returns the endpoints for which the batch has work that is due, each once.
func (b *batch) readyEndpoints() (keys []store.Key) {
	seen := map[store.Key]bool{}
	for i := range b.routed {
		for _, id := range b.routed[i].ready {
			if key := (store.Key{Tenant: b.events[i].Tenant, ID: id}); !seen[key] {
				seen[key] = true
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// checkRepeat refuses a repeat that is not the same event, since it would never be sent.
func (b *batch) checkRepeat(i int, first *store.Event, cancelled bool) error {
	again, was, is := &b.events[i], record.EventOf(first), record.EventOf(&b.events[i])
	// An early event did not record what it lacks, so only what it has is compared.
	differs := func(had, different bool) bool { return different && (had || !was.Early) }
	var field string
	switch {
	case first.Type != again.Type:
		field = "Type"
	case first.ContentType != again.ContentType:
		field = "ContentType"
	case !bytes.Equal(first.Payload, again.Payload) && again.ContentType != "":
		field = "Body"
	case !bytes.Equal(first.Payload, again.Payload):
		field = "Data"
	case first.OrderingKey != again.OrderingKey:
		field = "OrderingKey"
	case differs(len(first.Labels) > 0, !slices.Equal(first.Labels, again.Labels)):
		field = "Labels"
	case differs(was.EndpointID != "", was.EndpointID != is.EndpointID):
		field = "EndpointID"
	case differs(false, was.Callback != is.Callback):
		field = "CallbackURL"
	case cancelled && !was.SendAt.Equal(is.SendAt):
		field = "SendAt, and was cancelled"
	default:
		return nil
	}
	return &BatchError{Index: i, Err: fmt.Errorf("%w: the id or idempotency key belongs to event %q, which has another %s", ErrConflict, first.ID, field)}
}

// route decides an event's deliveries. It may run on a store's writer, beside
// other callers' events, so a panic in the application's callbacks becomes an error.
func (b *batch) route(i int, r store.Routing) (deliveries []store.Delivery, err error) {
	defer func() {
		if p := recover(); p != nil {
			deliveries, err = nil, &BatchError{Index: i, Err: fmt.Errorf("a contract's Check or an id function panicked with a %T", p)}
		}
	}()
	event, to, got := &b.events[i], &b.to[i], &b.routed[i]
	b.deliveries -= got.queued + got.dead
	*got = routed{}
	for e, rec := range b.d.recipients(event, to, &r) {
		delivery, err := b.d.newDelivery(event, to, &r, e, rec)
		if err != nil {
			return nil, &BatchError{Index: i, Err: err}
		}
		deliveries = append(deliveries, delivery)
		b.deliveries++
		switch {
		case delivery.Status == StatusDead:
			got.dead++
			continue
		case delivery.DueAt.After(r.Now):
			b.needsPoll = true
		case !queue.Parked(e, rec):
			got.ready = append(got.ready, e.ID)
		}
		got.queued++
	}
	switch {
	case to.endpointID != "" && len(deliveries) == 0:
		return nil, &BatchError{Index: i, Err: notFound("endpoint", to.endpointID)}
	case b.deliveries > maxBatchDeliveries:
		reason := fmt.Sprintf("they make more than %d deliveries, which is the limit of one call; enqueue fewer at a time", maxBatchDeliveries)
		return nil, overLimit("events", inputcode.TooMany, maxBatchDeliveries, reason)
	}
	return deliveries, nil
}

// recipients yields the endpoints that an event is for.
func (d *Dispatcher) recipients(event *store.Event, to *addressing, r *store.Routing) iter.Seq2[*store.Endpoint, *record.Endpoint] {
	return func(yield func(*store.Endpoint, *record.Endpoint) bool) {
		if to.endpointID == "" {
			d.endpoints.Subscribers(event, r)(yield)
			return
		}
		if i, found := slices.BinarySearchFunc(r.Endpoints, to.endpointID, func(e store.Endpoint, id string) int { return cmp.Compare(e.ID, id) }); found {
			yield(&r.Endpoints[i], d.endpoints.Read(&r.Endpoints[i]))
		}
	}
}

func (d *Dispatcher) newDelivery(event *store.Event, to *addressing, r *store.Routing, e *store.Endpoint, rec *record.Endpoint) (_ store.Delivery, err error) {
	c, known := d.contracts[rec.Setup.Contract]
	if !known {
		c = d.contracts[""]
	}
	delivery := store.Delivery{
		ID: c.NewDeliveryID(), EndpointID: e.ID, OrderingKey: rec.QueueKey(event.OrderingKey),
		Status: StatusPending, DueAt: queue.Later(r.Now, to.sendAt), UpdatedAt: r.Now,
	}
	if err := checkWord("delivery ID", delivery.ID); err != nil {
		return delivery, err
	}
	if known && c.Check != nil {
		m := messageOf(event, e.ID, delivery.ID)
		m.EnqueuedAt = r.Now.UTC()
		if err := c.Check(m); err != nil {
			return delivery, refuse("Data", inputcode.RefusedByContract, fmt.Sprintf("the contract of endpoint %q refuses it: %v", e.ID, err))
		}
	}
	if why, closed := queue.Closed(e, r.Settings); closed {
		delivery.Status, delivery.DueAt, delivery.LastError, delivery.LastCause = StatusDead, r.Now, why.Reason, why.Cause
	}
	delivery.Extra, err = deliveryExtra(&delivery, len(event.Payload), to, rec)
	return delivery, err
}

func deliveryExtra(d *store.Delivery, payloadBytes int, to *addressing, rec *record.Endpoint) ([]byte, error) {
	large := payloadBytes > queue.LargePayload
	if !large && to.sendAt.IsZero() && to.callbackURL == "" {
		return rec.PlainDelivery(), nil
	}
	state := rec.NewDelivery()
	state.SendAt = to.sendAt
	if large {
		state.Bytes = payloadBytes
	}
	if to.callbackURL == "" {
		return record.Encode(state), nil
	}
	if rec.Err != nil {
		return nil, fmt.Errorf("endpoint %q: %w", d.EndpointID, rec.Err)
	}
	if !guard.SameOrigin(rec.Credentials.URL, to.callbackURL) {
		return nil, invalid("CallbackURL", "its scheme, host and port must be the endpoint's")
	}
	key, err := record.NewKey(rec.Credentials.CallbackKey)
	if err != nil {
		return nil, fmt.Errorf("endpoint %q: its callback key: %w", d.EndpointID, err)
	}
	state.Callback = key.Seal([]byte(to.callbackURL), d.ID)
	return record.Encode(state), nil
}
