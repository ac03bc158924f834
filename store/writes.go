package store

import "time"

// AppendRequest is a batch of events that are stored together or not at all.
type AppendRequest struct {
	Events []Event
	// Route returns the deliveries of Events[i]: at most one for each of the
	// endpoints in r, and each of them pending or dead. It does not change r. It
	// may refuse the request once it has returned too many, so a store does well to
	// route every event before it writes any.
	Route func(i int, r Routing) ([]Delivery, error)
	// Repeat is shown the event that Events[i] repeats, with its payload, and whether
	// any delivery of that event is cancelled. It does not change first, whose Seq and
	// CreatedAt are unspecified. If Repeat is nil, every repeat is accepted.
	Repeat func(i int, first *Event, cancelled bool) error
}

// Routing is what an event's deliveries are decided from.
type Routing struct {
	// Now becomes the event's CreatedAt.
	Now      time.Time
	Settings Settings
	// Endpoints have an unspecified [Activity].
	Endpoints []Endpoint
	// Version lets the caller keep what it has worked out from Endpoints. Two
	// routings of a tenant that have the same one, other than zero, have the same
	// endpoints, even if a write was undone or a backup restored in between. A random
	// number that is drawn at each change does that. A store may always give zero.
	Version int64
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
	// Brief lets the store leave out the EventID, EventType and CreatedAt of the
	// view's deliveries.
	Brief bool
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
	// Followers is how many of [View.Followers] to load at most.
	Followers int
}

// View is an endpoint and part of its queue, as they stand under its lock.
type View struct {
	Endpoint Endpoint
	// Settings are the tenant's. They are not locked.
	Settings Settings
	// Leases are in any order. They include those that have run out, except that a
	// lease which has run out and whose delivery was erased is gone.
	Leases []Lease
	// Expired is the deliveries in flight whose lease ends at or before now, in any order.
	Expired []Delivery
	// Due is the eligible deliveries whose DueAt is not after now, whatever
	// NotBefore says: by DueAt and then Seq, or by falling Seq for Newest.
	Due []Delivery
	// Incomplete reports that the store bounded its work, after more than 256 appends or
	// ordering keys since the endpoint's last Update. Due may then lack deliveries that have
	// a key, and the endpoint keeps its turn. Later Updates catch up.
	Incomplete bool
	// Named is those of the named deliveries that exist and belong to this
	// endpoint, in any order.
	Named []Delivery
	// Successors has, for the ordering key of each lease, the pending delivery
	// with the lowest EventSeq, due or not, if there is one. They are in any order.
	// This lets one Update finish a delivery and claim the next of its key.
	Successors []Delivery
	// Followers is the pending deliveries, due or not, that wait behind those in Due
	// for their ordering keys, by EventSeq. If there are more than were asked for, the
	// store chooses how many each key gets, and leaves out the last of a key.
	Followers []Delivery
}

// Change is what to write for one view.
type Change struct {
	// Endpoint replaces the view's, and has the same key.
	Endpoint Endpoint
	// Deliveries replace deliveries of the view, or those that its leases are for,
	// each at most once. Their EventID, EventType and CreatedAt are ignored.
	//
	// One that is written as in flight was pending, and differs only in Status, DueAt,
	// Lease, Attempts and UpdatedAt, so a store may keep those with the lease and leave
	// the delivery as it is. One that was erased in flight only ends its lease, and
	// its attempts are not logged.
	Deliveries []Delivery
	// Attempts are added to the log, in order: at most one for each delivery.
	Attempts []Attempt
	// Trail is added to the audit trail, in order.
	Trail []TrailEntry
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
	// Build returns the endpoint to store, which has the same key, and what to add
	// to the audit trail.
	Build func(Slot) (Endpoint, []TrailEntry, error)
}

// Slot is the place that an endpoint is about to take.
type Slot struct {
	Now time.Time
	// Existing is the endpoint stored under the key, deleted or not, or nil.
	Existing *Endpoint
	// Count is how many endpoints the tenant has that are not deleted.
	Count int
}

// SettingsRequest reads or changes one tenant's settings.
type SettingsRequest struct {
	Tenant string
	// Apply returns the settings to store, and what to add to the audit trail. If
	// it is nil, nothing is written.
	Apply func(now time.Time, s Settings) (Settings, []TrailEntry, error)
}

// RecordRequest reads or changes one named record.
type RecordRequest struct {
	Name string
	// Apply returns the record to store, which has the same name. If it is nil,
	// nothing is written.
	Apply func(now time.Time, r Record) (Record, error)
}
