package portal

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/outhook/outhook/delivery"
)

// form is an endpoint as it is typed, by the names of its inputs.
type form url.Values

// Get returns what an input holds.
func (f form) Get(input string) string { return url.Values(f).Get(input) }

// input is one input of a group, and its Field in a refusal.
type input struct{ Name, Field, Value string }

// Input returns an input of a group, such as "oauth2".
func (f form) Input(group, name string) input {
	return input{Name: name, Field: group + "." + name, Value: f.Get(name)}
}

// Ticked reports whether a checkbox or a radio button is on.
func (f form) Ticked(input, value string) bool { return slices.Contains(f[input], value) }

// Filled reports whether any of the inputs holds something.
func (f form) Filled(inputs ...string) bool {
	return slices.ContainsFunc(inputs, func(input string) bool { return strings.TrimSpace(f.Get(input)) != "" })
}

// HasLines reports whether an input holds several lines, which a one-line field would join.
func (f form) HasLines(input string) bool { return strings.Contains(f.Get(input), "\n") }

// formOf fills the form from an endpoint.
func formOf(e delivery.Endpoint) form {
	f := form{
		"url": {e.URL}, "description": {e.Description}, "event_types": e.EventTypes, "contract": {e.Contract},
		"token_url": {e.OAuth2.TokenURL}, "client_id": {e.OAuth2.ClientID}, "client_secret": {e.OAuth2.ClientSecret.Reveal()},
		"scopes":      {strings.Join(e.OAuth2.Scopes, " ")},
		"certificate": {e.TLS.Certificate}, "key": {e.TLS.Key.Reveal()}, "root_cas": {e.TLS.RootCAs},
	}
	f["headers"], f["params"], f["filter"] = []string{pairsText(e.Headers, ": ")}, []string{pairsText(e.OAuth2.Params, "=")}, []string{filterText(e.Filter)}
	if e.MaxInFlight != 0 {
		f["max_in_flight"] = []string{strconv.Itoa(e.MaxInFlight)}
	}
	if e.RateLimit != 0 {
		f["rate_limit"] = []string{strconv.FormatFloat(e.RateLimit, 'f', -1, 64)}
	}
	return f
}

// A part is the inputs that make one field of an update. It is changed as a whole.
type part struct {
	// field is its name in a refusal.
	field  string
	inputs []string
	read   func(form, *delivery.EndpointUpdate) error
}

var parts = []part{
	{"url", []string{"url"}, func(f form, u *delivery.EndpointUpdate) error {
		u.URL = new(f.Get("url"))
		return nil
	}},
	{"description", []string{"description"}, func(f form, u *delivery.EndpointUpdate) error {
		u.Description = new(strings.ReplaceAll(f.Get("description"), "\r\n", "\n"))
		return nil
	}},
	{"event_types", []string{"event_types", "patterns"}, func(f form, u *delivery.EndpointUpdate) error {
		u.EventTypes = new(slices.Concat(f["event_types"], words(f.Get("patterns"))))
		return nil
	}},
	{"contract", []string{"contract"}, func(f form, u *delivery.EndpointUpdate) error {
		if f.Filled("contract") {
			u.Contract = new(f.Get("contract"))
		}
		return nil
	}},
	{"filter", []string{"filter"}, readFilter},
	{"oauth2.token_url", []string{"token_url", "client_id", "client_secret", "scopes", "params"}, readOAuth2},
	{"tls.certificate", []string{"certificate", "key", "root_cas"}, readTLS},
	{"headers", []string{"headers"}, readHeaders},
	{"max_in_flight", []string{"max_in_flight"}, readMaxInFlight},
	{"rate_limit", []string{"rate_limit"}, readRateLimit},
}

// lines returns what the inputs hold, whatever a browser did to their order and line ends.
func (f form) lines(inputs ...string) (lines []string) {
	for _, input := range inputs {
		for _, value := range slices.Sorted(slices.Values(f[input])) {
			for line := range strings.Lines(value) {
				if line = strings.TrimSpace(line); line != "" {
					lines = append(lines, line)
				}
			}
		}
	}
	return lines
}
