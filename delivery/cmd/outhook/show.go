package main

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/outhook/outhook/delivery"
)

// How much of a record's history show prints, newest first.
const (
	shownDeliveries       = 1000
	shownAttempts         = 100
	shownEndpointAttempts = 5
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
	id := args[0]
	events, errEvents := withID(s, id, s.events(ctx, id, nil), eventTenant)
	deliveries, errDeliveries := withID(s, id, s.deliveries(ctx, id), deliveryTenant)
	endpoints, errEndpoints := withID(s, id, s.endpoints(ctx, id, ""), endpointTenant)
	if err = cmp.Or(errEvents, errDeliveries, errEndpoints); err == nil && len(events) > 0 {
		r.Event, err = describeEvent(ctx, s.d.Tenant(events[0].Tenant), id)
	}
	if err == nil && len(deliveries) > 0 {
		r.Delivery, err = describeDelivery(ctx, s.d.Tenant(deliveries[0].Tenant), deliveries[0])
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
}

func describeEvent(ctx context.Context, t *delivery.Tenant, id string) (*eventDetails, error) {
	event, errEvent := t.Event(ctx, id)
	deliveries, errDeliveries := t.Deliveries(ctx, delivery.DeliveryQuery{EventID: id, Limit: shownDeliveries})
	return &eventDetails{
		eventRecord: eventRecordOf(event), ContentType: cmp.Or(event.ContentType, "application/json"), Data: bodyOf(event.Data),
		Deliveries: recordsOf(deliveries.Items, deliveryRecordOf), More: deliveries.More,
	}, cmp.Or(errEvent, errDeliveries)
}

func (e *eventDetails) write(p *page) {
	p.gap()
	p.field("Event", e.ID)
	p.field("Tenant", tenantText(e.Tenant))
	p.field("Type", e.Type)
	p.field("Labels", e.labels())
	p.field("Ordering key", e.OrderingKey)
	p.field("Occurred", timeText(e.OccurredAt))
	p.field("Enqueued", timeText(e.EnqueuedAt))
	p.field("Data", e.ContentType)
	e.Data.write(p)
	if p.gap(); len(e.Deliveries) == 0 {
		p.line("It has no deliveries: no endpoint subscribed to it.")
		return
	}
	if writeDeliveries(p, e.Deliveries); e.More {
		p.heading("Only the first %d deliveries are shown.", shownDeliveries)
	}
}

type deliveryDetails struct {
	deliveryRecord
	Log  []attemptRecord `json:"attempt_log"`
	More bool            `json:"more"`
}

func describeDelivery(ctx context.Context, t *delivery.Tenant, d delivery.Delivery) (*deliveryDetails, error) {
	attempts, err := t.Attempts(ctx, delivery.AttemptQuery{DeliveryID: d.ID, Limit: shownAttempts})
	return &deliveryDetails{deliveryRecordOf(d), recordsOf(attempts.Items, attemptRecordOf), attempts.More}, err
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
