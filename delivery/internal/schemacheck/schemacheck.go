// Package schemacheck checks JSON against a JSON Schema, for packages catalog and
// deliverytest. Package delivery does not link it.
package schemacheck

import (
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/google/jsonschema-go/jsonschema"
)

// A Schema is a compiled JSON Schema.
type Schema struct {
	text     json.RawMessage
	resolved *jsonschema.Resolved
}

// Compile reads a schema of draft 2020-12 or draft 7. It fetches nothing, so a
// reference to another document is an error.
func Compile(text json.RawMessage) (Schema, error) {
	var schema jsonschema.Schema
	var tree any
	if err := cmp.Or(json.Unmarshal(text, &schema), json.Unmarshal(text, &tree)); err != nil {
		return Schema{}, err
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		return Schema{}, err
	}
	return Schema{text, resolved}, checkLoops(tree)
}

// Check says where and why data does not match the schema.
func (s Schema) Check(data json.RawMessage) error {
	var value any
	if err := json.Unmarshal(data, &value); err != nil {
		return err
	}
	if bytes.Contains(s.text, []byte("multipleOf")) {
		exact, err := Compile(withExactMultiples(s.text, data))
		if err != nil {
			return err
		}
		return exact.resolved.Validate(value)
	}
	return s.resolved.Validate(value)
}

// Encode returns the JSON that an event with this Data is stored with.
func Encode(data any) (json.RawMessage, error) {
	switch v := data.(type) {
	case json.RawMessage:
		return v, nil
	case []byte:
		return v, nil
	}
	return json.Marshal(data)
}
