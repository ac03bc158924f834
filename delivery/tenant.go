package delivery

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery/internal/inputcode"
	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/store"
)

// bulkSize is how many records one store call of a long job covers, so that
// enqueues and claims get their turn in between.
const bulkSize = 500

// A Tenant can see and change one tenant's data and nothing else: another
// tenant's id gives [ErrNotFound]. It is cheap to make and safe to share.
type Tenant struct {
	d  *Dispatcher
	id string
	// err is returned by every method if id cannot be a tenant's.
	err error
	// limits is nil when the application acts for itself. Edits ask limitsUnder.
	limits *Limits
	// onceKey is the idempotency key, if there is one.
	onceKey string
	// actor goes in the audit trail.
	actor string
}

// Tenant returns the tenant with this id, which needs no creating. Ids compare
// as bytes. The empty id is a tenant like any other, never "all".
func (d *Dispatcher) Tenant(id string) *Tenant {
	return &Tenant{d: d, id: id, err: checkText("Tenant", id, maxNameBytes)}
}

// ID returns the tenant's id.
func (t *Tenant) ID() string { return t.id }

// Suspend stops all of the tenant's deliveries: new ones are recorded as dead,
// and queued ones die as they fall due.
func (t *Tenant) Suspend(ctx context.Context) error {
	if err := t.setSuspended(ctx, ChangeSuspended, true); err != nil {
		return err
	}
	// The queue must not wait out a pause or a hold.
	return t.d.endpoints.Reschedule(ctx, store.EndpointQuery{Tenant: t.id})
}

// Unsuspend ends a suspension. What died stays dead until it is recovered.
func (t *Tenant) Unsuspend(ctx context.Context) error {
	return t.setSuspended(ctx, ChangeUnsuspended, false)
}

// Suspended reports whether the tenant is suspended.
func (t *Tenant) Suspended(ctx context.Context) (bool, error) {
	s, err := t.settings(ctx)
	return s.Suspended, err
}

func (t *Tenant) setSuspended(ctx context.Context, kind ChangeKind, suspended bool) error {
	return t.changeSettings(ctx, func(now time.Time, s *store.Settings, state *record.Tenant) []store.TrailEntry {
		if s.Suspended == suspended {
			return nil
		}
		s.Suspended, state.SuspendedAt = suspended, time.Time{}
		if suspended {
			state.SuspendedAt = now.UTC()
		}
		return t.trail(kind, "", record.FieldChange{Name: "Suspended", Old: strconv.FormatBool(!suspended), New: strconv.FormatBool(suspended)})
	})
}

// RevokeTokens ends every access token of the portal and the API that has been made for
// this tenant so far. Later ones work.
func (t *Tenant) RevokeTokens(ctx context.Context) error {
	return t.changeSettings(ctx, func(_ time.Time, _ *store.Settings, state *record.Tenant) []store.TrailEntry {
		state.TokensRevokedAt = queue.Later(state.TokensRevokedAt, tokenClock())
		return t.trail(ChangeTokensRevoked, "")
	})
}

// tokenClock reads the application's clock, which dates tokens, and not the store's.
func tokenClock() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

func (t *Tenant) settings(ctx context.Context) (store.Settings, error) {
	if t.err != nil {
		return store.Settings{}, t.err
	}
	return t.d.store.Settings(ctx, store.SettingsRequest{Tenant: t.id})
}

// changeSettings changes the tenant's settings, and mends a damaged record. Change returns
// what to add to the audit trail.
func (t *Tenant) changeSettings(ctx context.Context, change func(now time.Time, s *store.Settings, state *record.Tenant) []store.TrailEntry) error {
	if t.err != nil {
		return t.err
	}
	_, err := t.d.store.Settings(ctx, store.SettingsRequest{Tenant: t.id, Apply: func(now time.Time, s store.Settings) (store.Settings, []store.TrailEntry, error) {
		state := record.TenantOf(s)
		trail := change(now, &s, &state)
		s.Extra = record.Encode(state)
		return s, trail, nil
	}})
	return err
}

