package console

import (
	"context"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/tests/rig"
	"github.com/outhook/outhook/delivery/internal/ui"
)

var formActions = regexp.MustCompile(`method="post" action="([^"]*)"`)

// press sends the first form of a page twice, and returns the page that follows.
func (s site) press(page string) (next string) {
	s.T.Helper()
	action := formActions.FindStringSubmatch(page)
	require.NotNil(s.T, action)
	var to [2]string
	for i := range to {
		to[i] = s.send(rig.Owner, "POST", html.UnescapeString(action[1]), url.Values{"once": {"1"}}).Header().Get("Location")
	}
	return s.get(to[0])
}

func TestTheOverviewNamesANodesFaultWithinAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		d, err := delivery.New(s.D.Store(), delivery.Config{Logger: quiet, Transport: delivery.TransportFunc(
			func(context.Context, *delivery.Request) (*delivery.Response, error) {
				return nil, delivery.SenderFault(errors.New("the <proxy> is down"))
			})})
		require.NoError(t, err)
		go func() { assert.NoError(t, d.Run(t.Context())) }()
		time.Sleep(time.Second)
		assert.Contains(t, s.get(""), "All is well.")
		assert.Equal(t, "10", s.send(rig.Owner, "GET", ui.Link("overview", "live", "1"), nil).Header().Get("Refresh"))

		waiting := s.Enqueue(delivery.Event{Type: "a"})
		time.Sleep(30 * time.Second)
		assert.Regexp(t, `(?s)1 node has a fault\..*Fault.*the &lt;proxy&gt; is down`, s.get(""))
		assert.Regexp(t, `It is waiting.*the &lt;proxy&gt; is down`, s.get(ui.Link("delivery", "tenant", "acme", "id", waiting.ID)))
	})
}

func TestTheOverviewSaysWhenItsListIsCut(t *testing.T) {
	s := newSite(t)
	for i := range 30 {
		require.NoError(t, s.D.Tenant(fmt.Sprint("unpaid", i)).Suspend(t.Context()))
	}
	require.NoError(t, s.Acme.BlockEndpoint(t.Context(), s.Endpoint.ID, "abuse"))
	assert.Regexp(t, `(?s)31 tenants are in trouble.*>acme<.*has blocked 1 endpoint.*The list is cut: it has 25 of 31 tenants`, s.get(""))
	assert.Contains(t, s.get(tenantLink("acme")), "has blocked 1 endpoint")
	assert.NotContains(t, s.get(ui.Link("tenants", "suspended", "1")), ">acme<")
}

func TestTenantsAreListedWithTheirPlansAndUsageByMonth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		planner, err := delivery.New(s.D.Store(), delivery.Config{Plans: map[string]delivery.Plan{"gold": {}}})
		require.NoError(t, err)
		require.NoError(t, planner.Tenant("globex").SetPlan(t.Context(), "gold"))
		assert.Regexp(t, `(?s)>acme<.*None.*>globex<.*<code>gold<`, s.get(ui.Link("tenants")))

		time.Sleep(24 * time.Hour)
		s.Deliver(delivery.Event{Type: "a"})
		time.Sleep(31 * 24 * time.Hour)
		assert.Regexp(t, `(?s)February 2000.*month=2000-01">Earlier.*No usage`, s.get(ui.Link("usage", "tenant", "acme")))
		cells := regexp.MustCompile(`<td[^>]*>([^<]*)<`).FindAllStringSubmatch(s.get(ui.Link("usage", "tenant", "acme", "month", "2000-01")), -1)
		var text string
		for _, cell := range cells {
			text += cell[1] + ","
		}
		assert.Equal(t, "1 Jan,1,0,1,1,2 Jan,1,1,0,1,Total,2,1,1,2,", text)
		assert.Contains(t, s.shown(http.StatusBadRequest, s.send(rig.Owner, "GET", ui.Link("usage", "month", "March"), nil)), "like 2026-03")
	})
}

func TestTheTrailNamesStaffAndMarksCustomers(t *testing.T) {
	s := newSite(t)
	s.post(http.StatusOK, "delivery", "replay", nil)
	require.NoError(t, s.Acme.WithLimits(delivery.Limits{}).As(rig.Owner).DeleteEndpoint(t.Context(), s.Endpoint.ID))
	nameless, err := NewHandler(s.D, Config{Logger: quiet, Authorize: func(*http.Request) (Access, error) { return Access{Level: ReadWrite}, nil }})
	require.NoError(t, err)
	rig.Do(nameless, "", "POST", "/"+ui.Link("tenant", "tenant", "globex", "do", "suspend"), "")

	assert.Regexp(t, `(?s)globex.*who">console<.*Endpoint deleted.*who">Customer: owner<.*page=delivery&amp;tenant=acme.*who">owner<`, s.get(ui.Link("trail")))
	assert.NotContains(t, s.get(ui.Link("changes", "tenant", "acme", "endpoint", s.Endpoint.ID)), "globex")
}

func TestTheBlockOfADeletedEndpointCanBeEnded(t *testing.T) {
	s := newSite(t)
	customer, again := s.Acme.WithLimits(delivery.Limits{}), delivery.EndpointSpec{URL: s.Endpoint.URL}
	require.NoError(t, s.Acme.BlockEndpoint(t.Context(), s.Endpoint.ID, "abuse"))
	require.NoError(t, customer.DeleteEndpoint(t.Context(), s.Endpoint.ID))
	records := len(s.Changes())

	page := s.press(s.get(tenantLink("acme")))
	assert.Contains(t, page, "The block has ended.")
	assert.NotContains(t, page, "End the block")
	assert.Equal(t, []any{records + 1, rig.Owner}, []any{len(s.Changes()), s.Changes()[0].Actor})
	_, err := customer.CreateEndpoint(t.Context(), again)
	assert.NoError(t, err)
}

func TestRecoveringEveryEndpointCoversThePeriodThatWasCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		time.Sleep(2 * time.Hour)
		s.Answer(http.StatusBadGateway, "")
		recent := s.Deliver(delivery.Event{Type: "a"})
		time.Sleep(50 * time.Minute)
		assert.Contains(t, s.get(ui.Link("recover", "period", "1h", "since", "1999-12-31 23:00")), "queue 2 dead deliveries of 1 endpoint again")
		counted := s.get(ui.Link("recover", "period", "1h"))
		assert.Contains(t, counted, "queue 1 dead delivery of 1 endpoint again")
		time.Sleep(time.Hour)

		assert.Contains(t, s.press(counted), "Queued 1 dead delivery of 1 endpoint again.")
		assert.Equal(t, []delivery.Status{delivery.StatusPending, delivery.StatusDead}, []delivery.Status{s.Delivery(recent.ID).Status, s.Delivery(s.Dead.ID).Status})
		assert.Equal(t, []any{2, rig.Owner}, []any{len(s.Changes()), s.Changes()[0].Actor})
		for _, query := range []string{"&period=ever", "&since=yesterday"} {
			s.shown(http.StatusBadRequest, s.send(rig.Owner, "GET", ui.Link("recover")+query, nil))
		}
		s.post(http.StatusBadRequest, "recover", "recover", nil)
		assert.Equal(t, delivery.StatusDead, s.Delivery(s.Dead.ID).Status)
	})
}
