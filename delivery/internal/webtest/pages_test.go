package webtest

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/portal"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/store/sqlite"
)

var screenshots = flag.String("screenshots", "", "a directory for a picture of each page")

// pretend answers for three receivers without any network, alike on every run.
type pretend struct{ start time.Time }

func (p pretend) Send(_ context.Context, req *delivery.Request) (*delivery.Response, error) {
	elapsed := req.Time.Sub(p.start).Round(time.Second)
	random := rand.New(rand.NewPCG(uint64(elapsed), 1))
	time.Sleep(time.Duration(60+random.IntN(120)) * time.Millisecond)
	outage := elapsed > 34*time.Minute && elapsed < 41*time.Minute
	switch {
	case req.EndpointID == "dead":
		return nil, errors.New("connection refused")
	case req.EndpointID == "flaky" && (outage && random.IntN(3) > 0 || random.IntN(20) == 0):
		time.Sleep(400 * time.Millisecond)
		return &delivery.Response{Status: http.StatusServiceUnavailable, Body: []byte(`{"error":"the database is not answering"}`)}, nil
	}
	return &delivery.Response{Status: http.StatusOK, Body: []byte(`{"received":true}`)}, nil
}

func pretendDispatcher(t *testing.T, path string) *delivery.Dispatcher {
	t.Helper()
	st, err := sqlite.Open(t.Context(), path, sqlite.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, st.Close()) })
	d, err := delivery.New(st, delivery.Config{
		Transport: pretend{time.Now()}, PollInterval: time.Minute, Logger: slog.New(slog.DiscardHandler),
		Contract: delivery.Contract{Retry: retrypolicy.Policy{MaxAttempts: 2, BaseWait: 30 * time.Second}, Disable: delivery.DisableRule{Failures: 20}},
	})
	require.NoError(t, err)
	return d
}

// withHistory returns a dispatcher with an hour of traffic behind it, made in virtual time.
func withHistory(t *testing.T) *delivery.Dispatcher {
	t.Helper()
	path, end := filepath.Join(t.TempDir(), "webhooks.db"), time.Now()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(end) - time.Hour)
		d := pretendDispatcher(t, path)
		for _, spec := range []delivery.EndpointSpec{
			{ID: "books", URL: "https://books.acme.example/webhooks", Description: "Accounting sync", EventTypes: []string{"invoice.paid"}},
			{ID: "dead", URL: "https://crm.acme.example/hooks?token=" + strings.Repeat("0123456789", 6), Description: "Old CRM", EventTypes: []string{"invoice.created"}},
			{ID: "flaky", URL: "https://data.acme.example/ingest", Description: "Data warehouse", EventTypes: []string{"invoice.*", "payment.refunded"}, Headers: map[string]string{"X-Api-Key": "k-12345"}},
		} {
			_, err := d.Tenant("acme").CreateEndpoint(t.Context(), spec)
			require.NoError(t, err)
		}
		ctx, stop := context.WithCancel(t.Context())
		var wg sync.WaitGroup
		defer wg.Wait()
		defer stop()
		wg.Go(func() { assert.NoError(t, d.Run(ctx)) })
		for n, random := 0, rand.New(rand.NewPCG(1, 1)); time.Until(end) > 0; n++ {
			_, err := d.Enqueue(ctx, delivery.Event{
				Tenant: "acme", Type: eventTypes[n%len(eventTypes)].Name,
				Data: fmt.Appendf(nil, `{"number":"INV-%d","amount_cents":4200,"customer":{"name":"Acme"}}`, 1000+n),
			})
			require.NoError(t, err)
			time.Sleep(time.Duration(1+random.IntN(30)) * time.Second)
		}
	})
	return pretendDispatcher(t, path)
}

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
		if *screenshots != "" {
			png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			require.NoError(b.t, err)
			require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+"-"+look.name+".png"), png, 0o600))
		}
	}
}

func TestEveryPageIsStyledLabelledAndFitsInLightDarkAndOnAPhone(t *testing.T) {
	b := newBrowser(t)
	h, err := portal.NewHandler(withHistory(t), portal.Config{
		Name: "Ledgerly", HomeURL: "/", EventTypes: eventTypes,
		Authorize: func(r *http.Request) (portal.Access, error) {
			levels := map[string]portal.Level{"owner": portal.ReadWrite, "reader": portal.ReadOnly}
			return portal.Access{Tenant: r.PathValue("tenant"), Level: levels[r.PathValue("role")]}, nil
		},
	})
	require.NoError(t, err)
	mux := http.NewServeMux()
	mux.Handle("/{tenant}/{role}/", h)
	base := serve(t, mux)

	for _, page := range []struct{ name, path, text string }{
		{"empty", "/new/owner/", "No endpoints yet"},
		{"empty-log", "/new/owner/?page=deliveries", "No deliveries yet"},
		{"denied", "/acme/guest/", "You do not have access"},
		{"missing", "/acme/owner/?page=endpoint&id=none", "Nothing has that id"},
		{"endpoints", "/acme/owner/", "Data warehouse"},
		{"endpoint", "/acme/owner/?page=endpoint&id=flaky", "Median latency"},
		{"disabled", "/acme/owner/?page=endpoint&id=dead", "Disabled: 20 consecutive failures"},
		{"read-only", "/acme/reader/?page=endpoint&id=dead", "token=***"},
		{"edit", "/acme/owner/?page=edit&id=flaky", "Save changes"},
		{"not-found", "/acme/owner/?page=deliveries&find=none", "No deliveries match"},
		{"deliveries", "/acme/owner/?page=deliveries", "Older"},
	} {
		b.open(base + page.path)
		b.inspect(page.name, page.text)
	}

	b.do(chromedp.SetValue(chromedp.CSS("[name=endpoint]"), "flaky"), chromedp.SetValue(chromedp.CSS("[name=status]"), "dead"))
	b.follow("Filter")
	b.load(chromedp.Click(chromedp.CSS("tbody a")))
	b.inspect("delivery", "the database is not answering")

	b.open(base + "/new/owner/?page=new")
	b.inspect("new", "An invoice was issued.")
	b.do(chromedp.SendKeys(chromedp.CSS("#url"), "new.example/hooks"))
	assert.Equal(t, http.StatusBadRequest, b.follow("Add endpoint"))
	b.inspect("refused", "The URL must start with a scheme")
	b.do(chromedp.SetValue(chromedp.CSS("#url"), "https://new.example/hooks"))
	b.follow("Add endpoint")
	b.inspect("added", "Here is its signing secret")
	b.follow("Send test event")
	b.do(chromedp.Click(labelled("Rotate secret")), chromedp.Click(labelled("Delete endpoint")))
	b.inspect("tested", "Test event succeeded")
	b.follow("Delete for good")
	assert.Contains(t, b.text("main"), "Endpoint deleted.")
}
