package sqlstore

import (
	"context"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

// Sweep implements [store.Store]. It also adds the tallies to the usage. It writes nothing
// unless it finds something, and each shard's rows are removed in a transaction of their own.
func (s *Store) Sweep(ctx context.Context, req store.SweepRequest) (store.SweepResult, error) {
	now, err := read(ctx, s, func(c Session) (time.Time, error) { return readClock(c, "") })
	if err != nil {
		return store.SweepResult{}, err
	}
	w := &sweep{Store: s, now: now, limit: min(req.Limit, maxRemovedRows)}
	for _, step := range []struct {
		wanted bool
		run    func(ctx context.Context, cutoff int64) error
		age    time.Duration
	}{
		{true, w.records, 0},
		{req.EndpointAge > 0, w.endpoints, req.EndpointAge},
		{req.TrailAge > 0, w.trail, req.TrailAge},
		{req.UsageAge > 0, w.tallyOldCounts, req.UsageAge},
		{true, w.addTallies, 0},
		{req.UsageAge > 0, w.usage, req.UsageAge},
	} {
		if !step.wanted {
			continue
		}
		if err := step.run(ctx, now.Add(-step.age).UnixMicro()); err != nil {
			return store.SweepResult{}, err
		}
	}
	return store.SweepResult{More: w.more}, nil
}

// sweep is one call of Sweep.
type sweep struct {
	*Store
	now   time.Time
	limit int
	more  bool
}

// find returns the rows of a query for a tenant and a number.
func (w *sweep) find(ctx context.Context, q Query) ([]Ref, error) {
	refs, err := read(ctx, w.Store, func(c Session) ([]Ref, error) { return fetch(c, readRef, q) })
	w.more = w.more || len(refs) == q.Limit
	return refs, err
}

// inShards runs f for the refs of each shard, holding the locks of their tenants.
func (w *sweep) inShards(ctx context.Context, refs []Ref, f func(Tx, []Ref) error) error {
	tenantOf := func(r Ref) string { return r.Tenant }
	for _, refs := range byPartition(w.Store, refs, tenantOf) {
		err := w.driver.Write(ctx, func(tx Tx) error {
			tx.Lock(Tenants, tenantKeys(each(refs, tenantOf)...))
			return f(tx, refs)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// remove deletes the rows that a query finds, by the tenant and a column.
func (w *sweep) remove(ctx context.Context, primary *Index, column string, q Query) error {
	q.Columns = "tenant, " + column
	q.Limit = w.limit
	refs, err := w.find(ctx, q)
	if err != nil {
		return err
	}
	return w.inShards(ctx, refs, func(tx Tx, refs []Ref) error {
		tx.Delete(primary, refKeys(column, refs...))
		return nil
	})
}

func (w *sweep) trail(ctx context.Context, cutoff int64) error {
	return w.remove(ctx, Trail, "seq", Query{Index: TrailByTime, Where: SQL("created_at <= ?", cutoff)})
}

func (w *sweep) usage(ctx context.Context, cutoff int64) error {
	return w.remove(ctx, Usage, "day", Query{Index: UsageByDay, Where: SQL("day <= ?", cutoff)})
}

// maxSweptRecords bounds the locks that one transaction takes on records.
const maxSweptRecords = 100

func (w *sweep) records(ctx context.Context, cutoff int64) error {
	expired := Query{Index: RecordsByExpiry, Columns: "name", Keys: tenantKeys(""), Where: SQL("expires_at <= ?", cutoff), Limit: w.limit}
	names, err := read(ctx, w.Store, func(c Session) ([]string, error) { return fetch(c, Row.Text, expired) })
	if err != nil {
		return err
	}
	w.more = w.more || len(names) == w.limit
	slices.Sort(names)
	for names := range slices.Chunk(names, maxSweptRecords) {
		err := w.driver.Write(ctx, func(tx Tx) error {
			tx.Lock(Records, recordKeys(names...))
			still, err := fetch(tx, Row.Text, Query{Index: Records, Columns: "name", Keys: recordKeys(names...), Where: expired.Where})
			tx.Delete(Records, recordKeys(still...))
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// visitMarked locks some endpoints and takes their marks.
func (w *sweep) visitMarked(tx Tx, refs []Ref) (*round, error) {
	r := newRound(tx)
	r.lock(Wait, refs...)
	r.selectMarks(refs)
	tx.ReadClock(refs[0].Tenant, &r.now)
	if err := tx.Flush(); err != nil {
		return nil, err
	}
	r.takeMarks()
	w.more = w.more || slices.ContainsFunc(r.visits, func(v *visit) bool { return v.incomplete })
	return r, nil
}

// endpoints removes those that were deleted long ago, and that nothing needs.
func (w *sweep) endpoints(ctx context.Context, cutoff int64) error {
	refs, err := read(ctx, w.Store, func(c Session) (found []Ref, err error) {
		deleted, err := fetch(c, readRef, Query{Index: EndpointsByDeletion, Columns: "tenant, endpoint", Where: deletedBy(cutoff)})
		for chunk := range slices.Chunk(deleted, weighedAtOnce) {
			if err != nil || len(found) >= w.limit {
				break
			}
			chunk, err = w.unneeded(c, chunk, cutoff)
			found = append(found, chunk...)
		}
		return first(found, w.limit), err
	})
	if err != nil {
		return err
	}
	w.more = w.more || len(refs) == w.limit
	return w.inShards(ctx, refs, func(tx Tx, refs []Ref) error {
		r, err := w.visitMarked(tx, refs)
		if err != nil {
			return err
		}
		if refs, err = w.unneeded(tx, refs, cutoff); err != nil {
			return err
		}
		refs = slices.DeleteFunc(refs, func(ref Ref) bool { return r.held[ref] == nil || r.held[ref].incomplete })
		for _, ref := range refs {
			r.tally(r.held[ref])
		}
		err = r.save()
		deleteEndpoints(tx, refs)
		return err
	})
}

func deletedBy(cutoff int64) Statement {
	return SQL("deleted_at > ? AND deleted_at <= ?", zeroTime, cutoff)
}

// unneeded returns those of some endpoints that were deleted by the cutoff, and that have
// neither a delivery nor a lease that has yet to run out.
func (w *sweep) unneeded(c Session, refs []Ref, cutoff int64) ([]Ref, error) {
	keys, needed := refKeys("endpoint", refs...), map[Ref]bool{}
	c.Select(Query{Index: DeliveriesByEndpoint, Columns: "tenant, endpoint, seq", Keys: keys, Order: "seq", Limit: 1, Row: func(r Row) { needed[readRef(r)] = true }})
	c.Select(Query{Index: Turns, Columns: "tenant, endpoint, leases", Keys: keys, Row: func(r Row) {
		ref := readRef(r)
		if slices.ContainsFunc(readLeases(r), func(l lease) bool { return l.until > w.now.UnixMicro() }) {
			needed[ref] = true
		}
	}})
	deleted, err := fetch(c, readRef, Query{Index: Endpoints, Columns: "tenant, endpoint", Keys: keys, Where: deletedBy(cutoff)})
	return slices.DeleteFunc(deleted, func(ref Ref) bool { return needed[ref] }), err
}

// tallyOldCounts moves counts out of the marks and turns that have kept them until they are
// old enough to be removed.
func (w *sweep) tallyOldCounts(ctx context.Context, cutoff int64) error {
	for _, q := range []Query{
		{Index: Marks, Where: SQL(`events > 0 AND day <= ?
			AND (SELECT 1 FROM {db}outhook_turn o WHERE o.tenant = t.tenant AND o.endpoint = t.endpoint) = 1`, cutoff)},
		{Index: TurnsByDay, Where: SQL("day > 0 AND day <= ?", cutoff)},
	} {
		q.Columns = "tenant, endpoint"
		q.Limit = min(w.limit, weighedAtOnce)
		refs, err := w.find(ctx, q)
		if err != nil {
			return err
		}
		err = w.inShards(ctx, refs, func(tx Tx, refs []Ref) error {
			r, err := w.visitMarked(tx, refs)
			if err != nil {
				return err
			}
			for _, v := range r.visits {
				r.tally(v)
			}
			return r.save()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *sweep) addTallies(ctx context.Context, _ int64) error {
	refs, err := w.find(ctx, Query{Index: Tallies, Columns: "tenant, tally", Limit: maxRemovedRows})
	if err != nil {
		return err
	}
	return w.inShards(ctx, refs, func(tx Tx, refs []Ref) error {
		keys, sums := refKeys("tally", refs...), tallies{}
		tx.Select(Query{Index: Tallies, Columns: "day, tenant, " + countColumns, Keys: keys, Row: sums.read})
		if err := tx.Flush(); err != nil {
			return err
		}
		tx.Delete(Tallies, keys)
		return sums.addToUsage(tx)
	})
}
