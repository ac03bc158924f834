package storetest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

// plenty is a limit that only the checks of long listings reach.
const plenty = 1000

// beyondSeqs is above every Seq.
const beyondSeqs = 1 << 53

// acme is the tenant of checks that need only one, and a, b and c are its
// endpoints.
const acme = "acme"

var (
	keyA = store.Key{Tenant: acme, ID: "a"}
	keyB = store.Key{Tenant: acme, ID: "b"}
	keyC = store.Key{Tenant: acme, ID: "c"}
	// keyRival has keyA's id under another tenant.
	keyRival = store.Key{Tenant: "rival", ID: "a"}
)

// errRefused is what the suite's callbacks fail with.
var errRefused = errors.New("storetest: the callback refused")

// past and future are long before and after any store's now. Both rise with n.
func past(n int) time.Time   { return time.Date(2001, 1, 1, n, 0, 0, 0, time.UTC) }
func future(n int) time.Time { return time.Date(2201, 1, 1, n, 0, 0, 0, time.UTC) }

func endpointAt(key store.Key) store.Endpoint {
	return store.Endpoint{Tenant: key.Tenant, ID: key.ID, CreatedAt: past(0), Extra: []byte("endpoint")}
}

func deletedAt(key store.Key, at time.Time) store.Endpoint {
	e := endpointAt(key)
	e.DeletedAt = at
	return e
}

// entry is an event to append, with the deliveries that Route returns for it.
type entry struct {
	store.Event
	deliveries []store.Delivery
}

// bare returns an event without deliveries.
func bare(tenant, id string) entry {
	return entry{Event: store.Event{
		Tenant: tenant, ID: id, Type: "invoice.paid", Payload: []byte(`{"n":1}`), OccurredAt: past(0),
	}}
}

// event returns an event with a pending, due delivery to each of some
// endpoints, which share a tenant.
func event(id string, to ...store.Key) entry {
	e := bare(to[0].Tenant, id)
	for _, key := range to {
		e.deliveries = append(e.deliveries, store.Delivery{
			ID: deliveryID(key, id), EndpointID: key.ID, Status: store.StatusPending, DueAt: past(0), UpdatedAt: past(0),
		})
	}
	return e
}

func deliveryID(key store.Key, eventID string) string {
	return fmt.Sprintf("%s to %q of %q", eventID, key.ID, key.Tenant)
}

func (e entry) ordered(key string) entry {
	e.OrderingKey = key
	return e.with(func(d *store.Delivery) { d.OrderingKey = key })
}

func label(name, value string) store.Label { return store.Label{Name: name, Value: value} }

func (e entry) labelled(labels ...store.Label) entry {
	e.Labels = slices.SortedFunc(slices.Values(labels), func(a, b store.Label) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Value, b.Value))
	})
	return e
}

func (e entry) once(key string) entry {
	e.IdempotencyKey = key
	return e
}

// with edits each of the event's deliveries.
func (e entry) with(edits ...edit) entry {
	e.deliveries = pluck(e.deliveries, func(d store.Delivery) store.Delivery { return edited(d, edits...) })
	return e
}

// stored returns the records that appending e must have made, given what the
// store chose for them.
func (e entry) stored(seq int64, now time.Time) entry {
	e.Seq, e.CreatedAt = seq, now
	return e.with(func(d *store.Delivery) {
		d.Tenant, d.CreatedAt = e.Tenant, now
		d.EventSeq, d.EventID, d.EventType = seq, e.ID, e.Type
	})
}

func appendRequest(entries ...entry) store.AppendRequest {
	return store.AppendRequest{
		Events: pluck(entries, func(e entry) store.Event { return e.Event }),
		Route: func(i int, _ store.Routing) ([]store.Delivery, error) {
			return slices.Clone(entries[i].deliveries), nil
		},
	}
}

// routedAfter has a request call before each time that it is asked to route.
func routedAfter(req store.AppendRequest, before func(i int, r store.Routing) error) store.AppendRequest {
	route := req.Route
	req.Route = func(i int, r store.Routing) ([]store.Delivery, error) {
		deliveries, _ := route(i, r)
		return deliveries, before(i, r)
	}
	return req
}

// edit changes a delivery.
type edit func(*store.Delivery)

func edited(d store.Delivery, edits ...edit) store.Delivery {
	for _, e := range edits {
		e(&d)
	}
	return d
}

// become gives a delivery a status other than in flight.
func become(status store.Status) edit {
	return func(d *store.Delivery) { d.Status, d.Lease = status, 0 }
}

func due(at time.Time) edit     { return func(d *store.Delivery) { d.DueAt = at } }
func updated(at time.Time) edit { return func(d *store.Delivery) { d.UpdatedAt = at } }

var (
	succeed = become(store.StatusSucceeded)
	kill    = become(store.StatusDead)
	cancel  = become(store.StatusCancelled)
)

// claim puts a pending delivery in flight, with a lease that does not run out.
func claim(d *store.Delivery) {
	d.Attempts++
	d.Status, d.DueAt, d.Lease = store.StatusInFlight, future(0), int64(100+d.Attempts)
}

