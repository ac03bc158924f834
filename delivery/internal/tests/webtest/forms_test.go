package webtest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/tests/rig"
	"github.com/outhook/outhook/delivery/portal"
	"github.com/outhook/outhook/store/memory"
)

// A form is one of the portal's or the console's, and how to tell whether it acted.
type form struct {
	page, button string
	typed        map[string]string
	// reset makes the state in which the form has something to do.
	reset func(context.Context) error
	// news is what the next page says, if anything, once it has acted, and stored reports whether that page is right.
	news   string
	stored func(page string) bool
}

// effects counts all that has been done: the records of the trail, and the requests to receivers.
func (c *cluster) effects() int { return len(c.Changes()) + int(c.sent.Load()) }

// compare resets a form's state and sends the form. Either it has acted once and the page says so, or
// it has not and the page says why. It reports which.
func (c *cluster) compare(f form, how string, send func() (page string)) (acted bool) {
	t, name := c.T, f.page+", "+f.button+", "+how
	t.Helper()
	require.NoError(t, f.reset(t.Context()), name)
	before := c.effects()
	page := send()
	if strings.Contains(page, "This form was already used") {
		assert.Equal(t, before, c.effects(), name)
		assert.True(t, f.news == "" || !strings.Contains(page, f.news), name)
		return false
	}
	assert.Contains(t, page, f.news, name)
	assert.Equal(t, before+1, c.effects(), name)
	assert.True(t, f.stored(page), name)
	return true
}

// doubleClick clicks again while the first click waits for its answer.
func (c *cluster) doubleClick(label string) string {
	before := c.front.posts.Load()
	c.front.stall.Store(true)
	c.do(chromedp.Evaluate[chromedp.Void](fmt.Sprintf(`{
		const button = [...document.querySelectorAll("button")].find(e => e.textContent.startsWith(%q));
		const click = wait => { if (window.leaving) { button.click(); setTimeout(click, wait, 100 * wait) } };
		window.leaving = true;
		addEventListener("pagehide", () => window.leaving = false); // Back may revive this page
		setTimeout(click, 0, 150);
	}`, label)))
	c.await(`!window.leaving`)
	require.GreaterOrEqual(c.T, c.front.posts.Load()-before, int32(2), label)
	return c.text("main")
}

func (c *cluster) try(f form, otherTab *browser) {
	t := c.T
	require.NoError(t, f.reset(t.Context()))
	for _, tab := range []*browser{otherTab, c.browser} {
		require.Equal(t, http.StatusOK, tab.open(c.base+f.page), f.page)
		for id, value := range f.typed {
			tab.fill(id, value)
		}
	}
	c.mark()
	assert.True(t, c.compare(f, "a double click", func() string { return c.doubleClick(f.button) }), f.button)

	effects, posts := c.effects(), c.front.posts.Load()
	assert.Equal(t, http.StatusOK, c.load(chromedp.Reload()), f.button)
	assert.Empty(t, eval[[]string](c.browser, `[...document.querySelectorAll("[role=status], [role=alert], .reveal")].map(e => e.innerText)`), "%s, reloaded", f.button)
	c.back()
	assert.True(t, c.marked(), "%s: the page comes from the back/forward cache", f.button)
	assert.Equal(t, effects, c.effects(), f.button)
	assert.Equal(t, posts, c.front.posts.Load(), f.button)

	c.compare(f, "after Back", func() string { return c.submit(f.button) })
	assert.True(t, c.compare(f, "in a second tab", func() string { return otherTab.submit(f.button) }), f.button)
}

