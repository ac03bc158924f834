// Package formats_test opens what released versions stored. The files in
// testdata were written by those versions and must never be made again: a later
// format adds files of its own.
package formats_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/deliverytest"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store"
)

// These protect nothing but the test files.
const (
	encryptionKey signing.Secret = "a key that only the test databases use"
	secret        signing.Secret = "whsec_c2lnbnMgdGhlIHRlc3QgZGF0YWJhc2Vz"
)

func TestAVersion1SQLiteFileOpensAndItsWorkIsFinished(t *testing.T) {
	finishVersion1(t, restore(t, "v1.sqlite.db").mustOpen(t), read(t, "v1.sqlite.json"))
}

func TestAVersion1PostgreSQLDumpOpensAndItsWorkIsFinished(t *testing.T) {
	finishVersion1(t, restore(t, "v1.postgres.sql").mustOpen(t), read(t, "v1.postgres.json"))
}

// remembered is what the version that wrote a database reported of it.
type remembered struct {
	Deliveries []delivery.Delivery
	Attempts   map[string][]delivery.Attempt
	Events     []delivery.StoredEvent
	// Bodies are those of the requests that it sent, by delivery.
	Bodies map[string][]byte
	// Cursor had read the first two Events. Expired had not read one that
	// retention then removed.
	Cursor, Expired string
}

// addCauses fills in what formats 1 and 2 did not store, and an upgrade works out.
func (was remembered) addCauses() {
	causeOf := func(text string) store.Cause {
		for start, cause := range map[string]store.Cause{
			"the receiver answered": store.CauseStatus, "endpoint disabled": store.CauseDisabled, "connection reset": store.CauseClosed, "refused": store.CauseRefused,
		} {
			if strings.HasPrefix(text, start) {
				return cause
			}
		}
		return ""
	}
	for i, d := range was.Deliveries {
		was.Deliveries[i].LastCause = causeOf(d.LastError)
		for j, a := range was.Attempts[d.ID] {
			was.Attempts[d.ID][j].Cause = causeOf(a.Error)
		}
	}
}

func finishVersion1(t *testing.T, s delivery.Store, memory []byte) {
	var was remembered
	require.NoError(t, json.Unmarshal(memory, &was))
	for i := range was.Events {
		was.Events[i].Tenant = "acme" // version 1 did not report it
	}
	sent := &deliverytest.Recorder{}
	d := must(delivery.New(s, delivery.Config{
		Transport: sent, Logger: quiet, Retention: delivery.KeepForever, EncryptionKeys: []signing.Secret{encryptionKey},
		Contracts: map[string]delivery.Contract{"bare": {Envelope: delivery.NoEnvelope()}},
	}))
	ctx, acme := t.Context(), d.Tenant("acme")

	was.addCauses()
	checkHistory(t, acme, was)
	checkEndpoints(t, d)
	assert.Equal(t, delivery.Receipt{EventID: "succeeded", Duplicate: true},
		must(d.Enqueue(ctx, delivery.Event{Tenant: "acme", Type: "invoice.paid", Data: json.RawMessage(`{"z":1, "a":"<ñ>"}`), IdempotencyKey: "first"})))

	require.NoError(t, deliverytest.WaitIdle(ctx, d))
	assert.Equal(t, map[string]string{
		"succeeded": "succeeded 1", "retrying": "succeeded 2", "in-flight": "succeeded 2", "pending": "succeeded 1",
		"order-1": "succeeded 2", "order-2": "succeeded 1", "order-3": "succeeded 1",
		"callback": "succeeded 1", "raw": "succeeded 1", "bare": "succeeded 1", "traced": "succeeded 1", "probing": "succeeded 2",
		"delayed": "pending 0", "paused": "pending 0",
		"dead": "dead 1", "cancelled": "cancelled 0", "disabled": "dead 0", "deleted": "dead 0",
	}, outcomes(t, acme))
	checkRequests(t, sent.Requests(), was)

	require.NoError(t, acme.ResumeEndpoint(ctx, "paused"))
	require.NoError(t, acme.EnableEndpoint(ctx, "disabled"))
	for _, id := range []string{"plain", "disabled"} {
		assert.Equal(t, 1, must(acme.Recover(ctx, delivery.RecoverRequest{EndpointID: id})).Queued, id)
	}
	receipt := must(d.Enqueue(ctx, delivery.Event{Tenant: "acme", Type: "invoice.paid", EndpointID: "plain"}))
	require.NoError(t, deliverytest.WaitIdle(ctx, d))
	after := outcomes(t, acme)
	for _, id := range []string{"paused", "dead", "disabled", receipt.EventID} {
		assert.Equal(t, "succeeded 1", after[id], id)
	}
}

