package console

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/ui"
)

func TestTheOverviewAddsUpTheReportsOfAllNodes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		assert.Contains(t, s.get(""), "The charts need a")

		ctx, stop := context.WithCancel(t.Context())
		var wg sync.WaitGroup
		for range 2 {
			var recorder Recorder
			d, err := delivery.New(s.D.Store(), delivery.Config{
				Hooks: []delivery.Hooks{recorder.Hooks()},
				Transport: delivery.TransportFunc(func(context.Context, *delivery.Request) (*delivery.Response, error) {
					return &delivery.Response{Status: http.StatusOK}, nil
				}),
			})
			require.NoError(t, err)
			wg.Go(func() { assert.NoError(t, d.Run(ctx)) })
			wg.Go(func() { recorder.Run(ctx, d) })
		}
		for range 240 {
			s.Enqueue(delivery.Event{Type: "sent"})
			time.Sleep(time.Second / 2)
		}
		assert.Regexp(t, `Attempts a second</span><b>(1\.[89]|2(\.[12])?)<`, s.get(""))
		for range 12 {
			s.Enqueue(delivery.Event{Type: "later", SendAt: time.Now().Add(48 * time.Hour)})
		}
		time.Sleep(time.Minute)
		for _, period := range []string{"", "1h", "24h"} {
			body := s.get(ui.Link("overview", "period", period))
			assert.Regexp(t, `(?s)Pending</span><b>12<.*240 succeeded, 0 failed.*Backlog over time, at most 12.*Lateness over time`, body)
			assert.Contains(t, body, "All is well.</b> 2 nodes are running, and no tenant is in trouble.")
		}

		stop()
		wg.Wait()
		time.Sleep(time.Minute)
		assert.Contains(t, s.get(""), "No node is running.")
	})
}
