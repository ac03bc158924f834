package storetest

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/memory"
)

// extended is a memory store whose optional methods can be replaced.
type extended struct {
	*memory.Store
	find        method[store.FindQuery, []store.Event]
	eraseEvents method[store.EraseEventsRequest, store.EraseEventsResult]
	pruneTenant func(context.Context, string, store.PruneRequest) (store.PruneResult, error)
	tenants     method[store.TenantQuery, []store.TenantSettings]
}

func extend(change func(x *extended)) func(store.Store) store.Store {
	return func(st store.Store) store.Store {
		m := st.(*memory.Store)
		x := &extended{m, m.FindEvents, m.EraseEvents, m.PruneTenant, m.Tenants}
		change(x)
		return x
	}
}

func (x *extended) FindEvents(ctx context.Context, q store.FindQuery) ([]store.Event, error) {
	return x.find(ctx, q)
}

func (x *extended) EraseEvents(ctx context.Context, q store.EraseEventsRequest) (store.EraseEventsResult, error) {
	return x.eraseEvents(ctx, q)
}

func (x *extended) PruneTenant(ctx context.Context, tenant string, q store.PruneRequest) (store.PruneResult, error) {
	return x.pruneTenant(ctx, tenant, q)
}

func (x *extended) Tenants(ctx context.Context, q store.TenantQuery) ([]store.TenantSettings, error) {
	return x.tenants(ctx, q)
}

var brokenOptions = []brokenStore{
	{"ignores an ended context in Tenants", 1, by(optionalEndedContext), extend(func(x *extended) {
		x.tenants = func(ctx context.Context, q store.TenantQuery) ([]store.TenantSettings, error) {
			return x.Store.Tenants(context.WithoutCancel(ctx), q)
		}
	})},
	{"leaves out successors that are not due", 14, by(successors), patch(func(p *patched) {
		p.update.before(func(req *store.UpdateRequest) {
			apply := req.Apply
			req.Apply = func(now time.Time, views []store.View) ([]store.Change, error) {
				return apply(now, pluck(views, func(v store.View) store.View {
					v.Successors = filter(v.Successors, func(d store.Delivery) bool { return hasCome(d.DueAt) })
					return v
				}))
			}
		})
	})},
	{"folds the case of Containing", 16, by(containing), patch(func(p *patched) {
		p.endpoints.before(func(q *store.EndpointQuery) { q.Containing = strings.ToLower(q.Containing) })
	})},
	{"finds by the first label only", 16, by(findEvents), extend(func(x *extended) {
		x.find.before(func(q *store.FindQuery) { q.Labels = q.Labels[:min(1, len(q.Labels))] })
	})},
	{"ends a search at the label of a pruned event", 19, by(labelsGoWithEvents), extend(func(x *extended) {
		x.find.after(func(_ store.FindQuery, page *[]store.Event) { *page = nil })
	})},
	{"passes over the event at which it stopped", 19, by(removeLarge), patch(func(p *patched) {
		p.prune.before(func(req *store.PruneRequest) { req.Limit = 1 })
		p.prune.after(func(_ store.PruneRequest, res *store.PruneResult) { res.Next += min(res.Next, 1) })
	})},
	{"prunes every tenant for one", 19, by(pruneTenant), extend(func(x *extended) {
		x.pruneTenant = func(ctx context.Context, _ string, req store.PruneRequest) (store.PruneResult, error) {
			return x.Prune(ctx, req)
		}
	})},
	{"lists tenants after From", 16, by(listTenants), extend(func(x *extended) {
		x.tenants.before(func(q *store.TenantQuery) { q.From += "\x01" })
	})},
	{"erases the selected events all at once", 20, by(eraseEvents, eraseEventsUnderLoad), extend(func(x *extended) {
		x.eraseEvents.before(func(req *store.EraseEventsRequest) { req.Limit = math.MaxInt })
	})},
	{"does not erase what is in flight", 20, by(eraseHeads), extend(func(x *extended) {
		x.eraseEvents.before(func(req *store.EraseEventsRequest) {
			flying, _ := x.Deliveries(context.Background(), store.DeliveryQuery{Tenant: req.Tenant, Status: store.StatusInFlight, Limit: plenty})
			req.IDs = filter(req.IDs, func(id string) bool { return !slices.Contains(eventIDs(flying), id) })
		})
	})},
}

// ignoresOptions drops each field that a store may ignore, and erases one event
// at a time.
func ignoresOptions(p *patched) {
	p.append.before(func(req *store.AppendRequest) { req.Labels = nil })
	p.endpoints.before(func(q *store.EndpointQuery) { q.Containing = "" })
	p.erase.before(func(req *store.EraseRequest) { req.Limit = 1 })
	p.update.before(func(req *store.UpdateRequest) {
		req.Targets = pluck(req.Targets, func(t store.Target) store.Target {
			t.Successors = false
			return t
		})
	})
}
