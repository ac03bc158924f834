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
)

// This file reads the inputs of the endpoint's form that need parsing.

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

// filterValue is a word, or text in double quotes, which may have a comma in it.
var filterValue = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|[^,\s]+`)

// filterText writes a filter as readFilter reads it.
func filterText(filter map[string][]string) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(filter)) {
		text.WriteString(name + " =")
		for _, value := range filter[name] {
			if strings.ContainsAny(value, `,"`) {
				value = strconv.Quote(value)
			}
			text.WriteString(" " + value)
		}
		text.WriteString("\n")
	}
	return text.String()
}

// readFilter reads lines of a name, an equals sign and values. Lines of one name add up.
func readFilter(f form, u *delivery.EndpointUpdate) error {
	filter := map[string][]string{}
	for i, line := range strings.Split(f.Get("filter"), "\n") {
		if strings.TrimSpace(line) == "" {
			continue
		}
		// A name may have an equals sign in it, if the one that ends it stands alone.
		name, values, ok := strings.Cut(line, " = ")
		if !ok {
			name, values, ok = strings.Cut(line, "=")
		}
		if !ok {
			return web.Invalid("filter", locale.SayCount("input.filter_line", i+1))
		}
		name = strings.TrimSpace(name)
		typed := filterValue.FindAllString(values, -1)
		for j, value := range typed {
			if plain, err := strconv.Unquote(value); err == nil && value[0] == '"' {
				typed[j] = plain
			}
		}
		filter[name] = append(filter[name], typed...)
	}
	u.Filter = &filter
	return nil
}
