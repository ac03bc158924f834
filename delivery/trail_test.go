package delivery_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
)

func (r *rig) changes() []delivery.Change {
	changes := must(r.acme.Changes(r.ctx, delivery.ChangeQuery{Limit: 1000})).Items
	slices.Reverse(changes)
	return changes
}

func TestEveryChangeLeavesOneRecordWithItsActorAndARepeatNone(t *testing.T) {
	stopped(t, delivery.Config{Plans: map[string]delivery.Plan{"free": {}}}, func(t *testing.T, r *rig) {
		ctx, ana := r.ctx, r.acme.As(" ana ").Once("key")
		for _, c := range []struct {
			kind delivery.ChangeKind
			do   func() error
		}{
			{delivery.ChangeCreated, func() error {
				return errorOf(ana.CreateEndpoint(ctx, delivery.EndpointSpec{ID: "main", URL: "https://acme.example"}))
			}},
			{delivery.ChangeUpdated, func() error {
				return errorOf(ana.UpdateEndpoint(ctx, "main", delivery.EndpointUpdate{RateLimit: new(2.0)}))
			}},
			{delivery.ChangeRotated, func() error { return errorOf(ana.RotateSecret(ctx, delivery.RotateRequest{EndpointID: "main"})) }},
			{delivery.ChangeSecretShown, func() error { return errorOf(ana.RevealEndpoint(ctx, "main")) }},
			{delivery.ChangePaused, func() error { return ana.PauseEndpoint(ctx, "main") }},
			{delivery.ChangeResumed, func() error { return ana.ResumeEndpoint(ctx, "main") }},
			{delivery.ChangeBlocked, func() error { return ana.BlockEndpoint(ctx, "main", "abuse") }},
			{delivery.ChangeUnblocked, func() error { return ana.UnblockEndpoint(ctx, "main") }},
			{delivery.ChangeCancelled, func() error {
				r.sendIDs("e")
				return ana.Cancel(ctx, r.delivery("e").ID)
			}},
			{delivery.ChangeReplayed, func() error { return ana.Replay(ctx, r.delivery("e").ID) }},
			{delivery.ChangeDisabled, func() error { return ana.DisableEndpoint(ctx, "main") }},
			{delivery.ChangeEnabled, func() error {
				r.flood(600, delivery.Event{Labels: labels{"user": "u"}})
				return ana.EnableEndpoint(ctx, "main")
			}},
			{delivery.ChangeRecovered, func() error { return errorOf(ana.Recover(ctx, delivery.RecoverRequest{EndpointID: "main"})) }},
			{delivery.ChangeEventsErased, func() error {
				return errorOf(ana.EraseEvents(ctx, delivery.EventSelector{Labels: labels{"user": "u"}}))
			}},
			{delivery.ChangeSuspended, func() error { return ana.Suspend(ctx) }},
			{delivery.ChangeUnsuspended, func() error { return ana.Unsuspend(ctx) }},
			{delivery.ChangePlan, func() error { return ana.SetPlan(ctx, "free") }},
			{delivery.ChangeDeleted, func() error { return ana.DeleteEndpoint(ctx, "main") }},
		} {
			before := len(r.changes())
			require.NoError(t, c.do(), c.kind)
			require.NoError(t, c.do(), c.kind)
			added := each(r.changes()[before:], func(c delivery.Change) string { return c.Actor + " " + string(c.Kind) })
			assert.Equal(t, []string{"ana " + string(c.kind)}, added)
		}
		assert.Len(t, must(r.Changes(ctx, delivery.ChangeQuery{})).Items, 18)
		assert.Len(t, must(r.acme.Changes(ctx, delivery.ChangeQuery{EndpointID: "main"})).Items, 14)
		assert.Empty(t, must(r.Tenant("globex").Changes(ctx, delivery.ChangeQuery{})).Items)
		require.NoError(t, r.acme.Erase(ctx))
		assert.Empty(t, r.changes())
	})
}

func (r *rig) lastChange() delivery.Change {
	return must(r.acme.Changes(r.ctx, delivery.ChangeQuery{})).Items[0]
}

func TestEndingAnOverlapIsOnRecord(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		rotated := must(r.acme.RotateSecret(r.ctx, delivery.RotateRequest{EndpointID: "main"}))
		r.create(delivery.EndpointSpec{Secret: rotated.Secret})
		r.update(delivery.EndpointUpdate{Secret: &rotated.Secret})
		assert.Equal(t, delivery.ChangeUpdated, r.lastChange().Kind)
		assert.Equal(t, []delivery.FieldChange{{Name: "Secret", Secret: true}}, r.lastChange().Fields)
	})
}

func TestAKeyThatShowedASecretHidesNoOtherShowing(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		for _, actor := range []string{"ana", "bo"} {
			must(r.acme.As(actor).Once("key").RevealEndpoint(r.ctx, "main"))
			assert.Equal(t, actor, r.lastChange().Actor)
		}
		must(r.acme.RotateSecret(r.ctx, delivery.RotateRequest{EndpointID: "main"}))
		must(r.acme.As("bo").Once("key").RevealEndpoint(r.ctx, "main"))
		assert.Equal(t, delivery.ChangeSecretShown, r.lastChange().Kind)
	})
}

func TestUnblockingAURLIsOnRecordAlsoIfAnotherEndpointHasTakenTheID(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		require.NoError(t, r.acme.BlockEndpoint(r.ctx, "main", "abuse"))
		require.NoError(t, r.acme.WithLimits(delivery.Limits{}).DeleteEndpoint(r.ctx, "main"))
		r.create(delivery.EndpointSpec{URL: "https://elsewhere.example"})
		require.NoError(t, r.acme.UnblockEndpoint(r.ctx, "main"))
		assert.Equal(t, delivery.ChangeUnblocked, r.lastChange().Kind)
	})
}

