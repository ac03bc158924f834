package signing

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"math"
	"net/http"
	"slices"
)

// The headers of endpoint verification, in the canonical form that keys an
// [http.Header]. A sender puts random text in the first. The receiver proves in
// the second that it has the endpoint's key, and so expects these webhooks.
const (
	ChallengeHeader         = "Webhook-Challenge"
	ChallengeResponseHeader = "Webhook-Challenge-Response"
)

// A Challenge is the sender's side of one endpoint verification.
type Challenge struct {
	// Text is the value of [ChallengeHeader], from [NewChallengeText].
	Text string
	// Secrets are the endpoint's live secrets. Any of them gives a "v1" answer.
	Secrets []Secret
	// SigningID and any of PublicKeys give a "v2a" answer.
	SigningID  string
	PublicKeys []ed25519.PublicKey
}

// NewChallengeText returns 32 fresh random bytes in base64.
func NewChallengeText() string {
	random := make([]byte, 32)
	rand.Read(random)
	return base64.StdEncoding.EncodeToString(random)
}

// Accepts reports whether response, the value of [ChallengeResponseHeader], is
// exactly the answer for one of c's keys.
func (c Challenge) Accepts(response string) bool {
	is := func(answer string) bool { return c.Text != "" && hmac.Equal([]byte(response), []byte(answer)) }
	return slices.ContainsFunc(c.Secrets, func(s Secret) bool { return s.usable() && is(v1Answer(s.standardKey(), c.Text)) }) ||
		slices.ContainsFunc(c.PublicKeys, func(key ed25519.PublicKey) bool { return is(v2aAnswer(key, c.SigningID, c.Text)) })
}

// AnswerChallenge verifies a request that has a [ChallengeHeader], and returns
// the value for [ChallengeResponseHeader]. Reply with that and a 2xx status, and
// do not treat the request as an event. [Middleware] does all of this.
//
// The answer is made with the key that signed the request, since the sender may
// no longer have the others, or not yet. The request's age is not checked, because
// an answer is good for nothing but its own challenge. The errors are those of v.
// A scheme other than [NewAsymmetricVerifier] needs a secret to answer with.
func AnswerChallenge(v Verifier, h http.Header, body []byte, cfg VerifyConfig) (string, error) {
	text, err := requireHeader(h, ChallengeHeader)
	if err != nil {
		return "", err
	}
	cfg.Tolerance = math.MaxInt64
	if v2a, ok := v.(v2aVerifier); ok {
		_, key, err := v2a.match(h, body, cfg)
		if err != nil {
			return "", err
		}
		return v2aAnswer(key, v2a.signingID, text), nil
	}

	secrets, err := usableSecrets(cfg.Secrets)
	if err != nil {
		return "", fmt.Errorf("%w to answer a challenge with", err)
	}
	for _, secret := range secrets {
		for _, reading := range secret.readings() {
			cfg.Secrets = []Secret{reading}
			if _, err = v.Verify(h, body, cfg); err == nil {
				return v1Answer(reading.standardKey(), text), nil
			}
		}
	}
	return "", err
}

func v1Answer(key []byte, text string) string { return answer(hmacVersion, key, text) }

func v2aAnswer(key ed25519.PublicKey, signingID, text string) string {
	return answer(v2aVersion, slices.Concat(key, []byte("."+signingID)), text)
}

// answer derives a key of its own, so that an answer can never serve as a signature.
func answer(version string, key []byte, text string) string {
	return string(appendSignature(nil, version, sha256MAC(sha256MAC(key, []byte("wev-v1")), []byte(text))))
}
