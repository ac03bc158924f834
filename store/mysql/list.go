package mysql

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// Endpoints implements [store.Store].
func (s *Store) Endpoints(ctx context.Context, q store.EndpointQuery) ([]store.Endpoint, error) {
	var where conditions
	where.tenant("tenant", q.Tenant, q.AllTenants)
	where.add(`deleted_at IS NULL AND (tenant > ? OR tenant = ? AND id > ?)`, q.After.Tenant, q.After.Tenant, q.After.ID)
	where.equal("id", q.ID)
	if q.Failing {
		where.add(`(failures > 0 OR LENGTH(disabled_reason) > 0)`)
	}
	if q.Containing != "" {
		where.add(`LOCATE(CAST(? AS BINARY), extra) > 0`, []byte(q.Containing))
	}
	return list(ctx, s, stmt(`SELECT `+endpointColumns+` FROM {db}outhook_endpoints FORCE INDEX (PRIMARY) WHERE ? ORDER BY tenant, id LIMIT ?`,
		where.all(), q.Limit), endpointFields)
}

func bySeq(descending bool, limit int) statement {
	if descending {
		return stmt(`ORDER BY seq DESC LIMIT ?`, limit)
	}
	return stmt(`ORDER BY seq LIMIT ?`, limit)
}

// Deliveries implements [store.Store].
func (s *Store) Deliveries(ctx context.Context, q store.DeliveryQuery) (page []store.Delivery, err error) {
	err = s.call(ctx, func(c *session) (err error) {
		// Since usually excludes nothing from a page, and is costly to look up.
		page, err = deliveryPage(ctx, c, q, nil)
		tooOld := func(d store.Delivery) bool { return d.CreatedAt.Before(q.Since) }
		if err != nil || !slices.ContainsFunc(page, tooOld) {
			return err
		}
		if len(page) < q.Limit {
			page = slices.DeleteFunc(page, tooOld)
			return nil
		}
		first, err := leastOf(ctx, c, stmt(`SELECT MIN(seq) AS n FROM {db}outhook_deliveries FORCE INDEX (by_period) WHERE period >= ? GROUP BY period`, periodOf(q.Since)))
		if err == nil {
			page, err = deliveryPage(ctx, c, q, conditions{stmt(`seq >= ? AND created_at >= ?`, first, q.Since.UnixMicro())})
		}
		return err
	})
	return page, err
}

// deliveryPage adds all of a query's filters but Since to where, and reads the
// index that has the fewest rows to pass over.
func deliveryPage(ctx context.Context, c *session, q store.DeliveryQuery, where conditions) (page []store.Delivery, err error) {
	where.tenant("tenant", q.Tenant, q.AllTenants)
	where.equal("id", q.ID)
	where.equal("endpoint_id", q.EndpointID)
	where.equal("status", string(q.Status))
	where.after("seq", q.After, q.Descending)
	if q.EventID != "" {
		where.add(`event_seq = ?`, seqOfEvent(q.Tenant, q.EventID))
	}
	through := func(index string, start statement) statement {
		return stmt(`SELECT `+deliveryColumns+` FROM {db}outhook_deliveries FORCE INDEX (`+index+`) WHERE ? AND ? ?`, start, where.all(), bySeq(q.Descending, q.Limit))
	}
	var queries []statement
	switch history := historyIndex(q.AllTenants, q.EndpointID); {
	case q.ID != "":
		queries = append(queries, through("by_id", stmt("TRUE")))
	case q.EventID != "":
		queries = append(queries, through("by_event", stmt("TRUE")))
	case q.Status == store.StatusInFlight:
		queries = append(queries, through("by_due", stmt("lane = 0")))
	case q.Status != "":
		queries = append(queries, through(history, stmt("outcome = ?", outcomes[q.Status])))
	case q.AllTenants:
		queries = append(queries, through("PRIMARY", stmt("TRUE")))
	default:
		for outcome := range len(outcomes) + 1 {
			queries = append(queries, through(history, stmt("outcome = ?", outcome)))
		}
	}
	err = c.send(ctx, unions(queries, deliveryFields, func(d store.Delivery) { page = append(page, d) })...)
	slices.SortFunc(page, func(a, b store.Delivery) int { return cmp.Compare(a.Seq, b.Seq) })
	if q.Descending {
		slices.Reverse(page)
	}
	return page[:min(len(page), q.Limit)], err
}

