package storetest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

var modelChecks = []check{
	{14, "a random history of a quiet queue agrees with a model", quietWalk},
	{14, "a random history of a busy queue agrees with a model", busyWalk},
	{14, "Updates catch up with hundreds of ordering keys", manyKeys},
}

func quietWalk(s *session) { walk(s, 1, 7) }
func busyWalk(s *session)  { walk(s, 2, 24) }

// walker makes seeded random calls through a mirror.
type walker struct {
	*mirror
	random *rand.Rand
}

const walkSteps = 300

var walkKeys = []store.Key{keyA, keyB, keyC, keyRival}

// walk keeps about backlog deliveries unfinished. With few, turns come and go;
// with many, keys have long lines.
func walk(s *session, seed uint64, backlog int) {
	w := &walker{mirror: newMirror(s, walkKeys...), random: rand.New(rand.NewPCG(seed, 0))}
	for w.step = 1; w.step <= walkSteps; w.step++ {
		c := tally(w.model.deliveries)
		switch {
		case w.chance(8) || c.Pending+c.InFlight < backlog && w.chance(50):
			w.appendSome()
		case w.chance(6):
			key := pick(w, walkKeys...)
			w.put(w.someEndpoint(key), note(key.ID, w.at("put")))
		case w.chance(3):
			w.set(pick(w, walkKeys...).Tenant, store.Settings{Suspended: w.chance(50), Extra: pick(w, nil, []byte(w.at("set")))})
		case w.chance(4):
			w.compareRecords(13, "after Updates")
			w.prune(store.PruneRequest{Tenant: pick(w, walkKeys...).Tenant, AllTenants: w.chance(50), Limit: pick(w, 5, plenty)})
		case w.chance(8):
			w.eraseSome()
		default:
			w.updateSome()
		}
		w.compareReady(pick(w, 1, 2, plenty, plenty, plenty, plenty))
		if w.chance(30) {
			w.compareBacklogs(store.BacklogQuery{Age: pick(w, 0, time.Hour, s.now().Sub(past(3))), Limit: pick(w, 1, 2, plenty, plenty)})
		}
		if w.step%30 == 0 {
			w.audit()
		}
	}
}

func (w *walker) chance(percent int) bool { return w.random.IntN(100) < percent }

func pick[T any](w *walker, values ...T) T { return values[w.random.IntN(len(values))] }

// someTime draws from few values, so that ties are common.
func (w *walker) someTime(pastPercent int) time.Time {
	if w.chance(pastPercent) {
		return past(w.random.IntN(8))
	}
	return future(w.random.IntN(8))
}

func (w *walker) appendSome() {
	var batch []entry
	for n := range 1 + w.random.IntN(3) {
		e := bare(pick(w, walkKeys...).Tenant, fmt.Sprintf("e%d-%d", w.step, n))
		for _, to := range w.endpoints(store.EndpointQuery{Tenant: e.Tenant}) {
			if w.chance(60) {
				own := event(e.ID, to.Key()).ordered(pick(w, "", "j", "k", "k", "k"))
				e.deliveries = append(e.deliveries, own.with(pick(w, requeue, requeue, requeue, kill), due(w.someTime(80))).deliveries...)
			}
		}
		batch = append(batch, e)
	}
	w.append(batch...)
}

// eraseSome erases an event that is unfinished, and as often as not in flight.
func (w *walker) eraseSome() {
	pool := filter(w.model.deliveries, pick(w, inFlight, isPending))
	if len(pool) > 0 {
		seq := pick(w, pool...).EventSeq
		w.compareRecords(13, "after Updates")
		w.erase(filter(w.model.events, func(e store.Event) bool { return e.Seq == seq })[0])
	}
}

// someEndpoint changes an endpoint's Activity, the rest of it, or both, since a store
// may keep them apart. Only NotBefore bears on its turn.
func (w *walker) someEndpoint(key store.Key) store.Endpoint {
	e, parts := w.model.endpoints[key], w.random.IntN(3)
	if parts != 0 {
		e.NotBefore, e.Failures = pick(w, time.Time{}, w.someTime(60)), w.random.IntN(2)
		e.Pace, e.Notices = pick(w, e.Pace, nil, []byte(w.at("pace"))), pick(w, e.Notices, nil, []byte(w.at("notices")))
		e.NoticeAt, e.TroubledUntil = pick(w, time.Time{}, w.someTime(60)), pick(w, time.Time{}, w.someTime(40))
	}
	if parts != 1 {
		e.Paused, e.DisabledReason, e.Extra = w.chance(20), pick(w, "", "", "broken"), pick(w, e.Extra, []byte(w.at("extra")))
		e.DeletedAt = pick(w, past(0), time.Time{}, time.Time{}, time.Time{}, time.Time{}, time.Time{})
	}
	return e
}

