package testserver

import (
	"context"
	"math"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// A Relay is a network path to a server that a test can cut, silence or lead
// elsewhere. It is safe for concurrent use.
type Relay struct {
	addr    string
	copiers sync.WaitGroup

	mu               sync.Mutex
	network, address string
	cut              bool
	// silent has each open connection, and says whether it has gone silent.
	silent map[net.Conn]bool
	// untilSilence is how many more bytes may go to the server.
	untilSilence       int
	received, silences int
}

// StartRelay starts a relay on 127.0.0.1 to a server. It stops when the test ends.
func StartRelay(t testing.TB, network, address string) *Relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	r := &Relay{addr: listener.Addr().String(), network: network, address: address, silent: map[net.Conn]bool{}, untilSilence: math.MaxInt}

	ctx, cancel := context.WithCancel(context.Background())
	r.copiers.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			r.copiers.Go(func() { r.forward(ctx, client) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		cancel()
		r.Cut()
		r.copiers.Wait()
	})
	return r
}

// Addr returns the relay's own host and port.
func (r *Relay) Addr() string { return r.addr }

// LeadTo leads new connections to another server, and leaves the open ones.
func (r *Relay) LeadTo(network, address string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.network, r.address = network, address
}

// Cut drops every connection. Until Restore, each new one is closed as soon as
// it is made: the relay keeps listening so that nothing else can take its port.
func (r *Relay) Cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cut = true
	for conn := range r.silent {
		_ = conn.Close()
	}
}

// Restore lets new connections through again.
func (r *Relay) Restore() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cut = false
}

// Silence makes the open connections lose whatever is sent on them, and keeps
// each end from learning that the other has closed. New connections work.
func (r *Relay) Silence() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.silence()
}

// SilenceAfter is Silence once n more bytes have gone to the server.
func (r *Relay) SilenceAfter(n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.untilSilence = n
}

// Silences returns how many times the relay has gone silent.
func (r *Relay) Silences() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.silences
}

func (r *Relay) silence() {
	r.untilSilence = math.MaxInt
	r.silences++
	for conn := range r.silent {
		r.silent[conn] = true
	}
}

// Received returns how many bytes the server has sent.
func (r *Relay) Received() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.received
}

func (r *Relay) forward(ctx context.Context, client net.Conn) {
	r.mu.Lock()
	network, address := r.network, r.address
	r.mu.Unlock()
	var dialer net.Dialer
	server, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		_ = client.Close()
		return
	}
	r.admit(client, server)
	r.copiers.Go(func() { r.copy(server, client, true) })
	r.copy(client, server, false)
}

// admit records connections for Cut to close, or closes them if the relay is cut already.
func (r *Relay) admit(conns ...net.Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range conns {
		if r.silent[conn] = false; r.cut {
			_ = conn.Close()
		}
	}
}

func (r *Relay) copy(to, from net.Conn, toServer bool) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if n = r.pass(to, n, toServer); n > 0 && err == nil {
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			break
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.silent[to] {
		_ = to.Close()
		delete(r.silent, to)
	}
}

// pass returns how many of n bytes may go on.
func (r *Relay) pass(to net.Conn, n int, toServer bool) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.silent[to]:
		return 0
	case !toServer:
		r.received += n
	case n >= r.untilSilence:
		n = r.untilSilence
		r.silence()
	default:
		r.untilSilence -= n
	}
	return n
}
