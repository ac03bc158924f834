package storetest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/outhook/outhook/store"
)

var recordChecks = []check{
	{4, "awkward values come back as they went in", awkwardValues},
	{4, "the largest values come back whole", largeValues},
	{4, "callers share no memory with the store", noSharing},
	{5, "tenants compare as bytes", tenantsAsBytes},
	{5, "ids and keys compare as bytes", keysAsBytes},
}

// The values that encodings, drivers, column types and collations get wrong.
var (
	awkwardText = []string{
		"NULL", `it's "quoted"`, `back\slash\`, `{a,b},{"c"}`, " padded ", "%_*?", "$1 ?1 :x; --", "007", "1e3", `\x00\u0000`,
		"ñ\u0303 <&> \u2028\ufffd\U0001F600", "line\r\nbreak\t\x01\x7f", strings.Repeat("é", 128),
	}
	awkwardBytes = [][]byte{
		{0}, []byte("a\x00b\x00"), {0xff, 0xfe, 0xc3, 0x28, 0x80}, nil, {}, []byte("null"), []byte(`\x41\\`),
		[]byte(`{"z":1, "a":"<ñ>&\u0000","z":9007199254740993,"f":1.10}` + "\n"), noise(4096),
	}
	awkwardTimes = []time.Time{
		{},
		time.Time{}.Add(time.Microsecond),
		time.Unix(0, 0),
		time.Unix(-1, 999_999_000),
		time.Date(1582, 10, 10, 1, 2, 3, 4000, time.UTC),
		time.Date(1996, 2, 29, 23, 59, 59, 123_457_000, time.FixedZone("Kathmandu", 5*3600+45*60)),
		time.Date(9999, 12, 31, 23, 59, 59, 999_999_000, time.UTC),
	}
	awkwardLeases = []int64{1, -1, 1<<53 + 1, math.MaxInt64, math.MinInt64}
	awkwardCounts = []int{0, 1, 599, 70_000, math.MaxInt32}
	awkwardSums   = []uint32{0, 1, 1 << 31, math.MaxUint32}
	awkwardCauses = []store.Cause{"", store.CauseStatus, "NULL", "a cause that is new ", store.Cause(strings.Repeat("é", 16))}
)

// noise returns n bytes that do not compress.
func noise(n int) []byte {
	random := rand.New(rand.NewPCG(1, 2))
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(random.Uint32())
	}
	return b
}

// nth goes round a list. Fields take it at different offsets, so that two
// fields which a store has swapped differ.
func nth[T any](values []T, n int) T { return values[n%len(values)] }

// optionalText is text for a field that may be empty, or long.
func optionalText(n int) string {
	return nth(append([]string{"", strings.Repeat("long ", 2000)}, awkwardText...), n)
}

func awkwardEndpoint(key store.Key, n int) store.Endpoint {
	e := store.Endpoint{
		Tenant: key.Tenant, ID: key.ID, DisabledReason: optionalText(n), Paused: n%2 == 0,
		CreatedAt: nth(awkwardTimes, n+1), Extra: nth(awkwardBytes, n),
		Activity: store.Activity{
			Failures: nth(awkwardCounts, n), NotBefore: nth(awkwardTimes, n), Pace: nth(awkwardBytes[:8], n+1),
			Notices: nth(awkwardBytes, n+2), NoticeAt: nth(awkwardTimes, n+3), TroubledUntil: nth(awkwardTimes, n+4),
		},
	}
	if e.DisabledReason != "" {
		e.DisabledCause = nth(awkwardCauses, n)
	}
	return e
}

func awkwardNote(n int) store.TrailEntry {
	e := note(nth(awkwardText, n), nth(awkwardText, n+1))
	e.Actor, e.Details = nth(append([]string{""}, awkwardText...), n+3), nth(awkwardBytes, n)
	return e
}

func awkwardDelivery(n int, status store.Status) edit {
	return func(d *store.Delivery) {
		d.Status, d.DueAt, d.Lease = status, nth(awkwardTimes, n+2), 0
		d.Attempts, d.LastStatus, d.LastError = nth(awkwardCounts, n+1), nth([]int{0, 200, 999}, n), optionalText(n+1)
		d.UpdatedAt, d.Extra = nth(awkwardTimes, n+3), nth(awkwardBytes, n+1)
		d.LastCause, d.BodySum = nth(awkwardCauses, n+1), nth(awkwardSums, n)
	}
}

func awkwardAttempt(d store.Delivery, n int) store.Attempt {
	a := attemptAt(d, nth(awkwardCounts, n+2))
	a.StartedAt, a.Duration = nth(awkwardTimes, n+4), nth([]time.Duration{0, time.Microsecond, 1000*time.Hour + time.Microsecond}, n)
	a.Status, a.Error = nth([]int{999, 0, 200}, n), optionalText(n+2)
	a.Response, a.Extra = nth(awkwardBytes, n+2), nth(awkwardBytes, n+3)
	a.Cause, a.BodyChanged = nth(awkwardCauses, n+2), n%2 == 0
	return a
}

// awkwardValues takes every field through each way in and each way out.
func awkwardValues(s *session) {
	lines := append([]string{"", strings.Repeat("é", 150)}, awkwardText...)
	for n, tenant := range awkwardText {
		key := store.Key{Tenant: tenant, ID: nth(awkwardText, n+1)}
		endpoint, settings := awkwardEndpoint(key, n), store.Settings{Suspended: n%2 == 1, Extra: nth(awkwardBytes, n+4)}
		s.put(endpoint)
		same(s, 4, "Settings", s.set(tenant, settings), settings)
		same(s, 4, "Settings", s.settings(store.SettingsRequest{Tenant: tenant}), settings)
		same(s, 4, "Tenants", s.tenants(store.TenantQuery{From: tenant, Limit: 1}), []store.Tenant{{ID: tenant, Settings: settings}})
		same(s, 4, "Endpoints", s.endpoints(store.EndpointQuery{Tenant: tenant, ID: key.ID}), []store.Endpoint{endpoint})

		e := entry{Event: store.Event{
			Tenant: tenant, ID: nth(awkwardText, n+2), Type: nth(awkwardText, n+3), IdempotencyKey: nth(awkwardText, n+4),
			OrderingKey: nth(awkwardText, n+5), ContentType: optionalText(n + 8), Payload: nth(awkwardBytes, n+5),
			OccurredAt: nth(awkwardTimes, n+5), Extra: nth(awkwardBytes, n+6),
		}, deliveries: []store.Delivery{{ID: nth(awkwardText, n+7), EndpointID: key.ID, OrderingKey: nth(lines, n)}}}
		e = e.labelled(label(nth(awkwardText, n), nth(awkwardText, n+1)), label(nth(awkwardText, n), nth(awkwardText, n+2)))
		e = e.with(awkwardDelivery(n, nth([]store.Status{store.StatusPending, store.StatusDead}, n)))
		appended, routings := s.route(e)
		same(s, 4, "Routing", routings[0], store.Routing{
			Now: routings[0].Now, Settings: settings, Endpoints: withoutActivity([]store.Endpoint{endpoint}), Version: routings[0].Version,
		})
		want := e.stored(appended[0].Seq, routings[0].Now)
		same(s, 4, "the feed", s.events(tenant), []store.Event{want.Event})
		same(s, 4, "FindEvents", s.lookup(tenant, e.ID), []store.Event{want.Event})
		delivery := s.delivery(key, e.ID)
		want.deliveries[0].Seq = delivery.Seq
		same(s, 4, "Delivery", delivery, want.deliveries[0])
		same(s, 8, "a repeat", s.append(e), []store.Appended{{ID: e.ID, Seq: want.Seq, Duplicate: true}})

		awkwardUpdate(s, n+1, store.View{Endpoint: endpoint, Settings: settings, Named: want.deliveries}, want.Event)
	}
}

// awkwardUpdate claims a view's one named delivery, and then replaces every field
// that an Update can.
func awkwardUpdate(s *session, n int, want store.View, e store.Event) {
	key, delivery := want.Endpoint.Key(), want.Named[0]
	target := store.Target{Key: key, Named: []int64{delivery.Seq}}
	write := func(c store.Change) store.UpdateResult {
		res := s.update(updateRequest(func(store.View) store.Change { return c }, target))
		want.Endpoint, want.Named = c.Endpoint, c.Deliveries
		want.Leases = pluck(filter(c.Deliveries, inFlight), leaseOf)
		want.Expired = filter(c.Deliveries, func(d store.Delivery) bool { return inFlight(d) && hasCome(d.DueAt) })
		same(s, 4, "View", s.view(target), want)
		same(s, 4, "Deliveries", s.deliveries(store.DeliveryQuery{Tenant: key.Tenant, ID: delivery.ID}), c.Deliveries)
		return res
	}
	same(s, 4, "View", s.view(target), want)

	if isPending(delivery) {
		delivery.Status, delivery.DueAt, delivery.Lease = store.StatusInFlight, nth(awkwardTimes, n/2), nth(awkwardLeases, n/2)
		delivery.Attempts, delivery.UpdatedAt = nth(awkwardCounts, n+3), nth(awkwardTimes, n+5)
		res := write(store.Change{Endpoint: want.Endpoint, Deliveries: []store.Delivery{delivery}})
		same(s, 4, "UpdateResult.Events", res.Events[e.Seq], e)
	}

	endpoint := awkwardEndpoint(key, n)
	endpoint.DeletedAt = nth(awkwardTimes, n+2)
	delivery = edited(delivery, awkwardDelivery(n, nth([]store.Status{store.StatusPending, store.StatusSucceeded, store.StatusCancelled}, n)))
	attempts := []store.Attempt{awkwardAttempt(delivery, n)}
	write(store.Change{Endpoint: endpoint, Deliveries: []store.Delivery{delivery}, Attempts: attempts, Trail: []store.TrailEntry{awkwardNote(n)}})
	same(s, 4, "Slot.Existing", s.existing(key), []store.Endpoint{endpoint})
	same(s, 4, "Attempts", withoutSeq(s.attempts(store.AttemptQuery{Tenant: key.Tenant, DeliveryID: delivery.ID})), attempts)
	notes := s.notes(key.Tenant, "")
	same(s, 19, "the number of entries in the trail", len(notes), 1)
	same(s, 4, "TrailEntry", notes[0], noted(awkwardNote(n), key.Tenant, notes[0].At))
}

func largeValues(s *session) {
	large := noise(5 << 20)
	endpoint, entry := endpointAt(keyA), note(keyA.ID, "large")
	endpoint.Extra, endpoint.Notices, entry.Details = large[:600<<10], large[:256<<10], large[:1<<20]
	s.must("PutEndpoint", s.store.PutEndpoint(s.ctx, putRequest(endpoint, entry)))
	same(s, 4, "Endpoints", s.endpoints(store.EndpointQuery{Tenant: acme}), []store.Endpoint{endpoint})
	same(s, 4, "the trail's Details", pluck(s.notes(acme, ""), func(e store.TrailEntry) []byte { return e.Details }), [][]byte{entry.Details})
	record := store.Record{Name: strings.Repeat("~", 256), Value: large[:1<<20], ExpiresAt: awkwardTimes[len(awkwardTimes)-1]}
	s.record(recordRequest(record))
	same(s, 4, "Records", s.records(store.RecordQuery{}), []store.Record{record})

	e := event("large", keyA)
	e.Payload = large
	for n := range 64 {
		e.Labels = append(e.Labels, label(fmt.Sprintf("%0256d", n/2), fmt.Sprintf("%0256d", n)))
	}
	seq := s.append(e, bare(acme, "after"))[0].Seq
	payloads := pluck(s.events(acme), func(e store.Event) []byte { return e.Payload })
	same(s, 4, "the feed's payloads", payloads, [][]byte{large, bare(acme, "after").Payload})
	claimed := s.update(updateRequest(claimDue, store.Target{Key: keyA, Due: 1})).Events[seq]
	same(s, 4, "the claimed event", claimed, e.stored(seq, claimed.CreatedAt).Event)
	same(s, 16, "the events with all of 64 labels", idsOf(s.find(store.FindQuery{Tenant: acme, Labels: e.Labels})), []string{e.ID})
	_, seen := s.repeat(bare(acme, e.ID))
	same(s, 4, "the event that Repeat was shown", seen[0].First, e.Event)
}

func noSharing(s *session) {
	const original = "original"
	var lent [][]byte
	lend := func() []byte {
		lent = append(lent, []byte(original))
		return lent[len(lent)-1]
	}
	// held returns every byte slice of the tenant's records.
	held := func() [][]byte {
		snap := s.snapshot(acme)
		all := [][]byte{snap.Settings.Extra, s.record(store.RecordRequest{Name: "r"}).Value}
		for _, e := range snap.Endpoints {
			all = append(all, e.Extra, e.Pace, e.Notices)
		}
		for _, e := range snap.Trail {
			all = append(all, e.Details)
		}
		for _, e := range append(s.lookup(acme, "e"), s.events(acme)...) {
			all = append(all, e.Payload, e.Extra)
			same(s, 4, "after the caller overwrote those it had, an event's Labels", e.Labels, []store.Label{label("n", "v")})
			clear(e.Labels)
		}
		for _, d := range snap.Deliveries {
			all = append(all, d.Extra)
		}
		for _, a := range snap.Attempts {
			all = append(all, a.Response, a.Extra)
		}
		return all
	}
	spoil := func(what string, buffers ...[]byte) {
		for _, b := range buffers {
			clear(b)
		}
		for _, b := range held() {
			s.expect(4, string(b) == original, "after the caller overwrote %s, a stored record holds %q", what, b)
		}
	}

	endpoint, e, entry := endpointAt(keyA), event("e", keyA).labelled(label("n", "v")), note("", "set")
	endpoint.Extra, endpoint.Pace, endpoint.Notices = lend(), lend(), lend()
	e.Payload, e.Extra, e.deliveries[0].Extra, entry.Details = lend(), lend(), lend(), lend()
	s.put(endpoint)
	s.append(e)
	clear(e.Labels)
	settings := s.set(acme, store.Settings{Extra: lend()}, entry)
	record := s.record(recordRequest(store.Record{Name: "r", Value: lend()}))
	spoil("what it had passed to PutEndpoint, Append, Settings and Record", lent...)
	spoil("what Settings and Record returned", settings.Extra, record.Value)

	delivery := s.delivery(keyA, "e")
	claimed := s.update(updateRequest(claimDue, store.Target{Key: keyA, Due: 1})).Events[delivery.EventSeq]
	clear(claimed.Labels)
	spoil("UpdateResult.Events", claimed.Payload, claimed.Extra)
	delivery = edited(delivery, claim, kill)
	attempt := attemptAt(delivery, 1)
	endpoint.Extra, endpoint.Pace, endpoint.Notices = lend(), lend(), lend()
	delivery.Extra, attempt.Response, attempt.Extra = lend(), lend(), lend()
	s.apply(func(store.View) store.Change {
		return store.Change{Endpoint: endpoint, Deliveries: []store.Delivery{delivery}, Attempts: []store.Attempt{attempt}}
	}, store.Target{Key: keyA})
	spoil("what Apply had returned", lent...)
	spoil("what the listings returned", held()...)
	spoil("Slot.Existing", pluck(s.existing(keyA), func(e store.Endpoint) []byte { return e.Extra })...)
}

// lookalikes are distinct as bytes, but not to some collation, pattern, column
// affinity or prefix scan.
var lookalikes = []string{
	"acme", "Acme", "acme ", "acm", "acme/a", "a_me", "a%", "é", "e\u0301", "1", "01", "NULL", `"a","b"`, "\uffff", "\U0001F600",
}

func tenantsAsBytes(s *session) {
	tenants := append([]string{""}, lookalikes...)
	keys := pluck(tenants, func(tenant string) store.Key { return store.Key{Tenant: tenant, ID: "a"} })
	s.create(keys...)
	appended := s.append(pluck(keys, func(key store.Key) entry { return event("e", key).once("key").ordered("key") })...)
	for i, tenant := range tenants {
		s.expect(5, !appended[i].Duplicate, "tenant %q's event counts as a repeat of another tenant's", tenant)
		s.set(tenant, store.Settings{Extra: []byte("of " + tenant)}, note("", "of "+tenant))
	}
	targets := pluck(keys, func(key store.Key) store.Target { return store.Target{Key: key, Due: plenty} })
	views := s.apply(func(v store.View) store.Change { return logged(changed(v, v.Due)) }, targets...)
	same(s, 5, "the keys of the views", pluck(views, func(v store.View) store.Key { return v.Endpoint.Key() }), keys)

	for i, key := range keys {
		what, own := fmt.Sprintf("tenant %q's ", key.Tenant), []string{key.Tenant}
		snap := s.snapshot(key.Tenant)
		same(s, 5, what+"settings", snap.Settings.Extra, []byte("of "+key.Tenant))
		same(s, 5, what+"View.Settings", views[i].Settings, snap.Settings)
		same(s, 5, what+"endpoints", keysOf(snap.Endpoints), []store.Key{key})
		same(s, 5, what+"deliveries", pluck(snap.Deliveries, keyOf), []store.Key{key})
		same(s, 5, what+"due deliveries", views[i].Due, snap.Deliveries)
		same(s, 5, what+"counts", snap.Counts, store.Counts{Pending: 1, OldestDue: past(0)})
		same(s, 5, what+"feed has the tenants", pluck(snap.Feed, func(e store.FeedEvent) string { return e.Tenant }), own)
		same(s, 5, what+"event has the tenants", pluck(s.lookup(key.Tenant, "e"), func(e store.Event) string { return e.Tenant }), own)
		same(s, 5, what+"attempts have the tenants", pluck(snap.Attempts, func(a store.Attempt) string { return a.Tenant }), own)

		foreign := deliveryID(nth(keys, i+1), "e")
		same(s, 5, what+"deliveries with another's id", s.deliveries(store.DeliveryQuery{Tenant: key.Tenant, ID: foreign}), nil)
		same(s, 5, what+"attempts with another's id", s.attempts(store.AttemptQuery{Tenant: key.Tenant, DeliveryID: foreign}), nil)
		same(s, 5, what+"trail", kindsOf(snap.Trail), []string{"of " + key.Tenant})
		same(s, 5, what+"usage", s.used(key.Tenant), store.Usage{Events: 1, Attempts: 1})
	}
	same(s, 5, "the tenants", tenantIDs(s.tenants(store.TenantQuery{})), slices.Sorted(slices.Values(tenants)))
}

func keysAsBytes(s *session) {
	keys := pluck(lookalikes, func(id string) store.Key { return store.Key{Tenant: acme, ID: id} })
	// These collide, or sort wrongly, if a tenant and an id are simply joined.
	keys = append(keys, store.Key{Tenant: "acm", ID: "eacme"}, store.Key{Tenant: "acme/acme", ID: "a"},
		store.Key{Tenant: "acme ", ID: "a"}, store.Key{Tenant: "Zed", ID: "a"}, store.Key{Tenant: "", ID: "acmeacme"})
	s.create(keys...)
	same(s, 5, "the keys of all endpoints", keysOf(s.endpoints(store.EndpointQuery{AllTenants: true, Limit: 3})),
		slices.SortedFunc(slices.Values(keys), compareKeys))

	entries := pluck(lookalikes, func(name string) entry {
		return event(name, keys[0]).once(name).ordered(name).labelled(label("n", name), label(name, "v"))
	})
	for _, e := range entries {
		s.expect(5, !s.append(e)[0].Duplicate, "the event with the id and idempotency key %q counts as a repeat", e.ID)
	}
	same(s, 5, "the due events, each with an ordering key of its own", eventIDs(s.view(store.Target{Key: keys[0], Due: plenty}).Due), lookalikes)
	for i, name := range lookalikes {
		what := fmt.Sprintf("with the id %q", name)
		same(s, 5, "the endpoints "+what, keysOf(s.endpoints(store.EndpointQuery{Tenant: acme, ID: name})), keys[i:i+1])
		for _, q := range []store.FindQuery{
			{IDs: []string{name}}, {IdempotencyKey: name}, {Labels: []store.Label{label("n", name)}}, {Labels: []store.Label{label(name, "v")}},
		} {
			q.Tenant = acme
			same(s, 5, fmt.Sprintf("FindEvents with %+v", q), idsOf(s.find(q)), []string{name})
		}
		same(s, 5, "the deliveries of the event "+what, eventIDs(s.deliveries(store.DeliveryQuery{Tenant: acme, EventID: name})), []string{name})
	}
}
