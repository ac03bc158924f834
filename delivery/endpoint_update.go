package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/outhook/outhook/delivery/internal/endpoint"
	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/delivery/internal/inputcode"
	"github.com/outhook/outhook/delivery/internal/seal"
	"github.com/outhook/outhook/signing"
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
	return u.URL != nil || u.Secret != nil || u.Headers != nil || u.Contract != nil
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
		return t.d.applyCredentials(e, u)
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

func (d *Dispatcher) applyCredentials(e *endpoint.Edit, u EndpointUpdate) (err error) {
	state, credentials := &e.Record.State, &e.Record.Credentials
	if e.Record.Err != nil {
		if u.URL == nil || u.Secret == nil {
			return refuse("Secret", inputcode.CredentialsUnreadable, "the stored URL and secret cannot be read; give both again")
		}
		credentials.CallbackKey = seal.NewMaterial()
	}
	if u.Contract != nil {
		state.Contract = strings.TrimSpace(*u.Contract)
	}
	c, err := d.chooseContract(state.Contract)
	if err != nil {
		return err
	}
	if u.URL != nil {
		checked, err := d.guard.CheckURL(*u.URL)
		if err != nil {
			return refuseURL("URL", err)
		}
		if checked != credentials.URL {
			credentials.URL = checked
			e.ResetFailures()
		}
	}
	if u.Headers != nil {
		if credentials.Headers, err = cleanHeaders(*u.Headers); err != nil {
			return err
		}
	}
	if u.Secret != nil {
		credentials.Secret, credentials.Retiring = strings.TrimSpace(u.Secret.Reveal()), nil
		if credentials.Secret == "" && *u.Secret != "" {
			return refuse("Secret", inputcode.Empty, "is blank")
		}
	}
	if err := c.checkCredentials(credentials); err != nil {
		return err
	}
	d.endpoints.Seal(e)
	return nil
}

// checkCredentials reports a secret or a header that cannot work with the contract.
func (c *contract) checkCredentials(credentials *extra.Credentials) error {
	for _, name := range slices.Sorted(maps.Keys(credentials.Headers)) {
		if c.reserved[name] {
			return refuseValue("Headers", inputcode.HeaderReserved, name, name+" is set by the endpoint's contract")
		}
	}
	if _, ok := credentials.Headers["Authorization"]; ok {
		if u, err := url.Parse(credentials.URL); err == nil && u.User != nil {
			return refuse("Headers", inputcode.TwoAuthorizations, "Authorization cannot be combined with a user name in the URL")
		}
	}
	if credentials.Secret == "" {
		if c.SecretOptional {
			return nil
		}
		return refuse("Secret", inputcode.Empty, "the endpoint's contract needs one")
	}
	// The length is not named, as it says something about the secret.
	if bad, ok := errors.AsType[*InputError](checkText("Secret", credentials.Secret, maxSecretBytes)); ok {
		bad.Reason = "must be one line of UTF-8; the limit is 1 KiB"
		return bad
	}
	return c.checkSecret(signing.Secret(credentials.Secret))
}
