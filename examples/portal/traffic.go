package main

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/catalog"
)

// receiver stands in for a customer's server.
type receiver struct {
	tenant string
	// endpoint has only the path of its URL.
	endpoint delivery.EndpointSpec
	latency  time.Duration
	// failure is the share of requests that fail.
	failure float64
}

var receivers = []receiver{
	{tenant: "acme", latency: 30 * time.Millisecond, endpoint: delivery.EndpointSpec{
		URL: "/hooks/healthy", Description: "Accounting sync", Contract: "v2",
	}},
	{tenant: "acme", latency: 180 * time.Millisecond, failure: 0.3, endpoint: delivery.EndpointSpec{
		URL: "/hooks/flaky", Description: "Data warehouse", Contract: "v2", EventTypes: []string{"invoice.*", "payment.refunded"},
	}},
	{tenant: "acme", latency: 5 * time.Millisecond, failure: 1, endpoint: delivery.EndpointSpec{
		URL: "/hooks/dead", Description: "Old CRM", Contract: "v1", EventTypes: []string{"invoice.*"},
	}},
	{tenant: "globex", latency: 60 * time.Millisecond, endpoint: delivery.EndpointSpec{
		URL: "/hooks/europe", Description: "European shop", Contract: "v2", Filter: map[string][]string{"shop": {"eu"}},
	}},
	{tenant: "initech", latency: 1500 * time.Millisecond, failure: 0.05, endpoint: delivery.EndpointSpec{
		URL: "/hooks/slow", Description: "Mainframe bridge", Contract: "v1",
	}},
}

func (r receiver) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	time.Sleep(r.latency/2 + rand.N(r.latency))
	if rand.Float64() < r.failure {
		http.Error(w, `{"error":"the database is not answering"}`, http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, `{"received":true}`)
}

func addEndpoints(ctx context.Context, d *delivery.Dispatcher, base string) error {
	for _, r := range receivers {
		r.endpoint.URL = base + r.endpoint.URL
		if _, err := d.Tenant(r.tenant).CreateEndpoint(ctx, r.endpoint); err != nil {
			return err
		}
	}
	return nil
}

// sendEvents enqueues about five events a second until ctx ends. Orders count from 1001.
func sendEvents(ctx context.Context, d *delivery.Dispatcher) {
	types := []catalog.Definition[invoice]{invoiceCreated, invoicePaid, invoiceOverdue, paymentRefunded}
	for n := 0; ; n++ {
		order := strconv.Itoa(1001 + n)
		event := types[n%len(types)].Event(receivers[n%len(receivers)].tenant, invoice{Number: "INV-" + order, Cents: 500 * (1 + rand.N(400)), Currency: "EUR"})
		event.Labels = map[string]string{"order": order, "shop": []string{"eu", "us"}[n%2]}
		if _, err := d.Enqueue(ctx, event); err != nil && ctx.Err() == nil {
			log.Print(err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(rand.N(400 * time.Millisecond)):
		}
	}
}
