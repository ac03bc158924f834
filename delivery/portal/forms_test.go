package portal

import (
	"net/http"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/tests/rig"
	"github.com/outhook/outhook/signing"
)

func TestTwoEditorsKeepEachOthersChangesOrAreTold(t *testing.T) {
	s := newSite(t, Config{})
	first, second, idle := s.opened(), s.opened(), s.opened()
	s.edit(http.StatusOK, "url", "https://moved.example/hooks", "headers", "X-Team: b")

	assert.Contains(t, s.post(http.StatusConflict, s.at("edit", "save"), idle), "This form is out of date")
	first.Set("description", "mine")
	assert.Regexp(t, `(?s)Changes saved.*They keep their newer values`, s.post(http.StatusOK, s.at("edit", "save"), first))
	e := s.Stored()
	assert.Equal(t, []string{"https://moved.example/hooks", "b", "mine"}, []string{e.URL, e.Headers["X-Team"], e.Description})

	second.Set("url", "https://other.example/hooks")
	told := s.post(http.StatusConflict, s.at("edit", "save"), second)
	assert.Contains(t, told, "Someone else changed this while you were editing, to “https://moved.example/hooks”")
	assert.Equal(t, e, s.Stored())

	s.post(http.StatusOK, s.at("edit", "save"), formIn(told))
	e = s.Stored()
	assert.Equal(t, []string{"https://other.example/hooks", "b", "mine"}, []string{e.URL, e.Headers["X-Team"], e.Description})
}

func TestTwoEditorsOfAMaskedValueAreToldToo(t *testing.T) {
	s := newSite(t, Config{})
	s.edit(http.StatusOK, "url", "https://acme.example", "token_url", "https://id.example", "client_id", "shop", "client_secret", "first")
	for input, prefix := range map[string]string{"headers": "X-Api-Key: ", "client_secret": ""} {
		mine := s.opened()
		s.edit(http.StatusOK, input, prefix+"their-secret")
		theirs := s.Stored()
		mine.Set(input, prefix+"my-secret")
		told := s.post(http.StatusConflict, s.at("edit", "save"), mine)
		assert.Contains(t, told, "Someone else changed this")
		assert.NotContains(t, told, "their-secret")
		assert.Equal(t, theirs, s.Stored())
	}
}

func TestAnEditFormThatIsUsedAgainSavesWhatItShowsOnlyAfterSayingItIsOutOfDate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, input := range []string{"url", "description", "patterns", "filter", "headers", "max_in_flight", "rate_limit"} {
			s := newSite(t, Config{})
			s.edit(http.StatusOK, "url", "https://a.example", "headers", "")
			before, form := s.Stored(), s.opened()
			old := form.Get(input)
			form.Set(input, map[string]string{
				"url": "https://b.example", "description": "b", "patterns": "b", "filter": "b=c", "headers": "B: c", "max_in_flight": "2", "rate_limit": "2",
			}[input])
			assert.Contains(t, s.post(http.StatusOK, s.at("edit", "save"), form), "Changes saved")
			time.Sleep(time.Hour)

			form.Set(input, old)
			told := s.post(http.StatusConflict, s.at("edit", "save"), form)
			assert.Contains(t, told, "Nothing was saved. This form is out of date", input)
			assert.NotContains(t, told, "omeone else")
			assert.Contains(t, s.post(http.StatusOK, s.at("edit", "save"), formIn(told)), "Changes saved")
			after := s.Stored()
			assert.Equal(t, formOf(before).lines(input, "event_types"), formOf(after).lines(input, "event_types"), input)
		}
	})
}

