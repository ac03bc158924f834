package portal

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/ui"
	"github.com/outhook/outhook/delivery/internal/web"
)

type deliveryView struct {
	Delivery delivery.Delivery
	Back     string
	// Endpoint is nil once it is deleted.
	Endpoint     *delivery.Endpoint
	EndpointName string
	// Due is when a pending delivery can go at the earliest.
	Due      time.Time
	Event    delivery.StoredEvent
	Payload  ui.Body
	Attempts []attemptRow
	Pager    ui.Pager
}

type attemptRow struct {
	ui.Answer
	// StartsReplay marks the first attempt of a replay.
	StartsReplay bool
}

func (v *visit) attempts(ctx context.Context, deliveryID string) (delivery.Page[delivery.Attempt], error) {
	return v.customer.Attempts(ctx, delivery.AttemptQuery{DeliveryID: deliveryID, After: v.After(), Limit: ui.PageSize})
}

// attemptKey tells an attempt from the others of its delivery. Numbers repeat after a replay.
func attemptKey(a delivery.Attempt) string { return strconv.FormatInt(a.StartedAt.UnixMicro(), 10) }

func showDelivery(ctx context.Context, v *visit) error {
	d, err := v.customer.Delivery(ctx, v.ID)
	if err != nil {
		return err
	}
	event, errEvent := v.customer.Event(ctx, d.EventID)
	attempts, errAttempts := v.attempts(ctx, d.ID)
	if err := cmp.Or(errEvent, errAttempts); err != nil {
		return err
	}
	view := deliveryView{
		Delivery: d, Back: v.Back(ui.Link("deliveries")), Due: d.NextRetryAt, Event: event,
		Payload: v.Body(event.Data, ui.Link("payload", "id", event.ID)), Pager: ui.PagerOf(v.Visit, attempts, true),
	}
	for i, a := range attempts.Items {
		hasEarlier := i < len(attempts.Items)-1 || attempts.More
		view.Attempts = append(view.Attempts, attemptRow{
			Answer:       v.Answer(a, ui.Link("response", "id", d.ID, "attempt", attemptKey(a), "after", v.After())),
			StartsReplay: a.Number == 1 && hasEarlier,
		})
	}
	if e, err := v.customer.Endpoint(ctx, d.EndpointID); err == nil {
		e = v.customer.Masked(e)
		view.Endpoint, view.EndpointName = &e, ui.Name(e)
		if d.Status == delivery.StatusPending && e.HeldUntil.After(view.Due) {
			view.Due = e.HeldUntil
		}
	} else if !errors.Is(err, delivery.ErrNotFound) {
		return err
	}
	if wait, ok := view.reloadAfter(); ok && v.Param("watch") != "" {
		v.W.Header().Set("Refresh", strconv.Itoa(int(wait/time.Second)+1))
	}
	return ui.Render(v.Visit, "delivery", locale.Say("delivery.title"), view)
}

// reloadAfter says when to look again for the first answer to a replay. It
// gives up soon after that was due, so a page never reloads for long.
func (view deliveryView) reloadAfter() (time.Duration, bool) {
	const patience = 15 * time.Second
	switch d := view.Delivery; {
	case d.Status == delivery.StatusInFlight:
		return 0, time.Since(d.UpdatedAt) < 2*patience
	case d.Status == delivery.StatusPending && d.Attempts == 0:
		return max(0, time.Until(view.Due)), time.Since(view.Due) < patience
	}
	return 0, false
}

func replayDelivery(ctx context.Context, v *visit) (ui.Outcome, error) {
	to := ui.Link("delivery", "id", v.ID, "from", v.Back(""), "watch", "1")
	return ui.Outcome{To: to, Notice: locale.Say("done.replayed")}, v.customer.Replay(ctx, v.ID)
}

func downloadPayload(ctx context.Context, v *visit) error {
	event, err := v.customer.Event(ctx, v.ID)
	if err != nil {
		return err
	}
	name := "payload.json"
	if event.ContentType != "" {
		name = "payload.bin"
	}
	v.Download(name, event.Data)
	return nil
}

func downloadResponse(ctx context.Context, v *visit) error {
	d, err := v.customer.Delivery(ctx, v.ID)
	if err != nil {
		return err
	}
	// Attempts made since the link was shown have pushed its own down the list.
	attempts, err := v.customer.Attempts(ctx, delivery.AttemptQuery{DeliveryID: d.ID, After: v.After(), Limit: 10 * ui.PageSize})
	if err != nil {
		return err
	}
	for _, a := range attempts.Items {
		if attemptKey(a) == v.Param("attempt") {
			v.Download("response.bin", a.Response)
			return nil
		}
	}
	return web.ErrNotFound
}
