package mysql_test

import (
	"context"
	"database/sql"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/deliverytest"
	"github.com/outhook/outhook/store"
)

// patience bounds each wait. Only a fault uses it up.
const patience = 60 * time.Second

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errorOf[T any](_ T, err error) error { return err }

// node is a dispatcher whose requests go nowhere, and succeed.
type node struct {
	*delivery.Dispatcher
	t    *testing.T
	sent *deliverytest.Recorder
}

// newNode gives each of the tenants an endpoint.
func newNode(t *testing.T, s store.Store, tenants ...string) node {
	n := node{t: t, sent: &deliverytest.Recorder{}}
	n.Dispatcher = must(delivery.New(s, delivery.Config{
		Transport: n.sent, Logger: slog.New(slog.DiscardHandler), Contract: delivery.Contract{Timeout: time.Second},
	}))
	for _, tenant := range tenants {
		must(n.Tenant(tenant).CreateEndpoint(t.Context(), delivery.EndpointSpec{ID: "shop", URL: "https://shop.example"}))
	}
	return n
}

// deliver sends what is due, and returns the ids of those events.
func (n node) deliver() (ids []string) {
	n.t.Helper()
	before := len(n.sent.Requests())
	require.NoError(n.t, errorOf(n.RunOnce(bounded(n.t))))
	for _, req := range n.sent.Requests()[before:] {
		ids = append(ids, req.EventID)
	}
	return ids
}

func (n node) feed(tenant string) (ids []string) {
	for _, e := range must(n.Tenant(tenant).Feed(bounded(n.t), delivery.FeedQuery{})).Items {
		ids = append(ids, e.ID)
	}
	return ids
}

// event has an id that is also its idempotency key.
func event(tenant, id string) delivery.Event {
	return delivery.Event{Tenant: tenant, ID: id, IdempotencyKey: id, Type: "order.placed", Labels: map[string]string{"order": id}}
}

// pruneAll removes the finished events, and counts them.
func pruneAll(t *testing.T, s store.Store) (removed int) {
	req := store.PruneRequest{AllTenants: true, Limit: 100, Expired: func(time.Time, store.Candidate) bool { return true }}
	for _, c := range must(s.Prune(bounded(t), req)).Examined {
		if c.Removed {
			removed++
		}
	}
	return removed
}

func begin(t *testing.T, pool *sql.DB, level sql.IsolationLevel) *sql.Tx {
	t.Helper()
	tx, err := pool.BeginTx(t.Context(), &sql.TxOptions{Isolation: level})
	require.NoError(t, err)
	t.Cleanup(func() { _ = tx.Rollback() }) // it has usually ended
	return tx
}