func (c *cluster) forms() []form {
	acme, id := c.Acme, c.Endpoint.ID
	endpoint, dead := "?tenant=acme&page=endpoint&id="+escape(id), "?tenant=acme&page=delivery&id="+c.Dead.ID
	nothing, always := func(context.Context) error { return nil }, func(string) bool { return true }
	set := func(u delivery.EndpointUpdate) func(context.Context) error {
		return func(ctx context.Context) error {
			_, err := acme.UpdateEndpoint(ctx, id, u)
			return err
		}
	}
	others := func() []delivery.Endpoint {
		page, err := acme.Endpoints(c.T.Context(), delivery.PageQuery{})
		require.NoError(c.T, err)
		return slices.DeleteFunc(page.Items, func(e delivery.Endpoint) bool { return e.ID == id })
	}
	deleteOthers := func(ctx context.Context) (err error) {
		for _, e := range others() {
			err = errors.Join(err, acme.DeleteEndpoint(ctx, e.ID))
		}
		return err
	}
	addSpare := func(ctx context.Context) error {
		_, err := acme.CreateEndpoint(ctx, delivery.EndpointSpec{ID: "spare", URL: "https://spare.example", Contract: "verified", EventTypes: []string{"common"}})
		return err
	}
	hasStatus := func(want delivery.Status) func(string) bool {
		return func(string) bool { return c.Delivery(c.Dead.ID).Status == want }
	}
	fail := func(ctx context.Context) error {
		err := acme.EnableEndpoint(ctx, id)
		c.Run()
		return err
	}
	queue := func(ctx context.Context) error {
		if c.Delivery(c.Dead.ID).Status.Finished() {
			return acme.Replay(ctx, c.Dead.ID)
		}
		return nil
	}
	suspended := func(want bool) func(string) bool {
		return func(string) bool {
			is, err := acme.Suspended(c.T.Context())
			return err == nil && is == want
		}
	}
	showsSecret := func(page string) bool { return strings.Contains(page, c.Stored().Secret.Reveal()) }
	showsNewSecret := func(page string) bool {
		return len(others()) == 1 && strings.Contains(page, others()[0].Secret.Reveal())
	}

	forms := []form{
		{"/portal?page=new", "Add endpoint", map[string]string{"url": "https://b.example"}, deleteOthers, "Endpoint added.", showsNewSecret},
		{"/portal?page=new&kind=pull", "Add endpoint", nil, deleteOthers, "Endpoint added.", showsNewSecret},
		{"/portal?page=endpoint&id=spare", "Verify now", nil, addSpare, "Verification failed", always},
		{"/portal?page=endpoint&id=spare", "Delete for good", nil, addSpare, "Endpoint deleted.", func(string) bool { return len(others()) == 1 }},
		{"/portal" + endpoint, "Rotate now", nil, nothing, "Secret rotated.", showsSecret},
		{"/portal" + endpoint, "Reveal", nil, nothing, "", showsSecret},
		{"/portal" + endpoint, "Send test event", nil, nothing, "Test event failed", always},
		{"/portal?page=type&id=invoice.paid", "Send test event", nil, deleteOthers, "Test event failed", always},
		{
			"/portal?page=edit&id=" + escape(id), "Save changes", map[string]string{"description": "Shop"}, set(delivery.EndpointUpdate{Description: new("")}),
			"Changes saved.", func(string) bool { return c.Stored().Description == "Shop" },
		},
		{"/portal" + endpoint, "Disable now", nil, set(delivery.EndpointUpdate{Active: new(true)}), "Endpoint disabled.", func(string) bool { return !c.Stored().Active }},
	}
	for _, site := range []string{"/portal", "/console"} {
		forms = append(forms,
			form{site + endpoint, "Enable endpoint", nil, set(delivery.EndpointUpdate{Active: new(false)}), "Endpoint enabled.", func(string) bool { return c.Stored().Active }},
			form{site + endpoint, "Pause", nil, set(delivery.EndpointUpdate{Paused: new(false)}), "Endpoint paused.", func(string) bool { return c.Stored().Paused }},
			form{site + endpoint, "Resume", nil, set(delivery.EndpointUpdate{Paused: new(true)}), "Endpoint resumed.", func(string) bool { return !c.Stored().Paused }},
			form{site + endpoint, "Recover", nil, fail, "1 failed delivery is queued again.", hasStatus(delivery.StatusPending)},
			form{site + dead, "Replay", nil, fail, "Replay requested.", hasStatus(delivery.StatusPending)},
		)
	}
	block := func(ctx context.Context) error { return acme.BlockEndpoint(ctx, id, "abuse") }
	unblock := func(ctx context.Context) error { return acme.UnblockEndpoint(ctx, id) }
	return append(forms,
		form{"/console?page=recover&period=1h", "Recover them all", nil, fail, "Queued 1 dead delivery of 1 endpoint again.", hasStatus(delivery.StatusPending)},
		form{"/console" + dead, "Cancel delivery", nil, queue, "Delivery cancelled.", hasStatus(delivery.StatusCancelled)},
		form{"/console" + endpoint, "Block now", map[string]string{"reason": "abuse"}, unblock, "Endpoint blocked.", func(string) bool { return c.Stored().Blocked }},
		form{"/console" + endpoint, "End the block", nil, block, "The block has ended.", func(string) bool { return !c.Stored().Blocked }},
		form{"/console?page=tenant&tenant=acme", "Suspend now", nil, acme.Unsuspend, "Tenant suspended.", suspended(true)},
		form{"/console?page=tenant&tenant=acme", "End the suspension", nil, acme.Suspend, "The suspension has ended.", suspended(false)},
	)
}

