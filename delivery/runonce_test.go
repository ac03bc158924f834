package delivery_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
)

func TestRunOnceDeliversWhatIsDueAndSaysWhenToComeBack(t *testing.T) {
	stopped(t, delivery.Config{Contract: noJitter(), Retention: time.Hour}, func(t *testing.T, r *rig) {
		assert.Equal(t, delivery.RunResult{}, must(r.RunOnce(r.ctx)))
		r.answer(after(time.Second, when(eventIs("fails"), inTurn(status(500), respond(nil, delivery.Fatal(io.EOF))))))
		r.create(delivery.EndpointSpec{})
		r.sendIDs("fails")
		r.flood(5, delivery.Event{OrderingKey: "k"})
		r.flood(40, delivery.Event{})

		next := r.began.Add(31 * time.Second).UTC()
		assert.Equal(t, delivery.RunResult{Attempts: 46, Succeeded: 45, Next: next}, must(r.RunOnce(r.ctx)))
		assert.Less(t, time.Now(), next, "it waits for no retry")
		pass(time.Until(next))
		assert.Equal(t, delivery.RunResult{Attempts: 1, Dead: 1}, must(r.RunOnce(r.ctx)))
		pass(time.Hour)
		assert.Equal(t, delivery.RunResult{Pruned: 46}, must(r.RunOnce(r.ctx)))
	})
}

func TestRunOnceLooksAtAPausedEndpointOnlyOnceAWeek(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		r.update(delivery.EndpointUpdate{Paused: new(true)})
		r.sendIDs("e")
		assert.Equal(t, delivery.RunResult{Next: time.Now().Add(7 * day).UTC()}, must(r.RunOnce(r.ctx)))
	})
}

func TestRunOnceKeepsToARateLimitButDoesNotWaitOutASlowOne(t *testing.T) {
	for _, c := range []struct {
		rate float64
		key  string
		sent int
		took time.Duration
	}{
		{10, "", 30, 2900 * time.Millisecond},
		{0.5, "k", 30, 58 * time.Second},
		{0.01, "", 1, 0},
	} {
		stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
			r.create(delivery.EndpointSpec{RateLimit: c.rate})
			r.flood(30, delivery.Event{OrderingKey: c.key})
			result := must(r.RunOnce(r.ctx))
			assert.Equal(t, c.sent, result.Succeeded, "at %v a second", c.rate)
			assert.Equal(t, c.took, time.Since(r.began), "at %v a second", c.rate)
			assert.Equal(t, c.sent == 30, result.Next.IsZero())
		})
	}
}

func TestRunOnceSavesEveryResultBeforeItsDeadline(t *testing.T) {
	for _, answer := range []reply{after(900*time.Millisecond, status(200)), hang()} {
		stopped(t, delivery.Config{Contract: delivery.Contract{Probe: delivery.ProbeRule{Never: true}}}, func(t *testing.T, r *rig) {
			r.answer(answer)
			r.create(delivery.EndpointSpec{})
			r.flood(1000, delivery.Event{})
			ctx, cancel := context.WithTimeout(r.ctx, 25*time.Second)
			defer cancel()
			result, err := r.RunOnce(ctx)
			require.NoError(t, errors.Join(err, ctx.Err()))
			assert.Greater(t, result.Attempts, 16)
			assert.Len(t, r.got(), result.Attempts)
			assert.Zero(t, r.stats().InFlight)
			assert.True(t, result.More)
		})
	}
}

func TestRunOnceCutsTimeoutsToItsDeadlineAndBlamesNoEndpointForThat(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.answer(when(eventIs("slow"), hang()))
		r.create(delivery.EndpointSpec{})
		r.sendIDs("quick", "slow")
		within := func(d time.Duration) (delivery.RunResult, error) {
			ctx, cancel := context.WithTimeout(r.ctx, d)
			defer cancel()
			return r.RunOnce(ctx)
		}
		assert.ErrorContains(t, errorOf(within(300*time.Millisecond)), "too little for any request")
		assert.Equal(t, 2, must(within(10*time.Second)).Attempts)
		r.expect("quick", delivery.StatusSucceeded, 1, "")
		r.expect("slow", delivery.StatusPending, 1, "within 8s")
		assert.Zero(t, r.endpoint().ConsecutiveFailures)

		r.answer(hang())
		r.update(delivery.EndpointUpdate{OAuth2: &delivery.OAuth2{TokenURL: "https://login.example", ClientID: "id", ClientSecret: "hush"}})
		pass(time.Minute)
		must(within(10 * time.Second))
		r.expect("slow", delivery.StatusPending, 2, "fetching an OAuth token")
		assert.Zero(t, r.endpoint().ConsecutiveFailures)
	})
}

func TestACancelledRunOnceSavesWhatWasInFlight(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.answer(after(2*time.Second, status(200)))
		r.create(delivery.EndpointSpec{})
		r.flood(20, delivery.Event{})
		ctx, cancel := context.WithCancel(r.ctx)
		time.AfterFunc(time.Second, cancel)
		result, err := r.RunOnce(ctx)
		assert.ErrorIs(t, err, context.Canceled)
		assert.Equal(t, 16, result.Succeeded)
		assert.Equal(t, 4, r.stats().Pending)
	})
}

func TestRunOnceReturnsAStoreErrorInsteadOfWaitingForEver(t *testing.T) {
	for _, method := range []string{"ReadRecord", "WriteRecord", "Ready", "Update", "Prune"} {
		stopped(t, delivery.Config{Retention: day}, func(t *testing.T, r *rig) {
			r.answer(after(time.Second, status(200)))
			r.create(delivery.EndpointSpec{})
			r.flood(20, delivery.Event{})
			time.AfterFunc(time.Millisecond, func() { r.store.fail(method) })
			_, err := r.RunOnce(r.ctx)
			assert.ErrorIs(t, err, errStore, method)
			assert.Less(t, time.Since(r.began), time.Minute)
		})
	}
}

func TestRunOnceDoesNotWaitForAStuckHookBeyondItsGrace(t *testing.T) {
	stuck := delivery.Hooks{OnAttempt: func(ctx context.Context, _ delivery.Attempt, _ delivery.Delivery) { _, _ = hang()(ctx, nil) }}
	stopped(t, delivery.Config{Hooks: []delivery.Hooks{stuck}}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		r.sendIDs("e")
		ctx, cancel := context.WithTimeout(r.ctx, time.Minute)
		defer cancel()
		_, err := r.RunOnce(ctx)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Less(t, time.Since(r.began), 2*time.Minute)
	})
}
