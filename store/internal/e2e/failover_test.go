package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store/internal/pgtest"
	"github.com/outhook/outhook/store/postgres"
)

// enqueueUntilStopped enqueues for tenant acme without pause. It counts the events that were accepted.
func enqueueUntilStopped(t testing.TB, d *delivery.Dispatcher, name string) (accepted *atomic.Int64, stop func()) {
	accepted = new(atomic.Int64)
	ctx, cancel := context.WithCancel(t.Context())
	var load sync.WaitGroup
	load.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			if _, err := d.Enqueue(ctx, event("acme", fmt.Sprint(name, i))); err == nil {
				accepted.Add(1)
			}
			time.Sleep(5 * time.Millisecond)
		}
	})
	t.Cleanup(load.Wait)
	return accepted, func() {
		cancel()
		load.Wait()
	}
}

func newPool(t *testing.T, url string) *pgxpool.Pool {
	pool, err := pgxpool.New(context.WithoutCancel(t.Context()), url)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	return pool
}

func storedEventIDs(t *testing.T, pool *pgxpool.Pool) []string {
	rows, err := pool.Query(t.Context(), "SELECT outhook_id(id) FROM outhook_event")
	require.NoError(t, err)
	ids, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(t, err)
	return ids
}

// The old primary keeps its sessions, and the pools would keep them for an hour.
func TestAFailoverUnderLoadLosesNoEventThatTheStandbyHad(t *testing.T) {
	t.Parallel()
	primary := pgtest.StartCluster(t, "fsync=off")
	address := pgtest.Relay(t, primary.URL())
	onOwnPool := database(address.URL()).open(t)
	standby := primary.Standby(t)
	onApplicationsPool, err := postgres.New(t.Context(), newPool(t, address.URL()), postgres.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, onApplicationsPool.Close()) })

	// This node only delivers, so no failed enqueue tells it of the failover.
	worker := running(t, database(address.URL()).open(t), delivery.Config{Contract: delivery.Contract{Timeout: time.Second}, Lease: 3 * time.Second})
	rc := newReceiver(t, nil)
	rc.subscribe(worker.Tenant("acme"), "shop")
	first, stopFirst := enqueueUntilStopped(t, dispatcher(t, onOwnPool, delivery.Config{}), "own")
	second, stopSecond := enqueueUntilStopped(t, dispatcher(t, onApplicationsPool, delivery.Config{}), "lent")
	onStandby := newPool(t, standby.URL())
	await(t, "the standby has events", func() bool { return len(storedEventIDs(t, onStandby)) > 100 })

	reader := dispatcher(t, database(standby.URL()).open(t), delivery.Config{})
	require.ErrorContains(t, reader.Ping(t.Context()), "read-only")
	require.NoError(t, worker.Ping(t.Context()))

	primary.TurnReadOnly(t)
	had := storedEventIDs(t, onStandby)
	await(t, "the worker reports the fault", func() bool { return worker.Health() != nil })
	standby.Promote(t)
	address.Redirect(t, standby.URL())
	redirected := time.Now()
	enqueue(t, reader, event("acme", "after"))
	firstBefore, secondBefore := first.Load(), second.Load()
	await(t, "both nodes enqueue again", func() bool { return first.Load() > firstBefore && second.Load() > secondBefore })
	await(t, "the worker delivers again", func() bool { return slices.Contains(rc.got(), "after") })
	t.Logf("service resumed %v after the address changed", time.Since(redirected))

	stopFirst()
	stopSecond()
	awaitIdle(t, reader)
	stored := storedEventIDs(t, onStandby)
	assert.Subset(t, stored, had)
	assert.Subset(t, rc.got(), stored)
	await(t, "the worker is healthy", func() bool { return worker.Health() == nil })
}

// BenchmarkResumingAfterEveryConnectionGoesSilent reports how long a busy node with
// default settings takes to enqueue and deliver again.
func BenchmarkResumingAfterEveryConnectionGoesSilent(b *testing.B) {
	relay := pgtest.Relay(b, pgtest.URL(b))
	s, err := postgres.Open(b.Context(), relay.URL(), postgres.Config{})
	require.NoError(b, err)
	b.Cleanup(func() {
		relay.Cut()
		assert.NoError(b, s.Close())
	})
	var arrived sync.Map
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { arrived.Store(r.Header.Get("webhook-id"), true) }))
	b.Cleanup(receiver.Close)
	d, err := delivery.New(s, onLoopback(delivery.Config{}))
	require.NoError(b, err)
	_, err = d.Tenant("acme").CreateEndpoint(b.Context(), delivery.EndpointSpec{URL: receiver.URL})
	require.NoError(b, err)
	var run sync.WaitGroup
	run.Go(func() { assert.NoError(b, d.Run(b.Context())) })
	b.Cleanup(run.Wait)
	accepted, _ := enqueueUntilStopped(b, d, "load")
	for accepted.Load() < 200 {
		time.Sleep(10 * time.Millisecond)
	}

	for i := 0; b.Loop(); i++ {
		relay.Silence()
		id := fmt.Sprint("probe", i)
		for delivered := false; !delivered; _, delivered = arrived.Load(id) {
			_, _ = d.Enqueue(b.Context(), event("acme", id)) // fails until the node has resumed
			time.Sleep(10 * time.Millisecond)
		}
	}
}
