package webtest

import (
	"flag"
	"os"
	"path/filepath"
	"strings"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var screenshots = flag.String("screenshots", "", "a directory for a picture of each page")

// inspect looks at the present page in light, in dark and on a phone.
func (b *browser) inspect(name, wantText string) {
	b.t.Helper()
	assert.Contains(b.t, b.text("body"), wantText, name)
	assert.Empty(b.t, eval[[]string](b, `[...document.querySelectorAll("input:not([type=hidden]), select, textarea")].filter(e => !e.labels.length && !e.ariaLabel).map(e => e.name)`), "%s has fields without labels", name)
	for _, look := range []struct {
		name, scheme, background string
		width                    int64
	}{
		{"phone", "light", "rgb(246, 247, 249)", 360},
		{"dark", "dark", "rgb(14, 17, 22)", 1200},
		{"light", "light", "rgb(246, 247, 249)", 1200},
	} {
		b.do(chromedp.EmulateViewport(look.width, 720))
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}},
		})
		require.NoError(b.t, err)
		// The background also shows that the policy lets the style through.
		assert.Equal(b.t, look.background, eval[string](b, `getComputedStyle(document.body).backgroundColor`), "%s, %s", name, look.name)
		assert.Empty(b.t, eval[[]string](b, `[...document.querySelectorAll("html, .card")].filter(e => e.scrollWidth > e.clientWidth).map(e => e.innerText.slice(0, 40))`), "%s, %s: too wide", name, look.name)
		assert.Zero(b.t, eval[int](b, `[...document.querySelectorAll("td")].filter(e => getComputedStyle(e).display == "none").length`), "%s, %s: hidden cells", name, look.name)
		b.shoot(name + "-" + look.name)
	}
	b.tabThrough(name)
}

// tabThrough checks that the Tab key reaches each control that shows, and marks it.
func (b *browser) tabThrough(name string) {
	b.t.Helper()
	controls := eval[int](b, `
		window.unreached = new Set([...document.querySelectorAll("a, button, summary, input, select, textarea")].filter(e => e.checkVisibility() && e.type != "radio"));
		document.addEventListener("focusin", e => getComputedStyle(e.target).outlineStyle != "none" && unreached.delete(e.target));
		unreached.size`)
	b.do(chromedp.KeyEvent(strings.Repeat(kb.Tab, controls+8))) // some stops are no control
	assert.Empty(b.t, eval[[]string](b, `[...unreached].map(e => e.outerHTML)`), "%s: out of the keyboard's reach", name)
}

// shoot keeps a picture of the page, if pictures were asked for.
func (b *browser) shoot(name string) {
	b.t.Helper()
	if *screenshots != "" {
		png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		require.NoError(b.t, err)
		require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), png, 0o600))
	}
}
