package extra

import "time"

// Delivery is what a delivery was enqueued with, and its spent budget.
type Delivery struct {
	Generation int64 `json:"life,omitzero"`
	// Contract names the envelope.
	Contract string `json:"contract,omitzero"`
	// Callback is a URL, sealed with the endpoint's CallbackKey.
	Callback []byte    `json:"callback,omitzero"`
	SendAt   time.Time `json:"send_at,omitzero"`
	// Bytes is the size of the event's payload, if that is large.
	Bytes int `json:"bytes,omitzero"`
	// Requires names the features that a node must have to send it.
	Requires []string `json:"requires,omitzero"`

	// EarlierAttempts were made before the latest of its Replays, at ReplayedAt.
	Replays         int       `json:"replays,omitzero"`
	ReplayedAt      time.Time `json:"replayed_at,omitzero"`
	EarlierAttempts int       `json:"earlier_attempts,omitzero"`
	Calls           Calls     `json:"calls,omitzero"`

	Permanent    int       `json:"permanent,omitzero"`
	FirstAttempt time.Time `json:"first_attempt,omitzero"`
}
