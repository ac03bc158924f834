package guard

import (
	"net/netip"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/idna"

	"github.com/outhook/outhook/delivery/internal/inputcode"
)

const (
	maxURLBytes    = 4 << 10
	maxNameLength  = 253
	maxLabelLength = 63

	// net/url escapes these in a path, and then rewrites the path's other escapes too.
	rewrittenInPath = "\"<>\\^`{|}"
)

// CheckURL is the check at registration. It returns the URL to store: raw
// without the space around it. That URL's path and query go on the wire byte
// for byte, so a character that cannot do so is refused, not escaped.
//
// An error names the cause and holds no part of raw.
func (g Guard) CheckURL(raw string) (string, error) {
	if _, err := g.ParseURL(raw); err != nil {
		return "", err
	}
	return strings.TrimSpace(raw), nil
}

// ParseURL makes the checks of CheckURL and returns the parsed URL.
func (g Guard) ParseURL(raw string) (*url.URL, error) {
	u, err := ParseForm(raw)
	if err != nil {
		return nil, err
	}
	if addrs := KnownAddrs(u.Hostname()); addrs != nil {
		if _, err := g.Allowed(addrs); err != nil {
			return nil, err
		}
		if a := addrs[0]; a.Zone() != "" && (a.Is4In6() || !a.IsLinkLocalUnicast()) {
			return nil, inputcode.New(inputcode.URLHost, "the URL's address has a zone, which only a link-local address can use")
		}
	}
	if u.Scheme == "http" && !g.AllowHTTP {
		return nil, inputcode.New(inputcode.URLPlainHTTP, "the URL is plain HTTP: use HTTPS, or set AllowHTTP")
	}
	return u, nil
}

// ParseForm parses an HTTP or HTTPS URL, checking its form but not where it
// leads. An international name comes back in its ASCII form. The errors of
// net/url quote their input, so none is passed on.
func ParseForm(raw string) (*url.URL, error) {
	raw = strings.TrimSpace(raw)
	if err := checkText(raw); err != nil {
		return nil, err
	}
	scheme, rest, ok := strings.Cut(raw, "://")
	switch scheme = strings.ToLower(scheme); {
	case !ok || scheme == "" || strings.ContainsAny(scheme, "/?"):
		return nil, inputcode.New(inputcode.URLScheme, "the URL must start with a scheme, which is https:// or http://")
	case scheme != "https" && scheme != "http":
		return nil, inputcode.New(inputcode.URLOtherScheme, "the URL's scheme must be https:// or http://")
	}
	authority, target := rest, ""
	if i := strings.IndexAny(rest, "/?"); i >= 0 {
		authority, target = rest[:i], rest[i:]
	}
	if err := checkTarget(target); err != nil {
		return nil, err
	}
	u, err := url.Parse(raw)
	if err != nil {
		return nil, explainAuthority(authority)
	}
	if _, ok := Port(u); !ok {
		return nil, errPort
	}
	if !strings.HasPrefix(u.Host, "[") {
		name, err := asciiName(u.Hostname())
		if err != nil {
			return nil, err
		}
		u.Host = name + strings.TrimPrefix(u.Host, u.Hostname())
	}
	return u, nil
}

// browserNames maps international names as the URL Standard does.
var browserNames = idna.New(idna.MapForLookup(), idna.BidiRule(), idna.StrictDomainName(false), idna.CheckHyphens(false))

// asciiName checks a host that is not in brackets, and returns the name that a
// browser would look up for it.
func asciiName(host string) (string, error) {
	if err := checkName(host); err != nil || isASCII(host) {
		return host, err
	}
	name, err := browserNames.ToASCII(host)
	if err != nil {
		return "", errHost
	}
	return name, checkName(name) // mapping can turn letters into digits, or into nothing
}

var (
	errPort = inputcode.New(inputcode.URLPort, "the URL's port must be a number from 1 to 65535")
	errHost = inputcode.New(inputcode.URLHost, "the URL's host is not a valid name or IP address (an IPv6 address goes in brackets)")
)

