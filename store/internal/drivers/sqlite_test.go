package drivers_test

import (
	"context"
	"database/sql"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/sqlite/sqlitepool"
	"github.com/outhook/outhook/store/storetest"
)

// sqliteDriver is how an application opens a file with one driver. The two
// strings are added to the file's name.
type sqliteDriver struct {
	name string
	// recommended is what the manual gives. With impatient, transactions are
	// deferred and the driver waits a millisecond for a lock.
	recommended, impatient string
}

// These settings are the manual's recipe for modernc, ncruces and GORM.
const (
	pragmaSettings = "?_txlock=immediate&_pragma=busy_timeout(5000)&_pragma=synchronous(FULL)&_pragma=fullfsync(ON)&_pragma=temp_store(MEMORY)"
	pragmaNoWait   = "?_txlock=deferred&_pragma=busy_timeout(1)"
)

func sqliteFile(t *testing.T) string {
	return "file:" + filepath.ToSlash(filepath.Join(t.TempDir(), "app.db"))
}

func (d sqliteDriver) open(t *testing.T, dsn string) *sql.DB {
	t.Helper()
	db, err := sql.Open(d.name, dsn)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

func onSQLitePool(t *testing.T, db *sql.DB) *sqlitepool.Store {
	t.Helper()
	st, err := sqlitepool.New(t.Context(), db, sqlitepool.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, st.Close()) })
	return st
}

// inSQLiteTx is the manual's recipe for database/sql.
func inSQLiteTx(ctx context.Context, db *sql.DB, st *sqlitepool.Store, enqueue func(store.Appender) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after Commit
	if _, err := tx.ExecContext(ctx, ownWrite); err != nil {
		return err
	}
	if err := enqueue(st.Tx(tx)); err != nil {
		return err
	}
	return tx.Commit()
}

// check runs all that must be alike on every driver.
func (d sqliteDriver) check(t *testing.T) {
	t.Run("transactions", func(t *testing.T) {
		db := d.open(t, sqliteFile(t)+d.recommended)
		st := onSQLitePool(t, db)
		checkDriver(t, application{store: st, db: db, transact: func(ctx context.Context, enqueue func(store.Appender) error) error {
			return inSQLiteTx(ctx, db, st, enqueue)
		}})
	})
	t.Run("settings", func(t *testing.T) {
		db := d.open(t, sqliteFile(t)+d.recommended)
		for pragma, want := range map[string]int{"busy_timeout": 5000, "synchronous": 2, "fullfsync": 1, "temp_store": 2} {
			var got int
			require.NoError(t, db.QueryRowContext(t.Context(), "PRAGMA "+pragma).Scan(&got))
			assert.Equal(t, want, got, pragma)
		}
	})
	t.Run("the write lock", d.checkWaiting)
	t.Run("a stale transaction", d.checkStaleSnapshot)
	t.Run("the contract", func(t *testing.T) {
		storetest.Run(t, func(t *testing.T) store.Store { return onSQLitePool(t, d.open(t, sqliteFile(t)+d.recommended)) })
	})
}

func oneEvent(id string) store.AppendRequest {
	return store.AppendRequest{
		Events: []store.Event{{ID: id, Type: "invoice.paid"}},
		Route:  func(int, store.Routing) ([]store.Delivery, error) { return nil, nil },
	}
}

func beginSQLite(t *testing.T, db *sql.DB) *sql.Tx {
	t.Helper()
	tx, err := db.BeginTx(t.Context(), nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = tx.Rollback() }) // it may have ended
	return tx
}

// checkWaiting holds the lock for far longer than the driver itself waits.
func (d sqliteDriver) checkWaiting(t *testing.T) {
	db := d.open(t, sqliteFile(t)+d.impatient)
	st := onSQLitePool(t, db)
	for name, appender := range map[string]store.Appender{"the store": st, "a transaction": st.Tx(beginSQLite(t, db))} {
		holder := beginSQLite(t, db)
		_, err := holder.ExecContext(t.Context(), "CREATE TABLE invoices (cents integer)")
		require.NoError(t, err)

		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		_, err = appender.Append(ctx, oneEvent("given up"))
		cancel()
		assert.ErrorIs(t, err, context.DeadlineExceeded, "%s waits for as long as its context allows", name)
		require.NoError(t, holder.Rollback())
	}

	holder := beginSQLite(t, db)
	_, err := holder.ExecContext(t.Context(), "CREATE TABLE invoices (cents integer)")
	require.NoError(t, err)
	time.AfterFunc(100*time.Millisecond, func() { _ = holder.Commit() }) // Append below shows that it ended
	_, err = st.Append(t.Context(), oneEvent("waited"))
	assert.NoError(t, err)
}

// checkStaleSnapshot is the one kind of "database is locked" that no wait cures.
func (d sqliteDriver) checkStaleSnapshot(t *testing.T) {
	db := d.open(t, sqliteFile(t)+d.impatient)
	st := onSQLitePool(t, db)
	stale := beginSQLite(t, db)
	require.NoError(t, stale.QueryRowContext(t.Context(), "SELECT count(*) FROM outhook_event").Scan(new(int)))
	_, err := st.Append(t.Context(), oneEvent("between"))
	require.NoError(t, err)

	_, err = st.Tx(stale).Append(t.Context(), oneEvent("stale"))
	require.ErrorContains(t, err, "_txlock=immediate")
	assert.NotErrorIs(t, err, context.DeadlineExceeded, "it does not wait")
}
