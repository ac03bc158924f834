// Package batch gathers concurrent calls so that one commit serves them all.
//
// A call that finds the worker idle starts at once. Calls gather only while it is busy,
// and for a moment after that.
package batch

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"
)

// ErrClosed is returned by calls made after Close.
var ErrClosed = errors.New("the store is closed")

// Call is one caller's part of a batch.
type Call[T any] struct {
	Value T

	ctx  context.Context
	done chan error
	mu   sync.Mutex
	left bool
	// panicked is set once a callback has panicked.
	panicked *callbackPanic
}

// callbackPanic carries a panic from the worker's goroutine to the caller's.
type callbackPanic struct {
	value any
	stack []byte
}

func (p *callbackPanic) Error() string {
	return fmt.Sprintf("%v\n\nraised in a callback of the store, on this stack:\n%s", p.value, p.stack)
}

func (p *callbackPanic) Unwrap() error {
	err, _ := p.value.(error)
	return err
}

// Waiting reports whether the caller still wants an answer.
func (c *Call[T]) Waiting() bool { return c.ctx.Err() == nil }

// Context returns the caller's context.
func (c *Call[T]) Context() context.Context { return c.ctx }

// Context returns a context that ends once the contexts of all the calls have. No one
// caller may end what it shares with others.
func Context[T any](calls []*Call[T]) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	// Watching starts late, since most work is done long before.
	watch := time.AfterFunc(10*time.Millisecond, func() {
		for _, c := range calls {
			select {
			case <-c.ctx.Done():
			case <-ctx.Done():
			}
		}
		cancel()
	})
	return ctx, func() {
		watch.Stop()
		cancel()
	}
}

// Use runs f while the caller is certain not to return, or returns the error
// that the caller left with. The caller's callbacks may only run inside it.
//
// If f panics, Use returns an error and [Queue.Do] panics in the caller.
func (c *Call[T]) Use(f func() error) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.left {
		return c.ctx.Err()
	}
	if c.panicked != nil {
		return c.panicked
	}
	defer func() {
		if value := recover(); value != nil {
			c.panicked = &callbackPanic{value: value, stack: debug.Stack()}
			err = c.panicked
		}
	}()
	return f()
}

// leave ends the use of the caller's callbacks, and passes on their panic.
func (c *Call[T]) leave() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.left = true
	if c.panicked != nil {
		panic(c.panicked)
	}
}

// Finish answers the caller. Call it once.
func (c *Call[T]) Finish(err error) { c.done <- err }

// Queue hands waiting calls to one worker.
type Queue[T any] struct {
	mu      sync.Mutex
	waiting []*Call[T]
	// callers counts those in Do, and most is its highest value since the last Take.
	callers, most int
	closed        bool
	signal        chan struct{}
	stopped       chan struct{}
}

// Start starts the worker. Work must finish each call that it is given, and
// each that it takes with [Queue.Take].
func Start[T any](work func(*Queue[T], []*Call[T])) *Queue[T] {
	q := &Queue[T]{signal: make(chan struct{}, 1), stopped: make(chan struct{})}
	go func() {
		defer close(q.stopped)
		for range q.signal {
			for calls := q.Take(); len(calls) > 0; calls = q.Take() {
				work(q, calls)
			}
		}
	}()
	return q
}

// maxTake bounds a batch, and so the wait of the first call in it.
const maxTake = 1024

// Take returns the calls that are waiting, if any.
func (q *Queue[T]) Take() []*Call[T] {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := min(len(q.waiting), maxTake)
	calls := q.waiting[:n:n]
	q.most = q.callers
	if q.waiting = q.waiting[n:]; len(q.waiting) == 0 {
		q.waiting = nil
	}
	return calls
}

// longestRegroup bounds what [Queue.Regroup] adds to a call's wait.
const longestRegroup = 4 * time.Millisecond

// Regroup gives the callers of the calls that were last taken a moment to come back for the
// next batch. They would otherwise split into groups that each pay for a commit. It waits for
// them for half as long as their batch has taken, at most.
func (q *Queue[T]) Regroup(began time.Time) {
	timeout := time.After(min(time.Since(began)/2, longestRegroup))
	for q.awaitsCallers() {
		select {
		case <-q.signal:
		case <-timeout:
			return
		}
	}
}

// awaitsCallers reports that fewer calls are waiting than were under way at once since the
// last were taken.
func (q *Queue[T]) awaitsCallers() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return !q.closed && len(q.waiting) < min(q.most, maxTake)
}

// Do submits value and waits for its answer, or for ctx to end. In that case
// the work may still be done.
func (q *Queue[T]) Do(ctx context.Context, value T) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	c := &Call[T]{Value: value, ctx: ctx, done: make(chan error, 1)}
	if !q.submit(c) {
		return ErrClosed
	}
	defer q.leave(c)
	select {
	case err := <-c.done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (q *Queue[T]) leave(c *Call[T]) {
	q.mu.Lock()
	q.callers--
	q.mu.Unlock()
	c.leave()
}

func (q *Queue[T]) submit(c *Call[T]) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed {
		return false
	}
	q.waiting = append(q.waiting, c)
	q.callers++
	q.most = max(q.most, q.callers)
	select {
	case q.signal <- struct{}{}:
	default:
	}
	return true
}

// Close refuses new calls and waits for the worker to finish the others.
func (q *Queue[T]) Close() {
	q.mu.Lock()
	if !q.closed {
		q.closed = true
		close(q.signal)
	}
	q.mu.Unlock()
	<-q.stopped
}
