// Package store defines what a dispatcher needs from a database: the [Store]
// interface and its records. A store keeps and finds; it holds no policy.
// Matching, retries, caps, rates and disabling all live in package delivery.
//
// Applications use a ready store from a subpackage. For another database, give
// package kv its transactions, or else follow the rules on [Store]. Either way,
// run package storetest against the result.
package store

import (
	"context"
	"errors"
)

// ErrMoved reports a store whose data has been moved to another database. The
// error returned wraps it, and says where the data went.
var ErrMoved = errors.New("the store has been moved")

// Appender stores events. A [Store] is one, and so is a store's view of a
// transaction that the application owns.
type Appender interface {
	// Append stores events and the deliveries that req.Route returns for
	// them. See rules 7 to 9 on [Store].
	Append(ctx context.Context, req AppendRequest) (AppendResult, error)
}

// Store is a dispatcher's durable state. Every feature works on any Store. The
// optional interfaces, [Watcher], [Pinger] and [Partitioner], are only hints.
//
// # Every method
//
//  1. Calls are safe from any number of goroutines, and from any number of
//     processes if the store can be shared. A call whose context has already
//     ended returns that context's error and changes nothing.
//  2. A call is atomic, and durable once it returns nil. After an error it
//     has happened wholly or not at all; the caller cannot assume which.
//  3. Callbacks do no I/O and do not call the store. A store may run one again,
//     and only the last run counts, but never after its method has returned.
//     If it returns an error, nothing is written and the method returns an
//     error that wraps it; rule 8 has the one exception.
//  4. Records come back as they went in: strings and bytes exactly, except
//     that nil and empty are the same, and times as the same instant. Strings
//     are UTF-8 without NUL; times are zero or whole microseconds between the
//     years 1 and 9999. A caller may change what it is given, and what it
//     passed once the call has returned nil, without changing what is stored.
//  5. Tenants, ids, keys and names compare as bytes. A query's Tenant always
//     filters, also when empty, unless the query sets AllTenants.
//  6. All "now" values come from one clock, the database's if it has one.
//
// # Events
//
//  7. Append gives each new event and delivery a Seq above every one of its
//     kind given out by calls that had returned before it began, rising in the
//     order of the request. A Seq is positive, below 2^53, and never used again.
//     An event's Seq also keeps up with the clock, so that it does not fall
//     when a backup is restored: it is at least [SeqFloor] of its CreatedAt.
//     Append sets CreatedAt on both, and fills each delivery's fields that name
//     its event.
//  8. An event that shares its tenant and its ID or its non-empty
//     IdempotencyKey with a stored event, or with an earlier one in the
//     request, is a repeat. A repeat stores nothing, whatever Route returns
//     for it. It is shown to Repeat, and reports the first event: the one with
//     its ID if there is one. Calls that race with the same keys, in any order,
//     both succeed.
//  9. Route sees the tenant's settings and its endpoints that are not deleted,
//     in order of ID, with every change that was committed before Append began.
//     An event without deliveries is still stored.
//
// # The queue
//
//  10. A delivery is eligible if it is pending and its ordering key is empty,
//     or if it is pending, none of its endpoint's leases has its key, and none
//     of its endpoint's pending deliveries with its key has a lower EventSeq.
//  11. An endpoint's turn is the later of its NotBefore and the earliest of
//     the DueAt of its eligible deliveries and the ends of its leases. Without
//     those it has no turn. Deleted endpoints have turns too.
//  12. Ready lists the endpoints whose turn has come, in any order, and omits
//     none of them within its limit. It may list an endpoint too early, but only
//     if that endpoint was appended to, put or erased from since its last Update,
//     or if that Update's view was [View.Incomplete].
//  13. Update locks its endpoints, loads a [View] of each, calls Apply with
//     them all, even if there are none, and writes the changes. Updates and
//     PutEndpoints that share an endpoint act as if one ran after the other,
//     and never deadlock.
//  14. A view holds every [Lease] of its endpoint, and the deliveries that its
//     [Target] asks for. Writing a delivery as in flight makes a lease, and
//     writing it with any other status ends that. Update returns the events of
//     the deliveries that it wrote as in flight.
//  15. PutEndpoint calls for one tenant act as if one ran after the other. So
//     do Settings calls for one tenant, and Record calls for one name.
//
// # Reading
//
//  16. Listings are in the order that their query describes, start after its
//     cursor, and are shorter than Limit only at the end.
//  17. Events gives each event a feed position, such that no event of the
//     tenant ever appears later at or below a position already returned. Of
//     two events, the first is the one appended before the other began, or
//     earlier in the same request. A position is positive, never changes and is
//     never used again, even after Erase.
//  18. Count reports the deliveries that are stored at the time.
//  19. A [TrailEntry] is stored if and only if the write that carries it is.
//  20. [Usage] counts what each write stored, on the UTC day of that write's
//     now. Only Sweep and Erase lower it.
//
// # Removing
//
//  21. Prune removes the events that its callback chooses, with their
//     deliveries and attempts, and never one that has an unfinished delivery. It
//     records what it removed for [EventsResult].
//  22. EraseEvents removes the selected events, whatever the status of their
//     deliveries, and acts as if it ran before or after any Update of their
//     endpoints. A lease outlives its delivery, and so keeps holding its key.
//  23. Erase removes all of one tenant's records and nobody else's.
//  24. Sweep removes only what has outlived the age that it is given.
type Store interface {
	Appender

	// Ready lists endpoints that have work. It does not wait for any, and
	// should not wait for writers.
	Ready(ctx context.Context, q ReadyQuery) (ReadyResult, error)

	// Update changes endpoints and their deliveries. Claims, results, edits
	// and replays all go through it. It waits for other Updates only.
	Update(ctx context.Context, req UpdateRequest) (UpdateResult, error)

	// PutEndpoint creates or replaces one endpoint, and leaves its
	// deliveries and leases as they are.
	PutEndpoint(ctx context.Context, req PutEndpointRequest) error

	// Settings reads or changes the settings of a tenant, and returns them as
	// they then stand.
	Settings(ctx context.Context, req SettingsRequest) (Settings, error)

	// Record reads or changes a named record, and returns it as it then stands.
	Record(ctx context.Context, req RecordRequest) (Record, error)

	// Records lists named records by name.
	Records(ctx context.Context, q RecordQuery) ([]Record, error)

	// Tenants lists tenants by id.
	Tenants(ctx context.Context, q TenantQuery) ([]Tenant, error)

	// Endpoints lists endpoints that are not deleted, by tenant and then id.
	Endpoints(ctx context.Context, q EndpointQuery) ([]Endpoint, error)

	// Deliveries lists deliveries by Seq.
	Deliveries(ctx context.Context, q DeliveryQuery) ([]Delivery, error)

	// Attempts lists attempts by Seq.
	Attempts(ctx context.Context, q AttemptQuery) ([]Attempt, error)

	// Events reads a tenant's feed.
	Events(ctx context.Context, q EventQuery) (EventsResult, error)

	// FindEvents lists the matching events by falling Seq.
	FindEvents(ctx context.Context, q FindQuery) ([]Event, error)

	// Count counts deliveries by status.
	Count(ctx context.Context, q CountQuery) (Counts, error)

	// Backlogs lists the endpoints whose deliveries have been due the longest.
	Backlogs(ctx context.Context, q BacklogQuery) (BacklogsResult, error)

	// Trail lists entries of the audit trail by falling Seq.
	Trail(ctx context.Context, q TrailQuery) ([]TrailEntry, error)

	// Usage lists usage by day and then tenant.
	Usage(ctx context.Context, q UsageQuery) ([]Usage, error)

	// Prune does a bounded part of retention. Several may run at once.
	Prune(ctx context.Context, req PruneRequest) (PruneResult, error)

	// Sweep does a bounded part of removing what is old, other than events.
	// Several may run at once.
	Sweep(ctx context.Context, req SweepRequest) (SweepResult, error)

	// EraseEvents does a bounded part of removing some of a tenant's events.
	EraseEvents(ctx context.Context, req EraseEventsRequest) (EraseEventsResult, error)

	// Erase does a bounded part of removing a tenant.
	Erase(ctx context.Context, req EraseRequest) (EraseResult, error)
}
