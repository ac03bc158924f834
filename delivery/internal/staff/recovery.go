package staff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store"
)

// pageSize is the largest page that a dispatcher gives.
const pageSize = 1000

// A Recovery queues the dead deliveries of every endpoint again. It never ends a block or a
// suspension, nor enables an endpoint that its owner or its receiver turned off.
type Recovery struct {
	// Tenant, if it is set, narrows it to one tenant.
	Tenant *string
	// Since and FailedSince are as in [delivery.RecoverRequest].
	Since, FailedSince time.Time
	// Enable takes in the endpoints that a run of failures has disabled since those times.
	Enable bool
	// MaxRead, unless it is zero, is how many of the newest dead deliveries are read to find the endpoints.
	MaxRead int
	// Progress, if it is set, is told how far the work has come.
	Progress func(text string)
}

// A Tally counts endpoints and their dead deliveries.
type Tally struct {
	Endpoints  int `json:"endpoints"`
	Deliveries int `json:"deliveries"`
}

func (t Tally) String() string {
	return Counted(t.Deliveries, "dead delivery", "dead deliveries") + " of " + Counted(t.Endpoints, "endpoint", "endpoints")
}

func (t *Tally) add(deliveries int) {
	if deliveries > 0 {
		t.Endpoints++
		t.Deliveries += deliveries
	}
}

// WhyClosed says which endpoints [Outcome.Closed] counts.
const WhyClosed = "deleted, blocked, suspended, turned off by the owner or the receiver, or disabled before this period"

// An Outcome is what a recovery did, or would do.
type Outcome struct {
	// Queued is all that is sent again. Enabled is the part whose endpoints are enabled first.
	Queued  Tally `json:"queued"`
	Enabled Tally `json:"enabled"`
	// NotEnabled is what [Recovery.Enable] would add, and Closed what no recovery sends.
	NotEnabled Tally `json:"not_enabled"`
	Closed     Tally `json:"closed"`
	// Partial reports that MaxRead was reached, so there may be more endpoints.
	Partial bool `json:"partial,omitempty"`
}

// Count changes nothing.
func (r Recovery) Count(ctx context.Context, d *delivery.Dispatcher) (Outcome, error) {
	return r.each(ctx, d, func(key store.Key, _ bool) (int, error) {
		return d.Tenant(key.Tenant).CountRecoverable(ctx, r.request(key))
	})
}

// Run recovers, through the tenants that as returns. It is safe to repeat; after an error,
// the outcome counts what was done.
func (r Recovery) Run(ctx context.Context, d *delivery.Dispatcher, as func(tenant string) *delivery.Tenant) (Outcome, error) {
	return r.each(ctx, d, func(key store.Key, enable bool) (int, error) {
		t := as(key.Tenant)
		if enable {
			if err := t.EnableEndpoint(ctx, key.ID); err != nil {
				return 0, err
			}
		}
		result, err := t.Recover(ctx, r.request(key))
		return result.Queued, err
	})
}

func (r Recovery) request(key store.Key) delivery.RecoverRequest {
	return delivery.RecoverRequest{EndpointID: key.ID, Since: r.Since, FailedSince: r.FailedSince}
}

// A step recovers one endpoint, or pretends to, and returns how many deliveries that queues.
type step func(key store.Key, enable bool) (int, error)

// each takes a step for each endpoint that can be recovered, and counts the others.
func (r Recovery) each(ctx context.Context, d *delivery.Dispatcher, take step) (Outcome, error) {
	dead, partial, err := r.findDead(ctx, d)
	if err != nil {
		return Outcome{}, err
	}
	outcome := Outcome{Partial: partial}
	keys := slices.SortedFunc(maps.Keys(dead), func(a, b store.Key) int { return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.ID, b.ID)) })
	for i, key := range keys {
		r.report("endpoint %d of %d", i+1, len(keys))
		err := r.visit(ctx, d.Tenant(key.Tenant), key, dead[key], take, &outcome)
		if errors.Is(err, delivery.ErrNotFound) || errors.Is(err, delivery.ErrDisabled) || errors.Is(err, delivery.ErrBlocked) {
			outcome.Closed.add(dead[key])
		} else if err != nil {
			return outcome, fmt.Errorf("endpoint %q of tenant %q: %w", key.ID, key.Tenant, err)
		}
	}
	return outcome, nil
}

func (r Recovery) visit(ctx context.Context, t *delivery.Tenant, key store.Key, dead int, take step, outcome *Outcome) error {
	e, errEndpoint := t.Endpoint(ctx, key.ID)
	suspended, errSuspended := t.Suspended(ctx)
	if err := cmp.Or(errSuspended, errEndpoint); err != nil {
		return err
	}
	lately := e.DisabledCause == delivery.CauseFailures && !e.DisabledAt.Before(r.Since) && !e.DisabledAt.Before(r.FailedSince)
	switch {
	case suspended || !e.Active && !lately:
		return delivery.ErrDisabled
	case lately && !r.Enable:
		outcome.NotEnabled.add(dead)
		return nil
	}
	queued, err := take(key, lately)
	outcome.Queued.add(queued)
	if lately {
		outcome.Enabled.add(queued)
	}
	return err
}

// findDead counts the dead deliveries of each endpoint. No index has the time at which one
// died, so it reads all that were enqueued since r.Since.
func (r Recovery) findDead(ctx context.Context, d *delivery.Dispatcher) (dead map[store.Key]int, partial bool, err error) {
	q := store.DeliveryQuery{AllTenants: r.Tenant == nil, Status: store.StatusDead, Since: r.Since.Truncate(time.Microsecond), Descending: true, Limit: pageSize}
	if r.Tenant != nil {
		q.Tenant = *r.Tenant
	}
	dead = map[store.Key]int{}
	for read := 0; r.MaxRead == 0 || read < r.MaxRead; read += pageSize {
		r.report("reading dead deliveries: %d", read)
		page, err := d.Store().Deliveries(ctx, q)
		for i := range page {
			if !page[i].UpdatedAt.Before(r.FailedSince) {
				dead[store.Key{Tenant: page[i].Tenant, ID: page[i].EndpointID}]++
			}
		}
		if err != nil || len(page) < pageSize {
			return dead, false, err
		}
		q.After = page[len(page)-1].Seq
	}
	return dead, true, nil
}

func (r Recovery) report(format string, args ...any) {
	if r.Progress != nil {
		r.Progress(fmt.Sprintf(format, args...))
	}
}
