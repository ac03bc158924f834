package delivery

import (
	"hash/crc32"
	"strconv"
	"strings"
	"time"

	"github.com/outhook/outhook/store"
)

// feedCursor is a reader's place in a feed, with what is needed to notice that
// the events around that place have changed.
//
// It is written as two numbers, since nodes of the first release must read it.
// The first is the position. Those nodes take the second for the count of
// removed events, and expire the cursor if that count is wrong and an event
// beyond the position has been removed. So only a cursor that is behind a
// removed event needs the count. Any other holds a stamp in its place, which is
// never the right count, and those nodes expire it exactly when they should.
type feedCursor struct {
	// blank reports that the reader gave no cursor, and so has missed nothing.
	blank    bool
	position int64
	// removed is how many events retention had removed, or -1 if none of them
	// lay beyond the position.
	removed int64
	// behind reports that one did. It is written as a zero before the count.
	behind bool
	// newest is no earlier than the creation of any event up to the position.
	// It is zero if that is not known.
	newest time.Time
	// fingerprint identifies the event at the position. It is 0 if the reader
	// saw none there.
	fingerprint int64
}

// A stamp is this flag, then 9 bits of fingerprint, then the time in microseconds.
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

func (c *feedCursor) encode(l listing) string {
	if c.behind {
		return l.cursor(strconv.FormatInt(c.position, 36), "0"+strconv.FormatInt(c.removed, 36))
	}
	stamp := stampFlag | c.fingerprint<<stampTimeBits
	if micros := c.newest.UnixMicro(); micros > 0 && micros <= stampTimeMask {
		stamp |= micros
	}
	return l.numberCursor(c.position, stamp)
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
