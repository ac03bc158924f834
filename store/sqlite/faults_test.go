package sqlite_test

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/deliverytest"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

func TestADamagedTimeFailsOnlyUpdatesOfItsEndpoint(t *testing.T) {
	const text = `'2024-05-01 10:00:00'`
	other := store.Key{Tenant: "acme", ID: "other"}
	ofShop := fmt.Sprint(" WHERE endpoint = ", sqlstore.EndpointRef(shop).N)
	for damage, failsUpdate := range map[string]bool{
		`outhook_pending SET due_at = ` + text + ofShop:                       true,
		`outhook_pending SET updated_at = 1.5` + ofShop:                       true,
		`outhook_turn SET turn = ` + text + `, not_before = ` + text + ofShop: false,
		`outhook_endpoint SET created_at = ` + text + ofShop:                  false,
		`outhook_event SET created_at = ` + text + `, occurred_at = ` + text:  false,
	} {
		ctx, path := t.Context(), tempFile(t)
		s := open(t, path)
		putEndpoint(t, s, store.Endpoint{Tenant: shop.Tenant, ID: shop.ID})
		putEndpoint(t, s, store.Endpoint{Tenant: other.Tenant, ID: other.ID})
		require.NoError(t, errorOf(s.Append(ctx, appendOf("damaged"))))
		execute(t, appPool(t, path), "UPDATE "+damage)

		ready, err := s.Ready(ctx, store.ReadyQuery{Limit: 10})
		require.NoError(t, err, damage)
		assert.ElementsMatch(t, []store.Key{shop, other}, ready.Endpoints, damage)
		assert.NoError(t, errorOf(s.Count(ctx, store.CountQuery{Tenant: shop.Tenant, EndpointID: shop.ID})), damage)
		assert.NoError(t, errorOf(s.Deliveries(ctx, store.DeliveryQuery{AllTenants: true, Limit: 10})), damage)
		assert.NoError(t, errorOf(s.Events(ctx, store.EventQuery{Tenant: shop.Tenant, Limit: 10})), damage)

		// These share commits.
		var callers sync.WaitGroup
		for _, id := range numbered("e", 4) {
			callers.Go(func() { assert.NoError(t, errorOf(s.Append(ctx, appendOf(id))), damage) })
			callers.Go(func() { assert.NoError(t, finishDue(t, s, other, noResponse), damage) })
			callers.Go(func() {
				if err := finishDue(t, s, shop, noResponse); failsUpdate {
					assert.ErrorContains(t, err, "a row of outhook_pending is damaged", damage)
				} else {
					assert.NoError(t, err, damage)
				}
			})
		}
		callers.Wait()
		require.NoError(t, finishDue(t, s, other, noResponse))
		counts, err := s.Count(ctx, store.CountQuery{Tenant: other.Tenant, EndpointID: other.ID})
		require.NoError(t, err)
		assert.Equal(t, 5, counts.Succeeded, damage)

		pruned, err := s.Prune(ctx, pruneAll(10))
		require.NoError(t, err, damage)
		assert.Equal(t, failsUpdate, !pruned.Examined[0].Removed, "%s does not stop retention", damage)
	}
}

// panickingSigner has a bug in CheckSecret.
type panickingSigner struct{ signing.Signer }

func (panickingSigner) CheckSecret(signing.Secret) error { panic("a bug in the signer") }

func TestAPanicInACallbackReachesItsCallerAndWritesNothing(t *testing.T) {
	ctx, path := t.Context(), tempFile(t)
	s := open(t, path)
	d, err := delivery.New(s, delivery.Config{Contracts: map[string]delivery.Contract{"buggy": {Signers: []signing.Signer{panickingSigner{signing.Standard()}}}}})
	require.NoError(t, err)
	created, err := d.Tenant("acme").CreateEndpoint(ctx, delivery.EndpointSpec{URL: "https://acme.example/"})
	require.NoError(t, err)
	assert.ErrorContains(t, errorOf(d.Tenant("acme").UpdateEndpoint(ctx, created.ID, delivery.EndpointUpdate{Contract: new("buggy")})), "panicked")

	tx, err := appPool(t, path).BeginTx(ctx, nil)
	require.NoError(t, err)
	req := appendOf("written", "panics")
	req.Route = func(i int, _ store.Routing) ([]store.Delivery, error) { return [][]store.Delivery{nil}[i], nil }
	assert.Panics(t, func() { _, _ = s.Append(ctx, req) })
	assert.Panics(t, func() { _, _ = s.Tx(tx).Append(ctx, req) })
	require.NoError(t, tx.Commit())
	result, err := s.Append(ctx, appendOf("written"))
	require.NoError(t, err)
	assert.False(t, result.Events[0].Duplicate)
}

