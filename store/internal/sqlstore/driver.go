// Package sqlstore is the [store.Store] that SQLite, PostgreSQL and MySQL share. Each
// of them supplies a schema and a [Driver], which runs transactions and turns a
// [Query] or some [Rows] into the SQL that suits its server.
//
// The tables are described in tables.go. An event's way through them is this:
//
//   - Append (append.go, batch.go) inserts the event, its deliveries, their rows in the
//     queue, and a mark for each endpoint. It changes no row that exists, so an
//     application's open transaction holds up nobody.
//   - Ready (ready.go) lists the endpoints that have marks, or whose turn has come.
//   - Update (update.go) locks an endpoint's row of turns, takes its marks (visit.go),
//     loads a view (view.go), and writes the change (change.go). A claim only adds a
//     lease to that row. A result moves the delivery from the queue to the outcomes.
//   - Prune and the erasures (prune.go, erase.go) remove the event and what hangs on it.
//
// No query joins tables, so none depends on a planner's statistics or crosses shards.
package sqlstore

import (
	"context"
	"time"

	"github.com/outhook/outhook/store"
)

// Driver is a database. It may run a function again, from the start, if that has
// changed nothing. It holds no connection between the runs.
type Driver interface {
	// Read runs f, whose statements need not see the same moment.
	Read(ctx context.Context, f func(Session) error) error
	// Write runs f in a transaction, in which each statement sees all that has been
	// committed. If f returns nil, Write runs what f left queued, and commits.
	Write(ctx context.Context, f func(Tx) error) error
	// Append stores a batch, by the steps described on [Batch].
	Append(ctx context.Context, b *Batch) error
}

// Session runs statements on one connection, in order. Its methods only queue them, so
// that several share a round trip, although a driver may also run them at once. Their
// rows have been read once Flush has returned nil. A method that is given no rows, or
// a query whose Keys have columns but no rows, does nothing.
type Session interface {
	// Flush runs what is queued, and returns the first error since the last Flush.
	Flush() error
	// Run queues a statement that every database understands.
	Run(Statement)
	// Select queues a query.
	Select(Query)
	// Build returns a query that has at most one key as a statement, to be part of another.
	Build(Query) Statement
	// ReadClock queues a reading of the clock of a tenant's database, in whole microseconds.
	ReadClock(tenant string, now *time.Time)
	// SelectMarked queues a query for the tenant, endpoint_id and endpoint of up to limit
	// endpoints that have marks: each once, in an order of the driver's choice, beginning
	// beyond one that it gave before, or at the start for the zero Ref. Its cost should
	// not grow with the number of an endpoint's marks.
	SelectMarked(after Ref, limit int, row func(Row))
}

// Tx is a session in a transaction.
//
// Locks are taken in this order: a record or tenants, the names of events, endpoints
// (their rows of turns), outcomes, and routings. Keys come sorted.
type Tx interface {
	Session
	// Lock queues the locking of keys of [Tenants] or [Records], whether or not they have
	// rows. It may insert the rows that are missing, with their columns' defaults.
	Lock(primary *Index, keys Rows)
	// Insert queues new rows. Those of [Trail] may lack a seq, and then get rising ones.
	Insert(primary *Index, rows Rows)
	// Update queues values for the rows with the given keys, which exist. The caller
	// holds the lock that guards them.
	Update(primary *Index, keys, values Rows)
	// Upsert is Update for rows that may be missing. Other columns get their defaults.
	Upsert(primary *Index, keys, values Rows)
	// Delete queues the removal of all rows that have one of the keys.
	Delete(index *Index, keys Rows)
	// AfterCommit queues a query that is run once the commit has released the locks.
	AfterCommit(Query)
}

// NameKeeper is a [Tx] that keeps the ids and idempotency keys of events in a table of
// its own. The events that it is given have only those names, a tenant and a Seq.
type NameKeeper interface {
	// LockNames returns the Seq of the events whose names it could lock. If it must have
	// them all, it may instead have the transaction run again.
	LockNames(events []store.Event, all bool) (map[int64]bool, error)
	// DeleteNames queues the removal of names that are locked.
	DeleteNames(events []store.Event)
}

// Options say what else differs among drivers.
type Options struct {
	// Serial reports that transactions commit one at a time. An event's Seq is then its
	// feed position, unless it was copied here with another.
	Serial bool
	// Partition names the shard of a tenant. It is nil if there are no shards.
	Partition func(tenant string) string
	// CostlyAppends is how many appends of costly tenants may run at once; at least one.
	CostlyAppends int
}
