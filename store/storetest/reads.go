package storetest

import (
	"cmp"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

// The steps that only read. Those that list go on to the last page.

func (s *session) count(q store.CountQuery) store.Counts {
	counts := do(s, "Count", s.store.Count, q)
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
	return do(s, "Tenants", s.store.Tenants, q)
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
	res := do(s, "Events", s.store.Events, q)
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
