package contracts_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store/memory"
)

const (
	sec    = time.Second
	minute = time.Minute
	hour   = time.Hour
	day    = 24 * time.Hour

	// secret encodes the key standardKey.
	secret      = "whsec_YSBrZXkgb2YgdHdlbnR5LWZvdXIgYnku"
	standardKey = "a key of twenty-four by."
	// data would not survive decoding and encoding again.
	data = `{"txid":"0xabc", "a":"<ñ>&","f":1.10}`
	// sentAt is when a synctest bubble begins, in Unix seconds.
	sentAt = "946684800"
)

// An answer is a receiver's response.
type answer struct {
	status     int
	retryAfter string
}

// Statuses that stand for no response.
const (
	reset  = -1
	silent = -2
)

// A rig is a running dispatcher with one endpoint, in virtual time.
type rig struct {
	*testing.T
	d      *delivery.Dispatcher
	tenant *delivery.Tenant
	wake   chan struct{}

	mu       sync.Mutex
	answers  []answer
	requests []*delivery.Request
	events   int
}

// run calls test with an endpoint whose secret is secret, and whose receiver
// gives the answers in turn and then repeats the last.
func run(t *testing.T, c delivery.Contract, answers []answer, test func(r *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, answers: answers, wake: make(chan struct{}, 1)}
		var err error
		r.d, err = delivery.New(memory.New(), delivery.Config{
			Contract: c, Transport: r, Retention: delivery.KeepForever, Logger: slog.New(slog.DiscardHandler),
		})
		require.NoError(t, err)
		r.tenant = r.d.Tenant("acme")
		r.create(delivery.EndpointSpec{ID: "ep_1", Secret: secret})

		var wg sync.WaitGroup
		wg.Go(r.deliver)
		t.Cleanup(wg.Wait)
		test(r)
	})
}

// deliver sends each request when it is due. Run would do the same, but its
// heartbeats make a month of virtual time slow.
func (r *rig) deliver() {
	for r.Context().Err() == nil {
		result, err := r.d.RunOnce(r.Context())
		if r.Context().Err() != nil || !assert.NoError(r, err) {
			return
		}
		var due <-chan time.Time
		if !result.Next.IsZero() {
			due = time.After(time.Until(result.Next))
		}
		select {
		case <-due:
		case <-r.wake:
		case <-r.Context().Done():
		}
	}
}

// settle lets the dispatcher do what it can without time passing.
func (r *rig) settle() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
	synctest.Wait()
}

func always(status int) []answer { return []answer{{status: status}} }

