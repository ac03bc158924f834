package portal

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/tests/rig"
	"github.com/outhook/outhook/delivery/internal/ui"
)

func TestAFormIsReadAsPeopleTypeIt(t *testing.T) {
	s := newSite(t, Config{Contract: "older"})
	body := s.post(http.StatusOK, s.at("new", "save"), url.Values{
		"url": {" https://b.example/in "}, "event_types": {"a"}, "patterns": {" b.*, c  d,"}, "secret": {" my own text, long enough "},
		"headers": {"\r\nx-one:  a:b \r\n\r\nX-Two: 2\r\n"}, "max_in_flight": {" 3"}, "rate_limit": {"0.5 "},
		"id": {"mine"}, "contract": {""},
	})
	assert.Contains(t, body, "whsec_bXkgb3duIHRleHQsIGxvbmcgZW5vdWdo")

	page, err := s.Acme.Endpoints(t.Context(), delivery.PageQuery{})
	require.NoError(t, err)
	e := page.Items[0]
	assert.Regexp(t, "^ep_", e.ID)
	assert.Equal(t, delivery.Endpoint{
		Tenant: "acme", ID: e.ID, CreatedAt: e.CreatedAt, Active: true, Contract: "older",
		URL: "https://b.example/in", EventTypes: []string{"a", "b.*", "c", "d"}, Secret: "my own text, long enough",
		Headers: map[string]string{"X-One": "a:b", "X-Two": "2"}, MaxInFlight: 3, RateLimit: 0.5, SigningID: e.SigningID,
	}, e)
}

func TestARefusedFormMarksItsFieldAndKeepsWhatWasTyped(t *testing.T) {
	s := newSite(t, Config{Limits: delivery.Limits{MaxEndpoints: 1, RateLimit: 5}, EventTypes: []EventType{{Name: "a"}}})
	for _, c := range []struct{ field, value, reason string }{
		{"url", "b.example", "must start with a scheme"},
		{"headers", "A: b\nc", "Line 2 has no colon"},
		{"headers", "A: b\nA: c", "Line 2 repeats"},
		{"secret", "plain", "whsec_"},
		{"max_in_flight", "many", "whole number"},
		{"rate_limit", "6", "The limit is 5"},
		{"rate_limit", "NaN", "Must be 0 for none"},
	} {
		form := url.Values{"url": {"https://b.example"}, "description": {"typed with care"}, "event_types": {"a"}}
		form.Set(c.field, c.value)
		body := s.post(http.StatusBadRequest, s.at("new", "save"), form)
		assert.Regexp(t, `name="`+c.field+`"[^>]* aria-invalid`, body)
		for _, want := range []string{c.reason, c.value, "typed with care", `value="a" checked`} {
			assert.Contains(t, body, want)
		}
	}
	assert.Contains(t, s.post(http.StatusConflict, s.at("new", "save"), url.Values{"url": {"https://b.example"}}), "the limit is 1")
}

func TestSavingTheEditFormUntouchedChangesNothing(t *testing.T) {
	s := newSite(t, Config{EventTypes: []EventType{{Name: "offered"}, {Name: "unwanted"}}})
	before, err := s.Acme.UpdateEndpoint(t.Context(), s.Endpoint.ID, delivery.EndpointUpdate{
		EventTypes: &[]string{"offered", "with,comma"}, MaxInFlight: new(40), RateLimit: new(0.001), Description: new("a & b"),
	})
	require.NoError(t, err)
	assert.Contains(t, s.edit(http.StatusOK), "Changes saved.")
	assert.Equal(t, before, s.Stored())
}

func TestADisabledEndpointSaysWhyBesideTheButtonThatEnablesIt(t *testing.T) {
	s := newSite(t, Config{})
	assert.Regexp(t, `Disabled: turned off by its owner.*\n.*Enable endpoint`, s.post(http.StatusOK, s.at("endpoint", "disable"), nil))
	assert.Contains(t, s.post(http.StatusConflict, s.at("delivery", "replay"), nil), "Nothing can be sent")
	s.post(http.StatusOK, s.at("endpoint", "enable"), nil)
	assert.True(t, s.Stored().Active)
	assert.Contains(t, s.post(http.StatusOK, s.at("endpoint", "pause"), nil), "Events wait in the queue")
	s.post(http.StatusOK, s.at("endpoint", "resume"), nil)
	assert.False(t, s.Stored().Paused)

	require.NoError(t, s.Acme.Suspend(t.Context()))
	assert.Contains(t, s.get(ui.Link("endpoints")), "suspended for this account")
}

