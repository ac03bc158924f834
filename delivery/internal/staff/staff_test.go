package staff_test

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/staff"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store/memory"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// node returns a dispatcher whose receivers fail. The tenant "gone" answers 410, and "busy" asks for a wait.
func node(st delivery.Store, cfg delivery.Config) *delivery.Dispatcher {
	cfg.Logger = slog.New(slog.DiscardHandler)
	cfg.Transport = delivery.TransportFunc(func(_ context.Context, req *delivery.Request) (*delivery.Response, error) {
		switch req.Tenant {
		case "gone":
			return &delivery.Response{Status: http.StatusGone}, nil
		case "busy":
			return &delivery.Response{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"30"}}}, nil
		}
		return &delivery.Response{Status: http.StatusBadGateway}, nil
	})
	return must(delivery.New(st, cfg))
}

// send gives a tenant the endpoint "main", and enqueues n events like e.
func send(d *delivery.Dispatcher, spec delivery.EndpointSpec, n int, e delivery.Event) *delivery.Tenant {
	spec.ID, e.Type = "main", "a"
	if !spec.Pull {
		spec.URL = "https://hooks.example"
	}
	must(d.Tenant(e.Tenant).CreateEndpoint(context.Background(), spec))
	must(d.EnqueueBatch(context.Background(), slices.Repeat([]delivery.Event{e}, n)))
	return d.Tenant(e.Tenant)
}

func TestWhyADeliveryIsWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, st, later := t.Context(), memory.New(), time.Now().Add(time.Hour)
		slow := delivery.Contract{Retry: retrypolicy.Default()}
		slow.Retry.BaseWait, slow.Retry.Jitter = time.Minute, retrypolicy.Jitter{}
		d := node(st, delivery.Config{Plans: map[string]delivery.Plan{"gold": {}}, Contracts: map[string]delivery.Contract{
			"v2": {}, "verified": {Signers: []signing.Signer{signing.Standard()}, RequireVerification: true},
		}})
		why := func(tenant string) string {
			newest := must(d.Tenant(tenant).Deliveries(ctx, delivery.DeliveryQuery{Limit: 1})).Items[0]
			return strings.Join(must(staff.WhyWaiting(ctx, d, newest, func(t time.Time) string { return t.UTC().Format("15:04") })), " ")
		}
		plain := delivery.EndpointSpec{}
		send(d, plain, 1, delivery.Event{Tenant: "failed"})
		send(d, plain, 1, delivery.Event{Tenant: "busy"})
		send(d, plain, 1, delivery.Event{Tenant: "scheduled", SendAt: later})
		send(d, delivery.EndpointSpec{RateLimit: 0.01}, 3, delivery.Event{Tenant: "limited"})
		send(d, delivery.EndpointSpec{Pull: true}, 1, delivery.Event{Tenant: "pull"})
		send(d, delivery.EndpointSpec{Contract: "v2"}, 1, delivery.Event{Tenant: "contract"})
		send(d, delivery.EndpointSpec{Contract: "verified"}, 1, delivery.Event{Tenant: "unverified"})
		ordered := send(d, plain, 3, delivery.Event{Tenant: "ordered", OrderingKey: "k"})
		require.NoError(t, send(d, plain, 1, delivery.Event{Tenant: "plan"}).SetPlan(ctx, "gold"))
		require.NoError(t, send(d, plain, 1, delivery.Event{Tenant: "paused"}).PauseEndpoint(ctx, "main"))
		require.NoError(t, send(d, plain, 1, delivery.Event{Tenant: "deleted", SendAt: later}).DeleteEndpoint(ctx, "main"))
		require.NoError(t, send(d, plain, 1, delivery.Event{Tenant: "suspended", SendAt: later}).Suspend(ctx))
		require.NoError(t, send(d, plain, 1, delivery.Event{Tenant: "off"}).DisableEndpoint(ctx, "main"))
		assert.Equal(t, "No node is running.", why("failed"))

		go func() { assert.NoError(t, node(st, delivery.Config{Contract: slow}).Run(ctx)) }()
		time.Sleep(5 * time.Second)
		first := must(ordered.Deliveries(ctx, delivery.DeliveryQuery{OldestFirst: true})).Items[0]
		for tenant, want := range map[string]string{
			"failed":     `^Its last attempt failed, and the next is due at 00:01\.$`,
			"busy":       `^Its endpoint is held until 00:00`,
			"scheduled":  `^It is scheduled for 01:00\.$`,
			"limited":    `rate limit of 0.01 a second\.$`,
			"pull":       `never been polled\.$`,
			"contract":   `^No running node has the contract "v2"\.$`,
			"unverified": `^Its endpoint has not been verified`,
			"ordered":    `^The delivery ` + first.ID + ` has the same ordering key`,
			"plan":       `^No running node has the plan "gold"\.$`,
			"paused":     `^Its endpoint is paused\.$`,
			"deleted":    `^Its endpoint was deleted`,
			"suspended":  `^Its tenant is suspended`,
			"off":        `^$`,
		} {
			assert.Regexp(t, want, why(tenant), tenant)
		}
		assert.NotContains(t, must(staff.WhyWaiting(ctx, d, first, time.Time.String))[0], "ordering key")
	})
}

