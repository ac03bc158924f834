package postgres

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/outhook/outhook/store"
)

// admission bounds the tenants that a batch of appends will route.
type admission struct {
	// endpoints and bytes are the most that a tenant may have, in endpoints and
	// in the sum of their Extra.
	endpoints, bytes int64
}

var (
	anyTenant   = admission{math.MaxInt32, math.MaxInt64}
	lightTenant = admission{128, 128 << 10}

	errHeavyTenant = errors.New("postgres: the tenant is too costly to route beside others")
)

// route numbers the events, reads their tenants and asks for their deliveries.
// The events of a tenant that is not admitted get errHeavyTenant.
func (s *Store) route(ctx context.Context, send sender, items []*appendItem, admit admission, before ...statement) error {
	routings := map[string]*store.Routing{}
	for _, item := range items {
		routings[item.event.Tenant] = &store.Routing{}
	}
	tenants := slices.Collect(maps.Keys(routings))
	var now time.Time
	var seqs []int64
	var heavy []string
	number := collect(stmt(`SELECT nextval($1::text::regclass), (SELECT clock_timestamp()) FROM generate_series(1, $2::int) ORDER BY 1`,
		s.schema.qualify("{schema}outhook_event_seq"), len(items)), &seqs, func(seq *int64) []any { return []any{seq, &now} })

	known := s.extras.of(tenants)
	seen := map[string]extras{}
	var e store.Endpoint
	var digest []byte
	var admitted bool
	fields := append(endpointFields(&e), &digest, &admitted)
	statements := append(slices.Clip(before), number,
		stmt(`SELECT `+endpointHead+`, CASE WHEN admitted AND (extra_digest IN (SELECT unnest($4::bytea[]))) IS NOT TRUE THEN extra END, extra_digest, admitted
			FROM unnest($1::text[]) t (name), LATERAL (
				SELECT *, row_number() OVER so_far <= $2::bigint AND sum(coalesce(length(extra), 0)) OVER so_far <= $3::bigint AS admitted
				FROM {schema}outhook_endpoints WHERE tenant = t.name AND deleted_at IS NULL
				WINDOW so_far AS (ORDER BY id ROWS UNBOUNDED PRECEDING) ORDER BY id LIMIT $2::bigint + 1
			) e`, tenants, admit.endpoints, admit.bytes, known.digests(),
		).each(func(row scanner) error {
			e, digest = store.Endpoint{}, nil
			if err := row.Scan(fields...); err != nil {
				return err
			}
			if !admitted {
				heavy = append(heavy, e.Tenant)
				return nil
			}
			if digest != nil {
				if extra, ok := known[string(digest)]; ok {
					e.Extra = extra
				}
				if seen[e.Tenant] == nil {
					seen[e.Tenant] = extras{}
				}
				seen[e.Tenant][string(digest)] = e.Extra
			}
			routings[e.Tenant].Endpoints = append(routings[e.Tenant].Endpoints, e)
			return nil
		}),
		stmt(`SELECT tenant, suspended, extra FROM {schema}outhook_tenants WHERE tenant = ANY ($1::text[])`, tenants).each(func(row scanner) error {
			var tenant string
			var settings store.Settings
			if err := row.Scan(&tenant, &settings.Suspended, &settings.Extra); err != nil {
				return err
			}
			routings[tenant].Settings = settings
			return nil
		}),
	)
	if err := send(ctx, statements...); err != nil {
		return err
	}
	for _, tenant := range heavy {
		delete(routings, tenant)
	}
	for tenant := range routings {
		s.extras.keep(tenant, seen[tenant])
	}
	for i, item := range items {
		item.event.Seq, item.event.CreatedAt = seqs[i], now
		if routing := routings[item.event.Tenant]; routing != nil {
			routing.Now = now
			item.deliveries, item.err = item.route(*routing)
		} else {
			item.err = errHeavyTenant
		}
	}
	return nil
}

// extras holds large values of [store.Endpoint.Extra] by their digests.
type extras map[string][]byte

func (x extras) digests() [][]byte {
	digests := make([][]byte, 0, len(x))
	for digest := range x {
		digests = append(digests, []byte(digest))
	}
	return digests
}

func (x extras) size() (bytes int) {
	for _, extra := range x {
		bytes += len(extra)
	}
	return bytes
}

// maxCachedExtras bounds an [extraCache], in bytes.
const maxCachedExtras = 64 << 20

// extraCache holds the large records that each tenant's endpoints had when they
// were last read. It is never stale, since the database gives the digest of
// each record every time.
type extraCache struct {
	mu      sync.Mutex
	tenants map[string]extras
	bytes   int
}

func (c *extraCache) of(tenants []string) extras {
	c.mu.Lock()
	defer c.mu.Unlock()
	all := extras{}
	for _, tenant := range tenants {
		maps.Copy(all, c.tenants[tenant])
	}
	return all
}

// keep replaces a tenant's records, and makes room by dropping other tenants at
// random. A tenant that would take more than half the room is not kept.
func (c *extraCache) keep(tenant string, x extras) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drop(tenant)
	size := x.size()
	if size == 0 || size > maxCachedExtras/2 {
		return
	}
	for other := range c.tenants {
		if c.bytes+size <= maxCachedExtras {
			break
		}
		c.drop(other)
	}
	if c.tenants == nil {
		c.tenants = map[string]extras{}
	}
	c.tenants[tenant] = x
	c.bytes += size
}

func (c *extraCache) drop(tenant string) {
	c.bytes -= c.tenants[tenant].size()
	delete(c.tenants, tenant)
}