// TenantQuery selects tenants.
type TenantQuery struct {
	// Suspended selects only those that are suspended.
	Suspended bool
	// After is the Next of the previous page.
	After string
	// Limit is 100 by default, and at most 1,000.
	Limit int
}

// TenantSummary is a tenant and its settings.
type TenantSummary struct {
	ID string
	// Plan is empty if it has none.
	Plan      string
	Suspended bool
}

// Tenants lists, by id, the tenants that have an endpoint, a plan, a suspension or usage.
func (d *Dispatcher) Tenants(ctx context.Context, q TenantQuery) (Page[TenantSummary], error) {
	const l listing = "tenants"
	limit, errLimit := cleanLimit(q.Limit)
	last, begun, errCursor := l.position(q.After)
	if err := cmp.Or(errLimit, errCursor); err != nil {
		return Page[TenantSummary]{}, err
	}
	if begun != "" {
		last += "\x01" // no id lies between the two
	}
	tenants, err := d.store.Tenants(ctx, store.TenantQuery{Suspended: q.Suspended, From: last, Limit: limit + 1})
	if err != nil {
		return Page[TenantSummary]{}, err
	}
	summary := func(t *store.Tenant) TenantSummary {
		return TenantSummary{ID: t.ID, Plan: record.TenantOf(t.Settings).Plan, Suspended: t.Suspended}
	}
	return pageOf(tenants, limit, q.After, summary, func(t *store.Tenant) string { return l.cursor(t.ID, "1") }), nil
}

// isCustomer reports a tenant from [Tenant.WithLimits].
func (t *Tenant) isCustomer() bool { return t.limits != nil }

// lookup cleans an id that is about to be looked up. One that cannot exist
// never reaches the store, where an empty id would not filter.
func (t *Tenant) lookup(kind, id string) (string, error) {
	if t.err != nil {
		return "", t.err
	}
	if id = strings.TrimSpace(id); checkWord("", id) != nil {
		return "", notFound(kind, id)
	}
	return id, nil
}

// filter is lookup for an id that may be left empty.
func (t *Tenant) filter(kind, id string) (string, error) {
	if strings.TrimSpace(id) == "" {
		return "", t.err
	}
	return t.lookup(kind, id)
}

func (t *Tenant) key(endpointID string) store.Key { return store.Key{Tenant: t.id, ID: endpointID} }

func (t *Tenant) endpointAndSettings(ctx context.Context, id string) (*store.Endpoint, store.Settings, error) {
	e, err := t.storedEndpoint(ctx, id)
	if err != nil {
		return nil, store.Settings{}, err
	}
	settings, err := t.settings(ctx)
	return e, settings, err
}

// Once returns the tenant with an idempotency key of up to 256 bytes, such as a
// random value in a form. Its CreateEndpoint, UpdateEndpoint, RotateSecret,
// RevealEndpoint, DeleteEndpoint, Replay and Recover each act once for that key on a given endpoint
// or delivery, even if calls race on different nodes. Its other methods ignore the
// key, and an empty key turns this off.
//
// A repeat changes nothing and succeeds. It returns the endpoint as it now stands,
// or the whole count of the recovery. Its other arguments are not compared with the
// first call's. A call that was refused does not use up the key.
//
// The latest 32 keys are remembered for each endpoint, for each delivery, and for
// the tenant's creation of endpoints.
func (t *Tenant) Once(key string) *Tenant {
	once := *t
	once.onceKey = strings.TrimSpace(key)
	once.err = cmp.Or(t.err, checkText("key", once.onceKey, maxNameBytes))
	if key != "" && once.onceKey == "" {
		once.err = cmp.Or(t.err, refuse("key", inputcode.Empty, "is blank"))
	}
	return &once
}

// callKey returns what a record remembers of a call to method, or "" without a key.
func (t *Tenant) callKey(method string) string {
	if t.onceKey == "" || method == "" {
		return ""
	}
	return record.Digest(method + "\x00" + t.onceKey)
}
