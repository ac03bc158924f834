package webtest

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/tests/rig"
	"github.com/outhook/outhook/delivery/portal"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/store/sqlite"
)

const markup = `</pre><b id='markup'>bold</b><script>document.title='ran'</script>`

var eventTypes = []delivery.EventType{
	{Name: "invoice.created", Description: "An invoice was issued."},
	{Name: "invoice.paid", Description: "An invoice was paid in full.", Schema: rig.InvoicePaid.Schema, Example: rig.InvoicePaid.Example},
	{Name: "invoice.overdue", Description: "An invoice passed its due date."},
	{Name: "payment.refunded", Description: "A payment was returned."},
}

func asAcme(*http.Request) (portal.Access, error) {
	return portal.Access{Tenant: "acme", Actor: "ana@acme.example", Level: portal.ReadWrite}, nil
}

func serve(t *testing.T, h http.Handler) string {
	t.Helper()
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

// runDispatcher runs on SQLite and the real transport, with one attempt for each delivery.
func runDispatcher(t *testing.T) *delivery.Dispatcher {
	t.Helper()
	st, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "webhooks.db"), sqlite.Config{})
	require.NoError(t, err)
	d, err := delivery.New(st, delivery.Config{
		Contract:   delivery.Contract{Retry: retrypolicy.Policy{MaxAttempts: 1}},
		EventTypes: eventTypes,
		AllowHTTP:  true, AllowNetworks: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")},
	})
	require.NoError(t, err)
	var wg sync.WaitGroup
	wg.Go(func() { assert.NoError(t, d.Run(t.Context())) })
	t.Cleanup(func() {
		wg.Wait()
		assert.NoError(t, st.Close())
	})
	return d
}

func TestACustomerAddsAnEndpointSeesADeliveryFailAndReplaysIt(t *testing.T) {
	b := newBrowser(t)
	d := runDispatcher(t)
	var mended atomic.Bool
	mayAnswer, answer := context.WithCancel(t.Context())
	defer answer()
	receiver := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if mended.Load() {
			<-mayAnswer.Done()
			return
		}
		w.WriteHeader(http.StatusInternalServerError)
		_, _ = io.WriteString(w, markup)
	}))
	h, err := portal.NewHandler(d, portal.Config{Authorize: asAcme})
	require.NoError(t, err)
	b.open(serve(t, http.StripPrefix("/settings/webhooks", h)) + "/settings/webhooks")
	assert.Contains(t, b.text("main"), "No endpoints yet")

	// The form is filled in by keyboard alone.
	b.follow("Add your first endpoint")
	b.do(chromedp.Focus(chromedp.CSS("#url")), chromedp.KeyEvent(receiver+"/hooks"+kb.Tab+"<i>Ours</i>"+kb.Tab+kb.Tab+" "))
	b.load(chromedp.KeyEvent(kb.Enter))
	endpoints, err := d.Tenant("acme").Endpoints(t.Context(), delivery.PageQuery{})
	require.NoError(t, err)
	require.Len(t, endpoints.Items, 1)
	assert.Equal(t, []string{"invoice.paid"}, endpoints.Items[0].EventTypes)
	assert.Equal(t, endpoints.Items[0].Secret.Reveal(), b.text(".secret"))
	b.do(chromedp.Focus(labelled("Hide")), chromedp.KeyEvent(kb.Tab))
	assert.Equal(t, endpoints.Items[0].Secret.Reveal(), eval[string](b, `getSelection().toString()`), "the keyboard can copy it")
	assert.Contains(t, b.text(".head"), "<i>Ours</i>")

	_, err = d.Enqueue(t.Context(), delivery.Event{Tenant: "acme", Type: "invoice.paid", Data: []byte(`{"note":"` + markup + `"}`)})
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		stats, err := d.Stats(t.Context())
		return err == nil && stats.Dead == 1
	}, time.Minute, 10*time.Millisecond)

	b.follow("Deliveries")
	assert.Equal(t, "Failed", b.text("tbody .badge"))
	b.follow("invoice.paid")
	assert.Contains(t, b.text("#attempts"), "500 Internal Server Error")
	assert.Equal(t, markup, b.text("#attempts pre"))
	assert.Contains(t, b.text("#payload pre"), markup)
	assert.Zero(t, eval[int](b, `document.querySelectorAll("#markup, script").length`))
	assert.Equal(t, "Delivery · Webhooks", eval[string](b, `document.title`))

	// The receiver holds its answer, so only the page's own reload can show it.
	mended.Store(true)
	b.follow("Replay")
	answer()
	b.await(`document.querySelector("#outcome").innerText.startsWith("Succeeded")`)
	assert.Regexp(t, `(?s)200 OK.*500 Internal Server Error`, b.text("#attempts"))
}

func TestAFormOnAnotherOriginChangesNothing(t *testing.T) {
	b := newBrowser(t)
	d := runDispatcher(t)
	e, err := d.Tenant("acme").CreateEndpoint(t.Context(), delivery.EndpointSpec{URL: serve(t, http.NotFoundHandler())})
	require.NoError(t, err)
	h, err := portal.NewHandler(d, portal.Config{Authorize: asAcme})
	require.NoError(t, err)
	form := `<!doctype html><form method="post" action="` + serve(t, h) + `/?page=endpoint&do=delete&id=` + e.ID + `"><button>Go</button></form>`
	b.open(serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, form) })))

	assert.Equal(t, http.StatusForbidden, b.follow("Go"))
	_, err = d.Tenant("acme").Endpoint(t.Context(), e.ID)
	assert.NoError(t, err)
}
