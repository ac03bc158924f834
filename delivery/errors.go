package delivery

import (
	"errors"
	"fmt"

	"github.com/outhook/outhook/delivery/internal/guard"
	"github.com/outhook/outhook/delivery/internal/inputcode"
	"github.com/outhook/outhook/delivery/internal/record"
)

// Errors to test for with [errors.Is]. The errors returned wrap them, and add
// what was asked for and what to do about it.
var (
	// ErrNotFound reports an id that this tenant does not have.
	ErrNotFound = errors.New("not found")
	// ErrExists reports an endpoint id that is taken by a different endpoint.
	ErrExists = errors.New("already exists")
	// ErrConflict reports an event id or idempotency key that was used before for a
	// different event, or a second consumer of a pull endpoint.
	ErrConflict = errors.New("conflict")
	// ErrWrongStatus reports a delivery that cannot be replayed or cancelled
	// as it stands.
	ErrWrongStatus = errors.New("wrong status")
	// ErrDisabled reports an endpoint that is disabled or deleted, or a
	// tenant that is suspended.
	ErrDisabled = errors.New("not accepting deliveries")
	// ErrBlocked reports that an endpoint, or its URL, is blocked. See [Tenant.BlockEndpoint].
	ErrBlocked = errors.New("blocked by the application")
	// ErrChanged reports that an endpoint no longer has [EndpointUpdate.IfVersion].
	ErrChanged = errors.New("changed since it was read")
	// ErrTooManyEndpoints reports that [Limits.MaxEndpoints] is reached. The error
	// returned is an [*EndpointLimitError].
	ErrTooManyEndpoints = errors.New("too many endpoints")
	// ErrCursorExpired reports that a feed cursor would skip events, because
	// retention removed them or an older backup was restored.
	ErrCursorExpired = errors.New("events beyond this cursor have been removed")
	// ErrBodyChanged reports that an envelope no longer makes the body that a delivery sent.
	ErrBodyChanged = errors.New("the envelope has changed since this body was sent")
	// ErrSkip is for an [Envelope] to return. It ends the delivery as cancelled, with the
	// error's text as its LastError.
	ErrSkip = errors.New("skipped by the envelope")
	// ErrKeyMissing reports that stored secrets are encrypted with a key that
	// is not in [Config.EncryptionKeys].
	ErrKeyMissing = record.ErrKeyMissing
)

// InputError reports a value that cannot work. Nothing was stored. Its text
// never repeats a secret or a URL.
type InputError struct {
	// Field is the Go name of the field at fault, such as "EventTypes".
	Field string
	// Reason says what is wrong, in words fit to show to whoever typed it.
	Reason string

	// Code names the kind of fault, such as "too_long", for a program that words or
	// translates the refusal itself. docs/errors.md lists the codes. It may be empty
	// for a fault that only the application can cause, as in a [Config].
	Code string
	// Value, Limit and Suggestion are set for some codes. They are the text at fault,
	// the limit that was passed, and a known name that is close to Value.
	Value, Suggestion string
	Limit             float64
}

func (e *InputError) Error() string { return "invalid " + e.Field + ": " + e.Reason }

// EndpointLimitError is [ErrTooManyEndpoints] with the limit that was reached.
type EndpointLimitError struct {
	Limit int
}

func (e *EndpointLimitError) Error() string {
	return fmt.Sprintf("%v: the limit is %d", ErrTooManyEndpoints, e.Limit)
}

func (e *EndpointLimitError) Unwrap() error { return ErrTooManyEndpoints }

// BatchError says which event of a batch was refused. Nothing was stored.
type BatchError struct {
	Index int
	Err   error
}

func (e *BatchError) Error() string { return fmt.Sprintf("event %d of the batch: %v", e.Index, e.Err) }

func (e *BatchError) Unwrap() error { return e.Err }

// invalid refuses what only the application can have got wrong. What a customer can
// get wrong needs a code, and goes through one of the functions below.
func invalid(field, reason string) error { return &InputError{Field: field, Reason: reason} }

func refuse(field, code, reason string) error {
	return &InputError{Field: field, Code: code, Reason: reason}
}

func refuseValue(field, code, value, reason string) error {
	return &InputError{Field: field, Code: code, Reason: reason, Value: fmt.Sprintf("%.256s", value)}
}

func overLimit(field, code string, limit float64, reason string) error {
	return &InputError{Field: field, Code: code, Reason: reason, Limit: limit}
}

// refuseURL passes on a refusal of the address guard.
func refuseURL(field string, err error) error {
	if _, ok := errors.AsType[*guard.Refusal](err); ok {
		return refuse(field, inputcode.URLNotPublic, err.Error())
	}
	return refuse(field, inputcode.Of(err, inputcode.URLMalformed), err.Error())
}

// explained says which part of its field a new [*InputError] is about.
func explained(err error, part string) error {
	if input, ok := errors.AsType[*InputError](err); ok {
		input.Reason = part + " " + input.Reason
	}
	return err
}

func notFound(kind, id string) error { return fmt.Errorf("%s %.256q: %w", kind, id, ErrNotFound) }
