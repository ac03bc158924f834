package catalog

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/outhook/outhook/delivery"
)

// An envelope is a function, so the shape of its bodies is learnt by calling it with
// made-up messages. These are their values, by which they are recognised in a body.
const (
	sampleEventID    = "evt_0198c0de7a3b7c51a2f4d6e8b0c1a2b3"
	sampleDeliveryID = "whd_0198c0de7a3c7d62b3a5e7f9c1d2b3c4"
	sampleSequence   = 1048583
	markerData       = `{"outhook-marker":true}`
)

var sampleTime = time.Date(2026, time.March, 14, 9, 26, 53, 589793000, time.UTC)

// sampleMessages returns a message with nothing optional, and one with everything.
func sampleMessages(eventType string, data []byte) (plain, full delivery.Message) {
	plain = delivery.Message{
		Tenant: "acme", EndpointID: "ep_0198c0de5f1a7b40918273645a6b7c8d", EventID: sampleEventID, DeliveryID: sampleDeliveryID,
		Type: eventType, OccurredAt: sampleTime, EnqueuedAt: sampleTime, Data: data,
	}
	full = plain
	full.OrderingKey, full.Sequence, full.Labels = "key", sampleSequence, map[string]string{}
	return plain, full
}

// describeBody describes the bodies of type t, whose data has the schema at dataRef.
func describeBody(envelope delivery.Envelope, t delivery.EventType, dataRef string) (mediaType, error) {
	marked, _ := sampleMessages(t.Name, []byte(markerData))
	markedBody, _ := wrap(envelope, marked) // an envelope that reads the data may refuse the marker
	data := t.Example
	if len(data) == 0 {
		data = []byte(markerData)
	}
	plain, full := sampleMessages(t.Name, data)
	var samples [][]byte
	for _, m := range []delivery.Message{plain, full} {
		sample, err := wrap(envelope, m)
		if err != nil && len(t.Example) == 0 {
			return mediaType{Schema: &jsonschema.Schema{}}, nil
		} else if err != nil {
			return mediaType{}, fmt.Errorf("the contract's envelope refuses its example: %w", err)
		}
		samples = append(samples, sample)
	}

	b := mediaType{Schema: &jsonschema.Schema{Type: "string"}}
	example := samples[0]
	if json.Valid(example) {
		s := shaper{eventType: t.Name, data: decode(data), dataRef: dataRef}
		if b.Schema = s.shape([]any{decode(samples[0]), decode(samples[1])}, decode(markedBody)); !s.foundData {
			// The envelope rewrites the data, and one example cannot show how.
			b.Schema = &jsonschema.Schema{Type: b.Schema.Type}
		}
	} else {
		example, _ = json.Marshal(string(example)) // a string always encodes
	}
	if len(t.Example) > 0 {
		b.Example = example
	}
	return b, nil
}

// wrap turns a panic into an error, as the dispatcher does.
func wrap(envelope delivery.Envelope, m delivery.Message) (body []byte, err error) {
	defer func() {
		if p := recover(); p != nil {
			body, err = nil, fmt.Errorf("panic: %v", p)
		}
	}()
	return envelope.Wrap(m)
}

// decode returns nil for what is not JSON.
func decode(text []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil {
		return nil
	}
	return value
}

// A shaper makes a schema from sample bodies.
type shaper struct {
	eventType string
	data      any
	dataRef   string
	foundData bool
}

// shape describes one place in a body, from what the samples have there and from what
// the body with the marker for its data has there.
func (s *shaper) shape(samples []any, marked any) *jsonschema.Schema {
	first := samples[0]
	if reflect.DeepEqual(marked, decode([]byte(markerData))) && reflect.DeepEqual(first, s.data) {
		s.foundData = true
		return &jsonschema.Schema{Ref: s.dataRef}
	}
	if slices.ContainsFunc(samples, func(v any) bool { return reflect.TypeOf(v) != reflect.TypeOf(first) }) {
		return &jsonschema.Schema{}
	}
	switch first := first.(type) {
	case map[string]any:
		markedObject, _ := marked.(map[string]any)
		return s.shapeObject(samples, markedObject)
	case []any:
		markedArray, _ := marked.([]any)
		schema := &jsonschema.Schema{Type: "array"}
		for i := range min(len(first), len(markedArray)) {
			schema.PrefixItems = append(schema.PrefixItems, s.shape(first[i:i+1], markedArray[i]))
		}
		return schema
	case string:
		return s.shapeString(first)
	case json.Number:
		return shapeNumber(samples[len(samples)-1].(json.Number))
	case bool:
		return &jsonschema.Schema{Type: "boolean"}
	}
	return &jsonschema.Schema{}
}

// shapeObject requires only the members that every body has.
func (s *shaper) shapeObject(samples []any, marked map[string]any) *jsonschema.Schema {
	members := map[string][]any{}
	for _, sample := range samples {
		for name, value := range sample.(map[string]any) {
			members[name] = append(members[name], value)
		}
	}
	schema := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		markedMember, inMarked := marked[name]
		schema.Properties[name] = s.shape(members[name], markedMember)
		if inMarked && len(members[name]) == len(samples) {
			schema.Required = append(schema.Required, name)
		}
	}
	return schema
}

func shapeNumber(value json.Number) *jsonschema.Schema {
	switch n, _ := value.Int64(); n {
	case sampleSequence:
		return &jsonschema.Schema{Type: "integer", Format: "int64", Description: "Rises with each event that has the same ordering key. It has gaps."}
	case sampleTime.Unix(), sampleTime.UnixMilli(), sampleTime.UnixMicro(), sampleTime.UnixNano():
		return &jsonschema.Schema{Type: "integer", Format: "int64"}
	}
	return &jsonschema.Schema{Type: "number", Format: "double"}
}

func (s *shaper) shapeString(value string) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "string"}
	if _, err := time.Parse(time.RFC3339, value); err == nil {
		schema.Format = "date-time"
	}
	switch value {
	case s.eventType:
		schema.Const = jsonschema.Ptr[any](value)
	case sampleEventID:
		schema.Description = "The event's id. It is the same on every attempt, so use it to ignore repeats."
	case sampleDeliveryID:
		schema.Description = "The id of this event's delivery to this endpoint."
	}
	return schema
}
