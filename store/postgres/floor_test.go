package postgres_test

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/pgtest"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// The server is the test's own, since a writing transaction in any database holds the floor.
func TestTheFloorUnderTheMarks(t *testing.T) {
	t.Parallel()
	address := pgtest.StartCluster(t, "fsync=off", "autovacuum=off").URL()
	pool, err := pgxpool.New(t.Context(), address)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	s, r := openRecorded(t, address)
	key, w := putEndpoint(t, s, "acme", "main", nil), newWorker(s)
	raise := func() {
		for range 3 {
			require.NoError(t, s.RaiseFloor(t.Context()))
		}
	}
	send := func(n int) {
		for range n {
			enqueue(t, s, store.Event{Tenant: "acme"})
			require.Len(t, w.step(t, key), 1)
			w.step(t, key)
		}
		raise()
	}

	t.Run("stays below a mark that is not taken", func(t *testing.T) {
		enqueue(t, s, store.Event{Tenant: "acme"})
		raise()
		assert.Equal(t, []store.Key{key}, ready(t, s, 10).Endpoints)
		assert.Len(t, w.step(t, key), 1)
	})
	t.Run("stays below a mark that is not committed", func(t *testing.T) {
		require.NoError(t, pgx.BeginFunc(t.Context(), pool, func(tx pgx.Tx) error {
			enqueue(t, s.Tx(tx), store.Event{Tenant: "acme"})
			send(2)
			return nil
		}))
		raise()
		assert.Len(t, w.step(t, key), 1)
	})
	t.Run("gives way to a copied mark", func(t *testing.T) {
		send(1)
		require.NoError(t, s.Driver().Write(t.Context(), func(tx sqlstore.Tx) error {
			sqlstore.ImportEvents(tx, []store.FeedEvent{{Event: store.Event{Seq: 1, Tenant: "acme", ID: "old"}}})
			return sqlstore.ImportDeliveries(tx, []store.Delivery{{Seq: 1, EventSeq: 1, ID: "old", Tenant: "acme", EndpointID: "main", Status: store.StatusPending}})
		}))
		raise()
		assert.Len(t, w.step(t, key), 1)
	})
	t.Run("rises after a dump from a server with more transactions", func(t *testing.T) {
		execute(t, pool, "UPDATE outhook_floor SET sample_xid = '999999999'")
		send(1)
		assert.Equal(t, "true", value(t, pool, "SELECT lowest > (SELECT max(seq) FROM outhook_delivery) FROM outhook_floor"))
	})
	t.Run("keeps a visit cheap under an old snapshot", func(t *testing.T) {
		old, err := pool.BeginTx(t.Context(), pgx.TxOptions{IsoLevel: pgx.RepeatableRead})
		require.NoError(t, err)
		defer func() { require.NoError(t, old.Rollback(t.Context())) }()
		_, err = old.Exec(t.Context(), "SELECT FROM outhook_store")
		require.NoError(t, err)
		cost := func(events int) int {
			send(events)
			return buffers(t, pool, r.during(func() { w.step(t, key) }))
		}
		early := cost(1)
		assert.Less(t, cost(500), 2*early)
	})
}
