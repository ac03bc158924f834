package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/guard"
)

// This file has the records as they are printed. None has a field for a secret.

type endpointRecord struct {
	Tenant string `json:"tenant"`
	ID     string `json:"id"`
	// Origin is empty for a pull endpoint, and if the URL is encrypted with a key that was not given.
	Origin         string              `json:"origin,omitempty"`
	Description    string              `json:"description,omitempty"`
	Contract       string              `json:"contract,omitempty"`
	EventTypes     []string            `json:"event_types,omitempty"`
	Filter         map[string][]string `json:"filter,omitempty"`
	Pull           bool                `json:"pull,omitempty"`
	Active         bool                `json:"active"`
	Blocked        bool                `json:"blocked"`
	DisabledCause  delivery.Cause      `json:"disabled_cause,omitempty"`
	DisabledReason string              `json:"disabled_reason,omitempty"`
	Paused         bool                `json:"paused"`
	Unverified     bool                `json:"unverified"`
	Failures       int                 `json:"consecutive_failures"`
	FailingSince   time.Time           `json:"failing_since,omitzero"`
	CreatedAt      time.Time           `json:"created_at"`
}

func endpointRecordOf(e delivery.Endpoint) endpointRecord {
	r := endpointRecord{
		Tenant: e.Tenant, ID: e.ID, Description: e.Description, Contract: e.Contract, EventTypes: e.EventTypes, Filter: e.Filter,
		Active: e.Active, DisabledReason: e.DisabledReason, Paused: e.Paused, Unverified: e.Unverified,
		Failures: e.ConsecutiveFailures, FailingSince: e.FailingSince, CreatedAt: e.CreatedAt,
		Pull: e.Pull, Blocked: e.Blocked, DisabledCause: e.DisabledCause,
	}
	if e.URL != "" {
		r.Origin = guard.PublicPart(e.URL)
	}
	return r
}

func (e endpointRecord) origin() string {
	if e.Pull {
		return "(pull)"
	}
	return cmp.Or(e.Origin, "(encrypted)")
}

func (e endpointRecord) state() string {
	var states []string
	for state, holds := range map[string]bool{
		"blocked": e.Blocked, "disabled": !e.Active && !e.Blocked, "failing": e.Active && e.Failures > 0, "paused": e.Paused, "unverified": e.Unverified,
	} {
		if holds {
			states = append(states, state)
		}
	}
	slices.Sort(states)
	return cmp.Or(strings.Join(states, ", "), "active")
}

func writeEndpoints(p *page, endpoints []endpointRecord) {
	p.row("TENANT", "ENDPOINT", "ORIGIN", "STATE", "FAILURES", "SINCE", "REASON")
	for _, e := range endpoints {
		p.row(tenantText(e.Tenant), e.ID, e.origin(), e.state(), strconv.Itoa(e.Failures), cmp.Or(timeText(e.FailingSince), "-"), e.DisabledReason)
	}
}

type eventRecord struct {
	Tenant         string            `json:"tenant"`
	ID             string            `json:"id"`
	Type           string            `json:"type"`
	Labels         map[string]string `json:"labels,omitempty"`
	OrderingKey    string            `json:"ordering_key,omitempty"`
	IdempotencyKey string            `json:"idempotency_key,omitempty"`
	OccurredAt     time.Time         `json:"occurred_at"`
	EnqueuedAt     time.Time         `json:"enqueued_at"`
	// Outcome counts its deliveries by status. It is empty if no endpoint wanted it.
	Outcome map[delivery.Status]int `json:"outcome"`
}

func eventRecordOf(e delivery.StoredEvent, outcome map[delivery.Status]int) eventRecord {
	return eventRecord{e.Tenant, e.ID, e.Type, e.Labels, e.OrderingKey, e.IdempotencyKey, e.OccurredAt, e.EnqueuedAt, outcome}
}

func (e eventRecord) outcome() string {
	var parts []string
	for _, status := range slices.Sorted(maps.Keys(e.Outcome)) {
		parts = append(parts, fmt.Sprint(e.Outcome[status], " ", status))
	}
	return cmp.Or(strings.Join(parts, ", "), "no endpoint wanted it")
}

