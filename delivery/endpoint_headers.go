package delivery

import (
	"net/http"
	"strings"
)

// spellingsOf maps the canonical form of each name to the name, where they differ.
func spellingsOf(names ...string) map[string]string {
	var spellings map[string]string
	for _, name := range names {
		name = strings.TrimSpace(name)
		if canonical := http.CanonicalHeaderKey(name); canonical != name {
			if spellings == nil {
				spellings = map[string]string{}
			}
			spellings[canonical] = name
		}
	}
	return spellings
}

// updatedSpellings returns how to spell the headers that an update gives. A name
// in canonical form keeps its old spelling, because that is the form in which it
// was read from [Endpoint.Headers].
func updatedSpellings(headers, old map[string]string) map[string]string {
	names := make([]string, 0, len(headers))
	for name := range headers {
		if spelt, ok := old[strings.TrimSpace(name)]; ok {
			name = spelt
		}
		names = append(names, name)
	}
	return spellingsOf(names...)
}
