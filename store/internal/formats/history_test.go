package formats_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/store"
)

// addOldHistory gives acme's endpoint "plain", in a database of format 1 or 2, events of
// 256 bytes, each with an idempotency key, a delivery that has succeeded and an attempt.
func addOldHistory(t testing.TB, db database, events int) {
	// Each dialect spells a time, a payload and an id of n.
	at, payload, digits := `1790000000000000 + n`, `CAST('"`+strings.Repeat("x", 254)+`"' AS BLOB)`, `printf('%032x', n)`
	switch db.kind() {
	case "postgres":
		at, payload, digits = `to_timestamp(1790000000) + n * interval '1 microsecond'`, `'"`+strings.Repeat("x", 254)+`"'::bytea`, `lpad(to_hex(n), 32, '0')`
	case "mysql":
		payload, digits = `'"`+strings.Repeat("x", 254)+`"'`, `LOWER(LPAD(HEX(n), 32, '0'))`
	}
	spell := strings.NewReplacer("{at}", at, "{payload}", payload, "{event}", `concat('evt_', `+digits+`)`, "{delivery}", `concat('whd_', `+digits+`)`,
		"{plain}", `(SELECT ref FROM outhook_endpoints WHERE tenant = 'acme' AND id = 'plain')`, "{numbers}", numbers(events))
	for _, statement := range oldHistory[db.kind()] {
		db.exec(t, spell.Replace(statement))
	}
}

// numbers returns a table of count values of n, from 1,000 on.
func numbers(count int) string {
	const digit = `(SELECT 0 AS d UNION ALL SELECT 1 UNION ALL SELECT 2 UNION ALL SELECT 3 UNION ALL SELECT 4
		UNION ALL SELECT 5 UNION ALL SELECT 6 UNION ALL SELECT 7 UNION ALL SELECT 8 UNION ALL SELECT 9)`
	sum, tables := "1000", []string{}
	for worth := 1; worth < count; worth *= 10 {
		sum += fmt.Sprintf(" + d%d.d * %[1]d", worth)
		tables = append(tables, fmt.Sprintf("%s d%d", digit, worth))
	}
	return fmt.Sprintf(`(SELECT %s AS n FROM %s) numbers WHERE n < %d ORDER BY n`, sum, strings.Join(tables, ", "), 1000+count)
}

const (
	eventColumns = `seq, tenant, id, type, idempotency_key, ordering_key, content_type, occurred_at, created_at, payload`
	eventValues  = `n, 'acme', {event}, 'invoice.paid', concat('invoice-', n), '', '', {at}, {at}, {payload}`
	fixedColumns = `seq, id, tenant, event_seq, event_id, event_type, ordering_key, created_at`
	fixedValues  = `n, {delivery}, 'acme', n, {event}, 'invoice.paid', '', {at}`
	stateColumns = `status, due_at, lease, attempts, last_status, last_error, updated_at`
	stateValues  = `'succeeded', {at}, 0, 1, 200, '', {at}`

	attemptColumns = `seq, number, started_at, duration, status, error, response`
	attemptValues  = `n, 1, {at}, 1000, 200, '', 'ok'`
	serverAttempts = `INSERT INTO outhook_attempts (` + attemptColumns + `, delivery_seq, delivery_id, tenant, endpoint_id)
		SELECT ` + attemptValues + `, n, {delivery}, 'acme', 'plain' FROM {numbers}`
)

var oldHistory = map[string][]string{
	"sqlite": {
		`INSERT INTO outhook_events (` + eventColumns + `) SELECT ` + eventValues + ` FROM {numbers}`,
		`INSERT INTO outhook_deliveries (` + fixedColumns + `, ` + stateColumns + `, endpoint) SELECT ` + fixedValues + `, ` + stateValues + `, {plain} FROM {numbers}`,
		`INSERT INTO outhook_attempts (` + attemptColumns + `, delivery, endpoint) SELECT ` + attemptValues + `, n, {plain} FROM {numbers}`,
	},
	"postgres": {
		`INSERT INTO outhook_events (` + eventColumns + `) SELECT ` + eventValues + ` FROM {numbers}`,
		`INSERT INTO outhook_deliveries (` + fixedColumns + `, endpoint_id) SELECT ` + fixedValues + `, 'plain' FROM {numbers}`,
		`INSERT INTO outhook_outcomes (seq, tenant, endpoint_id, ` + stateColumns + `) SELECT n, 'acme', 'plain', ` + stateValues + ` FROM {numbers}`,
		serverAttempts,
		`ANALYZE`,
	},
	"mysql": {
		`INSERT INTO outhook_events (` + eventColumns + `, position, period, size) SELECT ` + eventValues + `, 9223372036854775807, 0, 256 FROM {numbers}`,
		`INSERT INTO outhook_deliveries (` + fixedColumns + `, ` + stateColumns + `, endpoint_id, period, lane, outcome)
			SELECT ` + fixedValues + `, ` + stateValues + `, 'plain', 0, -1, 1 FROM {numbers}`,
		serverAttempts,
	},
}

// contents is all that a store holds, apart from feed positions, which a read may give.
type contents struct {
	Records    []store.Record
	Tenants    []store.Tenant
	Endpoints  []store.Endpoint
	Events     []store.Event
	Removed    store.Removed
	Deliveries []store.Delivery
	Attempts   []store.Attempt
}

func contentsOf(t testing.TB, s store.Store) (c contents) {
	const all = math.MaxInt16
	ctx := t.Context()
	c.Records = must(s.Records(ctx, store.RecordQuery{Limit: all}))
	c.Tenants = must(s.Tenants(ctx, store.TenantQuery{Limit: all}))
	c.Endpoints = must(s.Endpoints(ctx, store.EndpointQuery{AllTenants: true, Limit: all}))
	c.Deliveries = must(s.Deliveries(ctx, store.DeliveryQuery{AllTenants: true, Limit: all}))
	for feed := (store.EventsResult{More: true}); feed.More; {
		feed = must(s.Events(ctx, store.EventQuery{Tenant: "acme", After: feed.Next, Limit: all}))
		for _, e := range feed.Events {
			c.Events = append(c.Events, e.Event)
		}
		c.Removed = feed.Removed
	}
	for _, e := range c.Endpoints {
		c.Attempts = append(c.Attempts, must(s.Attempts(ctx, store.AttemptQuery{Tenant: e.Tenant, EndpointID: e.ID, Limit: all}))...)
	}
	require.NotEmpty(t, c.Attempts)
	return c
}
