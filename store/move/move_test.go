package move_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/move"
)

func ExampleRun() {
	result, err := move.Run(context.Background(), move.Request{
		From:     move.Location{URL: "sqlite:webhooks.db"},
		To:       move.Location{URL: os.Getenv("DATABASE_URL"), Schema: "webhooks"},
		Progress: func(p move.Progress) { log.Printf("%s: %d of %d", p.Stage, p.Done, p.Total) },
	})
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("moved %d events", result.Events)
}

func TestAStoreIsTheSameAfterSQLitePostgreSQLMySQLAndSQLiteAndNothingIsSentTwice(t *testing.T) {
	t.Parallel()
	a, ctx := newApplication(t), t.Context()
	stops := []move.Location{newSQLite(t), newPostgres(t), newMySQL(t), newSQLite(t)}
	expired := a.fill(stops[0])
	a.on(stops[0], func(d *delivery.Dispatcher) {
		require.Equal(t, []int{4, 1, 2, 3, 1}, counts(ctx, d.Tenant("acme")))
	})

	var marks []bookmark
	var sequence int64
	for i, to := range stops[1:] {
		from, name := stops[i], func(kind string) string { return fmt.Sprint(kind, "-", i) }
		var erased int64
		a.on(from, func(d *delivery.Dispatcher) {
			marks = append(marks, a.bookmarks(d)...)
			// This work is unfinished, and no feed has read it yet.
			a.enqueue(d, event(name("lost"), "main"))
			a.abandon(d, time.Now().Add(-time.Hour).Truncate(time.Second))
			first, second, newest := event(name("first"), "main"), event(name("second"), "main"), event("newest", "main")
			first.OrderingKey, second.OrderingKey, newest.OrderingKey = "order", "order", "order"
			a.enqueue(d, first, second, newest)
			erased = must(d.Tenant("acme").Event(ctx, "newest")).Sequence
			must(d.Tenant("acme").EraseEvents(ctx, delivery.EventSelector{IDs: []string{"newest"}}))
		})

		result := run(t, from, to)
		assert.Equal(t, int64(15+4*i+3), result.Events)
		require.NoError(t, move.Undo(ctx, from))
		require.Equal(t, a.read(from, marks), a.read(to, marks), "after move %d", i)

		a.on(to, func(d *delivery.Dispatcher) {
			acme := d.Tenant("acme")
			assert.ErrorIs(t, errorOf(d.Tenant("pruned").Feed(ctx, delivery.FeedQuery{After: expired})), delivery.ErrCursorExpired)
			repeat := event("succeeded", "main")
			repeat.ID = ""
			assert.Equal(t, delivery.Receipt{EventID: "succeeded", Duplicate: true}, must(d.Enqueue(ctx, repeat)))
			repeat.Data = "other"
			assert.ErrorIs(t, errorOf(d.Enqueue(ctx, repeat)), delivery.ErrConflict)

			third := event(name("third"), "main")
			third.OrderingKey = "order"
			a.enqueue(d, third)
			assert.Greater(t, must(acme.Event(ctx, third.ID)).Sequence, erased, "no number is used again")
			var sent []string
			for _, req := range a.deliver(d) {
				sent = append(sent, req.EventID)
				assert.NoError(t, errorOf(signing.Standard().Verify(req.Header, req.Body, signing.VerifyConfig{Secrets: []signing.Secret{secret}})))
				assert.Equal(t, "hunter2", req.Header.Get("X-Api-Key"))
				if req.OrderingKey != "" {
					assert.Greater(t, req.Sequence, sequence)
					sequence = req.Sequence
				}
			}
			assert.Equal(t, []string{name("first"), name("second"), name("third")}, slices.DeleteFunc(sent, func(id string) bool { return id == name("lost") }))
			assert.NotEqual(t, delivery.StatusInFlight, deliveryOf(ctx, acme, name("lost")).Status, "a lease that has run out is noticed")
		})
	}

	a.on(stops[3], func(d *delivery.Dispatcher) {
		acme := d.Tenant("acme")
		require.NoError(t, acme.ResumeEndpoint(ctx, "paused"))
		require.NoError(t, acme.Cancel(ctx, deliveryOf(ctx, acme, "retrying-head").ID))
		require.NoError(t, d.Tenant("suspended").Unsuspend(ctx))
		must(d.Tenant("suspended").Recover(ctx, delivery.RecoverRequest{EndpointID: "main"}))
		a.deliver(d)
	})
	times := map[[2]string]int{}
	for _, req := range a.sent.Requests() {
		times[[2]string{req.Tenant, req.EventID}]++
	}
	for _, id := range [][2]string{{"acme", "paused"}, {"acme", "blocked"}, {"suspended", "succeeded"}} {
		assert.Contains(t, times, id)
	}
	delete(times, [2]string{"acme", "replayed"})
	for id, n := range times {
		assert.Equal(t, 1, n, "requests for %q", id)
	}
}

