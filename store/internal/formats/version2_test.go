package formats_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/deliverytest"
	"github.com/outhook/outhook/signing"
)

func TestAVersion2SQLiteFileOpensAndItsWorkIsFinished(t *testing.T) {
	finishVersion2(t, restore(t, "v2.sqlite.db").mustOpen(t), read(t, "v2.sqlite.json"))
}

func TestAVersion2PostgreSQLDumpOpensAndItsWorkIsFinished(t *testing.T) {
	finishVersion2(t, restore(t, "v2.postgres.sql").mustOpen(t), read(t, "v2.postgres.json"))
}

// The MySQL store came with the others' version 2, and counts its own schemas from 1.
func TestAVersion2MySQLDumpOpensAndItsWorkIsFinished(t *testing.T) {
	finishVersion2(t, restore(t, "v2.mysql.sql").mustOpen(t), read(t, "v2.mysql.json"))
}

type remembered2 struct {
	remembered
	// SigningIDs are by endpoint.
	SigningIDs             map[string]string
	Certificate, KeySHA256 string
	// Notices had been refused, and so are still waiting.
	Notices []delivery.Notice
}

func keyDigest(key signing.Secret) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(key.Reveal())))
}

func finishVersion2(t *testing.T, s delivery.Store, memory []byte) {
	var was remembered2
	require.NoError(t, json.Unmarshal(memory, &was))
	sent, notices := &deliverytest.Recorder{}, make(chan delivery.Notice, 10)
	d := must(delivery.New(s, delivery.Config{
		Transport: sent, Logger: quiet, Retention: delivery.KeepForever, EncryptionKeys: []signing.Secret{encryptionKey},
		Contracts: map[string]delivery.Contract{"verified": {RequireVerification: true}},
		Plans:     map[string]delivery.Plan{"gold": {}},
		Notify: func(_ context.Context, n delivery.Notice) error {
			notices <- n
			return nil
		},
	}))
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	acme := d.Tenant("acme")

	was.addCauses()
	checkHistory(t, acme, was.remembered)
	checkVersion2Endpoints(t, acme, was)
	assert.Equal(t, "gold", must(acme.Plan(ctx)))
	assert.Equal(t, delivery.Receipt{EventID: "succeeded", Duplicate: true}, must(d.Enqueue(ctx, delivery.Event{
		Tenant: "acme", Type: "invoice.paid", Data: json.RawMessage(`{"z":1, "a":"<ñ>"}`), IdempotencyKey: "first",
		Labels: must(acme.Event(ctx, "succeeded")).Labels, EndpointID: "plain",
	})))
	found := must(d.FindEvents(ctx, delivery.EventQuery{Labels: map[string]string{"event": "pending"}})).Items
	require.Len(t, found, 1)
	assert.Equal(t, "pending", found[0].ID)

	require.NoError(t, deliverytest.WaitIdle(ctx, d))
	assert.Equal(t, map[string]string{
		"succeeded": "succeeded 1", "replayed": "succeeded 1", "in-flight": "succeeded 2", "pending": "succeeded 1",
		"order-1": "succeeded 2", "order-2": "succeeded 1", "delayed": "pending 0", "gone": "dead 1",
	}, outcomes(t, acme))
	assert.Equal(t, []string{"order-1", "order-2"}, checkRetries(t, sent.Requests(), was.remembered))
	require.NotEmpty(t, was.Notices)
	require.Len(t, notices, len(was.Notices))
	for _, want := range was.Notices {
		assert.Equal(t, want, <-notices)
	}

	assert.Equal(t, 1, must(acme.EraseEvents(ctx, delivery.EventSelector{Labels: map[string]string{"event": "delayed"}})))
	assert.NotContains(t, outcomes(t, acme), "delayed")
	require.NoError(t, acme.UnblockEndpoint(ctx, "blocked"))
	assert.True(t, must(acme.Endpoint(ctx, "blocked")).Active)
}

// checkRetries returns the events of the requests that have an ordering key.
func checkRetries(t *testing.T, requests []delivery.Request, was remembered) (ordered []string) {
	for _, req := range requests {
		if body, ok := was.Bodies[req.DeliveryID]; ok {
			assert.Equal(t, string(body), string(req.Body), "a retry has the body that was first sent")
		}
		if req.OrderingKey != "" {
			ordered = append(ordered, req.EventID)
		}
	}
	return ordered
}

func checkVersion2Endpoints(t *testing.T, acme *delivery.Tenant, was remembered2) {
	byID, signingIDs := map[string]delivery.Endpoint{}, map[string]string{}
	for _, e := range must(acme.Endpoints(t.Context(), delivery.PageQuery{})).Items {
		byID[e.ID], signingIDs[e.ID] = e, e.SigningID
		assert.Equal(t, secret.Reveal(), e.Secret.Reveal())
	}
	assert.Equal(t, was.SigningIDs, signingIDs)
	sealed := byID["sealed"]
	assert.Equal(t, map[string][]string{"project": {"p1", "q*"}}, sealed.Filter)
	assert.Equal(t, delivery.OAuth2{TokenURL: "https://acme.example/token", ClientID: "outhook", ClientSecret: "kept under the key", Scopes: []string{"hooks"}}, sealed.OAuth2)
	assert.Equal(t, []string{was.Certificate, was.Certificate, was.KeySHA256}, []string{sealed.TLS.Certificate, sealed.TLS.RootCAs, keyDigest(sealed.TLS.Key)})
	assert.True(t, byID["unverified"].Unverified)
	assert.True(t, byID["blocked"].Blocked)
	assert.False(t, byID["gone"].Active)
	assert.Equal(t, 410, byID["gone"].DisabledStatus)
}
