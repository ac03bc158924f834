package storetest

import (
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/outhook/outhook/store"
)

// Each type here is a correct store with one fault added.

var errPeeked = errors.New("only looking")

// peek loads views and holds no lock afterwards.
func peek(ctx context.Context, st store.Store, targets []store.Target) (now time.Time, views []store.View) {
	_, _ = st.Update(ctx, store.UpdateRequest{Targets: targets, Apply: func(at time.Time, v []store.View) ([]store.Change, error) {
		now, views = at, v
		return nil, errPeeked
	}})
	return now, views
}

// unlocked runs callbacks between a read and a write, with no lock.
type unlocked struct{ store.Store }

func (s unlocked) Update(ctx context.Context, req store.UpdateRequest) (store.UpdateResult, error) {
	changes, err := req.Apply(peek(ctx, s.Store, req.Targets))
	if err != nil {
		return store.UpdateResult{}, err
	}
	return s.Store.Update(ctx, store.UpdateRequest{
		Targets: pluck(changes, func(c store.Change) store.Target {
			return store.Target{Key: c.Endpoint.Key(), Named: seqsOf(c.Deliveries)}
		}),
		Apply: func(time.Time, []store.View) ([]store.Change, error) { return changes, nil },
	})
}

func (s unlocked) PutEndpoint(ctx context.Context, req store.PutEndpointRequest) error {
	var slot store.Slot
	_ = s.Store.PutEndpoint(ctx, store.PutEndpointRequest{Key: req.Key, Count: req.Count, Build: func(seen store.Slot) (store.Endpoint, []store.TrailEntry, error) {
		slot = seen
		return store.Endpoint{}, nil, errPeeked
	}})
	e, trail, err := req.Build(slot)
	if err != nil {
		return err
	}
	return s.Store.PutEndpoint(ctx, putRequest(e, trail...))
}

func (s unlocked) Record(ctx context.Context, req store.RecordRequest) (store.Record, error) {
	record, err := s.Store.Record(ctx, store.RecordRequest{Name: req.Name})
	if err != nil || req.Apply == nil {
		return record, err
	}
	if record, err = req.Apply(time.Now(), record); err != nil {
		return record, err
	}
	return s.Store.Record(ctx, recordRequest(record))
}

// deadlocking locks endpoints in the order of the targets.
type deadlocking struct {
	store.Store
	locks map[store.Key]chan struct{}
}

func newDeadlocking(st store.Store) store.Store {
	s := deadlocking{Store: st, locks: map[store.Key]chan struct{}{}}
	for _, key := range walkKeys {
		s.locks[key] = make(chan struct{}, 1)
	}
	return s
}

func (s deadlocking) Update(ctx context.Context, req store.UpdateRequest) (store.UpdateResult, error) {
	for _, t := range req.Targets {
		select {
		case s.locks[t.Key] <- struct{}{}:
			defer func() { <-s.locks[t.Key] }()
		case <-ctx.Done():
			return store.UpdateResult{}, ctx.Err()
		}
		time.Sleep(time.Millisecond) // In virtual time, this lets every other caller take a lock.
	}
	return s.Store.Update(ctx, req)
}

// misjudging has its own idea of which pending deliveries are eligible.
type misjudging struct {
	store.Store
	// blocks reports whether other, which has the same key, holds d back.
	blocks func(other, d store.Delivery) bool
}

func (s misjudging) Update(ctx context.Context, req store.UpdateRequest) (store.UpdateResult, error) {
	all, err := s.Deliveries(ctx, store.DeliveryQuery{AllTenants: true, Limit: math.MaxInt})
	if err != nil {
		return store.UpdateResult{}, err
	}
	return s.Store.Update(ctx, store.UpdateRequest{
		Targets: pluck(req.Targets, func(t store.Target) store.Target {
			return store.Target{Key: t.Key, Named: seqsOf(all), Due: t.Due, Newest: t.Newest, Followers: t.Followers}
		}),
		Apply: func(now time.Time, views []store.View) ([]store.Change, error) {
			return req.Apply(now, pluck(views, func(v store.View) store.View {
				t := req.Targets[slices.IndexFunc(req.Targets, func(t store.Target) bool { return t.Key == v.Endpoint.Key() })]
				others := slices.Concat(v.Named, pluck(v.Leases, func(l store.Lease) store.Delivery {
					return store.Delivery{OrderingKey: l.OrderingKey, EventSeq: beyondSeqs, Status: store.StatusInFlight}
				}))
				due := filter(v.Named, func(d store.Delivery) bool {
					return isPending(d) && !d.DueAt.After(now) && !slices.ContainsFunc(others, func(o store.Delivery) bool {
						return d.OrderingKey != "" && o.OrderingKey == d.OrderingKey && s.blocks(o, d)
					})
				})
				if t.Newest {
					slices.Reverse(due)
				} else {
					slices.SortFunc(due, byDue)
				}
				v.Due = due[:min(len(due), t.Due)]
				v.Named = filter(v.Named, func(d store.Delivery) bool { return slices.Contains(t.Named, d.Seq) })
				return v
			}))
		},
	})
}

