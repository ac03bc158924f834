package portal

import (
	"fmt"
	"html"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/tests/rig"
	"github.com/outhook/outhook/delivery/internal/ui"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store/memory"
)

type site struct {
	*rig.Rig
	http.Handler
}

func newSite(t *testing.T, cfg Config, catalogue ...delivery.EventType) site {
	t.Helper()
	r := rig.New(t, memory.New(), catalogue...)
	cfg.Authorize = rig.Authorize
	h, err := NewHandler(r.D, cfg)
	require.NoError(t, err)
	return site{r, h}
}

// at returns the address of a page or an action, with the rig's id of the right kind.
func (s site) at(page, action string) string {
	ids := map[string]string{"endpoint": s.Endpoint.ID, "edit": s.Endpoint.ID, "delivery": s.Dead.ID, "response": s.Dead.ID, "payload": s.Dead.EventID, "body": s.Dead.ID, "type": s.Dead.EventType}
	if page == "response" {
		attempts, err := s.Acme.Attempts(s.T.Context(), delivery.AttemptQuery{DeliveryID: s.Dead.ID})
		require.NoError(s.T, err)
		return ui.Link(page, "id", ids[page], "attempt", ui.AttemptKey(attempts.Items[0]))
	}
	return ui.Link(page, "id", ids[page], "do", action)
}

func (s site) send(user, method, to string, form url.Values, header ...string) *httptest.ResponseRecorder {
	return rig.Do(s, user, method, "/"+to, form.Encode(), append(header, "Content-Type", "application/x-www-form-urlencoded")...)
}

// shown returns a page's markup without its style, having checked its status.
func (s site) shown(status int, rec *httptest.ResponseRecorder) string {
	s.T.Helper()
	_, body, _ := strings.Cut(rec.Body.String(), "</style>")
	require.Equal(s.T, status, rec.Code, body)
	return body
}

func (s site) get(to string) string {
	s.T.Helper()
	return s.shown(http.StatusOK, s.send(rig.Owner, "GET", to, nil))
}

// post has the owner submit a form, and follows any redirect.
func (s site) post(status int, to string, form url.Values) string {
	s.T.Helper()
	rec := s.send(rig.Owner, "POST", to, form)
	if rec.Code == http.StatusSeeOther {
		rec = s.send(rig.Owner, "GET", rec.Header().Get("Location"), nil)
	}
	return s.shown(status, rec)
}

func TestEveryPageShowsOnlyWhatItsReaderMaySee(t *testing.T) {
	s := newSite(t, Config{}, rig.InvoicePaid)
	for page := range pages {
		to := s.at(page, "")
		assert.NotContains(t, s.shown(http.StatusUnauthorized, s.send("", "GET", to, nil)), "logins", "Authorize's error")
		s.shown(http.StatusForbidden, s.send(rig.Nobody, "GET", to, nil))

		if rec := s.send(rig.Stranger, "GET", to, nil); strings.Contains(to, "id=") && page != "type" {
			s.shown(http.StatusNotFound, rec)
		} else {
			assert.NotRegexp(t, `acme|whd_|order/7`, s.shown(http.StatusOK, rec), page)
		}

		if rec := s.send(rig.Reader, "GET", to, nil); page == "new" || page == "edit" {
			s.shown(http.StatusForbidden, rec)
		} else {
			assert.NotRegexp(t, strings.Join(rig.Secrets, "|")+`|method="post"|page=(new|edit)`, s.shown(http.StatusOK, rec), page)
		}

		rec := s.send(rig.Owner, "GET", to, nil)
		assert.NotRegexp(t, `whsec_|hunter2|h-token|host-only`, s.shown(http.StatusOK, rec), page)
		assert.Regexp(t, `^default-src 'none'; style-src 'sha256-[^ ]+'; img-src 'self'; form-action 'self';`, rec.Header().Get("Content-Security-Policy"))
		assert.Equal(t, "no-store", rec.Header().Get("Cache-Control"))
	}
	for _, filter := range [][]string{{"find", s.Dead.ID}, {"find", s.Dead.EventID}, {"endpoint", s.Endpoint.ID}} {
		s.shown(http.StatusNotFound, s.send(rig.Stranger, "GET", ui.Link("deliveries", filter...), nil))
	}
}

func TestEveryActionNeedsItsOwnTenantFullAccessAndAPost(t *testing.T) {
	for page, byName := range actions {
		for action := range byName {
			t.Run(page+" "+action, func(t *testing.T) {
				s := newSite(t, Config{}, rig.InvoicePaid)
				form := url.Values{"url": {"https://other.example"}, "endpoint": {s.Endpoint.ID}}
				to, before := s.at(page, action), s.Stored()
				s.shown(http.StatusUnauthorized, s.send("", "POST", to, form))
				s.shown(http.StatusForbidden, s.send(rig.Nobody, "POST", to, form))
				s.shown(http.StatusForbidden, s.send(rig.Reader, "POST", to, form))
				s.shown(http.StatusForbidden, s.send(rig.Owner, "POST", to, form, "Sec-Fetch-Site", "cross-site"))
				s.shown(http.StatusMethodNotAllowed, s.send(rig.Owner, "PUT", to, form))
				s.shown(http.StatusRequestEntityTooLarge, s.send(rig.Owner, "POST", to, url.Values{"url": {strings.Repeat("a", 1<<20)}}))
				if page != "new" {
					s.shown(http.StatusNotFound, s.send(rig.Stranger, "POST", to, form))
				}
				assert.NotRegexp(t, `whsec_|Test event`, s.get(to))
				assert.Equal(t, before, s.Stored())
				assert.Len(t, s.Changes(), 1, "its creation")
				assert.Equal(t, s.Dead, s.Delivery(s.Dead.ID))
				assert.NotContains(t, s.get(ui.Link("endpoints")), "other.example")

				s.post(http.StatusOK, to, form)
			})
		}
	}
}

