// Package rig sets up a dispatcher for tests of the API and the portal.
package rig

import (
	"context"
	"crypto/ed25519"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/web"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/signing"
)

// The users that Authorize knows. Owner and Reader belong to the tenant "acme".
const (
	Owner    = "owner"
	Reader   = "reader"
	Stranger = "stranger"
	Nobody   = "nobody"
)

// Authorize takes the Authorization header for a user's name.
func Authorize(r *http.Request) (web.Access, error) {
	switch r.Header.Get("Authorization") {
	case Owner:
		return web.Access{Tenant: "acme", Actor: "Olive Owner", Level: web.ReadWrite}, nil
	case Reader:
		return web.Access{Tenant: "acme", Level: web.ReadOnly}, nil
	case Stranger:
		return web.Access{Tenant: "globex", Level: web.ReadWrite}, nil
	case Nobody:
		return web.Access{}, nil
	}
	return web.Access{Tenant: "acme", Level: web.ReadWrite}, errors.New("no session in table logins")
}

// Secrets are the parts of the seeded endpoint that read-only access never sees.
var Secrets = []string{"c2VlZGVkLXNpZ25pbmcta2V5", "hunter2", "Xk29fQ7zLp", "q-token", "h-token"}

// InvoicePaid is the type of the seeded event, for a catalogue.
var InvoicePaid = delivery.EventType{
	Name: "invoice.paid", Description: "An invoice was paid.\n\nIt is sent once.", Example: []byte(`{"cents":4200}`),
	Schema: []byte(`{"type":"object","required":["cents"],"properties":{
		"cents":{"type":"integer","description":"The amount."},
		"lines":{"type":["null","array"],"items":{"type":"object","properties":{"at":{"type":"string","format":"date-time"},"extra":true}}}}}`),
}

// Rig has one seeded endpoint of "acme", with one dead delivery. Their ids are
// awkward to put in a URL.
type Rig struct {
	T        *testing.T
	D        *delivery.Dispatcher
	Acme     *delivery.Tenant
	Endpoint delivery.Endpoint
	Dead     delivery.Delivery

	catalogue []delivery.EventType

	mu     sync.Mutex
	answer func(*delivery.Request) delivery.Response
}

// New returns a rig whose receiver is no server, and gets one attempt for each delivery.
// Of its contracts, "older" takes any text as a secret, "verified" signs with v2a and requires
// verification, "patient" retries, "unsigned" needs no secret, and "v1" has a body of its own.
func New(t *testing.T, s delivery.Store, catalogue ...delivery.EventType) *Rig {
	t.Helper()
	r := &Rig{T: t, catalogue: catalogue}
	r.D = r.Node(s)
	var err error
	r.Acme = r.D.Tenant("acme")
	r.Endpoint, err = r.Acme.CreateEndpoint(t.Context(), delivery.EndpointSpec{
		ID: "shop/1?a=%2F&#é", URL: "https://bot:hunter2@acme.example/hooks/Xk29fQ7zLp?key=q-token", Secret: "whsec_c2VlZGVkLXNpZ25pbmcta2V5",
		Headers: map[string]string{"X-Api-Key": "h-token"}, Metadata: map[string]string{"plan": "host-only"},
	})
	require.NoError(t, err)
	r.Answer(http.StatusInternalServerError, "out of order")
	r.Dead = r.Deliver(delivery.Event{ID: "order/7+8", Type: "invoice.paid", Labels: map[string]string{"order": "1001"}, Data: map[string]int{"cents": 4200}})
	r.Answer(http.StatusOK, "thanks")
	return r
}

