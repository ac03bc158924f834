package signing_test

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/signing"
)

// OpenSSL made this key, and with it this signature of body.
const (
	opensslKey       = "MIIBIjANBgkqhkiG9w0BAQEFAAOCAQ8AMIIBCgKCAQEAz6JEbxvsmMlpFmoDdN7Ywupggut4Qr6mASFGm3FB1Q/+O1TTS4RtwrornjUErf8LIYT8aOv73SjAoOez6LPZY+tDQhkgxekRTg5bY9Y4Qsvug7BB3hPi8nxwBFZ/8bRN4YUlXZ0bvXoz09yYm+7dlmV0Q7MYAaz0+EmIBfcDtsPym9fDESVqA6wjHu4VrnSTiHiip1etIgAfHd+4AJPnfJsN6ysRyvYZf26rzoJUE7QVwFnHwJBfKmnQcpKcqz1cXfce6xYx45lfpYGPwwAQELLtqS6ybDBfi4721jax0d+oZ3HthV7x0Lk/mSIywcD7ppHP6GGXNoaQjWxYctoRCQIDAQAB"
	opensslSignature = "Zfc0I4KbBeypQRvGxlICsXa0BccXIjv7Z8O+Tw5xHFoV4dcMG1YptOB1BHtwv7j6gt3uc8aLklH3PJ+lrAullk0lzZCvVO2amkXB1elXoN8kjyyUvUSR1Yjlx+Oni0ja6qkDJkJzNxWo871GzntQKXPMOyUrB56X2TgwtjzCNavco7UidTLUTk1g5+sP66h8Ln7w4kHJ+0c+wQJ+rJMyKR8rmU2TrXJfcZ/A+j8+aXeIkGxsOtm1TwMT4fCFFbB8Inm63ZO3UvGdkMA7Mh3HJjK5CgQSA02MB8YA/ae0BAprzftvdKaSGTrlZMbmaz3EWNeieAN8lnRgN4oVdB6ThQ=="
)

// A remoteKey offers nothing but crypto.Signer, as a KMS client does.
type remoteKey struct {
	crypto.Signer
	err error
}

func (k remoteKey) Sign(random io.Reader, digest []byte, opts crypto.SignerOpts) ([]byte, error) {
	if k.err != nil {
		return nil, k.err
	}
	return k.Signer.Sign(random, digest, opts)
}

func TestV1aVerifiesWhatOpenSSLSigned(t *testing.T) {
	otherPublic := otherEdKey().Public().(ed25519.PublicKey)
	v := must(signing.NewEd25519Verifier(otherPublic, edPublic))
	assert.NoError(t, verify(v, standardHeader(newV1+" "+v1a), body))
	assertOnly(t, signing.ErrMismatch, verify(v, standardHeader(v1a), body+" "))
	assertOnly(t, signing.ErrMismatch, verify(must(signing.NewEd25519Verifier(otherPublic)), standardHeader(v1a), body))
	_, err := v.Verify(standardHeader(v1a), message.Body, signing.VerifyConfig{Now: signedAt.Add(time.Hour)})
	assertOnly(t, signing.ErrStaleTimestamp, err)
}

func TestV2aSignsWithARemoteKey(t *testing.T) {
	assert.Equal(t, sign(t, schemes()["Asymmetric"], message), sign(t, must(signing.NewAsymmetricSigner(remoteKey{Signer: edKey})), message))
}

func TestV2aAndStandardShareAHeaderInEitherOrder(t *testing.T) {
	ed := schemes()["Asymmetric"]
	v2a := sign(t, ed, message).Get("webhook-signature")
	for want, signers := range map[string][]signing.Signer{
		newV1 + " " + v2a: {signing.Standard(), ed},
		v2a + " " + newV1: {ed, signing.Standard()},
	} {
		h := http.Header{}
		for _, s := range signers {
			require.NoError(t, s.Sign(t.Context(), h, message, []signing.Secret{newSecret}))
		}
		assert.Equal(t, standardHeader(want), h)
		assert.NoError(t, verify(signing.Standard(), h, body, newSecret))
		assert.NoError(t, verify(ed, h, body))
	}
}

func TestV2aKeysRotateOnEitherSide(t *testing.T) {
	otherPublic := otherEdKey().Public().(ed25519.PublicKey)
	trusting := func(keys ...ed25519.PublicKey) signing.Verifier {
		return must(signing.NewAsymmetricVerifier(message.SigningID, keys...))
	}
	one, both := sign(t, schemes()["Asymmetric"], message), sign(t, must(signing.NewAsymmetricSigner(otherEdKey(), edKey)), message)
	assert.NoError(t, verify(trusting(edPublic), both, body))
	assert.NoError(t, verify(trusting(otherPublic), both, body))
	assert.NoError(t, verify(trusting(otherPublic, edPublic), one, body))
	assertOnly(t, signing.ErrMismatch, verify(trusting(otherPublic), one, body))
}

func TestEd25519ChecksAtMostEightSignatures(t *testing.T) {
	v := must(signing.NewEd25519Verifier(edPublic))
	assert.NoError(t, verify(v, standardHeader(slices.Repeat([]string{v1a}, 8)...), body))
	assertOnly(t, signing.ErrMalformedHeader, verify(v, standardHeader(slices.Repeat([]string{v1a}, 9)...), body))
}

