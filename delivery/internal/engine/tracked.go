package engine

import (
	"maps"
	"time"

	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/store"
)

// phase says whether an endpoint may join a call.
type phase int

const (
	idle phase = iota
	inCall
	// resting waits out a setback, or lets work gather.
	resting
)

// work is what this node believes about an endpoint's queue.
type work int

const (
	none work = iota
	// unsure follows a listing that the endpoint's present call may not account for.
	unsure
	// due seems to have work that could start now.
	due
)

// standing says how an endpoint's last call went, and so what kind its next is.
type standing int

const (
	trusted standing = iota
	// isolated was in a call that failed, and may be the cause.
	isolated
	// lockedOut was left out, since another call had its lock.
	lockedOut
)

// tracked is what this node knows about an endpoint that it has lately worked on.
type tracked struct {
	key      store.Key
	phase    phase
	work     work
	standing standing
	// setbacks counts the calls in a row that failed, found it locked, or found that
	// this node cannot serve it. Faults counts the rounds of requests in a row that met a
	// fault of the sender's.
	setbacks, faults int
	// faultedSeq is the delivery of its latest result, if that was such a fault.
	faultedSeq int64

	history queue.History
	want    queue.Want
	// opensAt is when its last visit expected it to take more. This node does not claim
	// for it before claimAt.
	opensAt, claimAt time.Time

	// running counts its jobs that are being sent or judged.
	running int
	unsaved unsaved
	// waiter is its place in the wait list.
	waiter *queue.Waiter[*tracked]
	// visitedDuring is the number of the latest poll that had begun when its last
	// visit ended, and listedBy that of the latest poll that listed it.
	visitedDuring, listedBy int
}

// unsaved is an endpoint's results that no call has yet.
type unsaved struct {
	results []queue.Result
	// since is zero unless the endpoint is in the tracker's list of those with results.
	since time.Time
	// rules are those that the last was claimed under.
	rules *queue.Rules
}

// enterCall hands the endpoint's results to a call.
func (t *tracked) enterCall() []queue.Result {
	results := t.unsaved.results
	t.phase, t.unsaved.results = inCall, nil
	return results
}

// isolate gives the endpoint calls of its own, where it can only fail by itself.
func (t *tracked) isolate() { t.standing = isolated }

// lockOut notes that a call left the endpoint out. One that is isolated stays so.
func (t *tracked) lockOut() {
	if t.standing == trusted || t.setbacks >= skipsBeforeWaiting {
		t.standing = lockedOut
	}
}

// trust lets the endpoint share calls again.
func (t *tracked) trust() { t.standing = trusted }

// setBack counts a setback, and returns how long to wait after it.
func (t *tracked) setBack(b backoffRange) time.Duration {
	t.setbacks++
	return b.after(t.setbacks - 1)
}

// servable reports whether this node could do anything about the endpoint's work.
func (t *tracked) servable(now time.Time) bool {
	return (t.want.Unsendable == nil || t.want.Backlog) && (t.faults == 0 || !t.claimAt.After(now))
}

// problem is what Health says about an endpoint.
type problem struct {
	err error
	// until is zero for one that ends with the work that showed it.
	until time.Time
}

// tracker holds the tracked endpoints, and the lists that they are in.
type tracker struct {
	byKey   map[store.Key]*tracked
	waiting queue.WaitList[*tracked]
	// quiet holds those that Wake has just named, of tenants that had nothing under way,
	// and those whose results from such work have just come.
	quiet   []*tracked
	unsaved []*tracked
	// throttled holds those that claim nothing until their hooks have caught up.
	throttled map[*tracked]bool
	problems  map[*tracked]problem

	// results counts the results of all of them, and resting those that rest.
	results, resting int
	forgotAt         time.Time
}

func newTracker() tracker {
	return tracker{byKey: map[store.Key]*tracked{}, throttled: map[*tracked]bool{}, problems: map[*tracked]problem{}}
}

func (ts *tracker) track(key store.Key) *tracked {
	t := ts.byKey[key]
	if t == nil {
		t = &tracked{key: key}
		ts.byKey[key] = t
	}
	return t
}

// setProblem records how an endpoint's last call went. Nil leaves a fault of the
// sender's standing, which only a request can show to be over.
func (ts *tracker) setProblem(t *tracked, err error) {
	switch {
	case err != nil:
		ts.problems[t] = problem{err: err}
	case len(ts.problems) > 0 && ts.problems[t].until.IsZero():
		delete(ts.problems, t)
	}
}

// endProblems drops the problems that have not been seen again, and those whose work
// the given poll did not list, since another node may have done it.
func (ts *tracker) endProblems(now time.Time, poll int) {
	maps.DeleteFunc(ts.problems, func(t *tracked, p problem) bool {
		return !p.until.After(now) && t.listedBy != poll && len(t.unsaved.results) == 0
	})
}

// forgetIdle drops the endpoints about which there is nothing to remember.
func (ts *tracker) forgetIdle(now time.Time) {
	if now.Sub(ts.forgotAt) < forgetEvery {
		return
	}
	ts.forgotAt = now
	maps.DeleteFunc(ts.byKey, func(_ store.Key, t *tracked) bool {
		_, troubled := ts.problems[t]
		busy := t.phase != idle || t.work == due || t.running > 0 || !t.unsaved.since.IsZero() || t.claimAt.After(now)
		return !busy && !troubled && !ts.throttled[t] && t.history.Stale(now)
	})
}

// markDue notes that an endpoint has work. If this node is not to claim for it yet, a
// later poll finds whatever is left.
func (s *scheduler) markDue(t *tracked) {
	if t.claimAt.After(s.now) {
		s.pollBy(t.claimAt)
		return
	}
	t.work = due
	s.place(t)
}

// place puts an endpoint in the lists that its state calls for, and takes it out of
// the wait list if it no longer belongs there. Call it after each change of state.
func (s *scheduler) place(t *tracked) {
	ts := &s.endpoints
	if len(t.unsaved.results) > 0 && t.unsaved.since.IsZero() {
		t.unsaved.since = s.now
		ts.unsaved = append(ts.unsaved, t)
	}
	speed, waits := t.history.Speed(s.now), t.work == due && t.phase != resting && !ts.throttled[t]
	if t.waiter != nil && (!waits || t.waiter.Speed() != speed) {
		ts.waiting.Remove(t.waiter)
		t.waiter = nil
	}
	if t.waiter == nil && waits {
		t.waiter = ts.waiting.Add(s.now, t.key.Tenant, speed, t)
	}
}

// leaveAlone has this node claim nothing for an endpoint for a while. Its results are
// still saved.
func (s *scheduler) leaveAlone(t *tracked, wait time.Duration) {
	t.claimAt = s.now.Add(wait)
	t.work = none
	s.pollBy(t.claimAt)
}

// rest keeps endpoints out of calls for a while.
func (s *scheduler) rest(wait time.Duration, endpoints ...*tracked) {
	s.endpoints.resting += len(endpoints)
	for _, t := range endpoints {
		t.phase = resting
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
		t.phase = idle
		s.place(t)
	}
}

// unthrottle lets the endpoints whose hooks have caught up claim again.
func (s *scheduler) unthrottle() {
	for t := range s.endpoints.throttled {
		if !s.hooks.behind(t.key) {
			delete(s.endpoints.throttled, t)
			s.place(t)
		}
	}
}
