package ui

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"strconv"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/web"
)

// History is for the part "history": what a delivery sends, and what was answered.
// A site that shows it has the pages "payload", "body" and "response", which call
// the Download methods below.
type History struct {
	Delivery delivery.Delivery
	Event    delivery.StoredEvent
	// Endpoint is masked, and is nil once it is deleted.
	Endpoint *delivery.Endpoint
	// Replayable says that the dispatcher would take a replay now.
	Suspended, Replayable bool
	Payload               Body
	// Sent is the request's body. It is nil if that is the payload itself, or if
	// this node cannot make it.
	Sent *Body
	// BodyChanged says that the body which was sent can no longer be made.
	BodyChanged bool
	Attempts    []attemptRow
	Pager       Pager
}

type attemptRow struct {
	Answer
	// StartsReplay marks the first attempt of a replay.
	StartsReplay bool
}

// AttemptKey tells an attempt from the others of its delivery. Numbers repeat after a replay.
func AttemptKey(a delivery.Attempt) string { return strconv.FormatInt(a.StartedAt.UnixMicro(), 10) }

// History loads the history of one of t's deliveries, and passes its endpoint through mask.
func (v *Visit) History(ctx context.Context, t *delivery.Tenant, d delivery.Delivery, mask func(delivery.Endpoint) delivery.Endpoint) (History, error) {
	suspended, errSuspended := t.Suspended(ctx)
	event, errEvent := t.Event(ctx, d.EventID)
	attempts, errAttempts := t.Attempts(ctx, delivery.AttemptQuery{DeliveryID: d.ID, After: v.After(), Limit: PageSize})
	if err := cmp.Or(errSuspended, errEvent, errAttempts); err != nil {
		return History{}, err
	}
	h := History{Delivery: d, Event: event, Suspended: suspended, Payload: v.Body(event.Data, v.Link("payload", "id", event.ID)), Pager: PagerOf(v, attempts, true)}
	switch e, err := t.Endpoint(ctx, d.EndpointID); {
	case errors.Is(err, delivery.ErrNotFound):
	case err != nil:
		return History{}, err
	case !e.CreatedAt.After(d.CreatedAt): // a later one has only its id in common
		h.Endpoint = new(mask(e))
	}
	h.Replayable = t.CheckReplay(ctx, d.ID) == nil
	// The rest of the page is true without the body, and the log says why it cannot be made.
	body, _, err := t.DeliveryBody(ctx, d.ID)
	h.BodyChanged = errors.Is(err, delivery.ErrBodyChanged)
	if err == nil && !bytes.Equal(body, event.Data) {
		h.Sent = new(v.Body(body, v.Link("body", "id", d.ID)))
	}
	for i, a := range attempts.Items {
		hasEarlier := i < len(attempts.Items)-1 || attempts.More
		h.Attempts = append(h.Attempts, attemptRow{
			Answer:       v.Answer(a, v.Link("response", "id", d.ID, "attempt", AttemptKey(a), "after", v.After())),
			StartsReplay: a.Number == 1 && hasEarlier,
		})
	}
	return h, nil
}

// DownloadPayload sends the data of the event that the visit names.
func (v *Visit) DownloadPayload(ctx context.Context, t *delivery.Tenant) error {
	event, err := t.Event(ctx, v.ID)
	if err != nil {
		return err
	}
	name := "payload.json"
	if event.ContentType != "" {
		name = "payload.bin"
	}
	v.download(name, event.Data)
	return nil
}

// DownloadBody sends the request's body of the delivery that the visit names.
func (v *Visit) DownloadBody(ctx context.Context, t *delivery.Tenant) error {
	body, _, err := t.DeliveryBody(ctx, v.ID)
	if err == nil {
		v.download("body.bin", body)
	}
	return err
}

// DownloadResponse sends the response of the attempt that the visit names.
func (v *Visit) DownloadResponse(ctx context.Context, t *delivery.Tenant) error {
	d, err := t.Delivery(ctx, v.ID)
	if err != nil {
		return err
	}
	// Attempts made since the link was shown have pushed its own down the list.
	attempts, err := t.Attempts(ctx, delivery.AttemptQuery{DeliveryID: d.ID, After: v.After(), Limit: 10 * PageSize})
	if err != nil {
		return err
	}
	for _, a := range attempts.Items {
		if AttemptKey(a) == v.Param("attempt") {
			v.download("response.bin", a.Response)
			return nil
		}
	}
	return web.ErrNotFound
}

// download sends exact bytes, as a type that no browser shows.
func (v *Visit) download(name string, data []byte) {
	v.W.Header().Set("Content-Type", "application/octet-stream")
	v.W.Header().Set("Content-Disposition", "attachment; filename="+name)
	_, _ = v.W.Write(data) // fails only if the client has gone
}
