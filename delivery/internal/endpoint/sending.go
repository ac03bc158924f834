package endpoint

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"time"

	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/delivery/internal/guard"
	"github.com/outhook/outhook/delivery/internal/httpsend"
	"github.com/outhook/outhook/delivery/internal/seal"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store"
)

// Secrets returns the secrets that sign at the given time, newest first.
func (r *Record) Secrets(now time.Time) []signing.Secret {
	if r.Credentials.Secret == "" {
		return nil
	}
	secrets := []signing.Secret{signing.Secret(r.Credentials.Secret)}
	for _, old := range r.Credentials.Retiring {
		if old.Until.After(now) {
			secrets = append(secrets, signing.Secret(old.Secret))
		}
	}
	return secrets
}

// HasSecret reports whether secret is the endpoint's newest, as stored or as it was given.
func (r *Record) HasSecret(secret string) bool {
	return secret == r.Credentials.Secret || secret == r.Credentials.GivenSecret
}

// URLFor returns where a delivery goes: to its sealed callback URL if it has
// one, or else to the endpoint's URL.
func (r *Record) URLFor(deliveryID string, sealedCallback []byte) (string, error) {
	if sealedCallback == nil {
		return r.Credentials.URL, nil
	}
	key, err := seal.NewKey(r.Credentials.CallbackKey)
	if err != nil {
		return "", ErrUnreadable
	}
	callback, err := key.Open(sealedCallback, deliveryID)
	if err != nil {
		return "", errors.New("secret unreadable: the callback URL was lost with the endpoint's earlier secrets")
	}
	// The endpoint's headers are credentials for its present origin only.
	if !guard.SameOrigin(r.Credentials.URL, string(callback)) {
		return "", errors.New("the endpoint has moved to another origin than this callback URL")
	}
	return string(callback), nil
}

// TLS returns the endpoint's own settings for its connections, or the zero value.
func (r *Record) TLS() httpsend.EndpointTLS {
	t := r.Credentials.TLS
	if t == (extra.TLS{}) {
		return httpsend.EndpointTLS{}
	}
	return httpsend.EndpointTLS{Owner: r.SigningID, Certificate: t.Certificate, Key: t.Key, RootCAs: t.RootCAs}
}

const signingIDPrefix = "sid_"

// NewSigningID returns the signing id for a new endpoint.
func NewSigningID() string { return signingIDPrefix + rand.Text() }

// signingID returns the id that was stored with e. An endpoint that the first
// release created has none, and gets one derived from what is fixed for its life
// and sets it apart from all others. That derivation must never change.
func signingID(e *store.Endpoint, state extra.Endpoint) string {
	if state.SigningID != "" {
		return state.SigningID
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%d\x00%d", owner(e), state.Generation, e.CreatedAt.UnixMicro()))
	return signingIDPrefix + base32.StdEncoding.EncodeToString(sum[:])[:26]
}
