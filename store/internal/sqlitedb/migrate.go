package sqlitedb

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/outhook/outhook/store/internal/migrate"
	"github.com/outhook/outhook/store/internal/sqlstore"
	"github.com/outhook/outhook/store/sqlite/migrations"
)

// Tables returns the database as package migrate sees it.
func (db *Database) Tables() migrate.Database {
	return migrate.Database{Server: db, Kind: migrate.SQLite}
}

// prepare makes the database ready for a store. One that is refused is left as it was.
func (db *Database) prepare(ctx context.Context, skip bool, log *slog.Logger) error {
	if err := migrate.Run(ctx, db.Tables(), migrate.Config{Skip: skip, Logger: log}); err != nil {
		return err
	}
	return db.useWAL(ctx)
}

func (db *Database) useWAL(ctx context.Context) error {
	// Switching can be busy without waiting for the busy timeout.
	return whileBusy(ctx, func() (err error) {
		s, err := db.listings.borrow(ctx)
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, db.listings.giveBack(s)) }()
		var mode string
		s.each("PRAGMA journal_mode = WAL", nil, func(r sqlstore.Row) { mode = r.Text() })
		if err := s.Flush(); err != nil || mode == "wal" {
			return err
		}
		return fmt.Errorf("the database cannot use WAL mode and stays in %q mode; it must be a file on a local disk", mode)
	})
}

// Create implements [migrate.Server].
func (db *Database) Create(ctx context.Context) error {
	if err := db.useWAL(ctx); err != nil {
		return err
	}
	steps := migrations.Steps()
	return db.write(ctx, func(w *session) error {
		// Another process may have got here first.
		if w.number(`SELECT count(*) FROM sqlite_master WHERE name = 'outhook_store'`) > 0 && w.number(`SELECT version FROM outhook_store`) >= int64(len(steps)) {
			return nil
		}
		// Some drivers prepare only the first statement of several.
		for statement := range strings.SplitSeq(strings.TrimSuffix(steps[len(steps)-1], ";\n"), ";\n") {
			w.exec(statement)
		}
		return nil
	})
}

// Execute implements [migrate.Server].
func (db *Database) Execute(ctx context.Context, statements ...sqlstore.Statement) error {
	return db.write(ctx, func(w *session) error {
		for _, statement := range statements {
			w.Run(statement)
		}
		return nil
	})
}

// Counter implements [migrate.Server].
func (db *Database) Counter(ctx context.Context) (n int64, err error) {
	err = db.read(ctx, db.listings, func(s *session) error {
		n = s.number(`SELECT max(highest, coalesce((SELECT max(seq) FROM sqlite_sequence WHERE name GLOB 'outhook_*'), 0)) FROM outhook_counter`)
		return nil
	})
	return n, err
}

// Raise implements [migrate.Server].
func (db *Database) Raise(ctx context.Context, n int64) error {
	return db.write(ctx, func(w *session) error {
		c := w.count()
		c.highest = max(c.highest, n)
		w.exec(`UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = 'outhook_trail'`, n)
		w.exec(`INSERT INTO sqlite_sequence (name, seq) SELECT 'outhook_trail', ?
			WHERE NOT EXISTS (SELECT 1 FROM sqlite_sequence WHERE name = 'outhook_trail')`, n)
		return nil
	})
}
