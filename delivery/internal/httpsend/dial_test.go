package httpsend

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// newOfflineTransport returns a transport that opens no socket: connect stands in for the network.
func newOfflineTransport(t *testing.T, cfg Config, connect connectFunc) (*Client, *dialLog) {
	t.Helper()
	transport, err := New(cfg)
	require.NoError(t, err)
	dialled := &dialLog{}
	transport.dialer.connect = dialled.recording(connect)
	return transport, dialled
}

func connectRefused(context.Context, netip.AddrPort) (net.Conn, error) {
	return nil, errors.New("connection refused")
}

func TestSendDialsNothingThatTheGuardRefuses(t *testing.T) {
	for _, c := range []struct{ url, resolved, cause string }{
		{"http://a.example", "8.8.8.8", "AllowHTTP"},
		{"https://a.example:99999", "8.8.8.8", "port"},
		{"https://2130706433", "8.8.8.8", "numeric"},
		{"https://localhost", "8.8.8.8", "AllowNetworks"},
		{"https://10.0.0.1", "8.8.8.8", "AllowNetworks"},
		{"https://𝐥ocalhost", "8.8.8.8", "AllowNetworks"},
		{"https://a.example", "10.0.0.1", "AllowNetworks"},
		{"https://a.example", "::ffff:127.0.0.1", "AllowNetworks"},
		{"https://a.example", "64:ff9b::10.0.0.1", "AllowNetworks"},
		{"https://a.example", "2002:a00:1::", "AllowNetworks"},
		{"https://a.example", "fe80::1%eth0", "AllowNetworks"},
	} {
		for _, proxy := range []string{"", "http://10.9.9.9:3128"} {
			transport, dialled := newOfflineTransport(t, Config{Resolver: resolveTo(c.resolved), Proxy: proxy}, connectRefused)
			_, err := transport.Send(t.Context(), &Request{URL: c.url + "/marker"})
			requireFatalSend(t, err, c.cause)
			assert.NotContains(t, err.Error(), "marker")
			assert.Empty(t, dialled.all(), c)
		}
	}
}

func TestSendTriesOnlyTheAllowedAddressesOfANameWithFamiliesInTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		resolver := resolveTo("10.0.0.1", "2600::1", "2600::2", "::1", "2600::3", "::ffff:8.8.8.8", "8.8.4.4")
		transport, dialled := newOfflineTransport(t, Config{Resolver: resolver}, connectRefused)
		_, err := transport.Send(t.Context(), &Request{URL: "https://a.example"})
		requireTransientSend(t, err, "connection refused")
		assert.Equal(t, []string{"2600::1", "8.8.8.8", "2600::2", "8.8.4.4", "2600::3"}, dialled.all())
	})
}

func TestSendTriesABoundedNumberOfAddresses(t *testing.T) {
	var many []string
	for i := range 200 {
		many = append(many, fmt.Sprint("8.8.8.", i))
	}
	transport, dialled := newOfflineTransport(t, Config{Resolver: resolveTo(many...)}, connectRefused)
	_, err := transport.Send(t.Context(), &Request{URL: "https://a.example"})
	requireTransientSend(t, err, "connection refused")
	assert.Len(t, dialled.all(), maxDialAddrs)
}

func TestSendJudgesANameAgainAtEachDial(t *testing.T) {
	r := newRig(t, overPlainHTTP, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Connection", "close") })
	answers := make(chan stubResolver, 1)
	r.reconfigure(t, func(cfg *Config) {
		cfg.Resolver = stubResolver(func(host string) ([]netip.Addr, error) { return (<-answers)(host) })
	})
	var dialled dialLog
	r.dialer.connect = dialled.recording(r.dialer.connect)
	send := func(answer stubResolver) error {
		answers <- answer
		_, err := r.post(t.Context(), r.urlAt("a.example"))
		return err
	}

	requireTransientSend(t, send(func(host string) ([]netip.Addr, error) {
		return nil, &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
	}), "no such host")
	requireTransientSend(t, send(resolveTo()), "no address")
	require.NoError(t, send(resolveTo("10.0.0.1", "127.0.0.1")))
	requireFatalSend(t, send(resolveTo("10.0.0.1")), "AllowNetworks")
	assert.Equal(t, []string{"127.0.0.1"}, dialled.all())
}

func TestAnUnreachableAddressCostsOnlyItsHeadStart(t *testing.T) {
	for timeout, want := range map[time.Duration]time.Duration{
		10 * time.Second:       250 * time.Millisecond,
		100 * time.Millisecond: 50 * time.Millisecond,
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			defer cancel()
			late, latePeer := net.Pipe()
			prompt, _ := net.Pipe()
			addrs, _ := resolveTo("2600::1", "8.8.8.8")("")

			start := time.Now()
			conn, err := connectToAny(ctx, addrs, 443, func(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
				if to.Addr().Is4() {
					return prompt, nil
				}
				<-ctx.Done()
				return late, nil
			})
			require.NoError(t, err)
			assert.Same(t, prompt, conn)
			_, err = latePeer.Read(make([]byte, 1))
			assert.ErrorIs(t, err, io.EOF, "a connection that loses the race is closed")
			assert.Equal(t, want, time.Since(start))
		})
	}
}

func TestADialLastsExactlyAsLongAsItsAttempt(t *testing.T) {
	for _, stage := range []string{"connect", "handshake", "tunnel"} {
		for _, timeout := range []time.Duration{0, time.Second, time.Minute} {
			t.Run(fmt.Sprint(stage, " ", timeout), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					cfg := Config{Resolver: resolveTo("8.8.8.8")}
					if stage == "tunnel" {
						cfg.Proxy = "http://proxy.example"
					}
					abandoned := make(chan struct{})
					transport, _ := newOfflineTransport(t, cfg, func(ctx context.Context, _ netip.AddrPort) (net.Conn, error) {
						if stage == "connect" {
							<-ctx.Done()
							close(abandoned)
							return nil, ctx.Err()
						}
						conn, mute := net.Pipe()
						go func() {
							_, _ = io.Copy(io.Discard, mute)
							close(abandoned)
						}()
						return conn, nil
					})
					ctx, want := t.Context(), 10*time.Second
					if timeout != 0 {
						var cancel context.CancelFunc
						ctx, cancel = context.WithTimeout(ctx, timeout)
						defer cancel()
						want = timeout
					}

					start := time.Now()
					_, err := transport.Send(ctx, &Request{URL: "https://a.example"})
					require.ErrorIs(t, err, context.DeadlineExceeded)
					assert.Equal(t, want, time.Since(start))
					<-abandoned
					assert.Equal(t, want, time.Since(start))
				})
			})
		}
	}
}
