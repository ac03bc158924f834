package console

import (
	"bytes"
	"html"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/tests/rig"
	"github.com/outhook/outhook/delivery/internal/ui"
	"github.com/outhook/outhook/store/memory"
)

// authorize lets the rig's owner write and its reader read.
func authorize(r *http.Request) (Access, error) {
	access, err := rig.Authorize(r)
	return Access{Operator: r.Header.Get("Authorization"), Level: Level(access.Level)}, err
}

var quiet = slog.New(slog.DiscardHandler)

type site struct {
	*rig.Rig
	http.Handler
	log *bytes.Buffer
}

func newSite(t *testing.T) site {
	t.Helper()
	s := site{Rig: rig.New(t, memory.New()), log: new(bytes.Buffer)}
	var err error
	s.Handler, err = NewHandler(s.D, Config{Authorize: authorize, Logger: slog.New(slog.NewTextHandler(s.log, nil))})
	require.NoError(t, err)
	return s
}

func (s site) send(user, method, to string, form url.Values, header ...string) *httptest.ResponseRecorder {
	return rig.Do(s, user, method, "/"+to, form.Encode(), append(header, "Content-Type", "application/x-www-form-urlencoded")...)
}

// shown returns a page's markup without its style, having checked its status.
func (s site) shown(status int, rec *httptest.ResponseRecorder) string {
	s.T.Helper()
	require.Equal(s.T, status, rec.Code, s.log)
	return rec.Body.String()[strings.Index(rec.Body.String(), "</style>")+1:]
}

func (s site) get(to string) string {
	s.T.Helper()
	return s.shown(http.StatusOK, s.send(rig.Owner, "GET", to, nil))
}

// at returns the address of an action on the rig's tenant, endpoint or delivery.
func (s site) at(page, action string) string {
	return ui.Link(page, "tenant", "acme", "id", map[string]string{"endpoint": s.Endpoint.ID, "delivery": s.Dead.ID}[page], "do", action)
}

func (s site) post(status int, page, action string, form url.Values) string {
	s.T.Helper()
	rec := s.send(rig.Owner, "POST", s.at(page, action), form)
	if rec.Code == http.StatusSeeOther {
		rec = s.send(rig.Owner, "GET", rec.Header().Get("Location"), nil)
	}
	return s.shown(status, rec)
}

var references = regexp.MustCompile(`href="(\?[^"]*)"`)

// crawl returns each page that a user can reach from the start and from a search.
func (s site) crawl(user string, searches ...string) map[string]string {
	bodies, todo := map[string]string{}, []string{""}
	for _, text := range searches {
		todo = append(todo, ui.Link("search", "find", text))
	}
	for ; len(todo) > 0; todo = todo[1:] {
		if _, seen := bodies[todo[0]]; !seen {
			bodies[todo[0]] = s.shown(http.StatusOK, s.send(user, "GET", todo[0], nil))
			for _, m := range references.FindAllStringSubmatch(bodies[todo[0]], -1) {
				todo = append(todo, html.UnescapeString(m[1]))
			}
		}
	}
	return bodies
}

func TestEveryPageCanBeReachedAndShowsNoSecret(t *testing.T) {
	s := newSite(t)
	_, err := s.Acme.UpdateEndpoint(t.Context(), s.Endpoint.ID, delivery.EndpointUpdate{
		URL: new("https://acme.example/hooks/Xk29fQ7zLp?key=q-token"), OAuth2: &delivery.OAuth2{TokenURL: "https://id.example/?k=q-token", ClientID: "a", ClientSecret: "hunter2"},
	})
	require.NoError(t, err)
	_, err = s.Acme.CreateEndpoint(t.Context(), delivery.EndpointSpec{ID: "binary", URL: "https://bot:hunter2@b.example"})
	require.NoError(t, err)
	s.Answer(http.StatusBadGateway, "\xff")
	s.Deliver(delivery.Event{Type: "binary", EndpointID: "binary"})

	for _, user := range []string{rig.Owner, rig.Reader} {
		bodies := s.crawl(user, "acme.example", "order=1001")
		count := ui.Link("recover", "period", "1h")
		bodies[count] = s.shown(http.StatusOK, s.send(user, "GET", count, nil))
		assert.Contains(t, bodies[count], "2 dead deliveries")
		for page := range pages {
			assert.Contains(t, strings.Join(slices.Collect(maps.Keys(bodies)), " ")+" ", ui.Link(page))
		}
		for to, body := range bodies {
			assert.NotRegexp(t, strings.Join(rig.Secrets, "|"), body, to)
			if !strings.Contains(to, "page=trail") && !strings.Contains(to, "page=changes") { // staff see the whole trail
				assert.NotContains(t, body, "host-only", to)
			}
			if user == rig.Reader {
				assert.NotContains(t, body, `method="post"`, to)
			}
			s.shown(http.StatusUnauthorized, s.send("", "GET", to, nil))
			s.shown(http.StatusForbidden, s.send(rig.Nobody, "GET", to, nil))
		}
	}
}

