package postgres

import (
	"math"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// locked is an endpoint whose row this transaction holds.
type locked struct {
	target *store.Target
	view   store.View
	floors floors
	// settled reports that the endpoint's stored turn is that of an eligible
	// delivery, which nothing has yet displaced.
	settled bool
	// keys are the ordering keys that need a head elected.
	keys []string
}

// floors are where searches of an endpoint's queue start, so that they do not
// pass over the index entries that await a vacuum. The zero value is always true.
type floors struct {
	// due is no later than the due time of any eligible delivery, leaving aside
	// those whose markers are still to come.
	due time.Time
	// expiry is no later than the end of any lease.
	expiry time.Time
}

// The statements of one round trip cannot take each other's results as
// arguments. So those that lock leave theirs in settings that last until the
// transaction ends, and these expressions read them back.
const (
	// heldEndpoints is a table of the endpoints that were really locked. The
	// column i numbers the targets from 1.
	heldEndpoints = `json_to_recordset(current_setting('outhook.held')::json) h (i int, t text, e text, due timestamptz, expiry timestamptz)`
	// lockTime is the clock's reading once the locks were held.
	lockTime = `(SELECT current_setting('outhook.now')::timestamptz)`
)

// locks is the result of locking some targets.
type locks struct {
	targets []store.Target
	now     time.Time
	// slots has an entry for each target, which is nil unless it was locked.
	slots []*locked
}

func newLocks(targets []store.Target) *locks {
	return &locks{targets: targets, slots: make([]*locked, len(targets))}
}

// held lists the locked endpoints, in the order of their targets.
func (ls *locks) held() []*locked {
	return slices.DeleteFunc(slices.Clone(ls.slots), func(l *locked) bool { return l == nil })
}

// take locks the endpoints. It waits for locks in key order and only then tries
// those that are optional, so two updates cannot deadlock.
func (ls *locks) take() statement {
	order := make([]int32, len(ls.targets))
	for i := range order {
		order[i] = int32(i + 1)
	}
	slices.SortFunc(order, func(a, b int32) int { return sqlstore.CompareKeys(ls.targets[a-1].Key, ls.targets[b-1].Key) })
	tenants, ids := keyColumns(column(order, func(i int32) store.Key { return ls.targets[i-1].Key }))
	return stmt(`WITH k AS MATERIALIZED (
			SELECT * FROM unnest($1::int[], $2::text[], $3::text[], $4::boolean[]) k (i, t, e, if_free)
		), held AS (
			SELECT i, t, e FROM k, LATERAL (SELECT FROM {schema}outhook_endpoints WHERE tenant = k.t AND id = k.e AND NOT k.if_free FOR NO KEY UPDATE) waited
			UNION ALL
			SELECT i, t, e FROM k, LATERAL (SELECT FROM {schema}outhook_endpoints WHERE tenant = k.t AND id = k.e AND k.if_free FOR NO KEY UPDATE SKIP LOCKED) free
		)
		SELECT set_config('outhook.now', to_json(clock_timestamp()) #>> '{}', true)::timestamptz,
			set_config('outhook.held', coalesce(json_agg(held), '[]')::text, true) IS NULL
		FROM held`,
		order, tenants, ids, column(order, func(i int32) bool { return ls.targets[i-1].IfFree }),
	).into(&ls.now, nil)
}

// allMarkers is the limit with which [locks.read] leaves no marker behind.
const allMarkers = math.MaxInt64

// read follows take, as a statement of its own so that it sees what each lock's
// last holder wrote. It reads the endpoints, removes up to maxMarkers markers
// of each, elects the heads of their ordering keys and works out the floors.
func (ls *locks) read(maxMarkers int64, withExtra bool) statement {
	var i int
	var l locked
	fields := append(endpointFields(&l.view.Endpoint), &i, &l.view.Settings.Suspended, &l.view.Settings.Extra, &l.floors.due, &l.floors.expiry, &l.settled, nil)
	return stmt(`WITH marked AS MATERIALIZED (
			SELECT h.i, `+endpointHead+`, CASE WHEN $2::boolean THEN e.extra END AS extra, m.markers, moves.seqs,
				least(e.first_due, m.due_at, moves.due_at, now()) AS due,
				CASE WHEN e.expiry_xid = e.writer THEN coalesce(e.first_expiry, '9999-12-31 23:59:59.999999Z') ELSE $3::timestamptz END AS expiry,
				coalesce(e.first_due <= least(m.due_at, now()) AND m.keys IS NULL, false) AS settled
			FROM `+heldEndpoints+`, LATERAL (
				SELECT *, xmin AS writer FROM {schema}outhook_endpoints WHERE tenant = h.t AND id = h.e LIMIT 1
			) e, LATERAL (
				SELECT array_agg(ctid) AS markers, min(due_at) AS due_at, array_agg(ordering_key) FILTER (WHERE ordering_key <> '') AS keys
				FROM (SELECT ctid, due_at, ordering_key FROM {schema}outhook_markers WHERE tenant = h.t AND endpoint_id = h.e LIMIT $1) some_markers
			) m, LATERAL (
				SELECT array_agg(c.seq) AS seqs, min(c.due_at) AS due_at
				FROM (SELECT DISTINCT h.t, h.e, key FROM unnest(m.keys) key) k, LATERAL (`+misplacedRows+`) c
			) moves
		), taken AS (
			DELETE FROM {schema}outhook_markers WHERE ctid = ANY (ARRAY(SELECT unnest(markers) FROM marked))
		), elected AS (
			UPDATE {schema}outhook_queue SET lane = 3 - lane WHERE seq = ANY (ARRAY(SELECT unnest(seqs) FROM marked))
		)
		SELECT `+endpointColumns+`, e.i, coalesce(t.suspended, false), CASE WHEN $2::boolean THEN t.extra END, e.due, e.expiry, e.settled,
			(SELECT set_config('outhook.held', json_agg(h)::text, true) IS NULL FROM (SELECT i, tenant AS t, id AS e, due, expiry FROM marked) h)
		FROM marked e LEFT JOIN LATERAL (SELECT * FROM {schema}outhook_tenants WHERE tenant = e.tenant LIMIT 1) t ON true`,
		maxMarkers, withExtra, time.Time{},
	).each(func(row scanner) error {
		l = locked{}
		if err := row.Scan(fields...); err != nil {
			return err
		}
		l.target = &ls.targets[i-1]
		ls.slots[i-1] = new(l)
		return nil
	})
}
