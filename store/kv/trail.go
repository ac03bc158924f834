package kv

import (
	"context"

	"github.com/outhook/outhook/store"
)

func (t *txn) addTrail(tenant string, entries []store.TrailEntry) {
	for _, e := range entries {
		e.Seq = t.nextSeq()
		e.At, e.Tenant = t.now, tenant
		save(t, trail.bySeq(e.Seq), &e, trailForm)
		t.index(e.Seq, trailIndexes(&e)...)
	}
}

// removeTrail removes the first entries of an index, and reports whether it has more.
func (t *txn) removeTrail(index span, limit int) bool {
	return drain[int64](t, index, limit, number, func(seq int64) {
		e := need(t, trail.bySeq(seq), trailForm)
		t.delete(trailIndexes(&e)...)
		t.delete(trail.bySeq(seq))
	})
}

// Trail implements [store.Store].
func (s *Store) Trail(ctx context.Context, q store.TrailQuery) ([]store.TrailEntry, error) {
	return read(ctx, s, func(t *txn) (found []store.TrailEntry) {
		if q.AllTenants {
			return collect(t, under(trail.key()).page(q.After, true), q.Limit, trailForm)
		}
		index := trailByTenant.ofTenant(q.Tenant)
		if q.EndpointID != "" {
			index = trailByEndpoint.ofEndpoint(store.Key{Tenant: q.Tenant, ID: q.EndpointID})
		}
		for _, seq := range t.seqs(under(index).page(q.After, true), q.Limit) {
			found = append(found, need(t, trail.bySeq(seq), trailForm))
		}
		return found
	})
}
