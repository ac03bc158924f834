package contracts_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/contracts"
)

func eachPreset(t *testing.T, except []string, test func(t *testing.T, name string, c delivery.Contract)) {
	for name, c := range map[string]delivery.Contract{
		"WAT": contracts.WAT(), "Z2Pay": contracts.Z2Pay(), "Probo": contracts.Probo(), "Column": contracts.Column(),
		"Stripe": contracts.Stripe(), "Chaingateway": contracts.Chaingateway(), "NestJS": contracts.NestJS(),
		"Adobe": adobe(contracts.AdobeConfig{}), "Wise": wise(), "Svix": contracts.Svix(),
	} {
		if !slices.Contains(except, name) {
			t.Run(name, func(t *testing.T) { test(t, name, c) })
		}
	}
}

// fail has n events fail at one instant. Each must be sent at once.
func (r *rig) fail(n int) {
	for range n {
		r.first()
	}
}

func TestNoPresetProbesAFailingEndpoint(t *testing.T) {
	eachPreset(t, nil, func(t *testing.T, _ string, c delivery.Contract) {
		run(t, c, always(500), func(r *rig) {
			r.fail(15)
			assert.Equal(r, 15, r.endpoint().ConsecutiveFailures)
		})
	})
}

func TestOnlyNestJSHoldsTheWholeEndpoint(t *testing.T) {
	heldFor := func(t *testing.T, c delivery.Contract, a answer) (held time.Duration) {
		run(t, c, []answer{a, {status: 200}}, func(r *rig) {
			start := r.first().Time
			r.enqueue()
			requests := r.after(hour)
			next := slices.IndexFunc(requests, func(req *delivery.Request) bool { return req.EventID == "evt_2" })
			require.Positive(r, next)
			held = requests[next].Time.Sub(start)
		})
		return held
	}
	eachPreset(t, []string{"NestJS"}, func(t *testing.T, _ string, c delivery.Contract) {
		assert.Zero(t, heldFor(t, c, answer{429, "60"}))
	})
	for a, want := range map[answer]time.Duration{
		{429, "60"}: minute, {502, ""}: 5 * sec, {503, "soon"}: 5 * sec, {504, "1"}: sec, {500, "60"}: 0,
	} {
		assert.Equal(t, want, heldFor(t, contracts.NestJS(), a), a)
	}
}

func TestAPresetWhoseProviderHasNoDisableRuleNeverDisables(t *testing.T) {
	eachPreset(t, []string{"WAT", "Adobe", "NestJS", "Svix"}, func(t *testing.T, _ string, c delivery.Contract) {
		run(t, c, always(410), func(r *rig) {
			r.fail(100)
			r.after(10 * day)
			r.fail(1)
			assert.True(r, r.endpoint().Active)
		})
	})
}

func TestWATDisablesAtTheHundredthFailureWithoutWaitingAnHour(t *testing.T) {
	run(t, contracts.WAT(), always(500), func(r *rig) {
		r.fail(99)
		assert.True(r, r.endpoint().Active)
		r.fail(1)
		assert.False(r, r.endpoint().Active)
	})
}

func TestAdobeDisablesAfterADayOfFailuresAndNestJSAfterFive(t *testing.T) {
	for limit, c := range map[time.Duration]delivery.Contract{day: adobe(contracts.AdobeConfig{}), 5 * day: contracts.NestJS()} {
		run(t, c, always(404), func(r *rig) {
			r.fail(1)
			r.after(limit - sec)
			r.fail(1)
			assert.True(r, r.endpoint().Active, limit)
			r.after(sec)
			r.fail(1)
			assert.False(r, r.endpoint().Active, limit)
		})
	}
}

func TestSvixDisablesAfterFiveDaysOfFailuresAndNotOn410(t *testing.T) {
	run(t, contracts.Svix(), always(410), func(r *rig) {
		r.fail(1)
		r.after(5*day - sec)
		r.fail(1)
		assert.True(r, r.endpoint().Active)
		r.after(sec)
		r.fail(1)
		assert.False(r, r.endpoint().Active)
	})
}

func TestNestJSDisablesAtOnceOn410(t *testing.T) {
	run(t, contracts.NestJS(), always(410), func(r *rig) {
		r.fail(1)
		assert.Equal(r, "the receiver answered 410", r.endpoint().DisabledReason)
	})
}
