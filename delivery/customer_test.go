package delivery_test

import (
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/signing"
)

func TestAConditionalUpdateLosesNobodysEdit(t *testing.T) {
	running(t, delivery.Config{EncryptionKeys: []signing.Secret{signing.NewSecret()}}, func(t *testing.T, r *rig) {
		opened := r.create(delivery.EndpointSpec{RateLimit: 5})
		r.answer(status(http.StatusBadGateway))
		r.sendIDs("a")
		pass(time.Minute)
		assert.Equal(t, opened.Version, r.update(delivery.EndpointUpdate{Paused: new(true), URL: &opened.URL}).Version)

		r.update(delivery.EndpointUpdate{Headers: &map[string]string{"X-Key": "1"}, IfVersion: &opened.Version})
		stale := delivery.EndpointUpdate{Description: new("mine"), Headers: &opened.Headers, IfVersion: &opened.Version}
		_, err := r.acme.UpdateEndpoint(r.ctx, "main", stale)
		require.ErrorIs(t, err, delivery.ErrChanged)
		assert.Equal(t, map[string]string{"X-Key": "1"}, r.endpoint().Headers)

		require.NoError(t, r.acme.DeleteEndpoint(r.ctx, "main"))
		r.create(delivery.EndpointSpec{})
		_, err = r.acme.UpdateEndpoint(r.ctx, "main", stale)
		require.ErrorIs(t, err, delivery.ErrChanged, "it is another endpoint now")
	})
}

func TestACustomerCannotUndoABlock(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		customer := r.acme.WithLimits(delivery.Limits{})
		requireInvalid(t, r.acme.BlockEndpoint(r.ctx, "main", " "), "reason", "empty")
		require.NoError(t, r.acme.BlockEndpoint(r.ctx, "main", " unpaid invoice\n"))

		require.NoError(t, customer.DisableEndpoint(r.ctx, "main"))
		must(customer.UpdateEndpoint(r.ctx, "main", delivery.EndpointUpdate{URL: new("https://other.example")}))
		require.ErrorIs(t, customer.EnableEndpoint(r.ctx, "main"), delivery.ErrBlocked)
		_, err := customer.UpdateEndpoint(r.ctx, "main", delivery.EndpointUpdate{Active: new(true)})
		require.ErrorIs(t, err, delivery.ErrBlocked)
		_, err = customer.SendTest(r.ctx, delivery.TestRequest{EndpointID: "main"})
		require.ErrorIs(t, err, delivery.ErrBlocked)
		assert.Empty(t, r.got())
		assert.True(t, r.endpoint().Blocked)
		assert.Equal(t, "unpaid invoice", r.endpoint().DisabledReason)

		require.ErrorIs(t, customer.UnblockEndpoint(r.ctx, "main"), delivery.ErrBlocked)
		require.ErrorIs(t, r.acme.EnableEndpoint(r.ctx, "main"), delivery.ErrBlocked, "as from an old page")
		require.NoError(t, r.acme.UnblockEndpoint(r.ctx, "main"))
		assert.False(t, r.endpoint().Blocked)
		assert.Equal(t, delivery.CauseOwner, r.endpoint().DisabledCause, "its owner turned it off meanwhile")
		require.NoError(t, customer.EnableEndpoint(r.ctx, "main"))
	})
}

