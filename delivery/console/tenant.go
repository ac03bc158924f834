package console

import (
	"cmp"
	"context"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/staff"
	"github.com/outhook/outhook/delivery/internal/ui"
)

type tenantsView struct {
	Tenants       []delivery.TenantSummary
	OnlySuspended bool
	Pager         ui.Pager
}

func showTenants(ctx context.Context, v *visit) error {
	q := delivery.TenantQuery{Suspended: v.Param("suspended") != "", After: v.After(), Limit: 4 * ui.PageSize}
	page, err := v.d.Tenants(ctx, q)
	if err != nil {
		return err
	}
	return ui.Render(v.Visit, "tenants", locale.Say("tenants.title"), tenantsView{page.Items, q.Suspended, ui.PagerOf(v.Visit, page, false)})
}

type tenantView struct {
	ID, Plan  string
	Suspended bool
	Troubles  []delivery.Trouble
	// DeletedBlocks are the ids of blocked endpoints that the customer has deleted.
	DeletedBlocks []string
	Stats         delivery.Stats
	Endpoints     []delivery.Endpoint
	Pager         ui.Pager
	Recent        ui.DeliveryTable
}

func showTenant(ctx context.Context, v *visit) error {
	t := v.tenant
	endpoints, errEndpoints := t.Endpoints(ctx, delivery.PageQuery{After: v.After(), Limit: ui.PageSize})
	recent, errRecent := t.Deliveries(ctx, delivery.DeliveryQuery{Limit: ui.ShortList})
	stats, errStats := t.Stats(ctx)
	plan, errPlan := t.Plan(ctx)
	suspended, errSuspended := t.Suspended(ctx)
	troubles, errTroubles := v.d.Troubles(ctx, delivery.TroubleQuery{Tenant: new(t.ID())})
	blocks, errBlocks := staff.DeletedBlocks(ctx, v.d, t.ID())
	if err := cmp.Or(errEndpoints, errRecent, errStats, errPlan, errSuspended, errTroubles, errBlocks); err != nil {
		return err
	}
	view := tenantView{
		ID: t.ID(), Plan: plan, Suspended: suspended, DeletedBlocks: blocks, Stats: stats, Endpoints: masked(endpoints.Items...),
		Pager: ui.PagerOf(v.Visit, endpoints, false), Recent: v.DeliveryTable(recent.Items, v.endpointNamer(ctx)),
	}
	if len(troubles.Tenants) > 0 && !suspended {
		view.Troubles = troubles.Tenants[0].Troubles
	}
	return ui.Render(v.Visit, "tenant", locale.Say("tenant.title"), view)
}

// endpointNamer calls an endpoint by its URL, or by its id if that cannot be read.
func (v *visit) endpointNamer(ctx context.Context) func(id string) string {
	names := map[string]string{}
	return func(id string) string {
		if names[id] == "" {
			names[id] = id
			if e, err := v.tenant.Endpoint(ctx, id); err == nil {
				names[id] = ui.Name(masked(e)[0])
			}
		}
		return names[id]
	}
}

func showEndpoint(ctx context.Context, v *visit) error {
	e, err := v.tenant.Endpoint(ctx, v.ID)
	if err != nil {
		return err
	}
	activity, err := v.Activity(ctx, v.tenant, masked(e)[0])
	if err != nil {
		return err
	}
	return ui.Render(v.Visit, "endpoint", locale.Say("endpoint.title"), activity)
}