func TestASourceOfAnEarlierReleaseIsUpgradedOnlyIfItsDestinationWillDo(t *testing.T) {
	t.Parallel()
	released := must(os.ReadFile("../internal/formats/testdata/v1.sqlite.db"))
	from, to, occupied := newSQLite(t), newSQLite(t), newSQLite(t)
	for _, at := range []move.Location{from, occupied} {
		require.NoError(t, os.WriteFile(pathOf(at), released, 0o600))
	}
	require.ErrorIs(t, errorOf(move.Run(t.Context(), move.Request{From: from, To: occupied})), move.ErrNotEmpty)
	assert.Equal(t, released, must(os.ReadFile(pathOf(from))))
	assert.Equal(t, released, must(os.ReadFile(pathOf(occupied))))

	assert.EqualValues(t, 18, run(t, from, to).Deliveries)
	var lists [2][]store.Delivery
	for i, at := range []move.Location{occupied, to} {
		with(t, at, func(s store.Store) {
			lists[i] = must(s.Deliveries(t.Context(), store.DeliveryQuery{AllTenants: true, Since: time.Unix(1_700_000_000, 0), Limit: 100}))
		})
	}
	assert.Len(t, lists[0], 18)
	assert.Equal(t, lists[0], lists[1])
}

func TestADestinationWithOtherDataIsRefusedAndLeftAlone(t *testing.T) {
	onEach(t, func(t *testing.T, to move.Location) {
		a, from := newApplication(t), newSQLite(t)
		a.fill(from)
		a.on(to, func(d *delivery.Dispatcher) { a.enqueue(d, event("theirs", "")) })
		before := a.contents(to)
		assert.ErrorIs(t, errorOf(move.Run(t.Context(), move.Request{From: from, To: to})), move.ErrNotEmpty)
		assert.Equal(t, before, a.contents(to))
	})
}

func TestAFinishedMoveCanBeRunAgainUntilItsDestinationIsUsed(t *testing.T) {
	onEach(t, func(t *testing.T, to move.Location) {
		a, from := newApplication(t), newSQLite(t)
		a.fill(from)
		a.on(to, func(d *delivery.Dispatcher) { a.deliver(d) }) // a node that has had nothing to do is no obstacle
		assert.Equal(t, run(t, from, to), run(t, from, to))

		a.on(to, func(d *delivery.Dispatcher) { a.enqueue(d, event("new", "main")) })
		before := a.contents(to)
		assert.ErrorIs(t, errorOf(move.Run(t.Context(), move.Request{From: from, To: to})), move.ErrNotEmpty)
		assert.Equal(t, before, a.contents(to))
		assert.ErrorIs(t, errorOf(connect(t.Context(), from)), store.ErrMoved)
	})
}

func TestAWrongLocationSaysWhyShowsNoPasswordAndCreatesNothing(t *testing.T) {
	t.Parallel()
	good, missing := newSQLite(t), newSQLite(t)
	newApplication(t).fill(good)
	unused := move.Location{URL: missing.URL + "2"}
	for _, c := range []struct {
		from, to move.Location
		says     string
	}{
		{missing, unused, "the source holds no Outhook store"},
		{newPostgres(t), unused, "the source holds no Outhook store"},
		{good, good, "the same database"},
		{good, move.Location{URL: unused.URL, Schema: "webhooks"}, "SQLite has no schemas"},
		{good, move.Location{URL: "oracle://user:hunter2@127.0.0.1/db"}, "must begin with"},
		{good, move.Location{URL: "postgres://user:hunter2@127.0.0.1:port/db"}, "the destination"},
		{move.Location{URL: "mysql://user:hunter2/@127.0.0.1/db"}, unused, "the source: the DSN"},
	} {
		err := errorOf(move.Run(t.Context(), move.Request{From: c.from, To: c.to}))
		require.ErrorContains(t, err, c.says)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	assert.Empty(t, must(os.ReadDir(filepath.Dir(pathOf(missing)))))
}
