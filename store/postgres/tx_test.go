package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/pgtest"
	"github.com/outhook/outhook/store/postgres"
)

// application has a store, a table of its own and a level for its transactions.
type application struct {
	*postgres.Store
	pool  *pgxpool.Pool
	level pgx.TxIsoLevel
}

func atEachLevel(t *testing.T, test func(*testing.T, application)) {
	t.Parallel()
	for _, level := range []pgx.TxIsoLevel{pgx.ReadCommitted, pgx.RepeatableRead, pgx.Serializable} {
		t.Run(string(level), func(t *testing.T) {
			address := pgtest.URL(t)
			pool, err := pgxpool.New(t.Context(), pgtest.With(t, address, "pool_max_conns=8"))
			require.NoError(t, err)
			t.Cleanup(pool.Close)
			execute(t, pool, "CREATE TABLE invoices (cents integer)")
			test(t, application{open(t, address, postgres.Config{}), pool, level})
		})
	}
}

// begin starts a transaction that has its snapshot, and has written a row.
func (a application) begin(t *testing.T) pgx.Tx {
	t.Helper()
	tx, err := a.pool.BeginTx(t.Context(), pgx.TxOptions{IsoLevel: a.level})
	require.NoError(t, err)
	t.Cleanup(func() { _ = tx.Rollback(context.Background()) }) // does nothing after Commit
	_, err = tx.Exec(t.Context(), "INSERT INTO invoices VALUES (4200)")
	require.NoError(t, err)
	return tx
}

// routingIn returns what an event of the tenant is routed by.
func routingIn(t *testing.T, s store.Appender, tenant string) (seen store.Routing) {
	t.Helper()
	req := toEveryEndpoint(store.StatusPending, store.Event{Tenant: tenant})
	_, err := s.Append(t.Context(), store.AppendRequest{Events: req.Events, Route: func(i int, r store.Routing) ([]store.Delivery, error) {
		seen = r
		return req.Route(i, r)
	}})
	assert.NoError(t, err)
	return seen
}

func erase(t *testing.T, s store.Store, tenant string, ids ...string) {
	t.Helper()
	result, err := s.EraseEvents(t.Context(), store.EraseEventsRequest{Tenant: tenant, IDs: ids, Limit: len(ids)})
	require.NoError(t, err)
	require.Equal(t, len(ids), result.Erased)
}

func TestATransactionRoutesByEveryChangeCommittedBeforeTheCall(t *testing.T) {
	atEachLevel(t, func(t *testing.T, a application) {
		key := putEndpoint(t, a, "acme", "old", nil)
		for _, c := range []struct {
			name, tenant string
			change       func()
			seen         func(store.Routing) bool
		}{
			{"a tenant's first endpoint", "new", func() { putEndpoint(t, a, "new", "main", nil) }, func(r store.Routing) bool { return len(r.Endpoints) == 1 }},
			{"another endpoint", "acme", func() { putEndpoint(t, a, "acme", "second", nil) }, func(r store.Routing) bool { return len(r.Endpoints) == 2 }},
			{"an update", "acme", func() {
				_, err := a.Update(t.Context(), store.UpdateRequest{Targets: []store.Target{{Key: key}}, Apply: func(_ time.Time, views []store.View) ([]store.Change, error) {
					e := views[0].Endpoint
					e.DisabledReason = "off"
					return []store.Change{{Endpoint: e}}, nil
				}})
				require.NoError(t, err)
			}, func(r store.Routing) bool { return r.Endpoints[0].DisabledReason == "off" }},
			{"settings", "acme", func() {
				_, err := a.Settings(t.Context(), store.SettingsRequest{Tenant: "acme", Apply: func(time.Time, store.Settings) (store.Settings, []store.TrailEntry, error) {
					return store.Settings{Suspended: true}, nil, nil
				}})
				require.NoError(t, err)
			}, func(r store.Routing) bool { return r.Settings.Suspended }},
			{"an erasure", "acme", func() {
				_, err := a.Erase(t.Context(), store.EraseRequest{Tenant: "acme", Limit: 100})
				require.NoError(t, err)
			}, func(r store.Routing) bool { return len(r.Endpoints) == 0 }},
		} {
			tx := a.begin(t)
			require.False(t, c.seen(routingIn(t, a.Tx(tx), c.tenant)), "before %s", c.name)
			c.change()
			assert.True(t, c.seen(routingIn(t, a.Tx(tx), c.tenant)), c.name)
			require.NoError(t, tx.Commit(t.Context()), c.name)
		}
		assert.Len(t, newWorker(a).step(t, store.Key{Tenant: "new", ID: "main"}), 1)
	})
}

