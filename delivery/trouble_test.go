package delivery_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/signing"
)

// customer gives a tenant an endpoint, by default "main", and enqueues events for it.
func (r *rig) customer(tenant string, spec delivery.EndpointSpec, events int) *delivery.Tenant {
	if spec.ID == "" {
		spec.ID = "main"
	}
	if !spec.Pull {
		spec.URL = "https://hooks.example"
	}
	must(r.Tenant(tenant).CreateEndpoint(r.ctx, spec))
	if events > 0 {
		r.flood(events, delivery.Event{Tenant: tenant, EndpointID: spec.ID})
	}
	return r.Tenant(tenant)
}

// troubled returns each tenant that is listed, with its kinds of trouble.
func troubled(report delivery.TroubleReport) []string {
	return each(report.Tenants, func(t delivery.TroubledTenant) string {
		return t.ID + ": " + strings.Join(each(t.Troubles, func(t delivery.Trouble) string { return string(t.Kind) }), " ")
	})
}

func (r *rig) troubles() delivery.TroubleReport {
	return must(r.Troubles(r.ctx, delivery.TroubleQuery{}))
}

func TestTroublesAreListedWorstFirstWithSinceWhenAndHowMuch(t *testing.T) {
	once := delivery.Contract{Retry: retrypolicy.Policy{MaxAttempts: 1}, Disable: delivery.DisableRule{Statuses: []int{http.StatusGone}}}
	running(t, delivery.Config{Contract: once, PollInterval: 5 * time.Second}, func(t *testing.T, r *rig) {
		assert.Empty(t, r.troubles().Tenants)
		flaky := 0
		r.answer(func(_ context.Context, req *delivery.Request) (*delivery.Response, error) {
			status := map[string]int{"gone": http.StatusGone, "down": 500, "paused": 500}[req.Tenant]
			if req.Tenant == "flaky" {
				flaky++
				status = map[int]int{1: 500}[flaky%3]
			}
			return &delivery.Response{Status: max(status, http.StatusOK)}, nil
		})
		began := time.Now().UTC()
		web := r.node(delivery.Config{Plans: map[string]delivery.Plan{"gold": {}}, PollInterval: 5 * time.Second})
		require.NoError(t, web.Tenant("gold").SetPlan(r.ctx, "gold"))
		r.customer("gold", delivery.EndpointSpec{}, 2)
		r.customer("well", delivery.EndpointSpec{}, 5)
		r.customer("slow", delivery.EndpointSpec{RateLimit: 0.001}, 8)
		r.customer("flaky", delivery.EndpointSpec{MaxInFlight: 1}, 30)
		r.customer("down", delivery.EndpointSpec{}, 3)
		r.customer("gone", delivery.EndpointSpec{}, 1)
		paused := r.customer("paused", delivery.EndpointSpec{}, 3)
		require.NoError(t, r.customer("abuser", delivery.EndpointSpec{}, 0).BlockEndpoint(r.ctx, "main", "abuse"))
		require.NoError(t, r.customer("unpaid", delivery.EndpointSpec{}, 0).Suspend(r.ctx))
		r.flood(201, delivery.Event{Tenant: "unpaid"})
		for i := range 30 {
			require.NoError(t, r.customer(fmt.Sprint("a", i), delivery.EndpointSpec{}, 1).DisableEndpoint(r.ctx, "main"))
		}
		pass(10 * time.Second)
		require.NoError(t, paused.PauseEndpoint(r.ctx, "main"))
		r.flood(3, delivery.Event{Tenant: "paused"})
		assert.Contains(t, troubled(r.troubles()), "gold: unsendable")
		assert.NotContains(t, troubled(r.troubles()), "slow: backlog")
		pass(5 * time.Minute)

		one := func(id string, trouble delivery.Trouble, pending, dead int) delivery.TroubledTenant {
			trouble.Since = began
			if trouble.Kind != delivery.TroubleSuspended {
				trouble.Endpoints, trouble.EndpointID = 1, "main"
			}
			return delivery.TroubledTenant{ID: id, Troubles: []delivery.Trouble{trouble}, Pending: pending, Dead: dead, MoreDead: id == "unpaid"}
		}
		got := r.troubles()
		for _, tenant := range got.Tenants {
			tenant.Troubles[0].Since = tenant.Troubles[0].Since.Truncate(10 * time.Second)
		}
		assert.Equal(t, delivery.TroubleReport{Found: 7, Tenants: []delivery.TroubledTenant{
			one("unpaid", delivery.Trouble{Kind: delivery.TroubleSuspended}, 0, 200),
			one("gold", delivery.Trouble{Kind: delivery.TroubleUnsendable, Plan: "gold"}, 2, 0),
			one("gone", delivery.Trouble{Kind: delivery.TroubleDisabled}, 0, 1),
			one("slow", delivery.Trouble{Kind: delivery.TroubleBacklog}, 7, 0),
			one("down", delivery.Trouble{Kind: delivery.TroubleFailing, Failures: 3, Attempts: 3}, 0, 3),
			one("flaky", delivery.Trouble{Kind: delivery.TroubleFailing, Failures: 10, Attempts: 30}, 0, 10),
			one("abuser", delivery.Trouble{Kind: delivery.TroubleBlocked}, 0, 0),
		}}, got)

		for tenant, want := range map[string][]string{"unpaid": {"unpaid: suspended"}, "slow": {"slow: backlog"}, "flaky": {"flaky: failing"}, "paused": nil, "": nil} {
			assert.Equal(t, want, troubled(must(r.Troubles(r.ctx, delivery.TroubleQuery{Tenant: &tenant}))))
		}
		web.start()
		pass(time.Hour)
		assert.Equal(t, []string{"unpaid: suspended", "gone: disabled", "slow: backlog", "abuser: blocked"}, troubled(r.troubles()))
	})
}

