package sqlitedb

import (
	"strings"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

// transaction is one caller's [sqlstore.Tx], on a session that holds the write lock.
//
// Its statements say OR FAIL. With the usual OR ABORT, SQLite would copy more of the pages that
// one changes, so as to undo it alone; a caller that fails is undone as a whole anyway.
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
	rows = tx.withSpans(primary, rows)
	var text string
	var size int
	for chunk := range chunks(rows) {
		if chunk.Len() != size {
			size = chunk.Len()
			text = "INSERT " + onConflict + " INTO " + primary.Table + " (" + strings.Join(rows.Columns, ", ") + ") VALUES " + tuples(size, len(rows.Columns))
		}
		stored += tx.exec(text, chunk.Values...)
	}
	return stored
}

func (tx *transaction) Update(primary *sqlstore.Index, keys, values sqlstore.Rows) {
	if keys.Len() == 0 {
		return
	}
	keys = primary.Needed(keys)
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
	keys = x.Needed(keys)
	if len(keys.Columns) == 1 {
		for chunk := range chunks(keys) {
			tx.exec("DELETE FROM "+x.Table+" WHERE "+keys.Columns[0]+" IN "+tuple(chunk.Len()), chunk.Values...)
		}
		return
	}
	text := "DELETE FROM " + x.Table + " WHERE " + strings.Join(keys.Columns, " = ? AND ") + " = ?"
	for i := range keys.Len() {
		tx.exec(text, keys.At(i)...)
	}
}
