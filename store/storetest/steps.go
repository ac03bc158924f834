package storetest

import (
	"cmp"
	"fmt"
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
		Key: key, Count: true, Build: func(slot store.Slot) (store.Endpoint, []store.TrailEntry, error) {
			seen = slot
			return endpointAt(key), []store.TrailEntry{note(key.ID, "refused")}, errRefused
		},
	}))
	return seen
}

func (s *session) settings(req store.SettingsRequest) store.Settings {
	settings, err := s.store.Settings(s.ctx, req)
	s.must("Settings", err)
	return settings
}

func (s *session) set(tenant string, next store.Settings, trail ...store.TrailEntry) store.Settings {
	return s.settings(settingsRequest(tenant, next, trail...))
}

func (s *session) record(req store.RecordRequest) store.Record {
	record, err := s.store.Record(s.ctx, req)
	s.must("Record", err)
	return record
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
	res, err := s.store.Ready(s.ctx, q)
	s.must("Ready", err)
	distinct := slices.Compact(slices.SortedFunc(slices.Values(res.Endpoints), compareKeys))
	s.expect(12, len(distinct) == len(res.Endpoints), "Ready lists an endpoint twice: %q", res.Endpoints)
	s.expect(12, len(res.Endpoints) <= q.Limit, "Ready lists %d endpoints with Limit %d", len(res.Endpoints), q.Limit)
	return res
}

func (s *session) backlogs(q store.BacklogQuery) store.BacklogsResult {
	res, err := s.store.Backlogs(s.ctx, q)
	s.must("Backlogs", err)
	return res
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

func (s *session) find(q store.FindQuery) []store.Event {
	q.Limit = cmp.Or(q.Limit, plenty)
	return pages(s, "FindEvents", q.Limit, func(last store.Event) ([]store.Event, error) {
		q.After = cmp.Or(last.Seq, q.After)
		return s.store.FindEvents(s.ctx, q)
	})
}

func (s *session) records(q store.RecordQuery) []store.Record {
	q.Limit = cmp.Or(q.Limit, plenty)
	return pages(s, "Records", q.Limit, func(last store.Record) ([]store.Record, error) {
		q.After = cmp.Or(last.Name, q.After)
		return s.store.Records(s.ctx, q)
	})
}

// tenants reads one page.
func (s *session) tenants(q store.TenantQuery) []store.Tenant {
	q.Limit = cmp.Or(q.Limit, plenty)
	tenants, err := s.store.Tenants(s.ctx, q)
	s.must("Tenants", err)
	return tenants
}

func (s *session) trail(q store.TrailQuery) []store.TrailEntry {
	q.Limit = cmp.Or(q.Limit, plenty)
	trail := pages(s, "Trail", q.Limit, func(last store.TrailEntry) ([]store.TrailEntry, error) {
		q.After = cmp.Or(last.Seq, q.After)
		return s.store.Trail(s.ctx, q)
	})
	s.rising(16, "the Seq of the trail, from its end,", pluck(reversed(trail), func(e store.TrailEntry) int64 { return e.Seq }))
	return trail
}

// notes returns entries of the trail in the order of their writing, without their Seq.
func (s *session) notes(tenant, endpointID string) []store.TrailEntry {
	trail := s.trail(store.TrailQuery{Tenant: tenant, EndpointID: endpointID})
	return pluck(reversed(trail), func(e store.TrailEntry) store.TrailEntry { return noted(e, e.Tenant, e.At) })
}

func (s *session) usage(q store.UsageQuery) []store.Usage {
	q.Limit = cmp.Or(q.Limit, plenty)
	return pages(s, "Usage", q.Limit, func(last store.Usage) ([]store.Usage, error) {
		if !last.Day.IsZero() {
			q.AfterDay, q.AfterTenant = last.Day, last.Tenant
		}
		return s.store.Usage(s.ctx, q)
	})
}

// used sums a tenant's usage, since a check may run over midnight.
func (s *session) used(tenant string) store.Usage {
	var sum store.Usage
	for _, u := range s.usage(store.UsageQuery{Tenant: tenant}) {
		sum = added(sum, u)
	}
	return sum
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

func (s *session) eventIDs(tenant string) []string { return idsOf(s.events(tenant)) }

// lookup returns the events with an id: one or none.
func (s *session) lookup(tenant, id string) []store.Event {
	return s.find(store.FindQuery{Tenant: tenant, IDs: []string{id}, Payloads: true})
}

// prune prunes to the end, and returns all that it examined. Unless the request
// chooses, it removes the events that were not updated in the future.
func (s *session) prune(req store.PruneRequest) []store.Candidate {
	req.Limit = cmp.Or(req.Limit, plenty)
	if req.Expired == nil {
		req.Expired = func(_ time.Time, c store.Candidate) bool { return hasCome(c.FinishedAt) }
	}
	var all []store.Candidate
	for {
		res, err := s.store.Prune(s.ctx, req)
		s.must("Prune", err)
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
		res, err := s.store.EraseEvents(s.ctx, req)
		s.must("EraseEvents", err)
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
	res, err := s.store.Sweep(s.ctx, req)
	s.must("Sweep", err)
	return res.More
}

func (s *session) sweepAll(req store.SweepRequest) {
	s.exhaust(24, "Sweep", func() bool { return s.sweep(req) })
}

func (s *session) erase(tenant string, limit int) (more bool) {
	res, err := s.store.Erase(s.ctx, store.EraseRequest{Tenant: tenant, Limit: limit})
	s.must("Erase", err)
	return res.More
}

func (s *session) eraseAll(tenant string, limit int) {
	s.exhaust(23, "Erase", func() bool { return s.erase(tenant, limit) })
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
	Trail      []store.TrailEntry
	Usage      []store.Usage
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
		Trail:      s.trail(store.TrailQuery{Tenant: tenant}),
		Usage:      s.usage(store.UsageQuery{Tenant: tenant}),
	}
	for _, e := range snap.Endpoints {
		snap.Attempts = append(snap.Attempts, s.log(e.Key())...)
	}
	return snap
}

// without returns a snapshot as it must be once some events are removed.
func (snap snapshot) without(ids ...string) snapshot {
	snap.Feed = filter(snap.Feed, func(e store.FeedEvent) bool { return !slices.Contains(ids, e.ID) })
	snap.Deliveries = filter(snap.Deliveries, func(d store.Delivery) bool { return !slices.Contains(ids, d.EventID) })
	snap.Attempts = attemptsOf(snap.Deliveries, snap.Attempts)
	snap.Counts = tally(snap.Deliveries)
	return snap
}
