package endpoint

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/outhook/outhook/store"
)

// Routing a tenant is costly from this many endpoints, or bytes of their records.
const (
	costlyEndpoints = 500
	costlyBytes     = 1 << 20
)

const (
	// An append of another tenant was held up if it took this long, and a quarter as
	// long as the last costly one. On a store with many writers it is not.
	heldUpAfter = 10 * time.Millisecond
	// Costly tenants rest between appends for this long after that, and for
	// longestRest at a time at most.
	restingFor  = 10 * time.Second
	longestRest = time.Second
)

// Turnstile lets a tenant whose routing is costly make one append at a time. Stores
// share a commit among concurrent appends, so other tenants would otherwise wait for
// all of that tenant's. If one is enough to hold others up, as on a store with one
// writer, the tenant also rests after each for as long as it took. That leaves the
// others half of the writer's time. The zero value knows no such tenant.
type Turnstile struct {
	// costly maps a tenant to a channel with room for one.
	costly sync.Map
	// running counts the costly appends under way, and lastTook is the duration of the
	// latest that ended.
	running, lastTook atomic.Int64
	heldUpAt          atomic.Pointer[time.Time]
}

// Observe notes what a tenant's latest routing looked at.
func (t *Turnstile) Observe(tenant string, endpoints []store.Endpoint) {
	size := 0
	for i := range endpoints {
		size += len(endpoints[i].Extra)
	}
	_, known := t.costly.Load(tenant)
	switch costly := len(endpoints) >= costlyEndpoints || size >= costlyBytes; {
	case costly && !known:
		t.costly.LoadOrStore(tenant, make(chan struct{}, 1))
	case known && !costly:
		t.costly.Delete(tenant)
	}
}

// Enter waits for the tenant's turn, if it has to take turns. Call leave afterwards.
func (t *Turnstile) Enter(ctx context.Context, tenant string) (leave func(), err error) {
	found, costly := t.costly.Load(tenant)
	if !costly {
		return t.watch(), nil
	}
	turn := found.(chan struct{})
	select {
	case turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	began := time.Now()
	t.running.Add(1)
	return func() {
		took := time.Since(began)
		t.lastTook.Store(int64(took))
		t.running.Add(-1)
		if at := t.heldUpAt.Load(); at == nil || time.Since(*at) > restingFor {
			<-turn
			return
		}
		time.AfterFunc(min(took, longestRest), func() { <-turn })
	}, nil
}

// watch times an ordinary append, if a costly one may hold it up.
func (t *Turnstile) watch() (leave func()) {
	if t.running.Load() == 0 {
		return func() {}
	}
	began := time.Now()
	return func() {
		if now := time.Now(); now.Sub(began) >= max(heldUpAfter, time.Duration(t.lastTook.Load()/4)) {
			t.heldUpAt.Store(&now)
		}
	}
}