// historyIndex names the index that orders some deliveries by outcome and Seq.
func historyIndex(allTenants bool, endpointID string) string {
	switch {
	case allTenants:
		return "by_outcome"
	case endpointID == "":
		return "by_tenant"
	}
	return "by_endpoint"
}

// Attempts implements [store.Store].
func (s *Store) Attempts(ctx context.Context, q store.AttemptQuery) (page []store.Attempt, err error) {
	err = s.call(ctx, func(c *session) error {
		var where conditions
		where.tenant("tenant", q.Tenant, false)
		where.equal("endpoint_id", q.EndpointID)
		where.after("seq", q.After, q.Descending)
		index := "by_endpoint"
		if q.DeliveryID != "" {
			seqs, err := fetch(ctx, c, stmt(`SELECT seq FROM {db}outhook_deliveries FORCE INDEX (by_id) WHERE tenant = ? AND id = ?`, q.Tenant, q.DeliveryID), scalar[int64])
			if err != nil || len(seqs) == 0 {
				return err
			}
			index = "by_delivery"
			where.add(`delivery_seq IN ?`, tuple(seqs...))
		}
		page, err = fetch(ctx, c, stmt(`SELECT `+attemptColumns+` FROM {db}outhook_attempts FORCE INDEX (`+index+`) WHERE ? ?`,
			where.all(), bySeq(q.Descending, q.Limit)), attemptFields)
		return err
	})
	return page, err
}

// Count implements [store.Store]. It reads only indexes. Vitess runs the parts of
// a UNION at different moments, so each total comes from one part, which counts
// a delivery once however it moves meanwhile.
func (s *Store) Count(ctx context.Context, q store.CountQuery) (counts store.Counts, err error) {
	var where conditions
	where.tenant("tenant", q.Tenant, q.AllTenants)
	where.equal("endpoint_id", q.EndpointID)
	queries := []statement{stmt(`SELECT 1, lane, COUNT(*), MIN(due_at) FROM {db}outhook_deliveries FORCE INDEX (by_due)
		WHERE lane IN (0, 1, 2) AND ? GROUP BY lane`, where.all())}
	if !q.Unfinished {
		queries = append(queries, stmt(`SELECT 0, outcome, COUNT(*), NULL FROM {db}outhook_deliveries FORCE INDEX (`+historyIndex(q.AllTenants, q.EndpointID)+`)
			WHERE ? GROUP BY outcome`, where.all()))
	}
	var groups []countGroup
	err = s.call(ctx, func(c *session) error {
		if err := c.send(ctx, c.readTime(q.Tenant, &counts.Now)); err != nil {
			return err
		}
		groups, c.patient = nil, true // the connection has just answered, and a long history takes a while
		return c.send(ctx, unions(queries, func(g *countGroup) []any { return []any{&g.isLane, &g.number, &g.n, (*micros)(&g.oldest)} },
			func(g countGroup) { groups = append(groups, g) })...)
	})

	byOutcome := map[int]int{}
	for _, g := range groups {
		switch {
		case !g.isLane:
			byOutcome[g.number] = g.n
		case sqlstore.Lane(g.number) == sqlstore.InFlight:
			counts.InFlight = g.n
		default:
			if counts.Pending == 0 || g.oldest.Before(counts.OldestDue) {
				counts.OldestDue = g.oldest
			}
			counts.Pending += g.n
		}
	}
	if !q.Unfinished {
		of := func(status store.Status) int { return byOutcome[outcomes[status]] }
		unfinished := of(store.StatusPending)
		counts.InFlight = min(counts.InFlight, unfinished)
		counts.Pending = unfinished - counts.InFlight
		counts.Succeeded, counts.Dead, counts.Cancelled = of(store.StatusSucceeded), of(store.StatusDead), of(store.StatusCancelled)
	}
	return counts, err
}

// countGroup is the deliveries of one lane, or of one outcome.
type countGroup struct {
	isLane bool
	number int
	n      int
	oldest time.Time
}
