package mysql

import (
	"context"
	"errors"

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
		fresh, err := c.numberUntaken(b)
		if err != nil {
			return err
		}
		c.insert(names, freshNames(fresh).rows(), "")
		if err := c.insertParts(b, fresh); err != nil {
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

// parts are the events of a batch that are no repeats.
type parts = [][]*sqlstore.Item

func freshNames(fresh parts) holders {
	h := holders{}
	for _, part := range fresh {
		for _, item := range part {
			h.addEvent(&item.Event)
		}
	}
	return h
}

// numberUntaken numbers the fresh events, once the probe has shown that none is a repeat.
func (c *session) numberUntaken(b *sqlstore.Batch) (parts, error) {
	fresh := b.Parts()
	taken := c.probe(freshNames(fresh))
	if err := c.number(b, fresh); err != nil || len(taken) == 0 {
		return fresh, err
	}
	if err := b.Decide(c, true); err != nil {
		return nil, err
	}
	fresh = b.Parts()
	return fresh, c.number(b, fresh)
}

// number flushes the session, and gives each event and delivery its Seq.
func (c *session) number(b *sqlstore.Batch, fresh parts) error {
	var seqs []*int64
	for _, part := range fresh {
		for _, item := range part {
			seqs = append(seqs, &item.Event.Seq)
			for i := range item.Deliveries {
				seqs = append(seqs, &item.Deliveries[i].Seq)
			}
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
func (c *session) insertParts(b *sqlstore.Batch, fresh parts) error {
	for i, part := range fresh {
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
