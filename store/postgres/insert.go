package postgres

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// A large batch is sent in parts, one round trip each, since the driver holds
// several copies of whatever it is sending. A part ends with the event that
// reaches either limit.
const (
	maxInsertBytes = 2 << 20
	maxInsertRows  = 10_000
)

var errFirstGone = errors.New("postgres: the event that this one repeats has just been removed; try again")

// appendItem is one event on its way in.
type appendItem struct {
	event      store.Event
	labels     []store.Label
	route      func(store.Routing) ([]store.Delivery, error)
	deliveries []store.Delivery

	result store.Appended
	err    error
}

func itemsOf(req store.AppendRequest) []*appendItem {
	items := make([]*appendItem, len(req.Events))
	for i := range items {
		items[i] = &appendItem{event: req.Events[i], route: func(r store.Routing) ([]store.Delivery, error) { return req.Route(i, r) }}
		if len(req.Labels) > 0 {
			items[i].labels = req.Labels[i]
		}
	}
	return items
}

func resultOf(items []*appendItem) (store.AppendResult, error) {
	for _, item := range items {
		if item.err != nil {
			return store.AppendResult{}, item.err
		}
	}
	return store.AppendResult{Events: column(items, func(item *appendItem) store.Appended { return item.result })}, nil
}

// insert stores routed events between two lists of statements, and then gives
// each item its result or its error.
func (s *Store) insert(ctx context.Context, send sender, items []*appendItem, before, after []statement) error {
	inserted := make(map[int64]bool, len(items))
	note := func(row scanner) error {
		var seq int64
		err := row.Scan(&seq)
		inserted[seq] = true
		return err
	}
	statements := before
	for i, part := range partsOf(items) {
		if i > 0 {
			if err := send(ctx, statements...); err != nil {
				return err
			}
			// A whole statement goes first, so that the server does not count the
			// upload of the next as time spent idle in the transaction.
			statements = []statement{stmt("SELECT")}
		}
		statements = append(statements, s.insertStatement(part).each(note))
		statements = append(statements, insertLabels(part)...)
	}
	if statements = append(statements, after...); len(statements) > 0 {
		if err := send(ctx, statements...); err != nil {
			return err
		}
	}

	var others []*appendItem
	for _, item := range items {
		if inserted[item.event.Seq] {
			item.result = store.Appended{ID: item.event.ID, Seq: item.event.Seq}
		} else if !errors.Is(item.err, errHeavyTenant) {
			others = append(others, item)
		}
	}
	if len(others) == 0 {
		return nil
	}
	return findFirsts(ctx, send, others)
}

// partsOf divides the items that were not refused among statements.
func partsOf(items []*appendItem) (parts [][]*appendItem) {
	var size, rows int
	for _, item := range items {
		if item.err != nil {
			continue
		}
		if len(parts) == 0 || size >= maxInsertBytes || rows >= maxInsertRows {
			parts, size, rows = append(parts, nil), 0, 0
		}
		parts[len(parts)-1] = append(parts[len(parts)-1], item)
		size += len(item.event.Payload) + len(item.event.Extra)
		rows += 1 + len(item.deliveries) + len(item.labels)
	}
	return parts
}

// insertLabels follows insertStatement. It leaves out the labels of a repeat,
// whose Seq no event has.
func insertLabels(items []*appendItem) []statement {
	var seqs []int64
	var labels []store.Label
	for _, item := range items {
		seqs, labels = append(seqs, slices.Repeat([]int64{item.event.Seq}, len(item.labels))...), append(labels, item.labels...)
	}
	if len(labels) == 0 {
		return nil
	}
	names, values := labelColumns(labels)
	return []statement{stmt(`INSERT INTO {schema}outhook_labels (event_seq, tenant, name, value)
		SELECT l.seq, e.tenant, l.name, l.value FROM unnest($1::bigint[], $2::text[], $3::text[]) l (seq, name, value),
		LATERAL (SELECT tenant FROM {schema}outhook_events WHERE seq = l.seq LIMIT 1) e`, seqs, names, values)}
}

