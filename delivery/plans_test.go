package delivery_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/store/memory"
)

func twoPlans() delivery.Config {
	return delivery.Config{PollInterval: time.Hour, Plans: map[string]delivery.Plan{
		"free": {
			Retry:     retrypolicy.Policy{MaxAttempts: 2, BaseWait: time.Minute},
			Limits:    delivery.Limits{MaxEndpoints: 2, MaxInFlight: 2, RateLimit: 1},
			Retention: day,
		},
		"gold": {Retry: retrypolicy.StandardWebhooks()},
	}}
}

// onPlans makes a tenant for each plan, named for it, and one with the empty id for none.
func onPlans(r *rig) []*delivery.Tenant {
	return each([]string{"free", "gold", ""}, func(plan string) *delivery.Tenant {
		tenant := r.Tenant(plan)
		must(tenant.CreateEndpoint(r.ctx, delivery.EndpointSpec{ID: "main", URL: "https://acme.example/"}))
		require.NoError(r.t, tenant.SetPlan(r.ctx, " "+plan+"\r\n"))
		assert.Equal(r.t, plan, must(tenant.Plan(r.ctx)))
		return tenant
	})
}

func enqueueForAll(r *rig, tenants []*delivery.Tenant, n int) {
	for _, tenant := range tenants {
		for range n {
			must(r.Enqueue(r.ctx, delivery.Event{Tenant: tenant.ID(), Type: "invoice.paid"}))
		}
	}
}

func TestEachPlanHasItsOwnRetries(t *testing.T) {
	cfg := twoPlans()
	cfg.Plans["free"] = delivery.Plan{Retry: cfg.Plans["free"].Retry}
	running(t, cfg, func(t *testing.T, r *rig) {
		r.answer(status(500))
		tenants := onPlans(r)
		enqueueForAll(r, tenants, 1)
		pass(4 * day)
		assert.Equal(t, []int{2, 10, 8}, each(tenants, func(tenant *delivery.Tenant) int {
			return must(tenant.Deliveries(r.ctx, delivery.DeliveryQuery{Status: delivery.StatusDead})).Items[0].Attempts
		}))
	})
}

func TestAPlansLimitsHoldBackExistingEndpointsUntilItIsLeft(t *testing.T) {
	running(t, twoPlans(), func(t *testing.T, r *rig) {
		tenants := onPlans(r)
		succeeded := func() []int {
			return each(tenants, func(tenant *delivery.Tenant) int { return must(tenant.Stats(r.ctx)).Succeeded })
		}
		enqueueForAll(r, tenants, 30)
		pass(9500 * time.Millisecond)
		assert.Equal(t, []int{10, 30, 30}, succeeded())
		require.NoError(t, tenants[0].SetPlan(r.ctx, "gold"))
		pass(0)
		assert.Equal(t, []int{30, 30, 30}, succeeded())
	})
}

func TestAPlansLimitsBindTheCustomerAndNotTheApplication(t *testing.T) {
	stopped(t, twoPlans(), func(t *testing.T, r *rig) {
		tenants, spec := onPlans(r), delivery.EndpointSpec{URL: "https://acme.example/"}
		handlers := delivery.Limits{MaxEndpoints: 3, MaxInFlight: 8, RateLimit: 100}
		free, gold := tenants[0].WithLimits(handlers), tenants[1].WithLimits(handlers)

		e := must(free.CreateEndpoint(r.ctx, spec))
		assert.Zero(t, float64(e.MaxInFlight)+e.RateLimit, "the plan's limits are not stored, so they end with it")
		assert.ErrorIs(t, errorOf(free.CreateEndpoint(r.ctx, spec)), delivery.ErrTooManyEndpoints)
		requireInvalid(t, errorOf(free.UpdateEndpoint(r.ctx, e.ID, delivery.EndpointUpdate{MaxInFlight: new(3)})), "MaxInFlight", "the limit is 2")
		requireInvalid(t, errorOf(free.UpdateEndpoint(r.ctx, e.ID, delivery.EndpointUpdate{RateLimit: new(2.0)})), "RateLimit", "the limit is 1 ")
		must(tenants[0].CreateEndpoint(r.ctx, spec))

		must(gold.CreateEndpoint(r.ctx, spec))
		assert.Equal(t, 8, must(gold.CreateEndpoint(r.ctx, spec)).MaxInFlight)
	})
}

func TestEachPlanHasItsOwnRetentionUnderRunAndRunOnce(t *testing.T) {
	for _, once := range []bool{false, true} {
		stopped(t, twoPlans(), func(t *testing.T, r *rig) {
			tenants := onPlans(r)
			enqueueForAll(r, tenants, 3)
			must(r.RunOnce(r.ctx))
			pass(day + time.Hour)
			if once {
				assert.Equal(t, 3, must(r.RunOnce(r.ctx)).Pruned)
			} else {
				r.start()
				pass(0)
			}
			assert.Equal(t, []int{0, 3, 3}, each(tenants, func(tenant *delivery.Tenant) int {
				return len(must(tenant.Feed(r.ctx, delivery.FeedQuery{})).Items)
			}))
		})
	}
}

func TestTheDefaultDisableRuleWaitsOutALongSchedule(t *testing.T) {
	long := retrypolicy.StandardWebhooks()
	for name, cfg := range map[string]delivery.Config{
		"the contract's": {Contract: delivery.Contract{Retry: long}, Plans: map[string]delivery.Plan{"gold": {}}},
		"the plan's":     {Plans: map[string]delivery.Plan{"gold": {Retry: long}}},
	} {
		cfg.PollInterval = time.Hour
		running(t, cfg, func(t *testing.T, r *rig) {
			r.answer(status(503))
			r.create(delivery.EndpointSpec{})
			require.NoError(t, r.acme.SetPlan(r.ctx, "gold"))
			r.flood(50, delivery.Event{})
			pass(75 * time.Hour)
			assert.True(t, r.endpoint().Active, name)
			assert.Zero(t, r.stats().Dead, name)
			pass(day)
			assert.False(t, r.endpoint().Active, name)
		})
	}
}

func TestAPlanThatCannotWorkIsRefusedByName(t *testing.T) {
	for reason, plan := range map[string]delivery.Plan{
		"Retry":                        {Retry: retrypolicy.Policy{BaseWait: time.Second}},
		"Disable.After":                {Disable: delivery.DisableRule{After: time.Hour}},
		"MaxEndpoints":                 {Limits: delivery.Limits{MaxEndpoints: -1}},
		"negative":                     {Retention: -time.Hour},
		"longer than Config.Retention": {Retention: 31 * day},
		"which is 720h":                {Retention: delivery.KeepForever},
	} {
		_, err := delivery.New(memory.New(), delivery.Config{Plans: map[string]delivery.Plan{"p": plan}})
		requireInvalid(t, err, `Plans["p"]`, reason)
	}

	stopped(t, twoPlans(), func(t *testing.T, r *rig) {
		requireInvalid(t, r.acme.SetPlan(r.ctx, "platinum"), "Plan", `"platinum" is not in Config.Plans`)
		assert.Empty(t, must(r.acme.Plan(r.ctx)))
	})
}
