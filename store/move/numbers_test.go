package move_test

import (
	"database/sql"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/mysqltest"
	"github.com/outhook/outhook/store/internal/transfer"
	"github.com/outhook/outhook/store/move"
)

func TestNoNumberIsUsedAgainThoughTheCounterIsAheadOfTheClock(t *testing.T) {
	onEach(t, func(t *testing.T, db move.Location) {
		a, ctx, first := newApplication(t), t.Context(), newSQLite(t)
		if strings.HasPrefix(db.URL, "mysql:") && !mysqltest.OnVitess() {
			db.URL += "?sql_mode='ANSI'"
		}
		a.fill(first)
		ahead := time.Now().Add(time.Hour).UnixMicro()
		tables := must(transfer.SQLite(ctx, pathOf(first), "", false))
		require.NoError(t, tables.Raise(ctx, ahead))
		require.NoError(t, tables.Close())

		// Each event is erased, so that only the counter knows of its number.
		lastEvent, lastEntry := ahead, int64(0)
		stops := []move.Location{first, db, newSQLite(t)}
		for i, at := range stops {
			if i > 0 {
				run(t, stops[i-1], at)
			}
			a.on(at, func(d *delivery.Dispatcher) {
				acme := d.Tenant("acme")
				ordered := event("erased", "main")
				ordered.OrderingKey = "order"
				a.enqueue(d, ordered)
				sequence := must(acme.Event(ctx, "erased")).Sequence
				assert.Greater(t, sequence, lastEvent, "stop %d", i)
				must(d.Store().EraseEvents(ctx, store.EraseEventsRequest{Tenant: "acme", IDs: []string{"erased"}, Limit: 1, Trail: []store.TrailEntry{{Kind: "newest"}}}))
				entry := must(d.Store().Trail(ctx, store.TrailQuery{AllTenants: true, Limit: 1}))[0]
				assert.Equal(t, "newest", entry.Kind)
				assert.Greater(t, entry.Seq, lastEntry, "stop %d", i)
				lastEvent, lastEntry = sequence, entry.Seq
			})
		}
	})
}

func TestAMoveCopiesEveryColumnOfEveryTable(t *testing.T) {
	t.Parallel()
	at := newSQLite(t)
	with(t, at, func(store.Store) {})
	pool := must(sql.Open("sqlite", pathOf(at)))
	defer func() { assert.NoError(t, pool.Close()) }()
	// What this leaves out is copied by other means, or belongs to one database.
	var stored string
	require.NoError(t, pool.QueryRowContext(t.Context(), `SELECT group_concat(t.name || '.' || c.name) FROM sqlite_master t, pragma_table_info(t.name) c
		WHERE t.type = 'table' AND t.name LIKE 'outhook%' AND c.name <> 'span'
		AND t.name NOT IN ('outhook_store', 'outhook_transfer', 'outhook_epoch', 'outhook_counter', 'outhook_span')`).Scan(&stored))

	var copied []string
	for _, table := range slices.Concat(transfer.Tables, []*transfer.Table{transfer.Records}) {
		for _, column := range table.Columns() {
			copied = append(copied, "outhook_"+table.Name+"."+column)
		}
	}
	assert.ElementsMatch(t, strings.Split(stored, ","), copied)
}
