package storetest

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/outhook/outhook/store"
)

var eraseChecks = []check{
	{22, "EraseEvents removes the selected events and nothing else", eraseEvents},
	{22, "a lease outlives its delivery and holds its key", leaseOutlives},
	{22, "EraseEvents runs beside Updates and itself", eraseEventsUnderLoad},
	{23, "Erase removes all of one tenant and nothing else", eraseTenant},
	{23, "Erase goes newest first within its limit", eraseBounds},
	{23, "Erase runs beside Updates, Prune and itself", eraseUnderLoad},
}

func eraseEvents(s *session) {
	user, other, project := label("user", "u1"), label("user", "u2"), label("project", "p1")
	s.create(keyA, keyB, keyRival)
	s.append(event("named", keyA, keyB), event("named", keyRival).labelled(user, other, project), event("kept", keyA).labelled(user, other),
		event("flying", keyA).labelled(user, other, project), event("done", keyA, keyB).labelled(project, user, other, label("more", "x")),
		event("like", keyB).labelled(label("user", "U1"), other), bare(acme, "last").once("key").labelled(user, other, project))
	s.edit(keyA, "flying", claim)
	s.edit(keyA, "done", succeed)
	s.edit(keyA, "kept", succeed)
	s.edit(keyB, "named", requeue)
	want, rival := s.snapshot(acme), s.snapshot(keyRival.Tenant)
	most := []string{"named"}
	for n := range 999 {
		most = append(most, fmt.Sprint("absent", n))
	}

	for _, c := range []struct {
		by   string
		req  store.EraseEventsRequest
		gone []string
	}{
		{"unknown ids", store.EraseEventsRequest{IDs: []string{"unknown", "KEPT"}}, nil},
		{"1,000 ids", store.EraseEventsRequest{IDs: reversed(most)}, []string{"named"}},
		{"three labels", store.EraseEventsRequest{Labels: []store.Label{user, project, other}}, []string{"flying", "done", "last"}},
	} {
		c.req.Tenant, c.req.Limit = acme, 2
		same(s, 22, "the number of events erased by "+c.by, s.eraseSelected(c.req), len(c.gone))
		same(s, 20, "after EraseEvents, the usage", s.usage(store.UsageQuery{Tenant: acme}), want.Usage)
		want = want.without(c.gone...)
		same(s, 22, "after EraseEvents by "+c.by+", the tenant", s.snapshot(acme), want)
	}
	same(s, 22, "after EraseEvents, another tenant", s.snapshot(keyRival.Tenant), rival)
	s.forgotten(22, "done", "last", project)
}

func leaseOutlives(s *session) {
	m := newMirror(s, keyA)
	m.append(event("k1", keyA).ordered("k").with(due(future(0))), event("k2", keyA).ordered("k"), event("k3", keyA).ordered("k"))
	target := store.Target{Key: keyA, Due: 1, Named: seqsOf(m.model.deliveries)}
	update := func(change func(store.View) store.Change) {
		m.step++
		m.compareReady(plenty)
		m.update(change, target)
	}
	update(unchanged)
	m.erase(m.model.events[0])
	update(claimDue)
	m.erase(m.model.events[0])
	update(unchanged)
	update(func(v store.View) store.Change { return logged(changed(v, m.model.orphans, succeed)) })
	m.compareRecords(22, "after the result of an erased delivery")
	update(unchanged)
	m.audit()
}

func eraseEventsUnderLoad(s *session) {
	const rounds, events = 3, 8
	user := label("user", "u1")
	s.create(keyA, keyB)
	for range rounds {
		var batch []entry
		for n := range events {
			batch = append(batch, event(fmt.Sprint("e", n), keyA, keyB).ordered("k").labelled(user))
		}
		s.append(append(batch, event("kept", keyA, keyB).ordered("k"))...)

		var erased atomic.Int64
		erase := func() {
			erased.Add(int64(s.eraseSelected(store.EraseEventsRequest{Tenant: acme, Labels: []store.Label{user}, Limit: 2})))
		}
		s.together(erase, erase, func() {
			// Each Update ends the claims of the one before, and the last claims nothing.
			claimable := func(v store.View) []store.Delivery {
				return filter(v.Due, func(d store.Delivery) bool { return d.EventID != "kept" })
			}
			held := map[store.Key][]store.Delivery{}
			for left := events; left >= 0; left-- {
				for _, v := range s.apply(func(v store.View) store.Change {
					dawdle()
					c := logged(changed(v, held[v.Endpoint.Key()], claim, succeed))
					c.Deliveries = append(c.Deliveries, changed(v, claimable(v), claim).Deliveries...)
					return c
				}, store.Target{Key: keyB, Due: left}, store.Target{Key: keyA, Due: left}) {
					held[v.Endpoint.Key()] = claimable(v)
				}
			}
		})
		same(s, 22, "the sum of Erased", erased.Load(), events)
		for _, key := range []store.Key{keyA, keyB} {
			same(s, 22, "after EraseEvents beside Updates, the attempts", s.log(key), nil)
			s.listed(22, "after EraseEvents beside Updates", key)
			s.eligible("after EraseEvents beside Updates", key, "kept")
		}
		s.eraseIDs("kept")
	}
}

