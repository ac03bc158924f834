package storetest

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/outhook/outhook/store"
)

// The functions here give a correct store each liberty that the rules allow.

// skew is how far ahead of the test's clock the store's appears to be. It lags, so
// that Seqs are also far above their floor.
const skew = -9 * 365 * 24 * time.Hour

var elsewhere = time.FixedZone("elsewhere", -(9*3600 + 30*60))

// shifted returns a deep copy of v, with its times moved and in another zone,
// and with nil and empty slices swapped.
func shifted[T any](v T, by time.Duration) T {
	shift(reflect.ValueOf(&v).Elem(), by)
	return v
}

func shift(v reflect.Value, by time.Duration) {
	switch v.Kind() {
	case reflect.Struct:
		if t, ok := reflect.TypeAssert[time.Time](v); ok {
			if !t.IsZero() {
				t = t.Add(by)
			}
			v.Set(reflect.ValueOf(t.In(elsewhere)))
			return
		}
		for i := range v.NumField() {
			shift(v.Field(i), by)
		}
	case reflect.Pointer:
		if !v.IsNil() {
			v.Set(reflect.ValueOf(new(shifted(*v.Interface().(*store.Endpoint), by))))
		}
	case reflect.Map:
		for _, key := range v.MapKeys() {
			v.SetMapIndex(key, reflect.ValueOf(shifted(v.MapIndex(key).Interface().(store.Event), by)))
		}
	case reflect.Slice:
		if v.Len() == 0 && !v.IsNil() {
			v.SetZero()
			return
		}
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		for i := 0; i < v.Len() && v.Type().Elem().Kind() == reflect.Struct; i++ {
			shift(v.Index(i), by)
		}
	}
}

func (m *method[Q, R]) skewed() {
	m.before(func(q *Q) { *q = shifted(*q, -skew) })
	m.after(func(_ Q, r *R) { *r = shifted(*r, skew) })
}

// ownClock shifts every time that crosses the interface.
func ownClock(p *patched) {
	p.append.before(func(req *store.AppendRequest) {
		route := req.Route
		req.Route = func(i int, r store.Routing) ([]store.Delivery, error) {
			deliveries, err := route(i, shifted(r, skew))
			return shifted(deliveries, -skew), err
		}
	})
	p.update.before(func(req *store.UpdateRequest) {
		apply := req.Apply
		req.Apply = func(now time.Time, views []store.View) ([]store.Change, error) {
			changes, err := apply(shifted(now, skew), shifted(views, skew))
			return shifted(changes, -skew), err
		}
	})
	p.eachRepeat(func(first *store.Event, _ *bool) { *first = shifted(*first, skew) })
	p.settings.before(func(req *store.SettingsRequest) {
		if apply := req.Apply; apply != nil {
			req.Apply = func(now time.Time, old store.Settings) (store.Settings, []store.TrailEntry, error) {
				return apply(shifted(now, skew), shifted(old, skew))
			}
		}
	})
	p.record.before(func(req *store.RecordRequest) {
		if apply := req.Apply; apply != nil {
			req.Apply = func(now time.Time, old store.Record) (store.Record, error) {
				next, err := apply(shifted(now, skew), shifted(old, skew))
				return shifted(next, -skew), err
			}
		}
	})
	p.prune.before(func(req *store.PruneRequest) {
		expired := req.Expired
		req.Expired = func(now time.Time, c store.Candidate) bool { return expired(shifted(now, skew), shifted(c, skew)) }
	})
	p.put = func(ctx context.Context, req store.PutEndpointRequest) error {
		build := req.Build
		req.Build = func(slot store.Slot) (store.Endpoint, []store.TrailEntry, error) {
			e, trail, err := build(shifted(slot, skew))
			return shifted(e, -skew), trail, err
		}
		return p.Store.PutEndpoint(ctx, req)
	}
	for _, m := range []interface{ skewed() }{
		&p.append, &p.ready, &p.update, &p.settings, &p.endpoints, &p.deliveries, &p.attempts, &p.events, &p.count,
		&p.record, &p.records, &p.tenants, &p.find, &p.backlogs, &p.trail, &p.usage, &p.prune,
	} {
		m.skewed()
	}
}

