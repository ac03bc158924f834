package webtest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery/admin"
	"github.com/outhook/outhook/delivery/console"
	"github.com/outhook/outhook/delivery/internal/tests/rig"
	"github.com/outhook/outhook/delivery/portal"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store/memory"
)

// inFrame evaluates an expression in the page's iframe, or gives "" while that is loading.
func (b *browser) inFrame(expression string) string {
	tree, err := chromedp.Call(b.ctx, page.GetFrameTree, cdp.Empty{})
	if err != nil || len(tree.FrameTree.ChildFrames) == 0 {
		return ""
	}
	world, err := chromedp.Call(b.ctx, page.CreateIsolatedWorld, page.CreateIsolatedWorldParams{FrameID: tree.FrameTree.ChildFrames[0].Frame.ID})
	if err != nil {
		return ""
	}
	text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](expression, func(p *runtime.EvaluateParams) { p.ContextID = world.ExecutionContextID }))
	return text
}

func (b *browser) awaitInFrame(expression, want string) {
	b.t.Helper()
	require.EventuallyWithT(b.t, func(t *assert.CollectT) { assert.Contains(t, b.inFrame(expression), want) }, time.Minute, 20*time.Millisecond)
}

func TestAListedOriginEmbedsThePortalAndCallsTheAPIWithOneToken(t *testing.T) {
	const key = signing.Secret("a key that is 32 characters long")
	r, mux := rig.New(t, memory.New()), http.NewServeMux()
	token, err := portal.NewToken(key, portal.Access{Tenant: "acme", Level: portal.ReadWrite}, time.Hour)
	require.NoError(t, err)

	// The browser takes each name under .test for a site of its own, on loopback.
	var cookies, leaks atomic.Int32
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		cookies.Add(int32(len(req.Cookies())))
		if strings.Contains(req.Referer(), token) {
			leaks.Add(1)
		}
		mux.ServeHTTP(w, req)
	}))
	t.Cleanup(server.Close)
	origin := func(name string) string { return strings.Replace(server.URL, "127.0.0.1", name+".test", 1) }

	pages, err := portal.NewHandler(r.D, portal.Config{TokenKeys: []signing.Secret{key}, FrameOrigins: []string{origin("app")}})
	require.NoError(t, err)
	api, err := admin.NewHandler(r.D, admin.Config{TokenKeys: []signing.Secret{key}, CORSOrigins: []string{origin("app")}})
	require.NoError(t, err)
	staff, err := console.NewHandler(r.D, console.Config{Authorize: func(*http.Request) (console.Access, error) { return console.Access{}, nil }})
	require.NoError(t, err)
	mux.Handle("hooks.test/portal", pages)
	mux.Handle("hooks.test/api/", api)
	mux.Handle("hooks.test/console", staff)
	mux.HandleFunc("hooks.test/cookie", func(w http.ResponseWriter, _ *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "session", Value: "1", Secure: true, SameSite: http.SameSiteNoneMode})
	})
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `<!doctype html><link rel="icon" href="data:,"><iframe src="%s/portal?token=%s" width="800" height="2400"></iframe>`, origin("hooks"), token)
	})

	b := newBrowser(t, chromedp.Flag("ignore-certificate-errors", true), chromedp.Flag("test-third-party-cookie-phaseout", true), chromedp.Flag("disable-site-isolation-trials", true))
	b.open(origin("hooks") + "/cookie")
	assert.Equal(t, http.StatusForbidden, b.open(origin("hooks")+"/console?token="+token))
	require.NotZero(t, cookies.Load(), "the cookie is sent to a page of its own site")

	const text = `document.body.innerText`
	b.open(origin("app"))
	b.awaitInFrame(text, "acme.example")
	cookies.Store(0)
	b.inFrame(`document.querySelector(".whole").click()`)
	b.awaitInFrame(text, "Signing secret")
	b.inFrame(`document.querySelector("[action*='do=pause'] button").click()`)
	b.awaitInFrame(text, "Endpoint paused.")
	require.Equal(t, 1500, eval[int](b, `scrollTo(0, 1500); scrollY`))
	b.inFrame(`document.querySelector("[action*='do=rotate'] button").click()`)
	b.awaitInFrame(text, "Secret rotated")
	b.await(fmt.Sprintf(`(y => y > scrollY && y < scrollY + innerHeight)(%s)`, b.inFrame(`String(document.querySelector(".secret").getBoundingClientRect().bottom)`)))
	assert.Zero(t, cookies.Load(), "third-party cookies are blocked")

	call := func(action string) string {
		answer, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](fmt.Sprintf(
			`fetch(%q, {method: "POST", headers: {Authorization: "Bearer %s", "Content-Type": "application/json"}}).then(r => r.text(), e => e.name)`,
			origin("hooks")+"/api/v1/webhooks/"+escape(r.Endpoint.ID)+action, token), chromedp.EvalAwaitPromise))
		require.NoError(t, err)
		return answer
	}
	assert.Contains(t, call("/resume"), `"paused":false`)

	b.open(origin("other"))
	b.awaitInFrame(`location.href`, "chrome-error:")
	assert.Equal(t, "TypeError", call("/pause"))
	assert.False(t, r.Stored().Paused)
	assert.Zero(t, leaks.Load())
}
