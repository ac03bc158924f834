package sqlitedb

import (
	"strings"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

// transaction is one caller's [sqlstore.Tx], on a session that holds the write lock.
//
// Its statements say OR FAIL. With the usual OR ABORT, SQLite would copy each page that one
// changes, so as to undo it alone; a caller that fails is undone as a whole anyway.
type transaction struct {
	*session
	db    *Database
	after []sqlstore.Query
}

// Select is strict about the queue, since a damaged delivery must not be sent.
func (tx *transaction) Select(q sqlstore.Query) {
	tx.selectRows(&q, q.Index.Table != sqlstore.Queue.Table)
}

func (tx *transaction) Lock(*sqlstore.Index, sqlstore.Rows) {}

func (tx *transaction) AfterCommit(q sqlstore.Query) { tx.after = append(tx.after, q) }

func (tx *transaction) Insert(primary *sqlstore.Index, rows sqlstore.Rows) {
	tx.insert("OR FAIL", primary, rows)
}

// insert returns how many rows it has stored.
func (tx *transaction) insert(onConflict string, primary *sqlstore.Index, rows sqlstore.Rows) (stored int64) {
	if rows.Len() == 0 {
		return 0
	}
	rows = tx.withSpans(primary, rows)
	head := "INSERT " + onConflict + " INTO " + primary.Table + " (" + strings.Join(rows.Columns, ", ") + ") VALUES "
	texts := textsBySize{}
	for chunk := range chunks(rows) {
		stored += tx.exec(texts.of(chunk, func(n int) string { return head + tuples(n, len(rows.Columns)) }), chunk.Values...)
	}
	return stored
}

// textsBySize has the SQL for each size of chunk.
type textsBySize map[int]string

func (t textsBySize) of(chunk sqlstore.Rows, build func(n int) string) string {
	if t[chunk.Len()] == "" {
		t[chunk.Len()] = build(chunk.Len())
	}
	return t[chunk.Len()]
}

// needed leaves the tenant out of keys whose index has no use for it.
func needed(x *sqlstore.Index, keys sqlstore.Rows) sqlstore.Rows {
	if keys.Columns[0] == "tenant" && !x.Has("tenant") {
		_, keys = keys.Split(1)
	}
	return keys
}

func (tx *transaction) Update(primary *sqlstore.Index, keys, values sqlstore.Rows) {
	if keys.Len() == 0 {
		return
	}
	keys = needed(primary, keys)
	text := "UPDATE OR FAIL " + primary.Table + " SET " + strings.Join(values.Columns, " = ?, ") + " = ? WHERE " + strings.Join(keys.Columns, " = ? AND ") + " = ?"
	var args []any
	for i := range keys.Len() {
		args = append(append(args[:0], values.At(i)...), keys.At(i)...)
		tx.exec(text, args...)
	}
}

func (tx *transaction) Upsert(primary *sqlstore.Index, keys, values sqlstore.Rows) {
	if keys.Len() == 0 {
		return
	}
	rows := keys.Beside(values)
	text := "INSERT INTO " + primary.Table + " (" + strings.Join(rows.Columns, ", ") + ") VALUES " + tuple(len(rows.Columns)) +
		" ON CONFLICT (" + primary.Columns + ") DO UPDATE SET (" + strings.Join(values.Columns, ", ") + ") = (excluded." + strings.Join(values.Columns, ", excluded.") + ")"
	for i := range rows.Len() {
		tx.exec(text, rows.At(i)...)
	}
}

func (tx *transaction) Delete(x *sqlstore.Index, keys sqlstore.Rows) {
	if keys.Len() == 0 {
		return
	}
	if x == sqlstore.Events {
		tx.db.removedEvents.Store(true)
	}
	keys = needed(x, keys)
	text := "DELETE FROM " + x.Table + " WHERE " + strings.Join(keys.Columns, " = ? AND ") + " = ?"
	for i := range keys.Len() {
		tx.exec(text, keys.At(i)...)
	}
}
