package engine

import (
	"time"

	"github.com/outhook/outhook/delivery/internal/endpoint"
	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/store"
)

// Job is a claimed delivery, with all that is needed to send it.
type Job struct {
	queue.Claim
	Endpoint *endpoint.Record
	// Event is nil if the store did not return it.
	Event *store.Event
	// ClaimedAt is on the store's clock.
	ClaimedAt time.Time
}
