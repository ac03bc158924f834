package delivery_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/memory"
)

// deaf answers after d, as a frozen worker would: whatever its context says.
func deaf(d time.Duration, then reply) reply {
	return func(ctx context.Context, req *delivery.Request) (*delivery.Response, error) {
		time.Sleep(d)
		return then(ctx, req)
	}
}

// abandon leaves a delivery as a process would that died during an attempt.
func abandon(r *rig, eventID string, attempt int) {
	r.store.rewriteDelivery(eventID, func(d *store.Delivery) {
		d.Status, d.Lease, d.Attempts, d.DueAt = store.StatusInFlight, 7, attempt, time.Now().Add(20*time.Second)
	})
}

func TestALostAttemptIsLoggedAndRepeatedWhenItsLeaseEnds(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.answer(after(time.Second, status(200)))
		r.create(delivery.EndpointSpec{})
		r.sendIDs("e")
		abandon(r, "e", 1)
		r.start()
		pass(20 * time.Second)
		assert.Zero(t, r.endpoint().ConsecutiveFailures, "our crash is not the receiver's failure")
		pass(time.Second)

		assert.Equal(t, []time.Duration{20 * time.Second}, r.gotTimes())
		r.expect("e", delivery.StatusSucceeded, 2, "")
		assert.Contains(t, r.attempts("e")[0].Error, "lease ran out")
	})
}

func TestDeliveriesThatLoseTheirLastAttemptDieAndLetLaterOnesGo(t *testing.T) {
	stopped(t, delivery.Config{MaxInFlight: 2}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		r.sendIDs("a", "b", "later")
		abandon(r, "a", 8)
		abandon(r, "b", 8)
		r.start()
		pass(19 * time.Second)
		assert.Empty(t, r.got(), "live leases count towards the cap")
		pass(time.Second)
		r.expect("a", delivery.StatusDead, 8, "lease ran out")
		r.expect("b", delivery.StatusDead, 8, "lease ran out")
		assert.Equal(t, []string{"later"}, r.gotIDs())
	})
}

func TestAResultThatComesAfterItsLeaseWasTakenOverChangesNothing(t *testing.T) {
	running(t, delivery.Config{Workers: 1}, func(t *testing.T, r *rig) {
		r.answer(inTurn(deaf(time.Minute, status(500)), status(200), after(5*time.Second, status(200))))
		r.create(delivery.EndpointSpec{})
		r.sendIDs("e")
		pass(0)
		r.node(delivery.Config{}).start()
		pass(58 * time.Second)
		r.expect("e", delivery.StatusSucceeded, 2, "")

		// After a replay the attempt in flight is number 1 again, like the stale one.
		require.NoError(t, r.acme.Replay(r.ctx, r.delivery("e").ID))
		pass(3 * time.Second)
		r.expect("e", delivery.StatusInFlight, 1, "")
		assert.Zero(t, r.endpoint().ConsecutiveFailures)
		pass(time.Minute)
		assert.Equal(t, []int{0, 200, 200}, each(r.attempts("e"), func(a delivery.Attempt) int { return a.Status }))
	})
}

func TestAStoreErrorCausesNoResendWhetherOrNotItHidACommit(t *testing.T) {
	for _, committed := range []bool{false, true} {
		for _, during := range []string{"the claim", "the save"} {
			running(t, delivery.Config{}, func(t *testing.T, r *rig) {
				failOnce := func(call func() error) error {
					if committed {
						assert.NoError(t, call())
					}
					return errStore
				}
				r.answer(after(time.Second, status(200)))
				r.create(delivery.EndpointSpec{})
				if during == "the claim" {
					r.store.onNextUpdate(failOnce)
				}
				r.sendIDs("e")
				pass(0)
				if during == "the save" {
					r.store.onNextUpdate(failOnce)
				}
				pass(2 * time.Second)
				r.expect("e", delivery.StatusSucceeded, 1, "")
				pass(time.Minute)
				assert.Len(t, r.got(), 1, "during %s, committed: %v", during, committed)
				assert.Len(t, r.attempts("e"), 1)
				assert.Contains(t, r.logs.String(), errStore.Error())
			})
		}
	}
}

func TestRandomStoreErrorsLoseNothingAndRepeatNothing(t *testing.T) {
	for seed := range uint64(5) {
		stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
			dice := newDice(seed)
			r.answer(after(10*time.Millisecond, status(200)))
			r.create(delivery.EndpointSpec{MaxInFlight: 3})
			r.flood(200, delivery.Event{})
			r.store.intercept(func(_ context.Context, _ string, call func() error) error {
				switch dice.roll(8) {
				case 0:
					return errStore
				case 1:
					return errors.Join(call(), errStore)
				}
				return call()
			})
			r.start()
			r.node(delivery.Config{}).start()
			pass(time.Minute)
			assert.Equal(t, delivery.Stats{Succeeded: 200}, r.stats())
			assert.Len(t, r.got(), 200)
			assert.False(t, slices.ContainsFunc(r.got(), func(a arrival) bool { return a.Attempt > 1 }))
		})
	}
}

