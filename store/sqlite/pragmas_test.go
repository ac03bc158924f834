package sqlite

import (
	"database/sql"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
)

func TestEveryConnectionHasThePragmas(t *testing.T) {
	const settings = `SELECT journal_mode || ' ' || synchronous || ' ' || fullfsync || ' ' || secure_delete || ' ' || temp_store || ' ' ||
			(timeout > 0) || ' ' || (journal_size_limit > 0)
		FROM pragma_journal_mode, pragma_synchronous, pragma_fullfsync, pragma_secure_delete, pragma_temp_store, pragma_busy_timeout, pragma_journal_size_limit`
	const want = "wal 2 1 1 2 1 1"
	path := filepath.Join(t.TempDir(), "webhooks.db")
	s, err := Open(t.Context(), path, Config{})
	require.NoError(t, err)
	defer func() { require.NoError(t, s.Close()) }()

	// The store makes all its connections with this connector.
	connector, err := connectorFor(path, true)
	require.NoError(t, err)
	db := sql.OpenDB(connector)
	defer func() { require.NoError(t, db.Close()) }()
	var got string
	require.NoError(t, db.QueryRowContext(t.Context(), settings).Scan(&got))
	assert.Equal(t, want, got)

	// A trigger sees the settings that are in force on the connection that writes.
	_, err = db.ExecContext(t.Context(), `CREATE TABLE seen (settings TEXT);
		CREATE TRIGGER spy AFTER INSERT ON outhook_tenant BEGIN INSERT INTO seen `+settings+`; END`)
	require.NoError(t, err)
	_, err = s.Settings(t.Context(), store.SettingsRequest{Apply: func(_ time.Time, old store.Settings) (store.Settings, []store.TrailEntry, error) {
		return old, nil, nil
	}})
	require.NoError(t, err)
	require.NoError(t, db.QueryRowContext(t.Context(), "SELECT settings FROM seen").Scan(&got))
	assert.Equal(t, want, got)
}
