package memory

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

// Update implements [store.Store]. It ignores IfFree.
func (s *Store) Update(ctx context.Context, req store.UpdateRequest) (store.UpdateResult, error) {
	if err := s.lock(ctx); err != nil {
		return store.UpdateResult{}, err
	}
	defer s.mu.Unlock()

	var (
		now   = clock()
		loads []loaded
		views []store.View
		seen  = map[store.Key]bool{}
	)
	for _, target := range req.Targets {
		if seen[target.Key] {
			return store.UpdateResult{}, fmt.Errorf("memory: Targets name endpoint %q twice", target.ID)
		}
		seen[target.Key] = true
		if ep := s.endpoint(target.Key); ep != nil {
			l := loaded{endpoint: ep, deliveries: map[int64]*delivery{}}
			loads, views = append(loads, l), append(views, s.view(l, target, now))
		}
	}

	changes, err := req.Apply(now, views)
	if err != nil {
		return store.UpdateResult{}, err
	}
	if len(changes) != len(views) {
		return store.UpdateResult{}, fmt.Errorf("memory: Apply returned %d changes for %d views", len(changes), len(views))
	}
	for i, c := range changes {
		if err := loads[i].check(c); err != nil {
			return store.UpdateResult{}, err
		}
	}

	res := store.UpdateResult{Events: map[int64]store.Event{}}
	for i, c := range changes {
		s.write(loads[i], c, res.Events)
	}
	return res, nil
}

// loaded is what one view showed, and so what its change may touch.
type loaded struct {
	endpoint   *endpoint
	deliveries map[int64]*delivery
}

func (l loaded) show(deliveries []*delivery) []store.Delivery {
	var shown []store.Delivery
	for _, d := range deliveries {
		l.deliveries[d.Seq] = d
		shown = append(shown, copyDelivery(d.Delivery))
	}
	return shown
}

func (s *Store) view(l loaded, target store.Target, now time.Time) store.View {
	ep := l.endpoint
	due := ep.queue.longestDue
	if target.Newest {
		due = ep.queue.newestDue
	}
	var named []*delivery
	for _, seq := range slices.Compact(slices.Sorted(slices.Values(target.Named))) {
		if i, ok := ep.deliveries.find(&delivery{Delivery: store.Delivery{Seq: seq}}); ok {
			named = append(named, ep.deliveries[i])
		}
	}
	var successors []*delivery
	if target.Successors {
		successors = ep.queue.successors()
	}
	return store.View{
		Endpoint:   copyEndpoint(ep.Endpoint),
		Settings:   copySettings(s.tenant(ep.Tenant).settings),
		InFlight:   l.show(ep.queue.inFlight),
		Due:        l.show(due(now, target.Due)),
		Named:      l.show(named),
		Successors: l.show(successors),
	}
}

// check refuses a change that breaks the caller's side of the contract.
func (l loaded) check(c store.Change) error {
	if c.Endpoint.Key() != l.endpoint.Key() {
		return fmt.Errorf("memory: Apply changed the key of endpoint %q", l.endpoint.ID)
	}
	written := map[int64]bool{}
	for _, d := range c.Deliveries {
		switch {
		case l.deliveries[d.Seq] == nil:
			return fmt.Errorf("memory: Apply returned delivery %q, which is not in its view", d.ID)
		case written[d.Seq]:
			return fmt.Errorf("memory: Apply returned delivery %q twice", d.ID)
		}
		written[d.Seq] = true
	}
	for _, a := range c.Attempts {
		if !written[a.DeliverySeq] {
			return fmt.Errorf("memory: Apply returned an attempt without its delivery %q", a.DeliveryID)
		}
	}
	return nil
}

// write stores a change, and adds to claimed the events that it put in flight.
func (s *Store) write(l loaded, c store.Change, claimed map[int64]store.Event) {
	ep := l.endpoint
	ep.Endpoint = copyEndpoint(c.Endpoint)
	for _, next := range c.Deliveries {
		d := l.deliveries[next.Seq]
		ep.queue.remove(d)
		d.update(copyDelivery(next))
		ep.queue.add(d)
		if _, have := claimed[d.EventSeq]; !have && d.Status == store.StatusInFlight {
			claimed[d.EventSeq] = copyEvent(d.event.Event)
		}
	}
	for _, a := range c.Attempts {
		a.Seq = s.nextSeq()
		stored, d := &attempt{copyAttempt(a)}, l.deliveries[a.DeliverySeq]
		d.attempts = append(d.attempts, stored)
		ep.attempts.add(stored)
	}
	s.schedule(ep)
}

// update takes from next the fields that are not fixed.
func (d *delivery) update(next store.Delivery) {
	d.Status, d.DueAt, d.Lease, d.Attempts = next.Status, next.DueAt, next.Lease, next.Attempts
	d.LastStatus, d.LastError, d.UpdatedAt, d.Extra = next.LastStatus, next.LastError, next.UpdatedAt, next.Extra
}
