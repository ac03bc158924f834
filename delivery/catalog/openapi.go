package catalog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/schemacheck"
	"github.com/outhook/outhook/signing"
)

// OpenAPIConfig adjusts the document that [OpenAPI] writes.
type OpenAPIConfig struct {
	// Title, Version and Description fill in the document's info. The first two default
	// to "Webhooks" and "1".
	Title, Version, Description string
	// Contract gives the envelope and the headers. The zero value is Outhook's own.
	Contract delivery.Contract
}

// OpenAPI returns an OpenAPI 3.1 document in JSON, with an entry under "webhooks" for
// each type. An entry describes the request as it is sent under the contract: its
// headers, and its envelope with the type's data inside. The same input always gives the
// same bytes.
//
// If the contract's envelope rewrites the data, as a chat message does, the entry has the
// body's example but not its members.
func OpenAPI(types []delivery.EventType, cfg OpenAPIConfig) ([]byte, error) {
	if err := check(types); err != nil {
		return nil, err
	}
	contract := withDefaults(cfg.Contract)
	if i := slices.Index(contract.Signers, nil); i >= 0 {
		return nil, fmt.Errorf("catalog: the contract's Signers[%d] is nil", i)
	}
	doc := document{
		OpenAPI:  "3.1.0",
		Info:     info{Title: cmp.Or(cfg.Title, "Webhooks"), Version: cmp.Or(cfg.Version, "1"), Description: cfg.Description},
		Webhooks: map[string]pathItem{}, Components: components{Schemas: map[string]json.RawMessage{}},
	}
	keys := nameSet{}
	for _, t := range types {
		t.Name = strings.TrimSpace(t.Name)
		key := keys.add(t.Name)
		ref := "#/components/schemas/" + key
		body, err := describeBody(contract.Envelope, t, ref)
		if err != nil {
			return nil, typeError(t, err)
		}
		doc.Components.Schemas[key] = schemacheck.Rewrite(movedTo(ref, t.Schema), stateWidth)
		doc.Webhooks[t.Name] = pathItem{Post: operation{
			ID: key, Summary: t.Name, Description: t.Description, Parameters: describeHeaders(contract, t),
			RequestBody: requestBody{Required: true, Content: map[string]mediaType{contract.Envelope.ContentType: body}},
			Responses: map[string]response{
				"2XX":     {"The webhook was accepted."},
				"default": {"The attempt failed. The webhook may be sent again."},
			},
		}}
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(doc); err != nil {
		return nil, fmt.Errorf("catalog: %w", err)
	}
	return out.Bytes(), nil
}

func withDefaults(c delivery.Contract) delivery.Contract {
	standard := delivery.DefaultEnvelope()
	if c.Envelope.Wrap == nil {
		c.Envelope.Wrap = standard.Wrap
	}
	c.Envelope.ContentType = cmp.Or(c.Envelope.ContentType, standard.ContentType)
	if c.Headers == nil {
		c.Headers = delivery.DefaultHeaders
	}
	if c.Signers == nil {
		c.Signers = []signing.Signer{signing.Standard()}
	}
	return c
}

// localRef matches the start of a reference to a place in the same document.
var localRef = regexp.MustCompile(`([{,]\s*"\$ref"\s*:\s*")#(["/])`)

// movedTo returns a schema as it must read at ref, where "#" means the whole document.
// A schema with an $id is a document of its own.
func movedTo(ref string, schema json.RawMessage) json.RawMessage {
	var head struct {
		ID string `json:"$id"`
	}
	switch trimmed := string(bytes.TrimSpace(schema)); {
	case trimmed == "" || trimmed == "true":
		return json.RawMessage("{}")
	case json.Unmarshal(schema, &head) != nil || head.ID != "":
		return schema
	}
	return localRef.ReplaceAll(schema, []byte("${1}"+ref+"${2}"))
}

// describeHeaders tries a first attempt and a retry, and requires the headers of both.
func describeHeaders(c delivery.Contract, t delivery.EventType) (parameters []parameter) {
	data := t.Example
	if len(data) == 0 {
		data = []byte("{}")
	}
	plain, full := sampleMessages(t.Name, data)
	messages, seen := []delivery.Message{plain, full}, map[string]int{}
	for i, m := range messages {
		req := &delivery.Request{
			URL: "https://example.com/", Header: http.Header{}, Body: data, Message: m, Attempt: i + 1, Time: sampleTime, DueAt: sampleTime,
		}
		c.Headers(req)
		for name := range req.Header {
			seen[strings.ToLower(name)]++
		}
	}
	required := map[string]bool{}
	for name, times := range seen {
		required[name] = times == len(messages)
	}
	for _, signer := range c.Signers {
		for _, name := range signer.Headers() {
			name = strings.ToLower(name)
			required[name] = required[name] || !c.SecretOptional
		}
	}
	for _, name := range slices.Sorted(maps.Keys(required)) {
		parameters = append(parameters, parameter{Name: name, In: "header", Required: required[name], Schema: &jsonschema.Schema{Type: "string"}})
	}
	return parameters
}

// The parts of OpenAPI 3.1 that the document uses.
type (
	document struct {
		OpenAPI    string              `json:"openapi"`
		Info       info                `json:"info"`
		Webhooks   map[string]pathItem `json:"webhooks"`
		Components components          `json:"components"`
	}
	info struct {
		Title       string `json:"title"`
		Version     string `json:"version"`
		Description string `json:"description,omitempty"`
	}
	components struct {
		Schemas map[string]json.RawMessage `json:"schemas"`
	}
	pathItem struct {
		Post operation `json:"post"`
	}
	operation struct {
		ID          string              `json:"operationId"`
		Summary     string              `json:"summary"`
		Description string              `json:"description,omitempty"`
		Parameters  []parameter         `json:"parameters,omitempty"`
		RequestBody requestBody         `json:"requestBody"`
		Responses   map[string]response `json:"responses"`
	}
	parameter struct {
		Name     string             `json:"name"`
		In       string             `json:"in"`
		Required bool               `json:"required"`
		Schema   *jsonschema.Schema `json:"schema"`
	}
	requestBody struct {
		Required bool                 `json:"required"`
		Content  map[string]mediaType `json:"content"`
	}
	mediaType struct {
		Schema  *jsonschema.Schema `json:"schema"`
		Example json.RawMessage    `json:"example,omitempty"`
	}
	response struct {
		Description string `json:"description"`
	}
)
