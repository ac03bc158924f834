package storetest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

var callChecks = []check{
	{1, "a call whose context has ended does nothing", endedContext},
	{1, "a Watcher stops with its context", watcherStops},
	{2, "readers never see half of a write", wholeWrites},
	{2, "a call cancelled midway is whole or absent", cancelledMidway},
	{2, "a failed call does not harm its neighbours", failedNeighbours},
	{3, "a callback's error writes nothing", callbackErrors},
	{6, "every now comes from one clock", oneClock},
}

func errOf[T any](_ T, err error) error { return err }

// refused fails unless a method reported its callback's error.
func (s *session) refused(method string, err error) {
	s.expect(3, errors.Is(err, errRefused), "%s returned %v, which does not wrap its callback's error", method, err)
}

func endedContext(s *session) {
	s.create(keyA)
	s.append(event("waiting", keyA), event("prunable", keyA).with(kill))
	before := s.snapshot(acme)

	cancelled, stop := context.WithCancel(s.ctx)
	stop()
	expired, stop := context.WithDeadline(s.ctx, time.Time{})
	defer stop()
	pinger, pings := s.store.Store.(store.Pinger)
	if pings {
		s.must("Ping", pinger.Ping(s.ctx))
	}
	for _, ctx := range []context.Context{cancelled, expired} {
		errs := map[string]error{
			"Append":           errOf(s.store.Append(ctx, appendRequest(event("new", keyA)))),
			"Ready":            errOf(s.store.Ready(ctx, store.ReadyQuery{Limit: 1})),
			"Update":           errOf(s.store.Update(ctx, updateRequest(claimDue, store.Target{Key: keyA, Due: 1}))),
			"PutEndpoint":      s.store.PutEndpoint(ctx, putRequest(endpointAt(keyB))),
			"Settings (read)":  errOf(s.store.Settings(ctx, store.SettingsRequest{Tenant: acme})),
			"Settings (write)": errOf(s.store.Settings(ctx, settingsRequest(acme, store.Settings{Suspended: true}))),
			"Endpoints":        errOf(s.store.Endpoints(ctx, store.EndpointQuery{Tenant: acme, Limit: 1})),
			"Deliveries":       errOf(s.store.Deliveries(ctx, store.DeliveryQuery{Tenant: acme, Limit: 1})),
			"Attempts":         errOf(s.store.Attempts(ctx, store.AttemptQuery{Tenant: acme, EndpointID: keyA.ID, Limit: 1})),
			"Events":           errOf(s.store.Events(ctx, store.EventQuery{Tenant: acme, Limit: 1})),
			"Count":            errOf(s.store.Count(ctx, store.CountQuery{Tenant: acme})),
			"Prune":            errOf(s.store.Prune(ctx, store.PruneRequest{Tenant: acme, Limit: plenty, Expired: always})),
			"Record (read)":    errOf(s.store.Record(ctx, store.RecordRequest{Name: "r"})),
			"Record (write)":   errOf(s.store.Record(ctx, recordRequest(store.Record{Name: "r", Value: []byte("v")}))),
			"Records":          errOf(s.store.Records(ctx, store.RecordQuery{Limit: 1})),
			"Tenants":          errOf(s.store.Tenants(ctx, store.TenantQuery{Limit: 1})),
			"FindEvents":       errOf(s.store.FindEvents(ctx, store.FindQuery{Tenant: acme, IDs: []string{"waiting"}, Limit: 1})),
			"Backlogs":         errOf(s.store.Backlogs(ctx, store.BacklogQuery{Limit: 1})),
			"Trail":            errOf(s.store.Trail(ctx, store.TrailQuery{Tenant: acme, Limit: 1})),
			"Usage":            errOf(s.store.Usage(ctx, store.UsageQuery{Tenant: acme, Limit: 1})),
			"Sweep":            errOf(s.store.Sweep(ctx, store.SweepRequest{UsageAge: time.Microsecond, Limit: 1})),
			"EraseEvents":      errOf(s.store.EraseEvents(ctx, store.EraseEventsRequest{Tenant: acme, IDs: []string{"waiting"}, Limit: 1})),
			"Erase":            errOf(s.store.Erase(ctx, store.EraseRequest{Tenant: acme, Limit: plenty})),
		}
		if pings {
			errs["Ping"] = pinger.Ping(ctx)
		}
		for method, err := range errs {
			s.expect(1, errors.Is(err, ctx.Err()), "%s returned %v, want its context's error: %v", method, err, ctx.Err())
		}
	}
	s.create(keyRival) // A write that was queued in spite of its context lands before this one.
	same(s, 1, "after calls whose context had ended, the tenant", s.snapshot(acme), before)
	same(s, 1, "after calls whose context had ended, the records", s.records(store.RecordQuery{}), nil)
}

