package scrub

import (
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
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

// everydayWords are settings, and names in headers, that are as long as a short key.
var everydayWords = strings.Fields(`
	active always apikey bearer charset create default delete digest domain enabled events expires global
	latest normal orders outhook preview private public sandbox secure server service session source stable
	staging status strict success system testing update version webhook`)

// isHarmless reports whether a value is more likely a setting, such as "true",
// "prod" or "staging", than a key.
func isHarmless(value string) bool {
	const shortestKey = 6
	switch lower := strings.ToLower(value); {
	case len(value) < shortestKey:
		return IsPlainWords(value) || value == strings.ToUpper(value) && IsPlainWords(lower)
	case len(value) < distinctBytes:
		return slices.Contains(everydayWords, lower)
	}
	return false
}

// AddValues adds values that may or may not be secrets. It leaves out the short
// ones that are plainly harmless.
func (s *Scrubber) AddValues(values ...string) {
	for _, value := range values {
		if !isHarmless(value) {
			s.Add(value)
		}
	}
}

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
		s.AddValues(u.User.Username())
		s.Add(password, u.User.Username()+":"+password)
	}
	path := u.EscapedPath()
	segments := strings.Split(path, "/")
	for _, segment := range segments {
		if len(segment) >= distinctBytes || !IsPlainWords(segment) {
			s.Add(segment)
		}
	}
	s.addWhole(segments, path, u.RequestURI())
	var values []string
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		values = append(values, pair[strings.IndexByte(pair, '=')+1:])
	}
	s.AddValues(values...)
	s.addWhole(values, u.RawQuery, u.RequestURI())
}

// addWhole adds the first of wholes that is long enough, if one of parts is short.
func (s *Scrubber) addWhole(parts []string, wholes ...string) {
	for _, part := range parts {
		if part == "" || len(part) >= distinctBytes || s.isPublic("/"+fold(part)) {
			continue
		}
		for _, whole := range wholes {
			if len(whole) >= distinctBytes {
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
	s.AddValues(value)
	if scheme, credential, ok := strings.Cut(value, " "); ok {
		s.AddValues(credential)
		if pair, err := base64.StdEncoding.DecodeString(credential); err == nil && strings.EqualFold(scheme, "Basic") {
			name, password, _ := strings.Cut(string(pair), ":")
			s.AddValues(name)
			s.Add(string(pair), password)
		}
	}
	for field := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune(` ;,"`, r) }) {
		if field != value {
			s.AddValues(field)
		}
		if _, parameter, ok := strings.Cut(field, "="); ok {
			s.AddValues(parameter)
		}
	}
}
