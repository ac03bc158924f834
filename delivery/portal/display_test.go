package portal

import (
	"context"
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/tests/rig"
	"github.com/outhook/outhook/delivery/internal/ui"
	"github.com/outhook/outhook/signing"
)

func TestAResponseIsShownAsWhatItIs(t *testing.T) {
	s := newSite(t, Config{})
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{http.StatusBadRequest, "\x00\x01\xff\xfe", "Binary data, 4 bytes"},
		{http.StatusBadRequest, "caf\xe9", `caf\xe9`},
		{http.StatusBadRequest, "\x1b[31mfailed\x1b[0m", `\x1b[31mfailed\x1b[0m`},
		{http.StatusBadRequest, strings.Repeat("é", 5000), "only its first 4 KiB are kept"},
		{http.StatusBadRequest, `{"a":"b \u0026 c"}`, `"a": "b & c"`},
		{http.StatusMovedPermanently, "", "Redirects are not followed"},
	} {
		s.Answer(c.status, c.body)
		s.Dead = s.Deliver(delivery.Event{Type: "a"})
		for _, page := range []string{s.get(s.at("delivery", "")), s.post(http.StatusOK, s.at("endpoint", "test"), nil)} {
			assert.Contains(t, html.UnescapeString(page), c.want)
			assert.NotContains(t, page, "\uFFFD")
		}
	}
}

func TestOnlyAResponseThatHadMoreIsCalledCut(t *testing.T) {
	s := newSite(t, Config{})
	for size, cut := range map[int]bool{4096: false, 4097: true} {
		s.Answer(http.StatusBadRequest, strings.Repeat("a", size))
		s.Dead = s.Deliver(delivery.Event{Type: "a"})
		assert.Equal(t, cut, strings.Contains(s.get(s.at("delivery", "")), "cut off here"), size)
	}
}

func TestABodyThatCanNoLongerBeMadeIsNotShownAndARetryThatDiffersIsMarked(t *testing.T) {
	s := newSite(t, Config{})
	deployed, err := delivery.New(s.D.Store(), delivery.Config{
		Contract: delivery.Contract{Envelope: delivery.CloudEvents("", nil)},
		Transport: delivery.TransportFunc(func(context.Context, *delivery.Request) (*delivery.Response, error) {
			return &delivery.Response{Status: http.StatusOK}, nil
		}),
	})
	require.NoError(t, err)
	s.D = deployed
	s.Handler, err = NewHandler(deployed, Config{Authorize: rig.Authorize})
	require.NoError(t, err)

	page := s.get(s.at("delivery", ""))
	assert.Contains(t, page, "The body that was sent cannot be shown")
	assert.NotContains(t, page, "specversion")
	s.shown(http.StatusConflict, s.send(rig.Owner, "GET", s.at("body", ""), nil))

	s.post(http.StatusOK, s.at("delivery", "replay"), nil)
	s.Run()
	page = s.get(s.at("delivery", ""))
	assert.Regexp(t, `(?s)200 OK.*Another body.*500 Internal.*specversion`, page)
	assert.Equal(t, 1, strings.Count(page, "Another body"))
}

func TestALabelWithSeveralValuesIsShownAndFoundByEach(t *testing.T) {
	s := newSite(t, Config{})
	s.Dead = s.Deliver(delivery.Event{Type: "chat", Labels: map[string]string{"channel": "red blue"}})
	assert.Regexp(t, `(<code>channel=(red|blue)</code> ){2}`, s.get(s.at("delivery", "")))
	for _, typed := range []string{"channel=red", "channel=blue"} {
		assert.Contains(t, s.follow(http.StatusOK, ui.Link("deliveries", "find", typed)), s.Dead.EventID)
	}
}

func TestEndpointsThatDifferOnlyInTheirQueriesCanBeToldApart(t *testing.T) {
	s := newSite(t, Config{})
	for _, shop := range []string{"eu", "us"} {
		_, err := s.Acme.CreateEndpoint(t.Context(), delivery.EndpointSpec{ID: shop, URL: "https://b.example/" + strings.Repeat("hook/", 30) + "?shop=" + shop, RateLimit: 1e6})
		require.NoError(t, err)
	}
	for _, page := range []string{"endpoints", "deliveries"} {
		assert.Regexp(t, `(?s)shop=eu<.*shop=us<`, s.get(ui.Link(page)))
		assert.Regexp(t, `(?s)\(eu\)<.*\(us\)<`, s.shown(http.StatusOK, s.send(rig.Reader, "GET", ui.Link(page), nil)))
	}
	assert.Contains(t, s.get(endpointLink("eu")), "<dd>1,000,000</dd>")
}

func TestCountsAddUpAndListsPageBothWays(t *testing.T) {
	s := newSite(t, Config{})
	require.NoError(t, s.Acme.Cancel(t.Context(), s.Enqueue(delivery.Event{Type: "a"}).ID))
	for range 2 * ui.PageSize {
		s.Enqueue(delivery.Event{Type: "a"})
	}
	assert.Contains(t, s.get(s.at("endpoint", "")), "0 succeeded, 1 failed, 50 pending, 1 cancelled")

	follow := func(page, rel string) string {
		return s.get(html.UnescapeString(regexp.MustCompile(`rel="` + rel + `" href="([^"]*)"`).FindStringSubmatch(page)[1]))
	}
	ids := func(page string) []string { return regexp.MustCompile(`>whd_\w+`).FindAllString(page, -1) }
	second := follow(s.get(ui.Link("deliveries")), "next")
	third := follow(second, "next")
	assert.Len(t, ids(third), 2)
	assert.Equal(t, ids(second), ids(follow(third, "prev")))
}

func TestAnEndpointWhoseKeyIsMissingSaysSo(t *testing.T) {
	s := newSite(t, Config{})
	sealing, err := delivery.New(s.D.Store(), delivery.Config{EncryptionKeys: []signing.Secret{signing.NewSecret()}})
	require.NoError(t, err)
	s.Endpoint, err = sealing.Tenant("acme").CreateEndpoint(t.Context(), delivery.EndpointSpec{URL: "https://b.example"})
	require.NoError(t, err)

	assert.Contains(t, s.get(ui.Link("endpoints")), "Unavailable")
	assert.Contains(t, s.get(s.at("endpoint", "")), "cannot be read at the moment")
	for _, action := range []string{"reveal", "rotate", "test"} {
		assert.Contains(t, s.post(http.StatusServiceUnavailable, s.at("endpoint", action), nil), "cannot be read at the moment")
	}
}
