package delivery

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery/internal/endpoint"
	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/store"
)

// Plan gives a tenant rules of its own, whatever contracts its endpoints use. A
// zero field changes nothing. See [Config.Plans] and [Tenant.SetPlan].
type Plan struct {
	// Retry replaces the contract's. Start from [retrypolicy.Default].
	Retry retrypolicy.Policy
	// Disable replaces the contract's. If neither has one, the default rule
	// follows the plan's retries.
	Disable DisableRule
	// Limits replace those given to [Tenant.WithLimits], field by field. The cap and
	// the rate also hold back the tenant's existing endpoints, except those on which
	// the application has set its own.
	Limits Limits
	// Retention shortens [Config.Retention]. The store must be a [store.Remover].
	Retention time.Duration
}

func (p Plan) validate(cfg *Config, s Store) error {
	if !p.Retry.IsZero() {
		if err := validateRetry(p.Retry); err != nil {
			return err
		}
	}
	if err := p.Limits.Validate(); err != nil {
		return fmt.Errorf("its Limits cannot work: %w", err)
	}
	_, removes := s.(store.Remover)
	switch forEver := cfg.Retention == KeepForever; {
	case p.Retention < 0 && p.Retention != KeepForever:
		return errors.New("its Retention is negative")
	case !forEver && (p.Retention > cfg.Retention || p.Retention == KeepForever):
		return fmt.Errorf("its Retention is longer than Config.Retention, which is %v", cfg.Retention)
	case p.shortensRetention(cfg) && !removes:
		return fmt.Errorf("its Retention needs a store that implements store.Remover: %w", errors.ErrUnsupported)
	}
	return p.Disable.validate()
}

func (p Plan) shortensRetention(cfg *Config) bool {
	return p.Retention > 0 && p.Retention != cfg.Retention
}

// SetPlan puts the tenant on one of [Config.Plans], or on none if name is empty. It
// applies at once, also to deliveries that are queued and to history that is stored.
func (t *Tenant) SetPlan(ctx context.Context, name string) error {
	if t.err != nil {
		return t.err
	}
	name = strings.TrimSpace(name)
	if _, known := t.d.cfg.Plans[name]; !known && name != "" {
		return invalid("Plan", fmt.Sprintf("%.256q is not in Config.Plans, which has %q", name, slices.Sorted(maps.Keys(t.d.cfg.Plans))))
	}
	_, err := t.d.store.Settings(ctx, store.SettingsRequest{Tenant: t.id, Apply: func(s store.Settings) (store.Settings, error) {
		settings, _ := extra.Decode[extra.Tenant](s.Extra) // this mends a damaged record
		settings.Plan = name
		s.Extra = extra.Encode(s.Extra, settings)
		return s, nil
	}})
	if err != nil {
		return err
	}
	// An edit ends any wait that the earlier plan's limits imposed.
	return t.d.endpoints.EditAll(ctx, t.id, func(*endpoint.Edit) error { return nil })
}

// Plan returns the name of the tenant's plan, or "" if it has none.
func (t *Tenant) Plan(ctx context.Context) (string, error) {
	if t.err != nil {
		return "", t.err
	}
	s, err := t.d.store.Settings(ctx, store.SettingsRequest{Tenant: t.id})
	return planName(s), err
}

func planName(s store.Settings) string {
	settings, _ := extra.Decode[extra.Tenant](s.Extra) // a damaged record names none
	return settings.Plan
}
