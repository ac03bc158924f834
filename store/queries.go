package store

import "time"

// In every query, Limit is positive, and a zero field other than Tenant does
// not filter. A query with AllTenants sets no filter that names an id.

// ReadyQuery asks which endpoints have work.
type ReadyQuery struct {
	// SkipTenants are treated as if they had no endpoints.
	SkipTenants []string
	Limit       int
}

// ReadyResult lists endpoints whose turn has come.
type ReadyResult struct {
	Now       time.Time
	Endpoints []Key
	// Next is the earliest turn after Now, or zero if there is none. It may
	// be too early, though still after Now. It is unspecified when Endpoints
	// reaches the limit.
	Next time.Time
}

// EndpointQuery selects endpoints.
type EndpointQuery struct {
	Tenant     string
	AllTenants bool
	ID         string
	// Failing selects endpoints that have Failures or a DisabledReason.
	Failing bool
	// Containing lets the store leave out endpoints whose Extra does not
	// contain these bytes. A store may ignore it.
	Containing string
	// After is the last key of the previous page.
	After Key
	Limit int
}

// DeliveryQuery selects deliveries.
type DeliveryQuery struct {
	Tenant     string
	AllTenants bool
	ID         string
	EndpointID string
	EventID    string
	Status     Status
	// Since is the earliest CreatedAt.
	Since time.Time
	// Descending lists the highest Seq first.
	Descending bool
	// After is the last Seq of the previous page, in either direction.
	After int64
	Limit int
}

// AttemptQuery selects the attempts of one delivery or of one endpoint. At
// least one of DeliveryID and EndpointID is set.
type AttemptQuery struct {
	Tenant     string
	DeliveryID string
	EndpointID string
	// Descending lists the highest Seq first.
	Descending bool
	// After is the last Seq of the previous page, in either direction.
	After int64
	Limit int
}

// EventQuery selects a tenant's events in the order of their feed positions.
type EventQuery struct {
	Tenant string
	// ID selects one event. The other filters and the limit are then unused,
	// and the result needs only Events, with no position.
	ID string
	// Since and Until bound CreatedAt: from Since, and before Until.
	Since, Until time.Time
	// After is a feed position.
	After int64
	Limit int
}

// EventsResult is a stretch of a feed.
type EventsResult struct {
	// Events may stop short of the limit, even at none, to bound the work and
	// the memory of a call.
	Events []FeedEvent
	// Next is the After with which to go on: the position up to which the
	// feed has been read, and never below the query's After. At the end of the
	// feed it is also not below the Position of what was removed earlier.
	Next int64
	// More is false only if no event beyond Next matched when the call
	// began. If it is true, Next has advanced.
	More bool
	// Removed is at least as recent as Events.
	Removed Removed
}

// FeedEvent is an event and its place in the feed. A store whose appends
// commit one at a time can use Seq as the position.
type FeedEvent struct {
	Event
	Position int64
}

// Removed sums up what Prune has taken from one tenant's feed.
type Removed struct {
	// Count is how many events were removed.
	Count int64
	// Position is the highest position of any of them. An event that had none
	// yet counts as lying beyond all positions returned so far.
	Position int64
}

// CountQuery selects the deliveries to count.
type CountQuery struct {
	Tenant     string
	AllTenants bool
	EndpointID string
	// Unfinished asks only for Pending, InFlight and OldestDue, at a cost
	// that should not grow with history. The other counts are unspecified.
	Unfinished bool
}

// Counts is how many deliveries have each status.
type Counts struct {
	Now                                           time.Time
	Pending, InFlight, Succeeded, Dead, Cancelled int
	// OldestDue is the earliest DueAt of a pending delivery, eligible or not,
	// or zero if none is pending. It may be after Now.
	OldestDue time.Time
}
