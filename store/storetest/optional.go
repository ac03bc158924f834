package storetest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/outhook/outhook/store"
)

// These check what a store need not have. Each passes a store that lacks its
// interface or ignores its field, and cites the rule nearest to its subject.
var optionalChecks = []check{
	{1, "optional methods do nothing once their context has ended", optionalEndedContext},
	{14, "Successors are the next of each key in flight, or absent", successors},
	{16, "Containing leaves out only endpoints that lack the bytes", containing},
	{16, "a Finder finds events by id and by label", findEvents},
	{19, "a Finder forgets the labels of removed events", labelsGoWithEvents},
}

func label(name, value string) store.Label { return store.Label{Name: name, Value: value} }

func (e entry) labelled(labels ...store.Label) entry {
	e.labels = labels
	return e
}

func optionalEndedContext(s *session) {
	s.append(bare(acme, "e"))
	before := s.snapshot(acme)
	ctx, cancel := context.WithCancel(s.ctx)
	cancel()

	errs := map[string]error{}
	if pinger, ok := s.store.Store.(store.Pinger); ok {
		s.must("Ping", pinger.Ping(s.ctx))
		errs["Ping"] = pinger.Ping(ctx)
	}
	if finder, ok := s.store.Store.(store.Finder); ok {
		errs["FindEvents"] = errOf(finder.FindEvents(ctx, store.FindQuery{Tenant: acme, ID: "e", Limit: 1}))
	}
	if remover, ok := s.store.Store.(store.Remover); ok {
		errs["EraseEvents"] = errOf(remover.EraseEvents(ctx, store.EraseEventsRequest{Tenant: acme, IDs: []string{"e"}, Limit: 1}))
		errs["PruneTenant"] = errOf(remover.PruneTenant(ctx, acme, store.PruneRequest{Limit: 1}))
		errs["Tenants"] = errOf(remover.Tenants(ctx, store.TenantQuery{Limit: 1}))
	}
	for method, err := range errs {
		s.expect(1, errors.Is(err, context.Canceled), "%s returned %v, want its context's error", method, err)
	}
	s.create(keyRival) // A write that was queued in spite of its context lands before this one.
	same(s, 1, "after calls whose context had ended, the tenant", s.snapshot(acme), before)
}

func successors(s *session) {
	s.create(keyA, keyB)
	s.append(event("j1", keyA).ordered("j").with(kill), event("j2", keyA, keyB).ordered("j"), event("j3", keyA, keyB).ordered("j"),
		event("k1", keyA).ordered("k"), event("k2", keyA).ordered("k").with(due(future(0))), event("k3", keyA).ordered("k"),
		event("last", keyA).ordered("l"), event("idle 1", keyA).ordered("i"), event("idle 2", keyA).ordered("i"),
		event("x", keyA), event("y", keyA))
	for _, id := range []string{"j2", "k1", "last", "x"} {
		s.edit(keyA, id, claim)
	}
	target := store.Target{Key: keyA, Successors: true}
	if len(s.view(target).Successors) == 0 {
		return
	}
	are := func(when string, ids ...string) {
		want := pluck(ids, func(id string) store.Delivery { return s.delivery(keyA, id) })
		same(s, 14, when+", View.Successors", bySeq(s.view(target).Successors), want)
	}
	are("at first", "j3", "k2")
	s.edit(keyA, "j1", requeue)
	are("with j1 replayed", "j1", "k2")

	ofJ := func(d store.Delivery) bool { return d.OrderingKey == "j" }
	res := s.update(updateRequest(func(v store.View) store.Change {
		c := changed(v, filter(v.InFlight, ofJ), succeed)
		c.Deliveries = append(c.Deliveries, changed(v, filter(v.Successors, ofJ), claim).Deliveries...)
		return c
	}, target))
	same(s, 14, "the event of a claimed successor", res.Events[s.delivery(keyA, "j1").EventSeq].ID, "j1")
	are("with j1 claimed as j2 ended", "j3", "k2")
	s.eligible("with j1 claimed as j2 ended", keyA, "idle 1", "y")
	s.edit(keyA, "j1", succeed)
	s.eligible("once j1 has succeeded", keyA, "j3", "idle 1", "y")
}