func TestARecordSaysWhatChangedAndHoldsNoSecret(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		made := r.create(delivery.EndpointSpec{URL: "https://user:hush@acme.example/hush?key=hush", Headers: map[string]string{"X-Key": "hush"}})
		assert.Error(t, errorOf(r.acme.UpdateEndpoint(r.ctx, "main", delivery.EndpointUpdate{URL: new("ftp://hush")})))
		r.update(delivery.EndpointUpdate{
			URL: new("https://acme.example/hush2"), Headers: &map[string]string{"X-Key": "hush2"}, EventTypes: &[]string{"a.*"},
			OAuth2: &delivery.OAuth2{TokenURL: "https://login.example/hush", ClientID: "hush", ClientSecret: "hush"},
		})
		r.send(delivery.Event{Labels: labels{"user": "hush"}})
		must(r.acme.EraseEvents(r.ctx, delivery.EventSelector{Labels: labels{"user": "hush"}}))

		changes := r.changes()
		require.Len(t, changes, 3)
		assert.Equal(t, []delivery.FieldChange{
			{Name: "URL", Old: "https://acme.example", New: "https://acme.example", Secret: true},
			{Name: "EventTypes", New: `["a.*"]`},
			{Name: "Headers", Old: `["X-Key"]`, New: `["X-Key"]`, Secret: true},
			{Name: "OAuth2", New: "https://login.example", Secret: true},
		}, changes[1].Fields)
		assert.NotContains(t, fmt.Sprint(changes), "hush")
		assert.NotContains(t, fmt.Sprint(changes), made.Secret.Reveal())
	})
}

func TestACustomerSeesItsOwnPeopleAndOuthookButNotTheStaff(t *testing.T) {
	running(t, delivery.Config{Contract: delivery.Contract{Disable: delivery.DisableRule{Statuses: []int{410}}}}, func(t *testing.T, r *rig) {
		customer := r.acme.WithLimits(delivery.Limits{})
		must(customer.As("ana").CreateEndpoint(r.ctx, delivery.EndpointSpec{ID: "main", URL: "https://acme.example"}))
		must(r.acme.As("staff").UpdateEndpoint(r.ctx, "main", delivery.EndpointUpdate{Metadata: &map[string]string{"risk": "high"}}))
		r.answer(status(410))
		r.sendIDs("e")
		pass(0)
		seen := must(customer.Changes(r.ctx, delivery.ChangeQuery{})).Items
		assert.Equal(t, []string{delivery.ActorOuthook, "", "ana"}, each(seen, func(c delivery.Change) string { return c.Actor }))
		assert.NotContains(t, fmt.Sprint(seen), "risk")
		assert.Equal(t, "staff", r.changes()[1].Actor)
		requireInvalid(t, r.acme.As("a\nb").Suspend(r.ctx), "actor", "control")
	})
}

func TestUsageIsByDayAndOutlivesEventsAndTheTrail(t *testing.T) {
	stopped(t, delivery.Config{Retention: day}, func(t *testing.T, r *rig) {
		r.answer(when(eventIs("fails"), respond(nil, delivery.Fatal(errors.New("no")))))
		r.create(delivery.EndpointSpec{})
		r.sendIDs("a", "a", "fails")
		must(r.RunOnce(r.ctx))
		pass(2 * day)
		r.sendIDs("b")
		r.send(delivery.Event{Tenant: "globex"})
		must(r.acme.EraseEvents(r.ctx, delivery.EventSelector{IDs: []string{"b"}}))
		pass(400 * day)
		must(r.RunOnce(r.ctx))

		assert.Empty(t, r.changes())
		first, third := r.began.UTC(), r.began.UTC().Add(2*day)
		want := []delivery.Usage{
			{Tenant: "acme", Day: first, Events: 2, Succeeded: 1, Dead: 1, Attempts: 2}, {Tenant: "acme", Day: third, Events: 1}, {Tenant: "globex", Day: third, Events: 1},
		}
		var got []delivery.Usage
		for page := (delivery.Page[delivery.Usage]{More: true}); page.More; got = append(got, page.Items...) {
			page = must(r.Usage(r.ctx, delivery.UsageQuery{After: page.Next, Limit: 1}))
		}
		assert.Equal(t, want, got)
		assert.Equal(t, want[:1], must(r.acme.Usage(r.ctx, delivery.UsageQuery{Since: first.Add(time.Hour), Until: third})).Items)

		pass(400 * day)
		must(r.RunOnce(r.ctx))
		assert.Empty(t, must(r.Usage(r.ctx, delivery.UsageQuery{})).Items)
	})
}

func TestTenantsAreListedWithTheirPlans(t *testing.T) {
	stopped(t, delivery.Config{Plans: map[string]delivery.Plan{"free": {}}}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		require.NoError(t, r.Tenant("").SetPlan(r.ctx, "free"))
		require.NoError(t, r.Tenant("acme ").Suspend(r.ctx))
		var got []delivery.TenantSummary
		for page := (delivery.Page[delivery.TenantSummary]{More: true}); page.More; got = append(got, page.Items...) {
			page = must(r.Tenants(r.ctx, delivery.TenantQuery{After: page.Next, Limit: 1}))
		}
		assert.Equal(t, []delivery.TenantSummary{{Plan: "free"}, {ID: "acme"}, {ID: "acme ", Suspended: true}}, got)
		assert.Equal(t, got[2:], must(r.Tenants(r.ctx, delivery.TenantQuery{Suspended: true})).Items)
	})
}
