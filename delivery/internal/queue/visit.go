package queue

import (
	"time"

	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/store"
)

// Rules are the scheduling rules of a contract and a plan, with their defaults
// filled in.
type Rules struct {
	Retry          retrypolicy.Policy
	Timeout, Lease time.Duration
	// MaxInFlight is for endpoints that have no cap of their own.
	MaxInFlight int
	// The plan's limits hold wherever the application has set none on the
	// endpoint itself. They are zero for none.
	PlanMaxInFlight int
	PlanRateLimit   float64

	// DisableFailures and ProbeFailures are zero for never.
	DisableFailures    int
	DisableAfter       time.Duration
	DisableStatuses    []int
	ProbeFailures      int
	MinPause, MaxPause time.Duration

	// Notices says whether to record notices.
	Notices bool
}

// Visit is one endpoint's time under its lock. Fill in the first fields, and
// then call Settle, Claim if anything may be claimed, and Change.
type Visit struct {
	Now  time.Time
	View *store.View
	// State is the endpoint's record. The visit changes its Pace and Notices.
	State extra.Endpoint
	URL   string
	Rules *Rules
	// Unreadable says why the endpoint's URL and secret cannot be read, if so.
	Unreadable string
	// CanSend returns an error for a delivery that this node must leave to
	// another. If it is nil, the node can send all.
	CanSend func(*extra.Delivery) error

	// Logged pairs each new attempt with the delivery as it left it.
	Logged []Logged
	// Dead is the deliveries that died in this visit.
	Dead []store.Delivery
	// Disabled reports that this visit disabled the endpoint.
	Disabled bool
	// Noticed reports a new notice, and Dropped is those that it pushed out.
	Noticed bool
	Dropped []extra.Notice

	change store.Change
	served bool
	// live counts unexpired leases, the first of which ends at firstExpiry.
	live        int
	firstExpiry time.Time
}

// Logged is an attempt and its delivery.
type Logged struct {
	Attempt  *store.Attempt
	Delivery *store.Delivery
}

// Endpoint returns the endpoint as the visit has left it so far.
func (v *Visit) Endpoint() store.Endpoint { return v.change.Endpoint }

// Change returns what to write, given the encoding of State.
func (v *Visit) Change(state []byte) store.Change {
	v.change.Endpoint.Extra, v.change.Endpoint.NotBefore = state, v.notBefore()
	return v.change
}

// Closed says why an endpoint takes no deliveries, or returns "".
func Closed(e *store.Endpoint, settings store.Settings) string {
	switch {
	case !e.DeletedAt.IsZero():
		return reasonDeleted
	case settings.Suspended:
		return "tenant suspended"
	case e.DisabledReason != "":
		return "endpoint disabled: " + e.DisabledReason
	}
	return ""
}

const reasonDeleted = "endpoint deleted"

func (v *Visit) closed() string {
	if reason := Closed(&v.change.Endpoint, v.View.Settings); reason != "" || v.change.Endpoint.Paused {
		return reason // a pause keeps the queue while its secrets are repaired
	}
	return v.Unreadable
}

// write records d with a new status.
func (v *Visit) write(d *store.Delivery, status store.Status, due time.Time) {
	d.Status, d.DueAt, d.UpdatedAt = status, Ceil(due), v.Now
	if status != store.StatusInFlight {
		d.Lease = 0
	}
	v.change.Deliveries = append(v.change.Deliveries, *d)
	if status == store.StatusDead {
		v.Dead = append(v.Dead, *d)
	}
}
