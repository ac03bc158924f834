package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/store"
)

// Config is all that an engine needs. It has no defaults.
type Config struct {
	Store     store.Store
	Endpoints *record.Endpoints
	Sender    Sender
	Upkeep    Upkeep
	Hooks     Hooks
	Logger    *slog.Logger
	// NodeID is the name under which this node says that it is running, and Wishes are
	// what it asks of the store's policy.
	NodeID string
	Wishes record.Wishes

	Workers, MaxInFlight int
	PollInterval, Grace  time.Duration
}

// Sender makes attempts.
type Sender interface {
	// Rules returns the rules for a contract and a plan. If this node lacks
	// either, it returns the default rules and an error. It does no I/O.
	Rules(contract, plan string) (*queue.Rules, error)
	// Send makes one attempt, which may take up to timeout.
	Send(ctx context.Context, job *Job, timeout time.Duration) queue.Result
}

// Upkeep is told of what the background services must act on. No method blocks.
type Upkeep interface {
	// Noticed is told of each endpoint for which a notice was just saved.
	Noticed(store.Key)
	// ClockStepped is told that the store's clock has gone back.
	ClockStepped()
}

// Engine delivers for one dispatcher. It is safe for concurrent use.
type Engine struct {
	cfg    Config
	news   inbox
	health health
}

// New returns an engine that is not running.
func New(cfg Config) *Engine {
	return &Engine{cfg: cfg, news: inbox{arrived: make(chan struct{}, 1)}}
}

// Wake tells Run, if it is running, that these endpoints have work that is due. With
// none, it says that any endpoint may have.
func (e *Engine) Wake(endpoints []store.Key) {
	e.news.add(func(n *news) {
		if len(endpoints) == 0 || len(n.endpoints) >= maxNews {
			n.unknown = true
			return
		}
		n.endpoints = append(n.endpoints, endpoints...)
	})
}

// WakeSoon tells Run that there will be work once a transaction has committed.
func (e *Engine) WakeSoon() { e.news.add(func(n *news) { n.uncommitted = true }) }

// news is what Wake and WakeSoon have said since the scheduler last looked.
type news struct {
	endpoints            []store.Key
	unknown, uncommitted bool
}

type inbox struct {
	mu      sync.Mutex
	news    news
	arrived chan struct{}
}

func (in *inbox) add(change func(*news)) {
	in.mu.Lock()
	change(&in.news)
	in.mu.Unlock()
	signal(in.arrived)
}

func (in *inbox) take() news {
	in.mu.Lock()
	defer in.mu.Unlock()
	taken := in.news
	in.news = news{}
	return taken
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Run delivers until ctx ends, and then saves the results that are still to come.
// Beside runs meanwhile, and must return when ctx ends.
func (e *Engine) Run(ctx context.Context, beside func(context.Context)) error {
	if !e.health.start() {
		return errors.New("the dispatcher is already running")
	}
	defer e.health.stop()

	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() { beside(ctx) })
	if w, ok := e.cfg.Store.(store.Watcher); ok {
		background.Go(func() { w.Watch(ctx, e.Wake) })
	}

	e.news.take() // the first poll finds all of that
	s := e.newScheduler(ctx, ctx, record.Never)
	s.inbox, s.health = &e.news, &e.health
	for ctx.Err() == nil {
		s.step()
	}
	return s.stop()
}

// Totals counts what a RunOnce saved.
type Totals struct {
	Attempts, Succeeded, Dead int
	// Unservable counts the endpoints that it left to another node, or to a later run.
	Unservable int
}

// RunOnce delivers until nothing is due or claiming ends, and then saves the results
// that are still to come. No request goes on after sendBy. It gives up at the store's
// first error.
func (e *Engine) RunOnce(ctx, claiming context.Context, sendBy time.Time) (Totals, error) {
	claiming, stopClaiming := context.WithCancel(claiming)
	defer stopClaiming()
	s := e.newScheduler(ctx, claiming, sendBy)
	for claiming.Err() == nil && s.storeErr == nil && s.shared.keyMissing == nil && !s.outOfWork() {
		s.step()
	}
	stopClaiming()

	err := errors.Join(s.storeErr, s.shared.keyMissing)
	if err == nil {
		s.totals.Unservable = len(s.endpoints.problems)
		s.logProblem(s.problem())
	}
	errStop := s.stop()
	return s.totals, cmp.Or(errStop, err)
}
