package sqlstore

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

// definition is the part of an endpoint that seldom changes. Of its activity it has only
// the notices.
type definition struct {
	ref, version int64
	store.Endpoint
}

const (
	definedColumns    = "tenant, endpoint, endpoint_id, version, created_at, deleted_at, paused, disabled_cause, disabled_reason, extra, notice_at"
	definitionColumns = definedColumns + ", notices"
	routedColumns     = definedColumns + ", NULL"
)

func readDefinition(r Row) *definition {
	tenant, ref, id, version := r.Text(), r.Int(), r.Text(), r.Int()
	return &definition{ref, version, store.Endpoint{
		Tenant: tenant, ID: id, CreatedAt: timeOf(r.Int()), DeletedAt: timeOf(r.Int()), Paused: r.Int() != 0,
		DisabledCause: store.Cause(r.Text()), DisabledReason: r.Text(), Extra: r.Bytes(),
		Activity: store.Activity{NoticeAt: timeOf(r.Int()), Notices: r.Bytes()},
	}}
}

func addDefinition(rows *Rows, ref Ref, version int64, e *store.Endpoint) {
	rows.Add(ref.Tenant, ref.N, e.ID, version, e.CreatedAt.UnixMicro(), e.DeletedAt.UnixMicro(), flag(e.Paused),
		string(e.DisabledCause), e.DisabledReason, e.Extra, e.NoticeAt.UnixMicro(), e.Notices)
}

func (d *definition) size() int { return recordBytes + len(d.Extra) + len(d.Notices) }

// routesAs reports that an endpoint differs from the definition in its activity at most.
func (d *definition) routesAs(e *store.Endpoint) bool {
	return d.DisabledReason == e.DisabledReason && d.DisabledCause == e.DisabledCause && d.Paused == e.Paused &&
		d.CreatedAt.Equal(e.CreatedAt) && d.DeletedAt.Equal(e.DeletedAt) && bytes.Equal(d.Extra, e.Extra)
}

// with returns the whole endpoint, which its caller may keep and change.
func (d *definition) with(t *turn) store.Endpoint {
	e := d.Endpoint
	e.Extra = bytes.Clone(e.Extra)
	e.Notices = bytes.Clone(e.Notices)
	e.Failures = int(t.failures)
	e.NotBefore = timeOf(t.notBefore)
	e.TroubledUntil = timeOf(t.standing.troubledUntil)
	if t.pace != "" {
		e.Pace = []byte(t.pace)
	}
	return e
}

// insertEndpoints stores new endpoints, under the locks of their tenants.
func insertEndpoints(tx Tx, endpoints ...store.Endpoint) {
	definitions, turns := NewRows(definitionColumns), NewRows(turnColumns+", in_flight")
	for i := range endpoints {
		e := &endpoints[i]
		t := turn{ref: EndpointRef(e.Key()), id: e.ID, standing: status{version: randomNumber()}, at: Never, progress: progress{front: nowhere}}
		t.describe(e)
		addDefinition(&definitions, t.ref, t.standing.version, e)
		turns.Add(t.ref.Tenant, t.ref.N, t.id)
		turns.Add(t.values()...)
	}
	tenants := each(endpoints, func(e store.Endpoint) string { return e.Tenant })
	listTenants(tx, tenants...)
	tx.Insert(Turns, turns)
	tx.Insert(Endpoints, definitions)
	changeRoutings(tx, tenants...)
}

// PutEndpoint implements [store.Store].
func (s *Store) PutEndpoint(ctx context.Context, req store.PutEndpointRequest) error {
	_, err := write(ctx, s, func(tx Tx) (struct{}, error) { return struct{}{}, s.putEndpoint(tx, req) })
	return err
}

func (s *Store) putEndpoint(tx Tx, req store.PutEndpointRequest) error {
	ref := EndpointRef(req.Key)
	tx.Lock(Tenants, tenantKeys(req.Tenant))
	round := newRound(tx)
	round.lock(Wait, ref)
	var stored *definition
	tx.Select(Query{Index: Endpoints, Columns: definitionColumns, Keys: refKeys("endpoint", ref), Row: func(r Row) { stored = readDefinition(r) }})
	var slot store.Slot
	if req.Count {
		tx.Select(Query{
			Index: EndpointsByID, Columns: "COUNT(*)", Keys: tenantKeys(req.Tenant), Where: SQL("deleted_at = ?", zeroTime),
			Row: func(r Row) { slot.Count = int(r.Int()) },
		})
	}
	tx.ReadClock(req.Tenant, &round.now)
	if err := tx.Flush(); err != nil {
		return err
	}
	v := round.held[ref]
	switch {
	case v == nil:
	case v.id != req.ID:
		return fmt.Errorf("the id %q has the same hash as that of the endpoint %q; choose another", req.ID, v.id)
	case stored == nil:
		return v.undefined()
	default:
		v.definition = stored
		slot.Existing = new(stored.with(&v.turn))
	}
	slot.Now = round.now
	e, trail, err := req.Build(slot)
	if err != nil {
		return err
	}
	insertTrail(tx, req.Tenant, round.now, trail)
	if v == nil {
		insertEndpoints(tx, e)
		return nil
	}
	round.replace(v, &e)
	return round.save()
}

