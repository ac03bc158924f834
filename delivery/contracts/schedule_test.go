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

func TestWATAndZ2PayTryEightTimesInAnHourOrThreeOnAPermanentFailure(t *testing.T) {
	for name, c := range map[string]delivery.Contract{"WAT": contracts.WAT(), "Z2Pay": contracts.Z2Pay()} {
		t.Run(name, func(t *testing.T) {
			assertJittered(t, times(30*sec, 1, 2, 4, 8, 16, 32, 64), 0.9, 1.1, gaps(t, c, always(500)))
			assertAttempts(t, c, 8, reset, silent, 408, 429, 503)
			assertAttempts(t, c, 3, 301, 400, 404, 410)
			assert.Equal(t, repeat(sec, 7), gaps(t, c, []answer{{429, "1"}}), "Retry-After shortens the last wait too")
			assert.Equal(t, 64*minute, retryAfter(t, c, 503, "86400"))
		})
	}
}

func TestProboTriesTwelveTimesWithFullJitter(t *testing.T) {
	c := contracts.Probo()
	ceilings := times(30*sec, 1, 2, 4, 8, 16, 32, 64, 128, 256, 480, 480)
	assertSpread(t, c, ceilings, 0)
	assertAttempts(t, c, 12, reset, silent, 408, 425, 429, 505)
	assertAttempts(t, c, 1, 307, 400, 404, 410)
	assert.Equal(t, repeat(7*sec, 11), gaps(t, c, []answer{{500, "7"}}))
	assert.Equal(t, 4*hour, retryAfter(t, c, 425, "86400"))
}

// assertSpread checks that each wait ranges from low times its ceiling to all of
// it. By chance, 150 deliveries miss an outer sixth of a range once in 10^11.
func assertSpread(t *testing.T, c delivery.Contract, ceilings []time.Duration, low float64) {
	t.Helper()
	fractions := make([][]float64, len(ceilings))
	for range 150 {
		waits := gaps(t, c, always(500))
		assertJittered(t, ceilings, low, 1, waits)
		for i, wait := range waits {
			fractions[i] = append(fractions[i], wait.Seconds()/ceilings[i].Seconds())
		}
	}
	for i, seen := range fractions {
		assert.InDelta(t, low, slices.Min(seen), (1-low)/6, "wait %d", i+1)
		assert.InDelta(t, 1, slices.Max(seen), (1-low)/6, "wait %d", i+1)
	}
}

func TestColumnRetriesAnyFailure25TimesWithinThreeDays(t *testing.T) {
	c := contracts.Column()
	want := slices.Concat(times(minute, 1, 2, 4, 8, 16, 32, 64, 128), repeat(3*hour+55*minute, 17))
	assert.Equal(t, want, gaps(t, c, []answer{{429, "1"}}))
	assertAttempts(t, c, 26, reset, silent, 301, 404, 410, 500)
}

func TestStripeRetriesAnyFailureForThreeDays(t *testing.T) {
	want := slices.Concat(times(30*sec, 1, 2, 4, 8, 16, 32, 64), repeat(64*minute, 66)) // 71 h 27.5 min
	for _, status := range []int{reset, 301, 400, 410, 429, 500} {
		assert.Equal(t, want, gaps(t, contracts.Stripe(), []answer{{status, "1"}}), "status %d", status)
	}
}

func TestChaingatewayTriesOnceAndAgainOnRequest(t *testing.T) {
	assertAttempts(t, contracts.Chaingateway(), 1, reset, silent, 404, 429, 500)
	run(t, contracts.Chaingateway(), always(500), func(r *rig) {
		r.play()
		failed, err := r.tenant.Deliveries(r.Context(), delivery.DeliveryQuery{Status: delivery.StatusDead})
		require.NoError(r, err)
		require.Len(r, failed.Items, 1)
		require.NoError(r, r.tenant.Replay(r.Context(), failed.Items[0].ID))
		assert.Len(r, r.after(day), 2)
	})
}

func TestAdobeRetriesEveryQuarterHourForADay(t *testing.T) {
	c := adobe(contracts.AdobeConfig{})
	assert.Equal(t, slices.Concat(times(minute, 1, 2, 4, 8), repeat(15*minute, 95)), gaps(t, c, always(500)))
	for _, status := range []int{reset, 429, 504, 506} {
		assert.Equal(t, minute, retryAfter(t, c, status, "1"), "status %d", status)
	}
	assertAttempts(t, c, 1, 301, 400, 408, 505)
}

func TestWiseRetries25TimesOrTwiceOnTheListedStatuses(t *testing.T) {
	c := wise()
	want := slices.Concat(times(minute, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024), repeat(day, 14))
	assert.Equal(t, want, gaps(t, c, always(500)))
	assertAttempts(t, c, 26, reset, 301, 402, 429)
	assertAttempts(t, c, 3, 400, 401, 403, 404, 405, 409, 410, 417, 422)
	assert.Equal(t, repeat(5*sec, 2), gaps(t, c, []answer{{404, "5"}}))
	assert.Equal(t, day, retryAfter(t, c, 500, "999999"))
}

func TestNestJSTriesTenTimesWithEqualJitter(t *testing.T) {
	c := contracts.NestJS()
	assertSpread(t, c, times(5*sec, 1, 4, 16, 64, 256, 1024, 4096, 16384, 17280), 0.5)
	assertAttempts(t, c, 10, reset, silent, 301, 404, 429)
	assertAttempts(t, c, 1, 410)
	assert.GreaterOrEqual(t, retryAfter(t, c, 500, "1"), 5*sec/2)
	assert.Equal(t, minute, retryAfter(t, c, 500, "60"))
	assert.Equal(t, day, retryAfter(t, c, 404, "999999"))
}

func TestSvixRetriesAnyFailureSevenTimes(t *testing.T) {
	want := []time.Duration{5 * sec, 5 * minute, 30 * minute, 2 * hour, 5 * hour, 10 * hour, 10 * hour}
	for _, status := range []int{reset, 301, 400, 410, 429, 500} {
		assert.Equal(t, want, gaps(t, contracts.Svix(), []answer{{status, "1"}}), "status %d", status)
	}
}

func TestEachPresetHasItsTimeoutAndTakesAny2xx(t *testing.T) {
	timeouts := map[string]time.Duration{
		"WAT": 10 * sec, "Z2Pay": 30 * sec, "Probo": 15 * sec, "Column": 10 * sec, "Stripe": 10 * sec,
		"Chaingateway": 10 * sec, "Adobe": 10 * sec, "Wise": 5 * sec, "NestJS": 15 * sec, "Svix": 15 * sec,
	}
	eachPreset(t, nil, func(t *testing.T, name string, c delivery.Contract) {
		run(t, c, []answer{{status: 299}, {status: silent}, {status: 200}}, func(r *rig) {
			r.enqueue()
			r.enqueue()
			r.after(minute)
			log, err := r.tenant.Attempts(r.Context(), delivery.AttemptQuery{EndpointID: "ep_1", OldestFirst: true})
			require.NoError(r, err)
			assert.Empty(r, log.Items[0].Error)
			assert.Equal(r, timeouts[name], log.Items[1].Duration)
		})
	})
}
