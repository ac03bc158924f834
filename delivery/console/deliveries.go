package console

import (
	"context"
	"errors"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/ui"
)

type deliveriesView struct {
	Tenant   string
	Query    delivery.DeliveryQuery
	Statuses []delivery.Status
	Table    ui.DeliveryTable
	Pager    ui.Pager
}

func showDeliveries(ctx context.Context, v *visit) error {
	q := delivery.DeliveryQuery{
		EndpointID: v.Param("endpoint"), EventID: v.Param("find"), EventType: v.Param("type"), Status: delivery.Status(v.Param("status")),
		After: v.After(), Limit: ui.PageSize,
	}
	page, err := v.tenant.Deliveries(ctx, q)
	if err != nil {
		return err
	}
	return ui.Render(v.Visit, "deliveries", locale.Say("deliveries.title"), deliveriesView{
		Tenant: v.tenant.ID(), Query: q, Statuses: ui.Statuses,
		Table: v.DeliveryTable(page.Items, v.endpointNamer(ctx)), Pager: ui.PagerOf(v.Visit, page, true),
	})
}

type deliveryView struct {
	ui.History
	Back string
	// Endpoint is nil once it is deleted.
	Endpoint *delivery.Endpoint
}

func showDelivery(ctx context.Context, v *visit) error {
	d, err := v.tenant.Delivery(ctx, v.ID)
	if err != nil {
		return err
	}
	view := deliveryView{Back: v.Back(v.Link("deliveries"))}
	if view.History, err = v.History(ctx, v.tenant, d); err != nil {
		return err
	}
	if e, err := v.tenant.Endpoint(ctx, d.EndpointID); err == nil {
		view.Endpoint = &masked(e)[0]
	} else if !errors.Is(err, delivery.ErrNotFound) {
		return err
	}
	return ui.Render(v.Visit, "delivery", locale.Say("delivery.title"), view)
}
