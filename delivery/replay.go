package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/store"
)

// Replay sends a finished delivery again, with the same ids and body, and all of its
// attempts afresh. The earlier ones stay in the log. It gives [ErrWrongStatus] for one that is
// not finished, and [ErrDisabled] if its tenant is suspended or its endpoint is disabled or
// deleted, even though another now has that id.
func (t *Tenant) Replay(ctx context.Context, deliveryID string) error {
	key := t.callKey("replay")
	return t.changeDelivery(ctx, deliveryID, ChangeReplayed, func(now time.Time, v *store.View, d *store.Delivery) (bool, error) {
		if record.DeliveryOf(d).Calls.Has(key) {
			return false, nil
		}
		if err := t.d.checkReplay(&v.Endpoint, v.Settings, d); err != nil {
			return false, err
		}
		requeue(now, d, t.d.endpoints.Read(&v.Endpoint), key)
		return true, nil
	})
}

// CheckReplay returns the error that [Tenant.Replay] would give now. It changes nothing.
func (t *Tenant) CheckReplay(ctx context.Context, deliveryID string) error {
	d, err := t.storedDelivery(ctx, deliveryID)
	if err != nil {
		return err
	}
	e, settings, err := t.endpointAndSettings(ctx, d.EndpointID)
	switch {
	case errors.Is(err, ErrNotFound):
		return errNotAccepting(d.EndpointID, queue.Deleted)
	case err != nil:
		return err
	}
	return t.d.checkReplay(e, settings, d)
}

func (d *Dispatcher) checkReplay(e *store.Endpoint, settings store.Settings, delivery *store.Delivery) error {
	switch err := accepting(e, settings); {
	case err != nil:
		return err
	case !belongsTo(delivery, d.endpoints.Read(e)):
		return errNotAccepting(e.ID, queue.Deleted)
	case !delivery.Status.Finished():
		return fmt.Errorf("%w: delivery %q is %s, and only a finished one can be replayed", ErrWrongStatus, delivery.ID, delivery.Status)
	}
	return nil
}

// belongsTo reports whether a delivery is e's, and not that of an earlier endpoint with its
// id. One whose record is damaged is given the benefit of the doubt.
func belongsTo(d *store.Delivery, e *record.Endpoint) bool {
	state, err := e.DecodeDelivery(d.Extra)
	return err != nil || state.Generation == e.Setup.Generation
}

// requeue makes a finished delivery pending, with a fresh budget.
func requeue(now time.Time, d *store.Delivery, e *record.Endpoint, callKey string) {
	state := record.DeliveryOf(d)
	state.Generation, state.Permanent, state.FirstAttempt = e.Setup.Generation, 0, time.Time{}
	state.Replays, state.ReplayedAt, state.EarlierAttempts = state.Replays+1, now.UTC(), state.EarlierAttempts+d.Attempts
	state.Calls = state.Calls.With(record.Call{Key: callKey})
	d.Extra = record.Encode(state)
	d.Status, d.DueAt, d.UpdatedAt = StatusPending, queue.Later(now, state.SendAt), now
	d.Attempts, d.LastStatus, d.LastError, d.LastCause = 0, 0, "", ""
}

// Cancel ends a pending delivery, and does nothing to a cancelled one. Any
// other gives [ErrWrongStatus].
func (t *Tenant) Cancel(ctx context.Context, deliveryID string) error {
	return t.changeDelivery(ctx, deliveryID, ChangeCancelled, func(now time.Time, _ *store.View, d *store.Delivery) (bool, error) {
		switch d.Status {
		case StatusPending:
			d.Status, d.UpdatedAt = StatusCancelled, now
			return true, nil
		case StatusCancelled:
			return false, nil
		}
		return false, fmt.Errorf("%w: delivery %q is %s, and only a pending one can be cancelled", ErrWrongStatus, d.ID, d.Status)
	})
}

