package queue_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/store"
)

func TestAWorkersClockDoesNotMoveTheSchedule(t *testing.T) {
	for _, skew := range []time.Duration{-5 * time.Minute, 0, 5 * time.Minute} {
		v := queue.Visit{
			Now:    now,
			Rules:  &queue.Rules{Retry: retrypolicy.Policy{Window: 2 * time.Minute, BaseWait: time.Minute}, MaxInFlight: 16},
			View:   &store.View{Leases: []store.Lease{{Seq: 1, Token: 7, Until: now.Add(time.Second)}, {Seq: 2, Token: 9, Until: now.Add(time.Second)}}},
			Record: &record.Endpoint{},
		}
		claim := &queue.Claim{Delivery: store.Delivery{Seq: 1, Lease: 7, Attempts: 1}}
		local := now.Add(skew)
		v.Settle([]queue.Result{{Claim: claim, Class: retrypolicy.Transient, Started: local.Add(-3 * time.Second), Duration: time.Second}}, local, true)

		change := v.Change()
		require.Len(t, change.Deliveries, 1, "the other node's lease is live")
		assert.Equal(t, now.Add(58*time.Second), change.Deliveries[0].DueAt)
		assert.Equal(t, now.Add(-3*time.Second), change.Attempts[0].StartedAt)
	}
}
