package webtest

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/console"
	"github.com/outhook/outhook/delivery/internal/tests/rig"
	"github.com/outhook/outhook/delivery/portal"
)

// balancer sends each request to the next of two nodes, and a form's repeat to the
// node that did not get the form.
type balancer struct {
	nodes       [2]http.Handler
	gets, posts atomic.Int32
	// stall makes the next POST act but never answer, so that the user clicks again.
	stall atomic.Bool
}

func (b *balancer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		// A replay's page would reload itself before the test has read it.
		query := r.URL.Query()
		query.Del("watch")
		r.URL.RawQuery = query.Encode()
		b.nodes[b.gets.Add(1)%2].ServeHTTP(w, r)
		return
	}
	node := b.nodes[b.posts.Add(1)%2]
	if !b.stall.Swap(false) {
		node.ServeHTTP(w, r)
		return
	}
	_ = r.ParseForm() // a short one fails the test later
	node.ServeHTTP(httptest.NewRecorder(), r)
	<-r.Context().Done()
}

// cluster is two nodes on one database, each with the portal and the console.
type cluster struct {
	*rig.Rig
	*browser
	front *balancer
	base  string
	// sent counts the requests that either node has made to a receiver, all of which fail.
	sent atomic.Int32
}

func newCluster(t *testing.T, on database) *cluster {
	c, open := &cluster{front: new(balancer)}, on(t)
	for i := range c.front.nodes {
		st := open()
		if i == 0 {
			c.Rig = rig.New(t, st, rig.InvoicePaid, delivery.EventType{Name: "common"})
		}
		d := c.Node(st)
		mux := http.NewServeMux()
		pages, err := portal.NewHandler(d, portal.Config{Authorize: asAcme, APIURL: "https://api.example"})
		require.NoError(t, err)
		mux.Handle("/portal", pages)
		pages, err = console.NewHandler(d, console.Config{Authorize: asOperator, Logger: quiet})
		require.NoError(t, err)
		mux.Handle("/console", pages)
		c.front.nodes[i] = mux
	}
	c.Receive(func(*delivery.Request) delivery.Response {
		c.sent.Add(1)
		return delivery.Response{Status: http.StatusServiceUnavailable}
	})
	c.base, c.browser = serve(t, c.front), newBrowser(t)
	return c
}
