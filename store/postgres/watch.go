package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/jackc/pgx/v5"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/internal/sqlstore"
)

const (
	// notifyEvery spaces out notifications, each of which takes a lock that the
	// whole cluster shares.
	notifyEvery = 20 * time.Millisecond
	// maxHintBytes is within the 8,000 bytes that a notification can carry.
	maxHintBytes = 7900
	// maxHintsPerTenant keeps a tenant with many endpoints from crowding the others out.
	maxHintsPerTenant = 8
	maxHints          = 128
)

// hints gathers the endpoints that have got work since the last notification.
type hints struct {
	waiting chan struct{}

	mu      sync.Mutex
	tenants map[string][]string
	count   int
	// unnamed reports work that there was no room to name.
	unnamed bool
}

func (h *hints) add(endpoints []store.Key) {
	if len(endpoints) == 0 {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.tenants == nil {
		h.tenants = map[string][]string{}
	}
	for _, key := range endpoints {
		switch ids := h.tenants[key.Tenant]; {
		case slices.Contains(ids, key.ID):
		case len(ids) == maxHintsPerTenant || h.count == maxHints:
			h.unnamed = true
		default:
			h.tenants[key.Tenant] = append(ids, key.ID)
			h.count++
		}
	}
	signal(h.waiting)
}

// take returns the payloads to send. One is a JSON array of tenants and ids in turn, and
// an empty one stands for work that is not named.
func (h *hints) take() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	var names []string
	for tenant, ids := range h.tenants {
		for _, id := range ids {
			names = append(names, tenant, id)
		}
	}
	var payloads []string
	named, err := json.Marshal(names)
	fits := err == nil && len(named) <= maxHintBytes
	if fits && len(names) > 0 {
		payloads = append(payloads, string(named))
	}
	if !fits || h.unnamed {
		payloads = append(payloads, "")
	}
	h.tenants, h.count, h.unnamed = nil, 0, false
	return payloads
}

// hinted returns the endpoints that a payload names.
func hinted(payload string) []store.Key {
	var names []string
	if json.Unmarshal([]byte(payload), &names) != nil {
		return nil
	}
	var endpoints []store.Key
	for i := 1; i < len(names); i += 2 {
		endpoints = append(endpoints, store.Key{Tenant: names[i-1], ID: names[i]})
	}
	return endpoints
}

func (db *database) channel() string { return fmt.Sprintf("outhook_%08x", uint32(db.schema.hash(""))) }

// announce tells other nodes of committed appends. It is never done inside the
// append's transaction, let alone the application's.
func (db *database) announce(ctx context.Context) {
	_ = db.withCall(ctx, db.pool, func(c *call) error { // only a hint: polling finds the work too
		return c.send(ctx, []sqlstore.Statement{stmt("SELECT pg_notify(?, unnest(?))", db.channel(), db.hints.take())})
	})
}

// Watch implements [store.Watcher] with LISTEN, on a connection of its own.
// Behind a pooler it returns at once, and polling does the work.
func (s *Store) Watch(ctx context.Context, wake func(endpoints []store.Key)) {
	if s.db.proxied {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.db.life, cancel)()

	retry := backoff.NewExponentialBackOff(backoff.WithMaxInterval(5*time.Second), backoff.WithMaxElapsedTime(0))
	_ = backoff.Retry(func() error { // ends only with ctx
		return s.db.listen(ctx, func(endpoints []store.Key) {
			retry.Reset()
			wake(endpoints)
		})
	}, backoff.WithContext(retry, ctx))
}

// listen returns when its connection fails, goes silent or turns out to lead to
// a server that is no longer the primary.
func (db *database) listen(ctx context.Context, wake func([]store.Key)) error {
	pooled, err := db.acquire(ctx, db.pool)
	if err != nil {
		return err
	}
	conn := pooled.Hijack()
	defer func() { _ = conn.Close(ctx) }() // closes the socket whatever it returns
	renew := func() error {
		ctx, cancel := context.WithTimeout(ctx, db.health.patience)
		defer cancel()
		var readOnly bool
		if err := conn.QueryRow(ctx, "SELECT current_setting('transaction_read_only') = 'on'", pgx.QueryExecModeExec).Scan(&readOnly); err != nil {
			return err
		}
		if readOnly {
			return errReadOnly
		}
		_, err := conn.Exec(ctx, "LISTEN "+db.channel())
		return err
	}
	if err := renew(); err != nil {
		return err
	}
	wake(nil) // for what was missed while not listening
	for {
		db.relay(ctx, conn, wake)
		if err := renew(); err != nil {
			return err
		}
	}
}

// relay passes notifications on, until the connection fails or is due to be checked.
func (db *database) relay(ctx context.Context, conn *pgx.Conn, wake func([]store.Key)) {
	ctx, cancel := context.WithTimeout(ctx, db.health.patience)
	defer cancel()
	for {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return
		}
		wake(hinted(notification.Payload))
	}
}
