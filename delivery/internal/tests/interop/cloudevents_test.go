package interop

import (
	"crypto/rand"
	"crypto/rsa"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/contracts"
)

func cloudEvent(t *testing.T, r request) *event.Event {
	t.Helper()
	e, err := cehttp.NewEventFromHTTPRequest(r.asHTTP())
	require.NoError(t, err)
	require.NoError(t, e.Validate())
	assert.Equal(t, event.CloudEventsVersionV1, e.SpecVersion())
	assert.Equal(t, "evt_1", e.ID())
	assert.Equal(t, "invoice.paid", e.Type())
	assert.Equal(t, awkwardJSON, string(e.Data()))
	return e
}

func TestTheCloudEventsSDKReadsOurEnvelope(t *testing.T) {
	ordered := awkwardEvent
	ordered.OrderingKey, ordered.OccurredAt = "invoice-7", time.Date(2026, time.June, 24, 18, 32, 5, 184_500_000, time.UTC)
	e := cloudEvent(t, newRig(t, delivery.Contract{Envelope: delivery.CloudEvents("/billing", nil)}, "").send(ordered))
	assert.Equal(t, "/billing", e.Source())
	assert.WithinDuration(t, ordered.OccurredAt, e.Time(), 0)
	assert.Equal(t, "invoice-7", e.Extensions()["partitionkey"])
	assert.Regexp(t, `^\d{19}$`, e.Extensions()["sequence"])
}

func TestTheCloudEventsSDKReadsTheAdobePresetsRequest(t *testing.T) {
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	key := contracts.AdobeKey{Signer: private, Path: "/key.pem"}
	c, err := contracts.Adobe(key, key, contracts.AdobeConfig{ClientID: func(delivery.Message) string { return "client-1" }})
	require.NoError(t, err)

	req := newRig(t, c, "").send(awkwardEvent)
	e := cloudEvent(t, req)
	assert.Equal(t, "client-1", e.Extensions()["recipientclientid"])
	assert.Equal(t, req.header.Get("x-adobe-event-id"), e.Extensions()["eventid"])
}
