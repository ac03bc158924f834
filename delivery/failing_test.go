package delivery_test

import (
	"context"
	"io"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/retrypolicy"
)

// failTenTimes brings an endpoint that takes one request at a time to the count
// at which probing starts, with a backlog of events "0", "1" and so on.
func failTenTimes(r *rig, backlog int) {
	r.answer(status(500))
	r.create(delivery.EndpointSpec{MaxInFlight: 1})
	for i := range backlog {
		r.sendIDs(strconv.Itoa(i))
	}
	r.start()
	pass(0)
	require.Equal(r.t, 10, r.endpoint().ConsecutiveFailures)
}

func TestASuccessResetsTheCountOfFailuresAcrossDeliveries(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.answer(inTurn(status(500), status(404), respond(nil, io.EOF), status(200)))
		r.create(delivery.EndpointSpec{})
		r.sendIDs("a", "b", "c")
		pass(time.Second)
		assert.Equal(t, 3, r.endpoint().ConsecutiveFailures)
		assert.Equal(t, r.began.UTC(), r.endpoint().FailingSince)
		r.sendIDs("d")
		pass(0)
		assert.Zero(t, r.endpoint().ConsecutiveFailures)
		assert.Zero(t, r.endpoint().FailingSince)
	})
}

func TestProbesDoubleTheirPauseAndAlternateBetweenTheEndsOfTheQueue(t *testing.T) {
	stopped(t, delivery.Config{Contract: delivery.Contract{Retry: retrypolicy.Policy{MaxAttempts: 8, BaseWait: time.Hour}}}, func(t *testing.T, r *rig) {
		failTenTimes(r, 50)
		r.update(delivery.EndpointUpdate{MaxInFlight: new(16)})
		pass(200 * time.Second)
		assert.Equal(t, []float64{1, 2, 4, 8, 16, 32, 60, 60}, each(gaps(r.gotTimes()[9:]), time.Duration.Seconds))
		assert.Equal(t, []string{"10", "49", "11", "48", "12", "47", "13", "46"}, r.gotIDs()[10:])
		r.expect("30", delivery.StatusPending, 0, "")

		r.answer(after(time.Second, status(200)))
		pass(43 * time.Second)
		assert.Equal(t, 1, r.stats().InFlight, "one probe at a time")
		pass(time.Second)
		assert.Equal(t, 16, r.stats().InFlight, "one success restores full speed")
	})
}

func TestTheLaterOfAHoldAndAProbesPauseCounts(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		failTenTimes(r, 20)
		r.answer(inTurn(retryAfter(503, "20"), retryAfter(503, "1")))
		pass(26 * time.Second)
		assert.Equal(t, []float64{1, 20, 4}, each(gaps(r.gotTimes()[9:]), time.Duration.Seconds))
	})
}

func TestEnablingOrChangingTheURLClearsTheCountTheProbingAndTheHold(t *testing.T) {
	for name, c := range map[string]struct {
		update  delivery.EndpointUpdate
		cleared bool
	}{
		"enable":       {delivery.EndpointUpdate{Active: new(true)}, true},
		"new URL":      {delivery.EndpointUpdate{URL: new("https://acme.example/v2")}, true},
		"the same URL": {delivery.EndpointUpdate{URL: new(" https://acme.example/hooks ")}, false},
		"description":  {delivery.EndpointUpdate{Description: new("billing")}, false},
	} {
		stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
			failTenTimes(r, 20)
			r.answer(inTurn(retryAfter(429, "3000"), status(200)))
			pass(2 * time.Second)
			e := r.update(c.update)
			pass(0)
			assert.Equal(t, c.cleared, e.ConsecutiveFailures == 0 && e.HeldUntil.IsZero(), name)
			assert.Equal(t, c.cleared, len(r.got()) > 11, name)
		})
	}
}

