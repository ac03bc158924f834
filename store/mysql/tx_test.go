package mysql_test

import (
	"context"
	"database/sql"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store/internal/mysqltest"
)

// applicationsPool has MariaDB's snapshot isolation on, as newer versions have by default.
// On Vitess it has what the manual asks for.
func applicationsPool(t *testing.T, url string) *sql.DB {
	if mysqltest.OnVitess() {
		return mysqltest.Pool(t, url, "transaction_mode='twopc'", "transaction_isolation='READ-COMMITTED'")
	}
	pool := mysqltest.Pool(t, url, "sql_safe_updates=1")
	if _, err := pool.ExecContext(t.Context(), "DO @@innodb_snapshot_isolation"); err != nil {
		return pool
	}
	return mysqltest.Pool(t, url, "innodb_snapshot_isolation=ON", "sql_safe_updates=1")
}

// atEachLevel gives test an application's pool on an empty database.
func atEachLevel(t *testing.T, test func(t *testing.T, url string, pool *sql.DB, level sql.IsolationLevel)) {
	t.Parallel()
	for _, level := range []sql.IsolationLevel{sql.LevelReadCommitted, sql.LevelRepeatableRead, sql.LevelSerializable} {
		t.Run(level.String(), func(t *testing.T) {
			url := mysqltest.URL(t)
			test(t, url, applicationsPool(t, url), level)
		})
	}
}

func TestATransactionThatIsLeftOpenStallsOnlyItsOwnKeys(t *testing.T) {
	atEachLevel(t, func(t *testing.T, url string, pool *sql.DB, level sql.IsolationLevel) {
		s, ctx := open(t, url), bounded(t)
		n := newNode(t, s, "acme", "acne")
		ordered := func(id string) delivery.Event {
			e := event("acme", id)
			e.OrderingKey = "order"
			return e
		}
		must(n.Enqueue(ctx, event("acme", "k2")))
		tx := begin(t, pool, level)
		// A repeat is what would lock the gaps of a unique index.
		assert.True(t, must(n.EnqueueTx(ctx, s.Tx(tx), event("acme", "k2"))).Duplicate)
		must(n.EnqueueTx(ctx, s.Tx(tx), ordered("k5")))

		// A server would rather scan a small table than look up a long list of keys.
		for size := 2; size <= 8; size *= 2 {
			var batch []delivery.Event
			var ids []string
			for i := range size {
				ids = append(ids, fmt.Sprint("batch", i))
				batch = append(batch, event("acne", ids[i]))
			}
			must(n.EnqueueBatch(ctx, batch))
			require.Equal(t, size, must(n.Tenant("acne").EraseEvents(ctx, delivery.EventSelector{IDs: ids})))
		}

		// These lie on both sides of the transaction's keys, in every index.
		for _, e := range []delivery.Event{event("acme", "k1"), event("acme", "k3"), ordered("k4"), ordered("k6"), event("acne", "k5")} {
			must(n.Enqueue(ctx, e))
		}
		other := begin(t, pool, level)
		must(n.EnqueueTx(ctx, s.Tx(other), event("acme", "k55")))
		require.NoError(t, other.Commit())
		assert.ElementsMatch(t, []string{"k1", "k2", "k3", "k4", "k5", "k55", "k6"}, n.deliver())
		assert.Equal(t, []string{"k2", "k1", "k3", "k4", "k6", "k55"}, n.feed("acme"))
		acme := n.Tenant("acme")
		require.NoError(t, acme.PauseEndpoint(ctx, "shop"))
		require.NoError(t, acme.ResumeEndpoint(ctx, "shop"))
		assert.Equal(t, 1, must(acme.EraseEvents(ctx, delivery.EventSelector{IDs: []string{"k4"}})))
		assert.Equal(t, 6, pruneAll(t, s))

		impatient, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
		defer cancel()
		require.ErrorIs(t, errorOf(n.Enqueue(impatient, ordered("k5"))), context.DeadlineExceeded)
		require.NoError(t, tx.Commit())
		assert.True(t, must(n.Enqueue(ctx, ordered("k5"))).Duplicate)
		assert.Equal(t, []string{"k5"}, n.deliver())
	})
}

func TestARepeatOfAKeyTakenAfterTheTransactionsSnapshotIsADuplicateAndLocksNoNeighbour(t *testing.T) {
	atEachLevel(t, func(t *testing.T, url string, pool *sql.DB, level sql.IsolationLevel) {
		s, ctx := open(t, url), bounded(t)
		n, tx := newNode(t, s, "acme"), begin(t, pool, level)
		must(n.EnqueueTx(ctx, s.Tx(tx), event("acme", "early")))
		must(n.Enqueue(ctx, event("acme", "k2")))

		repeat := event("acme", "k2")
		repeat.ID = "k4"
		receipts := must(n.EnqueueBatchTx(ctx, s.Tx(tx), []delivery.Event{repeat, event("acme", "late")}))
		assert.Equal(t, []delivery.Receipt{{EventID: "k2", Duplicate: true}, {EventID: "late", Queued: 1}}, receipts)
		for _, id := range []string{"k1", "k3", "k5"} {
			must(n.Enqueue(ctx, event("acme", id)))
		}
		require.NoError(t, tx.Commit())
		assert.ElementsMatch(t, []string{"early", "late", "k1", "k2", "k3", "k5"}, n.deliver())
	})
}