func TestEveryFormTellsTheTruthAfterADoubleClickAReloadBackAndASecondTabOnTwoNodes(t *testing.T) {
	c := newCluster(t, onPostgres)
	otherTab := c.newTab()
	for _, f := range c.forms() {
		c.try(f, otherTab)
	}
}

// onEndpoint opens the page of the rig's endpoint.
func onEndpoint(t *testing.T, options ...chromedp.ExecAllocatorOption) (*rig.Rig, *browser) {
	r := rig.New(t, memory.New())
	h, err := portal.NewHandler(r.D, portal.Config{Authorize: asAcme})
	require.NoError(t, err)
	b := newBrowser(t, options...)
	// At the root it would answer for the favicon too, which keeps pages out of the back/forward cache.
	mux := http.NewServeMux()
	mux.Handle("/portal", h)
	b.open(serve(t, mux) + "/portal?page=endpoint&id=" + escape(r.Endpoint.ID))
	return r, b
}

func TestAfterBackANoticeAgreesWithItsPageAndAButtonDoesWhatItSays(t *testing.T) {
	for _, keepsPages := range []bool{true, false} {
		r, b := onEndpoint(t, chromedp.Flag("disable-back-forward-cache", !keepsPages))
		b.follow("Pause")
		b.follow("Resume")

		b.back()
		assert.Equal(t, b.text(".head .badge") == "Paused", strings.Contains(b.text("main"), "Endpoint paused."))
		b.back()
		b.submit("Pause")
		assert.True(t, r.Stored().Paused)
	}
}

func TestAURLThatIsRestoredAfterBackIsSavedOnlyWhenThePageSaysSo(t *testing.T) {
	r, b := onEndpoint(t)
	_, err := r.Acme.UpdateEndpoint(t.Context(), r.Endpoint.ID, delivery.EndpointUpdate{URL: new("https://old.example")})
	require.NoError(t, err)
	b.follow("Edit")
	b.mark()
	b.fill("url", "https://new.example")
	assert.Contains(t, b.submit("Save changes"), "Changes saved.")

	b.back()
	require.True(t, b.marked())
	b.fill("url", "https://old.example")
	assert.Contains(t, b.submit("Save changes"), "Nothing was saved. This form is out of date")
	assert.Equal(t, "https://new.example", r.Stored().URL)
	assert.Contains(t, b.submit("Save changes"), "Changes saved.")
	assert.Equal(t, "https://old.example", r.Stored().URL)
}

func TestARefusedFormKeepsWhatWasTypedAndAfterAReloadSaysThatNothingWasSaved(t *testing.T) {
	r, b := onEndpoint(t)
	b.follow("Edit")
	b.fill("url", "http://b.example")
	assert.Contains(t, b.submit("Save changes"), "must start with https://")
	assert.Equal(t, "http://b.example", eval[string](b, `document.activeElement.value`))
	b.load(chromedp.Reload())
	assert.Contains(t, b.text("main"), "Nothing was saved")
	assert.Equal(t, r.Endpoint.URL, r.Stored().URL)
}

func TestOnAPhoneASecretIsInViewAndWholeAndOnceHiddenBackDoesNotShowIt(t *testing.T) {
	r, b := onEndpoint(t)
	b.do(chromedp.EmulateViewport(360, 560))
	b.mark()
	b.submit("Rotate now")
	secret := r.Stored().Secret.Reveal()
	b.await(`(e => e.getBoundingClientRect().bottom < innerHeight && e.scrollWidth <= e.clientWidth)(document.querySelector(".secret"))`)
	b.do(chromedp.Click(chromedp.CSS(".secret")))
	assert.Equal(t, secret, strings.TrimSpace(eval[string](b, `getSelection().toString()`)))
	b.shoot("secret-phone")

	b.follow("Hide")
	assert.NotContains(t, b.text("main"), secret)
	b.back()
	assert.True(t, b.marked(), "the page before the secret, from the cache")
	eval[int](b, `setTimeout(() => history.forward())`)
	b.await(`location.search.includes("done=")`)
	assert.NotContains(t, b.text("main"), secret)
}
