package storetest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/outhook/outhook/store"
)

var listingChecks = []check{
	{16, "Endpoints filters and pages", listEndpoints},
	{16, "Deliveries filters and pages in both directions", listDeliveries},
	{16, "Attempts filters and pages in both directions", listAttempts},
	{16, "FindEvents finds by ids, by key and by labels", findEvents},
	{16, "Records filters and pages", listRecords},
	{16, "Tenants filters and pages", listTenants},
	{16, "sparse matches are found across thousands of rows", longHistory},
}

func listEndpoints(s *session) {
	var all []store.Endpoint
	for n := range 15 {
		e := endpointAt(store.Key{Tenant: nth([]string{"rival", "", acme}, n), ID: fmt.Sprint("ep", 17-n)})
		switch n % 5 {
		case 0:
			e.Failures = 1
		case 1:
			e.DisabledReason = "broken"
		case 2:
			e.Paused = true
		case 3:
			e.Failures, e.DeletedAt = 1, nth([]time.Time{past(0), future(0)}, n)
		}
		e.TroubledUntil = nth([]time.Time{future(0), past(0), {}, future(1)}, n)
		e.NoticeAt = nth([]time.Time{past(0), past(1), future(0), {}}, n/2)
		s.put(e)
		all = append(all, e)
	}

	for _, q := range []store.EndpointQuery{
		{}, {Tenant: acme}, {Tenant: "unknown"}, {AllTenants: true}, {AllTenants: true, Tenant: acme},
		{Failing: true}, {Tenant: acme, Failing: true}, {AllTenants: true, Failing: true},
		{Troubled: true}, {Tenant: acme, Troubled: true}, {AllTenants: true, Troubled: true}, {AllTenants: true, Troubled: true, Failing: true},
		{NoticeDue: true}, {Tenant: acme, NoticeDue: true}, {AllTenants: true, NoticeDue: true}, {AllTenants: true, NoticeDue: true, Troubled: true},
		{Tenant: acme, ID: "ep15"}, {Tenant: acme, ID: "ep15", Failing: true}, {Tenant: acme, ID: "ep9"}, {ID: "ep15"},
		{Tenant: acme, After: store.Key{Tenant: acme, ID: "ep13"}}, {AllTenants: true, After: store.Key{Tenant: acme, ID: "ep9"}},
	} {
		want := selectEndpoints(all, q)
		for _, q.Limit = range []int{1, 3, plenty} {
			same(s, 16, fmt.Sprintf("Endpoints with %+v", q), s.endpoints(q), want)
		}
	}
}

// selectEndpoints is what a query must list.
func selectEndpoints(all []store.Endpoint, q store.EndpointQuery) []store.Endpoint {
	selected := filter(all, func(e store.Endpoint) bool {
		return e.DeletedAt.IsZero() && (q.AllTenants || e.Tenant == q.Tenant) && allows(q.ID, e.ID) && compareKeys(e.Key(), q.After) > 0 &&
			(!q.Failing || e.Failures > 0 || e.DisabledReason != "") && (!q.Troubled || !hasCome(e.TroubledUntil)) &&
			(!q.NoticeDue || !e.NoticeAt.IsZero() && hasCome(e.NoticeAt))
	})
	slices.SortFunc(selected, func(a, b store.Endpoint) int { return compareKeys(a.Key(), b.Key()) })
	return selected
}

// allows reports whether a value passes a filter. The empty filter passes all.
func allows[T ~string](filter, value T) bool { return filter == "" || filter == value }

