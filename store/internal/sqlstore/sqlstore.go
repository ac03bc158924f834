// Package sqlstore holds what the SQL stores have in common.
package sqlstore

import (
	"bytes"
	"fmt"
	"time"

	"github.com/outhook/outhook/store"
)

// NewestAmong is how many of the deliveries that fell due last are searched for
// the newest. The queue is not indexed by age, and a probe of a deep backlog
// must not hold up the other endpoints of its update.
const NewestAmong = 1000

// Lane is where an unfinished delivery waits. An index on endpoint, lane and
// due time is the queue, so a claim never steps over rows that cannot go.
type Lane int16

// The lanes. These numbers are stored, and appear in SQL.
const (
	Finished Lane = -1 // stored as NULL
	InFlight Lane = 0
	Eligible Lane = 1
	// Behind is for a pending delivery with an ordering key, until it is
	// elected the head of its key. A key has at most one row in other lanes.
	Behind Lane = 2
)

// LaneOf returns the lane in which to write a delivery.
func LaneOf(status store.Status, orderingKey string) Lane {
	switch {
	case status == store.StatusInFlight:
		return InFlight
	case status != store.StatusPending:
		return Finished
	case orderingKey != "":
		return Behind
	}
	return Eligible
}

// MaxFeedBytes is the size of payloads at which a read of the feed stops early.
const MaxFeedBytes = 8 << 20

// Repeat returns what to report for an event that repeats first.
func Repeat(first, again *store.Event) (store.Appended, error) {
	if first.Type != again.Type || first.ContentType != again.ContentType || !bytes.Equal(first.Payload, again.Payload) {
		return store.Appended{}, fmt.Errorf("%w: event %q", store.ErrConflict, first.ID)
	}
	return store.Appended{ID: first.ID, Seq: first.Seq, Duplicate: true}, nil
}

// Apply calls an update's callback and checks the shape of its answer.
func Apply(req store.UpdateRequest, now time.Time, views []store.View) ([]store.Change, error) {
	changes, err := req.Apply(now, views)
	if err == nil && len(changes) != len(views) {
		err = fmt.Errorf("the callback returned %d changes for %d views", len(changes), len(views))
	}
	return changes, err
}

// SameButNotBefore reports whether two versions of an endpoint differ in
// nothing but NotBefore, as they do after most claims.
func SameButNotBefore(a, b *store.Endpoint) bool {
	return a.DisabledReason == b.DisabledReason && a.Paused == b.Paused && a.Failures == b.Failures &&
		a.CreatedAt.Equal(b.CreatedAt) && a.DeletedAt.Equal(b.DeletedAt) && bytes.Equal(a.Extra, b.Extra)
}
