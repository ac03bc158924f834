package web

import (
	"errors"
	"log/slog"
	"net/http"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
)

// A Refusal is an error that is fit to show to a customer.
type Refusal struct {
	Status int
	// Code is for programs, and Message for people.
	Code    string
	Message locale.Message
	// Field is the input at fault, if any, as the API and the forms name it.
	// The Message is then a phrase about that field, and otherwise a sentence.
	Field string
}

func (r *Refusal) Error() string { return locale.English().Text(r.Message) }

// ChangedNothing reports whether the request surely had no effect. After a fault of ours it may have.
func (r *Refusal) ChangedNothing() bool { return r.Status != http.StatusInternalServerError }

// Refuse returns a refusal whose text has the key "refusal." and its code.
func Refuse(status int, code string) *Refusal {
	return &Refusal{Status: status, Code: code, Message: locale.Say("refusal." + code)}
}

// Refusals that several handlers make.
var (
	ErrUnauthorized = Refuse(http.StatusUnauthorized, "unauthorized")
	ErrForbidden    = Refuse(http.StatusForbidden, "forbidden")
	ErrReadOnly     = Refuse(http.StatusForbidden, "read_only")
	ErrNotFound     = Refuse(http.StatusNotFound, "not_found")
)

// Invalid refuses a field's value, or with no field the request's form.
func Invalid(field string, reason locale.Message) *Refusal {
	return &Refusal{Status: http.StatusBadRequest, Code: "invalid", Field: field, Message: reason}
}

// Unreadable explains an error from reading a request's body.
func Unreadable(err error) *Refusal {
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return Refuse(http.StatusRequestEntityTooLarge, "too_large")
	}
	return Invalid("", locale.Say("request.malformed"))
}

// customerFields names the inputs that come from customers. A fault in any
// other, such as Tenant or Contract, is the application's.
var customerFields = map[string]string{
	"URL": "url", "Description": "description", "EventTypes": "event_types", "Secret": "secret", "Headers": "headers",
	"MaxInFlight": "max_in_flight", "RateLimit": "rate_limit", "Overlap": "overlap_seconds",
	"Filter": "filter", "Labels": "label", "Origin": "origin", "reason": "reason",
	"OAuth2": "oauth2.token_url", "OAuth2.TokenURL": "oauth2.token_url", "OAuth2.ClientID": "oauth2.client_id",
	"OAuth2.ClientSecret": "oauth2.client_secret", "OAuth2.Scopes": "oauth2.scopes", "OAuth2.Params": "oauth2.params",
	"TLS": "tls.certificate", "TLS.Certificate": "tls.certificate", "TLS.Key": "tls.key", "TLS.RootCAs": "tls.root_cas",
	"Type": "type", "Types": "type", "EventType": "event_type", "Data": "data",
	"Status": "status", "Since": "since", "FailedSince": "failed_since", "Until": "until", "After": "after", "Limit": "limit",
}

// Explain says what to tell the customer about err. An error that is not the
// customer's doing is logged under the route's name, and not shown.
func Explain(logger *slog.Logger, r *http.Request, route string, err error) *Refusal {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal
	}
	if bad, ok := errors.AsType[*delivery.InputError](err); ok && bad.Code != "" && customerFields[bad.Field] != "" {
		message := locale.Say("invalid."+bad.Code, "value", bad.Value, "suggestion", bad.Suggestion)
		return Invalid(customerFields[bad.Field], message.WithNumber("limit", bad.Limit))
	}
	if full, ok := errors.AsType[*delivery.EndpointLimitError](err); ok {
		return &Refusal{Status: http.StatusConflict, Code: "too_many_endpoints", Message: locale.SayCount("refusal.too_many_endpoints", full.Limit)}
	}
	switch {
	case errors.Is(err, delivery.ErrNotFound):
		return ErrNotFound
	case errors.Is(err, delivery.ErrWrongStatus):
		return Refuse(http.StatusConflict, "not_finished")
	case errors.Is(err, delivery.ErrDisabled):
		return Refuse(http.StatusConflict, "disabled")
	case errors.Is(err, delivery.ErrBlocked):
		return Refuse(http.StatusConflict, "blocked")
	case errors.Is(err, delivery.ErrBodyChanged):
		return Refuse(http.StatusConflict, "body_changed")
	case errors.Is(err, delivery.ErrCursorExpired):
		return &Refusal{Status: http.StatusGone, Code: "cursor_expired", Field: "after", Message: locale.Say("refusal.cursor_expired")}
	}
	if r.Context().Err() == nil { // otherwise the client has gone, which is no fault
		logger.ErrorContext(r.Context(), "outhook: a customer's request failed", "route", route, "error", err)
	}
	return Refuse(http.StatusInternalServerError, "internal")
}
