package portal

import (
	"html"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/tests/rig"
	"github.com/outhook/outhook/delivery/internal/ui"
	"github.com/outhook/outhook/signing"
)

func TestEachChangeLeavesOneRecordWithItsActorAlsoOnADoubleClick(t *testing.T) {
	s := newSite(t, Config{TokenKeys: []signing.Secret{newKey}})
	token := "&token=" + issue(t, newKey, Access{Tenant: "acme", Actor: "ana@acme.example", Level: ReadWrite})
	for _, c := range []struct{ page, action, shown string }{
		{"new", "save", "Endpoint added"}, {"edit", "save", "Endpoint changed"}, {"endpoint", "reveal", "Secret shown"}, {"endpoint", "rotate", "Secret rotated"},
		{"endpoint", "pause", "Endpoint paused"}, {"endpoint", "resume", "Endpoint resumed"}, {"endpoint", "disable", "Endpoint disabled"},
		{"endpoint", "enable", "Endpoint enabled"}, {"endpoint", "recover", "Failed deliveries recovered"}, {"delivery", "replay", "Delivery replayed"},
		{"endpoint", "delete", "Endpoint deleted"},
	} {
		s.Run()
		before := len(s.Changes())
		for range 2 {
			// The record is there before the page that shows a secret is asked for.
			rec := s.send("", "POST", s.at(c.page, c.action)+token, url.Values{"once": {"1"}, "url": {"https://b.example"}})
			require.Equal(t, http.StatusSeeOther, rec.Code)
			require.Len(t, s.Changes(), before+1, c.action)
		}
		assert.Equal(t, "ana@acme.example", s.Changes()[0].Actor)
		_, newest, _ := strings.Cut(s.get(ui.Link("changes")), "<li>")
		assert.Regexp(t, `^\s*<div>\s*<p><b>`+c.shown+`</b>`, newest)
	}
}

func TestTheTrailShowsWhatChangedButNoSecretAndNoStaff(t *testing.T) {
	s := newSite(t, Config{Name: "Ledgerly"})
	s.edit(http.StatusOK, "url", "https://moved.example/Xk29fQ7zLp", "headers", "X-Api-Key: h-token-2", "patterns", "a b", "filter", "shop=eu,us")
	staff := s.Acme.As("sam@staff.example")
	_, err := staff.UpdateEndpoint(t.Context(), s.Endpoint.ID, delivery.EndpointUpdate{Contract: new("older"), Metadata: &map[string]string{"risk": "host-only"}})
	require.NoError(t, err)
	require.NoError(t, staff.BlockEndpoint(t.Context(), s.Endpoint.ID, "not your server"))

	page := html.UnescapeString(s.get(ui.Link("changes", "endpoint", s.Endpoint.ID)))
	assert.Regexp(t, `(?s)Endpoint blocked.*not your server.*>Ledgerly<.*Format:\s+changed.*>Ledgerly<.*`+
		`<del><code>https://acme.example.*https://moved.example.*a, b.*shop = eu, us.*Headers:\s+changed.*Olive Owner.*Endpoint added`, page)
	assert.NotRegexp(t, strings.Join(rig.Secrets, "|")+`|sam@|host-only|>older<`, page)
	assert.Contains(t, s.shown(http.StatusOK, s.send(rig.Stranger, "GET", ui.Link("changes", "endpoint", s.Endpoint.ID), nil)), "No changes are on record")
}

func TestRevokingEndsOneTenantsTokensAndNoLaterOnes(t *testing.T) {
	s := newSite(t, Config{TokenKeys: []signing.Secret{newKey}})
	open := func(token string) int { return s.send("", "GET", "?token="+token, nil).Code }
	acme, globex := issue(t, newKey, Access{Tenant: "acme", Level: ReadWrite}), issue(t, newKey, Access{Tenant: "globex", Level: ReadWrite})
	require.Equal(t, http.StatusOK, open(acme))

	require.NoError(t, s.Node(s.D.Store()).Tenant("acme").RevokeTokens(t.Context()))
	assert.Equal(t, []int{http.StatusUnauthorized, http.StatusOK}, []int{open(acme), open(globex)})
	s.shown(http.StatusUnauthorized, s.send("", "POST", s.at("endpoint", "pause")+"&token="+acme, nil))
	assert.False(t, s.Stored().Paused)
	assert.Equal(t, http.StatusOK, open(issue(t, newKey, Access{Tenant: "acme", Level: ReadWrite})))
}

func TestErasingATenantEndsItsTokensAndRevivesNone(t *testing.T) {
	s := newSite(t, Config{TokenKeys: []signing.Secret{newKey}})
	open := func(token string) int { return s.send("", "GET", "?token="+token, nil).Code }
	token := func() string { return issue(t, newKey, Access{Tenant: "acme", Level: ReadWrite}) }
	revoked := token()
	require.NoError(t, s.D.Tenant("acme").RevokeTokens(t.Context()))
	live := token()
	require.Equal(t, http.StatusOK, open(live))

	require.NoError(t, s.D.Tenant("acme").Erase(t.Context()))
	assert.Equal(t, []int{http.StatusUnauthorized, http.StatusUnauthorized, http.StatusOK}, []int{open(revoked), open(live), open(token())})
}
