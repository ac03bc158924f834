package sqlitedb

import (
	"cmp"
	"maps"
	"slices"

	"github.com/outhook/outhook/store"
)

const (
	// maxCacheBytes is about how much the cache keeps between transactions.
	maxCacheBytes = 64 << 20
	// recordBytes is about what a cached record takes beside its Extra.
	recordBytes = 512
)

// cache spares the writer from reading back what it wrote itself. It is kept by
// tenant, so that one tenant's size or failures cost the others nothing. It is
// emptied only when another connection has committed.
type cache struct {
	tenants map[string]*cachedTenant
	bytes   int
	// transaction counts the transactions that have begun.
	transaction int
	// lastAttempt is the highest seq that an attempt has had, or 0 if unknown.
	lastAttempt int64
}

type cachedTenant struct {
	settings  store.Settings
	endpoints map[string]*endpointRow
	// live is the endpoints that are not deleted, by id, if listed is set.
	live   []*endpointRow
	listed bool
	// routing is a copy of live for Route. It is nil once a row has changed.
	routing []store.Endpoint

	bytes int
	// used is the last transaction that looked at the tenant.
	used int
}

// begin starts a transaction. If the cache is full, it drops the tenants that
// have held the most bytes for the longest without using them.
func (c *cache) begin() {
	c.transaction++
	if c.bytes <= maxCacheBytes {
		return
	}
	waste := func(id string) int64 { return int64(c.tenants[id].bytes) * int64(c.transaction-c.tenants[id].used) }
	for _, id := range slices.SortedFunc(maps.Keys(c.tenants), func(a, b string) int { return cmp.Compare(waste(b), waste(a)) }) {
		if c.drop(id); c.bytes <= maxCacheBytes*7/8 {
			return
		}
	}
}

// rollBack drops all that the transaction may have changed.
func (c *cache) rollBack() {
	c.lastAttempt = 0
	for id, t := range c.tenants {
		if t.used == c.transaction {
			c.drop(id)
		}
	}
}

func (c *cache) drop(tenant string) {
	if t, ok := c.tenants[tenant]; ok {
		c.bytes -= t.bytes
		delete(c.tenants, tenant)
	}
}

func (c *cache) charge(t *cachedTenant, bytes int) {
	t.bytes += bytes
	c.bytes += bytes
}

// keep returns the one cached copy of a row.
func (c *cache) keep(t *cachedTenant, e *endpointRow) *endpointRow {
	if kept, ok := t.endpoints[e.ID]; ok {
		return kept
	}
	t.endpoints[e.ID], e.tenant = e, t
	c.charge(t, recordBytes+len(e.Extra))
	return e
}

func (s *session) tenant(id string) (*cachedTenant, error) {
	t, ok := s.cache.tenants[id]
	if !ok {
		settings, err := s.settings(store.SettingsRequest{Tenant: id})
		if err != nil {
			return nil, err
		}
		if s.cache.tenants == nil {
			s.cache.tenants = map[string]*cachedTenant{}
		}
		t = &cachedTenant{settings: settings, endpoints: map[string]*endpointRow{}}
		s.cache.tenants[id] = t
		s.cache.charge(t, recordBytes+len(settings.Extra))
	}
	t.used = s.cache.transaction
	return t, nil
}

// listedTenant is tenant with live and routing filled in.
func (s *session) listedTenant(id string) (*cachedTenant, error) {
	t, err := s.tenant(id)
	if err != nil {
		return nil, err
	}
	if !t.listed {
		rows, err := all(s, `SELECT `+endpointColumns+` WHERE p.tenant = ? AND p.deleted_at IS NULL ORDER BY p.id`, []any{id}, endpointFields)
		if err != nil {
			return nil, err
		}
		t.live, t.listed = make([]*endpointRow, len(rows)), true
		for i, row := range rows {
			t.live[i] = s.cache.keep(t, &row)
		}
	}
	if t.routing == nil {
		t.routing = make([]store.Endpoint, len(t.live))
		for i, row := range t.live {
			t.routing[i] = row.Endpoint
		}
	}
	return t, nil
}

// place returns where an endpoint is, or belongs, in live.
func (t *cachedTenant) place(id string) (at int, found bool) {
	return slices.BinarySearchFunc(t.live, id, func(row *endpointRow, id string) int { return cmp.Compare(row.ID, id) })
}

// changed brings the lists up to date with a row that was written.
func (t *cachedTenant) changed(row *endpointRow) {
	if t.routing = nil; !t.listed {
		return
	}
	switch at, found := t.place(row.ID); {
	case found && !row.DeletedAt.IsZero():
		t.live = slices.Delete(t.live, at, at+1)
	case !found && row.DeletedAt.IsZero():
		t.live = slices.Insert(t.live, at, row)
	}
}

// endpoint returns nil if there is none.
func (s *session) endpoint(key store.Key) (*endpointRow, error) {
	t, err := s.tenant(key.Tenant)
	if err != nil {
		return nil, err
	}
	if e, ok := t.endpoints[key.ID]; ok {
		return e, nil
	}
	rows, err := all(s, `SELECT `+endpointColumns+` WHERE p.tenant = ? AND p.id = ?`, []any{key.Tenant, key.ID}, endpointFields)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	return s.cache.keep(t, &rows[0]), nil
}
