// Package locale holds every text that the portal, the console and the API show
// to people, and writes numbers and times as their reader expects them.
//
// A text has a key, such as "endpoint.paused", and may have placeholders, such
// as {name}. A text that depends on a count has one key for each plural form of
// its language: "key.one" and "key.other" in English.
package locale

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"strings"
	"time"

	"golang.org/x/text/feature/plural"
	"golang.org/x/text/language"
)

// A Message is a text that has no language yet. It survives encoding/json.
type Message struct {
	Key   string
	Words map[string]string `json:",omitempty"`
	// Numbers are written in the reader's way. The one named "n" also chooses
	// the plural form.
	Numbers map[string]float64 `json:",omitempty"`
}

// Say returns the message with this key. The pairs are placeholders' names and values.
func Say(key string, pairs ...string) Message {
	m := Message{Key: key, Words: map[string]string{}}
	for i := 0; i+1 < len(pairs); i += 2 {
		m.Words[pairs[i]] = pairs[i+1]
	}
	return m
}

// SayCount is [Say] for a text about n things.
func SayCount(key string, n int, pairs ...string) Message {
	return Say(key, pairs...).WithNumber("n", float64(n))
}

// WithNumber returns m with a number for a placeholder.
func (m Message) WithNumber(name string, value float64) Message {
	numbers := map[string]float64{name: value}
	maps.Copy(numbers, m.Numbers)
	m.Numbers = numbers
	return m
}

// A Locale is one reader's language and time zone. Get one from [Languages.For].
type Locale struct {
	tag   language.Tag
	texts map[string]string
	// descriptions has translations of what the application wrote, by the original.
	descriptions map[string]string
	zone         *time.Location
}

// Language returns the BCP 47 tag of the texts.
func (l Locale) Language() string { return l.tag.String() }

// Zone returns the reader's time zone.
func (l Locale) Zone() *time.Location { return l.zone }

// Describe returns the application's translation of a text that it wrote, or else the text.
func (l Locale) Describe(text string) string { return cmp.Or(l.descriptions[plainLines(text)], text) }

func plainLines(text string) string { return strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n")) }

// Has reports whether there is a text for m.
func (l Locale) Has(m Message) bool { return l.pattern(m) != "" }

var placeholder = regexp.MustCompile(`\{\w+\}`)

// Text returns m in the reader's language, or its key if it has no text.
func (l Locale) Text(m Message) string {
	if !l.Has(m) {
		return m.Key
	}
	return placeholder.ReplaceAllStringFunc(l.pattern(m), func(p string) string {
		name := p[1 : len(p)-1]
		if n, ok := m.Numbers[name]; ok {
			return l.Number(n)
		}
		return m.Words[name]
	})
}

var pluralForms = map[plural.Form]string{
	plural.Zero: ".zero", plural.One: ".one", plural.Two: ".two", plural.Few: ".few", plural.Many: ".many", plural.Other: ".other",
}

func (l Locale) pattern(m Message) string {
	if n, counted := m.Numbers["n"]; counted {
		form := plural.Cardinal.MatchPlural(l.tag, int(math.Abs(n)), 0, 0, 0, 0)
		for _, suffix := range []string{pluralForms[form], ".other"} {
			if text := l.texts[m.Key+suffix]; text != "" {
				return text
			}
		}
	}
	return l.texts[m.Key]
}
