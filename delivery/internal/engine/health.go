package engine

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// health is what Run last reported.
type health struct {
	mu      sync.Mutex
	running bool
	report  healthReport
}

type healthReport struct {
	at      time.Time
	problem error
	// lateness is as of at.
	lateness time.Duration
}

// start marks Run as running, unless it already is.
func (h *health) start() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.running {
		return false
	}
	h.running, h.report = true, healthReport{at: time.Now(), problem: errors.New("the dispatcher has not reached the store yet")}
	return true
}

func (h *health) stop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.running = false
}

func (h *health) set(report healthReport) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.report = report
}

func (h *health) get() (report healthReport, running bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.report, h.running
}

// Health returns what keeps Run from delivering all that it should, or nil.
func (e *Engine) Health() error {
	report, running := e.health.get()
	switch silence := time.Since(report.at); {
	case !running:
		return errors.New("the dispatcher is not running")
	case report.problem != nil:
		return report.problem
	case silence > e.cfg.PollInterval+stallAfter:
		return errWaiting(silence)
	}
	return nil
}

// Lateness is how long Run has kept work waiting for reasons of its own. It is zero
// if Run is not running.
func (e *Engine) Lateness() time.Duration {
	report, running := e.health.get()
	if !running {
		return 0
	}
	return report.lateness + max(0, time.Since(report.at)-e.cfg.PollInterval)
}

func errWaiting(d time.Duration) error {
	return fmt.Errorf("the dispatcher has been waiting %v for the store", d.Round(time.Second))
}

func (s *scheduler) publishHealth() {
	if s.health == nil {
		return
	}
	report := healthReport{at: s.polls.ended, problem: s.problem()}
	report.lateness = max(s.endpoints.waiting.LongestWait(s.now, s.pool), s.calls.failingFor(s.now), s.polls.ended.Sub(s.polls.succeeded))
	for _, c := range s.calls.open {
		waited := s.now.Sub(c.began)
		report.lateness = max(report.lateness, waited)
		if waited > stallAfter && report.problem == nil {
			report.problem = errWaiting(waited)
		}
	}
	s.health.set(report)
	s.logProblem(report.problem)
}

func (s *scheduler) logProblem(problem error) {
	if problem != nil {
		s.trouble.What = "delivery"
		if len(s.endpoints.problems) > 0 && s.polls.err == nil && s.shared.keyMissing == nil && s.calls.failingSince.IsZero() {
			s.trouble.What = "delivery to some endpoints"
		}
	}
	s.trouble.Report(problem)
}

// problem says what is wrong with the store, with this node, and with endpoints.
func (s *scheduler) problem() error {
	problems := []error{s.polls.err, s.shared.keyMissing}
	troubled := slices.SortedFunc(maps.Keys(s.endpoints.problems), func(a, b *tracked) int {
		return cmp.Or(cmp.Compare(b.setbacks, a.setbacks), cmp.Compare(a.key.Tenant, b.key.Tenant), cmp.Compare(a.key.ID, b.key.ID))
	})
	for _, t := range troubled[:min(len(troubled), maxNamed)] {
		problems = append(problems, fmt.Errorf("endpoint %q of tenant %q is held up: %w", t.key.ID, t.key.Tenant, s.endpoints.problems[t].err))
	}
	if more := len(troubled) - maxNamed; more > 0 {
		problems = append(problems, fmt.Errorf("so are %d more endpoints", more))
	}
	return errors.Join(problems...)
}
