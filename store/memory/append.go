package memory

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

// Append implements [store.Store]. It does not call Route for a repeat.
func (s *Store) Append(ctx context.Context, req store.AppendRequest) (store.AppendResult, error) {
	if err := s.lock(ctx); err != nil {
		return store.AppendResult{}, err
	}
	defer s.mu.Unlock()

	var (
		now      = clock()
		results  = make([]store.Appended, len(req.Events))
		routings = map[string]store.Routing{}
		names    = map[name]*event{}
		fresh    []*event
	)
	for i, e := range req.Events {
		if first := s.original(e, names); first != nil {
			if first.Type != e.Type || first.ContentType != e.ContentType || !bytes.Equal(first.Payload, e.Payload) {
				return store.AppendResult{}, fmt.Errorf("memory: event %q: %w", e.ID, store.ErrConflict)
			}
			results[i] = store.Appended{ID: first.ID, Seq: first.Seq, Duplicate: true}
			continue
		}
		if _, ok := routings[e.Tenant]; !ok {
			routings[e.Tenant] = s.routing(e.Tenant, now)
		}
		deliveries, err := req.Route(i, routings[e.Tenant])
		if err != nil {
			return store.AppendResult{}, err
		}
		ev, err := s.newEvent(e, deliveries, now)
		if err != nil {
			return store.AppendResult{}, err
		}
		if len(req.Labels) > 0 {
			ev.labels = slices.Clone(req.Labels[i])
		}
		for _, n := range namesOf(e) {
			names[n] = ev
		}
		fresh = append(fresh, ev)
		results[i] = store.Appended{ID: ev.ID, Seq: ev.Seq}
	}
	for _, ev := range fresh {
		s.addEvent(ev)
	}
	return store.AppendResult{Events: results}, nil
}

// original returns the event that e repeats, among those stored and those
// earlier in the request, or nil. If there are two, it is the older.
func (s *Store) original(e store.Event, earlier map[name]*event) *event {
	var first *event
	for _, n := range namesOf(e) {
		ev := s.names[n]
		if ev == nil {
			ev = earlier[n]
		}
		if ev != nil && (first == nil || ev.Seq < first.Seq) {
			first = ev
		}
	}
	return first
}

// name is an id or an idempotency key, which only one of a tenant's events has.
type name struct {
	tenant, id, key string
}

func namesOf(e store.Event) []name {
	names := []name{{tenant: e.Tenant, id: e.ID}}
	if e.IdempotencyKey != "" {
		names = append(names, name{tenant: e.Tenant, key: e.IdempotencyKey})
	}
	return names
}

func (s *Store) routing(tenant string, now time.Time) store.Routing {
	r := store.Routing{Now: now, Settings: copySettings(s.tenant(tenant).settings)}
	for _, ep := range s.endpointsOf(tenant) {
		if !ep.deleted() {
			r.Endpoints = append(r.Endpoints, copyEndpoint(ep.Endpoint))
		}
	}
	return r
}

// newEvent builds an event and its deliveries, and does not store them yet.
func (s *Store) newEvent(e store.Event, deliveries []store.Delivery, now time.Time) (*event, error) {
	e.Seq, e.CreatedAt = s.nextSeq(), now
	ev := &event{Event: copyEvent(e)}
	routed := map[*endpoint]bool{}
	for _, d := range deliveries {
		ep := s.endpoint(store.Key{Tenant: e.Tenant, ID: d.EndpointID})
		switch {
		case ep == nil || ep.deleted():
			return nil, fmt.Errorf("memory: Route returned a delivery for endpoint %q, which it was not given", d.EndpointID)
		case routed[ep]:
			return nil, fmt.Errorf("memory: Route returned two deliveries for endpoint %q", d.EndpointID)
		case d.Status == store.StatusInFlight:
			return nil, fmt.Errorf("memory: Route returned delivery %q in flight", d.ID)
		}
		routed[ep] = true
		d.Seq, d.Tenant, d.CreatedAt = s.nextSeq(), e.Tenant, now
		d.EventSeq, d.EventID, d.EventType, d.OrderingKey = e.Seq, e.ID, e.Type, e.OrderingKey
		ev.deliveries = append(ev.deliveries, &delivery{Delivery: copyDelivery(d), event: ev, endpoint: ep})
	}
	return ev, nil
}

// addEvent enters an event and its deliveries in every index. removeEvent is
// its inverse.
func (s *Store) addEvent(ev *event) {
	t := s.ensureTenant(ev.Tenant)
	s.events.add(ev)
	t.events.add(ev)
	s.addLabels(ev)
	for _, n := range namesOf(ev.Event) {
		s.names[n] = ev
	}
	for _, d := range ev.deliveries {
		s.deliveries.add(d)
		t.deliveries.add(d)
		t.deliveriesByID[d.ID] = append(t.deliveriesByID[d.ID], d)
		d.endpoint.deliveries.add(d)
		d.endpoint.queue.add(d)
		s.schedule(d.endpoint)
	}
}
