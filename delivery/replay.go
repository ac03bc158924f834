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
	key := t.callKey("replay")
	return t.changeDelivery(ctx, deliveryID, func(now time.Time, v *store.View, d *store.Delivery) error {
		if deliveryState(d).Calls.Has(key) {
			return nil
		}
		if err := accepting(&v.Endpoint, v.Settings); err != nil {
			return err
		}
		if !d.Status.Finished() {
			return fmt.Errorf("%w: delivery %q is %s, and only a finished one can be replayed", ErrWrongStatus, d.ID, d.Status)
		}
		t.d.requeue(now, v, d, key)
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
	found := false
	err = t.changeQueue(ctx, d.EndpointID, []int64{d.Seq}, func(now time.Time, v *store.View, c *store.Change) error {
		if found = len(v.Named) > 0; !found {
			return nil
		}
		c.Deliveries = []store.Delivery{v.Named[0]}
		return change(now, v, &c.Deliveries[0])
	})
	if err == nil && !found {
		return notFound("delivery", d.ID) // removed since it was looked up
	}
	return err
}

// changeQueue locks an endpoint, loads the deliveries with these Seqs, and writes what
// change adds to c. It may call change more than once, or never if the endpoint is gone.
func (t *Tenant) changeQueue(ctx context.Context, endpointID string, seqs []int64, change func(now time.Time, v *store.View, c *store.Change) error) error {
	_, err := t.d.store.Update(ctx, store.UpdateRequest{
		Targets: []store.Target{{Key: t.key(endpointID), Named: seqs}},
		Apply: func(now time.Time, views []store.View) ([]store.Change, error) {
			if len(views) == 0 {
				return nil, nil
			}
			c := store.Change{Endpoint: views[0].Endpoint}
			err := change(now, &views[0], &c)
			return []store.Change{c}, err
		},
	})
	if err == nil {
		t.d.wake()
	}
	return err
}

// eachBatch passes the deliveries that q selects to visit, a batch at a time, until
// it returns false.
func (d *Dispatcher) eachBatch(ctx context.Context, q store.DeliveryQuery, visit func([]store.Delivery) (more bool, err error)) error {
	for q.Limit = bulkSize; ; {
		batch, err := d.store.Deliveries(ctx, q)
		if err != nil || len(batch) == 0 {
			return err
		}
		q.After = batch[len(batch)-1].Seq
		if more, err := visit(batch); err != nil || !more {
			return err
		}
	}
}

// seqsOf returns the Seq of each delivery that passes a test.
func seqsOf(deliveries []store.Delivery, test func(*store.Delivery) bool) []int64 {
	var seqs []int64
	for i := range deliveries {
		if test(&deliveries[i]) {
			seqs = append(seqs, deliveries[i].Seq)
		}
	}
	return seqs
}

// deliveryState decodes a delivery's record. A damaged one starts afresh.
func deliveryState(d *store.Delivery) extra.Delivery {
	state, _ := extra.Decode[extra.Delivery](d.Extra)
	return state
}

// requeue makes a finished delivery pending, with a fresh budget.
func (d *Dispatcher) requeue(now time.Time, v *store.View, delivery *store.Delivery, callKey string) {
	state := deliveryState(delivery)
	state.Generation, state.Permanent, state.FirstAttempt = d.endpoints.Read(&v.Endpoint).State.Generation, 0, time.Time{}
	state.Replays, state.ReplayedAt, state.EarlierAttempts = state.Replays+1, now.UTC(), state.EarlierAttempts+delivery.Attempts
	state.Calls = state.Calls.With(extra.Call{Key: callKey})
	delivery.Extra = extra.Encode(delivery.Extra, state)
	delivery.Status, delivery.DueAt, delivery.UpdatedAt = StatusPending, queue.Later(now, state.SendAt), now
	delivery.Attempts, delivery.LastStatus, delivery.LastError = 0, 0, ""
}

// expireEarlierQueue makes due the deliveries that wait for a deleted endpoint that had
// e's id. The engine then ends them, and they stop holding up their ordering keys.
func (t *Tenant) expireEarlierQueue(ctx context.Context, e *store.Endpoint) error {
	stale := func(d *store.Delivery, e *store.Endpoint, now time.Time) bool {
		return d.Status == StatusPending && d.DueAt.After(now) && deliveryState(d).Generation != t.d.endpoints.Read(e).State.Generation
	}
	q := store.DeliveryQuery{Tenant: t.id, EndpointID: e.ID, Status: StatusPending}
	return t.d.eachBatch(ctx, q, func(pending []store.Delivery) (bool, error) {
		more := !pending[len(pending)-1].CreatedAt.After(e.CreatedAt)
		seqs := seqsOf(pending, func(d *store.Delivery) bool { return stale(d, e, e.CreatedAt) })
		if len(seqs) == 0 {
			return more, nil
		}
		return more, t.changeQueue(ctx, e.ID, seqs, func(now time.Time, v *store.View, c *store.Change) error {
			for _, d := range v.Named {
				if stale(&d, &v.Endpoint, now) {
					d.DueAt = now
					c.Deliveries = append(c.Deliveries, d)
				}
			}
			return nil
		})
	})
}

func accepting(e *store.Endpoint, settings store.Settings) error {
	if reason := queue.Closed(e, settings); reason != "" {
		return fmt.Errorf("endpoint %q is %w: %s", e.ID, ErrDisabled, reason)
	}
	return nil
}
