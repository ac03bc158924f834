package migrate

import (
	"context"
	"slices"
	"strings"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

// Kind is a make of database.
type Kind int

// The kinds.
const (
	SQLite Kind = iota
	PostgreSQL
	MySQL
)

// Version returns the schema version of format 3. The MySQL store came with
// format 2, and counts its own versions from 1.
func (k Kind) Version() int {
	if k == MySQL {
		return 2
	}
	return 3
}

// Reader is the reading half of a [sqlstore.Driver].
type Reader interface {
	Read(ctx context.Context, f func(sqlstore.Session) error) error
}

// Server is what a SQL store supplies to have its tables made and filled.
type Server interface {
	Reader
	Write(ctx context.Context, f func(sqlstore.Tx) error) error
	// Execute runs schema changes or slow queries, without a time limit. They are one
	// transaction if the database can undo them.
	Execute(ctx context.Context, statements ...sqlstore.Statement) error
	// Create runs the newest migration, which needs none of the earlier ones. Several
	// processes may call it at once.
	Create(ctx context.Context) error
	// Counter returns a number that is no lower than any Seq that has been given out.
	Counter(ctx context.Context) (int64, error)
	// Raise makes every later Seq higher than n.
	Raise(ctx context.Context, n int64) error
}

// Database is the place of a store's tables.
type Database struct {
	Server
	Kind Kind
	// Name is PostgreSQL's schema or MySQL's database.
	Name string
}

// Query runs one statement outside a transaction.
func Query(ctx context.Context, r Reader, statement sqlstore.Statement) error {
	return r.Read(ctx, func(s sqlstore.Session) error {
		s.Run(statement)
		return s.Flush()
	})
}

// prefix begins the name of each of our tables.
const prefix = "outhook_"

// Tables lists the tables that exist, without the prefix that they share.
func (db Database) Tables(ctx context.Context) ([]string, error) {
	names, err := db.names(ctx, map[Kind]sqlstore.Statement{
		SQLite:     sqlstore.SQL(`SELECT name FROM sqlite_master WHERE type = 'table'`),
		PostgreSQL: sqlstore.SQL(`SELECT tablename::text FROM pg_catalog.pg_tables WHERE schemaname = ?::text::name`, db.Name),
		MySQL:      sqlstore.SQL(`SELECT table_name FROM information_schema.tables WHERE table_schema = ?`, db.Name),
	})
	var tables []string
	for _, name := range names {
		if table, ours := strings.CutPrefix(name, prefix); ours {
			tables = append(tables, table)
		}
	}
	return tables, err
}

// storeColumns lists the columns of outhook_store.
func (db Database) storeColumns(ctx context.Context) ([]string, error) {
	const standard = `FROM information_schema.columns WHERE table_name = 'outhook_store' AND table_schema = ?`
	return db.names(ctx, map[Kind]sqlstore.Statement{
		SQLite:     sqlstore.SQL(`SELECT name FROM pragma_table_info('outhook_store')`),
		PostgreSQL: sqlstore.SQL(`SELECT column_name::text `+standard+`::text::name`, db.Name),
		MySQL:      sqlstore.SQL(`SELECT column_name `+standard, db.Name),
	})
}

func (db Database) names(ctx context.Context, queries map[Kind]sqlstore.Statement) ([]string, error) {
	var names []string
	err := Query(ctx, db, queries[db.Kind].Each(func(r sqlstore.Row) { names = append(names, r.Text()) }))
	slices.Sort(names)
	return slices.Compact(names), err
}

// AnyRows reports whether one of the tables has a row. A table may be followed by a
// WHERE clause.
func (db Database) AnyRows(ctx context.Context, tables []string) (found bool, err error) {
	err = db.Read(ctx, func(s sqlstore.Session) error {
		for _, table := range tables {
			s.Run(sqlstore.SQL(`SELECT 1 FROM {db}` + prefix + table + ` LIMIT 1`).Each(func(sqlstore.Row) { found = true }))
		}
		return s.Flush()
	})
	return found, err
}

// Count returns how many rows the tables have together.
func (db Database) Count(ctx context.Context, tables []string) (total int64, err error) {
	for _, table := range tables {
		var n int64
		if err := db.Execute(ctx, sqlstore.SQL(`SELECT count(*) FROM {db}`+prefix+table).Each(func(r sqlstore.Row) { n = r.Int() })); err != nil {
			return 0, err
		}
		total += n
	}
	return total, nil
}

// Rename changes the start of the names of those tables that exist, all at once. It
// waits for the transactions that have used them, and later statements fail. That
// fences off processes which know nothing of it, and costs a running store nothing.
func (db Database) Rename(ctx context.Context, tables []string, from, to string) error {
	present, err := db.Tables(ctx)
	if err != nil {
		return err
	}
	var statements []sqlstore.Statement
	for _, table := range tables {
		if !slices.Contains(present, from+table) {
			continue
		}
		was, is := prefix+from+table, prefix+to+table
		if db.Kind == MySQL {
			statements = append(statements, sqlstore.SQL(`{db}`+was+` TO {db}`+is))
		} else {
			statements = append(statements, sqlstore.SQL(`ALTER TABLE {db}`+was+` RENAME TO `+is))
		}
	}
	if len(statements) == 0 {
		return nil
	}
	if db.Kind == MySQL {
		return db.Execute(ctx, sqlstore.SQL(`RENAME TABLE ?`, sqlstore.Join(", ", statements...)))
	}
	return db.Execute(ctx, statements...)
}
