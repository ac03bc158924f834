package sqlite_test

import (
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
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

func TestProcessesThatUpgradeTogetherLeaveAllThatTheFirstReleaseUses(t *testing.T) {
	path := version1(t)
	db := appPool(t, path+"?_pragma=busy_timeout(30000)")
	const indexes = `SELECT group_concat(sql, ';') FROM (SELECT sql FROM sqlite_master WHERE type = 'index' AND rootpage <= `
	released := indexes + value(t, db, "SELECT max(rootpage) FROM sqlite_master") + ` ORDER BY name)`
	before := value(t, db, released)

	var processes sync.WaitGroup
	for range 4 {
		processes.Go(func() {
			if s, err := sqlite.Open(t.Context(), path, sqlite.Config{}); assert.NoError(t, err) {
				assert.NoError(t, s.Close())
			}
		})
	}
	processes.Wait()
	assert.Equal(t, "2 1", value(t, db, "SELECT version || ' ' || oldest_version FROM outhook_store"))
	assert.Equal(t, before, value(t, db, released))
	assert.Equal(t, "ok", value(t, db, "PRAGMA integrity_check"))
	assert.Equal(t, "2", value(t, db, "SELECT count(*) FROM sqlite_sequence"))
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

	execute(t, db, "BEGIN;"+migrations.Steps()[1]+"COMMIT")
	s, err := sqlite.Open(t.Context(), path, skip)
	require.NoError(t, err)
	assert.NoError(t, errorOf(s.Append(t.Context(), appendOf("e"))))
	assert.NoError(t, s.Close())
}

func TestTheDestinationOfAnUnfinishedMoveIsRefused(t *testing.T) {
	require.Equal(t, 1000000000, sqlstore.Moving)
	requireRefused(t, editedFile(t, "UPDATE outhook_store SET oldest_version = 1000000000"), "move that has not finished")
}

func TestMovedEventsKeepTheirPositionsAndComeBeforeNewOnes(t *testing.T) {
	ctx, path := t.Context(), tempFile(t)
	s := open(t, path)
	require.NoError(t, errorOf(s.Append(ctx, appendOf("third", "first", "second"))))
	execute(t, appPool(t, path), `INSERT INTO outhook_positions VALUES (1, 'acme', 70), (2, 'acme', 2), (3, 'acme', 40);
		UPDATE outhook_store SET moved_through = 90; UPDATE sqlite_sequence SET seq = 90 WHERE name = 'outhook_events'`)
	require.NoError(t, errorOf(s.Append(ctx, appendOf("new"))))

	for _, limit := range []int{1, 2, 3, 10} {
		var positions, seqs []int64
		for result := (store.EventsResult{More: true}); result.More; {
			var err error
			result, err = s.Events(ctx, store.EventQuery{Tenant: "acme", After: result.Next, Since: epoch, Limit: limit})
			require.NoError(t, err)
			for _, e := range result.Events {
				positions, seqs = append(positions, e.Position), append(seqs, e.Seq)
			}
		}
		assert.Equal(t, []int64{2, 40, 70, 91}, positions)
		assert.Equal(t, []int64{2, 3, 1, 91}, seqs)
	}

	require.NoError(t, errorOf(s.Prune(ctx, store.PruneRequest{Limit: 2})))
	result, err := s.Events(ctx, store.EventQuery{Tenant: "acme", Limit: 10})
	require.NoError(t, err)
	assert.Equal(t, store.Removed{Count: 2, Position: 70}, result.Removed)
	assert.Equal(t, "1", value(t, appPool(t, path), "SELECT count(*) FROM outhook_positions"))
}

func TestTheManualsStepAfterARestoreKeepsEveryCounterRising(t *testing.T) {
	manual, err := os.ReadFile("operations.md")
	require.NoError(t, err)
	step := regexp.MustCompile("(?s)```sql\n(.*?)```").FindSubmatch(manual)
	require.NotNil(t, step)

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

		execute(t, appPool(t, restored), string(step[1]))
		event, delivery, attempt := deliver(restored, "new")
		assert.Greater(t, event, lostEvent)
		assert.Greater(t, delivery, lostDelivery)
		assert.Greater(t, attempt, lostAttempt)
		feed, err := open(t, restored).Events(t.Context(), store.EventQuery{Tenant: "acme", After: lostEvent, Limit: 10})
		require.NoError(t, err)
		assert.Len(t, feed.Events, 1)
	}
}
