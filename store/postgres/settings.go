package postgres

import (
	"context"

	"github.com/outhook/outhook/store"
)

// Settings implements [store.Store].
func (s *Store) Settings(ctx context.Context, req store.SettingsRequest) (settings store.Settings, err error) {
	lock := s.lockTenants(req.Tenant)
	read := stmt(`SELECT suspended, extra FROM {schema}outhook_tenants WHERE tenant = $1`, req.Tenant)
	write := stmt(`INSERT INTO {schema}outhook_tenants (tenant, suspended, extra) VALUES ($1, $2, $3)
		ON CONFLICT (tenant) DO UPDATE SET suspended = excluded.suspended, extra = excluded.extra`, req.Tenant)
	if req.StoreWide {
		lock = stmt(`SELECT FROM {schema}outhook_store FOR UPDATE`)
		read = stmt(`SELECT suspended, extra FROM {schema}outhook_store`)
		write = stmt(`UPDATE {schema}outhook_store SET suspended = $1, extra = $2`)
	}
	read = read.into(&settings.Suspended, &settings.Extra)

	err = s.withConn(ctx, func(send sender) error {
		if req.Apply == nil {
			return send(ctx, fixedPlans, read)
		}
		if err := send(ctx, begin, fixedPlans, lock, read); err != nil {
			return err
		}
		if settings, err = req.Apply(settings); err != nil {
			return err
		}
		write.args = append(write.args, settings.Suspended, settings.Extra)
		return send(ctx, write, commit)
	})
	return settings, err
}

// PutEndpoint implements [store.Store].
func (s *Store) PutEndpoint(ctx context.Context, req store.PutEndpointRequest) error {
	var slot store.Slot
	var existing []store.Endpoint
	statements := []statement{begin, fixedPlans, s.lockTenants(req.Tenant),
		collect(stmt(`SELECT `+endpointColumns+` FROM {schema}outhook_endpoints e WHERE tenant = $1 AND id = $2 FOR NO KEY UPDATE`,
			req.Tenant, req.ID), &existing, endpointFields),
		readClock(&slot.Now),
	}
	if req.Count {
		statements = append(statements, stmt(`SELECT count(*) FROM {schema}outhook_endpoints WHERE tenant = $1 AND deleted_at IS NULL`, req.Tenant).into(&slot.Count))
	}
	return s.withConn(ctx, func(send sender) error {
		if err := send(ctx, statements...); err != nil {
			return err
		}
		if len(existing) > 0 {
			slot.Existing = &existing[0]
		}
		e, err := req.Build(slot)
		if err != nil {
			return err
		}
		return send(ctx, saveEndpoints([]endpointRow{{&e, &floors{}}}), commit)
	})
}

// Tenants implements [store.Remover].
func (s *Store) Tenants(ctx context.Context, tq store.TenantQuery) ([]store.TenantSettings, error) {
	return list(ctx, s, indexOrder, stmt(`SELECT tenant, suspended, extra FROM {schema}outhook_tenants
		WHERE tenant >= $1 AND length(extra) > 0 ORDER BY tenant LIMIT $2`, tq.From, tq.Limit),
		func(t *store.TenantSettings) []any { return []any{&t.Tenant, &t.Suspended, &t.Extra} })
}
