package mysql_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/mysqltest"
)

func TestAnEventThatIsErasedInFlightIsNotOvertakenByTheNextOfItsKey(t *testing.T) {
	t.Parallel()
	s, ctx := open(t, mysqltest.URL(t)), bounded(t)
	n := newNode(t, s, "acme")
	for _, id := range []string{"erased", "next"} {
		e := event("acme", id)
		e.OrderingKey = "order"
		must(n.Enqueue(ctx, e))
	}
	change := func(f func(now time.Time, v store.View) store.Delivery) {
		must(s.Update(ctx, store.UpdateRequest{
			Targets: []store.Target{{Key: store.Key{Tenant: "acme", ID: "shop"}, Due: 1}},
			Apply: func(now time.Time, views []store.View) ([]store.Change, error) {
				return []store.Change{{Endpoint: views[0].Endpoint, Deliveries: []store.Delivery{f(now, views[0])}}}, nil
			},
		}))
	}
	var claimed store.Delivery
	change(func(now time.Time, v store.View) store.Delivery {
		claimed = v.Due[0]
		claimed.Status, claimed.Lease, claimed.DueAt = store.StatusInFlight, 1, now.Add(time.Hour)
		return claimed
	})
	require.Equal(t, 1, must(n.Tenant("acme").EraseEvents(ctx, delivery.EventSelector{IDs: []string{"erased"}})))
	assert.Empty(t, n.deliver())
	change(func(time.Time, store.View) store.Delivery {
		claimed.Status, claimed.Lease = store.StatusSucceeded, 0
		return claimed
	})
	assert.Equal(t, []string{"next"}, n.deliver())
}
