package sqlite_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
)

// appendOf is events of "acme", each with a delivery for every endpoint.
func appendOf(ids ...string) store.AppendRequest {
	req := store.AppendRequest{Route: func(i int, r store.Routing) (deliveries []store.Delivery, _ error) {
		for _, e := range r.Endpoints {
			deliveries = append(deliveries, store.Delivery{ID: ids[i] + e.ID, EndpointID: e.ID, Status: store.StatusPending, DueAt: r.Now, UpdatedAt: r.Now})
		}
		return deliveries, nil
	}}
	for _, id := range ids {
		req.Events = append(req.Events, store.Event{Tenant: "acme", ID: id, Type: "order.placed", Payload: []byte(`{}`)})
	}
	return req
}

func errorOf[T any](_ T, err error) error { return err }

func TestThousandsOfCancelledCallsLeaveEachEventWholeOrAbsentAndNoLockHeld(t *testing.T) {
	for name, opener := range map[string]func(*testing.T, string) store.Store{
		"on its own pool":          func(t *testing.T, path string) store.Store { return open(t, path) },
		"on an application's pool": func(t *testing.T, path string) store.Store { return onPool(t, appPool(t, path)) },
	} {
		t.Run(name, func(t *testing.T) {
			path := tempFile(t)
			s := opener(t, path)
			for _, id := range []string{"a", "b"} {
				putEndpoint(t, s, store.Endpoint{Tenant: "acme", ID: id})
			}
			acknowledged := cancelCalls(t, s)

			require.NoError(t, errorOf(s.Append(t.Context(), appendOf("later/1", "later/2"))))
			deliveries, err := s.Deliveries(t.Context(), store.DeliveryQuery{Tenant: "acme", Limit: 100000})
			require.NoError(t, err)
			rows := map[string]int{}
			for _, d := range deliveries {
				rows[d.EventID[:len(d.EventID)-len("/1")]]++
			}
			for call, n := range rows {
				assert.Equal(t, 4, n, "call %s has two events with two deliveries each", call)
			}
			for _, call := range append(acknowledged, "later") {
				assert.Contains(t, rows, call)
			}

			// A snapshot left open would keep the log from ever being emptied.
			db := appPool(t, path+"?_pragma=busy_timeout(30000)")
			assert.Equal(t, fmt.Sprint(2*len(rows)), value(t, db, "SELECT count(*) FROM outhook_event"))
			var busy, frames int
			require.NoError(t, db.QueryRowContext(t.Context(), "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, &frames, new(int)))
			assert.Zero(t, busy)
			assert.Zero(t, frames)
		})
	}
}

// cancelCalls makes calls with deadlines of 0 to 2 ms, beside others that have
// none and must not suffer. It returns the appends that succeeded.
func cancelCalls(t *testing.T, s store.Store) (acknowledged []string) {
	var mu sync.Mutex
	calls := []func(ctx context.Context, id string) error{
		func(ctx context.Context, id string) error {
			_, err := s.Append(ctx, appendOf(id+"/1", id+"/2"))
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				acknowledged = append(acknowledged, id)
			}
			return err
		},
		func(ctx context.Context, _ string) error {
			return errorOf(s.Update(ctx, store.UpdateRequest{
				Targets: []store.Target{{Key: store.Key{Tenant: "acme", ID: "a"}, Due: 2}},
				Apply: func(now time.Time, views []store.View) ([]store.Change, error) {
					c := store.Change{Endpoint: views[0].Endpoint}
					for _, d := range views[0].Due {
						d.Status, d.UpdatedAt = store.StatusSucceeded, now
						c.Deliveries = append(c.Deliveries, d)
					}
					return []store.Change{c}, nil
				},
			}))
		},
		func(ctx context.Context, _ string) error { return errorOf(s.Ready(ctx, store.ReadyQuery{Limit: 10})) },
		func(ctx context.Context, _ string) error { return errorOf(s.Ready(ctx, store.ReadyQuery{Limit: 1})) },
		func(ctx context.Context, _ string) error {
			return errorOf(s.Events(ctx, store.EventQuery{Tenant: "acme", Limit: 5}))
		},
	}
	var callers sync.WaitGroup
	for caller := range 8 {
		callers.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(caller)))
			for i := 0; i < 400 && !t.Failed(); i++ {
				call, id := calls[random.IntN(len(calls))], fmt.Sprintf("%d-%d", caller, i)
				if i%20 == 0 {
					assert.NoError(t, call(t.Context(), id))
					continue
				}
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.Int64N(2000>>random.IntN(6)))*time.Microsecond)
				if err := call(ctx, id); !errors.Is(err, context.DeadlineExceeded) {
					assert.NoError(t, err, "a call succeeds or returns its context's error")
				}
				cancel()
			}
		})
	}
	callers.Wait()
	return acknowledged
}
