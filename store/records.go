package store

import "time"

// A record's fields of type []byte, other than payloads and responses, belong to
// the dispatcher. A store returns them untouched, and never looks into them.

// Key names an endpoint.
type Key struct {
	Tenant, ID string
}

// Endpoint is a destination, and the unit of locking.
type Endpoint struct {
	Tenant, ID string
	// DisabledReason and DisabledCause are empty unless the endpoint is disabled.
	DisabledReason string
	DisabledCause  Cause
	Paused         bool
	CreatedAt      time.Time
	// DeletedAt is zero unless the endpoint is deleted. A deleted endpoint
	// keeps its queue, and stays until Sweep or Erase removes it.
	DeletedAt time.Time
	// Extra holds its URL, secrets and settings. It seldom changes, and may
	// have hundreds of kilobytes.
	Extra []byte

	Activity
}

// Key returns the endpoint's key.
func (e *Endpoint) Key() Key { return Key{Tenant: e.Tenant, ID: e.ID} }

// Activity is the part of an endpoint that delivering changes. A store does well
// to keep it apart from the rest, which it can then cache.
type Activity struct {
	// Failures counts consecutive failed attempts.
	Failures int
	// NotBefore delays the endpoint's turn.
	NotBefore time.Time
	// Pace is a few hundred bytes at most, and may change with every Update.
	Pace []byte
	// Notices holds what the application is still to be told, in up to 256 KiB.
	// NoticeAt is when to tell it, or zero if there is nothing to tell.
	Notices  []byte
	NoticeAt time.Time
	// TroubledUntil is how long operators should see the endpoint as in trouble.
	TroubledUntil time.Time
}

// Lease is a claim on a delivery in flight.
type Lease struct {
	// Seq and OrderingKey are the delivery's.
	Seq         int64
	OrderingKey string
	// Token and Until are the Lease and the DueAt that it was written with.
	Token int64
	Until time.Time
}

// Event is something that happened. It never changes once stored.
type Event struct {
	// Seq is set by the store.
	Seq            int64
	Tenant, ID     string
	Type           string
	IdempotencyKey string
	OrderingKey    string
	// Labels are distinct, and sorted by name and then value. There are up to
	// 64, and several may have the same name.
	Labels []Label
	// ContentType is empty when Payload is JSON that goes in an envelope.
	ContentType string
	Payload     []byte
	OccurredAt  time.Time
	// CreatedAt is set by the store.
	CreatedAt time.Time
	Extra     []byte
}

// SeqFloor returns the lowest Seq for an event that is created at t: the
// microseconds since 1970, less a second's worth. A store whose counter has fallen
// below that sets it to t.UnixMicro().
func SeqFloor(t time.Time) int64 { return t.Add(-time.Second).UnixMicro() }

// Label is a name and a value by which an event can be found. Both compare as
// bytes, and neither is empty or longer than 256 bytes.
type Label struct {
	Name, Value string
}

// Status is where a delivery stands.
type Status string

// The statuses of a delivery. The last three are finished.
const (
	StatusPending   Status = "pending"
	StatusInFlight  Status = "in_flight"
	StatusSucceeded Status = "succeeded"
	StatusDead      Status = "dead"
	StatusCancelled Status = "cancelled"
)

// Finished reports whether nothing more happens to a delivery unless someone
// replays it.
func (s Status) Finished() bool {
	return s == StatusSucceeded || s == StatusDead || s == StatusCancelled
}

// Delivery is one event on its way to one endpoint. An Update may change the
// fields from Status on; the others are fixed.
type Delivery struct {
	// ID is unique within the tenant. A store need not check that.
	ID         string
	EndpointID string
	// OrderingKey orders the endpoint's deliveries; see rule 10 on [Store]. It
	// has up to 300 bytes, and need not be the event's.
	OrderingKey string

	// The store sets these in Append.
	Seq       int64
	Tenant    string
	EventSeq  int64
	EventID   string
	EventType string
	CreatedAt time.Time

	Status Status
	// DueAt is when a pending delivery is due, or when the lease of one in
	// flight ends. Being both, it lets a crash heal with no rescuer.
	DueAt time.Time
	// Lease is the token of the claim that holds a delivery in flight, and is
	// zero for any other.
	Lease    int64
	Attempts int
	// UpdatedAt is when Status was last set. Retention counts from it.
	UpdatedAt  time.Time
	LastStatus int
	LastError  string
	LastCause  Cause
	// BodySum is a hash of the body that was last sent, or zero.
	BodySum uint32
	Extra   []byte
}

// Attempt is one line of a delivery's log. It never changes once stored.
type Attempt struct {
	// Seq is set by the store: positive, and rising within an endpoint.
	Seq int64

	// These name the delivery, which the same [Change] writes, and not as in flight.
	DeliverySeq        int64
	DeliveryID         string
	Tenant, EndpointID string

	Number    int
	StartedAt time.Time
	// Duration is a whole number of microseconds.
	Duration time.Duration
	// Status is the HTTP status, or 0 if there was no response.
	Status   int
	Error    string
	Cause    Cause
	Response []byte
	// BodyChanged reports a body that differed from the attempt's before.
	BodyChanged bool
	Extra       []byte
}

// Settings is the record that each tenant has. One that was never written is zero.
type Settings struct {
	Suspended bool
	Extra     []byte
}

// Tenant is a tenant and its settings.
type Tenant struct {
	ID string
	Settings
}

// Record is a value that belongs to the store as a whole, such as a policy or a
// node's last sign of life. A record without a Value does not exist, and neither
// does one whose ExpiresAt has come. It reads as its Name and nothing else.
type Record struct {
	// Name is printable ASCII, of 1 to 256 bytes.
	Name string
	// Value has up to 1 MiB.
	Value []byte
	// ExpiresAt is zero for never.
	ExpiresAt time.Time
}

// TrailEntry is one line of the audit trail. It never changes once stored, and
// outlives its endpoint.
type TrailEntry struct {
	// The store sets these. Seq rises as an event's does, but need not keep up
	// with the clock. At is the now of the write, and Tenant is the write's.
	Seq    int64
	At     time.Time
	Tenant string

	// EndpointID is empty for a change to the tenant. It, Actor and Kind have up
	// to 256 bytes each, and Details has up to 1 MiB.
	EndpointID  string
	Actor, Kind string
	Details     []byte
}

// Usage is what one tenant's writes stored on one day.
type Usage struct {
	Tenant string
	// Day is midnight, UTC.
	Day time.Time
	// Events counts those that were appended, without repeats.
	Events int
	// Succeeded and Dead count each time that an Append or a [Change] wrote a
	// delivery with that status, and Attempts counts those in a Change. They count
	// even if the delivery was erased while in flight.
	Succeeded, Dead, Attempts int
}
