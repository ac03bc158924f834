package sqlite_test

import (
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/sqlite"
	"github.com/outhook/outhook/store/storetest"
)

func open(t testing.TB, path string) *sqlite.Store {
	t.Helper()
	s, err := sqlite.Open(t.Context(), path, sqlite.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// appPool opens the file as an application would, with none of the store's settings.
func appPool(t testing.TB, dsn string) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlite", dsn)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

func tempFile(t testing.TB) string { return filepath.Join(t.TempDir(), "webhooks.db") }

func TestAStoreOnItsOwnFileKeepsTheContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) store.Store { return open(t, tempFile(t)) })
}

func TestAStoreOnAnApplicationsSingleConnectionKeepsTheContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) store.Store {
		db := appPool(t, tempFile(t))
		db.SetMaxOpenConns(1)
		s, err := sqlite.New(t.Context(), db, sqlite.Config{})
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, s.Close()) })
		return s
	})
}
