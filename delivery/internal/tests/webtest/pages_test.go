package webtest

import (
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery/portal"
)

var portalPages = []struct{ name, path, text string }{
	{"empty", "/new/owner/", "No endpoints yet"},
	{"empty-log", "/new/owner/?page=deliveries", "No deliveries yet"},
	{"denied", "/acme/guest/", "You do not have access"},
	{"missing", "/acme/owner/?page=endpoint&id=none", "Nothing has that id"},
	{"endpoints", "/acme/owner/", "Data warehouse"},
	{"endpoint", "/acme/owner/?page=endpoint&id=flaky", "Median latency"},
	{"disabled", "/acme/owner/?page=endpoint&id=dead", "Disabled: 20 consecutive failures"},
	{"read-only", "/acme/reader/?page=endpoint&id=dead", "token=***"},
	{"edit", "/acme/owner/?page=edit&id=flaky", "Save changes"},
	{"unverified", "/acme/owner/?page=endpoint&id=new", "Verify now"},
	{"edit-oauth", "/acme/owner/?page=edit&id=new", "Token URL"},
	{"types", "/acme/owner/?page=types", "An invoice was issued."},
	{"type", "/acme/owner/?page=type&id=invoice.paid", "lines[].at"},
	{"labelled", "/acme/owner/?page=deliveries&find=shop%3Deu", "Events with that label"},
	{"not-found", "/acme/owner/?page=deliveries&find=none", "No deliveries match"},
	{"trail", "/acme/owner/?page=changes", "Automatically"},
	{"new-pull", "/acme/owner/?page=new&kind=pull", "you need no public URL"},
	{"pull", "/acme/owner/?page=endpoint&id=polled", "Fetched"},
	{"type-hint", "/acme/owner/?page=deliveries&type=invoice&period=hour", "Did you mean invoice*"},
	{"deliveries", "/acme/owner/?page=deliveries", "Older"},
}

// byPath reads the tenant and the role from the path that serveByPath gives.
func byPath(r *http.Request) (portal.Access, error) {
	levels := map[string]portal.Level{"owner": portal.ReadWrite, "reader": portal.ReadOnly}
	return portal.Access{Tenant: r.PathValue("tenant"), Level: levels[r.PathValue("role")]}, nil
}

func serveByPath(t *testing.T, h http.Handler) string {
	mux := http.NewServeMux()
	mux.Handle("/{tenant}/{role}/", h)
	return serve(t, mux)
}

func TestEveryPageIsStyledLabelledAndFitsInLightDarkAndOnAPhone(t *testing.T) {
	b := newBrowser(t)
	h, err := portal.NewHandler(withHistory(t), portal.Config{Name: "Ledgerly", HomeURL: "/", APIURL: "https://api.example", Contracts: []portal.Contract{{Name: "verified"}}, Authorize: byPath})
	require.NoError(t, err)
	base := serveByPath(t, h)

	for _, page := range portalPages {
		b.open(base + page.path)
		b.inspect(page.name, page.text)
	}

	b.do(chromedp.SetValue(chromedp.CSS("[name=endpoint]"), "flaky"), chromedp.SetValue(chromedp.CSS("[name=status]"), "dead"))
	b.follow("Filter")
	b.load(chromedp.Click(chromedp.CSS("tbody a")))
	b.inspect("delivery", "the database is not answering")
	b.follow("Back to the list")
	assert.Equal(t, "dead", eval[string](b, `document.querySelector("[name=status]").value`), "the filters are kept")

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