func TestARecoveryEnablesOnlyWhatThatOutageDisabled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, plain := t.Context(), delivery.EndpointSpec{MaxInFlight: 1}
		d := node(memory.New(), delivery.Config{Contract: delivery.Contract{
			Retry: retrypolicy.Policy{MaxAttempts: 1}, Disable: delivery.DisableRule{Failures: 3, Statuses: []int{http.StatusGone}},
		}})
		send(d, plain, 3, delivery.Event{Tenant: "abandoned"})
		must(d.RunOnce(ctx))
		time.Sleep(24 * time.Hour)
		r := staff.Recovery{FailedSince: time.Now()}
		must(d.Enqueue(ctx, delivery.Event{Tenant: "abandoned", Type: "a"}))
		send(d, plain, 2, delivery.Event{Tenant: ""})
		send(d, plain, 1100, delivery.Event{Tenant: "disabled"})
		for _, tenant := range []string{"gone", "off", "blocked", "suspended", "deleted", "reborn"} {
			send(d, plain, 1, delivery.Event{Tenant: tenant})
		}
		must(d.RunOnce(ctx))
		require.NoError(t, d.Tenant("off").DisableEndpoint(ctx, "main"))
		require.NoError(t, d.Tenant("blocked").BlockEndpoint(ctx, "main", "abuse"))
		require.NoError(t, d.Tenant("suspended").Suspend(ctx))
		require.NoError(t, d.Tenant("deleted").DeleteEndpoint(ctx, "main"))
		require.NoError(t, d.Tenant("reborn").DeleteEndpoint(ctx, "main"))
		must(d.Tenant("reborn").CreateEndpoint(ctx, delivery.EndpointSpec{ID: "main", URL: "https://other.example"}))

		closed, disabled := staff.Tally{Endpoints: 6, Deliveries: 6}, staff.Tally{Endpoints: 1, Deliveries: 1100}
		assert.Equal(t, staff.Outcome{Queued: staff.Tally{Endpoints: 1, Deliveries: 2}, NotEnabled: disabled, Closed: closed}, must(r.Count(ctx, d)))
		r.Enable = true
		cut := r
		cut.MaxRead = 1000
		assert.Equal(t, []any{true, disabled}, []any{must(cut.Count(ctx, d)).Partial, must(cut.Count(ctx, d)).Queued})
		want := staff.Outcome{Queued: staff.Tally{Endpoints: 2, Deliveries: 1102}, Enabled: disabled, Closed: closed}
		assert.Equal(t, want, must(r.Count(ctx, d)))
		assert.Zero(t, must(d.Stats(ctx)).Pending)
		assert.Equal(t, want, must(r.Run(ctx, d, d.Tenant)))
		assert.Equal(t, 1102, must(d.Stats(ctx)).Pending)
		assert.Equal(t, staff.Outcome{Closed: closed}, must(r.Run(ctx, d, d.Tenant)))
	})
}

func TestTheVerdictIsWellOnlyIfANodeRunsAndNothingIsWrong(t *testing.T) {
	well, gone, late := delivery.Node{}, delivery.Node{Gone: true}, delivery.Node{Lateness: 2 * time.Minute}
	for want, c := range map[string]struct {
		nodes  []delivery.Node
		report delivery.TroubleReport
	}{
		"All is well.":                       {nodes: []delivery.Node{well}},
		"No node is running.":                {nodes: []delivery.Node{gone}},
		"1 node has gone.":                   {nodes: []delivery.Node{well, gone}},
		"2 nodes have a fault.":              {nodes: []delivery.Node{late, {Problem: "no key"}}},
		"At least 2 tenants are in trouble.": {[]delivery.Node{well}, delivery.TroubleReport{Found: 2, Partial: true}},
		"Too many tenants have work waiting": {[]delivery.Node{well}, delivery.TroubleReport{Partial: true}},
	} {
		verdict := staff.Judge(c.nodes, c.report)
		assert.Contains(t, verdict.Headline, want)
		assert.Equal(t, want == "All is well.", verdict.AllWell, want)
	}
}
