package move

import (
	"context"

	"github.com/outhook/outhook/store/internal/migrate"
	"github.com/outhook/outhook/store/internal/sqlstore"
	"github.com/outhook/outhook/store/internal/transfer"
)

// pass is one reading of a database's tables, and sums up what it has read so far. The
// destination stores the pass that fills it.
type pass struct {
	migrate.Progress
	Digest digest `json:"digest"`
	Counts Result `json:"counts"`

	// Base is no lower than any Seq or feed position that the source had when the move
	// began. Events that have no position yet get those after it, in order, and so
	// follow all others in their feeds, as they would have in the source. It is zero
	// for a pass that reads the destination.
	Base   int64 `json:"base"`
	Placed int64 `json:"placed"`
}

// next reads the next page of some tables.
func (p *pass) next(ctx context.Context, from transfer.Reader, tables []*transfer.Table) (*transfer.Table, sqlstore.Rows, error) {
	table := tables[p.Step]
	page, last, err := from.Page(ctx, table, p.After)
	if err == nil && table == transfer.Events && p.Base != 0 {
		err = p.place(page)
	}
	if err != nil {
		return nil, page, err
	}
	p.Advance(last)
	p.Rows += int64(page.Len())
	p.Digest.add(table.Name, page)
	p.Counts.add(table, page)
	return table, page, nil
}

func (p *pass) place(events sqlstore.Rows) error {
	for i := range events.Len() {
		row := events.At(i)
		position := row[transfer.EventPosition].(int64)
		if max(position, row[transfer.EventSeq].(int64)) > p.Base {
			return ErrSourceChanged
		}
		if position == 0 {
			p.Placed++
			row[transfer.EventPosition] = p.Base + p.Placed
		}
	}
	return nil
}

// finish reads the rest of the tables, and shows each page to a function.
func (p *pass) finish(ctx context.Context, db *database, tables []*transfer.Table, visit func(sqlstore.Rows) error) error {
	from, err := db.Reader(ctx)
	for err == nil && p.Step < len(tables) {
		var page sqlstore.Rows
		if _, page, err = p.next(ctx, from, tables); err == nil {
			err = visit(page)
		}
	}
	return err
}

func (r *Result) add(table *transfer.Table, page sqlstore.Rows) {
	rows := int64(page.Len())
	switch table {
	case transfer.Tenants:
		r.Tenants += rows
	case transfer.Endpoints:
		r.Endpoints += rows
	case transfer.Events:
		r.Events += rows
	case transfer.Deliveries:
		r.Deliveries += rows
	case transfer.Attempts:
		r.Attempts += rows
	case transfer.Outcomes:
		for i := range page.Len() {
			if page.At(i)[transfer.OutcomeAttempt] != int64(0) {
				r.Attempts++
			}
		}
	}
}
