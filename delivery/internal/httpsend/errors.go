package httpsend

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery/internal/guard"
)

type forbiddenError struct{ error }

func (e *forbiddenError) Unwrap() error { return e.error }

// IsForbidden reports whether err, or an error that it wraps, says that the
// destination is malformed or refused by the guard. A retry cannot help.
func IsForbidden(err error) bool {
	_, ok := errors.AsType[*forbiddenError](err)
	return ok
}

// Timeout returns the error for a request that had no response within limit,
// in the one wording that all timeouts have. It wraps [context.DeadlineExceeded],
// and cause, which says how far the request got.
func Timeout(limit time.Duration, cause error) error { return &timeoutError{limit, cause} }

type timeoutError struct {
	limit time.Duration
	cause error
}

func (e *timeoutError) Error() string {
	text := fmt.Sprintf("timeout: no response within %v", e.limit.Round(time.Millisecond))
	if IsSenderFault(e.cause) {
		return "proxy: " + text // the sender's other faults show at once
	}
	return text
}

func (e *timeoutError) Unwrap() []error { return []error{context.DeadlineExceeded, e.cause} }

// explain turns the error of a dial or an exchange into the error of a Send
// that began at start.
func explain(ctx context.Context, err error, start time.Time) error {
	if refusal, ok := errors.AsType[*guard.Refusal](err); ok {
		return &forbiddenError{refusal}
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return fmt.Errorf("the request was cancelled: %w", context.Canceled)
	}
	// The clock decides, since a dial can notice the deadline before ctx does.
	deadline, _ := ctx.Deadline()
	if time.Now().Before(deadline) {
		return addressless{err}
	}
	return Timeout(max(deadline.Sub(start), 0).Round(10*time.Millisecond), addressless{err})
}

// addressless hides the socket addresses in a network error. Customers read
// these errors, and the addresses include the node's own, its resolver's and its
// proxy's.
type addressless struct{ error }

var socketAddress = regexp.MustCompile(`( on | |->)(\d+(\.\d+){3}|\[[^\]]+\]):\d+`)

func (e addressless) Error() string { return socketAddress.ReplaceAllString(e.error.Error(), "") }

func (e addressless) Unwrap() error { return e.error }

// withoutQuotes cuts an error of net/http short where it begins to quote. It
// quotes malformed replies, and a reply can be an echo of the request line.
func withoutQuotes(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the receiver closed the connection before it answered: %w", io.ErrUnexpectedEOF)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return err
	}
	if before, _, found := strings.Cut(err.Error(), `"`); found {
		return errors.New(strings.TrimRight(before, " :=["))
	}
	return err
}
