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

func findChromium(t *testing.T) string {
	t.Helper()
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome", "google-chrome-stable"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	missing(t, "no chromium or google-chrome on PATH; install one, on Debian with: apt-get install chromium")
	return ""
}

func newBrowser(t *testing.T, more ...chromedp.ExecAllocatorOption) *browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(findChromium(t)),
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
