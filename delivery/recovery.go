package delivery

import (
	"cmp"
	"context"
	"time"

	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/store"
)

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

// Recover replays an endpoint's dead deliveries, oldest first, in batches. It
// leaves cancelled ones alone, and gives [ErrDisabled] if nothing could be
// sent. It is safe to repeat; after an error, the result counts what was done.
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
	err = t.d.eachBatch(ctx, rec.query, func(dead []store.Delivery) (bool, error) {
		count += len(seqsOf(dead, rec.selects))
		return true, nil
	})
	return count, err
}

// recovery is one call of Recover.
type recovery struct {
	t           *Tenant
	query       store.DeliveryQuery
	failedSince time.Time
	// refusal says why the endpoint took no deliveries when the call began.
	refusal error
	// call is the progress so far. If it has a key, each batch reads and writes it in
	// the endpoint's record, so that calls with that key share one recovery.
	call extra.Call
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
	call, _ := t.d.endpoints.Read(e).State.Calls.Find(t.callKey("recover"))
	return &recovery{
		t: t, failedSince: failedSince, refusal: accepting(e, settings), call: call,
		query: store.DeliveryQuery{Tenant: t.id, EndpointID: e.ID, Status: StatusDead, Since: since},
	}, nil
}

func (r *recovery) selects(d *store.Delivery) bool {
	return d.Status == StatusDead && !d.UpdatedAt.Before(r.failedSince)
}

func (r *recovery) run(ctx context.Context, progress func(RecoverResult)) error {
	if r.refusal != nil {
		return r.refusal
	}
	err := r.t.d.eachBatch(ctx, r.query, func(dead []store.Delivery) (bool, error) {
		seqs := seqsOf(dead, r.selects)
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
	d, call := r.t.d, r.call
	err := r.t.changeQueue(ctx, r.query.EndpointID, seqs, func(now time.Time, v *store.View, c *store.Change) error {
		call = r.call
		if shared, ok := d.endpoints.Read(&v.Endpoint).State.Calls.Find(call.Key); ok {
			call = shared
		}
		if call.Done {
			return nil
		}
		for _, delivery := range v.Named {
			if delivery.Seq > call.Through && r.selects(&delivery) {
				d.requeue(now, v, &delivery, "")
				c.Deliveries = append(c.Deliveries, delivery)
			}
		}
		call.Queued += len(c.Deliveries)
		if call.Done = len(seqs) == 0; !call.Done {
			call.Through = max(call.Through, seqs[len(seqs)-1])
		}
		if call.Key != "" {
			state := d.endpoints.Read(&v.Endpoint).State
			state.Calls = state.Calls.With(call)
			c.Endpoint.Extra = extra.Encode(v.Endpoint.Extra, state)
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
