package console

import (
	"context"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/staff"
	"github.com/outhook/outhook/delivery/internal/ui"
)

type deliveriesView struct {
	ui.Log
	Tenant string
}

func showDeliveries(ctx context.Context, v *visit) error {
	var types []string
	for _, t := range v.d.EventTypes() {
		types = append(types, t.Name)
	}
	log, err := v.Log(ctx, v.tenant, types, v.endpointNamer(ctx))
	if err != nil {
		return err
	}
	return ui.Render(v.Visit, "deliveries", locale.Say("deliveries.title"), deliveriesView{log, v.tenant.ID()})
}

type deliveryView struct {
	ui.History
	Back string
	// Waiting says why it is pending.
	Waiting []string
}

func showDelivery(ctx context.Context, v *visit) error {
	d, err := v.tenant.Delivery(ctx, v.ID)
	if err != nil {
		return err
	}
	history, err := v.History(ctx, v.tenant, d, func(e delivery.Endpoint) delivery.Endpoint { return masked(e)[0] })
	if err != nil {
		return err
	}
	waiting, err := staff.WhyWaiting(ctx, v.d, d, v.Locale.Time)
	if err != nil {
		return err
	}
	return ui.Render(v.Visit, "delivery", locale.Say("delivery.title"), deliveryView{history, v.Back(v.Link("deliveries")), waiting})
}
