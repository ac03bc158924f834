package sqlite_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	driver "modernc.org/sqlite"

	"github.com/outhook/outhook/store"
)

func putEndpoint(t testing.TB, s store.Store, e store.Endpoint) {
	t.Helper()
	require.NoError(t, s.PutEndpoint(t.Context(), store.PutEndpointRequest{Key: e.Key(), Build: func(store.Slot) (store.Endpoint, []store.TrailEntry, error) { return e, nil, nil }}))
}

// finishDue makes an endpoint's due deliveries succeed, each with an attempt.
func finishDue(t testing.TB, s store.Store, key store.Key, response func(d store.Delivery) []byte) error {
	return errorOf(s.Update(t.Context(), store.UpdateRequest{
		Targets: []store.Target{{Key: key, Due: 100000}},
		Apply: func(now time.Time, views []store.View) ([]store.Change, error) {
			c := store.Change{Endpoint: views[0].Endpoint}
			c.Endpoint.NotBefore = now
			for _, d := range views[0].Due {
				d.Status, d.UpdatedAt = store.StatusSucceeded, now
				c.Deliveries = append(c.Deliveries, d)
				c.Attempts = append(c.Attempts, store.Attempt{DeliverySeq: d.Seq, StartedAt: now, Response: response(d)})
			}
			return []store.Change{c}, nil
		},
	}))
}

// claim puts up to n of an endpoint's due deliveries in flight for an hour.
func claim(key store.Key, n int) store.UpdateRequest {
	return store.UpdateRequest{
		Targets: []store.Target{{Key: key, Due: n, Brief: true}},
		Apply: func(now time.Time, views []store.View) ([]store.Change, error) {
			c := store.Change{Endpoint: views[0].Endpoint}
			for _, d := range views[0].Due {
				d.Status, d.DueAt, d.Lease = store.StatusInFlight, now.Add(time.Hour), 1
				c.Deliveries = append(c.Deliveries, d)
			}
			return []store.Change{c}, nil
		},
	}
}

func pruneAll(limit int) store.PruneRequest {
	return store.PruneRequest{AllTenants: true, Limit: limit, Expired: func(time.Time, store.Candidate) bool { return true }}
}

func noResponse(store.Delivery) []byte { return nil }

func numbered(prefix string, n int) []string {
	ids := make([]string, n)
	for i := range ids {
		ids[i] = fmt.Sprint(prefix, i)
	}
	return ids
}

// metered returns a store, and a function that says how many pages a call reads.
func metered(t *testing.T, path string) (s store.Store, cost func(func()) int) {
	db := appPool(t, path)
	db.SetMaxOpenConns(1)
	pages := func() (pages int) {
		conn, err := db.Conn(t.Context())
		require.NoError(t, err)
		for _, counter := range []driver.DBStatusOp{driver.DBStatusCacheHit, driver.DBStatusCacheMiss} {
			require.NoError(t, conn.Raw(func(c any) error {
				n, _, err := c.(driver.DBStatus).Status(counter, false)
				pages += n
				return err
			}))
		}
		require.NoError(t, conn.Close())
		return pages
	}
	return onPool(t, db), func(f func()) int {
		before := pages()
		f()
		return pages() - before
	}
}
