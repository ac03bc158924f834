package e2e

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/pgtest"
)

// announcedOnly hides all work until its store's Watch has called. After a
// wake-up a loop looks again and again, and would find an event by that alone.
type announcedOnly struct {
	sqlStore
	heard atomic.Bool
}

func (s *announcedOnly) Watch(ctx context.Context, wake func([]store.Key)) {
	s.sqlStore.(store.Watcher).Watch(ctx, func(endpoints []store.Key) {
		s.heard.Store(true)
		wake(endpoints)
	})
}

func (s *announcedOnly) Ready(ctx context.Context, q store.ReadyQuery) (store.ReadyResult, error) {
	if !s.heard.Load() {
		return store.ReadyResult{}, nil
	}
	return s.sqlStore.Ready(ctx, q)
}

func TestAnEnqueueWakesAnotherNodeThatNeverPollsEvenAfterARestart(t *testing.T) {
	t.Parallel()
	cluster := pgtest.StartCluster(t)
	db, rc := database(cluster.URL()), newReceiver(t, nil)
	web := dispatcher(t, db.open(t), delivery.Config{})
	rc.subscribe(web.Tenant("acme"), "shop")

	s := &announcedOnly{sqlStore: db.open(t)}
	running(t, s, delivery.Config{PollInterval: never})
	watcher := sqlPool(t, "pgx", cluster.URL())
	listening := func() (found bool) {
		err := watcher.QueryRowContext(t.Context(), "SELECT count(*) = 1 FROM pg_stat_activity WHERE query LIKE 'LISTEN %' AND state = 'idle'").Scan(&found)
		return err == nil && found
	}
	for _, phase := range []string{"before", "after"} {
		await(t, "the node is listening", listening)
		for _, id := range numbered(phase, 3) {
			s.heard.Store(false)
			// Either call may meet a connection that the restart closed, and a
			// notification may be lost, so more follow.
			await(t, id+" has arrived", func() bool {
				_, _ = web.Enqueue(t.Context(), event("acme", id))
				_, _ = web.Enqueue(t.Context(), event("acme", ""))
				return slices.Contains(rc.got(), id)
			})
		}
		if phase == "before" {
			cluster.Restart(t)
		}
	}
}

func TestDeliveryResumesQuietlyWhenTheStoreComesBack(t *testing.T) {
	t.Parallel()
	const outage = 5 * time.Second
	relay := pgtest.Relay(t, pgtest.URL(t))
	var cut atomic.Bool
	rc := newReceiver(t, func(r *request) int {
		// Results are then waiting to be saved, and more is queued.
		if r.eventID == "e0050" && !cut.Swap(true) {
			relay.Cut()
		}
		return http.StatusNoContent
	})
	var log logLines
	d := running(t, database(relay.URL()).open(t), delivery.Config{Logger: log.logger(), PollInterval: 5 * time.Millisecond, Retention: time.Second})
	rc.subscribe(d.Tenant("acme"), "shop")
	ids := numbered("e", 200)
	enqueue(t, d, events("acme", ids...)...)

	await(t, "the node says that it is unhealthy", func() bool { return cut.Load() && d.Health() != nil })
	for until := time.Now().Add(outage); time.Now().Before(until); time.Sleep(50 * time.Millisecond) {
		require.Error(t, errorOf(d.Enqueue(t.Context(), event("acme", "refused"))))
	}
	relay.Restore()
	await(t, "the node is healthy", func() bool { return d.Health() == nil })
	awaitIdle(t, d)

	assert.ElementsMatch(t, ids, rc.got(), "each was sent once: the saves were retried, not the requests")
	await(t, "the end is logged", func() bool { return strings.Contains(strings.Join(log.all(), ""), "delivery has resumed") })
	assert.Contains(t, strings.Join(log.all(), ""), "delivery has stopped")
	assert.Less(t, len(log.all()), 30, log.all())
}
