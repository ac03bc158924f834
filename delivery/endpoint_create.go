package delivery

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/store"
)

// CreateEndpoint registers an endpoint. It checks the URL's form, and makes no
// look-up or request.
//
// So that it can be repeated, a spec whose ID is taken returns that endpoint unchanged, if
// it has the endpoint's URL and credentials, and the settings that the endpoint has or was
// created with. Its Secret may be left out. Any other use of a taken ID gives [ErrExists],
// which names a field that differs.
func (t *Tenant) CreateEndpoint(ctx context.Context, spec EndpointSpec) (Endpoint, error) {
	id := strings.TrimSpace(spec.ID)
	if spec.ID == "" {
		id = t.d.cfg.NewID("ep_")
	}
	if err := cmp.Or(t.err, checkID("ID", id)); err != nil {
		return Endpoint{}, err
	}
	edit, err := t.draft(ctx, id, spec)
	if err != nil {
		return Endpoint{}, err
	}
	if err := t.checkURLNotBlocked(ctx, id, edit.Record.Credentials.URL); err != nil {
		return Endpoint{}, err
	}
	if err := t.d.endpoints.PrepareToSeal(ctx); err != nil {
		return Endpoint{}, err
	}
	if spec.ID == "" {
		if edit.ID, err = t.agreeOnID(ctx, id); err != nil {
			return Endpoint{}, err
		}
	}
	var stored store.Endpoint
	err = t.d.store.PutEndpoint(ctx, store.PutEndpointRequest{
		Key: edit.Key(), Count: t.isCustomer(),
		Build: func(slot store.Slot) (_ store.Endpoint, trail []store.TrailEntry, err error) {
			stored, trail, err = t.fill(slot, edit, spec)
			return stored, trail, err
		},
	})
	if err != nil {
		return Endpoint{}, err
	}
	return t.d.endpointOf(&stored), nil
}

// draft checks a spec, and returns the endpoint that it describes. That is an update of nothing.
func (t *Tenant) draft(ctx context.Context, id string, spec EndpointSpec) (edit record.Edit, err error) {
	edit.Endpoint = store.Endpoint{Tenant: t.id, ID: id}
	edit.Record.Setup = record.Setup{SigningID: record.NewSigningID(), Pull: spec.Pull}
	edit.Record.Credentials.CallbackKey = record.NewMaterial()
	if t.isCustomer() {
		if edit.Settings, err = t.settings(ctx); err != nil {
			return edit, err
		}
	}
	u := EndpointUpdate{
		URL: &spec.URL, Contract: &spec.Contract, EventTypes: &spec.EventTypes, Filter: &spec.Filter, Headers: &spec.Headers,
		MaxInFlight: &spec.MaxInFlight, RateLimit: &spec.RateLimit, Description: &spec.Description, Metadata: &spec.Metadata,
		OAuth2: &spec.OAuth2, TLS: &spec.TLS,
	}
	if spec.Secret != "" {
		u.Secret = &spec.Secret
	}
	return edit, t.apply(&edit, u)
}

// fill decides what a new endpoint's slot gets.
func (t *Tenant) fill(slot store.Slot, e record.Edit, spec EndpointSpec) (store.Endpoint, []store.TrailEntry, error) {
	setup, key := &e.Record.Setup, t.callKey("create")
	setup.Version = 0
	if spec.ID != "" {
		// An earlier endpoint with this id may have left no row to count from.
		setup.Generation, setup.CreatedAs = slot.Now.UnixMicro(), digestOfSettings(&e)
	}
	if slot.Existing != nil {
		old, deleted := t.d.endpoints.Decode(slot.Existing), !slot.Existing.DeletedAt.IsZero()
		// A generated id is taken only by a call with the same key.
		repeat := old.Setup.Calls.Has(key) || key != "" && spec.ID == ""
		switch {
		case deleted && repeat:
			return store.Endpoint{}, nil, notFound("endpoint", e.ID)
		case repeat:
			return *slot.Existing, nil, nil
		case !deleted:
			return *slot.Existing, nil, checkSameSpec(old, e, spec)
		}
		setup.Generation, setup.Reborn = max(setup.Generation, old.Setup.Generation+1), true
		setup.Version, setup.Calls = old.Setup.Version+1, old.Setup.Calls
	}
	if err := t.checkRoom(e.Settings, slot.Count); err != nil {
		return store.Endpoint{}, nil, err
	}
	e.CreatedAt, setup.Calls = slot.Now, setup.Calls.With(record.Call{Key: key})
	t.d.endpoints.Seal(&e) // for the id that was agreed on
	return e.Encode(), t.trail(ChangeCreated, e.ID, changedFields(fieldsOf(&record.Edit{}), fieldsOf(&e))...), nil
}

// checkSameSpec refuses a creation whose id is taken by a different endpoint.
func checkSameSpec(old *record.Endpoint, e record.Edit, spec EndpointSpec) error {
	if spec.Secret == "" || old.HasSecret(e.Record.Credentials.Secret) {
		e.Record.Credentials.Secret, e.Record.Credentials.Retiring = old.Credentials.Secret, old.Credentials.Retiring
	}
	e.Record.Setup.Unverified, e.Record.Setup.Beneath = old.Setup.Unverified, old.Setup.Beneath
	for _, f := range changedFields(fieldsOf(&record.Edit{Record: *old}), fieldsOf(&e)) {
		if editedSince := !f.Secret && e.Record.Setup.CreatedAs == old.Setup.CreatedAs; !editedSince {
			return fmt.Errorf("endpoint %q %w, with another %s", e.ID, ErrExists, f.Name)
		}
	}
	return nil
}

func digestOfSettings(e *record.Edit) string {
	var settings strings.Builder
	for _, f := range fieldsOf(e) {
		if f.secret == "" && f.shown != "" && f.shown != "false" {
			fmt.Fprintf(&settings, "%s=%q", f.name, f.shown)
		}
	}
	return record.Digest(settings.String())
}

// agreeOnID returns the id for a new endpoint: the one that an earlier call with the
// same key of [Tenant.Once] proposed, or else this call's.
func (t *Tenant) agreeOnID(ctx context.Context, proposed string) (id string, err error) {
	key := t.callKey("create")
	if key == "" {
		return proposed, nil
	}
	_, err = record.CreationsOf(t.id).Edit(ctx, t.d.store, func(_ time.Time, creations *record.Creations) error {
		call, _ := creations.Calls.Find(key)
		call.EndpointID = cmp.Or(call.EndpointID, proposed)
		id, creations.Calls = call.EndpointID, creations.Calls.With(call)
		return nil
	})
	return id, err
}
