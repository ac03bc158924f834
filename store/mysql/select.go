package mysql

import (
	"cmp"
	"strings"
	"time"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

const (
	// maxUnion is how many queries are joined into one.
	maxUnion = 64
	// maxAnswer is how many rows Vitess allows an answer.
	maxAnswer = 10_000
	// smallEvent is the size of which a whole list of events fits in an answer.
	smallEvent = 16 << 10
)

// Select implements [sqlstore.Session].
func (c *session) Select(q sqlstore.Query) {
	locks := [...]string{sqlstore.Wait: " FOR UPDATE", sqlstore.SkipLocked: " FOR UPDATE SKIP LOCKED"}
	c.selectLocking(q, locks[q.Lock])
}

// selectLocking queues a query whose statements each end in lock.
func (c *session) selectLocking(q sqlstore.Query, lock string) {
	q = throughNames(q)
	switch plain := len(q.Keys.Columns) > 0 && q.Order == "" && q.Limit == 0 && q.Limits == nil; {
	case plain && c.vitess && strings.HasSuffix(q.Columns, "payload"):
		c.selectPayloads(q, lock)
	case plain:
		c.selectAmong(q, lock)
	case q.Index == sqlstore.Marks && q.Runs() > 1 && q.Order == "seq" && q.Limit > 0 && !c.vitess:
		c.selectMarks(q)
	default:
		c.selectEach(q, lock)
	}
}

// selectMarks reads the oldest marks of many endpoints, which come sorted. They usually
// have few, so one statement reads them all. If that reaches the limit, the endpoints that
// it has not finished are read one by one.
func (c *session) selectMarks(q sqlstore.Query) {
	for _, keys := range c.split(q.Keys) {
		var at, ofThis, all int
		text := "SELECT endpoint, seq, " + q.Columns + " FROM " + from(q.Index) + " WHERE ? ORDER BY t.tenant, t.endpoint, t.seq LIMIT ?"
		c.Run(sqlstore.SQL(text, c.among(q.Index, keys), int64(q.Limit)).Each(func(row sqlstore.Row) {
			endpoint, seq := row.Int(), row.Int()
			q.Row(row)
			for ; keys.At(at)[1] != endpoint; at++ {
				ofThis = 0
			}
			ofThis++
			all++
			if all < q.Limit {
				return
			}
			rest := q
			if ofThis < q.Limit {
				rest.Keys = keys.Slice(at, at+1)
				rest.Starts = sqlstore.OneRow("seq", seq+1)
				rest.Limit -= ofThis
				c.selectEach(rest, "")
			}
			rest = q
			rest.Keys = keys.Slice(at+1, keys.Len())
			c.selectEach(rest, "")
		}))
	}
}

// selectEach runs a query once for each key.
func (c *session) selectEach(q sqlstore.Query, lock string) {
	for run := 0; run < q.Runs(); {
		end := unionEnd(&q, run)
		c.Run(union(&q, run, end, lock).Each(q.Row))
		run = end
	}
}

// unionEnd says which of a query's runs is the first not to be joined with the given one.
func unionEnd(q *sqlstore.Query, first int) int {
	end, rows := min(first+maxUnion, q.Runs()), 0
	for run := first; run < end; run++ {
		rows += q.LimitOf(run)
		if run > first && rows > maxAnswer {
			return run
		}
	}
	return end
}

// union joins some of a query's runs.
func union(q *sqlstore.Query, first, end int, lock string) statement {
	parts := make([]statement, 0, end-first)
	for run := first; run < end; run++ {
		part := q.Plain(run, from(q.Index))
		if end-first == 1 {
			return sqlstore.SQL("?"+lock, part)
		}
		if q.LimitOf(run) == 0 {
			part.Text += " LIMIT 9223372036854775807" // or else the part loses its order
		}
		part.Text = "(" + part.Text + lock + ")"
		parts = append(parts, part)
	}
	return sqlstore.Join(" UNION ALL ", parts...)
}

// selectPayloads reads small events together and each large one alone, since Vitess allows
// an answer 16 MiB.
func (c *session) selectPayloads(q sqlstore.Query, lock string) {
	small := q
	small.Where = sqlstore.And(q.Where, sqlstore.SQL("size <= ?", int64(smallEvent)))
	c.selectAmong(small, lock)
	c.selectAmong(sqlstore.Query{Index: q.Index, Columns: "tenant, seq", Keys: q.Keys, Where: sqlstore.SQL("size > ?", int64(smallEvent)), Row: func(row sqlstore.Row) {
		large := q
		large.Keys = sqlstore.OneRow("tenant, seq", row.Text(), row.Int())
		c.selectAmong(large, lock)
	}}, lock)
}

// selectAmong reads the rows of many keys with one statement.
func (c *session) selectAmong(q sqlstore.Query, lock string) {
	for _, keys := range c.split(q.Keys) {
		c.Run(sqlstore.SQL("SELECT "+q.Columns+" FROM "+from(q.Index)+" WHERE ?"+lock, sqlstore.And(c.among(q.Index, keys), q.Filter())).Each(q.Row))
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
		server, engine := row.Text(), row.Text()
		if c.writing && (isOn(server) || isOn(engine)) {
			row.Fail(errReadOnly)
		}
	}))
}
