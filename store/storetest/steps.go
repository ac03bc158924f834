package storetest

import (
	"cmp"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

// The steps that checks are made of. Each fails the check if its call fails,
// or if the result breaks a rule that holds for every call of its method.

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
		Key: key, Count: true, Build: func(slot store.Slot) (store.Endpoint, error) {
			seen = slot
			return endpointAt(key), errRefused
		},
	}))
	return seen
}

func (s *session) settings(req store.SettingsRequest) store.Settings {
	settings, err := s.store.Settings(s.ctx, req)
	s.must("Settings", err)
	return settings
}

func (s *session) append(entries ...entry) []store.Appended {
	return s.send(appendRequest(entries...))
}

func (s *session) send(req store.AppendRequest) []store.Appended {
	res, err := s.store.Append(s.ctx, req)
	s.must("Append", err)
	s.expect(7, len(res.Events) == len(req.Events), "Append reported %d events of %d", len(res.Events), len(req.Events))
	return res.Events
}

// route appends events, and returns what Route was shown for each.
func (s *session) route(entries ...entry) ([]store.Appended, []store.Routing) {
	seen := make([]store.Routing, len(entries))
	appended := s.send(routedAfter(appendRequest(entries...), func(i int, r store.Routing) error {
		seen[i] = r
		return nil
	}))
	return appended, seen
}

func (s *session) update(req store.UpdateRequest) store.UpdateResult {
	res, err := s.store.Update(s.ctx, req)
	s.must("Update", err)
	return res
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

// edit changes the delivery of an event to an endpoint, and logs an attempt.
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
	res, err := s.store.Ready(s.ctx, q)
	s.must("Ready", err)
	distinct := slices.Compact(slices.SortedFunc(slices.Values(res.Endpoints), compareKeys))
	s.expect(12, len(distinct) == len(res.Endpoints), "Ready lists an endpoint twice: %q", res.Endpoints)
	s.expect(12, len(res.Endpoints) <= q.Limit, "Ready lists %d endpoints with Limit %d", len(res.Endpoints), q.Limit)
	return res
}

// tick polls until the store's clock has moved on. It gives up on a clock that
// stands still, so a check may not count on it.
func (s *session) tick() {
	start := s.ready(store.ReadyQuery{}).Now
	for range 10_000 {
		if s.ready(store.ReadyQuery{}).Now.After(start) {
			return
		}
	}
}

func (s *session) count(q store.CountQuery) store.Counts {
	counts, err := s.store.Count(s.ctx, q)
	s.must("Count", err)
	counts.Now = time.Time{}
	return counts
}

// pages reads a listing to its first short page. It gives next the last item
// so far, which at first is zero.
func pages[T any](s *session, method string, limit int, next func(last T) ([]T, error)) []T {
	var all []T
	var last T
	for {
		page, err := next(last)
		s.must(method, err)
		s.expect(16, len(page) <= limit, "%s lists %d with Limit %d", method, len(page), limit)
		all = append(all, page...)
		if len(page) < limit {
			return all
		}
		s.expect(16, len(all) == limit || difference(page[limit-1], last) != "", "%s does not move on from After", method)
		last = page[limit-1]
	}
}

func (s *session) endpoints(q store.EndpointQuery) []store.Endpoint {
	q.Limit = cmp.Or(q.Limit, plenty)
	return pages(s, "Endpoints", q.Limit, func(last store.Endpoint) ([]store.Endpoint, error) {
		q.After = cmp.Or(last.Key(), q.After)
		return s.store.Endpoints(s.ctx, q)
	})
}

func (s *session) deliveries(q store.DeliveryQuery) []store.Delivery {
	q.Limit = cmp.Or(q.Limit, plenty)
	return pages(s, "Deliveries", q.Limit, func(last store.Delivery) ([]store.Delivery, error) {
		q.After = cmp.Or(last.Seq, q.After)
		return s.store.Deliveries(s.ctx, q)
	})
}

func (s *session) allDeliveries() []store.Delivery {
	return s.deliveries(store.DeliveryQuery{AllTenants: true})
}

func (s *session) attempts(q store.AttemptQuery) []store.Attempt {
	q.Limit = cmp.Or(q.Limit, plenty)
	return pages(s, "Attempts", q.Limit, func(last store.Attempt) ([]store.Attempt, error) {
		q.After = cmp.Or(last.Seq, q.After)
		return s.store.Attempts(s.ctx, q)
	})
}

