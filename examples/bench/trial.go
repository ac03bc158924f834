//go:build unix

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/pprof"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// The values of a trial's Store, System and Ballast.
const (
	onSQLite, onPostgres, onMySQL = "sqlite", "postgres", "mysql"

	outhook, riverQueue, goqiteQueue, ceiling = "Outhook", "River", "goqite", "no storage"

	stuckEndpoint, stuckKey, idleEndpoints = "stuck endpoint", "stuck key", "idle endpoints"
)

// The values of a trial's Mode, which says what it does and what it reports.
const (
	endToEnd, enqueueOnly, drain = "end to end", "enqueue", "drain"     // a rate
	memory, roundTrips, walBytes = "memory", "round trips", "WAL bytes" // of a drain
	storedBytes                  = "stored bytes"                       // of a run from end to end
	// These send one event at a time.
	latency, medianDelay, enqueueTime = "latency", "median delay", "enqueue time"
	fill, idle, findByLabel           = "fill", "idle", "find by label"
	// receive is the process of a receiver that runs apart.
	receive = "receive"
)

// trial is one run of one contender.
type trial struct {
	Store, System, Mode string
	Events, Producers   int
	// Tenants each have FanOut endpoints.
	Tenants, FanOut int
	Bytes           int
	Nodes           int
	// Workers is how many jobs a peer runs at a time.
	Workers int
	// TLS and Delay describe the receiver.
	TLS   bool
	Delay time.Duration
	// Relayed puts PostgreSQL behind a relay, which adds Distance to each round trip.
	Relayed  bool
	Distance time.Duration
	// Ordered gives every event the same ordering key.
	Ordered bool
	// Labelled gives every event three labels, of which one is its own.
	Labelled bool
	// Ballast is what else is in the store.
	Ballast     string
	BallastRows int
	// Neighbour is what else is going on.
	Neighbour          string
	NeighbourEndpoints int
	Retention          time.Duration

	Profile  string
	Database string `json:"-"`
}

// drains reports whether the trial begins with a full queue.
func (t *trial) drains() bool {
	return t.Mode == drain || t.Mode == memory || t.Mode == roundTrips || t.Mode == walBytes || t.Mode == findByLabel
}

// system is a contender that is ready to take events.
type system interface {
	// enqueue returns once event n is durable.
	enqueue(ctx context.Context, n int) error
	// start begins delivering.
	start(ctx context.Context) error
	// finish returns once the result of every request that arrived is saved.
	finish(ctx context.Context) error
	// close fails if anything is left undone that finish should have saved.
	close(ctx context.Context) error
}

func (t *trial) open(ctx context.Context, r *receiver) (system, error) {
	switch {
	case t.System == outhook:
		return openOuthook(ctx, t, r)
	case t.System == goqiteQueue:
		return openGoqite(ctx, t, r)
	case t.System == ceiling:
		return &noStorage{trial: t, poster: newPoster(r)}, nil
	case t.Store == onSQLite:
		return openRiverOnSQLite(ctx, t, r)
	}
	return openRiverOnPostgres(ctx, t, r)
}

func (t *trial) run(ctx context.Context) (value float64, err error) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Minute)
	defer cancel()
	if t.Mode == receive {
		return 0, t.receiveApart(ctx)
	}
	r, err := startReceiver(ctx, t)
	if err != nil {
		return 0, err
	}
	defer r.close()
	var network *relay
	if t.Relayed && t.Mode != fill {
		if network, t.Database, err = startRelay(t.Database, t.Distance); err != nil {
			return 0, err
		}
		defer func() { _ = network.listener.Close() }()
	}
	s, err := t.open(ctx, r)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, s.close(ctx)) }()
	if t.Profile != "" {
		f, err := os.Create(t.Profile)
		if err != nil {
			return 0, err
		}
		if err := pprof.StartCPUProfile(f); err != nil {
			return 0, err
		}
		defer pprof.StopCPUProfile()
		defer func() { err = errors.Join(err, writeAllocations(t.Profile+".allocs")) }()
	}

	switch t.Mode {
	case fill:
		return 0, nil // opening did it
	case latency, medianDelay, enqueueTime:
		return t.oneAtATime(ctx, s, r)
	case findByLabel:
		return s.(*outhookSystem).findTime(ctx)
	case idle:
		return idleShare(ctx, s)
	case roundTrips:
		before := network.roundTrips.Load()
		_, err := t.rate(ctx, s, r)
		return float64(network.roundTrips.Load()-before) / float64(t.Events), err
	case walBytes:
		return t.walPerEvent(ctx, s, r)
	case memory:
		_, err := t.rate(ctx, s, r)
		return peakMegabytes(), err
	}
	return t.rate(ctx, s, r)
}

func (t *trial) rate(ctx context.Context, s system, r *receiver) (float64, error) {
	began := time.Now()
	if t.Mode != enqueueOnly {
		if err := s.start(ctx); err != nil {
			return 0, err
		}
	}
	if !t.drains() {
		began = time.Now()
		if err := inParallel(t.Producers, t.Events, func(n int) error { return s.enqueue(ctx, n) }); err != nil {
			return 0, err
		}
	}
	if t.Mode != enqueueOnly {
		if err := errors.Join(r.waitForAll(ctx), s.finish(ctx)); err != nil {
			return 0, err
		}
	}
	return float64(t.Events*t.FanOut) / time.Since(began).Seconds(), nil
}

// oneAtATime sends events with a rest before each, and returns a time in milliseconds.
func (t *trial) oneAtATime(ctx context.Context, s system, r *receiver) (float64, error) {
	if err := s.start(ctx); err != nil {
		return 0, err
	}
	waits, enqueues := make([]time.Duration, t.Events), make([]time.Duration, t.Events)
	for n := range waits {
		time.Sleep(time.Duration(10_000+n*997%5000) * time.Microsecond) // out of step with any poll
		began := time.Now()
		if err := s.enqueue(ctx, n); err != nil {
			return 0, err
		}
		enqueues[n] = time.Since(began)
		select {
		case at := <-r.arrivals:
			waits[n] = at.Sub(began)
		case <-ctx.Done():
			return 0, fmt.Errorf("event %d did not arrive: %w", n, ctx.Err())
		}
	}
	slices.Sort(waits)
	slices.Sort(enqueues)
	result := map[string]time.Duration{latency: waits[t.Events*99/100], medianDelay: waits[t.Events/2], enqueueTime: enqueues[t.Events/2]}[t.Mode]
	return result.Seconds() * 1000, errors.Join(r.waitForAll(ctx), s.finish(ctx))
}

func idleShare(ctx context.Context, s system) (float64, error) {
	if err := s.start(ctx); err != nil {
		return 0, err
	}
	time.Sleep(time.Second)
	const period = 10 * time.Second
	before := cpuTime()
	time.Sleep(period)
	return 100 * (cpuTime() - before).Seconds() / period.Seconds(), s.finish(ctx)
}

// inParallel calls f for each n below count, and stops at the first error.
func inParallel(goroutines, count int, f func(n int) error) error {
	var next atomic.Int64
	var wg sync.WaitGroup
	errs := make([]error, goroutines)
	for g := range goroutines {
		wg.Go(func() {
			for n := int(next.Add(1)) - 1; n < count; n = int(next.Add(1)) - 1 {
				if errs[g] = f(n); errs[g] != nil {
					next.Store(int64(count))
				}
			}
		})
	}
	wg.Wait()
	return cmp.Or(errs...)
}
