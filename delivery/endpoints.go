package delivery

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery/internal/endpoint"
	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/delivery/internal/seal"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store"
)

const (
	defaultMaxEndpoints = 50
	defaultOverlap      = 24 * time.Hour
	maxOverlap          = 365 * 24 * time.Hour
	// maxRetiring bounds the signature header when rotations come in a rush.
	maxRetiring = 4
)

// CreateEndpoint registers an endpoint. It checks the URL's form, and makes no
// look-up or request.
//
// So that an import can run twice, a spec whose ID, URL and Secret (if it has
// one) match an existing endpoint returns that endpoint unchanged. Any other
// use of a taken ID gives [ErrExists].
func (t *Tenant) CreateEndpoint(ctx context.Context, spec EndpointSpec) (Endpoint, error) {
	id := strings.TrimSpace(spec.ID)
	if spec.ID == "" {
		id = t.d.cfg.NewID("ep_")
	}
	if err := cmp.Or(t.err, checkID("ID", id)); err != nil {
		return Endpoint{}, err
	}
	edit := endpoint.Edit{Endpoint: store.Endpoint{Tenant: t.id, ID: id}}
	edit.Record.Credentials.CallbackKey = seal.NewMaterial()
	secret := spec.Secret
	if c, _ := t.d.contractFor(strings.TrimSpace(spec.Contract)); secret == "" && !c.SecretOptional {
		secret = signing.NewSecret()
	}
	err := t.apply(&edit, EndpointUpdate{
		URL: &spec.URL, Contract: &spec.Contract, EventTypes: &spec.EventTypes, Secret: &secret, Headers: &spec.Headers,
		MaxInFlight: &spec.MaxInFlight, RateLimit: &spec.RateLimit, Description: &spec.Description, Metadata: &spec.Metadata,
	})
	if err != nil {
		return Endpoint{}, err
	}
	if err := t.d.endpoints.PrepareToSeal(ctx); err != nil {
		return Endpoint{}, err
	}

	var stored store.Endpoint
	err = t.d.store.PutEndpoint(ctx, store.PutEndpointRequest{
		Key:   t.key(id),
		Count: t.limits != nil,
		Build: func(slot store.Slot) (e store.Endpoint, err error) {
			stored, err = t.fill(slot, edit, spec)
			return stored, err
		},
	})
	if err != nil {
		return Endpoint{}, err
	}
	return t.d.endpointOf(&stored), nil
}

// fill decides what a new endpoint's slot gets.
func (t *Tenant) fill(slot store.Slot, e endpoint.Edit, spec EndpointSpec) (store.Endpoint, error) {
	if spec.ID != "" {
		// An earlier endpoint with this id may have left no row to count from.
		e.Record.State.Generation = slot.Now.UnixMicro()
	}
	if slot.Existing != nil {
		old := t.d.endpoints.Decode(slot.Existing)
		switch {
		case !slot.Existing.DeletedAt.IsZero():
			e.Record.State.Generation = max(e.Record.State.Generation, old.State.Generation+1)
		case old.Credentials.URL == e.Record.Credentials.URL && (spec.Secret == "" || old.Credentials.Secret == e.Record.Credentials.Secret):
			return *slot.Existing, nil
		default:
			return store.Endpoint{}, fmt.Errorf("endpoint %q %w, with another URL or secret", e.ID, ErrExists)
		}
	}
	if t.limits != nil {
		if limit := cmp.Or(t.limits.MaxEndpoints, defaultMaxEndpoints); slot.Count >= limit {
			return store.Endpoint{}, fmt.Errorf("%w: the limit is %d", ErrTooManyEndpoints, limit)
		}
	}
	e.CreatedAt, e.NotBefore = slot.Now, slot.Now
	return e.Encode(), nil
}

// Endpoint returns one endpoint.
func (t *Tenant) Endpoint(ctx context.Context, id string) (Endpoint, error) {
	e, err := t.storedEndpoint(ctx, id)
	if err != nil {
		return Endpoint{}, err
	}
	return t.d.endpointOf(e), nil
}

