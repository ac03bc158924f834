package delivery_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/signing"
)

// hosts gives acme an endpoint on each of so many hosts, named from 0.
func (r *rig) hosts(n int) {
	for i := range n {
		r.create(delivery.EndpointSpec{ID: fmt.Sprint(i), URL: fmt.Sprintf("https://customer%d.example", i)})
	}
}

// trickle enqueues an event each half minute for a while, and returns how many.
func (r *rig) trickle(d time.Duration) (sent int) {
	for end := time.Now().Add(d); time.Now().Before(end); sent++ {
		r.send(delivery.Event{})
		pass(30 * time.Second)
	}
	return sent
}

func TestAnOutageOfTheSendersNetworkSpendsNothingAndEndsByItself(t *testing.T) {
	oneTry := delivery.Contract{Retry: retrypolicy.Policy{MaxAttempts: 1}}
	for name, outage := range map[string]reply{
		"resolver":   respond(nil, &net.DNSError{Err: "server misbehaving", IsTemporary: true}),
		"no route":   respond(nil, &net.OpError{Op: "dial", Err: syscall.EHOSTUNREACH}),
		"black hole": hang(),
	} {
		t.Run(name, func(t *testing.T) {
			running(t, delivery.Config{Contract: oneTry, PollInterval: time.Minute}, func(t *testing.T, r *rig) {
				r.hosts(4)
				sent := r.trickle(time.Minute)
				r.answer(outage)
				sent += r.trickle(100 * time.Minute)
				assert.ErrorContains(t, r.Health(), "can reach none of several hosts")
				assert.Contains(t, must(r.Nodes(r.ctx))[0].Problem, "can reach none")
				assert.Contains(t, r.logs.String(), "can reach none")

				r.answer(status(200))
				pass(3 * time.Minute)
				assert.Equal(t, delivery.Stats{Succeeded: 4 * sent}, r.stats())
				assert.Equal(t, 4*sent, must(r.Usage(r.ctx, delivery.UsageQuery{})).Items[0].Attempts)
				assert.NoError(t, r.Health())
			})
		})
	}
}

func TestANodeThatStartsDuringAnOutageCountsTheHostsThatFellSilentJustBefore(t *testing.T) {
	stopped(t, delivery.Config{}, func(t *testing.T, r *rig) {
		r.hosts(3)
		r.answer(respond(nil, &net.DNSError{Err: "server misbehaving", IsTemporary: true}))
		r.send(delivery.Event{EndpointID: "0"})
		for range 100 {
			must(r.RunOnce(r.ctx))
			pass(time.Minute)
			r.send(delivery.Event{})
		}
		failures := each(must(r.acme.Endpoints(r.ctx, delivery.PageQuery{})).Items, func(e delivery.Endpoint) int { return e.ConsecutiveFailures })
		assert.Equal(t, []int{1, 0, 0}, failures)

		r.answer(status(200))
		assert.Equal(t, 301, must(r.RunOnce(r.ctx)).Succeeded)
	})
}

func TestEndpointsThatAreReallyDeadAreStillDisabledOnTime(t *testing.T) {
	for name, c := range map[string]struct {
		hosts, dead int
		err         error
	}{
		"the only one":            {1, 1, syscall.ECONNREFUSED},
		"many beside one healthy": {7, 6, syscall.ECONNREFUSED},
		"names that do not exist": {4, 4, &net.DNSError{Err: "no such host", IsNotFound: true}},
	} {
		t.Run(name, func(t *testing.T) {
			running(t, delivery.Config{PollInterval: time.Minute}, func(t *testing.T, r *rig) {
				r.answer(when(func(req *delivery.Request) bool { return must(strconv.Atoi(req.EndpointID)) < c.dead }, respond(nil, c.err)))
				r.hosts(c.hosts)
				r.trickle(95 * time.Minute)
				for i, e := range must(r.acme.Endpoints(r.ctx, delivery.PageQuery{})).Items {
					assert.Equal(t, i >= c.dead, e.Active, e.ID)
				}
				assert.NoError(t, r.Health())
			})
		})
	}
}

func TestRunOnceStillDisablesDeadEndpointsBesideAHealthyOne(t *testing.T) {
	stopped(t, delivery.Config{Contract: delivery.Contract{Disable: delivery.DisableRule{Failures: 5}}}, func(t *testing.T, r *rig) {
		dead := func(req *delivery.Request) bool { return req.EndpointID != "0" }
		r.answer(after(50*time.Millisecond, when(dead, respond(nil, syscall.ECONNREFUSED))))
		r.hosts(5)
		for range 10 {
			r.send(delivery.Event{})
			must(r.RunOnce(r.ctx))
			pass(time.Minute)
		}
		active := each(must(r.acme.Endpoints(r.ctx, delivery.PageQuery{})).Items, func(e delivery.Endpoint) bool { return e.Active })
		assert.Equal(t, []bool{true, false, false, false, false}, active)
	})
}

