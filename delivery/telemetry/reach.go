package telemetry

import (
	"sync"
	"time"
)

const (
	// reachWindow is how long an attempt keeps its tenant among the active ones.
	reachWindow = 5 * time.Minute
	// maxReachTenants bounds the memory. Beyond it, the counts are those of a sample.
	maxReachTenants = 10_000
)

// reach remembers which tenants this node has tried lately, and which of them
// answered. Each tenant counts once however much it is sent, so one customer's
// outage cannot look like a fault in the node's own network.
type reach struct {
	mu      sync.Mutex
	tenants map[string]contact
}

type contact struct{ attempted, answered time.Time }

func (r *reach) record(now time.Time, tenant string, answered bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c, known := r.tenants[tenant]
	if !known && len(r.tenants) >= maxReachTenants {
		return
	}
	if c.attempted = now; answered {
		c.answered = now
	}
	r.tenants[tenant] = c
}

// count forgets the tenants that are no longer active, and counts the others.
func (r *reach) count(now time.Time) (reachable, unreachable int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	from := now.Add(-reachWindow)
	for tenant, c := range r.tenants {
		switch {
		case c.answered.After(from):
			reachable++
		case c.attempted.After(from):
			unreachable++
		default:
			delete(r.tenants, tenant)
		}
	}
	return reachable, unreachable
}
