package engine

import (
	"context"
	"sync"
	"time"

	"github.com/outhook/outhook/delivery/internal/queue"
)

// workers sends jobs. The pool decides how many there may be.
type workers struct {
	ctx    context.Context
	sender Sender
	// No request goes on after sendBy.
	sendBy time.Time
	idle   chan *Job
	// running counts the jobs that were started and are not collected yet. Only the
	// scheduler uses it.
	running int

	mu    sync.Mutex
	ended []*Job
	// done has a signal when ended has a job.
	done chan struct{}
}

func newWorkers(ctx context.Context, sender Sender, sendBy time.Time) *workers {
	return &workers{ctx: ctx, sender: sender, sendBy: sendBy, idle: make(chan *Job), done: make(chan struct{}, 1)}
}

// start gives a job to an idle worker, or to a new one. Workers are kept because a
// request needs a deep stack, which is costly to grow each time.
func (w *workers) start(j *Job) {
	w.running++
	select {
	case w.idle <- j:
	default:
		go w.work(j)
	}
}

func (w *workers) work(j *Job) {
	for ; j != nil; j = <-w.idle {
		j.result = w.send(j)
		j.result.Claim = j.Claim
		w.mu.Lock()
		w.ended = append(w.ended, j)
		w.mu.Unlock()
		signal(w.done)
	}
}

// send lets no request outlive its lease, even after a slow commit or a frozen process.
// A receiver does not answer for running out of a timeout that was cut.
func (w *workers) send(j *Job) queue.Result {
	now := time.Now()
	leased, left := j.expires.Sub(now), w.sendBy.Sub(now)
	if leased < j.Rules.Timeout/2 || left <= 0 {
		return queue.Result{Outcome: queue.Unsent}
	}
	timeout := min(j.Rules.Timeout, leased, left)
	r := w.sender.Send(w.ctx, j, timeout)
	ranOut := r.Status == 0 && time.Since(now) >= timeout
	if timeout < j.Rules.Timeout && ranOut && r.Outcome == queue.Attempted {
		r.Outcome = queue.Excused
	}
	return r
}

// collect returns the jobs that have ended since it was last called.
func (w *workers) collect() []*Job {
	w.mu.Lock()
	defer w.mu.Unlock()
	ended := w.ended
	w.ended = nil
	w.running -= len(ended)
	return ended
}

// close ends each worker once it is idle.
func (w *workers) close() { close(w.idle) }
