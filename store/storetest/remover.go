package storetest

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/outhook/outhook/store"
)

var removerChecks = []check{
	{19, "removal that stops early for large events misses none", removeLarge},
	{19, "a Remover prunes one tenant", pruneTenant},
	{16, "a Remover lists the tenants that have an Extra", listTenants},
	{20, "a Remover erases the selected events and nothing else", eraseEvents},
	{20, "erasing the head of a key lets the next one go", eraseHeads},
	{20, "EraseEvents runs beside Updates and itself", eraseEventsUnderLoad},
}

// eraseSelected erases to the end, and returns how many events that removed.
func (s *session) eraseSelected(remover store.Remover, req store.EraseEventsRequest) (erased int) {
	for range plenty {
		res, err := remover.EraseEvents(s.ctx, req)
		s.must("EraseEvents", err)
		s.expect(20, res.Erased <= req.Limit, "EraseEvents removed %d with Limit %d", res.Erased, req.Limit)
		if erased += res.Erased; !res.More {
			return erased
		}
	}
	s.failf(20, "EraseEvents with %+v still reports More after %d calls", req, plenty)
	return erased
}

// pruneWhole prunes a tenant to the end, and returns how many events that removed.
func (s *session) pruneWhole(remover store.Remover, tenant string, req store.PruneRequest) (removed int) {
	for {
		res, err := remover.PruneTenant(s.ctx, tenant, req)
		s.must("PruneTenant", err)
		s.expect(19, res.Removed <= req.Limit, "PruneTenant removed %d with Limit %d", res.Removed, req.Limit)
		s.expect(19, res.Next == 0 || res.Next != req.After, "PruneTenant does not move on from After %d", req.After)
		if removed, req.After = removed+res.Removed, res.Next; res.Next == 0 {
			return removed
		}
	}
}

func removeLarge(s *session) {
	ids := []string{"1", "2", "3"}
	emptiedBy := func(rule int, method string, remove func()) {
		for _, id := range ids {
			e := bare(acme, id)
			e.Payload = bytes.Repeat([]byte(id), 3<<19)
			s.append(e)
		}
		remove()
		same(s, rule, "the large events left by "+method, s.eventIDs(acme), nil)
	}
	emptiedBy(19, "Prune", func() { same(s, 19, "the sum of PruneResult.Removed", s.pruneAll(store.PruneRequest{}), len(ids)) })
	emptiedBy(20, "Erase", func() { s.eraseAll(acme, plenty) })
	if remover, ok := s.store.Store.(store.Remover); ok {
		emptiedBy(19, "PruneTenant", func() { s.pruneWhole(remover, acme, store.PruneRequest{Limit: plenty}) })
		emptiedBy(20, "EraseEvents", func() { s.eraseSelected(remover, store.EraseEventsRequest{Tenant: acme, IDs: ids, Limit: plenty}) })
	}
}

func pruneTenant(s *session) {
	remover, ok := s.store.Store.(store.Remover)
	if !ok {
		return
	}
	deleted := endpointAt(keyC)
	deleted.DeletedAt = past(0)
	s.put(endpointAt(keyA), deleted)
	s.append(event("waiting", keyA), event("recent", keyA).with(kill, updated(future(0))), bare("", "other"),
		bare(acme, "1"), event("2", keyA).with(succeed), bare("Acme", "other"), bare(acme, "3"))
	read := s.follow(store.EventQuery{Tenant: acme})
	others := pluck([]string{"", "Acme"}, s.snapshot)

	same(s, 19, "the events younger than Age that PruneTenant removed", s.pruneWhole(remover, acme, store.PruneRequest{Age: aeon, Limit: 2}), 0)
	same(s, 19, "the sum of PruneResult.Removed", s.pruneWhole(remover, acme, store.PruneRequest{Limit: 2}), 3)
	same(s, 19, "the events left by PruneTenant", s.eventIDs(acme), []string{"waiting", "recent"})
	same(s, 19, "the deliveries left by PruneTenant", eventIDs(s.allDeliveries()), []string{"waiting", "recent"})
	same(s, 19, "after PruneTenant, Removed", s.snapshot(acme).Removed, store.Removed{Count: 3, Position: read.Events[4].Position})
	same(s, 19, "after PruneTenant, the other tenants", pluck([]string{"", "Acme"}, s.snapshot), others)
	same(s, 19, "after PruneTenant, a deleted endpoint", s.existing(keyC), []store.Endpoint{deleted})

	s.append(bare(acme, "never read"))
	same(s, 19, "the unread events that PruneTenant removed", s.pruneWhole(remover, acme, store.PruneRequest{Limit: 1}), 1)
	got := s.snapshot(acme).Removed
	s.expect(19, got.Count == 4 && got.Position > read.Next,
		"after an unread event was pruned, Removed is %+v, want Count 4 and a Position beyond %d", got, read.Next)
}

