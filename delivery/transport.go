package delivery

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/outhook/outhook/retrypolicy"
)

// Transport makes one attempt. A failure status is a Response, not an error.
//
// Send is called from many goroutines and must return when ctx ends. An error
// is transient unless [Permanent] or [Fatal] marks it. A Transport that dials
// for itself has no address guard; wrap an [HTTPTransport] to keep it, and pass
// on ctx, which carries the endpoint's TLS settings.
//
// For an endpoint with [OAuth2], Send also gets the requests to the token server,
// whose Attempt is 0, and may get the same attempt twice.
type Transport interface {
	Send(ctx context.Context, req *Request) (*Response, error)
}

// TransportFunc makes a function a [Transport].
type TransportFunc func(ctx context.Context, req *Request) (*Response, error)

// Send calls f.
func (f TransportFunc) Send(ctx context.Context, req *Request) (*Response, error) { return f(ctx, req) }

// Request is one signed attempt, and who it is for. It prints without its
// headers, its body or the secret parts of its URL.
type Request struct {
	URL    string
	Header http.Header
	// Body may be shared with other requests: do not write to it.
	Body []byte

	Message
	// Attempt counts from 1, and starts again on a replay.
	Attempt int
	// Time is when this attempt was signed.
	Time time.Time
	// DueAt is when this attempt fell due.
	DueAt time.Time
	// Trace is what [Hooks.StartEnqueue] attached to the event.
	Trace map[string]string
}

// Response is a receiver's answer. The first 4 KiB of Body are logged.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// Permanent marks a Transport's error as one that few retries are worth, like
// a 404. It returns nil for nil.
func Permanent(err error) error { return mark(err, retrypolicy.Permanent) }

// Fatal marks a Transport's error as one that ends the delivery at once. It
// returns nil for nil.
func Fatal(err error) error { return mark(err, retrypolicy.Fatal) }

type markedError struct {
	error
	class retrypolicy.Class
}

func (e *markedError) Unwrap() error { return e.error }

func mark(err error, class retrypolicy.Class) error {
	if err == nil {
		return nil
	}
	return &markedError{error: err, class: class}
}

func classOf(err error) retrypolicy.Class {
	if marked, ok := errors.AsType[*markedError](err); ok {
		return marked.class
	}
	return retrypolicy.Transient
}
