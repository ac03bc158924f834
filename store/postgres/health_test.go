package postgres_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/pgtest"
	"github.com/outhook/outhook/store/postgres"
)

const shortPatience = 500 * time.Millisecond

// fillPool makes a store open n connections.
func fillPool(t *testing.T, s store.Store, n int) {
	var calls, arrived sync.WaitGroup
	arrived.Add(n)
	for range n {
		calls.Go(func() {
			_, err := s.Update(t.Context(), store.UpdateRequest{Apply: func(time.Time, []store.View) ([]store.Change, error) {
				arrived.Done()
				arrived.Wait()
				return nil, nil
			}})
			assert.NoError(t, err)
		})
	}
	calls.Wait()
}

func TestCallsWithNoDeadlineGetPastConnectionsThatWentSilent(t *testing.T) {
	t.Parallel()
	for name, pinged := range map[string]bool{"in use": false, "pinged by the pool": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			relay := pgtest.Relay(t, pgtest.URL(t))
			config, err := pgxpool.ParseConfig(relay.URL())
			require.NoError(t, err)
			config.MaxConns, config.ShouldPing = 5, func(context.Context, pgxpool.ShouldPingParams) bool { return pinged }
			s := onPool(t, config)
			t.Cleanup(relay.Cut) // or the pool waits for its silent connections
			s.SetPatience(shortPatience)
			var wakes atomic.Int64
			var watch sync.WaitGroup
			watch.Go(func() { s.Watch(t.Context(), func([]store.Key) { wakes.Add(1) }) })
			t.Cleanup(watch.Wait)
			await(t, "it listens", func() bool { return wakes.Load() > 0 })
			fillPool(t, s, 5)

			relay.Silence()
			before, failures := wakes.Load(), 0
			for ; s.Ping(t.Context()) != nil; failures++ {
				require.Less(t, failures, 2, "one silent connection tells about the others")
			}
			await(t, "it listens again", func() bool { return wakes.Load() > before })
		})
	}
}

func TestACallThatWaitsForALockIsNotTakenForASilentOne(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"direct", "pooled"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			address, pool := newDatabase(t)
			if name == "pooled" {
				address = pgtest.Bouncer(t, address)
			}
			s := open(t, address, postgres.Config{})
			s.SetPatience(shortPatience)
			key := putEndpoint(t, s, "acme", "main", nil)
			application, err := pool.Begin(t.Context())
			require.NoError(t, err)
			_, err = application.Exec(t.Context(), "SELECT FROM outhook_turn FOR UPDATE")
			require.NoError(t, err)

			done := make(chan error, 1)
			go func() {
				_, err := s.Update(t.Context(), store.UpdateRequest{Targets: []store.Target{{Key: key}}, Apply: newWorker(s).advance})
				done <- err
			}()
			await(t, "it has waited for several times its patience", func() bool {
				return len(done) > 0 || value(t, pool, `SELECT count(*) FROM pg_stat_activity
					WHERE datname = current_database() AND wait_event_type = 'Lock' AND query_start < now() - interval '2s'`) == "1"
			})
			require.NoError(t, application.Commit(t.Context()), "the application's transaction is never ended")
			assert.NoError(t, <-done)
		})
	}
}

func TestANodeThatGoesSilentInMidWriteHoldsOnlyItsEndpointAndNotForLong(t *testing.T) {
	t.Parallel()
	address, pool := newDatabase(t)
	relay := pgtest.Relay(t, address)
	a, b := open(t, relay.URL(), postgres.Config{}), open(t, address, postgres.Config{})
	b.SetPatience(shortPatience)
	held, other := putEndpoint(t, b, "acme", "held", nil), putEndpoint(t, b, "globex", "other", nil)
	enqueue(t, b, store.Event{Tenant: "acme"}, store.Event{Tenant: "globex"})

	var silent sync.WaitGroup
	defer silent.Wait()
	defer relay.Cut()
	silent.Go(func() {
		_, err := a.Update(t.Context(), store.UpdateRequest{Targets: []store.Target{{Key: held, Due: 1}}, Apply: func(now time.Time, views []store.View) ([]store.Change, error) {
			changes, err := newWorker(a).advance(now, views)
			changes[0].Endpoint.Extra = make([]byte, 1<<20)
			relay.SilenceAfter(1 << 19) // after the first statement, and within the second
			return changes, err
		}})
		assert.Error(t, err)
	})
	// The session is not idle, so the server's own timeout does not run.
	await(t, "the server waits for the rest", func() bool {
		return value(t, pool, `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()
			AND state = 'active' AND wait_event = 'ClientRead' AND query LIKE 'UPDATE%'`) == "1"
	})

	claimed := newWorker(b).step(t, held, other)
	require.Len(t, claimed, 1)
	for _, e := range claimed {
		assert.Equal(t, "globex", e.Tenant)
	}
	await(t, "the endpoint is free", func() bool { return len(newWorker(b).step(t, held)) == 1 })
}
