package admin

import (
	"context"
	"encoding/json"

	"github.com/outhook/outhook/delivery"
)

func listDeliveries(ctx context.Context, c call) ([]byte, error) {
	return c.deliveries(ctx, c.query().text("webhook_id"))
}

func listWebhookDeliveries(ctx context.Context, c call) ([]byte, error) {
	if _, err := c.Endpoint(ctx, c.id); err != nil {
		return nil, err
	}
	return c.deliveries(ctx, c.id)
}

func (c call) deliveries(ctx context.Context, endpointID string) ([]byte, error) {
	q := c.query()
	page := q.page()
	filter := delivery.DeliveryQuery{
		EndpointID: endpointID, EventID: q.text("event_id"), EventType: q.text("event_type"), Status: delivery.Status(q.text("status")),
		Since: q.time("since"), UpdatedSince: q.time("updated_since"), OldestFirst: q.oldestFirst(), After: page.After, Limit: page.Limit,
	}
	if q.err != nil {
		return nil, q.err
	}
	return deliveryJSON.list(c.Deliveries(ctx, filter))
}

func getDelivery(ctx context.Context, c call) ([]byte, error) {
	return deliveryJSON.one(c.Delivery(ctx, c.id))
}

func getDeliveryBody(ctx context.Context, c call) ([]byte, error) {
	body, contentType, err := c.DeliveryBody(ctx, c.id)
	if err != nil {
		return nil, err
	}
	return json.Marshal(rawBodyOf(body, contentType))
}

func retryDelivery(ctx context.Context, c call) ([]byte, error) {
	if err := c.Replay(ctx, c.id); err != nil {
		return nil, err
	}
	return getDelivery(ctx, c)
}

func listWebhookAttempts(ctx context.Context, c call) ([]byte, error) {
	if _, err := c.Endpoint(ctx, c.id); err != nil {
		return nil, err
	}
	return c.attempts(ctx, delivery.AttemptQuery{EndpointID: c.id})
}

func listDeliveryAttempts(ctx context.Context, c call) ([]byte, error) {
	if _, err := c.Delivery(ctx, c.id); err != nil {
		return nil, err
	}
	return c.attempts(ctx, delivery.AttemptQuery{DeliveryID: c.id})
}

func (c call) attempts(ctx context.Context, filter delivery.AttemptQuery) ([]byte, error) {
	q := c.query()
	page := q.page()
	filter.OldestFirst, filter.After, filter.Limit = q.oldestFirst(), page.After, page.Limit
	if q.err != nil {
		return nil, q.err
	}
	return attemptJSON.list(c.Attempts(ctx, filter))
}

func listEvents(ctx context.Context, c call) ([]byte, error) {
	q := c.query()
	page := q.page()
	filter := delivery.FeedQuery{
		Types: q.Values["type"], Labels: q.labels(), EndpointID: q.text("webhook_id"),
		Since: q.time("since"), Until: q.time("until"), After: page.After, Limit: page.Limit,
	}
	if q.err != nil {
		return nil, q.err
	}
	return eventJSON.list(c.Feed(ctx, filter))
}

func getEvent(ctx context.Context, c call) ([]byte, error) {
	return eventJSON.one(c.Event(ctx, c.id))
}

func getStats(ctx context.Context, c call) ([]byte, error) {
	return statsJSON.one(c.Stats(ctx))
}

func getWebhookStats(ctx context.Context, c call) ([]byte, error) {
	return statsJSON.one(c.EndpointStats(ctx, c.id))
}
