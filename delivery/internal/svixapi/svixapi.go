// Package svixapi holds the forms of Svix's API that package ingest, admin's poller and
// the command's relay share: a message, an error and a query.
package svixapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// The labels that hold a message's channels and tags.
const (
	ChannelLabel = "channel"
	TagLabel     = "tag"
)

// Message is an event, or for a poller one delivery of it.
type Message struct {
	ID        string            `json:"id"`
	EventID   string            `json:"eventId,omitempty"`
	EventType string            `json:"eventType"`
	Channels  []string          `json:"channels,omitempty"`
	Tags      []string          `json:"tags,omitempty"`
	Timestamp time.Time         `json:"timestamp"`
	DeliverAt time.Time         `json:"deliverAt,omitzero"`
	Headers   map[string]string `json:"headers,omitempty"`
	// Body is written as "payload". It is written under its own name too, unless the
	// payload is exactly its bytes.
	Body []byte `json:"bodyBase64,omitzero"`
}

// AddLabel takes the message's channels or tags from one of an event's labels.
func (m *Message) AddLabel(name, values string) {
	switch name {
	case ChannelLabel:
		m.Channels = append(m.Channels, strings.Fields(values)...)
	case TagLabel:
		m.Tags = append(m.Tags, strings.Fields(values)...)
	}
}

// Labels returns the message's channels and tags as an event's labels.
func (m *Message) Labels() map[string]string {
	labels := map[string]string{}
	if len(m.Channels) > 0 {
		labels[ChannelLabel] = strings.Join(m.Channels, " ")
	}
	if len(m.Tags) > 0 {
		labels[TagLabel] = strings.Join(m.Tags, " ")
	}
	return labels
}

// Append adds the message's JSON to dst. It writes the payload itself, because
// encoding/json would rewrite it. A body that is not JSON becomes a string.
func (m *Message) Append(dst []byte) ([]byte, error) {
	head, payload := *m, bytes.Trim(m.Body, " \t\r\n")
	if !json.Valid(payload) || !utf8.Valid(payload) {
		payload, _ = json.Marshal(string(m.Body)) // a string cannot fail
		head.Body = append([]byte{}, m.Body...)   // not nil, even if it is empty
	} else if len(payload) == len(m.Body) {
		head.Body = nil
	}
	fields, err := json.Marshal(head)
	return fmt.Appendf(dst, `%s,"payload":%s}`, bytes.TrimSuffix(fields, []byte("}")), payload), err
}

// Page is a poller's answer.
type Page struct {
	Messages []Message
	// Iterator acknowledges the messages, when it is given to the next poll.
	Iterator string
	Done     bool
}

// Encode returns the page's JSON.
func (p Page) Encode() (out []byte, err error) {
	out = []byte(`{"data":[`)
	for i := range p.Messages {
		if i > 0 {
			out = append(out, ',')
		}
		if out, err = p.Messages[i].Append(out); err != nil {
			return nil, err
		}
	}
	iterator, err := json.Marshal(p.Iterator)
	return fmt.Appendf(out, `],"iterator":%s,"done":%t}`, iterator, p.Done), err
}

// DecodePage reverses [Page.Encode], and gives each message the exact bytes of its body.
func DecodePage(data []byte) (Page, error) {
	var in struct {
		Data []struct {
			Message
			Payload json.RawMessage
		}
		Iterator string
		Done     bool
	}
	if json.Unmarshal(data, &in) != nil || in.Iterator == "" {
		return Page{}, errors.New("the answer is not a page of messages")
	}
	page := Page{Iterator: in.Iterator, Done: in.Done}
	for _, item := range in.Data {
		if item.Body == nil {
			item.Body = item.Payload
		}
		page.Messages = append(page.Messages, item.Message)
	}
	return page, nil
}

// Error is a refusal that is fit to show to the client.
type Error struct {
	Status int    `json:"-"`
	Code   string `json:"code"`
	Detail string `json:"detail"`
}

func (e *Error) Error() string { return e.Detail }

// Invalid refuses one field or parameter.
func Invalid(name, reason string) error {
	return &Error{http.StatusUnprocessableEntity, "validation", fmt.Sprintf("%.64s: %s", name, reason)}
}

// Unauthorized refuses a bearer token.
func Unauthorized(detail string) error {
	return &Error{http.StatusUnauthorized, "authentication_failed", detail}
}

// NotFound refuses a route or an id.
func NotFound(detail string) error { return &Error{http.StatusNotFound, "not_found", detail} }

// Conflict refuses what does not fit with what is stored.
func Conflict(detail string) error { return &Error{http.StatusConflict, "conflict", detail} }

// Query returns r's parameters, and refuses any but the known ones.
func Query(r *http.Request, known ...string) (url.Values, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, Invalid("query", "is malformed")
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(known, name) {
			return nil, Invalid(name, "is not a parameter of this route, which takes "+strings.Join(known, " and "))
		}
		if len(query[name]) > 1 {
			return nil, Invalid(name, "is given twice")
		}
	}
	return query, nil
}

// Answer writes a JSON response.
func Answer(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(body) // fails only if the client has gone
}

// Refuse answers with err. Any but an [*Error] is logged, and the client is told only to
// try again, as Svix's SDKs do by themselves.
func Refuse(w http.ResponseWriter, r *http.Request, logger *slog.Logger, err error) {
	refusal, ok := errors.AsType[*Error](err)
	if !ok {
		refusal = &Error{http.StatusServiceUnavailable, "unavailable", "The request could not be completed. Send it again."}
	}
	if !ok && r.Context().Err() == nil { // otherwise the client has gone, which is no fault
		logger.ErrorContext(r.Context(), "outhook: a request to the Svix-compatible API failed", "method", r.Method, "error", err)
	}
	if refusal.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	body, _ := json.Marshal(refusal) // strings cannot fail
	Answer(w, refusal.Status, body)
}
