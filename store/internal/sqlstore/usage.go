package sqlstore

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

// Usage is counted in rows that a write makes or changes anyway. An append counts its
// events in its marks. An update adds those, and its own counts, to the endpoint's row of
// turns. When the day changes, that row's counts become a tally, as does whatever has no
// other place. A sweep adds the tallies to the table of usage.

// counts is some usage.
type counts struct{ events, succeeded, dead, attempts int64 }

const countColumns = "events, succeeded, dead, attempts"

func readCounts(r Row) counts { return counts{r.Int(), r.Int(), r.Int(), r.Int()} }

func (c counts) plus(other counts) counts {
	return counts{c.events + other.events, c.succeeded + other.succeeded, c.dead + other.dead, c.attempts + other.attempts}
}

// tenantDay is what usage is counted by.
type tenantDay struct {
	day    int64
	tenant string
}

func dayOf(t time.Time) int64 { return t.UTC().Truncate(24 * time.Hour).UnixMicro() }

// tallies is usage by tenant and day.
type tallies map[tenantDay]counts

func (t tallies) add(key tenantDay, c counts) {
	if c != (counts{}) {
		t[key] = t[key].plus(c)
	}
}

// read adds a row of the day, the tenant and the counts.
func (t tallies) read(r Row) { t.add(tenantDay{r.Int(), r.Text()}, readCounts(r)) }

func (t tallies) inOrder() []tenantDay {
	return slices.SortedFunc(maps.Keys(t), func(a, b tenantDay) int { return cmp.Or(cmp.Compare(a.day, b.day), cmp.Compare(a.tenant, b.tenant)) })
}

func (t tallies) insert(tx Tx) {
	if len(t) == 0 {
		return
	}
	rows := NewRows("tenant, tally, day, " + countColumns)
	for key, c := range t {
		rows.Add(key.tenant, randomNumber(), key.day, c.events, c.succeeded, c.dead, c.attempts)
	}
	tx.Insert(Tallies, rows)
}

// addToUsage adds the counts to the table of usage, under the locks of their tenants.
func (t tallies) addToUsage(tx Tx) error {
	order := t.inOrder()
	keys := NewRows("tenant, day")
	for _, key := range order {
		keys.Add(key.tenant, key.day)
	}
	tx.Select(Query{Index: Usage, Columns: "day, tenant, " + countColumns, Keys: keys, Row: t.read})
	if err := tx.Flush(); err != nil {
		return err
	}
	values := NewRows(countColumns)
	for _, key := range order {
		values.Add(t[key].events, t[key].succeeded, t[key].dead, t[key].attempts)
	}
	tx.Upsert(Usage, keys, values)
	listTenants(tx, each(order, func(key tenantDay) string { return key.tenant })...)
	return nil
}

// Usage implements [store.Store]. It reads all the places of counts at one moment, since
// counts move among them.
func (s *Store) Usage(ctx context.Context, q store.UsageQuery) ([]store.Usage, error) {
	in := scope{tenant: q.Tenant, all: q.AllTenants}
	until := Never
	if !q.Until.IsZero() {
		until = q.Until.UnixMicro()
	}
	through := func(index *Index, others string) Query {
		return Query{
			Index: index, Columns: "day, tenant, SUM(events) AS events, " + others, Keys: in.keys(),
			Where: SQL("day >= ? AND day < ?", max(1, q.Since.UnixMicro()), until),
			Order: "day, tenant", Grouped: true, Starts: OneRow("day, tenant", q.AfterDay.UnixMicro(), next(q.AfterTenant)), Limit: q.Limit,
		}
	}
	const results = "SUM(succeeded) AS succeeded, SUM(dead) AS dead, SUM(attempts) AS attempts"
	marks := through(Marks, "0 AS succeeded, 0 AS dead, 0 AS attempts")
	marks.Where = And(marks.Where, SQL("events > 0"))
	return read(ctx, s, func(c Session) ([]store.Usage, error) {
		sums := tallies{}
		selectTogether(c, sums.read, marks, through(in.index(TurnsByDay, TurnsByID, nil), results),
			through(Tallies, results), through(in.index(UsageByDay, Usage, nil), results))
		err := c.Flush()
		return each(first(sums.inOrder(), q.Limit), func(key tenantDay) store.Usage {
			sum := sums[key]
			return store.Usage{
				Tenant: key.tenant, Day: timeOf(key.day),
				Events: int(sum.events), Succeeded: int(sum.succeeded), Dead: int(sum.dead), Attempts: int(sum.attempts),
			}
		}), err
	})
}