// rehearsals runs each callback first on stale input, repeats included, and
// throws the result away.
func rehearsals(p *patched) {
	p.append.before(func(req *store.AppendRequest) {
		for i := range req.Events {
			_, _ = req.Route(i, store.Routing{Now: past(0)})
		}
	})
	p.update.before(func(req *store.UpdateRequest) {
		_, _ = req.Apply(peek(context.Background(), p.Store, req.Targets))
	})
	p.settings.before(func(req *store.SettingsRequest) {
		if req.Apply != nil {
			_, _, _ = req.Apply(past(0), store.Settings{})
		}
	})
	p.record.before(func(req *store.RecordRequest) {
		if req.Apply != nil {
			_, _ = req.Apply(past(0), store.Record{Name: req.Name})
		}
	})
	p.prune.before(func(req *store.PruneRequest) { req.Expired(past(0), store.Candidate{Place: 1}) })
	p.put = func(ctx context.Context, req store.PutEndpointRequest) error {
		_, _, _ = req.Build(store.Slot{Now: past(0)})
		return p.Store.PutEndpoint(ctx, req)
	}
}

// honoursIfFree leaves out an IfFree target that another Update holds.
func honoursIfFree(p *patched) {
	var mu sync.Mutex
	held := map[store.Key]int{}
	hold := func(targets []store.Target, n int) []store.Target {
		mu.Lock()
		defer mu.Unlock()
		targets = filter(targets, func(t store.Target) bool { return n < 0 || !t.IfFree || held[t.Key] == 0 })
		for _, t := range targets {
			held[t.Key] += n
		}
		return targets
	}
	p.update = func(ctx context.Context, req store.UpdateRequest) (store.UpdateResult, error) {
		req.Targets = hold(req.Targets, 1)
		defer hold(req.Targets, -1)
		return p.Store.Update(ctx, req)
	}
}

// listsEarly puts first in Ready each endpoint that has been appended to since
// its last Update, reverses the rest, and gives the earliest Next that it can.
func listsEarly(p *patched) {
	var mu sync.Mutex
	var marked []store.Key
	change := func(drop func(store.Key) bool, add ...store.Key) []store.Key {
		mu.Lock()
		defer mu.Unlock()
		marked = slices.Concat(filter(marked, func(key store.Key) bool { return !drop(key) }), add)
		return marked
	}
	p.append.before(func(req *store.AppendRequest) {
		route := req.Route
		req.Route = func(i int, r store.Routing) ([]store.Delivery, error) {
			deliveries, err := route(i, r)
			for _, d := range deliveries {
				key := store.Key{Tenant: req.Events[i].Tenant, ID: d.EndpointID}
				change(func(o store.Key) bool { return o == key }, key)
			}
			return deliveries, err
		}
	})
	p.update.after(func(req store.UpdateRequest, _ *store.UpdateResult) {
		for _, t := range req.Targets {
			change(func(key store.Key) bool { return key == t.Key })
		}
	})
	p.erase.after(func(req store.EraseRequest, _ *store.EraseResult) {
		change(func(key store.Key) bool { return key.Tenant == req.Tenant })
	})
	p.ready.after(func(q store.ReadyQuery, res *store.ReadyResult) {
		early := change(func(store.Key) bool { return false })
		all := slices.Concat(early, filter(reversed(res.Endpoints), func(key store.Key) bool { return !slices.Contains(early, key) }))
		res.Endpoints = all[:min(len(all), q.Limit)]
		if !res.Next.IsZero() {
			res.Next = res.Now.Add(time.Microsecond)
		}
	})
}

// shortPages numbers the feed in twos, and answers every other read with no
// events. The rest have at most three.
func shortPages(p *patched) {
	p.events = func(ctx context.Context, q store.EventQuery) (store.EventsResult, error) {
		after := q.After
		q.After, q.Limit = after/2, min(q.Limit, 3)
		res, err := p.Store.Events(ctx, q)
		res.Next, res.Removed.Position = max(after, 2*res.Next), 2*res.Removed.Position
		for i := range res.Events {
			res.Events[i].Position *= 2
		}
		if after%2 == 0 && res.More {
			res.Events, res.Next = nil, after+1
		}
		return res, err
	}
}

// unspecified fills with nonsense, or reorders, all that the rules leave open.
func unspecified(p *patched) {
	p.count.after(func(q store.CountQuery, c *store.Counts) {
		if q.Unfinished {
			c.Succeeded, c.Dead, c.Cancelled = -1, -1, -1
		}
	})
	p.ready.after(func(q store.ReadyQuery, res *store.ReadyResult) {
		if len(res.Endpoints) == q.Limit {
			res.Next = past(0)
		}
	})
	p.eachView(func(t store.Target, v *store.View) {
		v.Leases, v.Expired, v.Named, v.Successors = reversed(v.Leases), reversed(v.Expired), reversed(v.Named), reversed(v.Successors)
		if t.Brief {
			v.Expired, v.Due, v.Named, v.Followers = briefly(v.Expired), briefly(v.Due), briefly(v.Named), briefly(v.Followers)
			v.Successors = nil
		}
	})
	p.eachRouting(func(_ string, r *store.Routing) {
		r.Version, r.Endpoints = 0, pluck(r.Endpoints, func(e store.Endpoint) store.Endpoint {
			e.Activity = store.Activity{Failures: -1}
			return e
		})
	})
	p.eachRepeat(func(first *store.Event, _ *bool) { first.Seq, first.CreatedAt = -1, future(0) })
	p.prune.after(func(_ store.PruneRequest, res *store.PruneResult) {
		for i, c := range res.Examined {
			if c.Unfinished {
				res.Examined[i].FinishedAt = past(0)
			}
		}
	})
}

