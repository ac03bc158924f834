package webtest

import (
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery/console"
)

var quiet = slog.New(slog.DiscardHandler)

func asOperator(*http.Request) (console.Access, error) {
	return console.Access{Operator: "on-call", Level: console.ReadWrite}, nil
}

// reloadUntil reloads the page until it has some text.
func (b *browser) reloadUntil(want string) {
	b.t.Helper()
	require.Eventually(b.t, func() bool {
		b.load(chromedp.Reload())
		return strings.Contains(b.text("main"), want)
	}, 2*time.Minute, 200*time.Millisecond, want)
}

func TestInTheExampleAnOperatorFindsAnOrderSeesWhyItFailedAndRecoversItsEndpoint(t *testing.T) {
	base, b := startExample(t), newBrowser(t)
	b.open(base + "/console/")
	b.load(chromedp.SendKeys(chromedp.CSS("[name=find]"), "order=1001"+kb.Enter))
	b.reloadUntil("invoice.created")
	b.follow("invoice.created")
	b.load(chromedp.Click(chromedp.JSPath(`[...document.querySelectorAll("tbody tr")].find(e => e.innerText.includes("/hooks/dead")).querySelector("a")`)))
	b.reloadUntil("will not be retried")
	assert.Regexp(t, `(?s)503 Service Unavailable.*the database is not answering`, b.text("#attempts"))
	assert.Contains(t, b.text("#sent"), `"amount": "`, "the endpoint is on the older version")

	b.load(chromedp.Click(chromedp.CSS(`dd a[href*="page=endpoint"]`)))
	b.reloadUntil("Disabled: 12 consecutive failures")
	b.follow("Pause") // so that it does not fail again at once
	b.follow("Enable endpoint")
	b.submit("Recover")
	assert.Regexp(t, `\d+ failed deliver(y is|ies are) queued again`, b.text("[role=status]"))
}

func TestEveryPageOfTheConsoleIsStyledLabelledAndFits(t *testing.T) {
	b := newBrowser(t)
	h, err := console.NewHandler(withHistory(t), console.Config{Name: "Ledgerly", Color: "#0f766e", Authorize: asOperator, Logger: quiet})
	require.NoError(t, err)
	base := serve(t, h)
	for _, page := range []struct{ name, query, text string }{
		{"overview", "?period=1h", "Attempts a second"},
		{"failing", "?page=failing", "Old CRM"},
		{"tenants", "?page=tenants", "acme"},
		{"usage", "?page=usage&tenant=acme", "Usage in"},
		{"trail", "?page=trail", "Endpoint disabled"},
		{"recover", "?page=recover", "Count them"},
		{"count", "?page=recover&period=6h", "Recover them all"},
		{"search", "?page=search", "Search all tenants"},
		{"by-label", "?page=search&find=shop%3Deu", "invoice."},
		{"by-origin", "?page=search&find=acme.example", "Data warehouse"},
		{"tenant", "?page=tenant&tenant=acme", "Suspend this tenant"},
		{"endpoint", "?page=endpoint&tenant=acme&id=flaky", "Median latency"},
		{"disabled", "?page=endpoint&tenant=acme&id=dead", "connection refused"},
		{"deliveries", "?page=deliveries&tenant=acme&endpoint=flaky&status=dead", "Failed"},
	} {
		b.open(base + page.query)
		b.inspect("console-"+page.name, page.text)
	}
	b.load(chromedp.Click(chromedp.CSS("tbody a")))
	b.inspect("console-delivery", "the database is not answering")
}
