package engine

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/outhook/outhook/delivery/internal/outage"
	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/store"
)

// lane is a kind of call. Each has a limit of its own on calls under way, so that
// endpoints whose calls are slow or fail keep only each other waiting.
type lane int

const (
	// sharedLane is for most endpoints, many to a call.
	sharedLane lane = iota
	// largeLane is for those that claim large payloads.
	largeLane
	// aloneLane gives a call to each endpoint that was in one that failed.
	aloneLane
	// lockLane waits for the lock of an endpoint that has results, and that other
	// calls keep leaving out: it is either locked for long, or gone.
	lockLane

	lanes = iota
)

var laneLimits = [lanes]int{sharedLane: 4, largeLane: 2, aloneLane: 4, lockLane: 2}

const (
	// A call that takes stuckAfter makes room in its lane for another, as long as
	// there are fewer than maxCalls in all. A store may ignore IfFree.
	stuckAfter = 1500 * time.Millisecond
	maxCalls   = 64
)

// errStuck ends a call for several endpoints that is waiting for its locks.
var errStuck = errors.New("the store kept the call waiting")

// call is one Update of the store. Its goroutine owns it until it is reported.
type call struct {
	lane      lane
	partition string
	began     time.Time
	lostKeys  map[string]bool
	members   []member
	// bytes is the sum of the members' budgets.
	bytes int

	events map[int64]store.Event
	err    error
}

// member is one endpoint's part in a call.
type member struct {
	// Only the scheduler uses tracked.
	tracked *tracked
	target  store.Target
	// budget is reserved in the pool, under speed.
	budget queue.Budget
	speed  queue.Speed
	// results are to be saved. The last was claimed under rules.
	results []queue.Result
	rules   *queue.Rules
	// visit is what the last run of the callback left, or nil if the store left
	// the endpoint out.
	visit *visit
}

func (c *call) run(ctx context.Context, cfg *Config) {
	ctx, cancel := context.WithTimeout(ctx, outage.StoreTimeout)
	defer cancel()
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	stuck := time.AfterFunc(stuckAfter, func() { giveUp(errStuck) })
	defer stuck.Stop()
	if len(c.members) == 1 {
		stuck.Stop() // it keeps nobody else waiting
	}

	targets := make([]store.Target, len(c.members))
	for i := range c.members {
		targets[i] = c.members[i].target
	}
	lease := rand.Int64() | 1
	result, err := cfg.Store.Update(ctx, store.UpdateRequest{
		Targets: targets,
		Apply: func(now time.Time, views []store.View) ([]store.Change, error) {
			stuck.Stop()
			return c.visitAll(cfg, lease, now, views), nil
		},
	})
	if c.events, c.err = result.Events, err; err != nil && errors.Is(context.Cause(ctx), errStuck) {
		c.err = fmt.Errorf("%w: %w", errStuck, err)
	}
}

// callSet is the calls that are under way, and how the latest ones went.
type callSet struct {
	open []*call
	// partitions holds the names of the store's partitions that have had a call.
	partitions map[string]bool

	// While no call succeeds, the store itself is likely at fault. Endpoints that
	// keep failing are then tried one at a time, and not before retryAt.
	failingSince, retryAt time.Time
	backoff               *backoff.ExponentialBackOff
}

// room returns how many more calls each lane may start.
func (cs *callSet) room(now time.Time) (room [lanes]int) {
	for l, limit := range laneLimits {
		room[l] = min(limit*max(1, len(cs.partitions)), (maxCalls-len(cs.open))/lanes)
	}
	for _, c := range cs.open {
		if stuck := now.Sub(c.began) >= stuckAfter; !stuck || c.lane == lockLane || c.lane == largeLane {
			room[c.lane]--
		}
	}
	return room
}

func (cs *callSet) failed(now time.Time) {
	if cs.failingSince.IsZero() {
		cs.failingSince = now
	}
	cs.retryAt = now.Add(cs.backoff.NextBackOff())
}

func (cs *callSet) succeeded() {
	cs.failingSince, cs.retryAt = time.Time{}, time.Time{}
	cs.backoff.Reset()
}

func (cs *callSet) failingFor(now time.Time) time.Duration {
	if cs.failingSince.IsZero() {
		return 0
	}
	return now.Sub(cs.failingSince)
}
