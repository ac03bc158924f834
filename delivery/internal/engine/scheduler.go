package engine

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/outhook/outhook/delivery/internal/outage"
	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/delivery/internal/record"
)

// scheduler is the state of one Run or RunOnce. Only its own goroutine uses it.
type scheduler struct {
	cfg *Config
	// Claiming ends first. Sending ends a grace period after the run's context,
	// and saving a little after that.
	claiming, saving context.Context
	release          func()

	// now is when this step began, and alarm is when the next must.
	now, alarm time.Time
	timer      *time.Timer
	// firstBeat is random, so that nodes which start together do not keep meeting.
	firstBeat time.Time

	// News comes through these, and through the channels of workers and hooks.
	inbox  *inbox
	polled chan *poll
	called chan *call
	rested chan []*tracked

	pool      *queue.Pool
	endpoints tracker
	polls     poller
	shared    sharedState
	calls     callSet
	workers   *workers
	judge     judge
	hooks     *hookQueue
	// holds are those that are not slow yet, oldest first.
	holds []*hold

	// storeErr is the latest error from the store, whatever has happened since.
	storeErr error
	totals   Totals
	trouble  outage.Log
	// health is nil for a RunOnce.
	health *health
}

func (e *Engine) newScheduler(ctx, claiming context.Context, sendBy time.Time) *scheduler {
	saving, stopSaving := context.WithCancel(context.WithoutCancel(ctx))
	sending, stopSending := context.WithCancel(saving)
	disarm := context.AfterFunc(ctx, func() {
		outage.Sleep(saving, e.cfg.Grace)
		stopSending()
		outage.Sleep(saving, lastSave)
		stopSaving()
	})
	now := time.Now()
	return &scheduler{
		cfg: &e.cfg, claiming: claiming, saving: saving,
		release: func() { disarm(); stopSaving() },
		now:     now, timer: time.NewTimer(0), firstBeat: now.Add(-rand.N(gatherMost)),
		inbox: &inbox{}, polled: make(chan *poll, 1), called: make(chan *call, maxCalls), rested: make(chan []*tracked),

		pool:      queue.NewPool(queue.Budget{Workers: e.cfg.Workers, Bytes: maxBytes}),
		endpoints: newTracker(),
		polls:     poller{backoff: outage.NewBackoff(), quickest: outage.StoreTimeout, ended: now, succeeded: now},
		calls:     callSet{backoff: outage.NewBackoff(), partitions: map[string]bool{}},
		workers:   newWorkers(sending, e.cfg.Sender, sendBy),
		judge:     judge{reach: queue.NewReach(now)},
		hooks:     newHookQueue(saving, &e.cfg),
		trouble:   outage.Log{Logger: e.cfg.Logger},
	}
}

// step starts whatever can be started, and then takes in one piece of news.
func (s *scheduler) step() {
	s.alarm = record.Never
	s.markSlowJobs()
	s.judgeSilences()
	s.startPoll()
	s.dispatch()

	ended := s.claiming.Done()
	if s.claiming.Err() != nil {
		ended = s.saving.Done()
	}
	s.timer.Reset(time.Until(s.alarm))
	takeIn := func() {}
	select {
	case <-ended:
	case <-s.timer.C:
	case <-s.inbox.arrived:
		takeIn = s.takeNews
	case p := <-s.polled:
		takeIn = func() { s.finishPoll(p) }
	case c := <-s.called:
		takeIn = func() { s.finishCall(c) }
	case <-s.workers.done:
		takeIn = s.collectResults
	case rested := <-s.rested:
		takeIn = func() { s.endRest(rested) }
	case <-s.hooks.caughtUp:
		takeIn = s.unthrottle
	}
	s.now = time.Now()
	takeIn()
}

// setAlarm makes sure that there is a step at the given time.
func (s *scheduler) setAlarm(at time.Time) { s.alarm = queue.Earlier(s.alarm, at) }

// mayClaim reports whether calls may claim as well as save.
func (s *scheduler) mayClaim() bool {
	return s.claiming.Err() == nil && s.shared.policy != nil && s.shared.keyMissing == nil
}

// outstanding counts the claims whose results are not saved yet.
func (s *scheduler) outstanding() int {
	return s.workers.running + len(s.judge.pending) + s.endpoints.results
}

// outOfWork reports that a poll has just found nothing that is worth waiting for.
func (s *scheduler) outOfWork() bool {
	return s.polls.foundNothing && s.outstanding() == 0 && len(s.calls.open) == 0 && s.endpoints.waiting.Len() == 0
}

// stop saves the results that are still to come, and waits for the hooks. Claiming
// has ended. A worker whose transport ignores its context is left behind.
func (s *scheduler) stop() error {
	defer s.release()
	defer s.hooks.close()
	defer s.workers.close()
	for s.outstanding() > 0 || len(s.calls.open) > 0 {
		if s.saving.Err() != nil || s.calls.failingFor(s.now) > s.cfg.Grace+lastSave {
			return s.errUnsaved()
		}
		s.step()
	}
	return nil
}

func (s *scheduler) errUnsaved() error {
	err := fmt.Errorf("stopped with %d results unsaved; their leases will run out", s.outstanding())
	if s.outstanding() == 0 {
		err = errors.New("stopped while the store was still busy with a claim; any leases that it made will run out")
	}
	return errors.Join(err, s.storeErr)
}
