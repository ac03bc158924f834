package kv

import (
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

// format is the version of what this file, key.go and the codecs in records.go store.
// A change to any of them needs a new version, and a way to open the old.
const format = 1

// Each table is shown with the rest of its keys, and with what they hold.
const (
	headers table = 0x01 // nothing: header

	records         table = 0x10 // name: store.Record
	recordsByExpiry table = 0x11 // ExpiresAt, name: the name

	settings         table = 0x20 // tenant: store.Settings
	routings         table = 0x21 // tenant: routingRecord
	removals         table = 0x22 // tenant: store.Removed
	tenants          table = 0x23 // tenant: its id
	suspendedTenants table = 0x24 // tenant: its id
	tenantsWithExtra table = 0x25 // tenant: its id
	usages           table = 0x26 // day, tenant: store.Usage
	usagesByTenant   table = 0x27 // tenant, day: the day

	endpoints       table = 0x30 // tenant, id: endpointRecord
	endpointExtras  table = 0x31 // endpoint: its Extra
	endpointNotices table = 0x32 // endpoint: its Notices

	// These hold an endpointEntry. See [endpointRecord.filings].
	liveEndpoints    table = 0x38 // tenant, id
	failingEndpoints table = 0x39 // tenant, id
	busyEndpoints    table = 0x3a // tenant, id
	turns            table = 0x3b // turn, endpoint
	backlogs         table = 0x3c // the first eligible DueAt, endpoint
	troubles         table = 0x3d // TroubledUntil, endpoint
	notices          table = 0x3e // NoticeAt, endpoint
	emptied          table = 0x3f // DeletedAt, endpoint

	events   table = 0x40 // Seq: store.FeedEvent without its payload
	payloads table = 0x41 // Seq: the payload

	// These hold an event's Seq. See [eventIndexes].
	feeds               table = 0x48 // tenant, position
	eventsByID          table = 0x49 // id, tenant
	eventsByKey         table = 0x4a // idempotency key, tenant
	eventsByLabel       table = 0x4b // label, Seq
	eventsByTenantLabel table = 0x4c // tenant, label, Seq

	deliveries table = 0x50 // Seq: store.Delivery

	// These hold a delivery's Seq.
	deliveriesByEvent    table = 0x58 // EventSeq, Seq
	deliveriesByID       table = 0x59 // tenant, id, Seq
	deliveriesByStatus   table = 0x5a // status, Seq
	deliveriesByTenant   table = 0x5b // tenant, status, Seq
	deliveriesByEndpoint table = 0x5c // endpoint, status, Seq

	leases table = 0x60 // endpoint, Until, Seq: store.Lease

	// These hold a queueEntry.
	eligible table = 0x61 // endpoint, DueAt, Seq
	ordered  table = 0x62 // endpoint, DueAt, Seq; those pending that have an ordering key
	lines    table = 0x63 // endpoint, ordering key, then -Seq for a lease or else EventSeq

	attempts           table = 0x70 // endpoint, Seq: store.Attempt
	attemptsByDelivery table = 0x71 // DeliverySeq, Seq: the Seq

	trail table = 0x80 // Seq: store.TrailEntry

	// These hold an entry's Seq.
	trailByTenant   table = 0x81 // tenant, Seq
	trailByEndpoint table = 0x82 // endpoint, Seq
	trailByTime     table = 0x83 // At, Seq
)

// statuses are stored as their places in this list.
var statuses = [...]store.Status{
	store.StatusPending, store.StatusInFlight, store.StatusSucceeded, store.StatusDead, store.StatusCancelled,
}

// placeOf returns -1 for what is not a status.
func placeOf(s store.Status) int { return slices.Index(statuses[:], s) }

func (t table) bySeq(seq int64) key { return t.key().num(seq) }

// byTenant and byKey sort as listings of tenants and of endpoints do.
func (t table) byTenant(tenant string) key { return t.key().text(tenant) }
func (t table) byKey(k store.Key) key      { return t.byTenant(k.Tenant).text(k.ID) }

// ofTenant and ofEndpoint are for keys that go on, and so have to be short.
func (t table) ofTenant(tenant string) key { return t.key().name(tenant) }
func (t table) ofEndpoint(k store.Key) key { return t.key().endpoint(k) }

func recordKey(name string) key { return append(records.key(), name...) }

func expiryKey(r store.Record) key { return recordsByExpiry.key().time(r.ExpiresAt).name(r.Name) }

func usageKey(day time.Time, tenant string) key { return usages.key().time(day).text(tenant) }

// eventName is an id or an idempotency key, which only one of a tenant's events has.
type eventName struct {
	index        table
	tenant, name string
}

// namesOf has the id first, since that decides which event is repeated.
func namesOf(e *store.Event) []eventName {
	names := []eventName{{eventsByID, e.Tenant, e.ID}}
	if e.IdempotencyKey != "" {
		names = append(names, eventName{eventsByKey, e.Tenant, e.IdempotencyKey})
	}
	return names
}

func (n eventName) key() key { return n.index.key().name(n.name).name(n.tenant) }

func eventIndexes(e *store.FeedEvent) []key {
	keys := []key{feeds.ofTenant(e.Tenant).num(e.Position)}
	for _, n := range namesOf(&e.Event) {
		keys = append(keys, n.key())
	}
	for _, l := range e.Labels {
		keys = append(keys, eventsByLabel.key().label(l).num(e.Seq), eventsByTenantLabel.ofTenant(e.Tenant).label(l).num(e.Seq))
	}
	return keys
}

// fixedIndexes stay for as long as a delivery does.
func fixedIndexes(d *store.Delivery) []key {
	return []key{deliveriesByEvent.bySeq(d.EventSeq).num(d.Seq), deliveriesByID.ofTenant(d.Tenant).name(d.ID).num(d.Seq)}
}

// statusIndexes change with a delivery's status.
func statusIndexes(d *store.Delivery) []key {
	return []key{
		deliveriesByStatus.key().status(d.Status).num(d.Seq),
		deliveriesByTenant.ofTenant(d.Tenant).status(d.Status).num(d.Seq),
		deliveriesByEndpoint.ofEndpoint(endpointOf(d)).status(d.Status).num(d.Seq),
	}
}

func endpointOf(d *store.Delivery) store.Key { return store.Key{Tenant: d.Tenant, ID: d.EndpointID} }

func trailIndexes(e *store.TrailEntry) []key {
	keys := []key{trailByTenant.ofTenant(e.Tenant).num(e.Seq), trailByTime.key().time(e.At).num(e.Seq)}
	if e.EndpointID != "" {
		keys = append(keys, trailByEndpoint.ofEndpoint(store.Key{Tenant: e.Tenant, ID: e.EndpointID}).num(e.Seq))
	}
	return keys
}
