package kv

import (
	"context"
	"time"

	"github.com/outhook/outhook/store"
)

// filing is an endpoint's place in one index.
type filing struct {
	in    table
	timed bool
	at    time.Time
}

func (f filing) equal(other filing) bool {
	return f.in == other.in && f.at.UnixMicro() == other.at.UnixMicro()
}

func (f filing) key(k store.Key) key {
	if f.timed {
		return f.in.key().time(f.at).endpoint(k)
	}
	return f.in.byKey(k)
}

// filings says which indexes have the endpoint.
func (e *endpointRecord) filings() []filing {
	filings := make([]filing, 0, 4)
	byKey := func(in table, belongs bool) {
		if belongs {
			filings = append(filings, filing{in: in})
		}
	}
	byTime := func(in table, at time.Time, belongs bool) {
		if belongs {
			filings = append(filings, filing{in: in, timed: true, at: at})
		}
	}
	live := e.DeletedAt.IsZero()
	turn, hasTurn := e.turn()

	byKey(liveEndpoints, live)
	byKey(failingEndpoints, live && e.failing())
	byKey(busyEndpoints, e.count(store.StatusPending)+e.count(store.StatusInFlight) > 0)
	byTime(turns, turn, hasTurn)
	byTime(backlogs, e.firstDue.at, live && !e.Paused && e.firstDue.exists())
	byTime(troubles, e.TroubledUntil, live && !e.TroubledUntil.IsZero())
	byTime(notices, e.NoticeAt, live && !e.NoticeAt.IsZero())
	byTime(emptied, e.DeletedAt, !live && e.counts == [len(statuses)]int{})
	return filings
}

func (e *endpointRecord) failing() bool { return e.Failures > 0 || e.DisabledReason != "" }

func (e *endpointRecord) count(s store.Status) int { return e.counts[placeOf(s)] }

// turn is rule 11.
func (e *endpointRecord) turn() (time.Time, bool) {
	next := earlier(e.firstDue, e.firstLease)
	return later(e.NotBefore, next.at), next.exists()
}

// earlier returns the entry that is due first, of those that exist.
func earlier(a, b queueEntry) queueEntry {
	if !a.exists() || b.exists() && b.at.Before(a.at) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Ready implements [store.Store]. It lists the longest waiting first.
func (s *Store) Ready(ctx context.Context, q store.ReadyQuery) (store.ReadyResult, error) {
	return read(ctx, s, func(t *txn) store.ReadyResult {
		res := store.ReadyResult{Now: t.now}
		byTurn := under(turns.key())
		for _, e := range collect(t, byTurn.through(t.now), q.Limit, endpointEntryForm) {
			res.Endpoints = append(res.Endpoints, e.Key)
		}
		res.Next = first(t, byTurn.above(t.now.UnixMicro()), endpointEntryForm).at
		return res
	})
}

// Backlogs implements [store.Store].
func (s *Store) Backlogs(ctx context.Context, q store.BacklogQuery) (store.BacklogsResult, error) {
	return read(ctx, s, func(t *txn) store.BacklogsResult {
		res := store.BacklogsResult{Now: t.now}
		for _, e := range collect(t, under(backlogs.key()).through(t.now.Add(-q.Age)), q.Limit, endpointEntryForm) {
			res.Backlogs = append(res.Backlogs, store.Backlog{Key: e.Key, DueAt: e.at})
		}
		return res
	})
}
