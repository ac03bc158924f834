package catalog_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/catalog"
	"github.com/outhook/outhook/delivery/contracts"
	"github.com/outhook/outhook/signing"
)

type document struct {
	Webhooks map[string]struct {
		Post struct {
			OperationID string
			Parameters  []struct {
				Name     string
				Required bool
			}
			RequestBody struct {
				Content map[string]struct{ Schema, Example json.RawMessage }
			}
		}
	}
	Components struct{ Schemas map[string]json.RawMessage }
}

func export(t *testing.T, c delivery.Contract, types ...delivery.EventType) (doc document) {
	t.Helper()
	text, err := catalog.OpenAPI(types, catalog.OpenAPIConfig{Contract: c})
	require.NoError(t, err)
	again, err := catalog.OpenAPI(types, catalog.OpenAPIConfig{Contract: c})
	require.NoError(t, err)
	require.Equal(t, string(text), string(again))
	require.NoError(t, json.Unmarshal(text, &doc))
	return doc
}

func TestTheBodyIsTheEnvelopeAroundTheData(t *testing.T) {
	paid := typeOf(t, InvoicePaid)
	doc := export(t, delivery.Contract{}, paid)
	body := doc.Webhooks["invoice.paid"].Post.RequestBody.Content["application/json"]

	assert.JSONEq(t, `{"type":"object","required":["data","id","timestamp","type"],"properties":{
		"id":{"type":"string","description":"The event's id. It is the same on every attempt, so use it to ignore repeats."},
		"type":{"type":"string","const":"invoice.paid"},
		"timestamp":{"type":"string","format":"date-time"},
		"sequence":{"type":"integer","format":"int64","description":"Rises with each event that has the same ordering key. It has gaps."},
		"data":{"$ref":"#/components/schemas/invoice.paid"}}}`, string(body.Schema))
	assert.JSONEq(t, string(paid.Schema), string(doc.Components.Schemas["invoice.paid"]))
	assert.Contains(t, string(body.Example), `"cents": 4200`)
}

func TestOtherEnvelopes(t *testing.T) {
	const ref = `{"$ref":"#/components/schemas/invoice.paid"}`
	wrap := func(f func(m delivery.Message) string) delivery.Envelope {
		return delivery.Envelope{Wrap: func(m delivery.Message) ([]byte, error) { return []byte(f(m)), nil }}
	}
	for name, c := range map[string]struct {
		envelope delivery.Envelope
		schema   string
	}{
		"none": {delivery.NoEnvelope(), ref},
		"a list": {
			wrap(func(m delivery.Message) string { return fmt.Sprintf(`[%s]`, m.Data) }),
			`{"type":"array","prefixItems":[` + ref + `]}`,
		},
		"labels, which may be null": {
			delivery.JSONEnvelope(func(m delivery.Message) delivery.Object {
				return delivery.Object{{Name: "labels", Value: m.Labels}, {Name: "data", Value: json.RawMessage(m.Data)}}
			}),
			`{"type":"object","required":["data","labels"],"properties":{"labels":true,"data":` + ref + `}}`,
		},
		"rewritten data": {wrap(func(m delivery.Message) string { return fmt.Sprintf(`{"text":%q}`, m.Data) }), `{"type":"object"}`},
		"not JSON":       {wrap(func(m delivery.Message) string { return "<" + m.Type + "/>" }), `{"type":"string"}`},
	} {
		body := export(t, delivery.Contract{Envelope: c.envelope}, typeOf(t, InvoicePaid)).Webhooks["invoice.paid"].Post.RequestBody.Content["application/json"]
		assert.JSONEq(t, c.schema, string(body.Schema), name)
		assert.NotEmpty(t, body.Example, name)
	}
}

