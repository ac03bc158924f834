package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
)

// checkHealthyBeside has fill queue work for a receiver that never answers, and
// once that holds the given number of workers, sends to a healthy one.
func checkHealthyBeside(t *testing.T, db database, held int, fill func(*delivery.Dispatcher, *receiver)) {
	hanging := newReceiver(t, func(*request) int {
		<-t.Context().Done()
		return http.StatusBadGateway
	})
	// With no timeout and no poll to wait for, an event goes at once or never.
	s := db.open(t)
	fill(dispatcher(t, s, delivery.Config{}), hanging)
	d := running(t, s, delivery.Config{PollInterval: never})
	await(t, "the hanging endpoints hold their workers", func() bool { return len(hanging.seen()) >= held })

	rc := newReceiver(t, nil)
	rc.subscribe(d.Tenant("healthy"), "shop")
	for _, id := range numbered("e", 20) {
		enqueue(t, d, event("healthy", id))
		rc.await(id)
	}
	assert.GreaterOrEqual(t, stats(t, d).InFlight, held, "the hanging requests still hang")
}

func TestFiftyHangingEndpointsWithDeepBacklogsDelayNoHealthyOne(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		checkHealthyBeside(t, db, 128, func(d *delivery.Dispatcher, hanging *receiver) {
			for _, tenant := range numbered("slow", 50) {
				hanging.subscribe(d.Tenant(tenant), "shop")
				enqueue(t, d, events(tenant, numbered("e", 40)...)...)
			}
		})
	})
}

func TestATenantWithFiveHundredHangingEndpointsDelaysNoOtherTenant(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		checkHealthyBeside(t, db, 192, func(d *delivery.Dispatcher, hanging *receiver) {
			for _, id := range numbered("shop", 500) {
				hanging.subscribe(d.Tenant("slow"), id)
			}
			enqueue(t, d, events("slow", "a", "b")...)
		})
	})
}

func TestEachKeySucceedsInOrderThroughRandomFailuresAndAStuckKeyDelaysNoOther(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		const perKey = 5
		keys := numbered("key", 100)
		var mu sync.Mutex
		random := rand.New(rand.NewPCG(1, 2))
		unstuck := make(chan struct{})
		rc := newReceiver(t, func(r *request) int {
			if r.eventID == "stuck/0" {
				select {
				case <-unstuck:
				case <-t.Context().Done():
				}
			}
			mu.Lock()
			defer mu.Unlock()
			if random.IntN(4) == 0 {
				return http.StatusBadGateway
			}
			return http.StatusNoContent
		})
		cfg := delivery.Config{Contract: delivery.Contract{Retry: quickRetries(100), Probe: delivery.ProbeRule{Never: true}}}
		d := running(t, db.open(t), cfg)
		running(t, db.open(t), cfg)
		rc.subscribe(d.Tenant("acme"), "shop")

		want := map[string][]string{}
		for i := range perKey {
			var batch []delivery.Event
			for _, key := range append([]string{"stuck", "delayed"}, keys...) {
				e := event("acme", fmt.Sprintf("%s/%d", key, i))
				if e.OrderingKey = key; e.ID == "delayed/0" {
					e.SendAt = farOff
				} else {
					want[key] = append(want[key], e.ID)
				}
				batch = append(batch, e)
			}
			enqueue(t, d, batch...)
		}
		await(t, "the other keys are done", func() bool { return len(rc.got()) >= perKey*len(keys) })
		assert.Equal(t, -1, slices.IndexFunc(rc.got(), func(id string) bool { return !strings.HasPrefix(id, "key") }))

		close(unstuck)
		head, err := d.Tenant("acme").Deliveries(t.Context(), delivery.DeliveryQuery{EventID: "delayed/0"})
		require.NoError(t, err)
		require.NoError(t, d.Tenant("acme").Cancel(t.Context(), head.Items[0].ID))
		awaitIdle(t, d)
		got := map[string][]string{}
		for _, id := range rc.got() {
			key, _, _ := strings.Cut(id, "/")
			got[key] = append(got[key], id)
		}
		assert.Equal(t, want, got)
		assert.Greater(t, len(rc.seen()), len(rc.got()), "some attempts failed")
	})
}

func TestFiveThousandOrderingKeysForTenEndpointsAreAllDeliveredBesideAQuietTenant(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		const keys, endpoints = 5000, 10
		var sent atomic.Int64
		var log logLines
		d := running(t, db.open(t), delivery.Config{
			Logger: log.logger(),
			Transport: delivery.TransportFunc(func(context.Context, *delivery.Request) (*delivery.Response, error) {
				sent.Add(1)
				return &delivery.Response{Status: http.StatusNoContent}, nil
			}),
		})
		for tenant, count := range map[string]int{"busy": endpoints, "quiet": 1} {
			for range count {
				require.NoError(t, errorOf(d.Tenant(tenant).CreateEndpoint(t.Context(), delivery.EndpointSpec{URL: "https://receiver.test/"})))
			}
		}
		batch := events("busy", numbered("e", keys)...)
		for i := range batch {
			batch[i].OrderingKey = batch[i].ID
		}
		enqueue(t, d, batch...)
		enqueue(t, d, event("quiet", "e"))
		await(t, "the quiet tenant is served", func() bool {
			s, err := d.Tenant("quiet").Stats(t.Context())
			return err == nil && s.Succeeded == 1
		})
		assert.Less(t, sent.Load(), int64(keys*endpoints/2), "the quiet tenant did not wait for the backlog")

		for step := range int64(endpoints) {
			await(t, "more has been sent", func() bool { return sent.Load() > (step+1)*keys })
		}
		awaitIdle(t, d)
		assert.Equal(t, delivery.Stats{Succeeded: keys*endpoints + 1}, stats(t, d))
		assert.EqualValues(t, keys*endpoints+1, sent.Load())
		assert.NotContains(t, strings.Join(log.all(), ""), "level=ERROR")
	})
}