func (t *Tenant) storedEndpoint(ctx context.Context, id string) (*store.Endpoint, error) {
	id, err := t.lookup("endpoint", id)
	if err != nil {
		return nil, err
	}
	found, err := t.d.store.Endpoints(ctx, store.EndpointQuery{Tenant: t.id, ID: id, Limit: 1})
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, notFound("endpoint", id)
	}
	return &found[0], nil
}

// UpdateEndpoint changes an endpoint. Queued deliveries go to the new URL with
// the new headers and signatures, and keep their bodies.
func (t *Tenant) UpdateEndpoint(ctx context.Context, id string, u EndpointUpdate) (Endpoint, error) {
	return t.edit(ctx, id, u.touchesCredentials(), func(e *endpoint.Edit) error { return t.apply(e, u) })
}

// DisableEndpoint stops deliveries: new ones are recorded as dead, and queued
// ones die as they fall due. [Tenant.Recover] can send them later.
func (t *Tenant) DisableEndpoint(ctx context.Context, id string) error {
	_, err := t.UpdateEndpoint(ctx, id, EndpointUpdate{Active: new(false)})
	return err
}

// EnableEndpoint enables an endpoint and clears its failure count, its probing
// and any hold. What is dead stays dead.
func (t *Tenant) EnableEndpoint(ctx context.Context, id string) error {
	_, err := t.UpdateEndpoint(ctx, id, EndpointUpdate{Active: new(true)})
	return err
}

// PauseEndpoint keeps an endpoint's deliveries queued, spending no attempts.
func (t *Tenant) PauseEndpoint(ctx context.Context, id string) error {
	_, err := t.UpdateEndpoint(ctx, id, EndpointUpdate{Paused: new(true)})
	return err
}

// ResumeEndpoint ends a pause.
func (t *Tenant) ResumeEndpoint(ctx context.Context, id string) error {
	_, err := t.UpdateEndpoint(ctx, id, EndpointUpdate{Paused: new(false)})
	return err
}

// DeleteEndpoint removes an endpoint and its secrets. Its queued deliveries
// die as they fall due, and its log stays until retention removes it.
func (t *Tenant) DeleteEndpoint(ctx context.Context, id string) error {
	_, err := t.edit(ctx, id, false, (*endpoint.Edit).Delete)
	return err
}

// RotateRequest says how to replace an endpoint's secret.
type RotateRequest struct {
	EndpointID string
	// Secret is generated if empty.
	Secret signing.Secret
	// Overlap is how long the old secret goes on signing: 24 hours by default.
	Overlap time.Duration
}

// RotateSecret gives an endpoint a new secret, and signs with the old one too
// during the overlap. A scheme with room for one signature changes at once. Of
// secrets rotated out in quick succession, the last four are kept.
func (t *Tenant) RotateSecret(ctx context.Context, r RotateRequest) (Endpoint, error) {
	if r.Overlap < 0 || r.Overlap > maxOverlap {
		return Endpoint{}, invalid("Overlap", "must be between zero and a year")
	}
	if r.Secret == "" {
		r.Secret = signing.NewSecret()
	}
	return t.edit(ctx, r.EndpointID, true, func(e *endpoint.Edit) error {
		old := e.Record.Credentials
		if err := t.apply(e, EndpointUpdate{Secret: &r.Secret}); err != nil {
			return err
		}
		credentials := &e.Record.Credentials
		leaving := extra.Retiring{Secret: old.Secret, Until: e.Now.Add(cmp.Or(r.Overlap, defaultOverlap)).UTC()}
		for _, s := range append([]extra.Retiring{leaving}, old.Retiring...) {
			if s.Secret != "" && s.Secret != credentials.Secret && s.Until.After(e.Now) && len(credentials.Retiring) < maxRetiring {
				credentials.Retiring = append(credentials.Retiring, s)
			}
		}
		t.d.endpoints.Seal(e)
		return nil
	})
}
