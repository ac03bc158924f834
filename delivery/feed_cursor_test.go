package delivery_test

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/memory"
)

// restorableFeed is a store that holds only a feed, and so can be copied. Its
// positions are shared by all tenants, and its clock can be set.
type restorableFeed struct {
	store.Store
	events  []store.FeedEvent
	removed store.Removed
	head    int64
	now     time.Time
	reads   int
}

func newRestorableFeed() *restorableFeed {
	return &restorableFeed{Store: memory.New(), now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
}

func (f *restorableFeed) backup() (restore func()) {
	events, removed, head := slices.Clone(f.events), f.removed, f.head
	return func() { f.events, f.removed, f.head = slices.Clone(events), removed, head }
}

// add stores an event of the tenant, after skipping the positions of others.
func (f *restorableFeed) add(skipped int64) string {
	f.head, f.now = f.head+skipped+1, f.now.Add(time.Second)
	id := fmt.Sprint("e", f.now.Unix(), "-", f.head)
	f.events = append(f.events, store.FeedEvent{Event: store.Event{ID: id, Type: "t", CreatedAt: f.now}, Position: f.head})
	return id
}

func (f *restorableFeed) addSome(n int) (ids []string) {
	for range n {
		ids = append(ids, f.add(0))
	}
	return ids
}

func (f *restorableFeed) prune(i int) {
	f.removed = store.Removed{Count: f.removed.Count + 1, Position: max(f.removed.Position, f.events[i].Position)}
	f.events = slices.Delete(f.events, i, i+1)
}

func (f *restorableFeed) Ready(context.Context, store.ReadyQuery) (store.ReadyResult, error) {
	return store.ReadyResult{Now: f.now}, nil
}

func (f *restorableFeed) Events(_ context.Context, q store.EventQuery) (store.EventsResult, error) {
	f.reads++
	res := store.EventsResult{Next: max(q.After, f.head), Removed: f.removed}
	for _, e := range f.events {
		if e.Position <= q.After || e.CreatedAt.Before(q.Since) || !q.Until.IsZero() && !e.CreatedAt.Before(q.Until) {
			continue
		}
		if len(res.Events) == q.Limit {
			res.Next, res.More = res.Events[q.Limit-1].Position, true
			break
		}
		res.Events = append(res.Events, e)
	}
	return res, nil
}

// followFeed reads the feed of "acme" to its end.
func followFeed(t *testing.T, s store.Store, q delivery.FeedQuery) (ids []string, next string, _ error) {
	t.Helper()
	d, err := delivery.New(s, delivery.Config{})
	require.NoError(t, err)
	for more := true; more; {
		page, err := d.Tenant("acme").Feed(t.Context(), q)
		if err != nil {
			return ids, "", err
		}
		for _, e := range page.Items {
			ids = append(ids, e.ID)
		}
		q.After, more = page.Next, page.More
	}
	return ids, q.After, nil
}

func endOfFeed(t *testing.T, s store.Store, q delivery.FeedQuery) string {
	t.Helper()
	_, next, err := followFeed(t, s, q)
	require.NoError(t, err)
	return next
}

func assertFeedGoesOn(t *testing.T, s store.Store, after string, want []string) {
	t.Helper()
	ids, _, err := followFeed(t, s, delivery.FeedQuery{After: after})
	require.NoError(t, err)
	assert.Equal(t, want, ids)
}

func TestAfterARestoreACursorGivesEveryNewEventOrExpires(t *testing.T) {
	outcomes := map[bool]int{}
	for seed := range uint64(400) {
		random, f := rand.New(rand.NewPCG(seed, 0)), newRestorableFeed()
		q := delivery.FeedQuery{Limit: 1 + random.IntN(5)}
		if seed%4 == 0 {
			q.Since = f.now
		}
		add := func() (ids []string) {
			for range random.IntN(8) {
				ids = append(ids, f.add(random.Int64N(3)))
			}
			return ids
		}
		add()
		earlier := q
		earlier.After = endOfFeed(t, f, q)
		kept := add()
		restore := f.backup()
		add()
		q.After = endOfFeed(t, f, earlier)
		restore()
		// The reader may look before anything new has come.
		if seed%3 == 0 {
			q.After = endOfFeed(t, f, q)
		}
		fresh := add()

		ids, _, err := followFeed(t, f, q)
		if outcomes[err == nil]++; err != nil {
			require.ErrorIs(t, err, delivery.ErrCursorExpired, "seed %d", seed)
			require.ErrorContains(t, err, "restored")
		} else {
			require.Equal(t, fresh, ids, "seed %d", seed)
		}
		ids, _, err = followFeed(t, f, earlier)
		require.NoError(t, err, "seed %d", seed)
		require.Equal(t, slices.Concat(kept, fresh), ids, "seed %d", seed)
	}
	assert.Greater(t, min(outcomes[true], outcomes[false]), 50)
}

func TestARestoreIsNoticedAlsoIfTheClockWentBackWithIt(t *testing.T) {
	f := newRestorableFeed()
	restore := f.backup()
	f.addSome(20)
	cursor := endOfFeed(t, f, delivery.FeedQuery{})
	restore()
	f.now = f.now.Add(-time.Hour)
	f.addSome(25)
	_, _, err := followFeed(t, f, delivery.FeedQuery{After: cursor})
	assert.ErrorIs(t, err, delivery.ErrCursorExpired)
}

func TestARestoreIsNoticedByAReaderThatIsBehindRemovedEvents(t *testing.T) {
	f := newRestorableFeed()
	restore := f.backup()
	f.addSome(5)
	f.prune(3)
	d, err := delivery.New(f, delivery.Config{})
	require.NoError(t, err)
	page, err := d.Tenant("acme").Feed(t.Context(), delivery.FeedQuery{Limit: 2})
	require.NoError(t, err)
	assertFeedGoesOn(t, f, page.Next, []string{f.events[2].ID, f.events[3].ID})

	restore()
	f.addSome(5)
	_, _, err = followFeed(t, f, delivery.FeedQuery{After: page.Next})
	assert.ErrorIs(t, err, delivery.ErrCursorExpired)
}

func TestACursorOutlivesItsLastEventAndAClockThatStepsBack(t *testing.T) {
	for name, lose := range map[string]func(*restorableFeed){
		"erased": func(f *restorableFeed) { f.events = f.events[:len(f.events)-1] },
		"pruned": func(f *restorableFeed) { f.prune(len(f.events) - 1) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newRestorableFeed()
			f.addSome(3)
			f.now = f.now.Add(-time.Hour)
			f.addSome(3)
			cursor := endOfFeed(t, f, delivery.FeedQuery{Limit: 2})
			lose(f)
			assertFeedGoesOn(t, f, cursor, f.addSome(2))
		})
	}
}

