package catalog_test

import (
	"encoding/json"
	"math"
	"math/big"
	"net/netip"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/catalog"
	"github.com/outhook/outhook/delivery/contracts"
	"github.com/outhook/outhook/delivery/internal/schemacheck"
)

func typeOf(t *testing.T, entry catalog.Entry) delivery.EventType {
	t.Helper()
	types, err := catalog.Types(entry)
	require.NoError(t, err)
	return types[0]
}

// assertSchema checks that T's schema accepts T's zero value and the example, and
// refuses some JSON.
func assertSchema[T any](t *testing.T, example T, refused ...string) {
	t.Helper()
	text := typeOf(t, catalog.Define("e", "", example)).Schema
	schema, err := schemacheck.Compile(text)
	require.NoError(t, err)
	zero, err := json.Marshal(*new(T))
	require.NoError(t, err)
	assert.NoError(t, schema.Check(zero), "%s", text)
	for _, data := range refused {
		assert.Error(t, schema.Check([]byte(data)), "%s accepts %s", text, data)
	}
}

type (
	money  struct{ cents int }
	code   int
	code32 int32
	// Audit and Owner are embedded below.
	Audit struct {
		By   string `json:"by"`
		Name int    `json:"name"`
	}
	Owner struct {
		Email string `json:"email"`
	}
	comment struct {
		Text    string    `json:"text"`
		Replies []comment `json:"replies,omitempty"`
		Parent  *comment  `json:"parent,omitempty"`
	}
	tree          map[string]tree
	page[T any]   struct{ Items []T }
	unnamedFields struct{ A int }
)

func (m money) MarshalJSON() ([]byte, error) { return json.Marshal(m.cents) }
func (*code) MarshalText() ([]byte, error)   { return []byte("code"), nil }

func TestASchemaDescribesWhatEncodingJSONWrites(t *testing.T) {
	assertSchema(t, Invoice{Cents: 1}, `{}`, `{"cents":"1"}`, `{"cents":1.5}`, `null`)
	assertSchema(t, &Invoice{}, `[]`)
	assertSchema(t, struct{}{}, `1`)
	assertSchema(t, []Invoice{{}}, `[{}]`)
	assertSchema(t, page[Invoice]{Items: []Invoice{{}}}, `{"Items":[1]}`)
	assertSchema(t, struct{ B []byte }{[]byte("x")}, `{"B":[120]}`)
	assertSchema(t, struct{ B [2]byte }{}, `{"B":"AAA="}`)
	assertSchema(t, struct{ ID uuid.UUID }{uuid.New()}, `{"ID":[]}`)
	assertSchema(t, struct{ At *time.Time }{new(time.Now())}, `{"At":1}`)
	assertSchema(t, struct{ IP netip.Addr }{netip.IPv6Loopback()}, `{"IP":{}}`)
	assertSchema(t, struct{ N json.Number }{"1.5"}, `{"N":"1.5"}`)
	assertSchema(t, struct{ N *big.Int }{big.NewInt(7)}, `{}`)
	assertSchema(t, struct{ M *money }{&money{5}}, `{}`)
	assertSchema(t, struct{ Raw json.RawMessage }{[]byte(`{"a":[1]}`)}, `{}`)
	assertSchema(t, struct{ Any any }{[]int{1}}, `{}`)
	assertSchema(t, map[int]Invoice{1: {}}, `{"1":1}`)
	assertSchema(t, struct{ M map[string]int }{map[string]int{"a": 1}}, `{"M":{"a":"1"}}`)
	assertSchema(t, struct {
		Alone  code
		Listed []code
	}{1, []code{1}}, `{}`)
	assertSchema(t, struct {
		ID      int64  `json:"id,string"`
		Maybe   *bool  `json:"maybe,string"`
		Skipped func() `json:"-"`
		private chan int
	}{Maybe: new(true)}, `{"id":1,"maybe":null}`)
}

func TestEmbeddedStructsFollowEncodingJSON(t *testing.T) {
	assertSchema(t, struct {
		Audit
		*Owner
		unnamedFields
		Title string `json:"name"`
	}{Owner: &Owner{}}, `{"name":"","A":1}`, `{"by":"","name":1,"A":1}`, `{"by":"","name":"","A":1,"email":1}`, `{"by":"","name":""}`)
	assertSchema(t, struct {
		Owner `json:"owner"`
	}{}, `{"email":""}`)
}

func TestARecursiveTypeIsInlineAtTheTop(t *testing.T) {
	thread := comment{Replies: []comment{{Parent: &comment{}}}}
	assertSchema(t, thread, `{"text":"","replies":[{"text":1}]}`, `{"text":"","replies":[null]}`, `{"text":"","parent":{}}`, `null`)
	assertSchema(t, struct{ First, Last *comment }{First: &thread}, `{"First":{},"Last":null}`)
	assertSchema(t, tree{"a": {"b": nil}}, `{"a":{"b":1}}`)

	var top struct {
		Type       string
		Properties map[string]json.RawMessage
	}
	require.NoError(t, json.Unmarshal(typeOf(t, catalog.Define("e", "", thread)).Schema, &top))
	assert.Equal(t, "object", top.Type)
	assert.Len(t, top.Properties, 3)
}

