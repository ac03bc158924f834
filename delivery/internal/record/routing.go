package record

import (
	"iter"
	"sync"

	"github.com/outhook/outhook/delivery/internal/match"
	"github.com/outhook/outhook/store"
)

// Routing may run on a store's one writer, where other tenants wait for it, so its
// answers are remembered.
const (
	// fewPatterns, and fewEndpoints, are matched faster than an answer is looked up.
	fewPatterns  = 16
	fewEndpoints = 8
	// maxCachedTypes is how many event types an endpoint, or a tenant, remembers its answer for.
	maxCachedTypes = 1024
	// maxCachedTenants is how many tenants' answers are remembered, and maxCachedPlaces
	// how many endpoints each tenant's may name in all.
	maxCachedTenants = 1024
	maxCachedPlaces  = 1 << 16
)

// Subscribes reports whether an endpoint that Read returned wants an event with this
// type and these labels. A damaged record wants all, so that its deliveries end as
// dead with a reason instead of never existing.
func (e *Endpoint) Subscribes(eventType string, labels []store.Label) bool {
	return e.subscription.wantsType(eventType) && e.subscription.filter.Matches(labels)
}

// subscription is an endpoint's event types and filter, made quick to ask.
type subscription struct {
	patterns []string
	filter   match.Filter

	// answers remembers which event types a long list of patterns matches.
	mu      sync.Mutex
	answers map[string]bool
}

func newSubscription(setup *Setup) *subscription {
	s := &subscription{patterns: setup.EventTypes, filter: match.NewFilter(setup.Filter)}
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
	if known {
		return matches
	}
	matches = match.Any(s.patterns, eventType)
	if len(s.answers) < maxCachedTypes {
		s.answers[eventType] = matches
	}
	return matches
}

// Subscribers yields the endpoints of r that want an event, with their records. For a
// tenant with many, it looks only at those that want the event's type.
func (es *Endpoints) Subscribers(event *store.Event, r *store.Routing) iter.Seq2[*store.Endpoint, *Endpoint] {
	return func(yield func(*store.Endpoint, *Endpoint) bool) {
		offer := func(place int) bool {
			e := &r.Endpoints[place]
			record := es.Read(e)
			return !record.Subscribes(event.Type, event.Labels) || yield(e, record)
		}
		if r.Version == 0 || len(r.Endpoints) <= fewEndpoints {
			for place := 0; place < len(r.Endpoints) && offer(place); {
				place++
			}
			return
		}
		for _, place := range es.placesFor(event, r) {
			if !offer(place) {
				return
			}
		}
	}
}

// routes remembers, for one version of a tenant's endpoints, the places of those that
// want each event type.
type routes struct {
	version int64

	mu     sync.Mutex
	byType map[string][]int
	places int
}

func (es *Endpoints) placesFor(event *store.Event, r *store.Routing) []int {
	known := es.cache.routesOf(event.Tenant, r.Version)
	known.mu.Lock()
	defer known.mu.Unlock()
	places, ok := known.byType[event.Type]
	if ok {
		return places
	}
	for i := range r.Endpoints {
		if es.Read(&r.Endpoints[i]).subscription.wantsType(event.Type) {
			places = append(places, i)
		}
	}
	if len(known.byType) < maxCachedTypes && known.places+len(places) <= maxCachedPlaces {
		known.byType[event.Type] = places
		known.places += len(places)
	}
	return places
}

func (c *cache) routesOf(tenant string, version int64) *routes {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.routes[tenant]; known != nil && known.version == version {
		return known
	}
	if c.routes == nil || len(c.routes) >= maxCachedTenants {
		c.routes = map[string]*routes{}
	}
	c.routes[tenant] = &routes{version: version, byType: map[string][]int{}}
	return c.routes[tenant]
}
