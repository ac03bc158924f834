package extra

import (
	"encoding/json"
	"time"
)

// Endpoint is an endpoint's settings and scheduling state.
type Endpoint struct {
	// Generation tells apart endpoints that have had the same id, so that a new one
	// is not sent the queue of an old one. It is 0 for a generated id.
	Generation  int64               `json:"life,omitzero"`
	Contract    string              `json:"contract,omitzero"`
	EventTypes  []string            `json:"event_types,omitzero"`
	Filter      map[string][]string `json:"filter,omitzero"`
	Description string              `json:"description,omitzero"`
	Metadata    map[string]string   `json:"metadata,omitzero"`
	MaxInFlight int                 `json:"max_in_flight,omitzero"`
	RateLimit   float64             `json:"rate_limit,omitzero"`
	// The limits as the application last set them, which a customer cannot exceed.
	AppMaxInFlight int     `json:"host_max_in_flight,omitzero"`
	AppRateLimit   float64 `json:"host_rate_limit,omitzero"`

	// Version counts the changes of the settings above and of the credentials.
	Version int64 `json:"version,omitzero"`
	// BlockedFor is the DisabledReason that the application gave in blocking the
	// endpoint. The block lasts while the two are equal, so whatever enables the
	// endpoint ends it.
	BlockedFor string `json:"blocked_for,omitzero"`
	Calls      Calls  `json:"calls,omitzero"`

	// The encoded Credentials are either in Plain, or in Sealed under the key KeyID.
	Plain  json.RawMessage `json:"target,omitzero"`
	KeyID  string          `json:"key_id,omitzero"`
	Sealed []byte          `json:"sealed,omitzero"`

	// Unverified keeps the queue waiting until the URL has answered a challenge.
	// Verified says that it has. Both are false for a URL that never had to.
	Unverified bool `json:"unverified,omitzero"`
	Verified   bool `json:"verified,omitzero"`
	// SigningID is empty for an endpoint that the first release created.
	SigningID string `json:"signing_id,omitzero"`

	Notices Notices `json:"notices,omitzero"`

	// Requires names the features that a node must have to send to it.
	Requires []string `json:"requires,omitzero"`

	// Pace comes last, so that it can be rewritten without the rest.
	Pace
}

// Pace is what slows an endpoint down.
type Pace struct {
	FailingSince time.Time `json:"failing_since,omitzero"`
	HoldUntil    time.Time `json:"hold_until,omitzero"`
	// Probes counts the probes of this run of failures.
	Probes  int       `json:"probes,omitzero"`
	ProbeAt time.Time `json:"probe_at,omitzero"`
	// RateAt is when the rate limiter's bucket was empty.
	RateAt time.Time `json:"rate_at,omitzero"`
}
