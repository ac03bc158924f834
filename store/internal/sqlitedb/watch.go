package sqlitedb

import (
	"context"
	"time"
)

// lastDeliverySQL reads one page. SQLite keeps the counter whoever appends.
const lastDeliverySQL = `SELECT seq FROM sqlite_sequence WHERE name = 'outhook_deliveries'`

// Watch looks soon after an append in an application's transaction, which is
// about to commit, and then at doubling intervals up to the longest. While
// deliveries keep coming the interval is at most busyWatch.
const (
	shortestWatch = time.Millisecond
	busyWatch     = 50 * time.Millisecond
	longestWatch  = 500 * time.Millisecond
)

// Watch implements [store.Watcher]. SQLite cannot announce a commit to another
// process, so it polls the counter of deliveries.
func (s *Store) Watch(ctx context.Context, wake func()) {
	var seen int64
	wait := longestWatch
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.closing.Done():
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
		var last int64
		if err := s.lastDelivery.QueryRowContext(ctx).Scan(&last); err == nil && last != seen {
			seen, wait = last, min(wait, busyWatch)
			wake()
		}
		timer.Reset(wait)
	}
}
