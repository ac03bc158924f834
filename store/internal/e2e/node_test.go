package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
	_ "time/tzdata" // nodes run in several zones

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store"
)

const (
	// nodeVariable holds a nodeSpec, and makes the test binary that node.
	nodeVariable = "OUTHOOK_E2E_NODE"
	// liveHeader tells the receiver until when, in Unix microseconds, a request
	// is certain to hold its lease and to have a sender waiting for it.
	liveHeader = "Live-Until"
)

// nodeSpec describes a child process that enqueues and delivers. It reads
// commands from its standard input, stops cleanly when that ends, and writes
// reports to its standard output.
type nodeSpec struct {
	Database database
	Workload workload
	// Index is the node's place in its fleet.
	Index int
	// Next holds the first event of each lane that is this node's.
	Next []int
	// Life seeds the node's store errors.
	Life uint64
	// PrintTimes has it print timesOf this tenant, and do nothing else.
	PrintTimes string
}

type command struct {
	// Horizon lets the events below it be enqueued.
	Horizon int
	// DiskSize, unless zero, is the offset past which no file can be written.
	DiskSize int64
	// Stall has updates wait, with their locks held, before they write deliveries.
	Stall bool
}

// report is an acknowledged event, or else something to count.
type report struct {
	N       int    `json:",omitempty"`
	EventID string `json:",omitempty"`
	Note    note   `json:",omitempty"`
}

type note string

const (
	noteStarted      note = "started"
	noteFailedBefore note = "failed before the commit"
	noteFailedAfter  note = "failed after the commit"
	noteStalled      note = "stalled"
	noteRealError    note = "real store error"
)

var reporting sync.Mutex

func (r report) send() {
	reporting.Lock()
	defer reporting.Unlock()
	_ = json.NewEncoder(os.Stdout).Encode(r) // fails only if the test has gone
}

func runNode(text string) error {
	var spec nodeSpec
	if err := json.Unmarshal([]byte(text), &spec); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	s, err := spec.Database.connect(ctx)
	if err != nil {
		return err
	}
	w := &spec.Workload
	cfg := w.config()
	transport, err := delivery.NewHTTPTransport(delivery.HTTPConfig{AllowHTTP: true, AllowNetworks: cfg.AllowNetworks})
	if err != nil {
		return errors.Join(err, s.Close())
	}
	faulty := &faultyStore{Store: s, node: spec.Index, share: w.StoreErrors, random: rand.New(rand.NewPCG(w.Seed, spec.Life))}
	cfg.Transport = faulty.stamping(transport)
	d, err := delivery.New(faulty, cfg)
	if err != nil {
		return errors.Join(err, s.Close())
	}
	if spec.PrintTimes != "" {
		times, err := timesOf(ctx, d.Tenant(spec.PrintTimes))
		return errors.Join(err, json.NewEncoder(os.Stdout).Encode(times), s.Close())
	}

	var horizon atomic.Int64
	var errCommand error
	var work sync.WaitGroup
	work.Go(func() {
		defer stop()
		errCommand = obey(&horizon, &faulty.stall)
	})
	for _, n := range spec.Next {
		work.Go(func() { produce(ctx, d, w, n, &horizon) })
	}
	report{Note: noteStarted}.send()
	err = d.Run(ctx)
	work.Wait()
	return errors.Join(err, errCommand, s.Close())
}

func obey(horizon *atomic.Int64, stall *atomic.Bool) error {
	var c command
	for in := json.NewDecoder(os.Stdin); in.Decode(&c) == nil; {
		if err := limitFiles(c.DiskSize); err != nil {
			return err
		}
		stall.Store(c.Stall)
		horizon.Store(int64(c.Horizon))
	}
	return nil
}

// produce enqueues a lane's events from n on, each until it is acknowledged.
func produce(ctx context.Context, d *delivery.Dispatcher, w *workload, n int, horizon *atomic.Int64) {
	for ctx.Err() == nil && n < w.Events {
		if int64(n) < horizon.Load() {
			if receipt, err := d.Enqueue(ctx, w.event(n)); err == nil {
				report{N: n, EventID: receipt.EventID}.send()
				n += w.Lanes
				continue
			}
		}
		time.Sleep(20 * time.Millisecond)
	}
}