// remoteSigner is a signer whose key service can be down.
type remoteSigner struct {
	signing.Signer
	down *atomic.Bool
}

func (s remoteSigner) Sign(ctx context.Context, h http.Header, m signing.Message, secrets []signing.Secret) error {
	if s.down.Load() {
		return errors.New("the key service is down")
	}
	return s.Signer.Sign(ctx, h, m, secrets)
}

func TestAFaultThatSaysItIsTheSendersSpendsNothingEvenForASingleEndpoint(t *testing.T) {
	var down atomic.Bool
	cfg := delivery.Config{PollInterval: time.Minute, Contract: delivery.Contract{Signers: []signing.Signer{remoteSigner{signing.Standard(), &down}}}}
	for cause, outage := range map[string]reply{
		"the key service is down":         nil,
		"the proxy is down":               respond(nil, delivery.SenderFault(errors.New("the proxy is down"))),
		"neither a response nor an error": respond(nil, nil),
	} {
		running(t, cfg, func(t *testing.T, r *rig) {
			down.Store(outage == nil)
			r.answer(outage)
			r.create(delivery.EndpointSpec{})
			r.sendIDs("a", "b")
			pass(3 * time.Hour)
			r.expect("a", delivery.StatusPending, 0, cause)
			assert.Equal(t, delivery.CauseSender, r.delivery("a").LastCause)
			assert.ErrorContains(t, r.Health(), cause)

			r.answer(status(200))
			down.Store(false)
			pass(3 * time.Minute)
			r.expect("a", delivery.StatusSucceeded, 1, "")
			assert.NoError(t, r.Health())
		})
	}
}

func TestADeliveryThatTheSenderCanNeverSendExpires(t *testing.T) {
	stopped(t, delivery.Config{Retention: day}, func(_ *testing.T, r *rig) {
		r.answer(func(context.Context, *delivery.Request) (*delivery.Response, error) { panic("always") })
		r.create(delivery.EndpointSpec{})
		r.sendIDs("e")
		for _, want := range []delivery.Status{delivery.StatusPending, delivery.StatusDead} {
			pass(16 * day)
			must(r.RunOnce(r.ctx))
			r.expect("e", want, 0, "always")
		}
	})
}

// fixedResolver gives every name one address.
type fixedResolver string

func (a fixedResolver) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr(string(a))}, nil
}

func TestAWorkerThatAllowsLessThanTheEnqueuingNodeLeavesItsDeliveriesToAnother(t *testing.T) {
	web := delivery.Config{AllowHTTP: true, AllowNetworks: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}}
	for _, c := range []struct {
		url, address string
		left         bool
	}{
		{"https://10.1.2.3", "", true},
		{"https://internal.example", "10.1.2.3", true},
		{"http://acme.example", "10.1.2.3", true},
		{"https://internal.example", "192.168.0.1", false},
	} {
		r := newRig(t, web)
		// The guard refuses each of these, so nothing is dialled.
		strict := must(delivery.NewHTTPTransport(delivery.HTTPConfig{Resolver: fixedResolver(c.address)}))
		r.create(delivery.EndpointSpec{URL: c.url})
		r.sendIDs("e")
		must(r.node(delivery.Config{Transport: strict}).RunOnce(r.ctx))
		if !c.left {
			r.expect("e", delivery.StatusDead, 1, "not public")
			continue
		}
		r.expect("e", delivery.StatusPending, 0, "the node which enqueued the event allows")
		assert.Contains(t, r.logs.String(), "the node which enqueued the event allows")
	}
}

func TestNodesAreListedWhileTheyRunAndShownAsGoneWithinAMinuteOfFallingSilent(t *testing.T) {
	running(t, delivery.Config{Plans: map[string]delivery.Plan{"free": {}}}, func(t *testing.T, r *rig) {
		other := r.node(delivery.Config{}).start()
		pass(time.Minute)
		nodes := must(r.Nodes(r.ctx))
		require.Len(t, nodes, 2)
		assert.Equal(t, delivery.Node{
			ID: nodes[0].ID, Host: must(os.Hostname()), StartedAt: r.began.UTC(), SeenAt: time.Now().UTC(), Plans: []string{"free"},
		}, nodes[0])

		require.NoError(t, other.stop())
		r.store.fail("WriteRecord")
		pass(time.Minute)
		assert.Equal(t, []bool{true}, each(must(r.Nodes(r.ctx)), func(n delivery.Node) bool { return n.Gone }))
	})
}
