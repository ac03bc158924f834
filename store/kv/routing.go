package kv

import (
	"sync"

	"github.com/outhook/outhook/store"
)

// routing returns what a tenant's events are routed by.
func (s *Store) routing(t *txn, tenant string) store.Routing {
	record, _ := load(t, routings.byTenant(tenant), routingForm)
	r := store.Routing{Now: t.now, Settings: t.settings(tenant), Version: record.version}
	if record.count == 0 {
		return r
	}
	r.Endpoints = s.routes.get(tenant, r.Version)
	if r.Endpoints != nil {
		return r
	}
	for _, entry := range collect(t, under(liveEndpoints.byTenant(tenant)), all, endpointEntryForm) {
		e := need(t, endpoints.byKey(entry.Key), endpointForm).Endpoint
		e.Activity = store.Activity{}
		e.Extra = t.bytes(endpointExtras.ofEndpoint(entry.Key))
		r.Endpoints = append(r.Endpoints, e)
	}
	if t.err == nil {
		s.routes.put(tenant, r.Version, r.Endpoints)
	}
	return r
}

const (
	// maxCachedBytes bounds a routeCache, except that it always holds the latest tenant.
	maxCachedBytes = 32 << 20
	// endpointBytes is about what an endpoint takes besides its Extra.
	endpointBytes = 400
)

// routeCache keeps tenants' endpoints between calls. It cannot be stale, since a version
// is drawn at random and is stored in the transaction that changes the endpoints.
type routeCache struct {
	mu      sync.Mutex
	tenants map[string]cachedRoutes
	bytes   int
}

type cachedRoutes struct {
	version   int64
	endpoints []store.Endpoint
	bytes     int
}

// get returns nil unless it has that version.
func (c *routeCache) get(tenant string, version int64) []store.Endpoint {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cached := c.tenants[tenant]; cached.version == version {
		return cached.endpoints
	}
	return nil
}

func (c *routeCache) put(tenant string, version int64, endpoints []store.Endpoint) {
	cached := cachedRoutes{version: version, endpoints: endpoints}
	for i := range endpoints {
		cached.bytes += endpointBytes + len(endpoints[i].Extra)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.evict(tenant)
	for other := range c.tenants {
		if c.bytes+cached.bytes <= maxCachedBytes {
			break
		}
		c.evict(other)
	}
	if c.tenants == nil {
		c.tenants = map[string]cachedRoutes{}
	}
	c.tenants[tenant] = cached
	c.bytes += cached.bytes
}

func (c *routeCache) forget(tenant string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.evict(tenant)
}

func (c *routeCache) evict(tenant string) {
	c.bytes -= c.tenants[tenant].bytes
	delete(c.tenants, tenant)
}
