package kv

import (
	"time"

	"github.com/outhook/outhook/store"
)

// The functions in this file are the stored forms. See [format].

// header is what the store knows about itself. Every transaction reads it.
type header struct {
	format int
	// seq is the last Seq or position given to a record of any kind.
	seq int64
	// imported is how far [Store.Import] has got, and bookmark where it goes on.
	imported importState
	bookmark string
	// importedUntil is the latest CreatedAt of what was imported.
	importedUntil time.Time
}

func headerForm(c *codec, h *header) {
	number(c, &h.format)
	if h.format != format {
		c.data = nil // The rest is in a form that this release does not know.
		return
	}
	number(c, &h.seq)
	number(c, &h.imported)
	text(c, &h.bookmark)
	instant(c, &h.importedUntil)
}

// routingRecord sums up a tenant's endpoints that are not deleted.
type routingRecord struct {
	version int64
	count   int
}

func routingForm(c *codec, r *routingRecord) {
	number(c, &r.version)
	number(c, &r.count)
}

// endpointRecord is the small part of an endpoint, and a summary of its queue.
type endpointRecord struct {
	// Endpoint has no Extra and no Notices.
	store.Endpoint
	// counts is by the place of the status.
	counts [len(statuses)]int
	// firstDue is the first eligible delivery, and firstLease the first lease to end.
	firstDue, firstLease queueEntry
}

func endpointForm(c *codec, e *endpointRecord) {
	text(c, &e.Tenant)
	text(c, &e.ID)
	text(c, &e.DisabledReason)
	text(c, &e.DisabledCause)
	flag(c, &e.Paused)
	instant(c, &e.CreatedAt)
	instant(c, &e.DeletedAt)
	number(c, &e.Failures)
	instant(c, &e.NotBefore)
	blob(c, &e.Pace)
	instant(c, &e.NoticeAt)
	instant(c, &e.TroubledUntil)
	for i := range e.counts {
		number(c, &e.counts[i])
	}
	queueEntryForm(c, &e.firstDue)
	queueEntryForm(c, &e.firstLease)
}

// endpointEntry is an endpoint in an index, and the time that it is filed under, if any.
type endpointEntry struct {
	store.Key
	at time.Time
}

func endpointEntryForm(c *codec, e *endpointEntry) {
	text(c, &e.Tenant)
	text(c, &e.ID)
	instant(c, &e.at)
}

// queueEntry is the Seq and the DueAt of a delivery. The zero value is no delivery.
type queueEntry struct {
	seq int64
	at  time.Time
}

func (e queueEntry) exists() bool { return e.seq != 0 }

func queueEntryForm(c *codec, e *queueEntry) {
	number(c, &e.seq)
	instant(c, &e.at)
}

func leaseForm(c *codec, l *store.Lease) {
	number(c, &l.Seq)
	text(c, &l.OrderingKey)
	number(c, &l.Token)
	instant(c, &l.Until)
}

func eventForm(c *codec, e *store.FeedEvent) {
	number(c, &e.Seq)
	number(c, &e.Position)
	text(c, &e.Tenant)
	text(c, &e.ID)
	text(c, &e.Type)
	text(c, &e.IdempotencyKey)
	text(c, &e.OrderingKey)
	list(c, &e.Labels, labelForm)
	text(c, &e.ContentType)
	instant(c, &e.OccurredAt)
	instant(c, &e.CreatedAt)
	blob(c, &e.Extra)
}

func labelForm(c *codec, l *store.Label) {
	text(c, &l.Name)
	text(c, &l.Value)
}

func deliveryForm(c *codec, d *store.Delivery) {
	text(c, &d.ID)
	text(c, &d.EndpointID)
	text(c, &d.OrderingKey)
	number(c, &d.Seq)
	text(c, &d.Tenant)
	number(c, &d.EventSeq)
	text(c, &d.EventID)
	text(c, &d.EventType)
	instant(c, &d.CreatedAt)
	statusForm(c, &d.Status)
	instant(c, &d.DueAt)
	number(c, &d.Lease)
	number(c, &d.Attempts)
	instant(c, &d.UpdatedAt)
	number(c, &d.LastStatus)
	text(c, &d.LastError)
	text(c, &d.LastCause)
	number(c, &d.BodySum)
	blob(c, &d.Extra)
}

func statusForm(c *codec, s *store.Status) {
	place := placeOf(*s)
	number(c, &place)
	if place < 0 || place >= len(statuses) {
		c.damaged = true
	} else if c.reading {
		*s = statuses[place]
	}
}

func attemptForm(c *codec, a *store.Attempt) {
	number(c, &a.Seq)
	number(c, &a.DeliverySeq)
	text(c, &a.DeliveryID)
	text(c, &a.Tenant)
	text(c, &a.EndpointID)
	number(c, &a.Number)
	instant(c, &a.StartedAt)
	number(c, &a.Duration)
	number(c, &a.Status)
	text(c, &a.Error)
	text(c, &a.Cause)
	blob(c, &a.Response)
	flag(c, &a.BodyChanged)
	blob(c, &a.Extra)
}

func settingsForm(c *codec, s *store.Settings) {
	flag(c, &s.Suspended)
	blob(c, &s.Extra)
}

func removedForm(c *codec, r *store.Removed) {
	number(c, &r.Count)
	number(c, &r.Position)
}

func recordForm(c *codec, r *store.Record) {
	text(c, &r.Name)
	blob(c, &r.Value)
	instant(c, &r.ExpiresAt)
}

func trailForm(c *codec, e *store.TrailEntry) {
	number(c, &e.Seq)
	instant(c, &e.At)
	text(c, &e.Tenant)
	text(c, &e.EndpointID)
	text(c, &e.Actor)
	text(c, &e.Kind)
	blob(c, &e.Details)
}

func usageForm(c *codec, u *store.Usage) {
	text(c, &u.Tenant)
	instant(c, &u.Day)
	u.Day = u.Day.UTC()
	number(c, &u.Events)
	number(c, &u.Succeeded)
	number(c, &u.Dead)
	number(c, &u.Attempts)
}
