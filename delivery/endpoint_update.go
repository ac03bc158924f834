package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/store"
)

// UpdateEndpoint changes an endpoint. Queued deliveries go to the new URL with
// the new headers and signatures, and keep their bodies.
func (t *Tenant) UpdateEndpoint(ctx context.Context, id string, u EndpointUpdate) (Endpoint, error) {
	if u.URL != nil {
		if err := cmp.Or(t.checkURLNotBlocked(ctx, id, *u.URL), t.keepURLBlocked(ctx, id)); err != nil {
			return Endpoint{}, err
		}
	}
	return t.edit(ctx, id, endpointEdit{
		kind: ChangeUpdated, once: "update", seals: u.touchesCredentials(), apply: func(e *record.Edit) error { return t.apply(e, u) },
	})
}

// DisableEndpoint stops deliveries: new ones are recorded as dead, and queued
// ones die as they fall due. [Tenant.Recover] can send them later.
func (t *Tenant) DisableEndpoint(ctx context.Context, id string) error {
	return t.setStatus(ctx, id, ChangeDisabled, EndpointUpdate{Active: new(false)})
}

// EnableEndpoint enables an endpoint and clears its failure count, its probing and any
// hold. What is dead stays dead. It gives [ErrBlocked] for one that is blocked.
func (t *Tenant) EnableEndpoint(ctx context.Context, id string) error {
	return t.setStatus(ctx, id, ChangeEnabled, EndpointUpdate{Active: new(true)})
}

// PauseEndpoint keeps an endpoint's deliveries queued, spending no attempts. One that has
// been due for 30 days, or for the retention if that is longer, dies as expired.
func (t *Tenant) PauseEndpoint(ctx context.Context, id string) error {
	return t.setStatus(ctx, id, ChangePaused, EndpointUpdate{Paused: new(true)})
}

// ResumeEndpoint ends a pause.
func (t *Tenant) ResumeEndpoint(ctx context.Context, id string) error {
	return t.setStatus(ctx, id, ChangeResumed, EndpointUpdate{Paused: new(false)})
}

func (t *Tenant) setStatus(ctx context.Context, id string, kind ChangeKind, u EndpointUpdate) error {
	_, err := t.edit(ctx, id, endpointEdit{kind: kind, apply: func(e *record.Edit) error { return applyStatus(e, u) }})
	return err
}

// DeleteEndpoint removes an endpoint and its secrets. Its queued deliveries
// die as they fall due, and its log stays until retention removes it.
func (t *Tenant) DeleteEndpoint(ctx context.Context, id string) error {
	if err := t.keepURLBlocked(ctx, id); err != nil {
		return err
	}
	_, err := t.edit(ctx, id, endpointEdit{kind: ChangeDeleted, once: "delete", always: true, apply: deleteEndpoint})
	key := t.callKey("delete")
	if key == "" || !errors.Is(err, ErrNotFound) || checkWord("", strings.TrimSpace(id)) != nil {
		return err
	}
	// A repeat finds its key on what is left of the endpoint.
	repeat := false
	errRead := record.Update(ctx, t.d.store, store.Target{Key: t.key(strings.TrimSpace(id))}, func(_ time.Time, v *store.View, _ *store.Change) error {
		repeat = t.d.endpoints.Decode(&v.Endpoint).Setup.Calls.Has(key)
		return nil
	})
	if errRead != nil || repeat {
		return errRead
	}
	return err
}

func deleteEndpoint(e *record.Edit) error {
	e.Delete()
	return nil
}

// endpointEdit is one change to an endpoint.
type endpointEdit struct {
	// kind goes in the audit trail if any field changes, or always.
	kind   ChangeKind
	always bool
	// once names the method, if it heeds the key of [Tenant.Once].
	once string
	// seals says whether it may write secrets.
	seals bool
	apply func(*record.Edit) error
}