// insertStatement writes events, their deliveries and markers. A repeat is
// skipped, since a unique violation would abort the application's transaction.
func (s *Store) insertStatement(items []*appendItem) statement {
	// The payloads go as one value, and last: as an array they would be copied
	// each time that pgx grows its buffers.
	starts, next := make([]int32, len(items)), int32(1)
	ds := make([]*store.Delivery, 0, len(items))
	for i, item := range items {
		starts[i], next = next, next+int32(len(item.event.Payload))
		for _, d := range item.deliveries {
			e := &item.event
			d.EventSeq, d.Tenant, d.EventID, d.EventType, d.OrderingKey = e.Seq, e.Tenant, e.ID, e.Type, e.OrderingKey
			ds = append(ds, &d)
		}
	}
	return stmt(`WITH events AS (
			INSERT INTO {schema}outhook_events (seq, tenant, id, type, idempotency_key, ordering_key, content_type, occurred_at, extra, payload, created_at, labelled)
			SELECT seq, tenant, id, type, idempotency_key, ordering_key, content_type, occurred_at, extra,
				substring($31::bytea FROM start FOR length), $28::timestamptz, nullif(labelled, false)
			FROM unnest($17::bigint[], $18::text[], $19::text[], $20::text[], $21::text[], $22::text[], $23::text[], $24::timestamptz[], $25::bytea[], $26::int[], $27::int[], $30::boolean[])
				u (seq, tenant, id, type, idempotency_key, ordering_key, content_type, occurred_at, extra, start, length, labelled)
			ON CONFLICT DO NOTHING RETURNING seq
		), new AS (
			SELECT nextval($29::text::regclass) AS seq, $28::timestamptz AS created_at, u.*
			FROM unnest(`+stateArrays+`, $10::bigint[], $11::text[], $12::text[], $13::text[], $14::text[], $15::text[], $16::text[])
				u (lane, `+stateColumns+`, event_seq, id, tenant, endpoint_id, event_id, event_type, ordering_key)
			WHERE (event_seq IN (SELECT seq FROM events)) IS TRUE
		), deliveries AS (
			INSERT INTO {schema}outhook_deliveries (`+fixedColumns+`) SELECT `+fixedColumns+` FROM new
		), queued AS (
			INSERT INTO {schema}outhook_queue (lane, `+deliveryColumns+`) SELECT lane, `+deliveryColumns+` FROM new WHERE lane >= 0
		), finished AS (
			INSERT INTO {schema}outhook_outcomes (seq, tenant, endpoint_id, `+stateColumns+`)
			SELECT seq, tenant, endpoint_id, `+stateColumns+` FROM new WHERE lane < 0
		), markers AS (
			INSERT INTO {schema}outhook_markers (tenant, endpoint_id, ordering_key, due_at)
			SELECT tenant, endpoint_id, ordering_key, min(due_at) FROM new WHERE lane >= 0 GROUP BY 1, 2, 3
		)
		SELECT seq FROM events`,
		stateArgs(ds,
			column(ds, func(d *store.Delivery) int64 { return d.EventSeq }),
			column(ds, func(d *store.Delivery) string { return d.ID }),
			column(ds, func(d *store.Delivery) string { return d.Tenant }),
			column(ds, func(d *store.Delivery) string { return d.EndpointID }),
			column(ds, func(d *store.Delivery) string { return d.EventID }),
			column(ds, func(d *store.Delivery) string { return d.EventType }),
			column(ds, func(d *store.Delivery) string { return d.OrderingKey }),

			column(items, func(i *appendItem) int64 { return i.event.Seq }),
			column(items, func(i *appendItem) string { return i.event.Tenant }),
			column(items, func(i *appendItem) string { return i.event.ID }),
			column(items, func(i *appendItem) string { return i.event.Type }),
			column(items, func(i *appendItem) string { return i.event.IdempotencyKey }),
			column(items, func(i *appendItem) string { return i.event.OrderingKey }),
			column(items, func(i *appendItem) string { return i.event.ContentType }),
			column(items, func(i *appendItem) time.Time { return i.event.OccurredAt }),
			column(items, func(i *appendItem) []byte { return i.event.Extra }),
			starts,
			column(items, func(i *appendItem) int32 { return int32(len(i.event.Payload)) }),
			items[0].event.CreatedAt,
			s.schema.qualify("{schema}outhook_delivery_seq"),
			column(items, func(i *appendItem) bool { return len(i.labels) > 0 }),
			bytes.Join(column(items, func(i *appendItem) []byte { return i.event.Payload }), nil),
		)...)
}

// findFirsts settles the items that were not inserted: those that were skipped,
// and those that Route refused, which may be repeats all the same.
func findFirsts(ctx context.Context, send sender, items []*appendItem) error {
	refused := column(items, func(item *appendItem) bool { return item.err != nil })
	for _, item := range items {
		item.err = cmp.Or(item.err, errFirstGone)
	}
	return send(ctx, stmt(`SELECT u.i - 1, `+eventColumns+`
		FROM unnest($1::text[], $2::text[], $3::text[], $4::bigint[]) WITH ORDINALITY u (tenant, id, key, seq, i), LATERAL (
			SELECT * FROM (
				SELECT *, 1 AS choice FROM {schema}outhook_events WHERE id = u.id AND tenant = u.tenant
				UNION ALL
				SELECT *, 2 FROM {schema}outhook_events WHERE idempotency_key = u.key AND tenant = u.tenant AND idempotency_key <> ''
			) found ORDER BY found.seq > u.seq, choice LIMIT 1
		) e`,
		column(items, func(i *appendItem) string { return i.event.Tenant }),
		column(items, func(i *appendItem) string { return i.event.ID }),
		column(items, func(i *appendItem) string { return i.event.IdempotencyKey }),
		column(items, func(i *appendItem) int64 { return i.event.Seq }),
	).each(func(row scanner) error {
		var i int
		var first store.Event
		if err := row.Scan(append([]any{&i}, eventFields(&first)...)...); err != nil {
			return err
		}
		// A refusal stands against an event that came after it.
		if item := items[i]; !refused[i] || first.Seq < item.event.Seq {
			item.result, item.err = sqlstore.Repeat(&first, &item.event)
		}
		return nil
	}))
}
