package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery/internal/endpoint"
	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/delivery/internal/inputcode"
	"github.com/outhook/outhook/delivery/internal/seal"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store"
)

const (
	defaultOverlap = 24 * time.Hour
	maxOverlap     = 365 * 24 * time.Hour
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
	settings, err := t.settingsForLimits(ctx)
	if err != nil {
		return Endpoint{}, err
	}
	edit := endpoint.Edit{Endpoint: store.Endpoint{Tenant: t.id, ID: id}, Settings: settings}
	edit.Record.State.SigningID, edit.Record.Credentials.CallbackKey = endpoint.NewSigningID(), seal.NewMaterial()
	if err := t.apply(&edit, t.d.creation(spec)); err != nil {
		return Endpoint{}, err
	}
	if err := t.d.endpoints.PrepareToSeal(ctx); err != nil {
		return Endpoint{}, err
	}
	if spec.ID == "" {
		if edit.ID, err = t.agreeOnID(ctx, t.callKey("create"), id); err != nil {
			return Endpoint{}, err
		}
	}
	return t.put(ctx, edit, spec)
}

// creation returns the update that makes an empty endpoint into the spec's.
func (d *Dispatcher) creation(spec EndpointSpec) EndpointUpdate {
	if c, _ := d.contractFor(strings.TrimSpace(spec.Contract)); spec.Secret == "" && !c.SecretOptional {
		spec.Secret = signing.NewSecret()
	}
	return EndpointUpdate{
		URL: &spec.URL, Contract: &spec.Contract, EventTypes: &spec.EventTypes, Filter: &spec.Filter, Secret: &spec.Secret, Headers: &spec.Headers,
		MaxInFlight: &spec.MaxInFlight, RateLimit: &spec.RateLimit, Description: &spec.Description, Metadata: &spec.Metadata,
		OAuth2: &spec.OAuth2, TLS: &spec.TLS,
	}
}

// put stores a new endpoint, or finds that an earlier call has.
func (t *Tenant) put(ctx context.Context, edit endpoint.Edit, spec EndpointSpec) (Endpoint, error) {
	var stored store.Endpoint
	var taken bool
	err := t.d.store.PutEndpoint(ctx, store.PutEndpointRequest{
		Key:   edit.Key(),
		Count: t.limits != nil,
		Build: func(slot store.Slot) (e store.Endpoint, err error) {
			taken = slot.Existing != nil
			stored, err = t.fill(slot, edit, spec)
			return stored, err
		},
	})
	if err == nil && taken {
		err = t.expireEarlierQueue(ctx, &stored)
	}
	if err != nil {
		return Endpoint{}, err
	}
	return t.d.endpointOf(&stored), nil
}

// fill decides what a new endpoint's slot gets.
func (t *Tenant) fill(slot store.Slot, e endpoint.Edit, spec EndpointSpec) (store.Endpoint, error) {
	state, key := &e.Record.State, t.callKey("create")
	if state.Version = 0; spec.ID != "" {
		// An earlier endpoint with this id may have left no row to count from.
		state.Generation = slot.Now.UnixMicro()
	}
	if slot.Existing != nil {
		old, deleted := t.d.endpoints.Decode(slot.Existing), !slot.Existing.DeletedAt.IsZero()
		// A generated id is taken only by a call with the same key.
		repeat := old.State.Calls.Has(key) || key != "" && spec.ID == ""
		switch {
		case deleted && repeat:
			return store.Endpoint{}, notFound("endpoint", e.ID)
		case deleted:
			state.Generation = max(state.Generation, old.State.Generation+1)
			state.Version, state.Calls = old.State.Version+1, old.State.Calls
		case repeat, old.Credentials.URL == e.Record.Credentials.URL && (spec.Secret == "" || old.HasSecret(e.Record.Credentials.Secret)):
			return *slot.Existing, nil
		default:
			return store.Endpoint{}, fmt.Errorf("endpoint %q %w, with another URL or secret", e.ID, ErrExists)
		}
	}
	if err := t.checkRoom(e.Settings, slot.Count); err != nil {
		return store.Endpoint{}, err
	}
	e.CreatedAt, e.NotBefore, state.Calls = slot.Now, slot.Now, state.Calls.With(extra.Call{Key: key})
	t.d.endpoints.Seal(&e) // for the id that was agreed on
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
	return t.editOnce(ctx, "update", id, u.touchesCredentials(), func(e *endpoint.Edit) error { return t.apply(e, u) })
}

