package sqlitedb

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// queueHead is the front of an endpoint's queue. The writer keeps it up to date
// from what it writes, which spares most of a claim's queries.
type queueHead struct {
	inFlight []store.Delivery
	// firstDue is the earliest due time of an eligible delivery, or noTurn.
	firstDue int64
}

func (h *queueHead) earliest() int64 {
	first := h.firstDue
	for i := range h.inFlight {
		first = min(first, h.inFlight[i].DueAt.UnixMicro())
	}
	return first
}

func (s *session) readHead(row *endpointRow) (err error) {
	if row.head != nil {
		return nil
	}
	head := queueHead{firstDue: noTurn}
	err = s.eachDelivery(row, `endpoint = ? AND lane IN (0, 1) ORDER BY lane, due_at`, []any{row.ref}, func(d *store.Delivery) bool {
		if d.Status != store.StatusInFlight {
			head.firstDue = d.DueAt.UnixMicro()
			return false
		}
		head.inFlight = append(head.inFlight, *d)
		return true
	})
	if err == nil {
		row.head = &head
	}
	return err
}

// visit is what an update remembers of one view.
type visit struct {
	row *endpointRow
	// due is the front of the eligible lane, as far as it was read, and restDue
	// the earliest due time behind it.
	due     []dueRow
	restDue int64
	// named reports that rows were read whatever their lane, and newest that
	// they were read from the back of the eligible one.
	named, newest bool
}

type dueRow struct{ seq, at int64 }

func (s *session) view(v *visit, target *store.Target, now time.Time) (store.View, error) {
	row := v.row
	err := s.readHead(row)
	if err != nil {
		return store.View{}, err
	}
	// The caller may keep and change these, and the cache keeps them too.
	view := store.View{Endpoint: row.Endpoint, Settings: row.tenant.settings, InFlight: slices.Clone(row.head.inFlight)}
	view.Endpoint.Extra, view.Settings.Extra = bytes.Clone(view.Endpoint.Extra), bytes.Clone(view.Settings.Extra)
	for i := range view.InFlight {
		view.InFlight[i].Extra = bytes.Clone(view.InFlight[i].Extra)
	}

	v.restDue, v.named, v.newest = row.head.firstDue, len(target.Named) > 0, target.Newest
	switch {
	case target.Due <= 0 || row.head.firstDue > now.UnixMicro():
	case target.Newest:
		err = s.eachDelivery(row, `seq IN (SELECT seq FROM (
				SELECT seq FROM outhook_deliveries INDEXED BY outhook_deliveries_queue
				WHERE endpoint = ? AND lane = 1 AND due_at <= ? ORDER BY due_at DESC, seq DESC LIMIT ?
			) ORDER BY seq DESC LIMIT ?) ORDER BY seq DESC`,
			[]any{row.ref, now.UnixMicro(), max(target.Due, sqlstore.NewestAmong), target.Due}, keep(&view.Due))
	default:
		v.restDue = noTurn
		err = s.eachDelivery(row, `endpoint = ? AND lane = 1 ORDER BY due_at, seq`, []any{row.ref}, func(d *store.Delivery) bool {
			if len(view.Due) == target.Due || d.DueAt.After(now) {
				v.restDue = d.DueAt.UnixMicro()
				return false
			}
			view.Due, v.due = append(view.Due, *d), append(v.due, dueRow{d.Seq, d.DueAt.UnixMicro()})
			return true
		})
	}
	if err == nil && len(target.Named) > 0 {
		err = s.eachDelivery(row, `seq IN (SELECT value FROM json_each(?)) AND +endpoint = ?`, []any{list(target.Named), row.ref}, keep(&view.Named))
	}
	if err == nil && target.Successors {
		view.Successors, err = s.successors(row)
	}
	return view, err
}

// successors reads the next delivery of each ordering key that is in flight. The
// pending rows of such a key are all in the lane behind.
func (s *session) successors(row *endpointRow) (next []store.Delivery, err error) {
	keys := sqlstore.OrderingKeys(row.head.inFlight)
	if len(keys) == 0 {
		return nil, nil
	}
	err = s.eachDelivery(row, `seq IN (SELECT (
			SELECT seq FROM outhook_deliveries WHERE endpoint = ? AND ordering_key = k.value AND ordering_key <> '' AND lane = 2 ORDER BY event_seq LIMIT 1
		) FROM json_each(?) k)`, []any{row.ref, list(keys)}, keep(&next))
	return next, err
}

// advanceHead brings the head up to date with the deliveries just written, or
// drops it when it would have to be read to be known.
func (v *visit) advanceHead(written []store.Delivery, elected bool) {
	head := v.row.head
	if v.named || v.newest || elected {
		v.row.head = nil
		return
	}
	head.firstDue = v.restDue
	seqs := make([]int64, len(written))
	for i := range written {
		seqs[i] = written[i].Seq
	}
	slices.Sort(seqs)
	replaced := func(seq int64) bool {
		_, found := slices.BinarySearch(seqs, seq)
		return found
	}
	head.inFlight = slices.DeleteFunc(head.inFlight, func(d store.Delivery) bool { return replaced(d.Seq) })
	v.due = slices.DeleteFunc(v.due, func(r dueRow) bool { return replaced(r.seq) })
	for _, d := range written {
		switch d.Status {
		case store.StatusInFlight:
			d.Extra = bytes.Clone(d.Extra)
			head.inFlight = append(head.inFlight, d)
		case store.StatusPending:
			if d.OrderingKey == "" {
				head.firstDue = min(head.firstDue, d.DueAt.UnixMicro())
			}
		}
	}
	if len(head.inFlight) == 0 {
		head.inFlight = nil // an idle endpoint keeps no memory from its busiest moment
	}
	if len(v.due) > 0 {
		head.firstDue = min(head.firstDue, v.due[0].at)
	}
}

// eachDelivery passes an endpoint's deliveries to next until it returns false.
func (s *session) eachDelivery(row *endpointRow, where string, args []any, next func(*store.Delivery) bool) error {
	d := store.Delivery{Tenant: row.Tenant, EndpointID: row.ID}
	fields := deliveryFields(&d)
	return s.each(`SELECT `+deliveryColumns+` FROM outhook_deliveries d WHERE `+where, args, func(r scanner) error {
		if err := r.Scan(fields...); err != nil {
			return fmt.Errorf("sqlite: the row with seq %d in outhook_deliveries, of endpoint %q of tenant %q, is damaged: %w", d.Seq, row.ID, row.Tenant, err)
		}
		if next(&d) {
			return nil
		}
		return errEnough
	})
}

func keep(into *[]store.Delivery) func(*store.Delivery) bool {
	return func(d *store.Delivery) bool {
		*into = append(*into, *d)
		return true
	}
}
