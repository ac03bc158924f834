package formats_test

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/deliverytest"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store"
)

var version3Files = []string{"v3.sqlite.db", "v3.postgres.sql", "v3.mysql.sql"}

// memoryOf names the file that says what a database holds.
func memoryOf(name string) string { return name[:strings.LastIndex(name, ".")] + ".json" }

type remembered3 struct {
	remembered
	Changes []delivery.Change
	Usage   []store.Usage
}

func dispatcher3(s store.Store, transport delivery.Transport, notify func(delivery.Notice) error) *delivery.Dispatcher {
	return must(delivery.New(s, delivery.Config{
		Transport: transport, Logger: quiet, Retention: delivery.KeepForever, EncryptionKeys: []signing.Secret{encryptionKey},
		Plans: map[string]delivery.Plan{"gold": {}},
		Contract: delivery.Contract{
			Retry:   retrypolicy.Policy{MaxAttempts: 3, BaseWait: 10 * time.Second, Classes: map[int]retrypolicy.Class{http.StatusGone: retrypolicy.Fatal}},
			Disable: delivery.DisableRule{Statuses: []int{http.StatusGone}},
		},
		Notify: func(_ context.Context, n delivery.Notice) error { return notify(n) },
	}))
}

func TestAVersion3DatabaseOpensAndItsWorkIsFinished(t *testing.T) {
	onEach(t, version3Files, func(t *testing.T, name string) {
		var was remembered3
		require.NoError(t, json.Unmarshal(read(t, memoryOf(name)), &was))
		ctx, s := t.Context(), restore(t, name).mustOpen(t)
		sent, notices := &deliverytest.Recorder{}, make(chan delivery.Notice, 10)
		d := dispatcher3(s, sent, func(n delivery.Notice) error {
			notices <- n
			return nil
		})
		acme := d.Tenant("acme")

		checkHistory(t, acme, was.remembered)
		require.NotEmpty(t, was.Changes)
		assert.Equal(t, was.Changes, must(acme.Changes(ctx, delivery.ChangeQuery{})).Items)
		require.NotEmpty(t, was.Usage)
		assert.Equal(t, was.Usage, must(s.Usage(ctx, store.UsageQuery{AllTenants: true, Limit: 10})))
		checkVersion3Endpoints(t, acme)
		assert.Equal(t, "gold", must(acme.Plan(ctx)))
		assert.Equal(t, delivery.Receipt{EventID: "succeeded", Duplicate: true}, must(d.Enqueue(ctx, event3("succeeded", "plain"))))
		assert.Len(t, must(d.FindEvents(ctx, delivery.EventQuery{Labels: map[string]string{"event": "pending"}})).Items, 1)

		require.NoError(t, deliverytest.WaitIdle(ctx, d))
		assert.Equal(t, map[string]string{
			"succeeded": "succeeded 1", "in-flight": "succeeded 2", "pending": "succeeded 1", "order-1": "succeeded 2", "order-2": "succeeded 1",
			"cancelled": "cancelled 0", "gone": "dead 1",
		}, outcomes(t, acme))
		assert.Equal(t, []string{"order-1", "order-2"}, checkRetries(t, sent.Requests(), was.remembered))
		for _, attempt := range must(acme.Attempts(ctx, delivery.AttemptQuery{EndpointID: "sealed"})).Items {
			assert.False(t, attempt.BodyChanged)
		}
		require.NotEmpty(t, notices)
		assert.Equal(t, "gone", (<-notices).EndpointID)
	})
}

func checkVersion3Endpoints(t *testing.T, acme *delivery.Tenant) {
	endpoint := func(id string) delivery.Endpoint { return must(acme.Endpoint(t.Context(), id)) }
	sealed := endpoint("sealed")
	assert.Equal(t, secret.Reveal(), sealed.Secret.Reveal())
	assert.Equal(t, map[string]string{"X-Api-Key": "kept under the key"}, sealed.Headers)
	assert.Equal(t, 1, sealed.ConsecutiveFailures)
	assert.Equal(t, 410, endpoint("gone").DisabledStatus)
	assert.True(t, endpoint("blocked").Blocked)
	assert.True(t, endpoint("pulling").Pull)
}
