package interop

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/contracts"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store/memory"
	"github.com/outhook/outhook/store/sqlite"
)

var awkwardEvent = delivery.Event{ID: "evt_1", Type: "invoice.paid", Data: json.RawMessage(awkwardJSON)}

func standardWebhooks(r request, secret signing.Secret) error {
	webhook, err := standardwebhooks.NewWebhook(secret.Reveal())
	if err != nil {
		return err
	}
	return webhook.Verify(r.body, r.header)
}

func TestTheStandardWebhooksLibraryAcceptsTheSecretExactlyAsIssued(t *testing.T) {
	for name, c := range map[string]delivery.Contract{"default": {}, "NestJS": contracts.NestJS(), "WAT": contracts.WAT()} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c, "")
			assertAccepts(t, standardWebhooks, r.send(awkwardEvent), r.endpoint.Secret)
		})
	}
}

func TestTheStandardWebhooksLibraryAcceptsAShortImportedSecretThatWasPastedWithANewline(t *testing.T) {
	const secret = "whsec_ZWlnaHRlZW4gYnl0ZXMgb2Yg"
	assertAccepts(t, standardWebhooks, newRig(t, delivery.Contract{}, secret+"\r\n").send(awkwardEvent), secret)
}

func TestTheStandardWebhooksLibraryAcceptsBothSecretsDuringARotation(t *testing.T) {
	r := newRig(t, delivery.Contract{}, "")
	next := r.rotate()
	req := r.send(awkwardEvent)
	assertAccepts(t, standardWebhooks, req, r.endpoint.Secret)
	assertAccepts(t, standardWebhooks, req, next)
}

func TestOneRequestSatisfiesAnOlderSchemeAndTheStandardWebhooksLibrary(t *testing.T) {
	c := contracts.Stripe()
	c.Signers = append(c.Signers, signing.Standard())
	// These are plain text, base64 without the prefix, the prefix without base64, and both.
	for _, secret := range []signing.Secret{"an old sécret!", "c2VjcmV0", "whsec_not-base64!", signing.NewSecret()} {
		r := newRig(t, c, secret)
		req := r.send(awkwardEvent)
		assertAccepts(t, stripeGo, req, secret)
		assertAccepts(t, standardWebhooks, req, r.endpoint.Secret.Standard())
	}
}

func TestRawJSONArrivesByteForByteAndVerifiesAcrossAFailureAndARestart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "webhooks.db")
	c := delivery.Contract{Retry: retrypolicy.Policy{MaxAttempts: 2, BaseWait: 500 * time.Millisecond}}
	open := func() *sqlite.Store {
		st, err := sqlite.Open(t.Context(), path, sqlite.Config{})
		require.NoError(t, err)
		return st
	}

	st := open()
	r := newRigOn(t, newDispatcher(t, st, c), "")
	r.enqueue(awkwardEvent)
	first := r.answer(http.StatusInternalServerError)
	require.NoError(t, st.Close())

	st = open()
	defer func() { assert.NoError(t, st.Close()) }()
	r.d = newDispatcher(t, st, c)
	require.Eventually(t, func() bool {
		backlog, err := r.d.Backlog(t.Context())
		return err == nil && backlog.OldestDue > 0
	}, 30*time.Second, 10*time.Millisecond)
	second := r.answer(http.StatusOK)

	assert.Equal(t, first.body, second.body)
	for i, req := range []request{first, second} {
		var envelope struct{ Data json.RawMessage }
		require.NoError(t, json.Unmarshal(req.body, &envelope))
		assert.Equal(t, awkwardJSON, string(envelope.Data))
		assert.Equal(t, strconv.Itoa(i+1), req.header.Get("webhook-attempt"))
		assertAccepts(t, standardWebhooks, req, r.endpoint.Secret)
	}
	stats, err := r.d.Stats(t.Context())
	require.NoError(t, err)
	assert.Equal(t, delivery.Stats{Succeeded: 1}, stats)
}

func TestWeVerifyWhatTheStandardWebhooksLibrarySigns(t *testing.T) {
	secret := signing.NewSecret()
	webhook, err := standardwebhooks.NewWebhook(secret.Reveal())
	require.NoError(t, err)
	signedAt := func(at time.Time) request {
		signature, err := webhook.Sign("msg_1", at, []byte(awkwardJSON))
		require.NoError(t, err)
		h := http.Header{}
		h.Set(standardwebhooks.HeaderWebhookID, "msg_1")
		h.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(at.Unix(), 10))
		h.Set(standardwebhooks.HeaderWebhookSignature, signature)
		return request{h, []byte(awkwardJSON)}
	}
	verify := ours(signing.Standard())
	assertAccepts(t, verify, signedAt(time.Now()), secret)
	assert.ErrorIs(t, verify(signedAt(time.Now().Add(-time.Hour)), secret), signing.ErrStaleTimestamp)
}

func TestTheStandardWebhooksLibraryAnswersOurChallenge(t *testing.T) {
	secret := signing.NewSecret()
	webhook, err := standardwebhooks.NewWebhook(secret.Reveal())
	require.NoError(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		if webhook.Verify(body, req.Header) != nil {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.Header().Set("webhook-challenge-response", webhook.EndpointVerificationResponse(req.Header.Get("webhook-challenge")))
	}))
	defer server.Close()
	tenant := newDispatcher(t, memory.New(), delivery.Contract{RequireVerification: true}).Tenant("")
	e := create(t, tenant, delivery.EndpointSpec{URL: server.URL, Secret: secret})
	require.True(t, e.Unverified)
	_, err = tenant.RotateSecret(t.Context(), delivery.RotateRequest{EndpointID: e.ID}) // the receiver's secret stays live
	require.NoError(t, err)

	check, err := tenant.VerifyEndpoint(t.Context(), e.ID)
	require.NoError(t, err)
	assert.Empty(t, check.Error)
	e, err = tenant.Endpoint(t.Context(), e.ID)
	require.NoError(t, err)
	assert.False(t, e.Unverified)
}

func TestTheStandardWebhooksLibraryAcceptsOurAnswerToAChallenge(t *testing.T) {
	r := newRig(t, delivery.Contract{}, "")
	req, challenge := r.send(awkwardEvent), signing.NewChallengeText()
	req.header.Set(signing.ChallengeHeader, challenge)
	answer, err := signing.AnswerChallenge(signing.Standard(), req.header, req.body, signing.VerifyConfig{Secrets: []signing.Secret{r.endpoint.Secret}})
	require.NoError(t, err)
	webhook, err := standardwebhooks.NewWebhook(r.endpoint.Secret.Reveal())
	require.NoError(t, err)
	assert.NoError(t, webhook.VerifyEndpointVerificationResponse(challenge, answer))
}
