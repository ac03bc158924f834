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
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/store"
)

// callKind sorts calls. Each kind has a limit of its own on calls under way, so that
// endpoints whose calls are slow or fail keep only each other waiting.
type callKind int

const (
	// sharedCall is for most endpoints, many to a call.
	sharedCall callKind = iota
	// quietCall is for the new work of tenants that have nothing else under way.
	quietCall
	// largeCall is for endpoints that claim large payloads.
	largeCall
	// loneCall is for one endpoint that is isolated.
	loneCall
	// lockCall waits for the lock of an endpoint that has results, and that other
	// calls keep leaving out: it is either locked for long, or gone.
	lockCall
	callKinds = iota
)

// errStuck ends a call for several endpoints that is waiting for its locks.
var errStuck = errors.New("the store kept the call waiting")

// call is one Update of the store. Its goroutine owns it until it is reported.
type call struct {
	kind      callKind
	partition string
	began     time.Time
	policy    *record.Policy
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
	c.events, c.err = result.Events, err
	if err != nil && errors.Is(context.Cause(ctx), errStuck) {
		c.err = fmt.Errorf("%w: %w", errStuck, err)
	}
}

// callSet is the calls that are under way, and how the latest ones went.
type callSet struct {
	open []*call
	// partitions holds the names of the store's partitions that have had a call.
	partitions map[string]bool
	// quietAt is when the latest call for quiet tenants began.
	quietAt time.Time

	// longest is the duration of the slowest recent call, which ended at longestAt.
	longest   time.Duration
	longestAt time.Time
	// While no call succeeds, the store itself is likely at fault. Endpoints that
	// keep failing are then tried one at a time, and not before retryAt.
	failingSince, retryAt time.Time
	backoff               *backoff.ExponentialBackOff
}

// room returns how many more calls of each kind may start.
func (cs *callSet) room(now time.Time) (room [callKinds]int) {
	for kind, limit := range callLimits {
		room[kind] = min(limit*max(1, len(cs.partitions)), (maxCalls-len(cs.open))/callKinds)
	}
	for _, c := range cs.open {
		if stuck := now.Sub(c.began) >= stuckAfter; !stuck || c.kind == lockCall || c.kind == largeCall {
			room[c.kind]--
		}
	}
	return room
}

// noteTime takes the duration of a call that has just ended, and returns the longest of late.
func (cs *callSet) noteTime(now time.Time, took time.Duration) time.Duration {
	if took > cs.longest || now.Sub(cs.longestAt) > gatherMost {
		cs.longest, cs.longestAt = took, now
	}
	return cs.longest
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
