package console

import (
	"cmp"
	"context"
	"time"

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
	recent, errRecent := t.Deliveries(ctx, delivery.DeliveryQuery{Limit: shortList})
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

type endpointView struct {
	Endpoint  delivery.Endpoint
	Suspended bool
	Stats     delivery.Stats
	Chart     *ui.Chart
	Recent    ui.DeliveryTable
	// LastFailure is the latest attempt, if it failed.
	LastFailure *ui.Answer
	// Recovery is nil if nothing can be recovered now.
	Recovery *ui.Recovery
}

func showEndpoint(ctx context.Context, v *visit) error {
	t := v.tenant
	e, err := t.Endpoint(ctx, v.ID)
	if err != nil {
		return err
	}
	stats, errStats := t.EndpointStats(ctx, e.ID)
	attempts, errAttempts := t.Attempts(ctx, delivery.AttemptQuery{EndpointID: e.ID, Limit: ui.ChartAttempts})
	recent, errRecent := t.Deliveries(ctx, delivery.DeliveryQuery{EndpointID: e.ID, Limit: shortList})
	suspended, errSuspended := t.Suspended(ctx)
	if err := cmp.Or(errStats, errAttempts, errRecent, errSuspended); err != nil {
		return err
	}
	view := endpointView{
		Endpoint: masked(e)[0], Suspended: suspended, Stats: stats,
		Chart: ui.ChartOf(v.Locale, attempts.Items, time.Now()), Recent: v.DeliveryTable(recent.Items, nil),
	}
	if len(attempts.Items) > 0 && attempts.Items[0].Error != "" {
		view.LastFailure = new(v.Answer(attempts.Items[0], ""))
	}
	if stats.Dead > 0 && e.Active && !suspended {
		if view.Recovery, err = v.Recovery(ctx, t, stats.Dead); err != nil {
			return err
		}
	}
	return ui.Render(v.Visit, "endpoint", locale.Say("endpoint.title"), view)
}
