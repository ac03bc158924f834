package httpsend

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fillPool has n requests in flight at once. The receiver must be a gathering.
func (r *rig) fillPool(t *testing.T, g *gathering, n int) {
	t.Helper()
	g.Add(n)
	var senders sync.WaitGroup
	for range n {
		senders.Go(func() {
			_, err := r.post(t.Context(), r.server.URL+"/gather")
			assert.NoError(t, err)
		})
	}
	senders.Wait()
}

// A gathering answers requests for /gather only when all that it expects have come.
type gathering struct{ sync.WaitGroup }

func (g *gathering) serve(_ http.ResponseWriter, req *http.Request) {
	if req.URL.Path == "/gather" {
		g.Done()
		g.Wait()
	}
}

func TestAThousandSendsWithBodiesShareAFewConnections(t *testing.T) {
	overEachProtocol(t, func(t *testing.T, protocol string) {
		var served atomic.Int64
		r := newRig(t, protocol, func(w http.ResponseWriter, _ *http.Request) {
			n := int(served.Add(1))
			w.WriteHeader([]int{200, 500}[n%2])
			_, _ = io.WriteString(w, strings.Repeat("x", []int{10, 4095, 4096, 4097, 30000}[n%5]))
		})
		var senders sync.WaitGroup
		for range 16 {
			senders.Go(func() {
				for range 63 {
					_, err := r.post(t.Context(), r.server.URL)
					assert.NoError(t, err)
				}
			})
		}
		senders.Wait()
		assert.EqualValues(t, 1008, served.Load())
		assert.LessOrEqual(t, r.accepted.Load(), int64(64))
	})
}

func TestEveryWorkerKeepsItsConnectionToOneHost(t *testing.T) {
	var g gathering
	r := newRig(t, overPlainHTTP, g.serve)
	r.fillPool(t, &g, 256)
	r.fillPool(t, &g, 256)
	assert.EqualValues(t, 256, r.accepted.Load())
}

func TestCloseIdleConnectionsLeavesTheTransportUsable(t *testing.T) {
	r := newRig(t, overTLS, answerNoContent)
	r.mustPost(t, r.server.URL)
	r.CloseIdleConnections()
	r.mustPost(t, r.server.URL)
	assert.EqualValues(t, 2, r.accepted.Load())
}

func TestClosedIdleConnectionsCostAtMostOneAttempt(t *testing.T) {
	overEachProtocol(t, func(t *testing.T, protocol string) {
		var g gathering
		r := newRig(t, protocol, g.serve)
		r.fillPool(t, &g, 8)
		r.server.CloseClientConnections()
		if _, err := r.post(t.Context(), r.server.URL); err != nil {
			requireTransientSend(t, err, "")
		}
		assert.Equal(t, http.StatusOK, r.mustPost(t, r.server.URL).Status)
	})
}

// A droppedConn loses all that is sent either way once the network has moved on from
// its era, as when a NAT forgets it. Neither end is told.
type droppedConn struct {
	net.Conn
	born int64
	era  *atomic.Int64
}

func (c droppedConn) Write(p []byte) (int, error) {
	if c.era.Load() != c.born {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (c droppedConn) Read(p []byte) (int, error) {
	for {
		if n, err := c.Conn.Read(p); err != nil || c.era.Load() == c.born {
			return n, err
		}
	}
}

func TestSilentConnectionsCostOneAttemptBetweenThem(t *testing.T) {
	overEachProtocol(t, func(t *testing.T, protocol string) {
		var g gathering
		r := newRig(t, protocol, g.serve)
		var era atomic.Int64
		connect := r.dialer.connect
		r.dialer.connect = func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
			born := era.Load()
			conn, err := connect(ctx, to)
			return droppedConn{conn, born, &era}, err
		}
		for range 3 {
			r.fillPool(t, &g, 4)
			era.Add(1)
			r.mustTimeOut(t, r.server.URL)
			_, err := r.post(t.Context(), r.server.URL)
			require.NoError(t, err)
		}
	})
}

func TestATimeoutDoesNotCutOffASlowRequestOnTheSameConnection(t *testing.T) {
	arrived, finish := make(chan struct{}), make(chan struct{})
	r := newRig(t, overHTTP2, func(_ http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/slow" {
			close(arrived)
		}
		<-finish
	})
	slow := make(chan error)
	go func() {
		_, err := r.post(t.Context(), r.server.URL+"/slow")
		slow <- err
	}()
	<-arrived
	r.mustTimeOut(t, r.server.URL)
	r.CloseIdleConnections()
	close(finish)
	require.NoError(t, <-slow)
	assert.EqualValues(t, 1, r.accepted.Load())
}

func TestOneSendIsOneRequestEvenWithAnIdempotencyKey(t *testing.T) {
	for _, name := range []string{"Webhook-Id", "Idempotency-Key", "X-Idempotency-Key"} {
		var hangUps atomic.Int64
		r := newRig(t, overPlainHTTP, func(w http.ResponseWriter, req *http.Request) {
			if req.Header.Get(name) != "" {
				hangUps.Add(1)
				answerRawly(func(*http.Request) string { return "" })(w, req)
			}
		})
		r.mustPost(t, r.server.URL)
		_, err := r.Send(t.Context(), &Request{URL: r.server.URL, Header: http.Header{name: {"1"}}, Body: []byte("{}")})
		requireTransientSend(t, err, "")
		assert.EqualValues(t, 1, hangUps.Load(), name)
	}
}
