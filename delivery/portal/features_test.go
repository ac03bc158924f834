package portal

import (
	"encoding/json"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/admin"
	"github.com/outhook/outhook/delivery/internal/tests/rig"
	"github.com/outhook/outhook/delivery/internal/tests/testcert"
	"github.com/outhook/outhook/delivery/internal/ui"
	"github.com/outhook/outhook/delivery/internal/web"
)

// opened returns what the edit form would submit if nothing were typed.
func (s site) opened() url.Values { return formIn(s.get(s.at("edit", ""))) }

// formIn returns what a page's one form holds.
func formIn(body string) url.Values {
	form := url.Values{}
	for _, field := range []string{`<input (?:id="\w+"|type="hidden") name="([\w.]+)" value="([^"]*)"`, `name="(\w+)" value="([^"]*)" checked`, `<textarea id="(\w+)"[^>]*>([^<]*)`} {
		for _, m := range regexp.MustCompile(field).FindAllStringSubmatch(body, -1) {
			form.Add(m[1], html.UnescapeString(m[2]))
		}
	}
	return form
}

// edit opens the edit form, types pairs of inputs and values, and saves it.
func (s site) edit(status int, pairs ...string) string {
	s.T.Helper()
	form := s.opened()
	for i := 0; i < len(pairs); i += 2 {
		form.Set(pairs[i], pairs[i+1])
	}
	return s.post(status, s.at("edit", "save"), form)
}

func TestAFilterIsReadAsMeantOrRefusedAndShownAsItIsRead(t *testing.T) {
	s := newSite(t, Config{})
	for _, typed := range []string{"shop == eu", "shop = 'eu'", `"shop"="eu"`, "shop = “eu”", "shop=eu,"} {
		s.edit(http.StatusOK, "filter", typed)
		assert.Equal(t, map[string][]string{"shop": {"eu"}}, s.Stored().Filter, typed)
		s.edit(http.StatusOK, "filter", " ")
		assert.Empty(t, s.Stored().Filter)
	}

	s.edit(http.StatusOK, "filter", "\r\n project=p1,p2 eu-* \r\n\r\nname = \"a,b\" o'neil 'or' c=\r\n'a=b' = c")
	want := map[string][]string{"project": {"p1", "p2", "eu-*"}, "name": {"a,b", "o'neil", "or", "c="}, "a=b": {"c"}}
	assert.Equal(t, want, s.Stored().Filter)
	s.edit(http.StatusOK, "filter", s.opened().Get("filter")+"user=u1")
	want["user"] = []string{"u1"}
	assert.Equal(t, want, s.Stored().Filter)

	for typed, reason := range map[string]string{
		"a=b\nproject":        "Line 2 has no equals sign",
		"project=":            "The label “project” needs a value",
		"shop=eu\nshop = us":  "Line 2 repeats a label",
		"shop=eu, region=us":  "“region=us” in line 1 is unclear",
		"shop=eu,region = us": "“=” in line 1 is unclear",
		"shop=eu, region= us": "“region=” in line 1 is unclear",
		"shop!=eu":            "“shop!” in line 1 is unclear",
		"shop = eu OR us":     "“OR” in line 1 is unclear",
		"shop = [eu, us]":     "“[eu” in line 1 is unclear",
		"shop = eu|us":        "“eu|us” in line 1 is unclear",
		"shop = 'eu, us":      "in line 1 is unclear",
	} {
		assert.Contains(t, s.edit(http.StatusBadRequest, "filter", typed), reason)
	}
	assert.Equal(t, want, s.Stored().Filter)
}

