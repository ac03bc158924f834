package webtest

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/console"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/postgres"
	"github.com/outhook/outhook/store/sqlite"
)

var (
	realTime = flag.Bool("realtime", false, "wait for a killed node to count as gone, instead of making its last report older")
	nodeOn   = flag.String("node", "", "be a node on the store at this address, for another test")
)

// openAt opens a SQLite file or a PostgreSQL URL.
func openAt(t *testing.T, address string) delivery.Store {
	var st interface {
		delivery.Store
		io.Closer
	}
	var err error
	if filepath.IsAbs(address) {
		st, err = sqlite.Open(t.Context(), address, sqlite.Config{Logger: quiet})
	} else {
		st, err = postgres.Open(t.Context(), address, postgres.Config{Logger: quiet})
	}
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, st.Close()) })
	return st
}

// startNode returns a process that delivers. It has no plans, and an event's type is its receiver's answer.
func startNode(t *testing.T, address string) *os.Process {
	node := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+strings.Split(t.Name(), "/")[0]+"$", "-node="+address)
	node.Stderr = os.Stderr
	_, err := node.StdinPipe() // which ends if this process does
	require.NoError(t, err)
	require.NoError(t, node.Start())
	t.Cleanup(func() { _ = node.Wait() }) // it is killed by then
	return node.Process
}

func beANode(t *testing.T) {
	d, err := delivery.New(openAt(t, *nodeOn), delivery.Config{
		Logger: quiet, Contract: delivery.Contract{Retry: retrypolicy.Policy{MaxAttempts: 1}},
		Transport: delivery.TransportFunc(func(_ context.Context, req *delivery.Request) (*delivery.Response, error) {
			status, err := strconv.Atoi(req.Type)
			return &delivery.Response{Status: status}, err
		}),
	})
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		defer stop()
		_, _ = io.Copy(io.Discard, os.Stdin)
	}()
	require.NoError(t, d.Run(ctx))
}

// subscribe gives a tenant an endpoint, and enqueues an event of each type.
func subscribe(t *testing.T, d *delivery.Dispatcher, tenant string, rate float64, types ...string) {
	_, err := d.Tenant(tenant).CreateEndpoint(t.Context(), delivery.EndpointSpec{ID: "orders", URL: "https://" + tenant + ".example", RateLimit: rate, MaxInFlight: 1})
	require.NoError(t, err)
	for _, eventType := range types {
		_, err := d.Enqueue(t.Context(), delivery.Event{Tenant: tenant, Type: eventType})
		require.NoError(t, err)
	}
}

// makeOverdue moves the times at which a tenant's pending deliveries fell due into the past.
func makeOverdue(t *testing.T, st delivery.Store, tenant string, by time.Duration) {
	target := store.Target{Key: store.Key{Tenant: tenant, ID: "orders"}, Due: 100}
	require.NoError(t, record.Update(t.Context(), st, target, func(now time.Time, v *store.View, c *store.Change) error {
		for _, d := range v.Due {
			d.DueAt = now.Add(-by)
			c.Deliveries = append(c.Deliveries, d)
		}
		return nil
	}))
}

// silence makes the last report of a node that was killed as old as it soon would be.
func silence(t *testing.T, st delivery.Store, id string) {
	_, err := record.Named[record.Node](record.NodePrefix+id).Edit(t.Context(), st, func(_ time.Time, n *record.Node) error {
		n.SeenAt = n.SeenAt.Add(-record.Silence)
		return nil
	})
	require.NoError(t, err)
}

func TestTheFirstPageSaysWhoIsInTroubleAndThatANodeWasKilled(t *testing.T) {
	if *nodeOn != "" {
		beANode(t)
		return
	}
	t.Run("sqlite", func(t *testing.T) { watchTrouble(t, filepath.Join(t.TempDir(), "webhooks.db")) })
	t.Run("postgres", func(t *testing.T) { watchTrouble(t, lend(t, "pgtest", "PostgreSQL is not installed")) })
}

func watchTrouble(t *testing.T, address string) {
	b, st := newBrowser(t), openAt(t, address)
	d, err := delivery.New(st, delivery.Config{Plans: map[string]delivery.Plan{"gold": {}}})
	require.NoError(t, err)
	h, err := console.NewHandler(d, console.Config{Name: "Ledgerly", Color: "#0f766e", Authorize: asOperator, Logger: quiet})
	require.NoError(t, err)
	b.open(serve(t, h))
	assert.Contains(t, b.text("#verdict"), "No node is running.")

	for i := range 30 {
		subscribe(t, d, fmt.Sprint("aaa", i), 0, "200")
		require.NoError(t, d.Tenant(fmt.Sprint("aaa", i)).DisableEndpoint(t.Context(), "orders"))
	}
	victim := startNode(t, address)
	b.reloadUntil("All is well. 1 node is running")
	victimID := b.text("#nodes code")
	startNode(t, address)
	b.reloadUntil("All is well. 2 nodes are running")
	b.shoot("console-well")

	require.NoError(t, d.Tenant("umbrella").SetPlan(t.Context(), "gold"))
	subscribe(t, d, "umbrella", 0, "200", "200")
	makeOverdue(t, st, "umbrella", 10*time.Minute)
	require.NoError(t, d.Tenant("wonka").Suspend(t.Context()))
	subscribe(t, d, "wonka", 0, "200", "200", "200")
	subscribe(t, d, "initech", 0.0001, slices.Repeat([]string{"200"}, 20)...)
	makeOverdue(t, st, "initech", 3*time.Hour)
	subscribe(t, d, "globex", 0, slices.Repeat([]string{"503", "200", "200"}, 10)...)
	b.reloadUntil("10 of 30 recent attempts failed (33%)")
	assert.Equal(t, []string{"wonka", "umbrella", "initech", "globex"}, eval[[]string](b, `[...document.querySelectorAll("#trouble .name")].map(e => e.innerText)`))
	assert.Regexp(t, `(?s)loses every event.*3 failed in 24 h.*No running node has the plan "gold".*began 1\d min ago.*overdue. It began 3 h ago.*19 pending`, b.text("#trouble"))
	b.inspect("console-trouble", "4 tenants are in trouble.")

	b.follow("Keep it up to date")
	require.NoError(t, victim.Kill())
	killed := time.Now()
	if !*realTime {
		silence(t, st, victimID)
	}
	b.await(`document.querySelector("#verdict").innerText.includes("1 node has gone")`) // within patience, which is a minute
	t.Logf("the open page showed it after %v", time.Since(killed).Round(time.Second))
	b.follow("Stop")
	assert.Regexp(t, `^Nodes\s+\S+ `+victimID+`\s+Gone`, b.text("#nodes"))
	b.shoot("console-gone")

	b.follow("umbrella")
	b.follow("200")
	assert.Contains(t, b.text("#waiting"), `No running node has the plan "gold"`)
	b.shoot("console-waiting")
}