func listTenants(s *session) {
	remover, ok := s.store.Store.(store.Remover)
	if !ok {
		return
	}
	set := func(tenant string, settings store.Settings) store.TenantSettings {
		return store.TenantSettings{Tenant: tenant, Settings: s.settings(store.SettingsRequest{Tenant: tenant, Apply: replacing(settings)})}
	}
	s.settings(store.SettingsRequest{StoreWide: true, Apply: replacing(store.Settings{Extra: []byte("store")})})
	set("cleared", store.Settings{Extra: []byte("plan")})
	set("cleared", store.Settings{Extra: []byte{}})
	set("suspended", store.Settings{Suspended: true})
	var all []store.TenantSettings
	for n, tenant := range []string{"", "Zed", acme, "acme ", "ñ"} {
		all = append(all, set(tenant, store.Settings{Suspended: n%2 == 0, Extra: []byte("plan of " + tenant)}))
	}
	for _, q := range []store.TenantQuery{{Limit: plenty}, {Limit: 2}, {From: acme, Limit: 2}, {From: "b", Limit: 1}, {From: "ññ", Limit: 1}} {
		got, err := remover.Tenants(s.ctx, q)
		s.must("Tenants", err)
		want := filter(all, func(t store.TenantSettings) bool { return t.Tenant >= q.From })
		same(s, 16, fmt.Sprintf("Tenants with %+v", q), got, want[:min(len(want), q.Limit)])
	}
}

func eraseEvents(s *session) {
	remover, ok := s.store.Store.(store.Remover)
	if !ok {
		return
	}
	user, project := label("user", "u1"), label("project", "p1")
	s.create(keyA, keyB, keyRival)
	s.append(event("named", keyA, keyB).once("key"), event("named", keyRival).labelled(user, project), event("kept", keyA).labelled(user),
		event("flying", keyA).labelled(user, project), event("done", keyA, keyB).labelled(project, user, label("more", "x")),
		event("like", keyB).labelled(label("user", "U1"), project), bare(acme, "last").labelled(user, project))
	s.edit(keyA, "flying", claim)
	s.edit(keyA, "done", succeed)
	s.edit(keyA, "kept", succeed)
	s.edit(keyB, "named", requeue)
	want, rival, end := s.snapshot(acme), s.snapshot(keyRival.Tenant), s.follow(store.EventQuery{Tenant: acme}).Next

	for _, c := range []struct {
		req  store.EraseEventsRequest
		gone []string
	}{
		{store.EraseEventsRequest{IDs: []string{"unknown", "KEPT"}}, nil},
		{store.EraseEventsRequest{IDs: []string{"unknown", "other", "another", "named", "named"}}, []string{"named"}},
		{store.EraseEventsRequest{Labels: []store.Label{user, project}}, []string{"flying", "done", "last"}},
	} {
		c.req.Tenant, c.req.Limit = acme, 2
		same(s, 20, fmt.Sprintf("the sum of Erased with %+v", c.req), s.eraseSelected(remover, c.req), len(c.gone))
		want.Feed = filter(want.Feed, func(e store.FeedEvent) bool { return !slices.Contains(c.gone, e.ID) })
		want.Deliveries = filter(want.Deliveries, func(d store.Delivery) bool { return !slices.Contains(c.gone, d.EventID) })
		want.Attempts = filter(want.Attempts, func(a store.Attempt) bool { return slices.Contains(seqsOf(want.Deliveries), a.DeliverySeq) })
		want.Counts = tally(want.Deliveries)
		same(s, 20, fmt.Sprintf("after EraseEvents with %+v, the tenant", c.req), s.snapshot(acme), want)
	}
	same(s, 20, "after EraseEvents, another tenant", s.snapshot(keyRival.Tenant), rival)
	same(s, 20, "after EraseEvents, the deliveries in flight", s.view(store.Target{Key: keyA}).InFlight, nil)
	s.idle("once its deliveries are erased", keyA)

	for _, a := range s.append(bare(acme, "done"), bare(acme, "new").once("key")) {
		s.expect(20, !a.Duplicate, "the id or the key of an erased event still counts as a repeat, of %q", a.ID)
	}
	same(s, 17, "the feed beyond an erased event", feedIDs(s.follow(store.EventQuery{Tenant: acme, After: end}).Events), []string{"done", "new"})
	same(s, 20, "the events erased by labels that went with earlier events",
		s.eraseSelected(remover, store.EraseEventsRequest{Tenant: acme, Labels: []store.Label{user, project}, Limit: 1}), 0)
}

