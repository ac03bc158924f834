package engine

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/store"
)

// Hooks hear of what was saved, one call at a time. Any may be nil. None panics.
type Hooks struct {
	OnAttempt  func(context.Context, *store.Attempt, *store.Delivery)
	OnDead     func(context.Context, *store.Delivery)
	OnDisabled func(context.Context, *store.Endpoint)
}

// seeDeliveries reports whether any hook is shown a delivery.
func (h *Hooks) seeDeliveries() bool { return h.OnAttempt != nil || h.OnDead != nil }

// hookQueue calls the hooks and writes the log, on a goroutine of its own. Each
// endpoint's calls keep their order, and endpoints take turns of equal time, so
// calls that are slow for one endpoint slow that one down and no other.
type hookQueue struct {
	ctx context.Context
	cfg *Config

	mu      sync.Mutex
	waiting map[store.Key][]func()
	turns   []store.Key
	total   int
	closing bool

	// added and caughtUp have a signal when calls were added, or made.
	added, caughtUp chan struct{}
	closed          chan struct{}
}

func newHookQueue(ctx context.Context, cfg *Config) *hookQueue {
	q := &hookQueue{
		ctx: ctx, cfg: cfg, waiting: map[store.Key][]func(){},
		added: make(chan struct{}, 1), caughtUp: make(chan struct{}, 1), closed: make(chan struct{}),
	}
	go q.run()
	return q
}

// add queues the calls for a saved visit, and reports whether there were any.
func (q *hookQueue) add(key store.Key, v *queue.Visit) bool {
	calls := append(q.logCalls(key, v), q.hookCalls(v)...)
	if len(calls) == 0 {
		return false
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if _, queued := q.waiting[key]; !queued {
		q.turns = append(q.turns, key)
	}
	q.waiting[key] = append(q.waiting[key], calls...)
	q.total += len(calls)
	signal(q.added)
	return true
}

func (q *hookQueue) hookCalls(v *queue.Visit) (calls []func()) {
	hooks := &q.cfg.Hooks
	for i := 0; hooks.OnAttempt != nil && i < len(v.Logged); i++ {
		logged := v.Logged[i]
		calls = append(calls, func() { hooks.OnAttempt(q.ctx, logged.Attempt, logged.Delivery) })
	}
	for i := 0; hooks.OnDead != nil && i < len(v.Dead); i++ {
		dead := &v.Dead[i]
		calls = append(calls, func() { hooks.OnDead(q.ctx, dead) })
	}
	if hooks.OnDisabled != nil && v.Disabled {
		disabled := v.Endpoint()
		calls = append(calls, func() { hooks.OnDisabled(q.ctx, &disabled) })
	}
	return calls
}

func (q *hookQueue) logCalls(key store.Key, v *queue.Visit) (calls []func()) {
	log := func(level slog.Level, message string, attrs ...slog.Attr) {
		attrs = append([]slog.Attr{slog.String("tenant", key.Tenant), slog.String("endpoint", key.ID)}, attrs...)
		calls = append(calls, func() { q.cfg.Logger.LogAttrs(q.ctx, level, message, attrs...) })
	}
	if len(v.Logged) > 0 && q.cfg.Logger.Enabled(q.ctx, slog.LevelDebug) {
		for _, logged := range v.Logged {
			a := logged.Attempt
			log(slog.LevelDebug, "outhook: attempt", slog.String("delivery", a.DeliveryID), slog.Int("attempt", a.Number),
				slog.Int("status", a.Status), slog.Duration("duration", a.Duration), slog.String("error", a.Error))
		}
	}
	// One line a visit, since a disabled endpoint's whole queue may be dying.
	if len(v.Dead) > 0 {
		log(slog.LevelWarn, "outhook: deliveries are dead", slog.Int("count", len(v.Dead)),
			slog.String("first", v.Dead[0].ID), slog.String("reason", v.Dead[0].LastError))
	}
	if v.Disabled {
		log(slog.LevelWarn, "outhook: endpoint disabled", slog.String("reason", v.Endpoint().DisabledReason))
	}
	for _, notice := range v.Dropped {
		log(slog.LevelWarn, "outhook: dropped the oldest notice, as too many are waiting",
			slog.String("kind", notice.Kind), slog.Time("recorded", notice.At))
	}
	return calls
}

// behind reports whether an endpoint should claim no more for now.
func (q *hookQueue) behind(key store.Key) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	waiting := len(q.waiting[key])
	return waiting >= maxEndpointBacklog || (waiting > 0 && q.total >= maxBacklog)
}

func (q *hookQueue) run() {
	defer close(q.closed)
	for {
		key, calls, closing := q.nextTurn()
		if calls == nil && closing {
			return
		}
		if calls == nil {
			<-q.added
			continue
		}
		made := 0
		for began := time.Now(); made < len(calls) && time.Since(began) < hookTurn; made++ {
			calls[made]()
		}
		q.endTurn(key, made)
	}
}

func (q *hookQueue) nextTurn() (key store.Key, calls []func(), closing bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.turns) > 0 {
		key, q.turns = q.turns[0], q.turns[1:]
		calls = q.waiting[key]
	}
	return key, calls, q.closing
}

func (q *hookQueue) endTurn(key store.Key, made int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	calls := q.waiting[key]
	if len(calls) >= maxEndpointBacklog || q.total >= maxBacklog {
		signal(q.caughtUp)
	}
	clear(calls[:made])
	q.total -= made
	if made < len(calls) {
		q.waiting[key] = calls[made:]
		q.turns = append(q.turns, key)
	} else {
		delete(q.waiting, key)
	}
}

// close waits for the calls that are queued, unless the time for stopping runs out.
// They are then made in the background.
func (q *hookQueue) close() {
	q.mu.Lock()
	q.closing = true
	q.mu.Unlock()
	signal(q.added)
	select {
	case <-q.closed:
	case <-q.ctx.Done():
	}
}
