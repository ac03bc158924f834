package sqlstore

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/batch"
)

const (
	// maxSharedPayload keeps large events out of other callers' commits.
	maxSharedPayload = 64 << 10
	// costlyDeliveries is about the most that one commit of a costly tenant stores.
	costlyDeliveries = 1024
	// A costly tenant rests after a commit of this many deliveries, for longestRest at most,
	// if another tenant has appended within restingFor.
	restfulDeliveries = 256
	longestRest       = time.Second
	restingFor        = 10 * time.Second
)

// Append implements [store.Store]. Concurrent calls with one event each share a commit. A
// call that has to wait for another transaction does so alone.
func (s *Store) Append(ctx context.Context, req store.AppendRequest) (store.AppendResult, error) {
	if err := ctx.Err(); err != nil || len(req.Events) == 0 {
		return store.AppendResult{}, err
	}
	if len(req.Events) == 1 && len(req.Events[0].Payload) <= maxSharedPayload {
		item := itemOf(req, 0)
		switch err := s.appends.share(ctx, item); {
		case err == nil:
			return store.AppendResult{Events: []store.Appended{item.result()}}, nil
		case !errors.Is(err, ErrContended):
			return store.AppendResult{}, err
		}
	}
	var b *Batch
	err := Retry(ctx, func(err error) bool { return errors.Is(err, ErrContended) }, func() error {
		b = s.NewBatch(req)
		return s.appends.alone(ctx, b)
	})
	if err != nil {
		return store.AppendResult{}, err
	}
	return b.Result(), nil
}

// Retry runs f, with growing pauses, for as long as its error is a passing one.
func Retry(ctx context.Context, passing func(error) bool, f func() error) error {
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		if err := f(); !passing(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(rand.N(pause)):
		}
	}
}

type appendCall = batch.Call[*Item]

// appendQueues gathers single events into shared commits, and keeps a costly tenant from
// delaying the others. Most tenants share one queue. A costly one has its own for as long as
// it has callers, commits in small steps, and must take one of a few slots for each.
type appendQueues struct {
	store *Store
	light *batch.Queue[*Item]
	slots chan struct{}
	// lightAt is when a tenant that is not costly last appended, in Unix milliseconds.
	lightAt atomic.Int64
	closing sync.WaitGroup

	mu     sync.Mutex
	costly map[string]*tenantQueue
	closed bool
}

type tenantQueue struct {
	*batch.Queue[*Item]
	callers int
}

func startAppendQueues(s *Store) *appendQueues {
	a := &appendQueues{store: s, slots: make(chan struct{}, max(1, s.options.CostlyAppends)), costly: map[string]*tenantQueue{}}
	a.light = batch.Start(a.commitLight)
	return a
}

// share stores an item in a commit with others, and waits for its result.
func (a *appendQueues) share(ctx context.Context, item *Item) error {
	tenant := item.Event.Tenant
	own := a.join(tenant, a.store.routings.get(tenant).costly())
	if own == nil {
		if err := a.light.Do(ctx, item); !errors.Is(err, errCostly) {
			return err
		}
		if own = a.join(tenant, true); own == nil {
			return batch.ErrClosed
		}
	}
	defer a.leave(tenant, own)
	return own.Do(ctx, item)
}

// join returns the tenant's own queue, or nil if it has none and is to get none.
func (a *appendQueues) join(tenant string, create bool) *tenantQueue {
	a.mu.Lock()
	defer a.mu.Unlock()
	own := a.costly[tenant]
	if a.closed || own == nil && !create {
		return nil
	}
	if own == nil {
		own = &tenantQueue{Queue: batch.Start(a.commitCostly)}
		a.costly[tenant] = own
		a.closing.Add(1)
	}
	own.callers++
	return own
}

func (a *appendQueues) leave(tenant string, own *tenantQueue) {
	a.mu.Lock()
	defer a.mu.Unlock()
	own.callers--
	if own.callers > 0 {
		return
	}
	delete(a.costly, tenant)
	go func() { // A caller whose context has ended does not wait for its commit.
		defer a.closing.Done()
		own.Close()
	}()
}