func TestTwentyWritersReadPastTheirSnapshotsOnAPoolOfTwo(t *testing.T) {
	atEachLevel(t, func(t *testing.T, a application) {
		config := a.pool.Config()
		config.MaxConns = 2
		pool, err := pgxpool.NewWithConfig(t.Context(), config)
		require.NoError(t, err)
		defer pool.Close()
		s, err := postgres.New(t.Context(), pool, postgres.Config{})
		require.NoError(t, err)
		defer func() { require.NoError(t, s.Close()) }()

		var writers sync.WaitGroup
		for _, tenant := range numbered("tenant", 20) {
			writers.Go(func() {
				assert.NoError(t, pgx.BeginTxFunc(t.Context(), pool, pgx.TxOptions{IsoLevel: a.level}, func(tx pgx.Tx) error {
					_, err := tx.Exec(t.Context(), "INSERT INTO invoices VALUES (4200)")
					putEndpoint(t, a, tenant, "main", nil)
					assert.Len(t, routingIn(t, s.Tx(tx), tenant).Endpoints, 1)
					return err
				}))
			})
		}
		writers.Wait()
		assert.Equal(t, "20", value(t, a.pool, "SELECT count(*) FROM outhook_pending"))
	})
}

func TestATransactionNeedsNoSecondConnectionUnlessItsTenantHasChanged(t *testing.T) {
	atEachLevel(t, func(t *testing.T, a application) {
		s, r := openRecorded(t, a.pool.Config().ConnString())
		putEndpoint(t, s, "acme", "first", nil)
		putEndpoint(t, s, "acme", "second", nil)
		assert.Empty(t, r.during(func() { assert.Len(t, routingIn(t, s.Tx(a.begin(t)), "acme").Endpoints, 2) }))
	})
}

func TestAKeyWhoseEventWasErasedMeanwhileGivesANewEvent(t *testing.T) {
	atEachLevel(t, func(t *testing.T, a application) {
		enqueue(t, a, store.Event{ID: "erased", IdempotencyKey: "k"}, store.Event{ID: "also", IdempotencyKey: "refused"}, store.Event{ID: "kept"})
		tx := a.begin(t)
		erase(t, a, "", "erased", "also")

		refusal := errors.New("refused")
		_, err := a.Tx(tx).Append(t.Context(), store.AppendRequest{
			Events: []store.Event{{ID: "new", IdempotencyKey: "refused"}},
			Route:  func(int, store.Routing) ([]store.Delivery, error) { return nil, refusal },
		})
		require.ErrorIs(t, err, refusal, "it repeats nothing")
		got := enqueue(t, a.Tx(tx), store.Event{ID: "new", IdempotencyKey: "k"}, store.Event{ID: "kept"}).Events
		assert.Equal(t, store.Appended{ID: "new", Seq: got[0].Seq}, got[0])
		assert.True(t, got[1].Duplicate)
		assert.Equal(t, "new", enqueue(t, a.Tx(tx), store.Event{IdempotencyKey: "k"}).Events[0].ID, "it sees its own event")
		require.NoError(t, tx.Commit(t.Context()))
		assert.Len(t, feedOf(t, a, ""), 2)
	})
}

