package formats_test

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/pgtest"
	"github.com/outhook/outhook/store/mysql"
	"github.com/outhook/outhook/store/postgres"
	"github.com/outhook/outhook/store/sqlite/migrations"
)

var kinds = []string{"sqlite", "postgres", "mysql"}

func TestNodesThatUpgradeTogetherLeaveTheTablesOfANewStoreAndEachRecordOnce(t *testing.T) {
	onEach(t, oldFiles, func(t *testing.T, name string) {
		db, alone := restore(t, name), restore(t, name)
		var nodes sync.WaitGroup
		for range 4 {
			nodes.Go(func() {
				if s, err := db.open(t.Context(), false, quiet); assert.NoError(t, err) {
					assert.NoError(t, s.Close())
				}
			})
		}
		nodes.Wait()

		fresh := newDatabase(t, db.kind())
		fresh.mustOpen(t)
		assert.Equal(t, fresh.tables(t), db.tables(t))
		got := contentsOf(t, db.mustOpen(t))
		assert.Equal(t, contentsOf(t, alone.mustOpen(t)), got)
		assert.Positive(t, got.Removed.Count)
		keys := must(db.mustOpen(t).Record(t.Context(), store.RecordRequest{Name: "keys"}))
		assert.Regexp(t, `^{"key_ids":\["[^"]+"\]}$`, string(keys.Value))
	})
}

func TestAnUpgradeIsLoggedAndLaterOpeningsAreNot(t *testing.T) {
	t.Parallel()
	db := restore(t, "v2.sqlite.db")
	opening := func() string {
		var log bytes.Buffer
		require.NoError(t, must(db.open(t.Context(), false, slog.New(slog.NewTextHandler(&log, nil)))).Close())
		return log.String()
	}
	assert.Regexp(t, `(?s)upgrading the store.*copying=tenants done=0 total=[1-9].*upgraded the store`, opening())
	assert.Empty(t, opening())
}

func TestOldEventsAreFoundByTimeAndNewOnesFollowThem(t *testing.T) {
	onEach(t, version2Files, func(t *testing.T, name string) {
		ctx, s := t.Context(), restore(t, name).mustOpen(t)
		was := contentsOf(t, s)
		since := was.Events[0].CreatedAt
		assert.Len(t, must(s.Events(ctx, store.EventQuery{Tenant: "acme", Since: since, Limit: 100})).Events, len(was.Events))
		assert.Len(t, must(s.Deliveries(ctx, store.DeliveryQuery{AllTenants: true, Since: since, Limit: 100})), len(was.Deliveries))
		assert.Empty(t, must(s.Usage(ctx, store.UsageQuery{AllTenants: true, Limit: 100})))

		end := must(s.Events(ctx, store.EventQuery{Tenant: "acme", Limit: 100})).Next
		must(s.Append(ctx, store.AppendRequest{
			Events: []store.Event{{Tenant: "acme", ID: "new", Type: "invoice.paid"}},
			Route:  func(int, store.Routing) ([]store.Delivery, error) { return nil, nil },
		}))
		assert.Len(t, must(s.Events(ctx, store.EventQuery{Tenant: "acme", After: end, Limit: 100})).Events, 1)
	})
}

func TestAFileThatAnEarlierMoveFilledKeepsItsPositions(t *testing.T) {
	t.Parallel()
	db := restore(t, "v2.sqlite.db")
	db.exec(t, `INSERT INTO outhook_positions SELECT seq, tenant, 90 - seq FROM outhook_events`, `UPDATE outhook_store SET moved_through = 90`)
	feed := must(db.mustOpen(t).Events(t.Context(), store.EventQuery{Tenant: "acme", Limit: 100})).Events
	require.Greater(t, len(feed), 1)
	for _, e := range feed {
		assert.Equal(t, 90-e.Seq, e.Position)
	}
	assert.Greater(t, feed[0].Seq, feed[1].Seq)
}

func TestADeliveryThatOutlivedItsEndpointGetsADeletedOne(t *testing.T) {
	onEach(t, version2Files[1:], func(t *testing.T, name string) {
		db := restore(t, name)
		db.exec(t, `DELETE FROM outhook_endpoints WHERE id = 'plain'`)
		s, key := db.mustOpen(t), store.Key{Tenant: "acme", ID: "plain"}
		assert.Contains(t, must(s.Ready(t.Context(), store.ReadyQuery{Limit: 100})).Endpoints, key)
		var view store.View
		must(s.Update(t.Context(), store.UpdateRequest{
			Targets: []store.Target{{Key: key, Due: 10}},
			Apply: func(_ time.Time, views []store.View) ([]store.Change, error) {
				view = views[0]
				return []store.Change{{Endpoint: view.Endpoint}}, nil
			},
		}))
		assert.NotZero(t, view.Endpoint.DeletedAt)
		assert.NotEmpty(t, view.Due)
	})
}

func TestWhatIsErasedAfterAnUpgradeIsNotLeftInTheFile(t *testing.T) {
	onEach(t, []string{"v1.sqlite.db", "v2.sqlite.db"}, func(t *testing.T, name string) {
		db, traces := restore(t, name), []string{`"a":"<ñ>"`, `"sealed":"`, strings.Repeat("x", 254)}
		addOldHistory(t, db, 100)
		left := func(trace string) (found bool) {
			for _, file := range must(filepath.Glob(string(db) + "*")) {
				found = found || bytes.Contains(must(os.ReadFile(file)), []byte(trace))
			}
			return found
		}
		for _, trace := range traces {
			require.True(t, left(trace), trace)
		}

		s := must(db.open(t.Context(), false, quiet))
		for _, tenant := range must(s.Tenants(t.Context(), store.TenantQuery{Limit: 100})) {
			for more := true; more; {
				more = must(s.Erase(t.Context(), store.EraseRequest{Tenant: tenant.ID, Limit: 1000})).More
			}
		}
		require.NoError(t, s.Close())
		for _, trace := range traces {
			assert.False(t, left(trace), trace)
		}
	})
}

