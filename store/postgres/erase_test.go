package postgres_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/pgtest"
)

func TestAnEndpointWhoseQueueAnUnfinishedEraseEmptiedLosesItsTurn(t *testing.T) {
	ctx, s := t.Context(), open(t, pgtest.URL(t), freshSchema())
	enqueue(t, s, store.Event{Tenant: "acme", Type: "unrouted"})
	key := putEndpoint(t, s, "acme", "main", nil)
	enqueue(t, s, store.Event{Tenant: "acme", Type: "sent"})

	readyAfterAVisit := func() []store.Key {
		_, err := s.Update(ctx, store.UpdateRequest{
			Targets: []store.Target{{Key: key, Due: 1}},
			Apply: func(_ time.Time, views []store.View) ([]store.Change, error) {
				return []store.Change{{Endpoint: views[0].Endpoint}}, nil
			},
		})
		require.NoError(t, err)
		ready, err := s.Ready(ctx, store.ReadyQuery{Limit: 10})
		require.NoError(t, err)
		return ready.Endpoints
	}
	require.Equal(t, []store.Key{key}, readyAfterAVisit())

	erased, err := s.Erase(ctx, store.EraseRequest{Tenant: "acme", Limit: 1})
	require.NoError(t, err)
	require.True(t, erased.More)
	assert.Empty(t, readyAfterAVisit())
}
