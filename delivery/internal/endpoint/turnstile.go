package endpoint

import (
	"context"
	"sync"

	"github.com/outhook/outhook/store"
)

// Routing a tenant is costly from this many endpoints, or bytes of their records.
const (
	costlyEndpoints = 500
	costlyBytes     = 1 << 20
)

// Turnstile lets a tenant whose routing is costly make one append at a time. Stores
// share a commit among concurrent appends, so other tenants would otherwise wait for
// all of that tenant's. The zero value knows no such tenant.
type Turnstile struct {
	// costly maps a tenant to a channel with room for one.
	costly sync.Map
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
		return func() {}, nil
	}
	turn := found.(chan struct{})
	select {
	case turn <- struct{}{}:
		return func() { <-turn }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