// log returns an endpoint's attempts.
func (s *session) log(key store.Key) []store.Attempt {
	return s.attempts(store.AttemptQuery{Tenant: key.Tenant, EndpointID: key.ID})
}

// stretch makes one read of a feed.
func (s *session) stretch(q store.EventQuery) store.EventsResult {
	q.Limit = cmp.Or(q.Limit, plenty)
	res, err := s.store.Events(s.ctx, q)
	s.must("Events", err)
	s.expect(17, len(res.Events) <= q.Limit, "Events returns %d with Limit %d", len(res.Events), q.Limit)
	last := q.After
	for _, e := range res.Events {
		s.expect(17, e.Position > last, "with After %d, event %q has position %d, not above %d", q.After, e.ID, e.Position, last)
		last = e.Position
	}
	s.expect(17, res.Next >= last, "with After %d, Next is %d, below %d", q.After, res.Next, last)
	s.expect(17, !res.More || res.Next > q.After, "More is true, but Next has not advanced from %d", q.After)
	return res
}

// follow reads a feed to its end, and sums that up as one result.
func (s *session) follow(q store.EventQuery) store.EventsResult {
	var all []store.FeedEvent
	for {
		res := s.stretch(q)
		all, q.After = append(all, res.Events...), res.Next
		if !res.More {
			res.Events = all
			return res
		}
	}
}

// events returns a tenant's events by Seq, for checks that ignore positions.
func (s *session) events(tenant string) []store.Event {
	events := pluck(s.follow(store.EventQuery{Tenant: tenant}).Events, func(e store.FeedEvent) store.Event { return e.Event })
	slices.SortFunc(events, func(a, b store.Event) int { return cmp.Compare(a.Seq, b.Seq) })
	return events
}

func (s *session) eventIDs(tenant string) []string {
	return pluck(s.events(tenant), func(e store.Event) string { return e.ID })
}

// lookup returns the events with an id: one or none.
func (s *session) lookup(tenant, id string) []store.Event {
	res, err := s.store.Events(s.ctx, store.EventQuery{Tenant: tenant, ID: id, Limit: 1})
	s.must("Events", err)
	return pluck(res.Events, func(e store.FeedEvent) store.Event { return e.Event })
}

func (s *session) prune(req store.PruneRequest) store.PruneResult {
	res, err := s.store.Prune(s.ctx, req)
	s.must("Prune", err)
	s.expect(19, res.Removed <= req.Limit, "Prune removed %d with Limit %d", res.Removed, req.Limit)
	s.expect(19, res.Next == 0 || res.Next > req.After, "Prune with After %d gives Next %d", req.After, res.Next)
	return res
}

// pruneAll prunes to the end, and returns how many events that removed.
func (s *session) pruneAll(req store.PruneRequest) int {
	req.Limit = cmp.Or(req.Limit, plenty)
	removed := 0
	for {
		res := s.prune(req)
		removed, req.After = removed+res.Removed, res.Next
		if res.Next == 0 {
			return removed
		}
	}
}

func (s *session) erase(tenant string, limit int) (more bool) {
	res, err := s.store.Erase(s.ctx, store.EraseRequest{Tenant: tenant, Limit: limit})
	s.must("Erase", err)
	return res.More
}

func (s *session) eraseAll(tenant string, limit int) {
	// A store may erase one event at a time, and no check has as many as this.
	const calls = 20 * plenty
	for range calls {
		if !s.erase(tenant, limit) {
			return
		}
	}
	s.failf(20, "Erase of %q still reports More after %d calls", tenant, calls)
}

// snapshot is all that can be read of one tenant.
type snapshot struct {
	Settings   store.Settings
	Endpoints  []store.Endpoint
	Feed       []store.FeedEvent
	Removed    store.Removed
	Deliveries []store.Delivery
	Attempts   []store.Attempt
	Counts     store.Counts
}

func (s *session) snapshot(tenant string) snapshot {
	feed := s.follow(store.EventQuery{Tenant: tenant})
	snap := snapshot{
		Settings:   s.settings(store.SettingsRequest{Tenant: tenant}),
		Endpoints:  s.endpoints(store.EndpointQuery{Tenant: tenant}),
		Feed:       feed.Events,
		Removed:    feed.Removed,
		Deliveries: s.deliveries(store.DeliveryQuery{Tenant: tenant}),
		Counts:     s.count(store.CountQuery{Tenant: tenant}),
	}
	for _, e := range snap.Endpoints {
		snap.Attempts = append(snap.Attempts, s.log(e.Key())...)
	}
	return snap
}
