package delivery_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"time"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/deliverytest"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store/memory"
)

func ExampleEvent() {
	ctx := context.Background()
	d := printing(ctx)

	receipt, err := d.Enqueue(ctx, delivery.Event{
		Tenant:         "acme",
		Type:           "invoice.paid",
		Data:           map[string]any{"id": "inv_7", "cents": 4200},
		IdempotencyKey: "paid/inv_7",
		OrderingKey:    "inv_7",
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("queued:", receipt.Queued)
	// Output: queued: 1
}

func ExampleTenant_UpdateEndpoint_pace() {
	ctx := context.Background()
	d := printing(ctx)

	tenant := d.Tenant("acme")
	endpoint, err := tenant.CreateEndpoint(ctx, delivery.EndpointSpec{
		URL:        "https://acme.example/hooks",
		EventTypes: []string{"invoice.*", "customer.deleted"},
	})
	if err != nil {
		log.Fatal(err)
	}

	endpoint, err = tenant.UpdateEndpoint(ctx, endpoint.ID, delivery.EndpointUpdate{
		MaxInFlight: new(4),
		RateLimit:   new(10.0),
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(endpoint.MaxInFlight, endpoint.RateLimit, endpoint.EventTypes)
	// Output: 4 10 [invoice.* customer.deleted]
}

func ExampleDisableRule() {
	ctx := context.Background()
	cfg := delivery.Config{Contract: delivery.Contract{
		Timeout: 30 * time.Second,
		Retry:   retrypolicy.StandardWebhooks(),
		Disable: delivery.DisableRule{Failures: 100, After: 96 * time.Hour, Statuses: []int{http.StatusGone}},
	}}
	cfg.Transport, cfg.Logger = deliverytest.Statuses(http.StatusGone), slog.New(slog.DiscardHandler)
	d := must(delivery.New(memory.New(), cfg))

	must(d.Tenant("acme").CreateEndpoint(ctx, delivery.EndpointSpec{ID: "billing", URL: "https://acme.example/hooks"}))
	must(d.Enqueue(ctx, delivery.Event{Tenant: "acme", Type: "invoice.paid"}))
	must(d.RunOnce(ctx))
	fmt.Println(must(d.Tenant("acme").Endpoint(ctx, "billing")).DisabledReason)
	// Output: the receiver answered 410
}

func ExampleRecoverRequest() {
	ctx := context.Background()
	d := printing(ctx)
	tenant := d.Tenant("acme")
	must(tenant.UpdateEndpoint(ctx, "billing", delivery.EndpointUpdate{Active: new(false)}))
	must(d.Enqueue(ctx, delivery.Event{Tenant: "acme", Type: "invoice.paid"}))

	if err := tenant.EnableEndpoint(ctx, "billing"); err != nil {
		log.Fatal(err)
	}
	result, err := tenant.Recover(ctx, delivery.RecoverRequest{
		EndpointID:  "billing",
		FailedSince: time.Now().Add(-time.Hour),
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("queued again:", result.Queued)
	// Output: queued again: 1
}

func ExampleEndpointSpec_filter() {
	ctx := context.Background()
	d := must(delivery.New(memory.New(), delivery.Config{}))

	_, err := d.Tenant("acme").CreateEndpoint(ctx, delivery.EndpointSpec{
		URL:    "https://acme.example/hooks",
		Filter: map[string][]string{"project": {"p1", "p2"}, "region": {"eu-*"}},
	})
	if err != nil {
		log.Fatal(err)
	}

	receipt, err := d.Enqueue(ctx, delivery.Event{
		Tenant: "acme",
		Type:   "order.shipped",
		Labels: map[string]string{"project": "p1", "region": "eu-west", "order": "1001"},
	})
	if err != nil {
		log.Fatal(err)
	}
	unlabelled := must(d.Enqueue(ctx, delivery.Event{Tenant: "acme", Type: "order.shipped"}))
	fmt.Println(receipt.Queued, unlabelled.Queued)
	// Output: 1 0
}

func ExampleEventQuery() {
	ctx := context.Background()
	d := printing(ctx)
	must(d.Enqueue(ctx, delivery.Event{Tenant: "acme", Type: "order.shipped", Labels: map[string]string{"order": "1001"}}))

	found, err := d.FindEvents(ctx, delivery.EventQuery{Labels: map[string]string{"order": "1001"}})
	if err != nil {
		log.Fatal(err)
	}
	for _, event := range found.Items {
		deliveries, err := d.Tenant(event.Tenant).Deliveries(ctx, delivery.DeliveryQuery{EventID: event.ID})
		if err != nil {
			log.Fatal(err)
		}
		for _, sent := range deliveries.Items {
			fmt.Println(event.Type, sent.EndpointID, sent.Status)
		}
	}
	// Output: order.shipped billing pending
}

func ExampleEventType() {
	ctx := context.Background()
	st := memory.New()

	d, err := delivery.New(st, delivery.Config{EventTypes: []delivery.EventType{{
		Name:        "invoice.paid",
		Description: "An invoice was paid in full.",
		Schema:      json.RawMessage(`{"type":"object","properties":{"cents":{"type":"integer"}}}`),
		Example:     json.RawMessage(`{"cents":4200}`),
	}}})
	if err != nil {
		log.Fatal(err)
	}

	_, err = d.Enqueue(ctx, delivery.Event{Tenant: "acme", Type: "invoice.payed"})
	fmt.Println(err)
	// Output: invalid Type: "invoice.payed" matches no event type in the catalogue; the nearest is "invoice.paid"
}

func ExampleNotice() {
	ctx := context.Background()
	sendEmail := func(_ context.Context, _, tenant, text string) error {
		fmt.Printf("to %s: %s\n", tenant, text)
		return nil
	}

	cfg := delivery.Config{
		Notify: func(ctx context.Context, n delivery.Notice) error {
			if n.Kind != delivery.NoticeDisabled {
				return nil
			}
			text := fmt.Sprintf("We disabled your endpoint %s: %s", n.EndpointID, n.Reason)
			return sendEmail(ctx, n.ID, n.Tenant, text) // n.ID lets the mailer drop a repeat
		},
	}
	cfg.Contract.Disable = delivery.DisableRule{Statuses: []int{http.StatusGone}}
	cfg.Transport, cfg.Logger = deliverytest.Statuses(http.StatusGone), slog.New(slog.DiscardHandler)
	d := must(delivery.New(memory.New(), cfg))

	must(d.Tenant("acme").CreateEndpoint(ctx, delivery.EndpointSpec{ID: "billing", URL: "https://acme.example/hooks"}))
	must(d.Enqueue(ctx, delivery.Event{Tenant: "acme", Type: "invoice.paid"}))
	must(d.RunOnce(ctx))
	// Output: to acme: We disabled your endpoint billing: the receiver answered 410
}

func ExampleHooks_onDead() {
	ctx := context.Background()
	cfg := delivery.Config{Hooks: []delivery.Hooks{{
		OnDead: func(_ context.Context, dead delivery.Delivery) {
			fmt.Println(dead.EventType, "is dead:", dead.LastError)
		},
	}}}
	cfg.Logger = slog.New(slog.DiscardHandler)
	cfg.Transport = deliverytest.Statuses(http.StatusOK)
	d := must(delivery.New(memory.New(), cfg))

	must(d.Tenant("acme").CreateEndpoint(ctx, delivery.EndpointSpec{URL: "https://acme.example/hooks"}))
	must(d.Enqueue(ctx, delivery.Event{Tenant: "acme", Type: "invoice.paid"}))
	if err := d.Tenant("acme").Suspend(ctx); err != nil {
		log.Fatal(err)
	}
	must(d.RunOnce(ctx))
	// Output: invoice.paid is dead: tenant suspended
}

func ExamplePlan() {
	ctx := context.Background()
	st := memory.New()

	d, err := delivery.New(st, delivery.Config{
		Retention: 90 * 24 * time.Hour,
		Plans: map[string]delivery.Plan{
			"free": {Limits: delivery.Limits{MaxEndpoints: 1, RateLimit: 5}, Retention: 7 * 24 * time.Hour},
			"pro":  {Retry: retrypolicy.StandardWebhooks()},
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := d.Tenant("acme").SetPlan(ctx, "free"); err != nil {
		log.Fatal(err)
	}

	customer := d.Tenant("acme").WithLimits(delivery.Limits{})
	for range 2 {
		_, err := customer.CreateEndpoint(ctx, delivery.EndpointSpec{URL: "https://acme.example/hooks"})
		fmt.Println(errors.Is(err, delivery.ErrTooManyEndpoints))
	}
	// Output:
	// false
	// true
}

func ExampleEventSelector() {
	ctx := context.Background()
	d := printing(ctx)
	must(d.Enqueue(ctx, delivery.Event{Tenant: "acme", Type: "user.created", Labels: map[string]string{"user": "u42"}}))
	must(d.Enqueue(ctx, delivery.Event{Tenant: "acme", Type: "invoice.paid"}))

	erased, err := d.Tenant("acme").EraseEvents(ctx, delivery.EventSelector{
		Labels: map[string]string{"user": "u42"},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("erased:", erased)
	must(d.RunOnce(ctx))
	// Output:
	// erased: 1
	// sent invoice.paid
}

func ExampleReencryptRequest() {
	ctx := context.Background()
	st := printing(ctx).Store() // it has an endpoint in plain text
	key := signing.NewSecret().Reveal()

	d, err := delivery.New(st, delivery.Config{EncryptionKeys: []signing.Secret{signing.Secret(key)}})
	if err != nil {
		log.Fatal(err)
	}
	result, err := d.Reencrypt(ctx, delivery.ReencryptRequest{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("rewritten:", result.Rewritten)
	// Output: rewritten: 1
}

func ExampleInputError_code() {
	ctx := context.Background()
	tenant := printing(ctx).Tenant("acme")

	_, err := tenant.CreateEndpoint(ctx, delivery.EndpointSpec{URL: "http://acme.example/hooks"})
	if bad, ok := errors.AsType[*delivery.InputError](err); ok {
		fmt.Println(bad.Field, bad.Code)
	}
	// Output: URL url_plain_http
}

func ExampleTenant_As() {
	ctx := context.Background()
	d := printing(ctx)

	staff := d.Tenant("acme").As("dana@example.com")
	if err := staff.PauseEndpoint(ctx, "billing"); err != nil {
		log.Fatal(err)
	}
	changes := must(d.Tenant("acme").Changes(ctx, delivery.ChangeQuery{EndpointID: "billing"}))
	fmt.Println(changes.Items[0].Actor, changes.Items[0].Kind)
	// Output: dana@example.com paused
}
