package sqlite_test

import (
	"database/sql"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/sqlite"
)

func execute(t testing.TB, db *sql.DB, query string) {
	t.Helper()
	_, err := db.ExecContext(t.Context(), query)
	require.NoError(t, err)
}

func value(t *testing.T, db *sql.DB, query string) (v string) {
	t.Helper()
	require.NoError(t, db.QueryRowContext(t.Context(), query).Scan(&v))
	return v
}

// suspend is a write, and suspended reads it back.
func suspend(t *testing.T, s store.Store, tenant string) error {
	_, err := s.Settings(t.Context(), store.SettingsRequest{Tenant: tenant, Apply: func(time.Time, store.Settings) (store.Settings, []store.TrailEntry, error) {
		return store.Settings{Suspended: true}, nil, nil
	}})
	return err
}

func suspended(t *testing.T, s store.Store, tenant string) bool {
	t.Helper()
	settings, err := s.Settings(t.Context(), store.SettingsRequest{Tenant: tenant})
	require.NoError(t, err)
	return settings.Suspended
}

func namesIn(t *testing.T, dir string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// requireRefused checks that opening path fails, and leaves the file as it was.
func requireRefused(t *testing.T, path, says string) {
	t.Helper()
	before, err := os.ReadFile(path)
	require.NoError(t, err)
	_, err = sqlite.Open(t.Context(), path, sqlite.Config{})
	require.ErrorContains(t, err, says)
	assert.ErrorContains(t, err, path)
	after, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, before, after)
	assert.Equal(t, []string{filepath.Base(path)}, namesIn(t, filepath.Dir(path)))
}

// editedFile returns a database in which "acme" is suspended, after statements.
func editedFile(t *testing.T, statements string) string {
	path := tempFile(t)
	s := open(t, path)
	require.NoError(t, suspend(t, s, "acme"))
	require.NoError(t, s.Close())
	db := appPool(t, path)
	execute(t, db, statements)
	require.NoError(t, db.Close())
	return path
}

func TestAPathNamesExactlyThatFile(t *testing.T) {
	names := []string{"a#b", "100%25 ñ", "a&b=c", "it's"}
	if runtime.GOOS != "windows" {
		names = append(names, "a?mode=memory", `a\b`, "file:a", ":memory:")
	}
	for _, name := range names {
		root := t.TempDir()
		require.NoError(t, os.Mkdir(filepath.Join(root, name), 0o700))
		path := filepath.Join(root, name, name)
		s := open(t, path)
		require.NoError(t, suspend(t, s, "acme"))
		require.NoError(t, s.Close())

		assert.Equal(t, []string{name}, namesIn(t, root))
		assert.Equal(t, []string{name}, namesIn(t, filepath.Join(root, name)))
		assert.True(t, suspended(t, open(t, path), "acme"), name)
	}
}

func TestARelativePathKeepsItsFileWhenTheWorkingDirectoryChanges(t *testing.T) {
	first, second := t.TempDir(), t.TempDir()
	t.Chdir(first)
	s := open(t, "webhooks.db")
	t.Chdir(second)
	require.NoError(t, suspend(t, s, "acme"))
	assert.True(t, suspended(t, s, "acme"))
	assert.Contains(t, namesIn(t, first), "webhooks.db")
	assert.Empty(t, namesIn(t, second))
}

func TestAPathThatCannotHoldADurableStoreIsRefusedAndCreatesNothing(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	for _, c := range []struct{ path, says string }{
		{"", "empty"},
		{" \n", "empty"},
		{":memory:", "package memory"},
		{"file:a.db?mode=memory", "URI"},
		{"missing/webhooks.db", "missing/webhooks.db"},
		{dir, dir},
	} {
		_, err := sqlite.Open(t.Context(), c.path, sqlite.Config{})
		assert.ErrorContains(t, err, c.says, "%q", c.path)
	}
	assert.Empty(t, namesIn(t, dir))

	_, err := sqlite.New(t.Context(), appPool(t, ":memory:"), sqlite.Config{})
	assert.ErrorContains(t, err, "must be a file")
}

func TestAFileThatIsNotADatabaseIsRefusedAndLeftAlone(t *testing.T) {
	path := tempFile(t)
	require.NoError(t, os.WriteFile(path, []byte(strings.Repeat("id,total\r\n", 500)), 0o600))
	requireRefused(t, path, "not a database")
}

func TestASchemaThatHasMovedOnIsRefusedAndLeftAlone(t *testing.T) {
	requireRefused(t, editedFile(t, "UPDATE outhook_store SET version = 1000, oldest_version = 999"), "upgrade")
}

func TestAStrangersTableOfTheSameNameIsRefusedAndLeftAlone(t *testing.T) {
	path := tempFile(t)
	db := appPool(t, path)
	execute(t, db, "CREATE TABLE outhook_store (name TEXT)")
	require.NoError(t, db.Close())
	requireRefused(t, path, "does not hold an Outhook schema version")
}

func TestReplicasThatStartTogetherAllSucceedAndMigrateOnce(t *testing.T) {
	for range 3 {
		path := tempFile(t)
		tenants := strings.Split("abcdefghij", "")
		var replicas sync.WaitGroup
		for _, tenant := range tenants {
			replicas.Go(func() {
				if s, err := sqlite.Open(t.Context(), path, sqlite.Config{}); assert.NoError(t, err) {
					assert.NoError(t, suspend(t, s, tenant))
					assert.NoError(t, s.Close())
				}
			})
		}
		replicas.Wait()

		assert.Equal(t, "1", value(t, appPool(t, path), "SELECT count(*) FROM outhook_store"))
		s := open(t, path)
		for _, tenant := range tenants {
			assert.True(t, suspended(t, s, tenant))
		}
	}
}

func TestANewerSchemaThatStillSuitsThisReleaseIsUsedAsItIs(t *testing.T) {
	path := editedFile(t, `UPDATE outhook_store SET version = 1000; CREATE TABLE outhook_later (id TEXT);
		ALTER TABLE outhook_endpoint ADD COLUMN colour TEXT; ALTER TABLE outhook_event ADD COLUMN colour TEXT`)
	s := open(t, path)
	assert.True(t, suspended(t, s, "acme"))
	require.NoError(t, errorOf(s.Append(t.Context(), appendOf("e"))))
	feed, err := s.Events(t.Context(), store.EventQuery{Tenant: "acme", Limit: 10})
	require.NoError(t, err)
	assert.Len(t, feed.Events, 1)
	assert.Equal(t, "1000", value(t, appPool(t, path), "SELECT version FROM outhook_store"))
}
