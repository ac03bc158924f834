// Package transfer is how package move reaches the tables of the SQL stores,
// without their exporting anything for it.
package transfer

import (
	"context"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// Opener reaches a database, and neither creates nor changes it. Schema is the
// store's setting for where its tables are.
type Opener func(ctx context.Context, address, schema string) (Database, error)

// Each store sets its own when its package is initialized.
var (
	SQLite     Opener
	PostgreSQL Opener
	MySQL      Opener
)

const (
	// PageRows is the most records in a page.
	PageRows = 1000
	// WidePageRows is the most tenants or endpoints, each of which may be large.
	WidePageRows = 100
	// PageBytes ends a page after the event that brings its payloads to this size.
	PageBytes = 4 << 20
)

// Database is a store's tables. Its methods are called one at a time.
type Database interface {
	Reader
	Writer
	// Identity tells this database from others. It holds no password.
	Identity() string
	Close() error
}

// Reader reads any schema version up to the newest, and writes nothing. State
// is called first, and the rest only if that has found tables.
//
// Each listing returns the page after a record, or the first page for nil. An
// empty page is the end.
type Reader interface {
	State(ctx context.Context) (State, error)
	// Count returns how many records the listings have together.
	Count(ctx context.Context) (int64, error)
	// Tenants are in order of id, and Endpoints, deleted or not, of key.
	Tenants(ctx context.Context, after *Tenant) ([]Tenant, error)
	Endpoints(ctx context.Context, after *store.Endpoint) ([]store.Endpoint, error)
	// Events and Deliveries are in order of Seq.
	Events(ctx context.Context, after *Event) ([]Event, error)
	Deliveries(ctx context.Context, after *store.Delivery) ([]store.Delivery, error)
	// Attempts are in order of DeliverySeq and then Seq.
	Attempts(ctx context.Context, after *store.Attempt) ([]store.Attempt, error)
}

// Writer fills a database. Pages come in the order of the Reader's listings, and
// each is stored wholly or not at all.
type Writer interface {
	// Migrate creates or upgrades the tables.
	Migrate(ctx context.Context) error
	// Begin sets the oldest version to [sqlstore.Moving], and keeps origin in the
	// place of the store's own settings.
	Begin(ctx context.Context, origin []byte) error
	// Clear removes every record.
	Clear(ctx context.Context) error

	PutTenants(ctx context.Context, page []Tenant) error
	PutEndpoints(ctx context.Context, page []store.Endpoint) error
	// PutEvents is given only events that have a position.
	PutEvents(ctx context.Context, page []Event) error
	PutDeliveries(ctx context.Context, page []store.Delivery) error
	PutAttempts(ctx context.Context, page []store.Attempt) error

	// Settle raises the counters to at least these, and makes the queue ready to
	// run. It may be called again.
	Settle(ctx context.Context, counters Counters) error
	// Finish stores the store's own settings, and lets the database be opened.
	Finish(ctx context.Context, settings store.Settings) error
}

// State is what a database holds besides its records.
type State struct {
	// Schema has version 0 if there are no tables.
	Schema sqlstore.Schema
	// Known is the newest version that this release has for such a database.
	Known    int
	Settings store.Settings
	Counters Counters
}

// Counters are no lower than any number that has been given out.
type Counters struct {
	Event, Delivery, Attempt, Position int64
}

// Tenant is a tenant's settings, and the record of what was pruned from its feed.
type Tenant struct {
	ID       string
	Settings store.Settings
	Removed  store.Removed
}

// TenantFields lists where the columns tenant, suspended, extra, removed_count
// and removed_position go.
func TenantFields(t *Tenant) []any {
	return []any{&t.ID, &t.Settings.Suspended, &t.Settings.Extra, &t.Removed.Count, &t.Removed.Position}
}

// Event is an event with all that is kept beside it.
type Event struct {
	store.Event
	// Position is 0 if the event has none yet.
	Position int64
	// Labels are in any order.
	Labels []store.Label
}

// Label is a row of a table of labels.
type Label struct {
	EventSeq int64
	store.Label
}

// LabelFields lists where the columns event_seq, name and value go.
func LabelFields(l *Label) []any { return []any{&l.EventSeq, &l.Name, &l.Value} }

// Attach gives each event its labels.
func Attach(events []Event, labels []Label) {
	of := map[int64][]store.Label{}
	for _, l := range labels {
		of[l.EventSeq] = append(of[l.EventSeq], l.Label)
	}
	for i := range events {
		events[i].Labels = of[events[i].Seq]
	}
}

// OrZero returns the record that a listing starts after, or a zero one.
func OrZero[T any](after *T) (record T) {
	if after != nil {
		record = *after
	}
	return record
}
