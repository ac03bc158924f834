package delivery

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/outhook/outhook/delivery/internal/guard"
	"github.com/outhook/outhook/delivery/internal/inputcode"
	"github.com/outhook/outhook/delivery/internal/match"
	"github.com/outhook/outhook/store"
)

// EventQuery says which events to find. It needs an ID, an IdempotencyKey or a label, and an
// event must match all that it has.
type EventQuery struct {
	// ID may also be the value of the webhook-id header that a receiver saw.
	ID             string
	IdempotencyKey string
	// Labels must all be on an event, with each of these values.
	Labels map[string]string
	// After is the Next of the previous page.
	After string
	// Limit is 100 by default, and at most 1,000.
	Limit int
}

// FindEvents lists the tenant's matching events, newest first. They come without their
// Data, which [Tenant.Event] returns.
func (t *Tenant) FindEvents(ctx context.Context, q EventQuery) (Page[StoredEvent], error) {
	if t.err != nil {
		return Page[StoredEvent]{}, t.err
	}
	return t.d.findEvents(ctx, listingOf("found", t), store.FindQuery{Tenant: t.id}, q)
}

// FindEvents is [Tenant.FindEvents] across all tenants, for operators.
func (d *Dispatcher) FindEvents(ctx context.Context, q EventQuery) (Page[StoredEvent], error) {
	return d.findEvents(ctx, listingOf("found", nil), store.FindQuery{AllTenants: true}, q)
}

func (d *Dispatcher) findEvents(ctx context.Context, l listing, sq store.FindQuery, q EventQuery) (Page[StoredEvent], error) {
	labels, errLabels := cleanLabels(q.Labels)
	id, errID := cleanLookupID(idInHeader(q.ID))
	if err := cmp.Or(errLabels, errID, checkText("IdempotencyKey", q.IdempotencyKey, maxNameBytes)); err != nil {
		return Page[StoredEvent]{}, err
	}
	// A store searches by one of the three.
	switch {
	case id != "":
		sq.IDs = []string{id}
		if meant := idOfHeader(id); meant != id && checkWord("ID", meant) == nil {
			sq.IDs = append(sq.IDs, meant)
		}
	case q.IdempotencyKey != "":
		sq.IdempotencyKey = q.IdempotencyKey
	case len(labels) > 0:
		sq.Labels = labels
	default:
		return Page[StoredEvent]{}, refuse("Labels", inputcode.Empty, "give a label, an ID or an IdempotencyKey to search for")
	}
	var found []store.Event
	paging, seq := PageQuery{After: q.After, Limit: q.Limit}, func(e *store.Event) int64 { return e.Seq }
	page, err := listBySeq(l, paging, storedEventOf, seq, func(after int64, limit int) (_ []store.Event, err error) {
		sq.After, sq.Limit = after, limit
		found, err = d.store.FindEvents(ctx, sq)
		return found, err
	})
	matching := page.Items[:0]
	for i, item := range page.Items {
		if match.Labels(labels, found[i].Labels) && (q.IdempotencyKey == "" || q.IdempotencyKey == item.IdempotencyKey) {
			matching = append(matching, item)
		}
	}
	page.Items = matching
	return page, err
}

// EndpointQuery selects the endpoints of all tenants. Zero fields do not filter.
type EndpointQuery struct {
	ID string
	// Origin is a URL, of which the scheme, host and port must match. Without a scheme,
	// as in "example.com", it matches that host and its subdomains, on any port unless
	// it names one.
	Origin string
	// After is the Next of the previous page.
	After string
	// Limit is 100 by default, and at most 1,000.
	Limit int
}

// FindEndpoints lists, for operators, the matching endpoints of all tenants, by tenant
// and then by id. A call reads 10,000 endpoints at most, so a page may be short or
// empty while More is set. Matching an Origin gives [ErrKeyMissing] if this node
// cannot decrypt a URL.
func (d *Dispatcher) FindEndpoints(ctx context.Context, q EndpointQuery) (Page[Endpoint], error) {
	const l listing = "found endpoints"
	sq := store.EndpointQuery{AllTenants: true}
	id, errID := cleanLookupID(q.ID)
	hasOrigin, errOrigin := originMatcher(q.Origin)
	limit, errLimit := cleanLimit(q.Limit)
	var errCursor error
	sq.After.Tenant, sq.After.ID, errCursor = l.position(q.After)
	if err := cmp.Or(errID, errOrigin, errLimit, errCursor); err != nil {
		return Page[Endpoint]{}, err
	}
	sq.ID = id
	return filteredListing[store.Endpoint, Endpoint]{
		load: func(last *store.Endpoint, limit int) ([]store.Endpoint, error) {
			sq.Limit = limit
			if last != nil {
				sq.After = last.Key()
			}
			return d.store.Endpoints(ctx, sq)
		},
		matches: func(e *store.Endpoint) (bool, error) {
			if hasOrigin == nil {
				return true, nil
			}
			// Reading through the cache would push out the endpoints that are in use.
			r := d.endpoints.Decode(e)
			if errors.Is(r.Err, ErrKeyMissing) {
				return false, r.Err
			}
			return hasOrigin(r.Credentials.URL), nil
		},
		item:   d.endpointOf,
		cursor: func(e *store.Endpoint) string { return l.cursor(e.Tenant, e.ID) },
	}.page(q.After, limit)
}

// FindDeliveries lists, for operators, the deliveries of all tenants that have this id,
// newest first.
func (d *Dispatcher) FindDeliveries(ctx context.Context, id string, q PageQuery) (Page[Delivery], error) {
	id = strings.TrimSpace(id)
	if err := checkWord("ID", id); err != nil {
		return Page[Delivery]{}, err
	}
	return d.listDeliveries(ctx, "found deliveries", store.DeliveryQuery{AllTenants: true, ID: id, Descending: true}, q)
}

// idInHeader returns the id that a header stands for, if the header is too long to be an id.
func idInHeader(text string) string {
	if text = strings.TrimSpace(text); len(text) > maxNameBytes && len(text) <= 3*maxNameBytes {
		return idOfHeader(text)
	}
	return text
}

func cleanLookupID(id string) (string, error) {
	if id = strings.TrimSpace(id); id == "" {
		return "", nil
	}
	return id, checkWord("ID", id)
}

// originMatcher returns the test of [EndpointQuery.Origin], or nil for a blank one.
func originMatcher(text string) (func(url string) bool, error) {
	if text = strings.TrimSpace(text); text == "" {
		return nil, nil
	}
	exact := strings.Contains(text, "://")
	if !exact {
		text = "https://" + text
	}
	u, err := guard.ParseForm(text)
	if err != nil {
		return nil, refuseURL("Origin", err)
	}
	want, anyPort := guard.OriginOf(u), u.Port() == ""
	return func(url string) bool {
		u, err := guard.ParseForm(url)
		if err != nil {
			return false
		}
		got := guard.OriginOf(u)
		if exact {
			return got == want
		}
		return strings.HasSuffix("."+got.Host, "."+want.Host) && (anyPort || got.Port == want.Port)
	}, nil
}
