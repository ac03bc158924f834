package storetest

import (
	"fmt"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

var ledgerChecks = []check{
	{19, "each kind of write adds to the trail", trailOfWrites},
	{20, "usage filters and pages", listUsage},
	{20, "usage is exact during concurrent writes", concurrentUsage},
}

func trailOfWrites(s *session) {
	for _, key := range []store.Key{keyA, {ID: keyA.ID}, keyB} {
		s.must("PutEndpoint", s.store.PutEndpoint(s.ctx, putRequest(endpointAt(key), note(key.ID, "put 1"), note(key.ID, "put 2"))))
	}
	s.set(acme, store.Settings{}, note("", "set 1"), note("", "set 2"))
	// A write that changes nothing else still adds its entries.
	s.apply(func(v store.View) store.Change {
		return store.Change{Endpoint: v.Endpoint, Trail: []store.TrailEntry{note(keyA.ID, "update 1"), note(keyA.ID, "update 2")}}
	}, store.Target{Key: keyA})
	s.append(bare(acme, "e"))
	before := s.now()
	for _, kind := range []string{"erased", "erased nothing"} {
		req := store.EraseEventsRequest{Tenant: acme, IDs: []string{"e"}, Limit: 1, Trail: []store.TrailEntry{note("", kind)}}
		do(s, "EraseEvents", s.store.EraseEvents, req)
	}

	notes := s.notes(acme, "")
	same(s, 19, "the trail", kindsOf(notes), []string{"put 1", "put 2", "put 1", "put 2", "set 1", "set 2", "update 1", "update 2", "erased"})
	at := notes[len(notes)-1].At
	s.expect(19, at.After(before.Add(-time.Second)) && at.Before(s.now().Add(time.Second)), "the entry of an EraseEvents at %v has At %v", before, at)

	all := s.trail(store.TrailQuery{AllTenants: true})
	same(s, 19, "the number of entries of all tenants", len(all), len(notes)+2)
	for _, q := range []store.TrailQuery{
		{}, {Tenant: acme}, {Tenant: "unknown"}, {AllTenants: true, Tenant: acme}, {EndpointID: keyA.ID}, {Tenant: acme, EndpointID: keyA.ID},
		{Tenant: acme, EndpointID: "A"}, {Tenant: acme, EndpointID: keyA.ID, After: all[3].Seq}, {AllTenants: true, After: beyondSeqs},
	} {
		want := filter(all, func(e store.TrailEntry) bool {
			return (q.AllTenants || e.Tenant == q.Tenant) && allows(q.EndpointID, e.EndpointID) && beyond(e.Seq, q.After, true)
		})
		for _, q.Limit = range []int{1, 3, plenty} {
			same(s, 16, fmt.Sprintf("Trail with %+v", q), s.trail(q), want)
		}
	}
}

func listUsage(s *session) {
	m := newMirror(s, keyA, keyRival, store.Key{Tenant: "idle", ID: "a"})
	m.append(event("1", keyRival).with(kill), bare("", "1"), event("1", keyA), bare("Zed", "1"), bare(acme, "2"))
	m.update(func(v store.View) store.Change { return logged(changed(v, v.Due, succeed)) }, store.Target{Key: keyA, Due: 1})
	m.update(unchanged, store.Target{Key: store.Key{Tenant: "idle", ID: "a"}})
	all := m.model.usage
	same(s, 20, "the usage of all tenants", s.usage(store.UsageQuery{AllTenants: true}), all)

	day := all[0].Day
	for _, q := range []store.UsageQuery{
		{}, {Tenant: acme}, {Tenant: "idle"}, {AllTenants: true, Tenant: acme},
		{AllTenants: true, Since: day}, {AllTenants: true, Since: day.Add(time.Microsecond)},
		{AllTenants: true, Until: day}, {AllTenants: true, Until: day.Add(time.Microsecond)},
		{Tenant: acme, Since: day.Add(-24 * time.Hour), Until: day.Add(24 * time.Hour)},
		{AllTenants: true, AfterDay: day, AfterTenant: "a"}, {AllTenants: true, AfterDay: day.Add(-24 * time.Hour), AfterTenant: "zed"},
		{AllTenants: true, AfterDay: day.Add(24 * time.Hour)}, {Tenant: acme, AfterDay: day, AfterTenant: acme},
	} {
		want := filter(all, func(u store.Usage) bool {
			return (q.AllTenants || u.Tenant == q.Tenant) && !u.Day.Before(q.Since) && (q.Until.IsZero() || u.Day.Before(q.Until)) &&
				compareUsage(u, store.Usage{Day: q.AfterDay, Tenant: q.AfterTenant}) > 0
		})
		for _, q.Limit = range []int{1, 3, plenty} {
			same(s, 16, fmt.Sprintf("Usage with %+v", q), s.usage(q), want)
		}
	}
}

// concurrentUsage also sweeps, since that is when a store may fold its counters.
func concurrentUsage(s *session) {
	const writers, rounds = 4, 8
	keys := []store.Key{keyA, keyB}
	s.create(keys...)
	s.each(writers, func(w int) {
		key := nth(keys, w)
		for round := range rounds {
			id := fmt.Sprintf("e%d-%d", w, round)
			s.append(event(id, key), event(id+" dead", key).with(kill), bare(acme, fmt.Sprint("shared", round)))
			s.apply(func(v store.View) store.Change {
				c := logged(changed(v, v.Due, succeed))
				c.Trail = slices.Repeat([]store.TrailEntry{note(key.ID, "sent")}, len(v.Due))
				return c
			}, store.Target{Key: key, Due: plenty})
			if (w+round)%2 == 0 {
				s.sweep(store.SweepRequest{})
			}
			used := s.used(acme)
			s.expect(20, used.Dead > round && used.Succeeded > round && used.Dead <= writers*rounds,
				"after %d rounds of this caller's own, the usage is %+v", round+1, used)
		}
	})
	const each = writers * rounds
	same(s, 20, "the usage", s.used(acme), store.Usage{Events: 2*each + rounds, Succeeded: each, Dead: each, Attempts: each})
	same(s, 19, "the number of entries in the trail", len(s.notes(acme, "")), each)
}
