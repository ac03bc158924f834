package mysql

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// maxFold is how many markers one query takes. An endpoint that has more stays
// on the ready list, and the next update takes the next oldest.
const maxFold = 5000

// held is an endpoint whose row this transaction has locked.
type held struct {
	store.Endpoint
	stored front
	// floor is no later than the endpoint's true front, leaving aside deliveries
	// whose markers are still to come. Exact reports that it is the front.
	floor front
	exact bool
	// keys are the ordering keys that need a head elected.
	keys []string
}

// holdings are the endpoints that a transaction has locked.
type holdings map[store.Key]*held

func (h holdings) inOrder() []*held {
	return slices.SortedFunc(maps.Values(h), func(a, b *held) int { return sqlstore.CompareKeys(a.Key(), b.Key()) })
}

// lock locks the endpoints that exist. How ends the query. They are taken in
// order of shard and key, since no server sees a deadlock across shards.
func (h holdings) lock(s *Store, keys []store.Key, how string) (statements []statement) {
	slices.SortFunc(keys, sqlstore.CompareKeys)
	for _, keys := range byShard(s, keys, func(k store.Key) string { return k.Tenant }) {
		statements = append(statements, chunked(keys, func(keys []store.Key) statement {
			return visit(stmt(`SELECT `+endpointColumns+`, first_due, first_expiry FROM {db}outhook_endpoints FORCE INDEX (PRIMARY) WHERE ? `+how, amongKeys("id", keys)),
				func(e *held) []any { return append(endpointFields(&e.Endpoint), &e.stored.due, &e.stored.expiry) },
				func(e held) {
					e.floor = e.stored
					h[e.Key()] = &e
				})
		})...)
	}
	return statements
}

type marker struct {
	id, due int64
	orderingKey
}

// takeMarkers folds the markers of the held endpoints into their floors and
// keys. It returns the other keys that have markers. The queries that lock the
// endpoints may still be queued, to share its first round trip.
func (h holdings) takeMarkers(ctx context.Context, c *session, keys []store.Key) (unheld []store.Key, err error) {
	keys = slices.SortedFunc(slices.Values(keys), sqlstore.CompareKeys)
	var taken []ref
	for len(keys) > 0 {
		asked := keys[:min(len(keys), maxList)]
		found, err := fetch(ctx, c, stmt(`SELECT id, due_at, tenant, endpoint_id, ordering_key FROM {db}outhook_markers FORCE INDEX (by_endpoint)
			WHERE ? ORDER BY tenant, endpoint_id, due_at LIMIT ?`, amongKeys("endpoint_id", asked), maxFold),
			func(m *marker) []any { return []any{&m.id, &m.due, &m.endpoint.Tenant, &m.endpoint.ID, &m.key} })
		if err != nil {
			return nil, err
		}
		for _, m := range found {
			e := h[m.endpoint]
			if e == nil {
				unheld = append(unheld, m.endpoint)
				continue
			}
			taken = append(taken, ref{m.endpoint.Tenant, m.id})
			if m.key == "" {
				e.floor.due = min(e.floor.due, m.due)
			} else {
				e.keys = append(e.keys, m.key)
			}
		}
		if len(found) == maxFold {
			asked = asked[:slices.Index(asked, found[maxFold-1].endpoint)+1]
		}
		keys = keys[len(asked):]
	}
	c.queue(c.deleteRefs("outhook_markers", "PRIMARY", "id", taken)...)
	return slices.Compact(unheld), nil
}

