package portal

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/ui"
	"github.com/outhook/outhook/delivery/internal/web"
)

type deliveriesView struct {
	ui.Log
	Directory directory
}

func showDeliveries(ctx context.Context, v *visit) error {
	if v.Param("by") == "label" {
		return showLabelled(ctx, v)
	}
	all, err := v.directory(ctx)
	if err != nil {
		return err
	}
	to, err := v.search(ctx, all)
	if err != nil {
		return err
	}
	if to != "" {
		v.Redirect(to)
		return nil
	}
	log, err := v.Log(ctx, v.customer, v.h.typeNames(), all.Name)
	if err != nil && !v.Outcome.Refused() {
		return err
	}
	return ui.Render(v.Visit, "deliveries", locale.Say("deliveries.title"), deliveriesView{log, all})
}

// search tries the search box's text as each thing that people look for, and returns the link
// to what it is. An event has none, since it narrows this page. Nor has what is not found.
func (v *visit) search(ctx context.Context, all directory) (link string, err error) {
	text := v.Param("find")
	if text == "" {
		return "", nil
	}
	if d, err := v.customer.Delivery(ctx, text); !errors.Is(err, delivery.ErrNotFound) {
		return ui.Link("delivery", "id", d.ID), err
	}
	if _, err := v.customer.Event(ctx, text); !errors.Is(err, delivery.ErrNotFound) {
		return "", err
	}
	endpoints := all.find(text)
	if len(endpoints) == 1 {
		return ui.Link("deliveries", "endpoint", endpoints[0].ID), nil
	}
	hint := locale.SayCount("search.several", len(endpoints))
	if len(endpoints) == 0 {
		if web.LooksLikeLabels(text) {
			return ui.Link("deliveries", "find", text, "by", "label"), nil
		}
		hint = missedSearch(text)
	}
	v.Outcome.Refusal = &web.Refusal{Status: http.StatusNotFound, Field: "find", Message: hint}
	return "", nil
}

func missedSearch(text string) locale.Message {
	if strings.ContainsAny(text, "./ ") || strings.EqualFold(text, "localhost") {
		return locale.Say("search.unknown")
	}
	return locale.Say("search.needs_name", "value", fmt.Sprintf("%.64s", text))
}

type labelledView struct {
	Find  string
	Table ui.EventTable
	Pager ui.Pager
}

// showLabelled lists the events that have the typed labels.
func showLabelled(ctx context.Context, v *visit) error {
	var page delivery.Page[delivery.StoredEvent]
	labels, err := web.SearchLabels(v.Param("find"))
	if err == nil {
		page, err = v.customer.FindEvents(ctx, delivery.EventQuery{Labels: labels, After: v.After(), Limit: ui.PageSize})
	}
	if err != nil {
		refusal := *v.Explain(err)
		if refusal.Field == "label" {
			refusal.Field = "find"
		}
		v.Outcome.Refusal = &refusal
	}
	view := labelledView{Find: v.Param("find"), Pager: ui.PagerOf(v.Visit, page, true)}
	for _, e := range page.Items {
		view.Table.Rows = append(view.Table.Rows, ui.EventRow{StoredEvent: e, Link: ui.Link("deliveries", "find", e.ID)})
	}
	return ui.Render(v.Visit, "labelled", locale.Say("events.title"), view)
}
