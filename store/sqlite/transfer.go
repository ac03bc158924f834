package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/outhook/outhook/store/internal/sqlitedb"
	"github.com/outhook/outhook/store/internal/transfer"
)

func init() { transfer.SQLite = openTables }

// openTables gives package move a file, without touching it.
func openTables(_ context.Context, path, schema string) (transfer.Database, error) {
	if strings.TrimSpace(schema) != "" {
		return nil, errors.New("SQLite has no schemas")
	}
	if err := checkPath(path); err != nil {
		return nil, err
	}
	// SQLite's own error for a missing directory names no path.
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return nil, err
	}
	abs, errPath := filepath.Abs(path)
	reader, errReader := connectorFor(path, "ro")
	writer, errWriter := connectorFor(path, "rwc")
	if err := errors.Join(errPath, errReader, errWriter); err != nil {
		return nil, err
	}
	return &sqlitedb.Tables{Path: abs, ReadOnly: sql.OpenDB(reader), ReadWrite: sql.OpenDB(writer)}, nil
}
