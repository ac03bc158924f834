package mysql

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/transfer"
)

func init() { transfer.MySQL = openTables }

// tables is the database as package move sees it. This file reads it, and
// transfer_write.go fills it.
type tables struct {
	s       *Store
	address string
	// sequences is the keyspace that holds the counters on Vitess.
	sequences database
}

func openTables(ctx context.Context, dsn, database string) (transfer.Database, error) {
	config, err := parseDSN(dsn)
	if err != nil {
		return nil, err
	}
	db, err := openPool(config)
	if err != nil {
		return nil, err
	}
	s := newStore(db, db.Close)
	t := &tables{s: s, address: config.Addr}
	if err = s.inspect(ctx, database); err == nil && s.vitess {
		err = t.findSequences(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return t, nil
}

// findSequences asks each keyspace, since the VSchema need not say which has them.
func (t *tables) findSequences(ctx context.Context) error {
	keyspaces, err := list(ctx, t.s, stmt(`SHOW KEYSPACES`), scalar[string])
	for _, keyspace := range keyspaces {
		t.sequences = database(keyspace)
		if err = t.s.call(ctx, func(c *session) error { return t.countersOf(new(transfer.Counters))[0].read(ctx, c) }); err == nil {
			return nil
		}
	}
	return errors.Join(errors.New("no keyspace of this Vitess has the store's sequences"), err)
}

func (t *tables) Identity() string { return fmt.Sprintf("mysql %q %q", t.address, t.s.database) }
func (t *tables) Close() error     { return t.s.Close() }

// counter is a table that numbers its rows, and its sequence on Vitess.
type counter struct {
	table, sequence string
	last            *int64
}

func (t *tables) countersOf(c *transfer.Counters) []counter {
	prefix := t.sequences.qualify("{db}outhook_")
	return []counter{
		{"outhook_events", prefix + "event_seq", &c.Event}, {"outhook_deliveries", prefix + "delivery_seq", &c.Delivery},
		{"outhook_attempts", prefix + "attempt_seq", &c.Attempt}, {"outhook_positions", prefix + "position_seq", &c.Position},
	}
}

var autoIncrement = regexp.MustCompile(`\bAUTO_INCREMENT=(\d+)`)

// read asks for the table's definition, since information_schema may be a day old.
func (n counter) read(ctx context.Context, c *session) error {
	if c.vitess {
		return c.send(ctx, stmt(`SELECT next_id - 1 FROM `+n.sequence+` WHERE id = 0`).into(n.last))
	}
	var definition string
	if err := c.send(ctx, stmt(`SHOW CREATE TABLE {db}`+n.table).into(new(string), &definition)); err != nil {
		return err
	}
	*n.last = 0
	if found := autoIncrement.FindStringSubmatch(definition); found != nil {
		next, err := strconv.ParseInt(found[1], 10, 64)
		*n.last = next - 1
		return err
	}
	return nil
}

func (t *tables) State(ctx context.Context) (state transfer.State, err error) {
	state.Known = len(migrations)
	err = t.s.call(ctx, func(c *session) (err error) {
		if state.Schema, err = c.schema(ctx); err != nil || state.Schema.Version == 0 {
			return err
		}
		for _, n := range t.countersOf(&state.Counters) {
			if err := n.read(ctx, c); err != nil {
				return err
			}
		}
		// A copy of the rows alone, as some tools make, has lost this counter.
		raise := func(position int64) { state.Counters.Position = max(state.Counters.Position, position) }
		c.patient = true
		return c.send(ctx,
			stmt(`SELECT suspended, extra FROM {db}outhook_store WHERE tenant = ''`).into(&state.Settings.Suspended, &state.Settings.Extra),
			visit(stmt(`SELECT position FROM {db}outhook_events WHERE position < ? ORDER BY position DESC LIMIT 1`, never), scalar, raise))
	})
	return state, err
}

func (t *tables) Count(ctx context.Context) (total int64, err error) {
	err = t.s.call(ctx, func(c *session) error {
		total, c.patient = 0, true
		return c.send(ctx, column([]string{"tenants", "endpoints", "events", "deliveries", "attempts"}, func(table string) statement {
			return visit(stmt(`SELECT COUNT(*) FROM {db}outhook_`+table), scalar, func(n int64) { total += n })
		})...)
	})
	return total, err
}

func (t *tables) Tenants(ctx context.Context, after *transfer.Tenant) ([]transfer.Tenant, error) {
	var where conditions
	if after != nil {
		where.add(`tenant > ?`, after.ID)
	}
	return list(ctx, t.s, stmt(`SELECT `+tenantColumns+` FROM {db}outhook_tenants WHERE ? ORDER BY tenant LIMIT ?`, where.all(), transfer.WidePageRows), transfer.TenantFields)
}

const tenantColumns = `tenant, suspended, extra, removed_count, removed_position`

func (t *tables) Endpoints(ctx context.Context, after *store.Endpoint) ([]store.Endpoint, error) {
	var where conditions
	if after != nil {
		where.add(`tenant > ? OR tenant = ? AND id > ?`, after.Tenant, after.Tenant, after.ID)
	}
	return list(ctx, t.s, stmt(`SELECT `+endpointColumns+` FROM {db}outhook_endpoints FORCE INDEX (PRIMARY) WHERE ? ORDER BY tenant, id LIMIT ?`,
		where.all(), transfer.WidePageRows), endpointFields)
}

func (t *tables) Events(ctx context.Context, after *transfer.Event) (page []transfer.Event, err error) {
	type entry struct {
		ref
		position, size int64
	}
	err = t.s.call(ctx, func(c *session) error {
		entries, err := fetch(ctx, c, stmt(`SELECT tenant, seq, position, size FROM {db}outhook_events FORCE INDEX (PRIMARY) WHERE seq > ? ORDER BY seq LIMIT ?`,
			transfer.OrZero(after).Seq, maxList), func(e *entry) []any { return []any{&e.tenant, &e.n, &e.position, &e.size} })
		if err != nil || len(entries) == 0 {
			return err
		}
		var size int64
		if last := slices.IndexFunc(entries, func(e entry) bool {
			size += e.size
			return size >= transfer.PageBytes
		}); last >= 0 {
			entries = entries[:last+1]
		}
		refs := column(entries, func(e entry) ref { return e.ref })
		var labels []transfer.Label
		c.queue(collect(stmt(`SELECT event_seq, name, value FROM {db}outhook_labels FORCE INDEX (PRIMARY) WHERE ?`, among("event_seq", refs)), &labels, transfer.LabelFields))
		events, err := loadEvents(ctx, c, refs)
		if err == nil && len(events) < len(entries) {
			return errAgain
		}
		page = column(entries, func(e entry) transfer.Event {
			if e.position == never {
				e.position = 0
			}
			return transfer.Event{Event: events[e.n], Position: e.position}
		})
		transfer.Attach(page, labels)
		return err
	})
	return page, err
}

func (t *tables) Deliveries(ctx context.Context, after *store.Delivery) ([]store.Delivery, error) {
	return t.s.Deliveries(ctx, store.DeliveryQuery{AllTenants: true, After: transfer.OrZero(after).Seq, Limit: transfer.PageRows})
}

func (t *tables) Attempts(ctx context.Context, after *store.Attempt) ([]store.Attempt, error) {
	last := transfer.OrZero(after)
	return list(ctx, t.s, stmt(`SELECT `+attemptColumns+` FROM {db}outhook_attempts FORCE INDEX (by_delivery)
		WHERE delivery_seq >= ? AND (delivery_seq > ? OR seq > ?) ORDER BY delivery_seq, seq LIMIT ?`,
		last.DeliverySeq, last.DeliverySeq, last.Seq, transfer.PageRows), attemptFields)
}
