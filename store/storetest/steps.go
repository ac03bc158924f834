package storetest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

// The steps that checks are made of. Each fails the check if its call fails,
// or if the result breaks a rule that holds for every call of its method.

// do makes a call that has no reason to fail.
func do[Q, R any](s *session, name string, method func(context.Context, Q) (R, error), q Q) R {
	res, err := method(s.ctx, q)
	s.must(name, err)
	return res
}

func (s *session) create(keys ...store.Key) {
	s.put(pluck(keys, endpointAt)...)
}

func (s *session) put(endpoints ...store.Endpoint) {
	for _, e := range endpoints {
		s.must("PutEndpoint", s.store.PutEndpoint(s.ctx, putRequest(e)))
	}
}

// slot returns what Build is shown for a key, and writes nothing.
func (s *session) slot(key store.Key) store.Slot {
	var seen store.Slot
	s.refused("PutEndpoint", s.store.PutEndpoint(s.ctx, store.PutEndpointRequest{
		Key: key, Count: true, Build: func(slot store.Slot) (store.Endpoint, []store.TrailEntry, error) {
			seen = slot
			return endpointAt(key), []store.TrailEntry{note(key.ID, "refused")}, errRefused
		},
	}))
	return seen
}

func (s *session) settings(req store.SettingsRequest) store.Settings {
	return do(s, "Settings", s.store.Settings, req)
}

func (s *session) set(tenant string, next store.Settings, trail ...store.TrailEntry) store.Settings {
	return s.settings(settingsRequest(tenant, next, trail...))
}

func (s *session) record(req store.RecordRequest) store.Record {
	return do(s, "Record", s.store.Record, req)
}

func (s *session) append(entries ...entry) []store.Appended {
	return s.send(appendRequest(entries...))
}

func (s *session) send(req store.AppendRequest) []store.Appended {
	res := do(s, "Append", s.store.Append, req)
	s.expect(7, len(res.Events) == len(req.Events), "Append reported %d events of %d", len(res.Events), len(req.Events))
	return res.Events
}

// route appends events, and returns what Route was shown for each, without Activity.
func (s *session) route(entries ...entry) ([]store.Appended, []store.Routing) {
	seen := make([]store.Routing, len(entries))
	appended := s.send(routedAfter(appendRequest(entries...), func(i int, r store.Routing) error {
		r.Endpoints = withoutActivity(r.Endpoints)
		seen[i] = r
		return nil
	}))
	for i, r := range seen {
		seq, floor := appended[i].Seq, store.SeqFloor(r.Now)
		s.expect(7, seq >= floor && seq < beyondSeqs, "an event created at %v has Seq %d, want from %d to below 2^53", r.Now, seq, floor)
		if r.Version != 0 {
			first, _ := s.versions.LoadOrStore(fmt.Sprint(r.Version, " ", entries[i].Tenant), r.Endpoints)
			endpoints, _ := first.([]store.Endpoint)
			same(s, 9, "with the Version of an earlier Routing, Endpoints", r.Endpoints, endpoints)
		}
	}
	return appended, seen
}

func (s *session) update(req store.UpdateRequest) store.UpdateResult {
	return do(s, "Update", s.store.Update, req)
}

// apply changes each target's view, and returns the views as they were.
func (s *session) apply(change func(store.View) store.Change, targets ...store.Target) []store.View {
	var seen []store.View
	s.update(store.UpdateRequest{Targets: targets, Apply: func(_ time.Time, views []store.View) ([]store.Change, error) {
		seen = slices.Clone(views)
		return pluck(views, change), nil
	}})
	return seen
}

// applyOne is apply for one endpoint, which exists.
func (s *session) applyOne(change func(store.View) store.Change, target store.Target) store.View {
	views := s.apply(change, target)
	s.expect(13, len(views) == 1, "Apply got %d views for the endpoint %q, want 1", len(views), target.Key)
	return views[0]
}

func (s *session) view(target store.Target) store.View { return s.applyOne(unchanged, target) }

// edit changes the delivery of an event to an endpoint, and logs an attempt
// unless that is a claim.
func (s *session) edit(key store.Key, eventID string, edits ...edit) {
	v := s.applyOne(func(v store.View) store.Change { return logged(changed(v, v.Named, edits...)) },
		store.Target{Key: key, Named: []int64{s.delivery(key, eventID).Seq}})
	same(s, 14, "the events of View.Named", eventIDs(v.Named), []string{eventID})
}

