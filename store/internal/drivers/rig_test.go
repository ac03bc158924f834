package drivers_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store"
)

// application is a program that reaches its database through one driver.
type application struct {
	store store.Store
	// transact runs one transaction, which executes ownWrite and calls enqueue.
	// It commits unless enqueue returns an error.
	transact func(ctx context.Context, enqueue func(store.Appender) error) error
	// db is any pool on the same database. The checks make and count the
	// application's own rows with it.
	db *sql.DB
}

// ownWrite is the application's part of each transaction.
const ownWrite = "INSERT INTO invoices (cents) VALUES (4200)"

// checkDriver enqueues seeded random events in the application's transactions,
// and checks what is stored and what arrives at a receiver.
func checkDriver(t *testing.T, app application) {
	ctx := t.Context()
	_, err := app.db.ExecContext(ctx, "CREATE TABLE invoices (cents integer)")
	require.NoError(t, err)
	d, err := delivery.New(app.store, delivery.Config{
		AllowHTTP: true, AllowNetworks: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")},
		Logger: slog.New(slog.DiscardHandler),
	})
	require.NoError(t, err)
	url, received := startReceiver(t)
	random := generator{rand.New(rand.NewPCG(1, 2))}
	tenants := []string{"", "NULL", random.text()}
	for _, tenant := range tenants {
		_, err := d.Tenant(tenant).CreateEndpoint(ctx, delivery.EndpointSpec{URL: url})
		require.NoError(t, err)
	}

	var committed []delivery.Event
	var transactions int
	errAbandoned := errors.New("abandoned")
	for i := range 40 {
		batch := make([]delivery.Event, 1+i%2*random.IntN(6))
		for j := range batch {
			batch[j] = random.event(tenants[random.IntN(len(tenants))], fmt.Sprintf("e%d-%d", i, j))
		}
		var outcome error
		if i%5 == 4 {
			outcome = errAbandoned
		} else {
			committed, transactions = append(committed, batch...), transactions+1
		}
		require.ErrorIs(t, app.transact(ctx, func(tx store.Appender) error {
			if err := enqueueAndRepeat(ctx, d, tx, batch); err != nil {
				return err
			}
			return outcome
		}), outcome)
	}

	var invoices int
	require.NoError(t, app.db.QueryRowContext(ctx, "SELECT count(*) FROM invoices").Scan(&invoices))
	assert.Equal(t, transactions, invoices, "the application's own rows")
	_, err = d.RunOnce(ctx)
	require.NoError(t, err)
	bodies := received()
	assert.Len(t, bodies, len(committed))
	for _, e := range committed {
		checkEvent(t, app.store, e, bodies[e.ID])
	}
	checkLabels(t, app, random)
}

// enqueueAndRepeat also checks that a repeat and a conflict are recognised, which
// takes reading the event back through the driver, and that both leave the
// transaction usable.
func enqueueAndRepeat(ctx context.Context, d *delivery.Dispatcher, tx store.Appender, batch []delivery.Event) error {
	if _, err := d.EnqueueBatchTx(ctx, tx, batch); err != nil {
		return err
	}
	again := batch[0]
	again.ID = ""
	receipt, err := d.EnqueueTx(ctx, tx, again)
	if err != nil {
		return err
	}
	if !receipt.Duplicate || receipt.EventID != batch[0].ID {
		return fmt.Errorf("the repeat of %s gave %+v", batch[0].ID, receipt)
	}
	again.Type = "another.type"
	if _, err := d.EnqueueBatchTx(ctx, tx, []delivery.Event{{Tenant: again.Tenant, Type: "never.sent"}, again}); !errors.Is(err, delivery.ErrConflict) {
		return errors.Join(errors.New("a conflict was not reported"), err)
	}
	return nil
}

func checkEvent(t *testing.T, s store.Store, e delivery.Event, bodies [][]byte) {
	t.Helper()
	found, err := s.FindEvents(t.Context(), store.FindQuery{Tenant: e.Tenant, IDs: []string{e.ID}, Limit: 1})
	require.NoError(t, err)
	require.Len(t, found, 1, e.ID)
	assert.Equal(t, e.IdempotencyKey, found[0].IdempotencyKey)
	assert.Equal(t, e.OrderingKey, found[0].OrderingKey)

	require.Len(t, bodies, 1, "requests for %s", e.ID)
	if e.ContentType != "" {
		require.Equal(t, e.Body, bodies[0], e.ID)
		return
	}
	var envelope struct{ Data map[string]string }
	require.NoError(t, json.Unmarshal(bodies[0], &envelope), "%s arrived as %q", e.ID, bodies[0])
	require.Equal(t, e.Data, envelope.Data, e.ID)
}

func checkLabels(t *testing.T, app application, random generator) {
	t.Helper()
	for i := range 10 {
		id := fmt.Sprint("labelled", i)
		labels := []store.Label{{Name: random.text(), Value: random.text()}, {Name: "n", Value: id + random.text()}}
		slices.SortFunc(labels, func(a, b store.Label) int { return strings.Compare(a.Name, b.Name) })
		require.NoError(t, app.transact(t.Context(), func(tx store.Appender) error {
			_, err := tx.Append(t.Context(), store.AppendRequest{
				Events: []store.Event{{ID: id, Type: "labelled", Labels: labels}},
				Route:  func(int, store.Routing) ([]store.Delivery, error) { return nil, nil },
			})
			return err
		}))
		found, err := app.store.FindEvents(t.Context(), store.FindQuery{Labels: labels, Limit: 10})
		require.NoError(t, err)
		require.Len(t, found, 1, "events with %q", labels)
		assert.Equal(t, id, found[0].ID)
	}
}

// startReceiver returns a URL, and a function that gives the bodies sent to it by event id.
func startReceiver(t *testing.T) (url string, received func() map[string][][]byte) {
	var mu sync.Mutex
	bodies := map[string][][]byte{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		mu.Lock()
		defer mu.Unlock()
		id := r.Header.Get("webhook-id")
		bodies[id] = append(bodies[id], body)
	}))
	t.Cleanup(server.Close)
	return server.URL, func() map[string][][]byte {
		server.Close() // waits for the handlers
		return bodies
	}
}

// awkward is text that has a meaning in SQL, in an array's or a byte string's
// text form, or to a driver that looks for placeholders.
var awkward = []string{`\`, `\x`, `\x41`, `\000`, `"`, `'`, `{`, `}`, `,`, `NULL`, `$1`, `?`, `:name`, `@p`, `%`, `--`, `;`, `a b`, `é`, `日本`, `🙂`, `0`, `1e3`, `2026-01-02 03:04:05`}

type generator struct{ *rand.Rand }

func (g generator) text() string {
	var b strings.Builder
	for range 1 + g.IntN(4) {
		b.WriteString(awkward[g.IntN(len(awkward))])
	}
	return b.String()
}

func (g generator) event(tenant, id string) delivery.Event {
	e := delivery.Event{Tenant: tenant, ID: id, Type: "invoice.paid", IdempotencyKey: g.text() + id}
	if g.IntN(2) == 0 {
		e.OrderingKey = g.text()
	}
	switch g.IntN(4) {
	case 0:
		e.Data = map[string]string{g.text(): g.text() + "\x00\n"}
	case 1:
		e.ContentType, e.Body = "text/plain", []byte(g.text())
	default:
		e.ContentType, e.Body = "application/octet-stream", make([]byte, g.IntN(1<<g.IntN(17)))
		for i := range e.Body {
			e.Body[i] = byte(g.Uint32())
		}
	}
	return e
}
