package storetest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/outhook/outhook/store"
)

// mirror makes each call on a store and on a model, and compares the two. It adds
// no Update of its own to look at the queue, since that could repair the very
// state that it should find wrong.
type mirror struct {
	s     *session
	model model
	keys  []store.Key
	step  int
	// lastSeq is that of the newest delivery ever appended.
	lastSeq int64
	// crowded is set if there are enough ordering keys for a view to be Incomplete.
	crowded bool
}

func newMirror(s *session, keys ...store.Key) *mirror {
	m := &mirror{s: s, keys: keys}
	m.model = model{
		endpoints: map[store.Key]store.Endpoint{}, settings: map[string]store.Settings{},
		exact: map[store.Key]bool{}, lapsed: map[store.Key]bool{},
	}
	for _, key := range keys {
		m.put(endpointAt(key))
	}
	return m
}

func (m *mirror) at(what string) string { return fmt.Sprintf("at step %d, %s", m.step, what) }

// describe shows an endpoint's queue, for a failure's reader.
func (m *mirror) describe(key store.Key) string {
	var b strings.Builder
	fmt.Fprintf(&b, "\n%q has NotBefore %v, and its leases and pending deliveries begin:", key, m.model.endpoints[key].NotBefore)
	queue := slices.Concat(m.model.leased(key), filter(m.model.of(key), isPending))
	for _, d := range queue[:min(len(queue), 40)] {
		fmt.Fprintf(&b, "\n\tevent %q, ordering key %q, %s, DueAt %v", d.EventID, d.OrderingKey, d.Status, d.DueAt.UTC())
		if slices.Contains(seqsOf(m.model.orphans), d.Seq) {
			b.WriteString(", erased")
		}
	}
	return b.String()
}

func (m *mirror) endpoints(q store.EndpointQuery) []store.Endpoint {
	return selectEndpoints(slices.Collect(maps.Values(m.model.endpoints)), q)
}

func (m *mirror) put(e store.Endpoint, trail ...store.TrailEntry) {
	var slot store.Slot
	m.s.must("PutEndpoint", m.s.store.PutEndpoint(m.s.ctx, store.PutEndpointRequest{
		Key: e.Key(), Count: true, Build: func(seen store.Slot) (store.Endpoint, []store.TrailEntry, error) {
			slot = seen
			return e, trail, nil
		},
	}))
	old, exists := m.model.endpoints[e.Key()]
	same(m.s, 15, m.at("whether there is a Slot.Existing"), slot.Existing != nil, exists)
	if exists {
		same(m.s, 15, m.at("Slot.Existing"), *slot.Existing, old)
	}
	same(m.s, 15, m.at("Slot.Count"), slot.Count, len(m.endpoints(store.EndpointQuery{Tenant: e.Tenant})))
	m.model.write(slot.Now, store.Change{Endpoint: e, Trail: trail})
	m.model.exact[e.Key()] = false
}

func (m *mirror) set(tenant string, next store.Settings) {
	var now time.Time
	var seen store.Settings
	entry := note("", m.at("set"))
	got := m.s.settings(store.SettingsRequest{Tenant: tenant, Apply: func(at time.Time, old store.Settings) (store.Settings, []store.TrailEntry, error) {
		now, seen = at, old
		return next, []store.TrailEntry{entry}, nil
	}})
	same(m.s, 15, m.at("what Settings' Apply is given"), seen, m.model.settings[tenant])
	same(m.s, 15, m.at("what Settings returns"), got, next)
	same(m.s, 19, m.at("the tenant's own entries in the trail"), filter(m.s.notes(tenant, ""), func(e store.TrailEntry) bool { return e.Kind == entry.Kind }),
		[]store.TrailEntry{noted(entry, tenant, now)})
	m.model.settings[tenant] = next
}