// DisableEndpoint stops deliveries: new ones are recorded as dead, and queued
// ones die as they fall due. [Tenant.Recover] can send them later.
func (t *Tenant) DisableEndpoint(ctx context.Context, id string) error {
	return t.setStatus(ctx, id, EndpointUpdate{Active: new(false)})
}

// BlockEndpoint disables an endpoint so that a customer, which is a tenant from
// [Tenant.WithLimits], cannot enable or test it. The application's own
// [Tenant.EnableEndpoint] ends the block. The reason, one line of up to 1 KiB, becomes
// [Endpoint.DisabledReason], which the customer sees.
//
// The customer can still delete the endpoint and add others. To stop all of a
// tenant's deliveries, use [Tenant.Suspend].
func (t *Tenant) BlockEndpoint(ctx context.Context, id, reason string) error {
	if reason = strings.TrimSpace(reason); reason == "" {
		return refuse("reason", inputcode.Empty, "is empty")
	}
	if err := checkText("reason", reason, maxTextBytes); err != nil {
		return err
	}
	_, err := t.edit(ctx, id, false, func(e *endpoint.Edit) error {
		e.DisabledReason, e.Record.State.BlockedFor = reason, reason
		return nil
	})
	return err
}

// EnableEndpoint enables an endpoint and clears its failure count, its probing
// and any hold. What is dead stays dead.
func (t *Tenant) EnableEndpoint(ctx context.Context, id string) error {
	return t.setStatus(ctx, id, EndpointUpdate{Active: new(true)})
}

// PauseEndpoint keeps an endpoint's deliveries queued, spending no attempts.
func (t *Tenant) PauseEndpoint(ctx context.Context, id string) error {
	return t.setStatus(ctx, id, EndpointUpdate{Paused: new(true)})
}

// ResumeEndpoint ends a pause.
func (t *Tenant) ResumeEndpoint(ctx context.Context, id string) error {
	return t.setStatus(ctx, id, EndpointUpdate{Paused: new(false)})
}

func (t *Tenant) setStatus(ctx context.Context, id string, u EndpointUpdate) error {
	_, err := t.edit(ctx, id, false, func(e *endpoint.Edit) error { return t.applyStatus(e, u) })
	return err
}

// DeleteEndpoint removes an endpoint and its secrets. Its queued deliveries
// die as they fall due, and its log stays until retention removes it.
func (t *Tenant) DeleteEndpoint(ctx context.Context, id string) error {
	id, err := t.lookup("endpoint", id)
	if err != nil {
		return err
	}
	_, err = t.editOnce(ctx, "delete", id, false, (*endpoint.Edit).Delete)
	if key := t.callKey("delete"); key != "" && errors.Is(err, ErrNotFound) {
		if calls, err := t.d.endpoints.Calls(ctx, t.key(id)); err != nil || calls.Has(key) {
			return err
		}
	}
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
// during the overlap. A scheme with room for one signature changes at once, as
// [Dispatcher.SingleSignature] says beforehand. Of secrets rotated out in quick
// succession, the last four are kept.
func (t *Tenant) RotateSecret(ctx context.Context, r RotateRequest) (Endpoint, error) {
	const overlapRange = "must be between zero and a year"
	if r.Overlap < 0 {
		return Endpoint{}, refuse("Overlap", inputcode.Negative, overlapRange)
	}
	if r.Overlap > maxOverlap {
		return Endpoint{}, overLimit("Overlap", inputcode.AboveLimit, maxOverlap.Seconds(), overlapRange)
	}
	if r.Secret == "" {
		r.Secret = signing.NewSecret()
	}
	return t.editOnce(ctx, "rotate", r.EndpointID, true, func(e *endpoint.Edit) error {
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
