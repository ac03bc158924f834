package record

import (
	"bytes"
	"encoding/json"
	"net/netip"
	"time"

	"github.com/outhook/outhook/store"
)

// Setup is an endpoint's Extra: how it has been set up.
type Setup struct {
	// Generation tells apart endpoints that have had the same id, so that a new one
	// is not sent the queue of an old one. It is 0 for a generated id.
	Generation int64 `json:"life,omitzero"`
	// Reborn reports that it took the place of a deleted endpoint, whose deliveries
	// must not hold up its ordering keys.
	Reborn bool `json:"reborn,omitzero"`

	// Pull reports an endpoint without a URL. Consumer is the name of whoever polls it.
	Pull     bool   `json:"pull,omitzero"`
	Consumer string `json:"consumer,omitzero"`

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
	// CreatedAs is a digest of the settings that it was created with, without the secret ones.
	CreatedAs string `json:"created_as,omitzero"`
	// Version counts the changes of the settings above and of the credentials.
	Version int64 `json:"version,omitzero"`

	// Beneath is what a blocked endpoint goes back to when its block ends.
	Beneath Switch `json:"beneath,omitzero"`
	Calls   Calls  `json:"calls,omitzero"`

	// The encoded Credentials are either in Plain, or in Sealed under the key KeyID.
	Plain  json.RawMessage `json:"target,omitzero"`
	KeyID  string          `json:"key_id,omitzero"`
	Sealed []byte          `json:"sealed,omitzero"`

	// Unverified keeps the queue waiting until the URL has answered a challenge.
	// Verified says that it has. Both are false for a URL that never had to.
	Unverified bool `json:"unverified,omitzero"`
	Verified   bool `json:"verified,omitzero"`

	// SigningID is empty for an endpoint that was stored in format 1.
	SigningID string `json:"signing_id,omitzero"`
}

// Switch says why an endpoint is disabled. It is zero for one that is not.
type Switch struct {
	Reason string      `json:"reason,omitzero"`
	Cause  store.Cause `json:"cause,omitzero"`
}

// Pace is an endpoint's Pace: what its latest requests have left behind.
type Pace struct {
	FailingSince time.Time `json:"failing_since,omitzero"`
	HoldUntil    time.Time `json:"hold_until,omitzero"`
	// Probes counts the probes of this run of failures.
	Probes  int       `json:"probes,omitzero"`
	ProbeAt time.Time `json:"probe_at,omitzero"`
	// RateAt is when the rate limiter's bucket was empty.
	RateAt time.Time `json:"rate_at,omitzero"`
	// DisabledAt is when failures or a block disabled it, and LastStatus the status that did.
	DisabledAt time.Time `json:"disabled_at,omitzero"`
	LastStatus int       `json:"last_status,omitzero"`
	Recent     Recent    `json:"recent,omitzero"`
	// PulledAt is about when a pull endpoint was last polled.
	PulledAt time.Time `json:"pulled_at,omitzero"`
}

// PaceOf decodes an endpoint's pace. A damaged one starts afresh.
func PaceOf(e *store.Endpoint) Pace { return DecodeOrZero[Pace](e.Pace) }

// Recent counts an endpoint's latest attempts, for as long as any of them is a failure.
type Recent struct {
	Attempts int `json:"attempts,omitzero"`
	Failures int `json:"failures,omitzero"`
	// Counting began at Since, and the counts were last halved at HalvedAt.
	Since    time.Time `json:"since,omitzero"`
	HalvedAt time.Time `json:"halved_at,omitzero"`
}

// Delivery is a delivery's Extra: what it was enqueued with, and its spent budget.
type Delivery struct {
	Generation int64 `json:"life,omitzero"`
	// Contract names the envelope.
	Contract string `json:"contract,omitzero"`
	// Callback is a URL, sealed with the endpoint's CallbackKey.
	Callback []byte    `json:"callback,omitzero"`
	SendAt   time.Time `json:"send_at,omitzero"`
	// Bytes is the size of the event's payload, if that is large.
	Bytes int `json:"bytes,omitzero"`

	// EarlierAttempts were made before the latest of its Replays, at ReplayedAt.
	Replays         int       `json:"replays,omitzero"`
	ReplayedAt      time.Time `json:"replayed_at,omitzero"`
	EarlierAttempts int       `json:"earlier_attempts,omitzero"`
	Calls           Calls     `json:"calls,omitzero"`

	Permanent    int       `json:"permanent,omitzero"`
	FirstAttempt time.Time `json:"first_attempt,omitzero"`
}

// DeliveryOf decodes a delivery's Extra. A damaged one starts afresh.
func DeliveryOf(d *store.Delivery) Delivery { return DecodeOrZero[Delivery](d.Extra) }

// Event is an event's Extra: what it was enqueued with, beside its real fields.
type Event struct {
	Trace map[string]string `json:"trace,omitzero"`
	// EndpointID is set if the event was for that endpoint alone, and Callback is
	// then the digest of any callback URL.
	EndpointID string    `json:"endpoint_id,omitzero"`
	Callback   string    `json:"callback,omitzero"`
	SendAt     time.Time `json:"send_at,omitzero"`
	// Early reports an event from before format 3, which did not record all of those.
	Early bool `json:"early,omitzero"`
	// These are the destinations that the node which enqueued it allowed.
	AllowHTTP     bool           `json:"http,omitzero"`
	AllowNetworks []netip.Prefix `json:"nets,omitzero"`
}

// EventOf decodes an event's Extra. A damaged one is taken to say nothing.
func EventOf(e *store.Event) Event { return DecodeOrZero[Event](e.Extra) }

// Change is the Details of an entry in the audit trail.
type Change struct {
	ByCustomer bool          `json:"by_customer,omitzero"`
	Fields     []FieldChange `json:"fields,omitzero"`
}

// FieldChange is one field's old and new value, as far as they may be shown.
type FieldChange struct {
	Name   string `json:"name"`
	Old    string `json:"old,omitzero"`
	New    string `json:"new,omitzero"`
	Secret bool   `json:"secret,omitzero"`
}

// TraceOf is the Trace of [EventOf], made quick for an event that has none.
func TraceOf(e *store.Event) map[string]string {
	if !bytes.Contains(e.Extra, []byte(`"trace":`)) {
		return nil
	}
	return EventOf(e).Trace
}
