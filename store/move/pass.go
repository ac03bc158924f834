package move

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/transfer"
)

var errDiverged = errors.New("the destination is not a copy of the start of the source")

// summary describes the records of a database, which every store lists in the
// same order. An unfinished destination has the first records of its source.
type summary struct {
	Result
	records  int64
	digest   [sha256.Size]byte
	counters transfer.Counters
}

// pass reads all the records of a database, and holds one page at a time.
type pass struct {
	from *database
	// held sums up a destination. The pass fails with errDiverged unless its first
	// records are those. It writes the others to the destination, if that is set.
	held    summary
	to      *database
	advance func(records int)

	seen   summary
	digest digest
}

// table is one of the listings.
type table[T any] struct {
	name  string
	count *int64
	read  func(transfer.Database, context.Context, *T) ([]T, error)
	write func(transfer.Database, context.Context, []T) error
	// add puts a record in the form that is copied, and adds it to the digest.
	add func(*T)
	// empty, if set, reports a record that says nothing.
	empty func(T) bool
}

func (p *pass) run(ctx context.Context) (summary, error) {
	p.digest, p.seen.counters = newDigest(), p.from.state.Counters
	for _, walk := range []func(context.Context, *pass) error{
		table[transfer.Tenant]{"tenants", &p.seen.Tenants, transfer.Database.Tenants, transfer.Database.PutTenants, p.addTenant, emptyTenant}.walk,
		table[store.Endpoint]{"endpoints", &p.seen.Endpoints, transfer.Database.Endpoints, transfer.Database.PutEndpoints, p.digest.endpoint, nil}.walk,
		table[transfer.Event]{"events", &p.seen.Events, transfer.Database.Events, transfer.Database.PutEvents, p.addEvent, nil}.walk,
		table[store.Delivery]{"deliveries", &p.seen.Deliveries, transfer.Database.Deliveries, transfer.Database.PutDeliveries, p.addDelivery, nil}.walk,
		table[store.Attempt]{"attempts", &p.seen.Attempts, transfer.Database.Attempts, transfer.Database.PutAttempts, p.addAttempt, nil}.walk,
	} {
		if err := walk(ctx, p); err != nil {
			return summary{}, err
		}
	}
	if p.seen.records < p.held.records {
		return summary{}, errDiverged
	}
	p.seen.digest = p.digest.sum()
	return p.seen, nil
}

func (t table[T]) walk(ctx context.Context, p *pass) error {
	for after := (*T)(nil); ; {
		page, err := t.read(p.from.Database, ctx, after)
		if err != nil {
			return fmt.Errorf("reading %s: %w", t.name, err)
		}
		read := len(page)
		if read == 0 {
			return nil
		}
		if after = new(page[read-1]); t.empty != nil {
			page = slices.DeleteFunc(page, t.empty)
		}
		copied := 0
		for i := range page {
			t.add(&page[i])
			*t.count++
			if p.seen.records++; p.seen.records <= p.held.records {
				copied++
			}
			if p.seen.records == p.held.records && p.digest.sum() != p.held.digest {
				return errDiverged
			}
		}
		if p.to != nil && copied < len(page) {
			if err := t.write(p.to.Database, ctx, page[copied:]); err != nil {
				return fmt.Errorf("writing %s to the destination: %w", t.name, err)
			}
		}
		p.advance(read)
	}
}

func emptyTenant(t transfer.Tenant) bool {
	return !t.Settings.Suspended && len(t.Settings.Extra) == 0 && t.Removed == store.Removed{}
}

// raise keeps the counters above the records, as a source's may not be after replication.
func (p *pass) raise(seen transfer.Counters) { p.seen.counters = highest(p.seen.counters, seen) }

func highest(a, b transfer.Counters) transfer.Counters {
	return transfer.Counters{Event: max(a.Event, b.Event), Delivery: max(a.Delivery, b.Delivery), Attempt: max(a.Attempt, b.Attempt), Position: max(a.Position, b.Position)}
}

func (p *pass) addTenant(t *transfer.Tenant) {
	p.raise(transfer.Counters{Position: t.Removed.Position})
	p.digest.tenant(t)
}

// addEvent gives a position to an event that has none. Such events follow all
// the others in their feed, in order of Seq, as they would have in the source.
func (p *pass) addEvent(e *transfer.Event) {
	if e.Position == 0 {
		e.Position = p.from.state.Counters.Position + e.Seq
	}
	p.raise(transfer.Counters{Event: e.Seq, Position: e.Position})
	p.digest.event(e)
}

func (p *pass) addDelivery(d *store.Delivery) {
	p.raise(transfer.Counters{Delivery: d.Seq})
	p.digest.delivery(d)
}

func (p *pass) addAttempt(a *store.Attempt) {
	p.raise(transfer.Counters{Attempt: a.Seq})
	p.digest.attempt(a)
}
