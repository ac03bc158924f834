package delivery_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store/memory"
)

// A customer gives the URL of a Slack incoming webhook, and gets a message in a channel.
func Example_slackMessage() {
	ctx := context.Background()
	// Slack reads these three as markup, with which a name could mention a whole channel.
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	slack := delivery.Contract{
		Envelope: delivery.Envelope{Wrap: func(m delivery.Message) ([]byte, error) {
			if m.Type != "invoice.paid" {
				return nil, fmt.Errorf("%w: %s has no Slack message", delivery.ErrSkip, m.Type)
			}
			var invoice struct{ Number, Payer string }
			if err := json.Unmarshal(m.Data, &invoice); err != nil {
				return nil, err
			}
			return json.Marshal(map[string]string{"text": escape(invoice.Payer + " paid invoice " + invoice.Number)})
		}},
		// The URL is the secret, and Slack checks no signature.
		Signers:        []signing.Signer{},
		SecretOptional: true,
	}
	d := must(delivery.New(memory.New(), delivery.Config{
		Contracts: map[string]delivery.Contract{"slack": slack},
		Transport: delivery.TransportFunc(func(_ context.Context, req *delivery.Request) (*delivery.Response, error) {
			var message struct{ Text string }
			err := json.Unmarshal(req.Body, &message)
			fmt.Println(message.Text)
			return &delivery.Response{Status: http.StatusOK}, err
		}),
	}))
	acme := d.Tenant("acme")
	// Slack allows about one message a second.
	must(acme.CreateEndpoint(ctx, delivery.EndpointSpec{URL: "https://hooks.slack.example/services/T0/B0/token", Contract: "slack", RateLimit: 1}))

	must(d.Enqueue(ctx, delivery.Event{Tenant: "acme", Type: "invoice.paid", Data: map[string]string{"number": "7", "payer": "<!channel> & Co"}}))
	must(d.Enqueue(ctx, delivery.Event{Tenant: "acme", Type: "invoice.viewed"}))
	must(d.RunOnce(ctx))
	fmt.Println(must(acme.Deliveries(ctx, delivery.DeliveryQuery{Status: delivery.StatusCancelled})).Items[0].LastError)
	// Output:
	// &lt;!channel&gt; &amp; Co paid invoice 7
	// skipped by the envelope: invoice.viewed has no Slack message
}

// A marketplace gets the events of its sub-accounts, and each of those gets only its own.
// They are separate tenants, since a filter is no access boundary.
func Example_marketplace() {
	ctx := context.Background()
	// The marketplace's bodies say whose event it is.
	withAccount := delivery.Contract{Envelope: delivery.JSONEnvelope(func(m delivery.Message) delivery.Object {
		return delivery.Object{{Name: "account", Value: m.Labels["account"]}, {Name: "type", Value: m.Type}, {Name: "data", Value: json.RawMessage(m.Data)}}
	})}
	d := must(delivery.New(memory.New(), delivery.Config{
		Contract:  delivery.Contract{Envelope: delivery.NoEnvelope()},
		Contracts: map[string]delivery.Contract{"marketplace": withAccount},
	}))
	marketplaceOf := map[string]string{"bakery": "market", "florist": "market"}

	// One batch stores the event and the marketplace's copy, or neither. An id, a key and an
	// order hold within a tenant, so the copy's have the sub-account in front.
	enqueue := func(e delivery.Event) {
		events := []delivery.Event{e}
		if marketplace, ok := marketplaceOf[e.Tenant]; ok {
			within := func(name string) string {
				if name == "" {
					return ""
				}
				return e.Tenant + "/" + name
			}
			theirs := e
			theirs.Tenant, theirs.Labels = marketplace, map[string]string{}
			theirs.ID, theirs.IdempotencyKey, theirs.OrderingKey = within(e.ID), within(e.IdempotencyKey), within(e.OrderingKey)
			maps.Copy(theirs.Labels, e.Labels)
			theirs.Labels["account"] = e.Tenant
			events = append(events, theirs)
		}
		must(d.EnqueueBatch(ctx, events))
	}

	must(d.Tenant("market").CreateEndpoint(ctx, delivery.EndpointSpec{ID: "main", Pull: true, Contract: "marketplace"}))
	must(d.Tenant("bakery").CreateEndpoint(ctx, delivery.EndpointSpec{ID: "main", Pull: true}))
	for _, shop := range slices.Sorted(maps.Keys(marketplaceOf)) {
		enqueue(delivery.Event{Tenant: shop, Type: "order.paid", IdempotencyKey: "order-1", Data: map[string]int{"order": 1}})
	}
	for _, tenant := range []string{"bakery", "market"} {
		for _, m := range must(d.Tenant(tenant).Pull(ctx, delivery.PullRequest{EndpointID: "main"})).Messages {
			fmt.Printf("%s: %s\n", tenant, m.Body)
		}
	}

	// When a sub-account is erased, so are the marketplace's copies.
	fmt.Println(must(d.Tenant("market").EraseEvents(ctx, delivery.EventSelector{Labels: map[string]string{"account": "florist"}})), "erased")
	// Output:
	// bakery: {"order":1}
	// market: {"account":"bakery","type":"order.paid","data":{"order":1}}
	// market: {"account":"florist","type":"order.paid","data":{"order":1}}
	// 1 erased
}

func ExampleTenant_Pull() {
	ctx := context.Background()
	d := must(delivery.New(memory.New(), delivery.Config{Contract: delivery.Contract{Envelope: delivery.NoEnvelope()}}))
	acme := d.Tenant("acme")
	endpoint := must(acme.CreateEndpoint(ctx, delivery.EndpointSpec{Pull: true, EventTypes: []string{"invoice.*"}}))
	must(d.Enqueue(ctx, delivery.Event{Tenant: "acme", Type: "invoice.paid", Data: map[string]int{"invoice": 1}}))

	page := must(acme.Pull(ctx, delivery.PullRequest{EndpointID: endpoint.ID}))
	for _, m := range page.Messages {
		fmt.Println(m.Type, string(m.Body))
	}
	page = must(acme.Pull(ctx, delivery.PullRequest{EndpointID: endpoint.ID, Ack: page.Next}))
	fmt.Println(len(page.Messages), "left")
	// Output:
	// invoice.paid {"invoice":1}
	// 0 left
}
