package mysql_test

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store/internal/mysqltest"
	"github.com/outhook/outhook/store/mysql"
)

// application enqueues in its transactions through one store, beside another node.
type application struct {
	node
	store     *mysql.Store
	elsewhere node
	// locksGaps reports a transaction that has to look for repeats by itself, at SERIALIZABLE.
	locksGaps bool
	// begin starts a transaction, which has read a row of the application's own.
	begin func() *sql.Tx
}

func (a application) enqueueIn(tx *sql.Tx, e delivery.Event) (delivery.Receipt, error) {
	return a.EnqueueTx(bounded(a.t), a.store.Tx(tx), e)
}

// withAndWithoutASpare runs a test with a store that can get a second connection, and
// with one on a pool whose only connection is the transaction's.
func withAndWithoutASpare(t *testing.T, test func(t *testing.T, a application)) {
	for name, conns := range map[string]int{"a spare connection": 2, "none to spare": 1} {
		t.Run(name, func(t *testing.T) {
			atEachLevel(t, func(t *testing.T, url string, pool *sql.DB, level sql.IsolationLevel) {
				pool.SetMaxOpenConns(conns)
				a := newApplication(t, url, pool, level)
				a.locksGaps = conns == 1 && level == sql.LevelSerializable
				test(t, a)
			})
		})
	}
}

func newApplication(t *testing.T, url string, pool *sql.DB, level sql.IsolationLevel) application {
	s := openOn(t, pool)
	return application{node: newNode(t, s), store: s, elsewhere: newNode(t, open(t, url), "acme"), begin: func() *sql.Tx {
		tx := begin(t, pool, level)
		require.NoError(t, tx.QueryRowContext(t.Context(), "SELECT COUNT(*) FROM outhook_epoch").Scan(new(int)))
		return tx
	}}
}

func TestATransactionSeesWhatWasCommittedAfterItsSnapshot(t *testing.T) {
	withAndWithoutASpare(t, func(t *testing.T, a application) {
		ctx, acme := bounded(t), a.elsewhere.Tenant("acme")
		must(a.Enqueue(ctx, event("acme", "erased")))
		a.elsewhere.deliver()
		require.NoError(t, acme.DisableEndpoint(ctx, "shop"))
		tx := a.begin()

		require.NoError(t, acme.EnableEndpoint(ctx, "shop"))
		must(acme.CreateEndpoint(ctx, delivery.EndpointSpec{ID: "new", URL: "https://new.example"}))
		newNode(t, a.elsewhere.Store(), "newcomer")
		must(acme.EraseEvents(ctx, delivery.EventSelector{IDs: []string{"erased"}}))
		must(a.elsewhere.Enqueue(ctx, event("acme", "taken")))

		assert.Equal(t, delivery.Receipt{EventID: "routed", Queued: 2}, must(a.enqueueIn(tx, event("acme", "routed"))))
		assert.Equal(t, delivery.Receipt{EventID: "first", Queued: 1}, must(a.enqueueIn(tx, event("newcomer", "first"))))
		assert.Equal(t, delivery.Receipt{EventID: "erased", Queued: 2}, must(a.enqueueIn(tx, event("acme", "erased"))))
		assert.Equal(t, delivery.Receipt{EventID: "taken", Duplicate: true}, must(a.enqueueIn(tx, event("acme", "taken"))))
		assert.Equal(t, delivery.Receipt{EventID: "routed", Duplicate: true}, must(a.enqueueIn(tx, event("acme", "routed"))), "its own")
		assert.Equal(t, []string{"taken", "taken"}, a.elsewhere.deliver())
		require.NoError(t, tx.Commit())
		assert.ElementsMatch(t, []string{"routed", "routed", "first", "erased", "erased"}, a.elsewhere.deliver())
	})
}

func TestAnErasureOfAnEventThatAnOpenTransactionRepeatedDoesNotStopDeliveries(t *testing.T) {
	withAndWithoutASpare(t, func(t *testing.T, a application) {
		ctx := bounded(t)
		must(a.elsewhere.Enqueue(ctx, event("acme", "k2")))
		a.elsewhere.deliver()
		must(a.elsewhere.Enqueue(ctx, event("acme", "queued")))
		tx := a.begin()
		require.True(t, must(a.enqueueIn(tx, event("acme", "k2"))).Duplicate)
		changed := event("acme", "k2")
		changed.ID, changed.Type = "k4", "order.changed"
		require.ErrorIs(t, errorOf(a.enqueueIn(tx, changed)), delivery.ErrConflict)

		erased := make(chan int, 1)
		go func() {
			erased <- must(a.elsewhere.Tenant("acme").EraseEvents(ctx, delivery.EventSelector{IDs: []string{"k2"}}))
		}()
		assert.Equal(t, []string{"queued"}, a.elsewhere.deliver())
		for _, id := range []string{"k1", "k3", "k5"} {
			if a.locksGaps {
				break
			}
			must(a.elsewhere.Enqueue(ctx, event("acme", id)))
			assert.Equal(t, []string{id}, a.elsewhere.deliver())
		}
		require.NoError(t, tx.Commit())
		assert.Equal(t, 1, <-erased)
	})
}

