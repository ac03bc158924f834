package boltstore_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/examples/customstore/boltstore"
	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/storetest"
)

func open(t *testing.T, path string) *boltstore.Store {
	t.Helper()
	s, err := boltstore.Open(path)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func TestTheStoreKeepsTheContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) store.Store { return open(t, filepath.Join(t.TempDir(), "webhooks.bolt")) })
}

func TestTheQueueAndItsNumberingSurviveReopening(t *testing.T) {
	path, key := filepath.Join(t.TempDir(), "webhooks.bolt"), store.Key{Tenant: "acme", ID: "ep"}
	add := func(s *boltstore.Store, id string) store.Appended {
		res, err := s.Append(t.Context(), store.AppendRequest{
			Events: []store.Event{{Tenant: key.Tenant, ID: id, Type: "invoice.paid"}},
			Route: func(_ int, r store.Routing) ([]store.Delivery, error) {
				return []store.Delivery{{ID: "for " + id, EndpointID: key.ID, Status: store.StatusPending, DueAt: r.Now}}, nil
			},
		})
		require.NoError(t, err)
		return res.Events[0]
	}
	s := open(t, path)
	require.NoError(t, s.PutEndpoint(t.Context(), store.PutEndpointRequest{Key: key, Build: func(store.Slot) (store.Endpoint, []store.TrailEntry, error) {
		return store.Endpoint{Tenant: key.Tenant, ID: key.ID}, nil, nil
	}}))
	first := add(s, "first")
	require.NoError(t, s.Close())

	s = open(t, path)
	ready, err := s.Ready(t.Context(), store.ReadyQuery{Limit: 10})
	require.NoError(t, err)
	require.Equal(t, []store.Key{key}, ready.Endpoints)
	require.Equal(t, store.Appended{ID: "first", Seq: first.Seq, Duplicate: true}, add(s, "first"))
	require.Greater(t, add(s, "second").Seq, first.Seq)
}
