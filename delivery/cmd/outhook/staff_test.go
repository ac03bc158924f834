//go:build unix

package main

import (
	"context"
	"encoding/csv"
	"fmt"
	"log/slog"
	"net/http"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/deliverytest"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/delivery/internal/staff"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/store/sqlite"
)

func (a *application) trail() []string {
	return recordsOf(read[changesResult](a.terminal, "changes").Changes, func(c changeRecord) string { return c.Actor + " " + string(c.Kind) })
}

func TestEveryChangeLeavesOneRecordWithTheUsersName(t *testing.T) {
	a := newApplication(t, sqliteURL(t))
	a.order("acme", "1")
	require.NoError(t, deliverytest.WaitIdle(t.Context(), a.Dispatcher))
	require.NoError(t, a.Tenant("acme").As("eve\u202e").WithLimits(delivery.Limits{}).DisableEndpoint(t.Context(), "billing"))
	dead := read[showResult](a.terminal, "show", "evt_1").Event.Deliveries[0].ID

	a.ok("pause", "billing", "--tenant=acme")
	a.env = append(a.env, "SUDO_USER=outhook")
	a.ok("resume", "billing", "--tenant=acme")
	a.env = append(a.env, actorVariable+"= ann@example.com\r\n")
	a.fails(1, "replay", dead)
	a.ok("enable", "billing", "--tenant=acme")
	a.ok("enable", "billing", "--tenant=acme")
	a.ok("recover", "billing", "--tenant=acme")
	require.NoError(t, deliverytest.WaitIdle(t.Context(), a.Dispatcher))
	a.ok("replay", dead)

	assert.Equal(t, []string{
		"ann@example.com replayed", "ann@example.com recovered", "ann@example.com enabled", "outhook (user) resumed",
		must(user.Current()).Username + " paused", "eve\u202e disabled", " created", " created",
	}, a.trail())
	assert.Regexp(t, `acme +billing +customer +eve\\u202e +disabled +Active="false" \(was "true"\)`, a.ok("changes", "billing", "--tenant=acme"))
	assert.Len(t, read[changesResult](a.terminal, "changes", "--tenant=globex").Changes, 1)
	assert.Contains(t, a.ok("changes", "--limit=1"), "raise --limit")
	assert.Contains(t, a.fails(1, "changes", "billing"), "choose one with --tenant")
	a.env = append(a.env, actorVariable+"="+strings.Repeat("x", 300))
	assert.Contains(t, a.fails(1, "pause", "billing", "--tenant=acme"), "actor")
}

func TestOnlyUnblockEndsABlock(t *testing.T) {
	a := newApplication(t, sqliteURL(t))
	acme, ctx := a.Tenant("acme"), t.Context()
	require.NoError(t, acme.DisableEndpoint(ctx, "billing"))
	require.NoError(t, acme.BlockEndpoint(ctx, "billing", "abuse"))
	a.order("acme", "1")
	for _, args := range [][]string{{"enable"}, {"recover"}, {"recover", "--enable"}} {
		assert.Contains(t, a.fails(1, append(args, "billing", "--tenant=acme")...), "abuse; only 'outhook unblock' ends a block")
	}
	assert.Equal(t, staff.Outcome{Closed: staff.Tally{Endpoints: 1, Deliveries: 1}}, read[recoverAllResult](a.terminal, "recover", "--all", "--enable", "--yes").Outcome)
	assert.Equal(t, "Endpoint billing of tenant acme is blocked.\n", a.ok("resume", "billing", "--tenant=acme"))
	assert.Equal(t, "Endpoint billing of tenant acme is disabled.\n", a.ok("unblock", "billing", "--tenant=acme"), "as its owner left it")

	customer, again := acme.WithLimits(delivery.Limits{}), delivery.EndpointSpec{URL: a.receiver + "/hook"}
	require.NoError(t, acme.BlockEndpoint(ctx, "billing", "abuse"))
	require.NoError(t, customer.DeleteEndpoint(ctx, "billing"))
	_, err := customer.CreateEndpoint(ctx, again)
	require.ErrorIs(t, err, delivery.ErrBlocked)
	assert.Contains(t, a.ok("unblock", "billing", "--tenant=acme"), "its URL is no longer blocked")
	must(customer.CreateEndpoint(ctx, again))
	assert.Contains(t, a.fails(1, "unblock", "billing", "--tenant=acme"), "has no endpoint")
}