func TestCustomersTextStaysText(t *testing.T) {
	const markup = `"'></pre><markup>`
	s := newSite(t)
	for _, tenant := range []string{" " + markup, ""} {
		_, err := s.D.Tenant(tenant).CreateEndpoint(t.Context(), delivery.EndpointSpec{ID: markup, URL: "https://b.example", Description: markup})
		require.NoError(t, err)
		_, err = s.D.Enqueue(t.Context(), delivery.Event{Tenant: tenant, ID: markup, Type: markup, Labels: map[string]string{markup: markup}})
		require.NoError(t, err)
	}
	s.Answer(http.StatusBadGateway, markup)
	s.Run()
	require.NoError(t, s.D.Tenant(" "+markup).As(markup).BlockEndpoint(t.Context(), markup, markup))
	bodies := s.crawl(rig.Owner, markup)
	assert.Contains(t, bodies[tenantLink(" "+markup)], "&lt;markup&gt;")
	assert.Contains(t, bodies[tenantLink("")], "(the empty id)")
	for to, body := range bodies {
		if !strings.Contains(to, "page=body") {
			assert.NotContains(t, body, "<markup", to)
		}
	}
	s.shown(http.StatusNotFound, s.send(rig.Owner, "GET", tenantLink("a\x00"), nil))
}

func TestEveryActionNeedsFullAccessFromOurOwnPage(t *testing.T) {
	s := newSite(t)
	before, trail := s.Stored(), s.Changes()
	for page, byName := range actions {
		for action := range byName {
			to := s.at(page, action)
			s.shown(http.StatusForbidden, s.send(rig.Reader, "POST", to, nil))
			s.shown(http.StatusForbidden, s.send(rig.Owner, "POST", to, nil, "Sec-Fetch-Site", "cross-site"))
			s.get(to)
		}
	}
	assert.Equal(t, before, s.Stored())
	assert.Equal(t, s.Dead, s.Delivery(s.Dead.ID))
	assert.Equal(t, trail, s.Changes())
	assert.Empty(t, s.log.String())
}

func TestEachChangeIsMadeAndLoggedOnce(t *testing.T) {
	s := newSite(t)
	suspended := func() bool {
		is, err := s.Acme.Suspended(t.Context())
		require.NoError(t, err)
		return is
	}
	status := func() delivery.Status { return s.Delivery(s.Dead.ID).Status }
	for _, c := range []struct {
		page, action string
		done         func() bool
	}{
		{"endpoint", "pause", func() bool { return s.Stored().Paused }},
		{"endpoint", "recover", func() bool { return status() == delivery.StatusPending }},
		{"delivery", "cancel", func() bool { return status() == delivery.StatusCancelled }},
		{"delivery", "replay", func() bool { return status() == delivery.StatusPending }},
		{"endpoint", "resume", func() bool { return !s.Stored().Paused }},
		{"endpoint", "block", func() bool { return s.Stored().Blocked }},
		{"endpoint", "unblock", func() bool { return s.Stored().Active }},
		{"tenant", "suspend", suspended},
		{"tenant", "unsuspend", func() bool { return !suspended() }},
	} {
		require.False(t, c.done(), c.action)
		records := len(s.Changes())
		for range 2 {
			assert.Contains(t, s.post(http.StatusOK, c.page, c.action, url.Values{"once": {"1"}, "reason": {"abuse"}}), `role="status"`)
		}
		assert.True(t, c.done(), c.action)
		assert.Equal(t, []any{records + 1, rig.Owner}, []any{len(s.Changes()), s.Changes()[0].Actor}, c.action)
		assert.Equal(t, 1, strings.Count(s.log.String(), "operator=owner action="+c.action+" tenant=acme"), s.log)
	}
	assert.Contains(t, s.post(http.StatusConflict, "delivery", "replay", nil), "Only a finished one")
	assert.Contains(t, s.post(http.StatusBadRequest, "endpoint", "block", url.Values{"reason": {" "}}), "cannot be empty")
}

