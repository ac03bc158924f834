package httpsend

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery/internal/guard"
)

type (
	forbiddenError struct{ error }
	senderError    struct{ error }
)

func (e *forbiddenError) Unwrap() error { return e.error }
func (e *senderError) Unwrap() error    { return e.error }

// IsForbidden reports whether err, or an error that it wraps, says that the
// destination is malformed or refused by the guard. A retry cannot help.
func IsForbidden(err error) bool {
	_, ok := errors.AsType[*forbiddenError](err)
	return ok
}

// IsSenderFault reports whether err, or an error that it wraps, says nothing
// about the receiver: the application's proxy is down or wants other
// credentials, or this node has run out of file descriptors, ports or memory.
// A timeout can be such an error too.
func IsSenderFault(err error) bool {
	_, ok := errors.AsType[*senderError](err)
	return ok
}

// SenderFault marks err for [IsSenderFault].
func SenderFault(err error) error { return &senderError{err} }

// isExhaustion reports whether this node lacked the resources for a socket.
func isExhaustion(err error) bool {
	lookUp, _ := errors.AsType[*net.DNSError](err) // it keeps only the text of its cause
	return slices.ContainsFunc(exhaustionErrors, func(cause error) bool {
		return errors.Is(err, cause) || lookUp != nil && strings.HasSuffix(lookUp.Err, cause.Error())
	})
}

// explain turns the error of a dial or a round trip into the error of Send.
func explain(ctx context.Context, err error) error {
	if refusal, ok := errors.AsType[*guard.Refusal](err); ok {
		return &forbiddenError{refusal}
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return fmt.Errorf("the request was cancelled: %w", context.Canceled)
	}
	// The clock decides, since a dial can notice the deadline before ctx does.
	if deadline, _ := ctx.Deadline(); time.Now().Before(deadline) {
		return addressless{err}
	}
	if IsSenderFault(err) {
		return fmt.Errorf("%w: %w", addressless{err}, context.DeadlineExceeded)
	}
	return fmt.Errorf("timeout waiting for a response: %w", context.DeadlineExceeded)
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
	if before, _, found := strings.Cut(err.Error(), `"`); found {
		return errors.New(strings.TrimRight(before, " :=["))
	}
	return err
}
