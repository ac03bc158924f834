package sqlitedb

import (
	"bytes"
	"context"
	"time"

	"github.com/outhook/outhook/store"
)

// Settings implements [store.Store].
func (s *Store) Settings(ctx context.Context, req store.SettingsRequest) (store.Settings, error) {
	if req.Apply == nil {
		return read(ctx, s, func(r *session) (store.Settings, error) { return r.settings(req) })
	}
	return write(ctx, s, func(w *session, _ time.Time) (store.Settings, error) {
		settings, err := w.settings(req)
		if err == nil {
			settings, err = req.Apply(settings)
		}
		if err != nil {
			return settings, err
		}
		if req.StoreWide {
			return settings, w.exec(`UPDATE outhook_store SET suspended = ?, extra = ?`, settings.Suspended, settings.Extra)
		}
		t, err := w.tenant(req.Tenant)
		if err != nil {
			return settings, err
		}
		w.cache.charge(t, len(settings.Extra)-len(t.settings.Extra))
		t.settings = store.Settings{Suspended: settings.Suspended, Extra: bytes.Clone(settings.Extra)}
		return settings, w.exec(`INSERT INTO outhook_tenants (tenant, suspended, extra) VALUES (?1, ?2, ?3)
			ON CONFLICT (tenant) DO UPDATE SET suspended = ?2, extra = ?3`, req.Tenant, settings.Suspended, settings.Extra)
	})
}

func (s *session) settings(req store.SettingsRequest) (settings store.Settings, err error) {
	if req.StoreWide {
		err = s.one(`SELECT suspended, extra FROM outhook_store`, nil, &settings.Suspended, &settings.Extra)
	} else {
		err = s.one(`SELECT suspended, extra FROM outhook_tenants WHERE tenant = ?`, []any{req.Tenant}, &settings.Suspended, &settings.Extra)
	}
	return settings, err
}

// Tenants implements [store.Remover].
func (s *Store) Tenants(ctx context.Context, q store.TenantQuery) ([]store.TenantSettings, error) {
	return read(ctx, s, func(r *session) ([]store.TenantSettings, error) {
		return all(r, `SELECT tenant, suspended, extra FROM outhook_tenants WHERE tenant >= ? AND length(extra) > 0 ORDER BY tenant LIMIT ?`,
			[]any{q.From, q.Limit}, func(t *store.TenantSettings) []any { return []any{&t.Tenant, &t.Suspended, &t.Extra} })
	})
}

// PutEndpoint implements [store.Store].
func (s *Store) PutEndpoint(ctx context.Context, req store.PutEndpointRequest) error {
	return s.writes.Do(ctx, func(w *session, now time.Time) error {
		row, err := w.endpoint(req.Key)
		if err != nil {
			return err
		}
		slot := store.Slot{Now: now}
		if row != nil {
			slot.Existing = new(row.Endpoint)
			slot.Existing.Extra = bytes.Clone(row.Extra)
		}
		if req.Count {
			err := w.one(`SELECT count(*) FROM outhook_endpoints WHERE tenant = ? AND deleted_at IS NULL`, []any{req.Tenant}, &slot.Count)
			if err != nil {
				return err
			}
		}
		e, err := req.Build(slot)
		if err != nil {
			return err
		}
		if row != nil {
			return w.saveEndpoint(row, &e, now)
		}
		ref, err := w.insert(`INSERT INTO outhook_endpoints (tenant, id, disabled_reason, paused, failures, created_at, deleted_at, extra)
			VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
			req.Tenant, req.ID, e.DisabledReason, e.Paused, e.Failures, e.CreatedAt.UnixMicro(), timeOrNull(e.DeletedAt), e.Extra)
		if err != nil {
			return err
		}
		err = w.exec(`INSERT INTO outhook_turns (endpoint, not_before, written_at) VALUES (?, ?, ?)`, ref, e.NotBefore.UnixMicro(), now.UnixMicro())
		if err == nil {
			row, err = w.endpoint(req.Key)
		}
		if err == nil {
			row.tenant.changed(row)
		}
		return err
	})
}
