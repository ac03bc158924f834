package catalog

import (
	"fmt"
	"regexp"
)

var notInKey = regexp.MustCompile(`[^a-zA-Z0-9._-]+`)

// A nameSet gives out distinct names that OpenAPI allows as keys, and that need no
// escaping in a reference.
type nameSet map[string]bool

func (s nameSet) add(wanted string) string {
	base := notInKey.ReplaceAllString(wanted, "_")
	name := base
	for n := 2; s[name]; n++ {
		name = fmt.Sprint(base, "_", n)
	}
	s[name] = true
	return name
}