var errPlanted = errors.New("a store error that the test planted")

// faultyStore fails a share of the writes, before or after they commit. It also
// notes when the leases that it grants end.
type faultyStore struct {
	store.Store
	share float64
	node  int
	stall atomic.Bool

	mu        sync.Mutex
	random    *rand.Rand
	leaseEnds sync.Map // claim to time.Time
}

type claim struct {
	deliveryID string
	attempt    int
}

// write runs f, which must fail its callback with early if that is not nil.
func (s *faultyStore) write(ctx context.Context, f func(early error) error) error {
	s.mu.Lock()
	draw := s.random.Float64()
	s.mu.Unlock()
	var early error
	if draw < s.share/2 {
		early = errPlanted
	}
	err := f(early)
	switch {
	case errors.Is(err, errPlanted):
		report{Note: noteFailedBefore}.send()
	case err != nil && ctx.Err() == nil:
		report{Note: noteRealError}.send()
	case err == nil && draw < s.share:
		report{Note: noteFailedAfter}.send()
		return errPlanted
	}
	return err
}

func (s *faultyStore) Append(ctx context.Context, req store.AppendRequest) (result store.AppendResult, err error) {
	route := req.Route
	err = s.write(ctx, func(early error) error {
		req.Route = func(i int, r store.Routing) ([]store.Delivery, error) {
			deliveries, err := route(i, r)
			return deliveries, errors.Join(err, early)
		}
		result, err = s.Store.Append(ctx, req)
		return err
	})
	return result, err
}

func (s *faultyStore) Update(ctx context.Context, req store.UpdateRequest) (result store.UpdateResult, err error) {
	apply := req.Apply
	var changes []store.Change
	err = s.write(ctx, func(early error) error {
		req.Apply = func(now time.Time, views []store.View) (_ []store.Change, err error) {
			changes, err = apply(now, views)
			s.stallBefore(changes)
			return changes, errors.Join(err, early)
		}
		result, err = s.Store.Update(ctx, req)
		return err
	})
	if err != nil {
		return store.UpdateResult{}, err
	}
	for _, c := range changes {
		for _, d := range c.Deliveries {
			if d.Status == store.StatusInFlight {
				s.leaseEnds.Store(claim{d.ID, d.Attempts}, d.DueAt)
			}
		}
	}
	return result, nil
}

func (s *faultyStore) stallBefore(changes []store.Change) {
	if s.stall.Load() && slices.ContainsFunc(changes, func(c store.Change) bool { return len(c.Deliveries) > 0 }) {
		report{Note: noteStalled, N: s.node}.send()
		for s.stall.Load() {
			time.Sleep(time.Millisecond)
		}
	}
}

func (s *faultyStore) Partition(tenant string) string {
	if p, ok := s.Store.(store.Partitioner); ok {
		return p.Partition(tenant)
	}
	return ""
}

func (s *faultyStore) Watch(ctx context.Context, wake func([]store.Key)) {
	if w, ok := s.Store.(store.Watcher); ok {
		w.Watch(ctx, wake)
	}
}

// stamping adds liveHeader to each request.
func (s *faultyStore) stamping(next delivery.Transport) delivery.Transport {
	return delivery.TransportFunc(func(ctx context.Context, req *delivery.Request) (*delivery.Response, error) {
		deadline, _ := ctx.Deadline()
		leaseEnd, ok := s.leaseEnds.LoadAndDelete(claim{req.DeliveryID, req.Attempt})
		if !ok {
			fmt.Fprintf(os.Stderr, "attempt %d of %s was sent without a committed claim\n", req.Attempt, req.DeliveryID)
			os.Exit(1)
		}
		req.Header.Set(liveHeader, strconv.FormatInt(min(deadline.UnixMicro(), leaseEnd.(time.Time).UnixMicro()), 10))
		return next.Send(ctx, req)
	})
}
