package postgres

import (
	"context"
	"errors"
	"sync"

	"github.com/outhook/outhook/store/internal/batch"
)

// appendQueues gathers single events into shared commits. Most tenants share
// one queue. A heavy tenant, whose endpoints are many or large, has a queue of
// its own for as long as it has callers, so that routing it delays nobody else.
type appendQueues struct {
	commit func(*batch.Queue[*appendItem], []*batch.Call[*appendItem], admission)
	light  *batch.Queue[*appendItem]
	// heavyCommits has a place for each commit of a heavy tenant that may be
	// under way, which leaves most of the pool to the others.
	heavyCommits chan struct{}
	closing      sync.WaitGroup

	mu     sync.Mutex
	heavy  map[string]*tenantQueue
	closed bool
}

type tenantQueue struct {
	*batch.Queue[*appendItem]
	callers int
}

func startAppendQueues(commit func(*batch.Queue[*appendItem], []*batch.Call[*appendItem], admission), poolSize int) *appendQueues {
	return &appendQueues{
		commit:       commit,
		light:        batch.Start(func(q *batch.Queue[*appendItem], calls []*batch.Call[*appendItem]) { commit(q, calls, lightTenant) }),
		heavyCommits: make(chan struct{}, max(1, poolSize/3)),
		heavy:        map[string]*tenantQueue{},
	}
}

// do stores an item, and waits for its result.
func (a *appendQueues) do(ctx context.Context, item *appendItem) error {
	tenant := item.event.Tenant
	own := a.join(tenant, false)
	if own == nil {
		if err := a.light.Do(ctx, item); !errors.Is(err, errHeavyTenant) {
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
	own := a.heavy[tenant]
	if a.closed || (own == nil && !create) {
		return nil
	}
	if own == nil {
		own = &tenantQueue{Queue: batch.Start(a.commitHeavy)}
		a.heavy[tenant] = own
		a.closing.Add(1)
	}
	own.callers++
	return own
}

func (a *appendQueues) leave(tenant string, own *tenantQueue) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if own.callers--; own.callers == 0 {
		delete(a.heavy, tenant)
		go func() { // A caller whose context has ended does not wait for its commit.
			defer a.closing.Done()
			own.Close()
		}()
	}
}

func (a *appendQueues) commitHeavy(q *batch.Queue[*appendItem], calls []*batch.Call[*appendItem]) {
	a.heavyCommits <- struct{}{}
	defer func() { <-a.heavyCommits }()
	a.commit(q, calls, anyTenant)
}

// close refuses new items and waits for the others.
func (a *appendQueues) close() {
	a.mu.Lock()
	a.closed = true
	a.mu.Unlock()
	a.light.Close()
	a.closing.Wait()
}