// changeDelivery changes one delivery under its endpoint's lock, if change reports true.
func (t *Tenant) changeDelivery(ctx context.Context, id string, kind ChangeKind, change func(time.Time, *store.View, *store.Delivery) (bool, error)) error {
	stored, err := t.storedDelivery(ctx, id)
	if err != nil {
		return err
	}
	found := false
	err = t.changeQueue(ctx, stored.EndpointID, []int64{stored.Seq}, func(now time.Time, v *store.View, c *store.Change) error {
		found = len(v.Named) > 0
		if !found {
			return nil
		}
		d := v.Named[0]
		changed, err := change(now, v, &d)
		if changed {
			c.Deliveries, c.Trail = []store.Delivery{d}, t.trail(kind, d.EndpointID, record.FieldChange{Name: "DeliveryID", New: d.ID})
		}
		return err
	})
	if err == nil && !found {
		return notFound("delivery", stored.ID) // removed since it was looked up
	}
	return err
}

// changeQueue locks an endpoint, loads the deliveries with these Seqs, and writes what
// change asks for.
func (t *Tenant) changeQueue(ctx context.Context, endpointID string, seqs []int64, change record.ChangeFunc) error {
	defer t.d.wake()
	return record.Update(ctx, t.d.store, store.Target{Key: t.key(endpointID), Named: seqs, Brief: true}, change)
}

func accepting(e *store.Endpoint, settings store.Settings) error {
	if why, closed := queue.Closed(e, settings); closed {
		return errNotAccepting(e.ID, why)
	}
	return nil
}

func errNotAccepting(endpointID string, why queue.Ending) error {
	return fmt.Errorf("endpoint %q is %w: %s", endpointID, ErrDisabled, why.Reason)
}

// RecoverRequest says which dead deliveries to send again.
type RecoverRequest struct {
	EndpointID string
	// Since is the earliest time of enqueueing. Zero means all.
	Since time.Time
	// FailedSince is the earliest time at which a delivery died. Zero means all. A
	// delivery dies only after its retries, so this is what "the last hour" means to
	// somebody who has just had an outage.
	FailedSince time.Time
	// Progress, if set, is called after each batch with the total so far.
	Progress func(RecoverResult)
}

// RecoverResult counts the deliveries that were queued again.
type RecoverResult struct {
	Queued int
}

// Recover replays an endpoint's dead deliveries, oldest first, in batches. It leaves alone
// cancelled ones, and those of a deleted endpoint that had the same id. It gives
// [ErrDisabled] if the endpoint is disabled or its tenant suspended. It is safe to repeat;
// after an error, the result counts what was done.
func (t *Tenant) Recover(ctx context.Context, r RecoverRequest) (RecoverResult, error) {
	rec, err := t.newRecovery(ctx, r)
	if err != nil {
		return RecoverResult{}, err
	}
	if !rec.call.Done {
		err = rec.run(ctx, r.Progress)
	}
	return RecoverResult{Queued: rec.call.Queued}, err
}

// CountRecoverable returns how many deliveries [Tenant.Recover] would queue now, or
// once the endpoint is enabled. It reads all of the endpoint's dead deliveries that
// were enqueued since r.Since, and changes nothing.
func (t *Tenant) CountRecoverable(ctx context.Context, r RecoverRequest) (int, error) {
	rec, err := t.newRecovery(ctx, r)
	if err != nil {
		return 0, err
	}
	count := 0
	err = record.EachBatch(ctx, t.d.store, rec.query, func(dead []store.Delivery) (bool, error) {
		count += len(rec.selected(dead))
		return true, nil
	})
	return count, err
}

// recovery is one call of Recover.
type recovery struct {
	t           *Tenant
	endpoint    *record.Endpoint
	query       store.DeliveryQuery
	failedSince time.Time
	// refusal says why the endpoint took no deliveries when the call began.
	refusal error
	// call is the progress so far. If it has a key, each batch reads and writes it in
	// the endpoint's record, so that calls with that key share one recovery.
	call record.Call
}

