package webtest

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/console"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store/sqlite"
)

// pretend answers for three receivers without any network, alike on every run.
type pretend struct{ start time.Time }

func (p pretend) Send(_ context.Context, req *delivery.Request) (*delivery.Response, error) {
	elapsed := req.Time.Sub(p.start).Round(time.Second)
	random := rand.New(rand.NewPCG(uint64(elapsed), 1))
	time.Sleep(time.Duration(60+random.IntN(120)) * time.Millisecond)
	outage := elapsed > 34*time.Minute && elapsed < 41*time.Minute
	switch {
	case req.EndpointID == "dead":
		return nil, errors.New("connection refused")
	case req.EndpointID == "flaky" && (outage && random.IntN(3) > 0 || random.IntN(20) == 0):
		time.Sleep(400 * time.Millisecond)
		return &delivery.Response{Status: http.StatusServiceUnavailable, Body: []byte(`{"error":"the database is not answering"}`)}, nil
	}
	return &delivery.Response{Status: http.StatusOK, Body: []byte(`{"received":true}`)}, nil
}

func openDispatcher(t *testing.T, path string, cfg delivery.Config) *delivery.Dispatcher {
	t.Helper()
	st, err := sqlite.Open(t.Context(), path, sqlite.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, st.Close()) })
	d, err := delivery.New(st, cfg)
	require.NoError(t, err)
	return d
}

func pretendDispatcher(t *testing.T, path string, hooks ...delivery.Hooks) *delivery.Dispatcher {
	t.Helper()
	v2a, err := signing.NewAsymmetricSigner(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	require.NoError(t, err)
	return openDispatcher(t, path, delivery.Config{
		Transport: pretend{time.Now()}, PollInterval: time.Minute, Logger: quiet, EventTypes: eventTypes, Hooks: hooks,
		Contract:  delivery.Contract{Retry: retrypolicy.Policy{MaxAttempts: 2, BaseWait: 30 * time.Second}, Disable: delivery.DisableRule{Failures: 20}},
		Contracts: map[string]delivery.Contract{"verified": {Signers: []signing.Signer{v2a}, RequireVerification: true}},
	})
}

// history has the endpoints of "acme".
var history = []delivery.EndpointSpec{
	{ID: "books", URL: "https://books.acme.example/webhooks", Description: "Accounting sync", EventTypes: []string{"invoice.paid"}},
	{ID: "dead", URL: "https://crm.acme.example/hooks?token=" + strings.Repeat("0123456789", 6), Description: "Old CRM", EventTypes: []string{"invoice.created"}},
	{ID: "flaky", URL: "https://data.acme.example/ingest", Description: "Data warehouse", EventTypes: []string{"invoice.*", "payment.refunded"}, Headers: map[string]string{"X-Api-Key": "k-12345"}},
	{
		ID: "new", URL: "https://eu.acme.example/hooks", Description: "European shop", Contract: "verified", Filter: map[string][]string{"shop": {"eu"}},
		EventTypes: []string{"payment.refunded"}, OAuth2: delivery.OAuth2{TokenURL: "https://id.acme.example/token", ClientID: "shop", ClientSecret: "a client's secret"},
	},
	{ID: "polled", Pull: true, Description: "Nightly import", EventTypes: []string{"invoice.overdue"}},
}

// withHistory returns a dispatcher with an hour of traffic behind it, made in virtual time.
func withHistory(t *testing.T) *delivery.Dispatcher {
	t.Helper()
	path, end := filepath.Join(t.TempDir(), "webhooks.db"), time.Now()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(end) - time.Hour)
		var recorder console.Recorder
		d := pretendDispatcher(t, path, recorder.Hooks())
		for _, spec := range history {
			_, err := d.Tenant("acme").CreateEndpoint(t.Context(), spec)
			require.NoError(t, err)
		}
		ctx, stop := context.WithCancel(t.Context())
		var wg sync.WaitGroup
		defer wg.Wait()
		defer stop()
		wg.Go(func() { assert.NoError(t, d.Run(ctx)) })
		wg.Go(func() { recorder.Run(ctx, d) })
		for n, random := 0, rand.New(rand.NewPCG(1, 1)); time.Until(end) > 0; n++ {
			_, err := d.Enqueue(ctx, delivery.Event{
				Tenant: "acme", Type: eventTypes[n%len(eventTypes)].Name, Labels: map[string]string{"order": strconv.Itoa(1000 + n), "shop": []string{"eu", "us", "us"}[n%3]},
				Data: fmt.Appendf(nil, `{"number":"INV-%d","amount_cents":4200,"customer":{"name":"Acme"}}`, 1000+n),
			})
			require.NoError(t, err)
			time.Sleep(time.Duration(1+random.IntN(30)) * time.Second)
		}
		var pulled delivery.PullResult
		for range 2 {
			var err error
			pulled, err = d.Tenant("acme").Pull(ctx, delivery.PullRequest{EndpointID: "polled", Ack: pulled.Next})
			require.NoError(t, err)
		}
	})
	return pretendDispatcher(t, path)
}
