package storetest

import (
	"fmt"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

var feedChecks = []check{
	{17, "the feed filters, pages and resumes", feedPages},
	{17, "readers miss nothing during concurrent Appends", feedDuringAppends},
	{17, "no Seq or position is used again after removal", neverReused},
}

func feedPages(s *session) {
	same(s, 17, "an empty feed", s.follow(store.EventQuery{Tenant: acme}).Events, nil)
	ids := []string{"z", "y", "x", "w", "v", "u"}
	for n, id := range ids {
		e := bare(acme, id)
		e.OccurredAt = past(-n)
		s.append(bare(keyRival.Tenant, "before "+id), e)
		s.tick()
	}
	whole := s.follow(store.EventQuery{Tenant: acme})
	all := whole.Events
	same(s, 17, "the feed", feedIDs(all), ids)
	same(s, 21, "with nothing pruned, Removed", whole.Removed, store.Removed{})

	second, fifth := all[1].CreatedAt, all[4].CreatedAt
	for _, q := range []store.EventQuery{
		{}, {After: all[2].Position}, {After: whole.Next}, {After: 1 << 62},
		{Since: second}, {Since: second.Add(time.Microsecond)}, {Until: fifth}, {Until: fifth.Add(time.Microsecond)},
		{Since: second, Until: fifth, After: all[1].Position}, {Since: future(0)}, {Until: past(0)},
	} {
		q.Tenant = acme
		want := filter(all, func(e store.FeedEvent) bool {
			return e.Position > q.After && !e.CreatedAt.Before(q.Since) && (q.Until.IsZero() || e.CreatedAt.Before(q.Until))
		})
		for _, q.Limit = range []int{1, 2, plenty} {
			same(s, 17, fmt.Sprintf("the feed with %+v", q), s.follow(q).Events, want)
		}
	}

	s.append(bare(acme, "new"))
	same(s, 17, "the feed, resumed from its end", feedIDs(s.follow(store.EventQuery{Tenant: acme, After: whole.Next}).Events), []string{"new"})
}

func feedDuringAppends(s *session) {
	const writers, rounds, readers = 4, 15, 2
	s.create(keyA, keyB)
	id := func(w, round int) string { return fmt.Sprintf("e%d-%d", w, round) }
	read := make([]store.EventsResult, readers)
	s.during(func() {
		s.each(writers, func(w int) {
			for round := range rounds {
				// Calls of unlike sizes commit in another order than they began.
				batch := []entry{event(id(w, round), keyA, keyB)}
				for n := range w * w {
					batch = append(batch, event(fmt.Sprint(id(w, round), "-", n), keyA))
				}
				s.append(batch...)
			}
		})
	}, func() {
		s.each(readers, func(r int) {
			res := s.follow(store.EventQuery{Tenant: acme, After: read[r].Next, Limit: nth([]int{7, plenty}, r)})
			read[r].Events, read[r].Next = append(read[r].Events, res.Events...), res.Next
		})
	})

	all := s.follow(store.EventQuery{Tenant: acme}).Events
	ids := feedIDs(all)
	same(s, 17, "the events of the feed, sorted", slices.Sorted(slices.Values(ids)),
		slices.Sorted(slices.Values(eventIDs(s.deliveries(store.DeliveryQuery{Tenant: acme, EndpointID: keyA.ID})))))
	for _, r := range read {
		same(s, 17, "what a reader saw while following the feed", r.Events, all)
	}
	for w := range writers {
		for round := 1; round < rounds; round++ {
			earlier, later := id(w, round-1), id(w, round)
			s.expect(17, slices.Index(ids, earlier) < slices.Index(ids, later), "event %q was appended before %q began, but follows it", earlier, later)
		}
	}
}

func neverReused(s *session) {
	var events, deliveries, positions []int64
	var cursor int64
	add := func(id string) {
		s.create(keyA)
		events = append(events, s.append(event(id, keyA).with(kill))[0].Seq)
		deliveries = append(deliveries, s.delivery(keyA, id).Seq)
		s.rising(7, "the events' Seq", events)
		s.rising(7, "the deliveries' Seq", deliveries)

		res := s.follow(store.EventQuery{Tenant: acme, After: cursor})
		same(s, 17, "the feed beyond the last cursor", feedIDs(res.Events), []string{id})
		positions, cursor = append(positions, res.Events[0].Position), res.Next
		s.rising(17, "the positions", positions)
	}
	add("first")
	add("second")
	s.pruneAll(plenty)
	add("after Prune")
	s.eraseIDs("after Prune")
	add("after EraseEvents")
	s.eraseAll(acme, plenty)
	add("after Erase")
}
