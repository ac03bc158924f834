package delivery

import (
	"maps"
	"slices"
	"time"

	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store"
)

// EndpointSpec describes an endpoint to create. Only URL is required. It prints
// without its secrets.
type EndpointSpec struct {
	// ID is made if empty. It is unique within the tenant and has no full stop.
	ID string
	// URL is HTTPS on a public address, unless [Config] allows more. Its
	// userinfo is sent as Basic authentication.
	URL string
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
	// Description is for people, and Metadata for the application. Neither is sent
	// or encrypted.
	Description string
	Metadata    map[string]string
}

// EndpointUpdate changes the fields that are not nil, all or none. Each means
// what it does in [EndpointSpec] or [Endpoint].
type EndpointUpdate struct {
	// URL, if it differs, clears the failure count, the probing and any hold.
	URL *string
	// Contract, if it refuses the form of the stored secret, turns that into
	// [signing.Secret.Standard], which has the same key.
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
	// Active enables or disables, and Paused pauses or resumes.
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

	// Active is false if the endpoint is disabled; DisabledReason says why.
	Active         bool
	DisabledReason string
	// Blocked reports that [Tenant.BlockEndpoint] disabled it.
	Blocked bool
	Paused  bool
	// Unverified reports that its events wait for [Tenant.VerifyEndpoint].
	Unverified bool

	// ConsecutiveFailures counts failed attempts since FailingSince.
	ConsecutiveFailures int
	FailingSince        time.Time
	// HeldUntil is when the latest Retry-After or pause between probes ends.
	// It may be past.
	HeldUntil time.Time
	// OldSecretsUntil is when the last secret that was rotated out stops
	// signing. It may be past, and is zero if no scheme signs with old secrets.
	OldSecretsUntil time.Time

	// SigningID is the id that v2a signs. It never changes, and no other
	// endpoint has it. PublicKeys are the contract's v2a keys, in the whpk_ form.
	// A receiver needs both to verify v2a.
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
	r := d.endpoints.Read(e)
	out := Endpoint{
		Tenant: e.Tenant, ID: e.ID,
		URL: r.Credentials.URL, Secret: signing.Secret(r.Credentials.Secret), Headers: maps.Clone(r.Credentials.Headers),
		Contract: r.State.Contract, EventTypes: slices.Clone(r.State.EventTypes),
		Filter: cloneFilter(r.State.Filter), Version: r.State.Version, Blocked: r.Blocked(e),
		MaxInFlight: r.State.MaxInFlight, RateLimit: r.State.RateLimit,
		Description: r.State.Description, Metadata: maps.Clone(r.State.Metadata), CreatedAt: e.CreatedAt.UTC(),
		Active: e.DisabledReason == "", DisabledReason: e.DisabledReason, Paused: e.Paused,
		ConsecutiveFailures: e.Failures, FailingSince: r.State.FailingSince,
		HeldUntil:  queue.Later(r.State.HoldUntil, r.State.ProbeAt),
		Unreadable: r.Err != nil, Unverified: r.State.Unverified, SigningID: r.SigningID,
		OAuth2: oauth2Of(r.Credentials.OAuth2),
		TLS:    endpointTLSOf(r.Credentials.TLS), CertificateExpiresAt: r.Credentials.TLS.ExpiresAt,
	}
	for _, old := range r.Credentials.Retiring {
		out.OldSecretsUntil = queue.Later(out.OldSecretsUntil, old.Until)
	}
	if c, known := d.contractFor(r.State.Contract); known {
		c.describeSigning(&out)
	}
	return out
}
