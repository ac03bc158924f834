package sqlite

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/outhook/outhook/store/internal/sqlitedb"
	"github.com/outhook/outhook/store/internal/transfer"
)

func init() { transfer.SQLite = openTables }

// openTables gives package move a file, without touching it.
func openTables(_ context.Context, path, schema string, create bool) (*transfer.Database, error) {
	if strings.TrimSpace(schema) != "" {
		return nil, errors.New("SQLite has no schemas")
	}
	if err := checkPath(path); err != nil {
		return nil, err
	}
	if _, err := os.Stat(path); !create && errors.Is(err, fs.ErrNotExist) {
		return nil, transfer.ErrNoFile
	}
	abs, errPath := filepath.Abs(path)
	connector, err := connectorFor(path, create)
	if err := errors.Join(errPath, err); err != nil {
		return nil, err
	}
	db := sqlitedb.OwnConnections(connector, 1)
	return &transfer.Database{Database: db.Tables(), Identity: "sqlite:" + abs, Close: db.Close}, nil
}
