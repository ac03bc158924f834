package storetest

import (
	"context"
	"slices"
	"time"

	"github.com/outhook/outhook/store"
)

// method is any of a store's methods but PutEndpoint.
type method[Q, R any] func(context.Context, Q) (R, error)

// patched is a store whose methods can be replaced one at a time.
type patched struct {
	store.Store
	put         func(context.Context, store.PutEndpointRequest) error
	append      method[store.AppendRequest, store.AppendResult]
	ready       method[store.ReadyQuery, store.ReadyResult]
	update      method[store.UpdateRequest, store.UpdateResult]
	settings    method[store.SettingsRequest, store.Settings]
	record      method[store.RecordRequest, store.Record]
	records     method[store.RecordQuery, []store.Record]
	tenants     method[store.TenantQuery, []store.Tenant]
	endpoints   method[store.EndpointQuery, []store.Endpoint]
	deliveries  method[store.DeliveryQuery, []store.Delivery]
	attempts    method[store.AttemptQuery, []store.Attempt]
	events      method[store.EventQuery, store.EventsResult]
	find        method[store.FindQuery, []store.Event]
	count       method[store.CountQuery, store.Counts]
	backlogs    method[store.BacklogQuery, store.BacklogsResult]
	trail       method[store.TrailQuery, []store.TrailEntry]
	usage       method[store.UsageQuery, []store.Usage]
	prune       method[store.PruneRequest, store.PruneResult]
	sweep       method[store.SweepRequest, store.SweepResult]
	eraseEvents method[store.EraseEventsRequest, store.EraseEventsResult]
	erase       method[store.EraseRequest, store.EraseResult]
}

func patch(change func(p *patched)) func(store.Store) store.Store {
	return func(st store.Store) store.Store {
		p := &patched{
			st, st.PutEndpoint, st.Append, st.Ready, st.Update, st.Settings, st.Record, st.Records, st.Tenants, st.Endpoints, st.Deliveries,
			st.Attempts, st.Events, st.FindEvents, st.Count, st.Backlogs, st.Trail, st.Usage, st.Prune, st.Sweep, st.EraseEvents, st.Erase,
		}
		change(p)
		return p
	}
}

// before changes what a method is asked.
func (m *method[Q, R]) before(change func(*Q)) {
	inner := *m
	*m = func(ctx context.Context, q Q) (R, error) {
		change(&q)
		return inner(ctx, q)
	}
}

// after changes what a method answers.
func (m *method[Q, R]) after(change func(Q, *R)) {
	inner := *m
	*m = func(ctx context.Context, q Q) (R, error) {
		r, err := inner(ctx, q)
		if err == nil {
			change(q, &r)
		}
		return r, err
	}
}

func (p *patched) eachEvent(change func(*store.Event)) {
	p.append.before(func(req *store.AppendRequest) {
		req.Events = pluck(req.Events, func(e store.Event) store.Event {
			change(&e)
			return e
		})
	})
}

func (p *patched) eachChange(change func(*store.Change)) {
	p.update.before(func(req *store.UpdateRequest) {
		apply := req.Apply
		req.Apply = func(now time.Time, views []store.View) ([]store.Change, error) {
			changes, err := apply(now, views)
			return pluck(changes, func(c store.Change) store.Change {
				change(&c)
				return c
			}), err
		}
	})
}

func (p *patched) eachTarget(change func(*store.Target)) {
	p.update.before(func(req *store.UpdateRequest) {
		req.Targets = slices.Clone(req.Targets)
		for i := range req.Targets {
			change(&req.Targets[i])
		}
	})
}

func (p *patched) eachView(change func(store.Target, *store.View)) {
	p.update.before(func(req *store.UpdateRequest) {
		apply, targets := req.Apply, req.Targets
		req.Apply = func(now time.Time, views []store.View) ([]store.Change, error) {
			return apply(now, pluck(views, func(v store.View) store.View {
				change(targets[slices.IndexFunc(targets, func(t store.Target) bool { return t.Key == v.Endpoint.Key() })], &v)
				return v
			}))
		}
	})
}

