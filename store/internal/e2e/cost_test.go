package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	driver "modernc.org/sqlite"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/pgtest"
	"github.com/outhook/outhook/store/mysql"
	"github.com/outhook/outhook/store/postgres"
	"github.com/outhook/outhook/store/sqlite"
)

// meteredSQLite returns a store and the number of pages that it has looked at.
func meteredSQLite(t *testing.T) (sqlStore, func() int) {
	db := sqlPool(t, "sqlite", string(newSQLite(t)))
	db.SetMaxOpenConns(1)
	s, err := sqlite.New(t.Context(), db, sqlite.Config{})
	require.NoError(t, err)
	return s, func() (pages int) {
		conn, err := db.Conn(t.Context())
		require.NoError(t, err)
		for _, counter := range []driver.DBStatusOp{driver.DBStatusCacheHit, driver.DBStatusCacheMiss} {
			assert.NoError(t, conn.Raw(func(c any) error {
				n, _, err := c.(driver.DBStatus).Status(counter, false)
				pages += n
				return err
			}))
		}
		require.NoError(t, conn.Close())
		return pages
	}
}

// meteredPostgres returns a store and the number of rows that it has read.
func meteredPostgres(t *testing.T) (sqlStore, func() int) {
	config, err := pgxpool.ParseConfig(pgtest.URL(t))
	require.NoError(t, err)
	config.MaxConns = 1
	pool, err := pgxpool.NewWithConfig(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(pool.Close)
	var version int
	require.NoError(t, pool.QueryRow(t.Context(), "SELECT current_setting('server_version_num')::int").Scan(&version))
	if version < 150000 {
		t.Skip("counting rows exactly needs PostgreSQL 15")
	}
	s, err := postgres.New(t.Context(), pool, postgres.Config{})
	require.NoError(t, err)
	return s, func() (rows int) {
		// Dead rows are read again and again while an older transaction is open,
		// even one of another test's database.
		var present string
		require.NoError(t, pool.QueryRow(t.Context(), "SELECT pg_snapshot_xmax(pg_current_snapshot())::text").Scan(&present))
		await(t, "older transactions have ended", func() (ended bool) {
			require.NoError(t, pool.QueryRow(t.Context(), "SELECT pg_snapshot_xmin(pg_current_snapshot()) >= $1::text::xid8", present).Scan(&ended))
			return ended
		})
		_, err := pool.Exec(t.Context(), "SELECT pg_stat_force_next_flush()")
		require.NoError(t, err)
		require.NoError(t, pool.QueryRow(t.Context(),
			"SELECT (SELECT sum(seq_tup_read) FROM pg_stat_user_tables) + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes)").Scan(&rows))
		return rows
	}
}

// onBothMetered runs test on each store. Cost returns how much its argument read.
func onBothMetered(t *testing.T, test func(t *testing.T, s sqlStore, cost func(func()) int)) {
	t.Parallel()
	for name, metered := range map[string]func(*testing.T) (sqlStore, func() int){"sqlite": meteredSQLite, "postgres": meteredPostgres, "mysql": meteredMySQL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, meter := metered(t)
			t.Cleanup(func() { assert.NoError(t, s.Close()) })
			test(t, s, func(f func()) int {
				before := meter()
				f()
				return meter() - before
			})
		})
	}
}

func TestEnqueueingAndClaimingReadNoMoreBesideALongHistory(t *testing.T) {
	onBothMetered(t, func(t *testing.T, s sqlStore, cost func(func()) int) {
		d := dispatcher(t, s, delivery.Config{Retention: delivery.KeepForever})
		newReceiver(t, nil).subscribe(d.Tenant("acme"), "shop")
		sent := 0
		deliverOne := func() {
			sent++
			e := keyed(fmt.Sprint("live", sent), fmt.Sprint("key", sent))
			e.OrderingKey = "order"
			enqueue(t, d, e)
			require.Equal(t, 1, runOnce(t, d).Succeeded)
			require.NoError(t, errorOf(d.Backlog(t.Context())))
		}
		// The first look at a row that has just gone is a cost of removing it.
		usualCost := func() int { return min(cost(deliverOne), cost(deliverOne), cost(deliverOne)) }
		countAll := func() { stats(t, d) }
		if _, ok := s.(*mysql.Store); ok {
			// MySQL 8 counts a whole table on threads of its own, which the meter does not see.
			countAll = func() { require.NoError(t, errorOf(d.Tenant("acme").Stats(t.Context()))) }
		}

		addHistory(t, s, d, 0)
		short, shortScan := usualCost(), cost(countAll)
		for batch := 1; batch < *historyRows/historyBatch; batch++ {
			addHistory(t, s, d, batch)
		}
		long, longScan := usualCost(), cost(countAll)
		t.Logf("a delivery read %d and then %d; counting the history read %d and then %d", short, long, shortScan, longScan)
		// Deeper trees cost a little. One pass over even the smallest index must show.
		assert.Less(t, long-short, (longScan-shortScan)*3/4)
	})
}

func TestAProbeOfTheNewestDeliveryReadsNoMoreOfADeeperQueue(t *testing.T) {
	onBothMetered(t, func(t *testing.T, s sqlStore, cost func(func()) int) {
		d := dispatcher(t, s, delivery.Config{})
		newReceiver(t, nil).subscribe(d.Tenant("acme"), "shop")
		costAfter := func(ids []string) int {
			enqueue(t, d, events("acme", ids...)...)
			probe := func() {
				var newest []store.Delivery
				_, err := s.Update(t.Context(), store.UpdateRequest{
					Targets: []store.Target{{Key: store.Key{Tenant: "acme", ID: "shop"}, Due: 1, Newest: true}},
					Apply: func(_ time.Time, views []store.View) ([]store.Change, error) {
						newest = views[0].Due
						return []store.Change{{Endpoint: views[0].Endpoint}}, nil
					},
				})
				require.NoError(t, err)
				require.Len(t, newest, 1)
				assert.Equal(t, ids[len(ids)-1], newest[0].EventID)
			}
			return min(cost(probe), cost(probe))
		}
		shallow, deep := costAfter(numbered("a", 1200)), costAfter(numbered("b", 4800))
		t.Logf("a probe read %d and then %d", shallow, deep)
		assert.Less(t, deep, shallow*3/2)
	})
}
