// Package transfer is how package move reaches the tables of the SQL stores,
// without their exporting anything for it. Format 3 has the same columns in every
// database, so it reads and writes plain rows.
package transfer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/outhook/outhook/store/internal/migrate"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// Opener connects to a database, and leaves its tables as they are. It makes a file
// only if create is set. Schema is the store's setting for where its tables are.
type Opener func(ctx context.Context, address, schema string, create bool) (*Database, error)

// ErrNoFile is an Opener's error for a file that is missing and is not to be made.
var ErrNoFile = errors.New("there is no such file")

// Each store sets its own when its package is initialized.
var (
	SQLite     Opener
	PostgreSQL Opener
	MySQL      Opener
)

// Database is a store's tables.
type Database struct {
	migrate.Database
	// Identity tells a person which database this is. It holds no password.
	Identity string
	Close    func() error
}

// moved begins the name of each table of a store that has been moved away.
const moved = "moved_"

// allTables names the tables that hold records, and MySQL's index of events' names.
func (db *Database) allTables() []string {
	names := namesOf(slices.Concat(Tables, []*Table{Records}))
	if db.Kind == migrate.MySQL {
		names = append(names, "name")
	}
	return names
}

// Fence makes every use of the store fail, also in processes that have it open, with an
// error that names the destination. Those that are writing finish first.
func (db *Database) Fence(ctx context.Context, destination string) error {
	err := db.EditState(ctx, func(_ sqlstore.Tx, state *migrate.State) error {
		if state.MovedTo == destination {
			return nil
		}
		refusal := state.Refusal()
		state.MovedTo = destination
		return refusal
	})
	if err != nil {
		return err
	}
	return db.Rename(ctx, db.allTables(), "", moved)
}

// Unfence undoes Fence, or as much of it as was done.
func (db *Database) Unfence(ctx context.Context) error {
	if err := db.Rename(ctx, db.allTables(), moved, ""); err != nil {
		return err
	}
	return db.EditState(ctx, func(_ sqlstore.Tx, state *migrate.State) error {
		state.MovedTo = ""
		return nil
	})
}

// InUse reports whether the store holds more than the named records and the locks that
// a node leaves just by running.
func (db *Database) InUse(ctx context.Context) (bool, error) {
	return db.AnyRows(ctx, []string{"endpoint", "event", "trail", "usage", "tally", "tenant WHERE suspended + has_extra + removed_count > 0"})
}

// Clear removes every record. It is not atomic.
func (db *Database) Clear(ctx context.Context) error {
	if db.Kind == migrate.SQLite {
		return db.clearByPages(ctx)
	}
	var statements []sqlstore.Statement
	for _, table := range db.allTables() {
		statements = append(statements, sqlstore.SQL(`TRUNCATE TABLE {db}outhook_`+table))
	}
	return db.Execute(ctx, statements...)
}

// clearByPages is for SQLite, which keeps in memory all that a statement removes.
func (db *Database) clearByPages(ctx context.Context) error {
	for _, t := range slices.Concat(Tables, []*Table{Records}) {
		key := t.key(db.Kind)
		listing := migrate.Listing{From: t.index.Table, Columns: key, Key: key, Size: t.size}
		for more := true; more; {
			err := db.Write(ctx, func(tx sqlstore.Tx) error {
				var rows int64
				_, err := listing.Page(tx, db.Kind, nil, func(sqlstore.Row) { rows++ })
				more = rows > 0
				tx.Run(sqlstore.SQL(`DELETE FROM `+listing.From+` WHERE (`+key+`) IN (SELECT `+key+` FROM `+listing.From+` ORDER BY `+key+` LIMIT ?)`, rows))
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Epoch returns the time up to which Seqs did not keep up with the clock.
func (db *Database) Epoch(ctx context.Context) (until int64, err error) {
	err = migrate.Query(ctx, db, sqlstore.SQL(`SELECT unclocked_until FROM {db}outhook_epoch WHERE tenant = ''`).Each(func(r sqlstore.Row) { until = r.Int() }))
	return until, err
}

// SetEpoch queues the storing of what Epoch returned.
func SetEpoch(tx sqlstore.Tx, until int64) {
	tx.Run(sqlstore.SQL(`UPDATE {db}outhook_epoch SET unclocked_until = ? WHERE tenant = ''`, until))
}

// Reader reads the tables under the names that they had when it was made.
type Reader struct {
	db     *Database
	prefix string
}

// Reader returns a reader, also of a store that is fenced.
func (db *Database) Reader(ctx context.Context) (Reader, error) {
	tables, err := db.Tables(ctx)
	if slices.Contains(tables, moved+Events.Name) {
		return Reader{db, moved}, err
	}
	return Reader{db, ""}, err
}

// Count returns how many rows [Tables] have together.
func (r Reader) Count(ctx context.Context) (int64, error) {
	names := namesOf(Tables)
	for i := range names {
		names[i] = r.prefix + names[i]
	}
	return r.db.Count(ctx, names)
}

// Highest returns a number that is no lower than any Seq or feed position that the
// store has given out. The clock covers the positions of events that were erased.
func (r Reader) Highest(ctx context.Context) (int64, error) {
	highest, err := r.db.Counter(ctx)
	if err != nil {
		return 0, err
	}
	raise := func(row sqlstore.Row) { highest = max(highest, row.Int()) }
	err = r.db.Execute(ctx,
		sqlstore.SQL(`SELECT max(seq), max(position) FROM {db}outhook_`+r.prefix+`event`).Each(func(row sqlstore.Row) { highest = max(highest, row.Int(), row.Int()) }),
		sqlstore.SQL(`SELECT max(removed_position) FROM {db}outhook_`+r.prefix+`tenant`).Each(raise))
	if err != nil {
		return 0, err
	}
	var now time.Time
	err = r.db.Read(ctx, func(s sqlstore.Session) error {
		s.ReadClock("", &now)
		return s.Flush()
	})
	return max(highest, now.UnixMicro()), err
}

// Page returns the rows after a place, and the place of the last, which is nil at the
// end. The order of the rows differs among databases, but a tenant's events come by Seq.
// An event's position is 0 only if it has none yet.
func (r Reader) Page(ctx context.Context, t *Table, after migrate.Place) (page sqlstore.Rows, last migrate.Place, err error) {
	listing := migrate.Listing{From: `{db}outhook_` + r.prefix + t.Name, Columns: t.columns, Key: t.key(r.db.Kind), Size: t.size}
	err = r.db.Read(ctx, func(s sqlstore.Session) (err error) {
		page = sqlstore.NewRows(t.columns)
		last, err = listing.Page(s, r.db.Kind, after, func(row sqlstore.Row) { t.scan(row, &page) })
		return err
	})
	if err != nil {
		return page, nil, fmt.Errorf("reading outhook_%s: %w", t.Name, err)
	}
	if t == Events && r.db.Kind == migrate.SQLite {
		for i := range page.Len() {
			if row := page.At(i); row[EventPosition] == int64(0) {
				row[EventPosition] = row[EventSeq]
			}
		}
	}
	return page, last, nil
}