func (p *patched) eachRouting(change func(tenant string, r *store.Routing)) {
	p.append.before(func(req *store.AppendRequest) {
		route, events := req.Route, req.Events
		req.Route = func(i int, r store.Routing) ([]store.Delivery, error) {
			change(events[i].Tenant, &r)
			return route(i, r)
		}
	})
}

func (p *patched) eachRepeat(change func(first *store.Event, cancelled *bool)) {
	p.append.before(func(req *store.AppendRequest) {
		if repeat := req.Repeat; repeat != nil {
			req.Repeat = func(i int, first *store.Event, cancelled bool) error {
				shown := *first
				change(&shown, &cancelled)
				return repeat(i, &shown, cancelled)
			}
		}
	})
}

func (p *patched) PutEndpoint(ctx context.Context, q store.PutEndpointRequest) error {
	return p.put(ctx, q)
}

func (p *patched) Append(ctx context.Context, q store.AppendRequest) (store.AppendResult, error) {
	return p.append(ctx, q)
}

func (p *patched) Ready(ctx context.Context, q store.ReadyQuery) (store.ReadyResult, error) {
	return p.ready(ctx, q)
}

func (p *patched) Update(ctx context.Context, q store.UpdateRequest) (store.UpdateResult, error) {
	return p.update(ctx, q)
}

func (p *patched) Settings(ctx context.Context, q store.SettingsRequest) (store.Settings, error) {
	return p.settings(ctx, q)
}

func (p *patched) Record(ctx context.Context, q store.RecordRequest) (store.Record, error) {
	return p.record(ctx, q)
}

func (p *patched) Records(ctx context.Context, q store.RecordQuery) ([]store.Record, error) {
	return p.records(ctx, q)
}

func (p *patched) Tenants(ctx context.Context, q store.TenantQuery) ([]store.Tenant, error) {
	return p.tenants(ctx, q)
}

func (p *patched) Endpoints(ctx context.Context, q store.EndpointQuery) ([]store.Endpoint, error) {
	return p.endpoints(ctx, q)
}

func (p *patched) Deliveries(ctx context.Context, q store.DeliveryQuery) ([]store.Delivery, error) {
	return p.deliveries(ctx, q)
}

func (p *patched) Attempts(ctx context.Context, q store.AttemptQuery) ([]store.Attempt, error) {
	return p.attempts(ctx, q)
}

func (p *patched) Events(ctx context.Context, q store.EventQuery) (store.EventsResult, error) {
	return p.events(ctx, q)
}

func (p *patched) FindEvents(ctx context.Context, q store.FindQuery) ([]store.Event, error) {
	return p.find(ctx, q)
}

func (p *patched) Count(ctx context.Context, q store.CountQuery) (store.Counts, error) {
	return p.count(ctx, q)
}

func (p *patched) Backlogs(ctx context.Context, q store.BacklogQuery) (store.BacklogsResult, error) {
	return p.backlogs(ctx, q)
}

func (p *patched) Trail(ctx context.Context, q store.TrailQuery) ([]store.TrailEntry, error) {
	return p.trail(ctx, q)
}

func (p *patched) Usage(ctx context.Context, q store.UsageQuery) ([]store.Usage, error) {
	return p.usage(ctx, q)
}

func (p *patched) Prune(ctx context.Context, q store.PruneRequest) (store.PruneResult, error) {
	return p.prune(ctx, q)
}

func (p *patched) Sweep(ctx context.Context, q store.SweepRequest) (store.SweepResult, error) {
	return p.sweep(ctx, q)
}

func (p *patched) EraseEvents(ctx context.Context, q store.EraseEventsRequest) (store.EraseEventsResult, error) {
	return p.eraseEvents(ctx, q)
}

func (p *patched) Erase(ctx context.Context, q store.EraseRequest) (store.EraseResult, error) {
	return p.erase(ctx, q)
}
