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

// touchesCredentials reports whether the secret part has to be read and written. A
// new contract counts, since the secret and headers must suit it.
func (u *EndpointUpdate) touchesCredentials() bool {
	return u.URL != nil || u.Secret != nil || u.Headers != nil || u.Contract != nil
}

// apply checks an update and makes it. Creation is an update of nothing.
func (t *Tenant) apply(e *endpoint.Edit, u EndpointUpdate) error {
	if err := cmp.Or(applyDetails(&e.Record.State, u), t.applyPace(&e.Record.State, u)); err != nil {
		return err
	}
	if u.touchesCredentials() {
		if err := t.d.applyCredentials(e, u); err != nil {
			return err
		}
	}
	if u.Paused != nil {
		e.Paused = *u.Paused
	}
	if u.Active != nil && *u.Active {
		e.DisabledReason = ""
		e.ResetFailures()
	} else if u.Active != nil {
		e.DisabledReason = cmp.Or(e.DisabledReason, "turned off by its owner")
	}
	return nil
}

func applyDetails(state *extra.Endpoint, u EndpointUpdate) (err error) {
	if u.EventTypes != nil {
		if state.EventTypes, err = cleanPatterns("EventTypes", *u.EventTypes); err != nil {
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

func checkPace(maxInFlight int, rate float64) error {
	if maxInFlight < 0 || maxInFlight > maxInFlightLimit {
		return invalid("MaxInFlight", fmt.Sprintf("must be between 0 and %d", maxInFlightLimit))
	}
	if inRange := rate >= minRateLimit && rate <= maxRateLimit; rate != 0 && !inRange {
		return invalid("RateLimit", "must be 0 for none, or between one request a day and a million a second")
	}
	return nil
}

func (t *Tenant) applyPace(state *extra.Endpoint, u EndpointUpdate) (err error) {
	if u.MaxInFlight != nil {
		if state.MaxInFlight, err = t.maxInFlight(state, *u.MaxInFlight); err != nil {
			return err
		}
	}
	if u.RateLimit != nil {
		state.RateLimit, err = t.rateLimit(state, *u.RateLimit)
	}
	return err
}

func (t *Tenant) maxInFlight(state *extra.Endpoint, asked int) (int, error) {
	if err := checkPace(asked, 0); err != nil {
		return 0, err
	}
	if t.limits == nil {
		state.AppMaxInFlight = asked
		return asked, nil
	}
	ceiling := cmp.Or(state.AppMaxInFlight, t.limits.MaxInFlight, t.d.cfg.MaxInFlight)
	if asked > ceiling {
		return 0, invalid("MaxInFlight", fmt.Sprintf("the limit is %d", ceiling))
	}
	if asked == 0 && (state.AppMaxInFlight != 0 || ceiling < t.d.cfg.MaxInFlight) {
		return ceiling, nil
	}
	return asked, nil
}

func (t *Tenant) rateLimit(state *extra.Endpoint, asked float64) (float64, error) {
	if err := checkPace(0, asked); err != nil {
		return 0, err
	}
	if t.limits == nil {
		state.AppRateLimit = asked
		return asked, nil
	}
	ceiling := cmp.Or(state.AppRateLimit, t.limits.RateLimit)
	if ceiling != 0 && asked > ceiling {
		return 0, invalid("RateLimit", fmt.Sprintf("the limit is %g requests a second", ceiling))
	}
	return cmp.Or(asked, ceiling), nil
}

func (d *Dispatcher) applyCredentials(e *endpoint.Edit, u EndpointUpdate) (err error) {
	state, credentials := &e.Record.State, &e.Record.Credentials
	if e.Record.Err != nil {
		if u.URL == nil || u.Secret == nil {
			return invalid("Secret", "the stored URL and secret cannot be read; give both again")
		}
		credentials.CallbackKey = seal.NewMaterial()
	}
	if u.Contract != nil {
		state.Contract = strings.TrimSpace(*u.Contract)
	}
	c, known := d.contractFor(state.Contract)
	if !known {
		return invalid("Contract", fmt.Sprintf("%.256q is not in Config.Contracts", state.Contract))
	}
	if u.URL != nil {
		checked, err := d.guard.CheckURL(*u.URL)
		if err != nil {
			return invalid("URL", err.Error())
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
			return invalid("Secret", "is blank")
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
			return invalid("Headers", name+" is set by the endpoint's contract")
		}
	}
	if _, ok := credentials.Headers["Authorization"]; ok {
		if u, err := url.Parse(credentials.URL); err == nil && u.User != nil {
			return invalid("Headers", "Authorization cannot be combined with a user name in the URL")
		}
	}
	if credentials.Secret == "" {
		if c.SecretOptional {
			return nil
		}
		return invalid("Secret", "the endpoint's contract needs one")
	}
	// The length is not named, as it says something about the secret.
	if checkText("", credentials.Secret, maxSecretBytes) != nil {
		return invalid("Secret", "must be one line of UTF-8; the limit is 1 KiB")
	}
	return c.checkSecret(signing.Secret(credentials.Secret))
}