func (t *Tenant) newRecovery(ctx context.Context, r RecoverRequest) (*recovery, error) {
	since, errSince := cleanTime("Since", r.Since)
	failedSince, errFailedSince := cleanTime("FailedSince", r.FailedSince)
	if err := cmp.Or(errSince, errFailedSince); err != nil {
		return nil, err
	}
	e, settings, err := t.endpointAndSettings(ctx, r.EndpointID)
	if err != nil {
		return nil, err
	}
	rec := &recovery{
		t: t, endpoint: t.d.endpoints.Read(e), failedSince: failedSince, refusal: accepting(e, settings),
		query: store.DeliveryQuery{Tenant: t.id, EndpointID: e.ID, Status: StatusDead, Since: since},
	}
	rec.call, _ = rec.endpoint.Setup.Calls.Find(t.callKey("recover"))
	return rec, nil
}

func (r *recovery) selects(d *store.Delivery, e *record.Endpoint) bool {
	return d.Status == StatusDead && !d.UpdatedAt.Before(r.failedSince) && belongsTo(d, e)
}

// selected returns the Seq of each delivery that the recovery would queue.
func (r *recovery) selected(deliveries []store.Delivery) (seqs []int64) {
	for i := range deliveries {
		if r.selects(&deliveries[i], r.endpoint) {
			seqs = append(seqs, deliveries[i].Seq)
		}
	}
	return seqs
}

func (r *recovery) run(ctx context.Context, progress func(RecoverResult)) error {
	if r.refusal != nil {
		return r.refusal
	}
	err := record.EachBatch(ctx, r.t.d.store, r.query, func(dead []store.Delivery) (bool, error) {
		seqs := r.selected(dead)
		if len(seqs) == 0 {
			return true, nil
		}
		err := r.advance(ctx, seqs)
		if err == nil && progress != nil {
			progress(RecoverResult{Queued: r.call.Queued})
		}
		return !r.call.Done, err
	})
	if err != nil || r.call.Key == "" {
		return err
	}
	return r.advance(ctx, nil)
}

// advance queues one batch, whose Seqs rise. An empty batch ends the recovery.
func (r *recovery) advance(ctx context.Context, seqs []int64) error {
	call := r.call
	err := r.t.changeQueue(ctx, r.query.EndpointID, seqs, func(now time.Time, v *store.View, c *store.Change) error {
		e := r.t.d.endpoints.Read(&v.Endpoint)
		call = r.call
		if shared, ok := e.Setup.Calls.Find(call.Key); ok {
			call = shared
		}
		if call.Done {
			return nil
		}
		for _, d := range v.Named {
			if d.Seq > call.Through && r.selects(&d, e) {
				requeue(now, &d, e, "")
				c.Deliveries = append(c.Deliveries, d)
			}
		}
		if call.Queued == 0 && len(c.Deliveries) > 0 {
			c.Trail = r.trail()
		}
		call.Queued += len(c.Deliveries)
		call.Done = len(seqs) == 0
		if !call.Done {
			call.Through = max(call.Through, seqs[len(seqs)-1])
		}
		if call.Key != "" {
			setup := e.Setup
			setup.Calls = setup.Calls.With(call)
			c.Endpoint.Extra = record.Encode(setup)
		}
		if len(c.Deliveries) == 0 {
			return nil
		}
		return accepting(&v.Endpoint, v.Settings)
	})
	if err == nil {
		r.call = call
	}
	return err
}

// trail records the recovery, with the first batch that queues anything.
func (r *recovery) trail() []store.TrailEntry {
	var fields []record.FieldChange
	if !r.query.Since.IsZero() {
		fields = append(fields, record.FieldChange{Name: "Since", New: r.query.Since.Format(time.RFC3339)})
	}
	if !r.failedSince.IsZero() {
		fields = append(fields, record.FieldChange{Name: "FailedSince", New: r.failedSince.Format(time.RFC3339)})
	}
	return r.t.trail(ChangeRecovered, r.query.EndpointID, fields...)
}
