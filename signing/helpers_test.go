package signing_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/signing"
)

// The inputs of the known answers, which Python's hmac module and OpenSSL computed.
const (
	newSecret  signing.Secret = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8="
	oldSecret  signing.Secret = "an old secret"
	privateKey signing.Secret = "whsk_ICEiIyQlJicoKSorLC0uLzAxMjM0NTY3ODk6Ozw9Pj8prLrhQbzK8LIuGpTTTQvHNh5SbQv+EsiXlLyTIpZt1w=="

	publicKey = "whpk_Kay64UG8yvCyLhqU000LxzYeUm0L/hLIl5S8kyKWbdc="
	body      = `{"txid":"0xab\u00f1", "a":"<ñ>&","n":9007199254740993,"f":1.10}`

	newV1 = "v1,a2mx8osB8g+0YsLjR2DI8X9eVDqhD75pxNONK5eXz5M="
	oldV1 = "v1,3cP3aHXf/yYZTtneM8NQQpVbvlOVW+lConpL7pjI+7U="
	v1a   = "v1a,NSdJCzZSQW0ToOuf7B1QhOo2n5KByr8Y34LAPQu6KElWY8fikFhqxJ/6gvcJaL5B95xgx5k9oLYwGdD9NWubDA=="
)

var (
	signedAt = time.UnixMilli(1782325925184).In(time.FixedZone("", 2*3600))
	message  = signing.Message{ID: "evt_1", Timestamp: signedAt, Body: []byte(body), SigningID: "ep_1"}

	// nonSecrets must never serve as keys.
	nonSecrets = []signing.Secret{"", " \r\n", "whsec_", "whsec_\n", "[redacted]"}

	edKey    = must(signing.ParseEd25519PrivateKey(privateKey))
	edPublic = must(signing.ParseEd25519PublicKey(publicKey))
	rsaKey   = sync.OnceValue(func() *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, 2048)) })
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func otherEdKey() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)) }

func sign(t testing.TB, s signing.Signer, m signing.Message, secrets ...signing.Secret) http.Header {
	t.Helper()
	h := http.Header{}
	require.NoError(t, s.Sign(t.Context(), h, m, secrets))
	return h
}

// verify checks a request that arrives at the instant when message was signed.
func verify(v signing.Verifier, h http.Header, body string, secrets ...signing.Secret) error {
	_, err := v.Verify(h, []byte(body), signing.VerifyConfig{Secrets: secrets, Now: signedAt})
	return err
}

// A scheme has both halves, and says what its signature covers.
type scheme struct {
	signing.Signer
	signing.Verifier
	header                           string // carries the signature
	signsID, signsTime, needsSecrets bool
}

func schemes() map[string]scheme {
	shared := func(s signing.HMAC, signsID, signsTime bool) scheme {
		return scheme{s, s, s.Header, signsID, signsTime, true}
	}
	return map[string]scheme{
		"Standard":     {signing.Standard(), signing.Standard(), "webhook-signature", true, true, true},
		"Stripe":       shared(signing.Stripe(), false, true),
		"Slack":        shared(signing.Slack(), false, true),
		"Probo":        shared(signing.Probo(), false, true),
		"GitHub":       shared(signing.GitHub(), false, false),
		"Shopify":      shared(signing.Shopify(), false, false),
		"Column":       shared(signing.Column(), false, false),
		"Z2Pay":        shared(signing.Z2Pay(), false, false),
		"Chaingateway": shared(signing.Chaingateway(), false, false),
		"custom":       shared(customHMAC(), true, true),
		"Asymmetric": {
			must(signing.NewAsymmetricSigner(edKey)), must(signing.NewAsymmetricVerifier(message.SigningID, edPublic)),
			"webhook-signature", true, true, false,
		},
		"RSA": {
			must(signing.NewRSASigner("x-sig", rsaKey())), must(signing.NewRSAVerifier([]string{"X-SIG"}, &rsaKey().PublicKey)),
			"x-sig", false, false, false,
		},
	}
}

// forSchemes runs test on each scheme that applies.
func forSchemes(t *testing.T, applies func(scheme) bool, test func(*testing.T, scheme)) {
	t.Helper()
	for name, s := range schemes() {
		if applies(s) {
			t.Run(name, func(t *testing.T) { test(t, s) })
		}
	}
}

func all(scheme) bool           { return true }
func withTime(s scheme) bool    { return s.signsTime }
func withID(s scheme) bool      { return s.signsID }
func withSecrets(s scheme) bool { return s.needsSecrets }
