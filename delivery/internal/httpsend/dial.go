package httpsend

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/outhook/outhook/delivery/internal/guard"
)

const (
	// dialStagger is the head start that each address has over the next, as RFC 8305 recommends.
	dialStagger = 250 * time.Millisecond

	// maxDialAddrs bounds the connections that one DNS answer can cause.
	maxDialAddrs = 8
)

type connectFunc func(context.Context, netip.AddrPort) (net.Conn, error)

func connectTCP(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	var d net.Dialer
	conn, err := d.DialContext(ctx, "tcp", to.String())
	if err != nil {
		return nil, blameConnect(err, to)
	}
	return conn, nil
}

// A guardedDialer resolves a name once, judges the addresses, and connects to
// exactly those that passed.
type guardedDialer struct {
	guard    guard.Guard
	resolver Resolver
	proxy    *proxy // nil for none
	connect  connectFunc
}

// dial connects to a host, through the proxy if there is one.
func (d *guardedDialer) dial(ctx context.Context, host string, port uint16) (net.Conn, error) {
	addrs, err := d.resolve(ctx, host)
	if err != nil {
		return nil, err
	}
	if addrs, err = d.guard.Allowed(addrs); err != nil {
		return nil, err
	}
	if d.proxy != nil {
		return connectToAny(ctx, addrs, port, d.connectThroughProxy)
	}
	return connectToAny(ctx, addrs, port, d.connect)
}

// resolve returns at least one address, or an error.
func (d *guardedDialer) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if addrs := guard.KnownAddrs(host); addrs != nil {
		return addrs, nil
	}
	addrs, err := d.resolver.LookupNetIP(ctx, "ip", host)
	if err == nil && len(addrs) == 0 {
		err = errors.New("the name has no address")
	}
	if err != nil {
		return nil, fmt.Errorf("DNS look-up failed: %w", blameLookUp(err))
	}
	return addrs, nil
}

// connectToAny returns the first connection that any of addrs gives, or the
// most telling error. Each address is tried once the one before it has failed or
// had its head start, so one that drops packets does not use up the deadline.
func connectToAny(ctx context.Context, addrs []netip.Addr, port uint16, connect connectFunc) (net.Conn, error) {
	addrs = alternateFamilies(addrs)
	addrs = addrs[:min(len(addrs), maxDialAddrs)]
	deadline, _ := ctx.Deadline()
	headStart := min(dialStagger, time.Until(deadline)/time.Duration(len(addrs)))

	type result struct {
		conn net.Conn
		err  error
	}
	results := make(chan result)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan struct{})
	defer close(done)
	try := func(a netip.Addr) {
		conn, err := connect(ctx, netip.AddrPortFrom(a, port))
		select {
		case results <- result{conn, err}:
		case <-done:
			if err == nil {
				_ = conn.Close()
			}
		}
	}

	var telling error
	for started, failed := 0, 0; failed < len(addrs); {
		var next <-chan time.Time
		if started < len(addrs) {
			go try(addrs[started])
			started++
			next = time.After(headStart)
		}
		select {
		case <-next:
		case r := <-results:
			if r.err == nil {
				return r.conn, nil
			}
			failed++
			if weight(r.err) > weight(telling) {
				telling = r.err
			}
		}
	}
	return nil, telling
}

// alternateFamilies takes IPv4 and IPv6 addresses in turn, beginning with the
// resolver's first choice.
func alternateFamilies(addrs []netip.Addr) []netip.Addr {
	var preferred, others []netip.Addr
	for _, a := range addrs {
		if a = a.Unmap(); a.Is4() == addrs[0].Unmap().Is4() {
			preferred = append(preferred, a)
		} else {
			others = append(others, a)
		}
	}
	ordered := make([]netip.Addr, 0, len(addrs))
	for i := range max(len(preferred), len(others)) {
		if i < len(preferred) {
			ordered = append(ordered, preferred[i])
		}
		if i < len(others) {
			ordered = append(ordered, others[i])
		}
	}
	return ordered
}
