package portal

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/tests/rig"
	"github.com/outhook/outhook/delivery/internal/tests/testcert"
	"github.com/outhook/outhook/delivery/internal/ui"
)

// opened returns what the edit form would submit if nothing were typed.
func (s site) opened() url.Values {
	body, form := s.get(s.at("edit", "")), url.Values{}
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

func TestAFilterIsReadAsTypedAndShownAsItIsRead(t *testing.T) {
	s := newSite(t, Config{})
	s.edit(http.StatusOK, "filter", "\r\n project=p1,p2 \r\n\r\nproject = eu-* \r\nname = \"a,b\" c=\r\n")
	want := map[string][]string{"project": {"p1", "p2", "eu-*"}, "name": {"a,b", "c="}}
	assert.Equal(t, want, s.Stored().Filter)

	s.edit(http.StatusOK, "filter", s.opened().Get("filter")+"user=u1")
	want["user"] = []string{"u1"}
	assert.Equal(t, want, s.Stored().Filter)

	assert.Contains(t, s.edit(http.StatusBadRequest, "filter", "a=b\nproject"), "Line 2 has no equals sign")
	assert.Contains(t, s.edit(http.StatusBadRequest, "filter", "project="), "The label “project” needs a value")
	assert.Equal(t, want, s.Stored().Filter)
	s.edit(http.StatusOK, "filter", " ")
	assert.Empty(t, s.Stored().Filter)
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

func TestTwoEditorsKeepEachOthersChangesOrAreTold(t *testing.T) {
	s := newSite(t, Config{})
	first, second := s.opened(), s.opened()
	s.edit(http.StatusOK, "url", "https://moved.example/hooks", "headers", "X-Team: b")

	first.Set("description", "mine")
	s.post(http.StatusOK, s.at("edit", "save"), first)
	e := s.Stored()
	assert.Equal(t, []string{"https://moved.example/hooks", "b", "mine"}, []string{e.URL, e.Headers["X-Team"], e.Description})

	second.Set("url", "https://other.example/hooks")
	assert.Contains(t, s.post(http.StatusConflict, s.at("edit", "save"), second), "Someone else changed this while you were editing, to “https://moved.example/hooks”")
	assert.Equal(t, e, s.Stored())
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

func TestACustomerCannotUndoABlock(t *testing.T) {
	s := newSite(t, Config{})
	require.NoError(t, s.Acme.BlockEndpoint(t.Context(), s.Endpoint.ID, "it is another company's server"))
	body := s.get(s.at("endpoint", ""))
	assert.Regexp(t, `Disabled: it is another company.*Only we can enable it`, body)
	assert.NotRegexp(t, `do=(enable|test)`, body)
	for _, action := range []string{"enable", "test", "verify"} {
		assert.Contains(t, s.post(http.StatusConflict, s.at("endpoint", action), nil), "We have blocked this endpoint")
	}
	assert.False(t, s.Stored().Active)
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

func TestEventsAreFoundByLabelAndDeliveriesByType(t *testing.T) {
	s := newSite(t, Config{})
	other := s.Deliver(delivery.Event{Type: "order.placed", Labels: map[string]string{"order": "1002"}})
	find := func(user, typed string) string {
		return s.shown(http.StatusOK, s.send(user, "GET", s.send(user, "GET", ui.Link("deliveries", "find", typed), nil).Header().Get("Location"), nil))
	}
	found := find(rig.Reader, " order = 1001 ")
	assert.Contains(t, found, "invoice.paid")
	assert.NotContains(t, found, "order.placed")
	assert.Contains(t, find(rig.Stranger, "order=1001"), "No event on this page has that label")
	assert.Contains(t, s.shown(http.StatusBadRequest, s.send(rig.Owner, "GET", ui.Link("deliveries", "find", "order=", "by", "label"), nil)), "needs a value")

	listed := s.get(ui.Link("deliveries", "type", "order.*"))
	assert.Contains(t, listed, other.ID)
	assert.NotContains(t, listed, s.Dead.ID)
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

func TestRecoverGoesByTheTimeOfFailing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, Config{})
		late := s.Enqueue(delivery.Event{Type: "late"})
		time.Sleep(2 * time.Hour)
		s.Answer(http.StatusBadGateway, "")
		s.Run()
		assert.Regexp(t, `(?s)1 failed · Last hour.*2 failed · Last 24 hours`, s.get(s.at("endpoint", "")))
		typed := time.Now().Add(-time.Minute).UTC().Format("2006-01-02 15:04")
		assert.Contains(t, s.get(s.at("endpoint", "")+"&since="+url.QueryEscape(typed)), "1 failed · Since")

		assert.Contains(t, s.post(http.StatusOK, s.at("endpoint", "recover"), url.Values{"period": {"hour"}}), "1 failed delivery is queued")
		assert.Equal(t, delivery.StatusPending, s.Delivery(late.ID).Status)
		assert.Equal(t, delivery.StatusDead, s.Delivery(s.Dead.ID).Status)
	})
}

func TestARepeatActsOnceEvenAfterItsOutcomeIsForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, Config{})
		form := url.Values{"once": {"page-1"}, "url": {"https://b.example"}}
		var secrets []string
		for range 2 {
			s.post(http.StatusOK, s.at("new", "save"), form)
			s.post(http.StatusOK, s.at("endpoint", "rotate"), form)
			secrets = append(secrets, s.Stored().Secret.Reveal())
			time.Sleep(time.Hour)
		}
		assert.Equal(t, secrets[0], secrets[1])
		page, err := s.Acme.Endpoints(t.Context(), delivery.PageQuery{})
		require.NoError(t, err)
		assert.Len(t, page.Items, 2)
	})
}

func TestRefusalsNameNothingOfGo(t *testing.T) {
	s := newSite(t, Config{})
	for _, c := range []struct{ input, value, reason string }{
		{"url", "http://acme.example", "must start with https://"},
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
