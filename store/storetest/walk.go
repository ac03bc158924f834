package storetest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/outhook/outhook/store"
)

var modelChecks = []check{
	{14, "a random history of a quiet queue agrees with a model", quietWalk},
	{14, "a random history of a busy queue agrees with a model", busyWalk},
}

func quietWalk(s *session) { walk(s, 1, 7) }
func busyWalk(s *session)  { walk(s, 2, 20) }

// walker makes seeded random calls on a store and on a model, and compares the
// two. It adds no Update of its own to look at the queue, since that could
// repair the very state that it should find wrong.
type walker struct {
	*session
	model  model
	random *rand.Rand
	step   int
	// lastSeq is that of the newest delivery ever appended.
	lastSeq int64
}

const walkSteps = 240

var walkKeys = []store.Key{keyA, keyB, keyC, keyRival}

// walk keeps about backlog deliveries unfinished. With few, turns come and go;
// with many, keys have long lines.
func walk(s *session, seed uint64, backlog int) {
	w := &walker{session: s, random: rand.New(rand.NewPCG(seed, 0))}
	w.model = model{endpoints: map[store.Key]store.Endpoint{}, exact: map[store.Key]bool{}}
	for _, key := range walkKeys {
		w.model.endpoints[key] = endpointAt(key)
	}
	s.create(walkKeys...)

	for w.step = 1; w.step <= walkSteps; w.step++ {
		c := tally(w.model.deliveries)
		switch {
		case w.chance(8) || c.Pending+c.InFlight < backlog && w.chance(50):
			w.appendSome()
		case w.chance(6):
			w.putOne()
		case w.chance(3):
			s.pruneAll(store.PruneRequest{})
			w.model.prune()
		default:
			w.updateSome()
		}
		w.compareReady()
		if w.step%20 == 0 {
			same(s, 13, w.at("all deliveries"), s.allDeliveries(), w.model.deliveries)
			same(s, 18, w.at("Count"), s.count(store.CountQuery{AllTenants: true}), tally(w.model.deliveries))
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

func (w *walker) at(what string) string { return fmt.Sprintf("at step %d, %s", w.step, what) }

// describe shows an endpoint's unfinished deliveries, for a failure's reader.
func (w *walker) describe(key store.Key) string {
	var b strings.Builder
	fmt.Fprintf(&b, "\n%q has NotBefore %v and these unfinished deliveries:", key, w.model.endpoints[key].NotBefore)
	for _, d := range w.model.of(key) {
		if !d.Status.Finished() {
			fmt.Fprintf(&b, "\n\tevent %q, ordering key %q, %s, DueAt %v", d.EventID, d.OrderingKey, d.Status, d.DueAt.UTC())
		}
	}
	return b.String()
}

func (w *walker) appendSome() {
	var batch []entry
	for n := range 1 + w.random.IntN(3) {
		tenant := pick(w, walkKeys...).Tenant
		e := bare(tenant, fmt.Sprintf("e%d-%d", w.step, n)).ordered(pick(w, "", "j", "k", "k", "k"))
		for _, key := range walkKeys {
			if key.Tenant == tenant && w.model.endpoints[key].DeletedAt.IsZero() && w.chance(60) {
				status := pick(w, store.StatusPending, store.StatusPending, store.StatusPending, store.StatusDead)
				e.deliveries = append(e.deliveries, event(e.ID, key).with(become(status), due(w.someTime(80))).deliveries...)
				w.model.exact[key] = false
			}
		}
		batch = append(batch, e)
	}

	appended, routings := w.route(batch...)
	var want []store.Delivery
	for i, e := range batch {
		want = append(want, e.stored(appended[i].Seq, routings[i].Now).deliveries...)
	}
	got := w.deliveries(store.DeliveryQuery{AllTenants: true, After: w.lastSeq})
	for i := range min(len(got), len(want)) {
		want[i].Seq, w.lastSeq = got[i].Seq, got[i].Seq
	}
	same(w.session, 7, w.at("the new deliveries"), got, want)
	w.model.deliveries = append(w.model.deliveries, want...)
}

// someEndpoint returns a changed endpoint. Only NotBefore bears on its turn.
func (w *walker) someEndpoint(key store.Key) store.Endpoint {
	e := w.model.endpoints[key]
	e.NotBefore = pick(w, time.Time{}, w.someTime(60))
	e.Paused, e.DisabledReason = w.chance(20), pick(w, "", "", "broken")
	// Deleted in the future, so that Prune keeps it.
	e.DeletedAt = pick(w, future(0), time.Time{}, time.Time{}, time.Time{}, time.Time{}, time.Time{})
	return e
}

func (w *walker) putOne() {
	e := w.someEndpoint(pick(w, walkKeys...))
	w.put(e)
	w.model.endpoints[e.Key()], w.model.exact[e.Key()] = e, false
}

func (w *walker) someTarget(key store.Key) store.Target {
	t := store.Target{Key: key, Due: pick(w, 0, 1, 2, plenty, plenty), Newest: w.chance(25), Successors: w.step%2 == 0}
	own := w.model.of(key)
	// The newest reach finished deliveries that have successors in the queue.
	for _, pool := range [][]store.Delivery{
		own, own[max(0, len(own)-5):], w.model.deliveries,
		filter(own, func(d store.Delivery) bool { return d.Status == store.StatusPending }),
	} {
		if len(pool) > 0 && w.chance(45) {
			t.Named = append(t.Named, pick(w, pool...).Seq)
		}
	}
	slices.Sort(t.Named)
	t.Named = slices.Compact(t.Named)
	return t
}

// someChange does to a view what claims, results, replays and cancels do.
func (w *walker) someChange(v store.View) store.Change {
	c := unchanged(v)
	if w.chance(20) {
		c.Endpoint = w.someEndpoint(v.Endpoint.Key())
	}
	cancel := become(store.StatusCancelled)
	consider := func(deliveries []store.Delivery, percent int, edits ...edit) {
		for _, d := range deliveries {
			if w.chance(percent) && !slices.Contains(seqsOf(c.Deliveries), d.Seq) {
				c.Deliveries = append(c.Deliveries, edited(d, pick(w, edits...), due(w.someTime(55))))
			}
		}
	}
	consider(v.InFlight, 60, succeed, succeed, succeed, kill, requeue, claim)
	consider(v.Due, 80, claim, claim, claim, kill)
	consider(filter(v.Named, func(d store.Delivery) bool { return d.Status.Finished() }), 45, requeue)
	consider(filter(v.Named, func(d store.Delivery) bool { return !d.Status.Finished() }), 80, cancel, cancel, cancel, requeue, claim)
	w.random.Shuffle(len(c.Deliveries), func(i, j int) { c.Deliveries[i], c.Deliveries[j] = c.Deliveries[j], c.Deliveries[i] })
	return c
}

func (w *walker) updateSome() {
	order := w.random.Perm(len(walkKeys))[:1+w.random.IntN(3)]
	targets := pluck(order, func(i int) store.Target { return w.someTarget(walkKeys[i]) })
	want := pluck(targets, w.model.view)
	changes, refuse := pluck(want, w.someChange), w.chance(5)

	var got []store.View
	var successors [][]store.Delivery
	res, err := w.store.Update(w.ctx, store.UpdateRequest{Targets: targets, Apply: func(_ time.Time, views []store.View) ([]store.Change, error) {
		successors = pluck(views, func(v store.View) []store.Delivery { return bySeq(v.Successors) })
		got = pluck(views, func(v store.View) store.View {
			v.InFlight, v.Named, v.Successors = bySeq(v.InFlight), bySeq(v.Named), nil
			return v
		})
		if refuse || difference(got, want) != "" {
			return nil, errRefused
		}
		return changes, nil
	}})
	if got == nil {
		w.must("Update", err)
	}
	same(w.session, 13, w.at("the number of views"), len(got), len(want))
	for i, t := range targets {
		w.compareView(t, got[i], want[i])
		if t.Successors && len(successors[i]) > 0 {
			same(w.session, 14, w.at("View.Successors"), successors[i], w.model.successors(t.Key))
		}
	}
	if refuse {
		w.refused("Update", err)
		return
	}
	w.must("Update", err)

	claimed := map[int64]string{}
	for _, c := range changes {
		w.model.write(c)
		for _, d := range c.Deliveries {
			if d.Status == store.StatusInFlight {
				claimed[d.EventSeq] = d.EventID
			}
		}
	}
	w.expect(14, maps.EqualFunc(res.Events, claimed, func(e store.Event, id string) bool { return e.ID == id }),
		"%s has the keys %v, want the events %v", w.at("UpdateResult.Events"), slices.Sorted(maps.Keys(res.Events)), claimed)
}

func (w *walker) compareView(t store.Target, got, want store.View) {
	if d := difference(eventIDs(got.Due), eventIDs(want.Due)); d != "" {
		// It is rule 10 if one was let through, or held back, by its key.
		rule := 14
		if slices.ContainsFunc(got.Due, func(d store.Delivery) bool { return d.Status == store.StatusPending && !w.model.eligible(d) }) ||
			len(got.Due) < len(want.Due) && slices.ContainsFunc(want.Due, func(d store.Delivery) bool { return d.OrderingKey != "" }) {
			rule = 10
		}
		w.failf(rule, "%s, with Due %d and Newest %t%s%s", w.at("the events of View.Due"), t.Due, t.Newest, d, w.describe(t.Key))
	}
	same(w.session, 14, w.at("View"), got, want)
}

// compareReady is rule 12. An endpoint that is not exact may be listed without
// its turn, or ahead of its place, but never behind it.
func (w *walker) compareReady() {
	q := store.ReadyQuery{Limit: pick(w, 1, 2, plenty, plenty, plenty, plenty)}
	if w.chance(15) {
		q.SkipTenants = []string{pick(w, walkKeys...).Tenant}
	}
	res := w.ready(q)
	full := len(res.Endpoints) == q.Limit
	what := w.at(fmt.Sprintf("Ready with Limit %d and SkipTenants %q lists %q", q.Limit, q.SkipTenants, res.Endpoints))

	for _, key := range walkKeys {
		turn, has := w.model.turn(key)
		place := slices.Index(res.Endpoints, key)
		switch {
		case slices.Contains(q.SkipTenants, key.Tenant):
			w.expect(12, place < 0, "%s", what)
		case has && hasCome(turn):
			w.expect(12, place >= 0 || full, "%s, but the turn of %q has come%s", what, key, w.describe(key))
			ahead := res.Endpoints
			if place >= 0 {
				ahead = ahead[:place]
			}
			for _, other := range ahead {
				if t, _ := w.model.turn(other); w.model.exact[other] && t.After(turn) {
					w.failf(12, "%s, but the turn of %q is before that of %q%s%s", what, key, other, w.describe(key), w.describe(other))
				}
			}
		case place >= 0:
			w.expect(12, !w.model.exact[key], "%s, but the turn of %q has not come, and nothing was appended since its last Update%s",
				what, key, w.describe(key))
		case has && !full:
			w.wakesBy(what, res, turn)
		}
	}
}
