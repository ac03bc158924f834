package record

import (
	"bytes"
	"context"
	"time"

	"github.com/outhook/outhook/store"
)

// pageSize is how many endpoints one store call of a long job covers, so that
// enqueues and claims get their turn in between.
const pageSize = 500

// Never is a time that does not come.
var Never = time.Date(9000, time.January, 1, 0, 0, 0, 0, time.UTC)

// Edit is a private copy of an endpoint, under its lock.
type Edit struct {
	store.Endpoint
	Record Endpoint
	// Settings are the tenant's, and Now is the store's time.
	Settings store.Settings
	Now      time.Time
	// Trail is written with the endpoint.
	Trail []store.TrailEntry
}

// ChangePace changes the endpoint's pace.
func (e *Edit) ChangePace(change func(*Pace)) {
	pace := PaceOf(&e.Endpoint)
	change(&pace)
	e.Pace = Encode(pace)
}

// ResetFailures clears the failure counts, the probing and any hold.
func (e *Edit) ResetFailures() {
	e.Failures = 0
	e.ChangePace(func(p *Pace) {
		*p = Pace{RateAt: p.RateAt, DisabledAt: p.DisabledAt, LastStatus: p.LastStatus, PulledAt: p.PulledAt}
	})
	e.SetSwitch(e.Switch())
}

// Switch says why the endpoint is disabled.
func (e *Edit) Switch() Switch { return Switch{Reason: e.DisabledReason, Cause: e.DisabledCause} }

// SetSwitch disables or enables the endpoint.
func (e *Edit) SetSwitch(s Switch) { s.ApplyTo(&e.Endpoint) }

// ApplyTo disables or enables e. It is then in trouble, unless that was its owner's wish.
func (s Switch) ApplyTo(e *store.Endpoint) {
	e.DisabledReason, e.DisabledCause, e.TroubledUntil = s.Reason, s.Cause, Never
	if s.Reason == "" || s.Cause == store.CauseOwner {
		e.TroubledUntil = time.Time{}
	}
}

// Versioned makes a change to the endpoint's settings or credentials, and raises its
// version unless they end up as they were.
func (e *Edit) Versioned(change func() error) error {
	before := e.contents()
	if err := change(); err != nil {
		return err
	}
	if !bytes.Equal(before, e.contents()) {
		e.Record.Setup.Version++
	}
	return nil
}

// contents encodes the record without its sealed form, which differs every time.
func (e *Edit) contents() []byte {
	setup := e.Record.Setup
	setup.Plain, setup.KeyID, setup.Sealed = Encode(e.Record.Credentials), "", nil
	return Encode(setup)
}

// Delete marks the endpoint as deleted, and drops its secrets and its notices.
func (e *Edit) Delete() {
	old := e.Record.Setup
	e.DeletedAt, e.Activity = e.Now, store.Activity{}
	e.Record = Endpoint{Setup: Setup{Generation: old.Generation, Contract: old.Contract, Version: old.Version, Calls: old.Calls}}
}

// Encode returns the endpoint to store. Its next visit works out afresh whether it
// has to wait.
func (e *Edit) Encode() store.Endpoint {
	stored := e.Endpoint
	stored.Extra, stored.NotBefore = Encode(e.Record.Setup), time.Time{}
	return stored
}

// Edit changes those of the endpoints that exist and are not deleted, in one
// transaction, and returns them. It may call edit more than once for each.
func (es *Endpoints) Edit(ctx context.Context, keys []store.Key, edit func(*Edit) error) ([]store.Endpoint, error) {
	var edited []store.Endpoint
	err := es.update(ctx, keys, func() { edited = nil }, func(now time.Time, v *store.View, c *store.Change) error {
		if !v.Endpoint.DeletedAt.IsZero() {
			return nil
		}
		e := Edit{Endpoint: v.Endpoint, Record: *es.Decode(&v.Endpoint), Settings: v.Settings, Now: now}
		if err := edit(&e); err != nil {
			return err
		}
		c.Endpoint, c.Trail = e.Encode(), e.Trail
		edited = append(edited, c.Endpoint)
		return nil
	})
	if err != nil {
		return nil, err
	}
	es.edited()
	return edited, nil
}

func (es *Endpoints) update(ctx context.Context, keys []store.Key, begin func(), change ChangeFunc) error {
	if len(keys) == 0 {
		return nil
	}
	targets := make([]store.Target, len(keys))
	for i, key := range keys {
		targets[i] = store.Target{Key: key, Brief: true}
	}
	return update(ctx, es.store, targets, begin, change)
}

// A ChangeFunc adds to c, which starts as a change of nothing, what to write for a view.
type ChangeFunc func(now time.Time, v *store.View, c *store.Change) error

// Update locks one endpoint, and writes what change asks for. It may call change more
// than once, or never if the endpoint does not exist.
func Update(ctx context.Context, s store.Store, target store.Target, change ChangeFunc) error {
	return update(ctx, s, []store.Target{target}, func() {}, change)
}

// update calls begin before each run of the store's callback.
func update(ctx context.Context, s store.Store, targets []store.Target, begin func(), change ChangeFunc) error {
	_, err := s.Update(ctx, store.UpdateRequest{Targets: targets, Apply: func(now time.Time, views []store.View) ([]store.Change, error) {
		begin()
		changes := make([]store.Change, len(views))
		for i := range views {
			changes[i].Endpoint = views[i].Endpoint
			if err := change(now, &views[i], &changes[i]); err != nil {
				return nil, err
			}
		}
		return changes, nil
	}})
	return err
}

// EditAll changes each of a tenant's endpoints, a page at a time.
func (es *Endpoints) EditAll(ctx context.Context, tenant string, edit func(*Edit) error) error {
	return es.EachPage(ctx, store.EndpointQuery{Tenant: tenant}, func(page []store.Endpoint) error {
		_, err := es.Edit(ctx, keysOf(page), edit)
		return err
	})
}

// Reschedule ends the wait of each endpoint that q selects, so that its next visit
// works out afresh whether it has to wait.
func (es *Endpoints) Reschedule(ctx context.Context, q store.EndpointQuery) error {
	defer es.edited()
	return es.EachPage(ctx, q, func(page []store.Endpoint) error {
		return es.update(ctx, keysOf(page), func() {}, func(_ time.Time, _ *store.View, c *store.Change) error {
			c.Endpoint.NotBefore = time.Time{}
			return nil
		})
	})
}

func keysOf(page []store.Endpoint) []store.Key {
	keys := make([]store.Key, len(page))
	for i := range page {
		keys[i] = page[i].Key()
	}
	return keys
}

// EachPage passes the endpoints that q selects to visit, a page at a time.
func (es *Endpoints) EachPage(ctx context.Context, q store.EndpointQuery, visit func([]store.Endpoint) error) error {
	for q.Limit = pageSize; ; {
		page, err := es.store.Endpoints(ctx, q)
		if err != nil || len(page) == 0 {
			return err
		}
		if err := visit(page); err != nil || len(page) < pageSize {
			return err
		}
		q.After = page[len(page)-1].Key()
	}
}

// EachBatch passes the deliveries that q selects to visit, a batch at a time, until
// it returns false.
func EachBatch(ctx context.Context, s store.Store, q store.DeliveryQuery, visit func([]store.Delivery) (more bool, err error)) error {
	for q.Limit = pageSize; ; {
		batch, err := s.Deliveries(ctx, q)
		if err != nil || len(batch) == 0 {
			return err
		}
		q.After = batch[len(batch)-1].Seq
		if more, err := visit(batch); err != nil || !more {
			return err
		}
	}
}