func TestCredentialsAreKeptBehindTheirMasksAndNeverShown(t *testing.T) {
	s, pair := newSite(t, Config{}), testcert.New(t, "client")
	s.edit(http.StatusOK, "headers", "", "url", "https://acme.example/hooks",
		"token_url", " https://id.example/token?tenant=t-token ", "client_id", "shop", "client_secret", "oauth-s3cret", "scopes", "read  write",
		"certificate", strings.ReplaceAll(pair.Certificate, "\n", "\r\n"), "key", pair.Key)
	saved := s.Stored()
	require.Equal(t, delivery.OAuth2{TokenURL: "https://id.example/token?tenant=t-token", ClientID: "shop", ClientSecret: "oauth-s3cret", Scopes: []string{"read", "write"}}, saved.OAuth2)

	revealed := s.post(http.StatusOK, s.at("endpoint", "reveal"), nil)
	assert.NotRegexp(t, `oauth-s3cret|PRIVATE KEY`, revealed+s.get(s.at("edit", "")))
	assert.Contains(t, revealed, "Expires "+saved.CertificateExpiresAt.Format("2 Jan 2006"))
	assert.NotContains(t, s.shown(http.StatusOK, s.send(rig.Reader, "GET", s.at("endpoint", ""), nil)), "t-token")

	s.edit(http.StatusOK, "scopes", "read", "root_cas", pair.Certificate)
	assert.Equal(t, []string{"oauth-s3cret", pair.Key}, []string{s.Stored().OAuth2.ClientSecret.Reveal(), s.Stored().TLS.Key.Reveal()})

	saved = s.Stored()
	for _, c := range []struct{ input, value, marked, reason string }{
		{"token_url", "https://thief.example/token", "client_secret", "Give the client secret again"},
		{"token_url", "https://10.0.0.1/token", "token_url", "public internet"},
		{"client_secret", " ", "client_secret", "clear its other fields too"},
		{"key", "", "key", "clear the certificate too"},
		{"client_secret", "new ***", "client_secret", "only when it stands alone"},
		{"certificate", testcert.New(t, "other").Certificate, "key", "does not belong to the first certificate"},
		{"root_cas", "not a certificate", "root_cas", "not a whole certificate"},
	} {
		body := s.edit(http.StatusBadRequest, c.input, c.value)
		assert.Regexp(t, `name="`+c.marked+`"[^>]* aria-invalid`, body)
		assert.Contains(t, body, c.reason)
	}
	assert.Equal(t, saved, s.Stored())

	s.edit(http.StatusOK, "token_url", "", "client_id", "", "scopes", "", "certificate", "", "root_cas", "")
	assert.Zero(t, s.Stored().OAuth2)
	assert.Zero(t, s.Stored().TLS)
}

func TestACustomerVerifiesAnEndpointAndSeesItsPublicKeys(t *testing.T) {
	s := newSite(t, Config{Contracts: []Contract{{Name: "older"}, {Name: "verified"}}})
	body := html.UnescapeString(s.edit(http.StatusOK, "contract", "verified"))
	e := s.Stored()
	for _, want := range []string{"Not verified", "Verify now", e.SigningID, e.PublicKeys[0]} {
		assert.Contains(t, body, want)
	}
	s.Dead = s.Deliver(delivery.Event{Type: "waits"})
	assert.Contains(t, s.get(s.at("delivery", "")), "not verified yet, so it waits")

	assert.Regexp(t, `(?s)Verify now.*Verification failed.*did not answer the challenge`, s.post(http.StatusOK, s.at("endpoint", "verify"), nil))
	s.AnswerChallenges(e.Secret)
	body = s.post(http.StatusOK, s.at("endpoint", "verify"), nil)
	assert.Contains(t, body, "Endpoint verified")
	assert.NotContains(t, body, "Verify now")
	s.Run()
	assert.Equal(t, delivery.StatusSucceeded, s.Delivery(s.Dead.ID).Status)
}

func TestATokenServerGetsTheParametersThatWereTyped(t *testing.T) {
	s := newSite(t, Config{})
	s.edit(http.StatusOK, "url", "https://acme.example", "token_url", "https://id.example", "client_id", "shop", "client_secret", "oauth-s3cret",
		"params", "audience = https://api.example/?a=b\r\n\r\nresource: urn:shop\r\n")
	want := map[string]string{"audience": "https://api.example/?a=b", "resource": "urn:shop"}
	assert.Equal(t, want, s.Stored().OAuth2.Params)
	s.edit(http.StatusOK, "scopes", "read")
	assert.Equal(t, want, s.Stored().OAuth2.Params)
	assert.Equal(t, map[string]string{"audience": "***", "resource": "***"}, web.MaskedFor(s.Stored(), false).OAuth2.Params)

	for _, typed := range []string{"audience", "client_id=other", "other=***"} {
		assert.Regexp(t, `name="params"[^>]* aria-invalid`, s.edit(http.StatusBadRequest, "params", typed))
	}
	s.edit(http.StatusOK, "params", "audience=***")
	assert.Equal(t, map[string]string{"audience": want["audience"]}, s.Stored().OAuth2.Params)
}