// populate gives a tenant every kind of record.
func (s *session) populate(tenant string) {
	a, b := store.Key{Tenant: tenant, ID: "a"}, store.Key{Tenant: tenant, ID: "deleted"}
	s.create(a, b)
	s.set(tenant, store.Settings{Suspended: true, Extra: []byte("set")}, note("", "1"), note("", "2"), note("", "3"))
	s.append(bare(tenant, "pruned"), event("sent", a, b).once("key").ordered("k").labelled(label("n", "v")),
		event("waiting", a).ordered("k"), event("free", a))
	s.edit(a, "sent", claim)
	s.edit(b, "sent", kill)
	s.put(deletedAt(b, past(0)))
	s.pruneAll(plenty)
}

// erased fails unless nothing is left of a populated tenant.
func (s *session) erased(tenant string) {
	what := fmt.Sprintf("after Erase of %q, ", tenant)
	same(s, 23, what+"the tenant", s.snapshot(tenant), snapshot{})
	s.expect(23, !slices.Contains(tenantIDs(s.tenants(store.TenantQuery{})), tenant), "%sTenants lists it", what)
	same(s, 23, what+"its event by ID", s.lookup(tenant, "sent"), nil)
	same(s, 23, what+"its deliveries among all", filter(s.allDeliveries(), func(d store.Delivery) bool { return d.Tenant == tenant }), nil)
	same(s, 23, what+"its endpoints in Ready", filter(s.ready(store.ReadyQuery{}).Endpoints, func(k store.Key) bool { return k.Tenant == tenant }), nil)
	for _, key := range []store.Key{{Tenant: tenant, ID: "a"}, {Tenant: tenant, ID: "deleted"}} {
		same(s, 23, what+"Slot.Existing", s.existing(key), nil)
		same(s, 23, what+"an endpoint's attempts", s.log(key), nil)
		same(s, 23, what+"a delivery's attempts", s.attempts(store.AttemptQuery{Tenant: tenant, DeliveryID: deliveryID(key, "sent")}), nil)
	}
}

func eraseTenant(s *session) {
	erased, kept := []string{"", "a%", acme}, []string{"Acme", "acme2"}
	for _, tenant := range slices.Concat(erased, kept) {
		s.populate(tenant)
	}
	record := s.record(recordRequest(store.Record{Name: acme, Value: []byte("v")}))
	before := pluck(kept, s.snapshot)

	s.eraseAll("unknown", 1)
	for _, tenant := range erased {
		s.eraseAll(tenant, plenty)
		s.erased(tenant)
	}
	same(s, 23, "after Erase, the other tenants", pluck(kept, s.snapshot), before)
	same(s, 23, "after Erase, the records", s.records(store.RecordQuery{}), []store.Record{record})
	s.listed(23, "after Erase of other tenants", store.Key{Tenant: kept[0], ID: "a"})

	// The same names start afresh.
	s.create(keyA)
	s.forgotten(23, "sent", "sent", label("n", "v"))
	s.append(event("back", keyA).ordered("k"))
	s.listed(23, "for a tenant that is back after Erase", keyA)
	v := s.view(store.Target{Key: keyA, Due: plenty})
	same(s, 23, "for a tenant that is back after Erase, View", v, store.View{Endpoint: endpointAt(keyA), Due: []store.Delivery{s.delivery(keyA, "back")}})
	same(s, 23, "for a tenant that is back after Erase, the usage", s.used(acme), store.Usage{Events: 3})
	same(s, 23, "for a tenant that is back after Erase, the attempts", s.log(keyA), nil)

	s.create(keyRival)
	s.eraseAll(keyRival.Tenant, 1)
	same(s, 23, "after Erase of a tenant without events, Slot.Existing", s.existing(keyRival), nil)
}

func eraseBounds(s *session) {
	const limit = 2
	s.populate(acme)
	s.append(event("x", keyA), bare(acme, "y"), event("z", keyA))
	s.edit(keyA, "z", succeed)
	whole := s.snapshot(acme)

	for left := s.eventIDs(acme); ; {
		more := s.erase(acme, limit)
		now := s.eventIDs(acme)
		n := len(left) - len(now)
		s.expect(23, n > 0 && n <= limit, "Erase with Limit %d removed %d of %d events", limit, n, len(left))
		same(s, 23, "the events left by Erase", now, left[:len(now)])
		if len(now) == 0 {
			if more {
				s.eraseAll(acme, limit)
			}
			break
		}
		s.expect(23, more, "Erase left %d events, but More is false", len(now))
		whole = whole.without(left[len(now):]...)
		same(s, 23, "during Erase, the tenant", s.snapshot(acme), whole)
		left = now
	}
	s.erased(acme)
}

func eraseUnderLoad(s *session) {
	const rounds, events = 3, 12
	for range rounds {
		s.populate(acme)
		s.create(keyB)
		batch := make([]entry, events)
		for n := range batch {
			batch[n] = event(fmt.Sprint("e", n), keyA, keyB).with(become(nth([]store.Status{store.StatusPending, store.StatusDead}, n)))
		}
		s.append(batch...)

		erase := func() { s.eraseAll(acme, 2) }
		work := func() {
			for range events / 2 {
				s.apply(func(v store.View) store.Change {
					dawdle()
					return logged(changed(v, v.Due, succeed))
				}, store.Target{Key: keyB, Due: 1, Newest: true}, store.Target{Key: keyA, Due: 1, Newest: true})
			}
		}
		s.together(erase, erase, work, func() { s.pruneAll(3) })
		s.erased(acme)
		same(s, 23, "after Erase beside Updates, the attempts", s.log(keyB), nil)
	}
}
