package store

import "time"

// Every record has an Extra field, which belongs to the dispatcher. A store
// returns it untouched, so that later features work on stores written today.

// Key names an endpoint.
type Key struct {
	Tenant, ID string
}

// Endpoint is a destination, and the unit of locking. Its URL and secrets are
// in Extra, where the dispatcher can encrypt them.
type Endpoint struct {
	Tenant, ID string
	// DisabledReason is empty unless the endpoint is disabled.
	DisabledReason string
	Paused         bool
	// Failures counts consecutive failed attempts.
	Failures int
	// NotBefore delays the endpoint's turn.
	NotBefore time.Time
	CreatedAt time.Time
	// DeletedAt is zero unless the endpoint is deleted. A deleted endpoint
	// keeps its queue, and stays until Prune or Erase removes it.
	DeletedAt time.Time
	Extra     []byte
}

// Key returns the endpoint's key.
func (e *Endpoint) Key() Key { return Key{Tenant: e.Tenant, ID: e.ID} }

// Event is something that happened. It never changes once stored.
type Event struct {
	// Seq is set by the store.
	Seq            int64
	Tenant, ID     string
	Type           string
	IdempotencyKey string
	OrderingKey    string
	// ContentType is empty when Payload is JSON that goes in an envelope.
	ContentType string
	Payload     []byte
	OccurredAt  time.Time
	// CreatedAt is set by the store.
	CreatedAt time.Time
	Extra     []byte
}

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

	// The store sets these in Append.
	Seq         int64
	Tenant      string
	EventSeq    int64
	EventID     string
	EventType   string
	OrderingKey string
	CreatedAt   time.Time

	Status Status
	// DueAt is when a pending delivery is due, or when the lease of one in
	// flight ends. Being both, it lets a crash heal with no rescuer.
	DueAt time.Time
	// Lease is the token of the claim that holds a delivery in flight.
	Lease      int64
	Attempts   int
	LastStatus int
	LastError  string
	// UpdatedAt is when Status was last set. Retention counts from it.
	UpdatedAt time.Time
	Extra     []byte
}

// Attempt is one line of a delivery's log. It never changes once stored.
type Attempt struct {
	// Seq is set by the store: positive, and rising within an endpoint.
	Seq int64

	// These name the delivery, which is in the same [Change].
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
	Response []byte
	Extra    []byte
}

// Settings is the record that each tenant has, and the store as a whole. One
// that was never written is zero.
type Settings struct {
	Suspended bool
	Extra     []byte
}