func checkHistory(t *testing.T, acme *delivery.Tenant, was remembered) {
	ctx := t.Context()
	assert.Equal(t, was.Deliveries, must(acme.Deliveries(ctx, delivery.DeliveryQuery{})).Items)
	for _, d := range was.Deliveries {
		assert.Equal(t, was.Attempts[d.ID], must(acme.Attempts(ctx, delivery.AttemptQuery{DeliveryID: d.ID})).Items)
	}
	assert.Equal(t, was.Events, must(acme.Feed(ctx, delivery.FeedQuery{})).Items)
	assert.Equal(t, was.Events[2:], must(acme.Feed(ctx, delivery.FeedQuery{After: was.Cursor})).Items)
	_, err := acme.Feed(ctx, delivery.FeedQuery{After: was.Expired})
	assert.ErrorIs(t, err, delivery.ErrCursorExpired)
}

func checkEndpoints(t *testing.T, d *delivery.Dispatcher) {
	ctx, byID := t.Context(), map[string]delivery.Endpoint{}
	for _, e := range must(d.Tenant("acme").Endpoints(ctx, delivery.PageQuery{})).Items {
		byID[e.ID] = e
		assert.Equal(t, "https://acme.example/"+e.ID, e.URL)
		assert.Equal(t, secret.Reveal(), e.Secret.Reveal())
	}
	assert.Len(t, byID, 6, "all but the deleted one")
	sealed := byID["sealed"]
	assert.Equal(t, map[string]string{"X-Api-Key": "kept under the key"}, sealed.Headers)
	assert.Equal(t, map[string]string{"plan": "gold"}, sealed.Metadata)
	assert.Equal(t, []string{"invoice.*"}, sealed.EventTypes)
	assert.Equal(t, "Every setting", sealed.Description)
	assert.Equal(t, 3, sealed.MaxInFlight)
	assert.InDelta(t, 1000, sealed.RateLimit, 0)
	assert.WithinRange(t, sealed.OldSecretsUntil, sealed.CreatedAt, sealed.CreatedAt.Add(25*time.Hour))
	assert.Equal(t, "bare", byID["bare"].Contract)
	assert.True(t, byID["paused"].Paused)
	assert.False(t, byID["disabled"].Active)
	assert.Equal(t, 1, byID["probing"].ConsecutiveFailures)
	assert.False(t, byID["probing"].HeldUntil.IsZero())
	assert.True(t, must(d.Tenant("suspended").Suspended(ctx)))
}

func checkRequests(t *testing.T, requests []delivery.Request, was remembered) {
	byEvent, repeats := map[string]delivery.Request{}, 0
	var ordered []string
	for _, req := range requests {
		byEvent[req.EventID] = req
		_, err := signing.Standard().Verify(req.Header, req.Body, signing.VerifyConfig{Secrets: []signing.Secret{secret}})
		require.NoError(t, err, req.EventID)
		if body, ok := was.Bodies[req.DeliveryID]; ok {
			assert.Equal(t, string(body), string(req.Body), "a retry has the body that version 1 sent")
			repeats++
		}
		if req.OrderingKey != "" {
			ordered = append(ordered, req.EventID)
		}
	}
	assert.Equal(t, 4, repeats)
	assert.Equal(t, []string{"order-1", "order-2", "order-3"}, ordered)
	assert.Equal(t, "https://acme.example/jobs/7?token=x", byEvent["callback"].URL)
	assert.Equal(t, []byte("\x00\xff not text"), byEvent["raw"].Body)
	assert.Equal(t, "application/octet-stream", byEvent["raw"].Header.Get("Content-Type"))
	assert.Equal(t, `{"z":1, "a":"<ñ>"}`, string(byEvent["bare"].Body))
	assert.Equal(t, map[string]string{"traceparent": "kept"}, byEvent["traced"].Trace)
}

// outcomes gives each event's status and attempts.
func outcomes(t *testing.T, tenant *delivery.Tenant) map[string]string {
	out := map[string]string{}
	for _, d := range must(tenant.Deliveries(t.Context(), delivery.DeliveryQuery{})).Items {
		out[d.EventID] = fmt.Sprint(d.Status, " ", d.Attempts)
	}
	return out
}
