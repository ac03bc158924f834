package sqlstore

import (
	"context"
	"time"

	"github.com/outhook/outhook/store"
)

const trailColumns = "tenant, created_at, endpoint_id, actor, kind, details"

func insertTrail(tx Tx, tenant string, now time.Time, entries []store.TrailEntry) {
	if len(entries) == 0 {
		return
	}
	rows := NewRows(trailColumns)
	for _, e := range entries {
		rows.Add(tenant, now.UnixMicro(), e.EndpointID, e.Actor, e.Kind, e.Details)
	}
	tx.Insert(Trail, rows)
}

func readTrailEntry(r Row) store.TrailEntry {
	return store.TrailEntry{Seq: r.Int(), Tenant: r.Text(), At: timeOf(r.Int()), EndpointID: r.Text(), Actor: r.Text(), Kind: r.Text(), Details: r.Bytes()}
}

// Trail implements [store.Store].
func (s *Store) Trail(ctx context.Context, q store.TrailQuery) ([]store.TrailEntry, error) {
	in := scope{q.Tenant, q.AllTenants, q.EndpointID}
	query := Query{Index: in.index(Trail, TrailByTenant, TrailByEndpoint), Columns: "seq, " + trailColumns, Keys: in.keys()}
	if query.Index == TrailByEndpoint {
		query.Keys = OneRow("tenant, endpoint_id", q.Tenant, q.EndpointID)
	}
	return read(ctx, s, func(c Session) ([]store.TrailEntry, error) {
		return fetch(c, readTrailEntry, page{q.After, true, q.Limit}.of("seq", query))
	})
}
