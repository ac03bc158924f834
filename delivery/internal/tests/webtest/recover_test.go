package webtest

import (
	"context"
	"net/http"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/portal"
)

func TestLastHourRecoversWhatHasJustRunOutOfTheDefaultSchedule(t *testing.T) {
	path, end := filepath.Join(t.TempDir(), "webhooks.db"), time.Now()
	cfg := delivery.Config{PollInterval: time.Minute, Logger: quiet, Transport: delivery.TransportFunc(func(context.Context, *delivery.Request) (*delivery.Response, error) {
		return &delivery.Response{Status: http.StatusServiceUnavailable}, nil
	})}
	// One event failed a day ago. Three more failed just now, after more than an hour of retries.
	synctest.Test(t, func(t *testing.T) {
		d := openDispatcher(t, path, cfg)
		acme := d.Tenant("acme")
		time.Sleep(time.Until(end) - 30*time.Hour)
		_, err := acme.CreateEndpoint(t.Context(), delivery.EndpointSpec{ID: "shop", URL: "https://acme.example"})
		require.NoError(t, err)
		for _, outage := range []struct {
			events int
			ago    time.Duration
		}{{1, 30 * time.Hour}, {3, 100 * time.Minute}} {
			time.Sleep(time.Until(end) - outage.ago)
			require.NoError(t, acme.EnableEndpoint(t.Context(), "shop"))
			for range outage.events {
				_, err := d.Enqueue(t.Context(), delivery.Event{Tenant: "acme", Type: "invoice.paid"})
				require.NoError(t, err)
			}
			ctx, stop := context.WithTimeout(t.Context(), min(outage.ago, 3*time.Hour))
			require.NoError(t, d.Run(ctx))
			stop()
		}
		require.NoError(t, acme.EnableEndpoint(t.Context(), "shop"))
	})

	d, b := openDispatcher(t, path, cfg), newBrowser(t)
	h, err := portal.NewHandler(d, portal.Config{Authorize: asAcme})
	require.NoError(t, err)
	b.open(serve(t, h) + "?page=endpoint&id=shop")
	assert.Regexp(t, `(?s)3 failed · Last hour.*4 failed · All time`, b.text("#period"))
	b.do(chromedp.SetValue(chromedp.CSS("#period"), "hour"))
	b.follow("Recover")
	assert.Equal(t, "3 failed deliveries are queued again.", b.text("[role=status]"))
	stats, err := d.Stats(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []int{3, 1}, []int{stats.Pending, stats.Dead})
}

func TestRecoveryCountsAndFilteredPagesAgreeWithTheStoreOnTwoNodes(t *testing.T) {
	for name, on := range map[string]database{"PostgreSQL": onPostgres, "MySQL": onMySQL} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, on)
			fail := func(n int) {
				for i := range 2 * n {
					require.NoError(t, c.Acme.EnableEndpoint(t.Context(), c.Endpoint.ID))
					c.Deliver(delivery.Event{Type: []string{"common", "invoice.paid"}[i%2]})
				}
			}
			fail(13)
			// The field takes whole seconds.
			since := time.Now().Truncate(time.Second).Add(time.Second)
			time.Sleep(time.Until(since))
			fail(15)

			c.open(c.base + "/portal?page=deliveries&status=dead&type=invoice.*")
			assert.Len(t, c.listed(), 1+13+15)

			c.open(c.base + "/portal?page=endpoint&id=" + escape(c.Endpoint.ID))
			assert.Contains(t, c.text("#period"), "57 failed · Last hour")
			typeTime := func() {
				eval[string](c.browser, `document.getElementById("since").step = "1"`)
				c.fill("since", since.UTC().Format("2006-01-02T15:04:05"))
			}
			typeTime()
			c.submit("Count them")
			assert.Contains(t, c.text("#period"), "30 failed · Since")
			c.submit("List them")
			listed := c.listed()
			require.Len(t, listed, 30)

			c.open(c.base + "/portal?page=endpoint&id=" + escape(c.Endpoint.ID))
			typeTime()
			assert.Contains(t, c.submit("Recover"), "30 failed deliveries are queued again.")
			c.open(c.base + "/console?page=deliveries&tenant=acme&status=pending")
			assert.Equal(t, listed, c.listed())
			stats, err := c.Acme.Stats(t.Context())
			require.NoError(t, err)
			assert.Equal(t, []int{30, 27}, []int{stats.Pending, stats.Dead})
		})
	}
}

// listed returns the ids of the deliveries on this page and all that follow.
func (b *browser) listed() (ids []string) {
	for {
		ids = append(ids, eval[[]string](b, `[...document.querySelectorAll("tbody code")].map(e => e.innerText)`)...)
		if eval[bool](b, `!document.querySelector("[rel=next]")`) {
			return ids
		}
		b.follow("Older")
	}
}
