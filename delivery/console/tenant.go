package console

import (
	"cmp"
	"context"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/ui"
)

type tenantView struct {
	ID, Plan  string
	Suspended bool
	Stats     delivery.Stats
	Endpoints []delivery.Endpoint
	Pager     ui.Pager
	Recent    ui.DeliveryTable
}

func showTenant(ctx context.Context, v *visit) error {
	t := v.tenant
	endpoints, errEndpoints := t.Endpoints(ctx, delivery.PageQuery{After: v.After(), Limit: ui.PageSize})
	recent, errRecent := t.Deliveries(ctx, delivery.DeliveryQuery{Limit: ui.ShortList})
	stats, errStats := t.Stats(ctx)
	plan, errPlan := t.Plan(ctx)
	suspended, errSuspended := t.Suspended(ctx)
	if err := cmp.Or(errEndpoints, errRecent, errStats, errPlan, errSuspended); err != nil {
		return err
	}
	return ui.Render(v.Visit, "tenant", locale.Say("tenant.title"), tenantView{
		ID: t.ID(), Plan: plan, Suspended: suspended, Stats: stats, Endpoints: masked(endpoints.Items...),
		Pager: ui.PagerOf(v.Visit, endpoints, false), Recent: v.DeliveryTable(recent.Items, v.endpointNamer(ctx)),
	})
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
