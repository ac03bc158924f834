package delivery_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/signing"
)

var loopback = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}

// overHTTP makes a node that sends in real time, with next to no waits, through
// the HTTP transport to a receiver on loopback. It returns that one's host.
func overHTTP(t *testing.T, resolver delivery.Resolver, handler http.HandlerFunc) (*rig, string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	transport := must(delivery.NewHTTPTransport(delivery.HTTPConfig{AllowHTTP: true, AllowNetworks: loopback, Resolver: resolver}))
	t.Cleanup(transport.CloseIdleConnections)
	contract := noJitter()
	contract.Retry.BaseWait, contract.Retry.Factor, contract.Probe.Never = time.Nanosecond, 1, true
	cfg := delivery.Config{Transport: transport, Contract: contract, AllowHTTP: true, AllowNetworks: loopback}
	return newRig(t, cfg), server.Listener.Addr().String()
}

// finish delivers until no work is left.
func (r *rig) finish() {
	for !must(r.RunOnce(r.ctx)).Next.IsZero() {
		runtime.Gosched()
	}
}

type resolverFunc func() ([]netip.Addr, error)

func (f resolverFunc) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) { return f() }

func TestTheDefaultTransportSendsWhatTheReceiversMiddlewareAccepts(t *testing.T) {
	verify := must(signing.Middleware(signing.Standard(), signing.MiddlewareConfig{Secrets: []signing.Secret{importedSecret}}))
	r, host := overHTTP(t, nil, verify(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		user, password, _ := req.BasicAuth()
		assert.Equal(t, "POST /a%2Fb?q=%7e user:pw Outhook/1", fmt.Sprintf("%s %s %s:%s %s", req.Method, req.RequestURI, user, password, req.UserAgent()))
		assert.Contains(t, string(must(io.ReadAll(req.Body))), awkwardJSON)
	})).ServeHTTP)
	saved := make(chan struct{}, 8)
	r.Dispatcher = must(delivery.New(r.store, delivery.Config{AllowHTTP: true, AllowNetworks: loopback, Hooks: []delivery.Hooks{{
		OnAttempt: func(context.Context, delivery.Attempt, delivery.Delivery) { saved <- struct{}{} },
	}}}))
	r.create(delivery.EndpointSpec{URL: " http://user:pw@" + host + "/a%2Fb?q=%7e\n", Secret: importedSecret})
	r.start().send(delivery.Event{ID: "e", Data: []byte(awkwardJSON)})
	<-saved
	r.expect("e", delivery.StatusSucceeded, 1, "")
}

func TestA200SucceedsOnceWhateverItsBodyDoes(t *testing.T) {
	for name, chunks := range map[string]int{"5 MiB that are not UTF-8": 5 << 8, "endless": math.MaxInt} {
		r, host := overHTTP(t, nil, func(w http.ResponseWriter, _ *http.Request) {
			for range chunks {
				if _, err := w.Write(bytes.Repeat([]byte{0xff}, 4<<10)); err != nil {
					return
				}
			}
		})
		r.create(delivery.EndpointSpec{URL: "http://" + host})
		r.sendIDs("e")
		r.finish()
		r.expect("e", delivery.StatusSucceeded, 1, "")
		assert.Len(t, r.attempts("e")[0].Response, 4<<10, name)
	}
}

func TestARedirectIsAPermanentFailureAndIsNotFollowed(t *testing.T) {
	second := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer second.Close()
	for _, code := range []int{301, 302, 307} {
		r, host := overHTTP(t, nil, http.RedirectHandler(second.URL, code).ServeHTTP)
		r.create(delivery.EndpointSpec{URL: "http://" + host})
		r.sendIDs("e")
		r.finish()
		r.expect("e", delivery.StatusDead, 3, strconv.Itoa(code))
	}
}

func TestAResetOrATLSErrorIsTransientAndLeaksNoSecret(t *testing.T) {
	r, host := overHTTP(t, nil, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		assert.NoError(t, errors.Join(err, conn.(*net.TCPConn).SetLinger(0), conn.Close()))
	})
	for _, scheme := range []string{"http", "https"} {
		spec := markedSpec(scheme, host)
		spec.ID = scheme
		r.create(spec)
		r.send(delivery.Event{ID: scheme, EndpointID: scheme})
		r.finish()
		r.expect(scheme, delivery.StatusDead, 8, "gave up")
		r.expectNoMarker(scheme)
	}
}

func TestAFailedLookUpIsTransientAndAForbiddenAnswerIsFatal(t *testing.T) {
	var lookUps, requests atomic.Int32
	resolver := resolverFunc(func() ([]netip.Addr, error) {
		if lookUps.Add(1) <= 2 {
			return nil, &net.DNSError{Err: "no such host", IsNotFound: true}
		}
		return []netip.Addr{loopback[0].Addr()}, nil
	})
	r, host := overHTTP(t, resolver, func(http.ResponseWriter, *http.Request) { requests.Add(1) })
	r.create(delivery.EndpointSpec{URL: "http://" + strings.Replace(host, "127.0.0.1", "acme.example", 1)})
	assert.Zero(t, lookUps.Load(), "registration makes no look-up")
	r.sendIDs("hiccup")
	r.finish()
	r.expect("hiccup", delivery.StatusSucceeded, 3, "")

	// The same answer is forbidden where the node that enqueues does not allow loopback either.
	strict := r.node(delivery.Config{AllowHTTP: true, Transport: must(delivery.NewHTTPTransport(delivery.HTTPConfig{AllowHTTP: true, Resolver: resolver}))})
	strict.sendIDs("forbidden")
	strict.finish()
	r.expect("forbidden", delivery.StatusDead, 1, "AllowNetworks")
	assert.EqualValues(t, 1, requests.Load())
}

func TestAThousandRequestsShareAFewDozenConnections(t *testing.T) {
	var requests atomic.Int32
	var connections sync.Map
	r, host := overHTTP(t, nil, func(w http.ResponseWriter, req *http.Request) {
		requests.Add(1)
		connections.Store(req.RemoteAddr, true)
		http.Error(w, "a body", map[string]int{"1": 500, "2": 200}[req.Header.Get("webhook-attempt")])
	})
	r.create(delivery.EndpointSpec{URL: "http://" + host})
	r.flood(500, delivery.Event{})
	r.finish()
	assert.Equal(t, 500, r.stats().Succeeded)
	assert.EqualValues(t, 1000, requests.Load())
	assert.Less(t, len(maps.Collect(connections.Range)), 48)
}
