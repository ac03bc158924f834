package interop

import (
	"bytes"
	"encoding/json"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/pb33f/libopenapi"
	validator "github.com/pb33f/libopenapi-validator"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/catalog"
	"github.com/outhook/outhook/delivery/contracts"
)

type order struct {
	ID       uuid.UUID         `json:"id"`
	Cents    int               `json:"cents" jsonschema:"The amount, in cents."`
	PaidAt   *time.Time        `json:"paid_at"`
	Receipt  []byte            `json:"receipt,omitempty"`
	Metadata map[string]string `json:"metadata"`
	Parts    []order           `json:"parts,omitempty"`
}

var (
	orderPaid   = catalog.Define("orders/paid", "An order was paid.", order{Cents: 4200})
	orderVoided = catalog.Define("order.voided", "", []string{"o_1"})
)

// bodySchema compiles the schema of an event type's body, where it is in the document.
func bodySchema(t *testing.T, document []byte, eventType, contentType string) *jsonschema.Schema {
	t.Helper()
	parsed, err := jsonschema.UnmarshalJSON(bytes.NewReader(document))
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	require.NoError(t, compiler.AddResource("urn:webhooks", parsed))
	token := func(s string) string { return url.PathEscape(strings.ReplaceAll(s, "/", "~1")) }
	schema, err := compiler.Compile("urn:webhooks#/webhooks/" + token(eventType) + "/post/requestBody/content/" + token(contentType) + "/schema")
	require.NoError(t, err)
	return schema
}

func validate(schema *jsonschema.Schema, body []byte) error {
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(body))
	if err != nil {
		return err
	}
	return schema.Validate(value)
}

func TestTheExportedOpenAPIDocumentIsValidAndDescribesRealDeliveries(t *testing.T) {
	types, err := catalog.Types(orderPaid, orderVoided)
	require.NoError(t, err)
	full := orderPaid.Event("", order{
		ID: uuid.New(), Cents: 1, PaidAt: new(time.Now()), Receipt: []byte{0xff}, Metadata: map[string]string{"a": "b"}, Parts: []order{{Parts: []order{{}}}},
	})
	full.OrderingKey, full.Labels = "order 1", map[string]string{"shop": "eu"}

	for name, contract := range map[string]delivery.Contract{
		"default": {}, "bare": {Envelope: delivery.NoEnvelope()}, "CloudEvents": {Envelope: delivery.CloudEvents("/shop", nil)},
		"Stripe": contracts.Stripe(), "WAT": contracts.WAT(), "Z2Pay": contracts.Z2Pay(), "Probo": contracts.Probo(),
		"Column": contracts.Column(), "NestJS": contracts.NestJS(),
	} {
		t.Run(name, func(t *testing.T) {
			document, err := catalog.OpenAPI(types, catalog.OpenAPIConfig{Contract: contract})
			require.NoError(t, err)
			parsed, err := libopenapi.NewDocument(document)
			require.NoError(t, err)
			model, err := parsed.BuildV3Model()
			require.NoError(t, err)
			v, errs := validator.NewValidator(parsed)
			require.Empty(t, errs)
			_, faults := v.ValidateDocument()
			require.Empty(t, faults)

			r := newRig(t, contract, "")
			for _, event := range []delivery.Event{orderPaid.Event("", order{}), full, orderVoided.Event("", nil)} {
				sent := r.send(event)
				assert.NoError(t, validate(bodySchema(t, document, event.Type, sent.header.Get("Content-Type")), sent.body), "%s", sent.body)
				parameters := model.Model.Webhooks.GetOrZero(event.Type).Post.Parameters
				require.NotEmpty(t, parameters)
				for _, p := range parameters {
					assert.True(t, !*p.Required || len(sent.header.Values(p.Name)) > 0, "the header %s is required", p.Name)
				}
			}
			for _, data := range []string{`{}`, `{"id":"","cents":1,"paid_at":null,"metadata":null,"parts":[{"cents":"1"}]}`} {
				sent := r.send(delivery.Event{Type: orderPaid.Name(), Data: json.RawMessage(data)})
				assert.Error(t, validate(bodySchema(t, document, orderPaid.Name(), sent.header.Get("Content-Type")), sent.body), "%s", sent.body)
			}
		})
	}
}
