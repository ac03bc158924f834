// Package notify passes the notices that wait in endpoints' records to the
// application: at least once, in order, and by one node at a time for each endpoint.
//
// A node leases an endpoint's notices, passes on the first, and removes it. The node
// that recorded a notice starts at once. Every node also looks through the store now
// and then, for those that another has left behind.
package notify

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/outhook/outhook/delivery/internal/endpoint"
	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/delivery/internal/outage"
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
	extra.Notice
	ID       string
	Endpoint store.Key
}

// Notifier passes on the notices of one store. Fill in its exported fields.
type Notifier struct {
	Store     store.Store
	Endpoints *endpoint.Records
	Logger    *slog.Logger
	// Notify does not panic.
	Notify func(context.Context, Notice) error

	mu sync.Mutex
	// line holds the endpoints to work on, and marked those that are in it.
	line   []store.Key
	marked map[store.Key]bool
	// added is nil unless Run is running.
	added chan struct{}
}

// Noticed tells Run, if it is running, that an endpoint has a notice. It does not
// block.
func (n *Notifier) Noticed(key store.Key) {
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

func (n *Notifier) next() (key store.Key, ok bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.line) == 0 {
		return key, false
	}
	key, n.line = n.line[0], n.line[1:]
	delete(n.marked, key)
	return key, true
}

func (n *Notifier) listen(added chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.line, n.marked, n.added = nil, map[store.Key]bool{}, added
}

// Run passes notices on until ctx ends.
func (n *Notifier) Run(ctx context.Context) {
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
		err := n.scan(ctx, n.Noticed)
		if ctx.Err() != nil {
			return
		}
		trouble.Report(err)
		outage.Sleep(ctx, scanEvery)
	}
}

func (n *Notifier) work(ctx context.Context, added <-chan struct{}) {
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
			time.AfterFunc(retry, func() { n.Noticed(key) })
		}
	}
}

// RunOnce passes on the notices that can go now, until ctx ends.
func (n *Notifier) RunOnce(ctx context.Context) error {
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
	if workers.Wait(); ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// scan passes to found each endpoint that seems to have a notice that can go now.
func (n *Notifier) scan(ctx context.Context, found func(store.Key)) error {
	q := store.EndpointQuery{AllTenants: true, Containing: extra.NoticesMember}
	return n.Endpoints.EachPage(ctx, q, func(page []store.Endpoint) error {
		for i := range page {
			if !extra.HasNotices(page[i].Extra) {
				continue
			}
			if notices := n.Endpoints.Read(&page[i]).State.Notices; len(notices.Waiting) > 0 && !notices.LeaseEnd.After(time.Now()) {
				found(page[i].Key())
			}
		}
		return nil
	})
}
