package engine_test

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/memory"
)

const (
	// workers is the default where open files are no limit.
	workers = 4096
	// forEver is longer than any attempt may take.
	forEver = time.Hour
)

// world is a store, some nodes and the receivers that they send to, in virtual time.
type world struct {
	t     *testing.T
	store *basicStore
	// app only enqueues, and is also the first node to run.
	app *delivery.Dispatcher

	mu        sync.Mutex
	receivers map[store.Key]*receiver
	// outage, if it is set, is what every request gets in place of reaching its receiver.
	outage func(context.Context) error
}

// receiver is one endpoint's server. The world's lock covers what it has seen.
type receiver struct {
	key store.Key
	// answer says how long a request takes, and with what status.
	answer func(*delivery.Request) (time.Duration, int)

	inFlight, peak int
	// waits holds how long each first attempt took to start, starts when any began,
	// and lastDone when the latest ended.
	waits    []time.Duration
	starts   []time.Time
	lastDone time.Time
	done     int
}

func takes(d time.Duration, status int) func(*delivery.Request) (time.Duration, int) {
	return func(*delivery.Request) (time.Duration, int) { return d, status }
}

func inWorld(t *testing.T, cfg delivery.Config, test func(*testing.T, *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, store: &basicStore{Store: memory.New()}, receivers: map[store.Key]*receiver{}}
		w.app = w.node(cfg)
		test(t, w)
	})
}

func (w *world) node(cfg delivery.Config) *delivery.Dispatcher {
	cfg.Workers, cfg.Logger = cmp.Or(cfg.Workers, workers), slog.New(slog.DiscardHandler)
	if cfg.Transport == nil {
		cfg.Transport = w
	}
	cfg.Contracts = map[string]delivery.Contract{"strict": strict}
	d, err := delivery.New(w.store, cfg)
	require.NoError(w.t, err)
	return d
}

// run runs a node until the test ends, and returns a function that stops it sooner.
func (w *world) run(d *delivery.Dispatcher) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(w.t, d.Run(ctx)) })
	stop = func() { cancel(); running.Wait() }
	w.t.Cleanup(stop)
	return stop
}

func (w *world) Send(ctx context.Context, req *delivery.Request) (*delivery.Response, error) {
	w.mu.Lock()
	if outage := w.outage; outage != nil {
		w.mu.Unlock()
		return nil, outage(ctx)
	}
	r := w.receivers[store.Key{Tenant: req.Tenant, ID: req.EndpointID}]
	r.inFlight++
	r.peak, r.starts = max(r.peak, r.inFlight), append(r.starts, time.Now())
	if req.Attempt == 1 {
		r.waits = append(r.waits, time.Since(req.EnqueuedAt))
	}
	took, status := r.answer(req)
	w.mu.Unlock()

	select {
	case <-time.After(took):
	case <-ctx.Done():
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	r.inFlight--
	r.done, r.lastDone = r.done+1, time.Now()
	return &delivery.Response{Status: status}, ctx.Err()
}

// seen returns a copy of what a receiver has seen.
func (w *world) seen(r *receiver) receiver {
	w.mu.Lock()
	defer w.mu.Unlock()
	return *r
}

func (w *world) endpoint(tenant string, spec delivery.EndpointSpec, answer func(*delivery.Request) (time.Duration, int)) *receiver {
	spec.URL = fmt.Sprintf("https://receiver%d.example/", len(w.receivers))
	e, err := w.app.Tenant(tenant).CreateEndpoint(w.t.Context(), spec)
	require.NoError(w.t, err)
	r := &receiver{key: store.Key{Tenant: tenant, ID: e.ID}, answer: answer}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.receivers[r.key] = r
	return r
}

func (w *world) enqueue(n int, e delivery.Event) {
	e.Type = "test"
	_, err := w.app.EnqueueBatch(w.t.Context(), slices.Repeat([]delivery.Event{e}, n))
	require.NoError(w.t, err)
}

func (w *world) enqueueFor(r *receiver, n int) {
	w.enqueue(n, delivery.Event{Tenant: r.key.Tenant, EndpointID: r.key.ID})
}

// crowd makes tenants, each with endpoints, each with a backlog.
func (w *world) crowd(tenants, endpoints, backlog int, answer func(*delivery.Request) (time.Duration, int)) (all []*receiver) {
	for i := range tenants {
		tenant := fmt.Sprint("crowd-", i)
		for range endpoints {
			all = append(all, w.endpoint(tenant, delivery.EndpointSpec{}, answer))
		}
		w.enqueue(backlog, delivery.Event{Tenant: tenant})
	}
	return all
}

// trickle sends r an event a second for a while, and returns the longest wait.
func (w *world) trickle(r *receiver, d time.Duration) time.Duration {
	before, sent := len(w.seen(r).waits), int(d/time.Second)
	for range sent {
		w.enqueueFor(r, 1)
		pass(time.Second)
	}
	waits := w.seen(r).waits[before:]
	require.Len(w.t, waits, sent, "some are still waiting")
	return slices.Max(waits)
}

// pass lets virtual time go by, and everything that is then due happen.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// basicStore has no optional interface, and ignores the fields that it may ignore, as a
// third party's may. A test can come between it and the engine.
type basicStore struct {
	store.Store

	mu              sync.Mutex
	polls, updates  int
	beforeUpdate    func(context.Context, []store.Target) error
	afterUpdate     func(store.UpdateResult)
	keepsSuccessors bool
}

func (s *basicStore) Ready(ctx context.Context, q store.ReadyQuery) (store.ReadyResult, error) {
	s.mu.Lock()
	s.polls++
	s.mu.Unlock()
	return s.Store.Ready(ctx, q)
}

func (s *basicStore) Update(ctx context.Context, req store.UpdateRequest) (store.UpdateResult, error) {
	s.mu.Lock()
	s.updates++
	before, after := s.beforeUpdate, s.afterUpdate
	s.mu.Unlock()
	req.Targets = slices.Clone(req.Targets)
	for i := range req.Targets {
		req.Targets[i].Successors = req.Targets[i].Successors && s.keepsSuccessors
	}
	if before != nil {
		if err := before(ctx, req.Targets); err != nil {
			return store.UpdateResult{}, err
		}
	}
	result, err := s.Store.Update(ctx, req)
	if after != nil {
		after(result)
	}
	return result, err
}

func (s *basicStore) intercept(before func(context.Context, []store.Target) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.beforeUpdate = before
}

// takeCalls returns the calls since it was last called.
func (s *basicStore) takeCalls() (polls, updates int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	polls, updates, s.polls, s.updates = s.polls, s.updates, 0, 0
	return polls, updates
}

func names(targets []store.Target, r *receiver) bool {
	return slices.ContainsFunc(targets, func(t store.Target) bool { return t.Key == r.key })
}

// strict gives a delivery two attempts, and disables an endpoint within a minute.
var strict = delivery.Contract{
	Retry:   retrypolicy.Policy{MaxAttempts: 2, BaseWait: 5 * time.Second},
	Disable: delivery.DisableRule{Failures: 5, After: 30 * time.Second},
}

func (w *world) setOutage(outage func(context.Context) error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.outage = outage
}
