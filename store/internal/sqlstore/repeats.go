package sqlstore

import (
	"cmp"
	"errors"

	"github.com/outhook/outhook/store"
)

// original is an event that others may repeat.
type original struct {
	*store.Event
	cancelled bool
	// partial reports a stored event of which only the names, the Seq and the size were read.
	partial bool
	size    int64
}

// name is an event's id or its idempotency key.
type name struct {
	tenant, text string
	isKey        bool
}

// names has the event that owns each name.
type names map[name]*original

func (n names) add(o *original) {
	n[name{o.Tenant, o.ID, false}] = o
	if o.IdempotencyKey != "" {
		n[name{o.Tenant, o.IdempotencyKey, true}] = o
	}
}

// repeatedBy returns the event that e repeats, if any.
func (n names) repeatedBy(e *store.Event) *original {
	return cmp.Or(n[name{e.Tenant, e.ID, false}], n[name{e.Tenant, e.IdempotencyKey, true}])
}

var errOriginalGone = errors.New("the event that another repeats has just been removed")

// Decide finds each event new, repeated or refused. It looks for stored events that have the
// same names if it is told to, or if any event would otherwise not be new. Unless the batch
// is shared, it returns the first refusal.
func (b *Batch) Decide(c Session, look bool) error {
	if !look && b.match(nil) {
		return nil
	}
	for {
		stored, err := b.lookUp(c)
		if err != nil {
			return err
		}
		b.match(stored)
		if err := b.judge(c); !errors.Is(err, errOriginalGone) {
			return err
		}
	}
}

// match pairs each event with the one that it repeats. It reports that all are new.
func (b *Batch) match(stored []*original) (allNew bool) {
	taken := make(names, 2*len(b.items))
	for _, o := range stored {
		taken.add(o)
	}
	allNew = true
	for _, item := range b.items {
		item.repeats = nil
		item.err = item.refusal
		if errors.Is(item.refusal, errCostly) {
			continue
		}
		item.repeats = taken.repeatedBy(&item.Event)
		if item.repeats != nil {
			item.err = nil
		}
		if item.fresh() {
			taken.add(&original{Event: &item.Event})
		}
		allNew = allNew && item.fresh()
	}
	return allNew
}

// SelectNamesakes queues queries for the tenant and seq of the stored events that have the
// names of the batch's.
func (b *Batch) SelectNamesakes(c Session, row func(Row)) {
	ids, keys := NewRows("tenant, id"), NewRows("tenant, idempotency_key")
	for _, item := range b.items {
		ids.Add(item.Event.Tenant, PackID(item.Event.ID))
		if item.Event.IdempotencyKey != "" {
			keys.Add(item.Event.Tenant, item.Event.IdempotencyKey)
		}
	}
	c.Select(Query{Index: EventsByID, Columns: "tenant, seq", Keys: ids, Row: row})
	c.Select(Query{Index: EventsByKey, Columns: "tenant, seq", Keys: keys, Row: row})
}

// lookUp returns those events.
func (b *Batch) lookUp(c Session) ([]*original, error) {
	var refs []Ref
	b.SelectNamesakes(c, func(r Row) { refs = append(refs, readRef(r)) })
	if err := c.Flush(); err != nil || len(refs) == 0 {
		return nil, err
	}
	return fetch(c, func(r Row) *original {
		e := &store.Event{Seq: r.Int(), Tenant: r.Text(), ID: unpackID(r.Bytes()), IdempotencyKey: r.Text()}
		return &original{Event: e, partial: true, size: r.Int()}
	}, Query{Index: Events, Columns: "seq, tenant, id, idempotency_key, size", Keys: refKeys("seq", refs...)})
}

// judge shows each repeat to its caller. It holds only a part's worth of stored payloads.
func (b *Batch) judge(c Session) error {
	var whole map[int64]*original
	for i, item := range b.items {
		if first := item.repeats; first != nil && item.repeat != nil {
			if first.partial && whole[first.Seq] == nil {
				var err error
				if whole, err = loadOriginals(c, b.items[i:]); err != nil {
					return err
				}
			}
			if first.partial {
				first = whole[first.Seq]
			}
			item.err = item.repeat(first.Event, first.cancelled)
		}
		if item.err != nil && !b.shared {
			return item.err
		}
	}
	return nil
}

// loadOriginals reads the stored events that the first of some items repeat.
func loadOriginals(c Session, items []*Item) (map[int64]*original, error) {
	var refs []Ref
	var size int64
	for _, item := range items {
		if size >= maxPartBytes || len(refs) >= maxPartRows {
			break
		}
		if first := item.repeats; first != nil && first.partial {
			refs = append(refs, Ref{first.Tenant, first.Seq})
			size += first.size
		}
	}
	hasCancelled := map[int64]bool{}
	c.Select(Query{
		Index: DeliveriesByEvent, Columns: "event_seq", Keys: refKeys("event_seq", refs...),
		Where: SQL("(SELECT status FROM {db}outhook_unsent o WHERE o.tenant = t.tenant AND o.seq = t.seq) = ?", cancelled),
		Row:   func(r Row) { hasCancelled[r.Int()] = true },
	})
	events, err := loadEvents(c, refs, true)
	if err != nil {
		return nil, err
	}
	whole := make(map[int64]*original, len(events))
	for _, ref := range refs {
		e, ok := events[ref.N]
		if !ok {
			return nil, errOriginalGone
		}
		whole[e.Seq] = &original{Event: &e, cancelled: hasCancelled[e.Seq]}
	}
	return whole, nil
}
