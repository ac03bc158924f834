package match

import (
	"slices"
	"strings"

	"github.com/outhook/outhook/store"
)

// A Filter decides which labels an endpoint wants. Labels seldom repeat, so its
// answers cannot be remembered; it is compiled instead. The zero Filter matches
// every event.
type Filter []condition

// condition is the accepted values of one label.
type condition struct {
	name     string
	exact    map[string]bool
	patterns []pattern
}

// pattern is a value with asterisks, cut at the first and at the last of them.
type pattern struct {
	prefix, suffix string
	// middle starts and ends with an asterisk, or is empty if there is only one.
	middle string
}

// NewFilter compiles the accepted values of each label.
func NewFilter(accepted map[string][]string) Filter {
	var f Filter
	for name, values := range accepted {
		c := condition{name: name, exact: map[string]bool{}}
		for _, v := range values {
			first, last := strings.IndexByte(v, '*'), strings.LastIndexByte(v, '*')
			switch {
			case first < 0:
				c.exact[v] = true
			case first == last:
				c.patterns = append(c.patterns, pattern{prefix: v[:first], suffix: v[last+1:]})
			default:
				c.patterns = append(c.patterns, pattern{prefix: v[:first], middle: v[first : last+1], suffix: v[last+1:]})
			}
		}
		f = append(f, c)
	}
	return f
}

// Searches counts the searches of a label's text that a value can cost. The rest
// of a match is one look-up, or two comparisons.
func Searches(value string) int { return max(0, strings.Count(value, "*")-1) }

// Matches reports whether labels has an accepted value for every label of f.
func (f Filter) Matches(labels []store.Label) bool {
	for i := range f {
		accepted := func(l store.Label) bool { return l.Name == f[i].name && f[i].accepts(l.Value) }
		if !slices.ContainsFunc(labels, accepted) {
			return false
		}
	}
	return true
}

func (c *condition) accepts(value string) bool {
	return c.exact[value] || slices.ContainsFunc(c.patterns, func(p pattern) bool {
		rest, ok := strings.CutPrefix(value, p.prefix)
		if ok {
			rest, ok = strings.CutSuffix(rest, p.suffix)
		}
		return ok && (p.middle == "" || Pattern(p.middle, rest))
	})
}

// Labels reports whether labels has every one of wanted.
func Labels(wanted, labels []store.Label) bool {
	return !slices.ContainsFunc(wanted, func(l store.Label) bool { return !slices.Contains(labels, l) })
}
