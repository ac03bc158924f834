package portal

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/ui"
)

// table links each delivery to its page, which then leads back to this one. It
// has a column of endpoints if it is given their directory.
func (v *visit) table(deliveries []delivery.Delivery, endpoints *directory) ui.DeliveryTable {
	table, here := ui.DeliveryTable{Targets: endpoints != nil}, v.Here("from")
	for _, d := range deliveries {
		row := ui.DeliveryRow{Delivery: d, Link: ui.Link("delivery", "id", d.ID, "from", here)}
		if endpoints != nil {
			row.Target = endpoints.Name(d.EndpointID)
		}
		table.Rows = append(table.Rows, row)
	}
	return table
}

type deliveriesView struct {
	Table     ui.DeliveryTable
	Pager     ui.Pager
	Directory directory
	Statuses  []delivery.Status
	Periods   []period

	Find, EndpointID, Status, Period string
}

// Filtered reports whether the list leaves anything out.
func (view deliveriesView) Filtered() bool {
	return cmp.Or(view.Find, view.EndpointID, view.Status, view.Period, view.Pager.Previous) != ""
}

func showDeliveries(ctx context.Context, v *visit) error {
	view := deliveriesView{
		Statuses: []delivery.Status{delivery.StatusSucceeded, delivery.StatusDead, delivery.StatusPending, delivery.StatusInFlight, delivery.StatusCancelled},
		Periods:  periods,
		Find:     v.Param("find"), EndpointID: v.Param("endpoint"), Status: v.Param("status"), Period: v.Param("period"),
	}
	if view.Find != "" {
		if d, err := v.customer.Delivery(ctx, view.Find); err == nil {
			v.Redirect(ui.Link("delivery", "id", d.ID))
			return nil
		} else if !errors.Is(err, delivery.ErrNotFound) {
			return err
		}
	}
	since, errPeriod := periodStart(view.Period, time.Now())
	all, errAll := v.directory(ctx)
	if err := cmp.Or(errPeriod, errAll); err != nil {
		return err
	}
	page, err := v.customer.Deliveries(ctx, delivery.DeliveryQuery{
		EndpointID: view.EndpointID, EventID: view.Find, Status: delivery.Status(view.Status), Since: since, After: v.After(), Limit: ui.PageSize,
	})
	if errors.Is(err, delivery.ErrNotFound) && view.Find != "" {
		v.Outcome.Refusal = v.Explain(err) // keep the search box on the page
	} else if err != nil {
		return err
	}
	view.Directory, view.Table, view.Pager = all, v.table(page.Items, &all), ui.PagerOf(v.Visit, page, true)
	return ui.Render(v.Visit, "deliveries", locale.Say("deliveries.title"), view)
}
