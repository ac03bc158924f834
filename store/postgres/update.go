package postgres

import (
	"context"
	"slices"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// Update implements [store.Store], in two round trips. The first locks and
// loads; the second writes, commits and reads the events that were claimed.
func (s *Store) Update(ctx context.Context, req store.UpdateRequest) (result store.UpdateResult, err error) {
	err = s.withConn(ctx, func(send sender) error {
		ls := newLocks(req.Targets)
		if err := send(ctx, append([]statement{begin, fixedPlans, ls.take(), ls.read(allMarkers, true)}, ls.load()...)...); err != nil {
			return err
		}
		held := ls.held()
		if len(held) < len(req.Targets) {
			signal(s.health.blocked)
		}
		changes, err := sqlstore.Apply(req, ls.now, column(held, func(l *locked) store.View { return l.view }))
		if err != nil {
			return err
		}
		statements, claimed := writeChanges(ls.now, held, changes)
		statements = append(statements, commit)
		if len(claimed) > 0 {
			// After the commit, so that a node that stalls over large payloads
			// holds no lock. Retention leaves an event that is in flight.
			result.Events = make(map[int64]store.Event, len(claimed))
			statements = append(statements, fixedPlans, loadEvents(claimed, result.Events))
		}
		return send(ctx, statements...)
	})
	if err != nil {
		return store.UpdateResult{}, err
	}
	return result, nil
}

// The parts of a view. Each statement that loads deliveries selects, before
// their columns, the number of their target and one of these.
const (
	partInFlight = iota
	partDue
	partSuccessors
	partNamed
)

// load follows [locks.read], and fills in the views' deliveries.
func (ls *locks) load() []statement {
	statements := []statement{ls.loadQueues()}
	if slices.ContainsFunc(ls.targets, func(t store.Target) bool { return t.Newest && t.Due > 0 }) {
		statements = append(statements, ls.loadNewest())
	}
	return append(statements, ls.loadNamed()...)
}

func (ls *locks) intoViews(st statement) statement {
	var i, part int
	var d store.Delivery
	fields := append([]any{&i, &part}, deliveryFields(&d)...)
	return st.each(func(row scanner) error {
		d = store.Delivery{}
		if err := row.Scan(fields...); err != nil {
			return err
		}
		v := &ls.slots[i-1].view
		to := [...]*[]store.Delivery{partInFlight: &v.InFlight, partDue: &v.Due, partSuccessors: &v.Successors, partNamed: &v.Named}[part]
		*to = append(*to, d)
		return nil
	})
}

// dueLimits returns each target's Due if its Newest is as given, and else 0.
func (ls *locks) dueLimits(newest bool) []int64 {
	return column(ls.targets, func(t store.Target) int64 {
		if t.Newest != newest {
			return 0
		}
		return int64(max(0, t.Due))
	})
}

func (ls *locks) loadQueues() statement {
	return ls.intoViews(stmt(`SELECT h.i, q.* FROM `+heldEndpoints+`, LATERAL (
			WITH in_flight AS MATERIALIZED (
				SELECT `+deliveryColumns+` FROM {schema}outhook_queue WHERE tenant = h.t AND endpoint_id = h.e AND lane = 0 AND due_at >= h.expiry
			)
			SELECT 0, * FROM in_flight
			UNION ALL
			(SELECT 1, `+deliveryColumns+` FROM {schema}outhook_queue WHERE tenant = h.t AND endpoint_id = h.e AND lane = 1
				AND due_at BETWEEN h.due AND `+lockTime+` ORDER BY due_at, seq LIMIT ($1::bigint[])[h.i])
			UNION ALL
			SELECT 2, next.* FROM (SELECT DISTINCT ordering_key AS key FROM in_flight WHERE ordering_key <> '' AND ($2::boolean[])[h.i]) k, LATERAL (
				SELECT `+deliveryColumns+` FROM {schema}outhook_queue
				WHERE ordering_key = k.key AND tenant = h.t AND endpoint_id = h.e AND lane = 2 AND ordering_key <> '' ORDER BY event_seq LIMIT 1
			) next
		) q`, ls.dueLimits(false), column(ls.targets, func(t store.Target) bool { return t.Successors })))
}

func (ls *locks) loadNewest() statement {
	return ls.intoViews(stmt(`SELECT h.i, 1, q.* FROM `+heldEndpoints+`, LATERAL (
			SELECT * FROM (
				SELECT `+deliveryColumns+` FROM {schema}outhook_queue WHERE tenant = h.t AND endpoint_id = h.e AND lane = 1
				AND due_at BETWEEN h.due AND `+lockTime+` ORDER BY due_at DESC, seq DESC LIMIT greatest(($1::bigint[])[h.i], $2::bigint)
			) latest ORDER BY seq DESC LIMIT ($1::bigint[])[h.i]
		) q`, ls.dueLimits(true), sqlstore.NewestAmong))
}

func (ls *locks) loadNamed() []statement {
	// Target i's deliveries are seqs[bounds[i]+1 : bounds[i+1]], as SQL counts.
	var seqs []int64
	bounds := []int32{0}
	for _, t := range ls.targets {
		seqs = append(seqs, t.Named...)
		bounds = append(bounds, int32(len(seqs)))
	}
	if len(seqs) == 0 {
		return nil
	}
	const named = heldEndpoints + `, unnest(($1::bigint[])[($2::int[])[h.i] + 1 : ($2::int[])[h.i + 1]]) n (seq)`
	return []statement{
		// The lock keeps Prune from removing a delivery as it is replayed.
		stmt(`SELECT FROM `+named+`, LATERAL (
			SELECT FROM {schema}outhook_outcomes WHERE seq = n.seq AND (tenant, endpoint_id) = (h.t, h.e) FOR UPDATE) kept`, seqs, bounds),
		ls.intoViews(stmt(`SELECT h.i, 3, d.* FROM `+named+`, LATERAL (
			SELECT `+deliveryColumns+` FROM {schema}outhook_delivery_log WHERE seq = n.seq LIMIT 1) d
			WHERE (d.tenant, d.endpoint_id) = (h.t, h.e)`, seqs, bounds)),
	}
}
