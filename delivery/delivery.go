package delivery

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery/internal/inputcode"
	"github.com/outhook/outhook/delivery/internal/match"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/store"
)

// Status is where a delivery stands.
type Status = store.Status

// The statuses of a delivery. The last three are finished.
const (
	StatusPending   = store.StatusPending
	StatusInFlight  = store.StatusInFlight
	StatusSucceeded = store.StatusSucceeded
	StatusDead      = store.StatusDead
	StatusCancelled = store.StatusCancelled
)

// Cause is the kind of a failure, for a page or a program that should not have to read its
// English text.
type Cause = store.Cause

// Why an attempt failed. Package store describes each.
const (
	CauseStatus      = store.CauseStatus
	CauseToken       = store.CauseToken
	CauseChallenge   = store.CauseChallenge
	CauseAddress     = store.CauseAddress
	CauseLookup      = store.CauseLookup
	CauseTimeout     = store.CauseTimeout
	CauseRefused     = store.CauseRefused
	CauseTLS         = store.CauseTLS
	CauseClosed      = store.CauseClosed
	CauseUnreachable = store.CauseUnreachable
	CauseSender      = store.CauseSender
	CauseInterrupted = store.CauseInterrupted
	CauseOther       = store.CauseOther
)

// Why a delivery ended without an attempt.
const (
	CauseDeleted   = store.CauseDeleted
	CauseDisabled  = store.CauseDisabled
	CauseSuspended = store.CauseSuspended
	CauseExpired   = store.CauseExpired
	CauseSkipped   = store.CauseSkipped
)

// Why an endpoint is disabled, besides [CauseStatus].
const (
	CauseFailures = store.CauseFailures
	CauseOwner    = store.CauseOwner
	CauseBlocked  = store.CauseBlocked
)

// Delivery is one event on its way to one endpoint.
type Delivery struct {
	ID, EventID, EndpointID string
	Tenant                  string
	EventType               string
	OrderingKey             string
	Status                  Status
	// Attempts is how many have started since it was enqueued or replayed.
	Attempts int
	// Replays counts the times that it was replayed or recovered, the latest at
	// ReplayedAt. EarlierAttempts were made before that, and are still in its log.
	Replays, EarlierAttempts int
	ReplayedAt               time.Time
	// LastStatus is the latest HTTP status, or 0 if there was no response.
	LastStatus int
	// LastError says why the latest attempt failed, or why it ended or waits without one.
	// LastCause is the kind of that reason.
	LastError string
	LastCause Cause
	// NextRetryAt is when a pending delivery is due, and otherwise zero. Its
	// ordering key or its endpoint's state may hold it longer.
	NextRetryAt time.Time
	// CreatedAt is when it was enqueued, and UpdatedAt when Status was set.
	CreatedAt, UpdatedAt time.Time
}

// Attempt is one line of a delivery's log.
type Attempt struct {
	DeliveryID, EndpointID string
	// Number counts from 1, and starts again on a replay.
	Number    int
	StartedAt time.Time
	Duration  time.Duration
	// Status is the HTTP status, or 0 if there was no response, as for a pull endpoint.
	Status int
	// Error and Cause are empty if and only if the attempt succeeded.
	Error string
	Cause Cause
	// Response is the first 4 KiB of the body, which need not be text. Any of
	// the endpoint's secrets that it echoed are replaced.
	// ResponseCut reports that there was more.
	Response    []byte
	ResponseCut bool
	// BodyChanged reports that the request's body differed from that of the attempt before,
	// as it does when a deploy changes an envelope.
	BodyChanged bool
}

func deliveryOf(d *store.Delivery) Delivery {
	out := Delivery{
		ID: d.ID, EventID: d.EventID, EndpointID: d.EndpointID, Tenant: d.Tenant,
		EventType: d.EventType, OrderingKey: record.OrderingKey(d.OrderingKey),
		Status: d.Status, Attempts: d.Attempts, LastStatus: d.LastStatus, LastError: d.LastError, LastCause: d.LastCause,
		CreatedAt: d.CreatedAt.UTC(), UpdatedAt: d.UpdatedAt.UTC(),
	}
	state := record.DeliveryOf(d)
	out.Replays, out.EarlierAttempts, out.ReplayedAt = state.Replays, state.EarlierAttempts, state.ReplayedAt
	if d.Status == StatusPending {
		out.NextRetryAt = d.DueAt.UTC()
	}
	return out
}

