package kv

import (
	"context"
	"time"

	"github.com/outhook/outhook/store"
)

// tally is what one write adds to the usage of each tenant.
type tally map[string]*store.Usage

func (used tally) of(tenant string) *store.Usage {
	if used[tenant] == nil {
		used[tenant] = &store.Usage{}
	}
	return used[tenant]
}

func countOutcome(u *store.Usage, s store.Status) {
	switch s {
	case store.StatusSucceeded:
		u.Succeeded++
	case store.StatusDead:
		u.Dead++
	}
}

func (t *txn) addUsage(used tally) {
	day := t.now.Truncate(24 * time.Hour)
	for tenant, added := range used {
		if *added == (store.Usage{}) {
			continue
		}
		u, found := load(t, usageKey(day, tenant), usageForm)
		if !found {
			u = store.Usage{Tenant: tenant, Day: day}
			save(t, usagesByTenant.ofTenant(tenant).time(day), &day, instant)
			t.listTenant(tenants, tenant, true)
		}
		u.Events += added.Events
		u.Succeeded += added.Succeeded
		u.Dead += added.Dead
		u.Attempts += added.Attempts
		save(t, usageKey(day, tenant), &u, usageForm)
	}
}

func (t *txn) removeUsage(day time.Time, tenant string) {
	t.delete(usageKey(day, tenant), usagesByTenant.ofTenant(tenant).time(day))
}

// Usage implements [store.Store].
func (s *Store) Usage(ctx context.Context, q store.UsageQuery) ([]store.Usage, error) {
	return read(ctx, s, func(t *txn) (found []store.Usage) {
		if q.AllTenants {
			days := daysOf(usages.key(), q).startingAt(usageKey(q.AfterDay, q.AfterTenant).past())
			return collect(t, days, q.Limit, usageForm)
		}
		days := daysOf(usagesByTenant.ofTenant(q.Tenant), q).atLeast(q.AfterDay.UnixMicro())
		if q.Tenant <= q.AfterTenant {
			days = days.above(q.AfterDay.UnixMicro())
		}
		for _, day := range collect(t, days, q.Limit, instant) {
			found = append(found, need(t, usageKey(day, q.Tenant), usageForm))
		}
		return found
	})
}

// daysOf returns the days that a query selects, among those that follow a prefix.
func daysOf(prefix key, q store.UsageQuery) span {
	days := under(prefix).atLeast(q.Since.UnixMicro())
	if q.Until.IsZero() {
		return days
	}
	return days.below(q.Until.UnixMicro())
}
