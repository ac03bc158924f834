package mysql

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

const (
	// maxValues bounds a list of keys. From 1,000 values on, MariaDB turns a list into a
	// subquery, and may then lock rows that are not in it.
	maxValues = 999
	// maxUnion is how many queries are joined into one.
	maxUnion = 64
)

// Select implements [sqlstore.Session].
func (c *session) Select(q sqlstore.Query) {
	locks := [...]string{sqlstore.Wait: " FOR UPDATE", sqlstore.SkipLocked: " FOR UPDATE SKIP LOCKED"}
	c.selectLocking(q, locks[q.Lock])
}

// selectLocking queues a query whose statements each end in lock.
func (c *session) selectLocking(q sqlstore.Query, lock string) {
	q = throughNames(q)
	if len(q.Keys.Columns) > 0 && q.Order == "" && q.Limit == 0 && q.Limits == nil {
		for _, keys := range c.split(q.Keys) {
			c.Run(sqlstore.SQL("SELECT "+q.Columns+" FROM "+from(q.Index)+" WHERE ?"+lock, sqlstore.And(among(q.Index, keys), q.Filter())).Each(q.Row))
		}
		return
	}
	runs := make([]statement, q.Runs())
	for i := range runs {
		runs[i] = q.Plain(i, from(q.Index))
		if len(runs) > 1 && q.LimitOf(i) == 0 {
			runs[i].Text += " LIMIT 9223372036854775807" // or else a part of a union loses its order
		}
		runs[i].Text += lock
	}
	for parts := range slices.Chunk(runs, maxUnion) {
		union := sqlstore.Join(") UNION ALL (", parts...)
		if len(parts) > 1 {
			union.Text = "(" + union.Text + ")"
		}
		c.Run(union.Each(q.Row))
	}
}

// Build implements [sqlstore.Session].
func (c *session) Build(q sqlstore.Query) statement {
	q = throughNames(q)
	return q.Plain(0, from(q.Index))
}

// from names a query's table and its index. Left to choose, a server scans a small
// table, and a statement that locks then waits for the rows of every open transaction.
func from(index *sqlstore.Index) string {
	return "{db}" + index.Table + " t FORCE INDEX (" + indexName(index) + ")"
}

func indexName(index *sqlstore.Index) string {
	if index == sqlstore.EventsUnplaced {
		return sqlstore.EventsByPosition.Name
	}
	return cmp.Or(index.Name, "PRIMARY")
}

// split cuts keys into lists that are short enough, and that each belong to one shard.
// The shards come in order, since no server sees a deadlock across them.
func (c *session) split(keys sqlstore.Rows) (lists []sqlstore.Rows) {
	most := maxValues / len(keys.Columns)
	for _, keys := range c.byShard(keys) {
		for i := 0; i < keys.Len(); i += most {
			lists = append(lists, keys.Slice(i, min(i+most, keys.Len())))
		}
	}
	return lists
}

// among matches the rows that have one of the keys. The index's own columns get a list
// apart, since MySQL makes no range of a list that has others.
func among(index *sqlstore.Index, keys sqlstore.Rows) statement {
	var conditions []statement
	var varying, indexed []int
	for i, column := range keys.Columns {
		if isConstant(keys, i) {
			conditions = append(conditions, sqlstore.SQL(column+" = ?", keys.Values[i]))
			continue
		}
		varying = append(varying, i)
		if index.Has(column) || index == sqlstore.Marks && column == "tenant" {
			indexed = append(indexed, i)
		}
	}
	if len(indexed) > 0 {
		conditions = append(conditions, in(project(keys, indexed)))
	}
	if len(indexed) < len(varying) {
		conditions = append(conditions, in(project(keys, varying)))
	}
	return sqlstore.And(conditions...)
}

func in(list sqlstore.Rows) statement {
	row := tuple(slices.Repeat([]string{"?"}, len(list.Columns)))
	return statement{Text: tuple(list.Columns) + " IN (" + repeat(row, list.Len()) + ")", Args: list.Values}
}

// isConstant reports whether all rows have the same value in a column. Bytes count as
// different, unless there is one row.
func isConstant(rows sqlstore.Rows, column int) bool {
	_, bytes := rows.Values[column].([]byte)
	for i := 1; i < rows.Len(); i++ {
		if bytes || rows.At(i)[column] != rows.Values[column] {
			return false
		}
	}
	return true
}

// project returns some of the columns of rows.
func project(rows sqlstore.Rows, columns []int) sqlstore.Rows {
	some := sqlstore.Rows{Values: make([]any, 0, rows.Len()*len(columns))}
	for _, column := range columns {
		some.Columns = append(some.Columns, rows.Columns[column])
	}
	for i := range rows.Len() {
		for _, column := range columns {
			some.Add(rows.At(i)[column])
		}
	}
	return some
}

// tuple puts several parts in brackets.
func tuple(parts []string) string {
	if len(parts) == 1 {
		return parts[0]
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

// repeat lists a text n times, where n is positive.
func repeat(text string, n int) string { return text + strings.Repeat(", "+text, n-1) }

// SelectMarked implements [sqlstore.Session]. The server skips from each endpoint's first
// mark to the next endpoint's. The search for work also notices a failover, since an old
// primary may never have any.
func (c *session) SelectMarked(after sqlstore.Ref, limit int, row func(sqlstore.Row)) {
	c.writing = true
	beyond := statement{Text: "TRUE"}
	if after != (sqlstore.Ref{}) {
		beyond = sqlstore.SQL("tenant > ? OR tenant = ? AND endpoint > ?", after.Tenant, after.Tenant, after.N)
	}
	c.Run(sqlstore.SQL(`SELECT tenant, (SELECT endpoint_id FROM {db}outhook_mark o WHERE o.tenant = t.tenant AND o.endpoint = t.endpoint LIMIT 1), endpoint
		FROM `+from(sqlstore.Marks)+` WHERE ? GROUP BY tenant, endpoint ORDER BY tenant, endpoint LIMIT ?`, beyond, int64(limit)).Each(row))
}

// clock is the database's time in microseconds, whatever the session's zone.
const clock = `TIMESTAMPDIFF(MICROSECOND, '1970-01-01 00:00:00', UTC_TIMESTAMP(6))`

// ReadClock implements [sqlstore.Session]. For a call that writes, it fails on a read-only
// server, which would otherwise let a privileged user write.
func (c *session) ReadClock(tenant string, now *time.Time) {
	query := statement{Text: `SELECT ` + clock + `, CONCAT(@@global.read_only), CONCAT(@@global.innodb_read_only)`}
	if c.vitess { // its gateway would answer a SELECT without a table by itself
		query = sqlstore.SQL(query.Text+`, COUNT(*) FROM {db}outhook_store WHERE tenant = ?`, tenant)
	}
	c.Run(query.Each(func(row sqlstore.Row) {
		*now = time.UnixMicro(row.Int()).UTC()
		if c.writing && (isOn(row.Text()) || isOn(row.Text())) {
			row.Fail(errReadOnly)
		}
	}))
}

// beforeWriting returns the time, or an error if the server is read-only.
func (c *session) beforeWriting() (now time.Time, err error) {
	c.writing = true
	c.ReadClock("", &now)
	err = c.Flush()
	return now, err
}
