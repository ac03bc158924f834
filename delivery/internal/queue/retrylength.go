package queue

import (
	"time"

	"github.com/outhook/outhook/retrypolicy"
)

const (
	// longestRetries is far more than any policy is meant to wait, and keeps sums of
	// waits from overflowing.
	longestRetries = 100 * 365 * 24 * time.Hour
	// mostWaits is how many waits are added one by one. Later ones have stopped growing.
	mostWaits = 10_000
)

// RetryLength is how long a valid policy keeps retrying a delivery that always fails
// at once, without jitter.
func RetryLength(p retrypolicy.Policy) time.Duration {
	p.Jitter = retrypolicy.Jitter{}
	limit := longestRetries
	if p.Window > 0 {
		limit = min(limit, p.Window)
	}
	first := time.Unix(0, 0)
	var length, wait time.Duration
	for attempt := 1; attempt <= mostWaits; attempt++ {
		d := p.Decide(retrypolicy.Failure{Class: retrypolicy.Transient, Attempt: attempt, First: first}, first.Add(length), 0)
		if wait = d.Wait; !d.Retry || length >= limit {
			return min(length, limit)
		}
		length += wait
	}
	if more := time.Duration(p.MaxAttempts - 1 - mostWaits); p.MaxAttempts > 0 && more < (limit-length)/wait {
		return length + more*wait
	}
	return limit
}
