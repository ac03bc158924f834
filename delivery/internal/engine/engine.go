package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/outhook/outhook/delivery/internal/endpoint"
	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/store"
)

// Config is all that an engine needs. It has no defaults.
type Config struct {
	Store     store.Store
	Endpoints *endpoint.Records
	Logger    *slog.Logger
	Hooks     Hooks

	// Rules returns the rules for a contract and a plan. If this node lacks
	// either, it returns the default rules and an error. It does no I/O.
	Rules func(contract, plan string) (*queue.Rules, error)
	// Send makes one attempt, which may take up to timeout.
	Send func(ctx context.Context, job *Job, timeout time.Duration) queue.Result
	// Noticed is told of each endpoint for which a notice was just saved. It does
	// not block.
	Noticed func(store.Key)

	Workers, MaxInFlight int
	PollInterval, Grace  time.Duration
}

// Engine delivers for one dispatcher. It is safe for concurrent use.
type Engine struct {
	cfg Config
	// stored and storing hold a signal from Wake and from WakeSoon.
	stored, storing chan struct{}
	health          health
}

// New returns an engine that is not running.
func New(cfg Config) *Engine {
	return &Engine{cfg: cfg, stored: make(chan struct{}, 1), storing: make(chan struct{}, 1)}
}

// Wake tells Run, if it is running, that there may be work.
func (e *Engine) Wake() { signal(e.stored) }

// WakeSoon tells Run that there will be work once a transaction has committed.
func (e *Engine) WakeSoon() { signal(e.storing) }

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Run delivers until ctx ends, and then saves the results that are still to come.
// Each of the services runs beside it, and must return when ctx ends.
func (e *Engine) Run(ctx context.Context, services ...func(context.Context)) error {
	if !e.health.start() {
		return errors.New("the dispatcher is already running")
	}
	defer e.health.stop()
	var background sync.WaitGroup
	defer background.Wait()
	for _, service := range services {
		background.Go(func() { service(ctx) })
	}
	if w, ok := e.cfg.Store.(store.Watcher); ok {
		background.Go(func() { w.Watch(ctx, e.Wake) })
	}

	s := e.newScheduler(ctx, ctx)
	s.stored, s.storing, s.health = e.stored, e.storing, &e.health
	for ctx.Err() == nil {
		s.step()
	}
	return s.stop()
}

// Totals counts what a RunOnce saved.
type Totals struct {
	Attempts, Succeeded, Dead int
	// Unservable counts the ready endpoints that it left to another node.
	Unservable int
}

// RunOnce delivers until nothing is due or claiming ends, and then saves the
// results that are still to come. It gives up at the store's first error.
func (e *Engine) RunOnce(ctx, claiming context.Context) (Totals, error) {
	claiming, stopClaiming := context.WithCancel(claiming)
	defer stopClaiming()
	s := e.newScheduler(ctx, claiming)
	for claiming.Err() == nil && s.storeErr == nil && s.keys.missing == nil && !s.outOfWork() {
		s.step()
	}
	stopClaiming()
	err := errors.Join(s.storeErr, s.keys.missing)
	if err == nil {
		s.totals.Unservable = len(s.endpoints.troubled)
		s.logProblem(s.problem())
	}
	errStop := s.stop()
	return s.totals, cmp.Or(errStop, err)
}
