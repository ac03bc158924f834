package deliverytest_test

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/deliverytest"
	"github.com/outhook/outhook/store/memory"
)

// The README quotes these tests.

func payInvoice(ctx context.Context, d *delivery.Dispatcher, tenant string) {
	_, err := d.Enqueue(ctx, delivery.Event{Tenant: tenant, Type: "invoice.paid"})
	check(err)
}

func newApp(t *testing.T, cfg delivery.Config) *delivery.Dispatcher {
	d, err := delivery.New(memory.New(), cfg)
	require.NoError(t, err)
	_, err = d.Tenant("acme").CreateEndpoint(t.Context(), delivery.EndpointSpec{URL: "https://acme.example/hooks"})
	require.NoError(t, err)
	return d
}

func TestPayingAnInvoiceTellsTheCustomer(t *testing.T) {
	var sent deliverytest.Recorder
	d, err := delivery.New(memory.New(), delivery.Config{Transport: &sent})
	require.NoError(t, err)
	_, err = d.Tenant("acme").CreateEndpoint(t.Context(), delivery.EndpointSpec{URL: "https://acme.example/hooks"})
	require.NoError(t, err)

	payInvoice(t.Context(), d, "acme") // your code, which calls Enqueue

	require.NoError(t, deliverytest.WaitIdle(t.Context(), d))
	require.Len(t, sent.Requests(), 1)
	require.Equal(t, "invoice.paid", sent.Requests()[0].Type)
}

func TestAWebhookIsRetriedInNoTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sent := deliverytest.Recorder{Transport: deliverytest.Statuses(503, 503, 200)}
		d := newApp(t, delivery.Config{Transport: &sent}) // your setup, as above
		payInvoice(t.Context(), d, "acme")

		require.NoError(t, deliverytest.WaitFinished(t.Context(), d))
		require.Len(t, sent.Requests(), 3)
	})
}

func TestTheCustomerCanVerifyTheWebhook(t *testing.T) {
	receiver := deliverytest.NewReceiver(deliverytest.ReceiverConfig{})
	defer receiver.Close()
	d, err := delivery.New(memory.New(), deliverytest.AllowLoopback(delivery.Config{}))
	require.NoError(t, err)
	_, err = d.Tenant("acme").CreateEndpoint(t.Context(), delivery.EndpointSpec{URL: receiver.URL, Secret: receiver.Secret})
	require.NoError(t, err)

	payInvoice(t.Context(), d, "acme")

	require.NoError(t, deliverytest.WaitIdle(t.Context(), d))
	require.Empty(t, receiver.Rejections())
	require.Len(t, receiver.Webhooks(), 1)
}
