package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
)

var allHosts = slices.Concat(sqliteHosts, postgresHosts, mysqlHosts)

func keyed(id, idempotencyKey string) delivery.Event {
	e := event("acme", id)
	e.IdempotencyKey, e.Data = idempotencyKey, idempotencyKey
	return e
}

func TestAnEventIsSentOnlyOnceItsTransactionCommits(t *testing.T) {
	onHosts(t, allHosts, func(t *testing.T, h *host) {
		// The dispatcher is woken by each call, and finds nothing.
		const wellPastTheWakeUp = 100 * time.Millisecond
		anythingSent := func() bool { return len(h.rc.seen()) > 0 }

		tx := h.begin()
		h.place(tx, keyed("undone", "key"))
		assert.Never(t, anythingSent, wellPastTheWakeUp, time.Millisecond)
		require.NoError(t, tx.rollback())

		tx = h.begin()
		assert.Equal(t, delivery.Receipt{EventID: "kept", Queued: 1}, h.place(tx, keyed("kept", "key")))
		assert.Never(t, anythingSent, wellPastTheWakeUp, time.Millisecond)
		require.NoError(t, tx.commit())
		h.assertOnly("kept")
		assert.Equal(t, 1, h.orders())
	})
}

func TestRepeatedAndRefusedEventsLeaveTheHostsTransactionUsable(t *testing.T) {
	onHosts(t, allHosts, func(t *testing.T, h *host) {
		enqueue(t, h.d, keyed("old", "old key"))
		tx := h.begin()
		h.place(tx, keyed("first", "new key"))
		assert.Equal(t, delivery.Receipt{EventID: "old", Duplicate: true}, h.place(tx, keyed("again1", "old key")))
		assert.Equal(t, delivery.Receipt{EventID: "first", Duplicate: true}, h.place(tx, keyed("again2", "new key")))

		conflict, unaddressed, malformed := keyed("conflict", "old key"), event("acme", "unaddressed"), event("acme", "malformed")
		conflict.Data, unaddressed.EndpointID, malformed.Data = "other", "nowhere", json.RawMessage("{")
		for _, bad := range []struct {
			event delivery.Event
			says  string
		}{{conflict, delivery.ErrConflict.Error()}, {unaddressed, "nowhere"}, {malformed, "JSON"}} {
			_, err := h.d.EnqueueTx(t.Context(), tx, bad.event)
			assert.ErrorContains(t, err, bad.says)
			_, err = h.d.EnqueueBatchTx(t.Context(), tx, []delivery.Event{event("acme", "before"), bad.event, event("acme", "after")})
			assert.ErrorContains(t, err, bad.says)
		}

		receipts, err := h.d.EnqueueBatchTx(t.Context(), tx, []delivery.Event{
			keyed("batched", "batch key"), keyed("again3", "old key"), keyed("again4", "batch key"), event("acme", "before"),
		})
		require.NoError(t, err)
		assert.Equal(t, []delivery.Receipt{
			{EventID: "batched", Queued: 1}, {EventID: "old", Duplicate: true}, {EventID: "batched", Duplicate: true}, {EventID: "before", Queued: 1},
		}, receipts)
		h.place(tx, event("acme", "last"))
		require.NoError(t, tx.commit())
		h.assertOnly("old", "first", "batched", "before", "last")
		assert.Equal(t, 4, h.orders())
	})
}