func TestARefusalHasACodeAndItsArguments(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		customer := r.acme.WithLimits(delivery.Limits{MaxEndpoints: 1, RateLimit: 50})
		for want, u := range map[delivery.InputError]delivery.EndpointUpdate{
			{Field: "Description", Code: "too_long", Limit: 1024}:        {Description: new(strings.Repeat("x", 1200))},
			{Field: "MaxInFlight", Code: "above_limit", Limit: 16}:       {MaxInFlight: new(20_000)},
			{Field: "MaxInFlight", Code: "negative"}:                     {MaxInFlight: new(-1)},
			{Field: "RateLimit", Code: "above_limit", Limit: 50}:         {RateLimit: new(2e6)},
			{Field: "RateLimit", Code: "rate_too_low"}:                   {RateLimit: new(math.NaN())},
			{Field: "URL", Code: "url_not_public"}:                       {URL: new("https://10.0.0.1")},
			{Field: "Contract", Code: "unknown_contract", Value: "v9"}:   {Contract: new("v9")},
			{Field: "EventTypes", Code: "has_space", Value: "a b"}:       {EventTypes: &[]string{"a b"}},
			{Field: "Headers", Code: "header_reserved", Value: "Host"}:   {Headers: &map[string]string{"host": "x"}},
			{Field: "Headers", Code: "header_bad_name", Value: "X-Key:"}: {Headers: &map[string]string{"X-Key: secret": ""}},
			{Field: "Secret", Code: "too_long", Limit: 1024}:             {Secret: new(signing.Secret(strings.Repeat("x", 1200)))},
			{Field: "Filter", Code: "no_label_value", Value: "project"}:  {Filter: &map[string][]string{"project": {" "}}},
		} {
			_, err := customer.UpdateEndpoint(r.ctx, "main", u)
			var got *delivery.InputError
			require.ErrorAs(t, err, &got)
			want.Reason = got.Reason
			assert.Equal(t, want, *got)
		}

		_, err := customer.CreateEndpoint(r.ctx, delivery.EndpointSpec{URL: "https://acme.example"})
		var full *delivery.EndpointLimitError
		require.ErrorAs(t, err, &full)
		assert.Equal(t, 1, full.Limit)

		require.NoError(t, r.CheckSubscription("", []string{"invoice.*"}))
		requireInvalid(t, r.CheckSubscription("v9", nil), "Contract", "v9")
		requireInvalid(t, r.CheckSubscription("", []string{"a b"}), "EventTypes", "space")
	})
}

type panickingSigner struct{ signing.Signer }

func (s panickingSigner) CheckSecret(secret signing.Secret) error { panic(secret.Reveal()) }

func TestASignersPanicInAnEditIsAnError(t *testing.T) {
	cfg := delivery.Config{Contracts: map[string]delivery.Contract{"bad": {Signers: []signing.Signer{panickingSigner{signing.Standard()}}}}}
	stopped(t, cfg, func(t *testing.T, r *rig) {
		before := r.create(delivery.EndpointSpec{})
		_, err := r.acme.UpdateEndpoint(r.ctx, "main", delivery.EndpointUpdate{Contract: new("bad")})
		require.ErrorContains(t, err, "panicked")
		assert.NotContains(t, err.Error(), before.Secret.Reveal())
		assert.Equal(t, before, r.endpoint())
	})
}

func TestRecoveringByTheTimeOfFailingFindsOldDeliveriesThatJustDied(t *testing.T) {
	running(t, delivery.Config{Contract: noJitter()}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		r.answer(status(http.StatusBadGateway))
		r.sendIDs("long-dead")
		pass(day)
		r.sendIDs("just-dead")
		for r.delivery("just-dead").Status != delivery.StatusDead {
			pass(10 * time.Minute)
		}
		hourAgo := time.Now().Add(-time.Hour)
		assert.Zero(t, must(r.acme.CountRecoverable(r.ctx, delivery.RecoverRequest{EndpointID: "main", Since: hourAgo})))
		lastHour := delivery.RecoverRequest{EndpointID: "main", FailedSince: hourAgo}
		assert.Equal(t, 1, must(r.acme.CountRecoverable(r.ctx, lastHour)))

		r.answer(status(http.StatusOK))
		assert.Equal(t, 1, must(r.acme.Recover(r.ctx, lastHour)).Queued)
		pass(time.Minute)
		r.expect("just-dead", delivery.StatusSucceeded, 1, "")
		assert.Equal(t, delivery.StatusDead, r.delivery("long-dead").Status)
	})
}

func TestASuccessfulTestEndsThePauseBetweenProbes(t *testing.T) {
	probe := delivery.ProbeRule{Failures: 1, MinPause: time.Hour}
	running(t, delivery.Config{Contract: delivery.Contract{Probe: probe}}, func(_ *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		r.answer(status(http.StatusBadGateway))
		r.sendIDs("a")
		pass(time.Second)
		must(r.acme.SendTest(r.ctx, delivery.TestRequest{EndpointID: "main"}))
		pass(10 * time.Minute)
		r.expect("a", delivery.StatusPending, 1, "502")

		r.answer(status(http.StatusOK))
		must(r.acme.SendTest(r.ctx, delivery.TestRequest{EndpointID: "main"}))
		pass(time.Second)
		r.expect("a", delivery.StatusSucceeded, 2, "")
	})
}

