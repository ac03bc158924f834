package migrate

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
	"github.com/outhook/outhook/store/upgrade"
)

// step copies the next page of one old table.
type step struct {
	table string
	copy  func(sqlstore.Tx, *Progress) error
}

// importer converts and writes a page. It returns the highest Seq or position in it.
type importer[T any] func(sqlstore.Tx, []T) (highest int64, err error)

func newStep[T any](kind Kind, table string, l Listing, scan func(sqlstore.Row) T, write importer[T]) step {
	return step{table, func(tx sqlstore.Tx, p *Progress) error {
		var page []T
		last, err := l.Page(tx, kind, p.After, func(r sqlstore.Row) { page = append(page, scan(r)) })
		if err != nil {
			return err
		}
		p.Advance(last)
		if len(page) == 0 {
			return nil
		}
		highest, err := write(tx, page)
		p.Rows += int64(len(page))
		p.Highest = max(p.Highest, highest)
		return err
	}}
}

// stepsFor lists the steps in an order that is stored data.
func stepsFor(kind Kind, old []string) []step {
	f := oldFormatOf(kind, old)
	return []step{
		newStep(kind, "tenants", f.tenants, scanTenant, importTenants),
		newStep(kind, "endpoints", f.endpoints, scanEndpoint, importEndpoints),
		newStep(kind, "events", f.events, scanEvent, importEvents),
		newStep(kind, "deliveries", f.deliveries, scanDelivery, importDeliveries),
		newStep(kind, "attempts", f.attempts, scanAttempt, importAttempts),
	}
}

// copyRecords copies what is left. Processes that run it at once take turns.
func copyRecords(ctx context.Context, db Database, l layout, log *slog.Logger) error {
	steps := stepsFor(db.Kind, l.old)
	state, err := ReadState(ctx, db)
	if err != nil {
		return err
	}
	progress := state.Upgrade
	var total int64
	if progress.Step < len(steps) {
		if total, err = countOld(ctx, db, steps); err != nil {
			return err
		}
	}

	for logged := (time.Time{}); progress.Step < len(steps); {
		table := steps[progress.Step].table
		if time.Since(logged) >= logInterval {
			logged = time.Now()
			log.InfoContext(ctx, "outhook: upgrading the store's records", "copying", table, "done", progress.Rows, "total", total)
		}
		err := db.EditState(ctx, func(tx sqlstore.Tx, state *State) error {
			err := copyPage(tx, steps, l, &state.Upgrade)
			progress = state.Upgrade
			return err
		})
		if err != nil {
			return fmt.Errorf("copying %s: %w", table, err)
		}
	}
	return db.Raise(ctx, progress.Highest)
}

func countOld(ctx context.Context, db Database, steps []step) (int64, error) {
	tables := make([]string, len(steps))
	for i, s := range steps {
		tables[i] = fenced + s.table
	}
	return db.Count(ctx, tables)
}

func copyPage(tx sqlstore.Tx, steps []step, l layout, p *Progress) error {
	if p.Step >= len(steps) {
		return nil
	}
	if p.Step == 0 && p.After == nil && slices.Contains(l.storeColumns, "old_extra") {
		if err := importStoreWide(tx); err != nil {
			return err
		}
	}
	return steps[p.Step].copy(tx, p)
}

func importStoreWide(tx sqlstore.Tx) error {
	var old store.Settings
	tx.Run(sqlstore.SQL(`SELECT old_extra FROM {db}outhook_store`).Each(func(r sqlstore.Row) { old.Extra = r.Bytes() }))
	if err := tx.Flush(); err != nil {
		return err
	}
	if record := upgrade.StoreWide(old); len(record.Value) > 0 {
		sqlstore.ImportRecords(tx, []store.Record{record})
	}
	tx.Run(sqlstore.SQL(`UPDATE {db}outhook_store SET old_extra = NULL`))
	return nil
}

func importTenants(tx sqlstore.Tx, page []oldTenant) (highest int64, err error) {
	var records []store.Record
	for _, old := range page {
		settings, record, isTenant := upgrade.Tenant(old.ID, old.Settings)
		if isTenant {
			sqlstore.ImportTenant(tx, store.Tenant{ID: old.ID, Settings: settings}, old.removed)
		} else if len(record.Value) > 0 {
			records = append(records, record)
		}
		highest = max(highest, old.removed.Position)
	}
	sqlstore.ImportRecords(tx, records)
	return highest, nil
}

func importEndpoints(tx sqlstore.Tx, page []store.Endpoint) (int64, error) {
	for i := range page {
		page[i] = upgrade.Endpoint(page[i])
	}
	sqlstore.ImportEndpoints(tx, page)
	return 0, nil
}

func importEvents(tx sqlstore.Tx, page []store.FeedEvent) (highest int64, err error) {
	for i := range page {
		e := &page[i]
		e.Event = upgrade.Event(e.Event)
		highest = max(highest, e.Seq, e.Position)
	}
	sqlstore.ImportEvents(tx, page)
	return highest, nil
}

func importDeliveries(tx sqlstore.Tx, page []store.Delivery) (highest int64, err error) {
	for i := range page {
		page[i] = upgrade.Delivery(page[i])
		highest = max(highest, page[i].Seq)
	}
	if err := importMissingEndpoints(tx, page); err != nil {
		return 0, err
	}
	return highest, sqlstore.ImportDeliveries(tx, page)
}

// importMissingEndpoints adds a deleted endpoint for each delivery that has none. One
// could outlive its endpoint if it was committed while the tenant was being erased.
func importMissingEndpoints(tx sqlstore.Tx, page []store.Delivery) error {
	missing := map[store.Key]time.Time{}
	keys := sqlstore.NewRows("tenant, endpoint_id")
	for _, d := range page {
		key := store.Key{Tenant: d.Tenant, ID: d.EndpointID}
		if _, listed := missing[key]; !listed {
			missing[key] = d.CreatedAt
			keys.Add(key.Tenant, key.ID)
		}
	}
	tx.Select(sqlstore.Query{Index: sqlstore.TurnsByID, Columns: "tenant, endpoint_id", Keys: keys, Row: func(r sqlstore.Row) {
		delete(missing, store.Key{Tenant: r.Text(), ID: r.Text()})
	}})
	if err := tx.Flush(); err != nil {
		return err
	}
	var deleted []store.Endpoint
	for key, at := range missing {
		deleted = append(deleted, store.Endpoint{Tenant: key.Tenant, ID: key.ID, CreatedAt: at, DeletedAt: at})
	}
	sqlstore.ImportEndpoints(tx, deleted)
	return nil
}

func importAttempts(tx sqlstore.Tx, page []store.Attempt) (highest int64, err error) {
	for i := range page {
		page[i] = upgrade.Attempt(page[i])
		highest = max(highest, page[i].Seq)
	}
	sqlstore.ImportAttempts(tx, page)
	return highest, nil
}