func attemptOf(a *store.Attempt) Attempt {
	return Attempt{
		DeliveryID: a.DeliveryID, EndpointID: a.EndpointID, Number: a.Number,
		StartedAt: a.StartedAt.UTC(), Duration: a.Duration, Status: a.Status, Error: a.Error, Cause: a.Cause,
		Response: a.Response[:min(len(a.Response), maxResponseBytes)], ResponseCut: len(a.Response) > maxResponseBytes, BodyChanged: a.BodyChanged,
	}
}

// DeliveryQuery selects deliveries. Zero fields do not filter.
type DeliveryQuery struct {
	EndpointID, EventID string
	Status              Status
	// EventType is a type, or a pattern as in [EndpointSpec.EventTypes], and UpdatedSince is
	// the earliest UpdatedAt. No index serves them: a page looks through 10,000 deliveries
	// at most, and so may be short or empty while More is set.
	EventType    string
	UpdatedSince time.Time
	// Since is the earliest time of enqueueing.
	Since time.Time
	// OldestFirst reverses the order.
	OldestFirst bool
	// After is the Next of the previous page.
	After string
	// Limit is 100 by default, and at most 1,000.
	Limit int
}

// Deliveries lists the tenant's deliveries, newest first.
func (t *Tenant) Deliveries(ctx context.Context, q DeliveryQuery) (Page[Delivery], error) {
	endpointID, errEndpoint := t.filter("endpoint", q.EndpointID)
	eventID, errEvent := t.filter("event", q.EventID)
	status, errStatus := cleanStatus(q.Status)
	since, errSince := cleanTime("Since", q.Since)
	if err := cmp.Or(errEndpoint, errEvent, errStatus, errSince); err != nil {
		return Page[Delivery]{}, err
	}
	l, paging := listingOf(ordered("deliveries", q.OldestFirst), t), PageQuery{After: q.After, Limit: q.Limit}
	sq := store.DeliveryQuery{Tenant: t.id, EndpointID: endpointID, EventID: eventID, Status: status, Since: since, Descending: !q.OldestFirst}
	pattern := strings.TrimSpace(q.EventType)
	if pattern == "" && q.UpdatedSince.IsZero() {
		return t.d.listDeliveries(ctx, l, sq, paging)
	}
	pattern = cmp.Or(pattern, "*")
	if err := checkWord("EventType", pattern); err != nil {
		return Page[Delivery]{}, err
	}
	return t.d.filterDeliveries(ctx, l, sq, paging, func(d *store.Delivery) bool {
		return match.Pattern(pattern, d.EventType) && !d.UpdatedAt.Before(q.UpdatedSince)
	})
}

// DeadDeliveries lists, for operators, the dead deliveries of all tenants,
// newest first.
func (d *Dispatcher) DeadDeliveries(ctx context.Context, q PageQuery) (Page[Delivery], error) {
	return d.listDeliveries(ctx, listingOf("dead", nil), store.DeliveryQuery{AllTenants: true, Status: StatusDead, Descending: true}, q)
}

func (d *Dispatcher) listDeliveries(ctx context.Context, l listing, sq store.DeliveryQuery, q PageQuery) (Page[Delivery], error) {
	return listBySeq(l, q, deliveryOf, func(d *store.Delivery) int64 { return d.Seq }, func(after int64, limit int) ([]store.Delivery, error) {
		sq.After, sq.Limit = after, limit
		return d.store.Deliveries(ctx, sq)
	})
}

// Delivery returns one delivery.
func (t *Tenant) Delivery(ctx context.Context, id string) (Delivery, error) {
	d, err := t.storedDelivery(ctx, id)
	if err != nil {
		return Delivery{}, err
	}
	return deliveryOf(d), nil
}