func TestOneActionRecoversEveryEndpointAfterACount(t *testing.T) {
	for name, url := range map[string]func(*testing.T) string{"sqlite": sqliteURL, "postgres": postgresURL} {
		t.Run(name, func(t *testing.T) {
			a := newApplication(t, url(t))
			a.order("acme", "1")
			a.order("acme", "2")
			a.order("globex", "3")
			require.NoError(t, deliverytest.WaitIdle(t.Context(), a.Dispatcher))
			a.mended.Store(true)

			assert.Equal(t, "Would queue 3 dead deliveries of 2 endpoints again.\nNothing was changed. To go ahead, add --yes.\n", a.ok("recover", "--all", "--failed-since=1h"))
			assert.True(t, read[recoverAllResult](a.terminal, "recover", "--all", "--yes", "--dry-run").DryRun)
			assert.Equal(t, 1, read[recoverAllResult](a.terminal, "recover", "--all", "--tenant=globex").Queued.Deliveries)
			assert.Zero(t, read[recoverAllResult](a.terminal, "recover", "--all", "--since=0s").Queued)
			a.await(0, 3)
			a.env = append(a.env, actorVariable+"=ann")
			assert.Equal(t, "Queued 3 dead deliveries of 2 endpoints again.\n", a.ok("recover", "--all", "--failed-since=1h", "--yes"))
			require.NoError(t, deliverytest.WaitIdle(t.Context(), a.Dispatcher))
			a.await(3, 0)
			assert.Equal(t, []string{"ann recovered", "ann recovered", " created", " created"}, a.trail())
		})
	}
}

func TestFindSaysHowEachEventEndedAndTakesKeysAndHeaders(t *testing.T) {
	a := newApplication(t, sqliteURL(t))
	for _, e := range []delivery.Event{
		{Tenant: "acme", ID: "café", IdempotencyKey: "order 7: paid"}, {Tenant: "acme", ID: "same", IdempotencyKey: "same"},
		{Tenant: "nobody", ID: "lonely", IdempotencyKey: "a=b"},
	} {
		e.Type = "order.paid"
		must(a.Enqueue(t.Context(), e))
	}
	assert.Regexp(t, `acme +café .* 1 pending\n$`, a.ok("find", "order 7: paid"))
	assert.Regexp(t, `acme +café .* 1 pending\n$`, a.ok("find", "caf%C3%A9"))
	assert.Regexp(t, `nobody +lonely .* no endpoint wanted it\n$`, a.ok("find", "--key", "a=b"))
	assert.Len(t, read[findResult](a.terminal, "find", "same").Events, 1)
	assert.Regexp(t, `Outcome: +no endpoint wanted it`, a.ok("show", "lonely"))

	a.ok("pause", "billing", "--tenant=acme")
	assert.Contains(t, a.ok("show", "caf%C3%A9"), "is waiting. Its endpoint is paused. No node is running.")
	assert.Regexp(t, `Waiting: +Its endpoint is paused`, a.ok("show", read[showResult](a.terminal, "show", "same").Event.Deliveries[0].ID))
}

// inThePast fills a SQLite store in virtual time, starting some time ago. Its receivers fail for the tenant "flaky".
func inThePast(t *testing.T, ago time.Duration, cfg delivery.Config, fill func(context.Context, *delivery.Dispatcher)) terminal {
	path, start := filepath.Join(t.TempDir(), "webhooks.db"), time.Now().Add(-ago)
	cfg.Logger, cfg.Contract.Retry = slog.New(slog.DiscardHandler), retrypolicy.Policy{MaxAttempts: 1}
	cfg.Transport = delivery.TransportFunc(func(_ context.Context, req *delivery.Request) (*delivery.Response, error) {
		return &delivery.Response{Status: map[bool]int{true: http.StatusBadGateway, false: http.StatusOK}[req.Tenant == "flaky"]}, nil
	})
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(start))
		st := must(sqlite.Open(t.Context(), path, sqlite.Config{}))
		defer func() { assert.NoError(t, st.Close()) }()
		fill(t.Context(), must(delivery.New(st, cfg)))
	})
	return newTerminal(t, storeVariable+"=sqlite:"+path)
}

func subscribeAndSend(ctx context.Context, d *delivery.Dispatcher, tenant string, events int) {
	must(d.Tenant(tenant).CreateEndpoint(ctx, delivery.EndpointSpec{ID: "main", URL: "https://hooks.example"}))
	must(d.EnqueueBatch(ctx, slices.Repeat([]delivery.Event{{Tenant: tenant, Type: "a"}}, events)))
}

