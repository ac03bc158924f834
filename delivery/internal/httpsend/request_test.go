package httpsend

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type tappedConn struct {
	net.Conn
	mu   *sync.Mutex
	wire *bytes.Buffer
}

func (c tappedConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	c.wire.Write(p)
	c.mu.Unlock()
	return c.Conn.Write(p)
}

// headLines returns the lines that req puts on the wire, whatever its URL's port.
func headLines(t *testing.T, req *Request) []string {
	r := newRig(t, overPlainHTTP, answerNoContent)
	tap := tappedConn{mu: &sync.Mutex{}, wire: &bytes.Buffer{}}
	r.dialer.connect = func(ctx context.Context, _ netip.AddrPort) (_ net.Conn, err error) {
		tap.Conn, err = connectTCP(ctx, netip.MustParseAddrPort(r.server.Listener.Addr().String()))
		return tap, err
	}
	_, err := r.Send(t.Context(), req)
	require.NoError(t, err)
	tap.mu.Lock()
	defer tap.mu.Unlock()
	return strings.Split(strings.TrimSpace(tap.wire.String()), "\r\n")
}

func TestHeaderNamesAreSpeltOnTheWireAndNotInTheRequest(t *testing.T) {
	header := http.Header{"Webhook-Id": {"1"}, "Soapaction": {"2"}, "X-Plain": {"3"}, "User-Agent": {"4"}, "Accept": {"text/xml"}}
	given := header.Clone()
	spellings := map[string]string{"Soapaction": "SOAPAction", "User-Agent": "user-agent", "Accept": "ACCEPT"}
	assert.ElementsMatch(t, []string{
		"POST / HTTP/1.1", "Host: a.example", "Content-Length: 0", "webhook-id: 1", "SOAPAction: 2", "X-Plain: 3", "user-agent: 4", "ACCEPT: text/xml",
	}, headLines(t, &Request{URL: "http://a.example", Header: header, Spellings: spellings}))
	assert.Equal(t, given, header)
}

func TestTheHostHeaderNamesOnlyAnUnusualPort(t *testing.T) {
	for typed, want := range map[string]string{
		"a.example:80": "a.example", "a.example:": "a.example", "a.example:0443": "a.example:443", "[2600::1]:80": "[2600::1]", "[2600::1]:81": "[2600::1]:81",
	} {
		assert.Contains(t, headLines(t, &Request{URL: "http://" + typed}), "Host: "+want)
	}
}

func TestAClientTraceLearnsWhetherAConnectionWasReused(t *testing.T) {
	r := newRig(t, overHTTP2, answerNoContent)
	var reused []bool
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		reused = append(reused, info.Reused)
	}})
	for range 2 {
		_, err := r.post(ctx, r.server.URL)
		require.NoError(t, err)
	}
	assert.Equal(t, []bool{false, true}, reused)
}