func TestAnEndpointIsDisabledAtAHundredFailuresOnlyOnceTheyAreAnHourOld(t *testing.T) {
	var told []delivery.Endpoint
	cfg := delivery.Config{
		PollInterval: time.Minute,
		Hooks:        []delivery.Hooks{{OnDisabled: func(_ context.Context, e delivery.Endpoint) { told = append(told, e) }}},
	}
	stopped(t, cfg, func(t *testing.T, r *rig) {
		failTenTimes(r, 600)
		pass(85 * time.Minute)
		require.Equal(t, 99, r.endpoint().ConsecutiveFailures)
		assert.True(t, r.endpoint().Active, "the hour alone is not enough")
		pass(time.Hour)

		assert.Len(t, r.got(), 100)
		require.Len(t, told, 1)
		assert.Equal(t, r.endpoint().DisabledReason, told[0].DisabledReason)
		assert.Equal(t, delivery.CauseFailures, told[0].DisabledCause)
		assert.False(t, r.endpoint().Active)
		assert.Contains(t, r.endpoint().DisabledReason, "100 consecutive failures")
		assert.Equal(t, delivery.Stats{Dead: 600}, r.stats())
		r.expect("300", delivery.StatusDead, 0, "endpoint disabled")
		assert.Equal(t, 1, strings.Count(r.logs.String(), `msg="outhook: endpoint disabled"`))
	})

	cfg.Contract.Probe.Never = true
	running(t, cfg, func(t *testing.T, r *rig) {
		r.answer(status(500))
		r.create(delivery.EndpointSpec{})
		r.flood(120, delivery.Event{})
		pass(50 * time.Minute)
		assert.Greater(t, r.endpoint().ConsecutiveFailures, 100)
		assert.True(t, r.endpoint().Active, "the count alone is not enough")
		pass(30 * time.Minute)
		assert.False(t, r.endpoint().Active)
	})
}

func TestAContractCanDisableOnAStatusOrNever(t *testing.T) {
	for _, never := range []bool{false, true} {
		rule := delivery.DisableRule{Statuses: []int{410}, Never: never}
		running(t, delivery.Config{Contract: delivery.Contract{Disable: rule}}, func(t *testing.T, r *rig) {
			r.answer(inTurn(status(404), status(410)))
			r.create(delivery.EndpointSpec{})
			r.sendIDs("e")
			pass(time.Second)
			assert.True(t, r.endpoint().Active)
			pass(time.Minute)
			assert.Equal(t, never, r.endpoint().Active)
			assert.Equal(t, !never, strings.Contains(r.endpoint().DisabledReason, "410"))
		})
	}
}

func TestAShortOutageDoesNotKillABacklog(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.answer(after(time.Millisecond, status(500)))
		r.create(delivery.EndpointSpec{})
		r.flood(5000, delivery.Event{})
		pass(5 * time.Second)
		assert.Less(t, len(r.got()), 32)
		r.answer(status(200))
		pass(time.Minute)
		assert.Equal(t, delivery.Stats{Succeeded: 5000}, r.stats())
		assert.True(t, r.endpoint().Active)
	})
}

func TestRejectedEventsDoNotHoldUpGoodOnes(t *testing.T) {
	// After a long quiet the probes are a minute apart, and only every other one
	// takes the newest delivery.
	for spacing, within := range map[time.Duration]time.Duration{
		0: time.Minute, time.Second: time.Minute, 10 * time.Second: time.Minute, 5 * time.Minute: 121 * time.Second,
	} {
		running(t, delivery.Config{PollInterval: time.Minute}, func(t *testing.T, r *rig) {
			r.answer(after(10*time.Millisecond, when(func(req *delivery.Request) bool { return req.Type == "bad" }, status(500))))
			r.create(delivery.EndpointSpec{})
			r.flood(120, delivery.Event{Type: "bad"})
			for range 20 {
				pass(spacing)
				r.send(delivery.Event{Type: "good"})
			}
			pass(3 * time.Minute)

			var slowest time.Duration
			for _, a := range r.got() {
				if a.Type == "good" {
					slowest = max(slowest, a.Time.Sub(a.EnqueuedAt))
				}
			}
			assert.Equal(t, 20, r.stats().Succeeded, "one every %v", spacing)
			assert.LessOrEqual(t, slowest, within, "one every %v", spacing)
			assert.True(t, r.endpoint().Active)
		})
	}
}

