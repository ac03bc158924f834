package mysql

import (
	"context"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// One counter numbers events and deliveries. It belongs to no transaction, so nobody
// waits for it, and it is kept up with the clock, so a restore cannot set it back.
// On Vitess it is a sequence, and elsewhere the AUTO_INCREMENT of the tickets.

var tickets = &sqlstore.Index{Table: "outhook_ticket", Columns: "ticket, taker"}

// ticketSize is how many numbers a ticket stands for. It is part of the format.
const ticketSize = 16

// takeNumbers returns n rising numbers, none of them below [store.SeqFloor] of now.
// The session is in a transaction.
func (c *session) takeNumbers(n int, now time.Time) ([]int64, error) {
	if c.vitess {
		return c.takeFromSequence(n, now)
	}
	var numbers []int64
	taker := rand.Int64()
	for len(numbers) < n {
		taken, err := c.takeTickets(taker, min(maxRows, (n-len(numbers)+ticketSize-1)/ticketSize), now.UnixMicro())
		if err != nil {
			return nil, err
		}
		for _, ticket := range taken {
			for i := range int64(ticketSize) {
				numbers = append(numbers, ticket*ticketSize+i)
			}
		}
		taker++
	}
	return numbers[:n], nil
}

// takeTickets returns n tickets whose numbers are above floor, and queues the removal of
// their rows. The first row has a number of its own, which raises the counter if that
// is lower. The numbers that one statement is given are consecutive.
func (c *session) takeTickets(taker int64, n int, floor int64) (taken []int64, err error) {
	rows := sqlstore.OneRow(tickets.Columns, floor/ticketSize, taker)
	c.Run(sqlstore.SQL("INSERT INTO {db}outhook_ticket (ticket, taker) VALUES (?, ?), "+repeat("(NULL, "+strconv.FormatInt(taker, 10)+")", n), rows.Values...))
	err = c.send(sqlstore.SQL(`SELECT LAST_INSERT_ID(), @@auto_increment_increment`).Each(func(row sqlstore.Row) {
		first, step := row.Int(), row.Int()
		for i := range int64(n) {
			taken = append(taken, first+i*step)
			rows.Add(first+i*step, taker)
		}
	}))
	c.Delete(tickets, rows)
	return taken, err
}

// takeFromSequence skips ahead if the sequence lags the clock. Nodes that do so together
// each skip the whole way, so [session.keepUp] sees to it that the way is short.
func (c *session) takeFromSequence(n int, now time.Time) ([]int64, error) {
	first, err := c.advanceSequence(int64(n))
	if err != nil {
		return nil, err
	}
	if first < store.SeqFloor(now) {
		gap := now.UnixMicro() - first
		if first, err = c.advanceSequence(gap + int64(n)); err != nil {
			return nil, err
		}
		first += gap
	}
	numbers := make([]int64, n)
	for i := range numbers {
		numbers[i] = first + int64(i)
	}
	return numbers, nil
}

func (c *session) advanceSequence(n int64) (first int64, err error) {
	err = c.send(sqlstore.SQL("SELECT NEXT " + strconv.FormatInt(n, 10) + " VALUES FROM " + c.sequence).Each(func(row sqlstore.Row) { first = row.Int() }))
	c.counted.Store(first)
	return first, err
}

// sequenceCache returns how many numbers Vitess keeps in memory.
func (c *session) sequenceCache() (cache int64, err error) {
	err = c.send(sqlstore.SQL("SELECT cache FROM " + c.sequence + " WHERE id = 0").Each(func(row sqlstore.Row) { cache = row.Int() }))
	return cache, err
}

// keepUp raises a sequence that may lag the clock. The session is in no transaction.
func (c *session) keepUp(now time.Time) error {
	if !c.vitess || c.counted.Load() >= store.SeqFloor(now.Add(time.Second/2)) {
		return nil
	}
	return c.raiseCounter(now.UnixMicro())
}

// raiseCounter has all later numbers lie above floor. The session is in no transaction.
func (c *session) raiseCounter(floor int64) error {
	if !c.vitess {
		c.begin()
		if _, err := c.takeTickets(rand.Int64(), 1, floor); err != nil {
			return err
		}
		c.commit()
		return c.Flush()
	}
	if next, err := c.advanceSequence(1); err != nil || next >= floor {
		return err
	}
	c.Run(sqlstore.SQL("UPDATE "+c.sequence+" SET next_id = GREATEST(next_id, ?) WHERE id = 0", floor+1))
	cache, err := c.sequenceCache()
	if err != nil {
		return err
	}
	_, err = c.advanceSequence(cache + 1) // Vitess reads the table only for more than it has in memory
	return err
}

// takeNumber begins a transaction, and takes one number in it.
func (c *session) takeNumber() (int64, error) {
	var now time.Time
	c.writing = true
	c.ReadClock("", &now)
	if err := c.Flush(); err != nil {
		return 0, err
	}
	if err := c.keepUp(now); err != nil {
		return 0, err
	}
	c.begin()
	numbers, err := c.takeNumbers(1, now)
	if err != nil {
		return 0, err
	}
	return numbers[0], nil
}

// mendCounter raises the counter above every stored number, in case rows were copied
// here without it.
func (p *pool) mendCounter(ctx context.Context) error {
	err := p.call(ctx, func(c *session) error {
		var now time.Time
		var highest int64
		c.writing = true
		c.ReadClock("", &now)
		for _, primary := range []*sqlstore.Index{sqlstore.Events, sqlstore.Deliveries, sqlstore.Trail} {
			c.Select(sqlstore.Query{Index: primary, Columns: "seq", Order: "seq", Descending: true, Limit: 1, Row: func(row sqlstore.Row) {
				highest = max(highest, row.Int())
			}})
		}
		if err := c.Flush(); err != nil {
			return err
		}
		if !c.vitess && highest < now.UnixMicro() {
			return nil // each ticket is taken above the clock
		}
		return c.raiseCounter(max(highest, now.UnixMicro()))
	})
	if readOnly(err) { // a replica can still be listed
		return nil
	}
	return err
}