func (s *session) delivery(key store.Key, eventID string) store.Delivery {
	found := s.deliveries(store.DeliveryQuery{Tenant: key.Tenant, EndpointID: key.ID, EventID: eventID})
	s.expect(s.rule, len(found) == 1, "Deliveries lists %d for event %q and endpoint %q, want 1", len(found), eventID, key)
	return found[0]
}

func (s *session) ready(q store.ReadyQuery) store.ReadyResult {
	q.Limit = cmp.Or(q.Limit, plenty)
	res := do(s, "Ready", s.store.Ready, q)
	distinct := slices.Compact(slices.SortedFunc(slices.Values(res.Endpoints), compareKeys))
	s.expect(12, len(distinct) == len(res.Endpoints), "Ready lists an endpoint twice: %q", res.Endpoints)
	s.expect(12, len(res.Endpoints) <= q.Limit, "Ready lists %d endpoints with Limit %d", len(res.Endpoints), q.Limit)
	return res
}

func (s *session) backlogs(q store.BacklogQuery) store.BacklogsResult {
	return do(s, "Backlogs", s.store.Backlogs, q)
}

func (s *session) now() time.Time { return s.ready(store.ReadyQuery{Limit: 1}).Now }

// await waits for the store's clock to reach a time. It gives up on a clock that
// stands still, and reports false.
func (s *session) await(t time.Time) bool {
	var last time.Time
	for stalls := 0; stalls < 3; {
		now := s.now()
		if !now.Before(t) {
			return true
		}
		if now.Equal(last) {
			stalls++
		}
		last = now
		time.Sleep(min(t.Sub(now)+time.Millisecond, 50*time.Millisecond))
	}
	return false
}

// tick lets the store's clock move on, if it will.
func (s *session) tick() bool { return s.await(s.now().Add(time.Microsecond)) }

// prune prunes to the end, and returns all that it examined. Unless the request
// chooses, it removes the events that were not updated in the future.
func (s *session) prune(req store.PruneRequest) []store.Candidate {
	req.Limit = cmp.Or(req.Limit, plenty)
	if req.Expired == nil {
		req.Expired = func(_ time.Time, c store.Candidate) bool { return hasCome(c.FinishedAt) }
	}
	var all []store.Candidate
	for {
		res := do(s, "Prune", s.store.Prune, req)
		s.expect(21, len(res.Examined) <= req.Limit, "Prune examined %d with Limit %d", len(res.Examined), req.Limit)
		if len(res.Examined) == 0 {
			return all
		}
		for _, c := range res.Examined {
			s.expect(21, c.Place > req.After, "Prune examined place %d after place %d", c.Place, req.After)
			req.After = c.Place
		}
		all = append(all, res.Examined...)
	}
}

// pruneAll prunes every tenant, and returns how many events that removed.
func (s *session) pruneAll(limit int) int {
	return len(filter(s.prune(store.PruneRequest{AllTenants: true, Limit: limit}), func(c store.Candidate) bool { return c.Removed }))
}

// exhaust repeats a call for as long as it reports More.
func (s *session) exhaust(rule int, method string, call func() (more bool)) {
	// A store may remove one event at a time, and no check has as many as this.
	const calls = 20 * plenty
	for range calls {
		if !call() {
			return
		}
	}
	s.failf(rule, "%s still reports More after %d calls", method, calls)
}

// eraseSelected erases to the end, and returns how many events that removed.
func (s *session) eraseSelected(req store.EraseEventsRequest) int {
	req.Limit = cmp.Or(req.Limit, plenty)
	erased := 0
	s.exhaust(22, "EraseEvents", func() bool {
		res := do(s, "EraseEvents", s.store.EraseEvents, req)
		s.expect(22, res.Erased <= req.Limit, "EraseEvents removed %d with Limit %d", res.Erased, req.Limit)
		erased += res.Erased
		return res.More
	})
	return erased
}

// eraseIDs erases some of acme's events.
func (s *session) eraseIDs(ids ...string) {
	s.eraseSelected(store.EraseEventsRequest{Tenant: acme, IDs: ids})
}

func (s *session) sweep(req store.SweepRequest) (more bool) {
	req.Limit = cmp.Or(req.Limit, plenty)
	return do(s, "Sweep", s.store.Sweep, req).More
}

func (s *session) sweepAll(req store.SweepRequest) {
	s.exhaust(24, "Sweep", func() bool { return s.sweep(req) })
}

func (s *session) erase(tenant string, limit int) (more bool) {
	return do(s, "Erase", s.store.Erase, store.EraseRequest{Tenant: tenant, Limit: limit}).More
}

func (s *session) eraseAll(tenant string, limit int) {
	s.exhaust(23, "Erase", func() bool { return s.erase(tenant, limit) })
}
