package contracts_test

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"fmt"
	"log"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/contracts"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store/memory"
)

// An existing customer keeps its secret and its Stripe-style requests, and gets
// a Standard Webhooks signature to move to when it likes.
func Example() {
	legacy := contracts.Stripe()
	legacy.Signers = append(legacy.Signers, signing.Standard()) // optional: a second signature to move to

	d, err := delivery.New(memory.New(), delivery.Config{
		Contracts: map[string]delivery.Contract{"legacy": legacy},
		Transport: delivery.TransportFunc(func(_ context.Context, req *delivery.Request) (*delivery.Response, error) {
			fmt.Println(slices.Sorted(maps.Keys(req.Header)))
			fmt.Println(string(req.Body))
			return &delivery.Response{Status: http.StatusOK}, nil
		}),
	})
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	spec := delivery.EndpointSpec{URL: "https://acme.example/hooks", Contract: "legacy", Secret: "their old secret"}
	if _, err := d.Tenant("acme").CreateEndpoint(ctx, spec); err != nil {
		log.Fatal(err)
	}
	event := delivery.Event{
		ID: "evt_1", Tenant: "acme", Type: "invoice.paid",
		Data: map[string]int{"total": 1200}, OccurredAt: time.Unix(1750000000, 0),
	}
	if _, err := d.Enqueue(ctx, event); err != nil {
		log.Fatal(err)
	}
	if _, err := d.RunOnce(ctx); err != nil {
		log.Fatal(err)
	}
	// Output:
	// [Content-Type Stripe-Signature User-Agent Webhook-Id Webhook-Signature Webhook-Timestamp]
	// {"id":"evt_1","object":"event","created":1750000000,"type":"invoice.paid","data":{"object":{"total":1200}}}
}

func ExampleWise() {
	key, err := rsa.GenerateKey(rand.Reader, 2048) // in production, a stored key or a KMS client
	if err != nil {
		log.Fatal(err)
	}
	wise, err := contracts.Wise(key, contracts.WiseConfig{SchemaVersion: "3.0.0"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(wise.Signers[0].Headers(), wise.Timeout)
	// Output: [X-Signature-Sha256] 5s
}

func ExampleAdobe() {
	key1, err1 := rsa.GenerateKey(rand.Reader, 2048)
	key2, err2 := rsa.GenerateKey(rand.Reader, 2048)
	if err := errors.Join(err1, err2); err != nil {
		log.Fatal(err)
	}
	adobe, err := contracts.Adobe(
		contracts.AdobeKey{Signer: key1, Path: "/keys/1.pem"}, // where you publish the public half
		contracts.AdobeKey{Signer: key2, Path: "/keys/2.pem"},
		contracts.AdobeConfig{Source: "urn:example:shop"}, // recipientclientid is the tenant, unless ClientID is set
	)
	fmt.Println(len(adobe.Signers), err)
	// Output: 2 <nil>
}
