package signing

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

const (
	v1aVersion = "v1a,"
	v2aVersion = "v2a,"

	// Checking a signature is costly, so a stranger must not choose how many there are.
	maxEd25519Signatures = 8
)

// NewAsymmetricSigner returns the asymmetric scheme of Standard Webhooks. It
// adds a "v2a" signature for each of up to 8 keys, and ignores secrets. It uses
// the headers of [Standard], and can share a request with it.
//
// The signature covers [Message.SigningID], so one key can serve every
// endpoint: a request for one of them does not verify at another.
//
// A key is an [ed25519.PrivateKey] or any other [crypto.Signer] for one, such
// as a KMS client. That interface takes no context, so a remote signer must
// have a timeout of its own.
func NewAsymmetricSigner(keys ...crypto.Signer) (Signer, error) {
	if len(keys) == 0 || len(keys) > maxEd25519Signatures {
		return nil, fmt.Errorf("signing: Ed25519 needs from 1 to %d private keys, not %d", maxEd25519Signatures, len(keys))
	}
	var s v2aSigner
	for _, key := range keys {
		public, err := publicKeyOf[ed25519.PublicKey](key)
		if err != nil {
			return nil, err
		}
		s.private = append(s.private, signWith(key, 0))
		s.public = append(s.public, public)
	}
	return s, nil
}

// NewAsymmetricVerifier returns the other half of [NewAsymmetricSigner], for
// the endpoint with the given signing id. It accepts a signature by any of the
// keys, in a request that has at most 8.
func NewAsymmetricVerifier(signingID string, keys ...ed25519.PublicKey) (Verifier, error) {
	signingID = strings.TrimSpace(signingID)
	if err := errors.Join(checkSigningID(signingID), checkPublicKeys(keys)); err != nil {
		return nil, err
	}
	return v2aVerifier{signingID, slices.Clone(keys)}, nil
}

// NewEd25519Verifier verifies the older "v1a" signatures of other senders, by any
// of the keys, in a request that has at most 8. They do not cover the endpoint:
// if the sender has one key for many, a request that was made for another
// customer verifies too. Prefer [NewAsymmetricVerifier] where the sender has "v2a".
func NewEd25519Verifier(keys ...ed25519.PublicKey) (Verifier, error) {
	if err := checkPublicKeys(keys); err != nil {
		return nil, err
	}
	return v1aVerifier{slices.Clone(keys)}, nil
}

func checkSigningID(id string) error {
	switch {
	case id == "":
		return errors.New("signing: the signing id is empty, and v2a signs it")
	case strings.Contains(id, "."):
		return errors.New("signing: the signing id contains a full stop, which separates the parts of a signature")
	}
	return nil
}

func checkPublicKeys(keys []ed25519.PublicKey) error {
	if len(keys) == 0 {
		return errors.New("signing: Ed25519 needs a public key")
	}
	for _, key := range keys {
		if len(key) != ed25519.PublicKeySize {
			return fmt.Errorf("signing: the Ed25519 public key has %d bytes, not %d", len(key), ed25519.PublicKeySize)
		}
	}
	return nil
}

// v2aDigest is what v2a signs, with plain Ed25519.
func v2aDigest(signingID string, head, body []byte) []byte {
	digest := sha256.New()
	digest.Write([]byte(signingID + "."))
	digest.Write(head)
	digest.Write(body)
	return digest.Sum(nil)
}

type v2aSigner struct {
	secretless
	private []signFunc
	public  []ed25519.PublicKey
}

func (v2aSigner) Headers() []string { return Standard().Headers() }

func (s v2aSigner) Sign(ctx context.Context, h http.Header, m Message, _ []Secret) error {
	st, err := newStamp(m)
	if err := errors.Join(err, checkSigningID(m.SigningID)); err != nil {
		return err
	}
	digest := v2aDigest(m.SigningID, st.head(), m.Body)
	var signatures []byte
	for _, sign := range s.private {
		signature, err := sign(ctx, digest)
		if err != nil {
			return err
		}
		signatures = appendSignature(signatures, v2aVersion, signature)
	}
	st.write(h, standardNames, string(signatures))
	return nil
}

func (s v2aSigner) PublicKeys() []ed25519.PublicKey { return slices.Clone(s.public) }

type v1aVerifier struct{ keys []ed25519.PublicKey }

func (v v1aVerifier) Verify(h http.Header, body []byte, cfg VerifyConfig) (Message, error) {
	r, err := standardNames.read(h, body, v1aVersion, cfg)
	if err != nil {
		return Message{}, err
	}
	if _, err := r.signedBy(v.keys, slices.Concat(r.head, body)); err != nil {
		return Message{}, err
	}
	return r.message, nil
}

type v2aVerifier struct {
	signingID string
	keys      []ed25519.PublicKey
}

func (v v2aVerifier) Verify(h http.Header, body []byte, cfg VerifyConfig) (Message, error) {
	m, _, err := v.match(h, body, cfg)
	return m, err
}

// match verifies a request, and also returns the key that signed it.
func (v v2aVerifier) match(h http.Header, body []byte, cfg VerifyConfig) (Message, ed25519.PublicKey, error) {
	r, err := standardNames.read(h, body, v2aVersion, cfg)
	if err != nil {
		return Message{}, nil, err
	}
	key, err := r.signedBy(v.keys, v2aDigest(v.signingID, r.head, body))
	if err != nil {
		return Message{}, nil, err
	}
	return r.message, key, nil
}

// signedBy returns the first of keys that made one of r's signatures over content.
func (r standardRequest) signedBy(keys []ed25519.PublicKey, content []byte) (ed25519.PublicKey, error) {
	if len(r.signatures) > maxEd25519Signatures {
		return nil, fmt.Errorf("%w: %s has more than %d Ed25519 signatures", ErrMalformedHeader, standardNames.signature, maxEd25519Signatures)
	}
	for _, key := range keys {
		for _, signature := range r.signatures {
			if ed25519.Verify(key, content, signature) {
				return key, nil
			}
		}
	}
	return nil, ErrMismatch
}
