package main

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/staff"
)

// How much of a record's history show prints, newest first.
const (
	shownDeliveries       = 1000
	shownAttempts         = 100
	shownEndpointAttempts = 5
	shownWaits            = 20
)

// showResult has more than one member if a tenant uses one id for several kinds.
type showResult struct {
	Event    *eventDetails    `json:"event,omitempty"`
	Delivery *deliveryDetails `json:"delivery,omitempty"`
	Endpoint *endpointDetails `json:"endpoint,omitempty"`
}

func show(ctx context.Context, session *session, args []string) error {
	s, err := session.search(ctx)
	if err != nil {
		return err
	}
	var r showResult
	id := strings.TrimSpace(args[0])
	events, errEvents := withID(s, id, s.events(ctx, delivery.EventQuery{ID: id}), eventTenant)
	deliveries, errDeliveries := withID(s, id, s.deliveries(ctx, id), deliveryTenant)
	endpoints, errEndpoints := withID(s, id, s.endpoints(ctx, id, ""), endpointTenant)
	if err = cmp.Or(errEvents, errDeliveries, errEndpoints); err == nil && len(events) > 0 {
		// The id may also be the webhook-id of another event.
		own := slices.IndexFunc(events, func(e delivery.StoredEvent) bool { return e.ID == id })
		r.Event, err = s.describeEvent(ctx, events[max(own, 0)])
	}
	if err == nil && len(deliveries) > 0 {
		r.Delivery, err = s.describeDelivery(ctx, deliveries[0])
	}
	if err == nil && len(endpoints) > 0 {
		r.Endpoint, err = describeEndpoint(ctx, s.d.Tenant(endpoints[0].Tenant), endpoints[0])
	}
	switch {
	case err != nil:
		return err
	case r == showResult{}:
		return s.notFound("event, delivery or endpoint", id)
	}
	return s.print(r)
}

func (r showResult) write(p *page) {
	if r.Event != nil {
		r.Event.write(p)
	}
	if r.Delivery != nil {
		r.Delivery.write(p)
	}
	if r.Endpoint != nil {
		r.Endpoint.write(p)
	}
}

type eventDetails struct {
	eventRecord
	ContentType string           `json:"content_type"`
	Data        body             `json:"data"`
	Deliveries  []deliveryRecord `json:"deliveries"`
	More        bool             `json:"more"`
	// Waiting says, by id, why the first of those that are pending are.
	Waiting map[string][]string `json:"waiting,omitempty"`
}

func (s search) describeEvent(ctx context.Context, found delivery.StoredEvent) (*eventDetails, error) {
	t := s.d.Tenant(found.Tenant)
	event, errEvent := t.Event(ctx, found.ID)
	outcome, errOutcome := s.outcome(ctx, found)
	deliveries, errDeliveries := t.Deliveries(ctx, delivery.DeliveryQuery{EventID: found.ID, Limit: shownDeliveries})
	if err := cmp.Or(errEvent, errOutcome, errDeliveries); err != nil {
		return nil, err
	}
	waiting := map[string][]string{}
	for _, d := range deliveries.Items {
		if d.Status != delivery.StatusPending || len(waiting) == shownWaits {
			continue
		}
		reasons, err := staff.WhyWaiting(ctx, s.d, d, timeText)
		if err != nil {
			return nil, err
		}
		waiting[d.ID] = reasons
	}
	return &eventDetails{
		eventRecord: eventRecordOf(event, outcome), ContentType: cmp.Or(event.ContentType, "application/json"), Data: bodyOf(event.Data),
		Deliveries: recordsOf(deliveries.Items, deliveryRecordOf), More: deliveries.More, Waiting: waiting,
	}, nil
}

