package catalog

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
)

var (
	jsonMarshaler = reflect.TypeFor[json.Marshaler]()
	textMarshaler = reflect.TypeFor[encoding.TextMarshaler]()
	stringType    = reflect.TypeFor[string]()
)

// An inference describes a Go type as encoding/json writes it. The library reads types
// differently in places (marshalers, bytes, nil maps, embedding, recursion), so it is
// given the schemas of the inner types first.
type inference struct {
	schemas map[reflect.Type]*jsonschema.Schema
	// open holds the types that are being described, and names those that were met
	// again inside themselves. Their schemas go into defs.
	open  map[reflect.Type]bool
	names map[reflect.Type]string
	defs  map[string]*jsonschema.Schema
	taken nameSet
}

func inferSchema(t reflect.Type) (json.RawMessage, error) {
	if t == reflect.TypeFor[[]byte]() { // an event's Data of this type holds JSON
		t = reflect.TypeFor[json.RawMessage]()
	}
	in := inference{
		schemas: map[reflect.Type]*jsonschema.Schema{}, open: map[reflect.Type]bool{},
		names: map[reflect.Type]string{}, defs: map[string]*jsonschema.Schema{}, taken: nameSet{},
	}
	if err := in.learn(t); err != nil {
		return nil, err
	}
	root, err := in.ask(t)
	if err != nil {
		return nil, err
	}
	if root.Ref != "" { // readers expect the properties at the top level
		inline := in.defs[root.Ref[len(defsPrefix):]].CloneSchemas()
		inline.Type, inline.Types = root.Type, root.Types
		root = inline
	}
	if len(in.defs) > 0 {
		root.Defs = in.defs
	}
	return json.Marshal(root)
}

const defsPrefix = "#/$defs/"

func (in *inference) ask(t reflect.Type) (*jsonschema.Schema, error) {
	return jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: in.schemas})
}

// learn records the schemas of t and of the types inside it.
func (in *inference) learn(t reflect.Type) error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if in.schemas[t] != nil {
		return nil
	}
	if s := encodesItself(t); s != nil {
		in.schemas[t] = s
		return nil
	}
	if in.open[t] && t.Name() != "" {
		in.names[t] = in.taken.add(t.Name())
		in.schemas[t] = withTypeOf(t, &jsonschema.Schema{Ref: defsPrefix + in.names[t]})
		return nil
	}
	in.open[t] = true
	s, err := in.describe(t)
	if name, recursive := in.names[t]; recursive && err == nil {
		// Each reference says whether it may be null.
		s.Type, s.Types = "", []string{"null", jsonTypeOf(t)}
		in.defs[name] = s
	} else {
		in.schemas[t] = s
	}
	return err
}

// describe asks the library about a type that is laid out as t is on the wire. That type
// has no name, so the library sees no cycle in it.
func (in *inference) describe(t reflect.Type) (*jsonschema.Schema, error) {
	var inner []reflect.Type
	var plain reflect.Type
	switch t.Kind() {
	case reflect.Struct:
		plain = flatten(t)
		for field := range plain.Fields() {
			inner = append(inner, field.Type)
		}
	case reflect.Map:
		if _, err := json.Marshal(reflect.Zero(t).Interface()); err != nil {
			return nil, err // its keys cannot be written
		}
		plain, inner = reflect.MapOf(stringType, t.Elem()), []reflect.Type{t.Elem()}
	case reflect.Slice:
		plain, inner = reflect.SliceOf(t.Elem()), []reflect.Type{t.Elem()}
	case reflect.Array:
		plain, inner = reflect.ArrayOf(t.Len(), t.Elem()), []reflect.Type{t.Elem()}
	case reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		return nil, fmt.Errorf("a %v cannot be written as JSON", t)
	default:
		return in.describeScalar(t)
	}
	for _, t := range inner {
		if err := in.learn(t); err != nil {
			return nil, err
		}
	}
	s, err := in.ask(plain)
	if err != nil {
		return nil, err
	}
	if t.Kind() == reflect.Struct {
		s.AdditionalProperties = nil // so that adding a field breaks no receiver
	}
	return withTypeOf(t, s), nil
}

func (in *inference) describeScalar(t reflect.Type) (*jsonschema.Schema, error) {
	s, err := in.ask(t)
	if err != nil {
		return nil, err
	}
	s.Format = widths[t.Kind()]
	return s, nil
}

func jsonTypeOf(t reflect.Type) string {
	if t.Kind() == reflect.Slice || t.Kind() == reflect.Array {
		return "array"
	}
	return "object"
}

// withTypeOf sets the JSON type of a container's schema.
func withTypeOf(t reflect.Type, s *jsonschema.Schema) *jsonschema.Schema {
	if s.Type, s.Types = jsonTypeOf(t), nil; t.Kind() == reflect.Map || t.Kind() == reflect.Slice {
		s.Type, s.Types = "", []string{"null", s.Type}
	}
	return s
}

// encodesItself returns the schema of a type that is not written by its kind, or nil.
func encodesItself(t reflect.Type) *jsonschema.Schema {
	switch {
	case t == reflect.TypeFor[time.Time]():
		return &jsonschema.Schema{Type: "string", Format: "date-time"}
	case t == reflect.TypeFor[json.Number]():
		return &jsonschema.Schema{Type: "number", Format: "decimal"}
	case t.Implements(textMarshaler) && !reflect.PointerTo(t).Implements(jsonMarshaler) && t.Kind() != reflect.Interface:
		return &jsonschema.Schema{Type: "string"}
	case t.Kind() == reflect.Interface || marshals(t):
		// The types are listed because the library would add "null" to an empty list.
		return &jsonschema.Schema{Types: slices.Clone(jsonTypes)}
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8 && !marshals(t.Elem()):
		return &jsonschema.Schema{Types: []string{"null", "string"}, ContentEncoding: "base64"}
	}
	return nil
}

var jsonTypes = []string{"null", "boolean", "number", "string", "array", "object"}

func marshals(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(jsonMarshaler) || reflect.PointerTo(t).Implements(textMarshaler)
}