// watcherStops asks nothing of the hints themselves, which may be lost or false.
func watcherStops(s *session) {
	watcher, ok := s.store.Store.(store.Watcher)
	if !ok {
		return
	}
	s.create(keyA)
	ctx, stop := context.WithCancel(s.ctx)
	c := &call{session: s, callback: "Watch's wake"}
	s.together(func() {
		defer c.returned.Store(true)
		watcher.Watch(ctx, func(keys []store.Key) {
			clear(keys)
			c.callbackEnded()
		})
	}, func() {
		defer stop()
		for n := range 5 {
			s.append(event(fmt.Sprint("e", n), keyA))
			dawdle()
		}
	})
	s.append(event("after", keyA))
	s.listed(4, "after wake overwrote the keys that it was given", keyA)
}

func wholeWrites(s *session) {
	const rounds, perCall = 20, 4
	s.create(keyA, keyB)
	s.during(func() {
		for round := range rounds {
			id := fmt.Sprint("e", round)
			s.append(event(id+"x", keyA, keyB), event(id+"y", keyA, keyB))
			s.apply(func(v store.View) store.Change { return changed(v, v.Due, succeed) },
				store.Target{Key: keyA, Due: 1}, store.Target{Key: keyB, Due: 1})
		}
	}, func() {
		c := s.count(store.CountQuery{Tenant: acme})
		s.expect(2, (c.Pending+c.Succeeded)%perCall == 0 && c.Succeeded%2 == 0,
			"Count saw %d pending and %d succeeded, but they are appended in fours and succeed in twos", c.Pending, c.Succeeded)
		listed := len(s.allDeliveries())
		s.expect(2, listed%perCall == 0, "Deliveries saw %d, but they are appended in fours", listed)
	})
}

func cancelledMidway(s *session) {
	const callers = 12
	s.create(keyA, keyB)
	acknowledged := make([]bool, callers)
	s.each(callers, func(i int) {
		// Some calls are cancelled by their own callback, and the others from
		// outside, perhaps while they wait their turn.
		attempt := func(call func(ctx context.Context, midway func()) error) (ok bool) {
			ctx, stop := context.WithCancel(s.ctx)
			defer stop()
			s.together(func() {
				ok = call(ctx, func() {
					stop()
					dawdle()
				}) == nil
			}, func() {
				if i%2 == 0 {
					dawdle()
					stop()
				}
			})
			return ok
		}
		acknowledged[i] = attempt(func(ctx context.Context, midway func()) error {
			req := appendRequest(event(fmt.Sprint(i, "x"), keyA, keyB), event(fmt.Sprint(i, "y"), keyA, keyB))
			return errOf(s.store.Append(ctx, routedAfter(req, func(int, store.Routing) error {
				midway()
				return nil
			})))
		})
		attempt(func(ctx context.Context, midway func()) error {
			return errOf(s.store.Update(ctx, updateRequest(func(v store.View) store.Change {
				midway()
				v.Endpoint.Failures++
				return store.Change{Endpoint: v.Endpoint, Trail: []store.TrailEntry{note(v.Endpoint.ID, "raised")}}
			}, store.Target{Key: keyA}, store.Target{Key: keyB})))
		})
	})

	failures := pluck(s.apply(unchanged, store.Target{Key: keyA}, store.Target{Key: keyB}),
		func(v store.View) int { return v.Endpoint.Failures })
	same(s, 2, "Failures, which each Update raised on both endpoints", failures, reversed(failures))
	same(s, 19, "the number of entries that cancelled Updates left in the trail", len(s.notes(acme, "")), failures[0]+failures[1])
	stored := eventIDs(s.allDeliveries())
	for i, ok := range acknowledged {
		n := len(filter(stored, func(id string) bool { return id == fmt.Sprint(i, "x") || id == fmt.Sprint(i, "y") }))
		s.expect(2, n == 4 || n == 0 && !ok, "a cancelled Append (acknowledged: %t) stored %d of its 4 deliveries", ok, n)
	}
}

// failedNeighbours is aimed at stores that commit several calls together.
func failedNeighbours(s *session) {
	const callers, rounds = 9, 4
	s.create(keyA)
	s.append(event("first", keyA))

	want := []string{"first"}
	for round := range rounds {
		id := func(i int) string { return fmt.Sprintf("e%d-%d", round, i) }
		s.each(callers, func(i int) {
			switch i % 3 {
			case 0:
				s.append(event(id(i), keyA))
			case 1:
				s.refuseRepeats(event(id(i), keyA), event("first", keyA))
			case 2:
				s.refuseLast(event(id(i), keyA), event(id(i)+"z", keyA))
			}
		})
		for i := 0; i < callers; i += 3 {
			want = append(want, id(i))
		}
	}
	slices.Sort(want)
	same(s, 2, "the events stored", slices.Sorted(slices.Values(s.eventIDs(acme))), want)
	same(s, 2, "the deliveries stored", slices.Sorted(slices.Values(eventIDs(s.allDeliveries()))), want)
	same(s, 20, "after Appends that failed, the usage", s.used(acme), store.Usage{Events: len(want)})
}