// migrationsOf returns the SQL of each version, for an application that runs it itself.
func migrationsOf(kind string) (steps []string) {
	switch kind {
	case "postgres":
		for _, m := range must(postgres.Migrations("")) {
			steps = append(steps, m.SQL)
		}
	case "mysql":
		for _, m := range must(mysql.Migrations("")) {
			steps = append(steps, strings.Join(m.Statements, ";\n"))
		}
	default:
		steps = migrations.Steps()
	}
	return steps
}

func TestAnApplicationThatRunsEveryMigrationOnANewDatabaseCanSkipThem(t *testing.T) {
	onEach(t, kinds, func(t *testing.T, kind string) {
		db := newDatabase(t, kind)
		db.exec(t, migrationsOf(kind)...)
		s, err := db.open(t.Context(), true, quiet)
		require.NoError(t, err)
		suspend := func(time.Time, store.Settings) (store.Settings, []store.TrailEntry, error) {
			return store.Settings{Suspended: true}, nil, nil
		}
		must(s.Settings(t.Context(), store.SettingsRequest{Tenant: "acme", Apply: suspend}))
		require.NoError(t, s.Close())

		assert.True(t, must(db.mustOpen(t).Settings(t.Context(), store.SettingsRequest{Tenant: "acme"})).Suspended)
		assert.NotContains(t, db.tables(t), "events")
	})
}

func TestSkipMigrationsUpgradesNoRecordsAndSaysWhatDoes(t *testing.T) {
	onEach(t, version2Files, func(t *testing.T, name string) {
		db := restore(t, name)
		before := db.tables(t)
		require.ErrorContains(t, errorOf(db.open(t.Context(), true, quiet)), "is at schema version")
		assert.Equal(t, before, db.tables(t))

		steps := migrationsOf(db.kind())
		db.exec(t, steps[len(steps)-1])
		require.ErrorContains(t, errorOf(db.open(t.Context(), true, quiet)), "open it once without SkipMigrations")
		assert.Subset(t, db.tables(t), before)

		want := contentsOf(t, db.mustOpen(t))
		s := must(db.open(t.Context(), true, quiet))
		defer func() { assert.NoError(t, s.Close()) }()
		assert.Equal(t, want, contentsOf(t, s))
	})
}

func TestAnOldBackupThatIsRestoredBesideTheNewTablesIsRefused(t *testing.T) {
	t.Parallel()
	db := restore(t, "v2.mysql.sql")
	db.mustOpen(t)
	db.exec(t, `DROP TABLE outhook_store`)
	db.load(t, "v2.mysql.sql")
	require.ErrorContains(t, errorOf(db.open(t.Context(), false, quiet)), "both of this release and of an earlier one")
	assert.Contains(t, db.tables(t), "events")
}

func TestASchemaThatThisReleaseCannotUseIsRefused(t *testing.T) {
	onEach(t, version2Files, func(t *testing.T, name string) {
		db := restore(t, name)
		for oldest, says := range map[string]string{"1000000000": "finish it with the release that began it", "4": "so upgrade it"} {
			db.exec(t, `UPDATE outhook_store SET oldest_version = `+oldest)
			assert.ErrorContains(t, errorOf(db.open(t.Context(), false, quiet)), says)
		}
		assert.NotContains(t, db.tables(t), "event")
	})
}

func TestAnUpgradeWaitsForAnOpenTransactionAndKeepsWhatThatCommits(t *testing.T) {
	onEach(t, version2Files, func(t *testing.T, name string) {
		db := restore(t, name)
		pool := db.pool(t)
		defer func() { assert.NoError(t, pool.Close()) }()
		application := must(pool.BeginTx(t.Context(), nil))
		must(application.ExecContext(t.Context(), `INSERT INTO outhook_tenants (tenant, suspended) VALUES ('late', true)`))

		opened := make(chan error, 1)
		go func() {
			s, err := db.open(t.Context(), false, quiet)
			if err == nil {
				err = s.Close()
			}
			opened <- err
		}()
		if waiting, known := map[string]string{
			"postgres": `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`,
			"mysql":    `SELECT count(*) FROM information_schema.processlist WHERE db = database() AND state LIKE '%metadata lock'`,
		}[db.kind()]; known {
			require.Eventually(t, func() bool {
				var n int
				return pool.QueryRowContext(t.Context(), waiting).Scan(&n) == nil && n > 0
			}, time.Minute, 10*time.Millisecond)
		}
		require.NoError(t, application.Commit())
		require.NoError(t, <-opened)
		assert.True(t, must(db.mustOpen(t).Settings(t.Context(), store.SettingsRequest{Tenant: "late"})).Suspended)
	})
}

func TestAViewOnTheDeliveryLogSurvivesAnUpgradeThroughPgBouncer(t *testing.T) {
	t.Parallel()
	db := restore(t, "v2.postgres.sql")
	db.exec(t, `CREATE VIEW report AS SELECT md5(string_agg((seq, id, tenant, endpoint_id, event_id, event_type, created_at, status, attempts, last_status, last_error)::text,
		' ' ORDER BY seq)) FROM outhook_delivery_log`)
	pool := db.pool(t)
	defer func() { assert.NoError(t, pool.Close()) }()
	report := func() (sum string) {
		require.NoError(t, pool.QueryRowContext(t.Context(), `SELECT * FROM report`).Scan(&sum))
		return sum
	}
	before := report()
	database(pgtest.Bouncer(t, string(db))).mustOpen(t)
	assert.Equal(t, before, report())
}
