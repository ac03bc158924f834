package sqlstore

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/outhook/outhook/store"
)

// newestAmong is how many of the deliveries that fell due last are searched for the
// newest. The queue is not indexed by age, and a probe of a deep backlog must not hold up
// the other endpoints of its update.
const newestAmong = 1000

// maxDue keeps a query's limit within what every database takes.
const maxDue = 1 << 30

// view is a visit that an Update makes.
type view struct {
	*visit
	store.View
	target *store.Target
	// leaseAt is the index of the leases.
	leaseAt map[int64]int
	// loaded has the deliveries that were read, by Seq.
	loaded map[int64]*entry
	// ahead is the start of the eligible lane, as far as it was read with the limit asked.
	ahead []*entry
	asked int
	// atEnd reports that nothing lies beyond it.
	atEnd bool
	// latest has the Seq of candidates for the newest.
	latest []int64
	// successors has the next delivery of each key that has a lease, or nil if it has none.
	successors map[string]*entry
}

func (v *view) inFlight(seq int64) bool {
	_, ok := v.leaseAt[seq]
	return ok
}

func (v *view) keep(e *entry) {
	if v.loaded == nil {
		v.loaded = make(map[int64]*entry, min(v.asked, 64))
	}
	e.EndpointID = v.id
	v.loaded[e.Seq] = e
}

// load fills in the views.
func (u *update) load() error {
	for _, v := range u.views {
		u.endErasedLeases(v)
	}
	if err := u.elect(); err != nil {
		return err
	}
	definitions := u.selectDefinitions()
	u.selectLanes()
	u.selectSuccessors()
	u.selectNamed()
	if err := u.tx.Flush(); err != nil {
		return err
	}
	for _, v := range u.views {
		if d := definitions[v.ref]; d != nil {
			v.definition = d
			u.store.definitions.put(v.ref, d)
		}
		if v.definition == nil {
			return v.undefined()
		}
		u.assemble(v)
		if err := u.loadRest(v); err != nil {
			return err
		}
	}
	return u.nameEvents()
}

// endErasedLeases drops the leases that have run out and whose deliveries are gone.
func (u *update) endErasedLeases(v *view) {
	v.dropLeases(func(l lease) bool {
		gone := l.erased && l.until <= u.now.UnixMicro()
		if gone {
			v.unsettle(l.key)
		}
		return gone
	})
	v.leaseAt = v.leaseIndex()
	// News of a key that has a lease can wait for the election at that lease's end.
	for i := range v.leases {
		delete(v.unsettled, v.leases[i].key)
	}
}

// selectDefinitions queues a query for those that are not cached.
func (u *update) selectDefinitions() map[Ref]*definition {
	var missing []Ref
	for _, v := range u.views {
		if d := u.store.definitions.get(v.ref); d != nil && d.version == v.standing.version {
			v.definition = d
		} else {
			missing = append(missing, v.ref)
		}
	}
	return selectDefinitions(u.tx, missing)
}

// selectLanes queues the queries for due deliveries. It reads one row more than was asked
// for, which is then the front.
func (u *update) selectLanes() {
	now := u.now.UnixMicro()
	oldest := laneQuery(queueColumns)
	oldest.Row = func(r Row) {
		e := readQueued(r)
		v := u.byRef[e.endpointRef()]
		v.ahead = append(v.ahead, e)
	}
	newest := laneQuery("tenant, endpoint, seq, due_at")
	newest.Descending = true
	newest.Row = func(r Row) {
		v := u.byRef[readRef(r)]
		v.latest = append(v.latest, r.Int())
	}
	for _, v := range u.views {
		due := min(v.target.Due, maxDue)
		switch wanted := due > 0 && v.front.due <= now; {
		case wanted && v.target.Newest:
			newest.Keys.Add(v.ref.Tenant, v.ref.N, eligible)
			newest.Starts.Add(now, Never)
			newest.Limits = append(newest.Limits, max(due, newestAmong)+len(v.leases))
		case wanted || v.vague:
			v.asked = v.ask(&oldest, max(due, 0)+1)
		}
	}
	u.tx.Select(oldest)
	u.tx.Select(newest)
}

// selectNamed queues the queries for deliveries that are named, or whose leases have run
// out. Locking the outcomes keeps Prune from removing one as it is replayed.
func (u *update) selectNamed() {
	var named, queued []Ref
	for _, v := range u.views {
		for _, seq := range v.target.Named {
			named = append(named, Ref{v.ref.Tenant, seq})
		}
		for i := range v.leases {
			if v.leases[i].until <= u.now.UnixMicro() {
				queued = append(queued, Ref{v.ref.Tenant, v.leases[i].seq})
			}
		}
	}
	u.selectEntries(Query{Index: Queue, Columns: queueColumns, Keys: refKeys("seq", append(queued, named...)...)}, readQueued)
	if len(named) == 0 {
		return
	}
	own := NewRows("tenant, seq, endpoint")
	for _, v := range u.views {
		for _, seq := range slices.Sorted(slices.Values(v.target.Named)) {
			own.Add(v.ref.Tenant, seq, v.ref.N)
		}
	}
	u.selectEntries(Query{Index: Outcomes, Columns: outcomeColumns, Keys: own, Lock: Wait}, readOutcome)
	u.tx.Select(Query{Index: Deliveries, Columns: deliveryColumns, Keys: own, Row: func(r Row) {
		fixed := readFixed(r)
		if e := u.byRef[fixed.endpointRef()].loaded[fixed.Seq]; e != nil {
			e.complete(fixed)
		}
	}})
}

