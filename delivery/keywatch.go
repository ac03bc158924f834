package delivery

import (
	"context"
	"errors"
	"time"

	"github.com/outhook/outhook/delivery/internal/endpoint"
	"github.com/outhook/outhook/delivery/internal/storestate"
)

// keyCheckInterval is how often a loop reads which keys are in use.
const keyCheckInterval = 2 * time.Second

// keyWatch tells a key that this node lacks, which halts its claims, from one
// that nobody has, which makes the endpoints it sealed unreadable.
type keyWatch struct {
	// missing is set while the store lists a key that this node lacks.
	missing error
	checked time.Time
	// unknown holds the ids of keys that sealed an endpoint but are not in the
	// ring. An id turns true, for lost, once a later check found the store
	// not to list it.
	unknown map[string]bool
}

func (w *keyWatch) check(ctx context.Context, d *Dispatcher) error {
	if time.Since(w.checked) < keyCheckInterval {
		return nil
	}
	state, err := storestate.Read(ctx, d.store)
	if err != nil {
		return err
	}
	w.checked = time.Now()
	if w.missing = d.endpoints.LacksKey(state); w.missing != nil {
		clear(w.unknown)
	}
	for id := range w.unknown {
		w.unknown[id] = true
	}
	return nil
}

// decided reports whether r is either readable or beyond saving.
func (w *keyWatch) decided(r *endpoint.Record) bool {
	return !errors.Is(r.Err, ErrKeyMissing) || w.unknown[r.State.KeyID]
}

// notice has the next round check at once, if r is not decided.
func (w *keyWatch) notice(r *endpoint.Record) {
	if w.decided(r) {
		return
	}
	if w.unknown == nil {
		w.unknown = map[string]bool{}
	}
	w.unknown[r.State.KeyID], w.checked = false, time.Time{}
}
