package webtest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/console"
	"github.com/outhook/outhook/delivery/internal/tests/rig"
	"github.com/outhook/outhook/delivery/portal"
	"github.com/outhook/outhook/store/memory"
	"github.com/outhook/outhook/store/postgres"
)

// balancer sends each request to the next of two nodes, and a form's repeat to the
// node that did not get the form.
type balancer struct {
	nodes       [2]http.Handler
	gets, posts atomic.Int32
	// slow makes the next POST act but never answer, so that the user clicks again.
	slow atomic.Bool
}

func (b *balancer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		b.nodes[b.gets.Add(1)%2].ServeHTTP(w, r)
		return
	}
	node := b.nodes[b.posts.Add(1)%2]
	if !b.slow.Swap(false) {
		node.ServeHTTP(w, r)
		return
	}
	form, _ := io.ReadAll(r.Body) // a short one fails the test later
	r.Body = io.NopCloser(bytes.NewReader(form))
	node.ServeHTTP(httptest.NewRecorder(), r)
	<-r.Context().Done()
}

// cluster is two nodes on one PostgreSQL database, each with the portal and the console.
type cluster struct {
	*rig.Rig
	*browser
	front *balancer
	base  string
	// sent counts the requests that either node has made to a receiver.
	sent atomic.Int32
}

func newCluster(t *testing.T) *cluster {
	url := startPostgres(t)
	c := &cluster{front: new(balancer)}
	for i := range c.front.nodes {
		st, err := postgres.Open(t.Context(), url, postgres.Config{})
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, st.Close()) })
		if i == 0 {
			c.Rig = rig.New(t, st, rig.InvoicePaid)
		}
		d := c.Node(st)
		mux := http.NewServeMux()
		pages, err := portal.NewHandler(d, portal.Config{Authorize: asAcme, Contracts: []portal.Contract{{Name: "verified"}}})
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

// doubleClick clicks a button until its page goes, and returns the text of the page that
// comes. It then reloads that, goes back and comes forward, none of which may send the form again.
func (c *cluster) doubleClick(label string) string {
	t := c.t
	t.Helper()
	before := c.front.posts.Load()
	c.front.slow.Store(true)
	c.do(chromedp.Evaluate[chromedp.Void](fmt.Sprintf(`{
		const button = [...document.querySelectorAll("button")].find(e => e.textContent.startsWith(%q));
		const click = wait => { if (window.leaving) { button.click(); setTimeout(click, wait, 8 * wait) } };
		window.leaving = true;
		addEventListener("pagehide", () => window.leaving = false); // Back may revive this page
		setTimeout(click, 0, 150);
	}`, label)))
	c.await(`!window.leaving`)
	posts := c.front.posts.Load()
	require.GreaterOrEqual(t, posts-before, int32(2), label)
	shown := eval[string](c.browser, `document.querySelector("main").innerText + [...document.querySelectorAll(".secret")].map(e => e.value)`)

	const outcomes = `[...document.querySelectorAll("[role=status], [role=alert], .reveal")].map(e => e.innerText)`
	here := eval[string](c.browser, `location.href`)
	assert.Equal(t, http.StatusOK, c.load(chromedp.Reload()), label)
	assert.Empty(t, eval[[]string](c.browser, outcomes), "%s, reloaded", label)
	c.back()
	assert.Equal(t, "http:", eval[string](c.browser, `location.protocol`), "%s: the browser asks to send the form again", label)
	c.open(here)
	assert.Empty(t, eval[[]string](c.browser, outcomes), "%s, seen again", label)
	assert.Equal(t, posts, c.front.posts.Load(), label)
	return shown
}

func (c *cluster) endpoints() []delivery.Endpoint {
	page, err := c.Acme.Endpoints(c.T.Context(), delivery.PageQuery{})
	require.NoError(c.T, err)
	return page.Items
}

