package storetest

import (
	"fmt"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

var queueChecks = []check{
	{10, "an ordering key lets one delivery go at a time", oneAtATime},
	{10, "an Append that races with its predecessor's end is not stranded", appendRacesFinish},
	{11, "a turn follows DueAt, leases and NotBefore", turns},
	{14, "a lease runs out by the store's clock", leaseRunsOut},
}

// eligible fails unless the endpoint's due deliveries are of these events.
func (s *session) eligible(when string, key store.Key, want ...string) {
	got := eventIDs(s.view(store.Target{Key: key, Due: plenty}).Due)
	same(s, 10, when+", the events of View.Due", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

// listed fails unless Ready lists the endpoint.
func (s *session) listed(rule int, when string, key store.Key) {
	got := s.ready(store.ReadyQuery{}).Endpoints
	s.expect(rule, slices.Contains(got, key), "%s, the turn of %q has come, but Ready lists %q", when, key, got)
}

// idle fails if Ready lists the endpoint even after an Update of it.
func (s *session) idle(when string, key store.Key) store.ReadyResult {
	s.apply(unchanged, store.Target{Key: key})
	res := s.ready(store.ReadyQuery{})
	s.expect(12, !slices.Contains(res.Endpoints, key), "%s, the turn of %q has not come, but Ready lists it after an Update", when, key)
	return res
}

// wakesBy fails unless a result's Next is in time for a turn.
func (s *session) wakesBy(when string, res store.ReadyResult, turn time.Time) {
	s.expect(12, res.Next.After(res.Now) && !res.Next.After(turn),
		"%s, Next is %v, but Now is %v and there is a turn at %v", when, res.Next, res.Now, turn)
}

func oneAtATime(s *session) {
	s.create(keyA, keyB)
	// The later ones are due first, which must not let them overtake.
	s.append(event("k1", keyA, keyB).ordered("k").with(due(past(9))), event("k2", keyA, keyB).ordered("k").with(due(past(5))))
	for _, id := range []string{"k3", "k4", "k5"} {
		s.append(event(id, keyA).ordered("k"))
	}
	s.append(event("j1", keyA).ordered("j").with(kill), event("j2", keyA).ordered("j"), event("x", keyA), event("y", keyA))
	s.eligible("at first", keyA, "k1", "j2", "x", "y")

	s.edit(keyA, "x", claim)
	s.edit(keyA, "k1", claim)
	s.eligible("with k1 in flight", keyA, "j2", "y")
	s.eligible("with k1 in flight to another endpoint", keyB, "k1")
	s.edit(keyA, "k1", requeue)
	s.edit(keyA, "k1", claim, due(past(0)))
	s.eligible("with k1's lease expired", keyA, "j2", "y")
	s.edit(keyA, "k1", requeue, due(future(0)))
	s.eligible("with k1 waiting for a retry", keyA, "j2", "y")
	s.edit(keyA, "k1", succeed)
	s.eligible("once k1 has succeeded", keyA, "k2", "j2", "y")
	s.edit(keyA, "k3", cancel)
	s.eligible("once k3 is cancelled", keyA, "k2", "j2", "y")
	s.edit(keyA, "k2", kill)
	s.eligible("once k2 is dead", keyA, "k4", "j2", "y")
	s.edit(keyA, "k4", cancel)
	s.eligible("once k4 is cancelled", keyA, "k5", "j2", "y")

	s.edit(keyA, "k5", claim)
	s.edit(keyA, "k2", requeue)
	s.eligible("with k2 replayed while k5 is in flight", keyA, "j2", "y")
	s.edit(keyA, "k5", requeue)
	s.eligible("with k2 replayed and k5 pending again", keyA, "k2", "j2", "y")
}

// appendRacesFinish is aimed at stores that mark a new delivery as blocked, or
// clear an endpoint's turn, from what they read before a concurrent commit.
func appendRacesFinish(s *session) {
	const lanes, rounds = 4, 12
	s.each(lanes, func(lane int) {
		key := store.Key{Tenant: acme, ID: fmt.Sprint("lane", lane)}
		entry := func(round int) entry {
			return event(fmt.Sprintf("e%d-%d", lane, round), key).ordered(nth([]string{"k", "k", "k", ""}, lane))
		}
		s.create(key)
		s.append(entry(0))
		for round := range rounds {
			claimed := s.applyOne(claimDue, store.Target{Key: key, Due: plenty}).Due
			same(s, 10, "once its predecessor has finished, the events of View.Due", eventIDs(claimed), []string{entry(round).ID})

			finish := func(midway func()) {
				s.apply(func(v store.View) store.Change {
					midway()
					return changed(v, claimed, claim, succeed)
				}, store.Target{Key: key})
			}
			add := func(midway func()) {
				s.send(routedAfter(appendRequest(entry(round+1)), func(int, store.Routing) error {
					midway()
					return nil
				}))
			}
			switch round % 3 {
			case 0:
				s.overlap(finish, func() { add(func() {}) })
			case 1:
				s.overlap(add, func() { finish(func() {}) })
			case 2:
				s.together(func() { finish(dawdle) }, func() { add(dawdle) })
			}
			s.listed(12, "after an Append that overlapped an Update", key)
		}
	})
}

func turns(s *session) {
	same(s, 12, "Ready on an empty store: Endpoints", s.ready(store.ReadyQuery{}).Endpoints, nil)
	same(s, 12, "Ready on an empty store: Next", s.ready(store.ReadyQuery{}).Next, time.Time{})

	endpoint := endpointAt(keyA)
	endpoint.NotBefore = past(0)
	rewrite := func() {
		s.apply(func(store.View) store.Change { return store.Change{Endpoint: endpoint} }, store.Target{Key: keyA})
	}
	s.put(endpoint)
	s.append(event("dead", keyA).with(kill))
	s.idle("with nothing unfinished", keyA)
	s.append(event("later", keyA).with(due(future(5))))
	s.wakesBy("with a delivery due later", s.idle("with a delivery due later", keyA), future(5))

	s.send(store.AppendRequest{Events: []store.Event{bare(acme, "e").Event}, Route: func(_ int, r store.Routing) ([]store.Delivery, error) {
		return event("e", keyA).with(due(r.Now)).deliveries, nil
	}})
	s.listed(11, "with a delivery due at Routing.Now", keyA)
	s.eligible("with a delivery due at Routing.Now", keyA, "e")
	s.edit(keyA, "e", claim, due(future(3)))
	s.wakesBy("with a live lease", s.idle("with a live lease", keyA), future(3))
	s.edit(keyA, "e", requeue)
	s.edit(keyA, "e", claim, due(past(0)))
	s.listed(11, "with an expired lease", keyA)

	endpoint.NotBefore = future(1)
	rewrite()
	s.wakesBy("with NotBefore ahead", s.idle("with NotBefore ahead", keyA), future(1))
	endpoint.NotBefore = time.Time{}
	s.put(endpoint)
	s.listed(11, "after PutEndpoint cleared NotBefore", keyA)

	s.edit(keyA, "e", requeue, due(time.Time{}))
	s.listed(11, "with a delivery due at the zero time", keyA)
	s.eligible("with a delivery due at the zero time", keyA, "e")

	// What these mean is for the dispatcher to decide.
	endpoint.Paused, endpoint.DisabledReason, endpoint.DeletedAt = true, "broken", past(0)
	rewrite()
	s.set(acme, store.Settings{Suspended: true})
	s.listed(11, "when paused, disabled, deleted and suspended", keyA)

	endOfTime := awkwardTimes[len(awkwardTimes)-1]
	s.edit(keyA, "e", due(endOfTime))
	s.edit(keyA, "later", due(endOfTime))
	s.wakesBy("with deliveries due in 9999", s.idle("with deliveries due in 9999", keyA), endOfTime)
}

// leaseRunsOut is aimed at stores that notice only what a write changes.
func leaseRunsOut(s *session) {
	s.create(keyA, keyB)
	s.append(event("kept", keyA), event("erased", keyB).ordered("k"), event("next", keyB).ordered("k"))
	until := s.now().Add(50 * time.Millisecond)
	s.edit(keyA, "kept", claim, due(until))
	s.edit(keyB, "erased", claim, due(until))
	s.eraseIDs("erased")
	s.view(store.Target{Key: keyB, Due: 1})
	if !s.await(until) {
		return
	}
	s.listed(11, "once a lease has run out", keyA)
	s.listed(11, "once the lease of an erased delivery has run out", keyB)
	same(s, 14, "View.Expired", s.view(store.Target{Key: keyA}).Expired, []store.Delivery{s.delivery(keyA, "kept")})
	v := s.view(store.Target{Key: keyB, Due: 1})
	same(s, 14, "once the lease of an erased delivery has run out, View", v,
		store.View{Endpoint: endpointAt(keyB), Due: []store.Delivery{s.delivery(keyB, "next")}})
}
