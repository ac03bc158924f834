package signing

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"
)

// Room for the largest payload that a dispatcher sends by default, 5 MiB, and its envelope.
const defaultMaxBodyBytes = 6 << 20

// MiddlewareConfig configures [Middleware].
type MiddlewareConfig struct {
	// Secrets and Tolerance are those of [VerifyConfig].
	Secrets   []Secret
	Tolerance time.Duration
	// MaxBodyBytes is the largest body that is read. Zero means 6 MiB.
	MaxBodyBytes int64
	// OnReject, if set, is told why a request is refused, for a log or a metric.
	// It may be called concurrently.
	OnReject func(r *http.Request, err error)
}

// Middleware returns a wrapper that lets only verified requests reach a
// handler. The handler reads the body as usual, or calls [FromContext].
//
// Any other request is answered with 413 if its body is too large, 400 if its
// body breaks off, and otherwise 401. How long a client may take to send the
// body is for [http.Server.ReadTimeout] to limit.
//
// A signed request with a webhook-challenge header is the sender's check of
// the endpoint. Middleware answers it as [AnswerChallenge] does, and it never
// reaches the handler.
//
// Middleware returns an error if no request could pass: [ErrNoSecret], for
// one, when the secret came from a variable that is not set. For [Standard] it
// also refuses a secret that pasting has plainly damaged beyond repair.
func Middleware(v Verifier, cfg MiddlewareConfig) (func(http.Handler) http.Handler, error) {
	g := guard{
		verifier: v,
		config:   VerifyConfig{Secrets: slices.Clone(cfg.Secrets), Tolerance: cfg.Tolerance},
		limit:    cmp.Or(cfg.MaxBodyBytes, defaultMaxBodyBytes),
		onReject: cfg.OnReject,
	}
	if err := g.validate(); err != nil {
		return nil, err
	}
	return g.wrap, nil
}

type messageKey struct{}

// FromContext returns the message that [Middleware] verified, given the
// request's context. It reports false if the request did not pass through it.
func FromContext(ctx context.Context) (Message, bool) {
	m, ok := ctx.Value(messageKey{}).(Message)
	return m, ok
}

type guard struct {
	verifier Verifier
	config   VerifyConfig
	limit    int64
	onReject func(*http.Request, error)
}

func (g guard) validate() error {
	switch {
	case g.verifier == nil:
		return errors.New("signing: the Verifier is nil")
	case g.config.Tolerance < 0:
		return errors.New("signing: MiddlewareConfig.Tolerance is negative")
	case g.limit < 0:
		return errors.New("signing: MiddlewareConfig.MaxBodyBytes is negative")
	}
	if v, ok := g.verifier.(interface{ Validate() error }); ok {
		if err := v.Validate(); err != nil {
			return err
		}
	}
	if _, err := g.verifier.Verify(http.Header{}, nil, g.config); errors.Is(err, ErrNoSecret) {
		return fmt.Errorf("%w in MiddlewareConfig.Secrets", err)
	}
	if _, standard := g.verifier.(StandardHMAC); standard {
		for i, secret := range g.config.Secrets {
			if err := secret.checkPasted(); err != nil {
				return fmt.Errorf("signing: MiddlewareConfig.Secrets[%d] %w", i, err)
			}
		}
	}
	return nil
}

func (g guard) wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := g.readBody(w, r)
		if errors.Is(err, ErrBodyTooLarge) {
			g.reject(w, r, http.StatusRequestEntityTooLarge, err)
			return
		}
		if err != nil {
			g.reject(w, r, http.StatusBadRequest, err)
			return
		}
		if r.Header.Get(ChallengeHeader) != "" {
			g.answer(w, r, body)
			return
		}
		m, err := g.verifier.Verify(r.Header, body, g.config)
		if err != nil {
			g.reject(w, r, http.StatusUnauthorized, err)
			return
		}
		r = r.WithContext(context.WithValue(r.Context(), messageKey{}, m))
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}

func (g guard) answer(w http.ResponseWriter, r *http.Request, body []byte) {
	response, err := AnswerChallenge(g.verifier, r.Header, body, g.config)
	if err != nil {
		g.reject(w, r, http.StatusUnauthorized, err)
		return
	}
	w.Header().Set(ChallengeResponseHeader, response)
	w.WriteHeader(http.StatusNoContent)
}

func (g guard) readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.Body == nil { // as http.NewRequest leaves it, in a test
		return nil, nil
	}
	if r.ContentLength <= g.limit {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, g.limit))
		if err == nil {
			return body, nil
		}
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); !tooLarge {
			return nil, fmt.Errorf("signing: reading the body: %w", err)
		}
	}
	return nil, fmt.Errorf("%w: the limit is %d bytes", ErrBodyTooLarge, g.limit)
}

// reject keeps the cause out of the response, which a stranger may be reading.
func (g guard) reject(w http.ResponseWriter, r *http.Request, status int, err error) {
	if g.onReject != nil {
		g.onReject(r, err)
	}
	http.Error(w, http.StatusText(status), status)
}
