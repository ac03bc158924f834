package kv

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/outhook/outhook/store"
)

// Append implements [store.Store]. It does not call Route for a repeat.
func (s *Store) Append(ctx context.Context, req store.AppendRequest) (store.AppendResult, error) {
	return write(ctx, s, func(t *txn) (store.AppendResult, error) {
		a := appending{s: s, t: t, req: req, routings: map[string]store.Routing{}, names: map[eventName]*routedEvent{}}
		res := store.AppendResult{Events: make([]store.Appended, len(req.Events))}
		for i := range req.Events {
			appended, err := a.admit(i)
			if err != nil {
				return res, err
			}
			res.Events[i] = appended
		}
		a.store()
		return res, nil
	})
}

// appending is an Append under way. It admits every event before it stores any.
type appending struct {
	s        *Store
	t        *txn
	req      store.AppendRequest
	routings map[string]store.Routing
	// fresh is the events to store, and names finds them.
	fresh []*routedEvent
	names map[eventName]*routedEvent
}

type routedEvent struct {
	store.Event
	deliveries []store.Delivery
}

// admit finds that an event of the request is a repeat, or else routes it.
func (a *appending) admit(i int) (store.Appended, error) {
	e := &a.req.Events[i]
	names := namesOf(e)
	for _, n := range names {
		if earlier := a.names[n]; earlier != nil {
			return a.repeat(i, earlier.Event, false)
		}
		if seq, found := load[int64](a.t, n.key(), number); found {
			return a.repeat(i, a.t.event(seq, a.req.Repeat != nil).Event, a.t.anyCancelled(seq))
		}
	}

	routed, err := a.route(i)
	if err != nil {
		return store.Appended{}, err
	}
	fresh := &routedEvent{Event: *e, deliveries: routed}
	fresh.Seq = a.t.nextSeq()
	fresh.CreatedAt = a.t.now
	a.fresh = append(a.fresh, fresh)
	for _, n := range names {
		a.names[n] = fresh
	}
	return store.Appended{ID: e.ID, Seq: fresh.Seq}, nil
}

func (a *appending) repeat(i int, original store.Event, cancelled bool) (store.Appended, error) {
	appended := store.Appended{ID: original.ID, Seq: original.Seq, Duplicate: true}
	if a.t.err != nil || a.req.Repeat == nil {
		return appended, a.t.err
	}
	return appended, a.req.Repeat(i, &original, cancelled)
}

func (t *txn) anyCancelled(eventSeq int64) bool {
	return slices.ContainsFunc(t.deliveriesOf(eventSeq), func(d store.Delivery) bool { return d.Status == store.StatusCancelled })
}

func (a *appending) route(i int) ([]store.Delivery, error) {
	tenant := a.req.Events[i].Tenant
	r, found := a.routings[tenant]
	if !found {
		r = a.s.routing(a.t, tenant)
		a.routings[tenant] = r
	}
	if a.t.err != nil {
		return nil, a.t.err
	}
	routed, err := a.req.Route(i, r)
	if err != nil {
		return nil, err
	}
	return slices.Clone(routed), checkRouted(routed, r.Endpoints)
}

// checkRouted refuses deliveries that break the caller's side of the contract.
func checkRouted(routed []store.Delivery, given []store.Endpoint) error {
	seen := make(map[string]bool, len(routed))
	for _, d := range routed {
		_, known := slices.BinarySearchFunc(given, d.EndpointID, func(e store.Endpoint, id string) int { return strings.Compare(e.ID, id) })
		switch {
		case !known:
			return fmt.Errorf("kv: Route returned a delivery for endpoint %q, which it was not given", d.EndpointID)
		case seen[d.EndpointID]:
			return fmt.Errorf("kv: Route returned two deliveries for endpoint %q", d.EndpointID)
		case d.Status == store.StatusInFlight:
			return fmt.Errorf("kv: Route returned delivery %q in flight", d.ID)
		case placeOf(d.Status) < 0:
			return fmt.Errorf("kv: Route returned delivery %q with the unknown status %q", d.ID, d.Status)
		}
		seen[d.EndpointID] = true
	}
	return nil
}

func (a *appending) store() {
	t, used := a.t, tally{}
	for _, e := range a.fresh {
		t.addEvent(&store.FeedEvent{Event: e.Event, Position: e.Seq})
		usage := used.of(e.Tenant)
		usage.Events++
		for i := range e.deliveries {
			d := &e.deliveries[i]
			d.Seq = t.nextSeq()
			d.Tenant, d.CreatedAt = e.Tenant, t.now
			d.EventSeq, d.EventID, d.EventType = e.Seq, e.ID, e.Type
			t.queue(endpointOf(d)).add(d)
			countOutcome(usage, d.Status)
		}
	}
	t.addUsage(used)
}

func (t *txn) addEvent(e *store.FeedEvent) {
	save(t, events.bySeq(e.Seq), e, eventForm)
	if len(e.Payload) > 0 {
		t.put(payloads.bySeq(e.Seq), bytes.Clone(e.Payload))
	}
	t.index(e.Seq, eventIndexes(e)...)
}