func TestTwentyWritersOnAPoolOfTwoRouteToEveryEndpointThatTheyHaveCreated(t *testing.T) {
	atEachLevel(t, func(t *testing.T, url string, pool *sql.DB, level sql.IsolationLevel) {
		pool.SetMaxOpenConns(2)
		a := newApplication(t, url, pool, level)
		var writers sync.WaitGroup
		for i := range 20 {
			writers.Go(func() {
				tenant, tx := fmt.Sprint("tenant", i), a.begin()
				newNode(t, a.elsewhere.Store(), tenant)
				receipt, err := a.enqueueIn(tx, event(tenant, "e"))
				assert.NoError(t, err)
				assert.Equal(t, 1, receipt.Queued)
				assert.NoError(t, tx.Commit())
			})
		}
		writers.Wait()
		assert.Len(t, a.elsewhere.deliver(), 20)
	})
}

func TestWhenTheHolderOfAKeyRollsBackOneWaiterStoresItAndNoOtherKeyWaits(t *testing.T) {
	atEachLevel(t, func(t *testing.T, url string, pool *sql.DB, level sql.IsolationLevel) {
		a, ctx := newApplication(t, url, pool, level), bounded(t)
		first := a.begin()
		must(a.enqueueIn(first, event("acme", "k2")))
		type outcome struct {
			tx *sql.Tx
			delivery.Receipt
		}
		outcomes := make(chan outcome, 2)
		for range 2 {
			tx := a.begin()
			go func() { outcomes <- outcome{tx, must(a.enqueueIn(tx, event("acme", "k2")))} }()
		}
		must(a.Enqueue(ctx, event("acme", "k0")))
		a.deliver()
		require.Empty(t, outcomes)
		require.NoError(t, first.Rollback())

		for i, duplicate := range []bool{false, true} {
			next := <-outcomes
			assert.Equal(t, duplicate, next.Duplicate)
			must(a.Enqueue(ctx, event("acme", fmt.Sprint("k1", i))))
			must(a.Enqueue(ctx, event("acme", fmt.Sprint("k3", i))))
			must(a.enqueueIn(next.tx, event("acme", fmt.Sprint("own", i))))
			require.NoError(t, next.tx.Commit())
		}
		assert.ElementsMatch(t, []string{"k2", "k10", "k11", "k30", "k31", "own0", "own1"}, a.deliver())
	})
}

func TestTransactionsThatRaceForAKeyAndOftenRollBackNeverDeadlock(t *testing.T) {
	t.Parallel()
	url := mysqltest.URL(t)
	a := newApplication(t, url, applicationsPool(t, url), sql.LevelRepeatableRead)
	random := rand.New(rand.NewPCG(1, 2))
	const rounds = 15
	for round := range rounds {
		var racers sync.WaitGroup
		for racer := range 6 {
			tx, commits := a.begin(), racer == 0 || random.IntN(4) == 0
			racers.Go(func() {
				assert.NoError(t, errorOf(a.enqueueIn(tx, event("acme", fmt.Sprint(round)))))
				if commits {
					assert.NoError(t, tx.Commit())
				} else {
					assert.NoError(t, tx.Rollback())
				}
			})
		}
		racers.Wait()
	}
	assert.Len(t, a.deliver(), rounds)
}

// With no connection to spare, each transaction waits in the server for the other's key.
func TestIfTheServerEndsATransactionItsCommitFails(t *testing.T) {
	t.Parallel()
	url := mysqltest.URL(t)
	pool := applicationsPool(t, url)
	pool.SetMaxOpenConns(2)
	a := newApplication(t, url, pool, sql.LevelRepeatableRead)
	txs := []*sql.Tx{a.begin(), a.begin()}
	for i, tx := range txs {
		must(a.enqueueIn(tx, event("acme", fmt.Sprint(i))))
	}
	var failures [2]error
	var both sync.WaitGroup
	for i, tx := range txs {
		both.Go(func() {
			_, failures[i] = a.enqueueIn(tx, event("acme", fmt.Sprint(1-i)))
			assert.Equal(t, failures[i] == nil, tx.Commit() == nil, "the enqueue gave %v", failures[i])
		})
	}
	both.Wait()
	assert.NotEqual(t, failures[0] == nil, failures[1] == nil, "one of them is ended: %v", failures)
	assert.ElementsMatch(t, []string{"0", "1"}, a.deliver())
}
