package delivery_test

import (
	"context"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store"
)

func TestStoppingLetsARequestFinishAndClaimsNoMore(t *testing.T) {
	running(t, delivery.Config{MaxInFlight: 1}, func(t *testing.T, r *rig) {
		r.answer(after(300*time.Millisecond, status(200)))
		r.create(delivery.EndpointSpec{})
		r.sendIDs("sent", "waiting")
		pass(100 * time.Millisecond)
		require.NoError(t, r.stop())
		assert.Equal(t, 300*time.Millisecond, time.Since(r.began))
		r.expect("sent", delivery.StatusSucceeded, 1, "")
		r.expect("waiting", delivery.StatusPending, 0, "")

		r.start()
		pass(time.Second)
		assert.Equal(t, []string{"sent", "waiting"}, r.gotIDs())
	})
}

func TestARequestCutOffByTheGracePeriodIsDueAtOnceAndNotTheEndpointsFault(t *testing.T) {
	running(t, delivery.Config{Grace: time.Second}, func(t *testing.T, r *rig) {
		r.answer(hang())
		r.create(delivery.EndpointSpec{})
		r.sendIDs("e")
		pass(0)
		require.NoError(t, r.stop())
		assert.Equal(t, time.Second, time.Since(r.began))
		r.expect("e", delivery.StatusPending, 1, "sender stopped")
		assert.Equal(t, time.Now().UTC(), r.delivery("e").NextRetryAt)
		assert.Zero(t, r.endpoint().ConsecutiveFailures)
	})
}

func TestAClaimThatCommitsAsRunStopsIsGivenBackUnspent(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		r.sendIDs("e")
		ctx, cancel := context.WithCancel(r.ctx)
		defer cancel()
		r.store.onNextUpdate(func(call func() error) error {
			defer cancel()
			return call()
		})
		require.NoError(t, r.Run(ctx))
		assert.Empty(t, r.got())
		assert.Empty(t, r.attempts("e"))
		r.expect("e", delivery.StatusPending, 0, "")
	})
}

func TestStoppingRetriesASaveAndSaysSoIfItNeverWorks(t *testing.T) {
	for outage, saved := range map[time.Duration]bool{3 * time.Second: true, time.Hour: false} {
		running(t, delivery.Config{}, func(t *testing.T, r *rig) {
			r.answer(after(time.Second, status(200)))
			r.create(delivery.EndpointSpec{})
			r.sendIDs("e")
			pass(0)
			r.store.fail()
			defer time.AfterFunc(outage, func() { r.store.intercept(nil) }).Stop()
			if err := r.stop(); saved {
				require.NoError(t, err)
				r.expect("e", delivery.StatusSucceeded, 1, "")
			} else {
				assert.ErrorIs(t, err, errStore)
				assert.ErrorContains(t, err, "unsaved")
				assert.Less(t, time.Since(r.began), 20*time.Second)
			}
		})
	}
}

func TestHealthSaysWhetherTheLoopIsReachingTheStore(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		assert.ErrorContains(t, r.Health(), "not running")
		r.start()
		pass(time.Minute)
		assert.NoError(t, r.Health())
		assert.ErrorContains(t, r.Run(r.ctx), "already running")

		r.store.intercept(func(ctx context.Context, _ string, _ func() error) error {
			<-ctx.Done()
			return ctx.Err()
		})
		pass(15 * time.Second)
		assert.ErrorContains(t, r.Health(), "waiting")
		r.store.intercept(nil)
		pass(20 * time.Second)
		assert.NoError(t, r.Health(), "a call that hangs is given up")
		require.NoError(t, r.stop())
		assert.ErrorContains(t, r.Health(), "not running")
	})
}

func TestAnIdleNodeNoticesAStoreThatTakesNoWrites(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		pass(time.Minute)
		r.store.fail("WriteRecord")
		pass(15 * time.Second)
		assert.ErrorIs(t, r.Health(), errStore)
		r.store.intercept(nil)
		pass(time.Second)
		assert.NoError(t, r.Health())
	})
}

