package delivery

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/outhook/outhook/delivery/internal/inputcode"
	"github.com/outhook/outhook/delivery/internal/match"
)

const (
	maxCatalogTypes     = 5000
	maxDescriptionBytes = 64 << 10
	maxSchemaBytes      = 1 << 20
)

// EventType is an entry in the catalogue, [Config.EventTypes]. Only Name is required.
type EventType struct {
	// Name is the [Event.Type]. Description is text for customers, of up to 64 KiB.
	Name, Description string
	// Schema is a JSON Schema of up to 1 MiB for [Event.Data]. Example is such data,
	// which [Tenant.SendTest] sends.
	Schema, Example json.RawMessage
}

func (t EventType) clone() EventType {
	t.Schema, t.Example = bytes.Clone(t.Schema), bytes.Clone(t.Example)
	return t
}

// Validate returns the [*InputError] for which [New] would refuse t. It checks that
// Schema and Example are JSON, but not that they agree: package catalog does that.
func (t EventType) Validate() error {
	switch schema := bytes.TrimSpace(t.Schema); {
	case len(t.Description) > maxDescriptionBytes || !utf8.ValidString(t.Description):
		return invalid("Description", "must be UTF-8; the limit is 64 KiB")
	case len(schema) > maxSchemaBytes:
		return invalid("Schema", fmt.Sprintf("is %d bytes; the limit is 1 MiB", len(schema)))
	case len(t.Schema) > 0 && (!json.Valid(t.Schema) || !utf8.Valid(schema) || !bytes.ContainsAny(schema[:1], "{tf")):
		return invalid("Schema", "is not a JSON object, true or false")
	}
	if len(t.Example) > 0 {
		if err := checkJSON("Example", t.Example); err != nil {
			return err
		}
	}
	return checkName("Name", strings.TrimSpace(t.Name))
}

// catalog is a dispatcher's copy of Config.EventTypes.
type catalog struct {
	types []EventType
	names match.Names
}

func (c *catalog) addAll(types []EventType) error {
	if len(types) > maxCatalogTypes {
		return invalid("EventTypes", fmt.Sprintf("has %d entries; the limit is %d", len(types), maxCatalogTypes))
	}
	for _, t := range types {
		t.Name = strings.TrimSpace(t.Name)
		if bad, ok := errors.AsType[*InputError](t.Validate()); ok {
			return invalid("EventTypes", fmt.Sprintf("the %s of %.256q: %s", bad.Field, t.Name, bad.Reason))
		}
		if !c.names.Add(t.Name) {
			return invalid("EventTypes", fmt.Sprintf("%q is listed twice", t.Name))
		}
		c.types = append(c.types, t.clone())
	}
	return nil
}

// checkListed refuses a name or a pattern that matches nothing in the catalogue.
func (c *catalog) checkListed(field, pattern string) error {
	if c.names.Allows(pattern) {
		return nil
	}
	nearest := c.names.Nearest(pattern)
	return &InputError{
		Field: field, Code: inputcode.UnknownEventType, Value: pattern, Suggestion: nearest,
		Reason: fmt.Sprintf("%q matches no event type in the catalogue; the nearest is %q", pattern, nearest),
	}
}

// example returns what a test of this type sends by default.
func (c *catalog) example(name string) json.RawMessage {
	if i, ok := c.names.Index(name); ok && len(c.types[i].Example) > 0 {
		return c.types[i].Example
	}
	return json.RawMessage(`{"test":true}`)
}

// EventTypes returns a copy of the catalogue, in the order of [Config.EventTypes].
func (d *Dispatcher) EventTypes() []EventType {
	types := slices.Clone(d.catalog.types)
	for i := range types {
		types[i] = types[i].clone()
	}
	return types
}

// CheckSubscription returns the [*InputError] that [Tenant.CreateEndpoint] would
// give for this contract name and these event types. It stores nothing, so an
// application can check its own configuration or form with it.
func (d *Dispatcher) CheckSubscription(contract string, eventTypes []string) error {
	if _, err := d.contracts.choose(strings.TrimSpace(contract)); err != nil {
		return err
	}
	_, err := d.cleanSubscription(eventTypes, nil)
	return err
}

// cleanSubscription checks the event types that are to replace an endpoint's stored
// ones. Those stay valid, so that dropping a type makes no endpoint impossible to edit.
func (d *Dispatcher) cleanSubscription(patterns, stored []string) ([]string, error) {
	patterns, err := cleanPatterns("EventTypes", patterns)
	if err != nil {
		return nil, err
	}
	for _, p := range patterns {
		if slices.Contains(stored, p) {
			continue
		}
		if err := d.catalog.checkListed("EventTypes", p); err != nil {
			return nil, err
		}
	}
	return patterns, nil
}

// ExampleBody returns the body, and its content type, with which the named contract sends
// the catalogue's example of an event type. Its ids are made up.
func (d *Dispatcher) ExampleBody(contract, eventType string) (body []byte, contentType string, err error) {
	if _, err := d.contracts.choose(contract); err != nil {
		return nil, "", err
	}
	event, _, err := d.prepare(&Event{ID: "evt_example", Type: eventType, Data: d.catalog.example(eventType)})
	if err != nil {
		return nil, "", err
	}
	event.CreatedAt = event.OccurredAt
	return d.contracts.body(contract, &event, messageOf(&event, "ep_example", "whd_example"))
}