// refuseRepeats appends events, of which one is a repeat, with a Repeat that fails.
func (s *session) refuseRepeats(entries ...entry) {
	req := appendRequest(entries...)
	req.Repeat = func(int, *store.Event, bool) error { return errRefused }
	s.refused("Append", errOf(s.store.Append(s.ctx, req)))
}

// refuseLast appends events with a Route that fails for the last of them.
func (s *session) refuseLast(entries ...entry) {
	s.refused("Append", errOf(s.store.Append(s.ctx, routedAfter(appendRequest(entries...), func(i int, _ store.Routing) error {
		if i == len(entries)-1 {
			return errRefused
		}
		return nil
	}))))
}

func callbackErrors(s *session) {
	s.create(keyA)
	s.append(event("waiting", keyA))
	before, trail := s.snapshot(acme), []store.TrailEntry{note("", "refused")}

	s.refuseLast(event("x", keyA).once("key"), event("y", keyA))
	s.refuseRepeats(event("x", keyA).once("key"), event("waiting", keyA))
	s.refuseRepeats(event("x", keyA).once("key"), event("y", keyA).once("key"))
	s.refuseLast(bare("new", "x"))
	for _, outcome := range []edit{claim, kill} {
		s.refused("Update", errOf(s.store.Update(s.ctx, store.UpdateRequest{
			Targets: []store.Target{{Key: keyA, Due: 1}},
			Apply: func(_ time.Time, views []store.View) ([]store.Change, error) {
				return pluck(views, func(v store.View) store.Change {
					c := logged(changed(v, v.Due, outcome))
					c.Endpoint.Paused, c.Trail = true, trail
					return c
				}), errRefused
			},
		})))
	}
	for _, tenant := range []string{acme, "new"} {
		s.slot(store.Key{Tenant: tenant, ID: "b"})
		s.refused("Settings", errOf(s.store.Settings(s.ctx, store.SettingsRequest{
			Tenant: tenant,
			Apply: func(time.Time, store.Settings) (store.Settings, []store.TrailEntry, error) {
				return store.Settings{Suspended: true}, trail, errRefused
			},
		})))
	}
	s.refused("Record", errOf(s.store.Record(s.ctx, store.RecordRequest{Name: "r", Apply: func(time.Time, store.Record) (store.Record, error) {
		return store.Record{Name: "r", Value: []byte("v")}, errRefused
	}})))

	same(s, 19, "after callbacks that failed, the trail", kindsOf(s.trail(store.TrailQuery{AllTenants: true})), nil)
	same(s, 3, "after callbacks that failed, the tenant", s.snapshot(acme), before)
	same(s, 3, "after callbacks that failed, the tenants", s.tenants(store.TenantQuery{}), []store.Tenant{{ID: acme}})
	same(s, 3, "after a callback that failed, the records", s.records(store.RecordQuery{}), nil)
	s.listed(3, "after an Update whose callback failed", keyA)
	s.expect(3, !s.append(event("x", keyA).once("key"))[0].Duplicate, "an Append whose callback failed kept an id or a key")
}

func oneClock(s *session) {
	s.create(keyA)
	var last time.Time
	var lastSource string
	read := func(source string, now time.Time) {
		s.expect(6, now.After(past(0)) && now.Before(future(0)), "%s is %v", source, now)
		s.expect(4, now.Nanosecond()%1000 == 0, "%s is %v, not a whole microsecond", source, now)
		// A second of slack allows for a clock that is being corrected.
		s.expect(6, now.After(last.Add(-time.Second)), "%s is %v, but before that %s was %v", source, now, lastSource, last)
		last, lastSource = now, source
	}
	for round := range 2 {
		read("ReadyResult.Now", s.now())
		read("Slot.Now", s.slot(keyA).Now)
		_, routings := s.route(bare(acme, fmt.Sprint("e", round)))
		read("Routing.Now", routings[0].Now)
		var applied time.Time
		s.update(store.UpdateRequest{Targets: []store.Target{{Key: keyA}}, Apply: func(now time.Time, views []store.View) ([]store.Change, error) {
			applied = now
			return pluck(views, unchanged), nil
		}})
		read("Apply's now", applied)
		read("Counts.Now", do(s, "Count", s.store.Count, store.CountQuery{Tenant: acme}).Now)
		read("BacklogsResult.Now", s.backlogs(store.BacklogQuery{Limit: 1}).Now)
		s.settings(store.SettingsRequest{Apply: func(now time.Time, old store.Settings) (store.Settings, []store.TrailEntry, error) {
			applied = now
			return old, nil, nil
		}})
		read("the now of Settings' Apply", applied)
		s.record(store.RecordRequest{Name: "r", Apply: func(now time.Time, old store.Record) (store.Record, error) {
			applied = now
			return old, nil
		}})
		read("the now of Record's Apply", applied)
		pruned := do(s, "Prune", s.store.Prune, store.PruneRequest{Tenant: acme, Limit: 1, Expired: func(now time.Time, _ store.Candidate) bool {
			applied = now
			return true
		}})
		read("Expired's now", applied)
		read("PruneResult.Now", pruned.Now)
	}
}
