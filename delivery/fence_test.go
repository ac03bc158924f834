package delivery_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store"
)

const futureFeature = `{"requires":["telepathy"]`

func TestANodeLeavesWorkThatItCannotServeQueuedAndUnspentAndSaysWhy(t *testing.T) {
	full := legacy()
	full.Plans = map[string]delivery.Plan{"gold": {}}
	for why, arrange := range map[string]func(r *rig){
		`contract "legacy" is not in this node's Config.Contracts`: func(r *rig) {
			r.update(delivery.EndpointUpdate{Contract: new("legacy")})
		},
		`plan "gold" is not in this node's Config.Plans`: func(r *rig) { require.NoError(t, r.acme.SetPlan(r.ctx, "gold")) },
		`the feature "telepathy"`: func(r *rig) {
			r.store.rewriteEndpoint("main", func(raw string) string { return futureFeature + "," + raw[1:] })
			r.update(delivery.EndpointUpdate{Description: new("an edit keeps the requirement")})
		},
	} {
		stopped(t, full, func(t *testing.T, r *rig) {
			r.create(delivery.EndpointSpec{})
			r.create(delivery.EndpointSpec{ID: "unrelated", EventTypes: []string{"none"}})
			r.sendIDs("queued", "abandoned")
			abandon(r, "abandoned", 8)
			arrange(r)
			must(r.Tenant("other").CreateEndpoint(r.ctx, delivery.EndpointSpec{URL: "https://other.example/"}))
			r.send(delivery.Event{Tenant: "other", ID: "served"})

			lacking := r.node(delivery.Config{})
			assert.Equal(t, delivery.RunResult{Attempts: 1, Succeeded: 1, Next: time.Now().Add(time.Minute).UTC()}, must(lacking.RunOnce(r.ctx)))
			lacking.start()
			r.store.takeCalls()
			pass(time.Hour)
			assert.Less(t, r.store.takeCalls()["Update"], 150, "it does not spin")
			assert.Equal(t, []string{"served"}, r.gotIDs())
			r.expect("queued", delivery.StatusPending, 0, "")
			r.expect("abandoned", delivery.StatusInFlight, 8, "")
			assert.ErrorContains(t, lacking.Health(), `endpoint "main" of tenant "acme"`)
			assert.ErrorContains(t, lacking.Health(), why)
			assert.Contains(t, r.logs.String(), "delivery to some endpoints has stopped")

			r.store.rewriteEndpoint("main", func(raw string) string { return strings.Replace(raw, `"telepathy"`, "", 1) })
			r.start()
			pass(time.Second)
			r.expect("queued", delivery.StatusSucceeded, 1, "")
			assert.NoError(t, lacking.Health(), "another node has done the work")
		})
	}
}

func TestADeliveryThatANodeCannotSendDoesNotHoldUpThoseBehindIt(t *testing.T) {
	stopped(t, legacy(), func(t *testing.T, r *rig) {
		r.create(delivery.EndpointSpec{Contract: "legacy", Secret: importedSecret})
		r.flood(100, delivery.Event{})
		r.update(delivery.EndpointUpdate{Contract: new("")})
		r.sendIDs("future", "plain")
		r.store.rewriteDelivery("future", func(d *store.Delivery) { d.Extra = append([]byte(futureFeature+","), d.Extra[1:]...) })

		lacking := r.node(delivery.Config{}).start()
		pass(time.Minute)
		assert.Equal(t, []string{"plain"}, r.gotIDs())
		assert.Equal(t, 101, r.stats().Pending)
		assert.ErrorContains(t, lacking.Health(), "is held up")
	})
}
