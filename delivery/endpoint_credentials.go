package delivery

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/outhook/outhook/delivery/internal/endpoint"
	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/delivery/internal/inputcode"
	"github.com/outhook/outhook/delivery/internal/seal"
	"github.com/outhook/outhook/signing"
)

// applyCredentials makes the part of an update that is sealed, and the change of
// contract, which that part must suit.
func (t *Tenant) applyCredentials(e *endpoint.Edit, u EndpointUpdate) error {
	state, credentials := &e.Record.State, &e.Record.Credentials
	if e.Record.Err != nil {
		if u.URL == nil || u.Secret == nil {
			return refuse("Secret", inputcode.CredentialsUnreadable, "the stored URL and secret cannot be read; give both again")
		}
		credentials.CallbackKey = seal.NewMaterial()
	}
	oldURL := credentials.URL
	oldContract, _ := t.d.contractFor(state.Contract)
	if u.Contract != nil {
		state.Contract = strings.TrimSpace(*u.Contract)
	}
	c, err := t.d.chooseContract(state.Contract)
	if err != nil {
		return err
	}
	if err := t.d.applyDestination(credentials, u); err != nil {
		return err
	}
	if u.Secret != nil {
		err = setSecret(credentials, *u.Secret)
	} else if u.Contract != nil {
		c.adaptSecret(credentials)
	}
	if err != nil {
		return err
	}
	if err := c.checkCredentials(credentials); err != nil {
		return err
	}

	if credentials.URL != oldURL {
		e.ResetFailures()
	}
	destinationChange{
		newURL: credentials.URL != oldURL, namesContract: u.Contract != nil, byCustomer: t.limits != nil,
		wasRequired: oldURL != "" && oldContract.RequireVerification, isRequired: c.RequireVerification,
	}.applyTo(state)
	t.d.endpoints.Seal(e)
	return nil
}

// applyDestination sets where requests go, and what gets them admitted there.
func (d *Dispatcher) applyDestination(credentials *extra.Credentials, u EndpointUpdate) (err error) {
	if u.URL != nil {
		if credentials.URL, err = d.guard.CheckURL(*u.URL); err != nil {
			return refuseURL("URL", err)
		}
	}
	if u.Headers != nil {
		if credentials.Headers, err = cleanHeaders(*u.Headers); err != nil {
			return err
		}
		credentials.HeaderSpellings = updatedSpellings(*u.Headers, credentials.HeaderSpellings)
	}
	if u.OAuth2 != nil {
		if credentials.OAuth2, err = d.cleanOAuth2(*u.OAuth2, credentials.OAuth2); err != nil {
			return err
		}
	}
	if u.TLS != nil {
		credentials.TLS, err = cleanTLS(*u.TLS, credentials.TLS)
	}
	return err
}

// setSecret replaces all of an endpoint's signing secrets.
func setSecret(credentials *extra.Credentials, secret signing.Secret) error {
	credentials.Secret, credentials.GivenSecret, credentials.Retiring = strings.TrimSpace(secret.Reveal()), "", nil
	if credentials.Secret == "" && secret != "" {
		return refuse("Secret", inputcode.Empty, "is blank")
	}
	return checkSecretText("Secret", credentials.Secret, maxSecretBytes)
}

// checkSecretText is checkText without the length, which says something about a secret.
func checkSecretText(field, secret string, limit int) error {
	err := checkText(field, secret, limit)
	if bad, ok := errors.AsType[*InputError](err); ok {
		bad.Reason = fmt.Sprintf("must be one line of UTF-8; the limit is %d KiB", limit>>10)
	}
	return err
}

// checkCredentials reports a secret or a header that cannot work with the contract.
func (c *contract) checkCredentials(credentials *extra.Credentials) error {
	for _, name := range slices.Sorted(maps.Keys(credentials.Headers)) {
		if c.reserved[name] {
			return refuseValue("Headers", inputcode.HeaderReserved, name, name+" is set by the endpoint's contract")
		}
	}
	if err := c.checkAuthorization(credentials); err != nil {
		return err
	}
	switch {
	case credentials.Secret != "":
		return c.checkSecret(signing.Secret(credentials.Secret))
	case c.SecretOptional:
		return nil
	}
	return refuse("Secret", inputcode.Empty, "the endpoint's contract needs one")
}
