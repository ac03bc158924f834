package engine

import (
	"context"
	"sync"
	"time"

	"github.com/outhook/outhook/delivery/internal/queue"
)

// workers sends jobs. The pool decides how many there may be.
type workers struct {
	ctx  context.Context
	send func(context.Context, *Job, time.Duration) queue.Result
	idle chan *Job
	// running counts the jobs that were started and are not collected yet. Only the
	// scheduler uses it.
	running int

	mu    sync.Mutex
	ended []*Job
	// done has a signal when ended has a job.
	done chan struct{}
}

func newWorkers(ctx context.Context, send func(context.Context, *Job, time.Duration) queue.Result) *workers {
	return &workers{ctx: ctx, send: send, idle: make(chan *Job), done: make(chan struct{}, 1)}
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
		// No request outlives its lease, even after a slow commit or a frozen
		// process.
		if timeout := min(j.Rules.Timeout, time.Until(j.expires)); timeout < j.Rules.Timeout/2 {
			j.result = unsent(&j.Claim)
		} else {
			j.result = w.send(w.ctx, j, timeout)
		}
		w.mu.Lock()
		w.ended = append(w.ended, j)
		w.mu.Unlock()
		signal(w.done)
	}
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
