package storetest

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/outhook/outhook/store"
)

// watched is the store under test. In every check, it reports a callback that
// is running after its method has returned.
type watched struct {
	store.Store
	session *session
}

// call follows one call of a method that has a callback.
type call struct {
	session  *session
	callback string
	returned atomic.Bool
}

func (c *call) callbackEnded() {
	if c.returned.Load() {
		c.session.report(3, "%s ran after its method had returned", c.callback)
	}
}

func (w watched) Append(ctx context.Context, req store.AppendRequest) (store.AppendResult, error) {
	c, route := &call{session: w.session, callback: "Route or Repeat"}, req.Route
	defer c.returned.Store(true)
	req.Route = func(i int, r store.Routing) ([]store.Delivery, error) {
		defer c.callbackEnded()
		return route(i, r)
	}
	if repeat := req.Repeat; repeat != nil {
		req.Repeat = func(i int, first *store.Event, cancelled bool) error {
			defer c.callbackEnded()
			return repeat(i, first, cancelled)
		}
	}
	return w.Store.Append(ctx, req)
}

func (w watched) Update(ctx context.Context, req store.UpdateRequest) (store.UpdateResult, error) {
	c, apply := &call{session: w.session, callback: "Update's Apply"}, req.Apply
	defer c.returned.Store(true)
	req.Apply = func(now time.Time, views []store.View) ([]store.Change, error) {
		defer c.callbackEnded()
		return apply(now, views)
	}
	return w.Store.Update(ctx, req)
}

func (w watched) PutEndpoint(ctx context.Context, req store.PutEndpointRequest) error {
	c, build := &call{session: w.session, callback: "Build"}, req.Build
	defer c.returned.Store(true)
	req.Build = func(slot store.Slot) (store.Endpoint, []store.TrailEntry, error) {
		defer c.callbackEnded()
		return build(slot)
	}
	return w.Store.PutEndpoint(ctx, req)
}

func (w watched) Settings(ctx context.Context, req store.SettingsRequest) (store.Settings, error) {
	c, apply := &call{session: w.session, callback: "Settings' Apply"}, req.Apply
	defer c.returned.Store(true)
	if apply != nil {
		req.Apply = func(now time.Time, old store.Settings) (store.Settings, []store.TrailEntry, error) {
			defer c.callbackEnded()
			return apply(now, old)
		}
	}
	return w.Store.Settings(ctx, req)
}

func (w watched) Record(ctx context.Context, req store.RecordRequest) (store.Record, error) {
	c, apply := &call{session: w.session, callback: "Record's Apply"}, req.Apply
	defer c.returned.Store(true)
	if apply != nil {
		req.Apply = func(now time.Time, old store.Record) (store.Record, error) {
			defer c.callbackEnded()
			return apply(now, old)
		}
	}
	return w.Store.Record(ctx, req)
}

func (w watched) Prune(ctx context.Context, req store.PruneRequest) (store.PruneResult, error) {
	c, expired := &call{session: w.session, callback: "Expired"}, req.Expired
	defer c.returned.Store(true)
	req.Expired = func(now time.Time, candidate store.Candidate) bool {
		defer c.callbackEnded()
		if candidate.Unfinished {
			w.session.report(21, "Expired was asked about an event that is unfinished: %+v", candidate)
		}
		return expired(now, candidate)
	}
	return w.Store.Prune(ctx, req)
}
