package migrate

import (
	"time"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
	"github.com/outhook/outhook/store/upgrade"
)

func importStoreWide(tx sqlstore.Tx) error {
	var old store.Settings
	tx.Run(sqlstore.SQL(`SELECT extra FROM {db}outhook_store`).Each(func(r sqlstore.Row) { old.Extra = r.Bytes() }))
	if err := tx.Flush(); err != nil {
		return err
	}
	if record := upgrade.StoreWide(old); len(record.Value) > 0 {
		sqlstore.ImportRecords(tx, []store.Record{record})
	}
	tx.Run(sqlstore.SQL(`UPDATE {db}outhook_store SET extra = NULL`))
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
