package store

import "context"

// A store may implement any of the interfaces in this file. Rules 1 to 6 on
// [Store] apply to their methods too.

// Watcher is a store that can tell when another process has appended. It only
// shortens latency: a dispatcher polls as well, so hints may be lost or false.
type Watcher interface {
	// Watch calls wake, which does not block, when there may be new work. It
	// returns when ctx ends, or sooner if it has no hints to give.
	Watch(ctx context.Context, wake func())
}

// Pinger is a store that can be reachable and still refuse writes, as a
// database's standby does.
type Pinger interface {
	// Ping returns nil if the store could take a write now. It writes nothing.
	Ping(ctx context.Context) error
}

// Partitioner is a store that spreads tenants over several databases.
type Partitioner interface {
	// Partition names the database that holds a tenant. It does no I/O. A
	// dispatcher gives an Update only the endpoints of one partition.
	Partition(tenant string) string
}

// Finder is a store that indexes events by id and by [AppendRequest.Labels].
// Without it, a dispatcher searches by reading feeds.
type Finder interface {
	// FindEvents lists the matching events by falling Seq, without their
	// payloads. The list is shorter than Limit only at the end.
	FindEvents(ctx context.Context, q FindQuery) ([]Event, error)
}

// FindQuery selects events. It has either an ID or at least one label.
type FindQuery struct {
	Tenant     string
	AllTenants bool
	ID         string
	// Labels have distinct names. An event must have all of them.
	Labels []Label
	// After is the last Seq of the previous page.
	After int64
	Limit int
}

// Remover is a store that can remove a chosen part of one tenant's events.
// Erasing single events needs it, and so does a retention for each tenant.
type Remover interface {
	// EraseEvents removes some of the selected events, whatever the status of
	// their deliveries, with those deliveries and their attempts and labels.
	// It acts as if it ran before or after any Update of their endpoints, and
	// the next delivery of an ordering key becomes eligible. It leaves
	// [Removed] as it is, and the events' ids and keys may be used again.
	EraseEvents(ctx context.Context, req EraseEventsRequest) (EraseEventsResult, error)

	// PruneTenant is Prune for the events of one tenant. It removes no
	// endpoints, and After is the Next of an earlier PruneTenant.
	PruneTenant(ctx context.Context, tenant string, req PruneRequest) (PruneResult, error)

	// Tenants lists, by id, the tenants whose [Settings] have an Extra. The
	// list is shorter than Limit only at the end.
	Tenants(ctx context.Context, q TenantQuery) ([]TenantSettings, error)
}

// EraseEventsRequest selects a tenant's events, either by IDs or by Labels.
type EraseEventsRequest struct {
	Tenant string
	IDs    []string
	// Labels have distinct names. An event must have all of them.
	Labels []Label
	// Limit is how many events to remove at most. A store may stop sooner, to
	// bound the rows and bytes of one call, but removes one if any is selected.
	Limit int
}

// EraseEventsResult says how far an EraseEvents got.
type EraseEventsResult struct {
	// Erased counts events.
	Erased int
	// More is false only if no selected event is left.
	More bool
}

// TenantQuery selects a page of tenants.
type TenantQuery struct {
	// From is the lowest id to list. The empty id is a tenant too, so a page
	// cannot be asked for by the id that comes before it.
	From  string
	Limit int
}

// TenantSettings is a tenant and its settings.
type TenantSettings struct {
	Tenant string
	Settings
}
