// Package guard decides where a webhook may be sent. It judges URLs and
// addresses, and never looks a name up or opens a connection.
package guard

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// A Guard is a policy on destinations. The zero value allows only HTTPS to
// public addresses.
type Guard struct {
	AllowHTTP     bool
	AllowNetworks []netip.Prefix
}

// A Refusal says why an address may not be dialled. It leaves the address out:
// customers read it, and must not learn from it what a private name resolves to.
type Refusal struct {
	// Reason is the kind of address, such as "a loopback address".
	Reason string

	// addrs are all of the host's, each of which was refused.
	addrs []netip.Addr
}

// Admits reports whether g allows a destination that another guard has refused.
func (g Guard) Admits(r *Refusal) bool {
	return slices.ContainsFunc(r.addrs, func(a netip.Addr) bool { return g.CheckAddr(a) == nil })
}

func (r *Refusal) Error() string {
	return "the destination is " + r.Reason + ", which is not public and not in AllowNetworks"
}

// Validate reports an entry of AllowNetworks that could never match.
func (g Guard) Validate() error {
	for i, p := range g.AllowNetworks {
		if !p.IsValid() {
			return fmt.Errorf("AllowNetworks[%d] is not a valid prefix", i)
		}
		for _, carrier := range []netip.Prefix{mapped, nat64, sixToFour} {
			if carrier.Contains(p.Addr()) && p.Bits() >= carrier.Bits() {
				return fmt.Errorf("AllowNetworks[%d] is %s, whose addresses are judged as IPv4: list the IPv4 network", i, p)
			}
		}
	}
	return nil
}

// CheckAddr returns nil if a is public or in AllowNetworks, and otherwise a
// *Refusal. A zone is ignored, and an IPv4 address carried inside IPv6 is
// judged as that IPv4 address.
func (g Guard) CheckAddr(a netip.Addr) error {
	a = carried(a.WithZone(""))
	for _, p := range g.AllowNetworks {
		if p.Contains(a) {
			return nil
		}
	}
	if reason := whyNotPublic(a); reason != "" {
		return &Refusal{Reason: reason, addrs: []netip.Addr{a}}
	}
	return nil
}

// Allowed returns those of a host's addresses that pass CheckAddr, in order.
// If it refuses them all, it returns the first *Refusal.
func (g Guard) Allowed(addrs []netip.Addr) ([]netip.Addr, error) {
	var allowed []netip.Addr
	for _, a := range addrs {
		if g.CheckAddr(a) == nil {
			allowed = append(allowed, a)
		}
	}
	if len(allowed) == 0 && len(addrs) > 0 {
		return nil, &Refusal{Reason: whyNotPublic(carried(addrs[0].WithZone(""))), addrs: addrs}
	}
	return allowed, nil
}

// KnownAddrs returns the addresses of a host that needs no look-up: an IP
// literal, or localhost and the names under it (RFC 6761). Otherwise it returns nil.
func KnownAddrs(host string) []netip.Addr {
	if strings.EqualFold(lastLabel(host), "localhost") {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	}
	if a, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{a}
	}
	return nil
}

var (
	mapped        = netip.MustParsePrefix("::ffff:0:0/96")
	nat64         = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour     = netip.MustParsePrefix("2002::/16")
	globalUnicast = netip.MustParsePrefix("2000::/3")
)

// carried returns the IPv4 address inside a mapped, NAT64 or 6to4 address, and
// any other address as it is.
func carried(a netip.Addr) netip.Addr {
	b := a.As16()
	switch {
	case nat64.Contains(a):
		return netip.AddrFrom4([4]byte(b[12:]))
	case sixToFour.Contains(a):
		return netip.AddrFrom4([4]byte(b[2:6]))
	}
	return a.Unmap()
}

func whyNotPublic(a netip.Addr) string {
	if !a.IsValid() {
		return "an invalid address"
	}
	for _, b := range specialBlocks {
		if b.prefix.Contains(a) {
			return b.reason
		}
	}
	if a.Is6() && !globalUnicast.Contains(a) {
		return reserved
	}
	return public
}

type block struct {
	prefix netip.Prefix
	reason string
}

const (
	public        = ""
	benchmarking  = "a benchmarking address"
	documentation = "a documentation address"
	linkLocal     = "a link-local address"
	loopback      = "a loopback address"
	multicast     = "a multicast address"
	private       = "a private address"
	reserved      = "a reserved address"
	thisNetwork   = "an unspecified or local address"
)

// specialBlocks follows IANA's IPv4 and IPv6 Special-Purpose Address
// Registries of 2025-10-09, and adds multicast and the public address at which
// Azure serves each of its machines. The first match decides, so a
// globally reachable exception comes before the block that holds it. IPv6
// blocks outside 2000::/3 are here only to give a better reason.
var specialBlocks = []block{
	{netip.MustParsePrefix("0.0.0.0/8"), thisNetwork},
	{netip.MustParsePrefix("10.0.0.0/8"), private},
	{netip.MustParsePrefix("100.64.0.0/10"), "a carrier-grade NAT address"},
	{netip.MustParsePrefix("127.0.0.0/8"), loopback},
	{netip.MustParsePrefix("168.63.129.16/32"), "a cloud platform's own address"}, // Azure
	{netip.MustParsePrefix("169.254.0.0/16"), linkLocal},
	{netip.MustParsePrefix("172.16.0.0/12"), private},
	{netip.MustParsePrefix("192.0.0.9/32"), public},  // PCP anycast
	{netip.MustParsePrefix("192.0.0.10/32"), public}, // TURN anycast
	{netip.MustParsePrefix("192.0.0.0/24"), reserved},
	{netip.MustParsePrefix("192.0.2.0/24"), documentation},
	{netip.MustParsePrefix("192.88.99.0/24"), reserved}, // withdrawn 6to4 relays, and the 6a44 relay
	{netip.MustParsePrefix("192.168.0.0/16"), private},
	{netip.MustParsePrefix("198.18.0.0/15"), benchmarking},
	{netip.MustParsePrefix("198.51.100.0/24"), documentation},
	{netip.MustParsePrefix("203.0.113.0/24"), documentation},
	{netip.MustParsePrefix("224.0.0.0/4"), multicast},
	{netip.MustParsePrefix("240.0.0.0/4"), reserved},

	{netip.MustParsePrefix("::/128"), thisNetwork},
	{netip.MustParsePrefix("::1/128"), loopback},
	{netip.MustParsePrefix("2001:1::1/128"), public},   // PCP anycast
	{netip.MustParsePrefix("2001:1::2/128"), public},   // TURN anycast
	{netip.MustParsePrefix("2001:1::3/128"), public},   // DNS-SD registration anycast
	{netip.MustParsePrefix("2001:3::/32"), public},     // AMT
	{netip.MustParsePrefix("2001:4:112::/48"), public}, // AS112
	{netip.MustParsePrefix("2001:20::/28"), public},    // ORCHIDv2
	{netip.MustParsePrefix("2001:30::/28"), public},    // drone remote ID
	{netip.MustParsePrefix("2001:2::/48"), benchmarking},
	{netip.MustParsePrefix("2001::/23"), reserved}, // Teredo is in here
	{netip.MustParsePrefix("2001:db8::/32"), documentation},
	{netip.MustParsePrefix("3fff::/20"), documentation},
	{netip.MustParsePrefix("fc00::/7"), private},
	{netip.MustParsePrefix("fe80::/10"), linkLocal},
	{netip.MustParsePrefix("ff00::/8"), multicast},
}
