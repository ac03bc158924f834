package e2e

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
)

// zones has one entry for each node of a fleet, so that no two agree on the date.
var zones = []string{"Pacific/Kiritimati", "America/St_Johns", "Asia/Kathmandu"}

// fleet is three processes that enqueue a workload and deliver it to a ledger.
type fleet struct {
	*ledger
	t     *testing.T
	db    database
	nodes []*node
	// routes are the addresses by which the nodes reach the database.
	routes   []database
	variants []variant
	// standing is the command in force, which each new process gets too.
	standing command
	lives    uint64
}

type node struct {
	cmd      *exec.Cmd
	commands io.WriteCloser
	stderr   bytes.Buffer
	// exited is closed once the process has ended and its reports are read.
	exited chan struct{}
	err    error
}

func nodeCommand(t *testing.T, spec nodeSpec, zone string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	text, err := json.Marshal(spec)
	require.NoError(t, err)
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), nodeVariable+"="+string(text), "TZ="+zone, "PGTZ="+zone, "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	return cmd
}

// startFleet creates the workload's endpoints and starts the nodes. They enqueue
// nothing until they are allowed to. They share out the routes, if any are given.
func startFleet(t *testing.T, db database, w workload, behave behaviour, routes ...database) *fleet {
	if len(routes) == 0 {
		routes = []database{db}
	}
	f := &fleet{ledger: newLedger(&w, behave), t: t, db: db, nodes: make([]*node, len(zones)), routes: routes, variants: make([]variant, len(zones))}
	url := serve(t, f.receive)
	s := db.open(t)
	d := dispatcher(t, s, w.config())
	for tenant := range w.Tenants {
		// A node tells its own outage from a receiver's by the hosts that fall silent.
		url := strings.Replace(url, "127.0.0.1", tenantName(tenant)+".test", 1)
		for i := range w.FanOut {
			spec := delivery.EndpointSpec{ID: strconv.Itoa(i), URL: url + "/" + strconv.Itoa(i), Secret: secret, MaxInFlight: w.limit(tenant)}
			if tenant == 0 {
				spec.RateLimit = w.RateLimit
			}
			_, err := d.Tenant(tenantName(tenant)).CreateEndpoint(t.Context(), spec)
			require.NoError(t, err)
		}
		if w.pulls(tenant) {
			require.NoError(t, errorOf(d.Tenant(tenantName(tenant)).CreateEndpoint(t.Context(), delivery.EndpointSpec{ID: pullEndpoint, Pull: true})))
		}
	}
	// The nodes alone have the database open, so killing them all forces a recovery.
	require.NoError(t, s.Close())
	t.Cleanup(func() {
		for _, n := range f.nodes {
			if n != nil {
				_ = n.cmd.Process.Kill() // it has usually ended
				<-n.exited
			}
		}
	})
	for i := range f.nodes {
		f.start(i)
	}
	return f
}

// start starts node i, which takes up its lanes after their last acknowledged events.
func (f *fleet) start(i int) {
	f.t.Helper()
	f.lives++
	spec := nodeSpec{Database: f.routes[i%len(f.routes)], Index: i, Variant: f.variants[i], Workload: *f.w, Life: f.lives}
	for lane := i; lane < f.w.Lanes; lane += len(f.nodes) {
		spec.Next = append(spec.Next, f.nextOf(lane))
	}
	n := &node{cmd: nodeCommand(f.t, spec, zones[i]), exited: make(chan struct{})}
	n.cmd.Stderr = &n.stderr
	reports, err := n.cmd.StdoutPipe()
	require.NoError(f.t, err)
	n.commands, err = n.cmd.StdinPipe()
	require.NoError(f.t, err)
	started := f.tally().notes[noteStarted]
	require.NoError(f.t, n.cmd.Start())
	f.nodes[i] = n
	go func() {
		defer close(n.exited)
		var r report
		for in := json.NewDecoder(reports); in.Decode(&r) == nil; r = (report{}) {
			f.record(r)
		}
		n.err = n.cmd.Wait()
	}()
	f.await("a node has started", func(c tally) bool { return c.notes[noteStarted] > started })
	require.NoError(f.t, json.NewEncoder(n.commands).Encode(f.standing))
}

// kill ends node i with SIGKILL.
func (f *fleet) kill(i int) {
	f.t.Helper()
	f.requireAlive()
	n := f.nodes[i]
	require.NoError(f.t, n.cmd.Process.Kill())
	<-n.exited
	f.nodes[i] = nil
}

// stop has node i stop cleanly, if it is running.
func (f *fleet) stop(i int) {
	f.t.Helper()
	n := f.nodes[i]
	if n == nil {
		return
	}
	require.NoError(f.t, n.commands.Close())
	select {
	case <-n.exited:
		require.NoError(f.t, n.err, "node %d: %s", i, &n.stderr)
	case <-time.After(patience):
		f.t.Fatalf("node %d did not stop", i)
	}
	f.nodes[i] = nil
}

func (f *fleet) requireAlive() {
	f.t.Helper()
	for i, n := range f.nodes {
		if n == nil {
			continue
		}
		select {
		case <-n.exited:
			f.t.Fatalf("node %d ended by itself: %v\n%s", i, n.err, &n.stderr)
		default:
		}
	}
}

func (f *fleet) tell(c command) {
	f.t.Helper()
	f.requireAlive()
	f.standing = c
	for _, n := range f.nodes {
		if n != nil {
			require.NoError(f.t, json.NewEncoder(n.commands).Encode(c))
		}
	}
}

// allow lets the events below horizon be enqueued.
func (f *fleet) allow(horizon int) { f.tell(command{Horizon: horizon}) }

// await waits for done, for as long as requests keep arriving. It fails at
// once if a promise is broken.
func (f *fleet) await(what string, done func(tally) bool) {
	f.t.Helper()
	for c := f.tally(); !done(c); {
		before := c
		await(f.t, what, func() bool {
			f.requireAlive()
			c = f.tally()
			require.Empty(f.t, c.broken, "broken promises, with seed %d", f.w.Seed)
			return done(c) || c.requests+c.notes[notePulled] > before.requests+before.notes[notePulled]+50
		})
	}
}

func (f *fleet) awaitAcknowledged(n int) {
	f.t.Helper()
	f.await("events are acknowledged", func(c tally) bool { return c.acknowledged >= n })
}

// maxBacklog is how far enqueueing may run ahead of delivery.
const maxBacklog = 5000

// advance lets one of several equal parts of the workload be enqueued, and
// returns at a random point in it, while the nodes are busy.
func (f *fleet) advance(step, steps int) {
	f.t.Helper()
	from, to := f.w.Events*step/steps, f.w.Events*(step+1)/steps
	f.await("delivery has caught up", func(c tally) bool { return c.arrived >= from*f.w.FanOut-maxBacklog })
	f.allow(to)
	f.awaitAcknowledged(from + 1 + f.w.random(step, 1).IntN(max(1, (to-from)*3/4)))
}

// finish lets the fleet complete its workload, stops it and audits the store.
func (f *fleet) finish() outcome {
	f.t.Helper()
	f.allow(f.w.Events)
	f.awaitAcknowledged(f.w.Events)
	s := f.db.open(f.t)
	d := dispatcher(f.t, s, f.w.config())
	f.await("no delivery is left unfinished", func(tally) bool {
		b, err := d.Backlog(f.t.Context())
		require.NoError(f.t, err)
		return b.Pending+b.InFlight == 0
	})
	for i := range f.nodes {
		f.stop(i)
	}
	o := f.audit(f.t, s, d)
	require.NoError(f.t, s.Close())
	return o
}
