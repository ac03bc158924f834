package engine

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/outhook/outhook/delivery/internal/endpoint"
	"github.com/outhook/outhook/delivery/internal/storestate"
	"github.com/outhook/outhook/store"
)

// keyCheckInterval is how often a scheduler reads which keys are in use.
const keyCheckInterval = 2 * time.Second

// keyWatch tells an encryption key that this node lacks, which halts its claims,
// from one that nobody has, which makes the endpoints that it sealed unreadable.
type keyWatch struct {
	// missing is set while the store lists a key that this node lacks.
	missing error
	checked time.Time
	// unknown holds the ids of keys that sealed an endpoint but that this node does
	// not have. They are lost once a later check finds that the store does not list
	// them. Calls read lost, so it is replaced and never changed.
	unknown, lost map[string]bool
}

// keyCheck is the part of a poll that reads the keys in use. It also asks whether
// the store takes writes, which a standby would hide until there is work.
type keyCheck struct {
	unknown map[string]bool
	missing error
}

func (w *keyWatch) checkIfDue(now time.Time) *keyCheck {
	if now.Sub(w.checked) < keyCheckInterval && len(w.unknown) == len(w.lost) {
		return nil
	}
	return &keyCheck{unknown: maps.Clone(w.unknown)}
}

func (c *keyCheck) run(ctx context.Context, cfg *Config) error {
	if pinger, ok := cfg.Store.(store.Pinger); ok {
		if err := pinger.Ping(ctx); err != nil {
			return err
		}
	}
	state, err := storestate.Read(ctx, cfg.Store)
	c.missing = cfg.Endpoints.LacksKey(state)
	return err
}

// learn takes in a check, which may be nil.
func (w *keyWatch) learn(now time.Time, c *keyCheck) {
	if c == nil {
		return
	}
	if w.checked, w.missing, w.lost = now, c.missing, c.unknown; c.missing != nil {
		w.unknown, w.lost = nil, nil
	}
}

// suspect has the next poll find out whether a key is lost.
func (w *keyWatch) suspect(id string) {
	if w.unknown == nil {
		w.unknown = map[string]bool{}
	}
	w.unknown[id] = true
}

// undecided reports whether r is sealed with a key that may yet turn up.
func undecided(r *endpoint.Record, lost map[string]bool) bool {
	return errors.Is(r.Err, endpoint.ErrKeyMissing) && !lost[r.State.KeyID]
}
