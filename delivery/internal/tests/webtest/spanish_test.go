package webtest

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery/portal"
)

var word = regexp.MustCompile(`\pL+`)

func wordsOf(texts map[string]string) []string {
	all := regexp.MustCompile(`\{\w+\}`).ReplaceAllString(strings.Join(slices.Collect(maps.Values(texts)), " "), " ")
	return word.FindAllString(strings.ToLower(all), -1)
}

// wording is all that a person sees or hears on a page, less code and what they typed.
const wording = `{
	document.querySelectorAll("style, code, pre, textarea, datalist").forEach(e => e.remove());
	const spoken = [...document.querySelectorAll("*")].flatMap(e => ["title", "aria-label", "placeholder"].map(a => e.getAttribute(a) ?? ""));
	const texts = document.createTreeWalker(document, NodeFilter.SHOW_TEXT);
	while (texts.nextNode()) spoken.push(texts.currentNode.data);
	spoken.join(" ")
}`

func TestInSpanishEveryWordIsFromTheSpanishTextsOrIsData(t *testing.T) {
	b := newBrowser(t)
	h, err := portal.NewHandler(withHistory(t), portal.Config{
		Name: "Ledgerly", APIURL: "https://api.example", Contracts: []portal.Contract{{Name: "verified"}},
		Authorize: func(r *http.Request) (portal.Access, error) {
			access, err := byPath(r)
			access.Language, access.TimeZone = "es-ES,en;q=0.5", "Europe/Madrid"
			return access, err
		},
	})
	require.NoError(t, err)
	base := serveByPath(t, h)

	// Data is URLs, event types, ids and zones, and what the application or the customer wrote.
	data := []string{`[\w/:.-]+\.[a-z]\S*`, `ep_\w+`, `\bCES?T\b`, `Europe/Madrid`, `Ledgerly`, `The amount\.`, `X-Api-Key`, `invoices\.\*`, `formato verified`, `=none`, `invoice\*`}
	for _, t := range eventTypes {
		data = append(data, regexp.QuoteMeta(t.Description))
	}
	for _, e := range history {
		data = append(data, e.Description)
	}
	isData, spanish := regexp.MustCompile(strings.Join(data, "|")), wordsOf(portal.Texts()["es"])
	check := func(name string) {
		t.Helper()
		b.shoot("spanish-" + name)
		assert.Equal(t, "es", eval[string](b, `document.documentElement.lang`))
		words := word.FindAllString(strings.ToLower(isData.ReplaceAllString(eval[string](b, wording), " ")), -1)
		assert.Greater(t, len(words), 10, name)
		assert.Empty(t, slices.DeleteFunc(words, func(w string) bool { return slices.Contains(spanish, w) }), name)
	}
	for _, page := range portalPages {
		b.open(base + page.path)
		check(page.name)
	}
	for _, endpoint := range []string{"flaky", "dead"} {
		b.open(base + "/acme/owner/?page=deliveries&status=dead&endpoint=" + endpoint)
		b.load(chromedp.Click(chromedp.CSS("tbody a")))
		check("delivery-" + endpoint)
	}
	for input, typed := range map[string]string{
		"url": "http://b.example", "description": strings.Repeat("a", 1200), "patterns": "invoices.*", "filter": "a", "headers": "a",
		"max_in_flight": "20000", "secret": "whsec_YWJj", "client_id": "a", "certificate": "a",
	} {
		b.open(base + "/new/owner/?page=new")
		b.do(chromedp.SetValue(chromedp.CSS("#url"), "https://b.example"), chromedp.SetValue(chromedp.CSS("#"+input), typed))
		require.Equal(t, http.StatusBadRequest, b.follow("Añadir"), input)
		check("refused-" + input)
	}
	for _, action := range []string{"test", "rotate", "recover", "pause", "disable"} {
		b.open(base + "/acme/owner/?page=endpoint&id=flaky")
		b.load(chromedp.Evaluate[chromedp.Void](`document.querySelector("[action*='do=` + action + `'] button").click()`))
		check(action)
	}
	b.open(base + "/acme/owner/?page=endpoint&id=dead")
	b.load(chromedp.Click(chromedp.CSS("[action*='do=test'] button")))
	check("failed-test")
}
