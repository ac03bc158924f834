package delivery_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store/memory"
)

// A sender that signed bare JSON in GitHub's manner is replaced, and no customer has to
// change anything on the day.
func Example_movingFromAnotherSender() {
	ctx := context.Background()
	// The customer's receiver tries the verifier that it has always had, and a Standard
	// Webhooks one with the secret that the portal shows.
	const oldSecret signing.Secret = "the secret that acme was given years ago"
	receiver := delivery.TransportFunc(func(_ context.Context, req *delivery.Request) (*delivery.Response, error) {
		_, errOld := signing.GitHub().Verify(req.Header, req.Body, signing.VerifyConfig{Secrets: []signing.Secret{oldSecret}})
		_, errNew := signing.Standard().Verify(req.Header, req.Body, signing.VerifyConfig{Secrets: []signing.Secret{oldSecret.Standard()}})
		fmt.Printf("%s old signature: %t, new signature: %t\n", req.Body, errOld == nil, errNew == nil)
		return &delivery.Response{Status: http.StatusOK}, nil
	})
	exported := []struct {
		tenant, id, url string
		secret          signing.Secret
		eventTypes      []string
	}{
		{"acme", "hook_17", "https://acme.example/hooks", oldSecret, []string{"invoice.*"}},
	}

	// Describe the old sender's requests, with a Standard Webhooks signature beside its own.
	dual := delivery.Contract{
		Envelope: delivery.NoEnvelope(),
		Signers:  []signing.Signer{signing.GitHub(), signing.Standard()},
	}
	standard := delivery.Contract{Envelope: delivery.NoEnvelope()}
	d := must(delivery.New(memory.New(), delivery.Config{
		Contracts: map[string]delivery.Contract{"dual": dual, "standard": standard},
		Transport: receiver,
	}))

	// Import each endpoint with its id and its secret. The import is safe to run again.
	for range 2 {
		for _, old := range exported {
			must(d.Tenant(old.tenant).CreateEndpoint(ctx, delivery.EndpointSpec{
				ID: old.id, URL: old.url, Secret: old.secret, EventTypes: old.eventTypes, Contract: "dual",
			}))
		}
	}

	// Enqueue new events here, and let the old sender finish its own retries.
	must(d.Enqueue(ctx, delivery.Event{Tenant: "acme", Type: "invoice.paid", Data: map[string]int{"invoice": 1}}))
	must(d.RunOnce(ctx))

	// Once a customer verifies the new signature, stop sending the old one.
	must(d.Tenant("acme").UpdateEndpoint(ctx, "hook_17", delivery.EndpointUpdate{Contract: new("standard")}))
	must(d.Enqueue(ctx, delivery.Event{Tenant: "acme", Type: "invoice.paid", Data: map[string]int{"invoice": 2}}))
	must(d.RunOnce(ctx))
	// Output:
	// {"invoice":1} old signature: true, new signature: true
	// {"invoice":2} old signature: false, new signature: true
}

// The application enqueues only the newest form of its data. Each older version is a
// contract whose envelope converts that.
func Example_payloadVersions() {
	ctx := context.Background()
	receiver := delivery.TransportFunc(func(_ context.Context, req *delivery.Request) (*delivery.Response, error) {
		fmt.Println(string(req.Body))
		return &delivery.Response{Status: http.StatusOK}, nil
	})
	type invoice struct {
		Cents    int    `json:"cents"`
		Currency string `json:"currency"`
	}

	// Version 1 gave an invoice's amount as text, such as "42.00 EUR".
	envelope := delivery.DefaultEnvelope()
	v1 := delivery.Envelope{Wrap: func(m delivery.Message) ([]byte, error) {
		if !strings.HasPrefix(m.Type, "invoice.") {
			return envelope.Wrap(m)
		}
		var in invoice
		if err := json.Unmarshal(m.Data, &in); err != nil {
			return nil, err
		}
		m.Data = must(json.Marshal(map[string]string{"amount": fmt.Sprintf("%.2f %s", float64(in.Cents)/100, in.Currency)}))
		return envelope.Wrap(m)
	}}
	d := must(delivery.New(memory.New(), delivery.Config{
		Contracts: map[string]delivery.Contract{"v1": {Envelope: v1}, "v2": {Envelope: envelope}},
		Transport: receiver,
	}))
	acme := d.Tenant("acme")
	must(acme.CreateEndpoint(ctx, delivery.EndpointSpec{ID: "billing", URL: "https://acme.example/hooks", Contract: "v1"}))

	paid := func(id string) delivery.Event {
		return delivery.Event{
			Tenant: "acme", ID: id, Type: "invoice.paid", Data: invoice{Cents: 4200, Currency: "EUR"},
			OccurredAt: time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC),
		}
	}
	must(d.Enqueue(ctx, paid("evt_1")))

	// The customer upgrades. What is already queued keeps the version that it was queued under.
	must(acme.UpdateEndpoint(ctx, "billing", delivery.EndpointUpdate{Contract: new("v2")}))
	must(d.RunOnce(ctx))
	must(d.Enqueue(ctx, paid("evt_2")))
	must(d.RunOnce(ctx))
	// Output:
	// {"id":"evt_1","type":"invoice.paid","timestamp":"2026-03-01T12:00:00.000000Z","data":{"amount":"42.00 EUR"}}
	// {"id":"evt_2","type":"invoice.paid","timestamp":"2026-03-01T12:00:00.000000Z","data":{"cents":4200,"currency":"EUR"}}
}
