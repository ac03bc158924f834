package postgres

import (
	"context"
	"fmt"
	"slices"
)

// counter is a sequence, and a query for the highest of its values that is stored.
type counter struct{ sequence, highest string }

// The last two have no index of their own, so their queries visit the last row
// of each tenant or endpoint.
var counters = []counter{
	{"outhook_event_seq", `SELECT max(seq) FROM {schema}outhook_events`},
	{"outhook_delivery_seq", `SELECT max(seq) FROM {schema}outhook_deliveries`},
	{"outhook_feed_position", `WITH RECURSIVE last AS (
			(SELECT tenant FROM {schema}outhook_events ORDER BY tenant DESC LIMIT 1)
			UNION ALL
			SELECT next.* FROM last, LATERAL (SELECT tenant FROM {schema}outhook_events WHERE tenant < last.tenant ORDER BY tenant DESC LIMIT 1) next
		) SELECT greatest(max((SELECT position FROM {schema}outhook_events WHERE tenant = last.tenant AND position IS NOT NULL ORDER BY position DESC LIMIT 1)),
			(SELECT max(removed_position) FROM {schema}outhook_tenants)) FROM last`},
	{"outhook_attempts_seq_seq", `WITH RECURSIVE last AS (
			(SELECT endpoint_id, tenant, seq FROM {schema}outhook_attempts ORDER BY endpoint_id DESC, tenant DESC, seq DESC LIMIT 1)
			UNION ALL
			SELECT next.* FROM last, LATERAL (
				SELECT endpoint_id, tenant, seq FROM {schema}outhook_attempts WHERE (endpoint_id, tenant) < (last.endpoint_id, last.tenant)
				ORDER BY endpoint_id DESC, tenant DESC, seq DESC LIMIT 1) next
		) SELECT max(seq) FROM last`},
}

// counterMargin is how far beyond the stored values a counter is put. The values
// that it gave last may belong to rows that have been erased since.
const counterMargin = 1_000_000

// lagging reports, for each counter, the highest stored value if the sequence
// has not reached it, and otherwise 0. It passes over a sequence that the role
// may not read. The rows are those of the statement's snapshot and the sequence
// is read as it stands, so nodes that are running cannot make it seem behind.
func (s *Store) lagging(behind []int64) []statement {
	statements := make([]statement, len(counters))
	for i, c := range counters {
		statements[i] = stmt(`SELECT CASE WHEN highest > coalesce(pg_sequence_last_value(name), 0) THEN highest ELSE 0 END
			FROM to_regclass($1::text) name, LATERAL (SELECT (`+c.highest+`) OFFSET 0) stored (highest)
			WHERE has_sequence_privilege(name, 'USAGE, SELECT') AND current_setting('transaction_read_only') = 'off'`,
			s.schema.qualify("{schema}"+c.sequence)).into(&behind[i])
	}
	return statements
}

// mendCounters moves sequences past the stored rows. Logical replication copies
// rows without their sequences, and so do some other ways to move a database.
func (s *Store) mendCounters(ctx context.Context) error {
	behind := make([]int64, len(counters))
	return s.withConn(ctx, func(send sender) error {
		if err := send(ctx, transaction(fixedPlans, s.lagging(behind)...)...); err != nil || !slices.ContainsFunc(behind, func(n int64) bool { return n > 0 }) {
			return err
		}
		// Nodes that start together take turns, so that none sets a counter back.
		if err := send(ctx, append([]statement{begin, fixedPlans, s.lockMigrations()}, s.lagging(behind)...)...); err != nil {
			return err
		}
		for i, c := range counters {
			if behind[i] == 0 {
				continue
			}
			name := s.schema.qualify("{schema}" + c.sequence)
			if err := send(ctx, stmt(`SELECT setval($1::text::regclass, $2::bigint)`, name, behind[i]+counterMargin)); err != nil {
				return fmt.Errorf("the sequence %s is behind the stored rows, as after logical replication; "+
					"open the store once as the tables' owner, who can move it to %d: %w", name, behind[i]+counterMargin, err)
			}
		}
		return send(ctx, commit)
	})
}
