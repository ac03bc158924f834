package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// shortLockWait makes an insert give up on an idempotency key that an open
// transaction holds, instead of keeping its neighbours and a connection waiting.
var shortLockWait = stmt(`SELECT set_config('lock_timeout', '20ms', true)`)

// maxCancellations is how often an append is run again after the server has cancelled it.
// A lock timeout that falls between two waits is reported as a cancellation. So is a
// statement timeout, which would come back every time.
const maxCancellations = 3

// Append implements [sqlstore.Driver]. A shared commit usually takes two round trips.
func (db *database) Append(ctx context.Context, b *sqlstore.Batch) error {
	run := func(c *call) error {
		tx, err := c.append(ctx, b, shortLockWait)
		if err != nil {
			return err
		}
		return tx.exec(commit)
	}
	err := db.withCall(ctx, db.pool, run)
	for n := 0; n < maxCancellations && hasCode(err, queryCanceled); n++ {
		err = db.withCall(ctx, db.pool, run)
	}
	if hasCode(err, uniqueViolation, lockNotAvailable, deadlockDetected) {
		return fmt.Errorf("%w: %w", sqlstore.ErrContended, err)
	}
	if err == nil {
		db.hints.add(b.Endpoints())
	}
	return err
}

// append returns an open transaction that has the batch's last rows queued. It looks for
// repeats first, so an insert meets a name that is taken only in a race.
func (c *call) append(ctx context.Context, b *sqlstore.Batch, beforeInserts ...sqlstore.Statement) (*session, error) {
	tx := c.begin(ctx)
	reader := tx
	var numbers numbers
	if b.Shared() || len(b.Items()) == 1 {
		numbers.reserve(tx, likelyNumbers(b))
	} else { // A large batch may take long over its routing, so that comes before BEGIN.
		reader = c.reader(ctx)
	}
	var taken bool
	b.SelectNamesakes(reader, func(sqlstore.Row) { taken = true })
	if err := b.Route(reader); err != nil {
		return nil, err
	}
	if err := b.Decide(reader, taken); err != nil {
		return nil, err
	}
	parts := b.Parts()
	if err := numbers.assign(tx, b, parts); err != nil {
		return nil, err
	}
	tx.queued = append(tx.queued, beforeInserts...)
	for i, part := range parts {
		if i > 0 {
			if err := tx.Flush(); err != nil {
				return nil, err
			}
			// A whole statement goes first, so that the server does not count the
			// upload of the next as time spent idle in the transaction.
			tx.Run(stmt("SELECT"))
		}
		tx.Insert(sqlstore.Events, sqlstore.EventRows(part))
		tx.Insert(sqlstore.Deliveries, sqlstore.DeliveryRows(part))
		b.InsertRest(tx, part)
	}
	return tx, nil
}

// numbers is a run of numbers that one append has reserved for its events and deliveries.
type numbers struct{ next, end int64 }

// likelyNumbers is how many to reserve before routing has told how many are needed. Those
// that are not used push the counter ahead of the clock, by a microsecond each.
func likelyNumbers(b *sqlstore.Batch) int64 { return 16 + 4*int64(len(b.Items())) }

func (n *numbers) reserve(s *session, count int64) {
	s.Run(stmt(`SELECT {db}outhook_reserve(?)`, count).Each(func(r sqlstore.Row) {
		n.next = r.Int()
		n.end = n.next + count
	}))
}

// assign numbers the events and deliveries of some parts, and reserves anew if it must.
func (n *numbers) assign(s *session, b *sqlstore.Batch, parts [][]*sqlstore.Item) error {
	items := slices.Concat(parts...)
	var needed int64
	for _, item := range items {
		needed += 1 + int64(len(item.Deliveries))
	}
	if needed > 0 && (n.end-n.next < needed || n.next < store.SeqFloor(b.Now)) {
		n.reserve(s, needed)
		if err := s.Flush(); err != nil {
			return err
		}
	}
	for _, item := range items {
		item.Event.Seq = n.take()
		for i := range item.Deliveries {
			item.Deliveries[i].Seq = n.take()
		}
	}
	return nil
}

func (n *numbers) take() int64 {
	n.next++
	return n.next - 1
}
