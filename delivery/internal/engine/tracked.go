package engine

import (
	"slices"
	"time"

	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/store"
)

// forgetEvery is how often the scheduler drops the endpoints that are idle.
const forgetEvery = 10 * time.Second

// tracked is what this node knows about an endpoint that it has lately worked on.
type tracked struct {
	key     store.Key
	history queue.History
	want    queue.Want
	// due reports that it seems to have work that could start now.
	due bool
	// running counts its jobs that are being sent.
	running int
	// results are not saved yet. The first came at resultsSince, and the last was
	// claimed under rules.
	results      []queue.Result
	resultsSince time.Time
	rules        *queue.Rules
	// held reports that one of those asks for the endpoint to be left alone, and
	// ordered that one has an ordering key.
	held, ordered bool

	// waiter is its place in the wait list, and unsaved reports one in the list of
	// those with results.
	waiter  *queue.Waiter[*tracked]
	unsaved bool
	// inCall, resting and throttled each keep it from claiming: a call has it, it
	// is waiting out a setback or letting work gather, or its hooks are behind.
	inCall, resting, throttled bool
	// visitedDuring is the number of the latest poll that had begun when its last
	// visit ended, and listedBy that of the latest poll that listed it.
	visitedDuring, listedBy int
	// listedInCall reports a listing that its present call may not account for.
	listedInCall bool

	// setbacks counts the calls in a row that failed, found it locked, or found
	// that this node cannot serve it.
	setbacks int
	// alone reports a call that failed with it in, so that it may be the cause.
	alone bool
	// locked reports that its last call left it out.
	locked bool
	// problem is what Health says about it.
	problem error
}

// tracker holds the tracked endpoints, and the lists that they are in.
type tracker struct {
	byKey     map[store.Key]*tracked
	waiting   queue.WaitList[*tracked]
	unsaved   []*tracked
	throttled []*tracked
	troubled  map[*tracked]bool
	// results counts the results of all of them, and resting those that rest.
	results, resting int
	forgotAt         time.Time
}

func (ts *tracker) track(key store.Key) *tracked {
	t := ts.byKey[key]
	if t == nil {
		t = &tracked{key: key}
		ts.byKey[key] = t
	}
	return t
}

func (ts *tracker) setProblem(t *tracked, problem error) {
	if t.problem = problem; problem != nil {
		ts.troubled[t] = true
	} else {
		delete(ts.troubled, t)
	}
}

// forgetIdle drops the endpoints about which there is nothing to remember.
func (ts *tracker) forgetIdle(now time.Time) {
	if now.Sub(ts.forgotAt) < forgetEvery {
		return
	}
	ts.forgotAt = now
	for key, t := range ts.byKey {
		inUse := t.due || t.running > 0 || t.unsaved || len(t.results) > 0 || t.inCall || t.resting || t.throttled || t.problem != nil
		if !inUse && t.history.Stale(now) {
			delete(ts.byKey, key)
		}
	}
}

// place puts an endpoint in the lists that its state calls for, and takes it out of
// the wait list if it no longer belongs there. Call it after each change of state.
func (s *scheduler) place(t *tracked) {
	ts := &s.endpoints
	if len(t.results) > 0 && !t.unsaved {
		t.unsaved, ts.unsaved = true, append(ts.unsaved, t)
	}
	speed, waits := t.history.Speed(s.now), t.due && !t.resting && !t.throttled
	if t.waiter != nil && (!waits || t.waiter.Speed() != speed) {
		ts.waiting.Remove(t.waiter)
		t.waiter = nil
	}
	if t.waiter == nil && waits {
		t.waiter = ts.waiting.Add(s.now, t.key.Tenant, speed, t)
	}
}

// rest leaves an endpoint alone after a setback: for first, doubled for each earlier
// setback in a row, up to longest.
func (s *scheduler) rest(t *tracked, first, longest time.Duration) {
	wait := min(first<<min(t.setbacks, 16), longest)
	t.setbacks++
	s.restFor(wait, t)
}

// restFor keeps endpoints out of calls for a while.
func (s *scheduler) restFor(wait time.Duration, endpoints ...*tracked) {
	s.endpoints.resting += len(endpoints)
	for _, t := range endpoints {
		t.resting = true
		s.place(t)
	}
	time.AfterFunc(wait, func() {
		select {
		case s.rested <- endpoints:
		case <-s.saving.Done():
		}
	})
}

func (s *scheduler) endRest(endpoints []*tracked) {
	s.endpoints.resting -= len(endpoints)
	for _, t := range endpoints {
		t.resting = false
		s.place(t)
	}
}

// throttle stops an endpoint's claims while its hooks are too far behind.
func (s *scheduler) throttle(t *tracked) {
	if !t.throttled && s.hooks.behind(t.key) {
		t.throttled, s.endpoints.throttled = true, append(s.endpoints.throttled, t)
	}
}

func (s *scheduler) unthrottle() {
	s.endpoints.throttled = slices.DeleteFunc(s.endpoints.throttled, func(t *tracked) bool {
		t.throttled = s.hooks.behind(t.key)
		s.place(t)
		return !t.throttled
	})
}