func TestATransactionCarriesAnyBytesAndAnyNamesUnchanged(t *testing.T) {
	onHosts(t, allHosts, func(t *testing.T, h *host) {
		const tenant = `{a,"b"} \ 'NULL' $1 ?`
		h.rc.subscribe(h.d.Tenant(tenant), "shop")
		var everyByte []byte
		for b := range 256 {
			everyByte = append(everyByte, byte(b))
		}
		var batch []delivery.Event
		for _, body := range [][]byte{everyByte, []byte("NULL"), []byte(`\x00`)} {
			batch = append(batch, delivery.Event{
				Tenant: tenant, Type: "NULL", Body: body, ContentType: "application/octet-stream", OrderingKey: ` "ñ\`,
				OccurredAt: time.Date(1850, time.March, 1, 2, 3, 4, 5000, time.UTC),
			})
		}
		tx := h.begin()
		receipts, err := h.d.EnqueueBatchTx(t.Context(), tx, batch)
		require.NoError(t, err)
		require.NoError(t, tx.commit())

		awaitIdle(t, h.d)
		require.Len(t, h.rc.seen(), len(batch))
		for i, r := range h.rc.seen() {
			assert.Equal(t, batch[i].Body, r.body)
			stored, err := h.d.Tenant(tenant).Event(t.Context(), receipts[i].EventID)
			require.NoError(t, err)
			assert.Equal(t, []string{batch[i].Type, batch[i].OrderingKey}, []string{stored.Type, stored.OrderingKey})
			assert.WithinDuration(t, batch[i].OccurredAt, stored.OccurredAt, 0)
		}
	})
}

func TestAFeedReaderSeesEachEventOnceAmidConcurrentTransactions(t *testing.T) {
	onHosts(t, allHosts, func(t *testing.T, h *host) {
		const writers, each = 6, 15
		var want []string
		var writing sync.WaitGroup
		defer writing.Wait()
		for writer := range writers {
			ids := numbered(fmt.Sprintf("w%d-", writer), each)
			for i, id := range ids {
				if i%5 != 0 {
					want = append(want, id)
				}
			}
			writing.Go(func() {
				for i, id := range ids {
					assert.NoError(t, lateCommit(t.Context(), h, id, time.Duration(i*writer%7)*time.Millisecond, i%5 != 0))
				}
			})
		}

		var got []string
		var cursor string
		await(t, "the reader has every event", func() bool {
			var ids []string
			ids, cursor = readFeed(t, h.d.Tenant("acme"), cursor)
			got = append(got, ids...)
			return len(got) >= len(want) || t.Failed()
		})
		writing.Wait()
		assert.ElementsMatch(t, want, got)
		h.assertOnly(want...)
	})
}

// lateCommit ends its transaction a while after enqueueing, so that others overtake it.
func lateCommit(ctx context.Context, h *host, id string, delay time.Duration, commit bool) error {
	tx, err := h.start(ctx)
	if err != nil {
		return err
	}
	_, err = h.d.EnqueueTx(ctx, tx, event("acme", id))
	time.Sleep(delay)
	if err != nil || !commit {
		return errors.Join(err, tx.rollback())
	}
	return tx.commit()
}

func TestOnAServerAnOpenTransactionStallsNothingAndTheFeedFindsItLater(t *testing.T) {
	onHosts(t, slices.Concat(postgresHosts, mysqlHosts), func(t *testing.T, h *host) {
		acme := h.d.Tenant("acme")
		slow, quick := event("acme", "slow"), event("acme", "quick")
		slow.OrderingKey, quick.OrderingKey = "order", "order"
		tx := h.begin()
		h.place(tx, slow)

		enqueue(t, h.d, quick)
		other := h.begin()
		h.place(other, event("acme", "other"))
		require.NoError(t, other.commit())
		h.assertOnly("quick", "other")
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		require.NoError(t, acme.PauseEndpoint(ctx, "shop"))
		require.NoError(t, acme.ResumeEndpoint(ctx, "shop"))
		require.NoError(t, acme.Unsuspend(ctx))
		_, cursor := readFeed(t, acme, "")

		require.NoError(t, tx.commit())
		late, cursor := readFeed(t, acme, cursor)
		assert.Equal(t, []string{"slow"}, late)
		late, _ = readFeed(t, acme, cursor)
		assert.Empty(t, late)
		h.assertOnly("quick", "other", "slow")
	})
}

func TestOnAServerCallersWaitingForAnOpenTransactionsKeyDelayNobodyElse(t *testing.T) {
	onHosts(t, slices.Concat(postgresHosts[:1], mysqlHosts[:1]), func(t *testing.T, h *host) {
		// There are more waiters than the store has connections.
		const waiters = 12
		committed, undone := h.begin(), h.begin()
		h.place(committed, keyed("held", "committed"))
		h.place(undone, keyed("undone", "undone"))
		var waiting sync.WaitGroup
		t.Cleanup(waiting.Wait)
		receipts := make(chan delivery.Receipt, 2*waiters)
		for _, key := range slices.Repeat([]string{"committed", "undone"}, waiters) {
			waiting.Go(func() {
				receipt, err := h.d.Enqueue(t.Context(), keyed("retried-"+key, key))
				assert.NoError(t, err)
				receipts <- receipt
			})
		}
		await(t, "a caller is waiting", func() (blocked bool) {
			require.NoError(t, h.db.QueryRowContext(t.Context(), h.blocked).Scan(&blocked))
			return blocked
		})

		others := numbered("other", 10)
		for _, id := range others {
			enqueue(t, h.d, event("acme", id))
		}
		h.assertOnly(others...)
		impatient, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		_, err := h.d.Enqueue(impatient, keyed("impatient", "committed"))
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Empty(t, receipts, "the waiters cannot know their answer yet")

		require.NoError(t, committed.commit())
		require.NoError(t, undone.rollback())
		await(t, "the waiters have their answers", func() bool { return len(receipts) == cap(receipts) })
		counts := map[delivery.Receipt]int{}
		for range cap(receipts) {
			counts[<-receipts]++
		}
		assert.Equal(t, map[delivery.Receipt]int{
			{EventID: "held", Duplicate: true}:           waiters,
			{EventID: "retried-undone", Queued: 1}:       1,
			{EventID: "retried-undone", Duplicate: true}: waiters - 1,
		}, counts)
		h.assertOnly(append(others, "held", "retried-undone")...)
	})
}

func TestOnAServerAnEventThatCommitsAfterItsTenantIsErasedDiesUnsent(t *testing.T) {
	for name, recreate := range map[string]bool{"and stays away": false, "and comes back": true} {
		t.Run(name, func(t *testing.T) {
			onHosts(t, slices.Concat(postgresHosts[:1], mysqlHosts[:1]), func(t *testing.T, h *host) {
				acme := h.d.Tenant("acme")
				ordered := event("acme", "ordered")
				ordered.OrderingKey = "order"
				tx := h.begin()
				h.place(tx, event("acme", "plain"))
				h.place(tx, ordered)

				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				require.NoError(t, acme.Erase(ctx))
				if recreate {
					h.rc.subscribe(acme, "shop")
				}
				require.NoError(t, tx.commit())
				awaitIdle(t, h.d)
				assert.Empty(t, h.rc.got())
				assert.Equal(t, delivery.Stats{Dead: 2}, stats(t, h.d))
				for _, d := range deliveries(t, acme) {
					assert.Equal(t, "endpoint deleted", d.LastError)
				}

				require.NoError(t, acme.Erase(ctx))
				assert.Zero(t, stats(t, h.d))
				h.rc.subscribe(acme, "shop")
				enqueue(t, h.d, event("acme", "fresh"))
				h.rc.await("fresh")
			})
		})
	}
}

func TestALateCommitForADeletedEndpointBlocksNoKeyOfTheNewOneWithItsID(t *testing.T) {
	onHosts(t, allHosts, func(t *testing.T, h *host) {
		acme, late, fresh := h.d.Tenant("acme"), event("acme", "late"), event("acme", "fresh")
		late.OrderingKey, fresh.OrderingKey, late.SendAt = "order", "order", farOff
		tx := h.begin()
		h.place(tx, late)

		replaced := make(chan error, 1)
		go func() {
			errDelete := acme.DeleteEndpoint(t.Context(), "shop")
			_, errCreate := acme.CreateEndpoint(t.Context(), delivery.EndpointSpec{ID: "shop", URL: h.rc.url + "/new", Secret: secret})
			replaced <- errors.Join(errDelete, errCreate)
		}()
		if !h.oneWriter {
			await(t, "the endpoint is replaced", func() bool { return len(replaced) > 0 })
		}
		require.NoError(t, tx.commit())
		require.NoError(t, <-replaced)

		enqueue(t, h.d, fresh)
		h.rc.await("fresh")
		assert.Equal(t, []string{"fresh"}, h.rc.got())
	})
}

func TestOnSQLiteErasingATenantWaitsForAnOpenTransactionAndTakesItsEvent(t *testing.T) {
	onHosts(t, sqliteHosts, func(t *testing.T, h *host) {
		acme, later := h.d.Tenant("acme"), event("acme", "later")
		later.SendAt = farOff
		tx := h.begin()
		h.place(tx, later)

		impatient, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		require.ErrorIs(t, acme.Erase(impatient), context.DeadlineExceeded)
		erased := make(chan error, 1)
		go func() { erased <- acme.Erase(t.Context()) }()
		require.NoError(t, tx.commit())
		require.NoError(t, <-erased)

		h.assertOnly()
		assert.Zero(t, stats(t, h.d))
		assert.Equal(t, 1, h.orders())
	})
}