func TestAFormThatIsSentAgainActsAgainOrSaysThatItWasUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, tests := newSite(t, Config{}), 0
		s.Receive(func(*delivery.Request) delivery.Response {
			tests++
			return delivery.Response{Status: http.StatusOK}
		})
		form := url.Values{"once": {"page-1"}, "url": {"https://b.example"}}
		for _, c := range []struct{ page, action, news string }{
			{"new", "save", "Endpoint added"}, {"endpoint", "rotate", "Secret rotated"}, {"endpoint", "test", "Test event succeeded"},
		} {
			assert.Contains(t, s.post(http.StatusOK, s.at(c.page, c.action), form), c.news)
			secret := s.Stored().Secret
			for _, wait := range []time.Duration{time.Second, time.Hour} {
				time.Sleep(wait)
				body := s.post(http.StatusOK, s.at(c.page, c.action), form)
				if c.action == "test" && wait == time.Hour {
					assert.Contains(t, body, c.news)
					continue
				}
				assert.Contains(t, body, "This form was already used")
				assert.NotContains(t, body, c.news)
			}
			assert.Equal(t, secret, s.Stored().Secret)
		}
		assert.Equal(t, 2, tests)
		page, err := s.Acme.Endpoints(t.Context(), delivery.PageQuery{})
		require.NoError(t, err)
		assert.Len(t, page.Items, 2)

		time.Sleep(48 * time.Hour)
		secret := s.Stored().Secret
		assert.Contains(t, s.post(http.StatusOK, s.at("endpoint", "rotate"), form), "Secret rotated")
		assert.NotEqual(t, secret, s.Stored().Secret, "a form that is forgotten acts again")
	})
}

func TestAPageThatHasLostWhatWasTypedSaysThatNothingWasSaved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, Config{TokenKeys: []signing.Secret{newKey}})
		form := url.Values{"once": {"1"}, "url": {"http://b.example"}}
		to := s.send(rig.Owner, "POST", s.at("new", "save"), form).Header().Get("Location")
		assert.Contains(t, s.shown(http.StatusBadRequest, s.send(rig.Owner, "GET", to, nil)), "http://b.example")
		reloaded := s.get(to)
		assert.Contains(t, reloaded, "Nothing was saved")
		assert.NotContains(t, reloaded, "unsaved=")

		assert.Contains(t, s.shown(http.StatusForbidden, s.send(rig.Reader, "POST", s.at("new", "save"), form)), "Nothing was saved")

		token := issue(t, newKey, Access{Tenant: "acme", Level: ReadWrite, Language: "es"})
		time.Sleep(2 * time.Hour)
		assert.Regexp(t, `(?s)No se guardó nada.*ha caducado`, s.post(http.StatusUnauthorized, s.at("new", "save")+"&token="+token, form))
	})
}

func TestANumberIsReadAsMeantOrRefusedAsAmbiguous(t *testing.T) {
	s := newSite(t, Config{Limits: delivery.Limits{MaxInFlight: 1000, RateLimit: 1e6}})
	for typed, want := range map[string]float64{
		"1000": 1000, "1 000": 1000, "1\u202f001": 1001, "1.000.000": 1e6, "1,000.125": 1000.125, "1.000,5": 1000.5, "0,125": 0.125, "0.250": 0.25, "1,5": 1.5, "1.1250": 1.125,
	} {
		s.edit(http.StatusOK, "rate_limit", typed)
		assert.InDelta(t, want, s.Stored().RateLimit, 0, typed)
	}
	for _, typed := range []string{"1.000", "1,000"} {
		assert.Contains(t, s.edit(http.StatusBadRequest, "rate_limit", typed), "write 1000 for the whole number")
		s.edit(http.StatusOK, "max_in_flight", typed)
		assert.Equal(t, 1000, s.Stored().MaxInFlight)
	}
}

func TestATestThatSucceedsExplainsTheWarningAboveIt(t *testing.T) {
	s := newSite(t, Config{})
	assert.Regexp(t, `(?s)The last attempt failed.*Test event succeeded.*A test does not count`, s.post(http.StatusOK, s.at("endpoint", "test"), nil))
	s.Deliver(delivery.Event{Type: "a"})
	assert.NotContains(t, s.post(http.StatusOK, s.at("endpoint", "test"), nil), "A test does not")
}