func TestAWaitingDispatcherOnlyPollsAndSaysThatItIsRunning(t *testing.T) {
	long := delivery.Contract{Timeout: time.Hour, Probe: delivery.ProbeRule{MinPause: time.Hour}}
	for name, c := range map[string]struct {
		workers int
		reply   reply
		update  delivery.EndpointUpdate
		event   delivery.Event
	}{
		"nothing to do":    {reply: status(200)},
		"paused":           {update: delivery.EndpointUpdate{Paused: new(true)}},
		"disabled":         {update: delivery.EndpointUpdate{Active: new(false)}},
		"not due":          {event: delivery.Event{SendAt: time.Now().Add(day)}},
		"held":             {reply: retryAfter(429, "3000")},
		"between probes":   {reply: status(500)},
		"rate limited":     {reply: status(200), update: delivery.EndpointUpdate{RateLimit: new(0.0001)}},
		"at its cap":       {reply: hang()},
		"behind a key":     {reply: hang(), event: delivery.Event{OrderingKey: "k"}},
		"half the workers": {reply: hang(), workers: 8},
		"every worker":     {reply: hang(), workers: 1},
	} {
		running(t, delivery.Config{Contract: long, Workers: c.workers}, func(t *testing.T, r *rig) {
			r.answer(c.reply)
			r.create(delivery.EndpointSpec{})
			r.update(c.update)
			r.flood(50, c.event)
			pass(time.Second)
			r.store.takeCalls()
			pass(100 * time.Second)
			calls := r.store.takeCalls()
			assert.ElementsMatch(t, []string{"Ready", "ReadRecord", "WriteRecord"}, slices.Collect(maps.Keys(calls)), name)
			assert.Less(t, calls["WriteRecord"], 20, name)
			assert.InDelta(t, 400, calls["Ready"], 10, name)
		})
	}
}

func TestAnEventFromAnotherNodeIsSentWithinAPollInterval(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		web := r.node(delivery.Config{})
		web.create(delivery.EndpointSpec{})
		pass(time.Minute)
		web.sendIDs("e")
		pass(250 * time.Millisecond)
		assert.Len(t, r.got(), 1)
	})
}

// hintingStore is a store.Watcher that hands out its wake function.
type hintingStore struct {
	store.Store
	wake chan func([]store.Key)
}

func (s hintingStore) Watch(_ context.Context, wake func([]store.Key)) { s.wake <- wake }

func TestAStoresHintEndsTheWaitForTheNextPoll(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, web *rig) {
		hints, worker := hintingStore{web.store, make(chan func([]store.Key), 1)}, *web
		worker.Dispatcher = must(delivery.New(hints, delivery.Config{Transport: web.receiver, PollInterval: day}))
		worker.start()
		pass(time.Hour)
		web.create(delivery.EndpointSpec{})
		web.sendIDs("e")
		pass(0)
		assert.Empty(t, web.got())
		(<-hints.wake)(nil)
		pass(0)
		assert.Len(t, web.got(), 1)
	})
}

// hostTx stores events only when commit is called, as a host's transaction does.
type hostTx struct{ commit func(store.Appender) }

func (tx *hostTx) Append(ctx context.Context, req store.AppendRequest) (store.AppendResult, error) {
	tx.commit = func(to store.Appender) { must(to.Append(ctx, req)) }
	return store.AppendResult{Events: []store.Appended{{ID: req.Events[0].ID}}}, nil
}

func TestAnEventInAHostsTransactionIsSentSoonAfterTheCommitAndNotBefore(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		var tx hostTx
		must(r.EnqueueTx(r.ctx, &tx, forAcme(delivery.Event{})))
		pass(time.Minute)
		assert.Empty(t, r.got())
		tx.commit(r.store)
		pass(250 * time.Millisecond)
		assert.Len(t, r.got(), 1)
	})
}