func (t *Tenant) edit(ctx context.Context, id string, edit endpointEdit) (Endpoint, error) {
	id, err := t.lookup("endpoint", id)
	if err == nil && edit.seals {
		err = t.d.endpoints.PrepareToSeal(ctx)
	}
	if err != nil {
		return Endpoint{}, err
	}
	key := t.callKey(edit.once)
	edited, err := t.d.endpoints.Edit(ctx, []store.Key{t.key(id)}, func(e *record.Edit) error {
		setup := &e.Record.Setup
		if setup.Calls.Has(key) {
			return nil
		}
		setup.Calls = setup.Calls.With(record.Call{Key: key})
		before := fieldsOf(e)
		if err := edit.apply(e); err != nil {
			return err
		}
		if changed := changedFields(before, fieldsOf(e)); len(changed) > 0 || edit.always {
			e.Trail = t.trail(edit.kind, e.ID, changed...)
		}
		return nil
	})
	if refusal, ok := errors.AsType[*InputError](err); ok {
		err = refusal // without the store's wrapping
	}
	if err == nil && len(edited) == 0 {
		err = notFound("endpoint", id)
	}
	if err != nil {
		return Endpoint{}, err
	}
	return t.d.endpointOf(&edited[0]), nil
}

// touchesCredentials reports whether the secret part has to be read and written. A
// new contract counts, since the secret and headers must suit it.
func (u *EndpointUpdate) touchesCredentials() bool {
	return u.URL != nil || u.Secret != nil || u.Headers != nil || u.Contract != nil || u.OAuth2 != nil || u.TLS != nil
}

// apply checks an update and makes it. Creation is an update of nothing. It may run
// on a store's writer, so a panic in the application's signer becomes an error.
func (t *Tenant) apply(e *record.Edit, u EndpointUpdate) (err error) {
	defer func() {
		if p := recover(); p != nil {
			// Its value is left out, since it may quote the secret.
			err = fmt.Errorf("a signer of the endpoint's contract panicked with a %T", p)
		}
	}()
	setup := &e.Record.Setup
	if u.IfVersion != nil && *u.IfVersion != setup.Version {
		return fmt.Errorf("endpoint %q has %w: read it again", e.ID, ErrChanged)
	}
	err = e.Versioned(func() error {
		if err := cmp.Or(t.d.applyDetails(setup, u), t.applyPace(e, u)); err != nil || !u.touchesCredentials() {
			return err
		}
		return t.applyCredentials(e, u)
	})
	if err != nil {
		return err
	}
	return applyStatus(e, u)
}

func (d *Dispatcher) applyDetails(setup *record.Setup, u EndpointUpdate) (err error) {
	if u.EventTypes != nil {
		if setup.EventTypes, err = d.cleanSubscription(*u.EventTypes, setup.EventTypes); err != nil {
			return err
		}
	}
	if u.Filter != nil {
		if setup.Filter, err = cleanFilter(*u.Filter); err != nil {
			return err
		}
	}
	if u.Metadata != nil {
		if setup.Metadata, err = cleanMetadata(*u.Metadata); err != nil {
			return err
		}
	}
	if u.Description != nil {
		setup.Description = strings.ReplaceAll(strings.TrimSpace(*u.Description), "\r\n", "\n")
		return checkText("Description", strings.NewReplacer("\n", " ", "\t", " ").Replace(setup.Description), maxTextBytes)
	}
	return nil
}

var offByOwner = record.Switch{Reason: "turned off by its owner", Cause: CauseOwner}

func applyStatus(e *record.Edit, u EndpointUpdate) error {
	if u.Paused != nil {
		e.Paused = *u.Paused
	}
	switch blocked := e.DisabledCause == CauseBlocked; {
	case u.Active == nil:
	case *u.Active && blocked:
		return errBlocked(&e.Endpoint)
	case *u.Active:
		e.SetSwitch(record.Switch{})
		e.ResetFailures()
	case blocked:
		e.Record.Setup.Beneath = cmp.Or(e.Record.Setup.Beneath, offByOwner)
	default:
		e.SetSwitch(cmp.Or(e.Switch(), offByOwner))
	}
	return nil
}
