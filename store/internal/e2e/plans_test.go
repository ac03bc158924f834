package e2e

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
)

func TestTenantsOnTwoPlansShareAStore(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		d := running(t, db.open(t), delivery.Config{Plans: map[string]delivery.Plan{
			"free": {Retry: quickRetries(2), Limits: delivery.Limits{MaxEndpoints: 1}, Retention: 200 * time.Millisecond},
			"gold": {Retry: quickRetries(5), Limits: delivery.Limits{MaxEndpoints: 2}},
		}})
		rc := newReceiver(t, func(*request) int { return http.StatusInternalServerError })
		free, gold := d.Tenant("free"), d.Tenant("gold")
		for _, tenant := range []*delivery.Tenant{gold, free} {
			require.NoError(t, tenant.SetPlan(t.Context(), tenant.ID()))
			rc.subscribe(tenant, tenant.ID())
			enqueue(t, d, event(tenant.ID(), "e"))
			awaitIdle(t, d)
		}

		requests := map[string]int{}
		for _, r := range rc.seen() {
			requests[r.endpoint]++
		}
		assert.Equal(t, map[string]int{"free": 2, "gold": 5}, requests)

		second := delivery.EndpointSpec{URL: rc.url}
		assert.ErrorIs(t, errorOf(free.WithLimits(delivery.Limits{}).CreateEndpoint(t.Context(), second)), delivery.ErrTooManyEndpoints)
		assert.NoError(t, errorOf(gold.WithLimits(delivery.Limits{}).CreateEndpoint(t.Context(), second)))

		await(t, "the free plan's history is gone", func() bool { return len(deliveries(t, free)) == 0 })
		assert.Len(t, deliveries(t, gold), 1, "although it is older")
	})
}
