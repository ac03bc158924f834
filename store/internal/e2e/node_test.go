package e2e

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	_ "time/tzdata" // nodes run in several zones

	"github.com/outhook/outhook/delivery"
)

const (
	// nodeVariable holds a nodeSpec, and makes the test binary that node.
	nodeVariable = "OUTHOOK_E2E_NODE"
	// timesHeader tells the receiver, in Unix microseconds, when a request began, when
	// its sender stops waiting, and when its lease ends.
	timesHeader = "Times"
)

// nodeSpec describes a child process that enqueues, delivers and pulls. It reads
// commands from its standard input, stops cleanly when that ends, and writes
// reports to its standard output.
type nodeSpec struct {
	Database database
	Workload workload
	// Index is the node's place in its fleet.
	Index   int
	Variant variant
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
	// Cut, if set, keeps every request from leaving the node.
	Cut cut
}

// A cut is an outage of the sender's own. Its text is in the errors that it causes.
type cut string

const (
	// proxyDown says whose fault it is. A node has to work out that resolverDown is its own.
	proxyDown    cut = "the proxy is down"
	resolverDown cut = "the resolver is down"
)

func (c cut) err() error {
	if c == proxyDown {
		return delivery.SenderFault(errors.New(string(c)))
	}
	return &net.DNSError{Err: string(c), IsTemporary: true}
}

// report is an acknowledged event, or else something to count.
type report struct {
	N       int    `json:",omitempty"`
	EventID string `json:",omitempty"`
	Note    note   `json:",omitempty"`
	Claim   claim  `json:",omitzero"`
}

type note string

const (
	noteStarted      note = "started"
	noteFailedBefore note = "failed before the commit"
	noteFailedAfter  note = "failed after the commit"
	noteStalled      note = "stalled"
	noteRealError    note = "real store error"
	notePulled       note = "pulled"
	noteUnanswered   note = "unanswered"
	noteCutReported  note = "Health reported the outage"
)

var reporting sync.Mutex

func (r report) send() {
	reporting.Lock()
	defer reporting.Unlock()
	_ = json.NewEncoder(os.Stdout).Encode(r) // fails only if the test has gone
}

func runNode(text string) (err error) {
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
	defer func() { err = errors.Join(err, s.Close()) }()
	p, err := newProcess(&spec, s)
	if err != nil {
		return err
	}
	if spec.PrintTimes != "" {
		times, err := timesOf(ctx, p.d.Tenant(spec.PrintTimes))
		return errors.Join(err, json.NewEncoder(os.Stdout).Encode(times))
	}

	var errCommand error
	var work sync.WaitGroup
	work.Go(func() {
		defer stop()
		errCommand = p.obey()
	})
	for _, n := range spec.Next {
		work.Go(func() { p.produce(ctx, n) })
	}
	for tenant := range p.w.Tenants {
		if p.w.pulls(tenant) && tenant/p.w.PullEvery%len(zones) == spec.Index {
			work.Go(func() { p.consume(ctx, tenant) })
		}
	}
	report{Note: noteStarted}.send()
	err = p.d.Run(ctx)
	work.Wait()
	return errors.Join(err, errCommand)
}

// process is a node as it sees itself.
type process struct {
	w     *workload
	d     *delivery.Dispatcher
	store *faultyStore
	http  delivery.Transport
	// pool is nil unless the workload has transactions.
	pool *sql.DB
	// standing is the command in force.
	standing atomic.Pointer[command]
}

func newProcess(spec *nodeSpec, s sqlStore) (p *process, err error) {
	p = &process{w: &spec.Workload}
	p.standing.Store(&command{})
	p.store = &faultyStore{
		Store: s, node: spec.Index, share: p.w.StoreErrors, standing: &p.standing, random: rand.New(rand.NewPCG(p.w.Seed, spec.Life)),
	}
	if p.w.Transactions != "" {
		if p.pool, err = sql.Open(spec.Database.driver(), p.w.Transactions); err != nil {
			return nil, err
		}
		p.pool.SetMaxIdleConns(len(spec.Next))
	}
	cfg := p.w.config()
	spec.Variant.apply(&cfg)
	p.http, err = delivery.NewHTTPTransport(delivery.HTTPConfig{AllowHTTP: true, AllowNetworks: cfg.AllowNetworks, Resolver: loopback{}})
	if err != nil {
		return nil, err
	}
	cfg.Transport = p
	p.d, err = delivery.New(p.store, cfg)
	return p, err
}

