//go:build unix

package main

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/deliverytest"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store/postgres"
	"github.com/outhook/outhook/store/sqlite"
)

const (
	encryptionKey = "0123456789abcdefghijklmnopqrstuvwxyz"
	// garish has a colour, a title, an 8-bit escape, a change of direction and a return.
	garish = "\x1b[31mdisk full\x1b]0;title\a\u009b2J\u202e\rover"
)

// An application has a dispatcher on a store, and a receiver that fails until it is mended.
type application struct {
	*delivery.Dispatcher
	terminal
	url, receiver string
	mended        atomic.Bool
}

// newApplication gives two tenants an endpoint named "billing". The terminal knows neither
// their contract nor their encryption key.
func newApplication(t *testing.T, url string) *application {
	a := &application{terminal: newTerminal(t, storeVariable+"="+url), url: url}
	var st closingStore
	if path, ok := strings.CutPrefix(url, "sqlite:"); ok {
		st = must(sqlite.Open(t.Context(), path, sqlite.Config{}))
	} else {
		st = must(postgres.Open(t.Context(), url, postgres.Config{}))
	}
	t.Cleanup(func() { assert.NoError(t, st.Close()) })
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !a.mended.Load() {
			w.WriteHeader(http.StatusInternalServerError)
			_, _ = io.WriteString(w, garish)
		}
	}))
	t.Cleanup(server.Close)
	once := retrypolicy.Default()
	once.MaxAttempts = 1
	a.receiver, a.Dispatcher = server.URL, must(delivery.New(st, deliverytest.AllowLoopback(delivery.Config{
		Contracts: map[string]delivery.Contract{"once": {Retry: once}}, EncryptionKeys: []signing.Secret{encryptionKey},
		PollInterval: 10 * time.Millisecond, Logger: slog.New(slog.DiscardHandler),
	})))
	for _, tenant := range []string{"acme", "globex"} {
		must(a.Tenant(tenant).CreateEndpoint(t.Context(), delivery.EndpointSpec{
			ID: "billing", URL: server.URL + "/hook?token=hunter2", Contract: "once", Secret: "whsec_hunter2hunter2hunter2hunter2hunt",
			Headers: map[string]string{"X-Key": "hunter2"}, Description: "right\u202eleft",
		}))
	}
	return a
}

func sqliteURL(t *testing.T) string { return "sqlite:" + filepath.Join(t.TempDir(), "webhooks.db") }

func (a *application) start() {
	ctx, stop := context.WithCancel(a.t.Context())
	done := make(chan error)
	go func() { done <- a.Run(ctx) }()
	a.t.Cleanup(func() { stop(); assert.NoError(a.t, <-done) })
}

func (a *application) order(tenant, number string) {
	must(a.Enqueue(a.t.Context(), delivery.Event{
		Tenant: tenant, ID: "evt_" + number, Type: "order.paid", Data: map[string]string{"note": garish}, Labels: map[string]string{"order": number, "shop": "eu"},
	}))
}

func (a *application) await(succeeded, dead int) {
	a.t.Helper()
	require.EventuallyWithT(a.t, func(c *assert.CollectT) {
		stats := must(a.Stats(a.t.Context()))
		assert.Equal(c, [2]int{succeeded, dead}, [2]int{stats.Succeeded, stats.Dead})
	}, time.Minute, 5*time.Millisecond)
}

