package delivery

import (
	"context"
	"time"

	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/delivery/internal/storestate"
	"github.com/outhook/outhook/store"
)

// batchesPerRunOnce bounds the retention work of one RunOnce.
const batchesPerRunOnce = 200

// retain makes a pass over old events now and then, until ctx ends.
func (d *Dispatcher) retain(ctx context.Context) {
	ticker := time.NewTicker(min(max(d.cfg.Retention/4, 50*time.Millisecond), time.Minute))
	defer ticker.Stop()
	trouble := outage{log: d.cfg.Logger, what: "retention"}
	for {
		_, _, err := d.prune(ctx, 0, func() bool { return true })
		if ctx.Err() != nil {
			return
		}
		trouble.report(err)
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// retainOnce does part of a pass. It keeps its place in the store, or a long
// run of events that cannot go yet would use up every call.
func (d *Dispatcher) retainOnce(ctx context.Context, until time.Time) (int, error) {
	state, err := storestate.Read(ctx, d.store)
	if err != nil {
		return 0, err
	}
	batches := 0
	removed, next, err := d.prune(ctx, state.PruneAfter, func() bool {
		batches++
		return batches < batchesPerRunOnce && (until.IsZero() || time.Now().Before(until))
	})
	if err != nil || next == state.PruneAfter {
		return removed, err
	}
	return removed, storestate.Edit(ctx, d.store, func(s *extra.Store) error {
		s.PruneAfter = next
		return nil
	})
}

// prune runs batches until the pass ends or goOn says no.
func (d *Dispatcher) prune(ctx context.Context, after int64, goOn func() bool) (removed int, next int64, err error) {
	for {
		call, cancel := context.WithTimeout(ctx, storeTimeout)
		result, err := d.store.Prune(call, store.PruneRequest{Age: d.cfg.Retention, After: after, Limit: bulkSize})
		cancel()
		if err != nil {
			return removed, after, err
		}
		removed, after = removed+result.Removed, result.Next
		if after == 0 || !goOn() {
			return removed, after, nil
		}
	}
}
