package mysql

import (
	"context"
	"fmt"
	"slices"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
	"github.com/outhook/outhook/store/internal/transfer"
)

// write runs statements as one transaction.
func (t *tables) write(ctx context.Context, statements ...statement) error {
	return t.s.transact(ctx, func(c *session) error {
		c.queue(c.readClock(""))
		return c.send(ctx, statements...)
	})
}

func (t *tables) Migrate(ctx context.Context) error { return t.s.migrate(ctx, false) }

func (t *tables) Begin(ctx context.Context, origin []byte) error {
	return t.setStoreRow(ctx, sqlstore.Moving, store.Settings{Extra: origin})
}

func (t *tables) Finish(ctx context.Context, settings store.Settings) error {
	return t.setStoreRow(ctx, 1, settings)
}

func (t *tables) setStoreRow(ctx context.Context, oldest int, settings store.Settings) error {
	return t.write(ctx, stmt(`UPDATE {db}outhook_store SET oldest_version = ?, suspended = ?, extra = ? WHERE tenant = ''`, oldest, settings.Suspended, settings.Extra))
}

// Clear is not atomic. So until its end it leaves a record that no source has,
// and a move that finds that clears again.
func (t *tables) Clear(ctx context.Context) error {
	if err := t.PutTenants(ctx, []transfer.Tenant{{Removed: store.Removed{Count: -1}}}); err != nil {
		return err
	}
	return t.s.call(ctx, func(c *session) error {
		c.patient = true
		return c.send(ctx, column([]string{"attempts", "deliveries", "markers", "events", "keys", "labels", "endpoints", "tenants"}, func(table string) statement {
			return stmt(`TRUNCATE TABLE {db}outhook_` + table)
		})...)
	})
}

func (t *tables) PutTenants(ctx context.Context, page []transfer.Tenant) error {
	// An empty store may have a row that only served as a lock.
	return t.write(ctx, inserts(`INSERT INTO {db}outhook_tenants (`+tenantColumns+`) VALUES ?`+overwriting(`suspended, extra, removed_count, removed_position`),
		column(page, func(t transfer.Tenant) statement {
			return tuple[any](t.ID, t.Settings.Suspended, t.Settings.Extra, t.Removed.Count, t.Removed.Position)
		}))...)
}

func (t *tables) PutEndpoints(ctx context.Context, page []store.Endpoint) error {
	return t.write(ctx, inserts(insertEndpoints, column(page, func(e store.Endpoint) statement { return endpointRow(&e, front{never, never}) }))...)
}

func (t *tables) PutEvents(ctx context.Context, page []transfer.Event) error {
	var events, labels []statement
	names := firsts{}
	for i := range page {
		e := &page[i].Event
		events, labels = append(events, eventRow(e, page[i].Position)), append(labels, labelRows(e, page[i].Labels)...)
		summary := summarize(e)
		for _, name := range namesOf(e) {
			names[name] = summary
		}
	}
	return t.write(ctx, slices.Concat(inserts(insertEvents, events), inserts(insertLabels, labels), names.write("INSERT"))...)
}

// PutDeliveries leaves markers, so the first update of each endpoint elects its
// heads and works out its turn.
func (t *tables) PutDeliveries(ctx context.Context, page []store.Delivery) error {
	var rows, leases []statement
	marks := markers{}
	for i := range page {
		d := &page[i]
		rows = append(rows, deliveryRow(d))
		marks.add(d)
		if d.Status == store.StatusInFlight {
			leases = append(leases, stmt(`UPDATE {db}outhook_endpoints SET first_expiry = LEAST(first_expiry, ?), turn = GREATEST(not_before, first_expiry)
				WHERE tenant = ? AND id = ?`, d.DueAt.UnixMicro(), d.Tenant, d.EndpointID))
		}
	}
	return t.write(ctx, slices.Concat(inserts(insertDeliveries, rows), marks.write(), leases)...)
}

func (t *tables) PutAttempts(ctx context.Context, page []store.Attempt) error {
	return t.write(ctx, inserts(insertAttempts, column(page, func(a store.Attempt) statement { return attemptRow(&a) }))...)
}

func (t *tables) Settle(ctx context.Context, counters transfer.Counters) error {
	return t.s.call(ctx, func(c *session) error {
		c.patient = true
		for _, n := range t.countersOf(&counters) {
			if err := n.raise(ctx, c); err != nil {
				return err
			}
		}
		return nil
	})
}

// raise moves a counter beyond its last number, and never back.
func (n counter) raise(ctx context.Context, c *session) error {
	var present int64
	if c.vitess {
		// Its sequences keep numbers in memory, so the sure way is to use them up.
		if err := c.send(ctx, stmt(`SELECT NEXT 1 VALUES FROM `+n.sequence).into(&present)); err != nil || present >= *n.last {
			return err
		}
		return c.send(ctx, stmt(fmt.Sprintf(`SELECT NEXT %d VALUES FROM %s`, *n.last-present, n.sequence)).into(&present))
	}
	if err := (counter{n.table, n.sequence, &present}).read(ctx, c); err != nil || present >= *n.last {
		return err
	}
	return c.send(ctx, stmt(fmt.Sprintf(`ALTER TABLE {db}%s AUTO_INCREMENT = %d`, n.table, *n.last+1)))
}
