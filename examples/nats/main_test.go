package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/retrypolicy"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store/memory"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A server is a nats-server on loopback, which keeps its port and its data through a restart.
type server struct {
	t         *testing.T
	dir, port string
	process   *exec.Cmd
}

func startServer(t *testing.T) *server {
	s := &server{t: t, dir: t.TempDir(), port: "-1"}
	s.start()
	t.Cleanup(s.kill)
	return s
}

func (s *server) start() {
	program, err := exec.LookPath("nats-server")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/nats-server")
	}
	if err != nil {
		require.Empty(s.t, os.Getenv("CI"), "nats-server is not installed")
		s.t.Skip("nats-server is not installed")
	}
	s.process = exec.CommandContext(s.t.Context(), program, "-js", "-sd", s.dir, "-a", "127.0.0.1", "-p", s.port)
	log := must(s.process.StderrPipe())
	require.NoError(s.t, s.process.Start())
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if _, address, ok := strings.Cut(lines.Text(), "Listening for client connections on "); ok {
			_, s.port, err = net.SplitHostPort(address)
			require.NoError(s.t, err)
			go func() { _, _ = io.Copy(io.Discard, log) }() // until it is killed
			return
		}
	}
	s.t.Fatal("nats-server did not start")
}

func (s *server) kill() {
	_ = s.process.Process.Kill() // it may have ended already
	_ = s.process.Wait()
}

func (s *server) url() string { return "nats://127.0.0.1:" + s.port }

func TestTheExampleRuns(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), startServer(t).url(), &out))
	assert.Regexp(t, `^webhooks.acme.orders \{.*"data":\{"order":1001}}`, out.String())
}

func TestDeliveriesWaitOutARestartWithoutSpendingAttempts(t *testing.T) {
	broker := startServer(t)
	js := must(connect(t.Context(), broker.url()))
	defer js.Conn().Close()
	contract := natsContract(js)
	contract.Retry = retrypolicy.Policy{MaxAttempts: 1}
	d := must(delivery.New(memory.New(), delivery.Config{Contract: contract, Logger: slog.New(slog.DiscardHandler)}))
	acme := d.Tenant("acme")
	endpoint := must(acme.CreateEndpoint(t.Context(), delivery.EndpointSpec{URL: "nats://orders"}))
	for _, url := range []string{"https://acme.example", "nats://a.b", "nats://>", "nats://"} {
		_, err := acme.CreateEndpoint(t.Context(), delivery.EndpointSpec{URL: url})
		assert.ErrorContains(t, err, "invalid URL", url)
	}

	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- d.Run(ctx) }()
	defer func() { stop(); assert.NoError(t, <-ended) }()
	var sent []string
	send := func(n int) {
		for range n {
			sent = append(sent, fmt.Sprint("order-", len(sent)))
			must(d.Enqueue(ctx, delivery.Event{Tenant: "acme", ID: sent[len(sent)-1], Type: "order.paid", OrderingKey: "orders"}))
		}
	}
	await := func(what string, done func() bool) {
		require.Eventually(t, done, time.Minute, 10*time.Millisecond, what)
	}
	allSucceeded := func() bool { return must(d.Stats(ctx)).Succeeded == len(sent) }

	send(10)
	await("the first ten", allSucceeded)
	broker.kill()
	send(10)
	await("a delivery that waits for the broker", func() bool {
		pending := must(acme.Deliveries(ctx, delivery.DeliveryQuery{Status: delivery.StatusPending})).Items
		return slices.ContainsFunc(pending, func(d delivery.Delivery) bool { return d.LastCause == delivery.CauseSender })
	})
	await("Health to report the outage", func() bool { return d.Health() != nil })
	broker.start()
	await("the rest", allSucceeded)
	assert.Len(t, must(acme.Attempts(ctx, delivery.AttemptQuery{EndpointID: endpoint.ID})).Items, len(sent))

	var got []string
	stored := must(js.Stream(ctx, stream.Name))
	for seq := range stored.CachedInfo().State.LastSeq {
		m := must(stored.GetMsg(ctx, seq+1))
		got = append(got, must(signing.Standard().Verify(http.Header(m.Header), m.Data, signing.VerifyConfig{Secrets: []signing.Secret{endpoint.Secret}})).ID)
	}
	assert.Equal(t, sent, slices.Compact(got))

	must(d.Enqueue(ctx, delivery.Event{Tenant: "acme", Type: "order.paid", Data: strings.Repeat("x", 2<<20)}))
	await("one that the broker cannot take", func() bool { return must(d.Stats(ctx)).Dead == 1 })
}
