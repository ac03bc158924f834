// Package match decides which event types and labels an endpoint wants.
package match

import (
	"slices"
	"strings"
)

// Any reports whether a pattern matches eventType. No patterns match all types.
func Any(patterns []string, eventType string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(p string) bool { return Pattern(p, eventType) })
}

// Pattern reports whether s matches a pattern in which * stands for any run of characters. Taking
// the first occurrence of each middle part is always right, so no pattern can
// make it backtrack.
func Pattern(pattern, s string) bool {
	part, pattern, wild := strings.Cut(pattern, "*")
	if !wild {
		return part == s
	}
	s, ok := strings.CutPrefix(s, part)
	for ok {
		if part, pattern, wild = strings.Cut(pattern, "*"); !wild {
			return strings.HasSuffix(s, part)
		}
		_, s, ok = strings.Cut(s, part)
	}
	return false
}
