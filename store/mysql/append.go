package mysql

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/batch"
)

const (
	// An event stays out of other callers' commits if its payload is larger than
	// maxSharedPayload, or its tenant's endpoints were larger than maxSharedRouting.
	maxSharedPayload = 64 << 10
	maxSharedRouting = 128 << 10
	// sharedTimeout ends a shared commit that hangs. No one caller's context
	// may end it.
	sharedTimeout = 30 * time.Second
)

// Append implements [store.Store]. Concurrent calls with one event each share a
// commit; a call that has to wait for another transaction does so alone.
func (s *Store) Append(ctx context.Context, req store.AppendRequest) (store.AppendResult, error) {
	if err := ctx.Err(); err != nil || len(req.Events) == 0 {
		return store.AppendResult{}, err
	}
	if s.mayShare(req.Events) {
		items := itemsOf(req)
		if err := s.appends.Do(ctx, items[0]); err == nil {
			return resultOf(items), nil
		} else if !contended(err) {
			return store.AppendResult{}, err
		}
	}
	items := itemsOf(req)
	err := s.call(ctx, func(c *session) error {
		in, err := s.route(ctx, c, items)
		if err != nil {
			return err
		}
		if err := firstError(items); err != nil {
			return err
		}
		return in.commit(ctx, c)
	})
	if err != nil {
		return store.AppendResult{}, err
	}
	return resultOf(items), nil
}

func (s *Store) mayShare(events []store.Event) bool {
	_, costly := s.costly.Load(events[0].Tenant)
	return len(events) == 1 && len(events[0].Payload) <= maxSharedPayload && !costly
}

// route comes before the transaction, as a large batch may take long over it.
func (s *Store) route(ctx context.Context, c *session, items []*appendItem) (*insertion, error) {
	in, err := prepare(ctx, c, items)
	if err != nil {
		return nil, err
	}
	for tenant, routing := range in.routings {
		const rowCost = 512
		size := 0
		for i := range routing.Endpoints {
			size += rowCost + len(routing.Endpoints[i].Extra)
		}
		if size > maxSharedRouting {
			s.costly.Store(tenant, nil)
		} else {
			s.costly.Delete(tenant)
		}
	}
	in.decide(c.now)
	return in, nil
}

// commit stores the fresh events in a transaction of their own. It is contended
// if another transaction holds one of their names, or has just stored it.
func (in *insertion) commit(ctx context.Context, c *session) error {
	if len(in.fresh) == 0 {
		return nil
	}
	c.begin()
	// An insert would wait for a second at least, so this asks first. Its rows are not needed.
	for _, probe := range (firsts{}).read(in.claimed.names(), "FOR UPDATE NOWAIT") {
		c.queue(probe.each(nil))
	}
	if err := in.insertEvents(ctx, c); err != nil {
		return err
	}
	c.queue(in.claimed.write("INSERT")...)
	c.queue(in.dependents()...)
	c.commit()
	err := c.send(ctx)
	if hasCode(err, codeDuplicate) && in.lostAName(ctx, c) {
		return errAgain
	}
	return err
}

// lostAName reports that another transaction has stored one of the claimed names.
func (in *insertion) lostAName(ctx context.Context, c *session) bool {
	stored := firsts{}
	return c.rollBack(ctx) == nil && c.send(ctx, stored.read(in.claimed.names(), "")...) == nil && len(stored) > 0
}

// appendShared stores the events of many callers, with one commit for each shard.
// An event that is refused or repeated is left out, so the others can commit.
func (s *Store) appendShared(queue *batch.Queue[*appendItem], calls []*batch.Call[*appendItem]) {
	var commits sync.WaitGroup
	for _, calls := range byShard(s, calls, func(call *batch.Call[*appendItem]) string { return call.Value.event.Tenant }) {
		commits.Go(func() { s.commitShared(calls) })
	}
	commits.Wait()
	queue.Regroup()
}

func (s *Store) commitShared(calls []*batch.Call[*appendItem]) {
	items := column(calls, func(call *batch.Call[*appendItem]) *appendItem {
		item, route := call.Value, call.Value.route
		item.route = func(r store.Routing) (deliveries []store.Delivery, err error) {
			left := call.Use(func() error {
				deliveries, err = route(r)
				return nil
			})
			return deliveries, errors.Join(left, err)
		}
		return item
	})
	ctx, cancel := context.WithTimeout(s.life, sharedTimeout)
	defer cancel()
	err := s.callPrimary(ctx, func(c *session) error {
		in, err := s.route(ctx, c, items)
		if err != nil {
			return err
		}
		return in.commit(ctx, c)
	})
	for _, call := range calls {
		if err != nil {
			call.Finish(err)
		} else {
			call.Finish(call.Value.err)
		}
	}
}
