package delivery

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"

	"github.com/outhook/outhook/delivery/internal/guard"
	"github.com/outhook/outhook/delivery/internal/httpsend"
	"github.com/outhook/outhook/delivery/internal/inputcode"
	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/store"
)

// These say at which step an attempt failed.
type (
	// unsendable is a request that could not be built.
	unsendable struct{ error }
	// tokenError is a failure to get an OAuth token. It wraps an unanswered if the token
	// server gave no answer.
	tokenError struct{ error }
	unanswered struct{ error }
)

func (e unsendable) Unwrap() error { return e.error }
func (e tokenError) Unwrap() error { return e.error }
func (e unanswered) Unwrap() error { return e.error }

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// classifyAnswer judges a receiver's answer.
func (o *outgoing) classifyAnswer(x *exchange) queue.Result {
	resp := x.resp
	r := queue.Result{Class: o.retry.Classify(resp.Status), Status: min(max(resp.Status, 0), 999)}
	if len(resp.Body) > 0 {
		r.Response = o.sent(x).responseText(resp.Body)
	}
	if r.Class != retrypolicy.Success {
		r.RetryAfter, r.Cause = resp.Header.Get("Retry-After"), store.CauseStatus
		r.Error = strings.TrimSpace(fmt.Sprintf("the receiver answered %d %s", resp.Status, http.StatusText(resp.Status)))
	} else if err := checkAnswer(o.challenge, resp); err != nil {
		r.Class, r.Cause, r.Error = retrypolicy.Transient, store.CauseChallenge, err.Error()
	}
	return r
}

// classifyError judges an attempt that got no answer from the receiver.
func (o *outgoing) classifyError(x *exchange, err error, timedOut bool) queue.Result {
	r := queue.Result{Class: classOf(err), Cause: causeOf(err)}
	forToken := is[tokenError](err)
	switch {
	case errors.Is(err, ErrSkip) && is[unsendable](err):
		r.Outcome = queue.Declined
	case httpsend.IsSenderFault(err):
		r.Outcome, r.Cause = queue.Deferred, store.CauseSender
	case httpsend.IsForbidden(err) && o.enqueuerAllowed(x, err):
		r.Outcome, r.Cause = queue.Deferred, store.CauseSender
		err = fmt.Errorf("this node refuses a destination that the node which enqueued the event allows: %w", err)
	case is[unsendable](err):
		r.Outcome, r.Cause = queue.Excused, store.CauseSender
	case r.Class == retrypolicy.Transient:
		r.Silent = !isNoSuchHost(err) && (!forToken || timedOut || is[unanswered](err))
		if timedOut {
			r.Cause, err = store.CauseTimeout, httpsend.Timeout(o.timeout, err)
		}
	}
	if forToken {
		// Whatever is wrong with the token server, the customer can still mend it.
		r.Class, err = retrypolicy.Transient, fmt.Errorf("fetching an OAuth token: %w", err)
	}
	if forToken && r.Outcome == queue.Attempted {
		r.Cause = store.CauseToken
	}
	r.Error = o.sent(x).errorText(err)
	return r
}

// enqueuerAllowed reports whether the node that enqueued the event would have sent a
// request that this one's transport has refused.
func (o *outgoing) enqueuerAllowed(x *exchange, err error) bool {
	state, url := record.EventOf(o.event), x.req.URL
	if is[tokenError](err) {
		url = o.endpoint.Credentials.OAuth2.TokenURL
	}
	theirs := guard.Guard{AllowHTTP: state.AllowHTTP, AllowNetworks: state.AllowNetworks}
	if _, err := theirs.ParseURL(url); err != nil {
		return false
	}
	if refusal, ok := errors.AsType[*guard.Refusal](err); ok {
		return theirs.Admits(refusal)
	}
	return inputcode.Of(err, "") == inputcode.URLPlainHTTP
}

func isNoSuchHost(err error) bool {
	lookup, ok := errors.AsType[*net.DNSError](err)
	return ok && lookup.IsNotFound
}

// causeOf sorts the error of a transport.
func causeOf(err error) store.Cause {
	timeout, _ := errors.AsType[net.Error](err)
	switch {
	case httpsend.IsForbidden(err):
		return store.CauseAddress
	case is[*net.DNSError](err):
		return store.CauseLookup
	case timeout != nil && timeout.Timeout():
		return store.CauseTimeout
	case errors.Is(err, syscall.ECONNREFUSED):
		return store.CauseRefused
	case is[*tls.CertificateVerificationError](err) || is[tls.RecordHeaderError](err) || is[tls.AlertError](err) || isTLSAlert(err):
		return store.CauseTLS
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE):
		return store.CauseClosed
	case errors.Is(err, syscall.EHOSTUNREACH) || errors.Is(err, syscall.ENETUNREACH):
		return store.CauseUnreachable
	}
	return store.CauseOther
}

// isTLSAlert recognises an alert from either side, whose own type crypto/tls does not export.
func isTLSAlert(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && (op.Op == "remote error" || op.Op == "local error")
}

func (o *outgoing) sent(x *exchange) sent {
	s := sent{endpoint: o.endpoint, url: o.endpoint.Credentials.URL, tokens: x.tokens}
	if req := x.req; req != nil {
		s.url = req.URL
		s.public = []string{jsonContentType, req.Header.Get("Content-Type"), req.Type, req.EndpointID, req.EventID, req.DeliveryID}
	}
	return s
}
