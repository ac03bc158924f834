package sqlitedb

import (
	"context"
	"time"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

// Watch looks soon after an append in an application's transaction, which is
// about to commit, and then at doubling intervals up to the longest. While
// deliveries keep coming the interval is at most busyWatch.
const (
	shortestWatch = time.Millisecond
	busyWatch     = 50 * time.Millisecond
	longestWatch  = 500 * time.Millisecond
)

// Watch implements [store.Watcher]. SQLite cannot announce a commit to another
// process, so it polls the last delivery.
func (s *Store) Watch(ctx context.Context, wake func([]store.Key)) {
	var seen int64
	wait := longestWatch
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.db.closing.Done():
			return
		case <-s.inTx:
			if wait > 2*shortestWatch {
				wait = shortestWatch
				timer.Reset(wait)
			}
			continue
		case <-timer.C:
		}
		wait = min(2*wait, longestWatch)
		// A failed look is a lost hint. The dispatcher's own calls report the cause.
		if last, endpoints, err := s.db.markedSince(ctx, seen); err == nil && last > seen {
			seen = last
			wait = min(wait, busyWatch)
			hint(wake, endpoints)
		}
		timer.Reset(wait)
	}
}

// maxHinted is the most endpoints that a hint names.
const maxHinted = 256

// hint says nothing if updates have taken all the new marks already.
func hint(wake func([]store.Key), endpoints []store.Key) {
	switch {
	case len(endpoints) > maxHinted:
		wake(nil)
	case len(endpoints) > 0:
		wake(endpoints)
	}
}

// markedSince returns the Seq of the last delivery, and the endpoints that have marks
// beyond an earlier one. If there is nothing new, it reads one path of one table.
func (db *Database) markedSince(ctx context.Context, seen int64) (last int64, endpoints []store.Key, err error) {
	err = db.read(ctx, db.deliveries, func(s *session) error {
		endpoints = nil
		if last = s.number(`SELECT max(seq) FROM outhook_delivery`); last > seen {
			s.scan(`SELECT DISTINCT tenant, endpoint_id FROM outhook_mark WHERE seq > ?`, []any{seen}, reading{
				limit: maxHinted + 1,
				row:   func(r sqlstore.Row) { endpoints = append(endpoints, store.Key{Tenant: r.Text(), ID: r.Text()}) },
			})
		}
		return nil
	})
	return last, endpoints, err
}
