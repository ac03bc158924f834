package delivery

import (
	"cmp"
	"context"
	"time"

	"github.com/outhook/outhook/store"
)

// Backlog is the work that is not finished.
type Backlog struct {
	Pending, InFlight int
	// OldestDue is how long ago the longest-waiting pending delivery fell due,
	// whatever holds it back, or 0 if none is due.
	OldestDue time.Duration
}

// Stats counts the deliveries that retention has not yet removed.
type Stats struct {
	Backlog
	Succeeded, Dead, Cancelled int
}

// Backlog measures the queue of all tenants. Unlike Stats, its cost does not
// grow with history, so it suits a gauge.
func (d *Dispatcher) Backlog(ctx context.Context) (Backlog, error) {
	stats, err := d.count(ctx, store.CountQuery{AllTenants: true, Unfinished: true})
	return stats.Backlog, err
}

// Stats counts the deliveries of all tenants.
func (d *Dispatcher) Stats(ctx context.Context) (Stats, error) {
	return d.count(ctx, store.CountQuery{AllTenants: true})
}

// Stats counts the tenant's deliveries.
func (t *Tenant) Stats(ctx context.Context) (Stats, error) {
	if t.err != nil {
		return Stats{}, t.err
	}
	return t.d.count(ctx, store.CountQuery{Tenant: t.id})
}

// EndpointStats counts one endpoint's deliveries.
func (t *Tenant) EndpointStats(ctx context.Context, id string) (Stats, error) {
	e, err := t.storedEndpoint(ctx, id)
	if err != nil {
		return Stats{}, err
	}
	return t.d.count(ctx, store.CountQuery{Tenant: t.id, EndpointID: e.ID})
}

func (d *Dispatcher) count(ctx context.Context, q store.CountQuery) (Stats, error) {
	c, err := d.store.Count(ctx, q)
	if err != nil {
		return Stats{}, err
	}
	stats := Stats{Backlog: Backlog{Pending: c.Pending, InFlight: c.InFlight}, Succeeded: c.Succeeded, Dead: c.Dead, Cancelled: c.Cancelled}
	if !c.OldestDue.IsZero() {
		stats.OldestDue = max(0, c.Now.Sub(c.OldestDue))
	}
	return stats, nil
}

// Usage is what one tenant used on one day. It is exact through crashes and on any number of
// nodes, and is kept for two years whatever retention and [Tenant.EraseEvents] remove.
type Usage struct {
	Tenant string
	// Day is midnight, UTC. Each thing counts on the day on which it was stored.
	Day time.Time
	// Events leaves out duplicates, and those that were rolled back.
	Events int
	// Succeeded and Dead count each time that a delivery ends so, which it does again after
	// a replay. Attempts counts lines of the log, where an acknowledged pull is one.
	Succeeded, Dead, Attempts int
}

// UsageQuery selects days. Zero fields do not filter.
type UsageQuery struct {
	// Since and Until select the days that have any moment from Since, and before Until.
	Since, Until time.Time
	// After is the Next of the previous page.
	After string
	// Limit is 100 by default, and at most 1,000.
	Limit int
}

// Usage lists the tenant's usage, oldest first. Days without any are left out.
func (t *Tenant) Usage(ctx context.Context, q UsageQuery) (Page[Usage], error) {
	if t.err != nil {
		return Page[Usage]{}, t.err
	}
	return t.d.listUsage(ctx, listingOf("usage", t), store.UsageQuery{Tenant: t.id}, q)
}

// Usage lists the usage of all tenants, by day and then by tenant.
func (d *Dispatcher) Usage(ctx context.Context, q UsageQuery) (Page[Usage], error) {
	return d.listUsage(ctx, listingOf("usage", nil), store.UsageQuery{AllTenants: true}, q)
}

func (d *Dispatcher) listUsage(ctx context.Context, l listing, sq store.UsageQuery, q UsageQuery) (Page[Usage], error) {
	since, errSince := cleanTime("Since", q.Since)
	until, errUntil := cleanTime("Until", q.Until)
	limit, errLimit := cleanLimit(q.Limit)
	day, tenant, errCursor := l.position(q.After)
	if err := cmp.Or(errSince, errUntil, errLimit, errCursor); err != nil {
		return Page[Usage]{}, err
	}
	if day != "" {
		var err error
		if sq.AfterDay, err = time.Parse(time.DateOnly, day); err != nil {
			return Page[Usage]{}, errBadCursor
		}
	}
	sq.Since, sq.Until, sq.AfterTenant, sq.Limit = since.Truncate(24*time.Hour), until, tenant, limit+1
	days, err := d.store.Usage(ctx, sq)
	if err != nil {
		return Page[Usage]{}, err
	}
	usage := func(u *store.Usage) Usage {
		u.Day = u.Day.UTC()
		return Usage(*u)
	}
	return pageOf(days, limit, q.After, usage, func(u *store.Usage) string { return l.cursor(u.Day.UTC().Format(time.DateOnly), u.Tenant) }), nil
}
