package storetest

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/outhook/outhook/store"
)

var appendChecks = []check{
	{7, "Append numbers and fills its records", appendFills},
	{7, "concurrent Appends get rising numbers", concurrentAppends},
	{7, "an event's Seq keeps up with the clock", seqKeepsUp},
	{8, "a repeat stores nothing and reports the first event", repeats},
	{8, "Repeat is shown the first event", repeatsShown},
	{8, "concurrent repeats store one event", concurrentRepeats},
	{9, "Route sees the tenant's settings and live endpoints", routing},
	{9, "Route sees what was committed before Append began", routingDuringChanges},
}

// rising fails unless the numbers are positive and each is above the last.
func (s *session) rising(rule int, what string, numbers []int64) {
	var last int64
	for _, n := range numbers {
		s.expect(rule, n > last, "%s should be positive and rise, but %d follows %d", what, n, last)
		last = n
	}
}

func appendFills(s *session) {
	// The store overwrites whatever is in the fields that it sets.
	stale := event("y", keyA).with(func(d *store.Delivery) {
		d.Seq, d.Tenant, d.CreatedAt = 1<<40, "stale", future(0)
		d.EventSeq, d.EventID, d.EventType = 1<<40, "stale", "stale"
	})
	stale.Seq, stale.CreatedAt = 1<<40, future(0)

	m := newMirror(s, keyA, keyB, keyRival)
	m.append()
	m.append(event("z", keyA, keyB).ordered("key"), event("m", keyRival), stale, bare(acme, "a"))
	m.append(event("b", keyB).with(kill))
}

func concurrentAppends(s *session) {
	const writers, rounds = 6, 8
	s.create(keyA, keyB)
	id := func(w, round int) string { return fmt.Sprintf("e%d-%d", w, round) }
	seqs := make([][]int64, writers)
	s.each(writers, func(w int) {
		for round := range rounds {
			seqs[w] = append(seqs[w], s.append(event(id(w, round), keyA, keyB))[0].Seq)
		}
	})

	all := s.allDeliveries()
	s.rising(7, "the deliveries' Seq", seqsOf(all))
	s.rising(7, "the events' Seq, sorted,", slices.Sorted(slices.Values(slices.Concat(seqs...))))
	for w := range writers {
		s.rising(7, "the Seq of one caller's events", seqs[w])
		var want []string
		for round := range rounds {
			want = append(want, id(w, round), id(w, round))
		}
		own := filter(all, func(d store.Delivery) bool { return slices.Contains(seqs[w], d.EventSeq) })
		same(s, 7, "one caller's deliveries by Seq", eventIDs(own), want)
	}
}

// seqKeepsUp is aimed at stores that set their counter by the clock only once.
func seqKeepsUp(s *session) {
	appended, routings := s.route(bare(acme, "first"))
	s.await(routings[0].Now.Add(1100 * time.Millisecond))
	later, _ := s.route(bare(acme, "second"), bare("", "third"))
	s.rising(7, "the events' Seq", []int64{appended[0].Seq, later[0].Seq, later[1].Seq})
}

