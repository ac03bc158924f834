package delivery

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"github.com/outhook/outhook/delivery/internal/inputcode"
	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store"
)

const (
	defaultTimeout = 10 * time.Second
	leaseMargin    = 10 * time.Second
)

// A Contract sets the body, headers, signatures, timeout and retries of an
// endpoint's requests. The zero value is Outhook's own:
// Standard Webhooks, with the default envelope, headers and rules.
//
// A delivery keeps the envelope of the contract that its endpoint named when it
// was enqueued; all else follows the endpoint's present contract. So to change
// a body, add a contract under a new name and keep the old one.
type Contract struct {
	// Retry, if wholly zero, is [retrypolicy.Default]. If you set any field, the
	// others get no defaults, so start from that.
	Retry retrypolicy.Policy
	// Timeout limits one attempt. The default is 10 seconds.
	Timeout time.Duration

	// Transport replaces [Config.Transport] for this contract's endpoints. CheckURL, which
	// needs a Transport, then replaces the rules for their URLs, so that one may be
	// "nats://orders", say. Its error is shown to whoever gave the URL, so it should not
	// repeat that. It must not block or use the store.
	Transport Transport
	CheckURL  func(url string) error

	// Envelope makes the body. The default is [DefaultEnvelope].
	Envelope Envelope
	// Headers sets the contract's headers in req.Header, for each attempt,
	// before it is signed. The default is [DefaultHeaders]. New calls it with
	// a made-up request, to learn which names endpoints may not use.
	Headers func(req *Request)
	// HeaderSpellings lists names that must be spelt just so in HTTP/1.1, such as
	// "X-ACME-ID", whether Headers or a signer sets them. Request.Header has
	// them in canonical form.
	HeaderSpellings []string
	// Signers all sign each request. Nil means [signing.Standard]; an empty
	// list sends no signature.
	Signers []signing.Signer
	// SecretOptional generates no secret for an endpoint created without
	// one. Schemes that need a secret then add nothing to its requests.
	SecretOptional bool
	// NewDeliveryID replaces [Config.NewID] for this contract's deliveries.
	NewDeliveryID func() string
	// Check may refuse an event as it is enqueued for an endpoint with this
	// contract. It sees no Sequence, and must not block or use the store.
	Check func(m Message) error

	// RequireVerification makes an endpoint that is new, or whose URL has
	// changed, queue its events until it passes [Tenant.VerifyEndpoint].
	RequireVerification bool

	// Disable says when a failing endpoint is disabled.
	Disable DisableRule
	// Probe says when a failing endpoint is slowed to one request at a time.
	Probe ProbeRule
}

// DefaultHeaders sets webhook-id, webhook-delivery-id and webhook-attempt.
func DefaultHeaders(req *Request) {
	req.Header["Webhook-Id"] = []string{headerID(req.EventID)}
	req.Header["Webhook-Delivery-Id"] = []string{req.DeliveryID}
	req.Header["Webhook-Attempt"] = []string{strconv.Itoa(req.Attempt)}
}

// headerID returns an event's id as it is sent in a header and signed. Some receivers
// read header bytes as Latin-1, so an id that is not all ASCII is percent-encoded. So is
// one that looks like the result, so that no two ids share a header.
func headerID(id string) string {
	if !strings.ContainsFunc(id, func(r rune) bool { return r > unicode.MaxASCII }) && idOfHeader(id) == id {
		return id
	}
	return url.PathEscape(id)
}

// idOfHeader reverses headerID. It returns any other text as it is.
func idOfHeader(header string) string {
	id, err := url.PathUnescape(header)
	if err != nil || id == header || !utf8.ValidString(id) || headerID(id) != header {
		return header
	}
	return id
}

// contract is a Contract with its defaults filled in.
type contract struct {
	Contract
	// rules holds its scheduling rules by plan, and under "" for no plan.
	rules map[string]*queue.Rules
	// reserved holds the canonical names of the headers that it sets.
	reserved map[string]bool
	// spellings holds HeaderSpellings by their canonical names.
	spellings map[string]string
	signerTraits
}

func (c Contract) resolve(field string, cfg Config) (*contract, error) {
	c = c.withDefaults(cfg)
	if err := c.validate(); err != nil {
		return nil, invalid(field, err.Error())
	}
	if lease := c.lease(&cfg); lease <= c.Timeout {
		return nil, invalid("Lease", fmt.Sprintf("%v must be longer than the timeout of %s, %v", lease, field, c.Timeout))
	}
	rules := map[string]*queue.Rules{"": c.rulesUnder(Plan{}, &cfg)}
	for name, plan := range cfg.Plans {
		rules[name] = c.rulesUnder(plan, &cfg)
	}
	return &contract{
		Contract: c, rules: rules, reserved: c.headerNames(), spellings: spellingsOf(c.HeaderSpellings...), signerTraits: traitsOf(c.Signers),
	}, nil
}

