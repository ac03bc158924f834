package maintain

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/outhook/outhook/delivery/internal/outage"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/store"
)

const (
	// scanEvery is how often a node looks for notices that were left behind.
	scanEvery = 10 * time.Second
	// maxAtOnce is how many endpoints' notices a node passes on at a time.
	maxAtOnce = 16
)

// Notice is a stored notice, and what identifies it.
type Notice struct {
	record.Notice
	ID       string
	Endpoint store.Key
}

// notifier passes the notices that wait in endpoints to the application: at least once,
// in order, and by one node at a time for each endpoint.
//
// A node leases an endpoint's notices, passes on the first, and removes it. The node
// that recorded a notice starts at once. Every node also asks the store now and then for
// those that another has left behind.
type notifier struct {
	*Config

	mu sync.Mutex
	// line holds the endpoints to work on, and marked those that are in it.
	line   []store.Key
	marked map[store.Key]bool
	// added is nil unless Run is running.
	added chan struct{}
}

// Noticed tells Run, if it is running, that an endpoint has a notice. It does not block.
func (s *Services) Noticed(key store.Key) { s.notifier.add(key) }

func (n *notifier) add(key store.Key) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.added == nil || n.marked[key] {
		return
	}
	n.line, n.marked[key] = append(n.line, key), true
	select {
	case n.added <- struct{}{}:
	default:
	}
}

func (n *notifier) next() (key store.Key, ok bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.line) == 0 {
		return key, false
	}
	key, n.line = n.line[0], n.line[1:]
	delete(n.marked, key)
	return key, true
}

func (n *notifier) listen(added chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.line, n.marked, n.added = nil, map[store.Key]bool{}, added
}

// run passes notices on until ctx ends.
func (n *notifier) run(ctx context.Context) {
	added := make(chan struct{}, maxAtOnce)
	n.listen(added)
	defer n.listen(nil)
	var workers sync.WaitGroup
	defer workers.Wait()
	for range maxAtOnce {
		workers.Go(func() { n.work(ctx, added) })
	}

	trouble := outage.Log{Logger: n.Logger, What: "the search for notices"}
	for {
		err := n.scan(ctx, n.add)
		if ctx.Err() != nil {
			return
		}
		trouble.Report(err)
		outage.Sleep(ctx, scanEvery)
	}
}

func (n *notifier) work(ctx context.Context, added <-chan struct{}) {
	for ctx.Err() == nil {
		key, ok := n.next()
		if !ok {
			select {
			case <-added:
			case <-ctx.Done():
			}
			continue
		}
		// After an error from the store, a scan finds the endpoint again and reports
		// the outage.
		if retry, _ := n.passOn(ctx, key); retry > 0 && retry < scanEvery {
			time.AfterFunc(retry, func() { n.add(key) })
		}
	}
}

// runOnce passes on the notices that can go now, until ctx ends.
func (n *notifier) runOnce(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var workers sync.WaitGroup
	slots := make(chan struct{}, maxAtOnce)
	err := n.scan(ctx, func(key store.Key) {
		slots <- struct{}{}
		workers.Go(func() {
			defer func() { <-slots }()
			if _, err := n.passOn(ctx, key); err != nil {
				fail(err)
			}
		})
	})
	workers.Wait()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// scan passes to found each endpoint that has a notice that can go now.
func (n *notifier) scan(ctx context.Context, found func(store.Key)) error {
	return n.Endpoints.EachPage(ctx, store.EndpointQuery{AllTenants: true, NoticeDue: true}, func(page []store.Endpoint) error {
		for i := range page {
			found(page[i].Key())
		}
		return nil
	})
}

// DropOrphanedNotices removes a tenant's waiting notices that name a delivery which is gone.
func (s *Services) DropOrphanedNotices(ctx context.Context, tenant string) error {
	return s.cfg.Endpoints.EachPage(ctx, store.EndpointQuery{Tenant: tenant}, func(page []store.Endpoint) error {
		for i := range page {
			if err := s.dropOrphansOf(ctx, &page[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Services) dropOrphansOf(ctx context.Context, e *store.Endpoint) error {
	orphans := map[int64]bool{}
	for _, notice := range record.NoticesOf(e).Waiting {
		switch orphan, err := s.cfg.isOrphan(ctx, e.Tenant, notice); {
		case err != nil:
			return err
		case orphan:
			orphans[notice.Number] = true
		}
	}
	if len(orphans) == 0 {
		return nil
	}
	return record.Update(ctx, s.cfg.Store, store.Target{Key: e.Key(), Brief: true}, func(_ time.Time, v *store.View, c *store.Change) error {
		notices := record.NoticesOf(&v.Endpoint)
		notices.Waiting = slices.DeleteFunc(notices.Waiting, func(n record.Notice) bool { return orphans[n.Number] })
		notices.SaveIn(&c.Endpoint)
		return nil
	})
}

// isOrphan reports whether a notice names a delivery that is gone.
func (cfg *Config) isOrphan(ctx context.Context, tenant string, n record.Notice) (bool, error) {
	if n.DeliveryID == "" {
		return false, nil
	}
	named, err := bounded(ctx, cfg.Store.Deliveries, store.DeliveryQuery{Tenant: tenant, ID: n.DeliveryID, Limit: 1})
	return len(named) == 0, err
}
