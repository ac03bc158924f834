package postgres

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/batch"
)

const (
	// maxSharedPayload keeps large events out of other callers' commits.
	maxSharedPayload = 64 << 10
	// sharedTimeout ends a shared commit that hangs. No one caller's context
	// may end it.
	sharedTimeout = 30 * time.Second
)

// shortLockWait makes an insert give up on an idempotency key that an open
// transaction holds, instead of keeping its neighbours and a connection waiting.
var shortLockWait = stmt(`SELECT set_config('lock_timeout', '20ms', true)`)

// Append implements [store.Store]. Concurrent calls with one event each share a
// commit; a call that has to wait for another transaction does so alone.
func (s *Store) Append(ctx context.Context, req store.AppendRequest) (store.AppendResult, error) {
	if len(req.Events) == 1 && len(req.Events[0].Payload) <= maxSharedPayload {
		items := itemsOf(req)
		if err := s.appends.do(ctx, items[0]); err == nil {
			return resultOf(items)
		} else if !mustRetry(err) {
			return store.AppendResult{}, err
		}
	}
	for {
		result, err := s.appendAlone(ctx, req)
		if !mustRetry(err) {
			return result, err
		}
		select {
		case <-ctx.Done():
			return result, ctx.Err()
		case <-time.After(rand.N(100 * time.Millisecond)):
		}
	}
}

// mustRetry reports an append that stored nothing, and that will work once
// another transaction has ended.
func mustRetry(err error) bool {
	return errors.Is(err, errFirstGone) || hasCode(err, lockNotAvailable, deadlockDetected)
}

func (s *Store) appendAlone(ctx context.Context, req store.AppendRequest) (result store.AppendResult, err error) {
	err = s.withConn(ctx, func(send sender) error {
		items := itemsOf(req)
		// Routing comes before BEGIN, as a large batch may take long over it.
		if err := s.route(ctx, send, items, anyTenant, fixedPlans); err != nil {
			return err
		}
		if err := s.insert(ctx, send, items, []statement{begin, fixedPlans, shortLockWait}, nil); err != nil {
			return err
		}
		if result, err = resultOf(items); err != nil {
			return err
		}
		return send(ctx, commit)
	})
	if err != nil {
		return store.AppendResult{}, err
	}
	signal(s.notify)
	return result, nil
}

// appendShared stores the events of many callers in two round trips. One that
// is refused or repeated has inserted nothing, so the others can commit.
func (s *Store) appendShared(queue *batch.Queue[*appendItem], calls []*batch.Call[*appendItem], admit admission) {
	items := make([]*appendItem, len(calls))
	for i, call := range calls {
		item, route := new(*call.Value), call.Value.route
		item.route = func(r store.Routing) (deliveries []store.Delivery, err error) {
			left := call.Use(func() error {
				deliveries, err = route(r)
				return nil
			})
			return deliveries, errors.Join(left, err)
		}
		items[i] = item
	}
	ctx, cancel := context.WithTimeout(s.life, sharedTimeout)
	defer cancel()
	err := s.withConn(ctx, func(send sender) error {
		if err := s.route(ctx, send, items, admit, fixedPlans); err != nil {
			return err
		}
		return s.insert(ctx, send, items, []statement{begin, fixedPlans, shortLockWait}, []statement{commit})
	})
	for i, call := range calls {
		call.Value.result = items[i].result
		call.Finish(cmp.Or(err, items[i].err))
	}
	if err == nil {
		signal(s.notify)
	}
	queue.Regroup()
}