func TestEd25519KeysSurviveBeingWrittenAndPasted(t *testing.T) {
	assert.Equal(t, privateKey, signing.FormatEd25519PrivateKey(must(signing.ParseEd25519PrivateKey(privateKey+"\n"))))
	assert.Equal(t, publicKey, signing.FormatEd25519PublicKey(must(signing.ParseEd25519PublicKey(" "+publicKey+"\r\n"))))
}

func TestRSAVerifiesWhatOpenSSLSigned(t *testing.T) {
	key := must(x509.ParsePKIXPublicKey(must(base64.StdEncoding.DecodeString(opensslKey)))).(*rsa.PublicKey)
	h := http.Header{"X-Sig": {opensslSignature}}
	assert.NoError(t, verify(must(signing.NewRSAVerifier([]string{"x-sig"}, &rsaKey().PublicKey, key)), h, body))
	assertOnly(t, signing.ErrMismatch, verify(schemes()["RSA"], h, body))
}

func TestRSASignsWithARemoteKey(t *testing.T) {
	h := sign(t, must(signing.NewRSASigner("x-sig", remoteKey{Signer: rsaKey()})), message)
	assert.NoError(t, verify(schemes()["RSA"], h, body))
}

func TestOneGoodRSAHeaderOfTwoIsEnough(t *testing.T) {
	v := must(signing.NewRSAVerifier([]string{"x-first", "x-sig"}, &rsaKey().PublicKey))
	for _, first := range []string{"", "!", opensslSignature} {
		h := sign(t, schemes()["RSA"], message)
		h.Set("x-first", first)
		assert.NoError(t, verify(v, h, body))
	}
	assertOnly(t, signing.ErrMissingHeader, verify(v, http.Header{}, body))
	assertOnly(t, signing.ErrMalformedHeader, verify(v, http.Header{"X-Sig": {"!"}}, body))
}

func TestAFailingKeyOrAnEndedContextSetsNoHeader(t *testing.T) {
	down := errors.New("the key service is down")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, s := range []signing.Signer{
		must(signing.NewAsymmetricSigner(edKey, remoteKey{edKey, down})),
		must(signing.NewRSASigner("x-sig", remoteKey{rsaKey(), down})),
	} {
		h := http.Header{}
		assert.ErrorIs(t, s.Sign(t.Context(), h, message, nil), down)
		assert.ErrorIs(t, s.Sign(ended, h, message, nil), context.Canceled)
		assert.Empty(t, h)
	}
}

func TestPrintingASignerDoesNotShowItsKey(t *testing.T) {
	byName := schemes()
	printed := fmt.Sprintf("%v %+[1]v %#[1]v %[2]v %+[2]v %#[2]v", byName["Asymmetric"].Signer, byName["RSA"].Signer)
	assert.NotContains(t, printed, "32 33 34 35", "the seed")
	assert.NotContains(t, printed, "0x20, 0x21", "the seed")
	assert.NotContains(t, printed, rsaKey().D.String())
}

func errOf[T any](_ T, err error) error { return err }

func TestKeysThatCannotWorkAreRefusedAtOnce(t *testing.T) {
	headers := []string{"x-sig"}
	short := &rsa.PublicKey{N: new(big.Int).Lsh(big.NewInt(1), 1023), E: 65537}
	halves := signing.FormatEd25519PrivateKey(slices.Concat(otherEdKey()[:32], edKey[32:]))
	for _, c := range []struct {
		err  error
		want string
	}{
		{errOf(signing.NewAsymmetricSigner()), "from 1 to 8 private keys"},
		{errOf(signing.NewAsymmetricSigner(slices.Repeat([]crypto.Signer{edKey}, 9)...)), "from 1 to 8 private keys"},
		{errOf(signing.NewAsymmetricSigner(nil)), "key is nil"},
		{errOf(signing.NewAsymmetricSigner(edKey[:32])), "has 32 bytes, not 64"},
		{errOf(signing.NewAsymmetricSigner(rsaKey())), "is *rsa.PublicKey, not ed25519.PublicKey"},
		{errOf(signing.NewEd25519Verifier()), "needs a public key"},
		{errOf(signing.NewEd25519Verifier(edPublic, nil)), "has 0 bytes, not 32"},
		{errOf(signing.NewRSASigner("x-sig", (*rsa.PrivateKey)(nil))), "key is nil"},
		{errOf(signing.NewRSASigner("x-sig", &rsa.PrivateKey{})), "nil or empty"},
		{errOf(signing.NewRSASigner("x-sig", edKey)), "is ed25519.PublicKey, not *rsa.PublicKey"},
		{errOf(signing.NewRSASigner("x sig", rsaKey())), "not a header name"},
		{errOf(signing.NewRSAVerifier(nil, &rsaKey().PublicKey)), "needs a header and a key"},
		{errOf(signing.NewRSAVerifier(headers)), "needs a header and a key"},
		{errOf(signing.NewRSAVerifier(headers, nil)), "nil or empty"},
		{errOf(signing.NewRSAVerifier(headers, short)), "has 1024 bits"},
		{errOf(signing.ParseEd25519PrivateKey(publicKey)), `must be "whsk_"`},
		{errOf(signing.ParseEd25519PrivateKey("whsk_AAAA")), "64 bytes"},
		{errOf(signing.ParseEd25519PrivateKey(halves)), "second half"},
		{errOf(signing.ParseEd25519PublicKey(privateKey.Reveal())), `must be "whpk_"`},
		{errOf(signing.ParseEd25519PublicKey("whpk_AAAA")), "32 bytes"},
	} {
		assert.ErrorContains(t, c.err, c.want)
	}
}
