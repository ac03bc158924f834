package delivery

import (
	"context"
	"strings"

	"github.com/outhook/outhook/delivery/internal/endpoint"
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
	if err := t.setSuspended(ctx, true); err != nil {
		return err
	}
	// An edit ends any pause or hold that the queue is waiting out.
	return t.d.endpoints.EditAll(ctx, t.id, func(*endpoint.Edit) error { return nil })
}

// Unsuspend ends a suspension. What died stays dead until it is recovered.
func (t *Tenant) Unsuspend(ctx context.Context) error { return t.setSuspended(ctx, false) }

func (t *Tenant) setSuspended(ctx context.Context, suspended bool) error {
	if t.err != nil {
		return t.err
	}
	_, err := t.d.store.Settings(ctx, store.SettingsRequest{Tenant: t.id, Apply: func(s store.Settings) (store.Settings, error) {
		s.Suspended = suspended
		return s, nil
	}})
	return err
}

// Suspended reports whether the tenant is suspended.
func (t *Tenant) Suspended(ctx context.Context) (bool, error) {
	if t.err != nil {
		return false, t.err
	}
	s, err := t.d.store.Settings(ctx, store.SettingsRequest{Tenant: t.id})
	return s.Suspended, err
}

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
	settings, err := t.d.store.Settings(ctx, store.SettingsRequest{Tenant: t.id})
	return e, settings, err
}
