package record_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery/internal/endpoint"
	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/store"
)

const credentials = `"target":{"url":"https://acme.example"}`

// heavyTenant has as many endpoints as a customer may, each with as many event types.
func heavyTenant() []store.Endpoint {
	var types []string
	for i := range 1000 {
		types = append(types, fmt.Sprintf(`"%0250d.*"`, i))
	}
	raw := `{"event_types":[` + strings.Join(types, ",") + `],` + credentials + `}`
	var endpoints []store.Endpoint
	for i := range 50 {
		endpoints = append(endpoints, store.Endpoint{Tenant: "heavy", ID: fmt.Sprint(i), Extra: []byte(raw)})
	}
	return endpoints
}

func TestAHeavyTenantStaysCachedAndSoDoTheOthers(t *testing.T) {
	records := endpoint.NewRecords(nil, nil, nil)
	all := append(heavyTenant(), store.Endpoint{Tenant: "light", Extra: []byte("{" + credentials + "}")})
	route := func() {
		for i := range all {
			assert.Equal(t, all[i].Tenant == "light", records.Read(&all[i]).Subscribes("invoice.paid", nil))
		}
	}
	route()
	first := records.Read(&all[50])
	assert.Less(t, testing.AllocsPerRun(2, route), float64(len(all)), "nothing is decoded again")
	assert.Same(t, first, records.Read(&all[50]))
}

func TestAChangeOfPaceDecodesAndEncodesNothingElse(t *testing.T) {
	records, e := endpoint.NewRecords(nil, nil, nil), heavyTenant()[0]
	pace := extra.Pace{RateAt: time.Unix(1e9, 0).UTC()}
	assert.Less(t, testing.AllocsPerRun(10, func() {
		pace.Probes++
		e.Extra = records.Read(&e).EncodeWithPace(pace)
	}), 100.0)
	assert.Equal(t, pace, records.Read(&e).State.Pace)
}

func TestTheCacheAgreesWithAFreshDecodingWhateverChanges(t *testing.T) {
	const probing = `"probes":2,"probe_at":"2026-03-01T12:00:00Z"`
	stored := []string{
		"{" + credentials + "}",
		"{" + credentials + "," + probing + "}",
		"{" + credentials + `,"unverified":true}`,
		"{" + credentials + "," + probing + `,"unverified":true}`,
		"{" + probing + `,"newer":[1],` + credentials + "}",
		"{" + credentials + `,"probes":"x"}`,
		" {" + credentials + "} ",
		"{" + credentials,
		"{}", "",
	}
	for _, before := range stored {
		for _, after := range stored {
			records, e := endpoint.NewRecords(nil, nil, nil), store.Endpoint{Extra: []byte(before)}
			records.Read(&e)
			e.Extra = []byte(after)
			cached, fresh := records.Read(&e), records.Decode(&e)
			require.Equal(t, fresh.State, cached.State, "%s, then %s", before, after)
			require.Equal(t, fresh.Err, cached.Err)

			for _, fresh.State.Pace = range []extra.Pace{{}, {Probes: 7}} {
				e.Extra = cached.EncodeWithPace(fresh.State.Pace)
				assert.Equal(t, fresh.State, records.Decode(&e).State, "%s, then %s", before, after)
				assert.Equal(t, strings.Contains(after, "newer"), strings.Contains(string(e.Extra), "newer"))
			}
		}
	}
}

func TestOnlyACostlyTenantsAppendsTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var turnstile endpoint.Turnstile
		secondWaits := func(tenant string) bool {
			leave, err := turnstile.Enter(t.Context(), tenant)
			require.NoError(t, err)
			defer leave()
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			_, err = turnstile.Enter(ctx, tenant)
			return err != nil
		}
		turnstile.Observe("heavy", heavyTenant())
		turnstile.Observe("wide", make([]store.Endpoint, 3000))
		turnstile.Observe("light", make([]store.Endpoint, 50))
		assert.Equal(t, []bool{true, true, false}, []bool{secondWaits("heavy"), secondWaits("wide"), secondWaits("light")})
		turnstile.Observe("wide", nil)
		assert.False(t, secondWaits("wide"))
	})
}

// appendsInAMinute counts the appends of a wide tenant, which take 200 ms, and those of a
// light one, which take 2 ms. Both append without pause.
func appendsInAMinute(t *testing.T, writers int) (wide, light int) {
	synctest.Test(t, func(t *testing.T) {
		var turnstile endpoint.Turnstile
		turnstile.Observe("wide", make([]store.Endpoint, 3000))
		writing, end := make(chan struct{}, writers), time.Now().Add(time.Minute)
		loop := func(tenant string, takes time.Duration, count *int) {
			for ; time.Now().Before(end); *count++ {
				leave, err := turnstile.Enter(t.Context(), tenant)
				assert.NoError(t, err)
				writing <- struct{}{}
				time.Sleep(takes)
				<-writing
				leave()
			}
		}
		var tenants sync.WaitGroup
		tenants.Go(func() { loop("wide", 200*time.Millisecond, &wide) })
		tenants.Go(func() { loop("light", 2*time.Millisecond, &light) })
		tenants.Wait()
	})
	return wide, light
}

func TestACostlyTenantLeavesOthersHalfOfASingleWriter(t *testing.T) {
	wide, light := appendsInAMinute(t, 1)
	assert.InEpsilon(t, 150, wide, 0.05)
	assert.InEpsilon(t, 15_000, light, 0.05)

	wide, light = appendsInAMinute(t, 2)
	assert.Equal(t, [2]int{300, 30_000}, [2]int{wide, light}, "it does not rest if it holds nobody up")
}
