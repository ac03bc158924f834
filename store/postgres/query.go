package postgres

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

// Rows travel as one array for each column, so that a statement's text, and so its plan,
// serves any number of them. A queue's statistics are always stale, so each statement is
// written to leave the planner one way: an index search for each key.

var stmt = sqlstore.SQL

// array returns one column of some rows.
func array(rows sqlstore.Rows, column int) any {
	switch sqlstore.KindOf(rows.Columns[column]) {
	case sqlstore.Text:
		return values[string](rows, column)
	case sqlstore.Bytes:
		return values[[]byte](rows, column)
	default:
		return values[int64](rows, column)
	}
}

func values[T any](rows sqlstore.Rows, column int) []T {
	all := make([]T, rows.Len())
	for i := range all {
		all[i], _ = rows.Values[i*len(rows.Columns)+column].(T) // nil stands for no bytes
	}
	return all
}

// given is the values that a statement is given. Column i of them is called ki.
type given struct {
	// single reports one row, whose values need no arrays.
	single bool
	args   []any
}

// add takes the columns of some rows, and returns their names.
func (g *given) add(rows sqlstore.Rows) []string {
	names := make([]string, len(rows.Columns))
	for i := range names {
		names[i] = "k" + strconv.Itoa(len(g.args))
		if g.single {
			g.args = append(g.args, typed(rows.Columns[i], rows.Values[i]))
		} else {
			g.args = append(g.args, array(rows, i))
		}
	}
	return names
}

func typed(column string, value any) any {
	if value == nil && sqlstore.KindOf(column) == sqlstore.Bytes {
		return []byte(nil)
	}
	return value
}

// query selects the values. In the list of columns, unnest does not copy them first.
func (g *given) query() sqlstore.Statement {
	value := " unnest(?) AS k"
	if g.single {
		value = " ? AS k"
	}
	var text strings.Builder
	text.WriteString("SELECT")
	for i := range g.args {
		if i > 0 {
			text.WriteByte(',')
		}
		text.WriteString(value)
		text.WriteString(strconv.Itoa(i))
	}
	return sqlstore.Statement{Text: text.String(), Args: g.args}
}

func list(names []string) string { return strings.Join(names, ", ") }

// guards are the conditions that every search of an index states. With all but the first,
// the schema keeps other queries out of it.
var guards = map[*sqlstore.Index]string{
	sqlstore.Marks:                aboveFloor,
	sqlstore.TurnsByTurn:          "turn < 9223372036854775807",
	sqlstore.TurnsByTrouble:       "troubled_until > 0",
	sqlstore.TurnsByDay:           "day > 0",
	sqlstore.DeliveriesByTenant:   "tenant >= ''",
	sqlstore.DeliveriesByEndpoint: "endpoint >= 0",
	sqlstore.QueueByDue:           "lane > 0",
	sqlstore.UnsentByStatus:       "status > 0",
	sqlstore.UnsentByTenant:       "tenant >= ''",
	sqlstore.UnsentByEndpoint:     "endpoint >= 0",
}

// search is a query's conditions, and the columns by which it is ordered.
type search struct {
	conditions, order []string
}

// searchOf compares a query's keys with the given values.
//
// Under a plain equality the planner drops a column from the order, and might then walk
// the primary key over everybody's rows in the hope of early matches. So an ordered
// search compares the index's first column with an array. A key that the index lacks is
// hidden in IS TRUE, or it might draw the planner to another index.
func searchOf(index *sqlstore.Index, columns, names []string, ordered bool) search {
	s := search{conditions: []string{cmp.Or(guards[index], "true")}}
	leading, _, _ := strings.Cut(index.Columns, ",")
	for i, column := range columns {
		switch {
		case !index.Has(column):
			s.conditions = append(s.conditions, "("+column+" = "+names[i]+") IS TRUE")
		case ordered && column == leading:
			s.conditions = append(s.conditions, column+" = ANY (ARRAY["+names[i]+"])")
			s.order = append(s.order, column)
		default:
			s.conditions = append(s.conditions, column+" = "+names[i])
		}
	}
	return s
}

func (s search) where() string { return " WHERE " + strings.Join(s.conditions, " AND ") }

var lockClauses = [...]string{sqlstore.Wait: " FOR NO KEY UPDATE", sqlstore.SkipLocked: " FOR NO KEY UPDATE SKIP LOCKED"}

