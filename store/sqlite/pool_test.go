package sqlite_test

import (
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/sqlite"
)

func onPool(t *testing.T, db *sql.DB) *sqlite.Store {
	t.Helper()
	s, err := sqlite.New(t.Context(), db, sqlite.Config{Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func TestTheApplicationsTablesAndUserVersionAreLeftAlone(t *testing.T) {
	path := tempFile(t)
	db := appPool(t, path)
	execute(t, db, `PRAGMA user_version = 42; PRAGMA application_id = 7;
		CREATE TABLE events (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT); INSERT INTO events (name) VALUES ('launch');
		CREATE TABLE deliveries (parcel TEXT); CREATE INDEX deliveries_parcel ON deliveries (parcel)`)
	const theRest = `SELECT group_concat(sql) FROM sqlite_master WHERE name NOT LIKE 'outhook!_%' ESCAPE '!'`
	before := value(t, db, theRest)

	s := open(t, path)
	require.NoError(t, suspend(t, s, "acme"))
	_, err := s.Erase(t.Context(), store.EraseRequest{Tenant: "acme", Limit: 10})
	require.NoError(t, err)
	require.NoError(t, s.Close())

	assert.Equal(t, before, value(t, db, theRest))
	assert.Equal(t, "42", value(t, db, "PRAGMA user_version"))
	assert.Equal(t, "7", value(t, db, "PRAGMA application_id"))
	assert.Equal(t, "1 launch", value(t, db, "SELECT group_concat(id || ' ' || name) FROM events"))
}

func TestCommitsOnAnApplicationsPoolAreDurableAndItGetsItsOwnSettingsBack(t *testing.T) {
	for _, pragmas := range []string{
		"_pragma=synchronous(OFF)&_pragma=secure_delete(OFF)",
		"_pragma=synchronous(NORMAL)&_pragma=secure_delete(FAST)&_pragma=busy_timeout(1234)&_pragma=cache_size(99)&_pragma=foreign_keys(ON)",
	} {
		db := appPool(t, tempFile(t)+"?"+pragmas)
		db.SetMaxOpenConns(1)
		settings := func() (all []string) {
			for _, name := range []string{"synchronous", "secure_delete", "busy_timeout", "cache_size", "foreign_keys", "wal_autocheckpoint", "journal_size_limit", "fullfsync", "temp_store"} {
				all = append(all, name+"="+value(t, db, "PRAGMA "+name))
			}
			return all
		}
		before := settings()
		s := onPool(t, db)
		// A trigger sees the settings that are in force during the store's write.
		execute(t, db, `CREATE TABLE seen (settings TEXT);
			CREATE TEMP TRIGGER spy AFTER INSERT ON outhook_tenant BEGIN
				INSERT INTO seen SELECT synchronous || ' ' || secure_delete || ' ' || fullfsync FROM pragma_synchronous, pragma_secure_delete, pragma_fullfsync;
			END`)

		require.NoError(t, suspend(t, s, "acme"))
		assert.Equal(t, "2 1 1", value(t, db, "SELECT settings FROM seen"), "synchronous is FULL and the others are ON, with %s", pragmas)
		assert.Equal(t, before, settings())

		refusal := errors.New("refused")
		err := s.PutEndpoint(t.Context(), store.PutEndpointRequest{Build: func(store.Slot) (store.Endpoint, []store.TrailEntry, error) { return store.Endpoint{}, nil, refusal }})
		require.ErrorIs(t, err, refusal)
		require.NoError(t, s.Close())
		assert.Equal(t, before, settings())
	}
}

func TestAStoreOnAPoolThatKeepsNoConnectionAndNeverWaitsStillWorks(t *testing.T) {
	// Each connection that opens or closes takes locks that the others run into.
	path := tempFile(t)
	var callers sync.WaitGroup
	defer callers.Wait()
	for range 2 {
		db := appPool(t, path)
		db.SetMaxIdleConns(0)
		s := onPool(t, db)
		callers.Go(func() {
			for i := 0; i < 40 && !t.Failed(); i++ {
				assert.NoError(t, suspend(t, s, "acme"))
			}
		})
		callers.Go(func() {
			for i := 0; i < 40 && !t.Failed(); i++ {
				_, err := s.Ready(t.Context(), store.ReadyQuery{Limit: 1})
				assert.NoError(t, err)
			}
		})
	}
}

func TestATransactionThatCannotTakeTheEventSaysWhy(t *testing.T) {
	path := tempFile(t)
	s := open(t, path)
	appendIn := func(tx *sql.Tx) error {
		_, err := s.Tx(tx).Append(t.Context(), appendOf("e"))
		return err
	}
	begin := func(db *sql.DB) *sql.Tx {
		tx, err := db.BeginTx(t.Context(), nil)
		require.NoError(t, err)
		t.Cleanup(func() { _ = tx.Rollback() }) // it may have ended
		return tx
	}

	assert.ErrorContains(t, appendIn(nil), "nil")
	assert.ErrorContains(t, appendIn(begin(appPool(t, tempFile(t)))), "on the store's file")

	stale := begin(appPool(t, path))
	require.NoError(t, stale.QueryRow("SELECT count(*) FROM outhook_tenant").Scan(new(int)))
	require.NoError(t, suspend(t, s, "acme"))
	assert.ErrorContains(t, appendIn(stale), "_txlock=immediate")

	require.NoError(t, stale.Rollback())
	assert.ErrorIs(t, appendIn(stale), sql.ErrTxDone)
}

func TestTheLogSaysOnceThatTheApplicationsCommitsAreNotSynced(t *testing.T) {
	for level, warnings := range map[string]int{"OFF": 1, "NORMAL": 1, "FULL": 0} {
		var log strings.Builder
		path, cfg := tempFile(t), sqlite.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))}
		db := appPool(t, path+"?_pragma=synchronous("+level+")")
		borrowing, err := sqlite.New(t.Context(), db, cfg)
		require.NoError(t, err)
		require.NoError(t, borrowing.Close())
		assert.Equal(t, warnings, strings.Count(log.String(), "synchronous=FULL"), "opening on a pool with %s", level)

		log.Reset()
		s, err := sqlite.Open(t.Context(), path, cfg)
		require.NoError(t, err)
		for i := range 2 {
			tx, err := db.BeginTx(t.Context(), nil)
			require.NoError(t, err)
			require.NoError(t, errorOf(s.Tx(tx).Append(t.Context(), appendOf(fmt.Sprint(i)))))
			require.NoError(t, tx.Commit())
		}
		require.NoError(t, s.Close())
		assert.Equal(t, warnings, strings.Count(log.String(), "synchronous=FULL"), "transactions with %s", level)
	}
}

func TestATransactionIsRoutedByTheLatestEndpointsAndKeys(t *testing.T) {
	ctx, path := t.Context(), tempFile(t)
	s, other, db := open(t, path), open(t, path), appPool(t, path+"?_txlock=immediate")
	putEndpoint(t, s, store.Endpoint{Tenant: shop.Tenant, ID: shop.ID})
	require.NoError(t, errorOf(s.Append(ctx, appendOf("e"))))
	putEndpoint(t, other, store.Endpoint{Tenant: shop.Tenant, ID: "added"})
	require.NoError(t, errorOf(other.EraseEvents(ctx, store.EraseEventsRequest{Tenant: shop.Tenant, IDs: []string{"e"}, Limit: 1})))

	tx, err := db.BeginTx(ctx, nil)
	require.NoError(t, err)
	result, err := s.Tx(tx).Append(ctx, appendOf("e"))
	require.NoError(t, err)
	require.NoError(t, tx.Commit())
	assert.False(t, result.Events[0].Duplicate)
	counts, err := s.Count(ctx, store.CountQuery{Tenant: shop.Tenant})
	require.NoError(t, err)
	assert.Equal(t, 2, counts.Pending)
}
