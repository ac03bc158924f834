package mysql

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

// maxMarked is how many endpoints with markers Ready reads, unless its limit is higher.
const maxMarked = 1024

// turn is an endpoint's stored turn, or the one that its markers ask for.
type turn struct {
	store.Key
	at int64
}

func turnFields(t *turn) []any { return []any{&t.Tenant, &t.ID, &t.at} }

// Ready implements [store.Store]. It writes nothing and waits for no lock. An
// endpoint that has markers is always listed, since an update is what folds them.
func (s *Store) Ready(ctx context.Context, q store.ReadyQuery) (result store.ReadyResult, err error) {
	var where conditions
	for tenants := range slices.Chunk(q.SkipTenants, maxList) {
		where.add(`tenant NOT IN ?`, tuple(tenants...))
	}
	err = s.call(ctx, func(c *session) error {
		// Markers come first, so that one which is folded meanwhile shows as a turn.
		var marked, stored []turn
		most := max(maxMarked, q.Limit)
		readMarked := collect(stmt(`SELECT tenant, endpoint_id, MIN(due_at) FROM {db}outhook_markers FORCE INDEX (by_endpoint)
			WHERE ? GROUP BY tenant, endpoint_id ORDER BY tenant, endpoint_id LIMIT ?`, where.all(), most), &marked, turnFields)
		readStored := collect(stmt(`SELECT tenant, id, turn FROM {db}outhook_endpoints FORCE INDEX (by_turn)
			WHERE turn < ? AND ? ORDER BY turn LIMIT ?`, never, where.all(), q.Limit), &stored, turnFields)
		if err := c.send(ctx, readMarked, readStored, c.readClock("")); err != nil {
			return err
		}
		if len(marked) == most {
			oldest, err := fetch(ctx, c, stmt(`SELECT tenant, endpoint_id, due_at FROM {db}outhook_markers FORCE INDEX (by_due)
				WHERE ? ORDER BY due_at LIMIT ?`, where.all(), most), turnFields)
			if err != nil {
				return err
			}
			marked = withOldest(marked, oldest)
		}
		result = readyOf(q, c.now, marked, stored)
		return nil
	})
	return result, err
}

// withOldest is for when only some of the marked endpoints were read. The oldest
// markers give the true order as far as they go. The rest of the marked follow at
// once, so that no stored turn overtakes an endpoint that was not read.
func withOldest(marked, oldest []turn) []turn {
	if len(oldest) > 0 {
		for i := range marked {
			marked[i].at = min(marked[i].at, oldest[len(oldest)-1].at)
		}
	}
	return append(oldest, marked...)
}

func readyOf(q store.ReadyQuery, now time.Time, marked, stored []turn) store.ReadyResult {
	for i := range marked {
		marked[i].at = min(marked[i].at, now.UnixMicro())
	}
	turns := slices.Concat(marked, stored)
	slices.SortStableFunc(turns, func(a, b turn) int { return cmp.Compare(a.at, b.at) })
	result, listed := store.ReadyResult{Now: now}, map[store.Key]bool{}
	for _, t := range turns {
		if t.at > now.UnixMicro() {
			result.Next = time.UnixMicro(t.at).UTC()
			break
		}
		if !listed[t.Key] && len(result.Endpoints) < q.Limit {
			listed[t.Key], result.Endpoints = true, append(result.Endpoints, t.Key)
		}
	}
	return result
}
