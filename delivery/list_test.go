package delivery_test

import (
	"cmp"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
)

// readAll follows a listing's cursor to its end, and returns the last one too.
func readAll[T any](t *testing.T, cursor string, list func(after string) (delivery.Page[T], error)) ([]T, string) {
	t.Helper()
	var items []T
	for more := true; more; {
		page, err := list(cursor)
		require.NoError(t, err)
		items, cursor, more = append(items, page.Items...), page.Next, page.More
	}
	return items, cursor
}

func (r *rig) readFeed(q delivery.FeedQuery) ([]string, string) {
	r.t.Helper()
	events, cursor := readAll(r.t, q.After, func(after string) (delivery.Page[delivery.StoredEvent], error) {
		q.After = after
		page, err := r.acme.Feed(r.ctx, q)
		assert.LessOrEqual(r.t, len(page.Items), cmp.Or(q.Limit, 100))
		return page, err
	})
	return each(events, func(e delivery.StoredEvent) string { return e.ID }), cursor
}

func TestDeliveriesAreFilteredAndPagedInEitherDirection(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.answer(when(eventIs("b"), status(500)))
		r.create(delivery.EndpointSpec{})
		r.create(delivery.EndpointSpec{ID: "other"})
		for _, id := range []string{"a", "b", "c"} {
			r.send(delivery.Event{ID: id, EndpointID: "main"})
			pass(time.Second)
		}
		r.send(delivery.Event{ID: "d", EndpointID: "other"})
		pass(0)
		for want, q := range map[string]delivery.DeliveryQuery{
			"dcba": {Limit: 2},
			"abcd": {Limit: 3, OldestFirst: true},
			"cba":  {Limit: 1, EndpointID: " main "},
			"b":    {Status: " Pending "},
			"dc":   {Since: r.began.Add(2 * time.Second)},
			"":     {EventID: "d", EndpointID: "main"},
		} {
			found, _ := readAll(t, "", func(after string) (delivery.Page[delivery.Delivery], error) {
				q.After = " " + after + "\n"
				return r.acme.Deliveries(r.ctx, q)
			})
			assert.Equal(t, want, strings.Join(each(found, func(d delivery.Delivery) string { return d.EventID }), ""))
		}
		attempts, _ := readAll(t, "", func(after string) (delivery.Page[delivery.Attempt], error) {
			return r.acme.Attempts(r.ctx, delivery.AttemptQuery{EndpointID: "main", After: after, Limit: 2})
		})
		assert.Equal(t, slices.Concat(r.attempts("c"), r.attempts("b"), r.attempts("a")), attempts)
	})
}

func TestOperatorsSeeFailingEndpointsAndDeadDeliveriesOfAllTenants(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.answer(when(func(req *delivery.Request) bool { return req.Tenant != "a1" }, respond(nil, delivery.Fatal(io.EOF))))
		populate(r, 3, 2, 1)
		pass(0)
		failing, _ := readAll(t, "", func(after string) (delivery.Page[delivery.Endpoint], error) {
			return r.FailingEndpoints(r.ctx, delivery.PageQuery{After: after, Limit: 1})
		})
		dead, _ := readAll(t, "", func(after string) (delivery.Page[delivery.Delivery], error) {
			return r.DeadDeliveries(r.ctx, delivery.PageQuery{After: after, Limit: 3})
		})
		assert.Equal(t, []string{"a0", "a0", "a2", "a2"}, each(failing, func(e delivery.Endpoint) string { return e.Tenant }))
		assert.Equal(t, []string{"a2", "a2", "a0", "a0"}, each(dead, func(d delivery.Delivery) string { return d.Tenant }))
	})
}

