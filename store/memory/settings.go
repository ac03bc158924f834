package memory

import (
	"context"
	"maps"
	"slices"

	"github.com/outhook/outhook/store"
)

// Settings implements [store.Store].
func (s *Store) Settings(ctx context.Context, req store.SettingsRequest) (store.Settings, error) {
	if err := s.lock(ctx); err != nil {
		return store.Settings{}, err
	}
	defer s.mu.Unlock()

	current := s.settings
	if !req.StoreWide {
		current = s.tenant(req.Tenant).settings
	}
	if req.Apply == nil {
		return copySettings(current), nil
	}
	next, err := req.Apply(copySettings(current))
	if err != nil {
		return store.Settings{}, err
	}
	if req.StoreWide {
		s.settings = copySettings(next)
	} else {
		s.ensureTenant(req.Tenant).settings = copySettings(next)
	}
	return next, nil
}

// Tenants implements [store.Remover].
func (s *Store) Tenants(ctx context.Context, q store.TenantQuery) ([]store.TenantSettings, error) {
	if err := s.lock(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()

	var page []store.TenantSettings
	for _, id := range slices.Sorted(maps.Keys(s.tenants)) {
		if settings := s.tenants[id].settings; id >= q.From && len(settings.Extra) > 0 && len(page) < q.Limit {
			page = append(page, store.TenantSettings{Tenant: id, Settings: copySettings(settings)})
		}
	}
	return page, nil
}
