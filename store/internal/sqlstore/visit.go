package sqlstore

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

// The most that one visit takes of an endpoint's marks, and of their ordering keys.
const (
	maxMarks = 1024
	maxKeys  = 256
)

// visit is an endpoint whose row of turns a transaction has locked.
type visit struct {
	// turn is the row as it will be written.
	turn
	stored     turn
	definition *definition
	// vague reports that the front is only a bound: no later than the true one.
	vague bool
	// unsettled has the ordering keys whose heads are to be elected.
	unsettled map[string]bool
	// incomplete reports that some marks were left for the next visit.
	incomplete bool
}

func (v *visit) undefined() error {
	return fmt.Errorf("the endpoint %q of tenant %q has no row in %s", v.id, v.ref.Tenant, Endpoints.Table)
}

// arrive notes a row that has joined the eligible lane.
func (v *visit) arrive(p place) {
	if p.compare(v.front) <= 0 {
		v.front = p
		v.vague = false
	}
}

// leave notes a row that has left it.
func (v *visit) leave(seq int64) {
	if seq == v.front.seq {
		v.vague = true
	}
}

func (v *visit) unsettle(key string) {
	if key == "" {
		return
	}
	if v.unsettled == nil {
		v.unsettled = map[string]bool{}
	}
	v.unsettled[key] = true
}

// round is the visits of one transaction.
type round struct {
	tx   Tx
	now  time.Time
	held map[Ref]*visit
	// visits are in the order of their locks.
	visits []*visit
	marks  map[Ref][]mark
	// What save is to write besides the turns.
	tallies     tallies
	definitions Rows
	rerouted    []string
}

func newRound(tx Tx) *round { return &round{tx: tx, held: map[Ref]*visit{}, tallies: tallies{}} }

// lock queues the locking of those endpoints that exist.
func (r *round) lock(how Lock, refs ...Ref) {
	r.tx.Select(Query{Index: Turns, Columns: turnColumns, Keys: refKeys("endpoint", refs...), Lock: how, Row: func(row Row) {
		t := readTurn(row)
		v := &visit{turn: *t, stored: *t}
		v.leases = slices.Clone(t.leases)
		r.held[v.ref] = v
		r.visits = append(r.visits, v)
	}})
}

// mark is what an append leaves for an endpoint and an ordering key.
type mark struct {
	place
	key         string
	day, events int64
}

// selectMarks queues a query for the oldest marks of some endpoints.
func (r *round) selectMarks(refs []Ref) {
	r.marks = make(map[Ref][]mark, len(refs))
	r.tx.Select(Query{
		Index: Marks, Columns: "tenant, endpoint, due_at, seq, ordering_key, day, events", Keys: refKeys("endpoint", refs...),
		Order: "seq", Limit: maxMarks + 1,
		Row: func(row Row) {
			ref := readRef(row)
			r.marks[ref] = append(r.marks[ref], mark{place{row.Int(), row.Int()}, row.Text(), row.Int(), row.Int()})
		},
	})
}

// takeMarks removes the marks that were read of the held endpoints, and notes their news.
func (r *round) takeMarks() {
	taken := NewRows("tenant, endpoint, seq")
	for _, v := range r.visits {
		marks := r.marks[v.ref]
		if len(marks) > maxMarks {
			// The front must lie before the deliveries of the marks that were not read.
			v.incomplete = true
			v.front = place{due: zeroTime}
			v.vague = true
		}
		for _, m := range marks {
			if m.key != "" && len(v.unsettled) >= maxKeys && !v.unsettled[m.key] {
				v.incomplete = true
				continue
			}
			if m.key == "" && m.compare(v.front) < 0 {
				v.front = m.place
				v.vague = true
			}
			v.unsettle(m.key)
			r.count(v, m.day, counts{events: m.events})
			taken.Add(v.ref.Tenant, v.ref.N, m.seq)
		}
	}
	r.tx.Delete(Marks, taken)
}

// count adds to an endpoint's usage.
func (r *round) count(v *visit, day int64, c counts) {
	if c == (counts{}) {
		return
	}
	if day != v.standing.day {
		r.tally(v)
	}
	v.standing.day = day
	v.usage = v.usage.plus(c)
}

// tally moves the usage out of an endpoint's row.
func (r *round) tally(v *visit) {
	r.tallies.add(tenantDay{v.standing.day, v.ref.Tenant}, v.usage)
	v.standing.day = 0
	v.usage = counts{}
}

// replace gives an endpoint, whose definition has been read, new fields.
func (r *round) replace(v *visit, e *store.Endpoint) {
	v.describe(e)
	if !v.definition.routesAs(e) {
		r.rerouted = append(r.rerouted, v.ref.Tenant)
	} else if v.definition.NoticeAt.Equal(e.NoticeAt) && bytes.Equal(v.definition.Notices, e.Notices) {
		return
	}
	v.standing.version = randomNumber()
	r.definitions.Columns = NewRows(definitionColumns).Columns
	addDefinition(&r.definitions, v.ref, v.standing.version, e)
}

// contender is a row of the queue that may be the head of its ordering key.
type contender struct {
	place
	lane, eventSeq int64
}

// orderingKey is one of an endpoint's.
type orderingKey struct {
	endpoint Ref
	key      string
}

