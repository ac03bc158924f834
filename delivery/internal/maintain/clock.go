package maintain

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/outhook/outhook/delivery/internal/outage"
	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/store"
)

const (
	// A node that starts looks at this many of the newest pending deliveries for one
	// that was written more than clockSlack in the future.
	clockSample = 100
	clockSlack  = 5 * time.Second
	// mendRetry is the wait after the store has failed during a repair.
	mendRetry = 5 * time.Second
)

// ClockStepped tells Run that the store's clock has gone back. It does not block.
func (s *Services) ClockStepped() {
	select {
	case s.stepped <- struct{}{}:
	default:
	}
}

func (s *Services) watchClock(ctx context.Context) {
	for mend := s.mendIfStepped; ; mend = s.mend {
		// Delivery reports the outage of a store.
		for (mend(ctx) != nil || s.endLostLeases(ctx) != nil) && outage.Sleep(ctx, mendRetry) {
			continue
		}
		select {
		case <-s.stepped:
		case <-ctx.Done():
			return
		}
	}
}

var allPending = store.DeliveryQuery{AllTenants: true, Status: store.StatusPending}

// mendIfStepped finds a step that no running node saw.
func (s *Services) mendIfStepped(ctx context.Context) error {
	q := allPending
	q.Descending, q.Limit = true, clockSample
	newest, err := bounded(ctx, s.cfg.Store.Deliveries, q)
	if err != nil || len(newest) == 0 {
		return err
	}
	now, err := record.Now(ctx, s.cfg.Store)
	if err != nil || !slices.ContainsFunc(newest, func(d store.Delivery) bool { return d.UpdatedAt.Sub(now) > clockSlack }) {
		return err
	}
	return s.mend(ctx)
}

// mend moves the pending deliveries that were written in what is now the future back to
// the present. Each keeps the length of its wait, and a scheduled one its time.
func (s *Services) mend(ctx context.Context) error {
	s.cfg.Logger.WarnContext(ctx, "outhook: the store's clock has stepped back, so the queue is being moved to the present")
	now, err := record.Now(ctx, s.cfg.Store)
	if err != nil {
		return err
	}
	err = record.EachBatch(ctx, s.cfg.Store, allPending, func(batch []store.Delivery) (bool, error) {
		early := map[store.Key][]int64{}
		for i := range batch {
			if d := &batch[i]; d.UpdatedAt.After(now) {
				key := store.Key{Tenant: d.Tenant, ID: d.EndpointID}
				early[key] = append(early[key], d.Seq)
			}
		}
		for key, seqs := range early {
			if err := record.Update(ctx, s.cfg.Store, store.Target{Key: key, Named: seqs, Brief: true}, moveToPresent); err != nil {
				return false, err
			}
		}
		return true, nil
	})
	if err != nil {
		return err
	}
	return s.cfg.Endpoints.Reschedule(ctx, store.EndpointQuery{AllTenants: true})
}

func moveToPresent(now time.Time, v *store.View, c *store.Change) error {
	for _, d := range v.Named {
		if d.Status != store.StatusPending || !d.UpdatedAt.After(now) {
			continue
		}
		due := now.Add(d.DueAt.Sub(d.UpdatedAt))
		if d.Attempts == 0 {
			due = queue.Later(now, record.DeliveryOf(&d).SendAt)
		}
		d.DueAt, d.UpdatedAt = due, now
		c.Deliveries = append(c.Deliveries, d)
	}
	return nil
}

// endLostLeases ends the leases that were taken in what is now the future, and whose node
// has died. It waits out the length of each, in which a live node would have saved a result.
func (s *Services) endLostLeases(ctx context.Context) error {
	now, err := record.Now(ctx, s.cfg.Store)
	if err != nil {
		return err
	}
	var early []store.Delivery
	inFlight := store.DeliveryQuery{AllTenants: true, Status: store.StatusInFlight}
	err = record.EachBatch(ctx, s.cfg.Store, inFlight, func(batch []store.Delivery) (bool, error) {
		early = append(early, slices.DeleteFunc(batch, func(d store.Delivery) bool { return d.UpdatedAt.Sub(now) <= clockSlack })...)
		return true, nil
	})
	if err != nil {
		return err
	}
	began := time.Now()
	length := func(d store.Delivery) time.Duration { return d.DueAt.Sub(d.UpdatedAt) }
	slices.SortFunc(early, func(a, b store.Delivery) int { return cmp.Compare(length(a), length(b)) })
	for _, d := range early {
		if !outage.Sleep(ctx, length(d)-time.Since(began)) {
			return ctx.Err()
		}
		target := store.Target{Key: store.Key{Tenant: d.Tenant, ID: d.EndpointID}, Named: []int64{d.Seq}, Brief: true}
		if err := record.Update(ctx, s.cfg.Store, target, giveBack(d.Lease)); err != nil {
			return err
		}
	}
	return nil
}

// giveBack makes the named delivery due again, if the lease still holds it.
func giveBack(lease int64) record.ChangeFunc {
	return func(now time.Time, v *store.View, c *store.Change) error {
		for _, d := range v.Named {
			if d.Lease == lease {
				d.Status, d.Lease, d.DueAt, d.UpdatedAt = store.StatusPending, 0, now, now
				d.Attempts--
				c.Deliveries = append(c.Deliveries, d)
				c.Endpoint.NotBefore = time.Time{} // it may have been waiting for this lease
			}
		}
		return nil
	}
}