func TestASchemaAllowsFieldsThatAreAddedLater(t *testing.T) {
	schema, err := schemacheck.Compile(typeOf(t, InvoicePaid).Schema)
	require.NoError(t, err)
	assert.NoError(t, schema.Check([]byte(`{"cents":1,"currency":"EUR"}`)))
}

func TestDataThatIsJSONAlreadyIsKeptAsItIs(t *testing.T) {
	const data = `{"b": 1.10}`
	assert.Equal(t, data, string(typeOf(t, catalog.Define("e", "", json.RawMessage(data))).Example))
	assert.Equal(t, data, string(typeOf(t, catalog.Define("e", "", []byte(data))).Example))
}

func TestAnEventHasItsDefinitionsName(t *testing.T) {
	d := catalog.Define(" invoice.paid\n", " Paid. ", Invoice{})
	assert.Equal(t, delivery.Event{Tenant: "acme", Type: "invoice.paid", Data: Invoice{Cents: 1}}, d.Event("acme", Invoice{Cents: 1}))
	assert.Equal(t, "invoice.paid", d.Name())
	assert.Equal(t, "Paid.", typeOf(t, d).Description)
}

func TestTypesNamesWhatIsWrong(t *testing.T) {
	with := func(schema string) catalog.Entry { return InvoicePaid.WithSchema([]byte(schema)) }
	for want, entries := range map[string][]catalog.Entry{
		`"invoice.paid" is listed twice`:                 {InvoicePaid, InvoicePaid},
		`entry 1 is nil`:                                 {InvoicePaid, nil},
		`"": invalid Name: is empty`:                     {catalog.Definition[int]{}},
		`"a b": invalid Name`:                            {catalog.Define("a b", "", 1)},
		`"a.*": invalid Name`:                            {catalog.Define("a.*", "", 1)},
		`invalid Description`:                            {catalog.Define("a", strings.Repeat("x", 64<<10+1), 1)},
		`a chan int cannot be written as JSON`:           {catalog.Define("a", "", struct{ C chan int }{})},
		`unsupported type: map[float64]int`:              {catalog.Define("a", "", map[float64]int{})},
		`its example cannot be written as JSON`:          {catalog.Define("a", "", math.NaN())},
		`invalid Example: is not valid JSON`:             {catalog.Define("a", "", []byte("{"))},
		`invalid Schema: is not a JSON object`:           {with(`{`)},
		`the limit is 1 MiB`:                             {with(`{"title":"` + strings.Repeat("x", 1<<20) + `"}`)},
		`a reference leads back to itself`:               {with(`{"$anchor":"a","allOf":[{"$ref":"#a"}]}`)},
		`its schema cannot be used`:                      {with(`{"$ref":"other.json"}`)},
		`"invoice.paid": its example does not match its`: {with(`{"required":["currency"]}`)},
	} {
		_, err := catalog.Types(entries...)
		assert.ErrorContains(t, err, want)
	}
}

func TestANameThatEncodingJSONIgnoresIsIgnored(t *testing.T) {
	type price struct {
		Audit `json:"by→"`
		Price int `json:"price€"`
		Size  int `json:"tamaño $"`
	}
	assertSchema(t, price{}, `{"by":"","name":0,"price€":1,"tamaño $":1}`, `{"by":"","name":0,"Price":1,"Size":1}`)
}

func TestAMultipleIsJudgedAsItIsWritten(t *testing.T) {
	const cents = `{"multipleOf":0.01,"allOf":[{"minimum":0}]}`
	schema, err := schemacheck.Compile([]byte(`{"items":{"$ref":"#/$defs/cents"},"properties":{"multipleOf":{"not":` + cents + `}},"$defs":{"cents":` + cents + `}}`))
	require.NoError(t, err)
	for data, valid := range map[string]bool{
		`[19.99, 0.07, 1999e-2, 0, 4.35, "text"]`: true, `[19.99, 19.995]`: false, `[-19.99]`: false,
		`{"multipleOf":19.99}`: false, `{"multipleOf":19.995}`: true,
	} {
		assert.Equal(t, valid, schema.Check([]byte(data)) == nil, data)
	}
}

func TestEveryNumberInTheDocumentStatesItsWidth(t *testing.T) {
	type numbers struct {
		A int64
		B *int
		C []uint32
		D map[string]int16
		E code32
		F float32
		G float64
		H uint64
	}
	written := `{"properties":{"z":{"type":["null","integer"]},"a":{"items":{"type":"number"}},"own":{"type":"integer","format":"int32"}},"default":{"type":"number"}}`
	types, err := catalog.Types(catalog.Define("a", "", numbers{}), catalog.Define("b", "", 0).WithSchema([]byte(written)))
	require.NoError(t, err)
	document, err := catalog.OpenAPI(types, catalog.OpenAPIConfig{Contract: contracts.Stripe()})
	require.NoError(t, err)
	var formats []string
	for _, match := range regexp.MustCompile(`"format": "(\w+)"`).FindAllStringSubmatch(string(document), -1) {
		formats = append(formats, match[1])
	}
	assert.Equal(t, strings.Fields("int64 int64  int64 int64 int64 int32 int32 float double uint64  int64 double int32"), formats,
		"each body's created, and then the two schemas in their own order")
}