// history stores deliveries of every status, at three times, for three
// tenants, and returns them by Seq. Each has one attempt, unless it is in flight.
func (s *session) history() []store.Delivery {
	keyBlank := store.Key{ID: keyA.ID}
	keys := []store.Key{keyA, keyB, keyRival, keyBlank}
	s.create(keys...)
	for round := range 3 {
		x, y := fmt.Sprint("x", round), fmt.Sprint("y", round)
		s.append(event(x, keyA, keyB), event(x, keyRival), event(y, keyA, keyB).ordered("k"), event(y, keyBlank), event(y, keyRival))
		s.tick()
	}
	all := s.allDeliveries()
	same(s, 16, "the number of deliveries", len(all), 21)
	s.rising(16, "the Seq of all deliveries", seqsOf(all))
	for n := range all {
		all[n] = edited(all[n], nth([]edit{requeue, claim, succeed, kill, cancel}, n), due(past(100-n)))
	}
	s.apply(func(v store.View) store.Change {
		return logged(changed(v, filter(all, func(d store.Delivery) bool { return keyOf(d) == v.Endpoint.Key() })))
	}, pluck(keys, func(key store.Key) store.Target { return store.Target{Key: key, Named: seqsOf(all)} })...)
	return all
}

// listsDeliveries compares a query, in both directions and page by page, with
// a filter over all deliveries.
func (s *session) listsDeliveries(all []store.Delivery, q store.DeliveryQuery, limits ...int) {
	for _, q.Descending = range []bool{false, true} {
		want := filter(all, func(d store.Delivery) bool {
			return (q.AllTenants || d.Tenant == q.Tenant) && allows(q.ID, d.ID) && allows(q.EndpointID, d.EndpointID) &&
				allows(q.EventID, d.EventID) && allows(q.Status, d.Status) && !d.CreatedAt.Before(q.Since) &&
				beyond(d.Seq, q.After, q.Descending)
		})
		if q.Descending {
			slices.Reverse(want)
		}
		for _, q.Limit = range limits {
			same(s, 16, fmt.Sprintf("Deliveries with %+v", q), s.deliveries(q), want)
		}
	}
}

func beyond(seq, cursor int64, descending bool) bool {
	return cursor == 0 || seq != cursor && descending == (seq < cursor)
}

func listDeliveries(s *session) {
	all := s.history()
	middle := all[len(all)/2]
	queries := []store.DeliveryQuery{
		{}, {Tenant: acme}, {Tenant: "unknown"}, {AllTenants: true}, {AllTenants: true, Tenant: acme},
		{Tenant: acme, EndpointID: keyA.ID}, {Tenant: acme, EndpointID: "unknown"}, {EndpointID: keyA.ID},
		{Tenant: acme, EventID: "x1"}, {Tenant: acme, EventID: "x1", EndpointID: keyB.ID}, {EventID: "x1"},
		{Tenant: acme, EventID: "x0", Status: store.StatusInFlight},
		{Tenant: acme, ID: all[0].ID}, {Tenant: acme, ID: all[0].ID, EndpointID: keyB.ID},
		{Tenant: acme, ID: all[0].ID, EventID: "x1"}, {Tenant: acme, ID: all[0].ID, Status: store.StatusDead},
		{Tenant: acme, Since: middle.CreatedAt}, {AllTenants: true, Since: middle.CreatedAt.Add(time.Microsecond)},
		{Tenant: acme, Since: future(0)}, {Tenant: acme, EndpointID: keyA.ID, Status: store.StatusDead, Since: middle.CreatedAt},
		// A cursor need not be the Seq of a match.
		{Tenant: keyRival.Tenant, After: middle.Seq}, {Tenant: acme, EndpointID: keyB.ID, After: middle.Seq}, {Tenant: acme, After: beyondSeqs},
	}
	for _, status := range []store.Status{store.StatusPending, store.StatusInFlight, store.StatusSucceeded, store.StatusDead, store.StatusCancelled} {
		queries = append(queries, store.DeliveryQuery{Tenant: acme, Status: status},
			store.DeliveryQuery{AllTenants: true, Status: status}, store.DeliveryQuery{Tenant: acme, EndpointID: keyA.ID, Status: status})
	}
	for _, q := range queries {
		s.listsDeliveries(all, q, 3, plenty)
	}
}

