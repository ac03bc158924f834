package storetest

import (
	"cmp"
	"context"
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

// pages reads a listing to its first short page. Both limit and moveOn refer to q.
func pages[Q, T any](s *session, name string, method func(context.Context, Q) ([]T, error), q *Q, limit *int, moveOn func(last T)) []T {
	*limit = cmp.Or(*limit, plenty)
	var all []T
	for {
		page := do(s, name, method, *q)
		s.expect(16, len(page) <= *limit, "%s lists %d with Limit %d", name, len(page), *limit)
		if len(page) < *limit {
			return append(all, page...)
		}
		last := page[len(page)-1]
		s.expect(16, all == nil || difference(last, all[len(all)-1]) != "", "%s does not move on from After", name)
		all = append(all, page...)
		moveOn(last)
	}
}

func (s *session) endpoints(q store.EndpointQuery) []store.Endpoint {
	return pages(s, "Endpoints", s.store.Endpoints, &q, &q.Limit, func(last store.Endpoint) { q.After = last.Key() })
}

func (s *session) deliveries(q store.DeliveryQuery) []store.Delivery {
	return pages(s, "Deliveries", s.store.Deliveries, &q, &q.Limit, func(last store.Delivery) { q.After = last.Seq })
}

func (s *session) allDeliveries() []store.Delivery {
	return s.deliveries(store.DeliveryQuery{AllTenants: true})
}

func (s *session) attempts(q store.AttemptQuery) []store.Attempt {
	return pages(s, "Attempts", s.store.Attempts, &q, &q.Limit, func(last store.Attempt) { q.After = last.Seq })
}

// log returns an endpoint's attempts.
func (s *session) log(key store.Key) []store.Attempt {
	return s.attempts(store.AttemptQuery{Tenant: key.Tenant, EndpointID: key.ID})
}

func (s *session) find(q store.FindQuery) []store.Event {
	return pages(s, "FindEvents", s.store.FindEvents, &q, &q.Limit, func(last store.Event) { q.After = last.Seq })
}

func (s *session) records(q store.RecordQuery) []store.Record {
	return pages(s, "Records", s.store.Records, &q, &q.Limit, func(last store.Record) { q.After = last.Name })
}

// tenants reads one page.
func (s *session) tenants(q store.TenantQuery) []store.Tenant {
	q.Limit = cmp.Or(q.Limit, plenty)
	return do(s, "Tenants", s.store.Tenants, q)
}

func (s *session) trail(q store.TrailQuery) []store.TrailEntry {
	trail := pages(s, "Trail", s.store.Trail, &q, &q.Limit, func(last store.TrailEntry) { q.After = last.Seq })
	s.rising(16, "the Seq of the trail, from its end,", pluck(reversed(trail), func(e store.TrailEntry) int64 { return e.Seq }))
	return trail
}

// notes returns entries of the trail in the order of their writing, without their Seq.
func (s *session) notes(tenant, endpointID string) []store.TrailEntry {
	trail := s.trail(store.TrailQuery{Tenant: tenant, EndpointID: endpointID})
	return pluck(reversed(trail), func(e store.TrailEntry) store.TrailEntry { return noted(e, e.Tenant, e.At) })
}

func (s *session) usage(q store.UsageQuery) []store.Usage {
	return pages(s, "Usage", s.store.Usage, &q, &q.Limit, func(last store.Usage) { q.AfterDay, q.AfterTenant = last.Day, last.Tenant })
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
