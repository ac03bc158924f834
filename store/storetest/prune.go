package storetest

import (
	"bytes"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/outhook/outhook/store"
)

var pruneChecks = []check{
	{21, "Prune removes all of a finished event and no other", pruneFinished},
	{21, "the feed says what Prune removed", pruneRecords},
	{21, "pruners never remove what is being changed", pruneAgainstReplays},
	{21, "removal that stops early for large events misses none", removeLarge},
	{24, "Sweep removes deleted endpoints once they are empty", sweepEndpoints},
	{24, "Sweep removes the trail and usage by their ages", sweepLedgers},
}

func always(time.Time, store.Candidate) bool { return true }

// pruneFinished leaves the choice among candidates to the random histories.
func pruneFinished(s *session) {
	user := label("user", "u1")
	s.create(keyA, keyB)
	s.append(event("pending", keyA), event("in flight", keyA), event("half done", keyA, keyB),
		bare(acme, "no deliveries").once("key").labelled(user), event("finished", keyA, keyB).with(kill, updated(future(0))))
	s.edit(keyA, "in flight", claim, due(past(0)))
	s.edit(keyA, "half done", succeed)
	s.edit(keyA, "finished", cancel)
	want := s.snapshot(acme)

	// Those that stay count towards the limit, and must not stop the walk.
	s.prune(store.PruneRequest{Tenant: acme, Limit: 2, Expired: always})
	same(s, 21, "the events left by Prune", s.eventIDs(acme), []string{"pending", "in flight", "half done"})
	got := s.snapshot(acme)
	same(s, 20, "after Prune, the usage", got.Usage, want.Usage)
	want.Removed = got.Removed
	same(s, 21, "after Prune, the tenant", got, want.without("no deliveries", "finished"))
	s.forgotten(21, "finished", "no deliveries", user)
}

// forgotten fails if anything is left of two events of acme's: one that was attempted
// at a, and one with a label and the idempotency key "key".
func (s *session) forgotten(rule int, attempted, labelled string, l store.Label) {
	id := deliveryID(keyA, attempted)
	same(s, rule, "a removed event, by ID", s.lookup(acme, attempted), nil)
	same(s, rule, "a removed event, by key", s.find(store.FindQuery{Tenant: acme, IdempotencyKey: "key"}), nil)
	same(s, rule, "a removed delivery, by ID", s.deliveries(store.DeliveryQuery{Tenant: acme, ID: id}), nil)
	same(s, rule, "a removed delivery's attempts", s.attempts(store.AttemptQuery{Tenant: acme, DeliveryID: id}), nil)
	for _, a := range s.append(bare(acme, labelled), bare(acme, "new").once("key")) {
		s.expect(rule, !a.Duplicate, "the id or the key of a removed event still counts as a repeat, of %q", a.ID)
	}
	same(s, rule, "a removed event, by label", s.find(store.FindQuery{Tenant: acme, Labels: []store.Label{l}}), nil)
}

func pruneRecords(s *session) {
	removed := func(tenant string) store.Removed { return s.stretch(store.EventQuery{Tenant: tenant}).Removed }
	s.create(keyA)
	for _, e := range []entry{event("early", keyA), bare(acme, "1"), bare(acme, "2"), event("kept", keyA)} {
		s.append(e)
	}
	read := s.follow(store.EventQuery{Tenant: acme})
	same(s, 17, "the feed", feedIDs(read.Events), []string{"early", "1", "2", "kept"})

	s.pruneAll(plenty)
	want := store.Removed{Count: 2, Position: read.Events[2].Position}
	same(s, 21, "Removed", removed(acme), want)
	same(s, 21, "Removed at the end of the feed", s.stretch(store.EventQuery{Tenant: acme, After: read.Next}).Removed, want)
	same(s, 21, "another tenant's Removed", removed(""), store.Removed{})
	s.edit(keyA, "early", succeed)
	s.pruneAll(plenty)
	want.Count++
	same(s, 21, "after an earlier event was pruned too, Removed", removed(acme), want)

	s.append(bare(acme, "never read"), bare("", "never read"))
	s.prune(store.PruneRequest{Tenant: acme})
	s.pruneAll(plenty)
	got, other := removed(acme), removed("")
	s.expect(21, got.Count == 4 && got.Position > read.Next,
		"after an unread event was pruned, Removed is %+v, want Count 4 and a Position beyond %d", got, read.Next)
	s.expect(21, other.Count == 1 && other.Position > 0, "after a tenant's only event was pruned unread, Removed is %+v", other)
	end := s.stretch(store.EventQuery{Tenant: acme})
	s.expect(21, end.More || end.Next >= got.Position, "at the end of the feed Next is %d, short of what was removed at %d", end.Next, got.Position)

	pruneUnderReader(s)
}

