package sqlstore

import "sync"

const (
	// maxCacheBytes is about how much each cache holds.
	maxCacheBytes = 64 << 20
	// recordBytes is about what a cached record takes beside its blobs.
	recordBytes = 400
)

// cache keeps values that never change, each of which has a version for its user to check
// against the database. It makes room at random. The zero value is empty.
type cache[K comparable, V interface{ size() int }] struct {
	mu     sync.RWMutex
	values map[K]V
	bytes  int
}

func (c *cache[K, V]) get(key K) V {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.values[key]
}

func (c *cache[K, V]) put(key K, value V) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drop(key)
	if value.size() > maxCacheBytes {
		return
	}
	for other := range c.values {
		if c.bytes+value.size() <= maxCacheBytes {
			break
		}
		c.drop(other)
	}
	if c.values == nil {
		c.values = map[K]V{}
	}
	c.values[key] = value
	c.bytes += value.size()
}

func (c *cache[K, V]) drop(key K) {
	if value, ok := c.values[key]; ok {
		c.bytes -= value.size()
		delete(c.values, key)
	}
}
