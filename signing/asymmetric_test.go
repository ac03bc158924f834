package signing_test

import (
	"crypto/ed25519"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/signing"
)

// The test vectors of the Standard Webhooks specification.
const (
	vectorSigningID                = "ep_2fVZdC8Kx9TR4ZoCqHWt3NnLgRb"
	vectorSecret    signing.Secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
	vectorChallenge                = "0njH7N3kV5eXPB+/eh+eoA2Ahvz2JgNp0iC/BLOl6yM="
	vectorV1Answer                 = "v1,2WoO4Z1kjgoudcvk4PX/8LDD6FNJDEUHMtYqZpNx/FA="
	vectorV2aAnswer                = "v2a,t0RDFhzk7OtVzgvMsjuXnodSWuby2BVX+zPqw2/ksUk="
)

var (
	vectorPrivate = must(signing.ParseEd25519PrivateKey("whsk_4uKPjji/dhB8w6GW3YYDnIMYvXcdHrvH6lidTr4Z+EY="))
	vectorPublic  = must(signing.ParseEd25519PublicKey("whpk_uWKK13PfwqyOgrqT0OrWKcS2uVD7e89+oUKnkoPjx7w="))
)

func TestV2aMatchesTheSpecificationsVector(t *testing.T) {
	m := signing.Message{
		ID: "msg_2KWPBgLlAfxdpx2AI54pPJ85f4W", Timestamp: time.Unix(1674087231, 0), SigningID: vectorSigningID,
		Body: []byte(`{"type":"contact.created","timestamp":"2022-11-03T20:26:10.344522Z","data":{"id":"1f81eb52-5198-4599-803e-771906343485"}}`),
	}
	h := sign(t, must(signing.NewAsymmetricSigner(vectorPrivate)), m)
	assert.Equal(t, "v2a,kG9XaxZjAEpKB8KeQQb5G1Xp73YH5Rf5gxoWe7cg1kYMiyspdtZXe9w+dAwKeOurAwxfqmlOG/QR4m9s37DzAg==", h.Get("webhook-signature"))
	assert.Len(t, h, 3, "the signing id is not sent")

	got, err := must(signing.NewAsymmetricVerifier(vectorSigningID+"\n", edPublic, vectorPublic)).Verify(h, m.Body, signing.VerifyConfig{Now: m.Timestamp})
	require.NoError(t, err)
	assert.Equal(t, m.ID, got.ID)
}

func TestV2aVerifiesOnlyAtItsOwnEndpoint(t *testing.T) {
	h := sign(t, must(signing.NewAsymmetricSigner(edKey)), message)
	assert.ErrorIs(t, verify(must(signing.NewAsymmetricVerifier("ep_2", edPublic)), h, body), signing.ErrMismatch)
}

func TestV2aNeedsASigningIDWithoutAFullStop(t *testing.T) {
	for id, cause := range map[string]string{"": "empty", "ep.1": "full stop"} {
		_, err := signing.NewAsymmetricVerifier(id, edPublic)
		assert.ErrorContains(t, err, cause)
		m, h := message, http.Header{}
		m.SigningID = id
		assert.ErrorContains(t, must(signing.NewAsymmetricSigner(edKey)).Sign(t.Context(), h, m, nil), cause)
		assert.Empty(t, h)
	}
}

// challenge sends the vectors' challenge through Middleware, signed unless s is nil.
func challenge(t *testing.T, s signing.Signer, signedWith signing.Secret, v signing.Verifier, secrets ...signing.Secret) *httptest.ResponseRecorder {
	t.Helper()
	req := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
	if s != nil {
		req.Header = sign(t, s, signing.Message{ID: "evt_1", Timestamp: time.Now(), Body: []byte(body), SigningID: vectorSigningID}, signedWith)
	}
	req.Header.Set("webhook-challenge", vectorChallenge)
	w := httptest.NewRecorder()
	must(signing.Middleware(v, signing.MiddlewareConfig{Secrets: secrets}))(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		assert.Fail(t, "a challenge reached the handler")
	})).ServeHTTP(w, req)
	return w
}

func TestMiddlewareAnswersAChallengeWithTheKeyThatSignedIt(t *testing.T) {
	v2a := must(signing.NewAsymmetricVerifier(vectorSigningID, edPublic, vectorPublic))
	for w, want := range map[*httptest.ResponseRecorder]string{
		challenge(t, signing.Standard(), vectorSecret, signing.Standard(), newSecret, vectorSecret): vectorV1Answer,
		challenge(t, signing.Standard(), vectorSecret, signing.Standard(), `"`+vectorSecret+`"`):    vectorV1Answer,
		challenge(t, signing.Stripe(), vectorSecret, signing.Stripe(), newSecret, vectorSecret):     vectorV1Answer,
		challenge(t, must(signing.NewAsymmetricSigner(vectorPrivate)), "", v2a):                     vectorV2aAnswer,
	} {
		assert.Equal(t, http.StatusNoContent, w.Code)
		assert.Equal(t, want, w.Header().Get("webhook-challenge-response"))
	}
}

