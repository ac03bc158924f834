package endpoint

import (
	"errors"
	"time"

	"github.com/outhook/outhook/delivery/internal/guard"
	"github.com/outhook/outhook/delivery/internal/seal"
	"github.com/outhook/outhook/signing"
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
