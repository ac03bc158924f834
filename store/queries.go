package store

import "time"

// In every query, Limit is positive, and a zero field other than Tenant does
// not filter.

// ReadyQuery asks which endpoints have work.
type ReadyQuery struct {
	Limit int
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

// RecordQuery selects named records.
type RecordQuery struct {
	Prefix string
	// After is the last name of the previous page.
	After string
	Limit int
}

// TenantQuery selects the tenants that have settings other than zero, an endpoint
// that is not deleted, or usage. Without a filter, a store may also list one that
// has had any of those, until it is erased.
type TenantQuery struct {
	// Suspended selects those that are suspended, and HasExtra those whose settings
	// have an Extra. The cost of each should not grow with the other tenants.
	Suspended, HasExtra bool
	// From is the lowest id to list. The empty id is a tenant too, so a page
	// cannot be asked for by the id that comes before it.
	From  string
	Limit int
}

// EndpointQuery selects endpoints.
type EndpointQuery struct {
	Tenant     string
	AllTenants bool
	ID         string
	// Failing selects endpoints that have Failures or a DisabledReason.
	Failing bool
	// Troubled selects those whose TroubledUntil is after now, and NoticeDue those
	// that have a NoticeAt which is not. The cost of each should not grow with the
	// other endpoints.
	Troubled, NoticeDue bool
	// After is the last key of the previous page.
	After Key
	Limit int
}

// DeliveryQuery selects deliveries. With AllTenants it has no EndpointID or EventID.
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

// FindQuery selects events by exactly one of IDs, IdempotencyKey and Labels.
type FindQuery struct {
	Tenant     string
	AllTenants bool
	// IDs has up to 1,000 distinct ids, of which an event must have one.
	IDs            []string
	IdempotencyKey string
	// Labels are distinct. An event must have all of them.
	Labels []Label
	// Payloads asks for the events' payloads, which are otherwise left out.
	Payloads bool
	// After is the last Seq of the previous page.
	After int64
	Limit int
}

// CountQuery selects the deliveries to count. With AllTenants it has no EndpointID.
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

// BacklogQuery selects the endpoints, of all tenants, that are neither paused nor
// deleted, and that have an eligible delivery which has been due for at least Age,
// whatever their NotBefore. Its cost should not grow with the length of a queue.
type BacklogQuery struct {
	Age   time.Duration
	Limit int
}

// BacklogsResult lists backlogs by DueAt.
type BacklogsResult struct {
	Now      time.Time
	Backlogs []Backlog
}

// Backlog is an endpoint and the earliest DueAt of its eligible deliveries. That may
// be too early for an endpoint that Ready may list too early. A lease whose delivery was
// erased may hold its key here until the endpoint's next Update.
type Backlog struct {
	Key
	DueAt time.Time
}

// TrailQuery selects entries of the audit trail. With AllTenants it has no EndpointID.
type TrailQuery struct {
	Tenant     string
	AllTenants bool
	EndpointID string
	// After is the last Seq of the previous page.
	After int64
	Limit int
}

// UsageQuery selects usage, which includes every write that had returned before the
// call began. A day without any is left out.
type UsageQuery struct {
	Tenant     string
	AllTenants bool
	// Since and Until bound Day: from Since, and before Until.
	Since, Until time.Time
	// AfterDay and AfterTenant are those of the last entry of the previous page.
	// A zero AfterDay is the start.
	AfterDay    time.Time
	AfterTenant string
	Limit       int
}
