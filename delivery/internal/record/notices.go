package record

import (
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

// Notices is what the application is still to be told about an endpoint.
type Notices struct {
	// Waiting are in the order in which they were recorded.
	Waiting []Notice `json:"waiting_notices,omitempty"`
	// Last is the number of the latest notice.
	Last int64 `json:"last,omitzero"`
	// Unwell reports a notice of failing or disabling with no success since.
	Unwell bool `json:"unwell,omitzero"`
	// FailingSince identifies the run of failures that was last reported.
	FailingSince time.Time `json:"failing_since,omitzero"`
	// DeadAt is when a dead delivery was last reported.
	DeadAt time.Time `json:"dead_at,omitzero"`

	// Failures counts the times that the first notice could not be passed on.
	Failures int `json:"failures,omitzero"`
	// Lease is the token of the node that is passing notices on, or zero. No other
	// node may do so before LeaseEnd.
	Lease    int64     `json:"lease,omitzero"`
	LeaseEnd time.Time `json:"lease_end,omitzero"`
}

// Notice is one thing to tell the application.
type Notice struct {
	// Number rises within an endpoint.
	Number int64     `json:"number"`
	Kind   string    `json:"kind"`
	At     time.Time `json:"at"`
	// Reason is the latest error, or why the endpoint was disabled.
	Reason     string `json:"reason,omitzero"`
	DeliveryID string `json:"delivery_id,omitzero"`
}

// NoticesOf decodes an endpoint's notices. Damaged ones start afresh.
func NoticesOf(e *store.Endpoint) Notices { return DecodeOrZero[Notices](e.Notices) }

// SaveIn writes the notices into e, with the time at which to pass them on.
func (n *Notices) SaveIn(e *store.Endpoint) {
	e.Notices, e.NoticeAt = Encode(*n), time.Time{}
	if len(n.Waiting) > 0 {
		e.NoticeAt = slices.MaxFunc([]time.Time{n.Waiting[0].At, n.LeaseEnd}, time.Time.Compare)
	}
}
