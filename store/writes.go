package store

import "time"

// AppendRequest is a batch of events that are stored together or not at all.
type AppendRequest struct {
	Events []Event
	// Route returns the deliveries of Events[i]: at most one for each of the
	// endpoints in r, and none of them in flight. It does not change r.
	Route func(i int, r Routing) ([]Delivery, error)
	// Labels is empty, or holds the labels of Events[i] at index i: up to 16,
	// with distinct names. Only a [Finder] or a [Remover] needs to keep them.
	Labels [][]Label
}

// Routing is what an event's deliveries are decided from.
type Routing struct {
	// Now becomes the event's CreatedAt.
	Now       time.Time
	Settings  Settings
	Endpoints []Endpoint
}

// AppendResult has one entry for each event of the request, in order.
type AppendResult struct {
	Events []Appended
}

// Appended names the stored event: for a repeat, the first one, as a Duplicate.
type Appended struct {
	ID        string
	Seq       int64
	Duplicate bool
}

// UpdateRequest is one change to some endpoints and their deliveries.
type UpdateRequest struct {
	// Targets name distinct endpoints.
	Targets []Target
	// Apply gets a view of each target that exists, deleted or not, in the
	// order of Targets, and returns one change for each view. It does not
	// change the views. Now is read once the locks are held.
	Apply func(now time.Time, views []View) ([]Change, error)
}

// Target says which endpoint to lock, and what to load with it.
type Target struct {
	Key
	// IfFree lets the store leave the endpoint out if another call holds its
	// lock. A store may ignore it and wait.
	IfFree bool
	// Due is how many due deliveries to load at most.
	Due int
	// Newest loads those with the highest Seq instead of the longest due. To
	// bound its work, a store may choose among only the last 1,000 in the
	// usual order, or the last Due if that is more.
	Newest bool
	// Named lists the Seq of distinct deliveries to load whatever their status.
	Named []int64
	// Successors asks for [View.Successors]. A store may ignore it.
	Successors bool
}

// View is an endpoint and part of its queue, as they stand under its lock.
type View struct {
	Endpoint Endpoint
	// Settings are the tenant's. They are not locked.
	Settings Settings
	// InFlight is every delivery in flight, live or expired, in any order.
	InFlight []Delivery
	// Due is the eligible deliveries whose DueAt is not after now, whatever
	// NotBefore says: by DueAt and then Seq, or by falling Seq for Newest.
	Due []Delivery
	// Named is those of the named deliveries that exist and belong to this
	// endpoint, in any order.
	Named []Delivery
	// Successors has, for the ordering key of each delivery in flight, the
	// pending delivery with the lowest EventSeq, due or not, if there is one.
	// They are in any order, and a Change may replace them like the others.
	// This lets one Update finish a delivery and claim the next of its key.
	Successors []Delivery
}

// Change is what to write for one view.
type Change struct {
	// Endpoint replaces the view's, and has the same key.
	Endpoint Endpoint
	// Deliveries replace deliveries of the view, each at most once.
	Deliveries []Delivery
	// Attempts are added to the log, in order.
	Attempts []Attempt
}

// UpdateResult carries what is needed to send the deliveries just claimed.
type UpdateResult struct {
	// Events holds, by their own Seq, the events of the deliveries written as
	// in flight, and no others.
	Events map[int64]Event
}

// PutEndpointRequest creates or replaces the endpoint with the given key.
type PutEndpointRequest struct {
	Key
	// Count asks for [Slot.Count], which is otherwise unspecified.
	Count bool
	// Build returns the endpoint to store, which has the same key.
	Build func(Slot) (Endpoint, error)
}

// Slot is the place that an endpoint is about to take.
type Slot struct {
	Now time.Time
	// Existing is the endpoint stored under the key, deleted or not, or nil.
	Existing *Endpoint
	// Count is how many endpoints the tenant has that are not deleted.
	Count int
}

// SettingsRequest reads or changes one settings record.
type SettingsRequest struct {
	Tenant string
	// StoreWide selects the store's own record, which is no tenant's.
	StoreWide bool
	// Apply returns the record to store. If it is nil, nothing is written.
	Apply func(Settings) (Settings, error)
}

// PruneRequest examines up to Limit events with a Seq above After, in order,
// and stops at the first one created less than Age ago. Of those it removes
// the events whose deliveries were all finished and last updated at least Age
// ago. It may pass over one that is locked. To bound the rows and bytes of one
// call it may also stop sooner, once it has examined one event.
//
// The call that reaches the end, which is that young event or the last one, also
// removes up to Limit endpoints that were deleted at least Age ago and have no
// deliveries left.
type PruneRequest struct {
	Age   time.Duration
	After int64
	Limit int
}

// PruneResult says how far a Prune got.
type PruneResult struct {
	// Removed counts events.
	Removed int
	// Next is the After with which to go on, or 0 at the end.
	Next int64
}

// EraseRequest removes up to Limit of a tenant's events, newest first, with
// their deliveries and attempts. To bound the rows and bytes of one call it may
// stop sooner, once it has removed one event. The call that leaves none also
// removes the tenant's endpoints, settings and [Removed] record.
type EraseRequest struct {
	Tenant string
	Limit  int
}

// EraseResult says whether to call Erase again.
type EraseResult struct {
	More bool
}
