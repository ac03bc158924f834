package record

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/outhook/outhook/signing"
)

const (
	keySize   = 32
	idSize    = 8
	minSecret = 32
)

// Key seals and opens values.
type Key struct {
	// ID is derived from the key itself, so a node that is given the wrong
	// key sees that it lacks one, instead of taking good data for corrupt.
	ID   string
	aead cipher.AEAD
}

// NewMaterial returns random input for [NewKey].
func NewMaterial() string { return rand.Text() + rand.Text() }

// NewKey derives a key from random text.
func NewKey(material string) (Key, error) {
	if len(material) < minSecret {
		return Key{}, fmt.Errorf("it has %d characters and needs at least %d; make one with `openssl rand -base64 32`", len(material), minSecret)
	}
	derived, err := hkdf.Key(sha256.New, []byte(material), nil, "outhook at rest 1", keySize+idSize)
	if err != nil {
		return Key{}, err
	}
	block, err := aes.NewCipher(derived[:keySize])
	if err != nil {
		return Key{}, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return Key{ID: hex.EncodeToString(derived[keySize:]), aead: aead}, err
}

// Seal encrypts plain so that it opens only for the same owner.
func (k Key) Seal(plain []byte, owner string) []byte {
	return k.aead.Seal(nil, nil, plain, []byte(owner))
}

// Open reverses Seal.
func (k Key) Open(sealed []byte, owner string) ([]byte, error) {
	return k.aead.Open(nil, nil, sealed, []byte(owner))
}

// Ring is a node's keys. The first seals.
type Ring []Key

// NewRing derives the keys, ignoring space around them.
func NewRing(secrets []signing.Secret) (Ring, error) {
	var ring Ring
	for i, secret := range secrets {
		key, err := NewKey(strings.TrimSpace(secret.Reveal()))
		if err != nil {
			return nil, fmt.Errorf("key %d: %w", i, err)
		}
		ring = append(ring, key)
	}
	return ring, nil
}

// Find returns the key with the given id.
func (r Ring) Find(id string) (Key, bool) {
	for _, key := range r {
		if key.ID == id {
			return key, true
		}
	}
	return Key{}, false
}
