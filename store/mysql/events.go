package mysql

import (
	"cmp"
	"context"
	"slices"

	"github.com/outhook/outhook/store"
)

// smallPayload is the size up to which a payload is read with its event. So
// maxList events fit in the 16 MiB that Vitess allows an answer.
const smallPayload = 16 << 10

// loadEvents returns those of the events that exist, by Seq.
func loadEvents(ctx context.Context, c *session, refs []ref) (map[int64]store.Event, error) {
	type sized struct {
		store.Event
		size int
	}
	slices.SortFunc(refs, func(a, b ref) int { return cmp.Compare(a.n, b.n) })
	events := make(map[int64]store.Event, len(refs))
	var large [][]ref
	room := 0
	err := c.send(ctx, chunked(slices.Compact(refs), func(refs []ref) statement {
		return visit(stmt(`SELECT `+eventHeader+`, IF(size <= ?, payload, NULL), size FROM {db}outhook_events FORCE INDEX (PRIMARY) WHERE ?`, smallPayload, among("seq", refs)),
			func(e *sized) []any { return append(eventHeaderFields(&e.Event), &e.Payload, &e.size) },
			func(e sized) {
				if e.size <= smallPayload {
					events[e.Seq] = e.Event
					return
				}
				if room -= e.size; room < 0 {
					large, room = append(large, nil), 4*maxPacket-e.size
				}
				large[len(large)-1] = append(large[len(large)-1], ref{e.Tenant, e.Seq})
			})
	})...)
	if err != nil {
		return nil, err
	}
	return events, c.send(ctx, column(large, func(refs []ref) statement {
		return visit(stmt(`SELECT `+eventHeader+`, payload FROM {db}outhook_events FORCE INDEX (PRIMARY) WHERE ?`, among("seq", refs)),
			func(e *store.Event) []any { return append(eventHeaderFields(e), &e.Payload) },
			func(e store.Event) { events[e.Seq] = e })
	})...)
}

// FindEvents implements [store.Finder].
func (s *Store) FindEvents(ctx context.Context, q store.FindQuery) (events []store.Event, err error) {
	if q.ID == "" && len(q.Labels) == 0 {
		return nil, ctx.Err()
	}
	err = s.call(ctx, func(c *session) error {
		// An event may go between the two queries, so this repeats until the page is full.
		for events = nil; len(events) < q.Limit; {
			page := q
			page.Limit = min(maxList, q.Limit-len(events))
			refs, err := fetch(ctx, c, selectEvents(page), refFields)
			if err != nil || len(refs) == 0 {
				return err
			}
			err = c.send(ctx, collect(stmt(`SELECT `+eventHeader+` FROM {db}outhook_events FORCE INDEX (PRIMARY) WHERE ? ORDER BY seq DESC`,
				among("seq", refs)), &events, eventHeaderFields))
			if err != nil || len(refs) < page.Limit {
				return err
			}
			q.After = refs[len(refs)-1].n
		}
		return nil
	})
	return events, err
}

// selectEvents lists the refs of the events that a query finds.
func selectEvents(q store.FindQuery) statement {
	var where conditions
	where.tenant("f.tenant", q.Tenant, q.AllTenants)
	where.after("f.event_seq", q.After, true)
	from, others := `{db}outhook_keys f FORCE INDEX (PRIMARY)`, q.Labels
	if q.ID != "" {
		where.add(`f.name = ?`, idName(q.ID))
	} else {
		from, others = `{db}outhook_labels f FORCE INDEX (by_tenant)`, others[1:]
		if q.AllTenants {
			from = `{db}outhook_labels f FORCE INDEX (by_label)`
		}
		where.add(`f.name = ? AND f.value = ?`, q.Labels[0].Name, q.Labels[0].Value)
	}
	for _, l := range others {
		where.add(`EXISTS (SELECT 1 FROM {db}outhook_labels o WHERE o.tenant = f.tenant AND o.event_seq = f.event_seq AND o.name = ? AND o.value = ?)`, l.Name, l.Value)
	}
	return stmt(`SELECT f.tenant, f.event_seq FROM `+from+` WHERE ? ORDER BY f.event_seq DESC LIMIT ?`, where.all(), q.Limit)
}
