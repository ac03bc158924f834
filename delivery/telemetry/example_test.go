package telemetry_test

import (
	"context"
	"fmt"
	"log"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/telemetry"
	"github.com/outhook/outhook/store/memory"
)

func Example() {
	tel, err := telemetry.New(telemetry.Config{}) // the global providers, unless you set others
	if err != nil {
		log.Fatal(err)
	}
	d, err := delivery.New(memory.New(), delivery.Config{Hooks: []delivery.Hooks{tel.Hooks()}})
	if err != nil {
		log.Fatal(err)
	}
	gauges, err := tel.Observe(d)
	if err != nil {
		log.Fatal(err)
	}

	// The span in this context becomes the parent of outhook.enqueue.
	receipt, err := d.Enqueue(context.Background(), delivery.Event{ID: "evt_1", Type: "invoice.paid"})
	fmt.Println(receipt.EventID, err)

	if err := gauges.Unregister(); err != nil {
		log.Fatal(err)
	}
	// Output: evt_1 <nil>
}
