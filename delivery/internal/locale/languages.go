package locale

import (
	"cmp"
	"embed"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/language"
)

//go:embed en.json es.json
var files embed.FS

// Tables has the texts of each language, by BCP 47 tag and then by key.
type Tables map[string]map[string]string

// Included returns a copy of the English and Spanish texts.
func Included() Tables {
	tables := Tables{}
	for _, name := range []string{"en", "es"} {
		var texts map[string]string
		data, err := files.ReadFile(name + ".json")
		if err = cmp.Or(err, json.Unmarshal(data, &texts)); err != nil {
			panic(err) // the files are part of the program
		}
		tables[name] = texts
	}
	return tables
}

// Languages are the languages that a handler speaks.
type Languages struct {
	texts, descriptions map[language.Tag]map[string]string
	fallback            language.Tag
	// zones has each *time.Location that was loaded, by name.
	zones sync.Map
}

// New lays an application's own texts over base, which must have "en". A text
// that a language lacks comes from its parent, as "es" is for "es-MX", and in
// the end from English. Readers of any other language get fallback, or English.
func New(base, own Tables, fallback string) (*Languages, error) {
	given := map[language.Tag]map[string]string{}
	for name, texts := range base {
		given[language.Make(name)] = maps.Clone(texts)
	}
	for _, name := range slices.Sorted(maps.Keys(own)) {
		tag, err := language.Parse(strings.TrimSpace(name))
		if err != nil {
			return nil, fmt.Errorf(`Config.Texts: %q is not a language tag such as "fr" or "pt-BR"`, name)
		}
		if given[tag] == nil {
			given[tag] = map[string]string{}
		}
		for _, key := range slices.Sorted(maps.Keys(own[name])) {
			if err := checkText(base["en"], key, own[name][key]); err != nil {
				return nil, fmt.Errorf("Config.Texts[%q]: %w", name, err)
			}
			given[tag][key] = own[name][key]
		}
	}

	l := &Languages{texts: map[language.Tag]map[string]string{}, fallback: language.English}
	for tag := range given {
		l.texts[tag] = maps.Clone(given[language.English])
		for _, ancestor := range slices.Backward(lineage(tag)) {
			maps.Copy(l.texts[tag], given[ancestor])
		}
	}
	if strings.TrimSpace(fallback) != "" {
		var found bool
		if l.fallback, found = l.match(fallback); !found {
			return nil, fmt.Errorf("Config.Language is %q, for which there are no texts", fallback)
		}
	}
	return l, nil
}

// AddDescriptions adds translations of what the application wrote, by language and
// then by the original. A language has those of its parents too.
func (l *Languages) AddDescriptions(own Tables) error {
	given := map[language.Tag]map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(own)) {
		tag, err := language.Parse(strings.TrimSpace(name))
		if err != nil || l.texts[tag] == nil {
			return fmt.Errorf("Config.Descriptions has the language %q, for which there are no texts", name)
		}
		given[tag] = own[name]
	}
	l.descriptions = map[language.Tag]map[string]string{}
	for tag := range l.texts {
		l.descriptions[tag] = map[string]string{}
		for _, ancestor := range slices.Backward(lineage(tag)) {
			for original, translation := range given[ancestor] {
				l.descriptions[tag][plainLines(original)] = plainLines(translation)
			}
		}
	}
	return nil
}

// checkText refuses a text that would never show, or would show with a gap.
func checkText(english map[string]string, key, text string) error {
	model := english[key]
	for _, form := range pluralForms {
		if stem, ok := strings.CutSuffix(key, form); ok {
			model = cmp.Or(english[stem+".other"], model)
		}
	}
	switch {
	case model == "":
		return fmt.Errorf("no text has the key %q", key)
	case strings.TrimSpace(text) == "":
		return fmt.Errorf("the text of %q is blank", key)
	}
	for _, p := range placeholder.FindAllString(text, -1) {
		if !strings.Contains(model, p) {
			return fmt.Errorf("%q has no placeholder %s; in English it is %q", key, p, model)
		}
	}
	return nil
}

// lineage returns tag and then its parents.
func lineage(tag language.Tag) (tags []language.Tag) {
	for ; !tag.IsRoot(); tag = tag.Parent() {
		tags = append(tags, tag)
	}
	return tags
}

// match finds the first language with texts in a tag, or in a list of them such
// as an Accept-Language header.
func (l *Languages) match(wanted string) (language.Tag, bool) {
	tags, _, _ := language.ParseAcceptLanguage(wanted) // what is malformed matches nothing
	for _, tag := range tags {
		for _, ancestor := range lineage(tag) {
			if l.texts[ancestor] != nil {
				return ancestor, true
			}
		}
	}
	return l.fallback, false
}

// For returns the locale of a reader who wants a language and an IANA time
// zone. A zone that is empty or unknown gives UTC, which times then name.
func (l *Languages) For(wanted, zone string) Locale {
	tag, _ := l.match(wanted)
	return Locale{tag: tag, texts: l.texts[tag], descriptions: l.descriptions[tag], zone: l.zone(strings.TrimSpace(zone))}
}

func (l *Languages) zone(name string) *time.Location {
	if known, ok := l.zones.Load(name); ok {
		return known.(*time.Location)
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return time.UTC
	}
	l.zones.Store(name, zone)
	return zone
}

// English returns the locale of logs and of Go errors.
var English = sync.OnceValue(func() Locale {
	return Locale{tag: language.English, texts: Included()["en"], zone: time.UTC}
})
