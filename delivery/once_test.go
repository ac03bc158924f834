package delivery_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/signing"
)

// race makes the same call with one key on four nodes at once, and then once more.
// It returns the result that they must all have had.
func race[T any](r *rig, cfg delivery.Config, key string, call func(*delivery.Tenant) (T, error)) T {
	r.t.Helper()
	results := make([]T, 4)
	var wg sync.WaitGroup
	for i := range results {
		tenant := r.node(cfg).acme.Once(key)
		wg.Go(func() {
			var err error
			results[i], err = call(tenant)
			assert.NoError(r.t, err)
		})
	}
	wg.Wait()
	last := must(call(r.acme.Once(key)))
	assert.Equal(r.t, slices.Repeat([]T{last}, len(results)), results)
	return last
}

func TestOnceCreatesRotatesUpdatesAndDeletesOnce(t *testing.T) {
	cfg := delivery.Config{EncryptionKeys: []signing.Secret{signing.NewSecret()}}
	stopped(t, cfg, func(t *testing.T, r *rig) {
		create := func(c *delivery.Tenant) (delivery.Endpoint, error) {
			return c.WithLimits(delivery.Limits{MaxEndpoints: 1}).CreateEndpoint(r.ctx, delivery.EndpointSpec{URL: "https://acme.example"})
		}
		created := race(r, cfg, "form 1", create)
		assert.Equal(t, []delivery.Endpoint{created}, must(r.acme.Endpoints(r.ctx, delivery.PageQuery{})).Items)
		assert.False(t, created.Unreadable)
		_, err := create(r.acme.Once("form 2"))
		require.ErrorIs(t, err, delivery.ErrTooManyEndpoints)

		rotated := race(r, cfg, "form 1", func(c *delivery.Tenant) (delivery.Endpoint, error) {
			return c.RotateSecret(r.ctx, delivery.RotateRequest{EndpointID: created.ID})
		})
		assert.NotEqual(t, created.Secret.Reveal(), rotated.Secret.Reveal())
		replaced := race(r, cfg, "form 1", func(c *delivery.Tenant) (delivery.Endpoint, error) {
			return c.UpdateEndpoint(r.ctx, created.ID, delivery.EndpointUpdate{Secret: new(signing.NewSecret()), IfVersion: &rotated.Version})
		})
		assert.Equal(t, []int64{0, 1, 2}, []int64{created.Version, rotated.Version, replaced.Version})

		remove := func(c *delivery.Tenant) (bool, error) { return true, c.DeleteEndpoint(r.ctx, created.ID) }
		race(r, cfg, "form 1", remove)
		require.ErrorIs(t, r.acme.Once("form 2").DeleteEndpoint(r.ctx, created.ID), delivery.ErrNotFound)
		_, err = create(r.acme.Once("form 1"))
		require.ErrorIs(t, err, delivery.ErrNotFound, "a late repeat does not bring it back")

		r.create(delivery.EndpointSpec{ID: created.ID})
		must(remove(r.acme.Once("form 1")))
		must(r.acme.Endpoint(r.ctx, created.ID))
	})
}

func TestOnceReplaysOnceAndMarksTheDelivery(t *testing.T) {
	running(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		r.sendIDs("a")
		pass(time.Second)
		id, replayedAt := r.delivery("a").ID, time.Now().UTC()
		replay := func(c *delivery.Tenant) (bool, error) { return true, c.Replay(r.ctx, id) }
		race(r, delivery.Config{}, "form 1", replay)
		pass(time.Second)
		must(replay(r.acme.Once("form 1")))
		pass(time.Second)
		assert.Len(t, r.got(), 2)
		assert.Equal(t, replayedAt, r.delivery("a").ReplayedAt)

		require.NoError(t, r.acme.PauseEndpoint(r.ctx, "main"))
		must(replay(r.acme.Once("form 2")))
		d := r.delivery("a")
		assert.Equal(t, []int{2, 2, 0}, []int{d.Replays, d.EarlierAttempts, d.Attempts})
		assert.Len(t, r.attempts("a"), d.EarlierAttempts+d.Attempts)
	})
}

func TestOnceRecoversOnceAndEveryCallerGetsTheWholeCount(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		kill := func(n int) {
			require.NoError(t, r.acme.DisableEndpoint(r.ctx, "main"))
			r.flood(n, delivery.Event{})
			require.NoError(t, r.acme.EnableEndpoint(r.ctx, "main"))
		}
		recoverAll := func(c *delivery.Tenant) (delivery.RecoverResult, error) {
			return c.Recover(r.ctx, delivery.RecoverRequest{EndpointID: "main"})
		}
		kill(1200)
		assert.Equal(t, 1200, race(r, delivery.Config{}, "form 1", recoverAll).Queued)
		kill(3)
		assert.Equal(t, 1200, must(recoverAll(r.acme.Once("form 1"))).Queued)
		assert.Equal(t, 3, r.stats().Dead)
		assert.Equal(t, 3, must(recoverAll(r.acme.Once("form 2"))).Queued)
	})
}

func TestOnceRemembersTheLatestKeysAndNoneThatWasRefused(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{})
		rotate := func(key int) int64 {
			return must(r.acme.Once(fmt.Sprint(key)).RotateSecret(r.ctx, delivery.RotateRequest{EndpointID: "main"})).Version
		}
		_, err := r.acme.Once("0").RotateSecret(r.ctx, delivery.RotateRequest{EndpointID: "main", Secret: " "})
		requireInvalid(t, err, "Secret", "blank")
		for key := range 33 {
			rotate(key)
		}
		assert.Equal(t, []int64{33, 34}, []int64{rotate(1), rotate(0)})

		requireInvalid(t, r.acme.Once(" ").DeleteEndpoint(r.ctx, "main"), "key", "blank")
		requireInvalid(t, r.acme.Once(strings.Repeat("k", 257)).DeleteEndpoint(r.ctx, "main"), "key", "the limit is 256")
	})
}

func TestErasingATenantForgetsItsKeys(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		spec := delivery.EndpointSpec{URL: "https://acme.example"}
		first := must(r.acme.Once("k").CreateEndpoint(r.ctx, spec))
		assert.NotEqual(t, first.ID, must(r.Tenant("other").Once("k").CreateEndpoint(r.ctx, spec)).ID)
		require.NoError(t, r.acme.Erase(r.ctx))
		assert.NotEqual(t, first.ID, must(r.acme.Once("k").CreateEndpoint(r.ctx, spec)).ID)
	})
}
