package portal

import (
	"cmp"
	"context"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/ui"
	"github.com/outhook/outhook/delivery/internal/web"
)

type changesView struct {
	// Endpoint names the one that the list is narrowed to, if any.
	Endpoint string
	Rows     []ui.TrailRow
	Pager    ui.Pager
}

func showChanges(ctx context.Context, v *visit) error {
	only := v.Param("endpoint")
	page, errPage := v.customer.Changes(ctx, delivery.ChangeQuery{EndpointID: only, After: v.After(), Limit: ui.PageSize})
	all, errAll := v.directory(ctx)
	if err := cmp.Or(errPage, errAll); err != nil {
		return err
	}
	// People pass this page on, so it names endpoints as a reader sees them.
	for i, e := range all.Endpoints {
		all.Endpoints[i] = web.MaskedFor(e, false)
	}
	all.names = ui.Names(all.Endpoints)
	view := changesView{Endpoint: all.Name(only), Pager: ui.PagerOf(v.Visit, page, true)}
	for _, c := range page.Items {
		row := v.TrailRow(c)
		row.Target = all.Name(c.EndpointID)
		if _, exists := all.names[c.EndpointID]; exists {
			row.Link = endpointLink(c.EndpointID)
		}
		view.Rows = append(view.Rows, row)
	}
	return ui.Render(v.Visit, "changes", locale.Say("trail.title"), view)
}