func TestDeliveryResumesAfterAStoreOutageLongerThanTheLease(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.answer(after(time.Second, status(200)))
		r.create(delivery.EndpointSpec{})
		r.flood(40, delivery.Event{})
		pass(0)
		r.store.fail()
		r.store.takeCalls()
		pass(5 * time.Minute)
		assert.ErrorIs(t, r.Health(), errStore)
		assert.Less(t, r.store.takeCalls()["Update"], 400)
		assert.Less(t, strings.Count(r.logs.String(), "\n"), 20)

		r.store.intercept(nil)
		pass(5 * time.Second)
		assert.NoError(t, r.Health())
		assert.Equal(t, 40, r.stats().Succeeded)
		assert.Len(t, r.got(), 40)
		assert.Contains(t, r.logs.String(), "delivery has resumed")
	})
}

func TestResultsAreSavedWhileOnlyReadsFail(t *testing.T) {
	for _, method := range []string{"Ready", "ReadRecord"} {
		running(t, delivery.Config{}, func(t *testing.T, r *rig) {
			r.answer(after(5*time.Second, status(200)))
			r.create(delivery.EndpointSpec{})
			r.sendIDs("e")
			pass(0)
			r.store.fail(method)
			pass(8 * time.Second)
			r.expect("e", delivery.StatusSucceeded, 1, "")
			assert.ErrorIs(t, r.Health(), errStore)
		})
	}
}

func TestAClaimWhoseCommitAteItsLeaseIsGivenBackUnsent(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		r.store.onNextUpdate(func(call func() error) error {
			defer time.Sleep(19 * time.Second)
			return call()
		})
		r.answer(after(5*time.Second, status(200)))
		r.sendIDs("e")
		pass(30 * time.Second)
		r.expect("e", delivery.StatusSucceeded, 1, "")
		assert.Len(t, r.got(), 1)
	})
}

// slowViews is a store whose first Update takes long between reading the clock and calling back.
type slowViews struct {
	store.Store
	loaded atomic.Bool
}

func (s *slowViews) Update(ctx context.Context, req store.UpdateRequest) (store.UpdateResult, error) {
	apply, read := req.Apply, time.Now()
	if !s.loaded.Swap(true) {
		time.Sleep(19 * time.Second)
		req.Apply = func(_ time.Time, views []store.View) ([]store.Change, error) { return apply(read, views) }
	}
	return s.Store.Update(ctx, req)
}

func TestNoRequestOutlivesALeaseThatBeganWhileTheViewsWereLoading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		st := &slowViews{Store: memory.New()}
		d := must(delivery.New(st, delivery.Config{Transport: delivery.TransportFunc(func(ctx context.Context, _ *delivery.Request) (*delivery.Response, error) {
			deadline, _ := ctx.Deadline()
			leased := must(st.Deliveries(ctx, store.DeliveryQuery{Limit: 1}))[0]
			assert.False(t, deadline.After(leased.DueAt), "the request may last %v beyond its lease", deadline.Sub(leased.DueAt))
			return &delivery.Response{Status: 200}, nil
		})}))
		must(d.Tenant("").CreateEndpoint(t.Context(), delivery.EndpointSpec{URL: "https://receiver.test/"}))
		must(d.Enqueue(t.Context(), delivery.Event{Type: "order.placed"}))
		assert.Equal(t, 1, must(d.RunOnce(t.Context())).Succeeded)
	})
}

func TestADeliveryWhoseEventIsGoneWaitsInsteadOfSpinning(t *testing.T) {
	stopped(t, delivery.Config{PollInterval: time.Hour}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		r.sendIDs("e")
		r.store.loseEvents = true
		r.store.intercept(func(_ context.Context, _ string, call func() error) error {
			time.Sleep(time.Second) // so that virtual time passes even if the loop spins
			return call()
		})
		r.start()
		pass(2 * time.Hour)
		assert.Contains(t, r.delivery("e").LastError, "event")
		assert.Empty(t, r.attempts("e"))
		assert.Zero(t, r.endpoint().ConsecutiveFailures)
		assert.Less(t, r.store.takeCalls()["Update"], 300, "a claim and a save each minute")
	})
}

func TestOneBadRowHurtsOnlyItself(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.answer(when(eventIs("panics"), func(context.Context, *delivery.Request) (*delivery.Response, error) { panic("boom") }))
		r.create(delivery.EndpointSpec{})
		r.update(delivery.EndpointUpdate{Paused: new(true)})
		r.sendIDs("damaged", "panics", "fine")
		r.store.rewriteDelivery("damaged", func(d *store.Delivery) { d.Extra = []byte("{") })
		r.update(delivery.EndpointUpdate{Paused: new(false)})
		pass(time.Second)
		r.expect("damaged", delivery.StatusDead, 0, "cannot be read")
		r.expect("panics", delivery.StatusPending, 0, "boom")
		r.expect("fine", delivery.StatusSucceeded, 1, "")

		require.NoError(t, r.acme.Replay(r.ctx, r.delivery("damaged").ID))
		pass(0)
		r.expect("damaged", delivery.StatusSucceeded, 1, "")
	})
}
