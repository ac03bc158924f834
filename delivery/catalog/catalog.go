// Package catalog declares event types from Go types. One declaration gives an event
// that the compiler checks, its JSON Schema, its page in the portal, its test payload
// and its entry in an OpenAPI document.
//
// [Define] declares a type, [Types] turns declarations into [delivery.Config.EventTypes],
// and [OpenAPI] describes those to customers' tools.
package catalog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/match"
	"github.com/outhook/outhook/delivery/internal/schemacheck"
)

// A Definition is an event type whose data is a T. It is safe for concurrent use.
type Definition[T any] struct {
	name, description string
	example           T
	schema            json.RawMessage
}

// Define declares an event type. Customers see the description and the example, and
// [delivery.Tenant.SendTest] sends the example. Define cannot fail, so that it suits a
// package-level variable: [Types] reports what is wrong.
func Define[T any](name, description string, example T) Definition[T] {
	return Definition[T]{name: strings.TrimSpace(name), description: strings.TrimSpace(description), example: example}
}

// WithSchema returns a copy of d that has this JSON Schema in place of the inferred one.
// Use it to say what a Go type cannot, such as the values that a string may have.
func (d Definition[T]) WithSchema(schema json.RawMessage) Definition[T] {
	d.schema = bytes.Clone(schema)
	return d
}

// Name returns the type's name, as endpoints subscribe to it.
func (d Definition[T]) Name() string { return d.name }

// Event returns an event of this type. Set its other fields, such as Labels or
// IdempotencyKey, before you enqueue it.
func (d Definition[T]) Event(tenant string, data T) delivery.Event {
	return delivery.Event{Tenant: tenant, Type: d.name, Data: data}
}

func (d Definition[T]) eventType() (t delivery.EventType, err error) {
	t = delivery.EventType{Name: d.name, Description: d.description, Schema: bytes.Clone(d.schema)}
	if len(t.Schema) == 0 {
		if t.Schema, err = inferSchema(reflect.TypeFor[T]()); err != nil {
			return t, fmt.Errorf("inferring its schema: %w", err)
		}
	}
	example, err := schemacheck.Encode(d.example)
	if err != nil {
		return t, fmt.Errorf("its example cannot be written as JSON: %w", err)
	}
	t.Example = bytes.Clone(example)
	return t, nil
}

// An Entry is a [Definition] of any data type.
type Entry interface {
	eventType() (delivery.EventType, error)
}

// Types returns the catalogue for [delivery.Config.EventTypes], in the order given.
// It infers each schema and checks each example against it. An error names the type.
func Types(entries ...Entry) ([]delivery.EventType, error) {
	types := make([]delivery.EventType, len(entries))
	for i, entry := range entries {
		if entry == nil {
			return nil, fmt.Errorf("catalog: entry %d is nil", i)
		}
		var err error
		if types[i], err = entry.eventType(); err != nil {
			return nil, typeError(types[i], err)
		}
	}
	if err := check(types); err != nil {
		return nil, err
	}
	return types, nil
}

func check(types []delivery.EventType) error {
	var names match.Names
	for _, t := range types {
		if err := checkType(t); err != nil {
			return typeError(t, err)
		}
		if !names.Add(strings.TrimSpace(t.Name)) {
			return fmt.Errorf("catalog: event type %q is listed twice", t.Name)
		}
	}
	return nil
}

func checkType(t delivery.EventType) error {
	if err := t.Validate(); err != nil || len(t.Schema) == 0 {
		return err
	}
	schema, err := schemacheck.Compile(t.Schema)
	if err != nil {
		return fmt.Errorf("its schema cannot be used: %w", err)
	}
	if len(t.Example) == 0 {
		return nil
	}
	if err := schema.Check(t.Example); err != nil {
		return fmt.Errorf("its example does not match its schema: %w", err)
	}
	return nil
}

func typeError(t delivery.EventType, err error) error {
	return fmt.Errorf("catalog: event type %.256q: %w", t.Name, err)
}