func TestAClientCertificateNeedsHTTPS(t *testing.T) {
	s, pair := newSite(t, Config{}), testcert.New(t, "client")
	d, err := delivery.New(s.D.Store(), delivery.Config{AllowHTTP: true})
	require.NoError(t, err)
	s.Handler, err = NewHandler(d, Config{Authorize: rig.Authorize})
	require.NoError(t, err)
	assert.Contains(t, s.edit(http.StatusBadRequest, "url", "http://b.example", "certificate", pair.Certificate, "key", pair.Key), "needs a URL that starts with https://")
}

func TestAChangeToASignedFormatShowsTheNewSecret(t *testing.T) {
	s := newSite(t, Config{Contracts: []Contract{{Name: "unsigned"}, {Name: "patient"}}})
	var err error
	s.Endpoint, err = s.Acme.CreateEndpoint(t.Context(), delivery.EndpointSpec{URL: "https://b.example", Contract: "unsigned"})
	require.NoError(t, err)
	require.Empty(t, s.Endpoint.Secret)
	body := html.UnescapeString(s.edit(http.StatusOK, "contract", "patient"))
	require.NotEmpty(t, s.Stored().Secret)
	assert.Contains(t, body, s.Stored().Secret.Reveal())
	assert.NotContains(t, s.edit(http.StatusOK, "description", "a"), "whsec_")
}

func TestACustomerAddsAPullEndpointAndSeesWhatWasFetched(t *testing.T) {
	assert.NotContains(t, newSite(t, Config{}).get(ui.Link("new")), "kind=pull")
	s := newSite(t, Config{APIURL: "https://api.example/hooks/"})
	to := linkIn(t, s.get(ui.Link("new")), "No public URL")
	form := formIn(s.get(to))
	require.False(t, form.Has("url"))
	form.Set("description", "Warehouse")
	added := html.UnescapeString(s.post(http.StatusOK, to+"&do=save", form))
	var err error
	s.Endpoint, err = s.Acme.Endpoint(t.Context(), s.Changes()[0].EndpointID)
	require.NoError(t, err)
	require.True(t, s.Endpoint.Pull)
	assert.Contains(t, added, s.Endpoint.Secret.Reveal())
	assert.NotContains(t, added, "do=test")
	assert.Contains(t, s.post(http.StatusConflict, s.at("endpoint", "test"), nil), "has no URL")

	s.Dead = s.Enqueue(delivery.Event{Type: "a", EndpointID: s.Endpoint.ID})
	assert.Contains(t, s.get(s.at("delivery", "")), "Waiting to be fetched")
	api, err := admin.NewHandler(s.D, admin.Config{Authorize: rig.Authorize})
	require.NoError(t, err)
	var answer struct{ Iterator string }
	for range 2 {
		poll := regexp.MustCompile(`https://api.example/hooks/[^"]*`).FindString(added) + "?iterator=" + answer.Iterator
		rec := rig.Do(http.StripPrefix("/hooks", api), "Bearer "+s.Endpoint.Secret.Reveal(), "GET", poll, "")
		require.NoError(t, json.Unmarshal(rec.Body.Bytes(), &answer))
	}
	assert.Regexp(t, `(?s)<h1>Warehouse.*1 fetched.*`+s.Dead.ID+`.*Fetched.*Last polled</dt><dd><time`, s.get(s.at("endpoint", "")))
	assert.Contains(t, s.get(s.at("delivery", "")), "fetched and acknowledged.")

	_, err = s.Acme.UpdateEndpoint(t.Context(), s.Endpoint.ID, delivery.EndpointUpdate{Headers: &map[string]string{"A": "b"}})
	require.NoError(t, err)
	s.edit(http.StatusOK, "filter", "shop=eu")
	assert.Equal(t, []int{1, 1}, []int{len(s.Stored().Filter), len(s.Stored().Headers)}, "what the form lacks stays")
}

func TestADescriptionKeepsItsLines(t *testing.T) {
	s := newSite(t, Config{})
	s.edit(http.StatusOK, "description", "one\r\ntwo")
	assert.Contains(t, s.get(s.at("edit", "")), `<textarea id="description"`)
	assert.Equal(t, "one\ntwo", s.Stored().Description)
}

func TestACustomerCannotUndoABlock(t *testing.T) {
	s := newSite(t, Config{})
	require.NoError(t, s.Acme.BlockEndpoint(t.Context(), s.Endpoint.ID, "it is another company's server"))
	body := s.get(s.at("endpoint", ""))
	assert.Regexp(t, `Disabled: it is another company.*Only we can enable it`, body)
	assert.NotRegexp(t, `do=(enable|test)`, body)
	for _, action := range []string{"enable", "test", "verify"} {
		assert.Contains(t, s.post(http.StatusConflict, s.at("endpoint", action), nil), "We have blocked this endpoint")
	}
	assert.True(t, s.Stored().Blocked)
	assert.Contains(t, s.post(http.StatusConflict, s.at("new", "save"), url.Values{"url": {s.Endpoint.URL}}), "or its URL")
}