// listsAttempts is listsDeliveries for attempts, given those of one endpoint.
func (s *session) listsAttempts(log []store.Attempt, q store.AttemptQuery, limits ...int) {
	for _, q.Descending = range []bool{false, true} {
		want := filter(log, func(a store.Attempt) bool {
			return a.Tenant == q.Tenant && allows(q.DeliveryID, a.DeliveryID) && allows(q.EndpointID, a.EndpointID) &&
				beyond(a.Seq, q.After, q.Descending)
		})
		if q.Descending {
			slices.Reverse(want)
		}
		for _, q.Limit = range limits {
			same(s, 16, fmt.Sprintf("Attempts with %+v", q), s.attempts(q), want)
		}
	}
}

func listAttempts(s *session) {
	all := s.history()
	s.edit(keyA, "x0")
	s.edit(keyA, "y1", kill)
	s.edit(keyA, "x0")
	log, id := s.log(keyA), deliveryID(keyA, "x0")
	want := pluck(filter(all, func(d store.Delivery) bool { return keyOf(d) == keyA && !inFlight(d) }), func(d store.Delivery) string { return d.ID })
	same(s, 16, "the deliveries of an endpoint's attempts", pluck(log, func(a store.Attempt) string { return a.DeliveryID }),
		append(want, id, deliveryID(keyA, "y1"), id))
	s.rising(16, "the Seq of an endpoint's attempts", pluck(log, func(a store.Attempt) int64 { return a.Seq }))

	for _, q := range []store.AttemptQuery{
		{Tenant: acme, EndpointID: keyA.ID}, {Tenant: acme, DeliveryID: id}, {Tenant: acme, DeliveryID: id, EndpointID: keyA.ID},
		{Tenant: acme, DeliveryID: id, EndpointID: keyB.ID}, {Tenant: acme, DeliveryID: "unknown"}, {Tenant: acme, EndpointID: "unknown"},
		{Tenant: acme, DeliveryID: id, After: log[2].Seq},
	} {
		s.listsAttempts(log, q, 1, 2, plenty)
	}
}

func findEvents(s *session) {
	p1, p2, u1 := label("project", "p1"), label("project", "p2"), label("user", "u1")
	entries := []entry{
		bare(acme, "1").labelled(p1).once("key").ordered("k"), bare(acme, "2").labelled(u1, p1), bare(acme, "none"),
		bare("", "1").labelled(p1, u1).once("key"), bare("Acme", "2").labelled(u1), bare(acme, "3").labelled(p2, u1).once("1"),
		bare(acme, "4").labelled(label("projectp", "1"), label("user", "p1")), bare(acme, "5").labelled(p1, p2), bare(acme, "6").labelled(p1, p2, u1),
	}
	entries[0].Extra, entries[0].ContentType = []byte("extra"), "text/plain"
	appended, routings := s.route(entries...)
	var all []store.Event
	for i, e := range slices.Backward(entries) {
		all = append(all, e.stored(appended[i].Seq, routings[i].Now).Event)
	}
	most := make([]string, 1000)
	for n := range most {
		most[n] = fmt.Sprint(n)
	}

	for n, q := range []store.FindQuery{
		{IDs: []string{"1"}}, {IDs: []string{"none", "unknown", "2", "6"}}, {IDs: []string{"unknown", "key"}}, {IDs: most},
		{IdempotencyKey: "key"}, {IdempotencyKey: "1"}, {IdempotencyKey: "2"},
		{Labels: []store.Label{p1}}, {Labels: []store.Label{u1, p1}}, {Labels: []store.Label{p2, p1}}, {Labels: []store.Label{p1, u1, p2}},
		{Labels: []store.Label{label("project", "p")}},
		{IDs: most, After: appended[4].Seq}, {IdempotencyKey: "key", After: appended[0].Seq}, {Labels: []store.Label{p1}, After: appended[2].Seq},
	} {
		for i, scope := range []store.FindQuery{{Tenant: acme}, {Tenant: ""}, {AllTenants: true}} {
			q.Tenant, q.AllTenants, q.Payloads = scope.Tenant, scope.AllTenants, (n+i)%2 == 0
			want := filter(all, func(e store.Event) bool {
				return (q.AllTenants || e.Tenant == q.Tenant) && (q.IDs == nil || slices.Contains(q.IDs, e.ID)) && beyond(e.Seq, q.After, true) &&
					allows(q.IdempotencyKey, e.IdempotencyKey) &&
					!slices.ContainsFunc(q.Labels, func(l store.Label) bool { return !slices.Contains(e.Labels, l) })
			})
			for i := 0; i < len(want) && !q.Payloads; i++ {
				want[i].Payload = nil
			}
			for _, q.Limit = range []int{2, plenty} {
				same(s, 16, fmt.Sprintf("FindEvents with %.300s", fmt.Sprintf("%+v", q)), s.find(q), want)
			}
		}
	}
}

