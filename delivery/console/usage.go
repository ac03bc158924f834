package console

import (
	"context"
	"time"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/ui"
	"github.com/outhook/outhook/delivery/internal/web"
)

const monthLayout = "2006-01"

type usageView struct {
	Tenant string
	Month  time.Time
	// Previous and Next name those months, unless they can have no usage.
	Previous, Next string
	Days           []delivery.Usage
	Total          delivery.Usage
}

func showUsage(ctx context.Context, v *visit) error {
	now, asked := time.Now().UTC(), v.Param("month")
	if asked == "" {
		asked = now.Format(monthLayout)
	}
	month, err := time.Parse(monthLayout, asked)
	if err != nil || month.Year() < 1970 {
		return web.Invalid("month", locale.Say("input.month"))
	}
	next := month.AddDate(0, 1, 0)
	days, err := v.tenant.Usage(ctx, delivery.UsageQuery{Since: month, Until: next})
	if err != nil {
		return err
	}
	earlier, err := v.tenant.Usage(ctx, delivery.UsageQuery{Until: month, Limit: 1})
	if err != nil {
		return err
	}
	view := usageView{Tenant: v.tenant.ID(), Month: month, Days: days.Items}
	if len(earlier.Items) > 0 {
		view.Previous = month.AddDate(0, -1, 0).Format(monthLayout)
	}
	if !next.After(now) {
		view.Next = next.Format(monthLayout)
	}
	for _, day := range days.Items {
		view.Total.Events += day.Events
		view.Total.Succeeded += day.Succeeded
		view.Total.Dead += day.Dead
		view.Total.Attempts += day.Attempts
	}
	return ui.Render(v.Visit, "usage", locale.Say("usage.title"), view)
}
