package webtest

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

// patience bounds each step. It is only ever used up by a fault.
const patience = time.Minute

type browser struct {
	t   *testing.T
	ctx context.Context
}

// findProgram returns the path of the first of the names, which is also its package in Debian.
func findProgram(t *testing.T, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	missing(t, "no "+names[0]+" on PATH; on Debian, install it with: apt-get install "+names[0])
	return ""
}

func newBrowser(t *testing.T, more ...chromedp.ExecAllocatorOption) *browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(findProgram(t, "chromium", "chromium-browser", "google-chrome", "google-chrome-stable")),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // as root, it will not start otherwise
	)
	ctx, cancel := chromedp.NewExecAllocator(context.Background(), append(options, more...)...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	// The first step starts the browser, which lives as long as that step's context.
	require.NoError(t, chromedp.Do(ctx, chromedp.EmulateViewport(1200, 800)))
	return &browser{t, ctx}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	require.NoError(b.t, chromedp.Do(ctx, steps...))
}

// load does steps that lead to another page, and returns its status.
func (b *browser) load(steps ...chromedp.Action[chromedp.Void]) int {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	response, err := chromedp.RunResponse(ctx, steps...)
	require.NoError(b.t, err)
	return int(response.Status)
}

func (b *browser) open(address string) int {
	b.t.Helper()
	return b.load(chromedp.Navigate(address))
}

// await waits, through any changes of page, for a loaded one on which an expression is true.
func (b *browser) await(expression string) {
	b.t.Helper()
	require.Eventually(b.t, func() bool {
		ctx, cancel := context.WithTimeout(b.ctx, 2*time.Second)
		defer cancel()
		holds, err := chromedp.Run(ctx, chromedp.Evaluate[bool](`document.readyState == "complete" && `+expression))
		return err == nil && holds
	}, patience, 20*time.Millisecond, expression)
}

// back waits for no response, since the browser may have kept the page.
func (b *browser) back() {
	b.t.Helper()
	b.await(fmt.Sprintf(`location.href != %q`, eval[string](b, `setTimeout(() => history.back()); location.href`)))
}

// mark leaves a sign on the page, which it still has if it comes from the back/forward cache.
func (b *browser) mark() { eval[bool](b, `window.marked = true`) }

func (b *browser) marked() bool { return eval[bool](b, `window.marked === true`) }

// newTab opens another tab of the same browser.
func (b *browser) newTab() *browser {
	b.t.Helper()
	ctx, cancel := chromedp.NewContext(b.ctx)
	b.t.Cleanup(cancel)
	require.NoError(b.t, chromedp.Do(ctx, chromedp.EmulateViewport(1200, 800)))
	return &browser{b.t, ctx}
}

func (b *browser) fill(id, value string) {
	b.t.Helper()
	eval[string](b, fmt.Sprintf(`document.getElementById(%q).value = %q`, id, value))
}

// click clicks a button, also one that is folded away, and waits for nothing.
func (b *browser) click(label string) {
	b.t.Helper()
	eval[int](b, fmt.Sprintf(`window.leaving = true;
		addEventListener("pagehide", () => window.leaving = false); // Back may revive this page
		setTimeout(() => [...document.querySelectorAll("button")].find(e => e.textContent.startsWith(%q)).click())`, label))
}

// submit clicks a button, and returns the text of the page that comes.
func (b *browser) submit(label string) string {
	b.t.Helper()
	b.click(label)
	b.await(`!window.leaving`)
	return b.text("main")
}

// labelled finds a link, a button or a disclosure by the start of its text.
func labelled(label string) chromedp.JSPath {
	return chromedp.JSPath(fmt.Sprintf(`[...document.querySelectorAll("a, button, summary")].find(e => e.textContent.trim().startsWith(%q))`, label))
}

func (b *browser) follow(label string) int {
	b.t.Helper()
	return b.load(chromedp.Click(labelled(label)))
}

func (b *browser) text(selector string) string {
	b.t.Helper()
	return eval[string](b, fmt.Sprintf(`document.querySelector(%q).innerText`, selector))
}

// escape suits a path's segment and a query's value.
func escape(id string) string { return strings.ReplaceAll(url.QueryEscape(id), "+", "%20") }

func eval[T any](b *browser, expression string) T {
	b.t.Helper()
	v, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	require.NoError(b.t, err)
	return v
}