// pruneUnderReader checks that each read accounts for the events that it lacks.
func pruneUnderReader(s *session) {
	const tenant = "followed"
	batch := make([]entry, 30)
	for n := range batch {
		batch[n] = bare(tenant, fmt.Sprint("e", n))
	}
	s.append(batch...)
	all := s.follow(store.EventQuery{Tenant: tenant}).Events
	s.during(func() { s.pruneAll(2) }, func() {
		res := s.stretch(store.EventQuery{Tenant: tenant})
		lacks := filter(all, func(e store.FeedEvent) bool {
			return (e.Position <= res.Next || !res.More) && !slices.Contains(feedIDs(res.Events), e.ID)
		})
		if n := len(lacks); n > 0 {
			s.expect(21, res.Removed.Count >= int64(n) && res.Removed.Position >= lacks[n-1].Position,
				"a read lacks %d events, up to position %d, but its Removed is %+v", n, lacks[n-1].Position, res.Removed)
		}
	})
}

func pruneAgainstReplays(s *session) {
	const rounds, perRound = 10, 4
	s.create(keyA, keyB)
	var removed atomic.Int64
	pruner := func(i int) { removed.Add(int64(s.pruneAll(nth([]int{plenty, 3}, i)))) }
	for round := range rounds {
		batch := make([]entry, perRound)
		for n := range batch {
			batch[n] = event(fmt.Sprintf("e%d-%d", round, n), keyA, keyB).with(kill)
		}
		s.append(batch...)
		all := s.allDeliveries()
		same(s, 21, "the number of deliveries", len(all), 2*perRound)

		// A change that still finds its delivery must save the event: by making it
		// unfinished, or by voiding the answer of Expired.
		change := nth([]edit{requeue, updated(future(0))}, round/2)
		var replayed []string
		replay := func(midway func()) {
			for _, d := range []store.Delivery{all[len(all)-1], all[0]} {
				replayed = append(replayed, eventIDs(s.applyOne(func(v store.View) store.Change {
					midway()
					return changed(v, v.Named, change)
				}, store.Target{Key: keyOf(d), Named: []int64{d.Seq}}).Named)...)
			}
		}
		prune := func() { s.each(2, pruner) }
		if round%2 == 0 {
			s.overlap(replay, prune)
		} else {
			s.together(func() { replay(dawdle) }, prune)
		}

		pruner(0)
		slices.Sort(replayed)
		same(s, 21, "after replays raced with Prune, the events left", s.eventIDs(acme), replayed)
		same(s, 21, "after replays raced with Prune, the number of deliveries", len(s.allDeliveries()), 2*len(replayed))
		s.apply(func(v store.View) store.Change { return changed(v, v.Named, succeed, updated(past(0))) },
			store.Target{Key: keyA, Named: seqsOf(all)}, store.Target{Key: keyB, Named: seqsOf(all)})
		pruner(0)
	}
	same(s, 21, "the number of candidates that were Removed", removed.Load(), rounds*perRound)
	same(s, 21, "Removed.Count", s.stretch(store.EventQuery{Tenant: acme}).Removed.Count, rounds*perRound)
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
	emptiedBy(21, "Prune", func() { s.pruneAll(plenty) })
	emptiedBy(22, "EraseEvents", func() { s.eraseIDs(ids...) })
	emptiedBy(23, "Erase", func() { s.eraseAll(acme, plenty) })
}

