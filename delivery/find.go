package delivery

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/outhook/outhook/delivery/internal/inputcode"
	"github.com/outhook/outhook/delivery/internal/match"
	"github.com/outhook/outhook/delivery/internal/scan"
	"github.com/outhook/outhook/store"
)

// EventQuery says which events to find. It needs an ID or at least one label.
type EventQuery struct {
	ID string
	// Labels must all be on an event, with exactly these values.
	Labels map[string]string
	// After is the Next of the previous page.
	After string
	// Limit is 100 by default, and at most 1,000.
	Limit int
}

// FindEvents lists the tenant's events that have an id or some labels, newest first.
// They come without their Data, which [Tenant.Event] returns.
//
// A store that is not a [store.Finder] has no index for this. Its feed is read
// instead, so events come oldest first. A page may be short or empty while More is set.
func (t *Tenant) FindEvents(ctx context.Context, q EventQuery) (Page[StoredEvent], error) {
	if t.err != nil {
		return Page[StoredEvent]{}, t.err
	}
	return t.d.findEvents(ctx, t, q)
}

// FindEvents is [Tenant.FindEvents] across all tenants, for operators. On a store that
// is not a [store.Finder], it covers the tenants that have endpoints, one after another.
func (d *Dispatcher) FindEvents(ctx context.Context, q EventQuery) (Page[StoredEvent], error) {
	return d.findEvents(ctx, nil, q)
}

// findEvents searches all tenants if t is nil.
func (d *Dispatcher) findEvents(ctx context.Context, t *Tenant, q EventQuery) (Page[StoredEvent], error) {
	q, err := q.clean()
	if err != nil {
		return Page[StoredEvent]{}, err
	}
	if finder, ok := d.store.(store.Finder); ok {
		return findIndexed(ctx, finder, t, q)
	}
	return d.findByScanning(ctx, t, q)
}

func (q EventQuery) clean() (EventQuery, error) {
	var errID, errLabels, errLimit error
	q.Labels, errLabels = cleanLabels(q.Labels)
	q.Limit, errLimit = cleanLimit(q.Limit)
	if q.ID = strings.TrimSpace(q.ID); q.ID != "" {
		errID = checkWord("ID", q.ID)
	} else if len(q.Labels) == 0 {
		errID = refuse("Labels", inputcode.Empty, "give a label or an ID to search for")
	}
	return q, cmp.Or(errLabels, errID, errLimit)
}

func findIndexed(ctx context.Context, finder store.Finder, t *Tenant, q EventQuery) (Page[StoredEvent], error) {
	sq := store.FindQuery{AllTenants: t == nil, ID: q.ID}
	if t != nil {
		sq.Tenant = t.id
	}
	if q.ID == "" {
		sq.Labels = storeLabels(q.Labels)
	}
	paging := PageQuery{After: q.After, Limit: q.Limit}
	page, err := listBySeq(listingOf("found", t), paging, storedEventOf, func(e *store.Event) int64 { return e.Seq }, func(after int64, limit int) ([]store.Event, error) {
		sq.After, sq.Limit = after, limit
		return finder.FindEvents(ctx, sq)
	})
	// A store searches by id or by labels, and q may have both.
	page.Items = slices.DeleteFunc(page.Items, func(e StoredEvent) bool { return !match.Labels(q.Labels, e.Labels) })
	return page, err
}

func (d *Dispatcher) findByScanning(ctx context.Context, t *Tenant, q EventQuery) (page Page[StoredEvent], err error) {
	l := listingOf("scanned", t)
	s := scan.Events{Store: d.store, AllTenants: t == nil, ID: q.ID, Labels: q.Labels, Limit: q.Limit}
	tenant, position, err := l.position(q.After)
	if err != nil {
		return page, err
	}
	if s.Position, err = strconv.ParseInt(cmp.Or(position, "0"), 36, 64); err != nil || s.Position < 0 {
		return page, errBadCursor
	}
	if s.Tenant = tenant; t != nil {
		s.Tenant = t.id // a cursor is no secret, so it must not choose the tenant
	}
	more, err := s.Run(ctx)
	if err != nil {
		return page, err
	}
	return Page[StoredEvent]{Items: itemsOf(s.Found, storedEventOf), Next: l.cursor(s.Tenant, strconv.FormatInt(s.Position, 36)), More: more}, nil
}