func listRecords(s *session) {
	names := []string{" ", "%", "A/1", "a", "a ", "a%b", "a/", "a/1", "a/10", "a/2", "a/~", "a/~~", "a0", `a\b`, "a_b", "it's", "~"}
	var all []store.Record
	for n, name := range names {
		// Those that have expired lie between the others, and must not shorten a page.
		s.record(recordRequest(store.Record{Name: name + "!", Value: []byte("expired"), ExpiresAt: past(0)}))
		all = append(all, store.Record{Name: name, Value: nth(awkwardBytes[:3], n), ExpiresAt: nth([]time.Time{{}, future(n)}, n)})
	}
	for _, r := range reversed(all) {
		s.record(recordRequest(r))
	}
	for _, q := range []store.RecordQuery{
		{}, {Prefix: "a"}, {Prefix: "a/"}, {Prefix: "a/1"}, {Prefix: "a%"}, {Prefix: "a_"}, {Prefix: `a\`}, {Prefix: "a "}, {Prefix: "~"}, {Prefix: "b"},
		{After: "a/15"}, {Prefix: "a/", After: "A"}, {Prefix: "a/", After: "a/"}, {Prefix: "a/", After: "b"},
	} {
		want := filter(all, func(r store.Record) bool { return strings.HasPrefix(r.Name, q.Prefix) && r.Name > q.After })
		for _, q.Limit = range []int{2, plenty} {
			same(s, 16, fmt.Sprintf("Records with %+v", q), s.records(q), want)
		}
	}
}

func tenantIDs(tenants []store.Tenant) []string {
	return pluck(tenants, func(t store.Tenant) string { return t.ID })
}

func listTenants(s *session) {
	plan := []byte("plan")
	all := []store.Tenant{
		{ID: "", Settings: store.Settings{Extra: plan}}, {ID: "Zed", Settings: store.Settings{Suspended: true}},
		{ID: acme, Settings: store.Settings{Suspended: true, Extra: plan}}, {ID: "endpoint"}, {ID: "usage"},
		{ID: "ñ", Settings: store.Settings{Extra: plan}},
	}
	for _, t := range all {
		if t.Suspended || t.Extra != nil {
			s.set(t.ID, t.Settings)
		}
	}
	s.create(keyA, keyB, store.Key{Tenant: "endpoint", ID: "a"})
	s.append(bare(acme, "e"), bare("usage", "e"))
	s.pruneAll(plenty)
	s.snapshot("only read")
	lists := func(queries ...store.TenantQuery) {
		for _, q := range queries {
			want := filter(all, func(t store.Tenant) bool {
				return t.ID >= q.From && (!q.Suspended || t.Suspended) && (!q.HasExtra || t.Extra != nil)
			})
			for _, q.Limit = range []int{1, 2, plenty} {
				same(s, 16, fmt.Sprintf("Tenants with %+v", q), s.tenants(q), want[:min(len(want), q.Limit)])
			}
		}
	}
	lists(store.TenantQuery{}, store.TenantQuery{From: acme}, store.TenantQuery{From: "b"}, store.TenantQuery{From: "ññ"})

	// Only a listing without a filter may show this one.
	s.set("cleared", store.Settings{Suspended: true, Extra: plan})
	s.set("cleared", store.Settings{Extra: []byte{}})
	lists(store.TenantQuery{Suspended: true}, store.TenantQuery{HasExtra: true}, store.TenantQuery{Suspended: true, HasExtra: true},
		store.TenantQuery{Suspended: true, From: acme}, store.TenantQuery{HasExtra: true, From: "b"})
}

// longHistory is aimed at stores that bound a scan, or a statement's
// parameters. Its matches lie at the two ends of a long run of other rows.
func longHistory(s *session) {
	const run = 5100
	s.create(keyA, keyB, keyRival)
	rare := func(id string) {
		s.append(event(id, keyA, keyB).with(kill), event(id, keyRival).with(kill), event(id+" free", keyA).with(due(past(1))))
	}
	rare("first")
	batch := make([]entry, run)
	for n := range batch {
		batch[n] = event(fmt.Sprint("e", n), keyA).ordered("k")
	}
	s.append(batch...)
	s.tick()
	rare("last")

	all := s.allDeliveries()
	same(s, 16, "the number of deliveries", len(all), run+8)
	s.rising(16, "the Seq of all deliveries", seqsOf(all))
	first, last := all[0], all[len(all)-1]
	for _, q := range []store.DeliveryQuery{
		{Tenant: keyRival.Tenant}, {Tenant: acme, EndpointID: keyB.ID}, {Tenant: acme, ID: first.ID}, {Tenant: acme, ID: last.ID},
		{Tenant: acme, EventID: "first"}, {Tenant: acme, EventID: "last"}, {Tenant: acme, Status: store.StatusDead},
		{AllTenants: true, Status: store.StatusDead}, {Tenant: acme, EndpointID: keyA.ID, Status: store.StatusDead},
		{Tenant: acme, Since: last.CreatedAt},
	} {
		s.listsDeliveries(all, q, 3)
	}
	s.listsDeliveries(all, store.DeliveryQuery{Tenant: acme}, plenty)
	same(s, 18, "Count", s.count(store.CountQuery{AllTenants: true}), tally(all))
	s.eligible("with thousands waiting behind one", keyA, "first free", "e0", "last free")

	// The first read of the feed has far to go for its first match.
	recent := s.follow(store.EventQuery{Tenant: acme, Since: last.CreatedAt, Limit: 10}).Events
	feed := s.follow(store.EventQuery{Tenant: acme}).Events
	same(s, 17, "the number of events in the feed", len(feed), run+4)
	same(s, 17, "the feed since the last Append", recent, filter(feed, func(e store.FeedEvent) bool { return !e.CreatedAt.Before(last.CreatedAt) }))

	// The run ends in the future, so that Prune keeps it.
	s.edit(keyA, "first")
	attempts := []store.Attempt{attemptAt(first, 0)}
	for part := range slices.Chunk(filter(all, func(d store.Delivery) bool { return d.OrderingKey != "" }), plenty) {
		c := logged(changed(store.View{Endpoint: endpointAt(keyA)}, part, succeed, updated(future(0))))
		s.apply(func(store.View) store.Change { return c }, store.Target{Key: keyA, Named: seqsOf(part)})
		attempts = append(attempts, c.Attempts...)
	}
	s.edit(keyA, "first")
	attempts = append(attempts, attemptAt(first, 0))
	log := s.log(keyA)
	same(s, 16, "the attempts", withoutSeq(log), attempts)
	s.listsAttempts(log, store.AttemptQuery{Tenant: acme, DeliveryID: first.ID, EndpointID: keyA.ID}, 1)
	s.listsAttempts(log, store.AttemptQuery{Tenant: acme, EndpointID: keyA.ID}, plenty)

	same(s, 21, "the number of events that Prune removed from the two ends", s.pruneAll(plenty), 4)
	s.eraseAll(acme, plenty)
	same(s, 23, "after Erase of thousands, the tenant", s.snapshot(acme), snapshot{})
}
