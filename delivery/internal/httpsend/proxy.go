package httpsend

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"

	"github.com/outhook/outhook/delivery/internal/guard"
)

// A proxy opens tunnels with CONNECT. The proxy support of net/http is not
// used because it passes on the target's name, which the proxy could resolve
// to an address that the guard never saw.
type proxy struct {
	host   string
	port   uint16
	tls    *tls.Config // nil for plain HTTP
	header http.Header
}

func newProxy(rawURL string, tlsConfig *tls.Config) (*proxy, error) {
	u, err := guard.ParseForm(rawURL)
	if err != nil {
		return nil, err
	}
	if u.RequestURI() != "/" {
		return nil, errors.New("a proxy's URL has no path or query")
	}
	p := &proxy{host: u.Hostname(), header: http.Header{}}
	p.port, _ = guard.Port(u)
	if u.User != nil {
		p.header.Set("Proxy-Authorization", basicAuth(u.User))
	}
	if u.Scheme == "https" {
		p.tls = tlsConfig.Clone()
		p.tls.ServerName, p.tls.NextProtos = p.host, nil
	}
	return p, nil
}

func basicAuth(user *url.Userinfo) string {
	password, _ := user.Password()
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))
}

// connectThroughProxy returns a tunnel to an address that the guard has passed.
//
// A proxy that cannot be reached, hangs up or refuses this sender is the
// sender's fault. Any other answer is about this one target, and so is silence,
// because a proxy answers only once it has reached the target.
func (d *guardedDialer) connectThroughProxy(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	conn, err := d.dialProxy(ctx)
	if err != nil {
		return nil, SenderFault(fmt.Errorf("proxy: %w", err))
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err = d.proxy.openTunnel(conn, to)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("proxy: %w", err)
	}
	return conn, nil
}

// dialProxy asks no guard: the application chose the proxy, not a customer.
func (d *guardedDialer) dialProxy(ctx context.Context) (net.Conn, error) {
	addrs, err := d.resolve(ctx, d.proxy.host)
	if err != nil {
		return nil, err
	}
	conn, err := connectToAny(ctx, addrs, d.proxy.port, d.connect)
	if err != nil || d.proxy.tls == nil {
		return conn, err
	}
	return handshake(ctx, conn, d.proxy.tls)
}

func (p *proxy) openTunnel(conn net.Conn, to netip.AddrPort) error {
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Host: to.String()}, Header: p.header}
	if err := req.Write(conn); err != nil {
		return SenderFault(err)
	}
	// The buffer can be dropped afterwards: in TLS and HTTP the client speaks first.
	reply := &io.LimitedReader{R: conn, N: maxResponseHeaderBytes}
	resp, err := http.ReadResponse(bufio.NewReader(reply), req)
	if err != nil {
		return SenderFault(fmt.Errorf("reading the answer to CONNECT: %w", withoutQuotes(err)))
	}
	reply.N = 0 // Closing the body reads it to its end, and what follows is the tunnel.
	_ = resp.Body.Close()
	if resp.StatusCode/100 == 2 {
		return nil
	}
	err = fmt.Errorf("CONNECT was refused with status %d", resp.StatusCode)
	if refusesSender(resp) {
		return SenderFault(err)
	}
	return err
}
