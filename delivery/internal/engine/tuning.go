package engine

import "time"

// Polls.
const (
	// minListing is the fewest endpoints that a poll asks for.
	minListing = 256
	// firstCommitWait is how soon a poll looks again for an event that is in a
	// transaction. The wait grows fourfold, up to the poll interval.
	firstCommitWait = 2 * time.Millisecond
	// afterVisits is the longest wait for a poll after a visit, which may have
	// uncovered a later turn that no poll has seen.
	afterVisits = 250 * time.Millisecond
	// longestPause is the longest that a busy node puts off a poll that is due.
	longestPause = 250 * time.Millisecond
	// maxNews is how many endpoints Wake remembers. Beyond that a poll finds them.
	maxNews = 16 << 10
	// checkEvery is how often a poll also reads what belongs to the whole store.
	// The wait doubles from firstCheckWait, since nodes often start together.
	checkEvery     = 2 * time.Second
	firstCheckWait = 50 * time.Millisecond
	// clockStep is how far the store's clock must go back to count as having stepped.
	clockStep = 5 * time.Second
	// forgetEvery is how often the scheduler drops the endpoints that are idle.
	forgetEvery = 10 * time.Second
)

// Calls.
const (
	// A batch serves this many endpoints from the wait list, and has this many in
	// all with those that only save.
	maxServed  = 64
	maxMembers = 256
	// maxBurst is how many of one tenant's requests end a batch. They all start at once,
	// and every other goroutine then waits behind them for a processor.
	maxBurst = 64
	// maxCallBytes is the budget for large payloads at which a call is full.
	maxCallBytes = 8 << 20
	// A call that takes stuckAfter makes room for another of its kind, as long as
	// there are fewer than maxCalls in all. A store may ignore IfFree.
	stuckAfter = 1500 * time.Millisecond
	maxCalls   = 80
	// skipsBeforeWaiting is how often an endpoint with results is left out of a
	// call before one waits for its lock.
	skipsBeforeWaiting = 4
)

// callLimits is how many calls of each kind may be under way in a partition.
var callLimits = [callKinds]int{sharedCall: 4, quietCall: 1, largeCall: 2, loneCall: 4, lockCall: 2}

// Letting work gather. A visit costs the store about as much as several deliveries do,
// and a call as much as several visits.
const (
	// callGap is the least time between shared calls that overlap.
	callGap = 20 * time.Millisecond
	// quietGap is the least time between calls for quiet tenants, which bounds what
	// they cost when there are thousands of those.
	quietGap = 10 * time.Millisecond
	// saveWithin is how long results wait for their endpoint's turn, which would
	// save them and claim in one visit.
	saveWithin = time.Second
	// In a crowded pool, a quick endpoint with a backlog holds out for so many workers, for
	// so long, where it could have had one or two at each of many visits.
	fullClaim  = 8
	holdOutFor = 750 * time.Millisecond
	// An endpoint that is up to date rests for the least of these: a time, so many times
	// the longest recent call, and a time for each other endpoint that rests.
	gatherMost  = 100 * time.Millisecond
	gatherCalls = 10
	gatherEach  = 4 * time.Millisecond
)

// Sharing endpoints among nodes.
const (
	// guestGap is how long a node leaves an endpoint to the node whose share it is in.
	// It is the most that the endpoint waits if that node has died.
	guestGap = time.Second
	// overdue is how long a delivery must have waited to show that its endpoint's own
	// node needs help.
	overdue = 500 * time.Millisecond
)

// A backoffRange is a wait that doubles with each setback in a row.
type backoffRange struct{ first, longest time.Duration }

func (b backoffRange) after(setbacks int) time.Duration {
	return min(b.first<<min(setbacks, 16), b.longest)
}

// How long an endpoint is left alone after each kind of setback.
var (
	afterFailedCall = backoffRange{10 * time.Millisecond, time.Second}
	afterLockedOut  = backoffRange{2 * time.Millisecond, time.Second}
	afterUnsendable = backoffRange{time.Second, 30 * time.Second}
	afterOwnFault   = backoffRange{100 * time.Millisecond, 10 * time.Second}
)

// Jobs and results.
const (
	// maxBytes is the budget for large payloads in flight. Each also has a body of
	// about its own size.
	maxBytes = 80 << 20
	// judgeWithin is how long a failure without an answer waits for other requests to
	// show whose fault it was.
	judgeWithin = time.Second
	// faultMemory is how long Health reports a fault of the sender's that is not seen
	// again. It is longer than any deferral.
	faultMemory = 2 * time.Minute
	// lastSave is how long a scheduler that is stopping keeps trying to save
	// results after its grace period.
	lastSave = 5 * time.Second
	// slowestAwaitedRate is the lowest rate limit, in requests a second, that RunOnce
	// keeps pace with instead of returning.
	slowestAwaitedRate = 0.1
)

// Hooks.
const (
	// An endpoint stops claiming when this many of its calls are waiting, or when
	// any are and this many are in all.
	maxEndpointBacklog = 512
	maxBacklog         = 16 << 10
	// hookTurn is how long one endpoint's calls run before the next endpoint's.
	hookTurn = 10 * time.Millisecond
)

// Health.
const (
	// stallAfter is how long the store may keep the scheduler waiting before that
	// counts as a fault.
	stallAfter = 10 * time.Second
	// maxNamed is how many endpoints an error names.
	maxNamed = 3
)
