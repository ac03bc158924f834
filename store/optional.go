package store

import "context"

// A store may implement any of the interfaces in this file. Rules 1 to 6 on
// [Store] apply to their methods too.

// Watcher is a store that can tell when another process has appended. It only
// shortens latency: a dispatcher polls as well, so hints may be lost or false.
type Watcher interface {
	// Watch calls wake, which does not block, when there may be new work: with
	// the endpoints that have it, or with none if the store does not know which.
	// It returns when ctx ends, or sooner if it has no hints to give.
	Watch(ctx context.Context, wake func(endpoints []Key))
}

// Pinger is a store that can be reachable and still refuse writes, as a
// database's standby does, or one whose disk is full.
type Pinger interface {
	// Ping returns nil only if the store would take an event now. It leaves
	// nothing that any other method shows.
	Ping(ctx context.Context) error
}

// Partitioner is a store that spreads tenants over several databases.
type Partitioner interface {
	// Partition names the database that holds a tenant. It does no I/O. A
	// dispatcher gives an Update only the endpoints of one partition.
	Partition(tenant string) string
}
