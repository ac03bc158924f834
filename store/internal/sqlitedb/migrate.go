package sqlitedb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/outhook/outhook/store/internal/sqlstore"
	"github.com/outhook/outhook/store/sqlite/migrations"
)

func migrate(ctx context.Context, db *sql.DB, skip bool) error {
	// Switching to WAL can be busy without waiting for the busy timeout.
	return whileBusy(ctx, func() (err error) {
		conn, err := db.Conn(ctx)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, conn.Close()) }()

		// A database that is refused is left exactly as it was.
		version, err := schemaVersion(conn)
		if err != nil {
			return err
		}
		if known := len(migrations.Steps()); skip && version < known {
			return fmt.Errorf("the database is at schema version %d and this release needs %d; run migrations.Steps, or unset SkipMigrations", version, known)
		}
		var mode string
		if err := conn.QueryRowContext(uninterrupted, "PRAGMA journal_mode = WAL").Scan(&mode); err != nil {
			return err
		}
		if mode != "wal" {
			return fmt.Errorf("the database cannot use WAL mode and stays in %q mode; it must be a file on a local disk", mode)
		}
		if version >= len(migrations.Steps()) {
			return nil
		}
		return runMigrations(conn)
	})
}

func runMigrations(conn *sql.Conn) (err error) {
	if _, err := conn.ExecContext(uninterrupted, "BEGIN IMMEDIATE"); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_, _ = conn.ExecContext(uninterrupted, "ROLLBACK") // fails only if SQLite has rolled back already
		}
	}()
	// Another process may have got here first.
	version, err := schemaVersion(conn)
	if err != nil {
		return err
	}
	for steps := migrations.Steps(); version < len(steps); version++ {
		if _, err := conn.ExecContext(uninterrupted, steps[version]); err != nil {
			return fmt.Errorf("migrating to schema version %d: %w", version+1, withCure(err))
		}
	}
	_, err = conn.ExecContext(uninterrupted, "COMMIT")
	return err
}

// schemaVersion returns 0 for a database without our tables, and an error for
// one that this release cannot use.
func schemaVersion(conn *sql.Conn) (int, error) {
	var exists bool
	err := conn.QueryRowContext(uninterrupted, "SELECT EXISTS (SELECT 1 FROM sqlite_master WHERE name = 'outhook_store')").Scan(&exists)
	if err != nil || !exists {
		return 0, err
	}
	var schema sqlstore.Schema
	err = conn.QueryRowContext(uninterrupted, "SELECT version, oldest_version FROM outhook_store").Scan(&schema.Version, &schema.Oldest)
	if err != nil {
		return 0, fmt.Errorf("the table outhook_store does not hold an Outhook schema version: %w", err)
	}
	return schema.Version, schema.Check(len(migrations.Steps()))
}
