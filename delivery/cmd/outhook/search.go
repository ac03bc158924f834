package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/outhook/outhook/delivery"
)

// pageSize is the largest page that a dispatcher gives.
const pageSize = 1000

// A search looks through the chosen tenant, or through all.
type search struct {
	*session
	d *delivery.Dispatcher
}

func (s *session) search(ctx context.Context) (search, error) {
	d, err := s.open(ctx)
	return search{s, d}, err
}

// acting returns a tenant whose changes are recorded as the user's.
func (s search) acting(tenant string) *delivery.Tenant { return s.d.Tenant(tenant).As(s.actor()) }

func (s search) covers(tenant string) bool { return s.tenant == nil || *s.tenant == tenant }

// A listing returns the page that follows a cursor.
type listing[T any] func(q delivery.PageQuery) (delivery.Page[T], error)

// only leaves out the items that fail a test.
func (l listing[T]) only(keep func(T) bool) listing[T] {
	return func(q delivery.PageQuery) (delivery.Page[T], error) {
		page, err := l(q)
		page.Items = slices.DeleteFunc(page.Items, func(item T) bool { return !keep(item) })
		return page, err
	}
}

// each passes the items to visit until it returns false.
func (l listing[T]) each(p *progress, visit func(T) bool) error {
	for q, seen := (delivery.PageQuery{Limit: pageSize}), 0; ; {
		page, err := l(q)
		if err != nil || slices.ContainsFunc(page.Items, func(item T) bool { return !visit(item) }) || !page.More {
			return err
		}
		q.After, seen = page.Next, seen+len(page.Items)
		p.report("searching: %d found", seen)
	}
}

// first returns up to limit items, and whether there are more.
func (l listing[T]) first(p *progress, limit int) (items []T, more bool, err error) {
	err = l.each(p, func(item T) bool {
		if more = len(items) == limit; !more {
			items = append(items, item)
		}
		return !more
	})
	return items, more, err
}

func (s search) events(ctx context.Context, eq delivery.EventQuery) listing[delivery.StoredEvent] {
	find := s.d.FindEvents
	if s.tenant != nil {
		find = s.d.Tenant(*s.tenant).FindEvents
	}
	return func(q delivery.PageQuery) (delivery.Page[delivery.StoredEvent], error) {
		eq.After, eq.Limit = q.After, q.Limit
		return find(ctx, eq)
	}
}

func (s search) deliveries(ctx context.Context, id string) listing[delivery.Delivery] {
	return listing[delivery.Delivery](func(q delivery.PageQuery) (delivery.Page[delivery.Delivery], error) {
		return s.d.FindDeliveries(ctx, id, q)
	}).only(func(d delivery.Delivery) bool { return s.covers(d.Tenant) })
}

func (s search) endpoints(ctx context.Context, id, origin string) listing[delivery.Endpoint] {
	return listing[delivery.Endpoint](func(q delivery.PageQuery) (delivery.Page[delivery.Endpoint], error) {
		page, err := s.d.FindEndpoints(ctx, delivery.EndpointQuery{ID: id, Origin: origin, After: q.After, Limit: q.Limit})
		if errors.Is(err, delivery.ErrKeyMissing) {
			err = fmt.Errorf("some URLs are encrypted with a key that is not in $%s; put all of the application's keys there, one on each line", keysVariable)
		}
		return page, err
	}).only(func(e delivery.Endpoint) bool { return s.covers(e.Tenant) })
}

func (s search) failingEndpoints(ctx context.Context) listing[delivery.Endpoint] {
	return listing[delivery.Endpoint](func(q delivery.PageQuery) (delivery.Page[delivery.Endpoint], error) {
		if s.tenant != nil {
			return s.d.Tenant(*s.tenant).Endpoints(ctx, q)
		}
		return s.d.FailingEndpoints(ctx, q)
	}).only(func(e delivery.Endpoint) bool { return !e.Active || e.ConsecutiveFailures > 0 })
}

// withID returns the items of l, which looks for id. They must all be one tenant's, so
// that nothing is done to the wrong customer.
func withID[T any](s search, id string, l listing[T], tenantOf func(T) string) ([]T, error) {
	if strings.TrimSpace(id) == "" {
		return nil, misuse("the id is empty")
	}
	items, more, err := l.first(s.progress, 5)
	tenants := slices.Compact(recordsOf(items, func(item T) string { return tenantText(tenantOf(item)) }))
	if err != nil || len(tenants) < 2 {
		return items, err
	}
	if more {
		tenants = append(tenants, "and more")
	}
	return nil, fmt.Errorf("several tenants have the id %q (%s); choose one with --tenant", id, strings.Join(tenants, ", "))
}

// theOne returns the only item of a kind that has an id.
func theOne[T any](s search, kind, id string, l listing[T], tenantOf func(T) string) (item T, err error) {
	items, err := withID(s, id, l, tenantOf)
	if err != nil {
		return item, err
	}
	if len(items) == 0 {
		return item, s.notFound(kind, id)
	}
	return items[0], nil
}

func (s search) notFound(kind, id string) error {
	if s.tenant != nil {
		return fmt.Errorf("the tenant %q has no %s with the id %q", *s.tenant, kind, id)
	}
	return fmt.Errorf("there is no %s with the id %q", kind, id)
}

func eventTenant(e delivery.StoredEvent) string { return e.Tenant }
func deliveryTenant(d delivery.Delivery) string { return d.Tenant }
func endpointTenant(e delivery.Endpoint) string { return e.Tenant }