func TestRotationShowsTheNewSecret(t *testing.T) {
	s := newSite(t, Config{})
	body := html.UnescapeString(s.post(http.StatusOK, s.at("endpoint", "rotate"), nil))
	assert.Contains(t, body, s.Stored().Secret.Reveal())
	assert.NotContains(t, body, s.Endpoint.Secret.Reveal())
	assert.Contains(t, body, "The previous secret stops signing")
	s.post(http.StatusOK, s.at("endpoint", "rotate"), url.Values{"at_once": {"on"}})
	assert.Zero(t, s.Stored().OldSecretsUntil)
}

func TestFiltersAndRecoverKeepToTheirPeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, Config{})
		time.Sleep(2 * time.Hour)
		fresh := s.Deliver(delivery.Event{Type: "fresh"})
		listed := func(filter ...string) []string {
			return slices.Compact(regexp.MustCompile(`whd_\w+`).FindAllString(s.get(ui.Link("deliveries", filter...)), -1))
		}
		assert.Equal(t, []string{fresh.ID, s.Dead.ID}, listed("endpoint", s.Endpoint.ID))
		assert.Equal(t, []string{fresh.ID}, listed("period", "hour"))
		assert.Equal(t, []string{s.Dead.ID}, listed("status", "dead"))
		assert.Equal(t, []string{s.Dead.ID}, listed("find", " "+s.Dead.EventID+" "))
		assert.Equal(t, s.at("delivery", ""), s.send(rig.Reader, "GET", ui.Link("deliveries", "find", s.Dead.ID+"\n"), nil).Header().Get("Location"))

		recovery := s.at("endpoint", "recover")
		s.post(http.StatusBadRequest, recovery, url.Values{"period": {"age"}})
		assert.Contains(t, s.post(http.StatusOK, recovery, url.Values{"period": {"hour"}}), "no failed deliveries")
		assert.Contains(t, s.post(http.StatusOK, recovery, url.Values{"period": {"day"}}), "1 failed delivery is queued")
	})
}

func TestThePageAfterAReplayStopsReloading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, Config{})
		to := s.send(rig.Owner, "POST", s.at("delivery", "replay"), nil).Header().Get("Location")
		assert.Equal(t, "1", s.send(rig.Owner, "GET", to, nil).Header().Get("Refresh"))
		time.Sleep(time.Minute)
		assert.Empty(t, s.send(rig.Owner, "GET", to, nil).Header().Get("Refresh"))
	})
}

func TestADeliveryOutlivesItsEndpoint(t *testing.T) {
	s := newSite(t, Config{})
	assert.Contains(t, s.post(http.StatusOK, s.at("endpoint", "delete"), nil), "No endpoints yet")
	body := s.get(s.at("delivery", ""))
	assert.Contains(t, body, "(deleted)")
	assert.NotContains(t, body, "Replay")
}

func TestALargePayloadIsCutAndDownloadsWhole(t *testing.T) {
	s := newSite(t, Config{})
	payload := `"` + strings.Repeat("é", 1<<20) + `"`
	s.Dead = s.Enqueue(delivery.Event{Type: "big", Data: []byte(payload)})
	body := s.get(s.at("delivery", ""))
	assert.Contains(t, body, "2,097,154 bytes, of which only the start is shown")
	assert.Less(t, len(body), 2*ui.MaxShownBody)

	rec := s.send(rig.Reader, "GET", s.at("payload", ""), nil)
	assert.Equal(t, "application/octet-stream", rec.Header().Get("Content-Type"))
	assert.True(t, rec.Body.String() == payload)
}

func FuzzAFormIsSavedOrRefusedInWords(f *testing.F) {
	f.Add("https://b.example", "A: b", "project = \"a,b\" c", "1,000", "0,5")
	f.Add("https://***@b", "A\x00", "=\"\\", "-1", "1e400")
	f.Fuzz(func(t *testing.T, address, headers, filter, maxInFlight, rate string) {
		s := newSite(t, Config{})
		rec := s.send(rig.Owner, "POST", s.at("edit", "save"), url.Values{
			"url": {address}, "headers": {headers}, "filter": {filter}, "max_in_flight": {maxInFlight}, "rate_limit": {rate},
		})
		assert.Contains(t, []int{http.StatusSeeOther, http.StatusBadRequest}, rec.Code)
	})
}