func TestAClosedEndpointsDeliveriesDieWhenDueWhateverPauseOrHoldThereWas(t *testing.T) {
	for reason, c := range map[string]struct{ shut, reopen func(*rig) error }{
		"endpoint disabled": {
			func(r *rig) error { return r.acme.DisableEndpoint(r.ctx, "main") },
			func(r *rig) error { return r.acme.EnableEndpoint(r.ctx, "main") },
		},
		"tenant suspended": {
			func(r *rig) error { return r.acme.Suspend(r.ctx) },
			func(r *rig) error { return r.acme.Unsuspend(r.ctx) },
		},
	} {
		for _, paused := range []bool{false, true} {
			running(t, delivery.Config{PollInterval: time.Minute}, func(t *testing.T, r *rig) {
				r.answer(inTurn(retryAfter(429, "600"), status(200)))
				r.create(delivery.EndpointSpec{})
				r.sendIDs("retrying")
				pass(0)
				r.update(delivery.EndpointUpdate{Paused: &paused})
				r.sendIDs("held")
				r.send(delivery.Event{ID: "later", SendAt: time.Now().Add(time.Hour)})
				pass(time.Second)

				require.NoError(t, c.shut(r))
				assert.Zero(t, r.send(delivery.Event{ID: "new"}).Queued)
				pass(0)
				assert.Equal(t, reason == "tenant suspended", must(r.acme.Suspended(r.ctx)))
				r.expect("new", delivery.StatusDead, 0, reason)
				r.expect("held", delivery.StatusDead, 0, reason)
				r.expect("retrying", delivery.StatusPending, 1, "429")
				pass(10 * time.Minute)
				r.expect("retrying", delivery.StatusDead, 1, reason)
				assert.ErrorIs(t, r.acme.Replay(r.ctx, r.delivery("new").ID), delivery.ErrDisabled)
				_, err := r.acme.Recover(r.ctx, delivery.RecoverRequest{EndpointID: "main"})
				assert.ErrorIs(t, err, delivery.ErrDisabled)

				require.NoError(t, c.reopen(r))
				require.NoError(t, r.acme.ResumeEndpoint(r.ctx, "main"))
				pass(time.Hour)
				assert.Equal(t, []string{"retrying", "later"}, r.gotIDs(), "what is dead stays dead")
			})
		}
	}
}

func TestAPausedEndpointQueuesAndSpendsNothing(t *testing.T) {
	running(t, delivery.Config{PollInterval: time.Minute}, func(t *testing.T, r *rig) {
		r.answer(after(time.Second, status(200)))
		r.create(delivery.EndpointSpec{})
		r.sendIDs("in-flight")
		pass(0)
		require.NoError(t, r.acme.PauseEndpoint(r.ctx, "main"))
		assert.Equal(t, 1, r.send(delivery.Event{ID: "queued"}).Queued)
		pass(day)
		r.expect("in-flight", delivery.StatusSucceeded, 1, "")
		r.expect("queued", delivery.StatusPending, 0, "")

		require.NoError(t, r.acme.ResumeEndpoint(r.ctx, "main"))
		pass(time.Second)
		r.expect("queued", delivery.StatusSucceeded, 1, "")
	})
}

func TestAStatusThatOnceDisabledAnEndpointIsNotGivenForALaterCause(t *testing.T) {
	running(t, delivery.Config{Contract: delivery.Contract{Disable: delivery.DisableRule{Statuses: []int{410}}}}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		r.answer(status(410))
		r.sendIDs("e")
		pass(0)
		assert.Equal(t, 410, r.endpoint().DisabledStatus)
		require.NoError(t, r.acme.BlockEndpoint(r.ctx, "main", "abuse"))
		assert.Zero(t, r.endpoint().DisabledStatus)
	})
}
