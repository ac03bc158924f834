package delivery

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/store"
)

// Run delivers, passes on notices and applies retention, until ctx ends. It then
// stops claiming, lets requests in flight finish within [Config.Grace], saves their
// results and returns nil. A store outage does not end it; see [Dispatcher.Health].
//
// It returns an error if it is already running, or if it had to stop with
// results unsaved. Those deliveries go out again when their leases end.
func (d *Dispatcher) Run(ctx context.Context) error {
	if d.ownTransport != nil {
		defer d.ownTransport.CloseIdleConnections()
	}
	if d.cfg.Notify == nil {
		return d.engine.Run(ctx, d.pruner.Run)
	}
	return d.engine.Run(ctx, d.pruner.Run, d.notifier.Run)
}

// RunResult says what a [Dispatcher.RunOnce] did, and when to call it again.
type RunResult struct {
	// Attempts were logged, and left this many deliveries succeeded or dead.
	Attempts, Succeeded, Dead int
	// Pruned is how many events retention removed.
	Pruned int
	// More reports that work is due now, for which there was no time.
	More bool
	// Next is when work is next due, or zero if there is none.
	Next time.Time
}

// RunOnce delivers what is due, passes on notices, does some retention and returns.
// It is for a worker that cron starts, or a serverless platform. It keeps pace with a
// rate limit of one request in ten seconds or more, but waits for no retry, probe or
// hold. If it has to leave an endpoint to another node, it logs why.
//
// If ctx has a deadline, RunOnce stops claiming early enough to save every
// result before it, so allow well over the longest contract timeout: with less,
// nothing is sent. If ctx is cancelled, it stops as Run does and returns the
// context's error.
func (d *Dispatcher) RunOnce(ctx context.Context) (RunResult, error) {
	saveTime := min(max(d.longestTimeout/5, 50*time.Millisecond), 2*time.Second)
	claiming, stopClaiming := endBefore(ctx, d.longestTimeout+saveTime)
	defer stopClaiming()
	tooShort := claiming.Err() != nil

	totals, err := d.engine.RunOnce(ctx, claiming)
	result := RunResult{Attempts: totals.Attempts, Succeeded: totals.Succeeded, Dead: totals.Dead}
	if err = errors.Join(err, ctx.Err()); err != nil {
		return result, err
	}

	upkeep, stopUpkeep := endBefore(ctx, saveTime)
	defer stopUpkeep()
	if d.cfg.Notify != nil {
		if err := d.notifier.RunOnce(upkeep); err != nil && upkeep.Err() == nil {
			return result, fmt.Errorf("notices: %w", err)
		}
	}
	until, _ := upkeep.Deadline()
	if result.Pruned, err = d.pruner.RunOnce(ctx, until); err != nil {
		return result, fmt.Errorf("retention: %w", err)
	}

	result.More, result.Next, err = d.nextWork(ctx, totals.Unservable)
	if tooShort && result.More {
		d.cfg.Logger.Warn("outhook: RunOnce sent nothing, as its deadline is too near", "needs_more_than", d.longestTimeout+saveTime)
	}
	return result, err
}

// nextWork reports whether work is due now, and when it next is. The given number of
// ready endpoints are ones that this node cannot serve, and may ask about again later.
func (d *Dispatcher) nextWork(ctx context.Context, unservable int) (more bool, next time.Time, err error) {
	ready, err := d.store.Ready(ctx, store.ReadyQuery{Limit: unservable + 1})
	if len(ready.Endpoints) > unservable {
		return true, ready.Now.UTC(), err
	}
	if next = ready.Next; next.IsZero() {
		next = queue.Never
	}
	if len(ready.Endpoints) > 0 {
		next = queue.Earlier(next, ready.Now.Add(time.Minute))
	}
	if !next.Before(queue.Never) {
		return false, time.Time{}, err
	}
	return false, next.UTC(), err
}

// endBefore returns a context that ends a margin before ctx's deadline, if it has one.
func endBefore(ctx context.Context, margin time.Duration) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		return context.WithDeadline(ctx, deadline.Add(-margin))
	}
	return context.WithCancel(ctx)
}
