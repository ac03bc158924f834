package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store"
)

func TestAJSONEventThatWasStoredDamagedIsNotSentAndItsDeliverySaysWhy(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		d, rc := dispatcher(t, db.open(t), delivery.Config{}), newReceiver(t, nil)
		rc.subscribe(d.Tenant("acme"), "shop")
		damaged, next := event("acme", "damaged"), event("acme", "next")
		damaged.OrderingKey, next.OrderingKey = "order", "order"
		damaged.Type = "order.damaged"
		enqueue(t, d, damaged, next)
		db.execute(t, `UPDATE outhook_event SET payload = 'x7b2263656e74' WHERE type = 'order.damaged'`)

		runOnce(t, d)
		require.Len(t, rc.seen(), 1)
		assert.Equal(t, []string{"next"}, rc.got())
		dead := deliveries(t, d.Tenant("acme"))[0]
		assert.Equal(t, delivery.StatusDead, dead.Status)
		assert.Contains(t, dead.LastError, "stored payload is damaged")
		shop, err := d.Tenant("acme").Endpoint(t.Context(), "shop")
		require.NoError(t, err)
		assert.Zero(t, shop.ConsecutiveFailures)
	})
}

func TestPingTouchesTheStoreOfANodeThatOnlyEnqueues(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		s := db.open(t)
		nodes := map[string]*delivery.Dispatcher{
			"a Pinger":        dispatcher(t, s, delivery.Config{}),
			"any other store": dispatcher(t, struct{ store.Store }{s}, delivery.Config{}),
		}
		for name, d := range nodes {
			assert.NoError(t, d.Ping(t.Context()), name)
		}
		require.NoError(t, s.Close())
		for name, d := range nodes {
			assert.Error(t, d.Ping(t.Context()), name)
		}
	})
}