func containing(s *session) {
	extras := []string{"", "plain", "a%b", "A_B", "\x00\xff then a%b", `{"url":"https://ñ.example\\"}`, "ends with a%b"}
	for n, extra := range extras {
		e := endpointAt(store.Key{Tenant: acme, ID: fmt.Sprint(n)})
		e.Extra = []byte(extra)
		s.put(e)
	}
	all := s.endpoints(store.EndpointQuery{Tenant: acme})
	for _, text := range []string{"a%b", "A_B", "ñ.example", `\\"`, "absent"} {
		has := func(e store.Endpoint) bool { return strings.Contains(string(e.Extra), text) }
		for _, q := range []store.EndpointQuery{{Tenant: acme, Limit: 1}, {AllTenants: true}} {
			q.Containing = text
			same(s, 16, fmt.Sprintf("the endpoints with %+v", q), filter(s.endpoints(q), has), filter(all, has))
		}
	}
}

func (s *session) find(finder store.Finder, q store.FindQuery) []store.Event {
	q.Limit = cmp.Or(q.Limit, plenty)
	return pages(s, "FindEvents", q.Limit, func(last store.Event) ([]store.Event, error) {
		q.After = last.Seq
		return finder.FindEvents(s.ctx, q)
	})
}

func findEvents(s *session) {
	finder, ok := s.store.Store.(store.Finder)
	if !ok {
		return
	}
	p1, u1, awkward := label("project", "p1"), label("user", "u1"), label(`ñ'"%\`, strings.Repeat("é", 128))
	var most []store.Label
	for n := range 16 {
		most = append(most, label(fmt.Sprint("n", n), "v"))
	}
	entries := []entry{
		bare(acme, "1").labelled(p1).once("key").ordered("k"), bare(acme, "2").labelled(u1, p1), bare(acme, "none"),
		bare("", "1").labelled(p1, u1), bare("Acme", "2").labelled(u1), bare(acme, "3").labelled(label("project", "P1"), u1),
		bare(acme, "4").labelled(label("projectp", "1"), label("user", "p1")), bare(acme, "5").labelled(awkward, p1),
		bare(acme, "6").labelled(most...), bare(acme, "7").labelled(p1, u1),
	}
	entries[0].Extra, entries[0].ContentType = []byte("extra"), "text/plain"
	appended, routings := s.route(entries...)
	for i := range entries {
		entries[i] = entries[i].stored(appended[i].Seq, routings[i].Now)
		entries[i].Payload = nil
	}
	// A repeat stores nothing, not even its labels.
	s.append(bare(acme, "none").labelled(p1), bare(acme, "new").once("fresh"), bare(acme, "again").once("fresh").labelled(p1))

	for _, q := range []store.FindQuery{
		{ID: "1"}, {ID: "2"}, {ID: "none"}, {ID: "unknown"}, {Labels: []store.Label{p1}}, {Labels: []store.Label{u1, p1}},
		{Labels: []store.Label{awkward}}, {Labels: most}, {Labels: []store.Label{p1, most[0]}}, {Labels: []store.Label{label("project", "p")}},
	} {
		for _, scope := range []store.FindQuery{{Tenant: acme}, {Tenant: ""}, {AllTenants: true}} {
			q.Tenant, q.AllTenants = scope.Tenant, scope.AllTenants
			want := filter(reversed(entries), func(e entry) bool {
				return (q.AllTenants || e.Tenant == q.Tenant) && (q.ID == "" || e.ID == q.ID) &&
					!slices.ContainsFunc(q.Labels, func(l store.Label) bool { return !slices.Contains(e.labels, l) })
			})
			for _, q.Limit = range []int{1, plenty} {
				same(s, 16, fmt.Sprintf("FindEvents with %+v", q), s.find(finder, q), pluck(want, func(e entry) store.Event { return e.Event }))
			}
		}
	}
}

func labelsGoWithEvents(s *session) {
	finder, ok := s.store.Store.(store.Finder)
	if !ok {
		return
	}
	user := label("user", "u1")
	left := func(rule int, when string, want ...string) {
		found := s.find(finder, store.FindQuery{AllTenants: true, Labels: []store.Label{user}, Limit: 1})
		same(s, rule, when+", the events found by their label", pluck(found, func(e store.Event) string { return e.ID }), want)
	}
	s.create(keyA, keyRival)
	s.append(event("kept", keyA).labelled(user), event("erased", keyRival).labelled(user), bare(acme, "pruned").labelled(user))
	s.pruneAll(store.PruneRequest{})
	left(19, "after Prune", "erased", "kept")
	s.eraseAll(keyRival.Tenant, plenty)
	left(20, "after Erase", "kept")
	s.append(bare(acme, "pruned"), bare(keyRival.Tenant, "erased"))
	left(19, "once their ids are used again", "kept")
}