func TestAnOperatorFindsAnOrderSeesWhyItFailedAndRecoversIt(t *testing.T) {
	for name, url := range map[string]func(*testing.T) string{"sqlite": sqliteURL, "postgres": postgresURL} {
		t.Run(name, func(t *testing.T) {
			a := newApplication(t, url(t))
			a.start()
			a.order("acme", "1001")
			a.order("globex", "1002")
			a.await(0, 2)
			require.NoError(t, a.Tenant("acme").DisableEndpoint(t.Context(), "billing"))
			a.order("acme", "1003")

			all, one := read[statusResult](a.terminal, "status"), read[statusResult](a.terminal, "status", "--tenant", "globex")
			assert.Equal(t, []any{counts{Dead: 3}, 1, 1}, []any{all.Deliveries, all.Failing, all.Disabled})
			assert.Equal(t, []any{counts{Dead: 1}, 1, 0}, []any{one.Deliveries, one.Failing, one.Disabled})
			assert.Equal(t, "All is well. 1 node is running, and no tenant is in trouble.", all.Summary)
			assert.Regexp(t, `acme +billing +\(encrypted\) +disabled +1 .*\nglobex +billing +\(encrypted\) +failing`, a.ok("failing"))
			assert.Regexp(t, `(?m)^TENANT .* SINCE {17}REASON$`, a.ok("failing", "--tenant=globex"), "an empty cell keeps its column")
			assert.Regexp(t, `\nacme +evt_1001 +order.paid .* 1 dead +order=1001 shop=eu\n$`, a.ok("find", "order=1001"))
			dead := read[showResult](a.terminal, "show", "evt_1001").Event.Deliveries[0]
			assert.Regexp(t, `answered 500 Internal Server Error\n  \| .*disk full`, a.ok("show", dead.ID))

			a.mended.Store(true)
			assert.Contains(t, a.fails(1, "recover", "billing"), `several tenants have the id "billing" (acme, globex); choose one with --tenant`)
			assert.Contains(t, a.fails(1, "recover", "billing", "--tenant=acme"), "add --enable")
			assert.Contains(t, a.ok("recover", "billing", "--tenant=acme", "--enable", "--dry-run"), "Would queue 2 dead deliveries again.\nEndpoint billing of tenant acme is disabled.")
			assert.Zero(t, read[recoverResult](a.terminal, "recover", "billing", "--tenant=acme", "--dry-run", "--failed-since=0s").Queued)
			assert.Equal(t, 2, read[recoverResult](a.terminal, "recover", "billing", "--tenant=acme", "--enable", "--failed-since=1h").Queued)
			a.await(2, 1)

			assert.Equal(t, "Endpoint billing of tenant acme is paused.\n", a.ok("--tenant", "acme", "pause", " billing\r\n"))
			assert.Contains(t, a.fails(1, "replay", dead.ID, "whd_mistyped"), `no delivery with the id "whd_mistyped"`)
			assert.Equal(t, []string{dead.ID}, read[replayResult](a.terminal, "replay", dead.ID, dead.ID).Queued)
			a.order("globex", "1004")
			a.await(2, 1) // globex's was sent, and acme's waits
			assert.Contains(t, a.run("replay", dead.ID).stderr, "is pending, and only a finished one can be replayed")
			assert.Equal(t, "Endpoint billing of tenant acme is active.\n", a.ok("RESUME", "billing", "--tenant", "acme"))
			a.await(3, 1)
		})
	}
}

func TestNoCommandDeliversOrShowsASecretOrAnEscape(t *testing.T) {
	a := newApplication(t, sqliteURL(t))
	a.order("acme", "1001")
	require.NoError(t, deliverytest.WaitIdle(t.Context(), a.Dispatcher))
	a.order("acme", "1002")
	a.env = append(a.env, keysVariable+"= "+encryptionKey+"\r\n")
	id := read[showResult](a.terminal, "show", "evt_1001").Event.Deliveries[0].ID

	for _, args := range [][]string{
		{"status"}, {"failing"}, {"find", "shop=eu"}, {"find", a.receiver}, {"find", id}, {"show", "evt_1001"}, {"show", id}, {"show", "billing"},
		{"pause", "billing"}, {"resume", "billing"}, {"recover", "billing"}, {"enable", "billing"}, {"unblock", "billing"}, {"recover", "--all"}, {"changes"}, {"usage"},
		{"show", garish}, {"status", "--" + garish},
	} {
		for _, format := range []string{"--json=false", "--json"} {
			out := a.run(append(args, "--tenant=acme", format)...)
			text := out.stdout + out.stderr
			assert.NotEmpty(t, text, args)
			assert.NotContains(t, text, "hunter2", args)
			assert.False(t, strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }), "%q: %q", args, text)
		}
	}
	assert.Equal(t, garish, read[showResult](a.terminal, "show", id).Delivery.Log[0].Response.Text, "JSON loses nothing")
	assert.Equal(t, 2, must(a.Stats(t.Context())).Pending)
	assert.Len(t, must(a.Tenant("acme").Attempts(t.Context(), delivery.AttemptQuery{EndpointID: "billing"})).Items, 1)
}