func (e eventRecord) labels() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(e.Labels)) {
		for value := range strings.FieldsSeq(e.Labels[name]) {
			pairs = append(pairs, name+"="+value)
		}
	}
	return strings.Join(pairs, " ")
}

func writeEvents(p *page, events []eventRecord) {
	p.row("TENANT", "EVENT", "TYPE", "ENQUEUED", "OUTCOME", "LABELS")
	for _, e := range events {
		p.row(tenantText(e.Tenant), e.ID, e.Type, timeText(e.EnqueuedAt), e.outcome(), e.labels())
	}
}

type deliveryRecord struct {
	Tenant     string          `json:"tenant"`
	ID         string          `json:"id"`
	EventID    string          `json:"event_id"`
	EventType  string          `json:"event_type"`
	EndpointID string          `json:"endpoint_id"`
	Status     delivery.Status `json:"status"`
	Attempts   int             `json:"attempts"`
	Replays    int             `json:"replays"`
	LastStatus int             `json:"last_status,omitempty"`
	LastError  string          `json:"last_error,omitempty"`
	LastCause  delivery.Cause  `json:"last_cause,omitempty"`
	DueAt      time.Time       `json:"due_at,omitzero"`
	UpdatedAt  time.Time       `json:"updated_at"`
}

func deliveryRecordOf(d delivery.Delivery) deliveryRecord {
	return deliveryRecord{
		Tenant: d.Tenant, ID: d.ID, EventID: d.EventID, EventType: d.EventType, EndpointID: d.EndpointID, Status: d.Status,
		Attempts: d.Attempts, Replays: d.Replays, LastStatus: d.LastStatus, LastError: d.LastError, LastCause: d.LastCause,
		DueAt: d.NextRetryAt, UpdatedAt: d.UpdatedAt,
	}
}

func writeDeliveries(p *page, deliveries []deliveryRecord) {
	p.row("TENANT", "DELIVERY", "ENDPOINT", "STATUS", "ATTEMPTS", "LAST ERROR")
	for _, d := range deliveries {
		p.row(tenantText(d.Tenant), d.ID, d.EndpointID, string(d.Status), strconv.Itoa(d.Attempts), d.LastError)
	}
}

type attemptRecord struct {
	DeliveryID string    `json:"delivery_id"`
	Number     int       `json:"number"`
	StartedAt  time.Time `json:"started_at"`
	Seconds    float64   `json:"duration_seconds"`
	Status     int       `json:"status,omitempty"`
	Error      string    `json:"error,omitempty"`
	Response   body      `json:"response,omitzero"`
}

func attemptRecordOf(a delivery.Attempt) attemptRecord {
	return attemptRecord{a.DeliveryID, a.Number, a.StartedAt, a.Duration.Seconds(), a.Status, a.Error, bodyOf(a.Response)}
}

func writeAttempts(p *page, attempts []attemptRecord) {
	for _, a := range attempts {
		success := "pulled and acknowledged"
		if a.Status != 0 {
			success = fmt.Sprint("succeeded with ", a.Status)
		}
		p.line("%s  %s, attempt %d, %.3f s: %s", timeText(a.StartedAt), a.DeliveryID, a.Number, a.Seconds, cmp.Or(a.Error, success))
		a.Response.write(p)
	}
}

// A body is some bytes, in the one of its fields that suits them.
type body struct {
	Text   string `json:"text,omitempty"`
	Base64 []byte `json:"base64,omitempty"`
}

func bodyOf(data []byte) body {
	if utf8.Valid(data) {
		return body{Text: string(data)}
	}
	return body{Base64: data}
}

func (b body) write(p *page) {
	if p.block(b.Text); b.Base64 != nil {
		p.line("  (%s that are not UTF-8; --json gives them)", counted(len(b.Base64), "byte", "bytes"))
	}
}

// recordsOf never returns nil, so that JSON has an empty list.
func recordsOf[T, R any](items []T, record func(T) R) []R {
	records := make([]R, len(items))
	for i, item := range items {
		records[i] = record(item)
	}
	return records
}