func repeats(s *session) {
	s.create(keyA, keyB)
	first := s.append(event("first", keyA).once("key"))[0]
	first.Duplicate = true
	before := s.snapshot(acme)

	// Without a Repeat, nothing else has to agree.
	other := event("first", keyB).once("other key").ordered("order").labelled(label("n", "v")).with(kill)
	other.Type, other.Payload = "other", []byte("other")
	for _, e := range []entry{event("first", keyA).once("key"), event("first", keyB), event("second", keyB).once("key"), other} {
		same(s, 8, fmt.Sprintf("the repeat with id %q and key %q: Appended", e.ID, e.IdempotencyKey), s.append(e)[0], first)
	}
	res, err := s.store.Append(s.ctx, routedAfter(appendRequest(other), func(int, store.Routing) error { return errRefused }))
	s.expect(8, err == nil, "Append failed because Route did for a repeat: %v", err)
	same(s, 8, "the repeat for which Route failed: AppendResult.Events", res.Events, []store.Appended{first})
	same(s, 20, "after repeats, the usage", s.used(acme), store.Usage{Events: 1})
	same(s, 8, "after repeats, the tenant", s.snapshot(acme), before)
	same(s, 8, "the events with a repeat's label", s.find(store.FindQuery{Tenant: acme, Labels: other.Labels}), nil)

	got := s.append(
		event("second", keyA).once("other key"), // The repeats above kept neither of these.
		event("first", keyB),
		event("second", keyB),
		event("third", keyB).once("other key"),
		event("key", keyA).once("first"), // Ids and keys are not compared with each other.
		event("no key", keyA),
		event("no key either", keyA),
	)
	second := store.Appended{ID: "second", Seq: got[0].Seq, Duplicate: true}
	same(s, 8, "AppendResult.Events", got, []store.Appended{
		{ID: "second", Seq: second.Seq}, first, second, second,
		{ID: "key", Seq: got[4].Seq}, {ID: "no key", Seq: got[5].Seq}, {ID: "no key either", Seq: got[6].Seq},
	})
	want := []string{"first", "second", "key", "no key", "no key either"}
	same(s, 8, "the stored events", s.eventIDs(acme), want)
	same(s, 8, "the events with deliveries", eventIDs(s.allDeliveries()), want)

	got = s.append(bare(acme, "second").once("key"), bare(acme, "first").once("other key"),
		bare(acme, "new").once("new key"), bare(acme, "new").once("key"), bare(acme, "second").once("new key"))
	same(s, 8, "with the id of one event and the key of another, AppendResult.Events", got, []store.Appended{
		second, first, {ID: "new", Seq: got[2].Seq}, {ID: "new", Seq: got[2].Seq, Duplicate: true}, second,
	})
}

// shown is what Repeat was given, as far as that is specified.
type shown struct {
	First     store.Event
	Cancelled bool
}

// repeat appends events, and returns what Repeat was shown for each.
func (s *session) repeat(entries ...entry) ([]store.Appended, []shown) {
	seen := make([]shown, len(entries))
	req := appendRequest(entries...)
	req.Repeat = func(i int, first *store.Event, cancelled bool) error {
		seen[i] = shown{First: *first, Cancelled: cancelled}
		seen[i].First.Seq, seen[i].First.CreatedAt = 0, time.Time{}
		return nil
	}
	return s.send(req), seen
}

func repeatsShown(s *session) {
	s.create(keyA, keyB, keyRival)
	first, fresh := event("first", keyA, keyB).once("key").ordered("k").labelled(label("n", "v")), bare(acme, "fresh").once("fresh key")
	first.ContentType, first.Extra, fresh.Payload = "text/plain", []byte("extra"), []byte("fresh")
	s.append(first, event("first", keyRival), event("other", keyA))
	s.edit(keyRival, "first", cancel)
	s.edit(keyA, "other", cancel)
	s.edit(keyA, "first", kill)

	again := []entry{bare(acme, "first"), bare(acme, "x").once("key")}
	_, seen := s.repeat(again[0], again[1], fresh, bare(acme, "fresh"), bare(acme, "y").once("fresh key"))
	same(s, 8, "what Repeat was shown", seen, []shown{{First: first.Event}, {First: first.Event}, {}, {First: fresh.Event}, {First: fresh.Event}})
	s.edit(keyB, "first", cancel)
	_, seen = s.repeat(again...)
	same(s, 8, "with a delivery cancelled, what Repeat was shown", seen, []shown{{first.Event, true}, {first.Event, true}})
	s.edit(keyB, "first", requeue)
	_, seen = s.repeat(again...)
	same(s, 8, "with that delivery replayed, what Repeat was shown", seen, []shown{{First: first.Event}, {First: first.Event}})
}

