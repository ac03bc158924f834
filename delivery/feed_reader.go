package delivery

import (
	"context"
	"fmt"
	"time"

	"github.com/outhook/outhook/store"
)

// feedReader moves a cursor through the store's feed for one call of Feed, and
// expires a cursor that would skip events.
type feedReader struct {
	store store.Store
	// query has the tenant and the period.
	query store.EventQuery
	// start is the cursor that the call was given.
	start, cursor feedCursor
	checked       bool
}

var (
	errOvertaken = fmt.Errorf("%w: start again without one", ErrCursorExpired)
	errRestored  = restoredError{}
)

// restoredError is ErrCursorExpired with its other cause.
type restoredError struct{}

func (restoredError) Error() string {
	return "the database was restored from a backup that is older than this cursor: start again without one"
}

func (restoredError) Unwrap() error { return ErrCursorExpired }

// read returns about limit events that follow the cursor, and does not move it.
func (r *feedReader) read(ctx context.Context, limit int) (store.EventsResult, error) {
	q, c, first := r.query, &r.cursor, !r.checked
	q.After, q.Limit, r.checked = c.position, limit, true
	if first && c.fingerprint != 0 {
		// The event at the cursor is read again, to see that it is the same one.
		q.After, q.Limit = q.After-1, q.Limit+1
	}
	result, err := r.store.Events(ctx, q)
	if err != nil {
		return result, err
	}
	if first && c.blank {
		c.removed = result.Removed.Count
	}
	if c.overtaken(result.Removed) {
		return result, errOvertaken
	}
	if first {
		err = r.checkNotRestored(ctx, &result)
	}
	return result, err
}

// checkNotRestored looks for signs that positions up to the cursor have been
// given out again, as they are after a restore. It takes the event at the cursor
// out of result.
func (r *feedReader) checkNotRestored(ctx context.Context, result *store.EventsResult) error {
	c := &r.cursor
	if len(result.Events) > 0 && result.Events[0].Position == c.position {
		e := &result.Events[0]
		if result.Events = result.Events[1:]; fingerprintOf(e) != c.fingerprint || !c.newest.IsZero() && e.CreatedAt.After(c.newest) {
			return errRestored
		}
		return nil
	}
	if c.behind && result.Removed.Position <= c.position {
		return errRestored
	}
	if c.newest.IsZero() {
		return nil
	}
	// The event was removed, or lost. An event behind the cursor that is newer
	// than any that the reader passed tells which.
	q := r.query
	if q.Limit = 1; !q.Since.After(c.newest) {
		q.Since = c.newest.Add(time.Microsecond)
	}
	for q.After < c.position {
		newer, err := r.store.Events(ctx, q)
		switch {
		case err != nil:
			return err
		case len(newer.Events) > 0 && newer.Events[0].Position <= c.position:
			return errRestored
		case len(newer.Events) > 0 || !newer.More:
			return nil
		}
		q.After = newer.Next
	}
	return nil
}

// settle ends the use of a result, from which the events that the cursor has
// passed are gone. It reports whether more may follow.
func (r *feedReader) settle(result *store.EventsResult) (more bool) {
	c := &r.cursor
	switch {
	case len(result.Events) > 0:
	case result.More || r.periodic():
		c.skipTo(result.Next)
	default:
		// At the end of the feed the cursor stays on the tenant's last event.
		// That makes it cheap to check, and keeps it good in any backup that
		// holds the event.
		c.skipTo(min(result.Next, result.Removed.Position))
	}
	c.removed, c.behind = result.Removed.Count, result.Removed.Position > c.position
	return len(result.Events) > 0 || result.More
}

// periodic reports that the store hides the events outside a period.
func (r *feedReader) periodic() bool { return !r.query.Since.IsZero() || !r.query.Until.IsZero() }

// next returns the cursor for the following call. If the reader has not seen
// every event behind it, only the store's clock bounds their times.
func (r *feedReader) next(ctx context.Context) (feedCursor, error) {
	c := r.cursor
	if c.behind || !r.start.newest.IsZero() && (!r.periodic() || c.position == r.start.position) {
		return c, nil
	}
	clock, err := r.store.Ready(ctx, store.ReadyQuery{Limit: 1})
	if clock.Now.After(c.newest) {
		c.newest = clock.Now
	}
	return c, err
}
