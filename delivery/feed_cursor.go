package delivery

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/store"
)

// feedCursor is a reader's place in a feed, with what is needed to notice that
// the events around that place have changed.
type feedCursor struct {
	// blank reports that the reader gave no cursor, and so has missed nothing.
	blank    bool
	position int64
	// removed is how many events retention had removed, or -1 if none of them
	// lay beyond the position.
	removed int64
	// behind reports that one did.
	behind bool
	// newest is no earlier than the creation of any event up to the position.
	// It is zero if that is not known.
	newest time.Time
	// fingerprint identifies the event at the position. It is 0 if the reader
	// saw none there.
	fingerprint int64
}

// Cursors that users stored with earlier releases hold two numbers: the position, and either
// the count of removed events or a stamp. A count with a zero before it means behind. A stamp
// is this flag, then 9 bits of fingerprint, then the time in microseconds.
const (
	stampFlag       = 1 << 62
	stampTimeBits   = 53
	stampTimeMask   = 1<<stampTimeBits - 1
	maxFingerprints = 1<<9 - 1
)

func fingerprintOf(e *store.FeedEvent) int64 {
	return 1 + int64(crc32.ChecksumIEEE([]byte(e.ID))%maxFingerprints)
}

func (l listing) feedCursor(text string) (feedCursor, error) {
	if strings.TrimSpace(text) == "" {
		return feedCursor{blank: true, newest: time.UnixMicro(1)}, nil
	}
	if c, ok := l.decodeFeedCursor(text); ok {
		return c, nil
	}
	position, second, err := l.numberPosition(text)
	if second < stampFlag {
		_, count, _ := l.position(text)
		return feedCursor{position: position, removed: second, behind: second > 0 && count[0] == '0'}, err
	}
	c := feedCursor{position: position, removed: -1, fingerprint: second >> stampTimeBits & maxFingerprints}
	if micros := second & stampTimeMask; micros > 0 {
		c.newest = time.UnixMicro(micros)
	}
	return c, nil
}

// feedCursorForm holds a cursor's removed, behind, newest and fingerprint. It follows the position.
const feedCursorForm = "%x.%t.%x.%x"

func (c *feedCursor) encode(l listing) string {
	removed, newest := int64(-1), max(c.newest.UnixMicro(), 0)
	if c.behind {
		removed = c.removed
	}
	return l.cursor(strconv.FormatInt(c.position, 36), fmt.Sprintf(feedCursorForm, removed, c.behind, newest, c.fingerprint))
}

func (l listing) decodeFeedCursor(text string) (c feedCursor, ok bool) {
	position, rest, errCursor := l.position(text)
	var newest int64
	var errPosition error
	c.position, errPosition = strconv.ParseInt(position, 36, 64)
	_, errRest := fmt.Sscanf(rest, feedCursorForm, &c.removed, &c.behind, &newest, &c.fingerprint)
	if newest > 0 {
		c.newest = time.UnixMicro(newest)
	}
	return c, cmp.Or(errCursor, errPosition, errRest) == nil && c.position >= 0
}

// overtaken reports that retention may have removed events beyond the cursor
// since it was made.
func (c *feedCursor) overtaken(now store.Removed) bool {
	return now.Count != c.removed && now.Position > c.position
}

// pass moves the cursor to an event.
func (c *feedCursor) pass(e *store.FeedEvent) {
	c.position, c.fingerprint = e.Position, fingerprintOf(e)
	if e.CreatedAt.After(c.newest) {
		c.newest = e.CreatedAt
	}
}

// skipTo moves the cursor over a stretch in which there is nothing to read.
func (c *feedCursor) skipTo(position int64) {
	if position > c.position {
		c.position, c.fingerprint = position, 0
	}
}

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
		result.Events = result.Events[1:]
		if fingerprintOf(e) != c.fingerprint || !c.newest.IsZero() && e.CreatedAt.After(c.newest) {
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
	q.Limit = 1
	if !q.Since.After(c.newest) {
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
	now, err := record.Now(ctx, r.store)
	c.newest = queue.Later(c.newest, now)
	return c, err
}
