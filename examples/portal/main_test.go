package main

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheExampleServesLiveTrafficAndStopsCleanly(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ready, done := make(chan string), make(chan error, 1)
	go func() { done <- run(ctx, 0, func(base string) { ready <- base }) }()
	var base string
	select {
	case base = <-ready:
	case err := <-done:
		t.Fatal(err)
	}

	for path, want := range map[string]string{
		"/":                                   "/hooks/flaky",
		"/api/v1/deliveries?status=succeeded": `"last_status":200`,
		"/api/v1/event-types":                 "An ISO 4217 code.",
		"/console/?page=search&find=order%3D1005": "initech",
		"/api/v1/deliveries":                      `"last_status":503`,
	} {
		assert.Eventually(t, func() bool {
			resp, err := http.Get(base + path)
			if err != nil {
				return false
			}
			defer func() { _ = resp.Body.Close() }()
			body, err := io.ReadAll(resp.Body)
			return err == nil && strings.Contains(string(body), want)
		}, time.Minute, 20*time.Millisecond, path)
	}
	stop()
	require.NoError(t, <-done)
}
