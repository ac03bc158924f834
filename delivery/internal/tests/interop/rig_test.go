package interop

import (
	"bytes"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store/memory"
)

// awkwardJSON would not survive decoding and encoding again.
const awkwardJSON = `{"z":1, "a":"<ñ>&","n":9007199254740993,"f":1.10}`

// A request is what came over the wire.
type request struct {
	header http.Header
	body   []byte
}

func (r request) asHTTP() *http.Request {
	req := httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(r.body))
	req.Header = r.header
	return req
}

func (r request) altered() request {
	return request{r.header, append(bytes.Clone(r.body), ' ')}
}

// A rig is a dispatcher with one endpoint, on a loopback server.
type rig struct {
	*testing.T
	d        *delivery.Dispatcher
	endpoint delivery.Endpoint
	statuses chan int
	requests chan request
}

func newDispatcher(t *testing.T, st delivery.Store, c delivery.Contract) *delivery.Dispatcher {
	d, err := delivery.New(st, delivery.Config{
		Contract: c, Logger: slog.New(slog.DiscardHandler),
		AllowHTTP: true, AllowNetworks: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")},
	})
	require.NoError(t, err)
	return d
}

// newRig has a secret generated if it is given none.
func newRig(t *testing.T, c delivery.Contract, secret signing.Secret) *rig {
	return newRigOn(t, newDispatcher(t, memory.New(), c), secret)
}

func newRigOn(t *testing.T, d *delivery.Dispatcher, secret signing.Secret) *rig {
	r := &rig{T: t, d: d, statuses: make(chan int, 1), requests: make(chan request, 1)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, err := io.ReadAll(req.Body)
		assert.NoError(t, err)
		select {
		case status := <-r.statuses:
			r.requests <- request{req.Header, body}
			w.WriteHeader(status)
		default:
			assert.Fail(t, "a request too many")
		}
	}))
	t.Cleanup(server.Close)
	var err error
	r.endpoint, err = d.Tenant("").CreateEndpoint(t.Context(), delivery.EndpointSpec{URL: server.URL, Secret: secret})
	require.NoError(t, err)
	return r
}

func (r *rig) enqueue(e delivery.Event) {
	_, err := r.d.Enqueue(r.Context(), e)
	require.NoError(r, err)
}

// answer delivers the one request that is due, and gives it status.
func (r *rig) answer(status int) request {
	r.statuses <- status
	_, err := r.d.RunOnce(r.Context())
	require.NoError(r, err)
	require.Len(r, r.requests, 1)
	return <-r.requests
}

func (r *rig) send(e delivery.Event) request {
	r.enqueue(e)
	return r.answer(http.StatusOK)
}

// rotate returns the new secret. The old one is still in r.endpoint.
func (r *rig) rotate() signing.Secret {
	ep, err := r.d.Tenant("").RotateSecret(r.Context(), delivery.RotateRequest{EndpointID: r.endpoint.ID})
	require.NoError(r, err)
	require.NotEqual(r, r.endpoint.Secret, ep.Secret)
	return ep.Secret
}

// A check is another library's verdict on a request.
type check func(r request, secret signing.Secret) error

// assertAccepts checks that the verdict is yes, and that it depends on both the
// body and the secret.
func assertAccepts(t *testing.T, verify check, r request, secret signing.Secret) {
	t.Helper()
	assert.NoError(t, verify(r, secret))
	assert.Error(t, verify(r.altered(), secret), "an altered body")
	assert.Error(t, verify(r, signing.NewSecret()), "another secret")
}

// ours is the verdict of one of Outhook's schemes.
func ours(v signing.Verifier) check {
	return func(r request, secret signing.Secret) error {
		_, err := v.Verify(r.header, r.body, signing.VerifyConfig{Secrets: []signing.Secret{secret}})
		return err
	}
}

func create(t *testing.T, tenant *delivery.Tenant, spec delivery.EndpointSpec) delivery.Endpoint {
	t.Helper()
	e, err := tenant.CreateEndpoint(t.Context(), spec)
	require.NoError(t, err)
	return e
}

// deliver enqueues an event for a tenant with one endpoint, and returns its only attempt.
func deliver(t *testing.T, d *delivery.Dispatcher, e delivery.Event) delivery.Attempt {
	t.Helper()
	receipt, err := d.Enqueue(t.Context(), e)
	require.NoError(t, err)
	_, err = d.RunOnce(t.Context())
	require.NoError(t, err)
	deliveries, err := d.Tenant(e.Tenant).Deliveries(t.Context(), delivery.DeliveryQuery{EventID: receipt.EventID})
	require.NoError(t, err)
	require.Len(t, deliveries.Items, 1)
	attempts, err := d.Tenant(e.Tenant).Attempts(t.Context(), delivery.AttemptQuery{DeliveryID: deliveries.Items[0].ID})
	require.NoError(t, err)
	require.Len(t, attempts.Items, 1)
	return attempts.Items[0]
}
