package endpoint

import (
	"sync"

	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/delivery/internal/match"
)

const (
	// fewPatterns are matched faster than an answer is looked up.
	fewPatterns = 16
	// maxCachedTypes is how many event types a record remembers its answer for.
	maxCachedTypes = 1024
)

// Subscribes reports whether the endpoint wants an event with this type and these
// labels. A damaged record wants all, so that its deliveries end as dead with a
// reason instead of never existing.
func (r *Record) Subscribes(eventType string, labels map[string]string) bool {
	s := r.subscription
	if s == nil {
		s = newSubscription(&r.State)
	}
	return s.wantsType(eventType) && s.filter.Matches(labels)
}

// subscription is an endpoint's event types and filter, made quick to ask. Routing
// may run on a store's one writer, where other tenants wait for it.
type subscription struct {
	patterns []string
	filter   match.Filter

	// answers remembers which event types a long list of patterns matches.
	mu      sync.Mutex
	answers map[string]bool
}

func newSubscription(state *extra.Endpoint) *subscription {
	s := &subscription{patterns: state.EventTypes, filter: match.NewFilter(state.Filter)}
	if len(s.patterns) > fewPatterns {
		s.answers = map[string]bool{}
	}
	return s
}

func (s *subscription) wantsType(eventType string) bool {
	if s.answers == nil {
		return match.Any(s.patterns, eventType)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	matches, known := s.answers[eventType]
	if !known {
		if matches = match.Any(s.patterns, eventType); len(s.answers) < maxCachedTypes {
			s.answers[eventType] = matches
		}
	}
	return matches
}
