// Package maintain runs what a node does beside delivering. It says that the node is
// running and what it wants of the store (node.go), passes on notices (notices.go),
// removes what is old (retention.go), and mends the queue after the store's clock has
// stepped back (clock.go).
package maintain

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/outhook/outhook/delivery/internal/outage"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/store"
)

// Config is all that the services need.
type Config struct {
	Store     store.Store
	Endpoints *record.Endpoints
	Logger    *slog.Logger

	NodeID string
	Wishes record.Wishes
	// Contracts names those that the node has.
	Contracts []string
	// Notify does not panic. It is nil if the node has none.
	Notify func(context.Context, Notice) error
}

// Status is how delivery is going on this node.
type Status interface {
	Health() error
	Lateness() time.Duration
}

// Services are the background services of one dispatcher.
type Services struct {
	cfg      Config
	notifier notifier
	// stepped has a signal when the store's clock has stepped back.
	stepped chan struct{}
	beatErr atomic.Pointer[error]
}

// New returns services that are not running.
func New(cfg Config) *Services {
	s := &Services{cfg: cfg, stepped: make(chan struct{}, 1)}
	s.notifier.Config = &s.cfg
	return s
}

// Run runs the services until ctx ends.
func (s *Services) Run(ctx context.Context, status Status) {
	var services sync.WaitGroup
	defer services.Wait()
	services.Go(func() { s.keepBeating(ctx, status) })
	services.Go(func() { s.watchClock(ctx) })
	services.Go(func() {
		p := newPruner(&s.cfg)
		s.every(ctx, p.interval(), "retention", func(ctx context.Context) error { return p.pass(ctx, func() bool { return true }) })
	})
	if s.cfg.Notify != nil {
		s.notifier.run(ctx)
	}
}

// BeforeRunOnce mends the queue if the store's clock has stepped back.
func (s *Services) BeforeRunOnce(ctx context.Context) error { return s.mendIfStepped(ctx) }

// AfterRunOnce passes on notices and does some retention, for as long as upkeep lasts.
// It returns how many events it removed.
func (s *Services) AfterRunOnce(ctx, upkeep context.Context) (pruned int, err error) {
	if s.cfg.Notify != nil {
		if err := s.notifier.runOnce(upkeep); err != nil && upkeep.Err() == nil {
			return 0, fmt.Errorf("notices: %w", err)
		}
	}
	p, batches := newPruner(&s.cfg), 0
	err = p.pass(ctx, func() bool {
		batches++
		return batches < batchesPerRunOnce && upkeep.Err() == nil
	})
	if err != nil {
		return p.removed, fmt.Errorf("retention: %w", err)
	}
	return p.removed, nil
}

// every runs a task now and then until ctx ends, and logs its outages.
func (s *Services) every(ctx context.Context, interval time.Duration, what string, task func(context.Context) error) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	trouble := outage.Log{Logger: s.cfg.Logger, What: what}
	for {
		err := task(ctx)
		if ctx.Err() != nil {
			return
		}
		trouble.Report(err)
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// bounded makes one store call, which may hang.
func bounded[Q, R any](ctx context.Context, call func(context.Context, Q) (R, error), q Q) (R, error) {
	ctx, cancel := context.WithTimeout(ctx, outage.StoreTimeout)
	defer cancel()
	return call(ctx, q)
}
