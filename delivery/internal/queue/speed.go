package queue

import "time"

// Speed says how long an endpoint's next request is expected to hold a worker.
// It goes by time alone: a receiver that fails at once costs nobody anything.
type Speed int

// The speeds.
const (
	// Unproven endpoints have not been tried lately, or have just been slow.
	Unproven Speed = iota
	// Quick endpoints have just answered quickly.
	Quick
	// Slow endpoints keep their requests waiting.
	Slow

	speeds = iota
)

const (
	// SlowAfter is how long a request takes to count as slow.
	SlowAfter = time.Second
	// verySlow is how long one attempt takes to count as two slow ones.
	verySlow = 4 * time.Second
	// probation is how many quick attempts make up for a slow one.
	probation = 3
	// An endpoint stays Quick or Slow for this long after its last attempt.
	quickFor = 10 * time.Second
	slowFor  = 2 * time.Hour
)

// History is what one node has seen of an endpoint's latest attempts.
type History struct {
	last time.Time
	// strikes counts the slow attempts since the last quick one, and owed the
	// quick ones that are still needed to make up for them.
	strikes, owed int
	// waiting reports that a request has turned slow, and none has ended since.
	waiting bool
}

// Overdue notes that a request in flight has taken SlowAfter.
func (h *History) Overdue(now time.Time) { h.last, h.waiting = now, true }

// Record notes an attempt that has just ended.
func (h *History) Record(now time.Time, took time.Duration) {
	h.last, h.waiting = now, false
	switch {
	case took >= verySlow:
		h.strikes, h.owed = h.strikes+2, probation
	case took >= SlowAfter:
		h.strikes, h.owed = h.strikes+1, probation
	default:
		h.strikes, h.owed = 0, max(h.owed-1, 0)
	}
}

// Speed judges the endpoint. One late answer does not make it Slow, and one quick
// answer ends that, so a healthy receiver is not kept waiting behind an outage.
func (h *History) Speed(now time.Time) Speed {
	switch age := now.Sub(h.last); {
	case (h.waiting || h.strikes >= 2) && age < slowFor:
		return Slow
	case h.owed == 0 && age < quickFor:
		return Quick
	}
	return Unproven
}

// Stale reports that the history says no more than an empty one.
func (h *History) Stale(now time.Time) bool {
	age := now.Sub(h.last)
	return age >= slowFor || (h.owed == 0 && !h.waiting && age >= quickFor)
}
