package endpoint

import (
	"sync"

	"github.com/outhook/outhook/delivery/internal/match"
)

const (
	// fewPatterns are matched faster than an answer is looked up.
	fewPatterns = 16
	// maxCachedTypes is how many event types a record remembers its answer for.
	maxCachedTypes = 1024
)

// Subscribes reports whether the endpoint wants events of a type. A damaged
// record wants all, so that its deliveries end as dead with a reason instead of
// never existing.
func (r *Record) Subscribes(eventType string) bool {
	if r.matches == nil {
		return match.Any(r.State.EventTypes, eventType)
	}
	return r.matches.any(r.State.EventTypes, eventType)
}

// matchCache remembers which event types a long list of patterns matches.
// Routing may run on a store's one writer, where other tenants wait for it.
type matchCache struct {
	mu      sync.Mutex
	answers map[string]bool
}

func newMatchCache(patterns []string) *matchCache {
	if len(patterns) <= fewPatterns {
		return nil
	}
	return &matchCache{answers: map[string]bool{}}
}

func (c *matchCache) any(patterns []string, eventType string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	matches, known := c.answers[eventType]
	if !known {
		if matches = match.Any(patterns, eventType); len(c.answers) < maxCachedTypes {
			c.answers[eventType] = matches
		}
	}
	return matches
}
