package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/outhook/outhook/delivery/internal/endpoint"
	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/store"
)

// edit changes one endpoint. Seals says whether it may write secrets.
func (t *Tenant) edit(ctx context.Context, id string, seals bool, edit func(*endpoint.Edit) error) (Endpoint, error) {
	id, err := t.lookup("endpoint", id)
	if err == nil && seals {
		err = t.d.endpoints.PrepareToSeal(ctx)
	}
	if err != nil {
		return Endpoint{}, err
	}
	edited, err := t.d.endpoints.Edit(ctx, []store.Key{t.key(id)}, edit)
	if err != nil {
		if refusal, ok := errors.AsType[*InputError](err); ok {
			err = refusal // without the store's wrapping
		}
		return Endpoint{}, err
	}
	if len(edited) == 0 {
		return Endpoint{}, notFound("endpoint", id)
	}
	return t.d.endpointOf(&edited[0]), nil
}

// editOnce is edit for a method that heeds the key of [Tenant.Once].
func (t *Tenant) editOnce(ctx context.Context, method, id string, seals bool, edit func(*endpoint.Edit) error) (Endpoint, error) {
	key := t.callKey(method)
	return t.edit(ctx, id, seals, func(e *endpoint.Edit) error {
		state := &e.Record.State
		if state.Calls.Has(key) {
			return nil
		}
		state.Calls = state.Calls.With(extra.Call{Key: key})
		return edit(e)
	})
}

// touchesCredentials reports whether the secret part has to be read and written. A
// new contract counts, since the secret and headers must suit it.
func (u *EndpointUpdate) touchesCredentials() bool {
	return u.URL != nil || u.Secret != nil || u.Headers != nil || u.Contract != nil || u.OAuth2 != nil || u.TLS != nil
}

// apply checks an update and makes it. Creation is an update of nothing. It may run
// on a store's writer, so a panic in the application's signer becomes an error.
func (t *Tenant) apply(e *endpoint.Edit, u EndpointUpdate) (err error) {
	defer func() {
		if p := recover(); p != nil {
			// Its value is left out, since it may quote the secret.
			err = fmt.Errorf("a signer of the endpoint's contract panicked with a %T", p)
		}
	}()
	state := &e.Record.State
	if u.IfVersion != nil && *u.IfVersion != state.Version {
		return fmt.Errorf("endpoint %q has %w: read it again", e.ID, ErrChanged)
	}
	err = e.Versioned(func() error {
		if err := cmp.Or(t.d.applyDetails(state, u), t.applyPace(e, u)); err != nil || !u.touchesCredentials() {
			return err
		}
		return t.applyCredentials(e, u)
	})
	if err != nil {
		return err
	}
	return t.applyStatus(e, u)
}

func (t *Tenant) applyStatus(e *endpoint.Edit, u EndpointUpdate) error {
	if u.Paused != nil {
		e.Paused = *u.Paused
	}
	if u.Active != nil && *u.Active {
		if err := t.checkNotBlocked(&e.Endpoint, &e.Record); err != nil {
			return err
		}
		e.DisabledReason, e.Record.State.BlockedFor = "", ""
		e.ResetFailures()
	} else if u.Active != nil {
		e.DisabledReason = cmp.Or(e.DisabledReason, "turned off by its owner")
	}
	return nil
}

// checkNotBlocked refuses a customer the use of a blocked endpoint.
func (t *Tenant) checkNotBlocked(e *store.Endpoint, r *endpoint.Record) error {
	if t.limits != nil && r.Blocked(e) {
		return fmt.Errorf("endpoint %q is %w: %s", e.ID, ErrBlocked, e.DisabledReason)
	}
	return nil
}

func (d *Dispatcher) applyDetails(state *extra.Endpoint, u EndpointUpdate) (err error) {
	if u.EventTypes != nil {
		if state.EventTypes, err = d.cleanSubscription(*u.EventTypes, state.EventTypes); err != nil {
			return err
		}
	}
	if u.Filter != nil {
		if state.Filter, err = cleanFilter(*u.Filter); err != nil {
			return err
		}
	}
	if u.Metadata != nil {
		if state.Metadata, err = cleanMetadata(*u.Metadata); err != nil {
			return err
		}
	}
	if u.Description != nil {
		state.Description = strings.TrimSpace(*u.Description)
		return checkText("Description", state.Description, maxTextBytes)
	}
	return nil
}
