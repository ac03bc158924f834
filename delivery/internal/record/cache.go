package record

import (
	"sync"

	"github.com/outhook/outhook/store"
)

// The cache holds this many records, and this many bytes as they are stored. The
// bytes are enough for ten tenants whose every endpoint is as large as can be.
const (
	maxCachedRecords = 16 << 10
	maxCachedBytes   = 128 << 20
)

// cache keeps the record that each endpoint had when it was last read.
type cache struct {
	mu      sync.RWMutex
	records map[store.Key]*Endpoint
	bytes   int
	// routes holds, by tenant, what routing has worked out.
	routes map[string]*routes
}

func (c *cache) get(key store.Key) *Endpoint {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.records[key]
}

// put makes room by dropping random records, so that a tenant who reads more
// than fits, in a cycle, does not empty the cache for the others.
func (c *cache) put(key store.Key, r *Endpoint) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.records == nil {
		c.records = map[store.Key]*Endpoint{}
	}
	c.drop(key)
	for other := range c.records {
		if len(c.records) < maxCachedRecords && c.bytes+len(r.stored) <= maxCachedBytes {
			break
		}
		c.drop(other)
	}
	c.records[key] = r
	c.bytes += len(r.stored)
}

func (c *cache) drop(key store.Key) {
	if r := c.records[key]; r != nil {
		c.bytes -= len(r.stored)
		delete(c.records, key)
	}
}

// ClearCache forgets every record, so that removed secrets leave memory too.
func (es *Endpoints) ClearCache() {
	es.cache.mu.Lock()
	defer es.cache.mu.Unlock()
	es.cache.records, es.cache.bytes, es.cache.routes = nil, 0, nil
}