func briefly(deliveries []store.Delivery) []store.Delivery {
	return pluck(deliveries, func(d store.Delivery) store.Delivery {
		d.EventID, d.EventType, d.CreatedAt = "", "", time.Time{}
		return d
	})
}

// sparseSeqs puts the Seqs of attempts and the places of candidates far apart, and
// the former near the top of their range.
func sparseSeqs(p *patched) {
	const gap = 1000
	p.attempts.before(func(q *store.AttemptQuery) { q.After /= gap })
	p.attempts.after(func(_ store.AttemptQuery, page *[]store.Attempt) {
		for i := range *page {
			(*page)[i].Seq *= gap
		}
	})
	p.prune.before(func(req *store.PruneRequest) { req.After /= gap })
	p.prune.after(func(_ store.PruneRequest, res *store.PruneResult) {
		for i := range res.Examined {
			res.Examined[i].Place *= gap
		}
	})
}

func isUnordered(d store.Delivery) bool { return d.OrderingKey == "" }

// boundsWork does little in each call that may stop short.
func boundsWork(p *patched) {
	p.prune.before(func(req *store.PruneRequest) { req.Limit = min((req.Limit+1)/2, 100) })
	p.sweep.before(func(req *store.SweepRequest) { req.Limit = 1 })
	p.eraseEvents.before(func(req *store.EraseEventsRequest) { req.Limit = 1 })
	p.erase.before(func(req *store.EraseRequest) { req.Limit = 1 })

	// Of the views that have over 256 keys due, three in four are Incomplete.
	var crowded atomic.Int64
	p.eachTarget(func(t *store.Target) { t.Followers *= plenty })
	p.eachView(func(t store.Target, v *store.View) {
		if len(orderingKeys(v.Due)) > 257 && crowded.Add(1)%4 != 0 {
			limit := v.Due[100].Seq
			v.Due = filter(v.Due, func(d store.Delivery) bool { return isUnordered(d) || d.Seq < limit })
			v.Incomplete = true
		}
		if len(v.Followers) > t.Followers {
			v.Followers = v.Followers[:t.Followers/2]
		}
	})
}

// demanding fails the test if the suite itself writes what a store need not accept.
func demanding(t *testing.T) func(*patched) {
	t.Helper()
	return func(p *patched) {
		p.append.before(func(req *store.AppendRequest) {
			route := req.Route
			req.Route = func(i int, r store.Routing) ([]store.Delivery, error) {
				deliveries, err := route(i, r)
				for _, d := range deliveries {
					assert.True(t, (isPending(d) || d.Status == store.StatusDead) && d.Lease == 0, "appended %+v", d)
				}
				return deliveries, err
			}
		})
		p.update.before(func(req *store.UpdateRequest) {
			apply := req.Apply
			req.Apply = func(now time.Time, views []store.View) ([]store.Change, error) {
				changes, err := apply(now, views)
				for i, c := range changes {
					assertAllowed(t, views[i], c)
				}
				return changes, err
			}
		})
	}
}

func assertAllowed(t *testing.T, v store.View, c store.Change) {
	t.Helper()
	loaded, mayLog := slices.Concat(v.Due, v.Named, v.Successors, v.Followers), map[int64]bool{}
	for _, d := range briefly(c.Deliveries) {
		assert.Equal(t, inFlight(d), d.Lease != 0, "the Lease of %+v", d)
		mayLog[d.Seq] = !inFlight(d)
		if inFlight(d) {
			was := briefly(filter(loaded, func(o store.Delivery) bool { return o.Seq == d.Seq }))[0]
			d.Status, d.DueAt, d.Lease, d.Attempts, d.UpdatedAt = store.StatusPending, was.DueAt, 0, was.Attempts, was.UpdatedAt
			assert.Empty(t, difference(d, was), "a claim")
		}
	}
	for _, a := range c.Attempts {
		assert.True(t, mayLog[a.DeliverySeq], "logged %+v", a)
		mayLog[a.DeliverySeq] = false
	}
}

// watching has no hints to give but false ones.
type watching struct{ store.Store }

func (watching) Watch(ctx context.Context, wake func([]store.Key)) {
	wake(nil)
	wake([]store.Key{{Tenant: "unknown", ID: "a"}})
	<-ctx.Done()
}