func TestHeadersFollowTheContract(t *testing.T) {
	headers := func(c delivery.Contract) map[string]bool {
		required := map[string]bool{}
		for _, p := range export(t, c, delivery.EventType{Name: "a"}).Webhooks["a"].Post.Parameters {
			required[p.Name] = p.Required
		}
		return required
	}
	assert.Equal(t, map[string]bool{
		"webhook-id": true, "webhook-timestamp": true, "webhook-signature": true, "webhook-delivery-id": true, "webhook-attempt": true,
	}, headers(delivery.Contract{}))
	assert.Equal(t, map[string]bool{"stripe-signature": true}, headers(contracts.Stripe()))
	assert.Equal(t, map[string]bool{"x-retry": false, "x-hub-signature-256": false}, headers(delivery.Contract{
		Signers: []signing.Signer{signing.GitHub()}, SecretOptional: true,
		Headers: func(req *delivery.Request) {
			if req.Attempt > 1 {
				req.Header = http.Header{"X-Retry": {"true"}}
			}
		},
	}))
}

func TestNamesThatOpenAPIDoesNotAllowGetDistinctKeys(t *testing.T) {
	doc := export(t, delivery.Contract{}, delivery.EventType{Name: "orders/create"}, delivery.EventType{Name: "orders:create"})
	assert.Equal(t, "orders_create", doc.Webhooks["orders/create"].Post.OperationID)
	assert.Equal(t, "orders_create_2", doc.Webhooks["orders:create"].Post.OperationID)
	assert.Len(t, doc.Components.Schemas, 2)
}

func TestReferencesMoveWithTheirSchema(t *testing.T) {
	doc := export(t, delivery.Contract{},
		delivery.EventType{Name: "a", Schema: []byte(`{"items": { "$ref" : "#" }, "not":{"$ref":"#/$defs/x"}, "$defs":{"x":{"title":"{\"$ref\":\"#\"}"}}}`)},
		delivery.EventType{Name: "b", Schema: []byte(`{"$id":"urn:b","items":{"$ref":"#"}}`)})
	assert.JSONEq(t, `{"items":{"$ref":"#/components/schemas/a"},"not":{"$ref":"#/components/schemas/a/$defs/x"},"$defs":{"x":{"title":"{\"$ref\":\"#\"}"}}}`,
		string(doc.Components.Schemas["a"]))
	assert.JSONEq(t, `{"$id":"urn:b","items":{"$ref":"#"}}`, string(doc.Components.Schemas["b"]))
}

func TestOpenAPINamesWhatIsWrong(t *testing.T) {
	paid := []delivery.EventType{typeOf(t, InvoicePaid)}
	for want, c := range map[string]delivery.Contract{
		`"invoice.paid": the contract's envelope refuses its example: no`: {
			Envelope: delivery.Envelope{Wrap: func(delivery.Message) ([]byte, error) { return nil, errors.New("no") }},
		},
		"panic: broken":     {Envelope: delivery.Envelope{Wrap: func(delivery.Message) ([]byte, error) { panic("broken") }}},
		"Signers[0] is nil": {Signers: []signing.Signer{nil}},
	} {
		_, err := catalog.OpenAPI(paid, catalog.OpenAPIConfig{Contract: c})
		assert.ErrorContains(t, err, want)
	}
	_, err := catalog.OpenAPI([]delivery.EventType{{Name: "a", Schema: []byte(`{"type":"string"}`), Example: []byte(`1`)}}, catalog.OpenAPIConfig{})
	assert.ErrorContains(t, err, "its example does not match")
}

func FuzzASchemaIsRefusedOrExported(f *testing.F) {
	f.Add(`{"type":"object","properties":{"a":{"$ref":"#"}}}`, `{"a":{}}`)
	f.Add(`true`, `null`)
	f.Add(`{"$ref":"#"}`, `1`)
	f.Add(`{"$defs":{"a":{"anyOf":[{"$ref":"#/$defs/a"}]}},"items":{"$ref":"#/$defs/a"}}`, `[1]`)
	f.Add(`{"properties":{"a":null},"pattern":"("}`, `{"a":1}`)
	f.Fuzz(func(t *testing.T, schema, example string) {
		text, err := catalog.OpenAPI([]delivery.EventType{{Name: "a", Schema: []byte(schema), Example: []byte(example)}}, catalog.OpenAPIConfig{})
		if err != nil {
			require.ErrorContains(t, err, `catalog: event type "a": `)
			return
		}
		require.True(t, json.Valid(text))
	})
}
