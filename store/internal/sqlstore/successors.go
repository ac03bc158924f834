package sqlstore

import (
	"maps"
	"slices"

	"github.com/outhook/outhook/store"
)

// The deliveries of one ordering key go one at a time, so their rate is that of an Update's
// round trips. A process therefore remembers the keys that it has left leased, and reads
// what waits behind them in the round trip that takes the locks.

// leaseCounts counts the leases of an endpoint's ordering keys.
type leaseCounts map[string]int

func (c leaseCounts) size() int { return recordBytes * (1 + len(c)) }

// line is the first pending rows of a leased key, which are all in one lane.
type line struct {
	limit   int
	entries []*entry
}

// selectLines queues a query for the lines that have not been read far enough to pass their
// leases.
func (u *update) selectLines(leased map[Ref]leaseCounts) {
	q := Query{Index: QueueByKey, Columns: queueColumns, Keys: NewRows("tenant, endpoint, ordering_key, lane"), Order: "event_seq"}
	for ref, keys := range leased {
		for key, leases := range keys {
			of := orderingKey{ref, key}
			if known := u.lines[of]; known == nil || known.limit <= leases {
				u.lines[of] = &line{limit: 1 + leases}
				q.Keys.Add(ref.Tenant, ref.N, key, behind)
				q.Limits = append(q.Limits, 1+leases)
			}
		}
	}
	q.Row = func(r Row) {
		e := readQueued(r)
		l := u.lines[orderingKey{e.endpointRef(), e.OrderingKey}]
		l.entries = append(l.entries, e)
	}
	u.tx.Select(q)
}

// guessSuccessors follows the locks. A wrong guess only wastes a query.
func (u *update) guessSuccessors(targets []store.Target, refs []Ref) {
	leased := map[Ref]leaseCounts{}
	for i, ref := range refs {
		if keys := u.store.leased.get(ref); targets[i].Successors && len(keys) > 0 {
			leased[ref] = keys
		}
	}
	u.lines = map[orderingKey]*line{}
	u.selectLines(leased)
}

// selectSuccessors queues a query for what was not guessed.
func (u *update) selectSuccessors() {
	leased := map[Ref]leaseCounts{}
	for _, v := range u.views {
		if keys := v.leasedKeys(); v.target.Successors && len(keys) > 0 {
			leased[v.ref] = keys
		}
	}
	u.selectLines(leased)
}

func (u *update) chooseSuccessors(v *view) {
	leased := v.leasedKeys()
	if !v.target.Successors || len(leased) == 0 {
		return
	}
	v.successors = make(map[string]*entry, len(leased))
	for _, key := range slices.Sorted(maps.Keys(leased)) {
		var next *entry
		for _, e := range u.lines[orderingKey{v.ref, key}].entries {
			if !v.inFlight(e.Seq) && (next == nil || e.EventSeq < next.EventSeq) {
				next = e
			}
		}
		v.successors[key] = next
		if next != nil {
			v.keep(next)
			v.Successors = append(v.Successors, next.Delivery)
		}
	}
}

// rememberLeases notes the keys to guess at the next Update.
func (u *update) rememberLeases() {
	for _, v := range u.views {
		if keys := v.leasedKeys(); len(keys) > 0 || len(u.store.leased.get(v.ref)) > 0 {
			u.store.leased.put(v.ref, keys)
		}
	}
}
