package boltstore_test

import (
	"compress/gzip"
	"context"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/signing"
)

// The earlier example wrote testdata/released.bolt.gz through a dispatcher, two hours into
// a synctest bubble. Tenant globex is suspended, initech made an endpoint with the key form-1,
// and acme is on the plan gold. Retention had removed two of acme's events, and these are left:
//
//	sent                  delivered to the endpoint "orders"; it has the label order=1001
//	refused               answered with 410, which disabled "gone"; Notify has not taken the notice
//	retried               answered with 503, and due again in about 30 seconds
//	first, second, third  share an ordering key; a node died with the first, whose lease has 20 seconds left
const (
	fixtureAge    = 2 * time.Hour
	fixtureKey    = "the key that sealed the fixture's secrets"
	fixtureSecret = "whsec_dGhlIGZpeHR1cmUncyBzaWduaW5nIHNlY3JldA=="

	cursorAfterARemovedEvent = "MQAxdGtjdzhkeWg2ZzNr82tQVQ"
	cursorAfterSent          = "NwAxcHN2MTB2aHhobnVvpC4VHQ"
	cursorAtTheEnd           = "awAxODdxMzN5aWdtMWE4KSLuFg"
)

func oldFile(t *testing.T) string {
	t.Helper()
	packed, err := os.Open("testdata/released.bolt.gz")
	require.NoError(t, err)
	defer func() { require.NoError(t, packed.Close()) }()
	r, err := gzip.NewReader(packed)
	require.NoError(t, err)
	data, err := io.ReadAll(r)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "webhooks.bolt")
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

// upgraded runs a test with a dispatcher on the old file, at the time that it was written.
func upgraded(t *testing.T, cfg delivery.Config, test func(*testing.T, *delivery.Dispatcher)) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(fixtureAge)
		path := oldFile(t)
		require.NoError(t, open(t, path).Close())
		cfg.EncryptionKeys = []signing.Secret{fixtureKey}
		cfg.Logger = slog.New(slog.DiscardHandler)
		cfg.Plans = map[string]delivery.Plan{"gold": {}}
		d, err := delivery.New(open(t, path), cfg)
		require.NoError(t, err)
		test(t, d)
	})
}

func TestAnOldFileKeepsItsRecords(t *testing.T) {
	upgraded(t, delivery.Config{}, func(t *testing.T, d *delivery.Dispatcher) {
		ctx, acme := t.Context(), d.Tenant("acme")
		plan, err := acme.Plan(ctx)
		require.NoError(t, err)
		assert.Equal(t, "gold", plan)
		suspended, err := d.Tenant("globex").Suspended(ctx)
		require.NoError(t, err)
		assert.True(t, suspended)

		created, err := d.Tenant("initech").Once("form-1").CreateEndpoint(ctx, delivery.EndpointSpec{URL: "https://initech.example/again"})
		require.NoError(t, err)
		assert.Equal(t, "https://initech.example/hooks", created.URL)
		gone, err := acme.Endpoint(ctx, "gone")
		require.NoError(t, err)
		assert.Equal(t, "the receiver answered 410", gone.DisabledReason)

		found, err := acme.FindEvents(ctx, delivery.EventQuery{Labels: map[string]string{"order": "1002"}})
		require.NoError(t, err)
		assert.Equal(t, []string{"third", "second", "first"}, ids(found.Items))
		receipt, err := d.Enqueue(ctx, delivery.Event{
			Tenant: "acme", Type: "order.paid", IdempotencyKey: "once", Data: map[string]string{"id": "sent"}, Labels: map[string]string{"order": "1001"},
		})
		require.NoError(t, err)
		assert.True(t, receipt.Duplicate)

		attempts, err := acme.Attempts(ctx, delivery.AttemptQuery{EndpointID: "orders"})
		require.NoError(t, err)
		var statuses []int
		for _, a := range attempts.Items {
			statuses = append(statuses, a.Status)
		}
		assert.ElementsMatch(t, []int{204, 503}, statuses)
	})
}

func ids(events []delivery.StoredEvent) (ids []string) {
	for _, e := range events {
		ids = append(ids, e.ID)
	}
	return ids
}

func TestAnOldFileKeepsItsFeedCursors(t *testing.T) {
	upgraded(t, delivery.Config{}, func(t *testing.T, d *delivery.Dispatcher) {
		_, err := d.Enqueue(t.Context(), delivery.Event{Tenant: "acme", ID: "new", Type: "order.paid"})
		require.NoError(t, err)
		for cursor, want := range map[string][]string{
			cursorAfterSent: {"refused", "retried", "first", "second", "third", "new"},
			cursorAtTheEnd:  {"new"},
		} {
			page, err := d.Tenant("acme").Feed(t.Context(), delivery.FeedQuery{After: cursor})
			require.NoError(t, err)
			assert.Equal(t, want, ids(page.Items))
		}
		_, err = d.Tenant("acme").Feed(t.Context(), delivery.FeedQuery{After: cursorAfterARemovedEvent})
		assert.ErrorIs(t, err, delivery.ErrCursorExpired)
	})
}

func TestAnOldFileGoesOnDeliveringAndNotifying(t *testing.T) {
	var (
		mu      sync.Mutex
		sent    []*delivery.Request
		notices []string
	)
	cfg := delivery.Config{
		Transport: delivery.TransportFunc(func(_ context.Context, r *delivery.Request) (*delivery.Response, error) {
			mu.Lock()
			defer mu.Unlock()
			sent = append(sent, &delivery.Request{Header: r.Header.Clone(), Body: slices.Clone(r.Body), Message: r.Message, Time: r.Time})
			return &delivery.Response{Status: 204}, nil
		}),
		Notify: func(_ context.Context, n delivery.Notice) error {
			mu.Lock()
			defer mu.Unlock()
			notices = append(notices, n.ID)
			return nil
		},
	}
	upgraded(t, cfg, func(t *testing.T, d *delivery.Dispatcher) {
		leaseEnd := time.Now().Add(20 * time.Second)
		ctx, stop := context.WithTimeout(t.Context(), 4*time.Minute)
		defer stop()
		require.NoError(t, d.Run(ctx))

		var order []string
		for _, r := range sent {
			assert.False(t, r.Time.Before(leaseEnd), "%s was sent early", r.EventID)
			_, err := signing.Standard().Verify(r.Header, r.Body, signing.VerifyConfig{Secrets: []signing.Secret{fixtureSecret}})
			assert.NoError(t, err)
			order = append(order, r.EventID)
		}
		require.ElementsMatch(t, []string{"first", "second", "third", "retried"}, order)
		assert.Equal(t, []string{"first", "second", "third"}, slices.DeleteFunc(order, func(id string) bool { return id == "retried" }))
		assert.Equal(t, []string{"ntc_75cc1f37c087ade5e3bab4adfa6304c0"}, notices)
	})
}
