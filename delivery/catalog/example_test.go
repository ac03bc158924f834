package catalog_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/catalog"
	"github.com/outhook/outhook/store/memory"
)

type Invoice struct {
	Cents int    `json:"cents" jsonschema:"The amount, in cents."`
	Note  string `json:"note,omitempty"`
}

var InvoicePaid = catalog.Define("invoice.paid", "An invoice was paid in full.", Invoice{Cents: 4200})

func Example() {
	ctx := context.Background()
	types, err := catalog.Types(InvoicePaid)
	if err != nil {
		log.Fatal(err)
	}
	d, err := delivery.New(memory.New(), delivery.Config{EventTypes: types})
	if err != nil {
		log.Fatal(err)
	}

	event := InvoicePaid.Event("acme", Invoice{Cents: 995}) // takes an Invoice and nothing else
	event.Labels = map[string]string{"order": "1001"}
	if _, err := d.Enqueue(ctx, event); err != nil {
		log.Fatal(err)
	}

	_, err = d.Enqueue(ctx, delivery.Event{Tenant: "acme", Type: "invoice.payed"})
	fmt.Println(err)
	fmt.Println(string(types[0].Schema))
	// Output:
	// invalid Type: "invoice.payed" matches no event type in the catalogue; the nearest is "invoice.paid"
	// {"type":"object","properties":{"cents":{"type":"integer","description":"The amount, in cents.","format":"int64"},"note":{"type":"string"}},"required":["cents"]}
}

func ExampleDefinition_WithSchema() {
	planChanged := catalog.Define("plan.changed", "The account moved to another plan.", "gold").
		WithSchema(json.RawMessage(`{"enum": ["free", "pro"]}`))

	_, err := catalog.Types(planChanged)
	fmt.Println(err)
	// Output: catalog: event type "plan.changed": its example does not match its schema: validating root: enum: gold does not equal any of: [free pro]
}

func ExampleOpenAPI() {
	types, err := catalog.Types(InvoicePaid)
	if err != nil {
		log.Fatal(err)
	}
	document, err := catalog.OpenAPI(types, catalog.OpenAPIConfig{Title: "Billing webhooks", Version: "2026-03"})
	if err != nil {
		log.Fatal(err)
	}

	var read struct {
		OpenAPI  string
		Webhooks map[string]struct{ Post struct{ Description string } }
	}
	if err := json.Unmarshal(document, &read); err != nil {
		log.Fatal(err)
	}
	fmt.Println(read.OpenAPI, read.Webhooks["invoice.paid"].Post.Description)
	// Output: 3.1.0 An invoice was paid in full.
}
