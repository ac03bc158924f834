package e2e

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/outhook/outhook/store"
)

var errPlanted = errors.New("a store error that the test planted")

// faultyStore fails a share of the writes, before or after they commit. It also
// notes when the leases that it grants end.
type faultyStore struct {
	store.Store
	share    float64
	node     int
	standing *atomic.Pointer[command]

	mu        sync.Mutex
	random    *rand.Rand
	leaseEnds sync.Map // claim to time.Time
}

type claim struct {
	DeliveryID string
	Attempt    int
}

// write runs f, which must fail its callback with early if that is not nil.
func (s *faultyStore) write(ctx context.Context, f func(early error) error) error {
	s.mu.Lock()
	draw := s.random.Float64()
	s.mu.Unlock()
	var early error
	if draw < s.share/2 {
		early = errPlanted
	}
	err := f(early)
	switch {
	case errors.Is(err, errPlanted):
		report{Note: noteFailedBefore}.send()
	case err != nil && ctx.Err() == nil:
		report{Note: noteRealError}.send()
	case err == nil && draw < s.share:
		report{Note: noteFailedAfter}.send()
		return errPlanted
	}
	return err
}

func (s *faultyStore) Append(ctx context.Context, req store.AppendRequest) (result store.AppendResult, err error) {
	route := req.Route
	err = s.write(ctx, func(early error) error {
		req.Route = func(i int, r store.Routing) ([]store.Delivery, error) {
			deliveries, err := route(i, r)
			return deliveries, errors.Join(err, early)
		}
		result, err = s.Store.Append(ctx, req)
		return err
	})
	return result, err
}

func (s *faultyStore) Update(ctx context.Context, req store.UpdateRequest) (result store.UpdateResult, err error) {
	apply := req.Apply
	var changes []store.Change
	err = s.write(ctx, func(early error) error {
		req.Apply = func(now time.Time, views []store.View) (_ []store.Change, err error) {
			changes, err = apply(now, views)
			s.stallBefore(changes)
			return changes, errors.Join(err, early)
		}
		result, err = s.Store.Update(ctx, req)
		return err
	})
	if err != nil {
		return store.UpdateResult{}, err
	}
	for _, c := range changes {
		for _, d := range c.Deliveries {
			if d.Status == store.StatusInFlight {
				s.leaseEnds.Store(claim{d.ID, d.Attempts}, d.DueAt)
			}
		}
	}
	return result, nil
}

func (s *faultyStore) stallBefore(changes []store.Change) {
	if s.standing.Load().Stall && slices.ContainsFunc(changes, func(c store.Change) bool { return len(c.Deliveries) > 0 }) {
		report{Note: noteStalled, N: s.node}.send()
		for s.standing.Load().Stall {
			time.Sleep(time.Millisecond)
		}
	}
}

func (s *faultyStore) Partition(tenant string) string {
	if p, ok := s.Store.(store.Partitioner); ok {
		return p.Partition(tenant)
	}
	return ""
}

func (s *faultyStore) Watch(ctx context.Context, wake func([]store.Key)) {
	if w, ok := s.Store.(store.Watcher); ok {
		w.Watch(ctx, wake)
	}
}
