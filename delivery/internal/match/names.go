package match

import (
	"slices"
	"strings"
)

// TestType is the type of a test event. Every catalogue allows it.
const TestType = "webhook.test"

// comparedBytes is how much of a name Nearest looks at, which bounds its work.
const comparedBytes = 96

// Names are the names in a catalogue. The zero value is no catalogue, and allows all.
type Names struct {
	list  []string
	index map[string]int
}

// Add appends a name, and reports false if it is there already.
func (n *Names) Add(name string) bool {
	if _, taken := n.index[name]; taken {
		return false
	}
	if n.index == nil {
		n.index = map[string]int{}
	}
	n.index[name], n.list = len(n.list), append(n.list, name)
	return true
}

// Index returns the place of a name among those added.
func (n *Names) Index(name string) (int, bool) {
	i, ok := n.index[name]
	return i, ok
}

// Allows reports whether a name, or a pattern, matches any of the names.
func (n *Names) Allows(pattern string) bool {
	if _, listed := n.index[pattern]; listed || len(n.list) == 0 || pattern == TestType {
		return true
	}
	for strings.Contains(pattern, "**") {
		pattern = strings.ReplaceAll(pattern, "**", "*")
	}
	matches := func(name string) bool { return Pattern(pattern, name) }
	return strings.Contains(pattern, "*") && slices.ContainsFunc(n.list, matches)
}

// Nearest returns the first of the names that takes the fewest edits to match a name
// or a pattern, whatever their letter case.
func (n *Names) Nearest(pattern string) (nearest string) {
	pattern, least := folded(pattern), 0
	for i, name := range n.list {
		if d := distance(pattern, folded(name)); i == 0 || d < least {
			nearest, least = name, d
		}
	}
	return nearest
}

func folded(s string) string { return strings.ToLower(s[:min(len(s), comparedBytes)]) }

// distance is Levenshtein's, except that * in the pattern covers any run for nothing.
func distance(pattern, name string) int {
	// row[j] is the distance from the pattern so far to name[:j].
	row := make([]int, len(name)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(pattern) {
		if pattern[i] == '*' {
			for j := range len(name) {
				row[j+1] = min(row[j+1], row[j])
			}
			continue
		}
		diagonal := row[0]
		row[0]++
		for j := range len(name) {
			if pattern[i] != name[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(name)]
}
