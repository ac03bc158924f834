package signing_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/signing"
)

func standardHeader(signatures ...string) http.Header {
	return http.Header{"Webhook-Id": {"evt_1"}, "Webhook-Timestamp": {"1782325925"}, "Webhook-Signature": signatures}
}

func TestStandardSignsWithEachSecretNewestFirst(t *testing.T) {
	assert.Equal(t, standardHeader(newV1), sign(t, signing.Standard(), message, newSecret))
	assert.Equal(t, standardHeader(newV1+" "+oldV1), sign(t, signing.Standard(), message, newSecret, oldSecret))
}

func TestStandardFindsItsSignatureAmongOthers(t *testing.T) {
	for _, lines := range [][]string{{oldV1 + " " + newV1}, {"v2,new  v1,?? junk " + v1a + " " + newV1 + " "}, {oldV1, newV1}} {
		assert.NoError(t, verify(signing.Standard(), standardHeader(lines...), body, newSecret), lines)
	}
}

func TestStandardRefusesATruncatedSignatureOrOneOfAnotherVersion(t *testing.T) {
	assertOnly(t, signing.ErrMismatch, verify(signing.Standard(), standardHeader(newV1[:3+40]), body, newSecret))
	assertOnly(t, signing.ErrMalformedHeader, verify(signing.Standard(), standardHeader("v2"+newV1[2:]), body, newSecret))
}

func TestATimestampInMillisecondsIsInTheFuture(t *testing.T) {
	h := standardHeader(newV1)
	h.Set("webhook-timestamp", "1782325925184")
	assertOnly(t, signing.ErrFutureTimestamp, verify(signing.Standard(), h, body, newSecret))
}

func TestAddingToOneStandardHeaderLeavesTheOthers(t *testing.T) {
	h := sign(t, signing.Standard(), message, newSecret)
	h.Add("webhook-id", "x")
	h.Add("webhook-timestamp", "x")
	assert.NoError(t, verify(signing.Standard(), h, body, newSecret))
}

func TestStandardAndKeyPairsRegisterOnlyWhatStockVerifiersRead(t *testing.T) {
	byName := schemes()
	for _, name := range []string{"Standard", "Asymmetric", "RSA"} {
		s := byName[name]
		assert.NoError(t, s.CheckSecret("whsec_AAECAwQFBgcICQoLDA0ODxAR"), "18 bytes")
		for _, secret := range []signing.Secret{"markerAA", "whsec_marker!!", "whsec_markerA", "whsec_marker-_", "WHSEC_markerAA"} {
			err := s.CheckSecret(secret)
			require.ErrorContains(t, err, `"whsec_" followed by padded base64`)
			assert.NotContains(t, err.Error(), "marker")
		}
	}
}

func BenchmarkStandardSign(b *testing.B) {
	m := signing.Message{ID: "evt_0197a3b2c4d57e8f9a0b1c2d3e4f5a6b", Timestamp: signedAt, Body: make([]byte, 1024)}
	h, secrets := http.Header{}, []signing.Secret{newSecret}
	b.ReportAllocs()
	for b.Loop() {
		clear(h)
		if err := signing.Standard().Sign(b.Context(), h, m, secrets); err != nil {
			b.Fatal(err)
		}
	}
}

func TestSvixSendsBothSetsOfHeadersAndVerifiesEither(t *testing.T) {
	standard := sign(t, signing.Standard(), message, newSecret, oldSecret)
	branded, both := http.Header{}, standard.Clone()
	for _, part := range []string{"Id", "Timestamp", "Signature"} {
		branded["Svix-"+part], both["Svix-"+part] = standard["Webhook-"+part], standard["Webhook-"+part]
	}
	assert.Equal(t, both, sign(t, signing.Svix(), message, newSecret, oldSecret))
	assert.Len(t, signing.Svix().Headers(), len(both))
	for _, h := range []http.Header{standard, branded, both} {
		assert.NoError(t, verify(signing.Svix(), h, body, oldSecret))
		assertOnly(t, signing.ErrMismatch, verify(signing.Svix(), h, body+" ", oldSecret))
	}
	assertOnly(t, signing.ErrMissingHeader, verify(signing.Standard(), branded, body, oldSecret))
}