var references = regexp.MustCompile(`(?:href|action|src)="([^"]*)"`)

func TestEveryLinkIsAQueryThatLeadsSomewhere(t *testing.T) {
	s := newSite(t, Config{}, rig.InvoicePaid, delivery.EventType{Name: "binary"}, delivery.EventType{Name: "filler"})
	s.Answer(http.StatusOK, "\xff")
	s.Deliver(delivery.Event{Type: "binary"})
	for range ui.PageSize {
		s.Enqueue(delivery.Event{Type: "filler"})
	}
	stripped := http.StripPrefix("/a/b/", s)
	seen, todo := map[string]bool{}, []string{""}
	for ; len(todo) > 0; todo = todo[1:] {
		rec := rig.Do(stripped, rig.Owner, "GET", "/a/b/"+todo[0], "")
		for _, m := range references.FindAllStringSubmatch(s.shown(http.StatusOK, rec), -1) {
			if to := html.UnescapeString(m[1]); !strings.HasPrefix(to, "#") && !seen[to] {
				require.True(t, strings.HasPrefix(to, "?page="), to)
				seen[to], todo = true, append(todo, to)
			}
		}
	}
	all := strings.Join(slices.Collect(maps.Keys(seen)), "\n")
	for page := range pages {
		assert.Contains(t, all, ui.Link(page))
	}
	assert.Contains(t, all, "&after=")
	s.shown(http.StatusNotFound, s.send(rig.Owner, "GET", ui.Link("layout"), nil))
	s.post(http.StatusNotFound, s.at("endpoint", "erase"), nil)
}

func TestMarkupStaysTextOnEveryPage(t *testing.T) {
	const markup = `"'></textarea></pre><markup>`
	quoted := []byte(strconv.Quote(markup))
	s := newSite(t, Config{Name: markup, HomeURL: "javascript:" + markup, EventTypes: []EventType{{markup, markup}}}, rig.InvoicePaid, delivery.EventType{
		Name: markup, Description: markup, Example: quoted, Schema: fmt.Appendf(nil, `{"properties":{%s:{"type":%[1]s,"description":%[1]s}}}`, quoted),
	})
	var err error
	s.Endpoint, err = s.Acme.CreateEndpoint(t.Context(), delivery.EndpointSpec{
		ID: markup, URL: "https://b.example/?" + markup, Description: markup, EventTypes: []string{markup}, Headers: map[string]string{"X": markup},
		Filter: map[string][]string{markup: {markup}},
	})
	require.NoError(t, err)
	s.Answer(http.StatusBadGateway, markup)
	s.Dead = s.Deliver(delivery.Event{ID: markup, Type: markup, Labels: map[string]string{markup: markup}, Body: []byte(markup), ContentType: "text/html", EndpointID: markup})

	shown := []string{
		s.post(http.StatusOK, s.at("endpoint", "test"), nil),
		s.post(http.StatusOK, s.at("endpoint", "reveal"), nil),
		s.post(http.StatusBadRequest, s.at("new", "save"), url.Values{"url": {markup}, "headers": {markup}, "patterns": {markup}}),
		s.get(ui.Link("deliveries", "find", markup+"="+markup, "by", "label")),
		s.get(ui.Link("deliveries", "find", markup, "done", markup, "count", markup)),
	}
	for page := range pages {
		if page != "payload" && page != "body" && page != "response" {
			shown = append(shown, s.get(s.at(page, "")))
		}
	}
	for _, body := range shown {
		assert.Contains(t, body, "&lt;markup&gt;")
		assert.NotRegexp(t, `<markup|javascript:`, body)
	}
}

func TestTheBrandsColourGetsLegibleText(t *testing.T) {
	for want, color := range map[string]string{
		"--brand:#ffd400;--on-brand:#000": " #FFD400\n",
		"--brand:#0066cc;--on-brand:#fff": "06c",
	} {
		assert.Contains(t, newSite(t, Config{Color: color}).send(rig.Owner, "GET", "", nil).Body.String(), want)
	}
}

func TestABadConfigIsRefusedByName(t *testing.T) {
	d := rig.New(t, memory.New()).D
	for want, cfg := range map[string]Config{
		"Authorize":    {},
		"Contracts":    {Authorize: rig.Authorize, Contracts: []Contract{{Name: "v9"}}},
		"has no name":  {Authorize: rig.Authorize, Contracts: []Contract{{Name: " "}}},
		"TokenKeys":    {TokenKeys: []signing.Secret{"short"}},
		"FrameOrigins": {Authorize: rig.Authorize, FrameOrigins: []string{"https://*.example.com"}},
		"underscore":   {Authorize: rig.Authorize, FrameOrigins: []string{"https://my_app.example.com"}},
		"IPv6":         {Authorize: rig.Authorize, FrameOrigins: []string{"http://[::1]:3000"}},
		"Descriptions": {Authorize: rig.Authorize, Descriptions: map[string]map[string]string{"fr": {"a": "b"}}},
		"APIURL":       {Authorize: rig.Authorize, APIURL: "/api"},
		"Color":        {Authorize: rig.Authorize, Color: "red;}"},
		"EventTypes":   {Authorize: rig.Authorize, EventTypes: []EventType{{Name: "invoice paid"}}},
	} {
		_, err := NewHandler(d, cfg)
		assert.ErrorContains(t, err, want)
	}
}
