package endpoint

import (
	"cmp"
	"errors"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/outhook/outhook/delivery/internal/scrub"
)

const (
	// maxErrorBytes and maxResponseBytes are how much of each the attempt log keeps.
	maxErrorBytes    = 1 << 10
	maxResponseBytes = 4 << 10

	// ScrubbedBytes is how much of a text is searched for secrets. It is more
	// than is kept, so that a secret is recognised across the cut.
	ScrubbedBytes = 2 * maxResponseBytes
)

// Origin returns the part of a URL that is not secret.
func Origin(raw string) string {
	u, err := url.Parse(strings.TrimSpace(raw))
	if err != nil || u.Host == "" {
		return scrub.Redacted
	}
	return u.Scheme + "://" + u.Host
}

// Sent is what one attempt sent beyond what is in the endpoint's record.
type Sent struct {
	// URL is the endpoint's, or the delivery's callback URL.
	URL    string
	Tokens []string
	// Public is what read-only users can see of the request anyway.
	Public []string
}

// ResponseText makes a receiver's body fit for the attempt log: bounded, and
// without what a read-only user may not see.
func (r *Record) ResponseText(body []byte, sent Sent) []byte {
	if len(body) == 0 {
		return nil
	}
	var s scrub.Scrubber
	s.Allow(sent.Public...)
	s.AllowURL(r.Credentials.URL)
	r.addSecrets(&s, sent)
	text := s.Text(string(body[:min(len(body), ScrubbedBytes)]), len(body) >= maxResponseBytes)
	return []byte(text[:min(len(text), maxResponseBytes)])
}

// ErrorText makes an error fit for the attempt log and the application's own:
// one bounded line of UTF-8, without secrets or any part of a URL's path.
func (r *Record) ErrorText(err error, sent Sent) string {
	text := err.Error()
	if quoted, ok := errors.AsType[*url.Error](err); ok && quoted.URL != "" {
		text = strings.ReplaceAll(text, strconv.Quote(quoted.URL), Origin(quoted.URL))
	}
	if sent.URL != "" {
		text = strings.ReplaceAll(text, sent.URL, Origin(sent.URL))
	}
	var s scrub.Scrubber
	s.Allow(Origin(sent.URL))
	r.addSecrets(&s, sent)
	text = s.Text(text[:min(len(text), ScrubbedBytes)], len(text) > ScrubbedBytes)
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text[:min(len(text), maxErrorBytes)])
	return cmp.Or(strings.TrimSpace(text), "the transport failed without saying why")
}

func (r *Record) addSecrets(s *scrub.Scrubber, sent Sent) {
	c := &r.Credentials
	s.AddURL(sent.URL)
	s.Add(sent.Tokens...)
	for _, secret := range r.Secrets(time.Time{}) {
		s.Add(secret.Reveal(), strings.TrimPrefix(secret.Reveal(), "whsec_"))
	}
	s.Add(c.GivenSecret)
	for name, value := range c.Headers {
		if name != "Accept" { // it names media types, as any answer may
			s.AddHeader(value)
		}
	}
	if c.OAuth2.TokenURL != "" {
		s.AddURL(c.OAuth2.TokenURL)
		// Basic authentication encodes the escaped form.
		s.Add(c.OAuth2.ClientSecret, url.QueryEscape(c.OAuth2.ClientSecret))
	}
}
