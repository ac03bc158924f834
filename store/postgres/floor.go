package postgres

import (
	"context"
	"time"

	"github.com/outhook/outhook/store/internal/sqlstore"
)

// While an old snapshot is open, vacuum must keep every mark that has been taken, and each
// search for marks would read them all. So the searches start at a floor: a seq below which
// no mark is left, and none can still be committed.

const (
	aboveFloor = "seq >= (SELECT lowest FROM {db}outhook_floor WHERE only_row)"
	// raiseEvery spaces out the raising of the floor, which lags by up to twice as much.
	raiseEvery = 500 * time.Millisecond
)

// raiseFloorStatement keeps a sample of the counter, with a transaction id that is drawn
// after it. Reserving a number gives a transaction its id, so once every older one has ended,
// all marks up to the sample are visible. An id from the future came with a restored dump.
var raiseFloorStatement = stmt(`UPDATE {db}outhook_floor f SET
		lowest = greatest(lowest, least(sample_seq + 1, (SELECT min(seq) FROM {db}outhook_mark WHERE seq >= f.lowest))),
		(sample_seq, sample_xid) = (SELECT last_value, pg_current_xact_id() FROM {db}outhook_counter)
	WHERE only_row AND sample_xid NOT BETWEEN pg_snapshot_xmin(pg_current_snapshot()) AND pg_snapshot_xmax(pg_current_snapshot())`)

// raiseFloor takes an advisory lock first, since waiting for the row would draw the id early.
func (db *database) raiseFloor(ctx context.Context) error {
	return db.Write(ctx, func(tx sqlstore.Tx) error {
		tx.Run(stmt(`SELECT pg_advisory_xact_lock(`+migrationLocks+`, ?::int)`, db.schema.hash("floor")))
		tx.Run(raiseFloorStatement)
		return nil
	})
}

// writeTx is a transaction other than an append's.
type writeTx struct{ *session }

// Insert puts the floor back for marks, which here are copies that keep their old numbers.
func (tx writeTx) Insert(primary *sqlstore.Index, rows sqlstore.Rows) {
	if primary.Table == sqlstore.Marks.Table && rows.Len() > 0 {
		tx.Run(stmt(`UPDATE {db}outhook_floor SET lowest = 0, sample_seq = 0 WHERE only_row`))
	}
	tx.session.Insert(primary, rows)
}
