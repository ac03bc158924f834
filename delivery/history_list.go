package delivery

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery/internal/inputcode"
	"github.com/outhook/outhook/delivery/internal/match"
	"github.com/outhook/outhook/store"
)

// PageQuery selects a page of a listing that has no filters.
type PageQuery struct {
	// After is the Next of the previous page.
	After string
	// Limit is 100 by default, and at most 1,000.
	Limit int
}

// Endpoints lists the tenant's endpoints by id. For generated ids, that is the
// order of creation.
func (t *Tenant) Endpoints(ctx context.Context, q PageQuery) (Page[Endpoint], error) {
	if t.err != nil {
		return Page[Endpoint]{}, t.err
	}
	return t.d.listEndpoints(ctx, listingOf("endpoints", t), store.EndpointQuery{Tenant: t.id}, q)
}

// FailingEndpoints lists, for operators, the endpoints of all tenants that are
// disabled or whose latest attempt failed.
func (d *Dispatcher) FailingEndpoints(ctx context.Context, q PageQuery) (Page[Endpoint], error) {
	return d.listEndpoints(ctx, listingOf("failing", nil), store.EndpointQuery{AllTenants: true, Failing: true}, q)
}

func (d *Dispatcher) listEndpoints(ctx context.Context, l listing, sq store.EndpointQuery, q PageQuery) (page Page[Endpoint], err error) {
	limit, err := cleanLimit(q.Limit)
	if err != nil {
		return page, err
	}
	if sq.After.Tenant, sq.After.ID, err = l.position(q.After); err != nil {
		return page, err
	}
	sq.Limit = limit + 1
	records, err := d.store.Endpoints(ctx, sq)
	if err != nil {
		return page, err
	}
	return pageOf(records, limit, q.After, d.endpointOf, func(e *store.Endpoint) string { return l.cursor(e.Tenant, e.ID) }), nil
}

// DeliveryQuery selects deliveries. Zero fields do not filter.
type DeliveryQuery struct {
	EndpointID, EventID string
	Status              Status
	// EventType is a type, or a pattern as in [EndpointSpec.EventTypes]. No index
	// serves it: a page looks through 10,000 deliveries at most, and so may be short
	// or empty while More is set.
	EventType string
	// Since is the earliest time of enqueueing.
	Since time.Time
	// OldestFirst reverses the order.
	OldestFirst bool
	// After is the Next of the previous page.
	After string
	// Limit is 100 by default, and at most 1,000.
	Limit int
}

// Deliveries lists the tenant's deliveries, newest first.
func (t *Tenant) Deliveries(ctx context.Context, q DeliveryQuery) (Page[Delivery], error) {
	endpointID, errEndpoint := t.filter("endpoint", q.EndpointID)
	eventID, errEvent := t.filter("event", q.EventID)
	status, errStatus := cleanStatus(q.Status)
	since, errSince := cleanTime("Since", q.Since)
	if err := cmp.Or(errEndpoint, errEvent, errStatus, errSince); err != nil {
		return Page[Delivery]{}, err
	}
	l, paging := listingOf(ordered("deliveries", q.OldestFirst), t), PageQuery{After: q.After, Limit: q.Limit}
	sq := store.DeliveryQuery{Tenant: t.id, EndpointID: endpointID, EventID: eventID, Status: status, Since: since, Descending: !q.OldestFirst}
	pattern := strings.TrimSpace(q.EventType)
	if pattern == "" {
		return t.d.listDeliveries(ctx, l, sq, paging)
	}
	if err := checkWord("EventType", pattern); err != nil {
		return Page[Delivery]{}, err
	}
	return t.d.filterDeliveries(ctx, l, sq, paging, func(d *store.Delivery) bool { return match.Pattern(pattern, d.EventType) })
}

// DeadDeliveries lists, for operators, the dead deliveries of all tenants,
// newest first.
func (d *Dispatcher) DeadDeliveries(ctx context.Context, q PageQuery) (Page[Delivery], error) {
	return d.listDeliveries(ctx, listingOf("dead", nil), store.DeliveryQuery{AllTenants: true, Status: StatusDead, Descending: true}, q)
}

func (d *Dispatcher) listDeliveries(ctx context.Context, l listing, sq store.DeliveryQuery, q PageQuery) (Page[Delivery], error) {
	return listBySeq(l, q, deliveryOf, func(d *store.Delivery) int64 { return d.Seq }, func(after int64, limit int) ([]store.Delivery, error) {
		sq.After, sq.Limit = after, limit
		return d.store.Deliveries(ctx, sq)
	})
}