func TestRotationWarnsWhereTheOldSecretStopsAtOnce(t *testing.T) {
	s := newSite(t, Config{Contracts: []Contract{{Name: "older"}}})
	assert.Contains(t, s.get(s.at("endpoint", "")), "also signs requests for 24 hours")
	body := s.edit(http.StatusOK, "contract", "older")
	assert.Contains(t, body, "stops working at once")
	assert.NotContains(t, body, "24 hours, which")
}

func TestTheCatalogueGivesPagesChoicesAndTests(t *testing.T) {
	s := newSite(t, Config{}, rig.InvoicePaid)
	for _, page := range []string{"types", "new"} {
		assert.Contains(t, s.get(ui.Link(page)), "An invoice was paid.<")
	}
	assert.Regexp(t, `(?s)It is sent once.*cents</code>.*integer</code></td>.*The amount.*null \| array</code> · optional.*lines\[\]\.at.*string \(date-time\).*lines\[\]\.extra.*4200`, s.get(s.at("type", "")))
	s.shown(http.StatusNotFound, s.send(rig.Owner, "GET", ui.Link("type", "id", "Invoice.Paid"), nil))

	var sent []string
	s.Receive(func(req *delivery.Request) delivery.Response {
		sent = append(sent, string(req.Body))
		return delivery.Response{Status: http.StatusOK}
	})
	assert.Contains(t, s.post(http.StatusOK, s.at("type", "test"), url.Values{"endpoint": {s.Endpoint.ID}}), "Test event succeeded")
	s.post(http.StatusOK, s.at("endpoint", "test"), url.Values{"type": {"invoice.paid"}})
	require.Len(t, sent, 2)
	for _, body := range sent {
		assert.Regexp(t, `"type":"invoice.paid".*"data":\{"cents":4200\}`, body)
	}
	assert.Contains(t, s.edit(http.StatusBadRequest, "patterns", "invoices.*"), "No event type matches “invoices.*”; the nearest is “invoice.paid”")
}

func TestADeliveryShowsItsLabelsItsReplaysAndTheBodyThatWasSent(t *testing.T) {
	s := newSite(t, Config{})
	var sent string
	s.Receive(func(req *delivery.Request) delivery.Response {
		sent = string(req.Body)
		return delivery.Response{Status: http.StatusOK}
	})
	s.post(http.StatusOK, s.at("delivery", "replay"), nil)
	assert.Regexp(t, `Replayed<span class="sub">1 attempt`, s.get(ui.Link("deliveries")))
	s.Run()
	assert.Regexp(t, `(?s)id="sent".*timestamp.*<dt>Replays</dt><dd>1, .*order=1001`, s.get(s.at("delivery", "")))
	assert.Equal(t, sent, s.send(rig.Reader, "GET", s.at("body", ""), nil).Body.String())
}

func TestRefusalsNameNothingOfGo(t *testing.T) {
	s := newSite(t, Config{})
	for _, c := range []struct{ input, value, reason string }{
		{"url", "http://acme.example", "must start with https://"},
		{"url", "ftp://x", "cannot be sent to that kind of URL"},
		{"url", "https://192.168.1.1", "public internet"},
		{"url", "https://u2:***@acme.example/hooks", "type them out"},
		{"headers", "X-Api-Key: Bearer ***", "only when it stands alone"},
		{"description", strings.Repeat("a", 1200), "too long: the limit is 1,024 bytes"},
		{"max_in_flight", "20,000", "The limit is 16."},
	} {
		body := s.edit(http.StatusBadRequest, c.input, c.value)
		assert.Contains(t, body, c.reason)
		assert.NotRegexp(t, `Allow[A-Z]|Config\.|MaxInFlight`, body)
	}
	assert.Contains(t, s.shown(http.StatusBadRequest, s.send(rig.Owner, "GET", ui.Link("deliveries", "after", "x"), nil)), "start again from the first page")
	assert.Contains(t, s.post(http.StatusBadRequest, s.at("new", "save"), url.Values{"url": {"https://b.example"}, "secret": {"whsec_YWJj"}}), "at least 24 bytes")
}
