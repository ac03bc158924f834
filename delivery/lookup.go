package delivery

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/outhook/outhook/delivery/internal/guard"
	"github.com/outhook/outhook/store"
)

// scanBudget is how many records one page of a lookup reads at most.
const scanBudget = 10_000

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
	sq.ID = d.idHint(id)
	return filteredListing[store.Endpoint, Endpoint]{
		load: func(last *store.Endpoint, limit int) ([]store.Endpoint, error) {
			if sq.Limit = limit; last != nil {
				sq.After = last.Key()
			}
			return d.store.Endpoints(ctx, sq)
		},
		matches: func(e *store.Endpoint) (bool, error) {
			if named := id == "" || e.ID == id; !named || hasOrigin == nil {
				return named, nil
			}
			// Reading through the cache would push out the endpoints that are in use.
			record := d.endpoints.Decode(e)
			if errors.Is(record.Err, ErrKeyMissing) {
				return false, record.Err
			}
			return hasOrigin(record.Credentials.URL), nil
		},
		item:   d.endpointOf,
		cursor: func(e *store.Endpoint) string { return l.cursor(e.Tenant, e.ID) },
	}.page(q.After, limit)
}

// FindDeliveries lists, for operators, the deliveries of all tenants that have this
// id, newest first. Unless the store is a [store.Finder] it reads through the history,
// 10,000 deliveries a call, so a page may be short or empty while More is set.
func (d *Dispatcher) FindDeliveries(ctx context.Context, id string, q PageQuery) (Page[Delivery], error) {
	id = strings.TrimSpace(id)
	if err := checkWord("ID", id); err != nil {
		return Page[Delivery]{}, err
	}
	sq := store.DeliveryQuery{AllTenants: true, ID: d.idHint(id), Descending: true}
	return d.filterDeliveries(ctx, "found deliveries", sq, q, func(d *store.Delivery) bool { return d.ID == id })
}

// filterDeliveries lists those of the deliveries that sq selects which also match.
func (d *Dispatcher) filterDeliveries(ctx context.Context, l listing, sq store.DeliveryQuery, q PageQuery, matches func(*store.Delivery) bool) (Page[Delivery], error) {
	limit, errLimit := cleanLimit(q.Limit)
	var errCursor error
	sq.After, _, errCursor = l.numberPosition(q.After)
	if err := cmp.Or(errLimit, errCursor); err != nil {
		return Page[Delivery]{}, err
	}
	return filteredListing[store.Delivery, Delivery]{
		load: func(last *store.Delivery, limit int) ([]store.Delivery, error) {
			if sq.Limit = limit; last != nil {
				sq.After = last.Seq
			}
			return d.store.Deliveries(ctx, sq)
		},
		matches: func(d *store.Delivery) (bool, error) { return matches(d), nil },
		item:    deliveryOf,
		cursor:  func(d *store.Delivery) string { return l.numberCursor(d.Seq, 0) },
	}.page(q.After, limit)
}

func cleanLookupID(id string) (string, error) {
	if id = strings.TrimSpace(id); id == "" {
		return "", nil
	}
	return id, checkWord("ID", id)
}

// idHint returns the id for a query over all tenants. Only a Finder may be given one.
func (d *Dispatcher) idHint(id string) string {
	if _, ok := d.store.(store.Finder); ok {
		return id
	}
	return ""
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

// filteredListing makes a listing of T from the matching records in a store's listing of R.
type filteredListing[R, T any] struct {
	// load returns the records that follow last, which is nil at first.
	load    func(last *R, limit int) ([]R, error)
	matches func(*R) (bool, error)
	item    func(*R) T
	cursor  func(*R) string
}

// page reads until it has limit items and sees another, or has spent its budget.
func (s filteredListing[R, T]) page(after string, limit int) (Page[T], error) {
	page := Page[T]{Next: strings.TrimSpace(after), More: true}
	var last *R
	// The first read is enough if everything matches.
	for size, budget := limit+1, scanBudget; budget > 0 && page.More; size = min(bulkSize, budget) {
		records, err := s.load(last, size)
		if err != nil {
			return Page[T]{}, err
		}
		budget, page.More = budget-len(records), len(records) == size
		for i := range records {
			switch ok, err := s.matches(&records[i]); {
			case err != nil:
				return Page[T]{}, err
			case ok && len(page.Items) == limit:
				return Page[T]{Items: page.Items, Next: s.cursor(last), More: true}, nil
			case ok:
				page.Items = append(page.Items, s.item(&records[i]))
			}
			last = &records[i]
		}
	}
	if last != nil {
		page.Next = s.cursor(last)
	}
	return page, nil
}
