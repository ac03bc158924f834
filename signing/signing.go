// Package signing signs webhooks and verifies them.
//
// A receiver needs [Middleware], a scheme and its secret. The schemes are
// [Standard] for Standard Webhooks; [HMAC], which describes most other senders'
// forms, with [Stripe], [GitHub] and others ready made; and, for key pairs,
// [NewAsymmetricVerifier] and [NewRSAVerifier]. A sender uses them as a [Signer].
//
// The package imports only the standard library.
package signing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// The ways in which a request is refused. Test for them with [errors.Is].
// Their texts never quote a secret, a key or anything from the request.
var (
	// ErrNoSecret means that the scheme needs a secret and was given none that
	// could be one. The fault is the caller's, not the request's.
	ErrNoSecret = errors.New("signing: no secret")
	// ErrMissingHeader means that a header of the scheme is absent or empty.
	ErrMissingHeader = errors.New("signing: missing header")
	// ErrMalformedHeader means that a header does not have the scheme's form.
	ErrMalformedHeader = errors.New("signing: malformed header")
	// ErrMissingField means that the body lacks a field which the scheme signs.
	ErrMissingField = errors.New("signing: missing body field")
	// ErrStaleTimestamp means that the request was signed too long ago.
	ErrStaleTimestamp = errors.New("signing: stale timestamp")
	// ErrFutureTimestamp means that the request is dated too far ahead.
	ErrFutureTimestamp = errors.New("signing: future timestamp")
	// ErrMismatch means that the request was altered, or signed with another key.
	ErrMismatch = errors.New("signing: no signature matches")
	// ErrBodyTooLarge means that the body exceeds [MiddlewareConfig.MaxBodyBytes].
	ErrBodyTooLarge = errors.New("signing: body too large")
)

var (
	errNoID        = errors.New("signing: Message.ID is empty, and the scheme sends it")
	errNoTimestamp = errors.New("signing: Message.Timestamp is unset or before 1970, and the scheme sends it")
)

// A Message is what a signature can cover.
type Message struct {
	// ID is the same on every attempt, so a receiver can drop repeats by it.
	ID string
	// Timestamp is the time of signing, not of the event.
	Timestamp time.Time
	// Body is the request's body, byte for byte.
	Body []byte
	// SigningID identifies the receiving endpoint. Only [NewAsymmetricSigner]
	// signs it, and it is never sent.
	SigningID string
}

// A Signer is the sender's half of a scheme. It must be safe for concurrent use.
//
// A dispatcher also uses these methods, if a Signer has them:
//
//	Validate() error                 // reports a misconfiguration, at start-up
//	SecretsUsed(given int) int       // how many secrets Sign uses; all, if absent
//	PublicKeys() []ed25519.PublicKey // the keys that verify its v2a signatures
type Signer interface {
	// Sign sets the scheme's headers in h, or returns an error and sets none.
	// The secrets come newest first; a scheme with room for one signature uses
	// the first. One that needs a secret returns ErrNoSecret if there is none.
	Sign(ctx context.Context, h http.Header, m Message, secrets []Secret) error

	// Headers lists every header that Sign may set.
	Headers() []string

	// CheckSecret returns an error if a secret, which is not empty, should not
	// be registered for this scheme alone. The error never quotes the secret.
	CheckSecret(Secret) error
}

// A Verifier is the receiver's half of a scheme. It must be safe for
// concurrent use. It may have a Validate method as a [Signer] may, which
// [Middleware] calls.
type Verifier interface {
	// Verify checks a request's signature and, if the scheme signs a timestamp,
	// its freshness. The Message has an ID and a Timestamp only if the signature
	// covers them. A scheme that needs a secret and has none returns ErrNoSecret
	// before it looks at the request.
	Verify(h http.Header, body []byte, cfg VerifyConfig) (Message, error)
}

// VerifyConfig says what a [Verifier] accepts.
type VerifyConfig struct {
	// Secrets are all accepted: list the old and the new one during a rotation.
	// Empty ones are skipped. Schemes with public keys need none.
	Secrets []Secret
	// Tolerance is how far a signed timestamp may lie from Now, either way.
	// Zero means 5 minutes.
	Tolerance time.Duration
	// Now is when the request arrived. The zero time means the present.
	Now time.Time
}

const defaultTolerance = 5 * time.Minute

func (c VerifyConfig) checkFresh(signed time.Time) error {
	now := c.Now
	if now.IsZero() {
		now = time.Now()
	}
	tolerance := cmp.Or(c.Tolerance, defaultTolerance)
	switch {
	case now.Sub(signed) > tolerance:
		return fmt.Errorf("%w: more than %v old", ErrStaleTimestamp, tolerance)
	case signed.Sub(now) > tolerance:
		return fmt.Errorf("%w: more than %v ahead", ErrFutureTimestamp, tolerance)
	}
	return nil
}
