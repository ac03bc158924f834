package delivery

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/outhook/outhook/delivery/internal/match"
	"github.com/outhook/outhook/store"
)

const (
	// A feed page stops early, with More set, rather than scan or hold
	// without bound.
	maxFeedReads     = 50
	maxFeedPageBytes = 16 << 20
)

// StoredEvent is an event as it was enqueued.
type StoredEvent struct {
	ID, Type string
	// Data is the event's JSON, or its raw body if ContentType is set.
	Data           []byte
	ContentType    string
	IdempotencyKey string
	OrderingKey    string
	// Sequence is as in [Message].
	Sequence               int64
	OccurredAt, EnqueuedAt time.Time
}

// FeedQuery selects events from a feed. Zero fields do not filter.
type FeedQuery struct {
	// Types are patterns, as in [EndpointSpec.EventTypes].
	Types []string
	// Since and Until bound the time of enqueueing: from Since, and before
	// Until.
	Since, Until time.Time
	// After is the Next of the previous page. It may be kept for as long as
	// events are, and still works in a backup that was taken after it.
	After string
	// Limit is 100 by default, and at most 1,000.
	Limit int
}

// Feed lists the tenant's events, oldest first, for reconciliation. A reader
// that follows Next sees each event once, even one that commits late. A page
// may be short or empty while More is set.
//
// Feed returns [ErrCursorExpired] rather than skip events; start again without
// a cursor. That happens if retention has removed events that the cursor had
// not reached, or if the database was restored from a backup older than the
// cursor and new events now lie behind it. It can also happen while retention
// is removing events as old as the cursor.
func (t *Tenant) Feed(ctx context.Context, q FeedQuery) (Page[StoredEvent], error) {
	l := listingOf("feed", t)
	limit, errLimit := cleanLimit(q.Limit)
	types, errTypes := cleanPatterns("Types", q.Types)
	since, errSince := cleanTime("Since", q.Since)
	until, errUntil := cleanTime("Until", q.Until)
	cursor, errCursor := l.feedCursor(q.After)
	if err := cmp.Or(t.err, errLimit, errTypes, errSince, errUntil, errCursor); err != nil {
		return Page[StoredEvent]{}, err
	}

	r := feedReader{store: t.d.store, query: store.EventQuery{Tenant: t.id, Since: since, Until: until}, start: cursor, cursor: cursor}
	page := Page[StoredEvent]{Items: []StoredEvent{}, More: true}
	for size, reads := 0, 0; page.More && len(page.Items) < limit && size < maxFeedPageBytes && reads < maxFeedReads; reads++ {
		want := limit - len(page.Items)
		if len(types) > 0 {
			want = max(want, defaultPage)
		}
		result, err := r.read(ctx, want)
		if reads > 0 && errors.Is(err, ErrCursorExpired) {
			break // the next call reports it
		}
		if err != nil {
			return Page[StoredEvent]{}, err
		}
		for len(result.Events) > 0 && len(page.Items) < limit {
			e := &result.Events[0]
			if match.Any(types, e.Type) {
				page.Items = append(page.Items, storedEventOf(&e.Event))
				size += len(e.Payload)
			}
			r.cursor.pass(e)
			result.Events = result.Events[1:]
		}
		page.More = r.settle(&result)
	}
	next, err := r.next(ctx)
	if err != nil {
		return Page[StoredEvent]{}, err
	}
	page.Next = next.encode(l)
	return page, nil
}

// Event returns one event, with its payload.
func (t *Tenant) Event(ctx context.Context, id string) (StoredEvent, error) {
	id, err := t.lookup("event", id)
	if err != nil {
		return StoredEvent{}, err
	}
	result, err := t.d.store.Events(ctx, store.EventQuery{Tenant: t.id, ID: id, Limit: 1})
	if err != nil {
		return StoredEvent{}, err
	}
	if len(result.Events) == 0 {
		return StoredEvent{}, notFound("event", id)
	}
	return storedEventOf(&result.Events[0].Event), nil
}

func storedEventOf(e *store.Event) StoredEvent {
	m := messageOf(e, "", "")
	return StoredEvent{
		ID: e.ID, Type: e.Type, Data: e.Payload, ContentType: e.ContentType,
		IdempotencyKey: e.IdempotencyKey, OrderingKey: e.OrderingKey,
		Sequence: m.Sequence, OccurredAt: m.OccurredAt, EnqueuedAt: m.EnqueuedAt,
	}
}
