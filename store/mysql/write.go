package mysql

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

// maxRows is how many rows one statement writes.
const maxRows = 500

// beyondKey has a condition that always holds, on a column outside a table's primary key.
// The tenant serves the other tables. If a statement reads only the key, a server may scan
// the table in spite of FORCE INDEX.
var beyondKey = map[*sqlstore.Index]string{
	sqlstore.Tenants:  "listed >= 0",
	sqlstore.Routings: "version >= 0",
	sqlstore.Marks:    "events >= 0",
	sqlstore.Labels:   "filler = 0",
	sqlstore.Usage:    "events >= 0",
	sqlstore.Tallies:  "events >= 0",
	names:             "seq >= 0",
}

// widths are those of the columns that hold names.
var widths = map[string]int{
	"tenant": 256, "endpoint_id": 256, "type": 256, "idempotency_key": 256, "value": 256, "actor": 256, "kind": 256,
	"id": 257, "name": 258, "ordering_key": 300, "disabled_cause": 32, "last_cause": 32,
}

// Lock implements [sqlstore.Tx].
func (c *session) Lock(primary *sqlstore.Index, keys sqlstore.Rows) {
	unchanged := "listed = listed"
	if primary == sqlstore.Records {
		unchanged = "expires_at = expires_at"
	}
	c.insert(primary, keys, " ON DUPLICATE KEY UPDATE "+unchanged)
}

// Insert implements [sqlstore.Tx]. Events bring their names.
func (c *session) Insert(primary *sqlstore.Index, rows sqlstore.Rows) {
	if primary == sqlstore.Events {
		c.insert(names, namesInRows(rows).rows(), "")
	}
	c.insert(primary, rows, "")
}

// Update implements [sqlstore.Tx]. No other way to write many rows suits all three servers.
func (c *session) Update(primary *sqlstore.Index, keys, values sqlstore.Rows) {
	c.Upsert(primary, keys, values)
}

// Upsert implements [sqlstore.Tx].
func (c *session) Upsert(primary *sqlstore.Index, keys, values sqlstore.Rows) {
	assignments := make([]string, len(values.Columns))
	for i, column := range values.Columns {
		assignments[i] = column + " = VALUES(" + column + ")"
	}
	c.insert(primary, keys.Beside(values), " ON DUPLICATE KEY UPDATE "+strings.Join(assignments, ", "))
}

// insert queues rows, with a clause for those that exist.
func (c *session) insert(primary *sqlstore.Index, rows sqlstore.Rows, ending string) {
	statements, err := c.inserts("INSERT", primary, rows, ending)
	c.queued = append(c.queued, statements...)
	c.failed = cmp.Or(c.failed, err)
}

// insertIgnoring flushes the session, inserts the rows that do not exist, and counts them.
func (c *session) insertIgnoring(primary *sqlstore.Index, rows sqlstore.Rows) (inserted int, err error) {
	statements, err := c.inserts("INSERT IGNORE", primary, rows, "")
	if err := cmp.Or(err, c.Flush()); err != nil {
		return 0, err
	}
	for _, s := range statements {
		result, err := c.to.ExecContext(c.ctx, c.spell(s), s.Args...)
		if err != nil {
			return 0, err
		}
		n, _ := result.RowsAffected() // the driver's never fails
		inserted += int(n)
	}
	return inserted, nil
}

// inserts returns as many statements as the rows' number, size and shards ask for.
func (c *session) inserts(verb string, primary *sqlstore.Index, rows sqlstore.Rows, ending string) (statements []statement, err error) {
	if rows.Len() == 0 {
		return nil, nil
	}
	err = checkWidths(rows)
	// Parsing values is much of the server's work, and every other column has a default.
	rows = without(rows, func(column int) bool {
		return rows.Columns[column] != "tenant" && !primary.Has(rows.Columns[column]) && isZero(rows, column)
	})
	head := verb + " INTO {db}" + primary.Table + " (" + strings.Join(rows.Columns, ", ") + ") VALUES "
	row := "(" + repeat("?", len(rows.Columns)) + ")"
	for _, rows := range c.byShard(rows) {
		for rows.Len() > 0 {
			n := rowsThatFit(rows)
			statements = append(statements, statement{Text: head + repeat(row, n) + ending, Args: rows.Slice(0, n).Values})
			rows = rows.Slice(n, rows.Len())
		}
	}
	return statements, err
}

// isZero reports whether a column is zero or empty in every row.
func isZero(rows sqlstore.Rows, column int) bool {
	for at := column; at < len(rows.Values); at += len(rows.Columns) {
		bytes, isBytes := rows.Values[at].([]byte)
		if len(bytes) > 0 || !isBytes && rows.Values[at] != "" && rows.Values[at] != int64(0) {
			return false
		}
	}
	return true
}

// rowsThatFit says how many rows go in the next statement: one at least.
func rowsThatFit(rows sqlstore.Rows) int {
	most, size := min(rows.Len(), maxRows), 0
	for i := range most {
		size += sizeOf(rows.At(i))
		if i > 0 && size > maxPacket {
			return i
		}
	}
	return most
}

// checkWidths refuses names that a server outside strict mode would cut short.
func checkWidths(rows sqlstore.Rows) error {
	for i, column := range rows.Columns {
		width, limited := widths[column]
		for at := i; limited && at < len(rows.Values); at += len(rows.Columns) {
			if size := sizeOf(rows.Values[at:at+1]) - valueOverhead; size > width {
				return fmt.Errorf("mysql: the column %s takes %d bytes, and was given %d", column, width, size)
			}
		}
	}
	return nil
}

// Delete implements [sqlstore.Tx].
func (c *session) Delete(index *sqlstore.Index, keys sqlstore.Rows) {
	if keys.Len() == 0 {
		return
	}
	head := "DELETE {db}" + index.Table + " FROM {db}" + index.Table + " FORCE INDEX (" + indexName(index) + ")"
	if c.vitess {
		head = "DELETE /*+ INDEX(" + index.Table + " `" + indexName(index) + "`) */ FROM {db}" + index.Table
	}
	beyond, ok := beyondKey[index]
	if !ok && !c.vitess {
		beyond = "tenant >= ''"
		keys = without(keys, func(column int) bool { return keys.Columns[column] == "tenant" && !index.Has("tenant") })
	}
	for _, keys := range c.split(keys) {
		c.Run(sqlstore.SQL(head+" WHERE ?", sqlstore.And(c.among(index, keys), statement{Text: beyond})))
	}
}