func (m *mirror) append(batch ...entry) {
	appended, routings := m.s.route(batch...)
	var want []store.Delivery
	for i, e := range batch {
		same(m.s, 9, m.at("Routing.Endpoints"), routings[i].Endpoints, withoutActivity(m.endpoints(store.EndpointQuery{Tenant: e.Tenant})))
		same(m.s, 9, m.at("Routing.Settings"), routings[i].Settings, m.model.settings[e.Tenant])
		e = e.stored(appended[i].Seq, routings[i].Now)
		same(m.s, 7, m.at("Appended"), appended[i], store.Appended{ID: e.ID, Seq: e.Seq})
		same(m.s, 7, m.at("the new event"), m.s.lookup(e.Tenant, e.ID), []store.Event{e.Event})
		m.model.events = append(m.model.events, e.Event)
		m.model.use(e.Tenant, e.CreatedAt, store.Usage{Events: 1}, e.deliveries)
		want = append(want, e.deliveries...)
	}
	got := m.s.deliveries(store.DeliveryQuery{AllTenants: true, After: m.lastSeq})
	m.s.rising(7, "the events' Seq", pluck(m.model.events, func(e store.Event) int64 { return e.Seq }))
	m.s.rising(7, "the deliveries' Seq, and then 2^53,", append(seqsOf(got), beyondSeqs))
	for i := range min(len(got), len(want)) {
		want[i].Seq, m.lastSeq = got[i].Seq, got[i].Seq
		m.model.exact[keyOf(want[i])] = false
	}
	same(m.s, 7, m.at("the new deliveries"), got, want)
	m.model.deliveries = append(m.model.deliveries, want...)
}

func (m *mirror) update(change func(store.View) store.Change, targets ...store.Target) []store.View {
	return m.updateOrFail(nil, change, targets)
}

// updateOrFail runs an Update whose Apply returns failure along with its changes.
func (m *mirror) updateOrFail(failure error, change func(store.View) store.Change, targets []store.Target) []store.View {
	var now time.Time
	var views []store.View
	var changes []store.Change
	res, err := m.s.store.Update(m.s.ctx, store.UpdateRequest{Targets: targets, Apply: func(at time.Time, given []store.View) ([]store.Change, error) {
		now, views = at, pluck(given, func(v store.View) store.View { return m.tidied(v, targets) })
		changes = pluck(views, change)
		return pluck(changes, garbled), failure
	}})
	if views == nil {
		m.s.must("Update", err)
	}
	same(m.s, 13, m.at("the keys of the views"), pluck(views, func(v store.View) store.Key { return v.Endpoint.Key() }),
		pluck(targets, func(t store.Target) store.Key { return t.Key }))
	for i, t := range targets {
		m.compareView(t, views[i])
	}
	if failure != nil {
		m.s.refused("Update", err)
		return views
	}
	m.s.must("Update", err)

	claimed := map[int64]bool{}
	for i, c := range changes {
		m.model.write(now, c)
		m.model.exact[targets[i].Key] = !views[i].Incomplete
		delete(m.model.lapsed, targets[i].Key)
		for _, d := range filter(c.Deliveries, inFlight) {
			claimed[d.EventSeq] = true
		}
	}
	seqs := slices.Sorted(maps.Keys(res.Events))
	same(m.s, 14, m.at("UpdateResult.Events"), pluck(seqs, func(seq int64) store.Event { return res.Events[seq] }),
		filter(m.model.events, func(e store.Event) bool { return claimed[e.Seq] }))
	same(m.s, 14, m.at("the keys of UpdateResult.Events"), seqs, slices.Sorted(maps.Keys(claimed)))
	return views
}

// tidied sorts what may come in any order, and fills in what Brief left out.
func (m *mirror) tidied(v store.View, targets []store.Target) store.View {
	v.Leases = slices.SortedFunc(slices.Values(v.Leases), func(a, b store.Lease) int { return cmp.Compare(a.Seq, b.Seq) })
	v.Expired, v.Named = bySeq(v.Expired), bySeq(v.Named)
	// Two leases may have one key, and so one successor.
	v.Successors = slices.CompactFunc(bySeq(v.Successors), func(a, b store.Delivery) bool { return a.Seq == b.Seq })
	if !slices.ContainsFunc(targets, func(t store.Target) bool { return t.Key == v.Endpoint.Key() && t.Brief }) {
		return v
	}
	for _, list := range []*[]store.Delivery{&v.Expired, &v.Due, &v.Named, &v.Successors, &v.Followers} {
		*list = pluck(*list, func(d store.Delivery) store.Delivery {
			if i := slices.IndexFunc(m.model.events, func(e store.Event) bool { return e.Seq == d.EventSeq }); i >= 0 {
				e := m.model.events[i]
				d.EventID, d.EventType = cmp.Or(d.EventID, e.ID), cmp.Or(d.EventType, e.Type)
				if d.CreatedAt.IsZero() {
					d.CreatedAt = e.CreatedAt
				}
			}
			return d
		})
	}
	return v
}

// garbled spoils the fields that a store must ignore.
func garbled(c store.Change) store.Change {
	c.Deliveries = pluck(c.Deliveries, func(d store.Delivery) store.Delivery {
		d.EventID, d.EventType, d.CreatedAt = "", "ignored", time.Time{}
		return d
	})
	return c
}

