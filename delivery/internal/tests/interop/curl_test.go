package interop

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/tests/testcert"
	"github.com/outhook/outhook/signing"
	"github.com/outhook/outhook/store/memory"
)

// startWiretap starts a proxy that is also every receiver. It reports the bytes
// of each request that comes through a tunnel, and connects to nothing.
func startWiretap(t *testing.T) (proxyURL string, requests <-chan string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	seen := make(chan string, 1)
	serve := func(conn net.Conn) {
		defer func() { _ = conn.Close() }()
		var wire bytes.Buffer
		reader := bufio.NewReader(io.TeeReader(conn, &wire))
		for {
			req, err := http.ReadRequest(reader)
			if err != nil {
				return
			}
			if req.Method == http.MethodConnect {
				wire.Reset()
				_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
				continue
			}
			_, _ = io.Copy(io.Discard, req.Body)
			seen <- wire.String()
			_, _ = io.WriteString(conn, "HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
			return
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
	return "http://" + listener.Addr().String(), seen
}

type loopbackResolver struct{}

func (loopbackResolver) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
}

// inAnyOrder returns a request's lines, with the headers after Host sorted.
func inAnyOrder(wire string) []string {
	lines := strings.Split(wire, "\r\n")
	slices.Sort(lines[2:slices.Index(lines, "")])
	return lines
}

func TestARequestIsTheSameAsCurlsButForTheOrderOfItsHeaders(t *testing.T) {
	needProgram(t, "curl")
	proxy, requests := startWiretap(t)
	loopback := []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32"), netip.MustParsePrefix("::1/128")}
	transport, err := delivery.NewHTTPTransport(delivery.HTTPConfig{AllowHTTP: true, AllowNetworks: loopback, Proxy: proxy, Resolver: loopbackResolver{}})
	require.NoError(t, err)
	d, err := delivery.New(memory.New(), delivery.Config{
		Transport: transport, AllowHTTP: true, AllowNetworks: loopback, Logger: slog.New(slog.DiscardHandler),
		Contract: delivery.Contract{Envelope: delivery.NoEnvelope(), Headers: func(*delivery.Request) {}, Signers: []signing.Signer{}},
	})
	require.NoError(t, err)

	for i, c := range []struct {
		url     string
		headers map[string]string
	}{
		{"http://a.test", nil},
		{"http://a.test:80/hook", nil},
		{"http://a.test:08080?x=1", nil},
		{"http://My_App.Test./a//b%2fc%7E;v=1/[x]?q=a+b%20c&e=&z={|}", nil},
		{"http://a.test/hook?", nil},
		{"http://[::1]:80/", nil},
		{"http://BÜCHER.test/", nil},
		{"http://İzmir.test/", nil},
		{"http://us%40er:p%3Aw@a.test/", nil},
		{"http://token@a.test/", nil},
		{"http://a.test/", map[string]string{"x-api-key": "k", "SOAPAction": `"urn:a"`, "api_key": "a\tb", "X-Name": "año", "X-Empty": ""}},
		{"http://a.test/", map[string]string{"accept": "text/xml", "user-agent": "Mine/1", "authorization": "Bearer t", "cookie": "a=1; b=2"}},
	} {
		args := []string{"--disable", "--silent", "--show-error", "--globoff", "--noproxy", "", "--proxy", proxy, "--proxytunnel",
			"--user-agent", "Outhook/1", "--header", "Content-Type: application/json", "--data-binary", awkwardJSON, c.url}
		for name, value := range c.headers {
			header := name + ": " + value
			if value == "" {
				header = name + ";"
			}
			args = append(args, "--header", header)
		}
		curl := exec.Command("curl", args...)
		curl.Env = append(curl.Environ(), "LC_ALL=C.UTF-8")
		out, err := curl.CombinedOutput()
		require.NoError(t, err, "%s", out)
		want := strings.ReplaceAll(<-requests, ":\r\n", ": \r\n") // space after a colon is no part of the value

		tenant := strconv.Itoa(i)
		create(t, d.Tenant(tenant), delivery.EndpointSpec{URL: c.url, Headers: c.headers})
		require.Empty(t, deliver(t, d, delivery.Event{Tenant: tenant, Type: "a", Data: json.RawMessage(awkwardJSON)}).Error)
		assert.Equal(t, inAnyOrder(want), inAnyOrder(<-requests), c.url)
	}
}

func TestAServerThatRenegotiatesGetsTheRequestAndTheCertificate(t *testing.T) {
	server, client := testcert.New(t, "server"), testcert.New(t, "client")
	url := "https://127.0.0.1:" + startNode(t, "renegotiating.js", "CERTIFICATE="+server.Certificate, "KEY="+server.Key)
	d := newDispatcher(t, memory.New(), delivery.Contract{})
	for want, settings := range map[string]delivery.EndpointTLS{
		"nobody": {RootCAs: server.Certificate},
		"client": {RootCAs: server.Certificate, Certificate: client.Certificate, Key: signing.Secret(client.Key)},
	} {
		create(t, d.Tenant(want), delivery.EndpointSpec{URL: url, TLS: settings})
		for i := range 2 { // the second time on the same connection
			got := deliver(t, d, delivery.Event{Tenant: want, Type: "a", Data: 1})
			assert.Empty(t, got.Error, "request %d", i)
			assert.Equal(t, want, string(got.Response))
		}
	}
}
