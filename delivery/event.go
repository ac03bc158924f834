package delivery

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/outhook/outhook/delivery/internal/inputcode"
	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/store"
)

// Event is something to tell a tenant's endpoints. Only Type is required.
type Event struct {
	// ID is made if empty. It is unique within the tenant, has no full stop,
	// and a repeat of it is treated like a repeated IdempotencyKey.
	ID string
	// Tenant may be empty: that is a tenant like any other.
	Tenant string
	// Type is printable text without spaces or *, such as "invoice.paid".
	Type string
	// Data is serialised once, with encoding/json. A [json.RawMessage] or a
	// []byte must hold JSON, and reaches the receiver byte for byte. The
	// limit is 5 MiB.
	Data any
	// Labels, such as project=p1 or order=1001, are what endpoints filter by and what
	// events are found and erased by. A label may have several values, separated by spaces,
	// and a filter or a search matches any of them. There may be 16 labels, and 64 values in
	// all. Names and values are printable text without *, of up to 256 bytes. The tenant
	// sees them, but they are sent only if an [Envelope] adds them.
	Labels map[string]string
	// IdempotencyKey makes a repeat of this call return the first event, for as long as
	// that is retained. If it differs in anything but its ID, OccurredAt and SendAt, the
	// result is [ErrConflict]. Once the first is cancelled, SendAt may not differ either.
	IdempotencyKey string
	// OrderingKey sends an endpoint the events that share it one at a time,
	// in the order enqueued.
	OrderingKey string

	// Body and its ContentType, instead of Data, are sent with no envelope.
	Body        []byte
	ContentType string

	// OccurredAt is the time in the envelope. The default is now.
	OccurredAt time.Time
	// SendAt is a time before which the event is not sent.
	SendAt time.Time

	// EndpointID sends the event to this endpoint alone, whatever event
	// types and filter it has.
	EndpointID string
	// CallbackURL, with EndpointID, replaces the endpoint's URL for this
	// event. It must have the same scheme, host and port.
	CallbackURL string
}

// Receipt says what became of an enqueued event.
type Receipt struct {
	EventID string
	// Duplicate reports that EventID was stored by an earlier call, and that
	// this one stored nothing.
	Duplicate bool
	// Queued is how many deliveries this call made that will be tried.
	Queued int
	// Dead is how many it recorded as dead, for a disabled endpoint or a suspended
	// tenant.
	Dead int
}

// addressing is the part of an Event that routing needs.
type addressing struct {
	endpointID, callbackURL string
	sendAt                  time.Time
}

// prepare checks an event and turns it into a record that shares no memory
// with the caller.
func (d *Dispatcher) prepare(e *Event) (stored store.Event, to addressing, err error) {
	stored = store.Event{
		Tenant: e.Tenant, ID: strings.TrimSpace(e.ID), Type: strings.TrimSpace(e.Type),
		IdempotencyKey: e.IdempotencyKey, OrderingKey: e.OrderingKey,
		ContentType: strings.TrimSpace(e.ContentType),
	}
	if e.ID == "" {
		stored.ID = d.cfg.NewID("evt_")
	}
	if err := cmp.Or(
		checkText("Tenant", stored.Tenant, maxNameBytes),
		checkID("ID", stored.ID),
		checkName("Type", stored.Type),
		checkText("IdempotencyKey", stored.IdempotencyKey, maxNameBytes),
		checkText("OrderingKey", stored.OrderingKey, maxNameBytes),
	); err != nil {
		return stored, to, err
	}
	if err := d.catalog.checkListed("Type", stored.Type); err != nil {
		return stored, to, err
	}
	if stored.Payload, err = payload(e, stored.ContentType); err != nil {
		return stored, to, err
	}
	occurred := e.OccurredAt
	if occurred.IsZero() {
		occurred = time.Now()
	}
	if stored.OccurredAt, err = cleanTime("OccurredAt", occurred); err != nil {
		return stored, to, err
	}
	if stored.Labels, err = cleanLabels(e.Labels); err != nil {
		return stored, to, err
	}
	to, err = d.address(e)
	return stored, to, err
}

func (d *Dispatcher) address(e *Event) (to addressing, err error) {
	if to.sendAt, err = cleanTime("SendAt", queue.Ceil(e.SendAt)); err != nil {
		return to, err
	}
	to.endpointID = strings.TrimSpace(e.EndpointID)
	if to.endpointID == "" && e.EndpointID != "" {
		return to, invalid("EndpointID", "is blank")
	}
	if e.CallbackURL == "" {
		return to, nil
	}
	if to.endpointID == "" {
		return to, invalid("CallbackURL", "needs an EndpointID, whose secret signs the request")
	}
	if to.callbackURL, err = d.guard.CheckURL(e.CallbackURL); err != nil {
		return to, refuseURL("CallbackURL", err)
	}
	return to, nil
}

func payload(e *Event, contentType string) ([]byte, error) {
	if e.Body == nil && contentType == "" {
		return encodeData(e.Data)
	}
	switch {
	case e.Data != nil:
		return nil, invalid("Data", "cannot be combined with Body or ContentType")
	case !validContentType(contentType):
		return nil, invalid("ContentType", "a Body needs a media type, such as application/xml")
	}
	return bytes.Clone(e.Body), checkPayloadSize("Body", e.Body)
}

func encodeData(data any) ([]byte, error) {
	var raw []byte
	switch v := data.(type) {
	case json.RawMessage:
		raw = v
	case []byte:
		raw = v
	default:
		encoded, err := json.Marshal(v)
		if err != nil {
			return nil, refuse("Data", inputcode.NotJSON, "cannot be written as JSON: "+err.Error())
		}
		return encoded, checkPayloadSize("Data", encoded)
	}
	if err := checkJSON("Data", raw); err != nil {
		return nil, err
	}
	return bytes.Clone(raw), nil
}

func checkJSON(field string, raw []byte) error {
	if err := checkPayloadSize(field, raw); err != nil {
		return err
	}
	if !json.Valid(raw) {
		return refuse(field, inputcode.NotJSON, fmt.Sprintf("is not valid JSON: %v", json.Unmarshal(raw, new(json.RawMessage))))
	}
	if !utf8.Valid(raw) {
		return refuse(field, inputcode.NotJSON, "is not valid JSON: it is not UTF-8")
	}
	return nil
}

func checkPayloadSize(field string, payload []byte) error {
	if len(payload) > maxPayloadBytes {
		return overLimit(field, inputcode.TooLong, maxPayloadBytes, fmt.Sprintf("the payload is %d bytes; the limit is 5 MiB", len(payload)))
	}
	return nil
}

// messageOf describes an event on its way to one endpoint.
func messageOf(e *store.Event, endpointID, deliveryID string) Message {
	m := Message{
		Tenant: e.Tenant, EndpointID: endpointID, EventID: e.ID, DeliveryID: deliveryID, Type: e.Type,
		OccurredAt: e.OccurredAt.UTC(), EnqueuedAt: e.CreatedAt.UTC(), OrderingKey: e.OrderingKey, Data: e.Payload,
		Labels: labelsOf(e.Labels),
	}
	if e.OrderingKey != "" {
		m.Sequence = e.Seq
	}
	return m
}
