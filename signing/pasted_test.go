package signing_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/signing"
)

const pastedKey = "+/8CAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8="

func startWith(secret signing.Secret) error {
	_, err := signing.Middleware(signing.Standard(), signing.MiddlewareConfig{Secrets: []signing.Secret{secret}})
	return err
}

func TestAMisPastedSecretVerifies(t *testing.T) {
	h := sign(t, signing.Standard(), message, "whsec_"+pastedKey)
	for _, pasted := range []string{
		"whsec_" + pastedKey[:43], "whsec_" + pastedKey + "=", pastedKey, "WHSEC_" + pastedKey, "whsec_whsec_" + pastedKey,
		`"whsec_` + pastedKey + `",`, "‘whsec_" + pastedKey + "’", "WEBHOOK_SECRET=whsec_" + pastedKey, "\ufeffwhsec_" + pastedKey + "\u200b",
		"whsec_" + pastedKey[:20] + " " + pastedKey[20:], "whsec_-_" + pastedKey[2:],
	} {
		secret := signing.Secret(pasted)
		require.NoError(t, startWith(secret), pasted)
		assert.NoError(t, verify(signing.Standard(), h, body, secret), pasted)
		assert.NoError(t, verify(signing.Standard(), sign(t, signing.Standard(), message, secret), body, secret), "its text is still a key")
		assert.ErrorIs(t, verify(signing.Standard(), sign(t, signing.Standard(), message, newSecret), body, secret), signing.ErrMismatch)
	}
}

func TestASecretBeyondRepairIsRefusedAtStartUp(t *testing.T) {
	for secret, cause := range map[string]string{
		"whsec_" + pastedKey[:41]: "copy it again", "whsec_" + pastedKey[:8] + "…": "copy it again", "whsec_********": "copy it again",
		publicKey: "public key", privateKey.Reveal(): "private key",
	} {
		err := startWith(signing.Secret(secret))
		require.ErrorContains(t, err, cause)
		assert.NotContains(t, err.Error(), secret[6:12])
		assert.NoError(t, startWith(signing.Secret(secret).Standard()), "the cure that the error names")
	}
	assert.NoError(t, startWith(oldSecret))
}

func FuzzAPastedSecretVerifiesOnlyWhatItsOwnKeySigned(f *testing.F) {
	for _, seed := range []string{"whsec_" + pastedKey[:43], `X="whsec_` + pastedKey + `",`, pastedKey, "whsec_…", publicKey, ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, pasted string) {
		secret := signing.Secret(pasted)
		assert.Error(t, verify(signing.Standard(), sign(t, signing.Standard(), message, signing.NewSecret()), body, secret))
		if startWith(secret) == nil {
			assert.NoError(t, verify(signing.Standard(), sign(t, signing.Standard(), message, secret), body, secret))
		}
		if key, err := signing.ParseEd25519PublicKey(pasted); err == nil {
			assert.Equal(t, key, must(signing.ParseEd25519PublicKey(signing.FormatEd25519PublicKey(key))))
		}
	})
}