func TestStatsCountByStatusAndAgeTheOldestDueDelivery(t *testing.T) {
	running(t, delivery.Config{MaxInFlight: 1}, func(t *testing.T, r *rig) {
		populate(r, 1, 1, 2)
		pass(0)
		r.answer(inTurn(status(200), respond(nil, delivery.Fatal(io.EOF)), hang()))
		r.create(delivery.EndpointSpec{})
		r.sendIDs("succeeded", "dead", "in-flight", "pending", "cancelled")
		r.create(delivery.EndpointSpec{ID: "other"})
		r.send(delivery.Event{EndpointID: "other", SendAt: time.Now().Add(time.Hour)})
		pass(7 * time.Second)
		require.NoError(t, r.acme.Cancel(r.ctx, r.delivery("cancelled").ID))

		want := delivery.Stats{Backlog: delivery.Backlog{Pending: 1, InFlight: 1, OldestDue: 7 * time.Second}, Succeeded: 1, Dead: 1, Cancelled: 1}
		assert.Equal(t, want, must(r.acme.EndpointStats(r.ctx, "main")))
		assert.Equal(t, delivery.Backlog{Pending: 1}, must(r.acme.EndpointStats(r.ctx, "other")).Backlog)
		want.Pending++
		assert.Equal(t, want, must(r.acme.Stats(r.ctx)))
		want.Succeeded += 2
		assert.Equal(t, want, r.stats())
		assert.Equal(t, want.Backlog, must(r.Backlog(r.ctx)))
	})
}

func TestAFeedReaderSeesEachMatchingEventOnceWhateverThePageSize(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		dice, types := newDice(3), []string{"a.x", "a.y", "b.x", "c"}
		for range 20 {
			q := delivery.FeedQuery{Types: []string{"a.*", " c "}[:dice.roll(3)], Limit: dice.roll(12), Since: time.Now()}
			for range 3 {
				var want, got []string
				for range dice.roll(60) {
					eventType := types[dice.roll(len(types))]
					id := r.send(delivery.Event{Type: eventType}).EventID
					if len(q.Types) == 0 || eventType[0] == 'a' || (eventType == "c" && len(q.Types) == 2) {
						want = append(want, id)
					}
					r.send(delivery.Event{Tenant: "globex"})
				}
				got, q.After = r.readFeed(q)
				require.Equal(t, want, got)
			}
			pass(time.Second)
		}
	})
}

func TestTheFeedCarriesPayloadsAndIsBoundedByTime(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		for _, id := range []string{"before", "within", "at-the-end"} {
			r.send(delivery.Event{ID: id, IdempotencyKey: id, Data: []byte(awkwardJSON), OccurredAt: r.began})
			pass(time.Second)
		}
		since := r.began.Add(time.Second).UTC()
		assert.Equal(t, []delivery.StoredEvent{{
			Tenant: "acme", ID: "within", Type: "invoice.paid", Data: []byte(awkwardJSON), IdempotencyKey: "within", OccurredAt: r.began.UTC(), EnqueuedAt: since,
		}}, must(r.acme.Feed(r.ctx, delivery.FeedQuery{Since: since, Until: since.Add(time.Second)})).Items)
	})
}

func TestAFeedFindsARareTypeBeyondWhatOneCallScans(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.flood(5100, delivery.Event{})
		r.send(delivery.Event{ID: "e", Type: "rare"})
		q := delivery.FeedQuery{Types: []string{"rare"}}
		assert.Empty(t, must(r.acme.Feed(r.ctx, q)).Items)
		ids, _ := r.readFeed(q)
		assert.Equal(t, []string{"e"}, ids)
	})
}

func TestAFeedCursorExpiresOnlyWhenRetentionTookAnEventBeyondIt(t *testing.T) {
	running(t, delivery.Config{Retention: time.Hour, PollInterval: time.Hour}, func(t *testing.T, r *rig) {
		_, beforeAll := r.readFeed(delivery.FeedQuery{})
		r.sendIDs("a", "b")
		halfway := must(r.acme.Feed(r.ctx, delivery.FeedQuery{Limit: 1})).Next
		_, atTheEnd := r.readFeed(delivery.FeedQuery{})
		r.send(delivery.Event{Tenant: "globex"})
		pass(2 * time.Hour)
		r.sendIDs("c")

		for _, cursor := range []string{beforeAll, halfway} {
			assert.ErrorIs(t, errorOf(r.acme.Feed(r.ctx, delivery.FeedQuery{After: cursor})), delivery.ErrCursorExpired)
		}
		for _, cursor := range []string{atTheEnd, ""} {
			ids, _ := r.readFeed(delivery.FeedQuery{After: cursor})
			assert.Equal(t, []string{"c"}, ids)
		}
	})
}