func (r *rig) Send(ctx context.Context, req *delivery.Request) (*delivery.Response, error) {
	r.mu.Lock()
	r.requests = append(r.requests, req)
	a := r.answers[min(len(r.requests), len(r.answers))-1]
	r.mu.Unlock()
	switch a.status {
	case reset:
		return nil, errors.New("connection reset")
	case silent:
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return &delivery.Response{Status: a.status, Header: http.Header{"Retry-After": {a.retryAfter}}}, nil
}

func (r *rig) create(spec delivery.EndpointSpec) delivery.Endpoint {
	spec.URL = "https://acme.example/hooks"
	ep, err := r.tenant.CreateEndpoint(r.Context(), spec)
	require.NoError(r, err)
	return ep
}

// withoutSecret replaces the endpoint by one that is created with no secret.
func (r *rig) withoutSecret() delivery.Endpoint {
	require.NoError(r, r.tenant.DeleteEndpoint(r.Context(), "ep_1"))
	return r.create(delivery.EndpointSpec{ID: "ep_2"})
}

func (r *rig) endpoint() delivery.Endpoint {
	ep, err := r.tenant.Endpoint(r.Context(), "ep_1")
	require.NoError(r, err)
	return ep
}

// enqueue adds evt_1, evt_2 and so on.
func (r *rig) enqueue() {
	r.events++
	_, err := r.d.Enqueue(r.Context(), delivery.Event{
		ID: "evt_" + strconv.Itoa(r.events), Tenant: "acme", Type: "invoice.paid", Data: json.RawMessage(data),
		OccurredAt: time.Date(1999, time.June, 24, 20, 32, 5, 184_500_000, time.FixedZone("CEST", 2*60*60)),
	})
	require.NoError(r, err)
	r.settle()
}

// after lets d pass and returns all requests so far.
func (r *rig) after(d time.Duration) []*delivery.Request {
	r.settle()
	time.Sleep(d)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// first enqueues an event and returns its first request.
func (r *rig) first() *delivery.Request {
	before := len(r.after(0))
	r.enqueue()
	requests := r.after(0)
	require.Len(r, requests, before+1)
	return requests[before]
}

// play follows one event until its delivery is finished, and returns its
// requests, which must all have the same body.
func (r *rig) play() []*delivery.Request {
	r.enqueue()
	requests := r.after(30 * day)
	backlog, err := r.d.Backlog(r.Context())
	require.NoError(r, err)
	require.Zero(r, backlog)
	for _, req := range requests {
		require.Equal(r, string(requests[0].Body), string(req.Body))
	}
	return requests
}

// gaps returns the times between the attempts of one delivery.
func gaps(t *testing.T, c delivery.Contract, answers []answer) (between []time.Duration) {
	t.Helper()
	run(t, c, answers, func(r *rig) {
		requests := r.play()
		for i, req := range requests[1:] {
			between = append(between, req.Time.Sub(requests[i].Time))
		}
	})
	return between
}

// assertHeaders checks all of a request's headers. Content-Type and User-Agent
// are Outhook's unless want has them.
func assertHeaders(t assert.TestingT, req *delivery.Request, want map[string]string) {
	all := http.Header{"Content-Type": {"application/json"}, "User-Agent": {"Outhook/1"}}
	for name, value := range want {
		all.Set(name, value)
	}
	assert.Equal(t, all, req.Header)
}

// assertJittered checks that each wait lies between low and high times its
// nominal value, and that they are not all the nominal ones.
func assertJittered(t *testing.T, nominal []time.Duration, low, high float64, got []time.Duration) {
	t.Helper()
	require.Len(t, got, len(nominal))
	assert.NotEqual(t, nominal, got)
	for i, wait := range got {
		assert.GreaterOrEqual(t, wait.Seconds(), low*nominal[i].Seconds(), "wait %d", i+1)
		assert.LessOrEqual(t, wait.Seconds(), high*nominal[i].Seconds(), "wait %d", i+1)
	}
}

// assertAttempts checks how many attempts each of the statuses gets.
func assertAttempts(t *testing.T, c delivery.Contract, want int, statuses ...int) {
	t.Helper()
	for _, status := range statuses {
		assert.Equal(t, want, len(gaps(t, c, always(status)))+1, "status %d", status)
	}
}

// retryAfter returns the wait that follows a first answer with that header.
func retryAfter(t *testing.T, c delivery.Contract, status int, value string) time.Duration {
	t.Helper()
	waits := gaps(t, c, []answer{{status, value}, {status: 200}})
	require.Len(t, waits, 1)
	return waits[0]
}

func times(unit time.Duration, counts ...int) (waits []time.Duration) {
	for _, n := range counts {
		waits = append(waits, time.Duration(n)*unit)
	}
	return waits
}

func repeat(wait time.Duration, n int) []time.Duration { return slices.Repeat(times(wait, 1), n) }

func mac(key signing.Secret, content string) []byte {
	h := hmac.New(sha256.New, []byte(key))
	h.Write([]byte(content))
	return h.Sum(nil)
}

// withStandard adds the headers of Standard Webhooks for evt_1's first attempt.
func withStandard(body string, headers map[string]string) map[string]string {
	headers["webhook-id"], headers["webhook-timestamp"] = "evt_1", sentAt
	headers["webhook-signature"] = "v1," + base64.StdEncoding.EncodeToString(mac(standardKey, "evt_1."+sentAt+"."+body))
	return headers
}