func TestFind(t *testing.T) {
	a := newApplication(t, sqliteURL(t))
	a.order("acme", "1")
	a.order("globex", "2")
	a.order("", "3")
	ids := func(args ...string) []string {
		return recordsOf(read[findResult](a.terminal, append([]string{"find"}, args...)...).Events, func(e eventRecord) string { return e.ID })
	}
	assert.Equal(t, []string{"evt_3", "evt_2", "evt_1"}, ids("shop=eu"))
	assert.Equal(t, []string{"evt_2"}, ids("--label", " shop = eu ", "order=2"))
	assert.Equal(t, []string{"evt_3"}, ids("shop=eu", "--tenant="), "the empty id is one tenant's")
	assert.Equal(t, []string{"evt_1"}, ids("evt_1"))
	assert.Contains(t, a.ok("find", "shop=eu", "--limit=2"), "raise --limit")
	assert.NotContains(t, a.ok("find", "shop=eu", "--limit=3"), "raise --limit")
	assert.Equal(t, "Nothing was found.\n", a.ok("find", "--", "--json"), "after --, nothing is a flag")
	assert.JSONEq(t, `{"events":[],"deliveries":[],"endpoints":[],"more":false}`, a.ok("find", "shop=us", "--json"))
	assert.Contains(t, a.fails(1, "find", "shop="), `the label "shop" has no value`)
	assert.Contains(t, a.fails(1, "show", "evt_1", "--tenant=globex"), `the tenant "globex" has no event, delivery or endpoint with the id "evt_1"`)

	assert.Contains(t, a.fails(1, "find", a.receiver), keysVariable)
	a.env = append(a.env, keysVariable+"="+encryptionKey)
	assert.Len(t, read[findResult](a.terminal, "find", a.receiver+"/any?a=b").Endpoints, 2)
	assert.Equal(t, a.receiver, read[findResult](a.terminal, "find", "--origin=127.0.0.1", "--tenant=acme").Endpoints[0].Origin)
}

func TestAMovedStoreFinishesItsWork(t *testing.T) {
	a, destination := newApplication(t, sqliteURL(t)), postgresURL(t)
	a.order("acme", "1001")

	out := a.run("move", "--from", a.url, "--to", destination)
	assert.Contains(t, out.stdout, "Moved and verified 2 endpoints, 1 event, 1 delivery and 0 attempts.")
	assert.Regexp(t, `(?s)copying: .*verifying: `, out.stderr)
	a.env = append(a.env, toVariable+"="+destination)
	assert.Equal(t, moveResult{Endpoints: 2, Events: 1, Deliveries: 1}, read[moveResult](a.terminal, "move"), "it is safe to repeat")
	assert.Contains(t, a.fails(1, "status"), "moved")

	moved := must(postgres.Open(t.Context(), destination, postgres.Config{}))
	defer func() { assert.NoError(t, moved.Close()) }()
	var sent deliverytest.Recorder
	require.NoError(t, deliverytest.WaitIdle(t.Context(), must(delivery.New(moved, delivery.Config{
		Transport: &sent, Contracts: map[string]delivery.Contract{"once": {}}, EncryptionKeys: []signing.Secret{encryptionKey},
	}))))
	require.Len(t, sent.Requests(), 1)
	assert.Equal(t, "evt_1001", sent.Requests()[0].EventID)
	assert.Contains(t, a.fails(1, "move"), "the destination holds other data")
}
