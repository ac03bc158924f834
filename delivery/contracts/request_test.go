package contracts_test

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/contracts"
)

func TestWATSendsItsIDsBesideAStandardSignature(t *testing.T) {
	run(t, contracts.WAT(), always(200), func(r *rig) {
		req := r.first()
		const body = `{"id":"evt_1","type":"invoice.paid","timestamp":"1999-06-24T18:32:05.184500Z","data":` + data + `}`
		assert.Equal(r, body, string(req.Body))
		assertHeaders(r, req, withStandard(body, map[string]string{
			"X-WAT-Event-Id": "evt_1", "X-WAT-Delivery": req.DeliveryID, "X-WAT-Timestamp": sentAt,
		}))
	})
}

func TestZ2PaySendsTheDeliveryIDInItsBody(t *testing.T) {
	run(t, contracts.Z2Pay(), always(200), func(r *rig) {
		req := r.first()
		assert.Regexp(r, `^whd_[0-9a-f]{24}$`, req.DeliveryID)
		body := `{"id":"` + req.DeliveryID + `","type":"invoice.paid","data":` + data +
			`,"occurredAt":"1999-06-24T18:32:05.184Z","companyId":"acme"}`
		assert.Equal(r, body, string(req.Body))
		assertHeaders(r, req, map[string]string{
			"User-Agent": "Z2Pay-Webhooks/1.0", "X-Webhook-Event-Id": "evt_1",
			"X-Webhook-Timestamp": "2000-01-01T00:00:00.000Z", "X-Webhook-Signature": hex.EncodeToString(mac(secret, body)),
		})
		assert.NotEqual(r, req.DeliveryID, r.first().DeliveryID)
	})
}

func TestZ2PayWithoutASecretSendsNeitherSignatureNorTimestamp(t *testing.T) {
	run(t, contracts.Z2Pay(), always(200), func(r *rig) {
		assert.Empty(r, r.withoutSecret().Secret)
		assertHeaders(r, r.first(), map[string]string{"User-Agent": "Z2Pay-Webhooks/1.0", "X-Webhook-Event-Id": "evt_1"})
	})
}

func TestProboNamesTheDeliveryTheEndpointAndTheTenant(t *testing.T) {
	run(t, contracts.Probo(), always(200), func(r *rig) {
		req := r.first()
		body := `{"eventId":"` + req.DeliveryID + `","subscriptionId":"ep_1","organizationId":"acme",` +
			`"eventType":"invoice.paid","createdAt":"1999-06-24T18:32:05.1845Z","data":` + data + `}`
		assert.Equal(r, body, string(req.Body))
		assertHeaders(r, req, map[string]string{
			"Idempotency-Key": req.DeliveryID, "X-Probo-Webhook-Delivery-Id": req.DeliveryID,
			"X-Probo-Webhook-Event": "invoice.paid", "X-Probo-Webhook-Organization-Id": "acme",
			"X-Probo-Webhook-Timestamp": sentAt, "X-Probo-Webhook-Signature": hex.EncodeToString(mac(secret, sentAt+":"+body)),
		})
	})
}

func TestColumnNamesTheEndpointInAHeader(t *testing.T) {
	run(t, contracts.Column(), always(200), func(r *rig) {
		req := r.first()
		const body = `{"id":"evt_1","created_at":"1999-06-24T18:32:05Z","type":"invoice.paid","data":` + data + `}`
		assert.Equal(r, body, string(req.Body))
		assertHeaders(r, req, map[string]string{"Webhook-Endpoint-Id": "ep_1", "Column-Signature": hex.EncodeToString(mac(secret, body))})
	})
}

func TestStripeNestsTheDataAndSignsWithBothSecretsForADay(t *testing.T) {
	run(t, contracts.Stripe(), always(200), func(r *rig) {
		req := r.first()
		const body = `{"id":"evt_1","object":"event","created":930249125,"type":"invoice.paid","data":{"object":` + data + `}}`
		assert.Equal(r, body, string(req.Body))
		assertHeaders(r, req, map[string]string{"Stripe-Signature": fmt.Sprintf("t=%s,v1=%x", sentAt, mac(secret, sentAt+"."+body))})

		rotated, err := r.tenant.RotateSecret(r.Context(), delivery.RotateRequest{EndpointID: "ep_1"})
		require.NoError(r, err)
		r.after(day - sec)
		req = r.first()
		signed := "946771199." + string(req.Body)
		assert.Equal(r, fmt.Sprintf("t=946771199,v1=%x,v1=%x", mac(rotated.Secret, signed), mac(secret, signed)), req.Header.Get("Stripe-Signature"))

		r.after(2 * sec)
		req = r.first()
		assert.Equal(r, fmt.Sprintf("t=946771201,v1=%x", mac(rotated.Secret, "946771201."+string(req.Body))), req.Header.Get("Stripe-Signature"))
	})
}

func TestChaingatewaySendsThePayloadAndSignsItsTxidIfThereIsASecret(t *testing.T) {
	run(t, contracts.Chaingateway(), always(200), func(r *rig) {
		req := r.first()
		assert.Equal(r, data, string(req.Body))
		assertHeaders(r, req, map[string]string{"X-Signature": base64.StdEncoding.EncodeToString(mac(secret, "0xabc"))})

		assert.Empty(r, r.withoutSecret().Secret)
		assertHeaders(r, r.first(), nil)
	})
}

func TestChaingatewayRefusesAnEventWithoutATxidAndStoresNothing(t *testing.T) {
	run(t, contracts.Chaingateway(), always(200), func(r *rig) {
		for _, payload := range []string{`{}`, `{"txid":""}`, `{"txid":null}`, `{"TXID":"1"}`, `{"tx":{"txid":"1"}}`, `["txid"]`} {
			_, err := r.d.Enqueue(r.Context(), delivery.Event{Tenant: "acme", Type: "deposit", Data: json.RawMessage(payload)})
			var input *delivery.InputError
			require.ErrorAs(r, err, &input, payload)
			assert.Contains(r, input.Reason, "txid")
		}
		feed, err := r.tenant.Feed(r.Context(), delivery.FeedQuery{})
		require.NoError(r, err)
		assert.Empty(r, feed.Items)
	})
}

func TestNestJSSendsStandardWebhooksAndNothingElse(t *testing.T) {
	run(t, contracts.NestJS(), always(200), func(r *rig) {
		req := r.first()
		const body = `{"type":"invoice.paid","timestamp":"1999-06-24T18:32:05.184Z","data":` + data + `}`
		assert.Equal(r, body, string(req.Body))
		assertHeaders(r, req, withStandard(body, map[string]string{}))
	})
}

func TestSvixSendsTheBarePayloadUnderBothSetsOfHeaders(t *testing.T) {
	run(t, contracts.Svix(), always(200), func(r *rig) {
		req := r.first()
		assert.Equal(r, data, string(req.Body))
		assertHeaders(r, req, withStandard(data, map[string]string{
			"svix-id": "evt_1", "svix-timestamp": sentAt,
			"svix-signature": "v1," + base64.StdEncoding.EncodeToString(mac(standardKey, "evt_1."+sentAt+"."+data)),
		}))
	})
}
