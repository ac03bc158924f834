// Command released is a node that the tests build against the first release. It
// opens the database in its argument, and answers each request on its standard
// input with a feed page on its standard output.
package main

import (
	"context"
	"encoding/json"
	"log"
	"log/slog"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store/postgres"
	"github.com/outhook/outhook/store/sqlite"
)

type request struct {
	// Subscribe is the URL of an endpoint to create, and Secret its secret.
	Subscribe, Secret string
	Enqueue           []struct{ ID, OrderingKey string }
	// Run starts delivering.
	Run bool
	// Cursor is where the answer starts.
	Cursor string
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func main() {
	ctx, database := context.Background(), os.Args[1]
	var s delivery.Store
	if strings.HasPrefix(database, "postgres") {
		s = must(postgres.Open(ctx, database, postgres.Config{}))
	} else {
		s = must(sqlite.Open(ctx, database, sqlite.Config{}))
	}
	transport := must(delivery.NewHTTPTransport(delivery.HTTPConfig{AllowHTTP: true, AllowNetworks: loopback}))
	d := must(delivery.New(s, delivery.Config{
		AllowHTTP: true, AllowNetworks: loopback, Logger: slog.New(slog.DiscardHandler), PollInterval: 5 * time.Millisecond,
		EncryptionKeys: []signing.Secret{signing.Secret(os.Getenv("ENCRYPTION_KEY"))},
		Lease:          must(time.ParseDuration(os.Getenv("TIMEOUT"))) * 3 / 2,
		Contract: delivery.Contract{
			Timeout: must(time.ParseDuration(os.Getenv("TIMEOUT"))), Probe: delivery.ProbeRule{Never: true},
			Retry: retrypolicy.Policy{MaxAttempts: 1000, BaseWait: 50 * time.Millisecond, MaxWait: 50 * time.Millisecond},
		},
		Transport: delivery.TransportFunc(func(ctx context.Context, req *delivery.Request) (*delivery.Response, error) {
			req.Header.Set("Released", "yes")
			return transport.Send(ctx, req)
		}),
	}))
	acme := d.Tenant("acme")

	running, stop := context.WithCancel(ctx)
	stopped := make(chan error, 1)
	wait := func() error { return nil }
	var r request
	for in := json.NewDecoder(os.Stdin); in.Decode(&r) == nil; r = (request{}) {
		if r.Subscribe != "" {
			must(acme.CreateEndpoint(ctx, delivery.EndpointSpec{ID: "shop", URL: r.Subscribe, Secret: signing.Secret(r.Secret)}))
		}
		for _, e := range r.Enqueue {
			must(d.Enqueue(ctx, delivery.Event{Tenant: "acme", ID: e.ID, Type: "order.placed", Data: e.ID, OrderingKey: e.OrderingKey}))
		}
		if r.Run {
			go func() { stopped <- d.Run(running) }()
			wait = func() error { return <-stopped }
		}
		must(0, json.NewEncoder(os.Stdout).Encode(must(acme.Feed(ctx, delivery.FeedQuery{After: r.Cursor, Limit: 1000}))))
	}
	stop()
	must(0, wait())
}

var loopback = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
