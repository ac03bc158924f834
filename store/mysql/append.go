package mysql

import (
	"context"
	"errors"
	"slices"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

// Append implements [sqlstore.Driver]. It takes three round trips: to route, to take
// numbers and look for repeats, and to write.
func (p *pool) Append(ctx context.Context, b *sqlstore.Batch) error {
	err := p.callPrimary(ctx, p.db.Conn, func(c *session) error {
		// Routing comes before the transaction, as a large batch may take long over it.
		if err := c.route(b); err != nil {
			return err
		}
		if err := b.Decide(c, false); err != nil {
			return err
		}
		c.begin()
		taken := c.probe(freshNames(b))
		if err := c.number(b); err != nil {
			return err
		}
		if len(taken) > 0 {
			if err := b.Decide(c, true); err != nil {
				return err
			}
			if err := c.number(b); err != nil {
				return err
			}
		}
		c.insert(names, freshNames(b).rows(), "")
		if err := c.insertParts(b); err != nil {
			return err
		}
		c.commit()
		return nil
	})
	// A duplicate is a name that was taken after the probe, which the next try will find.
	if contended(err) || hasCode(err, codeDuplicate) {
		return errors.Join(sqlstore.ErrContended, err)
	}
	return err
}

// route routes a batch on a session that is in no transaction.
func (c *session) route(b *sqlstore.Batch) error {
	c.writing = true
	if err := b.Route(c); err != nil {
		return err
	}
	return c.keepUp(b.Now)
}

// freshNames returns the names of the events that are to be stored.
func freshNames(b *sqlstore.Batch) holders {
	h := holders{}
	for _, item := range slices.Concat(b.Parts()...) {
		h.addEvent(&item.Event)
	}
	return h
}

// number flushes the session, and gives each of those events and its deliveries a Seq.
func (c *session) number(b *sqlstore.Batch) error {
	var seqs []*int64
	for _, item := range slices.Concat(b.Parts()...) {
		seqs = append(seqs, &item.Event.Seq)
		for i := range item.Deliveries {
			seqs = append(seqs, &item.Deliveries[i].Seq)
		}
	}
	if len(seqs) == 0 {
		return c.Flush()
	}
	numbers, err := c.takeNumbers(len(seqs), b.Now)
	for i, n := range numbers {
		*seqs[i] = n
	}
	return err
}

// insertParts writes all but the names, one part at a time to bound the memory. The last
// part stays queued.
func (c *session) insertParts(b *sqlstore.Batch) error {
	for i, part := range b.Parts() {
		if i > 0 {
			if err := c.Flush(); err != nil {
				return err
			}
		}
		c.insert(sqlstore.Events, sqlstore.EventRows(part), "")
		c.Insert(sqlstore.Deliveries, sqlstore.DeliveryRows(part))
		b.InsertRest(c, part)
	}
	return nil
}
