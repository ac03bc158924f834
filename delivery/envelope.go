package delivery

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

const (
	jsonContentType = "application/json"
	microsecondTime = "2006-01-02T15:04:05.000000Z07:00"
)

// Message is an event as it goes to one endpoint. It is the same on every
// attempt, after a crash and on a replay.
type Message struct {
	Tenant, EndpointID  string
	EventID, DeliveryID string
	Type                string
	// OccurredAt and EnqueuedAt are in UTC.
	OccurredAt, EnqueuedAt time.Time
	OrderingKey            string
	// Sequence is the store's number for an event with an ordering key, and
	// otherwise 0. It rises, has gaps and never changes.
	Sequence int64
	// Labels are the event's, each with its values sorted. No envelope of this package sends them.
	Labels map[string]string
	// Data is the event's JSON, or its raw body. Do not write to it.
	Data []byte
}

// Envelope turns a message into a request's body. An event with a raw body
// bypasses it.
type Envelope struct {
	// ContentType defaults to application/json.
	ContentType string
	// Wrap runs for each attempt, so the body must depend on m alone. An error ends the
	// delivery as dead, or as cancelled if it is or wraps [ErrSkip].
	Wrap func(m Message) ([]byte, error)
}

// DefaultEnvelope sends {"id", "type", "timestamp", "data"}, and "sequence"
// for an event with an ordering key.
func DefaultEnvelope() Envelope {
	return JSONEnvelope(func(m Message) Object {
		o := append(make(Object, 0, 5),
			Field{"id", m.EventID},
			Field{"type", m.Type},
			Field{"timestamp", m.OccurredAt.Format(microsecondTime)},
			Field{"data", json.RawMessage(m.Data)},
		)
		if m.OrderingKey != "" {
			o = append(o, Field{"sequence", m.Sequence})
		}
		return o
	})
}

// NoEnvelope sends the event's data as the whole body.
func NoEnvelope() Envelope {
	return Envelope{ContentType: jsonContentType, Wrap: func(m Message) ([]byte, error) { return m.Data, nil }}
}

// CloudEvents sends CloudEvents 1.0 in structured JSON mode. The source is a
// URI reference that names the sender; if empty it is "outhook". An event with
// an ordering key gets the partitionkey and sequence extensions. More
// attributes come from extensions, which may be nil.
//
// CloudEvents has rules that are not checked here. The source has no spaces. An
// extension's name has only lower-case ASCII letters and digits. The pair of
// source and id is unique, whereas an event's id need only be so in its tenant.
func CloudEvents(source string, extensions func(m Message) Object) Envelope {
	if source == "" {
		source = "outhook"
	}
	e := JSONEnvelope(func(m Message) Object {
		o := Object{
			{"specversion", "1.0"},
			{"id", m.EventID},
			{"source", source},
			{"type", m.Type},
			{"time", m.OccurredAt.Format(microsecondTime)},
			{"datacontenttype", jsonContentType},
		}
		if m.OrderingKey != "" {
			// Consumers compare the sequence extension as text.
			o = append(o, Field{"partitionkey", m.OrderingKey}, Field{"sequence", fmt.Sprintf("%019d", m.Sequence)})
		}
		if extensions != nil {
			o = append(o, extensions(m)...)
		}
		return append(o, Field{"data", json.RawMessage(m.Data)})
	})
	e.ContentType = "application/cloudevents+json"
	return e
}

// JSONEnvelope sends the object that build returns.
func JSONEnvelope(build func(m Message) Object) Envelope {
	return Envelope{ContentType: jsonContentType, Wrap: func(m Message) ([]byte, error) {
		return build(m).appendTo(make([]byte, 0, len(m.Data)+256))
	}}
}

// Object is a JSON object whose fields keep their order.
type Object []Field

// Field is one member of an [Object]. A [json.RawMessage] is written byte for
// byte, an Object is nested, and any other value goes through encoding/json.
type Field struct {
	Name  string
	Value any
}

func (o Object) appendTo(b []byte) ([]byte, error) {
	b = append(b, '{')
	for i, f := range o {
		if i > 0 {
			b = append(b, ',')
		}
		var err error
		if b, err = f.appendValue(append(appendString(b, f.Name), ':')); err != nil {
			return nil, fmt.Errorf("field %q: %w", f.Name, err)
		}
	}
	return append(b, '}'), nil
}

func (f Field) appendValue(b []byte) ([]byte, error) {
	switch v := f.Value.(type) {
	case string:
		return appendString(b, v), nil
	case Object:
		return v.appendTo(b)
	case json.RawMessage:
		if len(v) > 0 {
			return append(b, v...), nil
		}
	}
	value, err := json.Marshal(f.Value)
	return append(b, value...), err
}

// appendString spares ids, types and times a trip through encoding/json, which
// would write them as they are.
func appendString(b []byte, s string) []byte {
	if strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune(`"\<>&`, r) }) {
		quoted, _ := json.Marshal(s) // a string always encodes
		return append(b, quoted...)
	}
	return append(append(append(b, '"'), s...), '"')
}
