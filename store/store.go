// Package store defines what a dispatcher needs from a database: the [Store]
// interface and its records. A store keeps and finds; it holds no policy.
// Matching, retries, caps, rates and disabling all live in package delivery.
//
// Applications use a ready store from a subpackage. To write another, follow
// the rules on [Store] and run package storetest against it.
package store

import (
	"context"
	"errors"
)

// ErrConflict reports an event that repeats the id or the idempotency key of a
// stored event but has another type, content type or payload.
var ErrConflict = errors.New("the id or idempotency key belongs to an event with another type or payload")

// Appender stores events. A [Store] is one, and so is a store's view of a
// transaction that the application owns.
type Appender interface {
	// Append stores events and the deliveries that req.Route returns for
	// them. See rules 7 to 9 on [Store].
	Append(ctx context.Context, req AppendRequest) (AppendResult, error)
}

// Store is a dispatcher's durable state. It will never gain a method, and a
// field added to a request will always be safe to ignore.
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
//  5. Tenants, ids and keys compare as bytes. A query's Tenant always filters,
//     also when empty, unless the query sets AllTenants.
//  6. All "now" values come from one clock, the database's if it has one.
//
// # Events
//
//  7. Append gives each new event and delivery a Seq above every one of its
//     kind given out by calls that had returned before it began, rising in the
//     order of the request. A Seq is positive and is never used again. Append
//     sets CreatedAt on both, and fills each delivery's fields that name its
//     event.
//  8. An event that shares its tenant and its ID or its non-empty
//     IdempotencyKey with a stored event, or with an earlier one in the
//     request, is a repeat. A repeat stores nothing, whatever Route returns
//     for it, and reports the first event. If that has another Type,
//     ContentType or Payload, the whole call fails with [ErrConflict]. Calls
//     that race with the same keys, in any order, both succeed.
//  9. Route sees the tenant's settings and its endpoints that are not deleted,
//     in order of ID. An event without deliveries is still stored.
//
// # The queue
//
//  10. A delivery is eligible if it is pending and its ordering key is empty,
//     or if it is pending and, among its endpoint's deliveries with its key,
//     none is in flight and none that is pending has a lower EventSeq.
//  11. An endpoint's turn is the later of its NotBefore and the earliest DueAt
//     of its eligible and in-flight deliveries. Without those it has no turn.
//     Deleted endpoints have turns too.
//  12. Ready lists the endpoints whose turn has come, earliest turn first, and
//     omits none of them within its limit. It may list an endpoint too early
//     or ahead of its place, but only if that endpoint was appended to, put or
//     erased from since its last Update.
//  13. Update locks its endpoints, loads a [View] of each, calls Apply with
//     them all, even if there are none, and writes the changes. Updates and
//     PutEndpoints that share an endpoint act as if one ran after the other,
//     and never deadlock.
//  14. A view holds every in-flight delivery, and the due and named deliveries
//     that its [Target] asks for. Update returns the events of the deliveries
//     that it wrote as in flight.
//  15. PutEndpoint calls for one tenant act as if one ran after the other, and
//     so do Settings calls for one record.
//
// # Reading and removing
//
//  16. Listings are in the order that their query describes, start after its
//     cursor, and are shorter than Limit only at the end.
//  17. Events gives each event a feed position, such that no event of the
//     tenant ever appears later at or below a position already returned. Of
//     two events, the first is the one appended before the other began, or
//     earlier in the same request. A position is positive, never changes and is
//     never used again, even after Erase.
//  18. Count reports the deliveries that are stored at the time.
//  19. Prune removes old events with their deliveries and attempts, and never
//     one that has an unfinished delivery. It records what it removed for
//     [EventsResult].
//  20. Erase removes all of one tenant's records and nobody else's.
type Store interface {
	Appender

	// Ready lists endpoints that have work. It does not wait for any, and
	// should not wait for writers.
	Ready(ctx context.Context, q ReadyQuery) (ReadyResult, error)

	// Update changes endpoints and their deliveries. Claims, results, edits
	// and replays all go through it. It waits for other Updates only.
	Update(ctx context.Context, req UpdateRequest) (UpdateResult, error)

	// PutEndpoint creates or replaces one endpoint, and leaves its
	// deliveries as they are.
	PutEndpoint(ctx context.Context, req PutEndpointRequest) error

	// Settings reads or changes the settings of a tenant or of the store,
	// and returns them as they then stand.
	Settings(ctx context.Context, req SettingsRequest) (Settings, error)

	// Endpoints lists endpoints that are not deleted, by tenant and then id.
	Endpoints(ctx context.Context, q EndpointQuery) ([]Endpoint, error)

	// Deliveries lists deliveries by Seq.
	Deliveries(ctx context.Context, q DeliveryQuery) ([]Delivery, error)

	// Attempts lists attempts by Seq.
	Attempts(ctx context.Context, q AttemptQuery) ([]Attempt, error)

	// Events reads a tenant's feed, or one event.
	Events(ctx context.Context, q EventQuery) (EventsResult, error)

	// Count counts deliveries by status.
	Count(ctx context.Context, q CountQuery) (Counts, error)

	// Prune does a bounded part of retention. Several may run at once.
	Prune(ctx context.Context, req PruneRequest) (PruneResult, error)

	// Erase does a bounded part of removing a tenant.
	Erase(ctx context.Context, req EraseRequest) (EraseResult, error)
}
