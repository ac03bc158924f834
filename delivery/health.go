package delivery

import (
	"context"
	"time"

	"github.com/outhook/outhook/delivery/internal/storestate"
	"github.com/outhook/outhook/store"
)

// Health returns nil if Run is running, has just reached a store that takes writes,
// and can serve every endpoint that has work. Otherwise it says what is wrong, and
// names the endpoints if only some are held up. A receiver that fails is not a fault
// here. Health does no I/O.
func (d *Dispatcher) Health() error { return d.engine.Health() }

// Ping returns nil if the store answers and would take an event now. It writes
// nothing. It is the readiness check for a node that enqueues but does not run.
func (d *Dispatcher) Ping(ctx context.Context) error {
	if pinger, ok := d.store.(store.Pinger); ok {
		return pinger.Ping(ctx)
	}
	_, err := storestate.Read(ctx, d.store)
	return err
}

// Lateness is how long Run has been keeping work waiting for reasons of the sender's
// own: the store is slow or failing, or a tenant that has no request in flight and is
// not slow cannot get a worker. No one customer can raise it, so it suits an alert.
// It is zero if Run is not running, and does no I/O.
func (d *Dispatcher) Lateness() time.Duration { return d.engine.Lateness() }
