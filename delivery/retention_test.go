package delivery_test

import (
	"cmp"
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
)

func TestRetentionRemovesAnEventThirtyDaysAfterItsLastDeliveryFinished(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		keptAfter := func(d time.Duration, node *rig) []string {
			pass(d)
			node.start()
			pass(0)
			require.NoError(t, node.stop())
			ids, _ := r.readFeed(delivery.FeedQuery{})
			return ids
		}
		r.sendIDs("unmatched")
		r.create(delivery.EndpointSpec{})
		r.send(delivery.Event{ID: "pending", SendAt: time.Now().Add(365 * day)})
		r.send(delivery.Event{ID: "late", SendAt: time.Now().Add(day)})
		r.sendIDs("prompt")
		keptAfter(0, r)
		assert.Len(t, keptAfter(30*day-time.Second, r), 4)
		assert.Equal(t, []string{"pending", "late"}, keptAfter(day, r))
		assert.Equal(t, []string{"pending"}, keptAfter(29*day, r))
	})
}

func TestRunOnceResumesRetentionWhereItsTimeRanOut(t *testing.T) {
	stopped(t, delivery.Config{Retention: time.Hour}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		r.flood(600, delivery.Event{SendAt: time.Now().Add(day)})
		r.flood(10, delivery.Event{Tenant: "globex"})
		pass(2 * time.Hour)
		r.store.intercept(func(_ context.Context, method string, call func() error) error {
			if method == "Prune" {
				time.Sleep(300 * time.Millisecond)
			}
			return call()
		})
		hurried := func() int {
			ctx, cancel := context.WithTimeout(r.ctx, time.Second)
			defer cancel()
			return must(r.node(delivery.Config{Retention: time.Hour}).RunOnce(ctx)).Pruned
		}
		assert.Equal(t, []int{0, 0, 10}, []int{hurried(), hurried(), hurried()})
	})
}

func TestFailingRetentionIsLoggedAndDoesNotStopDelivery(t *testing.T) {
	stopped(t, delivery.Config{Retention: day}, func(t *testing.T, r *rig) {
		r.store.fail("Prune")
		r.start()
		r.create(delivery.EndpointSpec{})
		r.sendIDs("e")
		pass(time.Second)
		r.expect("e", delivery.StatusSucceeded, 1, "")
		assert.Contains(t, r.logs.String(), "retention has stopped")
	})
}

// kept makes one RunOnce on a new node, and returns the ids of acme's events.
func (r *rig) kept(cfg delivery.Config) []string {
	must(r.node(cfg).RunOnce(r.ctx))
	ids, _ := r.readFeed(delivery.FeedQuery{})
	return ids
}

func TestAScriptWithoutARetentionKeepsWhatTheServersKeep(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.sendIDs("e")
		pass(100 * day)
		assert.Len(t, r.kept(delivery.Config{}), 1, "it waits for another node to set one")
		pass(6 * day)
		assert.Len(t, r.kept(delivery.Config{Retention: 365 * day}), 1)
		pass(200 * day)
		assert.Len(t, r.kept(delivery.Config{}), 1)
		pass(60 * day)
		assert.Empty(t, r.kept(delivery.Config{}))
	})
}

func TestWhereRunningNodesDifferTheLongestRetentionWins(t *testing.T) {
	running(t, delivery.Config{Retention: 30 * day, PollInterval: time.Hour}, func(t *testing.T, r *rig) {
		r.sendIDs("e")
		for range 9 {
			pass(day)
			assert.Len(t, r.kept(delivery.Config{Retention: time.Hour}), 1)
		}
	})
}

func TestAShorterRetentionAppliesToNewEventsAtOnceAndToStoredOnesAfterSevenDays(t *testing.T) {
	plans := func(short time.Duration) delivery.Config {
		return delivery.Config{Retention: 365 * day, Plans: map[string]delivery.Plan{"a": {Retention: short}, "short": {Retention: time.Hour}}}
	}
	for name, c := range map[string]struct {
		before, after delivery.Config
		plan          string
	}{
		"a deploy":                {before: plans(0), after: delivery.Config{Retention: time.Hour}},
		"the first that sets one": {after: delivery.Config{Retention: time.Hour}},
		"a deploy of a plan":      {before: plans(0), after: plans(time.Hour)},
		"another plan":            {before: plans(0), after: plans(0), plan: "short"},
	} {
		stopped(t, c.before, func(t *testing.T, r *rig) {
			if c.before.Plans != nil {
				require.NoError(t, r.acme.SetPlan(r.ctx, "a"))
			}
			r.sendIDs("stored")
			r.kept(c.before)
			pass(2 * day)
			if c.plan != "" {
				require.NoError(t, r.acme.SetPlan(r.ctx, c.plan))
			}
			r.kept(c.after)
			r.sendIDs("new")
			pass(2 * time.Hour)
			assert.Equal(t, []string{"stored"}, r.kept(c.after), name)
			pass(6 * day)
			assert.Equal(t, []string{"stored"}, r.kept(c.after), name)
			pass(day)
			assert.Empty(t, r.kept(c.after), name)
		})
	}
}

