package sqlstore

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

const tenantColumns = "tenant, suspended, extra"

func readTenant(r Row) store.Tenant {
	return store.Tenant{ID: r.Text(), Settings: store.Settings{Suspended: r.Int() != 0, Extra: r.Bytes()}}
}

// hasSettings spares the reading of most tenants' rows.
var hasSettings = SQL("(suspended = 1 OR has_extra = 1)")

// selectSettings queues a query for the settings of tenants.
func selectSettings(c Session, tenants Rows) map[string]store.Settings {
	settings := map[string]store.Settings{}
	c.Select(Query{Index: Tenants, Columns: tenantColumns, Keys: tenants, Where: hasSettings, Row: func(r Row) {
		t := readTenant(r)
		settings[t.ID] = t.Settings
	}})
	return settings
}

func saveSettings(tx Tx, tenant string, settings store.Settings) {
	tx.Upsert(Tenants, tenantKeys(tenant),
		OneRow("suspended, has_extra, extra", flag(settings.Suspended), flag(len(settings.Extra) > 0), settings.Extra))
	if settings.Suspended || len(settings.Extra) > 0 {
		listTenants(tx, tenant)
	}
	changeRoutings(tx, tenant)
}

// listTenants has [Store.Tenants] list some tenants from now on. Their locks are held.
func listTenants(tx Tx, tenants ...string) {
	keys := tenantKeys(tenants...)
	tx.Upsert(Tenants, keys, OneRow("listed", slices.Repeat([]any{int64(1)}, keys.Len())...))
}

// Settings implements [store.Store].
func (s *Store) Settings(ctx context.Context, req store.SettingsRequest) (store.Settings, error) {
	keys := tenantKeys(req.Tenant)
	if req.Apply == nil {
		return read(ctx, s, func(c Session) (store.Settings, error) {
			stored := selectSettings(c, keys)
			err := c.Flush()
			return stored[req.Tenant], err
		})
	}
	return write(ctx, s, func(tx Tx) (store.Settings, error) {
		tx.Lock(Tenants, keys)
		stored := selectSettings(tx, keys)
		var now time.Time
		tx.ReadClock(req.Tenant, &now)
		if err := tx.Flush(); err != nil {
			return store.Settings{}, err
		}
		settings, trail, err := req.Apply(now, stored[req.Tenant])
		if err != nil {
			return settings, err
		}
		insertTrail(tx, req.Tenant, now, trail)
		saveSettings(tx, req.Tenant, settings)
		return settings, nil
	})
}

// Tenants implements [store.Store].
func (s *Store) Tenants(ctx context.Context, q store.TenantQuery) ([]store.Tenant, error) {
	query := Query{Columns: tenantColumns, Order: "tenant", Starts: OneRow("tenant", q.From), Limit: q.Limit}
	switch {
	case q.Suspended:
		query.Index = TenantsSuspended
		query.Where = SQL("has_extra >= ?", flag(q.HasExtra))
	case q.HasExtra:
		query.Index = TenantsWithExtra
	default:
		query.Index = Tenants
		query.Where = SQL("listed = 1")
	}
	return read(ctx, s, func(c Session) ([]store.Tenant, error) {
		// A tenant that has only ever had events is listed once a sweep has taken its tallies.
		var unswept []store.Tenant
		if query.Index == Tenants {
			collect(c, &unswept, func(r Row) store.Tenant { return store.Tenant{ID: r.Text()} },
				Query{Index: Tallies, Columns: "tenant", Order: "tenant", Grouped: true, Starts: query.Starts, Limit: q.Limit})
		}
		tenants, err := fetch(c, readTenant, query)
		tenants = append(tenants, unswept...)
		slices.SortStableFunc(tenants, func(a, b store.Tenant) int { return cmp.Compare(a.ID, b.ID) })
		return first(slices.CompactFunc(tenants, func(a, b store.Tenant) bool { return a.ID == b.ID }), q.Limit), err
	})
}
