// Package retention removes old events from a store, a batch at a time.
package retention

import (
	"context"
	"log/slog"
	"time"

	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/delivery/internal/outage"
	"github.com/outhook/outhook/delivery/internal/storestate"
	"github.com/outhook/outhook/store"
)

const (
	// batchSize is how many events one store call examines at most.
	batchSize = 500
	// batchesPerRunOnce bounds the work of one RunOnce.
	batchesPerRunOnce = 200
)

// Pruner applies retention to a store.
type Pruner struct {
	Store  store.Store
	Logger *slog.Logger
	// Age is how long every tenant's events are kept, or zero for ever.
	Age time.Duration
	// Plans holds the shorter age of each plan that has one. If there are any,
	// Store is a [store.Remover].
	Plans map[string]time.Duration
}

// Run makes a pass over old events now and then, until ctx ends.
func (p *Pruner) Run(ctx context.Context) {
	if p.Age == 0 && len(p.Plans) == 0 {
		return
	}
	ticker := time.NewTicker(p.interval())
	defer ticker.Stop()
	trouble := outage.Log{Logger: p.Logger, What: "retention"}
	for {
		err := (&pass{Pruner: p, goOn: func() bool { return true }}).run(ctx)
		if ctx.Err() != nil {
			return
		}
		trouble.Report(err)
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (p *Pruner) interval() time.Duration {
	interval := time.Minute
	if p.Age > 0 {
		interval = min(interval, p.Age/4)
	}
	for _, age := range p.Plans {
		interval = min(interval, age/4)
	}
	return max(interval, 50*time.Millisecond)
}

// RunOnce does part of a pass, and stops by the given time unless that is zero. It
// keeps its place in the store, or a long run of events that cannot go yet would
// use up every call.
func (p *Pruner) RunOnce(ctx context.Context, until time.Time) (removed int, err error) {
	if p.Age == 0 && len(p.Plans) == 0 {
		return 0, nil
	}
	state, err := storestate.Read(ctx, p.Store)
	if err != nil {
		return 0, err
	}
	batches := 0
	ps := &pass{Pruner: p, place: state.PrunePlace, goOn: func() bool {
		batches++
		return batches < batchesPerRunOnce && (until.IsZero() || time.Now().Before(until))
	}}
	if err := ps.run(ctx); err != nil || ps.place == state.PrunePlace {
		return ps.removed, err
	}
	return ps.removed, storestate.Edit(ctx, p.Store, func(s *extra.Store) error {
		s.PrunePlace = ps.place
		return nil
	})
}

// pass goes over the whole store, and then over each tenant whose plan keeps less.
type pass struct {
	*Pruner
	place   extra.PrunePlace
	removed int
	// goOn is asked after each batch.
	goOn func() bool
}

func (p *pass) run(ctx context.Context) error {
	if p.Age > 0 {
		if _, err := p.prune(ctx, p.Store.Prune, p.Age, &p.place.PruneAfter); err != nil {
			return err
		}
	}
	if len(p.Plans) == 0 {
		return nil
	}
	return p.pruneTenants(ctx, p.Store.(store.Remover))
}

func (p *pass) pruneTenants(ctx context.Context, remover store.Remover) error {
	for listed := 0; ; listed = 1 { // a later page begins with the last of the one before
		page, err := remover.Tenants(ctx, store.TenantQuery{From: p.place.PruneTenant, Limit: batchSize})
		if err != nil {
			return err
		}
		for _, t := range page[min(listed, len(page)):] {
			if t.Tenant != p.place.PruneTenant {
				p.place.PruneTenant, p.place.PruneTenantAfter = t.Tenant, 0
			}
			settings, _ := extra.Decode[extra.Tenant](t.Extra) // a damaged record names no plan
			age, shorter := p.Plans[settings.Plan]
			if !shorter {
				continue
			}
			goOn, err := p.prune(ctx, func(ctx context.Context, req store.PruneRequest) (store.PruneResult, error) {
				return remover.PruneTenant(ctx, t.Tenant, req)
			}, age, &p.place.PruneTenantAfter)
			if err != nil || !goOn {
				return err
			}
		}
		if len(page) < batchSize {
			p.place.PruneTenant, p.place.PruneTenantAfter = "", 0
			return nil
		}
	}
}

type pruneFunc func(context.Context, store.PruneRequest) (store.PruneResult, error)

// prune runs batches from after, which it moves on, until they reach the end or goOn
// says no. It returns goOn's last answer.
func (p *pass) prune(ctx context.Context, batch pruneFunc, age time.Duration, after *int64) (bool, error) {
	for {
		call, cancel := context.WithTimeout(ctx, outage.StoreTimeout)
		result, err := batch(call, store.PruneRequest{Age: age, After: *after, Limit: batchSize})
		cancel()
		if err != nil {
			return false, err
		}
		p.removed, *after = p.removed+result.Removed, result.Next
		if goOn := p.goOn(); !goOn || *after == 0 {
			return goOn, nil
		}
	}
}
