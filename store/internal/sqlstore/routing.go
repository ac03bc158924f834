package sqlstore

import (
	"cmp"
	"slices"

	"github.com/outhook/outhook/store"
)

// A tenant is costly to append for from this many endpoints, or bytes of them.
const (
	costlyEndpoints = 64
	costlyBytes     = 128 << 10
)

// routing is a tenant's settings and live endpoints.
type routing struct {
	version   int64
	settings  store.Settings
	endpoints []store.Endpoint
	// refs has the number of each endpoint.
	refs  []int64
	bytes int
}

func (r *routing) size() int { return recordBytes + len(r.settings.Extra) + r.bytes }

func (r *routing) costly() bool {
	return r != nil && (len(r.endpoints) >= costlyEndpoints || r.bytes >= costlyBytes)
}

// refOf returns the number of one of the endpoints.
func (r *routing) refOf(id string) (int64, bool) {
	i, found := slices.BinarySearchFunc(r.endpoints, id, func(e store.Endpoint, id string) int { return cmp.Compare(e.ID, id) })
	if !found {
		return 0, false
	}
	return r.refs[i], true
}

// selectVersions queues a query for the versions of routings. A tenant may have none.
func selectVersions(c Session, tenants Rows) map[string]int64 {
	versions := make(map[string]int64, tenants.Len())
	c.Select(Query{Index: Routings, Columns: "tenant, version", Keys: tenants, Row: func(r Row) {
		tenant := r.Text()
		versions[tenant] = r.Int()
	}})
	return versions
}

// readRoutings reads no more than the versions, unless a tenant has changed.
func (s *Store) readRoutings(c Session, tenants []string) (map[string]*routing, error) {
	versions := selectVersions(c, tenantKeys(tenants...))
	if err := c.Flush(); err != nil {
		return nil, err
	}
	routings := make(map[string]*routing, len(versions))
	var changed []string
	for _, tenant := range tenants {
		if routings[tenant] != nil {
			continue
		}
		r := s.routings.get(tenant)
		if r == nil || r.version != versions[tenant] {
			r = &routing{}
			changed = append(changed, tenant)
		}
		routings[tenant] = r
	}
	if len(changed) == 0 {
		return routings, nil
	}

	keys := tenantKeys(changed...)
	settings := selectSettings(c, keys)
	var definitions []*definition
	collect(c, &definitions, readDefinition, Query{Index: EndpointsByID, Columns: routedColumns, Keys: keys, Where: SQL("deleted_at = ?", zeroTime)})
	versionsAfter := selectVersions(c, keys)
	if err := c.Flush(); err != nil {
		return nil, err
	}
	slices.SortFunc(definitions, func(a, b *definition) int { return cmp.Compare(a.ID, b.ID) })
	for _, d := range definitions {
		r := routings[d.Tenant]
		r.endpoints = append(r.endpoints, d.Endpoint)
		r.refs = append(r.refs, d.ref)
		r.bytes += d.size()
	}
	for _, tenant := range changed {
		r := routings[tenant]
		r.settings = settings[tenant]
		if version := versions[tenant]; version != 0 && version == versionsAfter[tenant] {
			r.version = version
			s.routings.put(tenant, r)
		}
	}
	return routings, nil
}

// changeRoutings tells every process that the settings or endpoints of some tenants have
// changed. These are the last locks that a transaction takes.
func changeRoutings(tx Tx, tenants ...string) {
	keys := tenantKeys(tenants...)
	versions := NewRows("version")
	for range keys.Len() {
		versions.Add(randomNumber())
	}
	tx.Upsert(Routings, keys, versions)
}
