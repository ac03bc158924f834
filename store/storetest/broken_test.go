package storetest

import (
	"bytes"
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/outhook/outhook/store"
)

// brokenStore is a fault, and checks that must each cite a rule for it.
type brokenStore struct {
	name     string
	rule     int
	caughtBy []func(*session)
	wrap     func(store.Store) store.Store
}

func by(checks ...func(*session)) []func(*session) { return checks }

func isEarlier(other, d store.Delivery) bool { return other.EventSeq < d.EventSeq }

var brokenStores = []brokenStore{
	{"ignores an ended context", 1, by(endedContext), patch(func(p *patched) {
		p.count = func(ctx context.Context, q store.CountQuery) (store.Counts, error) {
			return p.Store.Count(context.WithoutCancel(ctx), q)
		}
	})},
	{"commits a batch piece by piece", 2, by(wholeWrites, cancelledMidway, failedNeighbours), newPiecemeal},
	{"hides a callback's error", 3, by(callbackErrors), patch(func(p *patched) {
		p.update = func(ctx context.Context, req store.UpdateRequest) (store.UpdateResult, error) {
			res, err := p.Store.Update(ctx, req)
			if err != nil {
				err = errors.New(err.Error())
			}
			return res, err
		}
	})},
	{"runs a callback after returning", 3, by(cancelledMidway), func(st store.Store) store.Store {
		return straggling{st, make(chan func(), plenty)}
	}},
	{"gives a hint after Watch has returned", 3, by(watcherStops), func(st store.Store) store.Store {
		return lateWatcher{st, make(chan func([]store.Key), 1)}
	}},
	{"alters payload bytes", 4, by(awkwardValues, largeValues), patch(func(p *patched) {
		p.eachEvent(func(e *store.Event) { e.Payload = bytes.ToValidUTF8(e.Payload, []byte("?")) })
	})},
	{"keeps times as nanoseconds", 4, by(awkwardValues), patch(func(p *patched) {
		p.eachChange(func(c *store.Change) {
			if at := c.Endpoint.NotBefore; !at.IsZero() {
				c.Endpoint.NotBefore = time.Unix(0, at.UnixNano())
			}
		})
	})},
	{"cuts a response at NUL", 4, by(awkwardValues), patch(func(p *patched) {
		p.attempts.after(func(_ store.AttemptQuery, log *[]store.Attempt) {
			for i, a := range *log {
				(*log)[i].Response, _, _ = bytes.Cut(a.Response, []byte{0})
			}
		})
	})},
	{"keeps the caller's buffer", 4, by(noSharing), patch(func(p *patched) {
		var kept []byte
		p.eachEvent(func(e *store.Event) { kept = e.Payload })
		p.events.after(func(_ store.EventQuery, res *store.EventsResult) { res.Events[0].Payload = kept })
	})},
	{"keeps BodySum in 31 bits", 4, by(awkwardValues), patch(func(p *patched) {
		p.eachChange(func(c *store.Change) {
			c.Deliveries = pluck(c.Deliveries, func(d store.Delivery) store.Delivery {
				d.BodySum &= math.MaxInt32
				return d
			})
		})
	})},
	{"drops the cause of disabling", 4, by(awkwardValues), patch(func(p *patched) {
		p.eachChange(func(c *store.Change) { c.Endpoint.DisabledCause = "" })
	})},
	{"keeps one label for each name", 4, by(awkwardValues, largeValues), patch(func(p *patched) {
		p.eachEvent(func(e *store.Event) {
			e.Labels = slices.CompactFunc(slices.Clone(e.Labels), func(a, b store.Label) bool { return a.Name == b.Name })
		})
	})},
	{"takes the empty tenant for all", 5, by(tenantsAsBytes), patch(func(p *patched) {
		p.deliveries.before(func(q *store.DeliveryQuery) { q.AllTenants = q.AllTenants || q.Tenant == "" })
	})},
	{"folds the case of idempotency keys", 5, by(keysAsBytes), patch(func(p *patched) {
		p.eachEvent(func(e *store.Event) { e.IdempotencyKey = strings.ToLower(e.IdempotencyKey) })
	})},
	{"has two clocks", 6, by(oneClock), patch(func(p *patched) {
		p.count.after(func(_ store.CountQuery, c *store.Counts) { c.Now = c.Now.Add(5 * time.Minute) })
	})},
	{"gives deliveries one Seq for each event", 7, by(appendFills, concurrentAppends), patch(func(p *patched) {
		p.deliveries.after(func(_ store.DeliveryQuery, page *[]store.Delivery) {
			*page = pluck(*page, func(d store.Delivery) store.Delivery {
				d.Seq = d.EventSeq
				return d
			})
		})
	})},
	{"sets its counter by the clock only once", 7, by(seqKeepsUp), patch(func(p *patched) {
		next := time.Now().UnixMicro()
		p.append.after(func(_ store.AppendRequest, res *store.AppendResult) {
			for i := range res.Events {
				next++
				res.Events[i].Seq = next
			}
		})
	})},
	{"ignores idempotency keys", 8, by(repeats, concurrentRepeats), patch(func(p *patched) {
		p.eachEvent(func(e *store.Event) { e.IdempotencyKey = "" })
	})},
	{"looks for repeats outside its lock", 8, by(concurrentRepeats), func(st store.Store) store.Store { return checksFirst{st} }},
	{"never tells Repeat of a cancelled delivery", 8, by(repeatsShown), patch(func(p *patched) {
		p.eachRepeat(func(_ *store.Event, cancelled *bool) { *cancelled = false })
	})},
	{"shows Repeat no payload", 8, by(repeatsShown), patch(func(p *patched) {
		p.eachRepeat(func(first *store.Event, _ *bool) { first.Payload = nil })
	})},
	{"does not ask Repeat", 8, by(repeatsShown, concurrentRepeats), patch(func(p *patched) {
		p.append.before(func(req *store.AppendRequest) { req.Repeat = nil })
	})},
	{"routes by the endpoints that it first saw", 9, by(routing, routingDuringChanges, quietWalk), patch(func(p *patched) {
		var cache sync.Map
		p.eachRouting(func(tenant string, r *store.Routing) {
			first, _ := cache.LoadOrStore(tenant, r.Endpoints)
			r.Endpoints = first.([]store.Endpoint)
		})
	})},
	{"counts changes for a Version, and from 1 after Erase", 9, by(routing), patch(func(p *patched) {
		versions := map[string]int64{}
		p.put = func(ctx context.Context, req store.PutEndpointRequest) error {
			versions[req.Tenant]++
			return p.Store.PutEndpoint(ctx, req)
		}
		p.erase.before(func(req *store.EraseRequest) { delete(versions, req.Tenant) })
		p.eachRouting(func(tenant string, r *store.Routing) { r.Version = versions[tenant] })
	})},
	{"ignores order", 10, by(oneAtATime, quietWalk, busyWalk, manyKeys), misjudge(func(_, _ store.Delivery) bool { return false })},
	{"lets a replay go while a later delivery is in flight", 10, by(oneAtATime, quietWalk, busyWalk),
		misjudge(func(other, d store.Delivery) bool { return isEarlier(other, d) && !other.Status.Finished() })},
	{"overtakes a delivery that waits for a retry", 10, by(oneAtATime, quietWalk, busyWalk),
		misjudge(func(other, d store.Delivery) bool {
			return other.Status == store.StatusInFlight || other.Status == store.StatusPending && isEarlier(other, d) && hasCome(other.DueAt)
		})},
	{"stays blocked behind a cancelled delivery", 10, by(oneAtATime, quietWalk, busyWalk),
		misjudge(func(other, d store.Delivery) bool {
			return other.Status == store.StatusInFlight ||
				isEarlier(other, d) && (other.Status == store.StatusPending || other.Status == store.StatusCancelled)
		})},
	{"bounds its work without saying so", 10, by(manyKeys), patch(func(p *patched) {
		p.eachView(func(_ store.Target, v *store.View) { v.Due = v.Due[:min(len(v.Due), 256)] })
	})},
	{"gives deleted endpoints no turn", 11, by(turns), patch(func(p *patched) {
		p.ready.after(func(_ store.ReadyQuery, res *store.ReadyResult) {
			live, _ := p.Store.Endpoints(context.Background(), store.EndpointQuery{AllTenants: true, Limit: plenty})
			res.Endpoints = filter(res.Endpoints, func(key store.Key) bool { return slices.Contains(keysOf(live), key) })
		})
	})},
	{"never says when the next turn is", 12, by(turns, quietWalk, busyWalk), patch(func(p *patched) {
		p.ready.after(func(_ store.ReadyQuery, res *store.ReadyResult) { res.Next = time.Time{} })
	})},
	{"loses an Append that overlaps an Update", 12, by(appendRacesFinish), func(st store.Store) store.Store { return forgetful{st, new(sync.Map)} }},
	{"locks nothing in Update", 13, by(noLostUpdates, exclusiveClaims, oppositeOrders), func(st store.Store) store.Store { return unlocked{st} }},
	{"gives views in the order of locking", 13, by(updateTargets, oppositeOrders), patch(func(p *patched) {
		p.update.before(func(req *store.UpdateRequest) {
			req.Targets = slices.SortedFunc(slices.Values(req.Targets), func(a, b store.Target) int { return compareKeys(a.Key, b.Key) })
		})
	})},
	{"returns no claimed events", 14, by(quietWalk), patch(func(p *patched) {
		p.update.after(func(_ store.UpdateRequest, res *store.UpdateResult) { res.Events = nil })
	})},
	{"loads no expired deliveries", 14, by(leaseRunsOut, quietWalk), patch(func(p *patched) {
		p.eachView(func(_ store.Target, v *store.View) { v.Expired = nil })
	})},
	{"ignores Newest", 14, by(busyWalk), patch(func(p *patched) {
		p.eachTarget(func(t *store.Target) { t.Newest = false })
	})},
	{"is always Brief", 14, by(quietWalk), patch(func(p *patched) {
		p.eachView(func(_ store.Target, v *store.View) { v.Named = briefly(v.Named) })
	})},
	{"leaves out successors that are not due", 14, by(busyWalk), patch(func(p *patched) {
		p.eachView(func(_ store.Target, v *store.View) { v.Successors = filter(v.Successors, isDue) })
	})},
	{"leaves out followers that are not due", 14, by(busyWalk), patch(func(p *patched) {
		p.eachView(func(_ store.Target, v *store.View) { v.Followers = filter(v.Followers, isDue) })
	})},
	{"leaves out the first followers of a key", 14, by(busyWalk), patch(func(p *patched) {
		p.eachTarget(func(t *store.Target) { t.Followers *= plenty })
		p.eachView(func(t store.Target, v *store.View) { v.Followers = v.Followers[max(0, len(v.Followers)-t.Followers):] })
	})},
	{"is Incomplete without cause", 14, by(quietWalk), patch(func(p *patched) {
		p.eachView(func(_ store.Target, v *store.View) { v.Incomplete = len(v.Due) > 0 })
	})},
	{"never catches up", 14, by(manyKeys), patch(func(p *patched) {
		p.eachView(func(_ store.Target, v *store.View) { v.Due, v.Incomplete = filter(v.Due, isUnordered), true })
	})},
	{"writes Activity only along with the rest", 14, by(quietWalk), patch(func(p *patched) {
		seen := map[store.Key]store.Endpoint{}
		p.eachChange(func(c *store.Change) {
			if old := seen[c.Endpoint.Key()]; bytes.Equal(old.Extra, c.Endpoint.Extra) {
				c.Endpoint.Pace = old.Pace
			}
		})
		p.eachView(func(t store.Target, v *store.View) { seen[t.Key] = v.Endpoint })
	})},
	{"locks nothing in PutEndpoint and Record", 15, by(concurrentPuts, concurrentSettings), func(st store.Store) store.Store { return unlocked{st} }},
	{"does not count endpoints", 15, by(quietWalk), patch(func(p *patched) {
		p.put = func(ctx context.Context, req store.PutEndpointRequest) error {
			build := req.Build
			req.Build = func(slot store.Slot) (store.Endpoint, []store.TrailEntry, error) {
				slot.Count = 0
				return build(slot)
			}
			return p.Store.PutEndpoint(ctx, req)
		}
	})},
	{"never lets a record expire", 15, by(recordLife), patch(func(p *patched) {
		p.record.before(func(req *store.RecordRequest) {
			if apply := req.Apply; apply != nil {
				req.Apply = func(now time.Time, old store.Record) (store.Record, error) {
					next, err := apply(now, old)
					if hasCome(next.ExpiresAt) {
						next.ExpiresAt = time.Time{}
					}
					return next, err
				}
			}
		})
	})},
	{"pages before it filters", 16, by(listEndpoints), patch(func(p *patched) {
		p.endpoints = func(ctx context.Context, q store.EndpointQuery) ([]store.Endpoint, error) {
			failing := q.Failing
			q.Failing = false
			page, err := p.Store.Endpoints(ctx, q)
			return filter(page, func(e store.Endpoint) bool { return !failing || e.Failures > 0 || e.DisabledReason != "" }), err
		}
	})},
	{"lists in one direction only", 16, by(listDeliveries, listAttempts), patch(func(p *patched) {
		p.deliveries.before(func(q *store.DeliveryQuery) { q.Descending = false })
		p.attempts.before(func(q *store.AttemptQuery) { q.Descending = false })
	})},
	{"gives up a scan after 5000 rows", 16, by(longHistory), patch(func(p *patched) {
		p.deliveries.after(func(q store.DeliveryQuery, page *[]store.Delivery) {
			window, _ := p.Store.Deliveries(context.Background(), store.DeliveryQuery{AllTenants: true, After: q.After, Descending: q.Descending, Limit: 5000})
			if len(window) == 5000 {
				*page = filter(*page, func(d store.Delivery) bool { return !beyond(d.Seq, window[4999].Seq, q.Descending) })
			}
		})
	})},
	{"takes a Prefix for a pattern", 16, by(listRecords), patch(func(p *patched) {
		p.records.before(func(q *store.RecordQuery) { q.Prefix = strings.TrimSuffix(q.Prefix, "%") })
	})},
	{"lists tenants after From", 16, by(listTenants), patch(func(p *patched) {
		p.tenants.before(func(q *store.TenantQuery) { q.From += "\x01" })
	})},
	{"ignores NoticeDue", 16, by(listEndpoints, quietWalk), patch(func(p *patched) {
		p.endpoints.before(func(q *store.EndpointQuery) { q.NoticeDue = false })
	})},
	{"ignores Troubled", 16, by(listEndpoints, quietWalk), patch(func(p *patched) {
		p.endpoints.before(func(q *store.EndpointQuery) { q.Troubled = false })
	})},
	{"finds by the first label only", 16, by(findEvents), patch(func(p *patched) {
		p.find.before(func(q *store.FindQuery) { q.Labels = q.Labels[:min(1, len(q.Labels))] })
	})},
	{"always finds with payloads", 16, by(findEvents), patch(func(p *patched) {
		p.find.before(func(q *store.FindQuery) { q.Payloads = true })
	})},
	{"ignores a backlog's Age", 16, by(quietWalk, busyWalk), patch(func(p *patched) {
		p.backlogs.before(func(q *store.BacklogQuery) { q.Age = 0 })
	})},
	{"omits a backlog", 16, by(quietWalk, busyWalk), patch(func(p *patched) {
		p.backlogs.after(func(_ store.BacklogQuery, res *store.BacklogsResult) {
			res.Backlogs = res.Backlogs[min(1, len(res.Backlogs)):]
		})
	})},
	{"includes Until in the feed", 17, by(feedPages), patch(func(p *patched) {
		p.events.before(func(q *store.EventQuery) {
			if !q.Until.IsZero() {
				q.Until = q.Until.Add(time.Microsecond)
			}
		})
	})},
	{"lets an event commit behind a reader", 17, by(feedDuringAppends), patch(func(p *patched) {
		var committed sync.Map
		p.events.after(func(_ store.EventQuery, res *store.EventsResult) {
			res.Events = filter(res.Events, func(e store.FeedEvent) bool {
				_, seen := committed.LoadOrStore(e.ID, true)
				return seen || e.ID != "e0-3"
			})
		})
	})},
	{"numbers the feed by what is left of it", 17, by(neverReused), patch(func(p *patched) {
		p.events = func(ctx context.Context, q store.EventQuery) (store.EventsResult, error) {
			res, err := p.Store.Events(ctx, store.EventQuery{Tenant: q.Tenant, Limit: math.MaxInt})
			for i := range res.Events {
				res.Events[i].Position = int64(i + 1)
			}
			res.Next = max(q.After, int64(len(res.Events)))
			res.Events = filter(res.Events, func(e store.FeedEvent) bool { return e.Position > q.After })
			return res, err
		}
	})},
	{"counts a whole tenant for one endpoint", 18, by(quietWalk), patch(func(p *patched) {
		p.count.before(func(q *store.CountQuery) { q.EndpointID = "" })
	})},
	{"drops the trail of an Update", 19, by(trailOfWrites, concurrentUsage, quietWalk), patch(func(p *patched) {
		p.eachChange(func(c *store.Change) { c.Trail = nil })
	})},
	{"adds to the trail when Settings is refused", 19, by(callbackErrors), patch(func(p *patched) {
		p.settings.before(func(req *store.SettingsRequest) {
			if req.Apply != nil {
				_, trail, _ := req.Apply(time.Now(), store.Settings{})
				_, _ = p.Store.Settings(context.Background(), settingsRequest(req.Tenant, store.Settings{}, trail...))
			}
		})
	})},
	{"counts repeats", 20, by(repeats, concurrentRepeats, concurrentUsage), patch(func(p *patched) {
		var repeated atomic.Int64
		p.append.after(func(_ store.AppendRequest, res *store.AppendResult) {
			repeated.Add(int64(len(filter(res.Events, func(a store.Appended) bool { return a.Duplicate }))))
		})
		p.usage.after(func(_ store.UsageQuery, page *[]store.Usage) { (*page)[0].Events += int(repeated.Load()) })
	})},
	{"counts usage from what is still stored", 20, by(pruneFinished, eraseEvents, leaseOutlives), patch(func(p *patched) {
		p.usage.after(func(_ store.UsageQuery, page *[]store.Usage) {
			feed, _ := p.Store.Events(context.Background(), store.EventQuery{Tenant: acme, Limit: plenty})
			for i := range *page {
				(*page)[i].Events = len(feed.Events)
			}
		})
	})},
	{"counts days in its own zone", 20, by(listUsage), patch(func(p *patched) {
		p.usage.after(func(_ store.UsageQuery, page *[]store.Usage) { (*page)[0].Day = (*page)[0].Day.Add(time.Hour) })
	})},
	{"prunes from the start whatever After says", 21, by(pruneFinished), patch(func(p *patched) {
		p.prune.before(func(req *store.PruneRequest) { req.After = 0 })
	})},
	{"does not record what it pruned", 21, by(pruneRecords), patch(func(p *patched) {
		p.events.after(func(_ store.EventQuery, res *store.EventsResult) { res.Removed = store.Removed{} })
	})},
	{"prunes an event under a replay", 21, by(pruneAgainstReplays), patch(func(p *patched) {
		// The replay's write finds its row gone, and nobody notices.
		p.update = func(ctx context.Context, req store.UpdateRequest) (store.UpdateResult, error) {
			res, _ := unlocked{p.Store}.Update(ctx, req)
			return res, nil
		}
	})},
	{"prunes without asking", 21, by(quietWalk, busyWalk), patch(func(p *patched) {
		p.prune.before(func(req *store.PruneRequest) { req.Expired = always })
	})},
	{"prunes every tenant for one", 21, by(quietWalk, busyWalk), patch(func(p *patched) {
		p.prune.before(func(req *store.PruneRequest) { req.AllTenants = true })
	})},
	{"passes over the event at which it stopped", 21, by(removeLarge), patch(func(p *patched) {
		p.prune.before(func(req *store.PruneRequest) {
			if req.After > 0 {
				next, _ := p.Store.Prune(context.Background(), store.PruneRequest{
					AllTenants: true, After: req.After, Limit: 1, Expired: func(time.Time, store.Candidate) bool { return false },
				})
				for _, c := range next.Examined {
					req.After = c.Place
				}
			}
			req.Limit = 1
		})
	})},
	{"erases the selected events all at once", 22, by(eraseEvents, eraseEventsUnderLoad), patch(func(p *patched) {
		p.eraseEvents.before(func(req *store.EraseEventsRequest) { req.Limit = math.MaxInt })
	})},
	{"erases a lease with its delivery", 22, by(leaseOutlives, quietWalk, busyWalk), patch(func(p *patched) {
		var stored []store.Delivery
		p.update.before(func(*store.UpdateRequest) {
			stored, _ = p.Store.Deliveries(context.Background(), store.DeliveryQuery{AllTenants: true, Limit: plenty})
		})
		p.eachView(func(_ store.Target, v *store.View) {
			v.Leases = filter(v.Leases, func(l store.Lease) bool { return slices.Contains(seqsOf(stored), l.Seq) })
		})
	})},
	{"erases all at once", 23, by(eraseBounds), patch(func(p *patched) {
		p.erase.before(func(req *store.EraseRequest) { req.Limit = math.MaxInt })
	})},
	{"keeps an erased tenant's usage", 23, by(eraseTenant, eraseUnderLoad), patch(func(p *patched) {
		p.usage.after(func(q store.UsageQuery, page *[]store.Usage) {
			if len(*page) == 0 {
				*page = []store.Usage{{Tenant: q.Tenant, Day: past(0), Events: 1}}
			}
		})
	})},
	{"takes an age of zero for no age at all", 24, by(sweepEndpoints, sweepLedgers), patch(func(p *patched) {
		p.sweep.before(func(req *store.SweepRequest) {
			req.EndpointAge, req.UsageAge = max(req.EndpointAge, time.Microsecond), max(req.UsageAge, time.Microsecond)
		})
	})},
	{"never says that there is more to sweep", 24, by(sweepEndpoints, sweepLedgers), patch(func(p *patched) {
		p.sweep.after(func(_ store.SweepRequest, res *store.SweepResult) { res.More = false })
	})},
}