func misjudge(blocks func(other, d store.Delivery) bool) func(store.Store) store.Store {
	return func(st store.Store) store.Store { return misjudging{st, blocks} }
}

// forgetful takes an endpoint out of Ready when an Update finishes its work,
// even if an Append has committed since that Update began.
type forgetful struct {
	store.Store
	asleep *sync.Map
}

func (s forgetful) Append(ctx context.Context, req store.AppendRequest) (store.AppendResult, error) {
	return s.Store.Append(ctx, store.AppendRequest{Events: req.Events, Route: func(i int, r store.Routing) ([]store.Delivery, error) {
		deliveries, err := req.Route(i, r)
		for _, d := range deliveries {
			s.asleep.Delete(store.Key{Tenant: req.Events[i].Tenant, ID: d.EndpointID})
		}
		return deliveries, err
	}})
}

func (s forgetful) Update(ctx context.Context, req store.UpdateRequest) (store.UpdateResult, error) {
	key := req.Targets[0].Key
	before, _ := s.Count(ctx, store.CountQuery{Tenant: key.Tenant, EndpointID: key.ID})
	res, err := unlocked{s.Store}.Update(ctx, req)
	if before.Pending == 0 {
		s.asleep.Store(key, true)
	}
	return res, err
}

func (s forgetful) Ready(ctx context.Context, q store.ReadyQuery) (store.ReadyResult, error) {
	res, err := s.Store.Ready(ctx, q)
	res.Endpoints = filter(res.Endpoints, func(key store.Key) bool {
		_, asleep := s.asleep.Load(key)
		return !asleep
	})
	return res, err
}

// piecemeal commits the events of a request one by one. Between two of them it
// waits for a Count, if anyone is counting.
type piecemeal struct {
	store.Store
	reads *atomic.Int64
}

func newPiecemeal(st store.Store) store.Store { return piecemeal{st, new(atomic.Int64)} }

func (s piecemeal) Append(ctx context.Context, req store.AppendRequest) (res store.AppendResult, err error) {
	for i := range req.Events {
		one, err := s.Store.Append(ctx, store.AppendRequest{
			Events: req.Events[i : i+1],
			Route:  func(_ int, r store.Routing) ([]store.Delivery, error) { return req.Route(i, r) },
			Repeat: req.Repeat,
		})
		if err != nil {
			return store.AppendResult{}, err
		}
		res.Events = append(res.Events, one.Events...)
		for seen := s.reads.Load(); seen > 0 && s.reads.Load() < seen+2 && ctx.Err() == nil; {
			runtime.Gosched()
		}
	}
	return res, nil
}

func (s piecemeal) Count(ctx context.Context, q store.CountQuery) (store.Counts, error) {
	defer s.reads.Add(1)
	return s.Store.Count(ctx, q)
}

// checksFirst decides what is a repeat before it takes its lock.
type checksFirst struct{ store.Store }

func (s checksFirst) Append(ctx context.Context, req store.AppendRequest) (store.AppendResult, error) {
	known := pluck(req.Events, func(e store.Event) bool {
		res, _ := s.Events(ctx, store.EventQuery{Tenant: e.Tenant, Limit: plenty})
		return slices.ContainsFunc(res.Events, func(o store.FeedEvent) bool {
			return o.ID == e.ID || e.IdempotencyKey != "" && o.IdempotencyKey == e.IdempotencyKey
		})
	})
	dawdle()
	res, err := s.Store.Append(ctx, req)
	for i := range res.Events {
		res.Events[i].Duplicate = known[i]
	}
	return res, err
}

// straggling runs the Route of a cancelled Append during the next Update.
type straggling struct {
	store.Store
	late chan func()
}

func (s straggling) Append(ctx context.Context, req store.AppendRequest) (store.AppendResult, error) {
	res, err := s.Store.Append(ctx, req)
	if ctx.Err() != nil {
		s.late <- func() { _, _ = req.Route(0, store.Routing{}) }
	}
	return res, err
}

func (s straggling) Update(ctx context.Context, req store.UpdateRequest) (store.UpdateResult, error) {
	select {
	case route := <-s.late:
		route()
	default:
	}
	return s.Store.Update(ctx, req)
}

// deafWatcher does not stop with its context.
type deafWatcher struct {
	store.Store
	release <-chan struct{}
}

func (s deafWatcher) Watch(context.Context, func([]store.Key)) { <-s.release }

// lateWatcher gives a hint during an Append that follows the end of Watch.
type lateWatcher struct {
	store.Store
	wake chan func([]store.Key)
}

func (s lateWatcher) Watch(ctx context.Context, wake func([]store.Key)) {
	<-ctx.Done()
	s.wake <- wake
}

func (s lateWatcher) Append(ctx context.Context, req store.AppendRequest) (store.AppendResult, error) {
	select {
	case wake := <-s.wake:
		wake(nil)
	default:
	}
	return s.Store.Append(ctx, req)
}