func TestAfterTheClockStepsBackANewEventGoesAtOnce(t *testing.T) {
	path := tempFile(t)
	// Each bubble's clock starts at the same time.
	deliverAt := func(hour time.Duration, id string) {
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(hour * time.Hour)
			d, err := delivery.New(open(t, path), delivery.Config{Transport: &deliverytest.Recorder{}})
			require.NoError(t, err)
			if id == "before" {
				require.NoError(t, errorOf(d.Tenant("acme").CreateEndpoint(t.Context(), delivery.EndpointSpec{URL: "https://acme.example/"})))
			}
			require.NoError(t, errorOf(d.Enqueue(t.Context(), delivery.Event{Tenant: "acme", ID: id, Type: "order.placed"})))
			result, err := d.RunOnce(t.Context())
			require.NoError(t, err)
			assert.Equal(t, 1, result.Succeeded, id)
		})
	}
	deliverAt(2, "before")
	deliverAt(1, "after")
	deliverAt(1, "next")
}

func TestAnAppendWakesAnEndpointThatIsHeldOnlyOnce(t *testing.T) {
	s := open(t, tempFile(t))
	putEndpoint(t, s, store.Endpoint{Tenant: shop.Tenant, ID: shop.ID, Activity: store.Activity{NotBefore: time.Now().Add(time.Hour)}})
	require.NoError(t, errorOf(s.Append(t.Context(), appendOf("e"))))
	require.NoError(t, errorOf(s.Update(t.Context(), claim(shop, 0))))
	ready, err := s.Ready(t.Context(), store.ReadyQuery{Limit: 1})
	require.NoError(t, err)
	assert.Empty(t, ready.Endpoints)
}

func TestAWatcherSeesTheAppendsOfAnotherStoreAndWritesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := tempFile(t)
		watcher, appender := open(t, path), open(t, path)
		putEndpoint(t, appender, store.Endpoint{Tenant: shop.Tenant, ID: shop.ID})
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		var wakes atomic.Int64
		go watcher.Watch(ctx, func(endpoints []store.Key) {
			assert.Equal(t, []store.Key{shop}, endpoints)
			wakes.Add(1)
		})

		log, err := os.ReadFile(path + "-wal")
		require.NoError(t, err)
		time.Sleep(1100 * time.Millisecond)
		assert.Zero(t, wakes.Load())
		after, err := os.ReadFile(path + "-wal")
		require.NoError(t, err)
		assert.Equal(t, log, after)

		require.NoError(t, errorOf(appender.Append(ctx, appendOf("e"))))
		time.Sleep(401 * time.Millisecond)
		assert.EqualValues(t, 1, wakes.Load(), "a quiet watcher looks every half second")

		require.NoError(t, errorOf(appender.Append(ctx, appendOf("next"))))
		time.Sleep(50 * time.Millisecond)
		assert.EqualValues(t, 2, wakes.Load(), "it looks sooner while events keep coming")

		tx, err := appPool(t, path).BeginTx(ctx, nil)
		require.NoError(t, err)
		require.NoError(t, errorOf(watcher.Tx(tx).Append(ctx, appendOf("in a transaction"))))
		require.NoError(t, tx.Commit())
		time.Sleep(2 * time.Millisecond)
		assert.EqualValues(t, 3, wakes.Load(), "it looks sooner after a transaction of its own process")
	})
}

func TestPingFailsOnAPoolThatCannotWrite(t *testing.T) {
	path := tempFile(t)
	require.NoError(t, open(t, path).Ping(t.Context()))
	assert.ErrorContains(t, onPool(t, appPool(t, path+"?_pragma=query_only(ON)")).Ping(t.Context()), "readonly")
}

func TestPingFailsWhileTheFileCannotGrow(t *testing.T) {
	db := appPool(t, tempFile(t))
	db.SetMaxOpenConns(1)
	s := onPool(t, db)
	// At this limit SQLite gives the error of a full disk.
	execute(t, db, "PRAGMA max_page_count = 1")
	req := appendOf("e")
	req.Events[0].Payload = make([]byte, 8<<10)
	require.ErrorContains(t, errorOf(s.Append(t.Context(), req)), "full")
	assert.ErrorContains(t, s.Ping(t.Context()), "full")

	execute(t, db, "PRAGMA max_page_count = 100000")
	assert.NoError(t, s.Ping(t.Context()))
	assert.NoError(t, errorOf(s.Append(t.Context(), req)))
	assert.Equal(t, "0", value(t, db, "SELECT count(*) FROM outhook_record"))
}
