package mysql

import (
	"cmp"
	"maps"
	"slices"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// An event's names are its id and its idempotency key. They have a table of their own, in
// which they are the primary key: a repeat in any other unique index locks its neighbours.
var names = &sqlstore.Index{Table: "outhook_name", Columns: "name, tenant"}

// name is a letter for its kind, followed by an id as it is stored, or by a key.
type name struct{ text, tenant string }

func idName(tenant string, id []byte) name { return name{"i" + string(id), tenant} }
func keyName(tenant, key string) name      { return name{"k" + key, tenant} }

// holders has the Seq of the event that has each name.
type holders map[name]int64

func (h holders) add(tenant string, id []byte, key string, seq int64) {
	h[idName(tenant, id)] = seq
	if key != "" {
		h[keyName(tenant, key)] = seq
	}
}

func (h holders) addEvent(e *store.Event) {
	h.add(e.Tenant, sqlstore.PackID(e.ID), e.IdempotencyKey, e.Seq)
}

func namesOf(events ...store.Event) holders {
	h := holders{}
	for i := range events {
		h.addEvent(&events[i])
	}
	return h
}

// namesInRows returns the names of rows for the table of events.
func namesInRows(events sqlstore.Rows) holders {
	at := func(column string) int { return slices.Index(events.Columns, column) }
	tenant, id, key, seq := at("tenant"), at("id"), at("idempotency_key"), at("seq")
	h := holders{}
	for i := range events.Len() {
		row := events.At(i)
		h.add(row[tenant].(string), row[id].([]byte), row[key].(string), row[seq].(int64))
	}
	return h
}

// rows come in the order in which every writer takes names, so that two cannot deadlock.
func (h holders) rows() sqlstore.Rows {
	rows := sqlstore.NewRows("name, tenant, seq")
	inOrder := func(a, b name) int { return cmp.Or(cmp.Compare(a.text, b.text), cmp.Compare(a.tenant, b.tenant)) }
	for _, n := range slices.SortedFunc(maps.Keys(h), inOrder) {
		rows.Add([]byte(n.text), n.tenant, h[n])
	}
	return rows
}

func (h holders) keys() sqlstore.Rows { return project(h.rows(), []int{0, 1}) }

// lockHolders queues a query, which ends in lock, for those of some names that are taken.
// The result is filled once the session has been flushed.
func (c *session) lockHolders(wanted holders, lock string) holders {
	found := holders{}
	c.selectLocking(sqlstore.Query{Index: names, Columns: "name, tenant, seq", Keys: wanted.keys(), Row: func(row sqlstore.Row) {
		n := name{row.Text(), row.Text()}
		found[n] = row.Int()
	}}, lock)
	return found
}

// probe is lockHolders for a writer. It fails at once if an open transaction is taking or
// removing one of the names, where an insert would wait.
func (c *session) probe(wanted holders) holders {
	return c.lockHolders(wanted, c.shareLock()+" NOWAIT")
}

// throughNames leads a query for events by their ids or keys to the table of names.
func throughNames(q sqlstore.Query) sqlstore.Query {
	if q.Index != sqlstore.EventsByID && q.Index != sqlstore.EventsByKey {
		return q
	}
	keys := sqlstore.Rows{Columns: slices.Clone(q.Keys.Columns), Values: slices.Clone(q.Keys.Values)}
	column := slices.IndexFunc(keys.Columns, func(column string) bool { return column != "tenant" })
	keys.Columns[column] = "name"
	for i := range keys.Len() {
		row := keys.At(i)
		if q.Index == sqlstore.EventsByID {
			row[column] = []byte(idName("", row[column].([]byte)).text)
		} else {
			row[column] = []byte(keyName("", row[column].(string)).text)
		}
	}
	q.Index = names
	q.Keys = keys
	return q
}

// LockNames implements [sqlstore.NameKeeper]. It never waits, since an application's
// transaction may hold a name for as long as it likes.
func (c *session) LockNames(events []store.Event, all bool) (map[int64]bool, error) {
	lock := " FOR UPDATE SKIP LOCKED"
	if all {
		lock = " FOR UPDATE NOWAIT"
	}
	wanted := namesOf(events...)
	found := c.lockHolders(wanted, lock)
	if err := c.Flush(); err != nil {
		return nil, err
	}
	held := make(map[int64]bool, len(events))
	for i := range events {
		held[events[i].Seq] = true
	}
	for n, seq := range wanted {
		if !all && found[n] != seq {
			delete(held, seq)
		}
	}
	return held, nil
}

// DeleteNames implements [sqlstore.NameKeeper].
func (c *session) DeleteNames(events []store.Event) { c.Delete(names, namesOf(events...).keys()) }
