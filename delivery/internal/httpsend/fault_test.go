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

func TestAProxysAnswerIsTheSendersFaultUnlessItIsAboutTheTarget(t *testing.T) {
	for reply, sendersFault := range map[string]bool{
		"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n": true,
		"":            true,
		"SSH-2.0\r\n": true,
		"HTTP/1.1 407 Request rejected by proxy\r\nX-Smokescreen-Error: Egress proxying is denied to host 'a:443': rule has enforce policy.\r\n\r\n":          false,
		"HTTP/1.1 407 Request rejected by proxy\r\nX-Smokescreen-Error: Egress proxying is denied to host 'a:443': Client role cannot be determined.\r\n\r\n": true,

		"HTTP/1.1 429 Too Many Requests\r\n\r\n":   true,
		"HTTP/1.1 403 Forbidden\r\n\r\n":           false,
		"HTTP/1.1 502 Bad Gateway\r\n\r\n":         false,
		"HTTP/1.1 503 Service Unavailable\r\n\r\n": false,
		"HTTP/1.1 200 OK\r\n\r\n":                  false, // the target then hangs up
	} {
		proxy := newRig(t, overPlainHTTP, answerRawly(func(*http.Request) string { return reply }))
		proxy.reconfigure(t, func(cfg *Config) { cfg.Proxy = proxy.server.URL })
		_, err := proxy.post(t.Context(), "https://a.example")
		require.Error(t, err)
		assert.Equal(t, sendersFault, IsSenderFault(fmt.Errorf("wrapped: %w", err)), "%q: %v", reply, err)
	}
}

func TestOnlyAFailureToReachTheProxyItselfIsTheSendersFault(t *testing.T) {
	dropPackets := func(ctx context.Context, _ netip.AddrPort) (net.Conn, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	neverAnswer := func(context.Context, netip.AddrPort) (net.Conn, error) {
		conn, mute := net.Pipe()
		go func() { _, _ = io.Copy(io.Discard, mute) }()
		return conn, nil
	}
	for name, c := range map[string]struct {
		proxy, unknown string
		connect        connectFunc
		sendersFault   bool
	}{
		"proxy refuses":          {"http://proxy.example", "", connectRefused, true},
		"proxy drops packets":    {"http://proxy.example", "", dropPackets, true},
		"proxy has no address":   {"http://proxy.example", "proxy.example", connectRefused, true},
		"proxy stalls in TLS":    {"https://proxy.example", "", neverAnswer, true},
		"proxy awaits target":    {"http://proxy.example", "", neverAnswer, false},
		"target has no address":  {"http://proxy.example", "a.example", connectRefused, false},
		"no proxy, and refused":  {"", "", connectRefused, false},
		"no proxy, and no reply": {"", "", dropPackets, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			resolver := stubResolver(func(host string) ([]netip.Addr, error) {
				if host == c.unknown {
					return nil, &net.DNSError{Err: "no such host", Name: host}
				}
				return resolveTo("8.8.8.8")(host)
			})
			client, _ := newOfflineTransport(t, Config{Proxy: c.proxy, Resolver: resolver}, c.connect)
			_, err := client.Send(t.Context(), &Request{URL: "https://a.example"})
			require.Error(t, err)
			assert.Equal(t, c.sendersFault, IsSenderFault(err), "%s: %v", name, err)
		})
	}
}

func TestALookUpThatLacksASocketIsTheSendersFault(t *testing.T) {
	client, _ := newOfflineTransport(t, Config{Resolver: stubResolver(func(string) ([]netip.Addr, error) {
		return nil, &net.DNSError{Err: "dial udp: socket: " + exhaustionErrors[0].Error()}
	})}, connectRefused)
	_, err := client.Send(t.Context(), &Request{URL: "https://a.example"})
	assert.True(t, IsSenderFault(err), "%v", err)
}

func TestOnlyALookUpThatNeverReachedTheResolverIsTheSendersFault(t *testing.T) {
	for text, sendersFault := range map[string]bool{
		"read udp: read: " + errRefused.Error():              true,
		"dial udp: connect: " + unreachableErrors[0].Error(): true,
		"no such host": false, "server misbehaving": false, "read udp: i/o timeout": false,
	} {
		client, _ := newOfflineTransport(t, Config{Resolver: stubResolver(func(string) ([]netip.Addr, error) {
			return nil, &net.DNSError{Err: text}
		})}, connectRefused)
		_, err := client.Send(t.Context(), &Request{URL: "https://a.example"})
		assert.ErrorAs(t, err, new(*net.DNSError))
		assert.Equal(t, sendersFault, IsSenderFault(err), text)
	}
}

func TestADistantRoutersVerdictIsNotTheSendersFault(t *testing.T) {
	routed := netip.MustParseAddrPort(newRig(t, overPlainHTTP, answerNoContent).server.Listener.Addr().String())
	assert.False(t, IsSenderFault(blameConnect(unreachableErrors[0], routed)))
	assert.True(t, IsSenderFault(blameConnect(errNoPort, routed)))
}

func TestAnAddressThatWasTriedSpeaksForItsHost(t *testing.T) {
	refused, noRoute, offline := errors.New("refused"), &noRouteError{errors.New("no route")}, &noRouteError{SenderFault(errors.New("offline"))}
	for _, c := range []struct{ v6, v4, want error }{{noRoute, refused, refused}, {refused, offline, refused}, {noRoute, offline, offline}} {
		client, _ := newOfflineTransport(t, Config{Resolver: resolveTo("2600::1", "8.8.8.8")}, func(_ context.Context, to netip.AddrPort) (net.Conn, error) {
			if to.Addr().Is4() {
				return nil, c.v4
			}
			return nil, c.v6
		})
		_, err := client.Send(t.Context(), &Request{URL: "https://a.example"})
		assert.ErrorIs(t, err, c.want)
	}
}

type hangingResolver struct{}

func (hangingResolver) LookupNetIP(ctx context.Context, _, host string) ([]netip.Addr, error) {
	<-ctx.Done()
	return nil, &net.DNSError{Err: ctx.Err().Error(), Name: host, IsTimeout: true}
}

func TestEveryTimeoutHasOneWordingAndKeepsItsCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow, _ := newPipeClient(t, resolveTo("8.8.8.8"), time.Minute)
		_, err := slow.Send(t.Context(), &Request{URL: "http://a.example"})
		assert.EqualError(t, err, "timeout: no response within 10s")

		lost, _ := newOfflineTransport(t, Config{Resolver: hangingResolver{}}, connectRefused)
		_, err = lost.Send(t.Context(), &Request{URL: "https://a.example"})
		assert.EqualError(t, err, "timeout: no response within 10s")
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorAs(t, err, new(*net.DNSError))
		time.Sleep(time.Minute) // for the slow handler to end
	})
}
