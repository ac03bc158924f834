package console

import (
	"context"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/ui"
)

type trailView struct {
	// Tenant and EndpointID name what the list is narrowed to, if anything.
	Tenant, EndpointID string
	Rows               []ui.TrailRow
	Pager              ui.Pager
}

// showTrail lists the changes of all tenants.
func showTrail(ctx context.Context, v *visit) error {
	return v.renderTrail(ctx, v.d.Changes, trailView{})
}

// showChanges lists those of one.
func showChanges(ctx context.Context, v *visit) error {
	return v.renderTrail(ctx, v.tenant.Changes, trailView{Tenant: tenantName(v.tenant.ID()), EndpointID: v.Param("endpoint")})
}

func (v *visit) renderTrail(ctx context.Context, list func(context.Context, delivery.ChangeQuery) (delivery.Page[delivery.Change], error), view trailView) error {
	page, err := list(ctx, delivery.ChangeQuery{EndpointID: view.EndpointID, After: v.After(), Limit: ui.PageSize})
	if err != nil {
		return err
	}
	for _, c := range page.Items {
		view.Rows = append(view.Rows, v.trailRow(ctx, c))
	}
	view.Pager = ui.PagerOf(v.Visit, page, true)
	return ui.Render(v.Visit, "trail", locale.Say("trail.title"), view)
}

func (v *visit) trailRow(ctx context.Context, c delivery.Change) ui.TrailRow {
	row := v.TrailRow(c)
	row.Target, row.Link = tenantName(c.Tenant), tenantLink(c.Tenant)
	if c.EndpointID != "" {
		row.Target += " · " + c.EndpointID
		if e, err := v.d.Tenant(c.Tenant).Endpoint(ctx, c.EndpointID); err == nil {
			row.Link = endpointLink(e)
		}
	}
	if c.ByCustomer && c.Actor != "" {
		row.Who = "Customer: " + row.Who // no name of theirs can pass for staff's
	}
	for i := range row.Fields {
		if f := &row.Fields[i]; f.Link != "" {
			f.Link = ui.Link("delivery", tenantParam, c.Tenant, "id", f.New)
		}
	}
	return row
}
