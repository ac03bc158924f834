package interop

import (
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/stripe/stripe-go/v85"
	"github.com/stripe/stripe-go/v85/webhook"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/contracts"
	"github.com/outhook/outhook/signing"
)

func stripeGo(r request, secret signing.Secret) error {
	return webhook.ValidatePayload(r.body, r.header.Get("Stripe-Signature"), secret.Reveal())
}

func TestStripeGoAcceptsAndParsesThePresetsRequest(t *testing.T) {
	r := newRig(t, contracts.Stripe(), "")
	req := r.send(delivery.Event{
		ID: "evt_1", Type: "invoice.paid", OccurredAt: time.Unix(1750000000, 0),
		Data: json.RawMessage(`{"id":"in_1","object":"invoice","amount_paid":1200}`),
	})
	assertAccepts(t, stripeGo, req, r.endpoint.Secret)

	event, err := webhook.ConstructEventWithOptions(req.body, req.header.Get("Stripe-Signature"), r.endpoint.Secret.Reveal(),
		webhook.ConstructEventOptions{IgnoreAPIVersionMismatch: true})
	require.NoError(t, err)
	assert.Equal(t, "evt_1", event.ID)
	assert.Equal(t, stripe.EventTypeInvoicePaid, event.Type)
	assert.EqualValues(t, 1750000000, event.Created)
	var invoice stripe.Invoice
	require.NoError(t, json.Unmarshal(event.Data.Raw, &invoice))
	assert.EqualValues(t, 1200, invoice.AmountPaid)
}

func TestStripeGosDefaultParserNeedsAnEnvelopeWithItsAPIVersion(t *testing.T) {
	construct := func(c delivery.Contract) error {
		r := newRig(t, c, "")
		req := r.send(awkwardEvent)
		_, err := webhook.ConstructEvent(req.body, req.header.Get("Stripe-Signature"), r.endpoint.Secret.Reveal())
		return err
	}
	c := contracts.Stripe()
	assert.ErrorContains(t, construct(c), "expects API version")

	c.Envelope = delivery.JSONEnvelope(func(m delivery.Message) delivery.Object {
		return delivery.Object{
			{Name: "id", Value: m.EventID},
			{Name: "object", Value: "event"},
			{Name: "api_version", Value: stripe.APIVersion},
			{Name: "data", Value: delivery.Object{{Name: "object", Value: json.RawMessage(m.Data)}}},
		}
	})
	assert.NoError(t, construct(c))
}

func TestStripeGoAcceptsBothSecretsDuringARotation(t *testing.T) {
	r := newRig(t, contracts.Stripe(), "")
	secrets := []signing.Secret{r.endpoint.Secret, r.rotate()}
	req := r.send(awkwardEvent)
	for _, secret := range secrets {
		assertAccepts(t, stripeGo, req, secret)
	}
}

func TestWeVerifyWhatStripeGoSigns(t *testing.T) {
	secret := signing.NewSecret()
	signedAt := func(at time.Time) request {
		signed := webhook.GenerateTestSignedPayload(&webhook.UnsignedPayload{Payload: []byte(awkwardJSON), Secret: secret.Reveal(), Timestamp: at})
		return request{http.Header{"Stripe-Signature": {signed.Header}}, signed.Payload}
	}
	verify := ours(signing.Stripe())
	assertAccepts(t, verify, signedAt(time.Now()), secret)
	assert.ErrorIs(t, verify(signedAt(time.Now().Add(time.Hour)), secret), signing.ErrFutureTimestamp)
}