func TestEveryFormSurvivesADoubleClickAReloadAndBackOnTwoNodes(t *testing.T) {
	c := newCluster(t)
	endpoint, dead := "?page=endpoint&id="+escape(c.Endpoint.ID), "?page=delivery&id="+c.Dead.ID

	c.open(c.base + "/portal?page=new")
	c.do(chromedp.SetValue(chromedp.CSS("#url"), "http://b.example"))
	assert.Contains(t, c.doubleClick("Add endpoint"), "must start with https://")
	c.do(chromedp.SetValue(chromedp.CSS("#url"), "https://b.example"), chromedp.Click(chromedp.CSS("[name=contract]")))
	shown := c.doubleClick("Add endpoint")
	require.Len(t, c.endpoints(), 2)
	assert.Contains(t, shown, c.endpoints()[0].Secret.Reveal())
	assert.Contains(t, c.doubleClick("Verify now"), "Verification failed")
	assert.Contains(t, c.doubleClick("Delete for good"), "Endpoint deleted.")
	assert.Len(t, c.endpoints(), 1)

	c.open(c.base + "/portal" + endpoint)
	shown = c.doubleClick("Rotate now")
	assert.Contains(t, shown, c.Stored().Secret.Reveal())
	assert.EqualValues(t, 1, c.Stored().Version)
	assert.Contains(t, c.doubleClick("Reveal"), c.Stored().Secret.Reveal())
	assert.Contains(t, c.doubleClick("Send test event"), "Test event failed")
	assert.Contains(t, c.doubleClick("Pause"), "Endpoint paused.")
	assert.Contains(t, c.doubleClick("Resume"), "Endpoint resumed.")
	assert.Contains(t, c.doubleClick("Disable now"), "Endpoint disabled.")
	assert.Contains(t, c.doubleClick("Enable endpoint"), "Endpoint enabled.")
	assert.Contains(t, c.doubleClick("Recover"), "1 failed delivery is queued again.")
	c.follow("Edit")
	c.do(chromedp.SetValue(chromedp.CSS("#description"), "Shop"))
	assert.Contains(t, c.doubleClick("Save changes"), "Changes saved.")
	assert.EqualValues(t, 2, c.Stored().Version)
	c.open(c.base + "/portal?page=type&id=invoice.paid")
	assert.Contains(t, c.doubleClick("Send test event"), "Test event failed")
	assert.EqualValues(t, 3, c.sent.Load(), "one challenge and two tests")

	c.open(c.base + "/console" + dead + "&tenant=acme")
	assert.Contains(t, c.doubleClick("Cancel delivery"), "Delivery cancelled.")
	assert.Contains(t, c.doubleClick("Replay"), "Replay requested.")
	c.Run()
	c.open(c.base + "/console" + endpoint + "&tenant=acme")
	assert.Contains(t, c.doubleClick("Recover"), "1 failed delivery is queued again.")
	c.Run()
	assert.Contains(t, c.doubleClick("Pause"), "Endpoint paused.")
	assert.Contains(t, c.doubleClick("Resume"), "Endpoint resumed.")
	c.do(chromedp.SetValue(chromedp.CSS("#reason"), "abuse"))
	assert.Contains(t, c.doubleClick("Block now"), "Endpoint blocked.")
	assert.Contains(t, c.doubleClick("Enable endpoint"), "Endpoint enabled.")
	c.follow("acme")
	assert.Contains(t, c.doubleClick("Suspend now"), "Tenant suspended.")
	assert.Contains(t, c.doubleClick("End the suspension"), "The suspension has ended.")

	// The portal's page reloads itself until a replay has a result.
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- c.D.Run(ctx) }()
	c.open(c.base + "/portal" + dead)
	assert.Contains(t, c.doubleClick("Replay"), "Replay requested.")
	stop()
	require.NoError(t, <-stopped)
	assert.Equal(t, 4, c.Delivery(c.Dead.ID).Replays, "two recoveries and two replays")
}

func TestAfterBackANoticeAgreesWithItsPageAndAButtonDoesWhatItSays(t *testing.T) {
	for _, keepsPages := range []bool{true, false} {
		r := rig.New(t, memory.New())
		h, err := portal.NewHandler(r.D, portal.Config{Authorize: asAcme})
		require.NoError(t, err)
		b := newBrowser(t, chromedp.Flag("disable-back-forward-cache", !keepsPages))
		b.open(serve(t, h) + "?page=endpoint&id=" + escape(r.Endpoint.ID))
		b.follow("Pause")
		b.follow("Resume")

		b.back()
		assert.Equal(t, b.text(".head .badge") == "Paused", strings.Contains(b.text("main"), "Endpoint paused."))
		b.back()
		b.follow("Pause")
		assert.True(t, r.Stored().Paused)
	}
}
