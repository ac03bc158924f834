package portal

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/web"
	"github.com/outhook/outhook/signing"
)

// This file reads the inputs of the endpoint's form that need parsing.

// words splits a list that has commas, spaces or both.
func words(typed string) []string {
	return strings.FieldsFunc(typed, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// pairsText writes a line for each name and value.
func pairsText(pairs map[string]string, between string) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(pairs)) {
		text.WriteString(name + between + pairs[name] + "\n")
	}
	return text.String()
}

// readPairs reads lines of a name and a value, with the first of some signs between them.
// A line without any is refused with the text that has the key noSign.
func readPairs(field, typed, signs, noSign string) (map[string]string, error) {
	pairs := map[string]string{}
	for i, line := range strings.Split(typed, "\n") {
		if strings.TrimSpace(line) == "" {
			continue
		}
		at := strings.IndexAny(line, signs)
		if at < 0 {
			return nil, web.Invalid(field, locale.SayCount(noSign, i+1))
		}
		if _, repeated := pairs[line[:at]]; repeated {
			return nil, web.Invalid(field, locale.SayCount("input.line_repeats", i+1))
		}
		pairs[line[:at]] = line[at+1:]
	}
	return pairs, nil
}

func readHeaders(f form, u *delivery.EndpointUpdate) error {
	headers, err := readPairs("headers", f.Get("headers"), ":", "input.header_colon")
	u.Headers = &headers
	return err
}

// readOAuth2 and readTLS refuse a cleared secret, which the dispatcher would take to mean the stored one.
func readOAuth2(f form, u *delivery.EndpointUpdate) error {
	if f.Filled("token_url") && f.Filled("client_id") && !f.Filled("client_secret") {
		return web.Invalid("oauth2.client_secret", locale.Say("input.client_secret_cleared"))
	}
	params, err := readPairs("oauth2.params", f.Get("params"), "=:", "input.filter_line")
	u.OAuth2 = &delivery.OAuth2{
		TokenURL: f.Get("token_url"), ClientID: f.Get("client_id"), ClientSecret: signing.Secret(f.Get("client_secret")), Scopes: f["scopes"], Params: params,
	}
	return err
}

func readTLS(f form, u *delivery.EndpointUpdate) error {
	if strings.Contains(f.Get("certificate"), "-----BEGIN") && !f.Filled("key") {
		return web.Invalid("tls.key", locale.Say("input.key_cleared"))
	}
	u.TLS = &delivery.EndpointTLS{Certificate: f.Get("certificate"), Key: signing.Secret(f.Get("key")), RootCAs: f.Get("root_cas")}
	return nil
}

// numberForms are the ways of writing a number with its digits in threes, and the sign between those.
var numberForms = map[string]*regexp.Regexp{
	",": regexp.MustCompile(`^[1-9]\d{0,2}(,\d{3})+(\.\d+)?$`),
	".": regexp.MustCompile(`^[1-9]\d{0,2}(\.\d{3})+(,\d+)?$`),
	" ": regexp.MustCompile(`^[1-9]\d{0,2}( \d{3})+([,.]\d+)?$`),
}

// plainNumber drops the signs between thousands, and makes a decimal comma a point.
func plainNumber(typed string) string {
	typed = cmp.Or(strings.Join(strings.Fields(typed), " "), "0")
	for sign, pattern := range numberForms {
		if pattern.MatchString(typed) {
			typed = strings.ReplaceAll(typed, sign, "")
			break
		}
	}
	return strings.Replace(typed, ",", ".", 1)
}

func readMaxInFlight(f form, u *delivery.EndpointUpdate) error {
	n, err := strconv.Atoi(plainNumber(f.Get("max_in_flight")))
	if err != nil {
		return web.Invalid("max_in_flight", locale.Say("input.whole_number"))
	}
	u.MaxInFlight = &n
	return nil
}

// ambiguous is "1.000" or "1,000". Each is one in some countries and a thousand
// in others, and readers of one language live in both kinds.
var ambiguous = regexp.MustCompile(`^[1-9]\d{0,2}[,.]\d{3}$`)

func readRateLimit(f form, u *delivery.EndpointUpdate) error {
	typed := strings.TrimSpace(f.Get("rate_limit"))
	if ambiguous.MatchString(typed) {
		return web.Invalid("rate_limit", locale.Say("input.ambiguous", "value", typed, "whole", plainNumber(typed), "decimal", typed+"0"))
	}
	rate, err := strconv.ParseFloat(plainNumber(typed), 64)
	if err != nil {
		return web.Invalid("rate_limit", locale.Say("input.number"))
	}
	u.RateLimit = &rate
	return nil
}
