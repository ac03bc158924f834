package delivery

import (
	"errors"
	"fmt"

	"github.com/outhook/outhook/delivery/internal/endpoint"
	"github.com/outhook/outhook/store"
)

// Errors to test for with [errors.Is]. The errors returned wrap them, and add
// what was asked for and what to do about it.
var (
	// ErrNotFound reports an id that this tenant does not have.
	ErrNotFound = errors.New("not found")
	// ErrExists reports an endpoint id that is taken by a different endpoint.
	ErrExists = errors.New("already exists")
	// ErrConflict reports an event id or idempotency key that was used
	// before with another type or payload.
	ErrConflict = store.ErrConflict
	// ErrWrongStatus reports a delivery that cannot be replayed or cancelled
	// as it stands.
	ErrWrongStatus = errors.New("wrong status")
	// ErrDisabled reports an endpoint that is disabled or deleted, or a
	// tenant that is suspended.
	ErrDisabled = errors.New("not accepting deliveries")
	// ErrTooManyEndpoints reports that [Limits.MaxEndpoints] is reached.
	ErrTooManyEndpoints = errors.New("too many endpoints")
	// ErrCursorExpired reports that a feed cursor would skip events, because
	// retention removed them or an older backup was restored.
	ErrCursorExpired = errors.New("retention removed events beyond this cursor")
	// ErrKeyMissing reports that stored secrets are encrypted with a key that
	// is not in [Config.EncryptionKeys].
	ErrKeyMissing = endpoint.ErrKeyMissing
)

// InputError reports a value that cannot work. Nothing was stored. Its text
// never repeats a secret or a URL.
type InputError struct {
	// Field is the Go name of the field at fault, such as "EventTypes".
	Field string
	// Reason says what is wrong, in words fit to show to whoever typed it.
	Reason string
}

func (e *InputError) Error() string { return "invalid " + e.Field + ": " + e.Reason }

// BatchError says which event of a batch was refused. Nothing was stored.
type BatchError struct {
	Index int
	Err   error
}

func (e *BatchError) Error() string { return fmt.Sprintf("event %d of the batch: %v", e.Index, e.Err) }

func (e *BatchError) Unwrap() error { return e.Err }

func invalid(field, reason string) error { return &InputError{Field: field, Reason: reason} }

func notFound(kind, id string) error { return fmt.Errorf("%s %.256q: %w", kind, id, ErrNotFound) }
