package signing

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
)

// A signFunc signs content with a private key. A closure holds the key so that
// printing a Signer cannot reach it.
type signFunc func(ctx context.Context, content []byte) ([]byte, error)

func signWith(key crypto.Signer, hash crypto.Hash) signFunc {
	return func(ctx context.Context, content []byte) ([]byte, error) {
		// A crypto.Signer takes no context, so this is the last chance to stop.
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		signature, err := crypto.SignMessage(key, rand.Reader, content, hash)
		if err != nil {
			return nil, fmt.Errorf("signing: the private key failed: %w", err)
		}
		return signature, nil
	}
}

// publicKeyOf returns the public half of key, which must be a K.
func publicKeyOf[K crypto.PublicKey](key crypto.Signer) (K, error) {
	var want K
	if v := reflect.ValueOf(key); key == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return want, errors.New("signing: the private key is nil")
	}
	if raw, ok := key.(ed25519.PrivateKey); ok && len(raw) != ed25519.PrivateKeySize {
		return want, fmt.Errorf("signing: the Ed25519 private key has %d bytes, not %d", len(raw), ed25519.PrivateKeySize)
	}
	public := key.Public()
	got, ok := public.(K)
	if !ok {
		return want, fmt.Errorf("signing: wrong kind of private key: its public key is %T, not %T", public, want)
	}
	return got, nil
}

// secretless gives the schemes with key pairs their methods about secrets.
type secretless struct{}

func (secretless) SecretsUsed(int) int { return 0 }

// CheckSecret lets a generated secret pass, unused. It accepts no more than
// Standard does, or adding a key pair beside Standard would let in the secrets
// that Standard refuses.
func (secretless) CheckSecret(s Secret) error {
	if Standard().CheckSecret(s) != nil {
		return errors.New(`signing: this scheme signs with a private key; give no secret, or "whsec_" followed by padded base64`)
	}
	return nil
}
