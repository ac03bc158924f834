package kv

import (
	"context"

	"github.com/outhook/outhook/store"
)

// Settings implements [store.Store].
func (s *Store) Settings(ctx context.Context, req store.SettingsRequest) (store.Settings, error) {
	if req.Apply == nil {
		return read(ctx, s, func(t *txn) store.Settings { return t.settings(req.Tenant) })
	}
	return write(ctx, s, func(t *txn) (store.Settings, error) {
		current := t.settings(req.Tenant)
		if t.err != nil {
			return current, t.err
		}
		next, entries, err := req.Apply(t.now, current)
		if err != nil {
			return next, err
		}
		t.setSettings(req.Tenant, next)
		t.addTrail(req.Tenant, entries)
		return next, nil
	})
}

func (t *txn) settings(tenant string) store.Settings {
	s, _ := load(t, settings.byTenant(tenant), settingsForm)
	return s
}

func (t *txn) setSettings(tenant string, s store.Settings) {
	t.listTenant(suspendedTenants, tenant, s.Suspended)
	t.listTenant(tenantsWithExtra, tenant, len(s.Extra) > 0)
	if !s.Suspended && len(s.Extra) == 0 {
		t.set(settings.byTenant(tenant), nil)
		return
	}
	t.listTenant(tenants, tenant, true)
	t.set(settings.byTenant(tenant), encode(t, &s, settingsForm))
}

// listTenant puts a tenant in an index, or takes it out.
func (t *txn) listTenant(index table, tenant string, listed bool) {
	var value []byte
	if listed {
		value = encode(t, &tenant, text)
	}
	t.set(index.byTenant(tenant), value)
}

// Tenants implements [store.Store]. Without a filter, it lists a tenant until it is erased.
func (s *Store) Tenants(ctx context.Context, q store.TenantQuery) ([]store.Tenant, error) {
	index := tenants
	switch {
	case q.Suspended:
		index = suspendedTenants
	case q.HasExtra:
		index = tenantsWithExtra
	}
	return read(ctx, s, func(t *txn) (found []store.Tenant) {
		for id := range each[string](t, under(index.key()).startingAt(index.byTenant(q.From)), text) {
			if len(found) >= q.Limit {
				break
			}
			if s := t.settings(id); !q.HasExtra || len(s.Extra) > 0 {
				found = append(found, store.Tenant{ID: id, Settings: s})
			}
		}
		return found
	})
}
