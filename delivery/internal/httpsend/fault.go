package httpsend

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

type (
	senderError struct{ error }
	// A noRouteError is about an address that this node could not even try.
	noRouteError struct{ error }
)

func (e *senderError) Unwrap() error  { return e.error }
func (e *noRouteError) Unwrap() error { return e.error }

// IsSenderFault reports whether err, or an error that it wraps, says nothing
// about the receiver: the application's proxy is down, full or wants other
// credentials, or this node cannot reach its resolver, has no network, or has
// run out of file descriptors, ports or memory. A timeout can be such an error too.
func IsSenderFault(err error) bool {
	_, ok := errors.AsType[*senderError](err)
	return ok
}

// SenderFault marks err for [IsSenderFault].
func SenderFault(err error) error { return &senderError{err} }

// isAny reports whether err has one of the causes.
func isAny(err error, causes ...error) bool {
	lookUp, _ := errors.AsType[*net.DNSError](err) // it keeps only the text of its cause
	return slices.ContainsFunc(causes, func(cause error) bool {
		return errors.Is(err, cause) || lookUp != nil && strings.HasSuffix(lookUp.Err, cause.Error())
	})
}

// blameLookUp marks a look-up that never reached the resolver. A timeout or a
// server failure stays unmarked, since a customer's name servers cause those too.
func blameLookUp(err error) error {
	if isAny(err, exhaustionErrors...) || isAny(err, unreachableErrors...) || isAny(err, errRefused) {
		return SenderFault(err)
	}
	return err
}

// blameConnect marks a connection that failed before it left this node.
//
// Many nodes have only one of IPv4 and IPv6, and a receiver with only the other
// must not make such a node look broken. So a missing route is the sender's
// fault only for IPv4, on a node that has no IPv6 either.
func blameConnect(err error, to netip.AddrPort) error {
	switch {
	case isAny(err, exhaustionErrors...):
		return SenderFault(err)
	case isAny(err, unreachableErrors...) && !hasRoute(to):
		if to.Addr().Is4() && !hasPublicIPv6() {
			err = SenderFault(err)
		}
		return &noRouteError{err}
	case errors.Is(err, errNoPort):
		return SenderFault(err)
	}
	return err
}

// hasRoute tells this node's own routing table from a distant router, which
// gives the same errors. Connecting a UDP socket sends nothing.
func hasRoute(to netip.AddrPort) bool {
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(to))
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

func hasPublicIPv6() bool {
	addrs, _ := net.InterfaceAddrs() // none are known, then
	return slices.ContainsFunc(addrs, func(a net.Addr) bool {
		n, ok := a.(*net.IPNet)
		return ok && n.IP.To4() == nil && n.IP.IsGlobalUnicast() && !n.IP.IsPrivate()
	})
}

// weight says how much the failure of one address tells of a host that has several.
func weight(err error) int {
	_, untried := errors.AsType[*noRouteError](err)
	switch {
	case err == nil:
		return 0
	case !untried:
		return 3
	case IsSenderFault(err):
		return 2
	}
	return 1
}

// refusesSender reports whether a proxy's refusal of CONNECT is about this
// sender, and not about the target.
func refusesSender(resp *http.Response) bool {
	if resp.StatusCode != http.StatusProxyAuthRequired {
		return resp.StatusCode == http.StatusTooManyRequests
	}
	// Smokescreen gives 407 for every denial, and its reason in this header.
	reason := resp.Header.Get("X-Smokescreen-Error")
	return reason == "" || strings.Contains(reason, "Client role cannot be determined")
}
