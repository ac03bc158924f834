package store_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/outhook/outhook/store"
	"github.com/outhook/outhook/store/memory"
)

// These are the calls with which a dispatcher enqueues an event and claims it.
// Each decision is in a callback; the store only locks, loads and writes.
func ExampleStore() {
	ctx := context.Background()
	var s store.Store = memory.New()

	key := store.Key{Tenant: "acme", ID: "ep_1"}
	err := s.PutEndpoint(ctx, store.PutEndpointRequest{Key: key, Build: func(slot store.Slot) (store.Endpoint, []store.TrailEntry, error) {
		return store.Endpoint{Tenant: key.Tenant, ID: key.ID, CreatedAt: slot.Now}, nil, nil
	}})
	if err != nil {
		log.Fatal(err)
	}

	_, err = s.Append(ctx, store.AppendRequest{
		Events: []store.Event{{Tenant: "acme", ID: "evt_1", Type: "invoice.paid", Payload: []byte(`{"invoice":42}`)}},
		Route: func(_ int, r store.Routing) ([]store.Delivery, error) {
			return []store.Delivery{{ID: "whd_1", EndpointID: r.Endpoints[0].ID, Status: store.StatusPending, DueAt: r.Now}}, nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}

	ready, err := s.Ready(ctx, store.ReadyQuery{Limit: 10})
	if err != nil {
		log.Fatal(err)
	}
	claimed, err := s.Update(ctx, store.UpdateRequest{
		Targets: []store.Target{{Key: ready.Endpoints[0], Due: 1}},
		Apply: func(now time.Time, views []store.View) ([]store.Change, error) {
			d := views[0].Due[0]
			d.Status, d.DueAt, d.Lease = store.StatusInFlight, now.Add(20*time.Second), 1
			return []store.Change{{Endpoint: views[0].Endpoint, Deliveries: []store.Delivery{d}}}, nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, e := range claimed.Events {
		fmt.Printf("send %s: %s\n", e.ID, e.Payload)
	}
	// Output: send evt_1: {"invoice":42}
}