func sweepEndpoints(s *session) {
	const age = 1000 * time.Hour
	key := func(id string) store.Key { return store.Key{Tenant: acme, ID: id} }
	left := func(ids ...string) []string {
		return filter(ids, func(id string) bool { return s.existing(key(id)) != nil })
	}
	old, kept := []string{"old", "older", "lease run out"}, []string{"live", "recent", "waiting", "done", "leased"}
	s.create(pluck(slices.Concat(old, kept), key)...)
	s.append(event("waiting", key("waiting")), event("dead", key("done")).with(kill), event("erased", key("leased"), key("lease run out")))
	s.edit(key("leased"), "erased", claim)
	s.edit(key("lease run out"), "erased", claim, due(past(0)))
	s.eraseIDs("erased")
	for _, id := range []string{"older", "lease run out", "waiting", "done", "leased"} {
		s.must("PutEndpoint", s.store.PutEndpoint(s.ctx, putRequest(deletedAt(key(id), past(0)), note(id, "deleted"))))
	}
	now := s.now()
	s.put(deletedAt(key("old"), now.Add(-age-time.Hour)), deletedAt(key("recent"), now.Add(-age+time.Hour)))

	s.sweepAll(store.SweepRequest{})
	same(s, 24, "the endpoints left by Sweep with no EndpointAge", left(old...), old)
	more := s.sweep(store.SweepRequest{EndpointAge: age, Limit: 2})
	s.expect(24, more && len(left(old...)) > 0, "Sweep with Limit 2 left %q of %q, and its More is %t", left(old...), old, more)
	s.sweepAll(store.SweepRequest{EndpointAge: age, Limit: 1})
	same(s, 24, "the endpoints left by Sweep", left(slices.Concat(old, kept)...), kept)
	same(s, 24, "the trail of a swept endpoint", kindsOf(s.notes(acme, "older")), []string{"deleted"})
	same(s, 24, "the views of a swept endpoint", s.apply(unchanged, store.Target{Key: key("older")}), nil)
	s.idle("once it is swept", key("lease run out"))
	s.listed(11, "with a delivery left to a deleted endpoint", key("waiting"))

	s.pruneAll(plenty)
	sweep := func() { s.sweepAll(store.SweepRequest{EndpointAge: age}) }
	for range 6 {
		s.put(deletedAt(keyA, past(0)))
		s.together(sweep, sweep, func() { s.create(keyA) })
		same(s, 24, "an endpoint that was put back while Sweep ran", s.existing(keyA), []store.Endpoint{endpointAt(keyA)})
	}
	same(s, 24, "an endpoint whose last delivery was pruned", left("done"), nil)
}

func sweepLedgers(s *session) {
	tenants := []string{"", acme, keyRival.Tenant}
	for _, tenant := range tenants {
		s.set(tenant, store.Settings{Suspended: true}, note("", "suspended"))
		s.append(bare(tenant, "e"))
		s.record(recordRequest(store.Record{Name: "expired " + tenant, Value: []byte("v"), ExpiresAt: past(0)}))
	}
	records := []store.Record{{Name: "for ever", Value: []byte("v")}, {Name: "later", Value: []byte("v"), ExpiresAt: future(0)}}
	for _, r := range records {
		s.record(recordRequest(r))
	}
	want := pluck(tenants, s.snapshot)
	s.sweepAll(store.SweepRequest{Limit: 1})
	s.sweepAll(store.SweepRequest{TrailAge: time.Hour, UsageAge: 25 * time.Hour})
	same(s, 24, "after Sweep with no ages, and with ages not yet reached, the tenants", pluck(tenants, s.snapshot), want)
	same(s, 24, "the records left by Sweep", s.records(store.RecordQuery{}), records)
	if !s.await(s.now().Add(time.Millisecond)) {
		return
	}

	more := s.sweep(store.SweepRequest{TrailAge: time.Millisecond, Limit: 2})
	n := len(s.trail(store.TrailQuery{AllTenants: true}))
	s.expect(24, more && n > 0, "Sweep with Limit 2 left %d of 3 entries of the trail, and its More is %t", n, more)
	s.sweepAll(store.SweepRequest{TrailAge: time.Millisecond})
	for i := range want {
		want[i].Trail = nil
	}
	same(s, 24, "after Sweep with a TrailAge, the tenants", pluck(tenants, s.snapshot), want)
	s.sweepAll(store.SweepRequest{UsageAge: time.Millisecond, Limit: 1})
	for i := range want {
		want[i].Usage = nil
	}
	same(s, 24, "after Sweep with a UsageAge, the tenants", pluck(tenants, s.snapshot), want)
	s.append(bare(acme, "later"))
	same(s, 20, "after Sweep and another Append, the usage", s.used(acme), store.Usage{Events: 1})
}
