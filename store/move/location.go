package move

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/outhook/outhook/store/internal/sqlstore"
	"github.com/outhook/outhook/store/internal/transfer"

	// Each store hands its tables to package transfer.
	_ "github.com/outhook/outhook/store/mysql"
	_ "github.com/outhook/outhook/store/postgres"
	_ "github.com/outhook/outhook/store/sqlite"
)

// Location says where a store is.
type Location struct {
	// URL is sqlite: and a file's path, a postgres:// URL, a mysql:// URL, or
	// mysql: and a go-sql-driver DSN.
	URL string
	// Schema is the PostgreSQL store's Config.Schema, or the MySQL store's
	// Config.Database. SQLite has none.
	Schema string
}

// database is a store's tables, and their state when it was last read.
type database struct {
	transfer.Database
	state transfer.State
}

func open(ctx context.Context, at Location) (*database, error) {
	opener, address, err := at.parse()
	if err != nil {
		return nil, err
	}
	tables, err := opener(ctx, address, at.Schema)
	if err != nil {
		return nil, err
	}
	db := &database{Database: tables}
	if err := db.refresh(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// parse never quotes the URL, which may hold a password.
func (l Location) parse() (opener transfer.Opener, address string, err error) {
	url := strings.TrimSpace(l.URL)
	scheme, rest, _ := strings.Cut(url, ":")
	switch strings.ToLower(scheme) {
	case "sqlite":
		return transfer.SQLite, strings.TrimPrefix(rest, "//"), nil
	case "postgres", "postgresql":
		return transfer.PostgreSQL, url, nil
	case "mysql":
		if !strings.HasPrefix(rest, "//") {
			url = rest
		}
		return transfer.MySQL, url, nil
	}
	return nil, "", errors.New("the URL must begin with sqlite:, postgres:// or mysql://")
}

// refresh refuses a newer schema even if a node could run on it, since that may
// hold records which this release would leave behind.
func (db *database) refresh(ctx context.Context) (err error) {
	if db.state, err = db.State(ctx); err != nil {
		return err
	}
	if version := db.state.Schema.Version; version < 0 || version > db.state.Known {
		return fmt.Errorf("it has Outhook schema version %d, and this release knows up to %d; move it with a newer release", version, db.state.Known)
	}
	return nil
}

func (db *database) unfinished() bool { return db.state.Schema.Oldest == sqlstore.Moving }
