package guard

import (
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/outhook/outhook/delivery/internal/scrub"
)

// An Origin is a URL's scheme, host and port, in a form that compares with ==.
type Origin struct {
	Scheme, Host string
	Port         uint16
}

// OriginOf returns the origin of a URL from ParseURL or ParseForm.
func OriginOf(u *url.URL) Origin {
	host := u.Hostname()
	if strings.HasPrefix(u.Host, "[") {
		a, _ := netip.ParseAddr(host) // net/url has checked it
		host = a.String()
	} else {
		host = strings.ToLower(host)
	}
	port, _ := Port(u)
	return Origin{u.Scheme, host, port}
}

// SameOrigin reports whether two URLs have the same scheme, host and port. A
// malformed URL shares an origin with nothing.
func SameOrigin(a, b string) bool {
	ua, errA := ParseForm(a)
	ub, errB := ParseForm(b)
	return errA == nil && errB == nil && OriginOf(ua) == OriginOf(ub)
}

// Port returns the port that u names or implies, and whether it can be dialled.
func Port(u *url.URL) (uint16, bool) {
	switch port := u.Port(); {
	case port != "":
		n, err := strconv.ParseUint(port, 10, 16)
		return uint16(n), err == nil && n != 0
	case u.Scheme == "http":
		return 80, true
	}
	return 443, true
}

// HostHeader returns the Host header for a URL from ParseURL. Like curl and
// browsers it leaves out the scheme's own port, which a virtual host may not
// recognise, and an IPv6 zone, which means nothing to the receiver.
func HostHeader(u *url.URL) string {
	host := u.Hostname()
	if strings.HasPrefix(u.Host, "[") {
		address, _, _ := strings.Cut(host, "%")
		host = "[" + address + "]"
	}
	port, _ := Port(u)
	if implied, _ := Port(&url.URL{Scheme: u.Scheme}); port == implied {
		return host
	}
	return host + ":" + strconv.Itoa(int(port))
}

// PublicPart returns the part of a URL that is not secret.
func PublicPart(raw string) string {
	u, err := url.Parse(strings.TrimSpace(raw))
	if err != nil || u.Host == "" {
		return scrub.Redacted
	}
	return u.Scheme + "://" + u.Host
}