func TestADeletedEndpointsQueueHoldsNoKeyOfTheNextWithItsID(t *testing.T) {
	running(t, delivery.Config{PollInterval: time.Hour}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		r.flood(600, delivery.Event{SendAt: time.Now().Add(day)})
		r.send(delivery.Event{ID: "old", OrderingKey: "k", SendAt: time.Now().Add(day)})
		require.NoError(t, r.acme.DeleteEndpoint(r.ctx, "main"))
		r.create(delivery.EndpointSpec{})
		r.send(delivery.Event{ID: "new", OrderingKey: "k"})
		r.send(delivery.Event{ID: "later", SendAt: time.Now().Add(day)})
		r.create(delivery.EndpointSpec{})
		pass(time.Second)
		assert.Equal(t, []string{"new"}, r.gotIDs())
		assert.Equal(t, "k", r.delivery("new").OrderingKey)
		pass(day)
		assert.Equal(t, []string{"new", "later"}, r.gotIDs())
		r.expect("old", delivery.StatusDead, 0, "endpoint deleted")
	})
}

func TestEndingABlockLeavesTheOwnersSwitchAsItWas(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		for _, active := range []bool{false, true} {
			r.update(delivery.EndpointUpdate{Active: &active})
			require.NoError(t, r.acme.BlockEndpoint(r.ctx, "main", "abuse"))
			require.NoError(t, r.acme.BlockEndpoint(r.ctx, "main", "more abuse"))
			require.NoError(t, r.acme.UnblockEndpoint(r.ctx, "main"))
			assert.Equal(t, active, r.endpoint().Active)
		}
	})
}

func TestABlockedURLCannotBeAddedAgainWhileTheBlockLasts(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		customer := r.acme.WithLimits(delivery.Limits{})
		r.create(delivery.EndpointSpec{})
		r.create(delivery.EndpointSpec{ID: "other", URL: "https://acme.example/other"})
		require.NoError(t, r.acme.BlockEndpoint(r.ctx, "main", "abuse"))
		expectRefused := func() {
			t.Helper()
			for _, url := range []string{"https://acme.example/hooks", " https://u:p@ACME.example:443/a/../hooks/?again=1"} {
				require.ErrorIs(t, errorOf(customer.CreateEndpoint(r.ctx, delivery.EndpointSpec{URL: url})), delivery.ErrBlocked)
				require.ErrorIs(t, errorOf(customer.UpdateEndpoint(r.ctx, "other", delivery.EndpointUpdate{URL: &url})), delivery.ErrBlocked)
			}
		}
		expectRefused()
		must(customer.UpdateEndpoint(r.ctx, "main", delivery.EndpointUpdate{URL: new("https://elsewhere.example")}))
		expectRefused()
		require.NoError(t, customer.DeleteEndpoint(r.ctx, "main"))
		expectRefused()
		must(r.Tenant("globex").WithLimits(delivery.Limits{}).CreateEndpoint(r.ctx, delivery.EndpointSpec{URL: "https://acme.example/hooks"}))

		require.NoError(t, r.acme.UnblockEndpoint(r.ctx, "main"))
		must(customer.CreateEndpoint(r.ctx, delivery.EndpointSpec{URL: "https://acme.example/hooks"}))
		assert.ErrorIs(t, r.acme.UnblockEndpoint(r.ctx, "main"), delivery.ErrNotFound)
	})
}

func TestADeletedEndpointsEventsNeverGoToTheNextWithItsID(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		r.update(delivery.EndpointUpdate{Active: new(false)})
		r.sendIDs("old")
		require.NoError(t, r.acme.DeleteEndpoint(r.ctx, "main"))
		r.create(delivery.EndpointSpec{URL: "https://stranger.example"})

		all := delivery.RecoverRequest{EndpointID: "main"}
		assert.Zero(t, must(r.acme.CountRecoverable(r.ctx, all)))
		assert.Zero(t, must(r.acme.Recover(r.ctx, all)).Queued)
		assert.ErrorIs(t, r.acme.CheckReplay(r.ctx, r.delivery("old").ID), delivery.ErrDisabled)
		assert.ErrorIs(t, r.acme.Replay(r.ctx, r.delivery("old").ID), delivery.ErrDisabled)
		pass(time.Second)
		assert.Empty(t, r.got())
	})
}
