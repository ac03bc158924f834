package queue

import (
	"time"

	"github.com/outhook/outhook/delivery/internal/record"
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
}

// Visit is one endpoint's time under its lock. Fill in the first fields, and
// then call Settle, Claim if anything may be claimed, and Change.
type Visit struct {
	Now    time.Time
	View   *store.View
	Record *record.Endpoint
	Rules  *Rules
	// RecordsNotices and Expiry come from the store's policy. Expiry is how long a
	// delivery waits for an endpoint that is not being sent to.
	RecordsNotices bool
	Expiry         time.Duration
	// CanSend returns an error for the contract of a delivery that this node must
	// leave to another. If it is nil, the node can send all.
	CanSend func(contract string) error

	// Logged pairs each new attempt with the delivery as it left it.
	Logged []Logged
	// Dead is the deliveries that died in this visit.
	Dead []store.Delivery
	// Disabled reports that this visit disabled the endpoint.
	Disabled bool
	// Noticed reports a new notice, and Dropped is those that it pushed out.
	Noticed bool
	Dropped []record.Notice

	change store.Change
	// pace started out as storedPace. Notices is nil until they are needed.
	pace, storedPace record.Pace
	notices          *record.Notices
	// live counts unexpired leases, the first of which ends at firstExpiry.
	live        int
	firstExpiry time.Time
	// parkedUntil is when the oldest delivery of a parked endpoint expires, if the
	// visit has found that out.
	parkedUntil time.Time
}

// Logged is an attempt and its delivery.
type Logged struct {
	Attempt  *store.Attempt
	Delivery *store.Delivery
}

func (v *Visit) begin() {
	v.change = store.Change{Endpoint: v.View.Endpoint}
	v.storedPace = record.PaceOf(&v.View.Endpoint)
	v.pace = v.storedPace
}

// Endpoint returns the endpoint as the visit has left it.
func (v *Visit) Endpoint() store.Endpoint { return v.change.Endpoint }

// Change returns what to write.
func (v *Visit) Change() store.Change {
	v.change.Endpoint.NotBefore = v.notBefore()
	return v.changeWithoutTurn()
}

func (v *Visit) changeWithoutTurn() store.Change {
	if v.pace != v.storedPace {
		v.change.Endpoint.Pace = record.Encode(v.pace)
	}
	if v.Noticed {
		v.notices.SaveIn(&v.change.Endpoint)
	}
	return v.change
}

// An Ending says why a delivery ends without an attempt. The zero value is none.
type Ending struct {
	Cause  store.Cause
	Reason string
}

// Deleted ends the deliveries of a deleted endpoint.
var Deleted = Ending{store.CauseDeleted, "endpoint deleted"}

// Closed says why an endpoint takes no deliveries, if it takes none.
func Closed(e *store.Endpoint, settings store.Settings) (why Ending, closed bool) {
	switch {
	case !e.DeletedAt.IsZero():
		return Deleted, true
	case settings.Suspended:
		return Ending{store.CauseSuspended, "tenant suspended"}, true
	case e.DisabledReason != "":
		return Ending{store.CauseDisabled, "endpoint disabled: " + e.DisabledReason}, true
	}
	return Ending{}, false
}

// Parked reports an endpoint whose deliveries wait without being sent: one that is
// paused or unverified, or that is pulled from.
func Parked(e *store.Endpoint, r *record.Endpoint) bool {
	return e.Paused || r.Setup.Unverified || r.Setup.Pull
}

func (v *Visit) parked() bool { return Parked(&v.change.Endpoint, v.Record) }

func (v *Visit) closed() bool {
	_, closed := Closed(&v.change.Endpoint, v.View.Settings)
	return closed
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

// end finishes a delivery without an attempt.
func (v *Visit) end(d *store.Delivery, status store.Status, why Ending) {
	d.LastError, d.LastCause = why.Reason, why.Cause
	v.write(d, status, v.Now)
}