func TestWorkIsUnsendableUnlessOneRunningNodeHasAllThatItNeeds(t *testing.T) {
	plans, contracts := map[string]delivery.Plan{"gold": {}}, map[string]delivery.Contract{"v2": {}}
	stopped(t, delivery.Config{Plans: plans, Contracts: contracts}, func(t *testing.T, r *rig) {
		require.NoError(t, r.customer("both", delivery.EndpointSpec{Contract: "v2"}, 1).SetPlan(r.ctx, "gold"))
		must(r.customer("changed", delivery.EndpointSpec{Contract: "v2"}, 1).UpdateEndpoint(r.ctx, "main", delivery.EndpointUpdate{Contract: new("")}))
		pass(5 * time.Minute)
		assert.Equal(t, []string{"both: backlog", "changed: backlog"}, troubled(r.troubles()), "no node is running")

		lacking := func() []string {
			pass(time.Minute)
			return each(r.troubles().Tenants, func(t delivery.TroubledTenant) string {
				return t.ID + ": " + t.Troubles[0].Plan + "/" + t.Troubles[0].Contract
			})
		}
		r.node(delivery.Config{Plans: plans}).start()
		assert.Equal(t, []string{"both: /v2", "changed: /v2"}, lacking())
		r.node(delivery.Config{Contracts: contracts}).start()
		assert.Equal(t, []string{"both: gold/v2"}, lacking())
		r.start()
		assert.Empty(t, lacking())
	})
}

func TestWhatWaitsForItsOwnerIsNoTrouble(t *testing.T) {
	verified := delivery.Contract{Signers: []signing.Signer{signing.Standard()}, RequireVerification: true}
	running(t, delivery.Config{Contracts: map[string]delivery.Contract{"verified": verified}, PollInterval: time.Hour}, func(t *testing.T, r *rig) {
		r.customer("new", delivery.EndpointSpec{Contract: "verified"}, 1)
		r.customer("nightly", delivery.EndpointSpec{Pull: true}, 1)
		pass(25 * time.Hour)
		assert.Empty(t, r.troubles().Tenants)
		r.customer("new", delivery.EndpointSpec{ID: "slow", RateLimit: 0.0001}, 5)
		pass(25 * time.Hour)
		assert.Equal(t, []string{"nightly: backlog"}, troubled(r.troubles()))
	})
}

func TestManyTroublesOfOneKindOrOfOneTenantHideNoOthers(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		for i := range 2100 {
			big := r.customer("big", delivery.EndpointSpec{ID: fmt.Sprint("blocked", i)}, 0)
			require.NoError(t, big.BlockEndpoint(r.ctx, fmt.Sprint("blocked", i), "abuse"))
			r.customer("huge", delivery.EndpointSpec{ID: fmt.Sprint("ep", i)}, 0)
		}
		r.send(delivery.Event{Tenant: "huge"})
		pass(time.Minute)
		r.customer("small", delivery.EndpointSpec{}, 1)
		require.NoError(t, r.customer("tiny", delivery.EndpointSpec{}, 0).BlockEndpoint(r.ctx, "main", "abuse"))
		for i := range 50 {
			pass(time.Minute)
			require.NoError(t, r.Tenant(fmt.Sprint("unpaid", i)).Suspend(r.ctx))
		}

		report := must(r.Troubles(r.ctx, delivery.TroubleQuery{Limit: 6}))
		assert.Equal(t, []string{
			"unpaid49: suspended", "unpaid48: suspended", "huge: backlog", "small: backlog", "tiny: blocked", "big: blocked",
		}, troubled(report))
		assert.Equal(t, 2100, report.Tenants[2].Troubles[0].Endpoints)
		assert.Equal(t, 54, report.Found)
		assert.True(t, report.Partial)
	})
}

func TestOfMoreBacklogsThanAreExaminedTheOldestAndTheLatestAreListed(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		for i := range 160 {
			r.customer(fmt.Sprint(i), delivery.EndpointSpec{}, 1)
			pass(time.Second)
		}
		assert.False(t, r.troubles().Partial)
		pass(time.Hour)
		report := must(r.Troubles(r.ctx, delivery.TroubleQuery{Limit: 1000}))
		require.Len(t, report.Tenants, 150)
		assert.Equal(t, []any{"0", "159", true}, []any{report.Tenants[0].ID, report.Tenants[149].ID, report.Partial})

		_, err := r.Troubles(r.ctx, delivery.TroubleQuery{Tenant: new("a\x00")})
		requireInvalid(t, err, "Tenant", "")
		_, err = r.Troubles(r.ctx, delivery.TroubleQuery{Limit: -1})
		requireInvalid(t, err, "Limit", "")
	})
}
