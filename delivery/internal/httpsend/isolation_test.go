package httpsend

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOneEndpointsTimeoutLeavesTheOthersTheirConnections(t *testing.T) {
	overEachProtocol(t, func(t *testing.T, protocol string) {
		var g gathering
		hanging := make(chan struct{})
		r := newRig(t, protocol, func(w http.ResponseWriter, req *http.Request) {
			_, _ = io.Copy(io.Discard, req.Body)
			if req.URL.Path == "/hang" {
				<-hanging
			}
			g.serve(w, req)
		})
		defer close(hanging)
		r.fillPool(t, &g, 8)
		before := r.accepted.Load()

		ctx, cancel := context.WithTimeout(t.Context(), rigTimeout)
		defer cancel()
		_, err := r.Send(ctx, &Request{URL: r.server.URL + "/hang", Body: []byte("{}"), Endpoint: Endpoint{Tenant: "slow"}})
		require.ErrorIs(t, err, context.DeadlineExceeded)

		r.fillPool(t, &g, 8)
		assert.LessOrEqual(t, r.accepted.Load(), before+1, "only the connection that timed out is replaced")
	})
}

// A pipeNetwork serves plain HTTP in memory, for tests in virtual time. Each
// answer is the address that was dialled.
type pipeNetwork struct {
	open     atomic.Int64
	accepted chan net.Conn
	closed   chan struct{}
}

type pipeConn struct {
	net.Conn
	local net.Addr
}

func (c pipeConn) LocalAddr() net.Addr { return c.local }

func (n *pipeNetwork) Addr() net.Addr { return &net.TCPAddr{} }
func (n *pipeNetwork) Close() error   { close(n.closed); return nil }

func (n *pipeNetwork) Accept() (net.Conn, error) {
	select {
	case conn := <-n.accepted:
		return conn, nil
	case <-n.closed:
		return nil, net.ErrClosed
	}
}

// newPipeClient returns a client whose receivers all answer after delay.
func newPipeClient(t *testing.T, resolver Resolver, delay time.Duration) (*Client, *pipeNetwork) {
	n := &pipeNetwork{accepted: make(chan net.Conn), closed: make(chan struct{})}
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			time.Sleep(delay)
			_, _ = io.WriteString(w, req.Context().Value(http.LocalAddrContextKey).(net.Addr).String())
		}),
		ConnState: func(_ net.Conn, state http.ConnState) {
			n.open.Add(map[http.ConnState]int64{http.StateNew: 1, http.StateClosed: -1}[state])
		},
	}
	go func() { _ = server.Serve(n) }()
	t.Cleanup(func() { _ = server.Close() })
	client, _ := newOfflineTransport(t, Config{AllowHTTP: true, Resolver: resolver}, func(_ context.Context, to netip.AddrPort) (net.Conn, error) {
		near, far := net.Pipe()
		n.accepted <- pipeConn{far, net.TCPAddrFromAddrPort(to)}
		return near, nil
	})
	t.Cleanup(client.CloseIdleConnections)
	return client, n
}

func TestANameThatMovesIsFollowedWithinFiveMinutesOfSteadyTraffic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		address, lookUps := "8.8.8.8", 0
		client, _ := newPipeClient(t, stubResolver(func(host string) ([]netip.Addr, error) {
			lookUps++
			return resolveTo(address)(host)
		}), 0)
		reached := func() string {
			resp, err := client.Send(t.Context(), &Request{URL: "http://a.example"})
			require.NoError(t, err)
			return string(resp.Body)
		}
		require.Equal(t, "8.8.8.8:80", reached())
		address = "8.8.4.4"
		for moved := time.Now(); reached() != "8.8.4.4:80"; time.Sleep(5 * time.Second) {
			require.Less(t, time.Since(moved), 5*time.Minute)
		}
		assert.Equal(t, 2, lookUps)
	})
}

func TestIdleConnectionsAreBoundedAndThenForgotten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, network := newPipeClient(t, resolveTo("8.8.8.8"), time.Second)
		client.pool.maxIdle = 3
		var senders sync.WaitGroup
		for _, host := range []string{"a", "a", "a", "b", "c", "d"} {
			senders.Go(func() {
				_, err := client.Send(t.Context(), &Request{URL: "http://" + host + ".example"})
				assert.NoError(t, err)
			})
		}
		senders.Wait()
		synctest.Wait()
		assert.EqualValues(t, 3, network.open.Load())

		time.Sleep(time.Minute)
		synctest.Wait()
		assert.Zero(t, network.open.Load())
		assert.Empty(t, client.pool.groups)
		assert.False(t, client.pool.sweeping)
	})
}

func TestABurstToAnHTTP2OriginSharesConnections(t *testing.T) {
	var g gathering
	r := newRig(t, overHTTP2, g.serve)
	r.fillPool(t, &g, 1)
	r.fillPool(t, &g, 200)
	assert.LessOrEqual(t, r.accepted.Load(), int64(2))
}