// Node returns another dispatcher with the rig's settings and receiver.
func (r *Rig) Node(s delivery.Store) *delivery.Dispatcher {
	r.T.Helper()
	once := retrypolicy.Policy{MaxAttempts: 1}
	asymmetric, err := signing.NewAsymmetricSigner(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	require.NoError(r.T, err)
	d, err := delivery.New(s, delivery.Config{
		Contract: delivery.Contract{Retry: once},
		Contracts: map[string]delivery.Contract{
			"older":    {Retry: once, Signers: []signing.Signer{signing.GitHub(), signing.Standard()}},
			"verified": {Retry: once, Signers: []signing.Signer{signing.Standard(), asymmetric}, RequireVerification: true},
			"patient":  {Retry: retrypolicy.Policy{MaxAttempts: 3, BaseWait: time.Minute}},
			"unsigned": {Retry: once, Signers: []signing.Signer{}, SecretOptional: true},
			"v1":       {Retry: once, Envelope: delivery.Envelope{Wrap: func(delivery.Message) ([]byte, error) { return []byte(`{"amount":"42.00"}`), nil }}},
		},
		EventTypes: r.catalogue,
		Logger:     slog.New(slog.DiscardHandler),
		Transport: delivery.TransportFunc(func(_ context.Context, req *delivery.Request) (*delivery.Response, error) {
			r.mu.Lock()
			answer := r.answer
			r.mu.Unlock()
			return new(answer(req)), nil
		}),
	})
	require.NoError(r.T, err)
	return d
}

// Answer sets what the receiver says from now on.
func (r *Rig) Answer(status int, body string) {
	r.Receive(func(*delivery.Request) delivery.Response {
		return delivery.Response{Status: status, Body: []byte(body)}
	})
}

// Receive replaces the receiver.
func (r *Rig) Receive(answer func(*delivery.Request) delivery.Response) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = answer
}

// AnswerChallenges makes the receiver one that verifies requests with secret.
func (r *Rig) AnswerChallenges(secret signing.Secret) {
	r.Receive(func(req *delivery.Request) delivery.Response {
		answer, _ := signing.AnswerChallenge(signing.Standard(), req.Header, req.Body, signing.VerifyConfig{Secrets: []signing.Secret{secret}}) // an event has no answer
		return delivery.Response{Status: http.StatusOK, Header: http.Header{signing.ChallengeResponseHeader: {answer}}}
	})
}

// Enqueue stores an event of "acme", and returns its newest delivery.
func (r *Rig) Enqueue(e delivery.Event) delivery.Delivery {
	r.T.Helper()
	e.Tenant = "acme"
	receipt, err := r.D.Enqueue(r.T.Context(), e)
	require.NoError(r.T, err)
	page, err := r.Acme.Deliveries(r.T.Context(), delivery.DeliveryQuery{EventID: receipt.EventID})
	require.NoError(r.T, err)
	require.NotEmpty(r.T, page.Items)
	return page.Items[0]
}

// EnqueueMany stores n events of "acme".
func (r *Rig) EnqueueMany(n int, eventType string) {
	r.T.Helper()
	for batch := range slices.Chunk(slices.Repeat([]delivery.Event{{Tenant: "acme", Type: eventType}}, n), 1000) {
		_, err := r.D.EnqueueBatch(r.T.Context(), batch)
		require.NoError(r.T, err)
	}
}

// Run sends what is due.
func (r *Rig) Run() {
	r.T.Helper()
	_, err := r.D.RunOnce(r.T.Context())
	require.NoError(r.T, err)
}

// Deliver is Enqueue and Run.
func (r *Rig) Deliver(e delivery.Event) delivery.Delivery {
	r.T.Helper()
	id := r.Enqueue(e).ID
	r.Run()
	return r.Delivery(id)
}

// Delivery returns a delivery as it is stored now.
func (r *Rig) Delivery(id string) delivery.Delivery {
	r.T.Helper()
	d, err := r.Acme.Delivery(r.T.Context(), id)
	require.NoError(r.T, err)
	return d
}

// Stored returns the seeded endpoint as it is stored now.
func (r *Rig) Stored() delivery.Endpoint {
	r.T.Helper()
	e, err := r.Acme.Endpoint(r.T.Context(), r.Endpoint.ID)
	require.NoError(r.T, err)
	return e
}

// Changes returns the audit trail of "acme", newest first.
func (r *Rig) Changes() []delivery.Change {
	r.T.Helper()
	page, err := r.Acme.Changes(r.T.Context(), delivery.ChangeQuery{Limit: 1000})
	require.NoError(r.T, err)
	return page.Items
}

// Do has a user send h a request, with pairs of header names and values.
func Do(h http.Handler, user, method, target, body string, header ...string) *httptest.ResponseRecorder {
	req := httptest.NewRequest(method, target, strings.NewReader(body))
	req.Header.Set("Authorization", user)
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	rec := httptest.NewRecorder()
	h.ServeHTTP(rec, req)
	return rec
}