func TestADeliveryThatWaitsForItsEndpointExpiresWithANoticeAndCanBeRecovered(t *testing.T) {
	for retention, expiry := range map[time.Duration]time.Duration{day: 30 * day, 45 * day: 45 * day, delivery.KeepForever: 0} {
		var notices []delivery.Notice
		cfg := delivery.Config{Retention: retention, Notify: func(_ context.Context, n delivery.Notice) error {
			notices = append(notices, n)
			return nil
		}}
		stopped(t, cfg, func(t *testing.T, r *rig) {
			r.create(delivery.EndpointSpec{})
			r.update(delivery.EndpointUpdate{Paused: new(true)})
			r.flood(600, delivery.Event{})
			r.flood(3, delivery.Event{OrderingKey: "k"})
			must(r.RunOnce(r.ctx))
			pass(cmp.Or(expiry, 900*day) - time.Second)
			r.sendIDs("young")
			assert.Zero(t, must(r.RunOnce(r.ctx)).Dead)
			if expiry == 0 {
				return
			}
			pass(time.Second)
			assert.Equal(t, 603, must(r.RunOnce(r.ctx)).Dead)
			require.Len(t, notices, 1)
			assert.Equal(t, delivery.CauseExpired, must(r.acme.Delivery(r.ctx, notices[0].DeliveryID)).LastCause)

			r.update(delivery.EndpointUpdate{Paused: new(false)})
			must(r.acme.Recover(r.ctx, delivery.RecoverRequest{EndpointID: "main"}))
			assert.Equal(t, 604, must(r.RunOnce(r.ctx)).Succeeded)
		})
	}
}

func TestAShorterRetentionExpiresNothingForSevenDays(t *testing.T) {
	long := delivery.Config{Retention: 365 * day, Plans: map[string]delivery.Plan{"short": {Retention: day}}}
	for plan, shortened := range map[string]delivery.Config{"": {Retention: day}, "short": long} {
		stopped(t, long, func(t *testing.T, r *rig) {
			r.createPull()
			r.sendIDs("e")
			r.kept(long)
			pass(40 * day)
			require.NoError(t, r.acme.SetPlan(r.ctx, plan))
			r.kept(shortened)
			r.expect("e", delivery.StatusPending, 0, "")
			pass(7 * day)
			r.kept(shortened)
			r.expect("e", delivery.StatusDead, 0, "expired")
		})
	}
}

func TestAnIdleNodeDoesNotKeepRereadingScheduledEvents(t *testing.T) {
	stopped(t, delivery.Config{Retention: time.Hour, PollInterval: time.Hour}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		r.flood(5000, delivery.Event{SendAt: time.Now().Add(365 * day)})
		pass(2 * time.Hour)
		r.start()
		pass(time.Second)
		assert.Greater(t, r.store.takeCalls()["Prune"], 10)
		pass(50 * time.Minute)
		assert.Zero(t, r.store.takeCalls()["Prune"])
	})
}

// acrossAStepBack runs two parts of a test on one store. The clock goes back by step between them.
func acrossAStepBack(t *testing.T, cfg delivery.Config, step time.Duration, before, after func(*testing.T, *rig)) {
	shared := newTestStore(t)
	for i, part := range []func(*testing.T, *rig){before, after} {
		stopped(t, cfg, func(t *testing.T, r *rig) {
			pass(time.Duration(1-i) * step)
			r.store = shared
			part(t, r.node(cfg))
		})
	}
}

func TestAnEventFromAClockThatWasAheadHoldsUpNoOthersRetention(t *testing.T) {
	cfg := delivery.Config{Retention: day}
	acrossAStepBack(t, cfg, 365*day, func(_ *testing.T, r *rig) { r.sendIDs("ahead") }, func(t *testing.T, r *rig) {
		for _, wait := range []time.Duration{2 * day, 363*day + time.Hour} {
			r.flood(100, delivery.Event{})
			pass(wait)
			assert.Equal(t, []string{"ahead"}, r.kept(cfg))
		}
	})
}

func TestWhatWasNotScheduledGoesAtOnceAfterTheClockHasSteppedBack(t *testing.T) {
	acrossAStepBack(t, delivery.Config{}, time.Hour, func(_ *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{RateLimit: 1})
		r.sendIDs("sent")
		must(r.RunOnce(r.ctx))
		r.sendIDs("queued")
		r.send(delivery.Event{ID: "scheduled", SendAt: time.Now().Add(time.Minute)})
	}, func(t *testing.T, r *rig) {
		r.start()
		pass(2 * time.Second)
		assert.Equal(t, []string{"queued"}, r.gotIDs())
		assert.Equal(t, r.began.Add(61*time.Minute).UTC(), r.delivery("scheduled").NextRetryAt)
	})
}
