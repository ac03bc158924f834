package endpoint

import (
	"cmp"
	"encoding/base64"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Redacted stands in for a secret.
const Redacted = "[redacted]"

// maxErrorBytes is how much of an error the attempt log keeps.
const maxErrorBytes = 1 << 10

// Origin returns the part of a URL that is not secret.
func Origin(raw string) string {
	u, err := url.Parse(strings.TrimSpace(raw))
	if err != nil || u.Host == "" {
		return Redacted
	}
	return u.Scheme + "://" + u.Host
}

// shortestSecret keeps values such as "true" or "/hooks" from being cut out of
// every text that happens to contain them.
const shortestSecret = 8

// shortestToken does the same for one segment of a path, such as "webhooks".
const shortestToken = 16

// Scrub removes the endpoint's secrets from text that others wrote: a custom
// transport may quote the URL, and a receiver may echo the request.
func (r *Record) Scrub(text, rawURL string) string {
	if len(text) < shortestSecret {
		return text
	}
	secrets := append(urlSecrets(rawURL), r.Credentials.Secret)
	for _, old := range r.Credentials.Retiring {
		secrets = append(secrets, old.Secret)
	}
	for _, value := range r.Credentials.Headers {
		_, credential, _ := strings.Cut(value, " ")
		secrets = append(secrets, value, credential)
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	for _, secret := range secrets {
		if len(secret) >= shortestSecret {
			text = strings.ReplaceAll(text, secret, Redacted)
		}
	}
	return text
}

func urlSecrets(raw string) []string {
	u, err := url.Parse(raw)
	if err != nil {
		return []string{raw}
	}
	secrets := []string{u.RequestURI(), u.EscapedPath(), u.Path, u.RawQuery}
	// An echo may escape the separators, so the parts count on their own too.
	for segment := range strings.SplitSeq(u.EscapedPath(), "/") {
		if len(segment) >= shortestToken {
			secrets = append(secrets, segment)
		}
	}
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		_, value, _ := strings.Cut(pair, "=")
		secrets = append(secrets, value)
	}
	for _, values := range u.Query() {
		secrets = append(secrets, values...)
	}
	if u.User != nil {
		name := u.User.Username()
		password, _ := u.User.Password()
		secrets = append(secrets, u.User.String(), name, password, base64.StdEncoding.EncodeToString([]byte(name+":"+password)))
	}
	return secrets
}

// ErrorText makes an error fit for the attempt log: one bounded line of UTF-8,
// without secrets.
func (r *Record) ErrorText(err error, rawURL string) string {
	text := err.Error()
	if quoted, ok := errors.AsType[*url.Error](err); ok && quoted.URL != "" {
		text = strings.ReplaceAll(text, strconv.Quote(quoted.URL), Origin(quoted.URL))
	}
	if rawURL != "" {
		text = strings.ReplaceAll(text, rawURL, Origin(rawURL))
	}
	text = r.Scrub(text, rawURL)
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text[:min(len(text), maxErrorBytes)])
	return cmp.Or(strings.TrimSpace(text), "the transport failed without saying why")
}