// listings makes every paged call, and returns the cursor that it gives.
func listings(r *rig) map[string]func(after string, limit int) (string, error) {
	deliveries := func(tenant *delivery.Tenant, oldestFirst bool) func(string, int) (string, error) {
		return func(after string, limit int) (string, error) {
			return nextOf(tenant.Deliveries(r.ctx, delivery.DeliveryQuery{After: after, Limit: limit, OldestFirst: oldestFirst}))
		}
	}
	return map[string]func(string, int) (string, error){
		"deliveries":                  deliveries(r.acme, false),
		"deliveries, oldest first":    deliveries(r.acme, true),
		"another tenant's deliveries": deliveries(r.Tenant("a0"), false),
		"endpoints": func(after string, limit int) (string, error) {
			return nextOf(r.acme.Endpoints(r.ctx, delivery.PageQuery{After: after, Limit: limit}))
		},
		"attempts": func(after string, limit int) (string, error) {
			return nextOf(r.acme.Attempts(r.ctx, delivery.AttemptQuery{EndpointID: "main", After: after, Limit: limit}))
		},
		"feed": func(after string, limit int) (string, error) {
			return nextOf(r.acme.Feed(r.ctx, delivery.FeedQuery{After: after, Limit: limit}))
		},
	}
}

func nextOf[T any](page delivery.Page[T], err error) (string, error) { return page.Next, err }

func TestAMangledOrForeignCursorAndABadQueryAreRefused(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		populate(r, 1, 1, 1)
		r.create(delivery.EndpointSpec{})
		r.sendIDs("e")
		pass(0)
		for name, list := range listings(r) {
			cursor := must(list("", 1000))
			for otherName, other := range listings(r) {
				assert.Equal(t, name == otherName, errorOf(other(cursor, 0)) == nil, "%s in %s", name, otherName)
			}
			for i := 1; i < len(cursor); i++ {
				requireInvalid(t, errorOf(list(cursor[:i], 0)), "After", "not a cursor")
				requireInvalid(t, errorOf(list(cursor[:i]+string(cursor[i]^1)+cursor[i+1:], 0)), "After", "not a cursor")
			}
			requireInvalid(t, errorOf(list("", 1001)), "Limit", "1000")
			requireInvalid(t, errorOf(list("", -1)), "Limit", "1000")
		}
		requireInvalid(t, errorOf(r.acme.Deliveries(r.ctx, delivery.DeliveryQuery{Status: "failed"})), "Status", "dead")
		requireInvalid(t, errorOf(r.acme.Attempts(r.ctx, delivery.AttemptQuery{})), "DeliveryID", "EndpointID")
		requireInvalid(t, errorOf(r.acme.Feed(r.ctx, delivery.FeedQuery{Types: []string{"a b"}})), "Types", "space")
	})
}

// Users keep feed cursors, so one issued by any release has to stay valid.
const storedFeedCursor = "MQAwZvMbAg"

func FuzzACursorIsRefusedByNameOrLeadsToAnotherThatWorks(f *testing.F) {
	for _, seed := range []string{"", " \n", "AAAA", "AAAAAAA", "1", "-", storedFeedCursor, storedFeedCursor + "="} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, cursor string) {
		for _, list := range listings(newRig(t, delivery.Config{})) {
			if next, err := list(cursor, 0); err != nil {
				requireInvalid(t, err, "After", "not a cursor")
			} else {
				assert.NoError(t, errorOf(list(next, 0)))
			}
		}
	})
}