func TestThreeTransactionsOnOneKeyStoreItOnceAndStayUsable(t *testing.T) {
	atEachLevel(t, func(t *testing.T, a application) {
		putEndpoint(t, a, "acme", "main", nil)
		first := a.begin(t)
		enqueue(t, a.Tx(first), store.Event{Tenant: "acme", IdempotencyKey: "k"})
		var others sync.WaitGroup
		var got [2]store.Appended
		for i := range got {
			tx := a.begin(t)
			others.Go(func() {
				result, err := a.Tx(tx).Append(t.Context(), toEveryEndpoint(store.StatusPending, store.Event{Tenant: "acme", IdempotencyKey: "k"}))
				if assert.NoError(t, err) {
					got[i] = result.Events[0]
					assert.NoError(t, tx.Commit(t.Context()))
				}
			})
		}
		await(t, "both wait for the first", func() bool {
			return value(t, a.pool, "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'") == "2"
		})
		enqueue(t, a, store.Event{Tenant: "acme", IdempotencyKey: "no other key waits"})
		require.NoError(t, first.Rollback(t.Context()))
		others.Wait()

		assert.Equal(t, got[0].ID, got[1].ID)
		assert.NotEqual(t, got[0].Duplicate, got[1].Duplicate)
		assert.Equal(t, "(2,2)", value(t, a.pool, "SELECT (count(*), (SELECT count(*) FROM outhook_pending)) FROM invoices"))
	})
}

func TestAnOpenTransactionThatRepeatedAnEventDelaysNeitherItsErasureNorDelivery(t *testing.T) {
	atEachLevel(t, func(t *testing.T, a application) {
		key := putEndpoint(t, a, "acme", "main", nil)
		next := enqueue(t, a, store.Event{Tenant: "acme", ID: "repeated"}, store.Event{Tenant: "acme"}).Events[1]
		tx := a.begin(t)
		require.True(t, enqueue(t, a.Tx(tx), store.Event{Tenant: "acme", ID: "repeated"}).Events[0].Duplicate)
		enqueue(t, a.Tx(tx), store.Event{Tenant: "acme"})

		erase(t, a, "acme", "repeated")
		claimed := newWorker(a).step(t, key)
		assert.Len(t, claimed, 1)
		assert.Contains(t, claimed, next.Seq)
		assert.NoError(t, tx.Commit(t.Context()))
	})
}

func TestADeliveryThatCommitsAfterItsTenantWasErasedGetsADeletedEndpoint(t *testing.T) {
	atEachLevel(t, func(t *testing.T, a application) {
		key := putEndpoint(t, a, "acme", "main", nil)
		tx := a.begin(t)
		enqueue(t, a.Tx(tx), store.Event{Tenant: "acme"})
		_, err := a.Erase(t.Context(), store.EraseRequest{Tenant: "acme", Limit: 10})
		require.NoError(t, err)
		require.NoError(t, tx.Commit(t.Context()))

		require.Equal(t, []store.Key{key}, ready(t, a, 10).Endpoints)
		w := newWorker(a)
		await(t, "the delivery is claimed", func() bool { return len(w.step(t, key)) == 1 })
		assert.Equal(t, "true", value(t, a.pool, "SELECT deleted_at > 0 FROM outhook_endpoint"))
	})
}

func TestConcurrentAppendsNeverShareANumber(t *testing.T) {
	t.Parallel()
	address, pool := newDatabase(t)
	s := open(t, address, postgres.Config{})
	addEndpoints(t, s, 30, "acme")
	var writers sync.WaitGroup
	for i := range 4 {
		writers.Go(func() {
			var last int64
			for range 10 {
				result, err := inTransactions{s, pool, pgx.ReadCommitted}.Append(t.Context(), toEveryEndpoint(store.StatusPending, store.Event{Tenant: "acme", Type: fmt.Sprint(i)}))
				if assert.NoError(t, err) {
					assert.Greater(t, result.Events[0].Seq, last)
					last = result.Events[0].Seq
				}
			}
		})
	}
	writers.Wait()
	assert.Equal(t, "1240", value(t, pool, "SELECT count(*) FROM (SELECT seq FROM outhook_event UNION SELECT seq FROM outhook_delivery) s"))
}