// commitLight makes one commit for each shard.
func (a *appendQueues) commitLight(queue *batch.Queue[*Item], calls []*appendCall) {
	defer queue.Regroup(time.Now())
	a.lightAt.Store(time.Now().UnixMilli())
	shards := byPartition(a.store, calls, func(c *appendCall) string { return c.Value.Event.Tenant })
	var others sync.WaitGroup
	for _, calls := range shards[1:] {
		others.Go(func() { a.commit(calls, true, a.store.driver.Append) })
	}
	a.commit(shards[0], true, a.store.driver.Append)
	others.Wait()
}

// commitCostly judges how many events fit a commit by the one before.
func (a *appendQueues) commitCostly(queue *batch.Queue[*Item], calls []*appendCall) {
	defer queue.Regroup(time.Now())
	for n := 1; len(calls) > 0; {
		step := first(calls, n)
		calls = calls[len(step):]
		deliveries := a.commit(step, false, a.inSlot)
		n = min(8*n, max(1, costlyDeliveries*len(step)/max(1, deliveries)))
	}
}

// commit stores the events of some calls, answers them, and says how many deliveries they had.
func (a *appendQueues) commit(calls []*appendCall, light bool, run func(context.Context, *Batch) error) (deliveries int) {
	b := &Batch{store: a.store, items: each(calls, guarded), shared: true, light: light}
	ctx, stop := batch.Context(calls)
	defer stop()
	err := run(ctx, b)
	if err != nil && ctx.Err() != nil {
		for _, call := range calls {
			call.Finish(call.Context().Err())
		}
		return 0
	}
	deliveries = deliveriesIn(b.items)
	for i, call := range calls {
		call.Value.Event.Seq = b.items[i].Event.Seq
		call.Value.repeats = b.items[i].repeats
		call.Finish(cmp.Or(err, b.items[i].err))
	}
	return deliveries
}

// guarded returns a copy of a call's item whose callbacks run only while its caller waits.
func guarded(call *appendCall) *Item {
	own := call.Value
	item := &Item{Event: own.Event}
	item.route = func(r store.Routing) (deliveries []store.Delivery, err error) {
		err = call.Use(func() (err error) {
			deliveries, err = own.route(r)
			return err
		})
		return deliveries, err
	}
	if own.repeat != nil {
		item.repeat = func(first *store.Event, cancelled bool) error {
			return call.Use(func() error { return own.repeat(first, cancelled) })
		}
	}
	return item
}

// alone stores a batch in a transaction of its own.
func (a *appendQueues) alone(ctx context.Context, b *Batch) error {
	if slices.ContainsFunc(b.items, func(item *Item) bool { return a.store.routings.get(item.Event.Tenant).costly() }) {
		return a.inSlot(ctx, b)
	}
	a.lightAt.Store(time.Now().UnixMilli())
	return a.store.driver.Append(ctx, b)
}

// inSlot stores a batch of a costly tenant. Where there is only one writer, the slot then
// stays taken for as long again, which leaves the others half of that writer's time.
func (a *appendQueues) inSlot(ctx context.Context, b *Batch) error {
	select {
	case a.slots <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	var rest time.Duration
	defer func() { time.AfterFunc(rest, func() { <-a.slots }) }()
	began := time.Now()
	err := a.store.driver.Append(ctx, b)
	othersActive := time.Since(time.UnixMilli(a.lightAt.Load())) < restingFor
	if err == nil && a.store.options.Serial && othersActive && deliveriesIn(b.items) >= restfulDeliveries {
		rest = min(time.Since(began), longestRest)
	}
	return err
}

// close refuses new items and waits for the others.
func (a *appendQueues) close() {
	a.mu.Lock()
	a.closed = true
	a.mu.Unlock()
	a.light.Close()
	a.closing.Wait()
}
