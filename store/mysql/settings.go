package mysql

import (
	"context"

	"github.com/outhook/outhook/store"
)

// lockTenants orders what changes a tenant as a whole: its settings, its number
// of endpoints and its feed positions. It is taken before any other lock, and
// the tenants must be in order.
func lockTenants(tenants ...string) []statement {
	return inserts(`INSERT INTO {db}outhook_tenants (tenant) VALUES ? ON DUPLICATE KEY UPDATE suspended = suspended`,
		column(tenants, func(tenant string) statement { return tuple(tenant) }))
}

func settingsFields(t *store.TenantSettings) []any { return []any{&t.Tenant, &t.Suspended, &t.Extra} }

// readSettings passes on the settings of those of the tenants that have any.
func readSettings(tenants []string, use func(store.TenantSettings)) []statement {
	return chunked(tenants, func(tenants []string) statement {
		return visit(stmt(`SELECT tenant, suspended, extra FROM {db}outhook_tenants WHERE tenant IN ?`, tuple(tenants...)), settingsFields, use)
	})
}

// Settings implements [store.Store].
func (s *Store) Settings(ctx context.Context, req store.SettingsRequest) (settings store.Settings, err error) {
	table, tenant, lock := `{db}outhook_tenants`, req.Tenant, lockTenants(req.Tenant)
	if req.StoreWide {
		table, tenant, lock = `{db}outhook_store`, "", nil
	}
	read := func(c *session, how string) error {
		settings = store.Settings{}
		return c.send(ctx, stmt(`SELECT suspended, extra FROM `+table+` WHERE tenant = ? `+how, tenant).into(&settings.Suspended, &settings.Extra))
	}
	if req.Apply == nil {
		err = s.call(ctx, func(c *session) error { return read(c, "") })
		return settings, err
	}
	if err := checkNames(tenant); err != nil {
		return settings, err
	}
	err = s.transact(ctx, func(c *session) (err error) {
		c.queue(c.readClock(tenant))
		c.queue(lock...)
		if err := read(c, "FOR UPDATE"); err != nil {
			return err
		}
		settings, err = req.Apply(settings)
		c.queue(stmt(`UPDATE `+table+` SET suspended = ?, extra = ? WHERE tenant = ?`, settings.Suspended, settings.Extra, tenant))
		return err
	})
	return settings, err
}

// Tenants implements [store.Remover].
func (s *Store) Tenants(ctx context.Context, q store.TenantQuery) ([]store.TenantSettings, error) {
	return list(ctx, s, stmt(`SELECT tenant, suspended, extra FROM {db}outhook_tenants WHERE tenant >= ? AND LENGTH(extra) > 0 ORDER BY tenant LIMIT ?`,
		q.From, q.Limit), settingsFields)
}

// PutEndpoint implements [store.Store].
func (s *Store) PutEndpoint(ctx context.Context, req store.PutEndpointRequest) error {
	if err := checkNames(req.Tenant, req.ID); err != nil {
		return err
	}
	return s.transact(ctx, func(c *session) error {
		var slot store.Slot
		h := holdings{}
		c.queue(lockTenants(req.Tenant)...)
		c.queue(h.lock(s, []store.Key{req.Key}, "FOR UPDATE")...)
		if req.Count {
			c.queue(stmt(`SELECT COUNT(*) FROM {db}outhook_endpoints FORCE INDEX (PRIMARY) WHERE tenant = ? AND deleted_at IS NULL`, req.Tenant).into(&slot.Count))
		}
		if err := c.send(ctx, c.readClock(req.Tenant)); err != nil {
			return err
		}
		queue := front{never, never}
		if existing := h[req.Key]; existing != nil {
			slot.Existing, queue = &existing.Endpoint, existing.stored
		}
		slot.Now = c.now
		e, err := req.Build(slot)
		c.queue(stmt(replaceEndpoints, endpointRow(&e, queue)))
		return err
	})
}