func (w *walker) someTarget(key store.Key) store.Target {
	t := store.Target{
		Key: key, Brief: w.chance(30), Due: pick(w, 0, 1, 2, plenty, plenty), Newest: w.chance(25),
		Successors: w.chance(50), Followers: pick(w, 0, 0, 1, 2, plenty),
	}
	own := w.model.of(key)
	// The newest reach finished deliveries that have successors in the queue.
	for _, pool := range [][]store.Delivery{own, own[max(0, len(own)-5):], w.model.deliveries, filter(own, isPending), w.model.leased(key)} {
		if len(pool) > 0 && w.chance(40) {
			t.Named = append(t.Named, pick(w, pool...).Seq)
		}
	}
	slices.Sort(t.Named)
	t.Named = reversed(slices.Compact(t.Named))
	return t
}

// someChange does to a view what claims, results, replays and cancels do.
func (w *walker) someChange(v store.View) store.Change {
	key, c := v.Endpoint.Key(), unchanged(v)
	if w.chance(25) {
		c.Endpoint = w.someEndpoint(key)
	}
	if w.chance(15) {
		c.Trail = []store.TrailEntry{note(key.ID, w.at("update"))}
	}
	consider := func(deliveries []store.Delivery, percent int, edits ...edit) {
		for _, d := range deliveries {
			if w.chance(percent) && !slices.Contains(seqsOf(c.Deliveries), d.Seq) {
				c.Deliveries = append(c.Deliveries, edited(d, pick(w, edits...), due(w.someTime(55)), updated(w.someTime(85))))
			}
		}
	}
	// A result is written from the claimer's copy, which the view need not hold.
	consider(w.model.leased(key), 50, succeed, succeed, succeed, kill, requeue)
	consider(v.Due, 75, claim, claim, claim, kill)
	consider(slices.Concat(v.Successors, v.Followers), 25, claim)
	consider(filter(v.Named, func(d store.Delivery) bool { return d.Status.Finished() }), 45, requeue, requeue, requeue, kill)
	consider(filter(v.Named, isPending), 70, cancel, cancel, cancel, requeue, claim)
	w.random.Shuffle(len(c.Deliveries), func(i, j int) { c.Deliveries[i], c.Deliveries[j] = c.Deliveries[j], c.Deliveries[i] })
	if w.chance(60) {
		return logged(c)
	}
	return c
}

func (w *walker) updateSome() {
	order := w.random.Perm(len(walkKeys))[:1+w.random.IntN(3)]
	targets := pluck(order, func(i int) store.Target { return w.someTarget(walkKeys[i]) })
	var failure error
	if w.chance(5) {
		failure = errRefused
	}
	w.updateOrFail(failure, w.someChange, targets)
}

// manyKeys gives news to more keys at once than a store has to look at in one Update:
// by appending, by replaying, and by finishing.
func manyKeys(s *session) {
	const keys, updates = 300, 100
	m := newMirror(s, keyA)
	m.crowded = true
	target := store.Target{Key: keyA, Due: plenty}
	// until repeats an Update until a view is complete and done.
	until := func(change func(store.View) store.Change, done func(store.View) bool) {
		for range updates {
			m.step++
			v := m.update(change, target)[0]
			m.compareReady(plenty)
			if !v.Incomplete && done(v) {
				return
			}
		}
		s.failf(14, "%d Updates have not caught up with %d ordering keys", updates, keys)
	}
	line := func(name string, edits ...edit) []entry {
		batch := make([]entry, keys)
		for n := range batch {
			batch[n] = event(fmt.Sprint(name, n), keyA).ordered(fmt.Sprint("k", n)).with(edits...)
		}
		return batch
	}

	// The later a delivery is in its line, the longer it has been due.
	m.append(slices.Concat(line("first", kill), line("second", due(past(2))), line("third", due(past(1))), []entry{event("free", keyA)})...)
	until(unchanged, func(store.View) bool { return true })
	m.update(func(v store.View) store.Change { return changed(v, v.Named, requeue, due(past(3))) },
		store.Target{Key: keyA, Named: seqsOf(m.model.deliveries[:keys])})
	until(func(v store.View) store.Change {
		c := changed(v, m.model.leased(keyA), succeed)
		c.Deliveries = append(c.Deliveries, claimDue(v).Deliveries...)
		return c
	}, func(v store.View) bool { return len(v.Due)+len(v.Leases) == 0 })
	same(s, 14, "once the queue is drained, Count", s.count(store.CountQuery{Tenant: acme}), store.Counts{Succeeded: 3*keys + 1})
}