// loopback gives every name the address of the tests' receivers.
type loopback struct{}

func (loopback) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
}

func (p *process) obey() error {
	for in := json.NewDecoder(os.Stdin); in.More(); {
		var c command
		if err := in.Decode(&c); err != nil {
			return err
		}
		if err := limitFiles(c.DiskSize); err != nil {
			return err
		}
		p.standing.Store(&c)
	}
	return nil
}

// pause is how long a producer or a consumer waits before it asks again.
const pause = 20 * time.Millisecond

// produce enqueues a lane's events from n on, each until it is acknowledged.
func (p *process) produce(ctx context.Context, n int) {
	for ctx.Err() == nil && n < p.w.Events {
		if n < p.standing.Load().Horizon {
			if receipt, err := p.enqueue(ctx, n); err == nil {
				report{N: n, EventID: receipt.EventID}.send()
				n += p.w.Lanes
				continue
			}
		}
		time.Sleep(pause)
	}
}

func (p *process) enqueue(ctx context.Context, n int) (delivery.Receipt, error) {
	e := p.w.event(n)
	if p.w.edits(n) {
		_, err := p.d.Tenant(e.Tenant).As(editor(n)).UpdateEndpoint(ctx, "0", delivery.EndpointUpdate{Description: new(strconv.Itoa(n))})
		if err != nil {
			return delivery.Receipt{}, err
		}
	}
	if p.pool == nil {
		return p.d.Enqueue(ctx, e)
	}
	return p.commitLate(ctx, e)
}

// commitLate leaves its transaction open for a while, so that others overtake it, and
// rolls back one in five.
func (p *process) commitLate(ctx context.Context, e delivery.Event) (delivery.Receipt, error) {
	tx, err := p.pool.BeginTx(ctx, nil)
	if err != nil {
		return delivery.Receipt{}, err
	}
	receipt, err := p.d.EnqueueTx(ctx, appenderOf(p.store.Store, tx), e)
	time.Sleep(rand.N(pause / 2))
	if err != nil || rand.N(5) == 0 {
		return delivery.Receipt{}, errors.Join(cmp.Or(err, errPlanted), tx.Rollback())
	}
	return receipt, tx.Commit()
}

// consume reports what it pulls for a tenant, and acknowledges that a moment later.
func (p *process) consume(ctx context.Context, tenant int) {
	for req := (delivery.PullRequest{EndpointID: pullEndpoint, Limit: 10}); ctx.Err() == nil; time.Sleep(pause) {
		page, err := p.d.Tenant(tenantName(tenant)).Pull(ctx, req)
		if err != nil {
			continue
		}
		for _, m := range page.Messages {
			var data payload
			if json.Unmarshal(m.Data, &data) != nil || !bytes.Contains(m.Body, p.w.data(data.N)) {
				fatalf("a pulled message is not what was enqueued: %s", m.Body)
			}
			report{Note: notePulled, N: data.N, EventID: m.EventID}.send()
		}
		req.Ack = page.Next
	}
}

// Send adds the times that the ledger judges a request by, unless the node is cut off.
func (p *process) Send(ctx context.Context, req *delivery.Request) (*delivery.Response, error) {
	c := claim{req.DeliveryID, req.Attempt}
	leaseEnd, ok := p.store.leaseEnds.LoadAndDelete(c)
	if !ok {
		fatalf("attempt %d of %s was sent without a committed claim", req.Attempt, req.DeliveryID)
	}
	if cut := p.standing.Load().Cut; cut != "" {
		if strings.Contains(fmt.Sprint(p.d.Health()), string(cut)) {
			report{Note: noteCutReported}.send()
		}
		return nil, cut.err()
	}
	deadline, _ := ctx.Deadline()
	req.Header.Set(timesHeader, fmt.Sprint(time.Now().UnixMicro(), deadline.UnixMicro(), leaseEnd.(time.Time).UnixMicro()))
	resp, err := p.http.Send(ctx, req)
	if err != nil {
		report{Note: noteUnanswered, Claim: c}.send()
	}
	return resp, err
}

func fatalf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, format+"\n", args...)
	os.Exit(1)
}
