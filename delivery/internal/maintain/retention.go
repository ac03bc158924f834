package maintain

import (
	"context"
	"time"

	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/store"
)

const (
	// One store call examines firstBatch events, and each that follows twice as many, up
	// to batchSize. So a pass that finds nothing old reads next to nothing.
	firstBatch = 32
	batchSize  = 500
	// batchesPerRunOnce bounds the work of one RunOnce.
	batchesPerRunOnce = 200
	// The time between passes is a quarter of the shortest retention, within these bounds.
	shortestInterval = 50 * time.Millisecond
	longestInterval  = time.Minute
)

// pruner removes old events, by the store's policy. It goes through events in rounds.
// A round follows them as they grow old, and passes over those that it must keep. A new
// round begins once one of those can go.
type pruner struct {
	*Config
	// tenants holds the progress in each tenant whose plan keeps less than the store.
	tenants map[string]record.Progress
	removed int

	// These belong to one pass. It goes on after a batch if goOn says so.
	policy record.Policy
	now    time.Time
	goOn   func() bool
}

func newPruner(cfg *Config) *pruner {
	return &pruner{Config: cfg, tenants: map[string]record.Progress{}}
}

func (p *pruner) interval() time.Duration {
	interval := longestInterval
	if p.Wishes.Retention > 0 {
		interval = min(interval, p.Wishes.Retention/4)
	}
	for _, age := range p.Wishes.Plans {
		interval = min(interval, age/4)
	}
	return max(interval, shortestInterval)
}

// pass goes over the whole store, and then over each tenant whose plan keeps less. It
// keeps its place in the store, where the next pass on any node finds it.
func (p *pruner) pass(ctx context.Context, goOn func() bool) (err error) {
	p.goOn = goOn
	if p.policy, p.now, err = p.stateWishes(ctx, record.Silence); err != nil {
		return err
	}
	before, err := record.StorePruning.Read(ctx, p.Store)
	if err != nil {
		return err
	}
	place, whole := before, p.policy.StoreRetention(p.now)
	if _, err := p.prune(ctx, store.PruneRequest{AllTenants: true}, whole, &place.Store); err != nil {
		return err
	}
	if err := p.sweep(ctx, whole.Age); err != nil {
		return err
	}
	if err := p.pruneTenants(ctx, whole.Age, &place); err != nil || place == before {
		return err
	}
	_, err = record.StorePruning.Edit(ctx, p.Store, func(_ time.Time, stored *record.Pruning) error {
		*stored = place
		return nil
	})
	return err
}

// sweep removes what is old, other than events.
func (p *pruner) sweep(ctx context.Context, retention time.Duration) error {
	req := store.SweepRequest{TrailAge: p.policy.TrailAge(p.now), UsageAge: record.UsageAge, Limit: batchSize}
	if retention != record.Forever {
		req.EndpointAge = retention
	}
	for {
		result, err := bounded(ctx, p.Store.Sweep, req)
		if err != nil || !result.More || !p.goOn() {
			return err
		}
	}
}

func (p *pruner) pruneTenants(ctx context.Context, storeAge time.Duration, place *record.Pruning) error {
	shorter := func(plan string) bool {
		_, known := p.Wishes.Plans[plan]
		return known && p.policy.Plans[plan].Age < storeAge
	}
	anyShorter := false
	for plan := range p.Wishes.Plans {
		anyShorter = anyShorter || shorter(plan)
	}
	if place.InTenant != (record.Progress{}) {
		p.tenants[place.Tenant] = place.InTenant
	}
	q := store.TenantQuery{HasExtra: true, From: place.Tenant, Limit: batchSize}
	for listed := 0; anyShorter; listed = 1 { // a later page begins with the last of the one before
		page, err := bounded(ctx, p.Store.Tenants, q)
		if err != nil {
			return err
		}
		for _, t := range page[min(listed, len(page)):] {
			q.From = t.ID
			tenant, progress := record.TenantOf(t.Settings), p.tenants[t.ID]
			if !shorter(tenant.Plan) {
				delete(p.tenants, t.ID)
				continue
			}
			goOn, err := p.prune(ctx, store.PruneRequest{Tenant: t.ID}, p.policy.TenantRetention(tenant), &progress)
			p.tenants[t.ID] = progress
			if err != nil || !goOn {
				place.Tenant, place.InTenant = t.ID, progress
				return err
			}
		}
		if len(page) < batchSize {
			break
		}
	}
	place.Tenant, place.InTenant = "", record.Progress{}
	return nil
}

// prune moves progress on until it reaches young events, or until goOn says no. It
// returns goOn's last answer.
func (p *pruner) prune(ctx context.Context, req store.PruneRequest, keep record.Retention, progress *record.Progress) (goOn bool, err error) {
	if keep.Age == record.Forever {
		return true, nil
	}
	if p.roundIsOver(progress, keep.Age) {
		*progress = record.Progress{Age: keep.Age, Reached: progress.Reached, Began: p.now, KeptUntil: p.now.Add(keep.Age)}
	}
	if progress.NextAt.After(p.now) {
		return true, nil
	}
	req.Expired = func(now time.Time, c store.Candidate) bool { return !keep.Until(c.CreatedAt, c.FinishedAt).After(now) }
	for req.Limit = firstBatch; ; req.Limit = min(2*req.Limit, batchSize) {
		req.After = progress.After
		result, err := bounded(ctx, p.Store.Prune, req)
		if err != nil {
			return false, err
		}
		more := p.advance(progress, keep, result)
		if goOn := p.goOn(); !goOn || !more {
			return goOn, nil
		}
	}
}

// roundIsOver reports whether to look again at the events that were kept. The more there
// are, the longer that waits.
func (p *pruner) roundIsOver(progress *record.Progress, age time.Duration) bool {
	if progress.Age != age || progress.At.After(p.now.Add(clockSlack)) {
		return true // the policy has changed, or the clock has stepped back
	}
	pause := min(time.Duration(progress.Kept/batchSize)*p.interval(), age/8)
	caughtUp := !progress.NextAt.IsZero()
	return caughtUp && !queue.Later(progress.KeptUntil, progress.Began.Add(pause)).After(p.now)
}

// advance moves progress over a batch, up to the young events at its end. It reports
// whether there may be more old ones. An event that was created in the future, by a
// clock that was wrong, holds up no other.
func (p *pruner) advance(progress *record.Progress, keep record.Retention, result store.PruneResult) (more bool) {
	now, passed := result.Now.UTC(), result.Examined
	progress.At, progress.NextAt = now, time.Time{}
	if len(passed) == 0 {
		progress.NextAt = now.Add(keep.Age - keep.Age/8) // a transaction may yet commit an older one
	}
	for ; len(passed) > 0; passed = passed[:len(passed)-1] {
		last := &passed[len(passed)-1]
		if age := now.Sub(last.CreatedAt); age < 0 || age >= keep.Age || last.Place <= progress.Reached {
			break
		}
		progress.NextAt = last.CreatedAt.Add(keep.Age).UTC()
	}
	for _, c := range passed {
		progress.After, progress.Reached = c.Place, max(c.Place, progress.Reached)
		switch {
		case c.Removed:
			p.removed++
		case c.Unfinished:
			progress.Kept++ // it cannot go before the round is an age old
		default:
			progress.Kept++
			progress.KeptUntil = queue.Earlier(progress.KeptUntil, keep.Until(c.CreatedAt, c.FinishedAt).UTC())
		}
	}
	return progress.NextAt.IsZero()
}
