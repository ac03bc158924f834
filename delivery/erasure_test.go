package delivery_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store"
)

func (r *rig) erase(s delivery.EventSelector) int { return must(r.acme.EraseEvents(r.ctx, s)) }

func TestErasingRemovesExactlyTheSelectedEventsWithTheirHistory(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		u42 := labels{"user": "u42", "project": "p1"}
		r.send(delivery.Event{ID: "gone", IdempotencyKey: "key", Labels: u42, Data: 1})
		r.flood(1200, delivery.Event{Labels: u42, SendAt: time.Now().Add(time.Minute)})
		for id, l := range map[string]labels{"longer": {"user": "u420", "project": "p1"}, "partly": {"user": "u42"}, "cased": {"user": "U42", "project": "p1"}} {
			r.send(delivery.Event{ID: id, Labels: l})
		}
		r.send(delivery.Event{Tenant: "globex", ID: "gone", Labels: u42})
		pass(0)
		erased := r.delivery("gone").ID

		assert.Equal(t, 1201, r.erase(delivery.EventSelector{Labels: labels{"user": " u42\r\n", "project": "p1"}}))
		assert.Zero(t, r.erase(delivery.EventSelector{Labels: u42}))
		pass(2 * time.Minute)
		assert.Len(t, r.got(), 4, "what was unsent is never sent")
		assert.ElementsMatch(t, []string{"longer", "partly", "cased"}, storedIDs(must(r.acme.Feed(r.ctx, delivery.FeedQuery{})).Items))
		assert.Equal(t, delivery.Stats{Succeeded: 3}, r.stats())
		assert.Len(t, must(r.acme.Attempts(r.ctx, delivery.AttemptQuery{EndpointID: "main"})).Items, 3)
		assert.ErrorIs(t, r.acme.Replay(r.ctx, erased), delivery.ErrNotFound)
		assert.Equal(t, "globex", must(r.FindEvents(r.ctx, delivery.EventQuery{Labels: u42})).Items[0].Tenant)
		assert.False(t, r.send(delivery.Event{ID: "gone", IdempotencyKey: "key", Data: 2}).Duplicate)
	})
}

func TestErasingByIDSkipsUnknownAndRepeatedOnes(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		ids := each(r.flood(1100, delivery.Event{}), func(r delivery.Receipt) string { return r.EventID + "\r\n" })
		r.sendIDs("kept")
		r.send(delivery.Event{Tenant: "globex", ID: "foreign"})

		assert.Equal(t, 1100, r.erase(delivery.EventSelector{IDs: append(ids, ids[0], "unknown", "foreign")}))
		assert.Equal(t, []string{"kept"}, storedIDs(must(r.acme.Feed(r.ctx, delivery.FeedQuery{})).Items))
		must(r.Tenant("globex").Event(r.ctx, "foreign"))
	})
}

func TestLaterEventsOfAnOrderingKeyGoOnWhenItsHeadIsErased(t *testing.T) {
	for name, head := range map[string]reply{"waiting": status(http.StatusBadGateway), "in flight": after(5*time.Second, status(http.StatusBadGateway))} {
		t.Run(name, func(t *testing.T) {
			running(t, delivery.Config{}, func(t *testing.T, r *rig) {
				r.create(delivery.EndpointSpec{})
				r.answer(when(eventIs("head"), head))
				for _, id := range []string{"head", "second", "third"} {
					r.send(delivery.Event{ID: id, OrderingKey: "k"})
				}
				pass(time.Second)
				require.Equal(t, []string{"head"}, r.gotIDs())

				assert.Equal(t, 1, r.erase(delivery.EventSelector{IDs: []string{"head"}}))
				pass(5 * time.Second)
				assert.Equal(t, []string{"head", "second", "third"}, r.gotIDs())
				pass(2 * time.Minute)
				assert.Len(t, r.got(), 3)
				assert.Len(t, must(r.acme.Attempts(r.ctx, delivery.AttemptQuery{EndpointID: "main"})).Items, 2, "its late result is not logged")
				assert.NoError(t, r.Health())
			})
		})
	}
}

func TestFeedCursorsOutliveErasure(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		var cursors []string
		for i := range 5 {
			r.sendIDs(fmt.Sprint(i))
			cursors = append(cursors, must(r.acme.Feed(r.ctx, delivery.FeedQuery{})).Next)
			pass(time.Second)
		}
		r.erase(delivery.EventSelector{IDs: []string{"1", "2", "4"}})
		r.sendIDs("5")
		for i, want := range [][]string{{"3", "5"}, {"3", "5"}, {"3", "5"}, {"5"}, {"5"}} {
			assert.Equal(t, want, storedIDs(must(r.acme.Feed(r.ctx, delivery.FeedQuery{After: cursors[i]})).Items))
		}
	})
}

func TestAnUnclearErasureIsRefusedAndErasesNothing(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.send(delivery.Event{ID: "a", Labels: labels{"user": "u"}})
		for reason, s := range map[string]delivery.EventSelector{
			"give the IDs or the Labels": {IDs: []string{}, Labels: labels{}},
			"cannot be combined":         {IDs: []string{"a"}, Labels: labels{"user": "u"}},
			"entry 1 is empty":           {IDs: []string{"a", " "}},
			"the limit is 100000":        {IDs: make([]string, 100_001)},
		} {
			_, err := r.acme.EraseEvents(r.ctx, s)
			requireInvalid(t, err, "IDs", reason)
		}
		assert.Equal(t, 1, must(r.wrapped().Tenant("acme").EraseEvents(r.ctx, delivery.EventSelector{IDs: []string{"a"}})))
	})
}

func TestAnEventErasedInFlightIsNotOvertakenByTheNextOfItsKey(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.answer(after(5*time.Second, status(200)))
		r.create(delivery.EndpointSpec{})
		r.send(delivery.Event{ID: "first", OrderingKey: "k"})
		r.send(delivery.Event{ID: "second", OrderingKey: "k"})
		pass(time.Second)
		must(r.acme.EraseEvents(r.ctx, delivery.EventSelector{IDs: []string{"first"}}))
		pass(time.Minute)
		assert.Equal(t, []time.Duration{0, 5 * time.Second}, r.gotTimes())
	})
}

func TestAnErasureLeavesNoNoticeThatNamesWhatItErased(t *testing.T) {
	away := delivery.Config{PollInterval: time.Hour, Notify: func(context.Context, delivery.Notice) error { return errors.New("away") }}
	running(t, away, func(t *testing.T, r *rig) {
		r.answer(status(404))
		r.create(delivery.EndpointSpec{})
		r.sendIDs("e")
		pass(3 * time.Minute)
		id := r.delivery("e").ID
		notices := func() string {
			return string(must(r.store.Endpoints(r.ctx, store.EndpointQuery{Tenant: "acme", Limit: 1}))[0].Notices)
		}
		require.Contains(t, notices(), id)
		must(r.acme.EraseEvents(r.ctx, delivery.EventSelector{IDs: []string{"e"}}))
		assert.NotContains(t, notices(), id)
	})
}
