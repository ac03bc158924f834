package portal

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/outhook/outhook/delivery"
	"github.com/outhook/outhook/delivery/internal/locale"
	"github.com/outhook/outhook/delivery/internal/web"
)

// form is an endpoint as it is typed, by the names of its inputs.
type form url.Values

// Get returns what an input holds.
func (f form) Get(input string) string { return url.Values(f).Get(input) }

// Ticked reports whether a checkbox or a radio button is on.
func (f form) Ticked(input, value string) bool { return slices.Contains(f[input], value) }

// Filled reports whether any of the inputs holds something.
func (f form) Filled(inputs ...string) bool {
	return slices.ContainsFunc(inputs, func(input string) bool { return strings.TrimSpace(f.Get(input)) != "" })
}

// formOf fills the form from a masked endpoint.
func formOf(e delivery.Endpoint) form {
	f := form{"url": {e.URL}, "description": {e.Description}, "event_types": e.EventTypes, "contract": {e.Contract}}
	var headers strings.Builder
	for _, name := range slices.Sorted(maps.Keys(e.Headers)) {
		headers.WriteString(name + ": " + e.Headers[name] + "\n")
	}
	f["headers"] = []string{headers.String()}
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
		u.Description = new(f.Get("description"))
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
	{"headers", []string{"headers"}, readHeaders},
	{"max_in_flight", []string{"max_in_flight"}, readMaxInFlight},
	{"rate_limit", []string{"rate_limit"}, readRateLimit},
}

func (p part) seenInput() string { return "seen_" + p.field }

// lines returns what the part holds, whatever a browser did to its order and line ends.
func (p part) lines(f form) (lines []string) {
	for _, input := range p.inputs {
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

func (p part) fingerprint(f form) string {
	sum := sha256.Sum256([]byte(strings.Join(p.lines(f), "\n")))
	return fmt.Sprintf("%x", sum[:8])
}

func (p part) summary(f form) string { return fmt.Sprintf("%.300s", strings.Join(p.lines(f), "; ")) }

// words splits a list that has commas, spaces or both.
func words(typed string) []string {
	return strings.FieldsFunc(typed, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

func readHeaders(f form, u *delivery.EndpointUpdate) error {
	headers := map[string]string{}
	for i, line := range strings.Split(f.Get("headers"), "\n") {
		if strings.TrimSpace(line) == "" {
			continue
		}
		name, value, ok := strings.Cut(line, ":")
		if !ok {
			return web.Invalid("headers", locale.SayCount("input.header_colon", i+1))
		}
		if _, repeated := headers[name]; repeated {
			return web.Invalid("headers", locale.SayCount("input.line_repeats", i+1))
		}
		headers[name] = value
	}
	u.Headers = &headers
	return nil
}

func readMaxInFlight(f form, u *delivery.EndpointUpdate) error {
	typed := strings.TrimSpace(f.Get("max_in_flight"))
	if groupedDigits.MatchString(typed) {
		typed = strings.NewReplacer(",", "", ".", "", " ", "").Replace(typed)
	}
	n, err := strconv.Atoi(cmp.Or(typed, "0"))
	if err != nil {
		return web.Invalid("max_in_flight", locale.Say("input.whole_number"))
	}
	u.MaxInFlight = &n
	return nil
}

var (
	groupedDigits = regexp.MustCompile(`^[1-9]\d{0,2}([,. ]\d{3})+$`)
	// decimalComma leaves out "1,000", which is one in Spain and a thousand in England.
	decimalComma = regexp.MustCompile(`^(0,\d+|\d+,(\d{1,2}|\d{4,}))$`)
)

func readRateLimit(f form, u *delivery.EndpointUpdate) error {
	typed := strings.TrimSpace(f.Get("rate_limit"))
	if decimalComma.MatchString(typed) {
		typed = strings.Replace(typed, ",", ".", 1)
	}
	rate, err := strconv.ParseFloat(cmp.Or(typed, "0"), 64)
	if err != nil {
		return web.Invalid("rate_limit", locale.Say("input.number"))
	}
	u.RateLimit = &rate
	return nil
}
