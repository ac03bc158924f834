package delivery

import (
	"context"
	"fmt"
	"time"

	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/store"
)

// Replay sends a finished delivery again, with the same ids and body and a
// fresh budget. Its earlier attempts stay in the log. It gives [ErrWrongStatus]
// for one that is not finished, and [ErrDisabled] if nothing could be sent.
func (t *Tenant) Replay(ctx context.Context, deliveryID string) error {
	return t.changeDelivery(ctx, deliveryID, func(now time.Time, v *store.View, d *store.Delivery) error {
		if err := accepting(&v.Endpoint, v.Settings); err != nil {
			return err
		}
		if !d.Status.Finished() {
			return fmt.Errorf("%w: delivery %q is %s, and only a finished one can be replayed", ErrWrongStatus, d.ID, d.Status)
		}
		t.d.requeue(now, v, d)
		return nil
	})
}

// Cancel ends a pending delivery, and does nothing to a cancelled one. Any
// other gives [ErrWrongStatus].
func (t *Tenant) Cancel(ctx context.Context, deliveryID string) error {
	return t.changeDelivery(ctx, deliveryID, func(now time.Time, _ *store.View, d *store.Delivery) error {
		switch d.Status {
		case StatusPending:
			d.Status, d.UpdatedAt = StatusCancelled, now
		case StatusCancelled:
		default:
			return fmt.Errorf("%w: delivery %q is %s, and only a pending one can be cancelled", ErrWrongStatus, d.ID, d.Status)
		}
		return nil
	})
}

func (t *Tenant) changeDelivery(ctx context.Context, id string, change func(time.Time, *store.View, *store.Delivery) error) error {
	d, err := t.storedDelivery(ctx, id)
	if err != nil {
		return err
	}
	changed, err := t.changeDeliveries(ctx, d.EndpointID, []int64{d.Seq}, func(now time.Time, v *store.View, d *store.Delivery) (bool, error) {
		return true, change(now, v, d)
	})
	if err == nil && changed == 0 {
		return notFound("delivery", d.ID) // removed since it was looked up
	}
	return err
}

// changeDeliveries passes deliveries of one endpoint to change, under its lock,
// and writes and counts those for which it returns true.
func (t *Tenant) changeDeliveries(ctx context.Context, endpointID string, seqs []int64, change func(time.Time, *store.View, *store.Delivery) (bool, error)) (int, error) {
	var changed []store.Delivery
	_, err := t.d.store.Update(ctx, store.UpdateRequest{
		Targets: []store.Target{{Key: t.key(endpointID), Named: seqs}},
		Apply: func(now time.Time, views []store.View) ([]store.Change, error) {
			changed = nil
			if len(views) == 0 {
				return nil, nil
			}
			for _, d := range views[0].Named {
				ok, err := change(now, &views[0], &d)
				if err != nil {
					return nil, err
				}
				if ok {
					changed = append(changed, d)
				}
			}
			return []store.Change{{Endpoint: views[0].Endpoint, Deliveries: changed}}, nil
		},
	})
	if err != nil {
		return 0, err
	}
	t.d.wake()
	return len(changed), nil
}

// requeue makes a finished delivery pending, with a fresh budget.
func (d *Dispatcher) requeue(now time.Time, v *store.View, delivery *store.Delivery) {
	state, _ := extra.Decode[extra.Delivery](delivery.Extra) // a damaged record starts afresh
	state.Generation, state.Permanent, state.FirstAttempt = d.endpoints.Read(&v.Endpoint).State.Generation, 0, time.Time{}
	delivery.Extra = extra.Encode(delivery.Extra, state)
	delivery.Status, delivery.DueAt, delivery.UpdatedAt = StatusPending, queue.Later(now, state.SendAt), now
	delivery.Attempts, delivery.LastStatus, delivery.LastError = 0, 0, ""
}

func accepting(e *store.Endpoint, settings store.Settings) error {
	if reason := queue.Closed(e, settings); reason != "" {
		return fmt.Errorf("endpoint %q is %w: %s", e.ID, ErrDisabled, reason)
	}
	return nil
}

// RecoverRequest says which dead deliveries to send again.
type RecoverRequest struct {
	EndpointID string
	// Since is the earliest time of enqueueing. Zero means all.
	Since time.Time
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
func (t *Tenant) Recover(ctx context.Context, r RecoverRequest) (result RecoverResult, err error) {
	since, err := cleanTime("Since", r.Since)
	if err != nil {
		return result, err
	}
	e, settings, err := t.endpointAndSettings(ctx, r.EndpointID)
	if err != nil {
		return result, err
	}
	if err := accepting(e, settings); err != nil {
		return result, err
	}
	q := store.DeliveryQuery{Tenant: t.id, EndpointID: e.ID, Status: StatusDead, Since: since, Limit: bulkSize}
	for {
		dead, err := t.d.store.Deliveries(ctx, q)
		if err != nil || len(dead) == 0 {
			return result, err
		}
		seqs := make([]int64, len(dead))
		for i := range dead {
			seqs[i] = dead[i].Seq
		}
		queued, err := t.changeDeliveries(ctx, e.ID, seqs, func(now time.Time, v *store.View, d *store.Delivery) (bool, error) {
			if d.Status != StatusDead {
				return false, nil
			}
			t.d.requeue(now, v, d)
			return true, accepting(&v.Endpoint, v.Settings)
		})
		if err != nil {
			return result, err
		}
		result.Queued += queued
		if r.Progress != nil {
			r.Progress(result)
		}
		q.After = seqs[len(seqs)-1]
	}
}

func (t *Tenant) endpointAndSettings(ctx context.Context, id string) (*store.Endpoint, store.Settings, error) {
	e, err := t.storedEndpoint(ctx, id)
	if err != nil {
		return nil, store.Settings{}, err
	}
	settings, err := t.d.store.Settings(ctx, store.SettingsRequest{Tenant: t.id})
	return e, settings, err
}
