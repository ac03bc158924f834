package sqlite_test

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/sqlite"
	"github.com/outhook/outhook/store/sqlite/migrations"
)

// version1 returns a copy of a file that the first release wrote.
func version1(t *testing.T) string {
	released, err := os.ReadFile(filepath.Join("..", "internal", "formats", "testdata", "v1.sqlite.db"))
	require.NoError(t, err)
	path := tempFile(t)
	require.NoError(t, os.WriteFile(path, released, 0o600))
	return path
}

func TestProcessesThatUpgradeTogetherCopyEachEventOnce(t *testing.T) {
	path := version1(t)
	db := appPool(t, path+"?_pragma=busy_timeout(30000)")
	events := value(t, db, "SELECT count(*) FROM outhook_events")

	var processes sync.WaitGroup
	for range 4 {
		processes.Go(func() {
			if s, err := sqlite.Open(t.Context(), path, sqlite.Config{}); assert.NoError(t, err) {
				assert.NoError(t, s.Close())
			}
		})
	}
	processes.Wait()
	assert.Equal(t, "3 3", value(t, db, "SELECT version || ' ' || oldest_version FROM outhook_store"))
	assert.Equal(t, events, value(t, db, "SELECT count(*) FROM outhook_event"))
	assert.Equal(t, "ok", value(t, db, "PRAGMA integrity_check"))
}

func TestSkipMigrationsCreatesAndUpgradesNothing(t *testing.T) {
	skip := sqlite.Config{SkipMigrations: true}
	missing := tempFile(t)
	require.ErrorContains(t, errorOf(sqlite.Open(t.Context(), missing, skip)), missing)
	assert.Empty(t, namesIn(t, filepath.Dir(missing)))

	path := version1(t)
	require.ErrorContains(t, errorOf(sqlite.Open(t.Context(), path, skip)), "at schema version 1")
	db := appPool(t, path)
	assert.Equal(t, "1", value(t, db, "SELECT version FROM outhook_store"))

	path = tempFile(t)
	for _, step := range migrations.Steps() {
		execute(t, appPool(t, path), "BEGIN;"+step+"COMMIT")
	}
	s, err := sqlite.Open(t.Context(), path, skip)
	require.NoError(t, err)
	assert.NoError(t, errorOf(s.Append(t.Context(), appendOf("e"))))
	assert.NoError(t, s.Close())
}

func TestTheDestinationOfAnUnfinishedMoveIsRefused(t *testing.T) {
	requireRefused(t, editedFile(t, "UPDATE outhook_store SET oldest_version = 1000000000"), "move that has not finished")
}

func TestMovedEventsKeepTheirPositionsAndComeBeforeNewOnes(t *testing.T) {
	ctx, path := t.Context(), tempFile(t)
	s := open(t, path)
	require.NoError(t, errorOf(s.Append(ctx, appendOf("third", "first", "second"))))
	execute(t, appPool(t, path), `UPDATE outhook_epoch SET unclocked_until = (SELECT max(created_at) FROM outhook_event);
		UPDATE outhook_event SET position = CASE CAST(id AS TEXT) WHEN 'first' THEN 2 WHEN 'second' THEN 40 ELSE 70 END`)
	appended, err := s.Append(ctx, appendOf("new"))
	require.NoError(t, err)

	for _, limit := range []int{1, 2, 3, 10} {
		var positions []int64
		var ids []string
		for result := (store.EventsResult{More: true}); result.More; {
			result, err = s.Events(ctx, store.EventQuery{Tenant: "acme", After: result.Next, Since: epoch, Limit: limit})
			require.NoError(t, err)
			for _, e := range result.Events {
				positions, ids = append(positions, e.Position), append(ids, e.ID)
			}
		}
		assert.Equal(t, []int64{2, 40, 70, appended.Events[0].Seq}, positions)
		assert.Equal(t, []string{"first", "second", "third", "new"}, ids)
	}

	require.NoError(t, errorOf(s.Prune(ctx, pruneAll(2))))
	result, err := s.Events(ctx, store.EventQuery{Tenant: "acme", Limit: 10})
	require.NoError(t, err)
	assert.Equal(t, store.Removed{Count: 2, Position: 70}, result.Removed)
}

func TestAfterARestoreEveryNumberKeepsRising(t *testing.T) {
	deliver := func(path string, ids ...string) (event, delivery, attempt int64) {
		s := open(t, path)
		putEndpoint(t, s, store.Endpoint{Tenant: shop.Tenant, ID: shop.ID})
		appended, err := s.Append(t.Context(), appendOf(ids...))
		require.NoError(t, err)
		require.NoError(t, finishDue(t, s, shop, noResponse))
		log, err := s.Attempts(t.Context(), store.AttemptQuery{Tenant: shop.Tenant, EndpointID: shop.ID, Descending: true, Limit: 1})
		require.NoError(t, err)
		require.NoError(t, s.Close())
		return appended.Events[len(ids)-1].Seq, log[0].DeliverySeq, log[0].Seq
	}
	for _, kept := range []int{0, 5} {
		path, restored := tempFile(t), tempFile(t)
		require.NoError(t, open(t, path).Close())
		if kept > 0 {
			deliver(path, numbered("kept", kept)...)
		}
		require.NoError(t, errorOf(appPool(t, path).ExecContext(t.Context(), "VACUUM INTO ?", restored)))
		lostEvent, lostDelivery, lostAttempt := deliver(path, numbered("lost", 20)...)

		event, delivery, attempt := deliver(restored, "new")
		assert.Greater(t, event, lostEvent)
		assert.Greater(t, delivery, lostDelivery)
		assert.Greater(t, attempt, lostAttempt)
		feed, err := open(t, restored).Events(t.Context(), store.EventQuery{Tenant: "acme", After: lostEvent, Limit: 10})
		require.NoError(t, err)
		assert.Len(t, feed.Events, 1)
	}
}
