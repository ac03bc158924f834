package portal

import (
	"context"
	"strconv"
	"time"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/ui"
)

type deliveryView struct {
	ui.History
	Back string
	// Due is when a pending delivery can go at the earliest.
	Due time.Time
}

func showDelivery(ctx context.Context, v *visit) error {
	d, err := v.customer.Delivery(ctx, v.ID)
	if err != nil {
		return err
	}
	history, err := v.History(ctx, v.customer.Tenant, d, v.customer.Masked)
	if err != nil {
		return err
	}
	view := deliveryView{History: history, Back: v.Back(ui.Link("deliveries")), Due: d.NextRetryAt}
	if e := history.Endpoint; e != nil && d.Status == delivery.StatusPending && e.HeldUntil.After(view.Due) {
		view.Due = e.HeldUntil
	}
	if wait, ok := view.reloadAfter(); ok && v.Param("watch") != "" {
		v.W.Header().Set("Refresh", strconv.Itoa(int(wait/time.Second)+1))
	}
	return ui.Render(v.Visit, "delivery", locale.Say("delivery.title"), view)
}

// reloadAfter says when to look again for a replay's next answer. It gives
// up soon after that was due, so a page never reloads quickly for long.
func (view deliveryView) reloadAfter() (time.Duration, bool) {
	const patience = 15 * time.Second
	switch d := view.Delivery; d.Status {
	case delivery.StatusInFlight:
		return 0, time.Since(d.UpdatedAt) < 2*patience
	case delivery.StatusPending:
		return max(0, time.Until(view.Due)), time.Since(view.Due) < patience
	default:
		return 0, false
	}
}

func replayDelivery(ctx context.Context, v *visit) (ui.Outcome, error) {
	to := ui.Link("delivery", "id", v.ID, "from", v.Back(""), "watch", "1")
	return ui.Outcome{To: to, Reloads: true, Notice: locale.Say("done.replayed")}, v.customer.Replay(ctx, v.ID)
}
