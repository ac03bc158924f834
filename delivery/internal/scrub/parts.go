package scrub

import (
	"encoding/base64"
	"net/url"
	"regexp"
	"strings"
)

// plainWords matches what people name, as in "v2", "order-events" or
// "stripeHook.php", and not what a machine generates.
var plainWords = func() *regexp.Regexp {
	const word = `(?:[A-Z]?[a-z]{1,15}(?:[A-Z][a-z]{2,14}){0,3}[0-9]{0,2}|[0-9]{1,4})`
	return regexp.MustCompile(`^(?:[._]?` + word + `(?:[-_.]` + word + `){0,3})?$`)
}()

// IsPlainWords reports whether a path's segment, or the name of a query
// parameter, is one that read-only users are shown.
func IsPlainWords(s string) bool { return plainWords.MatchString(s) }

// AllowURL allows what read-only users are shown of a URL: its origin, and the
// plain words in its path and among its parameters' names.
func (s *Scrubber) AllowURL(raw string) {
	u, err := url.Parse(raw)
	if err != nil {
		return
	}
	shown := []string{u.Scheme + "://" + u.Host}
	for segment := range strings.SplitSeq(strings.TrimPrefix(u.EscapedPath(), "/"), "/") {
		if !IsPlainWords(segment) {
			segment = "\x00"
		}
		shown = append(shown, segment)
	}
	s.Allow(strings.Join(shown, "/"))
}

// AddURL adds the secret parts of a URL: its userinfo, its path's segments and
// its query's values. A part that is too short to be recognised by itself is
// removed with what stands beside it.
func (s *Scrubber) AddURL(raw string) {
	u, err := url.Parse(raw)
	if err != nil {
		s.Add(raw)
		return
	}
	if u.User != nil {
		password, _ := u.User.Password()
		s.Add(u.User.Username(), password, u.User.Username()+":"+password)
	}
	path := u.EscapedPath()
	s.addParts(strings.Split(path, "/"), path, u.RequestURI())
	var values []string
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		values = append(values, pair[strings.IndexByte(pair, '=')+1:])
	}
	s.addParts(values, u.RawQuery, u.RequestURI())
}

// addParts adds parts. If one is too short, it also adds the first of wholes
// that is long enough.
func (s *Scrubber) addParts(parts []string, wholes ...string) {
	s.Add(parts...)
	for _, part := range parts {
		if part == "" || len(part) >= shortestSecret || s.isPublic("/"+fold(part)) {
			continue
		}
		for _, whole := range wholes {
			if len(whole) >= shortestSecret {
				s.Add(whole)
				return
			}
		}
	}
}

// AddHeader adds a header's value, and the parts of it that a receiver may echo
// by themselves: what follows a scheme such as Bearer, the values of cookies and
// parameters, and the name and password of Basic authentication.
func (s *Scrubber) AddHeader(value string) {
	if s.isPublic(fold(value)) {
		return
	}
	s.Add(value)
	if scheme, credential, ok := strings.Cut(value, " "); ok {
		s.Add(credential)
		if pair, err := base64.StdEncoding.DecodeString(credential); err == nil && strings.EqualFold(scheme, "Basic") {
			name, password, _ := strings.Cut(string(pair), ":")
			s.Add(string(pair), name, password)
		}
	}
	for field := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune(` ;,"`, r) }) {
		if field != value {
			s.Add(field)
		}
		if _, parameter, ok := strings.Cut(field, "="); ok {
			s.Add(parameter)
		}
	}
}
