package kv

import (
	"context"
	"fmt"
	"slices"

	"github.com/outhook/outhook/store"
)

// Update implements [store.Store]. It ignores IfFree and Brief, and no view is Incomplete.
func (s *Store) Update(ctx context.Context, req store.UpdateRequest) (store.UpdateResult, error) {
	return write(ctx, s, func(t *txn) (store.UpdateResult, error) {
		res := store.UpdateResult{Events: map[int64]store.Event{}}
		views, err := t.views(req.Targets)
		if err != nil {
			return res, err
		}
		visits := make([]visit, len(views))
		for i := range views {
			visits[i] = newVisit(t, &views[i])
		}
		changes, err := req.Apply(t.now, views)
		if err != nil {
			return res, err
		}
		if len(changes) != len(views) {
			return res, fmt.Errorf("kv: Apply returned %d changes for %d views", len(changes), len(views))
		}
		used := tally{}
		for i, v := range visits {
			if err := v.check(&changes[i]); err != nil {
				return res, err
			}
			v.write(&changes[i], used.of(v.Tenant), res.Events)
		}
		t.addUsage(used)
		return res, nil
	})
}

func (t *txn) views(targets []store.Target) ([]store.View, error) {
	views := make([]store.View, 0, len(targets))
	for _, target := range targets {
		if t.queues[target.Key] != nil {
			return nil, fmt.Errorf("kv: Targets name endpoint %q twice", target.ID)
		}
		if q := t.queue(target.Key); q.exists {
			views = append(views, q.view(target))
		}
	}
	return views, t.err
}

// visit is what one view showed, and so what its change may touch.
type visit struct {
	*queue
	leases []store.Lease
	// shown is the Seqs of the view's deliveries and leases, sorted.
	shown []int64
}

func newVisit(t *txn, view *store.View) visit {
	v := visit{queue: t.queue(view.Endpoint.Key()), leases: slices.Clone(view.Leases)}
	for _, l := range view.Leases {
		v.shown = append(v.shown, l.Seq)
	}
	for _, part := range [][]store.Delivery{view.Due, view.Named, view.Successors, view.Followers} {
		for i := range part {
			v.shown = append(v.shown, part[i].Seq)
		}
	}
	slices.Sort(v.shown)
	return v
}

// check refuses a change that breaks the caller's side of the contract.
func (v visit) check(c *store.Change) error {
	if c.Endpoint.Key() != v.key {
		return fmt.Errorf("kv: Apply changed the key of endpoint %q", v.key.ID)
	}
	written := make(map[int64]bool, len(c.Deliveries))
	for _, d := range c.Deliveries {
		_, shown := slices.BinarySearch(v.shown, d.Seq)
		switch {
		case !shown:
			return fmt.Errorf("kv: Apply returned delivery %q, which is not in its view", d.ID)
		case written[d.Seq]:
			return fmt.Errorf("kv: Apply returned delivery %q twice", d.ID)
		case placeOf(d.Status) < 0:
			return fmt.Errorf("kv: Apply returned delivery %q with the unknown status %q", d.ID, d.Status)
		}
		written[d.Seq] = true
	}
	for _, a := range c.Attempts {
		if !written[a.DeliverySeq] {
			return fmt.Errorf("kv: Apply returned an attempt without its delivery %q", a.DeliveryID)
		}
	}
	return nil
}

// write stores a change, and adds to claimed the events that it put in flight.
func (v visit) write(c *store.Change, usage *store.Usage, claimed map[int64]store.Event) {
	t := v.t
	v.setEndpoint(c.Endpoint)
	erased := map[int64]bool{}
	for _, d := range c.Deliveries {
		countOutcome(usage, d.Status)
		old, found := v.delivery(d.Seq)
		if !found {
			erased[d.Seq] = true
			continue
		}
		keepFixed(&d, &old)
		v.replace(&old, &d)
		if _, have := claimed[d.EventSeq]; !have && d.Status == store.StatusInFlight {
			claimed[d.EventSeq] = t.event(d.EventSeq, true).Event
		}
	}
	for _, l := range v.leases {
		if erased[l.Seq] {
			v.release(l)
		}
	}
	usage.Attempts += len(c.Attempts)
	for _, a := range c.Attempts {
		if !erased[a.DeliverySeq] {
			a.Seq = t.nextSeq()
			v.log(&a)
		}
	}
	t.addTrail(v.Tenant, c.Trail)
}

// keepFixed gives d the stored fields that an Update cannot change.
func keepFixed(d, stored *store.Delivery) {
	d.ID, d.EndpointID, d.OrderingKey = stored.ID, stored.EndpointID, stored.OrderingKey
	d.Tenant, d.CreatedAt = stored.Tenant, stored.CreatedAt
	d.EventSeq, d.EventID, d.EventType = stored.EventSeq, stored.EventID, stored.EventType
}
