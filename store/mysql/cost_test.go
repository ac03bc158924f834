package mysql_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/mysqltest"
)

func TestAListingReadsFewRowsOfALongHistory(t *testing.T) {
	mysqltest.Long(t)
	mysqltest.SkipOnVitess(t, "its sessions have no counters")
	t.Parallel()
	const history, page = 20_000, 10
	url, ctx := mysqltest.URL(t), t.Context()
	pool := mysqltest.Pool(t, url, "interpolateParams=true", "multiStatements=true")
	pool.SetMaxOpenConns(1)
	s := openOn(t, pool)
	newNode(t, s, "busy", "quiet")
	add := func(tenant, prefix string, n int, status store.Status) {
		req := store.AppendRequest{Route: func(i int, r store.Routing) ([]store.Delivery, error) {
			return []store.Delivery{{ID: fmt.Sprint(prefix, i), EndpointID: "shop", Status: status, UpdatedAt: r.Now}}, nil
		}}
		for i := range n {
			req.Events = append(req.Events, store.Event{Tenant: tenant, ID: fmt.Sprint(prefix, i), Type: "order.placed"})
		}
		must(s.Append(ctx, req))
	}
	add("quiet", "first", 3, store.StatusSucceeded)
	add("busy", "rare", 3, store.StatusDead)
	add("busy", "old", history, store.StatusSucceeded)
	const day = "86400000000"
	mysqltest.Exec(t, url, "UPDATE outhook_event SET seq = seq - "+day+", created_at = created_at - "+day, "UPDATE outhook_name SET seq = seq - "+day,
		"UPDATE outhook_delivery SET seq = seq - "+day+", event_seq = event_seq - "+day,
		"UPDATE outhook_outcome SET seq = seq - "+day, "UPDATE outhook_unsent SET seq = seq - "+day)
	add("busy", "recent", 3, store.StatusSucceeded)
	for q, more := (store.EventQuery{Tenant: "busy", Limit: 1000}), true; more; { // this gives out the feed's positions
		result := must(s.Events(ctx, q))
		q.After, more = result.Next, result.More
	}
	mysqltest.Exec(t, url, "ANALYZE TABLE outhook_event, outhook_delivery")

	since := time.Now().Add(-time.Hour)
	for name, list := range map[string]func() int{
		"since": func() int {
			return len(must(s.Deliveries(ctx, store.DeliveryQuery{Tenant: "busy", Since: since, Limit: page})))
		},
		"a rare status": func() int {
			return len(must(s.Deliveries(ctx, store.DeliveryQuery{Tenant: "busy", Status: store.StatusDead, Descending: true, Limit: page})))
		},
		"a quiet tenant": func() int {
			return len(must(s.Deliveries(ctx, store.DeliveryQuery{Tenant: "quiet", Descending: true, Limit: page})))
		},
		"the feed since": func() int {
			return len(must(s.Events(ctx, store.EventQuery{Tenant: "busy", Since: since, Limit: page})).Events)
		},
	} {
		before := mysqltest.RowsRead(t, pool)
		require.Equal(t, 3, list(), name)
		assert.Less(t, mysqltest.RowsRead(t, pool)-before, history/10, name)
	}
}
