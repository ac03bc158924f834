// Package migrate brings a SQL database to the format that this release uses.
//
// Format 3 has tables of its own, so opening a database of an earlier format takes
// four steps. Each can be repeated, and several processes may take them at once.
//
//  1. The migration creates the new tables, and raises oldest_version, so that no
//     earlier release starts.
//  2. The old tables are renamed, so that one which is still running fails.
//  3. Their rows are converted a page at a time, each in one transaction with the
//     record of how far the copy has got.
//  4. The old tables are dropped.
package migrate

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

// Config is the part of a store's configuration that concerns its tables.
type Config struct {
	// Skip makes it an error if anything has to be changed.
	Skip bool
	// Logger is told how an upgrade is going. It is not nil.
	Logger *slog.Logger
}

// Run makes a database ready for a store, or says why it cannot be used. One that is
// refused is left as it was.
func Run(ctx context.Context, db Database, config Config) error {
	found, err := Inspect(ctx, db)
	if err != nil {
		return err
	}
	if err := found.State.Refusal(); err != nil {
		return err
	}
	if known := db.Kind.Version(); found.Version < known {
		if config.Skip {
			return fmt.Errorf("the database is at schema version %d and this release needs %d; run the store's migrations, or unset SkipMigrations", found.Version, known)
		}
		if err := db.Create(ctx); err != nil {
			return fmt.Errorf("migrating to schema version %d: %w", known, err)
		}
	}
	if len(found.Old) == 0 && !found.State.Upgrade.begun() {
		return nil
	}
	if config.Skip {
		return requireNothingOld(ctx, db, found)
	}
	if err := upgradeFormat(ctx, db, config.Logger); err != nil {
		return fmt.Errorf("upgrading the records of an earlier release, which goes on when the store is next opened: %w", err)
	}
	return nil
}

// Found is what a database holds besides its records.
type Found struct {
	// Version is 0 if there are no tables.
	Version int
	State   State
	// Old lists the tables of earlier formats, renamed or not.
	Old []string
}

// OldRoots returns the old tables that are empty only if all of them are.
func (f Found) OldRoots() []string { return rootsAmong(f.Old) }

// movingInFormat2 is the oldest_version of the destination of an earlier release's move.
const movingInFormat2 = 1_000_000_000

// Inspect only reads. It returns an error for a schema that this release cannot use.
// A newer one is refused only if it says so, since a rollback runs old code on it.
func Inspect(ctx context.Context, db Database) (found Found, err error) {
	tables, err := db.Tables(ctx)
	if err != nil || !slices.Contains(tables, "store") {
		return found, err
	}
	found.Old = oldAmong(tables)

	var oldest int
	err = Query(ctx, db, sqlstore.SQL(`SELECT version, oldest_version FROM {db}outhook_store`).Each(func(r sqlstore.Row) {
		found.Version = int(r.Int())
		oldest = int(r.Int())
	}))
	known := db.Kind.Version()
	switch {
	case err != nil:
		return found, fmt.Errorf("the table outhook_store does not hold an Outhook schema version: %w", err)
	case oldest == movingInFormat2:
		return found, errors.New("the database is the destination of a move that has not finished; finish it with the release that began it")
	case oldest > known:
		return found, fmt.Errorf("the database has Outhook schema version %d, which needs a release that knows version %d; this one knows %d, so upgrade it",
			found.Version, oldest, known)
	case found.Version < 0:
		return found, fmt.Errorf("the database has an impossible Outhook schema version, %d", found.Version)
	case found.Version >= known:
		found.State, err = ReadState(ctx, db)
	}
	return found, err
}

// requireNothingOld accepts the empty old tables of an application that has run every
// migration on a new database. SQL cannot convert records, so others need an upgrade.
func requireNothingOld(ctx context.Context, db Database, found Found) error {
	held, err := db.AnyRows(ctx, found.OldRoots())
	if err != nil {
		return fmt.Errorf("looking for records in the tables of an earlier release, which may be dropped if they are empty: %w", err)
	}
	if held || len(found.Old) > 0 && found.State.Upgrade.begun() {
		return errors.New("the database holds records of an earlier release; to upgrade them, open it once without SkipMigrations, as the owner of its tables")
	}
	return nil
}
