package httpsend

import (
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// tunnelTo is a proxy that reports each CONNECT and leads it to one receiver,
// whatever address it names.
func tunnelTo(receiver *rig, seen chan<- *http.Request) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		seen <- req
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer func() { _ = client.Close() }()
		server, err := net.Dial("tcp", receiver.server.Listener.Addr().String())
		if err != nil {
			return
		}
		_, _ = io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n")
		go func() {
			_, _ = io.Copy(server, client)
			_ = server.Close()
		}()
		_, _ = io.Copy(client, server)
	}
}

func TestAPrivateProxyIsAskedForExactlyTheAddressThatWasJudged(t *testing.T) {
	overEachProtocol(t, func(t *testing.T, protocol string) {
		for _, proxyProtocol := range []string{overPlainHTTP, overTLS} {
			receiver := newRig(t, protocol, func(w http.ResponseWriter, req *http.Request) {
				assert.Equal(t, protocol == overHTTP2, req.ProtoMajor == 2)
				assert.Empty(t, req.Header.Get("Proxy-Authorization"))
				_, _ = io.WriteString(w, req.Host)
			})
			seen := make(chan *http.Request, 2)
			proxy := newRig(t, proxyProtocol, tunnelTo(receiver, seen))
			receiver.reconfigure(t, func(cfg *Config) {
				cfg.AllowNetworks = nil
				cfg.Resolver = resolveTo("10.0.0.1", "2600::1")
				cfg.Proxy = " " + proxy.urlAt("user:pw@127.0.0.1") + "/\n"
				if cert := proxy.server.Certificate(); cert != nil {
					cfg.TLS.RootCAs.AddCert(cert)
				}
			}, proxy.server.Listener)

			url := "https://example.com:8443"
			if protocol == overPlainHTTP {
				url = "http://example.com:8443"
			}
			for range 2 {
				assert.Equal(t, "example.com:8443", string(receiver.mustPost(t, url).Body))
			}
			require.Len(t, seen, 1, "the tunnel is reused")
			connect := <-seen
			assert.Equal(t, "CONNECT [2600::1]:8443", connect.Method+" "+connect.RequestURI)
			assert.Equal(t, "Basic dXNlcjpwdw==", connect.Header.Get("Proxy-Authorization"))
		}
	})
}

func TestAProxysRefusalIsTransientAndIsNotTheReceiversStatus(t *testing.T) {
	for reply, cause := range map[string]string{
		"HTTP/1.1 407 marker\r\nContent-Length: 100\r\n\r\n": "proxy: CONNECT was refused with status 407",
		"marker\r\n": "proxy: reading the answer to CONNECT: malformed",
	} {
		proxy := newRig(t, overPlainHTTP, answerRawly(func(*http.Request) string { return reply }))
		proxy.reconfigure(t, func(cfg *Config) { cfg.Proxy = proxy.urlAt("marker:marker@proxy.example") })
		_, err := proxy.post(t.Context(), "https://a.example/marker")
		requireTransientSend(t, err, cause)
		assert.NotContains(t, err.Error(), "marker")
	}
}

func TestProxiesInTheEnvironmentAreIgnored(t *testing.T) {
	// net/http reads the environment once, so only a new process is a fair test.
	const proxyURL = "http://10.9.9.9:3128"
	if os.Getenv("HTTPS_PROXY") != proxyURL {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(child.Environ(), "HTTPS_PROXY="+proxyURL, "NO_PROXY=", "no_proxy=")
		out, err := child.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return
	}
	cfg := Config{Resolver: resolveTo("8.8.8.8"), AllowNetworks: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}}
	transport, dialled := newOfflineTransport(t, cfg, connectRefused)
	_, err := transport.Send(t.Context(), &Request{URL: "https://a.example"})
	require.Error(t, err)
	assert.Equal(t, []string{"8.8.8.8"}, dialled.all())
}
