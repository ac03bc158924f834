package delivery

import (
	"time"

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
	// LastError says why the latest attempt failed, or why it is dead.
	LastError string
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
	// Status is the HTTP status, or 0 if there was no response.
	Status int
	// Error is empty if and only if the attempt succeeded.
	Error string
	// Response is the first 4 KiB of the body, which need not be text. Any of
	// the endpoint's secrets that it echoed are replaced.
	Response []byte
}

func deliveryOf(d *store.Delivery) Delivery {
	out := Delivery{
		ID: d.ID, EventID: d.EventID, EndpointID: d.EndpointID, Tenant: d.Tenant,
		EventType: d.EventType, OrderingKey: d.OrderingKey,
		Status: d.Status, Attempts: d.Attempts, LastStatus: d.LastStatus, LastError: d.LastError,
		CreatedAt: d.CreatedAt.UTC(), UpdatedAt: d.UpdatedAt.UTC(),
	}
	state := deliveryState(d)
	out.Replays, out.EarlierAttempts, out.ReplayedAt = state.Replays, state.EarlierAttempts, state.ReplayedAt
	if d.Status == StatusPending {
		out.NextRetryAt = d.DueAt.UTC()
	}
	return out
}

func attemptOf(a *store.Attempt) Attempt {
	return Attempt{
		DeliveryID: a.DeliveryID, EndpointID: a.EndpointID, Number: a.Number,
		StartedAt: a.StartedAt.UTC(), Duration: a.Duration, Status: a.Status, Error: a.Error, Response: a.Response,
	}
}
