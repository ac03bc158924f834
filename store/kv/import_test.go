package kv_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/kv"
)

var lastWeek = time.Now().Add(-7 * 24 * time.Hour).Truncate(time.Microsecond)

// source has two events with one ordering key. The first is in flight, and comes second in the feed.
func source() map[string]*kv.Batch {
	event := func(id string, seq, position int64) store.FeedEvent {
		return store.FeedEvent{Event: store.Event{Seq: seq, Tenant: orders.Tenant, ID: id, Payload: []byte(id), CreatedAt: lastWeek}, Position: position}
	}
	delivery := func(id string, seq int64, status store.Status, lease int64) store.Delivery {
		return store.Delivery{
			ID: id, EndpointID: orders.ID, OrderingKey: "k", Seq: seq, Tenant: orders.Tenant, EventSeq: seq, EventID: id,
			CreatedAt: lastWeek, Status: status, DueAt: lastWeek, Lease: lease,
		}
	}
	return map[string]*kv.Batch{
		"": {
			Records:   []store.Record{{Name: "keys", Value: []byte("k1")}, {}},
			Tenants:   []store.Tenant{{ID: orders.Tenant, Settings: store.Settings{Extra: []byte("gold")}}},
			Endpoints: []store.Endpoint{{Tenant: orders.Tenant, ID: orders.ID}},
			Removed:   map[string]store.Removed{orders.Tenant: {Count: 3, Position: 30}},
			Next:      "events",
		},
		"events": {Events: []store.FeedEvent{event("first", 4, 50), event("second", 5, 40)}, Next: "rest"},
		"rest": {
			Deliveries: []store.Delivery{delivery("first", 4, store.StatusInFlight, 77), delivery("second", 5, store.StatusPending, 0)},
			Attempts:   []store.Attempt{{Seq: 2, DeliverySeq: 4, DeliveryID: "first", Tenant: orders.Tenant, EndpointID: orders.ID}},
			LastSeq:    1 << 52,
		},
	}
}

func importFrom(t *testing.T, s *kv.Store, batches map[string]*kv.Batch) error {
	return s.Import(t.Context(), func(from string) (kv.Batch, error) {
		if batches[from] == nil {
			return kv.Batch{}, errDisk
		}
		return *batches[from], nil
	})
}

func requireImported(t *testing.T, s *kv.Store) {
	t.Helper()
	ctx, want := t.Context(), source()
	feed, err := s.Events(ctx, store.EventQuery{Tenant: orders.Tenant, Since: lastWeek, Limit: 10})
	require.NoError(t, err)
	events := want["events"].Events
	require.Equal(t, store.EventsResult{Events: []store.FeedEvent{events[1], events[0]}, Next: 50, Removed: want[""].Removed[orders.Tenant]}, feed)
	deliveries, err := s.Deliveries(ctx, store.DeliveryQuery{Tenant: orders.Tenant, Since: lastWeek, Limit: 10})
	require.NoError(t, err)
	require.Equal(t, want["rest"].Deliveries, deliveries)
	attempts, err := s.Attempts(ctx, store.AttemptQuery{Tenant: orders.Tenant, DeliveryID: "first", Limit: 10})
	require.NoError(t, err)
	require.Equal(t, want["rest"].Attempts, attempts)
	records, err := s.Records(ctx, store.RecordQuery{Limit: 10})
	require.NoError(t, err)
	require.Equal(t, want[""].Records[:1], records)
	tenants, err := s.Tenants(ctx, store.TenantQuery{Limit: 10})
	require.NoError(t, err)
	require.Equal(t, want[""].Tenants, tenants)

	var view store.View
	_, err = s.Update(ctx, store.UpdateRequest{Targets: []store.Target{{Key: orders, Due: 10}}, Apply: func(_ time.Time, views []store.View) ([]store.Change, error) {
		view = views[0]
		return []store.Change{{Endpoint: view.Endpoint}}, nil
	}})
	require.NoError(t, err)
	require.Equal(t, []store.Lease{{Seq: 4, OrderingKey: "k", Token: 77, Until: lastWeek}}, view.Leases)
	require.Empty(t, view.Due)

	require.NoError(t, enqueue(t, s, store.Event{Tenant: orders.Tenant, ID: "new"}))
	feed, err = s.Events(ctx, store.EventQuery{Tenant: orders.Tenant, After: 50, Limit: 10})
	require.NoError(t, err)
	require.Greater(t, feed.Events[0].Seq, want["rest"].LastSeq)
}

func TestAnImportThatFailsAtAnyPointGoesOnWhereItStopped(t *testing.T) {
	for failAt := 1; ; failAt++ {
		db := &strictDB{failAt: failAt}
		err := importFrom(t, kv.New(db), source())
		if db.calls < failAt {
			require.NoError(t, err)
			return
		}
		require.ErrorIs(t, err, errDisk)

		db.failAt, db.rerun = 0, true
		s := kv.New(db)
		require.NoError(t, importFrom(t, s, source()))
		requireImported(t, s)
	}
}

func TestAStoreIsClosedUntilItsImportHasFinished(t *testing.T) {
	s, batches := kv.New(&strictDB{}), source()
	delete(batches, "rest")
	require.ErrorIs(t, importFrom(t, s, batches), errDisk)

	require.ErrorContains(t, errorOf(s.Ready(t.Context(), store.ReadyQuery{Limit: 1})), "an import has not finished")
	require.ErrorContains(t, s.Ping(t.Context()), "an import has not finished")

	require.NoError(t, importFrom(t, s, source()))
	require.NoError(t, importFrom(t, s, nil), "a finished import reads nothing")
	requireImported(t, s)
}

func TestAStoreThatHasDataTakesNoImport(t *testing.T) {
	s, db := lived(t)
	before := db.dump()
	require.ErrorContains(t, importFrom(t, s, source()), "not empty")
	assert.Equal(t, before, db.dump())
}

func TestABatchThatDoesNotFitIsRefusedAndCanBeMended(t *testing.T) {
	for want, spoil := range map[string]func(events, rest *kv.Batch){
		"lacks its Seq or its Position":   func(events, _ *kv.Batch) { events.Events[1].Position = 0 },
		"idempotency key of another":      func(events, _ *kv.Batch) { events.Events[1].ID = "first" },
		"where the batch began":           func(events, _ *kv.Batch) { events.Next = "events" },
		`"second" lacks a Seq of its own`: func(_, rest *kv.Batch) { rest.Deliveries[1].Seq = 4 },
		"unknown status":                  func(_, rest *kv.Batch) { rest.Deliveries[1].Status = "lost" },
		"before its endpoint":             func(_, rest *kv.Batch) { rest.Deliveries[1].EndpointID = "other" },
		"before its event":                func(_, rest *kv.Batch) { rest.Deliveries[1].EventSeq = 6 },
		"before its delivery":             func(_, rest *kv.Batch) { rest.Attempts[0].DeliverySeq = 6 },
		`"first" lacks a Seq of its own`:  func(_, rest *kv.Batch) { rest.Attempts[0].Seq = 0 },
	} {
		s, batches := kv.New(&strictDB{}), source()
		spoil(batches["events"], batches["rest"])
		require.ErrorContains(t, importFrom(t, s, batches), want)
		require.NoError(t, importFrom(t, s, source()))
		requireImported(t, s)
	}
}
