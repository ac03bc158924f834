package kv

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/outhook/outhook/store"
)

// PutEndpoint implements [store.Store].
func (s *Store) PutEndpoint(ctx context.Context, req store.PutEndpointRequest) error {
	return s.update(ctx, func(t *txn) error {
		q := t.queue(req.Key)
		routing, _ := load(t, routings.byTenant(req.Tenant), routingForm)
		slot := store.Slot{Now: t.now, Count: routing.count}
		if q.exists {
			slot.Existing = new(t.whole(q.Endpoint))
		}
		if t.err != nil {
			return t.err
		}
		e, entries, err := req.Build(slot)
		if err != nil {
			return err
		}
		if e.Key() != req.Key {
			return fmt.Errorf("kv: Build changed the key of endpoint %q", req.ID)
		}
		q.setEndpoint(e)
		t.addTrail(req.Tenant, entries)
		return nil
	})
}

// whole returns an endpoint with the parts that have keys of their own. It shares no
// memory with e.
func (t *txn) whole(e store.Endpoint) store.Endpoint {
	e.Extra = t.bytes(endpointExtras.ofEndpoint(e.Key()))
	e.Notices = t.bytes(endpointNotices.ofEndpoint(e.Key()))
	e.Pace = slices.Clone(e.Pace)
	return e
}

func (q *queue) live() bool { return q.exists && q.DeletedAt.IsZero() }

// setEndpoint creates or replaces the endpoint, and writes only the parts that differ.
func (q *queue) setEndpoint(e store.Endpoint) {
	t, wasLive := q.t, q.live()
	newExtra := t.set(endpointExtras.ofEndpoint(q.key), e.Extra)
	t.set(endpointNotices.ofEndpoint(q.key), e.Notices)
	rerouted := newExtra || !routesAlike(&q.Endpoint, &e)

	e.Extra, e.Notices = nil, nil
	q.Endpoint = e
	q.exists = true
	switch {
	case q.live() && !wasLive:
		t.reroute(e.Tenant, +1)
		t.listTenant(tenants, e.Tenant, true)
	case !q.live() && wasLive:
		t.reroute(e.Tenant, -1)
	case q.live() && rerouted:
		t.reroute(e.Tenant, 0)
	}
}

// routesAlike compares the small fields that Route is shown.
func routesAlike(a, b *store.Endpoint) bool {
	return a.DisabledReason == b.DisabledReason && a.DisabledCause == b.DisabledCause &&
		a.Paused == b.Paused && a.CreatedAt.Equal(b.CreatedAt)
}

// drop removes an endpoint that has no deliveries.
func (q *queue) drop() {
	t := q.t
	for _, l := range collect(t, q.all(leases), all, leaseForm) {
		q.release(l)
	}
	t.delete(endpointExtras.ofEndpoint(q.key), endpointNotices.ofEndpoint(q.key))
	if q.live() {
		t.reroute(q.Tenant, -1)
	}
	q.exists = false
}

// reroute gives a tenant's endpoints a new version, and adds to their count.
func (t *txn) reroute(tenant string, added int) {
	k := routings.byTenant(tenant)
	r, _ := load(t, k, routingForm)
	r.count += added
	r.version = 1 + rand.Int64N(math.MaxInt64)
	if r.count == 0 {
		t.delete(k)
	} else {
		save(t, k, &r, routingForm)
	}
}

// Endpoints implements [store.Store].
func (s *Store) Endpoints(ctx context.Context, q store.EndpointQuery) ([]store.Endpoint, error) {
	return read(ctx, s, func(t *txn) (found []store.Endpoint) {
		for entry := range t.endpointsFor(q) {
			if len(found) >= q.Limit {
				break
			}
			e := need(t, endpoints.byKey(entry.Key), endpointForm)
			if t.endpointMatches(q, &e) {
				found = append(found, t.whole(e.Endpoint))
			}
		}
		return found
	})
}

func (t *txn) endpointMatches(q store.EndpointQuery, e *endpointRecord) bool {
	return allows(q.ID, e.ID) &&
		(!q.Failing || e.failing()) &&
		(!q.Troubled || e.TroubledUntil.After(t.now)) &&
		(!q.NoticeDue || !e.NoticeAt.IsZero() && !e.NoticeAt.After(t.now))
}

// allows reports whether a value passes a filter. The empty filter passes all.
func allows[T ~string](filter, value T) bool { return filter == "" || filter == value }

// endpointsFor yields, in order and from the narrowest index, the endpoints that may
// match a query. They are of its tenant, follow its cursor, and are not deleted.
func (t *txn) endpointsFor(q store.EndpointQuery) iter.Seq[endpointEntry] {
	index := liveEndpoints
	switch {
	case q.ID != "" && !q.AllTenants:
	case q.NoticeDue:
		return t.sortedEndpoints(under(notices.key()).through(t.now), q)
	case q.Troubled:
		return t.sortedEndpoints(under(troubles.key()).above(t.now.UnixMicro()), q)
	case q.Failing:
		index = failingEndpoints
	}
	selected := selectEndpoints(index, q.AllTenants, q.Tenant, q.ID)
	return each(t, selected.startingAt(index.byKey(q.After).past()), endpointEntryForm)
}

// sortedEndpoints is endpointsFor on an index that is in order of time.
func (t *txn) sortedEndpoints(s span, q store.EndpointQuery) iter.Seq[endpointEntry] {
	entries := slices.DeleteFunc(collect(t, s, all, endpointEntryForm), func(e endpointEntry) bool {
		return !q.AllTenants && e.Tenant != q.Tenant || compareKeys(e.Key, q.After) <= 0
	})
	slices.SortFunc(entries, func(a, b endpointEntry) int { return compareKeys(a.Key, b.Key) })
	return slices.Values(entries)
}

func compareKeys(a, b store.Key) int {
	return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.ID, b.ID))
}

// selectEndpoints returns what a query names in a table that is by tenant and id.
func selectEndpoints(in table, allTenants bool, tenant, id string) span {
	switch {
	case allTenants:
		return under(in.key())
	case id == "":
		return under(in.byTenant(tenant))
	default:
		return under(in.byKey(store.Key{Tenant: tenant, ID: id}))
	}
}