// Endpoints implements [store.Store].
func (s *Store) Endpoints(ctx context.Context, q store.EndpointQuery) ([]store.Endpoint, error) {
	if !q.AllTenants && q.After.Tenant > q.Tenant {
		return nil, ctx.Err()
	}
	return read(ctx, s, func(c Session) (found []store.Endpoint, err error) {
		var now time.Time
		if q.Troubled || q.NoticeDue {
			if now, err = readClock(c, q.Tenant); err != nil {
				return nil, err
			}
		}
		for rest := q; ; rest.Limit = q.Limit - len(found) {
			keys, err := endpointCandidates(c, rest, now)
			if err != nil {
				return nil, err
			}
			endpoints, err := loadEndpoints(c, keys)
			if err != nil {
				return nil, err
			}
			found = append(found, slices.DeleteFunc(endpoints, func(e store.Endpoint) bool { return !endpointMatches(&e, q, now) })...)
			if len(keys) < rest.Limit || len(found) == q.Limit || q.ID != "" && !q.AllTenants {
				return found, nil
			}
			rest.After = keys[len(keys)-1]
		}
	})
}

func endpointMatches(e *store.Endpoint, q store.EndpointQuery, now time.Time) bool {
	return e.DeletedAt.IsZero() &&
		(!q.Failing || e.Failures > 0 || e.DisabledReason != "") &&
		(!q.Troubled || e.TroubledUntil.After(now)) &&
		(!q.NoticeDue || !e.NoticeAt.IsZero() && !e.NoticeAt.After(now))
}

// endpointCandidates lists a page of keys through the index that has the fewest to pass over.
func endpointCandidates(c Session, q store.EndpointQuery, now time.Time) ([]store.Key, error) {
	query := Query{Columns: "tenant, endpoint_id", Keys: scope{tenant: q.Tenant, all: q.AllTenants}.keys(), Order: "endpoint_id", Limit: q.Limit}
	switch {
	case q.AllTenants:
		query.Order = "tenant, endpoint_id"
		query.Starts = OneRow(query.Order, q.After.Tenant, next(q.After.ID))
	case q.ID != "" && q.After.Tenant == q.Tenant && q.After.ID >= q.ID:
		return nil, nil
	case q.ID != "":
		return []store.Key{{Tenant: q.Tenant, ID: q.ID}}, nil
	case q.After.Tenant == q.Tenant:
		query.Starts = OneRow(query.Order, next(q.After.ID))
	}
	switch {
	case q.NoticeDue:
		query.Index = EndpointsByNotice
		query.Where = SQL("notice_at > ? AND notice_at <= ?", zeroTime, now.UnixMicro())
	case q.Troubled:
		query.Index = TurnsByTrouble
		query.Where = SQL("troubled_until > ?", now.UnixMicro())
	case q.Failing:
		query.Index = TurnsByID
		query.Where = SQL("(failures > 0 OR disabled = 1)")
	default:
		query.Index = EndpointsByID
		query.Where = SQL("deleted_at = ?", zeroTime)
	}
	if q.ID != "" {
		query.Where = And(query.Where, SQL("endpoint_id = ?", q.ID))
	}
	return fetch(c, readKey, query)
}

func readKey(r Row) store.Key { return store.Key{Tenant: r.Text(), ID: r.Text()} }

// maxRereads bounds how often a listing reads a record again, because it changed between
// the reading of its rows.
const maxRereads = 20

// loadEndpoints returns those that exist, in the order of their keys.
func loadEndpoints(c Session, keys []store.Key) ([]store.Endpoint, error) {
	refs := each(keys, EndpointRef)
	whole := make(map[int64]store.Endpoint, len(keys))
	for torn, tries := refs, 0; len(torn) > 0; tries++ {
		var turns []*turn
		collect(c, &turns, readTurn, Query{Index: Turns, Columns: turnColumns, Keys: refKeys("endpoint", torn...)})
		definitions := selectDefinitions(c, torn)
		if err := c.Flush(); err != nil {
			return nil, err
		}
		torn = nil
		for _, t := range turns {
			switch d := definitions[t.ref]; {
			case d == nil:
			case d.version == t.standing.version || tries == maxRereads:
				whole[t.ref.N] = d.with(t)
			default:
				torn = append(torn, t.ref)
			}
		}
	}
	var endpoints []store.Endpoint
	for i, ref := range refs {
		if e, ok := whole[ref.N]; ok && e.Key() == keys[i] {
			endpoints = append(endpoints, e)
		}
	}
	return endpoints, nil
}

// selectDefinitions queues a query for the definitions of endpoints.
func selectDefinitions(c Session, refs []Ref) map[Ref]*definition {
	definitions := make(map[Ref]*definition, len(refs))
	c.Select(Query{Index: Endpoints, Columns: definitionColumns, Keys: refKeys("endpoint", refs...), Row: func(r Row) {
		d := readDefinition(r)
		definitions[Ref{d.Tenant, d.ref}] = d
	}})
	return definitions
}