// DeliveryBody returns the body that a delivery sends, and its content type. Bodies are not
// stored: it is made again, by the envelope of the contract that the delivery was queued
// under, which this node must have. If that no longer gives the body that was last sent, the
// error is [ErrBodyChanged].
func (t *Tenant) DeliveryBody(ctx context.Context, deliveryID string) (body []byte, contentType string, err error) {
	d, err := t.storedDelivery(ctx, deliveryID)
	if err != nil {
		return nil, "", err
	}
	event, err := t.storedEvent(ctx, d.EventID)
	if err != nil {
		return nil, "", err
	}
	body, contentType, err = t.d.contracts.body(record.DeliveryOf(d).Contract, event, messageOf(event, d.EndpointID, d.ID))
	if err == nil && d.BodySum != 0 && d.BodySum != bodySum(body) {
		err = fmt.Errorf("delivery %q: %w", d.ID, ErrBodyChanged)
	}
	if err != nil {
		return nil, "", err
	}
	return body, contentType, nil
}

func (t *Tenant) storedDelivery(ctx context.Context, id string) (*store.Delivery, error) {
	id, err := t.lookup("delivery", id)
	if err != nil {
		return nil, err
	}
	found, err := t.d.store.Deliveries(ctx, store.DeliveryQuery{Tenant: t.id, ID: id, Limit: 1})
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, notFound("delivery", id)
	}
	return &found[0], nil
}

// AttemptQuery selects the attempts of one delivery or of one endpoint.
type AttemptQuery struct {
	DeliveryID, EndpointID string
	// OldestFirst reverses the order.
	OldestFirst bool
	// After is the Next of the previous page.
	After string
	// Limit is 100 by default, and at most 1,000.
	Limit int
}

// Attempts lists logged attempts, newest first. A DeliveryID that the tenant
// does not have gives [ErrNotFound].
func (t *Tenant) Attempts(ctx context.Context, q AttemptQuery) (Page[Attempt], error) {
	deliveryID, errDelivery := t.filter("delivery", q.DeliveryID)
	endpointID, errEndpoint := t.filter("endpoint", q.EndpointID)
	if err := cmp.Or(errDelivery, errEndpoint); err != nil {
		return Page[Attempt]{}, err
	}
	if deliveryID == "" && endpointID == "" {
		return Page[Attempt]{}, refuse("DeliveryID", inputcode.Empty, "give it or an EndpointID")
	}
	l, paging := listingOf(ordered("attempts", q.OldestFirst), t), PageQuery{After: q.After, Limit: q.Limit}
	return listBySeq(l, paging, attemptOf, func(a *store.Attempt) int64 { return a.Seq }, func(after int64, limit int) ([]store.Attempt, error) {
		attempts, err := t.d.store.Attempts(ctx, store.AttemptQuery{
			Tenant: t.id, DeliveryID: deliveryID, EndpointID: endpointID, Descending: !q.OldestFirst, After: after, Limit: limit,
		})
		if err == nil && len(attempts) == 0 && deliveryID != "" {
			_, err = t.storedDelivery(ctx, deliveryID)
		}
		return attempts, err
	})
}

func cleanStatus(s Status) (Status, error) {
	s = Status(strings.ToLower(strings.TrimSpace(string(s))))
	if s != "" && s != StatusPending && s != StatusInFlight && !s.Finished() {
		return "", refuseValue("Status", inputcode.UnknownStatus, string(s), fmt.Sprintf("%.64q is none of pending, in_flight, succeeded, dead and cancelled", s))
	}
	return s, nil
}

// filterDeliveries lists those of the deliveries that sq selects which also match.
func (d *Dispatcher) filterDeliveries(ctx context.Context, l listing, sq store.DeliveryQuery, q PageQuery, matches func(*store.Delivery) bool) (Page[Delivery], error) {
	limit, errLimit := cleanLimit(q.Limit)
	var errCursor error
	sq.After, _, errCursor = l.numberPosition(q.After)
	if err := cmp.Or(errLimit, errCursor); err != nil {
		return Page[Delivery]{}, err
	}
	return filteredListing[store.Delivery, Delivery]{
		load: func(last *store.Delivery, limit int) ([]store.Delivery, error) {
			sq.Limit = limit
			if last != nil {
				sq.After = last.Seq
			}
			return d.store.Deliveries(ctx, sq)
		},
		matches: func(d *store.Delivery) (bool, error) { return matches(d), nil },
		item:    deliveryOf,
		cursor:  func(d *store.Delivery) string { return l.numberCursor(d.Seq, 0) },
	}.page(q.After, limit)
}
