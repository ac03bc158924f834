package sqlitedb

import (
	"sync/atomic"
	"time"
)

// sharing gives other writers their turns at SQLite's one write lock. A writer
// that waits for the lock only tries again now and then, and under load would
// seldom find it free, so the store pauses after each commit.
type sharing struct {
	// lastOther is when another writer was last noticed, in Unix milliseconds.
	lastOther atomic.Int64
	// foreignTables reports that the file has tables that are not the store's.
	foreignTables bool
	// freeUntil is when the pause after the last commit ends.
	freeUntil time.Time
}

const (
	// otherWriterMemory is how long a writer counts as active once noticed.
	otherWriterMemory = 5 * time.Second
	// maxPause is the longest sleep of SQLite's busy handler, so every waiting
	// writer tries at least once in a pause of this length.
	maxPause = 100 * time.Millisecond
)

func (s *sharing) notice(now time.Time) { s.lastOther.Store(now.UnixMilli()) }

// pause returns how long to leave the lock free after holding it. That is a
// quarter of the time beside an active writer. It is an eighth where one may
// come, since a writer cannot be noticed until it has had a turn. In a file that
// is the store's alone it is none.
func (s *sharing) pause(now time.Time, held time.Duration) time.Duration {
	switch {
	case now.Sub(time.UnixMilli(s.lastOther.Load())) < otherWriterMemory:
		return min(held/3, maxPause)
	case s.foreignTables:
		return min(held/7, maxPause)
	}
	return 0
}

func (s *sharing) released(taken time.Time) {
	now := time.Now()
	s.freeUntil = now.Add(s.pause(now, now.Sub(taken)))
}

func (s *sharing) await() { time.Sleep(time.Until(s.freeUntil)) }

// foreignTablesSQL finds sharing.foreignTables.
const foreignTablesSQL = `SELECT EXISTS (SELECT 1 FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'outhook_*' AND name NOT GLOB 'sqlite_*')`
