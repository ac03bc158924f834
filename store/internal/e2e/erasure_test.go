package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
)

func TestErasingByLabelBesideDeliveryReplayAndTheFeedLeavesNoByteAndBreaksNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		const rounds, perRound = 8, 24
		rc := &receiver{t: t}
		rc.url = serve(t, func(w http.ResponseWriter, r *request) {
			rc.mu.Lock()
			rc.accepted = append(rc.accepted, r.eventID)
			rc.mu.Unlock()
			_, _ = w.Write(r.body[len(r.body)-100:]) // the response holds the marker too
		})
		s, log := db.open(t), &logLines{}
		d := dispatcher(t, s, delivery.Config{Logger: log.logger()})
		acme := d.Tenant("acme")
		rc.subscribe(acme, "shop")

		ctx, stop := context.WithCancel(t.Context())
		var others sync.WaitGroup
		t.Cleanup(others.Wait)
		others.Go(func() { assert.NoError(t, d.Run(ctx)) })
		others.Go(func() { replayDoomed(ctx, t, acme) })
		var kept, read []string
		var cursor string
		for round := range rounds {
			labels := map[string]string{"user": fmt.Sprint(personal, round)}
			batch := make([]delivery.Event, perRound)
			for i := range batch {
				e := delivery.Event{Tenant: "acme", ID: fmt.Sprint("kept", round, "-", i), Type: "order.placed", ContentType: "text/plain", Body: bytes.Repeat([]byte("<public>"), 20)}
				if i%2 == 0 {
					e.ID, e.Labels, e.Body = "doomed"+e.ID, labels, bytes.Repeat([]byte(personal), 10+i*i)
				} else {
					kept = append(kept, e.ID)
				}
				if i%4 < 2 {
					e.OrderingKey = "order"
				}
				batch[i] = e
			}
			enqueue(t, d, batch...)
			// Each round's erasure comes at a later point of its delivery.
			rc.await(batch[round*perRound/rounds].ID)
			var erasing sync.WaitGroup
			erasing.Go(func() {
				erased, err := acme.EraseEvents(ctx, delivery.EventSelector{Labels: labels})
				assert.NoError(t, err)
				assert.Equal(t, perRound/2, erased)
			})
			var ids []string
			ids, cursor = readFeed(t, acme, cursor)
			read = append(read, ids...)
			erasing.Wait()
		}
		awaitIdle(t, d)
		stop()
		others.Wait()

		assert.Equal(t, kept, among(read, kept), "a reader misses nothing that was kept")
		assert.ElementsMatch(t, kept, among(rc.got(), kept), "each was sent once")
		assert.Equal(t, delivery.Stats{Succeeded: len(kept)}, stats(t, d))
		assert.NotContains(t, strings.Join(log.all(), ""), "level=ERROR")
		require.NoError(t, s.Close())
		content := db.contents(t)
		assert.True(t, bytes.Contains(content, []byte("<public>")), "what was kept can be found")
		assert.Zero(t, bytes.Count(content, []byte(personal)))
	})
}

// replayDoomed replays the deliveries of events that may be erased at any moment.
func replayDoomed(ctx context.Context, t *testing.T, tenant *delivery.Tenant) {
	for ctx.Err() == nil {
		page, err := tenant.Deliveries(ctx, delivery.DeliveryQuery{Status: delivery.StatusSucceeded, Limit: 10})
		if i := slices.IndexFunc(page.Items, func(d delivery.Delivery) bool { return strings.HasPrefix(d.EventID, "doomed") && d.Replays == 0 }); i >= 0 {
			err = tenant.Replay(ctx, page.Items[i].ID)
		}
		if ctx.Err() == nil && !errors.Is(err, delivery.ErrNotFound) && !assert.NoError(t, err) {
			return
		}
	}
}
