package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/delivery/internal/record"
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
	return d.engine.Run(ctx, func(ctx context.Context) { d.services.Run(ctx, d.engine) })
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

// shortestWindow is the least time for requests with which RunOnce starts any.
const shortestWindow = 500 * time.Millisecond

// RunOnce delivers what is due, passes on notices, does some retention and returns.
// It is for a worker that cron starts, or a serverless platform. It keeps pace with a
// rate limit of one request in ten seconds or more, but waits for no retry, probe or
// hold. If it has to leave an endpoint to another node, it logs why.
//
// If ctx has a deadline, RunOnce saves every result before it. Where that leaves less
// than a contract's timeout, the timeout is cut to what is left, which is at least half
// of what there was at first. A request that runs out of such a timeout does not count
// against its endpoint. A deadline that leaves under half a second is an error. If ctx is
// cancelled, RunOnce stops as Run does and returns the context's error.
func (d *Dispatcher) RunOnce(ctx context.Context) (RunResult, error) {
	claimBy, sendBy, err := planRunOnce(ctx, d.contracts.longestTimeout())
	if err != nil {
		return RunResult{}, err
	}
	if err := d.services.BeforeRunOnce(ctx); err != nil {
		return RunResult{}, err
	}
	claiming, stopClaiming := context.WithDeadline(ctx, claimBy)
	defer stopClaiming()
	totals, err := d.engine.RunOnce(ctx, claiming, sendBy)
	result := RunResult{Attempts: totals.Attempts, Succeeded: totals.Succeeded, Dead: totals.Dead}
	if err = errors.Join(err, ctx.Err()); err != nil {
		return result, err
	}

	upkeep, stopUpkeep := context.WithDeadline(ctx, sendBy)
	defer stopUpkeep()
	if result.Pruned, err = d.services.AfterRunOnce(ctx, upkeep); err != nil {
		return result, err
	}
	result.More, result.Next, err = d.nextWork(ctx, totals.Unservable)
	return result, err
}

// planRunOnce returns when claiming must end, and when sending must, for all results to
// be saved before ctx's deadline.
func planRunOnce(ctx context.Context, timeout time.Duration) (claimBy, sendBy time.Time, err error) {
	deadline, ok := ctx.Deadline()
	if !ok || ctx.Err() != nil {
		return record.Never, record.Never, ctx.Err()
	}
	left := time.Until(deadline)
	saveTime := min(max(min(timeout, left)/5, 50*time.Millisecond), 2*time.Second)
	window := left - saveTime
	if window < min(timeout, shortestWindow) {
		return claimBy, sendBy, fmt.Errorf("RunOnce has %v until its deadline, which is too little for any request", left.Round(time.Millisecond))
	}
	sendBy = deadline.Add(-saveTime)
	return sendBy.Add(-min(timeout, window/2)), sendBy, nil
}

// nextWork reports whether work is due now, and when it next is. The given number of
// ready endpoints are ones that this node cannot serve, and may ask about again later.
func (d *Dispatcher) nextWork(ctx context.Context, unservable int) (more bool, next time.Time, err error) {
	ready, err := d.store.Ready(ctx, store.ReadyQuery{Limit: unservable + 1})
	if len(ready.Endpoints) > unservable {
		return true, ready.Now.UTC(), err
	}
	if next = ready.Next; next.IsZero() {
		next = record.Never
	}
	if len(ready.Endpoints) > 0 {
		next = queue.Earlier(next, ready.Now.Add(time.Minute))
	}
	if !next.Before(record.Never) {
		return false, time.Time{}, err
	}
	return false, next.UTC(), err
}

// Health returns nil if Run is running, has lately reached a store that takes writes,
// and can serve every endpoint that has work. Otherwise it says what is wrong, and
// names the endpoints if only some are held up. A receiver that fails is not a fault
// here, but a network, resolver, proxy or signer of the sender's that fails is.
// Health does no I/O.
func (d *Dispatcher) Health() error { return cmp.Or(d.engine.Health(), d.services.Health()) }

// Ping returns nil if the store answers and would take an event now. It leaves
// nothing stored. It is the readiness check for a node that enqueues but does not run.
func (d *Dispatcher) Ping(ctx context.Context) error {
	if pinger, ok := d.store.(store.Pinger); ok {
		return pinger.Ping(ctx)
	}
	_, err := record.Now(ctx, d.store)
	return err
}

// Lateness is how long Run has been keeping work waiting for reasons of the sender's
// own: the store is slow or failing, or a tenant that has no request in flight and is
// not slow cannot get a worker. No one customer can raise it, so it suits an alert.
// It is zero if Run is not running, and does no I/O.
func (d *Dispatcher) Lateness() time.Duration { return d.engine.Lateness() }

// Node is a process in which [Dispatcher.Run] is running, as it last reported.
type Node struct {
	ID, Host          string
	StartedAt, SeenAt time.Time
	// Gone reports that it has been silent for 45 seconds, as after a crash. It stays
	// listed for 15 minutes. A node that stops properly is not listed.
	Gone bool
	// Problem is the text of its [Dispatcher.Health], or empty if it is well.
	Problem  string
	Lateness time.Duration
	// Contracts and Plans name those in its [Config].
	Contracts, Plans []string
}

// Nodes lists up to 1,000 of the store's nodes, oldest first. Each reports every 15 seconds.
func (d *Dispatcher) Nodes(ctx context.Context) ([]Node, error) {
	now, err := record.Now(ctx, d.store)
	if err != nil {
		return nil, err
	}
	nodes, err := record.Nodes(ctx, d.store)
	return itemsOf(nodes, func(n *record.NamedNode) Node {
		return Node{
			ID: n.ID, Host: n.Host, StartedAt: n.StartedAt, SeenAt: n.SeenAt, Gone: n.Gone(now),
			Problem: n.Problem, Lateness: n.Lateness, Contracts: n.Contracts, Plans: n.Plans,
		}
	}), err
}
