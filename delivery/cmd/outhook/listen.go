package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/outhook/outhook/signing"
)

var schemes = map[string]signing.Verifier{
	"standard": signing.Standard(), "svix": signing.Svix(), "stripe": signing.Stripe(), "github": signing.GitHub(), "slack": signing.Slack(), "shopify": signing.Shopify(),
	"column": signing.Column(), "probo": signing.Probo(), "z2pay": signing.Z2Pay(), "chaingateway": signing.Chaingateway(),
}

func schemeNames() string { return strings.Join(slices.Sorted(maps.Keys(schemes)), ", ") }

type listenOptions struct {
	addr, scheme, secret, publicKey, signingID string
	from, forward                              string
	status                                     *int
}

func defineListen(flags *flag.FlagSet) action {
	var o listenOptions
	flags.StringVar(&o.addr, "addr", "127.0.0.1:9000", "listen on `HOST:PORT`, where port 0 is any free one; the default is 127.0.0.1:9000")
	flags.StringVar(&o.scheme, "scheme", "standard", "verify the signature scheme of this `NAME`: "+schemeNames()+"; the default is standard")
	flags.StringVar(&o.secret, "secret", "", "the endpoint's `SECRET`; the default is $"+secretVariable)
	flags.StringVar(&o.publicKey, "public-key", "", "verify v2a signatures with this whpk_ `KEY`, instead of a secret")
	flags.StringVar(&o.signingID, "signing-id", "", "the endpoint's signing `ID`, for --public-key")
	o.status = intFlag(flags, "status", http.StatusNoContent, 200, 599, "answer verified webhooks with this `CODE`")
	flags.StringVar(&o.from, "from", "", "fetch the messages of the pull endpoint at this `URL`, instead of listening")
	flags.StringVar(&o.forward, "forward", "", "post those messages to this `URL`")
	return func(ctx context.Context, s *session, _ []string) error {
		if o.from == "" && o.forward == "" {
			return o.listen(ctx, s)
		}
		r, err := o.newRelay(s, flags)
		if err != nil {
			return err
		}
		return r.run(ctx)
	}
}

func (o *listenOptions) verifier() (signing.Verifier, error) {
	scheme, known := schemes[keyword(o.scheme)]
	switch {
	case !known:
		return nil, misuse("--scheme must be one of %s", schemeNames())
	case o.publicKey == "" && o.signingID == "":
		return scheme, nil
	case o.publicKey == "" || o.signingID == "" || keyword(o.scheme) != "standard":
		return nil, misuse("--public-key and --signing-id go together, and only with the standard scheme")
	}
	key, err := signing.ParseEd25519PublicKey(o.publicKey)
	if err != nil {
		return nil, err
	}
	return signing.NewAsymmetricVerifier(o.signingID, key)
}

func (o *listenOptions) listen(ctx context.Context, s *session) error {
	verifier, err := o.verifier()
	if err != nil {
		return err
	}
	var ready listeningResult
	secret := signing.Secret(cmp.Or(o.secret, s.getenv(secretVariable)))
	if secret == "" && o.publicKey == "" {
		secret = signing.NewSecret()
		ready.Secret = secret.Reveal()
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	r := &receiver{session: s, status: *o.status, stop: stop}
	verified, err := signing.Middleware(verifier, signing.MiddlewareConfig{Secrets: []signing.Secret{secret}, OnReject: r.refused})
	if err != nil {
		return fmt.Errorf("the secret cannot be used: %w", err)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", strings.TrimSpace(o.addr))
	if err != nil {
		return err
	}
	ready.URL = "http://" + listener.Addr().String()
	r.report(ready)

	server := &http.Server{Handler: r.notingChallenges(verified(r)), ReadTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	context.AfterFunc(ctx, func() { _ = server.Close() }) // Serve reports what matters
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	return r.err
}

// A receiver prints what arrives, one request at a time.
type receiver struct {
	*session
	status int
	stop   context.CancelFunc

	mu     sync.Mutex
	closed bool
	// err is the first failure to print, which ends the listening.
	err error
}

func (r *receiver) report(what result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed || r.err != nil {
		return
	}
	if r.err = r.print(what); r.err != nil {
		r.stop()
	}
}

// ServeHTTP gets the verified webhooks.
func (r *receiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	m, _ := signing.FromContext(req.Context())
	a := arrivalOf(req, "verified")
	a.ID, a.Body = m.ID, bodyOf(m.Body)
	r.report(a)
	w.WriteHeader(r.status)
}

func (r *receiver) refused(req *http.Request, err error) {
	a := arrivalOf(req, "refused")
	a.Error = err.Error()
	r.report(a)
}

// notingChallenges reports the endpoint verifications that the middleware answers.
func (r *receiver) notingChallenges(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if next.ServeHTTP(w, req); w.Header().Get(signing.ChallengeResponseHeader) != "" {
			r.report(arrivalOf(req, "challenge answered"))
		}
	})
}

type listeningResult struct {
	URL string `json:"listening"`
	// Secret is set only if this process made it.
	Secret string `json:"secret,omitempty"`
}

func (r listeningResult) write(p *page) {
	if p.line("Listening on %s", r.URL); r.Secret != "" {
		p.line("Give the endpoint this new secret: %s", r.Secret)
	}
}

type arrival struct {
	Time    time.Time `json:"time"`
	Outcome string    `json:"outcome"`
	Path    string    `json:"path"`
	ID      string    `json:"id,omitempty"`
	Error   string    `json:"error,omitempty"`
	Body    body      `json:"body,omitzero"`
}

// arrivalOf leaves out the headers and the query, which may hold credentials.
func arrivalOf(req *http.Request, outcome string) arrival {
	return arrival{Time: time.Now().UTC(), Outcome: outcome, Path: req.URL.Path}
}

func (a arrival) write(p *page) {
	p.row(timeText(a.Time), a.Path, a.Outcome, cmp.Or(a.Error, a.ID))
	a.Body.write(p)
}
