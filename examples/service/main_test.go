package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/deliverytest"
	"github.com/outhook/outhook/signing"
)

// start runs the service until the test ends, and returns a function that calls it.
func start(t *testing.T, cfg delivery.Config) func(method, path string, form url.Values) (status int, body string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	database := filepath.Join(t.TempDir(), "webhooks.db")
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- run(ctx, listener, database, cfg) }()
	t.Cleanup(func() {
		stop()
		assert.NoError(t, <-stopped)
	})

	return func(method, path string, form url.Values) (int, string) {
		req, err := http.NewRequestWithContext(ctx, method, "http://"+listener.Addr().String()+path, strings.NewReader(form.Encode()))
		require.NoError(t, err)
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		resp, err := http.DefaultClient.Do(req)
		require.NoError(t, err)
		defer func() { assert.NoError(t, resp.Body.Close()) }()
		body, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		return resp.StatusCode, strings.TrimSpace(string(body))
	}
}

func TestAPaidInvoiceReachesTheCustomerAndShowsInThePortal(t *testing.T) {
	receiver := deliverytest.NewReceiver(deliverytest.ReceiverConfig{})
	defer receiver.Close()
	call := start(t, deliverytest.AllowLoopback(delivery.Config{}))

	status, _ := call("GET", "/ready", nil)
	require.Equal(t, http.StatusOK, status)
	status, secret := call("POST", "/orgs/acme/endpoints", url.Values{"url": {receiver.URL}})
	require.Equal(t, http.StatusOK, status, secret)
	receiver.SetSecrets(signing.Secret(secret))

	status, eventID := call("POST", "/orgs/acme/invoices/inv_1/pay", nil)
	require.Equal(t, http.StatusOK, status, eventID)
	_, repeatedID := call("POST", "/orgs/acme/invoices/inv_1/pay", nil)
	assert.Equal(t, eventID, repeatedID)

	require.Eventually(t, func() bool { return len(receiver.Webhooks()) > 0 }, 30*time.Second, 5*time.Millisecond)
	webhook := receiver.Webhooks()[0]
	assert.Equal(t, eventID, webhook.ID)
	assert.Contains(t, string(webhook.Body), `"data":{"id":"inv_1","cents":4200}`)

	_, own := call("GET", "/orgs/acme/webhooks?page=deliveries", nil)
	assert.Contains(t, own, "invoice.paid")
	_, other := call("GET", "/orgs/globex/webhooks?page=deliveries", nil)
	assert.NotContains(t, other, "invoice.paid")
}

func TestAURLThatCannotWorkIsTheCallersFault(t *testing.T) {
	call := start(t, delivery.Config{})
	status, body := call("POST", "/orgs/acme/endpoints", url.Values{"url": {"acme.example"}})
	assert.Equal(t, http.StatusBadRequest, status)
	assert.Contains(t, body, "invalid URL")
}