func TestEnablingFromAnOldPageEndsNoBlock(t *testing.T) {
	s := newSite(t)
	require.NoError(t, s.Acme.DisableEndpoint(t.Context(), s.Endpoint.ID))
	require.NoError(t, s.Acme.BlockEndpoint(t.Context(), s.Endpoint.ID, "abuse"))
	assert.Contains(t, s.post(http.StatusConflict, "endpoint", "enable", nil), "End the block first")
	assert.True(t, s.Stored().Blocked)

	assert.Contains(t, s.post(http.StatusOK, "endpoint", "unblock", nil), "turned off by its owner")
	assert.Contains(t, s.post(http.StatusOK, "endpoint", "enable", nil), "Endpoint enabled")
	changes, err := s.Acme.Changes(t.Context(), delivery.ChangeQuery{Limit: 1})
	require.NoError(t, err)
	assert.Equal(t, []any{delivery.ChangeEnabled, rig.Owner}, []any{changes.Items[0].Kind, changes.Items[0].Actor})
}

func TestABlockReasonThatIsRefusedIsKept(t *testing.T) {
	s, reason := newSite(t), strings.Repeat("long ", 300)
	assert.Regexp(t, `(?s)<details open>.*value="`+reason+`".*too long`, s.post(http.StatusBadRequest, "endpoint", "block", url.Values{"once": {"1"}, "reason": {reason}}))
}

func TestReplayIsOfferedOnlyWhereItWouldWork(t *testing.T) {
	for why, stop := range map[string]func(site) error{
		"disabled or blocked":  func(s site) error { return s.Acme.DisableEndpoint(t.Context(), s.Endpoint.ID) },
		"or blocked":           func(s site) error { return s.Acme.BlockEndpoint(t.Context(), s.Endpoint.ID, "abuse") },
		"tenant is suspended":  func(s site) error { return s.Acme.Suspend(t.Context()) },
		"endpoint was deleted": func(s site) error { return s.Acme.DeleteEndpoint(t.Context(), s.Endpoint.ID) },
		"was deleted": func(s site) error {
			require.NoError(t, s.Acme.DeleteEndpoint(t.Context(), s.Endpoint.ID))
			_, err := s.Acme.CreateEndpoint(t.Context(), delivery.EndpointSpec{ID: s.Endpoint.ID, URL: "https://b.example"})
			return err
		},
	} {
		s := newSite(t)
		assert.Contains(t, s.get(s.at("delivery", "")), "do=replay")
		require.NoError(t, stop(s))
		page := s.get(s.at("delivery", ""))
		assert.NotContains(t, page, "do=replay", why)
		assert.Contains(t, page, why)
	}
}

func TestSearchTakesIDsLabelsAndOrigins(t *testing.T) {
	s := newSite(t)
	endpoint := html.EscapeString(endpointLink(s.Endpoint))
	s.Enqueue(delivery.Event{ID: "café", Type: "keyed", IdempotencyKey: "invoice 7: paid"})
	require.NoError(t, s.D.Tenant("unpaid").Suspend(t.Context()))
	for text, want := range map[string]string{
		" acme\n":                           `href="?page=tenant&amp;tenant=acme"`,
		s.Endpoint.ID:                       endpoint,
		s.Dead.ID:                           "page=delivery&amp;tenant=acme",
		"invoice 7: paid":                   "keyed",
		"caf%C3%A9":                         "keyed",
		"unpaid":                            "tenant=unpaid",
		s.Dead.EventID:                      "invoice.paid",
		"order = 1001":                      "invoice.paid",
		"order=1002":                        "Nothing found",
		"ACME.example":                      endpoint,
		"https://acme.example/other?a=b":    endpoint,
		"acme.example/hooks?a=b":            endpoint,
		"acme.example:443":                  endpoint,
		"example":                           endpoint,
		"order:1001":                        "invoice.paid",
		"order=1001, order=1001":            "invoice.paid",
		"localhost":                         "a receiver’s host or URL",
		"https://acme.example:8443/hooks":   "Nothing found",
		"words that are nobody's id at all": "Nothing found",
	} {
		assert.Contains(t, s.get(ui.Link("search", "find", text)), want, text)
	}
	assert.Contains(t, s.shown(http.StatusBadRequest, s.send(rig.Owner, "GET", ui.Link("search", "find", "order="), nil)), "needs a value")
}

func TestABadConfigIsRefusedByName(t *testing.T) {
	d := rig.New(t, memory.New()).D
	_, err := NewHandler(d, Config{})
	assert.ErrorContains(t, err, "Config.Authorize")
	_, err = NewHandler(d, Config{Authorize: authorize, Color: "red"})
	assert.ErrorContains(t, err, "Config.Color")
}