func TestStatusSaysWhoIsInTrouble(t *testing.T) {
	term := inThePast(t, 5*time.Minute, delivery.Config{}, func(ctx context.Context, d *delivery.Dispatcher) {
		subscribeAndSend(ctx, d, "flaky", 3)
		must(d.RunOnce(ctx))
		subscribeAndSend(ctx, d, "late\u202e", 2)
		require.NoError(t, d.Tenant("unpaid").Suspend(ctx))
	})
	assert.Regexp(t, `^No node is running. .* 3 tenants are in trouble.\n\nTENANT .*\nunpaid .* suspended.*\n`+
		`late\\u202e +2 +0 +\S+Z +main +Deliveries to 1 endpoint are overdue.\nflaky +0 +3 .* 3 of 3 recent attempts failed \(100%\)`, term.ok("status"))
	assert.Contains(t, term.ok("status", "--limit=1"), "The list is cut: it has 1 of 3 tenants")
	one := read[statusResult](term, "status", "--tenant=flaky")
	require.Len(t, one.Tenants, 1)
	assert.Equal(t, []any{false, delivery.TroubleFailing}, []any{one.Well, one.Tenants[0].Troubles[0].Kind})
}

func TestNoCommandRemovesHistoryOrChangesWhatTheNodesAskedFor(t *testing.T) {
	var policy record.Policy
	cfg := delivery.Config{Retention: 365 * 24 * time.Hour, Plans: map[string]delivery.Plan{"gold": {}}}
	term := inThePast(t, 100*24*time.Hour, cfg, func(ctx context.Context, d *delivery.Dispatcher) {
		require.NoError(t, d.Tenant("flaky").SetPlan(ctx, "gold"))
		subscribeAndSend(ctx, d, "flaky", 1)
		subscribeAndSend(ctx, d, "well", 1)
		must(d.RunOnce(ctx))
		policy = must(record.StorePolicy.Read(ctx, d.Store()))
	})
	for _, line := range []string{"status", "failing", "usage", "changes", "pause main", "resume main", "enable main", "unblock main", "recover --all --yes"} {
		term.ok(append(strings.Fields(line), "--tenant=flaky")...)
	}
	after := read[statusResult](term, "status").Deliveries
	assert.Equal(t, []int{1, 1}, []int{after.Pending, after.Succeeded})
	st := must(openStore(t.Context(), strings.TrimPrefix(term.env[0], storeVariable+"="), ""))
	defer func() { assert.NoError(t, st.Close()) }()
	assert.Equal(t, policy, must(record.StorePolicy.Read(t.Context(), st)))
	assert.Equal(t, cfg.Retention, policy.Retention.Age)
	assert.Equal(t, "gold", must(must(delivery.New(st, delivery.Config{})).Tenant("flaky").Plan(t.Context())))
}

func TestUsageIsCSVByDay(t *testing.T) {
	var first, second string
	term := inThePast(t, 72*time.Hour, delivery.Config{}, func(ctx context.Context, d *delivery.Dispatcher) {
		time.Sleep(time.Until(time.Now().Truncate(24 * time.Hour).Add(25 * time.Hour)))
		first, second = time.Now().UTC().Format(time.DateOnly), time.Now().UTC().AddDate(0, 0, 1).Format(time.DateOnly)
		subscribeAndSend(ctx, d, "flaky", 2)
		subscribeAndSend(ctx, d, `=1+"1";,`, 1)
		must(d.RunOnce(ctx))
		time.Sleep(24 * time.Hour)
		var events []delivery.Event
		for i := range pageSize {
			events = append(events, delivery.Event{Tenant: fmt.Sprint("shop", i), Type: "a"})
		}
		must(d.EnqueueBatch(ctx, events))
	})
	assert.Equal(t, "tenant,day,events,succeeded,dead,attempts\n"+`"'=1+""1"";,",`+first+",1,1,0,1\n"+`"flaky",`+first+",2,0,2,2\n", term.ok("usage", "--until", second))
	assert.Len(t, must(csv.NewReader(strings.NewReader(term.ok("usage", "--since", first, "--until=2999-01-01"))).ReadAll()), 1+2+pageSize)
	assert.Equal(t, usageRecord{`=1+"1";,`, first, 1, 1, 0, 1}, read[usageRecord](term, "usage", `--tenant==1+"1";,`))
	assert.Equal(t, "tenant,day,events,succeeded,dead,attempts\n", term.ok("usage", "--tenant=flaky", "--since", second))
}

func TestATenantsIDStaysTextInASpreadsheet(t *testing.T) {
	for _, id := range []string{
		"=1+1", "+1", "-1", "@SUM(A1)", " =1", "＝1", "'a", "$5", "(1)", "#N/A", "42", "007", "1e5", "1E-5", "12345678901234567890", "1,5", "50%", "1/2",
		"2026-03-01", "2026-03-01T10:00:00Z", "10:30", "1 PM", "MAR1", "sept-2", "1-Jan", "TRUE", "false",
	} {
		assert.Equal(t, "'"+id, asCellText(id))
	}
	for _, id := range []string{"", "acme", "cus_123", "t1", "org-42", "3m", "market1", "truest", "émile", "株式会社", "550e8400-e29b-41d4-a716-446655440000"} {
		assert.Equal(t, id, asCellText(id))
	}
}
