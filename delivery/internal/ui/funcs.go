package ui

import (
	"crypto/rand"
	"fmt"
	"html/template"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/outhook/outhook/delivery/internal/locale"
)

// funcs are the functions that every template has.
func (b *binding) funcs() template.FuncMap {
	return template.FuncMap{
		// Texts: t "key" "name" value..., tn "key" count "name" value..., and
		// say for a locale.Message. A missing text is an error.
		"t": func(key string, pairs ...string) (string, error) { return b.say(locale.Say(key, pairs...)) },
		"tn": func(key string, n int, pairs ...string) (string, error) {
			return b.say(locale.SayCount(key, n, pairs...))
		},
		"say":      b.say,
		"sentence": locale.Sentence,
		// describe translates what the application wrote, if it gave a translation.
		"describe": func(text string) string { return b.Locale.Describe(text) },

		// Numbers and times, as plain text. See also the parts "time" and "clock".
		"count":    func(n int) string { return b.Locale.Number(float64(n)) },
		"number":   func(n float64) string { return b.Locale.Number(n) },
		"exact":    func(t time.Time) string { return b.Locale.Time(t) },
		"relative": func(t time.Time) string { return b.Locale.Relative(t) },
		"span":     func(d time.Duration) string { return b.Locale.Span(d) },
		"latency":  func(d time.Duration) string { return b.Locale.Latency(d) },
		"zone":     func() string { return b.Locale.Zone().String() },
		"now":      time.Now,

		// Links: link is Visit.Link with the visitor's token, href adds that to a Link
		// made in Go, here is this page, and action is this page's with a "do".
		"link":   func(page string, pairs ...string) string { return b.href(b.Link(page, pairs...)) },
		"href":   func(link string) string { return b.href(link) },
		"here":   func() string { return b.href(b.Here()) },
		"action": func(name string) string { return b.href(with(b.Here(), "do", name)) },

		// Forms: once goes in each POST form, and carry "page" in each GET form, with
		// carryID if that page has this one's id.
		// fault "field" is what is wrong with a field of the refused form, and typed "input" what that held.
		"once": func() template.HTML { return hidden(onceField, rand.Text()) },
		"carry": func(page string) template.HTML {
			return hidden("page", page) + hidden(b.site.cfg.Place, b.Place()) + hidden(TokenParam, b.viewer.Token)
		},
		"carryID": func() template.HTML { return hidden("id", b.ID) },
		"fault":   func(field string) string { return b.Fault(field) },
		"typed":   func(input string) string { return b.Outcome.Typed.Get(input) },

		// pair passes two texts to a part, and words splits one at its spaces.
		"words": strings.Fields,
		"pair":  func(a, b string) [2]string { return [2]string{a, b} },

		// Words for what the dispatcher stores.
		"answer": func(status int) locale.Message {
			return locale.Say("attempt.status", "status", strconv.Itoa(status), "phrase", http.StatusText(status))
		},
		"name":        Name,
		"stateOf":     StateOf,
		"statusOf":    statusOf,
		"whyFailed":   whyFailed,
		"whyDisabled": whyDisabled,
	}
}

func (b *binding) say(m locale.Message) (string, error) {
	if !b.Locale.Has(m) {
		return "", fmt.Errorf("no text has the key %q", m.Key)
	}
	return b.Locale.Text(m), nil
}

func hidden(name, value string) template.HTML {
	if value == "" {
		return ""
	}
	return template.HTML(`<input type="hidden" name="` + name + `" value="` + template.HTMLEscapeString(value) + `">`)
}
