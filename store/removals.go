package store

import "time"

// PruneRequest examines up to Limit events in the order of their places, beginning
// after the place After, and removes those that are finished and that Expired chooses.
// To bound the rows and bytes of one call, a store may stop sooner, once it has
// examined one event.
type PruneRequest struct {
	Tenant     string
	AllTenants bool
	After      int64
	Limit      int
	// Expired is asked only about events whose deliveries are all finished. Its
	// answer is void if one of those changes before the event is removed.
	Expired func(now time.Time, c Candidate) bool
}

// Candidate is an event that a Prune has examined.
type Candidate struct {
	// Place is the event's Seq, or any other positive number that puts events in about
	// the order of their creation. It is good only for requests with the same Tenant
	// and AllTenants. It may change, by rising, if the event was never examined.
	Place     int64
	Tenant    string
	CreatedAt time.Time
	// Unfinished reports a delivery that is pending or in flight. If there is none,
	// FinishedAt is the latest of CreatedAt and the deliveries' UpdatedAt.
	Unfinished bool
	FinishedAt time.Time
	// Removed is set in a [PruneResult]. A store may leave an event that is locked.
	Removed bool
}

// PruneResult says what a Prune did.
type PruneResult struct {
	Now time.Time
	// Examined is in the order of places. It is empty only at the end.
	Examined []Candidate
}

// SweepRequest removes up to Limit of each of these: named records that have expired,
// and whatever is at least as old as an age below. An age of zero removes nothing. A
// running dispatcher sweeps about once a minute, so a store may do its own upkeep here.
type SweepRequest struct {
	// EndpointAge counts from DeletedAt, for endpoints with no deliveries left. A
	// lease that has not run out keeps one too.
	EndpointAge time.Duration
	// TrailAge counts from an entry's At, and UsageAge from a Day.
	TrailAge, UsageAge time.Duration
	Limit              int
}

// SweepResult says whether to call Sweep again.
type SweepResult struct {
	// More is false only if nothing that could be removed is left.
	More bool
}

// EraseEventsRequest selects a tenant's events, either by IDs or by Labels. They are
// removed with their deliveries and attempts, and the next delivery of an ordering key
// becomes eligible unless a lease holds that key. [Removed] stays as it is, and the
// events' ids and idempotency keys may be used again.
type EraseEventsRequest struct {
	Tenant string
	// IDs has up to 1,000 distinct ids.
	IDs []string
	// Labels are distinct. An event must have all of them.
	Labels []Label
	// Limit is how many events to remove at most. A store may stop sooner, to
	// bound the rows and bytes of one call, but removes one if any is selected.
	Limit int
	// Trail is added to the audit trail, if the call removes an event.
	Trail []TrailEntry
}

// EraseEventsResult says how far an EraseEvents got.
type EraseEventsResult struct {
	// Erased counts events.
	Erased int
	// More is false only if no selected event is left.
	More bool
}

// EraseRequest removes up to Limit of a tenant's events, newest first, with their
// deliveries and attempts. To bound the rows and bytes of one call it may stop sooner,
// once it has removed one event. When no event is left, it removes the tenant's trail,
// usage, endpoints, settings and [Removed] record, which may take further calls.
type EraseRequest struct {
	Tenant string
	Limit  int
}

// EraseResult says whether to call Erase again.
type EraseResult struct {
	More bool
}
