// Nats delivers a webhook to a NATS stream instead of a URL, and reads it back.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/store/memory"
)

func main() {
	server := flag.String("server", "nats://127.0.0.1:4222", "the `URL` of a NATS server with JetStream")
	flag.Parse()
	if err := run(context.Background(), *server, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, server string, out io.Writer) error {
	js, err := connect(ctx, server)
	if err != nil {
		return fmt.Errorf("cannot use the server, which nats-server -js starts: %w", err)
	}
	defer js.Conn().Close()

	d, err := delivery.New(memory.New(), delivery.Config{Contracts: map[string]delivery.Contract{"nats": natsContract(js)}})
	if err != nil {
		return err
	}
	if _, err := d.Tenant("acme").CreateEndpoint(ctx, delivery.EndpointSpec{URL: "nats://orders", Contract: "nats"}); err != nil {
		return err
	}
	if _, err := d.Enqueue(ctx, delivery.Event{Tenant: "acme", Type: "order.paid", Data: map[string]int{"order": 1001}}); err != nil {
		return err
	}
	if _, err := d.RunOnce(ctx); err != nil {
		return err
	}

	stored, err := js.Stream(ctx, stream.Name)
	if err != nil {
		return err
	}
	message, err := stored.GetLastMsgForSubject(ctx, "webhooks.acme.orders")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "%s %s\n", message.Subject, message.Data)
	return err
}
