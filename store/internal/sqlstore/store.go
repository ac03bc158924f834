package sqlstore

import (
	"cmp"
	"context"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

// Store is a [store.Store] on a [Driver].
type Store struct {
	driver  Driver
	options Options

	routings    cache[string, *routing]
	definitions cache[Ref, *definition]
	leased      cache[Ref, leaseCounts]
	appends     *appendQueues
	rota        rota
}

var _ store.Store = (*Store)(nil)

// New returns a store, without using the driver yet.
func New(driver Driver, options Options) *Store {
	s := &Store{driver: driver, options: options}
	s.appends = startAppendQueues(s)
	return s
}

// Close refuses further appends, and waits for those that share commits.
func (s *Store) Close() { s.appends.close() }

func read[T any](ctx context.Context, s *Store, f func(Session) (T, error)) (T, error) {
	return call(ctx, s.driver.Read, f)
}

func write[T any](ctx context.Context, s *Store, f func(Tx) (T, error)) (T, error) {
	return call(ctx, s.driver.Write, f)
}

func call[S, T any](ctx context.Context, run func(context.Context, func(S) error) error, f func(S) (T, error)) (T, error) {
	var result, zero T
	if err := ctx.Err(); err != nil {
		return zero, err
	}
	err := run(ctx, func(session S) (err error) {
		result, err = f(session)
		return err
	})
	if err != nil {
		return zero, err
	}
	return result, nil
}

// collect queues a query that appends its rows to out.
func collect[T any](c Session, out *[]T, read func(Row) T, q Query) {
	q.Row = func(r Row) { *out = append(*out, read(r)) }
	c.Select(q)
}

// fetch runs a query, and all that is queued before it.
func fetch[T any](c Session, read func(Row) T, q Query) ([]T, error) {
	var rows []T
	collect(c, &rows, read, q)
	err := c.Flush()
	return rows, err
}

func readClock(c Session, tenant string) (time.Time, error) {
	var now time.Time
	c.ReadClock(tenant, &now)
	err := c.Flush()
	return now, err
}

func readRef(r Row) Ref { return Ref{r.Text(), r.Int()} }

func compareRefs(a, b Ref) int { return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.N, b.N)) }

// refKeys returns the distinct refs, sorted, as keys of the tenant and a column.
func refKeys(column string, refs ...Ref) Rows {
	keys := Rows{Columns: []string{"tenant", column}, Values: make([]any, 0, 2*len(refs))}
	refs = slices.Clone(refs)
	slices.SortFunc(refs, compareRefs)
	for _, ref := range slices.Compact(refs) {
		keys.Add(ref.Tenant, ref.N)
	}
	return keys
}

// tenantKeys returns the distinct tenants, sorted, as keys.
func tenantKeys(tenants ...string) Rows {
	keys := Rows{Columns: []string{"tenant"}}
	for _, tenant := range slices.Compact(slices.Sorted(slices.Values(tenants))) {
		keys.Add(tenant)
	}
	return keys
}

// scope is the part of the store that a query is about.
type scope struct {
	tenant     string
	all        bool
	endpointID string
}

func (s scope) endpoint() Ref { return EndpointRef(store.Key{Tenant: s.tenant, ID: s.endpointID}) }

// keys returns the one key of the scope, or no columns for all tenants.
func (s scope) keys() Rows {
	switch {
	case s.all:
		return Rows{}
	case s.endpointID == "":
		return tenantKeys(s.tenant)
	}
	return refKeys("endpoint", s.endpoint())
}

// with returns the scope's key with further columns.
func (s scope) with(columns string, values ...any) Rows {
	keys := s.keys()
	return Rows{Columns: append(keys.Columns, NewRows(columns).Columns...), Values: append(keys.Values, values...)}
}

// index chooses among the indexes for each size of scope.
func (s scope) index(all, tenant, endpoint *Index) *Index {
	switch {
	case s.all:
		return all
	case s.endpointID == "":
		return tenant
	}
	return endpoint
}

// page is the part of a listing by number that a call asks for.
type page struct {
	// after is the last number of the page before, or 0.
	after      int64
	descending bool
	limit      int
}

// of returns a query for the page, in the order of a column.
func (p page) of(column string, q Query) Query {
	q.Order = column
	q.Descending = p.descending
	q.Limit = p.limit
	switch {
	case p.after == 0:
	case p.descending:
		q.Starts = OneRow(column, max(p.after, 0)-1)
	default:
		q.Starts = OneRow(column, min(p.after, math.MaxInt64-1)+1)
	}
	return q
}

// cut returns the page out of some items, which may repeat.
func cut[T any](p page, items []T, number func(T) int64) []T {
	items = slices.DeleteFunc(items, func(item T) bool {
		return p.after != 0 && (number(item) == p.after || number(item) > p.after == p.descending)
	})
	slices.SortFunc(items, func(a, b T) int { return cmp.Compare(number(a), number(b)) })
	items = slices.CompactFunc(items, func(a, b T) bool { return number(a) == number(b) })
	if p.descending {
		slices.Reverse(items)
	}
	return first(items, p.limit)
}

func (r Ref) number() int64 { return r.N }

func first[T any](items []T, n int) []T { return items[:min(n, len(items))] }

// next returns the lowest string above another, since none has a NUL.
func next(s string) string { return s + "\x01" }

// each returns a value for each item.
func each[T, V any](items []T, value func(T) V) []V {
	values := make([]V, len(items))
	for i, item := range items {
		values[i] = value(item)
	}
	return values
}

// byPartition divides items by the shards of their tenants, for a transaction each.
func byPartition[T any](s *Store, items []T, tenant func(T) string) [][]T {
	if len(items) == 0 {
		return nil
	}
	if s.options.Partition == nil {
		return [][]T{items}
	}
	groups := map[string][]T{}
	for _, item := range items {
		partition := s.options.Partition(tenant(item))
		groups[partition] = append(groups[partition], item)
	}
	return slices.Collect(maps.Values(groups))
}

// randomNumber returns a positive number. As a version, it differs from all earlier ones
// even after a rollback or a restore.
func randomNumber() int64 { return 1 + rand.Int64N(math.MaxInt64) }