func TestMiddlewareAnswersAChallengeWhateverItsAge(t *testing.T) {
	v2a := scheme{Signer: must(signing.NewAsymmetricSigner(vectorPrivate)), Verifier: must(signing.NewAsymmetricVerifier(vectorSigningID, vectorPublic))}
	for _, c := range []struct {
		scheme
		want string
	}{{schemes()["Standard"], vectorV1Answer}, {schemes()["Stripe"], vectorV1Answer}, {v2a, vectorV2aAnswer}} {
		for _, at := range []time.Time{time.Unix(1, 0), time.Now().Add(-time.Hour), time.Now().AddDate(1000, 0, 0)} {
			req := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
			req.Header = sign(t, c, signing.Message{ID: "evt_1", Timestamp: at, Body: []byte(body), SigningID: vectorSigningID}, vectorSecret)
			req.Header.Set("webhook-challenge", vectorChallenge)
			w := httptest.NewRecorder()
			must(signing.Middleware(c.Verifier, signing.MiddlewareConfig{Secrets: []signing.Secret{vectorSecret}}))(http.NotFoundHandler()).ServeHTTP(w, req)
			assert.Equal(t, http.StatusNoContent, w.Code)
			assert.Equal(t, c.want, w.Header().Get("webhook-challenge-response"))
		}
	}
}

func TestMiddlewareAnswersNoChallengeThatItCannotVerify(t *testing.T) {
	for _, w := range []*httptest.ResponseRecorder{
		challenge(t, nil, "", signing.Standard(), vectorSecret),
		challenge(t, signing.Standard(), newSecret, signing.Standard(), vectorSecret),
		challenge(t, must(signing.NewAsymmetricSigner(edKey)), "", must(signing.NewAsymmetricVerifier("ep_other", edPublic))),
	} {
		assert.Equal(t, http.StatusUnauthorized, w.Code)
		assert.Empty(t, w.Header().Get("webhook-challenge-response"))
	}
}

func TestASenderAcceptsExactlyTheAnswerOfALiveKey(t *testing.T) {
	c := signing.Challenge{
		Text: vectorChallenge, Secrets: []signing.Secret{newSecret, vectorSecret},
		SigningID: vectorSigningID, PublicKeys: []ed25519.PublicKey{edPublic, vectorPublic},
	}
	for _, answer := range []string{vectorV1Answer, vectorV2aAnswer} {
		assert.True(t, c.Accepts(answer))
		for _, wrong := range []string{"", vectorChallenge, answer + " " + answer, strings.TrimRight(answer, "="), strings.Replace(answer, "v", "V", 1)} {
			assert.False(t, c.Accepts(wrong), wrong)
		}
		fresh, retired := c, c
		fresh.Text = signing.NewChallengeText()
		retired.Secrets, retired.SigningID = c.Secrets[:1], "ep_other"
		assert.False(t, fresh.Accepts(answer))
		assert.False(t, retired.Accepts(answer))
	}
	assert.Regexp(t, `^[A-Za-z0-9+/]{43}=$`, signing.NewChallengeText())
}

func FuzzAChallengeHasOneAnswerForEachKey(f *testing.F) {
	f.Add(vectorChallenge, vectorV1Answer, newV1)
	f.Add(vectorChallenge, vectorV2aAnswer+" ", "v2a,AAAA v1,")
	f.Add(" ", "v1,", "")
	signer, verifier := must(signing.NewAsymmetricSigner(vectorPrivate)), must(signing.NewAsymmetricVerifier(message.SigningID, vectorPublic))
	f.Fuzz(func(t *testing.T, text, response, signature string) {
		text = strings.TrimSpace(text) // as a header's value arrives
		challenge := signing.Challenge{Text: text, Secrets: []signing.Secret{vectorSecret}, SigningID: message.SigningID, PublicKeys: []ed25519.PublicKey{vectorPublic}}
		cfg := signing.VerifyConfig{Secrets: challenge.Secrets, Now: signedAt}
		isAnswer := false
		for _, s := range []scheme{{Signer: signing.Standard(), Verifier: signing.Standard()}, {Signer: signer, Verifier: verifier}} {
			h := sign(t, s.Signer, message, vectorSecret)
			h.Set(signing.ChallengeHeader, text)
			answer, err := signing.AnswerChallenge(s.Verifier, h, message.Body, cfg)
			require.Equal(t, text == "", err != nil)
			require.Equal(t, text != "", challenge.Accepts(answer))
			isAnswer = isAnswer || err == nil && response == answer

			h.Set("Webhook-Signature", signature)
			_, err = signing.AnswerChallenge(s.Verifier, h, message.Body, cfg)
			require.Error(t, err, "a request that another key signed gets no answer")
		}
		require.Equal(t, isAnswer, challenge.Accepts(response))
	})
}
