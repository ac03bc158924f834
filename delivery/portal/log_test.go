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
	"github.com/outhook/outhook/delivery/internal/ui"
)

// follow returns the page that a link leads to, through any redirect.
func (s site) follow(status int, to string) string {
	s.T.Helper()
	rec := s.send(rig.Owner, "GET", to, nil)
	if rec.Code == http.StatusSeeOther {
		rec = s.send(rig.Owner, "GET", rec.Header().Get("Location"), nil)
	}
	return s.shown(status, rec)
}

// linkIn returns the target of the link whose text starts with label.
func linkIn(t *testing.T, body, label string) string {
	t.Helper()
	m := regexp.MustCompile(`href="([^"]*)">` + label).FindStringSubmatch(body)
	require.NotNil(t, m, body)
	return html.UnescapeString(m[1])
}

func TestASearchFindsWhatWasMeantOrHasAHintBesideItsBox(t *testing.T) {
	s := newSite(t, Config{})
	s.Deliver(delivery.Event{Type: "order.placed", Labels: map[string]string{"order": "1002", "shop": "eu"}})
	for typed, want := range map[string]string{
		" order = 1001 ": "invoice.paid", "order:1001": "invoice.paid", "order=1002, shop=eu": "order.placed",
	} {
		found := s.follow(http.StatusOK, ui.Link("deliveries", "find", typed))
		assert.Contains(t, found, want, typed)
		assert.Equal(t, 1, strings.Count(found, `class="whole"`), typed)
	}
	for _, typed := range []string{"ACME.example", "acme.example/hooks/", "https://acme.example/hooks/Xk29fQ7zLp?key=q-token", s.Endpoint.ID} {
		assert.Regexp(t, `(?s) selected>[^<]*acme.example.*`+s.Dead.ID, s.follow(http.StatusOK, ui.Link("deliveries", "find", typed)), typed)
	}
	const beside = `(?s)name="find"[^>]* aria-invalid.*id="fault">[^<]*`
	for typed, hint := range map[string]string{"1001": "as in order=1001", "42": "as in order=42", "localhost": "no endpoint that address", "b.example/in?a=b": "no endpoint that address"} {
		assert.Regexp(t, beside+hint, s.follow(http.StatusNotFound, ui.Link("deliveries", "find", typed)))
	}
	assert.Regexp(t, beside+"needs a value", s.follow(http.StatusBadRequest, ui.Link("deliveries", "find", "order=")))
	assert.Contains(t, s.shown(http.StatusOK, s.send(rig.Stranger, "GET", ui.Link("deliveries", "find", "order=1001", "by", "label"), nil)), "No event on this page has that label")
}

func TestFilteringKeepsTheSearch(t *testing.T) {
	s := newSite(t, Config{})
	_, filters, _ := strings.Cut(s.get(ui.Link("deliveries", "find", s.Dead.EventID)), `class="filters"`)
	assert.Equal(t, s.Dead.EventID, formIn(filters).Get("find"))
	narrowed := s.get(ui.Link("deliveries", "find", s.Dead.EventID, "status", "succeeded"))
	assert.Contains(t, narrowed, "Try another status")
	assert.NotContains(t, narrowed, "no endpoint was listening")
}

func TestATypeThatMatchesNothingLeadsToTheOneThatWasMeant(t *testing.T) {
	s := newSite(t, Config{})
	other := s.Deliver(delivery.Event{Type: "order.placed"})
	listed := s.get(ui.Link("deliveries", "type", "order.*"))
	assert.Contains(t, listed, other.ID)
	assert.NotContains(t, listed, s.Dead.ID)

	for _, typed := range []string{"invoice paid", "invoice", "Invoice.Paid", "INVOICE_PAID", "paid"} {
		listed = s.get(linkIn(t, s.get(ui.Link("deliveries", "type", typed)), "A type must match exactly"))
		assert.Contains(t, listed, s.Dead.ID, typed)
		assert.NotContains(t, listed, other.ID, typed)
	}
	assert.Contains(t, s.get(ui.Link("deliveries", "type", "no such \xff thing")), "with its capitals and punctuation")
	assert.NotContains(t, s.get(ui.Link("deliveries", "type", "order.placed", "status", "dead")), "type-hint")
}

func TestAFilterThatStopsShortSaysHowFarItLookedAndGoesOn(t *testing.T) {
	s := newSite(t, Config{})
	s.EnqueueMany(10_001, "common")
	first := s.get(ui.Link("deliveries", "type", s.Dead.EventType))
	assert.Regexp(t, `(?s)None found so far.*The search went back as far as the deliveries of \d`, first)
	assert.NotRegexp(t, `No deliveries match|type-hint`, first)
	assert.Contains(t, s.get(linkIn(t, first, "Look further back")), s.Dead.ID)
}

func TestRecoverItsCountAndItsListGoByTheSameTimeOfFailing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, chosen := range []string{"period=hour", "period=day&since=", "period=since&since="} {
			s := newSite(t, Config{})
			late := s.Enqueue(delivery.Event{Type: "late"})
			time.Sleep(2 * time.Hour)
			s.Answer(http.StatusBadGateway, "")
			s.Run()
			assert.Regexp(t, `(?s)1 failed · Last hour.*2 failed · Last 24 hours`, s.get(s.at("endpoint", "")))
			if strings.HasSuffix(chosen, "=") {
				chosen += time.Now().Add(-time.Minute).UTC().Format("2006-01-02T15:04")
				counted := s.get(s.at("endpoint", "") + "&" + chosen)
				assert.Contains(t, counted, "1 failed · Since")
				assert.NotContains(t, counted, "Last 24 hours")
			}
			for _, status := range []string{"dead", ""} {
				listed := s.get(ui.Link("deliveries", "status", status) + "&" + chosen)
				assert.Contains(t, listed, late.ID)
				assert.NotContains(t, listed, s.Dead.ID)
			}

			form, err := url.ParseQuery(chosen)
			require.NoError(t, err)
			assert.Contains(t, s.post(http.StatusOK, s.at("endpoint", "recover"), form), "1 failed delivery is queued")
			assert.Equal(t, delivery.StatusPending, s.Delivery(late.ID).Status)
			assert.Equal(t, delivery.StatusDead, s.Delivery(s.Dead.ID).Status)
		}
	})
}

func TestAReplaysPageGoesOnReloadingAfterAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t, Config{})
		_, err := s.Acme.UpdateEndpoint(t.Context(), s.Endpoint.ID, delivery.EndpointUpdate{Contract: new("patient")})
		require.NoError(t, err)
		to := s.send(rig.Owner, "POST", s.at("delivery", "replay"), nil).Header().Get("Location")
		s.Answer(http.StatusBadGateway, "")
		s.Run()
		wait, err := time.ParseDuration(s.send(rig.Owner, "GET", to, nil).Header().Get("Refresh") + "s")
		require.NoError(t, err)
		assert.WithinDuration(t, s.Delivery(s.Dead.ID).NextRetryAt, time.Now().Add(wait), time.Second)

		time.Sleep(wait)
		s.Answer(http.StatusOK, "")
		s.Run()
		assert.Empty(t, s.send(rig.Owner, "GET", to, nil).Header().Get("Refresh"))
	})
}
