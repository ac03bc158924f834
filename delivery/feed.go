package delivery

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery/internal/match"
	"github.com/outhook/outhook/delivery/internal/record"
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
	Tenant   string
	ID, Type string
	Labels   map[string]string
	// Data is the event's JSON, or its raw body if ContentType is set.
	Data           []byte
	ContentType    string
	IdempotencyKey string
	OrderingKey    string
	// Sequence is as in [Message].
	Sequence               int64
	OccurredAt, EnqueuedAt time.Time
	// SendAt is zero unless the event was scheduled.
	SendAt time.Time
}

// FeedQuery selects events from a feed. Zero fields do not filter.
type FeedQuery struct {
	// Types are patterns, as in [EndpointSpec.EventTypes].
	Types []string
	// Labels must all be on an event, with each of these values.
	Labels map[string]string
	// EndpointID selects what that endpoint's event types and filter now accept, and
	// what was enqueued for it alone. It leaves out what was for another alone.
	EndpointID string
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
	since, errSince := cleanTime("Since", q.Since)
	until, errUntil := cleanTime("Until", q.Until)
	cursor, errCursor := l.feedCursor(q.After)
	if err := cmp.Or(t.err, errLimit, errSince, errUntil, errCursor); err != nil {
		return Page[StoredEvent]{}, err
	}
	selection, err := t.feedSelection(ctx, q)
	if err != nil {
		return Page[StoredEvent]{}, err
	}

	r := feedReader{store: t.d.store, query: store.EventQuery{Tenant: t.id, Since: since, Until: until}, start: cursor, cursor: cursor}
	page := Page[StoredEvent]{Items: []StoredEvent{}, More: true}
	for size, reads := 0, 0; page.More && len(page.Items) < limit && size < maxFeedPageBytes && reads < maxFeedReads; reads++ {
		want := limit - len(page.Items)
		if selection.narrows() {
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
			if selection.has(&e.Event) {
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

// feedSelection is the part of a FeedQuery that no store applies.
type feedSelection struct {
	types  []string
	labels []store.Label
	// endpoint is nil without an endpointID.
	endpointID string
	endpoint   *record.Endpoint
}

func (t *Tenant) feedSelection(ctx context.Context, q FeedQuery) (*feedSelection, error) {
	types, errTypes := cleanPatterns("Types", q.Types)
	labels, errLabels := cleanLabels(q.Labels)
	s := &feedSelection{types: types, labels: labels}
	if err := cmp.Or(errTypes, errLabels); err != nil || strings.TrimSpace(q.EndpointID) == "" {
		return s, err
	}
	e, err := t.storedEndpoint(ctx, q.EndpointID)
	if err != nil {
		return nil, err
	}
	s.endpointID, s.endpoint = e.ID, t.d.endpoints.Read(e)
	return s, nil
}

func (s *feedSelection) narrows() bool { return s.types != nil || s.labels != nil || s.endpoint != nil }

func (s *feedSelection) has(e *store.Event) bool {
	selected := match.Any(s.types, e.Type) && match.Labels(s.labels, e.Labels)
	if !selected || s.endpoint == nil {
		return selected
	}
	if only := record.EventOf(e).EndpointID; only != "" {
		return only == s.endpointID
	}
	return s.endpoint.Subscribes(e.Type, e.Labels)
}

// Event returns one event, with its payload.
func (t *Tenant) Event(ctx context.Context, id string) (StoredEvent, error) {
	e, err := t.storedEvent(ctx, id)
	if err != nil {
		return StoredEvent{}, err
	}
	return storedEventOf(e), nil
}

func (t *Tenant) storedEvent(ctx context.Context, id string) (*store.Event, error) {
	id, err := t.lookup("event", id)
	if err != nil {
		return nil, err
	}
	found, err := t.d.store.FindEvents(ctx, store.FindQuery{Tenant: t.id, IDs: []string{id}, Payloads: true, Limit: 1})
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, notFound("event", id)
	}
	return &found[0], nil
}

func storedEventOf(e *store.Event) StoredEvent {
	m := messageOf(e, "", "")
	return StoredEvent{
		Tenant: e.Tenant, ID: e.ID, Type: e.Type, Labels: m.Labels, Data: e.Payload, ContentType: e.ContentType,
		IdempotencyKey: e.IdempotencyKey, OrderingKey: e.OrderingKey,
		Sequence: m.Sequence, OccurredAt: m.OccurredAt, EnqueuedAt: m.EnqueuedAt, SendAt: record.EventOf(e).SendAt,
	}
}