// elect makes the head of each noted ordering key eligible, and no other row of
// it. Appends cannot decide this, as the row ahead may finish before they commit.
func (h holdings) elect(ctx context.Context, c *session) error {
	type row struct {
		sqlstore.Contender
		orderingKey
		due int64
	}
	var queries []statement
	for _, e := range h.inOrder() {
		slices.Sort(e.keys)
		for _, key := range slices.Compact(e.keys) {
			queries = append(queries, stmt(`SELECT seq, event_seq, lane, due_at, tenant, endpoint_id, ordering_key FROM {db}outhook_deliveries FORCE INDEX (by_order)
				WHERE ordering_key = ? AND tenant = ? AND endpoint_id = ? AND lane >= 0 ORDER BY lane, event_seq LIMIT 2`, key, e.Tenant, e.ID))
		}
		e.keys = nil
	}
	if len(queries) == 0 {
		return nil
	}
	contenders, due := map[orderingKey][]sqlstore.Contender{}, map[int64]int64{}
	err := c.send(ctx, unions(queries, func(r *row) []any {
		return []any{&r.Seq, &r.EventSeq, &r.Lane, &r.due, &r.endpoint.Tenant, &r.endpoint.ID, &r.key}
	}, func(r row) {
		contenders[r.orderingKey], due[r.Seq] = append(contenders[r.orderingKey], r.Contender), r.due
	})...)
	if err != nil {
		return err
	}

	var moved []ref
	for at, firstTwo := range contenders {
		slices.SortFunc(firstTwo, func(a, b sqlstore.Contender) int {
			return cmp.Or(cmp.Compare(a.Lane, b.Lane), cmp.Compare(a.EventSeq, b.EventSeq))
		})
		for _, d := range sqlstore.Elect(firstTwo) {
			moved = append(moved, ref{at.endpoint.Tenant, d.Seq})
			if e := h[at.endpoint]; d.Lane == sqlstore.Eligible {
				e.floor.due = min(e.floor.due, due[d.Seq])
			} else {
				e.exact = false
			}
		}
	}
	c.queue(chunked(moved, func(moved []ref) statement {
		return stmt(`UPDATE {db}outhook_deliveries FORCE INDEX (PRIMARY) SET lane = 3 - lane WHERE ?`, among("seq", moved))
	})...)
	return nil
}

// inLane matches an endpoint's deliveries in one lane, from a due time on.
func (e *held) inLane(lane sqlstore.Lane, floor int64) statement {
	return stmt(`{db}outhook_deliveries FORCE INDEX (by_due) WHERE lane = ? AND tenant = ? AND endpoint_id = ? AND due_at >= ?`, int64(lane), e.Tenant, e.ID, floor)
}

// findFronts makes every floor exact.
func (h holdings) findFronts(ctx context.Context, c *session) error {
	type row struct {
		store.Key
		lane sqlstore.Lane
		due  int64
	}
	var queries []statement
	for _, e := range h.inOrder() {
		if e.exact {
			continue
		}
		for lane, floor := range []int64{sqlstore.InFlight: e.floor.expiry, sqlstore.Eligible: e.floor.due} {
			if floor != never {
				queries = append(queries, stmt(`SELECT tenant, endpoint_id, lane, due_at FROM ? ORDER BY due_at LIMIT 1`, e.inLane(sqlstore.Lane(lane), floor)))
			}
		}
		e.floor, e.exact = front{never, never}, true
	}
	if len(queries) == 0 {
		return nil
	}
	return c.send(ctx, unions(queries, func(r *row) []any { return []any{&r.Tenant, &r.ID, &r.lane, &r.due} }, func(r row) {
		if r.lane == sqlstore.InFlight {
			h[r.Key].floor.expiry = r.due
		} else {
			h[r.Key].floor.due = r.due
		}
	})...)
}

// settle works out the endpoints' turns afresh and writes those that have changed.
// An endpoint is replaced by its entry in edited, if it has one.
func (h holdings) settle(ctx context.Context, c *session, edited map[store.Key]*store.Endpoint) error {
	if err := h.elect(ctx, c); err != nil {
		return err
	}
	if err := h.findFronts(ctx, c); err != nil {
		return err
	}
	var whole, turns []statement
	for _, was := range h.inOrder() {
		switch e := cmp.Or(edited[was.Key()], &was.Endpoint); {
		case !sqlstore.SameButNotBefore(&was.Endpoint, e):
			whole = append(whole, endpointRow(e, was.floor))
		case was.floor != was.stored || !was.NotBefore.Equal(e.NotBefore):
			turns = append(turns, endpointRow(&store.Endpoint{Tenant: e.Tenant, ID: e.ID, NotBefore: e.NotBefore}, was.floor))
		}
	}
	c.queue(inserts(replaceEndpoints, whole)...)
	c.queue(inserts(replaceTurns, turns)...)
	return nil
}

var (
	replaceEndpoints = insertEndpoints + overwriting(`not_before, `+turnColumns+`, `+endpointState)
	replaceTurns     = insertEndpoints + overwriting(`not_before, `+turnColumns)
)
