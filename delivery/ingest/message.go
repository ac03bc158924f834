package ingest

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/delivery/internal/svixapi"
)

const maxIdempotencyKeyBytes = 1 << 10

var (
	errEventIDTaken = svixapi.Conflict("A message with this eventId already exists.")
	errNoMessage    = svixapi.NotFound("The application has no message with this id or eventId.")
)

// createMessage enqueues a message. A store keeps an event's ID and its IdempotencyKey
// unique, also when calls race. So the ID is made from the idempotency-key header, and the
// IdempotencyKey is the eventId, which may have characters that an ID may not. Which of
// the two is taken then tells a repeated request from a repeated eventId.
func (h *handler) createMessage(r *http.Request, tenant string) ([]byte, error) {
	withContent, err := switchOf(r, "with_content")
	if err != nil {
		return nil, err
	}
	id, err := messageID(tenant, r.Header.Get("Idempotency-Key"))
	if err != nil {
		return nil, err
	}
	body, err := readBody(r, maxMessageBytes)
	if err != nil {
		return nil, err
	}
	m, err := parseMessage(tenant, body)
	if err != nil {
		return nil, err
	}
	m.ID, m.Timestamp = id, time.Now().UTC().Truncate(time.Microsecond)

	receipt, err := h.d.Enqueue(r.Context(), delivery.Event{
		Tenant: tenant, ID: m.ID, IdempotencyKey: m.EventID, Type: m.EventType, Data: m.Body, Labels: m.Labels(),
		OccurredAt: m.Timestamp, SendAt: m.DeliverAt,
	})
	if receipt.Duplicate || errors.Is(err, delivery.ErrConflict) {
		m, err = h.firstOf(r.Context(), tenant, m)
	}
	if err != nil {
		return nil, err
	}
	return encode(m, withContent)
}

// messageID is the same for requests with the same key, and differs among tenants, since
// one receiver may serve several and drop an id that it has seen.
func messageID(tenant, idempotencyKey string) (string, error) {
	if len(idempotencyKey) > maxIdempotencyKeyBytes {
		return "", svixapi.Invalid("idempotency-key", fmt.Sprintf("is over %d bytes", maxIdempotencyKeyBytes))
	}
	if idempotencyKey == "" {
		idempotencyKey = rand.Text()
	}
	sum := sha256.Sum256([]byte(tenant + "\x00" + idempotencyKey))
	return "msg_" + base32.StdEncoding.EncodeToString(sum[:])[:27], nil
}

// firstOf returns the message that again repeats by its idempotency-key header.
func (h *handler) firstOf(ctx context.Context, tenant string, again svixapi.Message) (svixapi.Message, error) {
	first, err := h.load(ctx, tenant, again.ID)
	switch {
	case !errors.Is(err, errNoMessage):
		return first, err
	case again.EventID != "":
		return first, errEventIDTaken
	}
	return first, errors.New("the message was removed while it was being repeated")
}

func (h *handler) getMessage(r *http.Request, tenant, name string) ([]byte, error) {
	withContent, err := switchOf(r, "with_content")
	if err != nil {
		return nil, err
	}
	for _, q := range []delivery.EventQuery{{ID: name}, {IdempotencyKey: name}} {
		found, err := h.d.Tenant(tenant).FindEvents(r.Context(), q)
		if bad, ok := errors.AsType[*delivery.InputError](err); ok && bad.Field != "Tenant" {
			continue // no event can have such a name
		}
		if err != nil {
			return nil, err
		}
		if len(found.Items) > 0 {
			m, err := h.load(r.Context(), tenant, found.Items[0].ID)
			if err != nil {
				return nil, err
			}
			return encode(m, withContent)
		}
	}
	return nil, errNoMessage
}

func (h *handler) load(ctx context.Context, tenant, id string) (svixapi.Message, error) {
	e, err := h.d.Tenant(tenant).Event(ctx, id)
	if errors.Is(err, delivery.ErrNotFound) {
		err = errNoMessage
	}
	m := svixapi.Message{ID: e.ID, EventID: e.IdempotencyKey, EventType: e.Type, Body: e.Data, Timestamp: e.OccurredAt, DeliverAt: e.SendAt}
	for name, values := range e.Labels {
		m.AddLabel(name, values)
	}
	return m, err
}

func encode(m svixapi.Message, withContent bool) ([]byte, error) {
	if !withContent {
		m.Body = []byte("{}")
	}
	return m.Append(nil)
}

// parseMessage returns a request's message in the form in which a store will give it back.
func parseMessage(tenant string, body []byte) (m svixapi.Message, err error) {
	var eventID *string
	noRetention := unsupported("retention is set for the whole store, or by the tenant's plan")
	err = fields{
		"eventType": into(&m.EventType, "a string"),
		"eventId":   into(&eventID, "a string"),
		"deliverAt": into(&m.DeliverAt, "an RFC 3339 time, such as 2026-03-01T12:00:00Z"),
		"channels":  intoWords(&m.Channels),
		"tags":      intoWords(&m.Tags),
		"payload": func(_ string, value json.RawMessage) error {
			m.Body = value
			return nil
		},
		"application":            checkApplication(tenant),
		"payloadRetentionHours":  noRetention,
		"payloadRetentionPeriod": noRetention,
		"transformationsParams":  unsupported("send the payload as JSON, whose bytes are kept"),
	}.decode("body", body)
	switch {
	case err != nil:
		return m, err
	case m.Body == nil:
		return m, svixapi.Invalid("payload", "is required")
	case eventID != nil && *eventID == "":
		return m, svixapi.Invalid("eventId", "is empty; leave it out if the message has none")
	case eventID != nil:
		m.EventID = *eventID
	}
	m.EventType, m.DeliverAt = strings.TrimSpace(m.EventType), queue.Ceil(m.DeliverAt).UTC()
	return m, nil
}

// intoWords reads the values of one label, in which a space would make two of one.
func intoWords(target *[]string) func(string, json.RawMessage) error {
	return func(name string, value json.RawMessage) error {
		if err := into(target, "a list of strings")(name, value); err != nil {
			return err
		}
		for _, word := range *target {
			if word == "" || strings.ContainsFunc(word, unicode.IsSpace) {
				return svixapi.Invalid(name, fmt.Sprintf("%.64q is empty or has a space", word))
			}
		}
		slices.Sort(*target)
		*target = slices.Compact(*target)
		return nil
	}
}

// checkApplication accepts the application that a message asks to have created with it.
func checkApplication(tenant string) func(string, json.RawMessage) error {
	return func(name string, value json.RawMessage) error {
		app := application{UID: tenant}
		if err := app.fields().decode(name, value); err != nil {
			return err
		}
		if app.UID != tenant {
			return svixapi.Invalid(name, "has another uid than the app_id in the path")
		}
		return nil
	}
}
