package web

import (
	"maps"
	"net/http"
	"regexp"
	"strings"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/scrub"
	"github.com/outhook/outhook/signing"
)

// Mask stands for a hidden value. It is valid in every part of a URL.
const Mask = "***"

// Masked is [MaskedFor] this customer, who is also not told the name of a
// contract that is not offered.
func (c *Customer) Masked(e delivery.Endpoint) delivery.Endpoint {
	e.Contract, _ = c.gate.offered(e.Contract)
	return MaskedFor(e, c.CanWrite)
}

// MaskedFor returns e as it is shown short of a reveal: without its secrets, its
// header values or its URL's userinfo. Read-only access also loses the values of
// queries and OAuth parameters, and the paths' segments that are not plain words.
func MaskedFor(e delivery.Endpoint, canWrite bool) delivery.Endpoint {
	e.URL, e.Secret, e.Headers, e.Metadata = maskURL(e.URL, !canWrite), "", maskValues(e.Headers), nil
	e.OAuth2.TokenURL = maskURL(e.OAuth2.TokenURL, !canWrite)
	if !canWrite {
		e.OAuth2.Params = maskValues(e.OAuth2.Params)
	}
	e.OAuth2.ClientSecret, e.TLS.Key = maskSecret(e.OAuth2.ClientSecret), maskSecret(e.TLS.Key)
	return e
}

// Revealed returns e as a reveal shows it. The client secret and the private key
// stay masked: they are the customer's own, and whoever could read them here
// could use them elsewhere.
func (c *Customer) Revealed(e delivery.Endpoint) delivery.Endpoint {
	shown := c.Masked(e)
	shown.URL, shown.Secret = e.URL, e.Secret
	maps.Copy(shown.Headers, e.Headers)
	return shown
}

func maskValues(values map[string]string) map[string]string {
	masked := make(map[string]string, len(values))
	for name := range values {
		masked[name] = Mask
	}
	return masked
}

func maskSecret(s signing.Secret) signing.Secret {
	if s == "" {
		return ""
	}
	return Mask
}

// urlParts cuts a URL into scheme, userinfo, host and the rest. Unlike net/url,
// it rewrites nothing.
var urlParts = regexp.MustCompile(`(?s)^([^/?]*://)(?:([^/?]*)@)?([^/?]*)(.*)$`)

func maskURL(raw string, maskTarget bool) string {
	m := urlParts.FindStringSubmatch(raw)
	if m == nil && maskTarget {
		return maskPath(raw) // a contract's own kind of address, or none
	}
	if m == nil {
		return raw
	}
	scheme, user, host, target := m[1], m[2], m[3], m[4]
	if maskTarget {
		path, query, _ := strings.Cut(target, "?")
		target = maskPath(path) + maskQuery(query)
	}
	if user != "" {
		host = Mask + "@" + host
	}
	return scheme + host + target
}

func maskPath(path string) string {
	segments := strings.Split(path, "/")
	for i, s := range segments {
		if !scrub.IsPlainWords(s) {
			segments[i] = Mask
		}
	}
	return strings.Join(segments, "/")
}

func maskQuery(query string) string {
	if query == "" {
		return ""
	}
	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		pairs[i] = Mask
		if name, _, ok := strings.Cut(pair, "="); ok && scrub.IsPlainWords(name) {
			pairs[i] = name + "=" + Mask
		}
	}
	return "?" + strings.Join(pairs, "&")
}

// strayMask finds a mask that was edited, as in "Bearer ***". Asterisks in the
// middle of a word are taken for part of a password.
var strayMask = regexp.MustCompile(`(?:^|[^\pL\pN*])\*{3,}|\*{3,}(?:$|[^\pL\pN*])`)

// unmask puts stored values where u has masks, so that what was read can be
// edited and sent back. A mask that stands for nothing stored is refused.
func unmask(u *delivery.EndpointUpdate, stored delivery.Endpoint) (err error) {
	if u.URL != nil {
		typed := strings.TrimSpace(*u.URL)
		if typed, err = unmaskURL("url", typed, stored.URL); err != nil {
			return err
		}
		u.URL = &typed
	}
	if u.Secret != nil && strings.TrimSpace(u.Secret.Reveal()) == Mask {
		return Invalid("secret", locale.Say("input.mask"))
	}
	if u.Headers != nil {
		headers := make(map[string]string, len(*u.Headers))
		for name, typed := range *u.Headers {
			kept, has := stored.Headers[http.CanonicalHeaderKey(strings.TrimSpace(name))]
			if headers[name], err = unmaskValue("headers", typed, kept, has); err != nil {
				return err
			}
		}
		u.Headers = &headers
	}
	if u.OAuth2 != nil {
		o, err := unmaskOAuth2(*u.OAuth2, stored.OAuth2)
		if err != nil {
			return err
		}
		u.OAuth2 = &o
	}
	if u.TLS != nil {
		t := *u.TLS
		t.Key, err = unmaskSecret("tls.key", t.Key)
		u.TLS = &t
	}
	return err
}

func unmaskOAuth2(o, stored delivery.OAuth2) (_ delivery.OAuth2, err error) {
	o.TokenURL, err = unmaskURL("oauth2.token_url", strings.TrimSpace(o.TokenURL), stored.TokenURL)
	if err != nil {
		return o, err
	}
	o.Params = maps.Clone(o.Params)
	for name, typed := range o.Params {
		kept, has := stored.Params[strings.TrimSpace(name)]
		o.Params[name], err = unmaskValue("oauth2.params", typed, kept, has)
		if err != nil {
			return o, err
		}
	}
	o.ClientSecret, err = unmaskSecret("oauth2.client_secret", o.ClientSecret)
	return o, err
}

// unmaskSecret turns a mask into no secret. The dispatcher then keeps the stored
// one, where that is safe.
func unmaskSecret(field string, typed signing.Secret) (signing.Secret, error) {
	secret, err := unmaskValue(field, typed.Reveal(), "", true)
	return signing.Secret(secret), err
}

func unmaskValue(field, typed, stored string, has bool) (string, error) {
	switch value := strings.TrimSpace(typed); {
	case has && (value == Mask || value == stored):
		return stored, nil
	case strayMask.MatchString(value):
		return "", Invalid(field, locale.Say("input.mask"))
	}
	return typed, nil
}

func unmaskURL(field, typed, stored string) (string, error) {
	now, old := urlParts.FindStringSubmatch(typed), urlParts.FindStringSubmatch(stored)
	switch {
	case typed == stored || typed == maskURL(stored, true):
		return stored, nil
	case now == nil:
		return typed, nil
	case strayMask.MatchString(now[4]) && (old == nil || now[4] != old[4]):
		return "", Invalid(field, locale.Say("input.mask"))
	case now[2] == Mask && old != nil && old[2] != "" && strings.EqualFold(old[1]+old[3], now[1]+now[3]):
		return strings.Replace(typed, Mask, old[2], 1), nil
	case strayMask.MatchString(now[2]):
		return "", Invalid(field, locale.Say("input.url_mask"))
	}
	return typed, nil
}