func (c Contract) withDefaults(cfg Config) Contract {
	if c.Retry.IsZero() {
		c.Retry = retrypolicy.Default()
	}
	c.Timeout = cmp.Or(c.Timeout, defaultTimeout)
	if c.Envelope.Wrap == nil {
		c.Envelope.Wrap = DefaultEnvelope().Wrap
	}
	c.Envelope.ContentType = cmp.Or(c.Envelope.ContentType, jsonContentType)
	if c.Headers == nil {
		c.Headers = DefaultHeaders
	}
	if c.Signers == nil {
		c.Signers = []signing.Signer{signing.Standard()}
	}
	if c.NewDeliveryID == nil {
		c.NewDeliveryID = func() string { return cfg.NewID("whd_") }
	}
	c.Probe.Failures = cmp.Or(c.Probe.Failures, 10)
	c.Probe.MaxPause = cmp.Or(c.Probe.MaxPause, max(time.Minute, c.Probe.MinPause))
	c.Probe.MinPause = cmp.Or(c.Probe.MinPause, min(time.Second, c.Probe.MaxPause))
	return c
}

func (c Contract) validate() error {
	if err := cmp.Or(validateRetry(c.Retry), c.Disable.validate()); err != nil {
		return err
	}
	switch {
	case c.Timeout < 0:
		return errors.New("its Timeout is negative")
	case c.CheckURL != nil && c.Transport == nil:
		return errors.New("its CheckURL needs a Transport that can send to those URLs")
	case c.RequireVerification && len(c.Signers) == 0:
		return errors.New("its RequireVerification needs a signer, whose key the receiver answers the challenge with")
	case !validContentType(c.Envelope.ContentType):
		return errors.New("its Envelope.ContentType is not a media type")
	case slices.ContainsFunc(c.HeaderSpellings, func(name string) bool { return !httpguts.ValidHeaderFieldName(strings.TrimSpace(name)) }):
		return errors.New("its HeaderSpellings has an entry that is not a header name")
	case c.Probe.Failures < 0 || c.Probe.MinPause < 0 || c.Probe.MaxPause < c.Probe.MinPause:
		return errors.New("its Probe rule has a negative value, or a MaxPause below its MinPause")
	}
	for i, signer := range c.Signers {
		if signer == nil {
			return fmt.Errorf("its Signers[%d] is nil", i)
		}
		if v, ok := signer.(interface{ Validate() error }); ok {
			if err := v.Validate(); err != nil {
				return fmt.Errorf("its Signers[%d] cannot work: %w", i, err)
			}
		}
	}
	return nil
}

// headerNames tries a first attempt and a retry, since some headers are only
// sent on one of them.
func (c Contract) headerNames() map[string]bool {
	names := map[string]bool{"Content-Type": true, signing.ChallengeHeader: c.RequireVerification}
	for attempt := 1; attempt <= 2; attempt++ {
		now := time.Now()
		req := &Request{
			URL: "https://example.com/", Header: http.Header{}, Body: []byte("{}"), Attempt: attempt, Time: now, DueAt: now,
			Message: Message{
				Tenant: "tenant", EndpointID: "ep_0", EventID: "evt_0", DeliveryID: "whd_0", Type: "example",
				OccurredAt: now, EnqueuedAt: now, Data: []byte("{}"),
			},
		}
		c.Headers(req)
		for name := range req.Header {
			names[http.CanonicalHeaderKey(name)] = true
		}
	}
	for _, signer := range c.Signers {
		for _, name := range signer.Headers() {
			names[http.CanonicalHeaderKey(name)] = true
		}
	}
	return names
}

// contractSet holds a node's contracts, with the default one under the empty name.
type contractSet map[string]*contract

func newContractSet(cfg Config) (contractSet, error) {
	byDefault, err := cfg.Contract.resolve("Contract", cfg)
	if err != nil {
		return nil, err
	}
	set := contractSet{"": byDefault}
	for name, c := range cfg.Contracts {
		field := fmt.Sprintf("Contracts[%q]", name)
		if err := checkWord(field, name); err != nil {
			return nil, err
		}
		if set[name], err = c.resolve(field, cfg); err != nil {
			return nil, err
		}
	}
	return set, nil
}

func (cs contractSet) names() []string { return slices.Sorted(maps.Keys(cs))[1:] }

func (cs contractSet) longestTimeout() (longest time.Duration) {
	for _, c := range cs {
		longest = max(longest, c.Timeout)
	}
	return longest
}

// get returns the named contract. A node may lack it in a rolling deploy; it then gets
// the default contract, and an error.
func (cs contractSet) get(name string) (*contract, error) {
	if c, ok := cs[name]; ok {
		return c, nil
	}
	return cs[""], fmt.Errorf("contract %q is not in this node's Config.Contracts", name)
}

// choose is get for a name that somebody gave.
func (cs contractSet) choose(name string) (*contract, error) {
	if c, ok := cs[name]; ok {
		return c, nil
	}
	return nil, refuseValue("Contract", inputcode.UnknownContract, name, fmt.Sprintf("%.256q is not in Config.Contracts, which has %q", name, cs.names()))
}

// body wraps an event in the envelope of the named contract. The application's code runs
// here, so a panic is an error, without its value, which may quote the event.
func (cs contractSet) body(name string, event *store.Event, m Message) (body []byte, contentType string, err error) {
	c, err := cs.get(name)
	if err != nil {
		return nil, "", SenderFault(err)
	}
	if event.ContentType != "" {
		return event.Payload, event.ContentType, nil
	}
	defer func() {
		if p := recover(); p != nil {
			err = SenderFault(fmt.Errorf("the contract's envelope panicked with a %T", p))
		}
	}()
	if body, err = c.Envelope.Wrap(m); err != nil && !errors.Is(err, ErrSkip) {
		err = Fatal(fmt.Errorf("making the body: %w", err))
	}
	return body, c.Envelope.ContentType, err
}
