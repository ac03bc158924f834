// Package storetest checks an implementation of [store.Store] against the
// numbered rules in that interface's comment.
//
// The suite accepts all that the rules allow. It takes "now" from the store,
// whose clock need only be between the years 2002 and 2200, and waits for that
// clock for little more than a second in all.
package storetest

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/outhook/outhook/store"
)

// Run runs each check as a subtest of t, one after another. It calls open once
// for each, and open returns a fresh, empty store, which it can close with
// t.Cleanup. A failure names the rule that was broken.
func Run(t *testing.T, open func(t *testing.T) store.Store) {
	t.Helper()
	for _, c := range checks() {
		t.Run(fmt.Sprintf("rule %02d %s", c.rule, c.name), func(t *testing.T) {
			if err := c.perform(t.Context(), open(t)); err != nil {
				t.Error(err)
			}
		})
	}
}

// check is one subtest.
type check struct {
	// rule is the one cited when a call fails or hangs.
	rule int
	name string
	run  func(*session)
}

func checks() []check {
	return slices.Concat(callChecks, recordChecks, appendChecks, queueChecks, modelChecks,
		updateChecks, endpointChecks, listingChecks, feedChecks, ledgerChecks, pruneChecks, eraseChecks)
}

// patience is how long a check may take before it counts as hung.
const patience = 2 * time.Minute

// violation is a broken rule.
type violation struct {
	rule   int
	detail string
}

func (v *violation) Error() string { return fmt.Sprintf("store.Store rule %d: %s", v.rule, v.detail) }

// perform returns the first violation that the check finds, or nil.
func (c check) perform(ctx context.Context, st store.Store) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	s := &session{ctx: ctx, stop: stop, rule: c.rule}
	s.store = watched{Store: st, session: s}

	done := make(chan struct{})
	go func() {
		defer close(done)
		c.run(s)
	}()
	select {
	case <-done:
	case <-time.After(patience):
		s.report(c.rule, "the check had not ended after %v: a call is deadlocked or does not return", patience)
	}
	return context.Cause(ctx)
}

// session is one check at work on one store. The first violation ends its
// context, and with it all of the check's goroutines.
type session struct {
	ctx   context.Context
	stop  context.CancelCauseFunc
	rule  int
	store watched
	// versions holds the endpoints that Route was first shown with each version.
	versions sync.Map
}

func (s *session) report(rule int, format string, args ...any) {
	s.stop(&violation{rule: rule, detail: fmt.Sprintf(format, args...)})
}

// failf reports a violation and ends the goroutine. It is not for callbacks,
// which may run on a goroutine of the store's.
func (s *session) failf(rule int, format string, args ...any) {
	s.report(rule, format, args...)
	runtime.Goexit()
}

// expect fails unless ok.
func (s *session) expect(rule int, ok bool, format string, args ...any) {
	if !ok {
		s.failf(rule, format, args...)
	}
}

// must fails if a call that had no reason to fail did.
func (s *session) must(method string, err error) {
	s.expect(s.rule, err == nil, "%s failed: %v", method, err)
}

// together starts the jobs at once and waits for them all.
func (s *session) together(jobs ...func()) {
	var wg sync.WaitGroup
	start := make(chan struct{})
	for _, job := range jobs {
		wg.Go(func() {
			<-start
			job()
		})
	}
	close(start)
	wg.Wait()
	if s.ctx.Err() != nil {
		runtime.Goexit()
	}
}

// each runs job(0) to job(n-1) together.
func (s *session) each(n int, job func(i int)) {
	jobs := make([]func(), n)
	for i := range jobs {
		jobs[i] = func() { job(i) }
	}
	s.together(jobs...)
}

// during runs work, and calls watch before it, again and again meanwhile, and
// after it.
func (s *session) during(work, watch func()) {
	watch()
	ended := make(chan struct{})
	s.together(func() {
		defer close(ended)
		work()
	}, func() {
		for {
			select {
			case <-ended:
				watch()
				return
			default:
				watch()
				runtime.Gosched()
			}
		}
	})
}

// overlap starts second while first is in the middle of a call: when first's
// callback calls midway. The callback cannot wait for second, since a store
// may rightly make second wait for it.
func (s *session) overlap(first func(midway func()), second func()) {
	reached := make(chan struct{})
	release := sync.OnceFunc(func() { close(reached) })
	s.together(func() {
		defer release()
		first(func() {
			release()
			dawdle()
		})
	}, func() {
		<-reached
		second()
	})
}

// dawdle lets other goroutines run, to widen the gap between a store's read
// and its write.
func dawdle() {
	for range 20 {
		runtime.Gosched()
	}
}
