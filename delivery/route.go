package delivery

import (
	"fmt"
	"reflect"

	"github.com/outhook/outhook/delivery/internal/endpoint"
	"github.com/outhook/outhook/delivery/internal/extra"
	"github.com/outhook/outhook/delivery/internal/guard"
	"github.com/outhook/outhook/delivery/internal/inputcode"
	"github.com/outhook/outhook/delivery/internal/queue"
	"github.com/outhook/outhook/delivery/internal/seal"
	"github.com/outhook/outhook/store"
)

// route decides an event's deliveries. It may run on a store's writer, beside
// other callers' events, so a panic in the application's callbacks becomes an error.
func (d *Dispatcher) route(event *store.Event, to *addressing, r *store.Routing) (deliveries []store.Delivery, err error) {
	defer func() {
		if p := recover(); p != nil {
			deliveries, err = nil, fmt.Errorf("a contract's Check or an id function panicked with a %T", p)
		}
	}()
	for i := range r.Endpoints {
		e := &r.Endpoints[i]
		if to.endpointID != "" && e.ID != to.endpointID {
			continue
		}
		record := d.endpoints.Read(e)
		if to.endpointID == "" && !record.Subscribes(event.Type, to.labels) {
			continue
		}
		delivery, err := d.newDelivery(event, to, r, e, record)
		if err != nil {
			return nil, err
		}
		deliveries = append(deliveries, delivery)
	}
	if to.endpointID != "" && len(deliveries) == 0 {
		return nil, notFound("endpoint", to.endpointID)
	}
	return deliveries, nil
}

func (d *Dispatcher) newDelivery(event *store.Event, to *addressing, r *store.Routing, e *store.Endpoint, record *endpoint.Record) (store.Delivery, error) {
	c, known := d.contractFor(record.State.Contract)
	delivery := store.Delivery{
		ID: c.NewDeliveryID(), EndpointID: e.ID,
		Status: StatusPending, DueAt: queue.Later(r.Now, to.sendAt), UpdatedAt: r.Now,
	}
	if err := checkWord("delivery ID", delivery.ID); err != nil {
		return delivery, err
	}
	if known && c.Check != nil {
		m := messageOf(event, e.ID, delivery.ID)
		m.EnqueuedAt = r.Now.UTC()
		if err := c.Check(m); err != nil {
			return delivery, refuse("Data", inputcode.RefusedByContract, fmt.Sprintf("the contract of endpoint %q refuses it: %v", e.ID, err))
		}
	}

	state := extra.Delivery{Generation: record.State.Generation, Contract: record.State.Contract, SendAt: to.sendAt}
	if to.callbackURL != "" {
		if record.Err != nil {
			return delivery, fmt.Errorf("endpoint %q: %w", e.ID, record.Err)
		}
		if !guard.SameOrigin(record.Credentials.URL, to.callbackURL) {
			return delivery, invalid("CallbackURL", "its scheme, host and port must be the endpoint's")
		}
		key, err := seal.NewKey(record.Credentials.CallbackKey)
		if err != nil {
			return delivery, fmt.Errorf("endpoint %q: its callback key: %w", e.ID, err)
		}
		state.Callback = key.Seal([]byte(to.callbackURL), delivery.ID)
	}
	if len(event.Payload) > queue.LargePayload {
		state.Bytes = len(event.Payload)
	}
	if !reflect.ValueOf(&state).Elem().IsZero() { // most have nothing to encode
		delivery.Extra = extra.Encode(nil, state)
	}

	if reason := queue.Closed(e, r.Settings); reason != "" {
		delivery.Status, delivery.DueAt, delivery.LastError = StatusDead, r.Now, reason
	}
	return delivery, nil
}
