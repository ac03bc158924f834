package sqlstore

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/outhook/outhook/store"
)

// rota says where the next Ready starts. When more endpoints have work than a call may
// list, calls go round them all, so none is left out for long.
type rota struct {
	mu    sync.Mutex
	start rotaPlace
}

type rotaPlace struct{ marked, due listed }

// listed is an endpoint that may have work.
type listed struct {
	store.Key
	ref, turn int64
}

func readMarked(r Row) listed { return listed{Key: readKey(r), ref: r.Int()} }
func readDue(r Row) listed    { return listed{readKey(r), r.Int(), r.Int()} }

func turnsQuery(where Statement, limit int) Query {
	return Query{Index: TurnsByTurn, Columns: "tenant, endpoint_id, endpoint, turn", Where: where, Order: "turn, endpoint", Limit: limit}
}

// Ready implements [store.Store]. It writes nothing and waits for no lock. An endpoint that
// has marks is always listed, since an update is what takes them.
func (s *Store) Ready(ctx context.Context, q store.ReadyQuery) (store.ReadyResult, error) {
	return read(ctx, s, func(c Session) (result store.ReadyResult, err error) {
		s.rota.mu.Lock()
		start := s.rota.start
		s.rota.mu.Unlock()

		// Marks come first, so that one which is taken meanwhile shows as a turn.
		var marked, due, next []listed
		addMarked := func(r Row) { marked = append(marked, readMarked(r)) }
		if start.marked != (listed{}) {
			c.SelectMarked(Ref{start.marked.Tenant, start.marked.ref}, q.Limit, addMarked)
		}
		c.SelectMarked(Ref{}, q.Limit, addMarked)
		collect(c, &next, readDue, turnsQuery(SQL("turn < ?", Never), 1))
		if result.Now, err = readClock(c, ""); err != nil {
			return result, err
		}

		if now := result.Now.UnixMicro(); len(next) > 0 && next[0].turn <= now {
			query := turnsQuery(SQL("turn <= ?", now), q.Limit)
			if start.due != (listed{}) {
				rest := query
				rest.Starts = OneRow(rest.Order, start.due.turn, start.due.ref+1)
				collect(c, &due, readDue, rest)
			}
			collect(c, &due, readDue, query)
			if next, err = fetch(c, readDue, turnsQuery(SQL("turn > ? AND turn < ?", now, Never), 1)); err != nil {
				return result, err
			}
		}
		if len(next) > 0 {
			result.Next = timeOf(next[0].turn)
		}
		result.Endpoints = s.rota.choose(marked, due, q.Limit)
		return result, nil
	})
}

// choose takes from both lists in turn, and remembers where the limit stopped it.
func (r *rota) choose(marked, due []listed, limit int) (keys []store.Key) {
	var last rotaPlace
	seen := make(map[int64]bool, min(limit, len(marked)+len(due)))
	take := func(from []listed, i int, last *listed) {
		if i >= len(from) || len(keys) == limit {
			return
		}
		*last = from[i]
		if !seen[last.ref] {
			seen[last.ref] = true
			keys = append(keys, last.Key)
		}
	}
	for i := range max(len(marked), len(due)) {
		take(due, i, &last.due)
		take(marked, i, &last.marked)
	}
	if len(keys) < limit {
		last = rotaPlace{}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.start = last
	return keys
}

// Backlogs implements [store.Store].
func (s *Store) Backlogs(ctx context.Context, q store.BacklogQuery) (store.BacklogsResult, error) {
	return read(ctx, s, func(c Session) (result store.BacklogsResult, err error) {
		if result.Now, err = readClock(c, ""); err != nil {
			return result, err
		}
		result.Backlogs, err = readBacklogs(c, result.Now.Add(-q.Age), q.Limit)
		return result, err
	})
}

func readBacklogs(c Session, dueBy time.Time, limit int) ([]store.Backlog, error) {
	var backlogs []store.Backlog
	readBacklog := func(r Row) store.Backlog { return store.Backlog{Key: readKey(r), DueAt: timeOf(r.Int())} }
	collect(c, &backlogs, readBacklog, Query{
		Index: Marks, Columns: "tenant, endpoint_id, MIN(due_at)", Order: "tenant, endpoint_id", Grouped: true,
		Where: SQL("due_at <= ? AND (SELECT active FROM {db}outhook_turn o WHERE o.tenant = t.tenant AND o.endpoint = t.endpoint) = 1", dueBy.UnixMicro()),
	})
	collect(c, &backlogs, readBacklog, Query{
		Index: TurnsByTurn, Columns: "tenant, endpoint_id, first_due", Order: "first_due", Limit: limit,
		Where: SQL("turn < ? AND active = 1 AND first_due <= ?", Never, dueBy.UnixMicro()),
	})
	err := c.Flush()
	slices.SortFunc(backlogs, func(a, b store.Backlog) int {
		return cmp.Or(a.DueAt.Compare(b.DueAt), cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.ID, b.ID))
	})
	seen := map[store.Key]bool{}
	backlogs = slices.DeleteFunc(backlogs, func(b store.Backlog) bool {
		again := seen[b.Key]
		seen[b.Key] = true
		return again
	})
	return first(backlogs, limit), err
}
