package httpsend

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAProxysAnswerIsTheSendersFaultUnlessItIsAboutTheTarget(t *testing.T) {
	for reply, sendersFault := range map[string]bool{
		"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n": true,
		"":                                 true,
		"SSH-2.0\r\n":                      true,
		"HTTP/1.1 403 Forbidden\r\n\r\n":   false,
		"HTTP/1.1 502 Bad Gateway\r\n\r\n": false,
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
