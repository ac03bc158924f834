package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery"
)

// workload defines numbered events, so that every process knows what each holds.
//
// Events are dealt in turn to lanes. A lane belongs to one tenant and enqueues
// one event at a time, so its ordering keys have a known order.
type workload struct {
	Seed   uint64
	Events int
	Lanes  int
	// Tenants divides Lanes. Each has FanOut endpoints, named "0", "1" and so on.
	Tenants, FanOut int
	// RateLimit applies to the endpoints of tenant 0.
	RateLimit float64

	Attempts       int
	Timeout, Lease time.Duration
	// StoreErrors is the share of a node's writes that fail.
	StoreErrors float64
	// Inbox, if set, is the URL to which nodes post their notices.
	Inbox string
	// PullEvery, if set, gives one in so many tenants a pull endpoint as well.
	PullEvery int
	// Edits has the nodes edit an endpoint before some of the events.
	Edits bool
	// Transactions, if set, is the source of a [sql.DB] in whose transactions the nodes enqueue.
	Transactions string
}

type payload struct {
	N       int    `json:"n"`
	Padding string `json:"padding"`
}

func tenantName(tenant int) string { return "tenant-" + strconv.Itoa(tenant) }

func (w *workload) tenant(n int) int { return n % w.Tenants }

// pullEndpoint is the id of a tenant's pull endpoint.
const pullEndpoint = "pull"

func (w *workload) pulls(tenant int) bool { return w.PullEvery > 0 && tenant%w.PullEvery == 0 }

// edits reports whether endpoint "0" gets n as its description before event n is enqueued.
// Only one lane of each tenant edits, so the edits have a known order.
func (w *workload) edits(n int) bool { return w.Edits && n%w.Lanes < w.Tenants && n/w.Lanes%8 == 1 }

func editor(n int) string { return "editor-" + strconv.Itoa(n) }

// limit is the cap on requests in flight to each of a tenant's endpoints.
func (*workload) limit(tenant int) int { return []int{4, 16, 8, 16}[tenant%4] }

// key gives half of the events an ordering key, in runs that queue up.
func (w *workload) key(n int) string {
	place := n / w.Lanes
	if place%8 >= 4 {
		return ""
	}
	return fmt.Sprintf("%d-%d", n%w.Lanes, place/8%8)
}

func (w *workload) data(n int) json.RawMessage {
	return fmt.Appendf(nil, `{"n":%d, "padding":"<ñ>%s"}`, n, strings.Repeat("x", w.random(n, 0).IntN(400)))
}

func (w *workload) event(n int) delivery.Event {
	return delivery.Event{
		Tenant: tenantName(w.tenant(n)), Type: "order.placed", Data: w.data(n),
		IdempotencyKey: strconv.Itoa(n), OrderingKey: w.key(n),
	}
}

// random returns numbers that depend only on the seed, an event and a purpose.
func (w *workload) random(n, purpose int) *rand.Rand {
	return rand.New(rand.NewPCG(w.Seed, uint64(n)<<16|uint64(purpose)))
}

func (w *workload) config() delivery.Config {
	cfg := onLoopback(delivery.Config{
		Lease: w.Lease, PollInterval: 50 * time.Millisecond, Retention: delivery.KeepForever,
		Contracts: map[string]delivery.Contract{strict: strictContract(w.Timeout)},
		Contract: delivery.Contract{
			Retry: quickRetries(w.Attempts), Timeout: w.Timeout,
			Disable: delivery.DisableRule{Never: true},
			Probe:   delivery.ProbeRule{MinPause: time.Millisecond, MaxPause: 4 * time.Millisecond},
		},
	})
	if w.Inbox != "" {
		cfg.Notify = postTo(w.Inbox)
	}
	return cfg
}

// A variant is how one node's settings differ from the others'.
type variant string

const (
	withoutNotify   variant = "without Notify"
	withoutContract variant = "without a contract"
	shortRetention  variant = "with a short retention"
)

func (v variant) apply(cfg *delivery.Config) {
	switch v {
	case withoutNotify:
		cfg.Notify = nil
	case withoutContract:
		cfg.Contracts = nil
	case shortRetention:
		cfg.Retention = time.Minute
	}
}