func checkText(raw string) error {
	switch {
	case raw == "":
		return inputcode.New(inputcode.Empty, "the URL is empty")
	case len(raw) > maxURLBytes:
		return inputcode.New(inputcode.URLTooLong, "the URL is longer than the limit of 4 KiB")
	}
	for i := range len(raw) {
		switch c := raw[i]; {
		case c == ' ':
			return inputcode.New(inputcode.URLNeedsEscape, "the URL has a space in it: remove it, or write it as %20")
		case c < ' ' || c == 0x7f:
			return inputcode.New(inputcode.NotText, "the URL has a line break, a tab or another control character in it")
		case c == '#':
			return inputcode.New(inputcode.URLFragment, "the URL has a fragment, which is never sent: remove it, or write # as %23")
		}
	}
	return nil
}

// checkTarget checks the path and query.
func checkTarget(target string) error {
	if !isASCII(target) {
		return inputcode.New(inputcode.URLNeedsEscape, "the URL's path or query has a character outside ASCII: percent-encode it")
	}
	path, _, _ := strings.Cut(target, "?")
	if strings.ContainsAny(path, rewrittenInPath) {
		return inputcode.New(inputcode.URLNeedsEscape, "the URL's path has one of "+rewrittenInPath+" in it: percent-encode it")
	}
	if _, err := url.PathUnescape(path); err != nil {
		return inputcode.New(inputcode.URLNeedsEscape, "the URL's path has a % that starts no escape: write it as %25")
	}
	return nil
}

// explainAuthority finds the part of an authority that net/url refused.
func explainAuthority(authority string) error {
	parses := func(s string) bool {
		_, err := url.Parse("https://" + s)
		return err == nil
	}
	hostPort := authority[strings.LastIndexByte(authority, '@')+1:]
	if parses(hostPort) {
		return inputcode.New(inputcode.URLNeedsEscape, "the URL's user name or password has a character that must be percent-encoded")
	}
	if i := strings.LastIndexByte(hostPort, ':'); i >= 0 && !strings.Contains(hostPort[i:], "]") {
		if host := hostPort[:i]; parses(host + ":1") {
			return errPort
		}
	}
	return errHost
}

func checkName(host string) error {
	if host == "" {
		return inputcode.New(inputcode.URLHost, "the URL has no host")
	}
	name := strings.TrimSuffix(host, ".")
	if utf8.RuneCountInString(name) > maxNameLength {
		return errHost
	}
	for label := range strings.SplitSeq(name, ".") {
		if label == "" || utf8.RuneCountInString(label) > maxLabelLength || strings.ContainsFunc(label, notInName) {
			return errHost
		}
	}
	// No top-level domain is a number, but some resolvers read 2130706433,
	// 0x7f.1 and 0177.0.0.1 as addresses.
	if isNumber(lastLabel(host)) {
		if _, err := netip.ParseAddr(host); err != nil {
			return inputcode.New(inputcode.URLHost, "the URL's host is numeric: write an IPv4 address as four decimal numbers up to 255, with no leading zeros")
		}
	}
	return nil
}

// notInName allows underscores, which containers and some hosting providers
// use, and international names. It leaves out the
// full-width forms, which are only another spelling of ASCII.
func notInName(r rune) bool {
	if r >= 0xff00 && r <= 0xffef {
		return true
	}
	return r != '-' && r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r)
}

func isNumber(label string) bool {
	if len(label) >= 2 && strings.EqualFold(label[:2], "0x") {
		return strings.Trim(label[2:], "0123456789abcdefABCDEF") == ""
	}
	return strings.Trim(label, "0123456789") == ""
}

func lastLabel(host string) string {
	host = strings.TrimSuffix(host, ".")
	return host[strings.LastIndexByte(host, '.')+1:]
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf })
}