func concurrentRepeats(s *session) {
	const callers, rounds = 6, 6
	s.create(keyA)
	for round := range rounds {
		// All callers send the same two events, half of them in reverse. Even
		// rounds share the keys, and odd rounds the ids.
		results := make([][]store.Appended, callers)
		s.each(callers, func(i int) {
			pair := pluck([]string{"x", "y"}, func(name string) entry {
				if name = fmt.Sprint(name, round); round%2 == 0 {
					return event(fmt.Sprint(name, "-", i), keyA).once(name)
				}
				return event(name, keyA)
			})
			if i%2 == 1 {
				slices.Reverse(pair)
			}
			appended, seen := s.repeat(pair...)
			for n, a := range appended {
				s.expect(8, !a.Duplicate || seen[n].First.ID == a.ID, "a repeat of %q was not shown to Repeat with that event", a.ID)
			}
			if i%2 == 1 {
				slices.Reverse(appended)
			}
			results[i] = appended
		})
		for n := range 2 {
			reports := pluck(results, func(r []store.Appended) store.Appended { return r[n] })
			fresh := filter(reports, func(a store.Appended) bool { return !a.Duplicate })
			s.expect(8, len(fresh) == 1, "%d of %d concurrent Appends of one event were told that it was new", len(fresh), callers)
			for _, a := range reports {
				s.expect(8, a.ID == fresh[0].ID && a.Seq == fresh[0].Seq, "a repeat reports %+v, but the first event is %+v", a, fresh[0])
			}
		}
	}
	same(s, 8, "the number of events", len(s.events(acme)), 2*rounds)
	same(s, 8, "the number of deliveries", len(s.allDeliveries()), 2*rounds)
	same(s, 20, "after concurrent repeats, the usage", s.used(acme), store.Usage{Events: 2 * rounds})
}

// routing leaves the changes that a cache must notice to the random histories, but for Erase.
func routing(s *session) {
	m := newMirror(s, keyB, keyA, store.Key{Tenant: acme, ID: "Z"}, keyRival)
	m.put(deletedAt(keyC, past(0)))
	m.set(acme, store.Settings{Suspended: true, Extra: []byte("acme")})
	m.append(bare(acme, "1"), bare(keyRival.Tenant, "2"), bare("", "3"), bare(acme, "4"))

	s.eraseAll(acme, plenty)
	m = newMirror(s)
	// A Version that counts changes would come round again.
	for m.step = range 8 {
		m.append(bare(acme, m.at("after Erase")))
		m.put(store.Endpoint{Tenant: acme, ID: keyA.ID, Extra: []byte(m.at("back"))})
	}
}

// routingDuringChanges is aimed at caches that a slow reader fills with what is stale.
func routingDuringChanges(s *session) {
	const changes, readers = 24, 3
	// The lengths of the two Extras add up to the number of changes so far.
	var committed, events atomic.Int64
	endpoint, settings := store.Endpoint{Tenant: acme, ID: keyA.ID}, store.Settings{}
	s.put(endpoint)
	look := func() {
		want := committed.Load()
		_, seen := s.route(bare(acme, fmt.Sprint("e", events.Add(1))))
		same(s, 9, "the keys of Routing.Endpoints", keysOf(seen[0].Endpoints), []store.Key{keyA})
		got := int64(len(seen[0].Endpoints[0].Extra) + len(seen[0].Settings.Extra))
		s.expect(9, got >= want, "Route saw %d changes, but %d were committed before Append began", got, want)
	}
	for n := range changes {
		s.together(func() {
			switch n % 3 {
			case 0:
				settings.Extra = make([]byte, len(settings.Extra)+1)
				s.set(acme, settings)
			case 1:
				endpoint.Extra = make([]byte, len(endpoint.Extra)+1)
				s.put(endpoint)
			case 2:
				endpoint.Extra = make([]byte, len(endpoint.Extra)+1)
				s.apply(func(store.View) store.Change { return store.Change{Endpoint: endpoint} }, store.Target{Key: keyA})
			}
			committed.Add(1)
			look()
		}, func() { s.each(readers, func(int) { look() }) })
	}
}
