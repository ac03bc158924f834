package delivery

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store"
)

// EndpointSpec describes an endpoint to create. Only URL is required, or Pull. It prints
// without its secrets.
type EndpointSpec struct {
	// ID is made if empty. It is unique within the tenant and has no full stop.
	ID string
	// URL is HTTPS on a public address, unless [Config] allows more. Its
	// userinfo is sent as Basic authentication.
	URL string
	// Pull makes an endpoint without a URL, whose owner fetches its events: see
	// [Tenant.Pull]. It cannot be changed later.
	Pull bool
	// Contract names one of [Config.Contracts], or is empty.
	Contract string
	// EventTypes are patterns in which * matches any run of characters. An
	// empty list means all types.
	EventTypes []string
	// Filter lists the accepted values of some of [Event.Labels], with * as in
	// EventTypes. An event must have an accepted value for every label listed. The
	// limits are 16 labels, 1,000 values in all, and 100 asterisks in all, not
	// counting the first of each value. A filter is not an access boundary.
	Filter map[string][]string
	// Secret is generated if empty, unless the contract makes it optional.
	Secret signing.Secret
	// Headers are sent with each request, and their names are spelt as given.
	Headers map[string]string
	// OAuth2 and TLS are for a receiver that wants an access token or a client
	// certificate, or that has a private CA.
	OAuth2 OAuth2
	TLS    EndpointTLS
	// MaxInFlight replaces [Config.MaxInFlight].
	MaxInFlight int
	// RateLimit is in requests a second, or 0 for none. Waiting for it spends
	// no attempts.
	RateLimit float64
	// Description is for people, and may have several lines of up to 1 KiB in all. Metadata
	// is for the application. Neither is sent or encrypted.
	Description string
	Metadata    map[string]string
}

// EndpointUpdate changes the fields that are not nil, all or none. Each means
// what it does in [EndpointSpec] or [Endpoint].
type EndpointUpdate struct {
	// URL, if it differs, clears the failure count, the probing and any hold.
	URL *string
	// Contract, if it refuses the form of the stored secret, turns that into
	// [signing.Secret.Standard], which has the same key. If it needs a secret and the
	// endpoint has none, one is generated.
	Contract   *string
	EventTypes *[]string
	Filter     *map[string][]string
	// Secret replaces all secrets at once. See [Tenant.RotateSecret] for an
	// overlap.
	Secret *signing.Secret
	// Headers keep their stored spelling where a name is given in canonical form.
	Headers *map[string]string
	// OAuth2 and TLS are removed by their zero values.
	OAuth2      *OAuth2
	TLS         *EndpointTLS
	MaxInFlight *int
	RateLimit   *float64
	Description *string
	Metadata    *map[string]string
	// Active enables or disables, and Paused pauses or resumes. Neither ends a block.
	Active, Paused *bool

	// IfVersion, if it is set, makes the update give [ErrChanged] unless the
	// endpoint still has this [Endpoint.Version].
	IfVersion *int64
}

// Endpoint is a destination and its state. Through fmt, slog and encoding/json
// it shows no secret, no header value, and only the origin of its URL.
type Endpoint struct {
	Tenant, ID string
	URL        string
	Pull       bool
	Contract   string
	EventTypes []string
	Filter     map[string][]string
	Secret     signing.Secret
	// Headers has canonical keys, however they are spelt on the wire.
	Headers     map[string]string
	OAuth2      OAuth2
	TLS         EndpointTLS
	MaxInFlight int
	RateLimit   float64
	Description string
	Metadata    map[string]string
	CreatedAt   time.Time
	// Version starts at 0, and rises whenever a field above changes. Pausing,
	// disabling and delivering leave it as it is.
	Version int64

	// Active is false if the endpoint is disabled. DisabledReason says why, and DisabledCause
	// is [CauseOwner], [CauseBlocked], [CauseFailures], or [CauseStatus] for the status
	// DisabledStatus. DisabledAt is zero if the owner disabled it, or if the time is not known.
	Active         bool
	DisabledReason string
	DisabledCause  Cause
	DisabledStatus int
	DisabledAt     time.Time
	// Blocked reports that [Tenant.BlockEndpoint] disabled it.
	Blocked bool
	Paused  bool
	// Unverified reports that its events wait for [Tenant.VerifyEndpoint].
	Unverified bool

	// ConsecutiveFailures counts failed attempts since FailingSince.
	ConsecutiveFailures int
	FailingSince        time.Time
	// PulledAt is when a pull endpoint was last polled, to within a minute.
	PulledAt time.Time
	// HeldUntil is when the latest Retry-After or pause between probes ends.
	// It may be past.
	HeldUntil time.Time
	// OldSecretsUntil is when the last secret that was rotated out stops
	// signing. It may be past, and is zero if no scheme signs with old secrets.
	OldSecretsUntil time.Time

	// A receiver needs SigningID and PublicKeys to verify a signature that is made with
	// a key pair. The id never changes, and no other endpoint has it. The keys are the
	// contract's, in the whpk_ form.
	SigningID  string
	PublicKeys []string
	// CertificateExpiresAt is when TLS.Certificate expires, or zero without one.
	CertificateExpiresAt time.Time

	// Unreadable reports that URL, Secret, Headers, OAuth2 and TLS are empty
	// because this node cannot decrypt them. If their key is lost for good, update
	// the endpoint with a URL and a Secret, and with the others that it needs.
	Unreadable bool
}