func (e *eventDetails) write(p *page) {
	p.gap()
	p.field("Event", e.ID)
	p.field("Tenant", tenantText(e.Tenant))
	p.field("Type", e.Type)
	p.field("Labels", e.labels())
	p.field("Ordering key", e.OrderingKey)
	p.field("Idempotency key", e.IdempotencyKey)
	p.field("Outcome", e.outcome())
	p.field("Occurred", timeText(e.OccurredAt))
	p.field("Enqueued", timeText(e.EnqueuedAt))
	p.field("Data", e.ContentType)
	e.Data.write(p)
	if len(e.Deliveries) == 0 {
		return
	}
	p.gap()
	writeDeliveries(p, e.Deliveries)
	if e.More {
		p.heading("Only the first %d deliveries are shown.", shownDeliveries)
	}
	for _, id := range slices.Sorted(maps.Keys(e.Waiting)) {
		p.heading("%s is waiting. %s", id, strings.Join(e.Waiting[id], " "))
	}
}

type deliveryDetails struct {
	deliveryRecord
	// Waiting says why it is pending.
	Waiting []string        `json:"waiting,omitempty"`
	Log     []attemptRecord `json:"attempt_log"`
	More    bool            `json:"more"`
}

func (s search) describeDelivery(ctx context.Context, d delivery.Delivery) (*deliveryDetails, error) {
	attempts, errAttempts := s.d.Tenant(d.Tenant).Attempts(ctx, delivery.AttemptQuery{DeliveryID: d.ID, Limit: shownAttempts})
	waiting, errWaiting := staff.WhyWaiting(ctx, s.d, d, timeText)
	return &deliveryDetails{deliveryRecordOf(d), waiting, recordsOf(attempts.Items, attemptRecordOf), attempts.More}, cmp.Or(errAttempts, errWaiting)
}

func (d *deliveryDetails) write(p *page) {
	p.gap()
	p.field("Delivery", d.ID)
	p.field("Tenant", tenantText(d.Tenant))
	p.field("Event", d.EventID)
	p.field("Type", d.EventType)
	p.field("Endpoint", d.EndpointID)
	p.field("Status", string(d.Status)+" since "+timeText(d.UpdatedAt))
	p.field("Due", timeText(d.DueAt))
	for _, reason := range d.Waiting {
		p.field("Waiting", reason)
	}
	p.field("Replays", strconv.Itoa(d.Replays))
	p.field("Last error", d.LastError)
	writeLog(p, d.Log, d.More)
}

func writeLog(p *page, log []attemptRecord, more bool) {
	switch {
	case len(log) == 0:
		p.heading("No attempt is logged.")
	case more:
		p.heading("The latest %d attempts, newest first:", len(log))
	default:
		p.heading("Attempts, newest first:")
	}
	writeAttempts(p, log)
}

type endpointDetails struct {
	endpointRecord
	Deliveries counts          `json:"deliveries"`
	Log        []attemptRecord `json:"attempt_log"`
	More       bool            `json:"more"`
}

func describeEndpoint(ctx context.Context, t *delivery.Tenant, e delivery.Endpoint) (*endpointDetails, error) {
	stats, errStats := t.EndpointStats(ctx, e.ID)
	attempts, errAttempts := t.Attempts(ctx, delivery.AttemptQuery{EndpointID: e.ID, Limit: shownEndpointAttempts})
	return &endpointDetails{endpointRecordOf(e), countsOf(stats), recordsOf(attempts.Items, attemptRecordOf), attempts.More}, cmp.Or(errStats, errAttempts)
}

func (e *endpointDetails) write(p *page) {
	p.gap()
	p.field("Endpoint", e.ID)
	p.field("Tenant", tenantText(e.Tenant))
	p.field("Origin", e.origin())
	p.field("Description", e.Description)
	p.field("Contract", e.Contract)
	p.field("Event types", cmp.Or(strings.Join(e.EventTypes, " "), "all"))
	for _, name := range slices.Sorted(maps.Keys(e.Filter)) {
		p.field("Filter", name+"="+strings.Join(e.Filter[name], ","))
	}
	p.field("State", e.state())
	p.field("Reason", e.DisabledReason)
	if e.Failures > 0 {
		p.field("Failures", strconv.Itoa(e.Failures)+" since "+timeText(e.FailingSince))
	}
	e.Deliveries.write(p)
	writeLog(p, e.Log, e.More)
}
