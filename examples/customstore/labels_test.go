package main

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/deliverytest"
	"github.com/outhook/outhook/examples/customstore/boltstore"
)

func TestTheStoreRoutesFindsAndErasesByLabel(t *testing.T) {
	s, err := boltstore.Open(filepath.Join(t.TempDir(), "webhooks.bolt"))
	require.NoError(t, err)
	defer func() { require.NoError(t, s.Close()) }()
	var sent deliverytest.Recorder
	d, err := delivery.New(s, delivery.Config{Transport: &sent})
	require.NoError(t, err)
	for _, tenant := range []string{"acme", "globex"} {
		_, err = d.Tenant(tenant).CreateEndpoint(t.Context(), delivery.EndpointSpec{URL: "https://example.com/", Filter: map[string][]string{"project": {"eu-*"}}})
		require.NoError(t, err)
	}
	_, err = d.EnqueueBatch(t.Context(), []delivery.Event{
		{Tenant: "acme", ID: "eu", Type: "order.paid", Labels: map[string]string{"project": "eu-1", "order": "1001"}},
		{Tenant: "acme", ID: "us", Type: "order.paid", Labels: map[string]string{"project": "us-1", "order": "1002"}},
		{Tenant: "acme", ID: "bare", Type: "order.paid"},
		{Tenant: "globex", ID: "foreign", Type: "order.paid", Labels: map[string]string{"order": "1002"}},
	})
	require.NoError(t, err)

	require.NoError(t, deliverytest.WaitIdle(t.Context(), d))
	require.Len(t, sent.Requests(), 1)
	assert.Equal(t, "eu", sent.Requests()[0].EventID)

	order := map[string]string{"order": "1002"}
	found, err := d.Tenant("acme").FindEvents(t.Context(), delivery.EventQuery{Labels: order})
	require.NoError(t, err)
	require.Len(t, found.Items, 1)
	assert.Equal(t, "us", found.Items[0].ID)
	found, err = d.FindEvents(t.Context(), delivery.EventQuery{Labels: order})
	require.NoError(t, err)
	assert.Len(t, found.Items, 2)

	erased, err := d.Tenant("acme").EraseEvents(t.Context(), delivery.EventSelector{Labels: order})
	require.NoError(t, err)
	assert.Equal(t, 1, erased)
	found, err = d.FindEvents(t.Context(), delivery.EventQuery{Labels: order})
	require.NoError(t, err)
	require.Len(t, found.Items, 1)
	assert.Equal(t, "foreign", found.Items[0].ID)
}
