package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
)

// timesOf returns every time that a tenant's records hold, in Unix microseconds.
func timesOf(ctx context.Context, tenant *delivery.Tenant) ([]int64, error) {
	feed, errFeed := tenant.Feed(ctx, delivery.FeedQuery{})
	queue, errQueue := tenant.Deliveries(ctx, delivery.DeliveryQuery{})
	log, errLog := tenant.Attempts(ctx, delivery.AttemptQuery{EndpointID: "shop"})
	endpoint, errEndpoint := tenant.Endpoint(ctx, "shop")
	times := []int64{endpoint.CreatedAt.UnixMicro(), endpoint.FailingSince.UnixMicro(), endpoint.HeldUntil.UnixMicro()}
	for _, e := range feed.Items {
		times = append(times, e.OccurredAt.UnixMicro(), e.EnqueuedAt.UnixMicro())
	}
	for _, d := range queue.Items {
		times = append(times, d.CreatedAt.UnixMicro(), d.UpdatedAt.UnixMicro(), d.NextRetryAt.UnixMicro())
	}
	for _, a := range log.Items {
		times = append(times, a.StartedAt.UnixMicro())
	}
	return times, errors.Join(errFeed, errQueue, errLog, errEndpoint)
}

func TestProcessesInOtherTimeZonesReadTheSameInstants(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		s := db.open(t)
		d := dispatcher(t, s, delivery.Config{})
		newReceiver(t, func(*request) int { return http.StatusBadGateway }).subscribe(d.Tenant("acme"), "shop")
		zone := time.FixedZone("", -(9*3600 + 1800))
		failing, later := event("acme", "failing"), event("acme", "later")
		failing.OccurredAt = time.Date(1969, time.July, 20, 20, 17, 40, 123456000, zone)
		later.SendAt = time.Date(2999, time.October, 27, 2, 30, 0, 1000, zone)
		enqueue(t, d, failing, later)
		require.Equal(t, 1, runOnce(t, d).Attempts)
		want, err := timesOf(t.Context(), d.Tenant("acme"))
		require.NoError(t, err)
		require.Subset(t, want, []int64{failing.OccurredAt.UnixMicro(), later.SendAt.UnixMicro()})
		require.NoError(t, s.Close())

		for _, zone := range zones {
			out, err := nodeCommand(t, nodeSpec{Database: db, Workload: shortLeases(0), PrintTimes: "acme"}, zone).Output()
			require.NoError(t, err)
			var got []int64
			require.NoError(t, json.Unmarshal(out, &got))
			assert.Equal(t, want, got, zone)
		}
	})
}

// skewedNode runs f with a node whose clock starts at the given year.
func skewedNode(t *testing.T, db database, year int, send delivery.TransportFunc, f func(*testing.T, *delivery.Dispatcher)) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(year, time.January, 1, 0, 0, 0, 0, time.UTC)))
		f(t, dispatcher(t, db.open(t), delivery.Config{Transport: send}))
	})
}

func TestOnAServerANodeYearsAheadTakesNoLiveLeaseAndNothingEarly(t *testing.T) {
	onServers(t, func(t *testing.T, db database) {
		release := make(chan struct{})
		defer close(release)
		rc := newReceiver(t, func(*request) int {
			<-release
			return http.StatusNoContent
		})
		// With its one worker taken, this node leaves the rest to the other.
		d := running(t, db.open(t), delivery.Config{Workers: 1})
		rc.subscribe(d.Tenant("acme"), "shop")
		enqueue(t, d, event("acme", "leased"))
		await(t, "the lease is taken", func() bool { return len(rc.seen()) == 1 })
		tomorrow := event("acme", "tomorrow")
		tomorrow.SendAt = time.Now().Add(24 * time.Hour)
		enqueue(t, d, tomorrow)

		var sent []string
		skewedNode(t, db, 2200, func(_ context.Context, req *delivery.Request) (*delivery.Response, error) {
			sent = append(sent, req.EventID)
			return &delivery.Response{Status: http.StatusBadGateway}, nil
		}, func(t *testing.T, ahead *delivery.Dispatcher) {
			enqueue(t, ahead, event("acme", "due"))
			result := runOnce(t, ahead)
			assert.Equal(t, 1, result.Attempts)
			assert.Zero(t, result.Pruned)
		})

		assert.Equal(t, []string{"due"}, sent)
		all := deliveries(t, d.Tenant("acme"))
		require.Len(t, all, 3)
		assert.Equal(t, delivery.StatusInFlight, all[0].Status)
		assert.Equal(t, 1, all[0].Attempts)
		assert.WithinDuration(t, time.Now(), all[2].CreatedAt, time.Hour)
		assert.WithinDuration(t, time.Now(), all[2].NextRetryAt, time.Hour)
	})
}

func TestOnAServerANodeYearsBehindKeepsItsLease(t *testing.T) {
	onServers(t, func(t *testing.T, db database) {
		rc := newReceiver(t, nil)
		d := dispatcher(t, db.open(t), delivery.Config{})
		rc.subscribe(d.Tenant("acme"), "shop")
		enqueue(t, d, event("acme", "leased"))

		// The rival looks for work, on the real clock, during the request.
		sending, looked := make(chan struct{}), make(chan error)
		go func() {
			select {
			case <-sending:
				_, err := d.RunOnce(t.Context())
				looked <- err
			case <-t.Context().Done():
			}
		}()
		skewedNode(t, db, 2000, func(context.Context, *delivery.Request) (*delivery.Response, error) {
			close(sending)
			return &delivery.Response{Status: http.StatusNoContent}, <-looked
		}, func(t *testing.T, behind *delivery.Dispatcher) {
			assert.Equal(t, 1, runOnce(t, behind).Succeeded)
		})

		assert.Empty(t, rc.seen())
		log, err := d.Tenant("acme").Attempts(t.Context(), delivery.AttemptQuery{EndpointID: "shop"})
		require.NoError(t, err)
		require.Len(t, log.Items, 1)
		assert.WithinDuration(t, time.Now(), log.Items[0].StartedAt, time.Hour)
	})
}
