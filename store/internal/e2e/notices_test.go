package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/retrypolicy"
)

// notifyingVariable holds a notifyingNode, and makes the test that node.
const notifyingVariable = "OUTHOOK_E2E_NOTIFYING"

// notifyingNode is a child process that delivers, and posts its notices to Inbox.
type notifyingNode struct {
	Database database
	Inbox    string
}

// run runs until the test that started it closes its standard input, or kills it.
func (n notifyingNode) run(t *testing.T) {
	running(t, n.Database.open(t), delivery.Config{Lease: 2 * time.Second, Contract: strictContract(time.Second), Notify: postTo(n.Inbox)})
	_, _ = io.Copy(io.Discard, os.Stdin) // any end will do
}

// strict names a strictContract.
const strict = "strict"

// strictContract has a 410 disable the endpoint and end the delivery. Other
// failures are retried at once.
func strictContract(timeout time.Duration) delivery.Contract {
	return delivery.Contract{
		Timeout: timeout, Disable: delivery.DisableRule{Statuses: []int{http.StatusGone}}, Probe: delivery.ProbeRule{Never: true},
		Retry: retrypolicy.Policy{MaxAttempts: 100, BaseWait: time.Millisecond, Classes: map[int]retrypolicy.Class{http.StatusGone: retrypolicy.Fatal}},
	}
}

// goneIfAsked answers 410 to an event that says "refuse".
func goneIfAsked(r *request) int {
	if bytes.Contains(r.body, []byte("refuse")) {
		return http.StatusGone
	}
	return http.StatusNoContent
}

func postTo(inbox string) func(context.Context, delivery.Notice) error {
	return func(_ context.Context, notice delivery.Notice) error {
		body, err := json.Marshal(notice)
		if err != nil {
			return err
		}
		resp, err := http.Post(inbox, "application/json", bytes.NewReader(body))
		if err != nil {
			return err
		}
		if resp.StatusCode != http.StatusOK {
			err = errors.New(resp.Status)
		}
		return errors.Join(err, resp.Body.Close())
	}
}

func (n notifyingNode) start(t *testing.T) (kill func()) {
	self, err := os.Executable()
	require.NoError(t, err)
	spec, err := json.Marshal(n)
	require.NoError(t, err)
	cmd := exec.Command(self, "-test.run=^TestEveryNoticeArrives")
	cmd.Env, cmd.Stderr = append(os.Environ(), notifyingVariable+"="+string(spec)), os.Stderr
	_, err = cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	kill = sync.OnceFunc(func() {
		assert.NoError(t, cmd.Process.Kill())
		assert.ErrorContains(t, cmd.Wait(), "killed", "it had ended by itself")
	})
	t.Cleanup(kill)
	return kill
}

// inbox takes notices. It refuses one call in ten, and keeps each waiting for a moment,
// in which its node may be killed.
type inbox struct {
	url string

	mu     sync.Mutex
	random *rand.Rand
	// calls and taken are by endpoint.
	calls, taken map[string][]delivery.Notice
}

func newInbox(t *testing.T) *inbox {
	in := &inbox{random: rand.New(rand.NewPCG(14, 2)), calls: map[string][]delivery.Notice{}, taken: map[string][]delivery.Notice{}}
	server := httptest.NewServer(in)
	t.Cleanup(server.Close)
	in.url = server.URL
	return in
}

func (in *inbox) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var n delivery.Notice
	if json.NewDecoder(r.Body).Decode(&n) != nil {
		return // its sender was killed
	}
	in.mu.Lock()
	in.calls[n.EndpointID] = append(in.calls[n.EndpointID], n)
	if in.random.IntN(10) == 0 {
		w.WriteHeader(http.StatusServiceUnavailable)
	} else {
		in.taken[n.EndpointID] = append(in.taken[n.EndpointID], n)
	}
	in.mu.Unlock()
	time.Sleep(20 * time.Millisecond)
}

// story returns an endpoint's notices without their immediate repeats. One that came
// again after a later one would show twice.
func (in *inbox) story(from map[string][]delivery.Notice, endpointID string) (kinds []delivery.NoticeKind) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, n := range slices.Compact(slices.Clone(from[endpointID])) {
		kinds = append(kinds, n.Kind)
	}
	return kinds
}

// firstTaken returns an endpoint's notices in the order in which each was first
// taken. A node that was frozen past its lease may repeat an older one.
func (in *inbox) firstTaken(endpointID string) (kinds []delivery.NoticeKind) {
	in.mu.Lock()
	defer in.mu.Unlock()
	seen := map[string]bool{}
	for _, n := range in.taken[endpointID] {
		if !seen[n.ID] {
			seen[n.ID], kinds = true, append(kinds, n.Kind)
		}
	}
	return kinds
}

// storyInLog works out an endpoint's notices from its saved attempts.
func storyInLog(t *testing.T, tenant *delivery.Tenant, endpointID string) (kinds []delivery.NoticeKind) {
	page, err := tenant.Attempts(t.Context(), delivery.AttemptQuery{EndpointID: endpointID, OldestFirst: true, Limit: 1000})
	require.NoError(t, err)
	unwell := false
	for _, a := range page.Items {
		if a.Status == http.StatusGone {
			kinds, unwell = append(kinds, delivery.NoticeDisabled), true
		} else if a.Error == "" && unwell {
			kinds, unwell = append(kinds, delivery.NoticeRecovered), false
		}
	}
	return kinds
}

func TestEveryNoticeArrivesInOrderWhileNodesAreKilled(t *testing.T) {
	if spec := os.Getenv(notifyingVariable); spec != "" {
		var node notifyingNode
		require.NoError(t, json.Unmarshal([]byte(spec), &node))
		node.run(t)
		return
	}
	onBoth(t, func(t *testing.T, db database) {
		const rounds = 10
		random := rand.New(rand.NewPCG(14, 1))
		in, rc := newInbox(t), newReceiver(t, goneIfAsked)
		d := dispatcher(t, db.open(t), delivery.Config{})
		acme, endpoints := d.Tenant("acme"), numbered("ep", 12)
		for _, id := range endpoints {
			rc.subscribe(acme, id)
			require.NoError(t, errorOf(acme.UpdateEndpoint(t.Context(), id, delivery.EndpointUpdate{MaxInFlight: new(1)})))
		}

		node := notifyingNode{Database: db, Inbox: in.url}
		kills := []func(){node.start(t), node.start(t), node.start(t)}
		for round := range rounds {
			before := len(rc.seen())
			for _, id := range endpoints {
				require.NoError(t, acme.EnableEndpoint(t.Context(), id))
			}
			enqueue(t, d, delivery.Event{Tenant: "acme", Type: "order.placed", Data: []string{"refuse", "accept"}[round%2]})
			arrivals := 1 + random.IntN(len(endpoints)/2)
			await(t, "requests are under way", func() bool { return len(rc.seen()) >= before+arrivals })
			victim := random.IntN(len(kills))
			kills[victim]()
			kills[victim] = node.start(t)
			awaitIdle(t, d)
		}

		for _, id := range endpoints {
			story := storyInLog(t, acme, id)
			require.Len(t, story, rounds)
			await(t, "every notice is taken", func() bool { return len(in.story(in.taken, id)) >= len(story) })
			assert.Equal(t, story, in.story(in.taken, id))
			assert.Equal(t, story, in.story(in.calls, id))
		}
	})
}