// requeue makes a delivery pending and due.
func requeue(d *store.Delivery) { d.Status, d.DueAt, d.Lease = store.StatusPending, past(0), 0 }

func isPending(d store.Delivery) bool { return d.Status == store.StatusPending }
func inFlight(d store.Delivery) bool  { return d.Status == store.StatusInFlight }

func leaseOf(d store.Delivery) store.Lease {
	return store.Lease{Seq: d.Seq, OrderingKey: d.OrderingKey, Token: d.Lease, Until: d.DueAt}
}

func attemptAt(d store.Delivery, number int) store.Attempt {
	return store.Attempt{
		DeliverySeq: d.Seq, DeliveryID: d.ID, Tenant: d.Tenant, EndpointID: d.EndpointID,
		Number: number, StartedAt: past(0), Duration: time.Millisecond, Status: 500,
	}
}

// changed returns the change that edits some of a view's deliveries.
func changed(v store.View, deliveries []store.Delivery, edits ...edit) store.Change {
	return store.Change{
		Endpoint:   v.Endpoint,
		Deliveries: pluck(deliveries, func(d store.Delivery) store.Delivery { return edited(d, edits...) }),
	}
}

func unchanged(v store.View) store.Change { return store.Change{Endpoint: v.Endpoint} }

func claimDue(v store.View) store.Change { return changed(v, v.Due, claim) }

// logged adds an attempt for each delivery of a change that may have one.
func logged(c store.Change) store.Change {
	for _, d := range c.Deliveries {
		if !inFlight(d) {
			c.Attempts = append(c.Attempts, attemptAt(d, d.Attempts))
		}
	}
	return c
}

// note returns an entry for the trail, with stale values in the fields that a store sets.
func note(endpointID, kind string) store.TrailEntry {
	return store.TrailEntry{Seq: 1, At: past(0), Tenant: "stale", EndpointID: endpointID, Actor: "ada", Kind: kind}
}

// noted returns an entry as a write must have stored it, but for its Seq.
func noted(e store.TrailEntry, tenant string, now time.Time) store.TrailEntry {
	e.Seq, e.Tenant, e.At = 0, tenant, now
	return e
}

// updateRequest returns the request that changes each view on its own.
func updateRequest(change func(store.View) store.Change, targets ...store.Target) store.UpdateRequest {
	return store.UpdateRequest{Targets: targets, Apply: func(_ time.Time, views []store.View) ([]store.Change, error) {
		return pluck(views, change), nil
	}}
}

func putRequest(e store.Endpoint, trail ...store.TrailEntry) store.PutEndpointRequest {
	return store.PutEndpointRequest{Key: e.Key(), Build: func(store.Slot) (store.Endpoint, []store.TrailEntry, error) {
		return e, trail, nil
	}}
}

func settingsRequest(tenant string, next store.Settings, trail ...store.TrailEntry) store.SettingsRequest {
	return store.SettingsRequest{Tenant: tenant, Apply: func(time.Time, store.Settings) (store.Settings, []store.TrailEntry, error) {
		return next, trail, nil
	}}
}

func recordRequest(next store.Record) store.RecordRequest {
	return store.RecordRequest{Name: next.Name, Apply: func(time.Time, store.Record) (store.Record, error) { return next, nil }}
}

func keyOf(d store.Delivery) store.Key { return store.Key{Tenant: d.Tenant, ID: d.EndpointID} }

func compareKeys(a, b store.Key) int {
	return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.ID, b.ID))
}

func keysOf(endpoints []store.Endpoint) []store.Key {
	return pluck(endpoints, func(e store.Endpoint) store.Key { return e.Key() })
}

func seqsOf(deliveries []store.Delivery) []int64 {
	return pluck(deliveries, func(d store.Delivery) int64 { return d.Seq })
}

// eventIDs names deliveries by their events.
func eventIDs(deliveries []store.Delivery) []string {
	return pluck(deliveries, func(d store.Delivery) string { return d.EventID })
}

func bySeq(deliveries []store.Delivery) []store.Delivery {
	return slices.SortedFunc(slices.Values(deliveries), func(a, b store.Delivery) int { return cmp.Compare(a.Seq, b.Seq) })
}

func feedIDs(events []store.FeedEvent) []string {
	return pluck(events, func(e store.FeedEvent) string { return e.ID })
}

func idsOf(events []store.Event) []string {
	return pluck(events, func(e store.Event) string { return e.ID })
}

func kindsOf(trail []store.TrailEntry) []string {
	return pluck(trail, func(e store.TrailEntry) string { return e.Kind })
}

func withoutSeq(attempts []store.Attempt) []store.Attempt {
	return pluck(attempts, func(a store.Attempt) store.Attempt {
		a.Seq = 0
		return a
	})
}

// withoutActivity returns endpoints as far as a Routing specifies them.
func withoutActivity(endpoints []store.Endpoint) []store.Endpoint {
	return pluck(endpoints, func(e store.Endpoint) store.Endpoint {
		e.Activity = store.Activity{}
		return e
	})
}
