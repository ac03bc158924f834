package endpoint

import (
	"bytes"
	"context"
	"time"

	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/store"
)

// pageSize is how many endpoints one store call of a long job covers, so that
// enqueues and claims get their turn in between.
const pageSize = 500

// Edit is a private copy of an endpoint, under its lock.
type Edit struct {
	store.Endpoint
	Record Record
	// Settings are the tenant's, and Now is the store's time.
	Settings store.Settings
	Now      time.Time
}

// ResetFailures clears the failure count, the probing and any hold.
func (e *Edit) ResetFailures() {
	e.Failures = 0
	e.Record.State.Pace = extra.Pace{RateAt: e.Record.State.RateAt}
}

// Versioned makes a change to the endpoint's settings or credentials, and raises its
// version unless they end up as they were.
func (e *Edit) Versioned(change func() error) error {
	before := e.contents()
	if err := change(); err != nil {
		return err
	}
	if !bytes.Equal(before, e.contents()) {
		e.Record.State.Version++
	}
	return nil
}

// contents encodes the record without its sealed form, which differs every time.
func (e *Edit) contents() []byte {
	state := e.Record.State
	state.Plain, state.KeyID, state.Sealed = extra.Encode(nil, e.Record.Credentials), "", nil
	return extra.Encode(nil, state)
}

// Delete marks the endpoint as deleted, and drops its secrets.
func (e *Edit) Delete() error {
	e.DeletedAt = e.Now
	e.Extra = nil // nothing is kept, not even what a newer release wrote
	old := e.Record.State
	e.Record = Record{State: extra.Endpoint{Generation: old.Generation, Contract: old.Contract, Version: old.Version, Calls: old.Calls}}
	return nil
}

// Encode returns the endpoint to store.
func (e *Edit) Encode() store.Endpoint {
	e.Record.State.Requires = e.Record.requirements()
	stored := e.Endpoint
	stored.Extra = extra.Encode(e.Extra, e.Record.State)
	return stored
}

// Edit changes those of the endpoints that exist and are not deleted, in one
// transaction, and returns them. It may call edit more than once for each.
func (rs *Records) Edit(ctx context.Context, keys []store.Key, edit func(*Edit) error) ([]store.Endpoint, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	targets := make([]store.Target, len(keys))
	for i, key := range keys {
		targets[i].Key = key
	}
	var edited []store.Endpoint
	_, err := rs.store.Update(ctx, store.UpdateRequest{Targets: targets, Apply: func(now time.Time, views []store.View) ([]store.Change, error) {
		edited = nil
		changes := make([]store.Change, len(views))
		for i := range views {
			view := &views[i]
			if changes[i].Endpoint = view.Endpoint; !view.Endpoint.DeletedAt.IsZero() {
				continue
			}
			e := Edit{Endpoint: view.Endpoint, Record: *rs.Decode(&view.Endpoint), Settings: view.Settings, Now: now}
			if err := edit(&e); err != nil {
				return nil, err
			}
			// The next visit works out afresh whether it has to wait.
			e.NotBefore = queue.Earlier(e.NotBefore, now)
			changes[i].Endpoint = e.Encode()
			edited = append(edited, changes[i].Endpoint)
		}
		return changes, nil
	}})
	if err != nil {
		return nil, err
	}
	rs.edited()
	return edited, nil
}

// Calls returns the calls that an endpoint remembers, even if it is deleted.
func (rs *Records) Calls(ctx context.Context, key store.Key) (calls extra.Calls, err error) {
	_, err = rs.store.Update(ctx, store.UpdateRequest{Targets: []store.Target{{Key: key}}, Apply: func(_ time.Time, views []store.View) ([]store.Change, error) {
		if calls = nil; len(views) == 0 {
			return nil, nil
		}
		calls = rs.Decode(&views[0].Endpoint).State.Calls
		return []store.Change{{Endpoint: views[0].Endpoint}}, nil
	}})
	return calls, err
}

// EditAll changes each of a tenant's endpoints, a page at a time.
func (rs *Records) EditAll(ctx context.Context, tenant string, edit func(*Edit) error) error {
	return rs.EachPage(ctx, store.EndpointQuery{Tenant: tenant}, func(page []store.Endpoint) error {
		keys := make([]store.Key, len(page))
		for i := range page {
			keys[i] = page[i].Key()
		}
		_, err := rs.Edit(ctx, keys, edit)
		return err
	})
}

// EachPage passes the endpoints that q selects to visit, a page at a time.
func (rs *Records) EachPage(ctx context.Context, q store.EndpointQuery, visit func([]store.Endpoint) error) error {
	for q.Limit = pageSize; ; {
		page, err := rs.store.Endpoints(ctx, q)
		if err != nil || len(page) == 0 {
			return err
		}
		if err := visit(page); err != nil {
			return err
		}
		q.After = page[len(page)-1].Key()
	}
}