func (d *Dispatcher) endpointOf(e *store.Endpoint) Endpoint {
	r, pace := d.endpoints.Read(e), record.PaceOf(e)
	setup, credentials := &r.Setup, &r.Credentials
	out := Endpoint{
		Tenant: e.Tenant, ID: e.ID, Pull: setup.Pull, CreatedAt: e.CreatedAt.UTC(), Version: setup.Version,
		URL: credentials.URL, Secret: signing.Secret(credentials.Secret), Headers: maps.Clone(credentials.Headers),
		OAuth2: oauth2Of(credentials.OAuth2), TLS: endpointTLSOf(credentials.TLS), CertificateExpiresAt: credentials.TLS.ExpiresAt,
		Contract: setup.Contract, EventTypes: slices.Clone(setup.EventTypes), Filter: cloneFilter(setup.Filter),
		MaxInFlight: setup.MaxInFlight, RateLimit: setup.RateLimit, Description: setup.Description, Metadata: maps.Clone(setup.Metadata),

		Active: e.DisabledReason == "", DisabledReason: e.DisabledReason, DisabledCause: e.DisabledCause,
		Blocked: e.DisabledCause == CauseBlocked, Paused: e.Paused, Unverified: setup.Unverified, Unreadable: r.Err != nil,
		ConsecutiveFailures: e.Failures, FailingSince: pace.FailingSince, HeldUntil: queue.Later(pace.HoldUntil, pace.ProbeAt),
		PulledAt: pace.PulledAt, SigningID: r.SigningID,
	}
	if !out.Active && e.DisabledCause != CauseOwner {
		out.DisabledAt = pace.DisabledAt
	}
	if e.DisabledCause == CauseStatus {
		out.DisabledStatus = pace.LastStatus
	}
	for _, old := range credentials.Retiring {
		out.OldSecretsUntil = queue.Later(out.OldSecretsUntil, old.Until)
	}
	if c, known := d.contracts[setup.Contract]; known {
		c.describeSigning(&out)
	}
	return out
}

// Endpoint returns one endpoint.
func (t *Tenant) Endpoint(ctx context.Context, id string) (Endpoint, error) {
	e, err := t.storedEndpoint(ctx, id)
	if err != nil {
		return Endpoint{}, err
	}
	return t.d.endpointOf(e), nil
}

func (t *Tenant) storedEndpoint(ctx context.Context, id string) (*store.Endpoint, error) {
	id, err := t.lookup("endpoint", id)
	if err != nil {
		return nil, err
	}
	found, err := t.d.store.Endpoints(ctx, store.EndpointQuery{Tenant: t.id, ID: id, Limit: 1})
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, notFound("endpoint", id)
	}
	return &found[0], nil
}

// Endpoints lists the tenant's endpoints by id. For generated ids, that is the
// order of creation.
func (t *Tenant) Endpoints(ctx context.Context, q PageQuery) (Page[Endpoint], error) {
	if t.err != nil {
		return Page[Endpoint]{}, t.err
	}
	return t.d.listEndpoints(ctx, listingOf("endpoints", t), store.EndpointQuery{Tenant: t.id}, q)
}

// FailingEndpoints lists, for operators, the endpoints of all tenants that are
// disabled or whose latest attempt failed.
func (d *Dispatcher) FailingEndpoints(ctx context.Context, q PageQuery) (Page[Endpoint], error) {
	return d.listEndpoints(ctx, listingOf("failing", nil), store.EndpointQuery{AllTenants: true, Failing: true}, q)
}

func (d *Dispatcher) listEndpoints(ctx context.Context, l listing, sq store.EndpointQuery, q PageQuery) (page Page[Endpoint], err error) {
	limit, err := cleanLimit(q.Limit)
	if err != nil {
		return page, err
	}
	if sq.After.Tenant, sq.After.ID, err = l.position(q.After); err != nil {
		return page, err
	}
	sq.Limit = limit + 1
	records, err := d.store.Endpoints(ctx, sq)
	if err != nil {
		return page, err
	}
	return pageOf(records, limit, q.After, d.endpointOf, func(e *store.Endpoint) string { return l.cursor(e.Tenant, e.ID) }), nil
}