// selectStatement runs a query for each of its keys, in their order.
func selectStatement(q sqlstore.Query) sqlstore.Statement {
	if q.Index == sqlstore.Turns && q.Lock != sqlstore.NoLock {
		q = newestFirst(q)
	}
	g := given{single: q.Runs() == 1}
	s := searchOf(q.Index, q.Keys.Columns, g.add(q.Keys), q.Order != "" && !q.Grouped)
	if q.Index == sqlstore.QueueByDue && slices.Equal(q.Keys.Columns, []string{"tenant"}) {
		// As a join, the query's own condition on endpoints might have the whole queue read.
		s.conditions = append(s.conditions, "endpoint = ANY (ARRAY(SELECT endpoint FROM {db}outhook_turn WHERE tenant = k0))")
		q.Where = stmt("(?) IS TRUE", sqlstore.And(stmt("true"), q.Where))
	}
	if q.Starts.Len() > 0 {
		beyond := ") >= ("
		if q.Descending {
			beyond = ") <= ("
		}
		s.conditions = append(s.conditions, "("+list(q.Starts.Columns)+beyond+list(g.add(q.Starts))+")")
	}
	if q.Order != "" {
		q.Order = list(append(s.order, q.Order))
	}
	end := " OFFSET 0" // keeps the subquery apart from the keys
	if q.Runs() > 0 && q.LimitOf(0) > 0 {
		end = " LIMIT " + g.add(limitsOf(q))[0]
	}
	run := sqlstore.And(stmt("SELECT "+q.Columns+" FROM {db}"+q.Index.Table+" t"+s.where()), q.Filter())
	return stmt("SELECT r.* FROM (?) k, LATERAL (?"+q.OrderBy()+end+lockClauses[q.Lock]+") r", g.query(), run).Each(q.Row)
}

// newestFirst finds a row of turns before the earlier versions that an old snapshot keeps.
func newestFirst(q sqlstore.Query) sqlstore.Query {
	q.Order = "stamp"
	q.Descending = true
	q.Limit = 1
	return q
}

func limitsOf(q sqlstore.Query) sqlstore.Rows {
	limits := sqlstore.NewRows("limit")
	for run := range q.Runs() {
		limits.Add(int64(q.LimitOf(run)))
	}
	return limits
}

func insertStatement(primary *sqlstore.Index, rows sqlstore.Rows) sqlstore.Statement {
	g := given{single: rows.Len() == 1}
	g.add(rows)
	return stmt("INSERT INTO {db}"+primary.Table+" ("+list(rows.Columns)+") ?", g.query())
}

func upsertStatement(primary *sqlstore.Index, keys, values sqlstore.Rows) sqlstore.Statement {
	action := "NOTHING"
	if len(values.Columns) > 0 {
		action = "UPDATE SET (" + list(values.Columns) + ") = ROW(excluded." + strings.Join(values.Columns, ", excluded.") + ")"
	}
	return stmt("? ON CONFLICT ("+primary.Columns+") DO "+action, insertStatement(primary, keys.Beside(values)))
}

// places is a table of the given values, each beside the place of a row that has its key.
// A statement that joined the keys itself could be planned as a pass over the whole table.
func places(index *sqlstore.Index, keys sqlstore.Rows, g *given, end string) sqlstore.Statement {
	s := searchOf(index, keys.Columns, g.add(keys), index == sqlstore.Turns)
	if index == sqlstore.Turns { // as in newestFirst
		end = "ORDER BY endpoint DESC, stamp DESC " + end
	}
	found := sqlstore.And(stmt("SELECT ctid AS place FROM {db}"+index.Table+s.where()), stmt(index.Partial))
	return stmt("(?) k, LATERAL (? "+end+") r", g.query(), found)
}

func updateStatement(primary *sqlstore.Index, keys, values sqlstore.Rows) sqlstore.Statement {
	g := given{single: keys.Len() == 1}
	set := "(" + list(values.Columns) + ") = ROW(" + list(g.add(values)) + ")"
	if primary == sqlstore.Turns && slices.Contains(values.Columns, "turn") {
		set += ", stamp = stamp + 1"
	}
	return stmt("UPDATE {db}"+primary.Table+" t SET "+set+" FROM ? WHERE t.ctid = place", places(primary, primary.Needed(keys), &g, "LIMIT 1"))
}

func deleteStatement(index *sqlstore.Index, keys sqlstore.Rows) sqlstore.Statement {
	from := "DELETE FROM {db}" + index.Table + " WHERE "
	keys = index.Needed(keys)
	if len(keys.Columns) == 1 && guards[index] == "" {
		return sqlstore.And(stmt(from+keys.Columns[0]+" = ANY (?)", array(keys, 0)), stmt(index.Partial))
	}
	return stmt(from+"ctid = ANY (ARRAY(SELECT place FROM ?))", places(index, keys, &given{single: keys.Len() == 1}, "OFFSET 0"))
}
