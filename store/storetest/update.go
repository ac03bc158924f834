package storetest

import (
	"fmt"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

var updateChecks = []check{
	{13, "Update views the targets that exist, in their order", updateTargets},
	{13, "concurrent Updates and PutEndpoints lose nothing", noLostUpdates},
	{13, "concurrent claims take each delivery once", exclusiveClaims},
	{13, "Updates with targets in opposite orders do not deadlock", oppositeOrders},
}

func updateTargets(s *session) {
	deleted, missing := deletedAt(keyB, past(0)), store.Key{Tenant: "", ID: keyA.ID}
	s.create(keyA, keyC, keyRival)
	s.put(deleted)

	views := s.apply(unchanged, store.Target{Key: keyRival}, store.Target{Key: keyB, IfFree: true}, store.Target{Key: missing}, store.Target{Key: keyA})
	same(s, 13, "the endpoints of the views", pluck(views, func(v store.View) store.Endpoint { return v.Endpoint }),
		[]store.Endpoint{endpointAt(keyRival), deleted, endpointAt(keyA)})

	// This is how a caller learns that an endpoint does not exist.
	given := -1
	_, err := s.store.Update(s.ctx, store.UpdateRequest{
		Targets: []store.Target{{Key: missing, Due: 1}},
		Apply: func(_ time.Time, views []store.View) ([]store.Change, error) {
			given = len(views)
			return nil, errRefused
		},
	})
	s.expect(13, given == 0, "when no target exists, Apply should still be called, with no views")
	s.refused("Update", err)
	same(s, 13, "the views of a target that does not exist", s.apply(unchanged, store.Target{Key: missing}), nil)
}

func noLostUpdates(s *session) {
	const callers, rounds = 6, 8
	s.create(keyA)
	s.append(event("e", keyA))
	seq := s.delivery(keyA, "e").Seq

	s.each(callers, func(i int) {
		for range rounds {
			if i%3 == 0 {
				s.must("PutEndpoint", s.store.PutEndpoint(s.ctx, store.PutEndpointRequest{Key: keyA, Build: countInSlot(keyA)}))
				continue
			}
			// NotBefore carries each Update's now to the next.
			var now, previous time.Time
			s.update(store.UpdateRequest{
				Targets: []store.Target{{Key: keyA, Named: []int64{seq}}},
				Apply: func(at time.Time, views []store.View) ([]store.Change, error) {
					dawdle()
					return pluck(views, func(v store.View) store.Change {
						now, previous, v.Endpoint.NotBefore = at, v.Endpoint.NotBefore, at
						v.Endpoint.Failures++
						return logged(changed(v, v.Named, func(d *store.Delivery) { d.Attempts++ }))
					}), nil
				},
			})
			s.expect(13, !now.Before(previous), "Apply's now is %v, before the %v of the Update that held the lock before it", now, previous)
		}
	})

	const updates = callers * rounds * 2 / 3
	same(s, 13, "Failures, which each call raised by one", s.view(store.Target{Key: keyA}).Endpoint.Failures, callers*rounds)
	same(s, 13, "Delivery.Attempts, which each Update raised by one", s.delivery(keyA, "e").Attempts, updates)
	log := s.log(keyA)
	same(s, 13, "the number of attempts", len(log), updates)
	s.rising(13, "the attempts' Seq", pluck(log, func(a store.Attempt) int64 { return a.Seq }))
	s.rising(13, "the attempts' Number, by Seq,", pluck(log, func(a store.Attempt) int64 { return int64(a.Number) }))
}

func exclusiveClaims(s *session) {
	const workers, events, maxInFlight = 6, 24, 3
	s.create(keyA)
	var batch []entry
	for n := range events {
		batch = append(batch, event(fmt.Sprint("e", n), keyA).ordered(nth([]string{"", "j", "k"}, n)))
	}
	s.append(batch...)

	// Each worker finishes what it holds and claims one more. It stops when
	// it can do neither: what is left then waits for another worker.
	s.each(workers, func(w int) {
		var held []store.Delivery
		for working := true; working; {
			var c store.Change
			views := s.apply(func(v store.View) store.Change {
				dawdle()
				c = logged(changed(v, held, succeed))
				if len(v.Leases) < maxInFlight {
					c.Deliveries = append(c.Deliveries, claimDue(v).Deliveries...)
				}
				return c
			}, store.Target{Key: keyA, Due: 1, IfFree: w%2 == 1})
			if len(views) > 0 {
				working, held = len(c.Deliveries) > 0, filter(c.Deliveries, inFlight)
			}
			flying := s.count(store.CountQuery{Tenant: acme, Unfinished: true}).InFlight
			s.expect(13, flying <= maxInFlight, "%d are in flight, though no Update that saw %d claimed another", flying, maxInFlight)
		}
	})

	claims := pluck(s.log(keyA), func(a store.Attempt) int64 { return a.DeliverySeq })
	same(s, 13, "the Seq of the deliveries claimed, sorted", slices.Sorted(slices.Values(claims)), seqsOf(s.allDeliveries()))
	same(s, 13, "Count", s.count(store.CountQuery{Tenant: acme}), store.Counts{Succeeded: events})
}

func oppositeOrders(s *session) {
	const callers, rounds = 6, 6
	keys := []store.Key{keyA, keyB, keyRival, keyC}
	s.create(keys...)
	viewed := make([][]store.Key, callers)
	s.each(callers, func(i int) {
		order := slices.Concat(keys[i/2:], keys[:i/2])
		if i%2 == 1 {
			slices.Reverse(order)
		}
		for round := range rounds {
			ifFree := func(key store.Key) bool { return round%2 == 1 && key == nth(keys, i) }
			views := s.apply(func(v store.View) store.Change {
				dawdle()
				v.Endpoint.Failures++
				return unchanged(v)
			}, pluck(order, func(key store.Key) store.Target { return store.Target{Key: key, IfFree: ifFree(key)} })...)
			got := pluck(views, func(v store.View) store.Key { return v.Endpoint.Key() })
			want := filter(order, func(key store.Key) bool { return !ifFree(key) || slices.Contains(got, key) })
			same(s, 13, "the keys of the views", got, want)
			viewed[i] = append(viewed[i], got...)
		}
	})
	for _, e := range s.endpoints(store.EndpointQuery{AllTenants: true}) {
		updates := filter(slices.Concat(viewed...), func(key store.Key) bool { return key == e.Key() })
		same(s, 13, "Failures, which each Update raised by one", e.Failures, len(updates))
	}
}
