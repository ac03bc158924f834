package portal

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/ui"
	"github.com/outhook/outhook/delivery/internal/web"
)

type deliveriesView struct {
	Table     ui.DeliveryTable
	Pager     ui.Pager
	Directory directory
	Types     []delivery.EventType
	Statuses  []delivery.Status
	Periods   []ui.Period

	Find, EndpointID, Status, Period, EventType string
}

// Filtered reports whether the list leaves anything out.
func (view deliveriesView) Filtered() bool {
	return cmp.Or(view.Find, view.EndpointID, view.Status, view.Period, view.EventType, view.Pager.Previous) != ""
}

func showDeliveries(ctx context.Context, v *visit) error {
	view := deliveriesView{
		Statuses: ui.Statuses, Periods: ui.Periods, Types: v.h.gate.Catalogue(), EventType: v.Param("type"),
		Find: v.Param("find"), EndpointID: v.Param("endpoint"), Status: v.Param("status"), Period: v.Param("period"),
	}
	if v.Param("by") == "label" {
		return showLabelled(ctx, v, view.Find)
	}
	if view.Find != "" {
		if d, err := v.customer.Delivery(ctx, view.Find); err == nil {
			v.Redirect(ui.Link("delivery", "id", d.ID))
			return nil
		} else if !errors.Is(err, delivery.ErrNotFound) {
			return err
		}
	}
	since, errPeriod := ui.PeriodStart(view.Period, time.Now())
	all, errAll := v.directory(ctx)
	if err := cmp.Or(errPeriod, errAll); err != nil {
		return err
	}
	page, err := v.customer.Deliveries(ctx, delivery.DeliveryQuery{
		EndpointID: view.EndpointID, EventID: view.Find, Status: delivery.Status(view.Status), EventType: view.EventType,
		Since: since, After: v.After(), Limit: ui.PageSize,
	})
	switch missing := errors.Is(err, delivery.ErrNotFound); {
	case missing && strings.Contains(view.Find, "="):
		v.Redirect(ui.Link("deliveries", "find", view.Find, "by", "label"))
		return nil
	case missing && view.Find != "":
		v.Outcome.Refusal = v.Explain(err) // keep the search box on the page
	case err != nil:
		return err
	}
	view.Directory, view.Table, view.Pager = all, v.DeliveryTable(page.Items, all.Name), ui.PagerOf(v.Visit, page, true)
	return ui.Render(v.Visit, "deliveries", locale.Say("deliveries.title"), view)
}

type labelledView struct {
	Find  string
	Table ui.EventTable
	Pager ui.Pager
}

// showLabelled lists the events that have the typed labels.
func showLabelled(ctx context.Context, v *visit, typed string) error {
	var page delivery.Page[delivery.StoredEvent]
	labels, err := web.ParseLabels(typed)
	if err == nil {
		page, err = v.customer.FindEvents(ctx, delivery.EventQuery{Labels: labels, After: v.After(), Limit: ui.PageSize})
	}
	if err != nil {
		v.Outcome.Refusal = v.Explain(err)
	}
	view := labelledView{Find: typed, Pager: ui.PagerOf(v.Visit, page, false)}
	for _, e := range page.Items {
		view.Table.Rows = append(view.Table.Rows, ui.EventRow{StoredEvent: e, Link: ui.Link("deliveries", "find", e.ID)})
	}
	return ui.Render(v.Visit, "labelled", locale.Say("events.title"), view)
}
