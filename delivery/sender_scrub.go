package delivery

import (
	"cmp"
	"errors"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/outhook/outhook/delivery/internal/guard"
	"github.com/outhook/outhook/delivery/internal/record"
	"github.com/outhook/outhook/delivery/internal/scrub"
)

const (
	// maxErrorBytes and maxResponseBytes are how much of each the attempt log keeps.
	maxErrorBytes    = 1 << 10
	maxResponseBytes = 4 << 10

	// scrubbedBytes is how much of a text is searched for secrets. It is more
	// than is kept, so that a secret is recognised across the cut.
	scrubbedBytes = 2 * maxResponseBytes
)

// sent is what one attempt sent, and so what its log must not repeat.
type sent struct {
	endpoint *record.Endpoint
	// url is the endpoint's, or the delivery's callback URL.
	url    string
	tokens []string
	// public is what read-only users can see of the request anyway.
	public []string
}

// responseText makes a receiver's body fit for the attempt log: bounded, and
// without what a read-only user may not see. One byte more than is shown marks a cut.
func (sent sent) responseText(body []byte) []byte {
	if len(body) == 0 {
		return nil
	}
	var s scrub.Scrubber
	s.Allow(sent.public...)
	s.AllowURL(sent.endpoint.Credentials.URL)
	sent.addSecrets(&s)
	text := s.Text(string(body[:min(len(body), scrubbedBytes)]), len(body) >= maxResponseBytes)
	return []byte(text[:min(len(text), maxResponseBytes+1)])
}

// errorText makes an error fit for the attempt log and the application's own:
// one bounded line of UTF-8, without secrets or any part of a URL's path.
func (sent sent) errorText(err error) string {
	text := err.Error()
	if quoted, ok := errors.AsType[*url.Error](err); ok && quoted.URL != "" {
		text = strings.ReplaceAll(text, strconv.Quote(quoted.URL), guard.PublicPart(quoted.URL))
	}
	if sent.url != "" {
		text = strings.ReplaceAll(text, sent.url, guard.PublicPart(sent.url))
	}
	var s scrub.Scrubber
	s.Allow(guard.PublicPart(sent.url))
	sent.addSecrets(&s)
	text = s.Text(text[:min(len(text), scrubbedBytes)], len(text) > scrubbedBytes)
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text[:min(len(text), maxErrorBytes)])
	return cmp.Or(strings.TrimSpace(text), "the transport failed without saying why")
}

func (sent sent) addSecrets(s *scrub.Scrubber) {
	c := &sent.endpoint.Credentials
	s.AddURL(sent.url)
	s.Add(sent.tokens...)
	for _, secret := range sent.endpoint.Secrets(time.Time{}) {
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
		for _, value := range c.OAuth2.Params {
			s.AddValues(value)
		}
	}
}
