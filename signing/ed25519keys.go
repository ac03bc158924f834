package signing

import (
	"bytes"
	"crypto/ed25519"
	"errors"
)

const (
	privateKeyPrefix = "whsk_"
	publicKeyPrefix  = "whpk_"
)

// FormatEd25519PrivateKey writes key as "whsk_" and the base64 of its seed and
// public key.
func FormatEd25519PrivateKey(key ed25519.PrivateKey) Secret {
	return Secret(encodeKey(privateKeyPrefix, key))
}

// ParseEd25519PrivateKey reads what [FormatEd25519PrivateKey] writes, or "whsk_"
// and the base64 of the seed alone, ignoring white space around it.
func ParseEd25519PrivateKey(text Secret) (ed25519.PrivateKey, error) {
	raw, ok := decodeKey(privateKeyPrefix, text.Reveal())
	if !ok || len(raw) != ed25519.SeedSize && len(raw) != ed25519.PrivateKeySize {
		return nil, errors.New(`signing: an Ed25519 private key must be "whsk_" followed by the base64 of 32 or 64 bytes`)
	}
	key := ed25519.NewKeyFromSeed(raw[:ed25519.SeedSize])
	if !bytes.HasPrefix(key, raw) {
		return nil, errors.New("signing: the second half of the Ed25519 private key is not the public key of its first")
	}
	return key, nil
}

// FormatEd25519PublicKey writes key as Standard Webhooks does: "whpk_" and base64.
func FormatEd25519PublicKey(key ed25519.PublicKey) string {
	return encodeKey(publicKeyPrefix, key)
}

// ParseEd25519PublicKey reads what [FormatEd25519PublicKey] writes, ignoring
// white space around it.
func ParseEd25519PublicKey(text string) (ed25519.PublicKey, error) {
	key, ok := decodeKey(publicKeyPrefix, text)
	if !ok || len(key) != ed25519.PublicKeySize {
		return nil, errors.New(`signing: an Ed25519 public key must be "whpk_" followed by the base64 of 32 bytes`)
	}
	return key, nil
}
