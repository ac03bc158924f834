//go:build unix

package main

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/admin"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store/memory"
)

// servePull returns a pull endpoint of acme's, and the URL at which it is polled.
func servePull(t *testing.T) (*delivery.Dispatcher, delivery.Endpoint, string) {
	d := must(delivery.New(memory.New(), delivery.Config{}))
	e := must(d.Tenant("acme").CreateEndpoint(t.Context(), delivery.EndpointSpec{Pull: true}))
	nobody := func(*http.Request) (admin.Access, error) { return admin.Access{}, errors.New("no login") }
	server := httptest.NewServer(must(admin.NewHandler(d, admin.Config{Authorize: nobody})))
	t.Cleanup(server.Close)
	return d, e, server.URL + "/api/v1/app/acme/poller/" + e.ID
}

func TestListenRelaysAPullEndpointAndAcknowledgesOnlyWhatWasTaken(t *testing.T) {
	d, e, from := servePull(t)
	must(d.EnqueueBatch(t.Context(), []delivery.Event{
		{Tenant: "acme", ID: "1", Type: "a", Data: []byte(`{"a": "<ñ>"}`)},
		{Tenant: "acme", ID: "2", Type: "a", Body: []byte("a,\xff\n"), ContentType: "text/csv"},
		{Tenant: "acme", ID: "3", Type: "a"},
	}))
	arrivals := make(chan string, 100)
	verified := must(signing.Middleware(signing.Standard(), signing.MiddlewareConfig{Secrets: []signing.Secret{e.Secret}}))
	local := httptest.NewServer(verified(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m, _ := signing.FromContext(r.Context())
		arrivals <- m.ID + " " + r.Header.Get("Content-Type")
		if m.ID == "3" {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})))
	defer local.Close()

	cmd := newTerminal(t, secretVariable+"="+e.Secret.Reveal()).command("listen", "--json", "--from", from, "--forward", local.URL)
	lines := json.NewDecoder(must(cmd.StdoutPipe()))
	require.NoError(t, cmd.Start())
	for _, want := range []string{"", "1", "2"} {
		var got arrival
		require.NoError(t, lines.Decode(&got))
		assert.Equal(t, want, got.ID)
	}
	for _, want := range []string{"1 application/json", "2 text/csv", "3 application/json", "3 application/json"} {
		assert.Equal(t, want, <-arrivals)
	}
	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	require.NoError(t, cmd.Wait())
	stats := must(d.Stats(t.Context()))
	assert.Equal(t, []int{2, 1}, []int{stats.Succeeded, stats.Pending})
}

func TestARelayThatCannotWorkSaysWhy(t *testing.T) {
	d, e, from := servePull(t)
	forward := "--forward=" + from // nothing is ever forwarded
	term := newTerminal(t, secretVariable+"="+e.Secret.Reveal())
	assert.Contains(t, newTerminal(t).fails(2, "listen", "--from", from, forward), secretVariable)
	assert.Contains(t, term.fails(2, "listen", "--from", from), "go together")
	assert.Contains(t, term.fails(2, "listen", "--from", from, forward, "--status=500"), "--status does not go")
	assert.NotContains(t, term.fails(2, "listen", "--from", from+"?token=hunter2", forward), "hunter2")
	assert.Contains(t, term.fails(1, "listen", "--from", from, forward, "--secret=wrong"), "401")

	must(d.Tenant("acme").Pull(t.Context(), delivery.PullRequest{EndpointID: e.ID, Consumer: "default"}))
	assert.Contains(t, term.fails(1, "listen", "--from", from, forward), "a consumer of another name")
}
