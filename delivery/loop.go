package delivery

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/outhook/outhook/delivery/internal/endpoint"
	"github.com/outhook/outhook/delivery/internal/engine"
	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/store"
)

// loop is the state of one Run or RunOnce. One goroutine owns it; workers only
// take jobs and return outcomes.
type loop struct {
	d *Dispatcher
	// sending ends with the grace period, and saving a little after it.
	sending, saving         context.Context
	stopSending, stopSaving context.CancelFunc

	pool     *queue.Pool
	jobs     chan *job
	outcomes chan outcome
	unsaved  map[store.Key][]queue.Result
	// saveOnly stops claiming after a failed update, until one succeeds, so
	// that an outage cannot pile up results.
	saveOnly bool
	wants    map[store.Key]queue.Want
	// lastToken is the latest time, on the store's clock, at which a rate limit
	// that RunOnce waits for lets a request start.
	lastToken time.Time
	line      line
	breadth   breadth
	// nextLookPast is when a round may next look past crowding tenants.
	nextLookPast time.Time
	// visits is space that each round uses again.
	visits  []queue.Visit
	keys    keyWatch
	reports *reporter
	timer   *time.Timer
	done    RunResult
}

type outcome struct {
	job    *job
	result queue.Result
}

func (d *Dispatcher) newLoop(ctx context.Context) *loop {
	l := &loop{
		d:        d,
		pool:     queue.NewPool(d.cfg.Workers),
		jobs:     make(chan *job),
		outcomes: make(chan outcome, d.cfg.Workers),
		unsaved:  map[store.Key][]queue.Result{},
		wants:    map[store.Key]queue.Want{},
		breadth:  breadth{size: minBreadth},
		timer:    time.NewTimer(0),
	}
	l.saving, l.stopSaving = context.WithCancel(context.WithoutCancel(ctx))
	l.sending, l.stopSending = context.WithCancel(l.saving)
	l.reports = d.newReporter(l.saving)
	return l
}

// stopAfter starts the grace period when ctx ends. Call the result to disarm it.
func (l *loop) stopAfter(ctx context.Context) func() bool {
	return context.AfterFunc(ctx, func() {
		if pause(l.saving, l.d.cfg.Grace) {
			l.stopSending()
			pause(l.saving, lastSave)
			l.stopSaving()
		}
	})
}

// drain waits for the requests in flight and saves their results.
func (l *loop) drain() error {
	stopped, stop := context.WithCancel(context.Background())
	stop()
	var err error
	var failingSince time.Time
	for retry := newBackoff(); l.pool.Busy()+len(l.unsaved) > 0; {
		if l.saving.Err() != nil || (err != nil && time.Since(failingSince) > l.d.cfg.Grace+lastSave) {
			unsaved := l.pool.Busy()
			for _, results := range l.unsaved {
				unsaved += len(results)
			}
			return errors.Join(fmt.Errorf("stopped with %d results unsaved; their leases will run out", unsaved), err)
		}
		if len(l.unsaved) == 0 {
			l.wait(l.saving, storeTimeout, nil)
			continue
		}
		if err == nil {
			failingSince = time.Now()
		}
		if _, err = l.round(stopped); err != nil {
			pause(l.saving, retry.NextBackOff())
		}
	}
	return nil
}

// close ends the idle workers and waits for the hooks. A worker whose transport
// ignores its context is left to finish by itself.
func (l *loop) close() {
	close(l.jobs)
	l.reports.close()
	l.stopSaving()
	l.timer.Stop()
}

// wait blocks until an outcome or a wake-up comes, which it reports, or the time
// is up.
func (l *loop) wait(ctx context.Context, d time.Duration, wakeup <-chan struct{}) bool {
	l.timer.Reset(d)
	select {
	case o := <-l.outcomes:
		l.finish(o.job, o.result)
		return true
	case <-wakeup:
		return true
	case <-l.timer.C:
	case <-ctx.Done():
	}
	return false
}

// pause sleeps, and reports false if ctx ended first.
func pause(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// collect takes the outcomes that have come in. It returns the endpoints that
// they ask to hold.
func (l *loop) collect() map[store.Key]bool {
	var held map[store.Key]bool
	for range len(l.outcomes) {
		o := <-l.outcomes
		key, r := o.job.key(), &o.result
		l.finish(o.job, *r)
		if r.Unsent || r.Class == retrypolicy.Success || r.Blame != queue.Receiver {
			continue
		}
		if c, _ := l.d.contractFor(o.job.record.State.Contract); r.Decide(c.Retry, o.job.Attempts, o.job.State).Hold > 0 {
			if held == nil {
				held = map[store.Key]bool{}
			}
			held[key] = true
		}
	}
	return held
}

// launch starts the jobs, or gives them back if it has become wrong to.
func (l *loop) launch(claiming context.Context, jobs []*job) {
	// A Retry-After that came in while these were claimed covers them too.
	held := l.collect()
	for _, j := range jobs {
		if claiming.Err() != nil || held[j.key()] {
			l.finish(j, j.unsent())
			continue
		}
		select {
		case l.jobs <- j:
		default:
			go l.work(j)
		}
	}
}

// finish frees a job's worker, and keeps its result for the next round.
func (l *loop) finish(j *job, result queue.Result) {
	key := j.key()
	l.pool.Release(key)
	l.unsaved[key] = append(l.unsaved[key], result)
}

// work sends jobs until the loop closes. Workers are kept because a request
// needs a deep stack, which is costly to grow each time.
func (l *loop) work(j *job) {
	for ; j != nil; j = <-l.jobs {
		c, _ := l.d.contractFor(j.record.State.Contract)
		// No request outlives its lease, even after a slow commit or a
		// frozen process.
		if timeout := min(c.Timeout, time.Until(j.expires)); timeout < c.Timeout/2 {
			l.outcomes <- outcome{j, j.unsent()}
		} else {
			l.outcomes <- outcome{j, l.d.send(l.sending, &engine.Job{Claim: j.Claim, Endpoint: j.record, Event: j.event, ClaimedAt: j.now}, timeout)}
		}
	}
}

// job is a claim with all that is needed to send it.
type job struct {
	queue.Claim
	record *endpoint.Record
	event  *store.Event
	// now is the store's time at the claim, and expires is when the lease
	// ends on this node's clock.
	now, expires time.Time
}

func (j *job) key() store.Key { return store.Key{Tenant: j.Tenant, ID: j.EndpointID} }

func (j *job) unsent() queue.Result {
	return queue.Result{Seq: j.Seq, Lease: j.Lease, Unsent: true, DueAt: j.WasDue}
}
