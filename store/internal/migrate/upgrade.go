package migrate

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

// Progress is how far a copy has got. This is stored data.
type Progress struct {
	// Step counts the tables that are done, and After is the place in the next one.
	Step  int   `json:"step,omitzero"`
	After Place `json:"after,omitzero"`
	// Rows counts what has been read, of Total. Highest is the highest Seq or position in it.
	Rows    int64 `json:"rows,omitzero"`
	Total   int64 `json:"total,omitzero"`
	Highest int64 `json:"highest,omitzero"`
}

func (p *Progress) begun() bool { return p.Step > 0 || p.After != nil }

// Advance moves on to a place, or to the next table if that is nil.
func (p *Progress) Advance(to Place) {
	p.After = to
	if to == nil {
		p.Step++
	}
}

const logInterval = 5 * time.Second

// layout is the part of a schema that an upgrade changes.
type layout struct {
	old, storeColumns []string
}

func readLayout(ctx context.Context, db Database) (layout, error) {
	tables, err := db.Tables(ctx)
	if err != nil {
		return layout{}, err
	}
	columns, err := db.storeColumns(ctx)
	return layout{oldAmong(tables), columns}, err
}

// upgradeFormat takes no lock on the schema. A step fails if another process has just
// taken it, and then the layout has changed and the upgrade goes on from there.
func upgradeFormat(ctx context.Context, db Database, log *slog.Logger) error {
	before, err := readLayout(ctx, db)
	for err == nil {
		if len(before.old) == 0 {
			return db.EditState(ctx, func(_ sqlstore.Tx, state *State) error {
				state.Upgrade = Progress{}
				return nil
			})
		}
		failure := takeStep(ctx, db, before, log)
		var after layout
		after, err = readLayout(ctx, db)
		if failure != nil && (err != nil || slices.Equal(before.old, after.old) && slices.Equal(before.storeColumns, after.storeColumns)) {
			return failure
		}
		before = after
	}
	return err
}

// takeStep makes the next change to the layout.
func takeStep(ctx context.Context, db Database, l layout, log *slog.Logger) error {
	switch {
	case slices.Contains(l.storeColumns, "suspended"):
		if err := refuseMixture(ctx, db, l.old); err != nil {
			return err
		}
		log.InfoContext(ctx, "outhook: upgrading the store, once the transactions that use it have ended; earlier releases cannot use it from now on")
		return db.Execute(ctx, fenceSettings(db.Kind)...)
	case slices.ContainsFunc(l.old, func(table string) bool { return slices.Contains(oldTables, table) }):
		return db.Rename(ctx, oldTables, "", fenced)
	}
	if err := newCopier(db, l).run(ctx, log); err != nil {
		return err
	}
	if err := db.Execute(ctx, dropOld(db.Kind, l.old)...); err != nil {
		return err
	}
	log.InfoContext(ctx, "outhook: upgraded the store")
	return nil
}

// refuseMixture is for an old backup that was restored beside the new tables.
func refuseMixture(ctx context.Context, db Database, old []string) error {
	for _, tables := range [][]string{{"tenant", "endpoint", "event"}, rootsAmong(old)} {
		if held, err := db.AnyRows(ctx, tables); err != nil || !held {
			return err
		}
	}
	return errors.New("the database holds records both of this release and of an earlier one; restore a backup into an empty database or schema")
}

// fenceSettings renames a column that earlier releases name whenever they write to
// outhook_store. It is one that the copy does not read, since Vitess is slow to learn a new
// name. SQLite's triggers go too, since they need not follow a table that is renamed.
func fenceSettings(kind Kind) []sqlstore.Statement {
	rename := sqlstore.SQL(`ALTER TABLE {db}outhook_store RENAME COLUMN suspended TO old_suspended`)
	if kind != SQLite {
		return []sqlstore.Statement{rename}
	}
	return []sqlstore.Statement{
		sqlstore.SQL(`DROP TRIGGER IF EXISTS outhook_events_removed`), sqlstore.SQL(`DROP TRIGGER IF EXISTS outhook_attempts_removed`), rename,
	}
}

func dropOld(kind Kind, tables []string) (statements []sqlstore.Statement) {
	for _, table := range tables {
		statements = append(statements, sqlstore.SQL(`DROP TABLE IF EXISTS {db}`+prefix+table))
	}
	if kind == PostgreSQL {
		statements = append(statements,
			sqlstore.SQL(`DROP FUNCTION IF EXISTS {db}outhook_digest_extra(), {db}outhook_remove_labels()`),
			sqlstore.SQL(`DROP SEQUENCE IF EXISTS {db}outhook_event_seq, {db}outhook_delivery_seq, {db}outhook_feed_position`))
	}
	return statements
}
