package delivery

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/outhook/outhook/delivery/internal/inputcode"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/signing"
)

// signerTraits is what a contract's signers say of themselves, through the
// optional methods that [signing.Signer] lists.
type signerTraits struct {
	// overlaps is true if a signer goes on using a secret that was rotated out,
	// and singleSignature if one uses only the newest.
	overlaps, singleSignature bool
	publicKeys                []ed25519.PublicKey
}

func traitsOf(signers []signing.Signer) (t signerTraits) {
	for _, signer := range signers {
		used := 2
		if s, ok := signer.(interface{ SecretsUsed(given int) int }); ok {
			used = s.SecretsUsed(used)
		}
		t.overlaps, t.singleSignature = t.overlaps || used > 1, t.singleSignature || used == 1
		if s, ok := signer.(interface{ PublicKeys() []ed25519.PublicKey }); ok {
			t.publicKeys = append(t.publicKeys, s.PublicKeys()...)
		}
	}
	return t
}

// SingleSignature reports whether the named contract has a scheme with room for
// only one signature. For receivers of that scheme, [Tenant.RotateSecret] stops
// the old secret at once, so warn their owners first.
func (d *Dispatcher) SingleSignature(contract string) bool {
	c, err := d.contracts.get(contract)
	return err == nil && c.singleSignature
}

// liveSecrets returns those of an endpoint's secrets that its requests are signed with.
func (t signerTraits) liveSecrets(r *record.Endpoint, now time.Time) []signing.Secret {
	secrets := r.Secrets(now)
	if t.overlaps {
		return secrets
	}
	return secrets[:min(len(secrets), 1)]
}

// describeSigning fills in the fields of e that depend on its contract's signers.
func (t signerTraits) describeSigning(e *Endpoint) {
	if !t.overlaps {
		e.OldSecretsUntil = time.Time{}
	}
	for _, key := range t.publicKeys {
		e.PublicKeys = append(e.PublicKeys, signing.FormatEd25519PublicKey(key))
	}
}

// checkSecret accepts what any one signer accepts, so that an old scheme's
// secret stays usable when Standard Webhooks is added beside it.
func (c *contract) checkSecret(secret signing.Secret) error {
	var first error
	for _, signer := range c.Signers {
		err := signer.CheckSecret(secret)
		if err == nil {
			return nil
		}
		first = cmp.Or(first, refuse("Secret", inputcode.SecretUnusable, err.Error()))
	}
	return first
}

// adaptSecret puts a stored secret into the form that c accepts: as it was
// given, or else in the whsec_ form of the same key. So an endpoint can leave an
// older scheme for Standard Webhooks, and come back, with its receiver unchanged.
func (c *contract) adaptSecret(credentials *record.Credentials) {
	given := signing.Secret(credentials.GivenSecret)
	if given.Standard() != signing.Secret(credentials.Secret) { // the secret has changed since
		given = signing.Secret(credentials.Secret)
	}
	forms := []signing.Secret{given, given.Standard()}
	if i := slices.IndexFunc(forms, func(s signing.Secret) bool { return s != "" && c.checkSecret(s) == nil }); i >= 0 {
		credentials.Secret, credentials.GivenSecret = forms[i].Reveal(), ""
		if forms[i] != given {
			credentials.GivenSecret = given.Reveal()
		}
	}
}

// sign adds each of the contract's signatures to a request. A signer that fails, as when
// the service that holds its key is down, is the sender's fault, unless this one request
// lacks what it needs.
func (c *contract) sign(ctx context.Context, req *Request, e *record.Endpoint, storeNow time.Time) error {
	message := signing.Message{ID: headerID(req.EventID), Timestamp: req.Time, Body: req.Body, SigningID: e.SigningID}
	secrets := e.Secrets(storeNow)
	for _, signer := range c.Signers {
		err := signer.Sign(ctx, req.Header, message, secrets)
		switch noSecret := errors.Is(err, signing.ErrNoSecret); {
		case err == nil || noSecret && c.SecretOptional:
		case noSecret || errors.Is(err, signing.ErrMissingField):
			return unsendable{fmt.Errorf("signing: %w", err)}
		default:
			return SenderFault(fmt.Errorf("signing: %w", err))
		}
	}
	return nil
}