// elect makes the head of each unsettled ordering key eligible, unless the key has a lease,
// and no other row of it. An append cannot decide this, as the row ahead may finish before
// it commits. The first two rows are enough: the present head, if any, and its only rival.
func (r *round) elect() error {
	q := Query{Index: QueueByKey, Keys: NewRows("tenant, endpoint, ordering_key"), Order: "lane, event_seq"}
	for _, v := range r.visits {
		if len(v.unsettled) == 0 {
			continue
		}
		leased := v.leasedKeys()
		for _, key := range slices.Sorted(maps.Keys(v.unsettled)) {
			q.Keys.Add(v.ref.Tenant, v.ref.N, key)
			q.Limits = append(q.Limits, 2+leased[key])
		}
	}
	if q.Runs() == 0 {
		return nil
	}
	contenders := make(map[orderingKey][]contender, q.Runs())
	q.Columns = "tenant, endpoint, ordering_key, due_at, seq, lane, event_seq"
	q.Row = func(row Row) {
		of := orderingKey{readRef(row), row.Text()}
		contenders[of] = append(contenders[of], contender{place{row.Int(), row.Int()}, row.Int(), row.Int()})
	}
	r.tx.Select(q)
	if err := r.tx.Flush(); err != nil {
		return err
	}

	keys, lanes := NewRows("tenant, seq"), NewRows("lane")
	for _, v := range r.visits {
		if len(v.unsettled) == 0 {
			continue
		}
		leased, leases := v.leasedKeys(), v.leaseIndex()
		for key := range v.unsettled {
			for _, c := range misplaced(contenders[orderingKey{v.ref, key}], leases, leased[key] > 0) {
				keys.Add(v.ref.Tenant, c.seq)
				lanes.Add(c.lane)
				if c.lane == eligible {
					v.arrive(c.place)
				} else {
					v.leave(c.seq)
				}
			}
		}
		v.unsettled = nil
	}
	r.tx.Update(Queue, keys, lanes)
	return nil
}

// misplaced returns the contenders of one key that must change lanes, with their new lanes.
func misplaced(contenders []contender, leases map[int64]int, leased bool) (moved []contender) {
	slices.SortFunc(contenders, func(a, b contender) int { return cmp.Compare(a.eventSeq, b.eventSeq) })
	for i, c := range contenders {
		lane := behind
		if i == 0 && !leased {
			lane = eligible
		}
		if _, inFlight := leases[c.seq]; !inFlight && c.lane != lane {
			c.lane = lane
			moved = append(moved, c)
		}
	}
	return moved
}

// laneQuery returns a query of the eligible lane, to which [visit.ask] adds endpoints.
func laneQuery(columns string) Query {
	return Query{Index: QueueByDue, Columns: columns, Keys: NewRows("tenant, endpoint, lane"), Order: "due_at, seq", Starts: NewRows("due_at, seq")}
}

// ask has a query read from the front, far enough to find n rows that have no lease. It
// returns the limit that this takes.
func (v *visit) ask(q *Query, n int) int {
	limit := n + v.leasesInTheWay()
	q.Keys.Add(v.ref.Tenant, v.ref.N, eligible)
	q.Starts.Add(v.front.due, v.front.seq)
	q.Limits = append(q.Limits, limit)
	return limit
}

// findFronts leaves no front vague.
func (r *round) findFronts() error {
	q := laneQuery("tenant, endpoint, due_at, seq")
	leases := map[Ref]map[int64]int{}
	for _, v := range r.visits {
		if v.vague {
			v.ask(&q, 1)
			leases[v.ref] = v.leaseIndex()
			v.front = nowhere
			v.vague = false
		}
	}
	if q.Runs() == 0 {
		return nil
	}
	q.Row = func(row Row) {
		ref, p := readRef(row), place{row.Int(), row.Int()}
		if _, inFlight := leases[ref][p.seq]; !inFlight {
			r.held[ref].arrive(p)
		}
	}
	r.tx.Select(q)
	return r.tx.Flush()
}

// save settles the endpoints' queues and turns, and queues the rows that have changed.
func (r *round) save() error {
	if err := r.elect(); err != nil {
		return err
	}
	if err := r.findFronts(); err != nil {
		return err
	}
	// A row is written from the first of its parts that has changed.
	const fromStanding, fromTurn, fromProgress = 0, 1, 2
	writes := [...]struct{ keys, values Rows }{
		fromStanding: {refKeys("endpoint"), NewRows(changingColumns + ", in_flight")},
		fromTurn:     {refKeys("endpoint"), NewRows("turn, " + progressColumns + ", in_flight")},
		fromProgress: {refKeys("endpoint"), NewRows(progressColumns + ", in_flight")},
	}
	for _, v := range r.visits {
		v.reschedule(r.now.UnixMicro())
		w := &writes[fromProgress]
		switch {
		case v.standing != v.stored.standing:
			w = &writes[fromStanding]
		case v.at != v.stored.at:
			w = &writes[fromTurn]
		case v.progress == v.stored.progress && slices.Equal(v.leases, v.stored.leases):
			continue
		}
		values := v.values()
		w.keys.Add(v.ref.Tenant, v.ref.N)
		w.values.Add(values[len(values)-len(w.values.Columns):]...)
	}
	for _, w := range writes {
		r.tx.Update(Turns, w.keys, w.values)
	}
	if r.definitions.Len() > 0 {
		keys, values := r.definitions.Split(2)
		r.tx.Update(Endpoints, keys, values)
	}
	r.tallies.insert(r.tx)
	changeRoutings(r.tx, r.rerouted...)
	return nil
}