func (m *mirror) compareView(t store.Target, got store.View) {
	want := m.model.view(t)
	for _, d := range m.model.orphans {
		kept := keyOf(d) != t.Key || slices.ContainsFunc(got.Leases, func(l store.Lease) bool { return l.Seq == d.Seq })
		m.s.expect(22, kept, "%s lacks that of the erased event %q", m.at("View.Leases"), d.EventID)
	}
	same(m.s, 14, m.at("View.Leases"), got.Leases, want.Leases)
	if got.Incomplete && m.crowded {
		loaded := seqsOf(got.Due)
		want.Incomplete = true
		want.Due = filter(want.Due, func(d store.Delivery) bool { return d.OrderingKey == "" || slices.Contains(loaded, d.Seq) })
	}
	if d := difference(eventIDs(got.Due), eventIDs(want.Due)); d != "" {
		// It is rule 10 if one was let through, or held back, by its key.
		rule, eligible := 14, seqsOf(m.model.eligible(t.Key))
		if slices.ContainsFunc(got.Due, func(d store.Delivery) bool { return isPending(d) && !slices.Contains(eligible, d.Seq) }) ||
			len(got.Due) < len(want.Due) && slices.ContainsFunc(want.Due, func(d store.Delivery) bool { return d.OrderingKey != "" }) {
			rule = 10
		}
		m.s.failf(rule, "%s, with Due %d and Newest %t%s%s", m.at("the events of View.Due"), t.Due, t.Newest, d, m.describe(t.Key))
	}

	want.Followers = m.model.followers(t.Key, want.Due)
	m.s.expect(14, len(got.Followers) <= t.Followers, "%s has %d, with Followers %d", m.at("View.Followers"), len(got.Followers), t.Followers)
	if len(want.Followers) > t.Followers {
		// The store chooses how many each key gets.
		share := map[string]int{}
		for _, d := range got.Followers {
			share[d.OrderingKey]++
		}
		want.Followers = filter(want.Followers, func(d store.Delivery) bool {
			share[d.OrderingKey]--
			return share[d.OrderingKey] >= 0
		})
	}
	if len(got.Successors) == 0 {
		want.Successors = nil
	}
	if d := difference(got, want); d != "" {
		m.s.failf(14, "%s%s\nThe target is %+v.%s", m.at("View"), d, t, m.describe(t.Key))
	}
}

func (m *mirror) prune(req store.PruneRequest) {
	var want []store.Candidate
	for _, e := range filter(m.model.events, func(e store.Event) bool { return req.AllTenants || e.Tenant == req.Tenant }) {
		c := m.model.candidate(e)
		if c.Removed {
			m.model.remove(e)
		}
		want = append(want, c)
	}
	// Places are the store's own, so candidates are compared by their other fields.
	described := func(candidates []store.Candidate) []string {
		return slices.Sorted(slices.Values(pluck(candidates, func(c store.Candidate) string {
			if c.Unfinished {
				c.FinishedAt = time.Time{}
			}
			return fmt.Sprintf("%s %d unfinished=%t %d removed=%t", c.Tenant, c.CreatedAt.UnixMicro(), c.Unfinished, c.FinishedAt.UnixMicro(), c.Removed)
		})))
	}
	same(m.s, 21, m.at("the Tenant, CreatedAt, Unfinished, FinishedAt and Removed of what Prune examined"), described(m.s.prune(req)), described(want))
	m.compareRecords(21, "after Prune")
	same(m.s, 21, m.at("after Prune, the events"), m.s.events(req.Tenant), filter(m.model.events, func(e store.Event) bool { return e.Tenant == req.Tenant }))
}

func (m *mirror) erase(e store.Event) {
	same(m.s, 22, m.at("the number of events erased"), m.s.eraseSelected(store.EraseEventsRequest{Tenant: e.Tenant, IDs: []string{e.ID}}), 1)
	for _, d := range m.model.remove(e) {
		m.model.exact[keyOf(d)] = false
		if inFlight(d) && isDue(d) {
			m.model.lapsed[keyOf(d)] = true
		}
	}
	m.compareRecords(22, "after EraseEvents")
}