func eraseHeads(s *session) {
	remover, ok := s.store.Store.(store.Remover)
	if !ok {
		return
	}
	erase := func(ids ...string) {
		s.eraseSelected(remover, store.EraseEventsRequest{Tenant: acme, IDs: ids, Limit: plenty})
	}
	s.create(keyA, keyB)
	s.append(event("k1", keyA, keyB).ordered("k").with(due(future(0))), event("k2", keyA, keyB).ordered("k"),
		event("k3", keyA).ordered("k"), event("k4", keyA).ordered("k"), event("k5", keyA).ordered("k"))
	for _, key := range []store.Key{keyA, keyB} {
		s.idle("behind a delivery that is due later", key)
	}
	erase("k1")
	for _, key := range []store.Key{keyA, keyB} {
		s.listed(20, "once a head that was due later is erased", key)
		s.eligible("once k1 is erased", key, "k2")
	}
	s.edit(keyA, "k2", claim)
	erase("k3")
	s.eligible("with k2 in flight and k3 erased", keyA)
	erase("k2", "k4")
	s.listed(20, "once a head in flight is erased", keyA)
	s.eligible("once k2 and k4 are erased", keyA, "k5")
}

func eraseEventsUnderLoad(s *session) {
	remover, ok := s.store.Store.(store.Remover)
	if !ok {
		return
	}
	const rounds, events = 3, 8
	user := label("user", "u1")
	s.create(keyA, keyB)
	for round := range rounds {
		var batch []entry
		for n := range events {
			batch = append(batch, event(fmt.Sprint("e", n), keyA, keyB).ordered("k").labelled(user))
		}
		kept := fmt.Sprint("kept", round)
		s.append(append(batch, event(kept, keyA, keyB).ordered("k"))...)

		erased := make([]int, 2)
		s.together(func() {
			s.each(len(erased), func(i int) {
				erased[i] = s.eraseSelected(remover, store.EraseEventsRequest{Tenant: acme, Labels: []store.Label{user}, Limit: 2})
			})
		}, func() {
			for range events {
				s.apply(func(v store.View) store.Change {
					dawdle()
					c := logged(changed(v, v.InFlight, succeed))
					due := filter(v.Due, func(d store.Delivery) bool { return d.EventID != kept })
					c.Deliveries = append(c.Deliveries, changed(v, due, claim).Deliveries...)
					return c
				}, store.Target{Key: keyB, Due: 1}, store.Target{Key: keyA, Due: 1})
			}
		})
		same(s, 20, "the sum of Erased", erased[0]+erased[1], events)
		for _, key := range []store.Key{keyA, keyB} {
			same(s, 20, "after EraseEvents beside Updates, the attempts", s.log(key), nil)
			s.listed(20, "after EraseEvents beside Updates", key)
			s.eligible("after EraseEvents beside Updates", key, kept)
		}
		s.eraseSelected(remover, store.EraseEventsRequest{Tenant: acme, IDs: []string{kept}, Limit: 1})
	}
}
