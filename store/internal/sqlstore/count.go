package sqlstore

import (
	"context"
	"strconv"
	"time"

	"github.com/outhook/outhook/store"
)

// The totals that Count reads, beside those of the statuses dead and cancelled.
const (
	totalQueued = cancelled + 1 + iota
	totalInFlight
	totalStored
)

// Count implements [store.Store]. It reads its totals at one moment, and works the others
// out from them.
func (s *Store) Count(ctx context.Context, q store.CountQuery) (store.Counts, error) {
	in := scope{q.Tenant, q.AllTenants, q.EndpointID}
	total := func(which int64, of string) string {
		return strconv.FormatInt(which, 10) + " AS which, " + of + " AS total"
	}
	queries := []Query{queueIn(in, total(totalQueued, "COUNT(*)")), leasingIn(in, total(totalInFlight, "SUM(in_flight)"))}
	if !q.Unfinished {
		stored := in.index(Deliveries, DeliveriesByTenant, DeliveriesByEndpoint)
		queries = append(queries, Query{Index: stored, Columns: total(totalStored, "COUNT(*)"), Keys: in.keys()})
		// Vitess may add a column to a part with GROUP BY, and then refuse the union.
		unsent := in.index(UnsentByStatus, UnsentByTenant, UnsentByEndpoint)
		for _, status := range []int64{dead, cancelled} {
			queries = append(queries, Query{Index: unsent, Columns: total(status, "COUNT(*)"), Keys: in.with("status", status)})
		}
	}
	return read(ctx, s, func(c Session) (counts store.Counts, err error) {
		totals := map[int64]int{}
		selectTogether(c, func(r Row) {
			which := r.Int()
			totals[which] += int(r.Int())
		}, queries...)
		if counts.Now, err = readClock(c, q.Tenant); err != nil {
			return counts, err
		}
		counts.InFlight = min(totals[totalInFlight], totals[totalQueued])
		counts.Pending = totals[totalQueued] - counts.InFlight
		counts.Dead = totals[dead]
		counts.Cancelled = totals[cancelled]
		counts.Succeeded = max(0, totals[totalStored]-totals[totalQueued]-counts.Dead-counts.Cancelled)
		if counts.Pending > 0 {
			counts.OldestDue, err = oldestDue(c, in)
		}
		return counts, err
	})
}

// oldestDue returns the earliest due time of a queued delivery that has no lease.
func oldestDue(c Session, in scope) (time.Time, error) {
	refs, err := inFlight(c, in)
	if err != nil {
		return time.Time{}, err
	}
	leased := make(map[int64]bool, len(refs))
	for _, ref := range refs {
		leased[ref.N] = true
	}
	q := queueIn(in, "due_at, seq")
	q.Order = "due_at"
	q.Limit = len(refs) + 1
	places, err := fetch(c, func(r Row) place { return place{r.Int(), r.Int()} }, q)
	for _, p := range places {
		if !leased[p.seq] {
			return timeOf(p.due), err
		}
	}
	return time.Time{}, err
}