// compareRecords compares the deliveries and their attempts.
func (m *mirror) compareRecords(rule int, when string) {
	same(m.s, rule, m.at(when+", the deliveries"), m.s.allDeliveries(), m.model.deliveries)
	for _, key := range m.keys {
		same(m.s, rule, m.at(fmt.Sprintf("%s, the attempts of %q", when, key)), withoutSeq(m.s.log(key)), attemptsOf(m.model.of(key), m.model.attempts))
	}
}

// audit compares all else that can be read without an Update.
func (m *mirror) audit() {
	m.compareRecords(13, "after Updates")
	for _, q := range []store.EndpointQuery{{}, {Failing: true}, {Troubled: true}, {NoticeDue: true}} {
		q.AllTenants = true
		same(m.s, 16, m.at(fmt.Sprintf("Endpoints with %+v", q)), m.s.endpoints(q), m.endpoints(q))
	}
	for _, q := range []store.CountQuery{
		{}, {Tenant: acme}, {AllTenants: true, Tenant: acme}, {EndpointID: keyA.ID}, {Tenant: acme, EndpointID: keyA.ID}, {Tenant: acme, EndpointID: "unknown"},
	} {
		want := tally(filter(m.model.deliveries, func(d store.Delivery) bool {
			return (q.AllTenants || d.Tenant == q.Tenant) && allows(q.EndpointID, d.EndpointID)
		}))
		same(m.s, 18, m.at(fmt.Sprintf("Count with %+v", q)), m.s.count(q), want)
		q.Unfinished = true
		got := m.s.count(q)
		got.Succeeded, got.Dead, got.Cancelled = want.Succeeded, want.Dead, want.Cancelled
		same(m.s, 18, m.at(fmt.Sprintf("Count with %+v", q)), got, want)
	}
	for _, key := range m.keys {
		same(m.s, 19, m.at(fmt.Sprintf("the trail of %q", key)), m.s.notes(key.Tenant, key.ID),
			filter(m.model.trail, func(e store.TrailEntry) bool { return e.Tenant == key.Tenant && e.EndpointID == key.ID }))
	}
	same(m.s, 20, m.at("Usage"), m.s.usage(store.UsageQuery{AllTenants: true}), m.model.usage)
}

// compareReady is rule 12.
func (m *mirror) compareReady(limit int) {
	res := m.s.ready(store.ReadyQuery{Limit: limit})
	full := len(res.Endpoints) == limit
	what := m.at(fmt.Sprintf("Ready with Limit %d lists %q", limit, res.Endpoints))
	for _, key := range m.keys {
		turn, has := m.model.turn(key)
		listed, come := slices.Contains(res.Endpoints, key), has && hasCome(turn)
		switch {
		case come && !listed && !full:
			m.s.failf(12, "%s, but the turn of %q has come%s", what, key, m.describe(key))
		case !come && listed && m.model.exact[key]:
			m.s.failf(12, "%s, but the turn of %q has not come, and it has had no news since its last Update%s", what, key, m.describe(key))
		case has && !listed && !full:
			m.s.wakesBy(what, res, turn)
		}
	}
}

// compareBacklogs lets an endpoint that is not exact have a DueAt that is too early. It
// lets a lapsed lease hold its key until the next Update, whose turn has come anyway.
func (m *mirror) compareBacklogs(q store.BacklogQuery) {
	res := m.s.backlogs(q)
	got, edge := res.Backlogs, res.Now.Add(-q.Age)
	what := m.at(fmt.Sprintf("Backlogs with %+v lists %v", q, got))
	m.s.expect(16, len(got) <= q.Limit && slices.IsSortedFunc(got, func(a, b store.Backlog) int { return a.DueAt.Compare(b.DueAt) }),
		"%s, which are too many or not by DueAt", what)
	for _, key := range m.keys {
		e, eligible, oldest := m.model.endpoints[key], m.model.eligible(key), future(0)
		if len(eligible) > 0 {
			oldest = slices.MinFunc(eligible, byDue).DueAt
		}
		active := !e.Paused && e.DeletedAt.IsZero()
		own := filter(got, func(b store.Backlog) bool { return b.Key == key })
		var ok bool
		if len(own) == 0 {
			ok = !active || oldest.After(edge) || len(got) == q.Limit && !got[q.Limit-1].DueAt.After(oldest)
		} else {
			at := own[0].DueAt
			ok = len(own) == 1 && active && !at.After(edge) && (at.Equal(oldest) || at.Before(oldest) && !m.model.exact[key])
		}
		if !ok && !m.model.lapsed[key] {
			m.s.failf(16, "%s, which is wrong for %q (paused or deleted: %t)%s", what, key, !active, m.describe(key))
		}
	}
}
