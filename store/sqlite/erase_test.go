package sqlite_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store"
)

func TestAResultThatArrivesDuringAnEraseLeavesNoAttemptBehind(t *testing.T) {
	ctx, path := t.Context(), tempFile(t)
	s := open(t, path)
	d, err := delivery.New(s, delivery.Config{Transport: delivery.TransportFunc(func(ctx context.Context, _ *delivery.Request) (*delivery.Response, error) {
		result, err := s.Erase(ctx, store.EraseRequest{Tenant: "acme", Limit: 1})
		assert.True(t, result.More)
		return &delivery.Response{Status: 200}, err
	})})
	require.NoError(t, err)
	_, err = d.Tenant("acme").CreateEndpoint(ctx, delivery.EndpointSpec{URL: "https://acme.example/", EventTypes: []string{"sent"}})
	require.NoError(t, err)
	_, err = d.EnqueueBatch(ctx, []delivery.Event{{Tenant: "acme", Type: "unrouted"}, {Tenant: "acme", Type: "sent"}})
	require.NoError(t, err)
	_, err = d.RunOnce(ctx)
	require.NoError(t, err)

	var events, attempts int
	require.NoError(t, appPool(t, path).QueryRowContext(ctx,
		"SELECT (SELECT count(*) FROM outhook_event), (SELECT count(*) FROM outhook_attempt) + (SELECT count(*) FROM outhook_outcome)").Scan(&events, &attempts))
	assert.Equal(t, 1, events)
	assert.Zero(t, attempts)
}