// Delivery returns one delivery.
func (t *Tenant) Delivery(ctx context.Context, id string) (Delivery, error) {
	d, err := t.storedDelivery(ctx, id)
	if err != nil {
		return Delivery{}, err
	}
	return deliveryOf(d), nil
}

// DeliveryBody returns the body that a delivery sends on every attempt, and its content
// type. Bodies are not stored: it is made again, by the envelope of the contract that
// the delivery was queued under. This node must have that contract.
func (t *Tenant) DeliveryBody(ctx context.Context, deliveryID string) (body []byte, contentType string, err error) {
	d, err := t.storedDelivery(ctx, deliveryID)
	if err != nil {
		return nil, "", err
	}
	event, err := t.storedEvent(ctx, d.EventID)
	if err != nil {
		return nil, "", err
	}
	defer func() {
		if p := recover(); p != nil {
			body, contentType, err = nil, "", fmt.Errorf("the contract's envelope panicked with a %T", p)
		}
	}()
	return t.d.bodyOf(deliveryState(d).Contract, event, messageOf(event, d.EndpointID, d.ID))
}

func (t *Tenant) storedDelivery(ctx context.Context, id string) (*store.Delivery, error) {
	id, err := t.lookup("delivery", id)
	if err != nil {
		return nil, err
	}
	found, err := t.d.store.Deliveries(ctx, store.DeliveryQuery{Tenant: t.id, ID: id, Limit: 1})
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, notFound("delivery", id)
	}
	return &found[0], nil
}

// AttemptQuery selects the attempts of one delivery or of one endpoint.
type AttemptQuery struct {
	DeliveryID, EndpointID string
	// OldestFirst reverses the order.
	OldestFirst bool
	// After is the Next of the previous page.
	After string
	// Limit is 100 by default, and at most 1,000.
	Limit int
}

// Attempts lists logged attempts, newest first. A DeliveryID that the tenant
// does not have gives [ErrNotFound].
func (t *Tenant) Attempts(ctx context.Context, q AttemptQuery) (Page[Attempt], error) {
	deliveryID, errDelivery := t.filter("delivery", q.DeliveryID)
	endpointID, errEndpoint := t.filter("endpoint", q.EndpointID)
	if err := cmp.Or(errDelivery, errEndpoint); err != nil {
		return Page[Attempt]{}, err
	}
	if deliveryID == "" && endpointID == "" {
		return Page[Attempt]{}, refuse("DeliveryID", inputcode.Empty, "give it or an EndpointID")
	}
	l, paging := listingOf(ordered("attempts", q.OldestFirst), t), PageQuery{After: q.After, Limit: q.Limit}
	return listBySeq(l, paging, attemptOf, func(a *store.Attempt) int64 { return a.Seq }, func(after int64, limit int) ([]store.Attempt, error) {
		attempts, err := t.d.store.Attempts(ctx, store.AttemptQuery{
			Tenant: t.id, DeliveryID: deliveryID, EndpointID: endpointID, Descending: !q.OldestFirst, After: after, Limit: limit,
		})
		if err == nil && len(attempts) == 0 && deliveryID != "" {
			_, err = t.storedDelivery(ctx, deliveryID)
		}
		return attempts, err
	})
}

// listBySeq pages through records that a store orders by Seq.
func listBySeq[R, T any](l listing, q PageQuery, item func(*R) T, seq func(*R) int64, load func(after int64, limit int) ([]R, error)) (Page[T], error) {
	limit, errLimit := cleanLimit(q.Limit)
	after, _, errCursor := l.numberPosition(q.After)
	if err := cmp.Or(errLimit, errCursor); err != nil {
		return Page[T]{}, err
	}
	records, err := load(after, limit+1)
	if err != nil {
		return Page[T]{}, err
	}
	return pageOf(records, limit, q.After, item, func(r *R) string { return l.numberCursor(seq(r), 0) }), nil
}

func ordered(kind string, oldestFirst bool) string {
	if oldestFirst {
		return kind + " oldest first"
	}
	return kind
}

func cleanStatus(s Status) (Status, error) {
	s = Status(strings.ToLower(strings.TrimSpace(string(s))))
	if s != "" && s != StatusPending && s != StatusInFlight && !s.Finished() {
		return "", refuseValue("Status", inputcode.UnknownStatus, string(s), fmt.Sprintf("%.64q is none of pending, in_flight, succeeded, dead and cancelled", s))
	}
	return s, nil
}