// selectEntries queues a query whose rows are kept by their views.
func (u *update) selectEntries(q Query, read func(Row) *entry) {
	q.Row = func(r Row) {
		e := read(r)
		if v := u.byRef[e.endpointRef()]; v != nil {
			v.keep(e)
		}
	}
	u.tx.Select(q)
}

// assemble makes a view of what has been read.
func (u *update) assemble(v *view) {
	v.Endpoint = v.definition.with(&v.turn)
	v.Settings = u.settings[v.ref.Tenant]
	v.Settings.Extra = bytes.Clone(v.Settings.Extra)
	v.Incomplete = v.incomplete
	v.Leases = each(v.leases, func(l lease) store.Lease {
		return store.Lease{Seq: l.seq, OrderingKey: l.key, Token: l.token, Until: timeOf(l.until)}
	})
	for i := range v.leases {
		if l, e := &v.leases[i], v.loaded[v.leases[i].seq]; e != nil && l.until <= u.now.UnixMicro() {
			v.Expired = append(v.Expired, l.over(e.Delivery))
		}
	}
	for _, seq := range v.target.Named {
		switch e := v.loaded[seq]; {
		case e == nil:
		case v.inFlight(seq):
			v.Named = append(v.Named, v.leases[v.leaseAt[seq]].over(e.Delivery))
		default:
			v.Named = append(v.Named, e.Delivery)
		}
	}
	u.chooseSuccessors(v)

	v.atEnd = len(v.ahead) < v.asked
	v.ahead = slices.DeleteFunc(v.ahead, func(e *entry) bool { return v.inFlight(e.Seq) })
	slices.SortFunc(v.ahead, func(a, b *entry) int { return a.place().compare(b.place()) })
	due := first(v.ahead, max(v.target.Due, 0))
	for _, e := range due {
		if e.DueAt.After(u.now) || v.target.Newest {
			break
		}
		v.keep(e)
		v.Due = append(slices.Grow(v.Due, len(due)-len(v.Due)), e.Delivery)
	}
}

// loadRest reads what few targets ask for, and what depends on the first answers.
func (u *update) loadRest(v *view) error {
	if len(v.latest) > 0 {
		seqs := cut(page{descending: true, limit: v.target.Due}, slices.DeleteFunc(v.latest, v.inFlight), func(seq int64) int64 { return seq })
		refs := each(seqs, func(seq int64) Ref { return Ref{v.ref.Tenant, seq} })
		u.selectEntries(Query{Index: Queue, Columns: queueColumns, Keys: refKeys("seq", refs...)}, readQueued)
		if err := u.tx.Flush(); err != nil {
			return err
		}
		v.Due = each(seqs, func(seq int64) store.Delivery { return v.loaded[seq].Delivery })
	}
	if v.target.Followers > 0 {
		return u.loadFollowers(v)
	}
	return nil
}

// followedAtOnce is how many keys are read in one round trip. Each may fill the limit.
const followedAtOnce = 16

func (u *update) loadFollowers(v *view) error {
	keyed := slices.DeleteFunc(slices.Clone(v.Due), func(d store.Delivery) bool { return d.OrderingKey == "" })
	var followers []*entry
	for heads := range slices.Chunk(keyed, followedAtOnce) {
		q := Query{
			Index: QueueByKey, Columns: queueColumns, Keys: NewRows("tenant, endpoint, ordering_key, lane"),
			Order: "event_seq", Limit: min(v.target.Followers, maxDue) - len(followers),
		}
		if q.Limit <= 0 {
			break
		}
		for i := range heads {
			q.Keys.Add(v.ref.Tenant, v.ref.N, heads[i].OrderingKey, behind)
		}
		collect(u.tx, &followers, readQueued, q)
		if err := u.tx.Flush(); err != nil {
			return err
		}
	}
	slices.SortFunc(followers, func(a, b *entry) int { return cmp.Compare(a.EventSeq, b.EventSeq) })
	for _, e := range first(followers, v.target.Followers) {
		v.keep(e)
		v.Followers = append(v.Followers, e.Delivery)
	}
	return nil
}

// nameEvents gives the deliveries of views that are not brief what their events have.
func (u *update) nameEvents() error {
	var deliveries []*store.Delivery
	for _, v := range u.views {
		if v.target.Brief {
			continue
		}
		for _, part := range [][]store.Delivery{v.Expired, v.Due, v.Named, v.Successors, v.Followers} {
			for i := range part {
				deliveries = append(deliveries, &part[i])
			}
		}
	}
	if len(deliveries) == 0 {
		return nil
	}
	heads := selectHeads(u.tx, each(deliveries, func(d *store.Delivery) Ref { return Ref{d.Tenant, d.EventSeq} }))
	err := u.tx.Flush()
	for _, d := range deliveries {
		heads[d.EventSeq].name(d)
	}
	return err
}