func TestAReaderMayWidenItsPeriod(t *testing.T) {
	f := newRestorableFeed()
	f.addSome(6)
	cursor := endOfFeed(t, f, delivery.FeedQuery{Until: f.events[2].CreatedAt})
	assertFeedGoesOn(t, f, cursor, f.addSome(2))
}

func TestPollingAFeedCostsOneRead(t *testing.T) {
	f := newRestorableFeed()
	f.addSome(3)
	for cursor, n := endOfFeed(t, f, delivery.FeedQuery{}), 0; n < 3; n++ {
		f.addSome(n)
		f.head, f.reads = f.head+10, 0
		cursor = endOfFeed(t, f, delivery.FeedQuery{After: cursor})
		assert.Equal(t, 1, f.reads)
	}
}

// The first release wrote a position and a count of removed events in base 36,
// with a NUL between them and a checksum behind.
func firstReleaseChecksum(body string) []byte {
	return binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE([]byte("feed\x00acme"+body)))
}

func firstReleaseCursor(position, removed int64) string {
	body := strconv.FormatInt(position, 36) + "\x00" + strconv.FormatInt(removed, 36)
	return base64.RawURLEncoding.EncodeToString(append([]byte(body), firstReleaseChecksum(body)...))
}

func TestCursorsOfFormat1GoOnOrExpireAsTheyDid(t *testing.T) {
	f := newRestorableFeed()
	ids := f.addSome(9)
	f.prune(2)
	assertFeedGoesOn(t, f, firstReleaseCursor(5, 1), ids[5:])
	assertFeedGoesOn(t, f, endOfFeed(t, f, delivery.FeedQuery{After: firstReleaseCursor(9, 1)}), f.addSome(1))

	f.prune(6)
	// The first is behind the event that was removed before, and the second beyond it.
	for _, position := range []int64{1, 5} {
		_, _, err := followFeed(t, f, delivery.FeedQuery{After: firstReleaseCursor(position, 1)})
		assert.ErrorIs(t, err, delivery.ErrCursorExpired)
	}
}

func TestACursorWorksInAYearThatItsStampCannotHold(t *testing.T) {
	f := newRestorableFeed()
	f.now = f.now.AddDate(1000, 0, 0)
	f.addSome(3)
	cursor := endOfFeed(t, f, delivery.FeedQuery{Limit: 2})
	assertFeedGoesOn(t, f, cursor, f.addSome(2))
}

func TestStoredCursorsOfEveryFormatGoOn(t *testing.T) {
	const format2, format3 = "MgAxang5NTIyaDVpOGhzCRjrtQ", "MgAtMS5mYWxzZS42YmExNjk0NjVhNDgwLjEzMS_WNcI"
	f := newRestorableFeed()
	f.addSome(2)
	assert.Equal(t, format3, endOfFeed(t, f, delivery.FeedQuery{}))
	later := f.addSome(2)
	assertFeedGoesOn(t, f, format2, later)
	assertFeedGoesOn(t, f, format3, later)
}
