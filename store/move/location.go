package move

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/outhook/outhook/store/internal/migrate"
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

// database is a store's tables, and what they held when they were opened.
type database struct {
	*transfer.Database
	migrate.Found
}

var errNoStore = errors.New("the source holds no Outhook store; check its path, or its database and schema")

// openStore opens the source of a move.
func openStore(ctx context.Context, at Location) (*database, error) {
	db, err := open(ctx, at, false)
	switch {
	case errors.Is(err, transfer.ErrNoFile):
		return nil, errNoStore
	case err != nil:
		return nil, fmt.Errorf("the source: %w", err)
	case db.Version == 0:
		return nil, errors.Join(errNoStore, db.Close())
	}
	return db, nil
}

// open refuses a newer schema even if a node could run on it, since that may hold
// records which this release would leave behind.
func open(ctx context.Context, at Location, create bool) (*database, error) {
	opener, address, err := at.parse()
	if err != nil {
		return nil, err
	}
	tables, err := opener(ctx, address, at.Schema, create)
	if err != nil {
		return nil, err
	}
	found, err := migrate.Inspect(ctx, tables.Database)
	if known := tables.Kind.Version(); err == nil && found.Version > known {
		err = fmt.Errorf("it has Outhook schema version %d, and this release knows up to %d; move it with a newer release", found.Version, known)
	}
	if err != nil {
		return nil, errors.Join(err, tables.Close())
	}
	return &database{tables, found}, nil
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

// inUse reports whether the database holds records of any format.
func (db *database) inUse(ctx context.Context) (bool, error) {
	if held, err := db.AnyRows(ctx, db.OldRoots()); err != nil || held || db.Version < db.Kind.Version() {
		return held, err
	}
	return db.InUse(ctx)
}
